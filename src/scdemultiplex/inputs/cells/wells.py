"""Wells: the parts of an input that were stained and captured apart, so that they may reuse the tags."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.cells.lanes import lanes_of
from scdemultiplex.inputs.cells.merged_pools import Groups, pools_of
from scdemultiplex.inputs.cells.metadata_pools import pools_by_column
from scdemultiplex.inputs.limits import MAX_WELLS, check_limit
from scdemultiplex.inputs.matrix import Indexes, Matrix, Strings
from scdemultiplex.inputs.remarks import Remarks

WELL_HEADERS = ("well", "gem_well", "gem_group")
_WELL_NUMBER = re.compile(r"(?:well[ _-]?)?(\d{1,6})(?:[.,]0+)?(?:e\+?0+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Wells:
    of_cells: NDArray[np.int32]  # all 1 unless there are several wells
    numbered: Mapping[int, int]  # the number that a sheet may use, to that in `of_cells`
    names: Mapping[int, str] = field(default_factory=dict)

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

    def meant_by(self, column: Iterable[str], where: str) -> dict[str, list[int]]:
        """The wells that each value of a sheet's column names: none, if it is empty."""
        empty = {"", "NA"} - set(self.names.values())  # R writes an empty value as NA
        parts = {
            typed: [part.strip() for part in typed.split("|") if part.strip() not in empty]
            for typed in column
        }
        meaning = self._meanings([part for several in parts.values() for part in several], where)
        return {typed: [meaning[part] for part in parts[typed]] for typed in parts}

    def _meanings(self, values: list[str], where: str) -> dict[str, int]:
        exact = {name: well for well, name in self.names.items()}
        folded = {name.casefold(): well for name, well in exact.items()}
        named = {v: well for v in values if (well := exact.get(v) or folded.get(v.casefold()))}
        digits = {value: int(match[1]) for value in values if (match := _WELL_NUMBER.fullmatch(value))}
        numbered = {value: self.numbered[n] for value, n in digits.items() if n in self.numbered}
        if unknown := [value for value in values if value not in named and value not in numbered]:
            raise InputError(
                f"{where} names the well '{shorten(unknown[0])}', but the cells are in well {self.shown}. "
                "A well is one capture, merged pool or lane in the input; correct or remove that row."
            )
        # scanpy names merged pools 0, 1, 2, so a name may be another well's number.
        clashes = [value for value, well in named.items() if numbered.get(value, well) != well]
        all_named, all_numbered = len(named) == len(set(values)), len(numbered) == len(set(values))
        if clashes and all_named == all_numbered:
            raise InputError(
                f"{where}: '{shorten(clashes[0])}' is the name of one well and the number of another, as the "
                f"wells are {self.shown}. Write each by its number, as in 'well {named[clashes[0]]}'."
            )
        return numbered if all_numbered else numbered | named


def wells_of(
    barcodes: Strings, rows: Indexes, counts: NDArray[np.int32], matrix: Matrix, remarks: Remarks
) -> Wells:
    """Captures joined by `cellranger aggr`, pools merged in Seurat or scanpy, and the lanes within each."""
    groups = pools_of(barcodes, counts, matrix.name, remarks)
    if lanes := lanes_of(barcodes, matrix):
        groups = _divided(groups, lanes)
    while pools := pools_by_column(groups.of_cells, rows, counts, matrix, remarks):
        groups = _divided(groups, pools)
    check_limit(matrix.name, len(groups.names), MAX_WELLS, "wells")
    several = len(groups.names) > 1
    numbers = groups.numbers or _ranks(groups.names)
    wells = Wells(
        np.array(numbers if several else [1], np.int32)[groups.of_cells],
        {number: number if several else 1 for number in sorted(numbers)},
        {n if several else 1: name for n, name in sorted(zip(numbers, groups.names, strict=True)) if name},
    )
    if several:
        remarks.notes.append(f"The {groups.basis} give wells {wells.shown}; each is fitted by itself.")
    return wells


def _divided(outer: Groups, inner: Groups) -> Groups:
    if len(outer.names) == 1:
        return inner if len(inner.names) > 1 else Groups(inner.of_cells, inner.names, "", outer.numbers)
    codes, pairs = pd.factorize(outer.of_cells * len(inner.names) + inner.of_cells)
    if len(pairs) == len(outer.names):
        return outer
    if len(pairs) == len(inner.names):
        return inner
    marks = [name or str(outer.numbers[i]) for i, name in enumerate(outer.names)]
    names = [f"{marks[pair // len(inner.names)]}_{inner.names[pair % len(inner.names)]}" for pair in pairs]
    return Groups(codes, names, f"{outer.basis} and the {inner.basis}")


def _ranks(names: list[str]) -> list[int]:
    """From 1, in the order of the names, with L2 before L10."""
    ordered = sorted(names, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(12), name), name))
    return [ordered.index(name) + 1 for name in names]
