"""Draw laboratory accidents on real pools. Each gives counts, their truth, and what a user must be told."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

CELLS = 3000
UNSCORED = "Any"


@dataclass(frozen=True)
class Accident:
    counts: pd.DataFrame
    truth: pd.Series
    backgrounds: pd.Series  # each tag's median in the other samples' singlets
    free: tuple[str, ...]  # the samples that no accident has touched yet, shuffled
    named: tuple[tuple[str, ...], ...] = ()  # for each entry, a finding must name one of its tags
    warned: bool = False  # the verdict must not be pass
    same: tuple[str, ...] = ()  # one sample's tags, of which its list may bear either
    rare: str | None = None

    def carrying(self, tag: str) -> pd.Series:
        """The sample's singlets, and the doublets in which its tag is one of the two highest."""
        ranks = ((self.counts + 1) / (self.backgrounds[self.counts.columns] + 1)).rank(
            axis=1, ascending=False
        )
        return (self.truth == tag) | (self.truth.isin(["Doublet", UNSCORED]) & (ranks[tag] <= 2))

    def only(self, cells: pd.Series | pd.Index) -> "Accident":
        return replace(self, counts=self.counts.loc[cells], truth=self.truth.loc[cells])

    def with_tag(self, tag: str, cells: pd.Series | pd.Index, values: np.ndarray) -> "Accident":
        counts = self.counts.copy()
        counts.loc[cells, tag] = values
        return replace(self, counts=counts)

    def signal(self, tag: str) -> float:
        return self.counts.loc[self.truth == tag, tag].median() - self.backgrounds[tag]

    def excess(self, tag: str) -> pd.Series:
        return (self.counts[tag] - self.backgrounds[tag]).clip(0)

    def plus(self, tag: str, means: pd.Series, rng: np.random.Generator) -> "Accident":
        """With about so many more counts of the tag in each of the cells that `means` has."""
        added = rng.poisson(means * rng.gamma(30, 1 / 30, len(means)))
        return self.with_tag(tag, means.index, self.counts.loc[means.index, tag] + added)


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def intact(counts: pd.DataFrame, truth: pd.Series, rng: np.random.Generator) -> Accident:
    """Cells that genotypes could not place are left out, so that Negative means unstained."""
    truth = truth[truth != "Negative"]
    counts = counts.loc[truth.index]
    backgrounds = pd.Series({tag: counts.loc[~truth.isin([tag, "Doublet"]), tag].median() for tag in counts})
    return Accident(counts, truth, backgrounds, tuple(rng.permutation(counts.columns)))


def _contaminate(pool: Accident, paths: Iterable[tuple[str, str]], rng: np.random.Generator) -> Accident:
    """Each source's reagent holds its target too, at 0.05 to 1 of that tag's own signal."""
    clean = pool
    for source, target in paths:
        strength = log_uniform(0.05, 1, rng)
        spill = clean.excess(source) * strength * clean.signal(target) / clean.signal(source)
        pool = pool.plus(target, spill, rng)
        pool = replace(pool, named=pool.named + ((source, target),) * int(strength >= 0.2))
    return pool


def cross_talk(pool: Accident, rng: np.random.Generator) -> Accident:
    """One or two reagents hold another tag too."""
    paths = [tuple(rng.choice(pool.free, 2, replace=False)) for _ in range(rng.integers(1, 3))]
    return _contaminate(pool, dict.fromkeys(paths), rng)


def cross_talk_chain(pool: Accident, rng: np.random.Generator) -> Accident:
    """Each of two to five reagents holds some of the next, as from a pipette tip that was not changed."""
    return _contaminate(pool, pairwise(pool.free[: rng.integers(3, 7)]), rng)


def cross_talk_ring(pool: Accident, rng: np.random.Generator) -> Accident:
    """A chain of two to four reagents, of which the last holds some of the first."""
    return _contaminate(pool, pairwise([*pool.free[: rng.integers(2, 5)], pool.free[0]]), rng)


