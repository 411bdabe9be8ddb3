"""Split a pool's matrix into one for each sample, in one pass over the input.

`cutting` sorts the counts by sample, `calls` makes the table that goes with each matrix, and `vdj` cuts any
tables of immune receptors.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

import pandas as pd

from scdemultiplex import __version__
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import CLASS_NAMES
from scdemultiplex.core.progress import advance
from scdemultiplex.core.records import digests
from scdemultiplex.core.result import Summary
from scdemultiplex.inputs.matrix import GENE, UNTYPED, CellList, Indexes
from scdemultiplex.inputs.sheets.assignments import Assignments, read_assignments
from scdemultiplex.outputs.file_names import file_stems
from scdemultiplex.outputs.matrices import OutputMatrix, write_folder
from scdemultiplex.outputs.staging import staged
from scdemultiplex.outputs.text_files import write_json, write_text
from scdemultiplex.outputs.verdicts import verdict_uns
from scdemultiplex.splitting.calls import as_csv, as_obs, read_run_summary, summary_beside
from scdemultiplex.splitting.cutting import CutMatrix, cut_matrix
from scdemultiplex.splitting.vdj import VdjFile, read_contig_tables, write_contig_tables

SPLIT_SCHEMA_VERSION = 1
MAX_SAMPLES = 10_000  # more is a column of something else, and would fill the disk with feature lists

Format = Literal["mtx", "h5ad"]
_SUFFIXES = {"mtx": "", "h5ad": ".h5ad"}


class MatrixSummary(TypedDict):
    name: str
    classification: str
    file: str  # relative to the output folder
    cells: int
    total_count: int  # rounded, if the matrix is a corrected one


class LeftOut(TypedDict):
    expected: bool  # the matrix is an unfiltered one, so these are its empty droplets
    barcodes: int
    total_count: int


class SplitSummary(TypedDict):
    schema_version: int
    version: str
    format: Format
    calls_sha256: str | None  # of the calls' file; None if they came through a pipe
    matrices: list[MatrixSummary]
    left_out: LeftOut  # what the matrix holds beyond the calls' barcodes
    vdj: list[VdjFile]


def split_matrix(
    source: Path,
    calls: Path,
    outdir: Path,
    prefix: str,
    kind: Format = "mtx",
    run_summary: Path | None = None,
    vdj: Sequence[Path] = (),
) -> SplitSummary:
    """Write `PREFIX.matrices/`, `PREFIX.split.json` and, from any V(D)J tables, `PREFIX.vdj/`.

    Doublets and negatives get their files too. Verdicts, donors and metadata come from `run_summary`, which
    by default is the summary beside the calls.
    """
    run_summary = run_summary or summary_beside(calls)
    made_from = digests(filter(None, [calls, run_summary]))
    assignments = read_assignments(calls)
    run = read_run_summary(run_summary, calls, assignments) if run_summary else None
    samples = run["samples"] if run else []
    obs = as_obs(assignments, samples, run["verdict"] if run else None)
    rows_by_call = _rows_by_call(assignments)
    # A sample with no cell can change another's file name, which must be that of its barcode list.
    all_stems = file_stems([*rows_by_call, *(sample["name"] for sample in samples)])
    stems = {name: all_stems[name] for name in rows_by_call}
    cells = CellList(assignments.source, obs.index.to_numpy(object))
    contigs = read_contig_tables(source, vdj, cells, assignments.names)
    with (
        staged(outdir, f"{prefix}.split", made_from) as folder,
        cut_matrix(source, cells, rows_by_call.values(), folder) as cut,
    ):
        (folder / f"{prefix}.matrices").mkdir()
        files = {name: f"{prefix}.matrices/{stems[name]}{_SUFFIXES[kind]}" for name in rows_by_call}
        _write_matrices(
            cut, {folder / files[name]: rows for name, rows in rows_by_call.items()}, kind, obs, run
        )
        cell_totals = cut.totals[cut.indexes]
        matrices = [
            MatrixSummary(
                name=name,
                classification=name if name in CLASS_NAMES.values() else "Singlet",
                file=files[name],
                cells=len(rows),
                total_count=round(cell_totals[rows].sum()),
            )
            for name, rows in rows_by_call.items()
        ]
        summary = SplitSummary(
            schema_version=SPLIT_SCHEMA_VERSION,
            version=__version__,
            format=kind,
            calls_sha256=made_from.get(calls),
            matrices=matrices,
            left_out=LeftOut(
                expected=cut.matrix.unfiltered,
                barcodes=len(cut.totals) - len(obs),
                total_count=round(cut.totals.sum() - cell_totals.sum()),
            ),
            vdj=write_contig_tables(contigs, stems, folder, f"{prefix}.vdj"),
        )
        write_json(folder / f"{prefix}.split.json", summary)
    return summary


def _write_matrices(
    cut: CutMatrix, groups: dict[Path, Indexes], kind: Format, obs: pd.DataFrame, run: Summary | None
) -> None:
    """Write each group of cells to its path, with its rows of `obs`."""
    features = cut.matrix.features[["id", "name"]].assign(
        feature_type=cut.matrix.features["type"].replace(UNTYPED, GENE)
    )
    if kind == "h5ad":
        from scdemultiplex.outputs import hdf5  # h5py is slow to import

        hdf5.start_h5ad(hdf5.var_table(features), verdict_uns(run) if run else {}, *groups)
    for done, (path, rows) in enumerate(groups.items(), 1):
        own_obs = obs.iloc[rows]
        if kind == "h5ad":
            hdf5.append_counts(path, cut.blocks(rows))
            hdf5.finish_h5ad(path, own_obs, {})
        else:
            barcodes, entries = list(own_obs.index), cut.entries(rows)
            write_folder(OutputMatrix(barcodes, features, entries, cut.blocks(rows), cut.has_fractions), path)
            write_text(path / "calls.csv", as_csv(own_obs))
        advance("Writing the matrices", done / len(groups))


def _rows_by_call(assignments: Assignments) -> dict[str, Indexes]:
    """The rows of each sample, in the order of their names, then those of the doublets and the negatives."""
    rows: dict[Any, Any] = assignments.table.groupby(assignments.column).indices
    if len(rows) > MAX_SAMPLES:
        raise InputError(
            f"{assignments.source} names {len(rows):,} samples, and the limit is {MAX_SAMPLES:,}. "
            f"Check that its column {assignments.column!r} holds the calls."
        )
    samples_first = sorted(rows, key=lambda name: (name in CLASS_NAMES.values(), name))
    return {name: rows[name] for name in samples_first}
