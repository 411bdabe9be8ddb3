"""Read a shortlist's counts in the cells, and keep the features that prove to be hashtags."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.barcodes import check_barcodes
from scdemultiplex.inputs.cells import empty_droplets
from scdemultiplex.inputs.cells.cell_list import distinct_cells
from scdemultiplex.inputs.cells.listed_counts import counts_of_listed
from scdemultiplex.inputs.counts import Counts, read_counts
from scdemultiplex.inputs.limits import check_cell_limit
from scdemultiplex.inputs.matrix import GENE, CellList, Indexes, Matrix, Strings
from scdemultiplex.inputs.packed_barcodes import PackedBarcodes
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.tags.confirm import confirm_hashtags, with_overlooked
from scdemultiplex.inputs.tags.possible import possible_tags
from scdemultiplex.inputs.tags.shortlist import Basis, Shortlist


@dataclass(frozen=True)
class TagCounts:
    matrix: Matrix
    names: list[str]  # distinct
    ids: list[str]
    barcodes: Strings
    rows: Indexes  # of the cells in the matrix, or -1
    counts: NDArray[np.int32]
    basis: Basis
    remarks: Remarks


def read_tag_counts(shortlist: Shortlist, listed: CellList | None) -> TagCounts:
    matrix = shortlist.matrix
    size = len(matrix.stored)
    if not size:
        raise InputError(f"{matrix.name} has no cells. Check that it is the right file.")
    remarks = Remarks([f"Read {matrix.name} ({matrix.format}): {size:,} barcodes."])
    remarks.extend(matrix.remarks)
    if not isinstance(matrix.stored, PackedBarcodes):
        check_barcodes(matrix.stored, matrix.name)
    cells = listed or (matrix.called and distinct_cells(matrix.called, remarks))
    shortlist = shortlist.affordable(len(cells.barcodes) if cells else size)
    rows, counts = counts_of_listed(shortlist, cells, remarks) if cells else _counts_of_all(shortlist)
    if longer := with_overlooked(shortlist, counts, remarks):
        return read_tag_counts(longer, listed)
    if not cells:
        remarks.warnings += empty_droplets.check_filtered(matrix.name, counts)
    chosen = confirm_hashtags(shortlist, counts.tags, remarks)
    features = matrix.features.iloc[shortlist.features[chosen]]
    return TagCounts(
        matrix,
        _distinct_names(features, matrix.name),
        features["id"].tolist(),
        (cells or matrix).barcodes,
        rows,
        counts.tags if chosen.all() else np.asfortranarray(counts.tags[:, chosen]),
        shortlist.basis,
        remarks,
    )


def _counts_of_all(shortlist: Shortlist) -> tuple[Indexes, Counts]:
    """With the totals of genes and proteins, which tell cells from empty droplets."""
    matrix, size = shortlist.matrix, len(shortlist.matrix.stored)
    if matrix.unfiltered:
        evidence = f"by its name, its {size:,} barcodes are all the droplets"
        raise empty_droplets.unfiltered_error(matrix.name, evidence)
    check_cell_limit(matrix.name, size)
    others = (matrix.features["type"] == GENE).to_numpy(copy=True)
    others[[] if matrix.annotations else possible_tags(matrix)] = True
    rows = np.arange(size)
    return rows, read_counts(matrix, shortlist.features, rows, shortlist.unlikely, others)


def _distinct_names(features: pd.DataFrame, source: str) -> list[str]:
    """Cell Ranger lets features share a name; those go by their ids."""
    names = features["name"].mask(features["name"].duplicated(keep=False), features["id"])
    if names.duplicated().any():
        raise InputError(
            f"{source} has more than one tag named '{shorten(names[names.duplicated()].iloc[0])}'. "
            "Give each its own name."
        )
    return [str(name) for name in names]