def cross_talk_star(pool: Accident, rng: np.random.Generator) -> Accident:
    """One tag got into two to five other reagents, or they got into its reagent."""
    hub, *others = pool.free[: rng.integers(3, 7)]
    order = rng.choice([1, -1])
    return _contaminate(pool, [(hub, other)[::order] for other in others], rng)


def undeclared_pair(pool: Accident, rng: np.random.Generator) -> Accident:
    """One sample carries a second tag, at a brightness that follows its first or is unrelated."""
    first, second, *free = pool.free
    stains = np.sort(pool.counts.loc[pool.truth == second, second])
    pool = pool.only(~pool.carrying(second))
    cells = pool.carrying(first)
    ranks = pool.counts.loc[cells, first].rank(pct=True) if rng.random() < 0.5 else rng.random(cells.sum())
    pool = pool.with_tag(second, cells, np.quantile(stains, ranks, method="nearest"))
    return replace(pool, free=tuple(free), named=(*pool.named, (first, second)), same=(first, second))


def unstain(pool: Accident, tag: str, share: float, rng: np.random.Generator) -> Accident:
    cells = pool.carrying(tag) & (rng.random(len(pool.truth)) < share)
    # Each cell takes the count of another sample's cell whose other tags are about as high.
    levels = np.log1p(pool.counts.drop(columns=tag)).median(axis=1) + rng.normal(0, 0.05, len(cells))
    others = levels[~pool.truth.isin([tag, "Doublet", UNSCORED])].sort_values()
    nearest = others.index[np.searchsorted(others, levels[cells]).clip(0, len(others) - 1)]
    pool = pool.with_tag(tag, cells, pool.counts.loc[nearest, tag].to_numpy())
    truth = pool.truth.mask(cells, np.where(pool.truth == tag, "Negative", UNSCORED))
    return replace(pool, truth=truth, free=pool.free[1:])


def failed_stain(pool: Accident, rng: np.random.Generator) -> Accident:
    """One sample took no stain."""
    return replace(unstain(pool, pool.free[0], 1, rng), named=(*pool.named, pool.free[:1]))


def partly_stained(pool: Accident, rng: np.random.Generator) -> Accident:
    """30 to 80% of one sample took no stain."""
    return unstain(pool, pool.free[0], rng.uniform(0.3, 0.8), rng)


def missing_tag(pool: Accident, rng: np.random.Generator) -> Accident:
    """One tag was left out of the feature reference."""
    changed = unstain(pool, pool.free[0], 1, rng)
    return replace(changed, counts=changed.counts.drop(columns=pool.free[0]), warned=True)


def rare_sample(pool: Accident, rng: np.random.Generator) -> Accident:
    """The sample whose tag stands highest keeps one to four of its brighter cells."""
    tag = max(pool.free, key=lambda tag: pool.signal(tag) / (pool.backgrounds[tag] + 1))
    shares = (pool.counts[tag] / pool.counts.sum(axis=1))[pool.truth == tag]
    kept = shares[shares >= shares.median()].sample(rng.integers(1, 5), random_state=rng).index
    pool = pool.only(~pool.carrying(tag) | pool.truth.index.isin(kept))
    return replace(pool, free=tuple(name for name in pool.free if name != tag), rare=tag)


def dominant_sample(pool: Accident, rng: np.random.Generator) -> Accident:
    """One sample is 85 to 98% of the pool."""
    own, share = pool.truth == pool.free[0], rng.uniform(0.85, 0.98)
    rest = pool.truth[~own & ((pool.truth != "Doublet") | pool.carrying(pool.free[0]))]
    rest = rest.sample(min(round(own.sum() * (1 / share - 1)), len(rest)), random_state=rng)
    # What is left of another accident is too few cells to be owed a finding.
    return replace(pool.only(pool.truth.index[own].append(rest.index)), named=(), warned=False, rare=None)


