"""The report's section on genetics: samples against donors, and what changed. It shows no genotype."""

from typing import Any

import numpy as np
import pandas as pd

from scdemultiplex.core.pool import CLASS_NAMES
from scdemultiplex.core.result import Result, places_among

MOST_DONORS = 48  # columns; the rest are summed
MOST_CALLS = 128  # rows
# By the calls table's `reason`.
CHANGES = {
    "rescued": "Negative by their tags, and now in a sample",
    "corrected": "Moved from the sample of their tag to another",
    "one_donor": "Doublets by their tags, but with one donor's reads",
    "two_donors": "Doublets that their tags did not show",
    "unnamed_donor": "Made negative, as they are of a donor that no tag marks",
    "conflict": "Made negative, as their reads contradict their tags",
    "uncertain": "Made negative, as their probability is now below your minimum",
}
BY_THE_RNA = "Made negative by their RNA"  # any other reason


def genetics_section(result: Result) -> dict[str, Any]:
    """What genetics.html shows."""
    genetics, calls = result.summary["genetics"], result.calls
    in_order = [donor for sample in genetics["samples"] for donor in sample["donors"]]
    donors = list(dict.fromkeys(donor["donor"] for donor in in_order + genetics["unnamed_donors"]))
    samples = [
        {**sample, "cells": final["cells"]}
        for sample, final in zip(genetics["samples"], result.summary["samples"], strict=True)
        if sample["tag_cells"] or final["cells"]
    ]
    return {
        "summary": genetics,
        "donors": donors[:MOST_DONORS],
        "more_donors": len(donors) > MOST_DONORS,
        "rows": _calls_against_donors(calls, donors[:MOST_DONORS])[:MOST_CALLS],
        "changes": _changes(calls),
        "samples": samples[:MOST_CALLS],
    }


def _calls_against_donors(calls: pd.DataFrame, donors: list[str]) -> list[tuple[str, list[int]]]:
    """For each call by the tags: its cells of each donor, its doublets, and the rest."""
    columns = places_among(calls["donor"], donors) % (len(donors) + 2)  # no donor, which is -1, comes last
    columns[calls["classification"] == "Doublet"] = len(donors)
    rows = pd.Series(columns, calls.index).groupby(calls["tag_call"], observed=True)
    return [(str(name), np.bincount(cells, minlength=len(donors) + 2).tolist()) for name, cells in rows]


def _changes(calls: pd.DataFrame) -> list[tuple[str, int, int]]:
    """Every cell whose call is not its tags', by reason: the text, the cells, and the singlets gained."""
    changed = calls[calls["assignment"] != calls["tag_call"]]
    gained = changed["tag_call"].isin(CLASS_NAMES.values()).astype(int) - (
        changed["classification"] != "Singlet"
    )
    by_text = gained.groupby(changed["reason"].astype(str).map(CHANGES).fillna(BY_THE_RNA))
    return list(by_text.agg(["size", "sum"]).sort_values("size", ascending=False).itertuples(name=None))
