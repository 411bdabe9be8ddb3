"""The rows of the report's sections on the RNA and on genetics. Neither shows a genotype."""

from typing import Any

import numpy as np
import pandas as pd

from scdemultiplex.core.pool import CLASS_NAMES
from scdemultiplex.core.result import Result, SampleSummary, Summary, indices_among

MOST_ROWS = 128  # of a table that has a column for each group or donor
MOST_DONORS = 48  # columns; the rest are summed
MUCH_AMBIENT = 0.01  # of the droplets: fewer with ambient reads are not worth a sentence
# What genetics did to a cell, by the calls table's `reason`.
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


def rna_section(summary: Summary, samples: list[SampleSummary]) -> dict[str, Any]:
    """What rna.html shows. `samples` are in the order of the page, so that those left out matter least."""
    by_rna = {sample["name"]: sample for sample in summary["rna"]["samples"]}
    rows = [{**by_rna[sample["name"]], "stated_sex": sample["sex"]} for sample in samples if sample["cells"]]
    sex_mismatches = {
        name: finding["severity"]
        for finding in summary["findings"]
        if finding["code"] == "sex_mismatch"
        for name in finding["samples"]
    }
    return {"summary": summary["rna"], "samples": rows[:MOST_ROWS], "sex_mismatches": sex_mismatches}


def genetics_section(result: Result) -> dict[str, Any]:
    """What genetics.html shows."""
    genetics, calls = result.summary["genetics"], result.calls
    of_samples = [donor for sample in genetics["samples"] for donor in sample["donors"]]
    donors = list(dict.fromkeys(donor["donor"] for donor in of_samples + genetics["unnamed_donors"]))
    samples = [
        {**sample, "cells": final["cells"]}
        for sample, final in zip(genetics["samples"], result.summary["samples"], strict=True)
        if sample["tag_cells"] or final["cells"]
    ]
    return {
        "summary": genetics,
        "much_ambient": genetics["ambient_droplets"] >= MUCH_AMBIENT * len(calls),
        "donors": donors[:MOST_DONORS],
        "more_donors": len(donors) > MOST_DONORS,
        "rows": _calls_against_donors(calls, donors[:MOST_DONORS])[:MOST_ROWS],
        "changes": _changes(calls),
        "samples": samples[:MOST_ROWS],
    }


def _calls_against_donors(calls: pd.DataFrame, donors: list[str]) -> list[tuple[str, list[int]]]:
    """For each call by the tags: its cells of each donor, then its doublets, and then the rest."""
    width = len(donors) + 2
    columns = indices_among(calls["donor"], donors) % width  # a cell with no donor has -1, and so comes last
    columns[calls["classification"] == "Doublet"] = len(donors)
    rows = pd.Series(columns, calls.index).groupby(calls["tag_call"], observed=True)
    return [(str(name), np.bincount(cells, minlength=width).tolist()) for name, cells in rows]


def _changes(calls: pd.DataFrame) -> list[tuple[str, int, int]]:
    """For each kind of change from the tags' call, commonest first: its text, cells and singlets gained."""
    changed = calls[calls["assignment"] != calls["tag_call"]]
    was_singlet = ~changed["tag_call"].isin(CLASS_NAMES.values())
    gained = (changed["classification"] == "Singlet").astype(int) - was_singlet
    by_kind = gained.groupby(changed["reason"].astype(str).map(CHANGES).fillna(BY_THE_RNA))
    return list(by_kind.agg(["size", "sum"]).sort_values("size", ascending=False).itertuples(name=None))
