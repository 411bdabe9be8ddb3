"""A Matrix Market file with its barcodes and features, as Cell Ranger and most other counters write them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs.files import damaged, read_lines, reading, unpacked
from scdemultiplex.inputs.formats.mtx_lines import LONGEST_LINE, entry_lines
from scdemultiplex.inputs.limits import MAX_BARCODES, MAX_ENTRIES, MAX_FEATURES, check_limit
from scdemultiplex.inputs.matrix import GENE, Block, Mask, Matrix, Strings, feature_table, keep_features

# STARsolo's other counts of the same barcodes and features: with shares of multi-mapped reads, or other UMIs.
_STARSOLO_EXTRA = re.compile(r"UniqueAndMult-\w+|umiDedup-\w+")
_MATRIX = re.compile(
    rf"(?:(.*)(matrix|quants_mat|{_STARSOLO_EXTRA.pattern}))?(.*)\.mtx(?:\.gz|\.bz2)?", re.IGNORECASE
)
_LIST = re.compile(
    r"(.*)(barcodes|features|genes|quants_mat_rows|quants_mat_cols)(.*)\.(?:tsv|txt)(?:\.gz|\.bz2)?",
    re.IGNORECASE,
)
_BARCODE_LISTS = ("barcodes", "quants_mat_rows")
_FEATURE_LISTS = ("features", "genes", "quants_mat_cols")
_CELLS_IN_ROWS = re.compile(r"cells_x_|quants_mat")  # kite and alevin-fry
_MOST_TAGS_AS_GENES = 200  # R's write10xCounts saves tags and proteins in genes.tsv, too
_MAX_HEADER_LINES = 1000
_FEW_ROWS = 0.2  # of the lines; to pick more costs more than to parse them all
_SAMPLED_ENTRIES = 100  # of an average barcode, enough to tell a cell from an empty droplet


@dataclass(frozen=True)
class MtxHeader:
    rows: int
    columns: int
    entries: int
    length: int  # in bytes


def is_matrix(path: Path) -> bool:
    return bool(_MATRIX.fullmatch(path.name))


def matrices_among(paths: list[Path]) -> list[Path]:
    """The Matrix Market files, but not STARsolo's extra ones, or the archives of those that were unpacked."""
    matrices = [path for path in paths if is_matrix(path) and path.with_suffix("") not in paths]
    return [path for path in matrices if not _STARSOLO_EXTRA.search(path.name)] or matrices


def matrix_part(name: str) -> str | None:
    """Which of the three files a name is: matrix, barcodes or features."""
    if listed := _LIST.fullmatch(name):
        return "barcodes" if listed[2].lower() in _BARCODE_LISTS else "features"
    return "matrix" if _MATRIX.fullmatch(name) else None


def companions(matrix: Path) -> tuple[Path, Path]:
    """A matrix's files of barcodes and of features."""
    return _companion(matrix, *_BARCODE_LISTS), _companion(matrix, *_FEATURE_LISTS)


def matrix_beside(path: Path) -> Path | None:
    """The matrix that a file of barcodes or features belongs to."""
    if not _LIST.fullmatch(path.name):
        return None
    return next((p for p in matrices_among(_siblings(path)) if _prefix(p) == _prefix(path)), None)


def _siblings(path: Path) -> list[Path]:
    with reading(path.name):
        return sorted(p for p in path.parent.iterdir() if not p.name.startswith("."))


def _prefix(path: Path) -> str:
    """What the three files' names share. GEO puts it first, and some authors put a part of it last."""
    match = _MATRIX.fullmatch(path.name) or _LIST.fullmatch(path.name)
    return (match[1] or "").rstrip("._-") + match[3] if match else ""


def _companion(matrix: Path, *kinds: str) -> Path:
    """The list with the matrix's prefix or, beside a lone matrix, the only one."""
    siblings = _siblings(matrix)
    lists = [p for kind in kinds for p in siblings if (m := _LIST.fullmatch(p.name)) and m[2].lower() == kind]
    if same := [path for path in lists if _prefix(path) == _prefix(matrix)]:
        return same[0]
    if len(lists) == 1 and len({_prefix(path) for path in matrices_among(siblings)}) == 1:
        return lists[0]
    raise InputError(
        f"{matrix.name} has no {kinds[0]}.tsv.gz with the same prefix beside it; its folder holds "
        f"{abridged_list(path.name for path in siblings)}. Put the matrix, barcodes and features in one folder."
    )


