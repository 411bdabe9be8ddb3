"""The calls table and the barcode lists."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.spreadsheets import FORMULA_STARTS, spreadsheet_safe

BLOCK_ROWS = 5_000  # so few rows stay in the processor's cache as text
_QUOTED = re.compile('[,"\r\n]')


def _field(text: str) -> str:
    text = spreadsheet_safe(text)
    return '"' + text.replace('"', '""') + '"' if _QUOTED.search(text) else text


def _has_formula(barcodes: list[str]) -> bool:
    lines = "\n" + "\n".join(barcodes)
    return any(f"\n{start}" in lines for start in FORMULA_STARTS)


def _barcode_fields(barcodes: list[str]) -> list[str]:
    special = _has_formula(barcodes) or _QUOTED.search("".join(barcodes))
    return list(map(_field, barcodes)) if special else barcodes


def _distinct_fields(column: pd.Series) -> tuple[NDArray[np.int32], NDArray[np.object_]]:
    """Each row's code, and each code's field with the comma before it. A missing value's is empty."""
    codes, values = pd.factorize(column)
    texts = [f"{value:.4f}" if column.dtype.kind == "f" else _field(str(value)) for value in values.tolist()]
    return codes.astype(np.int32), np.array([f",{text}" for text in (*texts, "")], dtype=object)


def write_calls(calls: pd.DataFrame, path: Path) -> None:
    """Each distinct value is formatted once. The `csv` module takes three times as long."""
    columns = [_distinct_fields(calls[name]) for name in calls]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(["barcode", *calls.columns]) + "\n")
        for start in range(0, len(calls), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            barcodes = _barcode_fields(calls.index[rows].tolist())
            step = len(columns) + 2
            parts = ["\n"] * (step * len(barcodes))
            parts[::step] = barcodes
            for place, (codes, fields) in enumerate(columns, start=1):
                parts[place::step] = fields.take(codes[rows]).tolist()
            file.write("".join(parts))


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
        lines = [*barcodes[rows.get(name, [])], ""]
        path.write_text("\n".join(lines), encoding="utf-8", newline="\n")
