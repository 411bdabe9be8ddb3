"""From what the user gives to a pool: read, choose the tags and cells, and name the samples."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.wording import shorten
from scdemultiplex.core.workers import ONE_THREAD, Workers
from scdemultiplex.inputs.cells.cell_list import read_cells
from scdemultiplex.inputs.cells.tag_counts import read_tag_counts
from scdemultiplex.inputs.cells.wells import wells_of
from scdemultiplex.inputs.counts import first_with_counts
from scdemultiplex.inputs.formats.detect import display_name, open_source
from scdemultiplex.inputs.matrix import Matrix
from scdemultiplex.inputs.name_matching import NameIndex
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.rna import OwnGenes
from scdemultiplex.inputs.sheets.cutoffs import read_cutoffs
from scdemultiplex.inputs.sheets.initial_calls import read_initial_calls
from scdemultiplex.inputs.sheets.labels import build_labels
from scdemultiplex.inputs.sheets.samples import SampleSheet, read_samples
from scdemultiplex.inputs.tags.confirm import check_not_proteins
from scdemultiplex.inputs.tags.shortlist import guessed_tags, shortlists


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
    workers: Workers = ONE_THREAD,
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
        open_source(source, unfiltered=listed is not None, workers=workers) as places,
        closing(OwnGenes(places, wanted=genes)) as own,
    ):
        choices = shortlists(own.places, _tag_names(tags), sheet.tag_names if sheet else [])
        read = first_with_counts(choices, lambda shortlist: read_tag_counts(shortlist, listed))
        expression = own.expression(read.barcodes, read.ids)
    remarks.extend(read.remarks)
    matrix = read.matrix
    hashtags = NameIndex(read.names, read.ids)
    if sheet and tags is not None:
        _check_tags_cover_sheet(sheet, hashtags, matrix)
    wells = wells_of(read.barcodes, read.rows, read.counts, matrix, remarks)
    pool = Pool(
        source=display_name(Path(source)) if isinstance(source, str | os.PathLike) else matrix.name,
        barcodes=read.barcodes,
        tags=tuple(read.names),
        counts=read.counts,
        wells=wells.of_cells,
        labels=build_labels(sheet, hashtags, wells, remarks),
        guessed_tags=guessed_tags(read.basis, read.names),
        tag_ids=tuple(read.ids),
        well_names=wells.names,
        sample_facts=sheet.facts if sheet else {},
        cutoffs={} if cutoffs is None else read_cutoffs(cutoffs, hashtags, wells, read.counts, remarks),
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
    check_not_proteins(pool)
    start = None if initial_calls is None else read_initial_calls(initial_calls, pool, hashtags, remarks)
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
