"""From what the user gives to a pool: read, choose the tags and cells, and name the samples."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.barcodes import check_barcodes
from scdemultiplex.inputs.cells import empty_droplets
from scdemultiplex.inputs.cells.cell_list import distinct_cells, read_cells
from scdemultiplex.inputs.cells.listed_counts import counts_of_listed
from scdemultiplex.inputs.cells.wells import wells_of
from scdemultiplex.inputs.counts import Counts, first_with_counts, read_counts
from scdemultiplex.inputs.formats.detect import display_name, open_source
from scdemultiplex.inputs.limits import check_cell_limit
from scdemultiplex.inputs.matrix import GENE, CellList, Indexes, Matrix, Strings
from scdemultiplex.inputs.name_matching import NameIndex
from scdemultiplex.inputs.packed_barcodes import Packed
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.rna import OwnGenes
from scdemultiplex.inputs.sheets.cutoffs import read_cutoffs
from scdemultiplex.inputs.sheets.initial_calls import read_initial_calls
from scdemultiplex.inputs.sheets.labels import build_labels
from scdemultiplex.inputs.sheets.samples import SampleSheet, read_samples
from scdemultiplex.inputs.tags.confirm import confirm_hashtags, with_overlooked
from scdemultiplex.inputs.tags.shortlist import Basis, Shortlist, guessed_tags, possible_tags, shortlists


@dataclass(frozen=True)
class _TagCounts:
    matrix: Matrix
    features: pd.DataFrame
    barcodes: Strings
    rows: Indexes  # of the cells in the matrix, or -1
    counts: NDArray[np.int32]
    basis: Basis
    remarks: Remarks


def load_pool(
    source: Any,
    *,
    tags: Sequence[str] | None = None,
    samples: Any = None,
    pool_name: str | None = None,
    prefix: str | None = None,
    cells: Any = None,
    cutoffs: Any = None,
    initial_calls: Any = None,
    genes: bool = False,
) -> Pool:
    """Read and check a pool, or raise `InputError`.

    `source` is a path, a DataFrame of cells by tags, an AnnData or a MuData. `tags` are the names or ids of
    all the hashtags. The rest are paths or, in memory: `samples`, a DataFrame or a mapping of each sample to
    its tag or tags; `cells`, barcodes; `cutoffs`, a DataFrame, or a mapping of each tag or (tag, well) to a
    CLR value or to `{"count": 20}`; `initial_calls`, a Series or DataFrame. Of a project's samples, those of
    `pool_name` apply or, without it, those of the pool named `prefix` or of the only one. With `genes`,
    the input's own are read in the same pass.
    """
    if pool_name and samples is None:
        raise InputError(
            "--pool chooses rows by the pool column of --samples, which was not given. Give that table, "
            "or leave out --pool. To name the results, use --prefix."
        )
    remarks = Remarks()
    sheet = None if samples is None else read_samples(samples, pool_name, prefix)
    listed = None if cells is None else read_cells(cells, remarks)
    with (
        open_source(source, unfiltered=listed is not None) as places,
        closing(OwnGenes(places, wanted=genes)) as own,
    ):
        choices = shortlists(own.places, _tag_names(tags), sheet.tag_names if sheet else [])
        read = first_with_counts(choices, lambda shortlist: _read_tags(shortlist, listed))
        expression = own.expression(read.barcodes, read.features["id"].tolist())
    remarks.extend(read.remarks)
    matrix = read.matrix
    index = NameIndex(_distinct_names(read.features, matrix.name), read.features["id"].tolist())
    if sheet and tags is not None:
        _check_tags_cover_sheet(sheet, index, matrix)
    wells = wells_of(read.barcodes, read.rows, read.counts, matrix, remarks)
    pool = Pool(
        source=display_name(Path(source)) if isinstance(source, str | os.PathLike) else matrix.name,
        barcodes=read.barcodes,
        tags=tuple(index.names),
        counts=read.counts,
        wells=wells.of_cells,
        labels=build_labels(sheet, index, wells, remarks),
        guessed_tags=guessed_tags(read.basis, index.names),
        tag_ids=tuple(read.features["id"]),
        well_names=wells.names,
        sample_facts=sheet.facts if sheet else {},
        cutoffs={} if cutoffs is None else read_cutoffs(cutoffs, index, wells, read.counts, remarks),
        expression=expression,
        described={
            "matrix": matrix.name,
            "format": matrix.format,
            "barcodes": len(matrix.stored),
            "features": len(matrix.features),
            "wells": wells.numbers,
            **({"pool": sheet.pool} if sheet and sheet.pool else {}),
            **({"tags_given": True} if sheet and tags is not None else {}),
        },
    )
    start = None if initial_calls is None else read_initial_calls(initial_calls, pool, index, remarks)
    return replace(pool, initial_calls=start, notes=tuple(remarks.notes), warnings=tuple(remarks.warnings))


def _tag_names(tags: Sequence[str] | None) -> list[str] | None:
    if tags is None:
        return None
    names = [
        name for tag in (tags.split(",") if isinstance(tags, str) else tags) if (name := str(tag).strip())
    ]
    if not names:
        raise InputError("--tags names no tag. List the hashtags, or leave it out to have them found.")
    return names


def _check_tags_cover_sheet(sheet: SampleSheet, chosen: NameIndex, matrix: Matrix) -> None:
    """A tag of the sheet that the input has, and --tags lacks, is not misspelt."""
    if lacking := [tag for row in sheet.rows if not chosen.matches(row.tags) for tag in row.tag_names]:
        features = NameIndex(matrix.features["name"].tolist(), matrix.features["id"].tolist())
        if left_out := [tag for tag in lacking if features.matches(tag) and not chosen.matches(tag)]:
            raise InputError(
                f"{sheet.name} gives {shorten(left_out[0])} to a sample, but --tags leaves it out. "
                "Add it to --tags, or take its row out of the table."
            )


def _read_tags(shortlist: Shortlist, listed: CellList | None) -> _TagCounts:
    matrix = shortlist.matrix
    size = len(matrix.stored)
    if not size:
        raise InputError(f"{matrix.name} has no cells. Check that it is the right file.")
    remarks = Remarks([f"Read {matrix.name} ({matrix.format}): {size:,} barcodes."])
    remarks.extend(matrix.remarks)
    if not isinstance(matrix.stored, Packed):
        check_barcodes(matrix.stored, matrix.name)
    cells = listed or (matrix.called and distinct_cells(matrix.called, remarks))
    shortlist = shortlist.affordable(len(cells.barcodes) if cells else size)
    rows, counts = counts_of_listed(shortlist, cells, remarks) if cells else _counts_of_all(shortlist)
    if longer := with_overlooked(shortlist, counts, remarks):
        return _read_tags(longer, listed)
    if not cells:
        remarks.warnings += empty_droplets.check_filtered(matrix.name, counts)
    chosen = confirm_hashtags(shortlist, counts.tags, remarks)
    return _TagCounts(
        matrix,
        matrix.features.iloc[shortlist.features[chosen]],
        (cells or matrix).barcodes,
        rows,
        counts.tags if chosen.all() else np.ascontiguousarray(counts.tags[:, chosen]),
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
