"""Write a count matrix as a Cell Ranger folder, a block at a time.

Nearly all the time goes into the lines `feature barcode count` of the Matrix Market file. They are made here
several times as fast as SciPy makes them, by never formatting a number twice: see `_lines_from_tables`.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from isal.igzip import IGzipFile
from numpy.typing import NDArray
from zlib_ng import gzip_ng

from scdemultiplex.core.workers import consume_in_background

COMPRESSION = 1  # higher levels take much longer and save little
PIECE_ENTRIES = 1 << 15  # the lines of so many entries stay in the processor's cache
PIECES_AT_ONCE = 8  # enough that the thread which compresses them seldom waits for Python's lock
MOST_TABLED_COUNT = 99_999  # larger counts are rare, and would need a large table
_WORD = 8  # bytes

Blocks = Iterable[Any]  # SciPy's CSR matrices of consecutive barcodes by all features


@dataclass(frozen=True)
class OutputMatrix:
    """A matrix of barcodes by features. `blocks` is read once, and need not fit in memory."""

    barcodes: Sequence[str]
    features: pd.DataFrame  # the columns `id`, `name` and `feature_type`, in that order
    entries: int  # stored values in all blocks
    blocks: Blocks
    has_fractions: bool = False


def write_folder(matrix: OutputMatrix, folder: Path) -> None:
    """Write `matrix.mtx.gz`, `barcodes.tsv.gz` and `features.tsv.gz` in a new folder."""
    folder.mkdir(parents=True)
    features = map("\t".join, zip(*matrix.features.to_numpy().T, strict=True))
    for name, lines in (("barcodes", matrix.barcodes), ("features", features)):
        text = "\n".join([*lines, ""]).encode()
        packed = gzip_ng.compress(text, COMPRESSION, mtime=0)  # type: ignore[no-untyped-call]
        (folder / f"{name}.tsv.gz").write_bytes(packed)
    header = (
        f"%%MatrixMarket matrix coordinate {'real' if matrix.has_fractions else 'integer'} general\n%\n"
        f"{len(matrix.features)} {len(matrix.barcodes)} {matrix.entries}\n"
    )
    # isal compresses fastest, but its output can differ between runs if a file's first bytes recur soon
    # after. Those of this header never do, so isal is used for this file alone.
    file: Any
    with IGzipFile(folder / "matrix.mtx.gz", "wb", COMPRESSION, mtime=0) as file:  # type: ignore[no-untyped-call]
        file.write(header.encode())
        consume_in_background(file.write, entry_lines(matrix.blocks))


def entry_lines(blocks: Blocks) -> Iterator[bytes]:
    """The blocks as text, with `feature barcode count` on each line. Both indexes start at 1."""
    barcodes_before = 0
    for block in blocks:
        block.sort_indices()
        if block.dtype.kind == "f" or block.data.max(initial=0) > MOST_TABLED_COUNT:
            yield _scipy_lines(block, barcodes_before)
        else:
            pieces = _lines_from_tables(block, barcodes_before)
            while text := b"".join(islice(pieces, PIECES_AT_ONCE)):
                yield text
        barcodes_before += block.shape[0]


def _scipy_lines(block: Any, barcodes_before: int) -> bytes:
    """SciPy writes only whole files, so the block gets empty barcodes before it, and loses its header."""
    from scipy.io import mmwrite

    entries, text = block.T.tocoo(), io.BytesIO()
    entries.resize(block.shape[1], barcodes_before + block.shape[0])
    entries.col = entries.col + barcodes_before
    mmwrite(text, entries, symmetry="general")  # type: ignore[arg-type]  # it takes open files too
    _banner, _comment, _sizes, lines = text.getvalue().split(b"\n", 3)
    return lines


def _lines_from_tables(block: Any, barcodes_before: int) -> Iterator[bytes]:
    """The lines of small whole counts, from tables of numbers that are already formatted.

    A line has three fields of fixed width. Each table's row is such a line, with its number in its own field
    and zero bytes (dots here) elsewhere. Three rows are laid over each other, and the zero bytes dropped:

        "17 ........"  |  "......5 ...."  |  "..........3\\n"  ->  "17 5 3\\n"
    """
    barcodes, features = block.shape
    count_digits = len(str(block.data.max(initial=0)))
    barcode_field = len(f"{features} ")
    count_field = barcode_field + len(f"{barcodes_before + barcodes} ")
    words = (count_field + count_digits) // _WORD + 1  # with room for the line's end
    of_features = _table(range(1, features + 1), b" ", 0, words)
    of_barcodes = _table(
        range(barcodes_before + 1, barcodes_before + barcodes + 1), b" ", barcode_field, words
    )
    of_counts = _table(range(10**count_digits), b"\n", count_field, words)
    for start in range(0, block.nnz, PIECE_ENTRIES):
        stop = start + PIECE_ENTRIES
        lines = of_barcodes.repeat(np.diff(block.indptr.clip(start, stop)), axis=0)
        lines |= of_features.take(block.indices[start:stop], axis=0)
        lines |= of_counts.take(block.data[start:stop], axis=0)
        yield lines.tobytes().translate(None, b"\0")


@lru_cache(maxsize=32)
def _table(numbers: range, end: bytes, field_start: int, words: int) -> NDArray[np.uint64]:
    """Shape (numbers, words): for each number, a line that holds it and `end` from `field_start` on."""
    pattern = b"\0" * field_start + b"%d" + end
    lines = np.array([pattern % number for number in numbers], f"S{words * _WORD}")
    return lines.view(np.uint64).reshape(-1, words)
