"""The project's summary as tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from scdemultiplex.core.spreadsheets import spreadsheet_safe
from scdemultiplex.project.summary import PoolRow, ProjectFinding, ProjectSummary, SampleRow, TagRow

_COUNTS = (
    "wells",
    "samples",
    "cells",
    "singlets",
    "doublets",
    "negatives",
    "total_cells",
    "same_sample_doublets",
)


def pools_table(summary: ProjectSummary) -> pd.DataFrame:
    why = _messages(summary["findings"], by_sample=False)
    rows = [{**row, "messages": why.get((row["name"], None), "")} for row in summary["pools"]]
    return _table(rows, [*PoolRow.__annotations__, "messages"], "pool")


def samples_table(summary: ProjectSummary) -> pd.DataFrame:
    totals = {total["name"]: total for total in summary["sample_totals"]}
    why = _messages(summary["findings"], by_sample=True)
    rows = [
        {
            **row,
            "total_cells": totals[row["name"]]["cells"] if row["declared"] else None,
            "total_verdict": totals[row["name"]]["verdict"] if row["declared"] else None,
            "messages": why.get((row["pool"], row["name"]), ""),
        }
        for row in summary["samples"]
    ]
    own = [key for key in SampleRow.__annotations__ if key != "metadata"]
    table = _table(rows, [*own, "total_cells", "total_verdict", "messages"], "sample")
    for key in dict.fromkeys(key for row in summary["samples"] for key in row["metadata"]):
        header = key
        while header in table:
            header = f"sheet_{header}"
        table[header] = pd.Series([row["metadata"].get(key) for row in summary["samples"]], dtype=object)
    return table


def tags_table(summary: ProjectSummary) -> pd.DataFrame:
    return _table(summary["tags"], list(TagRow.__annotations__), "tag")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """As a CSV in which a spreadsheet finds no formula."""

    def text(value: object) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        return f"{value:.15g}" if isinstance(value, float) else spreadsheet_safe(str(value))

    texts = table.astype(object).map(text, na_action="ignore").rename(columns=spreadsheet_safe)
    texts.to_csv(path, index=False, lineterminator="\n", encoding="utf-8")


def _table(rows: Sequence[Mapping[str, Any]], columns: list[str], name: str) -> pd.DataFrame:
    flat = [
        [";".join(row[key]) if isinstance(row[key], list) else row[key] for key in columns] for row in rows
    ]
    table = pd.DataFrame(flat, columns=columns).rename(columns={"name": name})
    return table.astype({key: "Int64" for key in _COUNTS if key in table})


def _messages(findings: list[ProjectFinding], by_sample: bool) -> dict[tuple[str, str | None], str]:
    """What is wrong with each pool, or with each sample in each pool."""
    texts: dict[tuple[str, str | None], list[str]] = {}
    for found in findings:
        if found["severity"] != "note":
            for pool in found["pools"]:
                for sample in found["samples"] if by_sample else [None]:
                    texts.setdefault((pool, sample), []).append(found["message"])
    return {key: " ".join(messages) for key, messages in texts.items()}
