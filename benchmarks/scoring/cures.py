"""Whether the cure that `weak_stain` advises is the one that helps, tried by thinning labelled pools."""

from itertools import pairwise

import numpy as np
import pandas as pd
from timing.measure import table

from scdemultiplex import InputError, demultiplex
from scoring.labelled import Labelled

CELLS = 5000
DEPTHS = (1, 1 / 4, 1 / 16, 1 / 64)  # each is compared with the one before it
FOLD = 3.5  # times its background: where every other tag is put, so that there are weak stains at full depth
CURES = {"sequencing the hashtag library": "Sequence more deeply", "wash the cells": "Wash or titrate"}


def _unwashed(counts: pd.DataFrame, truth: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """Raise a tag's background in every cell, by a multiple of that of another sample's cell."""
    unwashed = counts.copy()
    for tag in counts.columns[::2]:
        background = counts.loc[~truth.isin([tag, "Doublet"]), tag]
        signal, level = counts.loc[truth == tag, tag].median(), max(background.median(), 1)
        times = max((signal - FOLD * level) / (FOLD - 1) / level, 0)
        unwashed[tag] += rng.poisson(times * rng.choice(background, len(counts)))
    return unwashed


def _errors_and_advice(counts: pd.DataFrame, truth: pd.Series) -> pd.DataFrame:
    """For each tag, one less its F-score, and the cure that was advised for it."""
    found = pd.DataFrame({"errors": np.nan, "cure": None}, counts.columns)
    try:
        result = demultiplex(counts, tags=list(counts), max_iterations=0)
    except InputError:  # no signal is left
        return found
    calls = result.calls["assignment"].astype(str)
    for tag in counts:
        called, true = calls == tag, truth == tag
        found.loc[tag, "errors"] = 1 - 2 * (called & true).sum() / (called.sum() + true.sum())
    for finding in result.summary["findings"]:
        for words, cure in CURES.items():
            if finding["code"] == "weak_stain" and words in finding["advice"]:
                found.loc[finding["tags"], "cure"] = cure
    return found


def cures(pools: list[Labelled]) -> None:
    """For the weak tags that got each advice, what four times the depth does to their errors."""
    rng, trials = np.random.default_rng(0), []
    for pool in (pool for pool in pools if not pool.groups):
        truth = pool.truth[pool.truth != "Negative"]
        truth = truth.sample(min(CELLS, len(truth)), random_state=0)
        counts = pool.counts.loc[truth.index].reset_index(drop=True).rename("cell{}".format)
        truth = truth.set_axis(counts.index)
        for full in (counts, _unwashed(counts, truth, rng)):
            thinned = [pd.DataFrame(rng.binomial(full, depth), full.index, full.columns) for depth in DEPTHS]
            found = [_errors_and_advice(each, truth) for each in thinned]
            trials += [now.assign(deeper=deeper["errors"]) for deeper, now in pairwise(found)]
    rows = []
    for cure, tags in pd.concat(trials).dropna().groupby("cure"):
        low, middle, high = (1 - tags["deeper"] / tags["errors"]).quantile([0.25, 0.5, 0.75])
        scores = (f"{1 - tags[column].median():.2f}" for column in ("errors", "deeper"))
        rows.append([cure, str(len(tags)), *scores, f"{middle:.0%} ({low:.0%} to {high:.0%})"])
    titles = [
        "Advice",
        "Weak tags",
        "Median F-score",
        "At four times the depth",
        "Errors removed (quartiles)",
    ]
    table("What deeper sequencing does for a weak stain", titles, rows)
