"""Pools in one matrix that only a column beside the counts tells apart, such as `batch` in AnnData's obs."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs import vocabulary
from scdemultiplex.inputs.cells.barcode_forms import most_pools
from scdemultiplex.inputs.cells.merged_pools import Groups
from scdemultiplex.inputs.matrix import Indexes, Matrix
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.tags.count_patterns import carried_tags

_KIND_OF_CELL = re.compile(r"cluster|leiden|louvain|snnres|celltype|^type|phase|class|annot|predict|lineage")
_NO_SAMPLE = re.compile(
    r"(doublet|multiplet|singlet|negative|blank)s?|un(assigned|known|determined|clear|certain)"
    r"|ambiguous|true|false"
)
_MISSING = ["", "NA", "nan"]
_LEAST_CARRIERS = 10  # cells of a group that carry a tag, for it to be used there
_LEAST_OF_TOP_SHARE = 0.25  # of the tag's top share in any group, or of the group's top tag; noise is less
_ONE_SAMPLE = 2 / 3  # a group with so much of one tag is a sample, and no pool


def pools_by_column(
    wells: Indexes, rows: Indexes, counts: NDArray[np.int32], matrix: Matrix, remarks: Remarks
) -> Groups | None:
    """The groups of the first column that is named for pools, and divides a well into parts that share tags.

    `wells` are those known so far, and `rows` are the cells' in the matrix. Another column that divides a
    well so is refused if its groups lie one after the other, as joined pools do.
    """
    by_name = sorted(matrix.metadata, key=lambda header: not vocabulary.names_pools(header))
    stained = None
    for header in by_name:
        certain, possible = vocabulary.names_pools(header), vocabulary.may_name_pools(header)
        column = matrix.metadata[header]
        if not possible and (column.dtype.kind != "O" or _KIND_OF_CELL.search(loose(header))):
            continue
        codes, names = _groups(column, rows)
        in_blocks = _in_blocks(codes[np.argsort(rows)])
        if not 1 < len(names) <= most_pools(len(rows)) or not (possible or in_blocks):
            continue
        stained = carried_tags(counts) if stained is None else stained
        if not any(
            _share_tags(stained[wells == w], codes[wells == w], names, certain) for w in set(wells.tolist())
        ):
            continue
        if certain:
            _check_filled(codes, rows, header, matrix.name)
            return Groups(codes.clip(0), names, f"values of the column {shorten(header)}")
        doubt = (
            f"{matrix.name} may join pools that reuse the tags: the same tags occur in several groups of its "
            f"column '{shorten(header)}' ({abridged_list(names)}). If those are pools, rename that column 'pool' "
            "to have each fitted by itself. If they are not, remove the column."
        )
        if in_blocks:
            raise InputError(doubt)
        remarks.warnings.append(doubt)
    return None


def _groups(column: "pd.Series[Any]", rows: Indexes) -> tuple[Indexes, list[str]]:
    """Each cell's group, or -1, and the groups' names."""
    values = column.iloc[rows].reset_index(drop=True)
    codes, names = pd.factorize(values.mask((rows < 0) | values.isin(_MISSING)))
    return codes, [f"{name:.12g}" if isinstance(name, float) else str(name).strip() for name in names]


def _in_blocks(codes: Indexes) -> bool:
    known = codes[codes >= 0]
    return bool(np.count_nonzero(np.diff(known)) == known.max(initial=0))


def _share_tags(stained: NDArray[np.bool_], codes: Indexes, names: list[str], certain: bool) -> bool:
    """Whether a tag is used in two groups. If none is, the tags alone keep the groups' samples apart."""
    known = codes >= 0
    groups = pd.DataFrame(stained[known]).groupby(codes[known])
    cells, shares = groups.sum(), groups.mean()
    if certain and len(cells) > 1 and not (cells >= _LEAST_CARRIERS).any(axis=None):
        return True  # too faint to tell
    top = np.minimum.outer(shares.max(axis=1).to_numpy(), shares.max(axis=0).to_numpy())
    used = (cells >= _LEAST_CARRIERS) & (shares >= _LEAST_OF_TOP_SHARE * top)
    if not certain:  # it may hold earlier calls
        classes = np.array([bool(_NO_SAMPLE.fullmatch(loose(names[code]))) for code in cells.index], bool)
        used = used[(cells.max(axis=1) < _ONE_SAMPLE * cells.sum(axis=1)) & ~classes]
    return bool((used.sum() > 1).any())


def _check_filled(codes: Indexes, rows: Indexes, header: str, source: str) -> None:
    if lacking := int(((codes < 0) & (rows >= 0)).sum()):
        raise InputError(
            f"{source} joins pools that reuse the tags, but its column '{shorten(header)}' gives no pool for "
            f"{lacking:,} cells. Fill it in, or list the other cells with --cells."
        )
