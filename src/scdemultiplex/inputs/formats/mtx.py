"""A Matrix Market file with its barcodes and features, as Cell Ranger and most other counters write them.

The file has a line `row column count` for each entry, and parsing that text is the slow part of a run. The
tags are a few rows among thousands, so their lines are picked out by their first bytes, and only those
are parsed.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs.files import damaged, pieces, read_lines, reading, unpacked
from scdemultiplex.inputs.limits import MAX_BARCODES, MAX_ENTRIES, MAX_FEATURES, check_limit
from scdemultiplex.inputs.matrix import (
    GENE,
    Block,
    Indexes,
    Mask,
    Matrix,
    Strings,
    feature_table,
    keep_features,
)

# STARsolo's other counts of the same barcodes and features: with shares of multi-mapped reads, or other UMIs.
_STARSOLO_EXTRA = re.compile(r"UniqueAndMult-\w+|umiDedup-\w+")
# A name is a prefix, the word that says which of the three files it is, and an ending. See `_prefix`.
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
_LONGEST_LINE = 100_000
_MOST_PICKED = 0.2  # of the lines: picking out more takes longer than parsing them all
_SAMPLED_ENTRIES = 100  # of an average barcode, enough to tell a cell from an empty droplet


@dataclass(frozen=True)
class MtxHeader:
    rows: int
    columns: int
    entries: int
    length: int  # in bytes


def is_matrix(path: Path) -> bool:
    """By its name."""
    return bool(_MATRIX.fullmatch(path.name))


def matrices_among(paths: list[Path]) -> list[Path]:
    """The Matrix Market files, but not STARsolo's extra ones, or the archives of those that were unpacked."""
    matrices = [path for path in paths if is_matrix(path) and path.with_suffix("") not in paths]
    return [path for path in matrices if not _STARSOLO_EXTRA.search(path.name)] or matrices


def matrix_part(name: str) -> str | None:
    """Which of the three files a name is: matrix, barcodes or features."""
    if match := _LIST.fullmatch(name):
        return "barcodes" if match[2].lower() in _BARCODE_LISTS else "features"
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
    kind_of = {path: match[2].lower() for path in siblings if (match := _LIST.fullmatch(path.name))}
    lists = [path for kind in kinds for path in kind_of if kind_of[path] == kind]
    if same := [path for path in lists if _prefix(path) == _prefix(matrix)]:
        return same[0]
    if len(lists) == 1 and len({_prefix(path) for path in matrices_among(siblings)}) == 1:
        return lists[0]
    raise InputError(
        f"{matrix.name} has no {kinds[0]}.tsv.gz with the same prefix beside it; its folder holds "
        f"{abridged_list(path.name for path in siblings)}. "
        "Put the matrix, barcodes and features in one folder."
    )


def read_mtx(path: Path, name: str) -> Matrix:
    """Open the three files. The matrix may have its cells in the columns or in the rows."""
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
    # The shape shows which way round it is, and of a square one, the name.
    cells_in_rows = shape != expected or (header.rows == header.columns and _CELLS_IN_ROWS.search(path.name))

    def read(wanted: Mask, sum_only: Mask) -> Iterator[Block]:
        exact = wanted & ~sum_only
        # To estimate a barcode's sum, one line in every `step` is enough.
        step = header.entries // (len(barcodes) * _SAMPLED_ENTRIES + 1) + 1 if sum_only.any() else 0
        share_of_lines = exact.mean() + (1 / step if step else 0)
        picking = share_of_lines < _MOST_PICKED and not cells_in_rows
        blocks = _picked(path, header, exact, step) if picking else entries(path, header)
        for row, column, count in blocks:
            block = Block(column, row, count) if cells_in_rows else Block(row, column, count)
            yield keep_features(block, wanted)

    return Matrix(name, "Matrix Market folder", features, barcodes, read)


def read_barcodes(path: Path) -> Strings:
    """The first column, without any quotes or header that R or pandas added."""
    lines = read_lines(path, MAX_BARCODES, "barcodes")
    if lines and re.search(r'[\s"]', lines[0]):
        lines = [line.partition("\t")[0].strip().strip('"') for line in lines]
    has_header = lines and lines[0].casefold() in ("x", "barcode", "barcodes")
    return np.array(lines[1:] if has_header else lines, object)


def _read_features(path: Path) -> pd.DataFrame:
    """The columns are id, name and type, of which only the first is sure to be there."""
    lines = read_lines(path, MAX_FEATURES, "features")
    rows = [[field.strip().strip('"') for field in line.split("\t", 3)] + ["", ""] for line in lines]
    ids, names, types = ([row[column] for row in rows] for column in range(3))
    names = [name or identifier for identifier, name in zip(ids, names, strict=True)]
    if path.name.lower().startswith("genes.tsv") and not any(types) and len(rows) > _MOST_TAGS_AS_GENES:
        types = [GENE] * len(rows)  # Cell Ranger 2's layout
    return feature_table(ids, names, types)