def read_mtx(path: Path, name: str) -> Matrix:
    header = read_header(path)
    barcode_file, feature_file = companions(path)
    barcodes, features = read_barcodes(barcode_file), _read_features(feature_file)
    shape, expected = (header.rows, header.columns), (len(features), len(barcodes))
    if shape not in (expected, expected[::-1]):
        raise InputError(
            f"{path.name} is {header.rows:,} by {header.columns:,}, but {feature_file.name} has "
            f"{len(features):,} features and {barcode_file.name} has {len(barcodes):,} barcodes. "
            "One is truncated or comes from another matrix; copy all three again."
        )
    cells_in_rows = shape != expected or (header.rows == header.columns and _CELLS_IN_ROWS.search(path.name))

    def few_rows(wanted: Mask) -> bool:
        return not cells_in_rows and wanted.mean() < _FEW_ROWS

    def read(wanted: Mask) -> Iterator[Block]:
        for block in _skim(path, header, wanted, None) if few_rows(wanted) else entries(path, header):
            feature, barcode = (block.barcode, block.feature) if cells_in_rows else block[:2]
            yield keep_features(Block(feature, barcode, block.count), wanted)

    def skim(wanted: Mask) -> Iterator[Block]:
        step = header.entries // max(len(barcodes), 1) // _SAMPLED_ENTRIES
        if few_rows(wanted) and step * _FEW_ROWS > 1:
            return _skim(path, header, wanted, step)
        return read(np.ones_like(wanted))

    return Matrix(name, "Matrix Market folder", features, barcodes, read, skim=skim)


def read_barcodes(path: Path) -> Strings:
    lines = read_lines(path, MAX_BARCODES, "barcodes")
    if lines and re.search(r'[\s"]', lines[0]):
        lines = [line.partition("\t")[0].strip().strip('"') for line in lines]
    has_header = lines and lines[0].casefold() in ("x", "barcode", "barcodes")  # as R and pandas save them
    return np.array(lines[1:] if has_header else lines, object)


def _read_features(path: Path) -> pd.DataFrame:
    lines = read_lines(path, MAX_FEATURES, "features")
    rows = [[field.strip().strip('"') for field in line.split("\t", 3)] + ["", ""] for line in lines]
    ids, names, types = ([row[column] for row in rows] for column in range(3))
    names = [name or identifier for identifier, name in zip(ids, names, strict=True)]
    if path.name.lower().startswith("genes.tsv") and not any(types) and len(rows) > _MOST_TAGS_AS_GENES:
        types = [GENE] * len(rows)  # Cell Ranger 2's layout
    return feature_table(ids, names, types)


def read_header(path: Path) -> MtxHeader:
    with unpacked(path) as (content, _):
        banner = content.readline(LONGEST_LINE)
        if not re.match(rb"%%MatrixMarket\s+matrix\s+coordinate\s+(integer|real)\s+general", banner, re.I):
            raise InputError(
                f"{path.name} does not start as a sparse Matrix Market file of counts does. "
                "Check that it is the right file, and copy or download it again."
            )
        length = len(banner)
        for _line in range(_MAX_HEADER_LINES):
            line = content.readline(LONGEST_LINE)
            length += len(line)
            if sizes := re.fullmatch(rb"\s*(\d{1,30})\s+(\d{1,30})\s+(\d{1,30})\s*", line):
                header = MtxHeader(int(sizes[1]), int(sizes[2]), int(sizes[3]), length)
                check_limit(path.name, max(header.rows, header.columns), MAX_BARCODES, "rows or columns")
                check_limit(path.name, header.entries, MAX_ENTRIES, "entries")
                return header
            if line.strip() and not line.startswith(b"%"):
                break
    raise damaged(path.name, "it has no line of sizes")


def entries(path: Path, header: MtxHeader) -> Iterator[Block]:
    """The entries, with the file's rows as `feature`."""
    for lines in entry_lines(path, header.length, header.entries):
        yield lines.parse((header.rows, header.columns), path.name)


def _skim(path: Path, header: MtxHeader, wanted: Mask, step: int | None) -> Iterator[Block]:
    """The wanted rows' entries; with a step, also one of every so many others, scaled to stand for them."""
    rng = np.random.default_rng(0)  # even steps could fall on the same barcodes in every row
    for lines in entry_lines(path, header.length, header.entries):
        sampled = np.zeros(len(lines), bool)
        if step:
            firsts = np.arange(0, len(lines) - step + 1, step)
            sampled[firsts + rng.integers(step, size=len(firsts))] = True
        picked = np.flatnonzero(sampled | lines.may_be_in(np.flatnonzero(wanted)))
        row, column, count = lines.take(picked).parse((header.rows, header.columns), path.name)
        weight = np.where(wanted[row], 1, sampled[picked] * (step or 0))
        yield Block(row[weight > 0], column[weight > 0], (count * weight)[weight > 0])
