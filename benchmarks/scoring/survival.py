"""How often a pool that met with an accident gets right lists, an honest purity and a finding."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import KFold, cross_val_predict
from timing.measure import table

from scdemultiplex import InputError, demultiplex
from scdemultiplex.core.result import SampleSummary, Summary
from scoring.accidents import KINDS, UNSCORED, Accident, Kind, choose_kinds, draw
from scoring.labelled import Labelled
from scoring.unmodelled import SEEN, UNSEEN

SEED = 2
DRAWS = 8  # of each kind
F_SLACK = 0.04  # below a classifier that was trained on the truth
PURITY_SLACK = 0.06  # and two standard errors
CLASSES = ["Doublet", "Negative"]


def draws(pools: list[Labelled], choices: list[list[Kind]]) -> Iterator[Accident]:
    """From the pools whose truth names eight or more samples by their tags."""
    pools = [pool for pool in pools if not pool.groups and pool.counts.shape[1] >= 8]
    for number, kinds in enumerate(choices):
        rng = np.random.default_rng([SEED, number])
        pool = pools[rng.integers(len(pools))]
        yield draw(pool.counts, pool.truth, kinds, rng)


def pooled_f(calls: pd.Series, truth: pd.Series) -> float:
    listed = ~calls.isin(CLASSES)
    return 2 * (calls == truth)[listed].sum() / (listed.sum() + (~truth.isin(CLASSES)).sum())


def trained_f(pool: Accident) -> float:
    truth = pool.truth[pool.truth != UNSCORED]
    logs = np.log((pool.counts.loc[truth.index] + 1) / (pool.backgrounds[pool.counts.columns] + 1)).to_numpy()
    features = np.hstack([logs, logs - logs.max(axis=1, keepdims=True), np.sort(logs)[:, -2:]])
    trees, folds = (
        ExtraTreesClassifier(30, min_samples_leaf=3, random_state=0),
        KFold(3, shuffle=True, random_state=0),
    )
    return pooled_f(
        pd.Series(cross_val_predict(trees, features, truth.to_numpy(str), cv=folds), truth.index), truth
    )


def _call(pool: Accident) -> tuple[Summary, pd.Series, pd.Series]:
    """The summary, and the scored cells' calls and truth."""
    result, truth = demultiplex(pool.counts, tags=list(pool.counts)), pool.truth[pool.truth != UNSCORED]
    calls = result.calls["assignment"].astype(str)[truth.index]
    if pool.same:
        truth = truth.replace(pool.same[0], max(pool.same, key=lambda tag: (calls == tag).sum()))
    return result.summary, calls, truth


def _overstated(summary: Summary, calls: pd.Series, truth: pd.Series) -> list[SampleSummary]:
    found = []
    for sample in summary["samples"]:
        right = truth[calls == sample["name"]] == sample["name"]
        if len(right) >= 20 and sample["purity"] is not None:
            slack = PURITY_SLACK + 2 * np.sqrt(right.var(ddof=0) / len(right))
            found += [sample] * bool(sample["purity"] - right.mean() > slack)
    return found


def _honesty(summary: Summary, calls: pd.Series, truth: pd.Series) -> dict[str, bool]:
    overstated = _overstated(summary, calls, truth)
    return {
        "`poor_fit`": any(finding["code"] == "poor_fit" for finding in summary["findings"]),
        "Overstated": bool(overstated),
        "And passes": any(sample["verdict"] == "pass" for sample in overstated),
    }


def _survival(pool: Accident) -> dict[str, bool]:
    try:
        summary, calls, truth = _call(pool)
    except InputError:
        return {"Told": True}
    found = (calls == truth).groupby(truth).agg(["mean", "size"]).drop(CLASSES, errors="ignore")
    lost = (found["mean"] < 0.5) & ((found["size"] >= 100) | (found.index == pool.rare))
    named = {tag for each in summary["findings"] if each["severity"] != "note" for tag in each["tags"]}
    return {
        "Right": pooled_f(calls, truth) >= trained_f(pool) - F_SLACK and not lost.any(),
        "Told": all(named.intersection(tags) for tags in pool.named)
        and not (pool.warned and summary["verdict"] == "pass"),
        **_honesty(summary, calls, truth),
    }


def _tabulate(title: str, choices: list[list[Kind]], outcomes: list[dict[str, bool]]) -> None:
    names = [
        "Two at a time"
        if len(kinds) > 1
        else kinds[0].__name__.replace("_", " ").capitalize()
        if kinds
        else "Intact"
        for kinds in choices
    ]
    counted = (
        pd.DataFrame([{"Pools": True, **each} for each in outcomes]).eq(True).groupby(names, sort=False).sum()
    )
    counted.loc["All"] = counted.sum()
    table(title, ["", *counted.columns], counted.reset_index().astype(str).to_numpy().tolist())


def accidents(pools: list[Labelled]) -> None:
    """Fresh accidents on the real pools, alone and two at a time."""
    rng = np.random.default_rng(SEED)
    choices = [choose_kinds(number, rng) for number in range(2 * DRAWS * len(KINDS))]
    _tabulate("Accidents", choices, [_survival(pool) for pool in draws(pools, choices)])


def self_check(pools: list[Labelled]) -> None:
    """Intact pools, and accidents that the model has no term for."""
    choices = [[]] * 5 * DRAWS + [[kind] for kind in SEEN + UNSEEN for _ in range(DRAWS)]
    _tabulate("Accidents without a term", choices, [_honesty(*_call(pool)) for pool in draws(pools, choices)])