def two_overloaded(pool: Accident, rng: np.random.Generator) -> Accident:
    """Two samples, with 30 to 50% of the droplets holding two cells, whose counts add up."""
    tags = list(pool.free[:2])
    singlets = pool.only(pool.truth.isin(tags))
    first, second = rng.integers(len(singlets.truth), size=(2, CELLS))
    double = rng.random(CELLS) < rng.uniform(0.3, 0.5)
    counts, truth = singlets.counts[tags].to_numpy(), singlets.truth.to_numpy()
    names = np.where(double & (truth[first] != truth[second]), "Doublet", truth[first])
    index = [f"droplet{number}" for number in range(CELLS)]
    table = pd.DataFrame(counts[first] + counts[second] * double[:, None], index, tags)
    return Accident(table, pd.Series(names, index), pool.backgrounds[tags], tuple(tags))


def two_tags(pool: Accident, rng: np.random.Generator) -> Accident:
    """Two samples. Each tag gets the backgrounds of up to three more."""
    tags, more = list(pool.free[:2]), 2 * rng.integers((len(pool.free) - 2) // 2 + 1)
    pool = pool.only(pool.truth.isin(tags) | (pool.carrying(tags[0]) & pool.carrying(tags[1])))
    sums = {tag: [tag, *pool.free[2 + place : 2 + more : 2]] for place, tag in enumerate(tags)}
    counts = pd.DataFrame({tag: pool.counts[parts].sum(axis=1) for tag, parts in sums.items()})
    backgrounds = pd.Series({tag: pool.backgrounds[parts].sum() for tag, parts in sums.items()})
    return Accident(counts, pool.truth, backgrounds, tuple(tags))


def debris(pool: Accident, rng: np.random.Generator) -> Accident:
    """10 to 50% of the droplets hold no cell, and only 0.1 to 0.7 of the background."""
    share = rng.uniform(0.1, 0.5)
    empty = [f"empty{number}" for number in range(round(len(pool.truth) * share / (1 - share)))]
    level = rng.uniform(0.1, 0.7)
    kept = rng.beta(16 * level, 16 * (1 - level), len(empty))
    lacking = {tag: pool.counts[tag][~pool.truth.isin([tag, "Doublet", UNSCORED])] for tag in pool.counts}
    counts = pd.DataFrame(
        {tag: rng.binomial(rng.choice(lacking[tag], len(empty)), kept) for tag in lacking}, empty
    )
    truth = pd.concat([pool.truth, pd.Series("Negative", empty)])
    return replace(pool, counts=pd.concat([pool.counts, counts]), truth=truth)


Kind = Callable[[Accident, np.random.Generator], Accident]
# In the order in which two are applied.
KINDS: list[Kind] = [
    *(undeclared_pair, failed_stain, partly_stained, missing_tag, rare_sample),
    *(two_overloaded, two_tags, cross_talk, cross_talk_chain, cross_talk_ring, cross_talk_star),
    *(dominant_sample, debris),
]


def draw(counts: pd.DataFrame, truth: pd.Series, kinds: list[Kind], rng: np.random.Generator) -> Accident:
    """At most about CELLS cells of a pool that met with these accidents."""
    pool = intact(counts, truth, rng)
    for kind in kinds:
        pool = kind(pool, rng)
    taken = (rng.random(len(pool.truth)) < CELLS / len(pool.truth)) | (pool.truth == pool.rare)
    return pool.only(taken)


def choose_kinds(number: int, rng: np.random.Generator) -> list[Kind]:
    """Each kind in turn: alone, then with a second. Two samples leave room for few kinds."""
    first = KINDS[number % len(KINDS)]
    if number // len(KINDS) % 2 == 0:
        return [first]
    of_two = (two_overloaded, two_tags)
    others = [cross_talk, debris] if first in of_two else [k for k in KINDS if k not in (first, *of_two)]
    return sorted([first, others[rng.integers(len(others))]], key=KINDS.index)