def read_header(path: Path) -> MtxHeader:
    """The banner, any comments, and the line of sizes."""
    with unpacked(path) as (content, _):
        banner = content.readline(_LONGEST_LINE)
        if not re.match(rb"%%MatrixMarket\s+matrix\s+coordinate\s+(integer|real)\s+general", banner, re.I):
            raise InputError(
                f"{path.name} does not start as a sparse Matrix Market file of counts does. "
                "Check that it is the right file, and copy or download it again."
            )
        length = len(banner)
        for _line in range(_MAX_HEADER_LINES):
            line = content.readline(_LONGEST_LINE)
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
    """All entries, with the file's rows as `feature`."""
    for text, bounds in _lines(path, header):
        yield _parse(text, len(bounds) - 1, header, path.name)


def _picked(path: Path, header: MtxHeader, exact: Mask, step: int) -> Iterator[Block]:
    """The entries of the `exact` rows and, unless `step` is 0, a sample of the others.

    One line is drawn from each `step` lines, and its count is multiplied by `step` to stand for them all.
    """
    rng = np.random.default_rng(0)  # even steps could fall on the same barcodes in every row
    for text, bounds in _lines(path, header):
        starts = bounds[:-1]
        sample_weight = np.zeros(len(starts), np.int32)
        if step:
            firsts = np.arange(0, len(starts) - step + 1, step)
            sample_weight[firsts + rng.integers(step, size=len(firsts))] = step
        is_picked = sample_weight > 0
        is_picked[_lines_of_rows(text, starts, np.flatnonzero(exact))] = True
        picked = np.flatnonzero(is_picked)

        # Join the picked lines: each byte moves forward by the length of the lines left out before it.
        lengths = bounds[picked + 1] - starts[picked]
        shifts = np.repeat(bounds[picked + 1] - np.cumsum(lengths), lengths)
        row, column, count = _parse(text[shifts + np.arange(len(shifts))], len(picked), header, path.name)
        # A line that only started like those of an exact row has the weight 0, unless it was drawn too.
        weight = np.where(exact[row], 1, sample_weight[picked])
        yield Block(row, column, count * weight)


def _lines_of_rows(text: NDArray[np.uint8], starts: Indexes, rows: Indexes) -> Indexes:
    """Every line of these rows, and few others.

    A line is kept if each of its first bytes is a digit that one of the rows' numbers has at that position.
    For the rows 36601 to 36612, those are the lines that start with 3660 or 3661.
    """
    first = text[starts]
    if ((first < ord("1")) | (first > ord("9"))).any():  # some number is not plain, as in 007
        return np.arange(len(starts))
    numbers = [b"%d" % (row + 1) for row in rows]
    lines = np.flatnonzero(np.isin(first, [number[0] for number in numbers]))
    for position in range(1, min(map(len, numbers), default=0)):
        digits = text.take(starts[lines] + position, mode="clip")
        lines = lines[np.isin(digits, [number[position] for number in numbers])]
    return lines


def _parse(lines: NDArray[np.uint8], size: int, header: MtxHeader, name: str) -> Block:
    """Parse `size` lines. SciPy's fast reader takes only whole files, so they get a header of their own."""
    from scipy.io import mmread

    text = lines.tobytes()
    non_digits = text.translate(None, b"0123456789 \t\r\n")
    if non_digits.translate(None, b".eE+-"):
        raise damaged(name, "an entry is not three numbers")
    kind = "real" if non_digits else "integer"  # integers parse faster
    top = f"%%MatrixMarket matrix coordinate {kind} general\n{header.rows} {header.columns} {size}\n"
    try:
        part: Any = mmread(io.BytesIO(top.encode() + text), spmatrix=False)
    except (ValueError, OverflowError) as error:
        raise damaged(name, re.sub(r"^Line \d+: ", "", str(error)).rstrip(".").lower()) from None
    return Block(part.row, part.col, part.data)


def _lines(path: Path, header: MtxHeader) -> Iterator[tuple[NDArray[np.uint8], Indexes]]:
    """The lines of entries, piece by piece, none of them blank or indented. See `_with_bounds`."""
    seen = 0
    for piece in _whole_lines(path, header.length):
        text, bounds = _with_bounds(piece)
        if (text[bounds[:-1]] <= ord(" ")).any():
            text, bounds = _with_bounds(re.sub(rb"(?m)^\s+", b"", piece))
        seen += len(bounds) - 1
        if seen > header.entries:
            raise damaged(path.name, f"it has more than the {header.entries:,} entries that it declares")
        yield text, bounds
    if seen < header.entries:
        raise damaged(path.name, f"it has {seen:,} of the {header.entries:,} entries that it declares")


def _with_bounds(piece: bytes | memoryview) -> tuple[NDArray[np.uint8], Indexes]:
    """The bytes of some whole lines, and the offsets at which each starts and the last ends."""
    text = np.frombuffer(piece, np.uint8)
    starts_line = np.ones(len(text) + 1, bool)
    np.equal(text, ord("\n"), out=starts_line[1:])
    return text, np.flatnonzero(starts_line)


def _whole_lines(path: Path, skip: int) -> Iterator[bytes | memoryview]:
    """The file after its first `skip` bytes, in pieces that each end with a line."""
    rest = b""
    for piece in pieces(path):
        text, skip = rest + piece[skip:], max(skip - len(piece), 0)
        end = text.rfind(b"\n") + 1
        rest = text[end:]
        if len(rest) > _LONGEST_LINE or (len(text) > _LONGEST_LINE and text.isspace()):
            raise damaged(path.name, "it has a long stretch without entries")
        yield memoryview(text)[:end]
    yield rest + b"\n"
