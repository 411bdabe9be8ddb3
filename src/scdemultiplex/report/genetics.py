"""The report's section on genetics: samples against donors, and what changed. It shows no genotype."""

from collections import Counter
from typing import Any

import pandas as pd

from scdemultiplex.core.pool import CLASS_NAMES, DOUBLET
from scdemultiplex.core.result import Result

MOST_DONORS = 48  # columns; the smaller ones are summed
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
    sizes = calls["donor"].value_counts().drop("", errors="ignore")
    in_order = [donor for sample in genetics["samples"] for donor in sample["donors"]]
    names = dict.fromkeys(donor["donor"] for donor in in_order + genetics["unnamed_donors"])
    donors = [name for name in names if name in sizes.index[:MOST_DONORS]]
    samples = [
        {**sample, "cells": final["cells"]}
        for sample, final in zip(genetics["samples"], result.summary["samples"], strict=True)
        if sample["tag_cells"] or final["cells"]
    ][:MOST_CALLS]
    return {
        "summary": genetics,
        "donors": donors,
        "more_donors": len(sizes) > MOST_DONORS,
        "rows": _calls_against_donors(calls, [sample["name"] for sample in samples], donors),
        "changes": _changes(calls),
        "samples": samples,
    }


def _calls_against_donors(calls: pd.DataFrame, samples: list[Any], donors: list[str]) -> list[dict[str, Any]]:
    """For each call by the tags: its cells of each donor, its doublets, and the rest."""
    by_donor = Counter(zip(calls["tag_call"], calls["donor"], strict=True))
    totals = calls["tag_call"].value_counts()
    doublets = calls["tag_call"][calls["assignment"] == CLASS_NAMES[DOUBLET]].value_counts()
    rows = []
    for name in (*samples, *reversed(CLASS_NAMES.values())):
        if total := int(totals[name]):
            cells = [*(by_donor[name, donor] for donor in donors), int(doublets[name])]
            rows.append({"name": name, "cells": [*cells, total - sum(cells)], "total": total})
    return rows


def _changes(calls: pd.DataFrame) -> list[tuple[str, int, int]]:
    """Every cell whose call is not its tags', by reason: the text, the cells, and the singlets gained."""
    changed = calls[calls["assignment"] != calls["tag_call"]]
    gained = changed["tag_call"].isin(CLASS_NAMES.values()).astype(int) - (
        changed["classification"] != "Singlet"
    )
    by_text = gained.groupby(changed["reason"].astype(str).map(CHANGES).fillna(BY_THE_RNA))
    return list(by_text.agg(["size", "sum"]).sort_values("size", ascending=False).itertuples(name=None))
