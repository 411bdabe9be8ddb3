"""Cut a pool's V(D)J tables by sample. The rows stay as Cell Ranger wrote them."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import counted, shorten
from scdemultiplex.inputs import match_barcodes
from scdemultiplex.inputs.sheets.assignments import Assignments
from scdemultiplex.splitting.contig_tables import (
    AIRR,
    ALL,
    FILTERED,
    ContigTable,
    find_tables,
    read_contig_tables,
)

# Two pools of 60,000 cells share 8% of the 5' kit's barcodes by chance.
LEAST_CALLED = 0.2

_log = logging.getLogger(__name__)

CalledTable = tuple[ContigTable, "pd.Series[str]"]  # with each row's call, or an empty text


class VdjFile(TypedDict):
    name: str  # of the sample
    file: str  # relative to the output folder
    cells: int
    contigs: int


def called_tables(matrix: Path, given: Sequence[Path], assignments: Assignments) -> list[CalledTable]:
    """The tables that are given, or else those in the matrix's outs folder."""
    if matrix.name.removesuffix(".gz").endswith((FILTERED, ALL, AIRR)):
        raise InputError(f"{matrix.name} is a V(D)J table. Give it with --vdj, beside the pool's matrix.")
    if not given:
        tables = read_contig_tables(_tables_in(matrix) if matrix.is_dir() else [])
        return [(table, _calls(table, assignments)) for table in tables]
    paths = []
    for place in given:
        if not (found := _tables_in(place) if place.is_dir() else [place]):
            raise InputError(f"{place} holds no V(D)J table of a whole pool. Give {FILTERED} or {AIRR}.")
        paths += found
    called = [(table, _calls(table, assignments)) for table in read_contig_tables(paths)]
    for table, calls in called:
        _check_pool(table, calls, assignments)
    return called


def write_tables(
    tables: Sequence[CalledTable], stems: Mapping[str, str], outdir: Path, name: str
) -> list[VdjFile]:
    """Every sample gets every table, if only its header."""
    written = []
    for table, calls in tables:
        rows = calls.groupby(calls).indices
        for sample, stem in stems.items():
            own, file = rows.get(sample, []), f"{name}/{stem}/{table.file}"
            (outdir / file).parent.mkdir(parents=True, exist_ok=True)
            separator = "\t" if file.endswith(AIRR) else ","
            table.rows.iloc[own].to_csv(outdir / file, sep=separator, index=False, lineterminator="\n")
            cells = table.barcodes.iloc[own].nunique()
            written.append(VdjFile(name=sample, file=file, cells=cells, contigs=len(own)))
        if uncalled := table.barcodes[table.is_cell & (calls == "")].nunique():
            _log.warning("Left out of %s, having no call: %s.", table.file, counted(uncalled, "cell"))
    return written


def _tables_in(folder: Path) -> list[Path]:
    of_pool, of_samples = find_tables(folder)
    if of_samples:
        _log.warning(
            "Warning: the V(D)J tables in per_sample_outs are left out: they hold only Cell Ranger's own "
            "singlets, and number each sample's clonotypes apart. %s has the whole pool.",
            ALL,
        )
    return of_pool


def _calls(table: ContigTable, assignments: Assignments) -> "pd.Series[str]":
    codes, barcodes = pd.factorize(table.barcodes.to_numpy(object))
    places = match_barcodes(barcodes, assignments.table.index.to_numpy(object))
    return pd.Series(np.append(assignments.names.to_numpy(object), "")[places][codes], dtype=object)


def _check_pool(table: ContigTable, calls: "pd.Series[str]", assignments: Assignments) -> None:
    cells = table.barcodes[table.is_cell]
    called = table.barcodes[table.is_cell & (calls != "")].nunique()
    if called < LEAST_CALLED * min(cells.nunique(), len(assignments.table)):
        raise InputError(
            f"Only {called:,} of the {cells.nunique():,} cells in {table.source} are in "
            f"{assignments.source}. Its barcodes look like '{shorten(cells.iloc[0])}', and the calls' like "
            f"'{shorten(assignments.table.index[0])}'. Give the V(D)J table of the same pool and well."
        )
