"""Wells: the parts of an input that were stained and captured apart, so that they may reuse the tags."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.cells import merged_pools
from scdemultiplex.inputs.cells.merged_pools import Groups
from scdemultiplex.inputs.limits import MAX_WELLS, check_limit
from scdemultiplex.inputs.matrix import Indexes, Matrix, Strings
from scdemultiplex.inputs.name_matching import natural_order
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.vocabulary import may_name_pools

WELL_HEADERS = ("well", "gem_well", "gem_group")
_WELL_NUMBER = re.compile(r"(?:well[ _-]?)?(\d{1,6})(?:[.,]0+)?(?:e\+?0+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Wells:
    """A pool's wells, as a sheet may name them."""

    # From the number that a sheet may use, to the well's. They differ only for the cells of one well of an
    # aggregate: those may end in -2, but a lone well is always well 1.
    numbered: Mapping[int, int]
    names: Mapping[int, str]  # of those wells that have one

    @property
    def numbers(self) -> list[int]:
        return list(self.numbered.values())

    @property
    def shown(self) -> str:
        """Such as `1, 2`, or `1 (OB1), 2 (OB3)`."""
        return abridged_list(
            f"{typed} ({self.names[well]})" if well in self.names else typed
            for typed, well in self.numbered.items()
        )

    def resolve(self, column: Iterable[str], where: str) -> dict[str, list[int]]:
        """The wells that each value of a sheet's column stands for: none, if it is empty."""
        parts = {typed: list(filter(None, map(str.strip, typed.split("|")))) for typed in column}
        values = dict.fromkeys(part for several in parts.values() for part in several)  # an ordered set
        exact = {name: well for well, name in self.names.items()}
        folded = {name.casefold(): well for name, well in exact.items()}
        by_name = {
            value: well for value in values if (well := exact.get(value) or folded.get(value.casefold()))
        }
        by_number = {
            value: well
            for value in values
            if (match := _WELL_NUMBER.fullmatch(value)) and (well := self.numbered.get(int(match[1])))
        }
        if unknown := [value for value in values if value not in by_name and value not in by_number]:
            raise InputError(
                f"{where} names the well '{shorten(unknown[0])}', but the cells are in well {self.shown}. A "
                "well is one capture, merged pool or lane in the input. Correct that row, or set them with "
                "--wells."
            )
        # scanpy names merged pools 0, 1, 2, so a name may be another well's number. Then the column must
        # make sense in just one way: as names throughout, or as numbers throughout.
        clashes = [value for value, well in by_name.items() if by_number.get(value, well) != well]
        all_numbers, all_names = len(by_number) == len(values), len(by_name) == len(values)
        if clashes and all_numbers == all_names:
            raise InputError(
                f"{where}: '{shorten(clashes[0])}' is the name of one well and the number of another, as the "
                f"wells are {self.shown}. Write each by its number, as in 'well {by_name[clashes[0]]}'."
            )
        well_of = by_number if all_numbers else by_number | by_name
        return {typed: [well_of[part] for part in several] for typed, several in parts.items()}


def well_choices(matrix: Matrix) -> list[str]:
    """The likely values of --wells for this matrix. Any other of its columns of numbers will do too."""
    columns = [
        name for name, column in matrix.metadata.items() if column.dtype.kind == "O" or may_name_pools(name)
    ]
    return ["none", "prefix", "suffix", *columns]


def find_wells(
    option: str | None,
    barcodes: Strings,
    rows: Indexes,
    counts: NDArray[np.int32],
    matrix: Matrix,
    remarks: Remarks,
) -> tuple[NDArray[np.int32], Wells]:
    """Each cell's well, and the wells: by `option`, the value of --wells, or else by the one guess."""
    try:
        groups = _groups(option, barcodes, rows, counts, matrix, remarks)
        check_limit(matrix.name, len(groups.names), MAX_WELLS, "wells")
    except InputError as error:
        raise InputError(str(error), error.option or "--wells", well_choices(matrix)) from None
    in_order = sorted(groups.names, key=natural_order)
    # Wells keep the numbers that `cellranger aggr` gave them, or else are numbered in the order of their
    # names. A lone well is always well 1, though a sheet may use the number that it came with.
    given_numbers = groups.numbers or [in_order.index(name) + 1 for name in groups.names]
    numbers = given_numbers if len(given_numbers) > 1 else [1]
    wells = Wells(
        dict(sorted(zip(given_numbers, numbers, strict=True))),
        {number: name for number, name in sorted(zip(numbers, groups.names, strict=True)) if name},
    )
    if len(numbers) > 1:
        remarks.notes.append(
            f"The {groups.basis} give wells {wells.shown}. Each is fitted by itself; --wells changes that."
        )
    elif option not in (None, "none"):
        remarks.warnings.append(f"--wells is '{shorten(option)}', but by that all the cells are in one well.")
    return np.array(numbers, np.int32)[groups.of_cells], wells


def _groups(
    option: str | None,
    barcodes: Strings,
    rows: Indexes,
    counts: NDArray[np.int32],
    matrix: Matrix,
    remarks: Remarks,
) -> Groups:
    """Pools by their marks or by a column, then the lanes in each, then any further column of pools."""
    if option == "none":
        return merged_pools.one_group(len(barcodes))
    if option in (None, "prefix", "suffix"):
        groups = merged_pools.by_marks(barcodes, counts, matrix.name, option)
    elif option in matrix.metadata:
        groups = merged_pools.by_column(option, rows, matrix)
    else:
        raise InputError(
            f"{matrix.name} has no column '{shorten(option)}' beside its counts. "
            f"Give --wells one of: {abridged_list(well_choices(matrix), 40)}."
        )
    groups = _divided(groups, merged_pools.by_lanes(barcodes, matrix))
    while not option and (
        pools := merged_pools.by_guessed_column(groups.of_cells, rows, counts, matrix, remarks)
    ):
        groups = _divided(groups, pools)
    return groups


def _divided(outer: Groups, inner: Groups) -> Groups:
    """A group for each pair of an outer and an inner one that has cells."""
    if len(inner.names) == 1:  # it divides nothing, but may name the only well
        return outer._replace(names=inner.names) if outer.names == [""] else outer
    of_cells, pairs = pd.factorize(outer.of_cells * len(inner.names) + inner.of_cells)
    if len(pairs) == len(outer.names):  # each outer group lies within one inner group
        return outer
    if len(pairs) == len(inner.names):  # or the other way round
        return inner
    marks = [name or str(outer.numbers[i]) for i, name in enumerate(outer.names)]
    names = [f"{marks[pair // len(inner.names)]}_{inner.names[pair % len(inner.names)]}" for pair in pairs]
    return Groups(of_cells, names, f"{outer.basis} and the {inner.basis}")
