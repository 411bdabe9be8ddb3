"""Split a pool's matrix into one for each sample, in one pass over the input."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex import __version__
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import CLASS_NAMES
from scdemultiplex.core.progress import advance
from scdemultiplex.core.records import digests
from scdemultiplex.inputs.sheets.assignments import Assignments, read_assignments
from scdemultiplex.outputs.file_names import file_stems
from scdemultiplex.outputs.matrices import OutputMatrix, write_folder
from scdemultiplex.outputs.staging import staged
from scdemultiplex.splitting.calls import as_csv, as_obs, read_summary_samples, summary_beside
from scdemultiplex.splitting.reading import check_cells, fill, matching_matrix
from scdemultiplex.splitting.spool import Spool
from scdemultiplex.splitting.vdj import VdjFile, called_tables, write_tables

SPLIT_SCHEMA_VERSION = 1
MAX_SAMPLES = 10_000  # more is a column of something else, and would fill the disk with feature lists

Format = Literal["mtx", "h5ad"]


class MatrixSummary(TypedDict):
    name: str
    classification: str
    file: str  # relative to the output folder
    cells: int
    total_count: int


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

    Doublets and negatives get their files too. Donors and metadata come from `run_summary`, which by default
    is the summary beside the calls.
    """
    run_summary = run_summary or summary_beside(calls)
    made_from = digests(filter(None, [calls, run_summary]))
    assignments = read_assignments(calls)
    samples = read_summary_samples(run_summary, assignments) if run_summary else []
    members = _members(assignments)
    stems = file_stems([*members, *(sample["name"] for sample in samples)])  # as the barcode lists have
    contigs = called_tables(source, vdj, assignments)
    with (
        matching_matrix(source, assignments) as (opened, columns),
        staged(outdir, f"{prefix}.split", made_from) as folder,
        TemporaryDirectory(dir=folder) as scratch,
    ):
        features = opened.features[["id", "name"]].assign(
            feature_type=opened.features["type"].replace("", "Gene Expression")
        )
        groups = [columns[rows] for rows in members.values()]
        spool = Spool(Path(scratch), groups, len(opened.stored), len(features))
        fill(spool, opened)
        totals = spool.totals
        check_cells(totals, columns, opened, assignments)

        obs = as_obs(assignments, samples)
        (folder / f"{prefix}.matrices").mkdir()
        matrices: list[MatrixSummary] = []
        for group, (name, rows) in enumerate(members.items()):
            advance("Writing the matrices", sum(done["cells"] for done in matrices) / len(obs))
            matrix = OutputMatrix(list(obs.index[rows]), features, *spool.counted_blocks(group))
            file = f"{prefix}.matrices/{stems[name]}{'.h5ad' if kind == 'h5ad' else ''}"
            if kind == "h5ad":
                from scdemultiplex.outputs.h5ad import write_h5ad

                write_h5ad(matrix, obs.iloc[rows].copy(), folder / file)
            else:
                write_folder(matrix, folder / file)
                (folder / file / "calls.csv").write_bytes(as_csv(obs.iloc[rows]).encode())
            classification = name if name in CLASS_NAMES.values() else "Singlet"
            matrices.append(
                MatrixSummary(
                    name=name,
                    classification=classification,
                    file=file,
                    cells=len(rows),
                    total_count=int(totals[groups[group]].sum()),
                )
            )
        advance("Writing the matrices", 1)

        left_out = LeftOut(
            expected=opened.unfiltered,
            barcodes=len(opened.stored) - len(obs),
            total_count=int(totals.sum() - totals[columns].sum()),
        )
        summary = SplitSummary(
            schema_version=SPLIT_SCHEMA_VERSION,
            version=__version__,
            format=kind,
            calls_sha256=made_from.get(calls),
            matrices=matrices,
            left_out=left_out,
            vdj=write_tables(contigs, {name: stems[name] for name in members}, folder, f"{prefix}.vdj"),
        )
        (folder / f"{prefix}.split.json").write_bytes(f"{json.dumps(summary, indent=2)}\n".encode())
    return summary


def _members(assignments: Assignments) -> dict[str, NDArray[np.intp]]:
    """The rows of each sample, by name, then those of the doublets and the negatives."""
    codes, names = pd.factorize(assignments.names)
    if len(names) > MAX_SAMPLES:
        raise InputError(
            f"{assignments.source} names {len(names):,} samples, and the limit is {MAX_SAMPLES:,}. "
            f"Check that its column {assignments.column!r} holds the calls."
        )
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    pairs = zip(names, rows, strict=True)
    return dict(sorted(pairs, key=lambda pair: (pair[0] in CLASS_NAMES.values(), pair[0])))
