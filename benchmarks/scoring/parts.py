"""The parts of the accuracy benchmark. Each prints its table."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from timing.measure import note, table

from scdemultiplex import demultiplex
from scoring.constants import constants, scaled
from scoring.cures import cures
from scoring.figure import figure
from scoring.labelled import MEASURES, Labelled
from scoring.promises import self_check, studies

METHODS = ["joint", "betabinomial", "cutoff"]
BANDS = {"0.99 or more": 0.99, "0.9 to 0.99": 0.9, "0.7 to 0.9": 0.7, "0.5 to 0.7": 0.5, "under 0.5": 0.0}
NOTICEABLE = 0.002  # a smaller move of every score is left out of the table of constants


def _figure(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.3f}".removeprefix("0")


def _calls(counts: pd.DataFrame, **options: object) -> pd.Series:
    """As one well, whatever the barcodes suggest."""
    numbered = counts.set_axis([f"cell{number}" for number in range(len(counts))])
    return demultiplex(numbered, tags=list(counts), **options).calls["assignment"].set_axis(counts.index)


def _scores(pools: list[Labelled], call: Callable[[Labelled], pd.Series]) -> pd.DataFrame:
    return pd.DataFrame({pool.name: pool.score(call(pool)) for pool in pools})


def scores(pools: list[Labelled]) -> None:
    """The three methods beside every peer."""
    found = {
        (caller, pool.name): pool.score(calls)
        for pool in pools
        for caller, calls in ({f"`{m}`": _calls(pool.counts, method=m) for m in METHODS} | pool.peers).items()
    }
    every = pd.DataFrame(found).T
    rows = []
    for measure in MEASURES:
        figures = every[measure].unstack().reindex(every.index.unique(0))
        rows.append([f"**{measure}**", *[""] * len(pools)])
        for caller, row in figures.iterrows():
            best = row == figures.max()
            rows.append(
                [caller, *(f"**{_figure(v)}**" if b else _figure(v) for v, b in zip(row, best, strict=True))]
            )
    table("Scores", ["", *figures.columns], rows)


def reliability(pools: list[Labelled]) -> None:
    """How often a call is right, by its stated probability, where the truth knows doublets."""
    rows = []
    for pool in (pool for pool in pools if not pool.groups):
        truth = pool.truth[pool.truth != "Negative"]
        calls = demultiplex(pool.counts).calls.loc[truth.index]
        bands = pd.Series(
            np.array(list(BANDS))[np.digitize(calls["probability"], list(BANDS.values()))], truth.index
        )
        groups = bands.where(calls["classification"] == "Singlet", calls["classification"].astype(str))
        right = calls["assignment"].astype(str) == truth
        figures = {group: f"{cells.mean():.1%} of {len(cells):,}" for group, cells in right.groupby(groups)}
        rows.append([pool.name, *(figures.get(group, "") for group in (*BANDS, "Doublet"))])
    table("Singlet calls that are right, by probability; and doublet calls", ["", *BANDS, "Doublets"], rows)


def thinning(pools: list[Labelled]) -> None:
    """The F-score with a tenth of the cells, and with a tenth of the counts."""

    def shallow(counts: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(np.random.default_rng(0).binomial(counts, 0.1), counts.index, counts.columns)

    def few(counts: pd.DataFrame) -> pd.DataFrame:
        return counts.sample(frac=0.1, random_state=0)

    ways = {
        "A tenth of the cells, fitted with the rest": lambda pool: _calls(pool.counts)[
            few(pool.counts).index
        ],
        "The same cells alone": lambda pool: _calls(few(pool.counts)),
        "A tenth of the depth": lambda pool: _calls(shallow(pool.counts)),
        "The same under `betabinomial`": lambda pool: _calls(shallow(pool.counts), method="betabinomial"),
    }
    rows = [[name, *map(_figure, _scores(pools, way).loc["F-score"])] for name, way in ways.items()]
    table("F-score with less data", ["", *(pool.name for pool in pools)], rows)


def sensitivity(pools: list[Labelled]) -> None:
    """How the mean scores move when each of the joint model's constants is halved, and doubled."""

    def measure() -> pd.Series:
        return _scores(pools, lambda pool: _calls(pool.counts, max_iterations=0)).mean(axis=1)

    base, rows, still = measure(), [], []
    for name in constants():
        note(name)
        moves = []
        for factor in (0.5, 2):
            with scaled(name, factor):
                moves.append(measure() - base)
        if max(move.abs().max() for move in moves) < NOTICEABLE:
            still.append(f"`{name}`")
        else:
            rows.append([f"`{name}`", *(", ".join(f"{m[k]:+.3f}" for m in moves) for k in MEASURES)])
    table("Change of the mean scores: halved, doubled", ["", *MEASURES], rows)
    print(f"No mean score moves by {NOTICEABLE} for {', '.join(still)}.\n")


PARTS = {
    part.__name__: part
    for part in (scores, reliability, thinning, sensitivity, studies, self_check, cures, figure)
}
