"""Split a pool's matrix into one for each sample, in one pass over the input."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex import __version__
from scdemultiplex.assignments import Assignments, read_assignments
from scdemultiplex.errors import InputError
from scdemultiplex.inputs import OpenMatrix, match_barcodes, open_matrix
from scdemultiplex.outputs.matrices import Matrix, write_folder, write_h5ad
from scdemultiplex.outputs.names import file_stems
from scdemultiplex.outputs.staging import staged
from scdemultiplex.pool import CLASS_NAMES
from scdemultiplex.progress import advance
from scdemultiplex.splitting.calls import as_csv, as_obs
from scdemultiplex.splitting.spool import Spool

SCHEMA_VERSION = 1
MAX_SAMPLES = 10_000  # more is a column of something else, and would fill the disk with feature lists

Format = Literal["mtx", "h5ad"]


class MatrixSummary(TypedDict):
    name: str
    classification: str
    file: str  # relative to the output folder
    cells: int
    total_count: int


class LeftOut(TypedDict):
    barcodes: int
    total_count: int


class SplitSummary(TypedDict):
    schema_version: int
    version: str
    format: Format
    matrices: list[MatrixSummary]
    left_out: LeftOut  # what the matrix holds beyond the calls' barcodes, such as empty droplets


def split_matrix(source: Path, calls: Path, outdir: Path, prefix: str, kind: Format = "mtx") -> SplitSummary:
    """Write `PREFIX.matrices/` and `PREFIX.split.json`. Doublets and negatives get a matrix too."""
    assignments = read_assignments(calls)
    members = _members(assignments)
    stems = file_stems(list(members))
    with (
        _matching_matrix(source, assignments) as (opened, columns),
        staged(outdir, f"{prefix}.split") as folder,
        TemporaryDirectory(dir=folder) as scratch,
    ):
        features = opened.features[["id", "name"]].assign(
            feature_type=opened.features["type"].replace("", "Gene Expression")
        )
        groups = [columns[rows] for rows in members.values()]
        spool = Spool(Path(scratch), groups, len(opened.barcodes), len(features))
        total_count = _fill(spool, opened)

        obs = as_obs(assignments)
        (folder / f"{prefix}.matrices").mkdir()
        matrices: list[MatrixSummary] = []
        for group, (name, rows) in enumerate(members.items()):
            advance("Writing the matrices", sum(done["cells"] for done in matrices) / len(obs))
            entries, count = _measure(spool.blocks(group))
            matrix = Matrix(list(obs.index[rows]), features, entries, spool.blocks(group))
            file = f"{prefix}.matrices/{stems[name]}{'.h5ad' if kind == 'h5ad' else ''}"
            if kind == "h5ad":
                write_h5ad(matrix, obs.iloc[rows].copy(), folder / file)
            else:
                write_folder(matrix, folder / file)
                (folder / file / "calls.csv").write_bytes(as_csv(obs.iloc[rows]).encode())
            classification = name if name in CLASS_NAMES.values() else "Singlet"
            matrices.append(
                MatrixSummary(
                    name=name, classification=classification, file=file, cells=len(rows), total_count=count
                )
            )
        advance("Writing the matrices", 1)

        left_out = LeftOut(
            barcodes=len(opened.barcodes) - len(obs),
            total_count=total_count - sum(done["total_count"] for done in matrices),
        )
        summary = SplitSummary(
            schema_version=SCHEMA_VERSION,
            version=__version__,
            format=kind,
            matrices=matrices,
            left_out=left_out,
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


@contextmanager
def _matching_matrix(source: Path, assignments: Assignments) -> Iterator[tuple[OpenMatrix, NDArray[np.intp]]]:
    """The matrix, and each call's column in it. An outs folder gives its raw matrix if the calls need it."""
    barcodes = assignments.table.index.to_numpy(dtype=object)
    for unfiltered in (False, True) if source.is_dir() else (False,):
        with open_matrix(source, unfiltered=unfiltered) as opened:
            columns = match_barcodes(barcodes, opened.barcodes)
            if (columns < 0).any():
                continue
            if len(twice := barcodes[pd.Index(columns).duplicated(keep=False)]):
                raise InputError(
                    f"{assignments.source}: {twice[0]!r} and another barcode stand for the same cell of "
                    f"{opened.name}. Give the calls of this matrix's well alone."
                )
            yield opened, columns
            return
    lacking = barcodes[columns < 0]
    raise InputError(
        f"{len(lacking):,} of the {len(barcodes):,} barcodes in {assignments.source} are not in "
        f"{opened.name}, such as {lacking[0]!r}. Give the matrix of the same pool; if the cells were called "
        "by another tool than Cell Ranger, give the raw one."
    )


def _fill(spool: Spool, opened: OpenMatrix) -> int:
    """Read the matrix into the spool, and return the sum of all its counts."""
    total = 0
    for block in opened.entries():
        with np.errstate(invalid="ignore"):
            counts = block.count.astype(np.int32)
        if len(unfit := block.count[(counts != block.count) | (counts < 0)]):
            raise InputError(
                f"{opened.name} holds {unfit[0]:g}, which is not a count (a whole number from 0 to "
                f"{np.iinfo(np.int32).max:,}). Give the matrix as it was before normalisation."
            )
        spool.add(block.feature, block.barcode, counts)
        total += int(counts.sum(dtype=np.int64))
    return total


def _measure(blocks: Iterable[Any]) -> tuple[int, int]:
    """The number of stored values, which a file states ahead of them, and their sum."""
    entries = total = 0
    for block in blocks:
        entries += block.nnz
        total += int(block.data.sum(dtype=np.int64))
    return entries, total
