"""The calls table and the barcode lists."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.spreadsheets import FORMULA_STARTS, spreadsheet_safe
from scdemultiplex.core.workers import ONE_THREAD, Workers
from scdemultiplex.outputs.text_files import write_lines

BLOCK_BYTES = 1 << 21  # of lines at a time, which stay in the processor's cache
_QUOTED = ',"\r\n'


def _needs_quotes(text: str) -> bool:
    return any(character in text for character in _QUOTED)


def _field(text: str) -> str:
    text = spreadsheet_safe(text)
    return '"' + text.replace('"', '""') + '"' if _needs_quotes(text) else text


def _has_formula(barcodes: list[str]) -> bool:
    """Whether any starts like a formula. One search of the joined text spares a loop over a million."""
    lines = "\n" + "\n".join(barcodes)
    return any(start in lines and f"\n{start}" in lines for start in FORMULA_STARTS)


def _barcode_fields(barcodes: list[str]) -> NDArray[np.bytes_]:
    special = _has_formula(barcodes) or _needs_quotes("".join(barcodes))
    return np.array(list(map(str.encode, map(_field, barcodes) if special else barcodes)))


def _distinct_fields(column: pd.Series) -> tuple[NDArray[np.int32], NDArray[np.bytes_]]:
    """Each row's code, and each code's field with the comma before it.

    A missing value has the code -1, and so takes the last field, which is empty.
    """
    codes, values = pd.factorize(column)
    if column.dtype.kind == "f":
        texts = [f"{value:.4f}" for value in values.tolist()]
    else:
        texts = [str(value) if isinstance(value, int) else _field(str(value)) for value in values.tolist()]
    return codes.astype(np.int32), np.array([f",{text}".encode() for text in (*texts, "")])


def write_calls(calls: pd.DataFrame, path: Path, workers: Workers = ONE_THREAD) -> None:
    """Write the table as CSV, far quicker than the `csv` module does.

    Each column's distinct values are formatted once. A block of rows is then laid out as fixed-width fields,
    which numpy pads with zero bytes, and those bytes are dropped.
    """
    columns = workers.map(_distinct_fields, (calls[name] for name in calls))
    barcodes = calls.index.tolist()
    widest = max(map(len, barcodes), default=0) + sum(fields.itemsize for _, fields in columns)
    step = BLOCK_BYTES // widest + 1

    def lines(start: int) -> NDArray[np.uint8]:
        rows = slice(start, start + step)
        first = _barcode_fields(barcodes[rows])
        parts = [first, *(fields.take(codes[rows]) for codes, fields in columns), np.full(len(first), b"\n")]
        padded = np.hstack([part[:, None].view(np.uint8) for part in parts]).ravel()
        text: NDArray[np.uint8] = padded[padded != 0]
        return text

    with path.open("wb") as file:
        file.write((",".join(["barcode", *calls.columns]) + "\n").encode())
        for block in workers.each(lines, range(0, len(calls), step)):
            file.write(block.data)


def formula_like_names(calls: pd.DataFrame) -> list[str]:
    """The names and barcodes that `write_calls` gives a leading apostrophe."""
    texts = [text for name in calls.select_dtypes("category") for text in calls[name].cat.categories]
    if _has_formula(barcodes := calls.index.tolist()):
        texts += barcodes
    return list(dict.fromkeys(text for text in texts if text.startswith(FORMULA_STARTS)))


def write_lists(calls: pd.DataFrame, paths: Mapping[str, Path]) -> None:
    """Write the barcodes of each assignment to its path, one a line."""
    barcodes = calls.index.to_numpy()
    rows = calls.groupby("assignment", observed=True).indices
    for name, path in paths.items():
        write_lines(path, barcodes[rows.get(name, [])].tolist())
