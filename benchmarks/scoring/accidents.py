"""Draw laboratory accidents on a pool's tag counts. Each keeps the truth, and says what to warn of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

NO_CELL = ""
MEMBERS = ["first", "second"]
TYPES = ["first_type", "second_type"]


@dataclass(frozen=True)
class Tagged:
    """A pool's tag counts, and what its droplets truly hold. A sample is named after its own tag."""

    counts: pd.DataFrame
    droplets: pd.DataFrame  # the samples of MEMBERS, or NO_CELL, and those cells' TYPES
    backgrounds: pd.Series  # each tag's median in the droplets that lack it
    free: tuple[str, ...]  # the samples that no accident has touched yet, shuffled
    named: tuple[tuple[str, ...], ...] = ()  # for each entry, a warning should name one of its tags
    warned: bool = False  # the verdict should not be pass
    paired: tuple[str, ...] = ()  # one sample's two tags
    rare: str | None = None
    large: tuple[str, float] | None = None  # a sample, and how many times as large its cells are

    @property
    def truth(self) -> pd.Series:
        """Two cells of one sample count as that sample, as they do in a truth from genotypes."""
        first, second = self.droplets["first"], self.droplets["second"]
        return first.mask((second != NO_CELL) & (second != first), "Doublet").replace(NO_CELL, "Negative")

    def carrying(self, sample: str) -> pd.Series:
        return (self.droplets[MEMBERS] == sample).any(axis=1)

    def only(self, cells: pd.Series | pd.Index) -> "Tagged":
        return replace(self, counts=self.counts.loc[cells], droplets=self.droplets.loc[cells])

    def with_tag(self, tag: str, cells: pd.Series | pd.Index, values: np.ndarray) -> "Tagged":
        counts = self.counts.copy()
        counts.loc[cells, tag] = values
        return replace(self, counts=counts)

    def signal(self, tag: str) -> float:
        return max(self.counts.loc[self.truth == tag, tag].median() - self.backgrounds[tag], 1)

    def excess(self, tag: str) -> pd.Series:
        return (self.counts[tag] - self.backgrounds[tag]).clip(0)

    def plus(self, tag: str, means: pd.Series, rng: np.random.Generator) -> "Tagged":
        """With about so many more counts of the tag in each of the cells that `means` has."""
        added = rng.poisson(means * rng.gamma(30, 1 / 30, len(means)))
        return self.with_tag(tag, means.index, self.counts.loc[means.index, tag] + added)


Kind = Callable[[Tagged, np.random.Generator], Tagged]


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def intact(counts: pd.DataFrame, truth: pd.Series, rng: np.random.Generator) -> Tagged:
    """Cells that the truth could not place are left out. A doublet's samples follow its two highest tags."""
    truth = truth[truth != "Negative"]
    counts = counts.loc[truth.index].astype(np.int64)
    backgrounds = pd.Series({tag: counts.loc[~truth.isin([tag, "Doublet"]), tag].median() for tag in counts})
    highest = counts.columns.to_numpy()[np.argsort(-((counts + 1) / (backgrounds + 1)).to_numpy())[:, :2]]
    is_doublet = truth == "Doublet"
    droplets = pd.DataFrame(
        {
            "first": truth.mask(is_doublet, highest[:, 0]),
            "second": np.where(is_doublet, highest[:, 1], NO_CELL),
        }
    ).assign(**dict.fromkeys(TYPES, 0))
    return Tagged(counts, droplets, backgrounds, tuple(rng.permutation(counts.columns)))


def keep_samples(pool: Tagged, samples: int) -> Tagged:
    """As if only so many samples had been pooled."""
    tags = [tag for tag in pool.counts if tag in pool.free[:samples]]
    pool = pool.only(pool.droplets[MEMBERS].isin([*tags, NO_CELL]).all(axis=1))
    return replace(pool, counts=pool.counts[tags], free=pool.free[:samples])


def keep_about(pool: Tagged, cells: int, rng: np.random.Generator) -> Tagged:
    return pool.only((rng.random(len(pool.counts)) < cells / len(pool.counts)) | (pool.truth == pool.rare))


def dim(pool: Tagged, tag: str, cells: pd.Series, kept: float, rng: np.random.Generator) -> Tagged:
    """These cells keep only this share of their stain, on top of a background that suits them."""
    # Each takes the background of a droplet without the tag, whose other tags are about as high as its own.
    levels = np.log1p(pool.counts.drop(columns=tag)).median(axis=1) + rng.normal(0, 0.05, len(cells))
    others = levels[~pool.carrying(tag)].sort_values()
    nearest = others.index[np.searchsorted(others, levels[cells]).clip(0, len(others) - 1)]
    own, background = pool.counts.loc[cells, tag].to_numpy(), pool.counts.loc[nearest, tag].to_numpy()
    return pool.with_tag(tag, cells, rng.binomial(own, kept) + rng.binomial(background, 1 - kept))


def unstain(pool: Tagged, tag: str, share: float, rng: np.random.Generator) -> Tagged:
    cells = pool.carrying(tag) & (rng.random(len(pool.counts)) < share)
    return replace(dim(pool, tag, cells, 0, rng), free=tuple(name for name in pool.free if name != tag))


def dim_type(pool: Tagged, cell_type: int, kept: float, rng: np.random.Generator) -> Tagged:
    for tag in pool.counts:
        of_type = (pool.droplets[MEMBERS] == tag).to_numpy() & (pool.droplets[TYPES] == cell_type).to_numpy()
        pool = dim(pool, tag, pd.Series(of_type.any(axis=1), pool.counts.index), kept, rng)
    return pool


def dim_cell_type(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One cell type takes 5 to 40% of the usual stain."""
    return dim_type(pool, 1, log_uniform(0.05, 0.4, rng), rng)


def unstained_cell_type(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One cell type takes no stain: in every sample, or in all but one."""
    changed, spared = dim_type(pool, 2, 0, rng), pool.free[-1]
    if rng.random() < 0.5:
        return changed
    return changed.with_tag(spared, pool.counts.index, pool.counts[spared].to_numpy())


def undeclared_pair(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One sample carries a second tag, at a brightness that follows its first or is unrelated."""
    first, second, *free = pool.free
    stains = np.sort(pool.counts.loc[pool.truth == second, second])
    pool = pool.only(~pool.carrying(second))
    cells = pool.carrying(first)
    ranks = pool.counts.loc[cells, first].rank(pct=True) if rng.random() < 0.5 else rng.random(cells.sum())
    pool = pool.with_tag(second, cells, np.quantile(stains, ranks, method="nearest"))
    return replace(pool, free=tuple(free), named=(*pool.named, (first, second)), paired=(first, second))


def failed_stain(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One sample took no stain."""
    return replace(unstain(pool, pool.free[0], 1, rng), named=(*pool.named, pool.free[:1]))


def partly_stained(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """30 to 80% of one sample took no stain."""
    return unstain(pool, pool.free[0], rng.uniform(0.3, 0.8), rng)


def missing_tag(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One tag was left out of the feature reference."""
    return replace(pool, counts=pool.counts.drop(columns=pool.free[0]), free=pool.free[1:], warned=True)


def unstained_carrier(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """About half of the pool has no tag, on purpose."""
    for _ in range(max((len(pool.free) - 1) // 2, 1)):
        pool = missing_tag(pool, rng)
    return pool


def rare_sample(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """The sample whose tag stands highest keeps one to four of its brighter cells."""
    tag = max(pool.free, key=lambda tag: pool.signal(tag) / (pool.backgrounds[tag] + 1))
    shares = (pool.counts[tag] / pool.counts.sum(axis=1))[pool.truth == tag]
    kept = shares[shares >= shares.median()].sample(rng.integers(1, 5), random_state=rng).index
    pool = pool.only(~pool.carrying(tag) | pool.counts.index.isin(kept))
    return replace(pool, free=tuple(name for name in pool.free if name != tag), rare=tag)


def giant_sample(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One sample's cells are 4 to 16 times as large, with that much more of every tag."""
    sample, times, counts = pool.free[0], log_uniform(4, 16, rng), pool.counts.copy()
    alone, beside = pool.truth == sample, pool.carrying(sample) & (pool.truth != sample)
    counts[beside] += rng.poisson(
        (times - 1) * counts[alone].sample(beside.sum(), replace=True, random_state=rng)
    )
    counts[alone] += rng.poisson((times - 1) * counts[alone])
    return replace(pool, counts=counts, free=pool.free[1:], large=(sample, times))


def _contaminate(pool: Tagged, paths: Iterable[tuple[str, str]], rng: np.random.Generator) -> Tagged:
    """Each source's reagent holds its target too, at 0.05 to 1 of that tag's own signal."""
    clean = pool
    for source, target in paths:
        strength = log_uniform(0.05, 1, rng)
        spill = clean.excess(source) * strength * clean.signal(target) / clean.signal(source)
        pool = pool.plus(target, spill, rng)
        if strength >= 0.2:
            pool = replace(pool, named=(*pool.named, (source, target)))
    return pool


def cross_talk(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One or two reagents hold another tag too."""
    paths = [tuple(rng.choice(pool.free, 2, replace=False)) for _ in range(rng.integers(1, 3))]
    return _contaminate(pool, dict.fromkeys(paths), rng)


def cross_talk_chain(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """Each of two to five reagents holds some of the next, as from a pipette tip that was not changed."""
    return _contaminate(pool, pairwise(pool.free[: rng.integers(3, 7)]), rng)


def cross_talk_ring(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """A chain of two to four reagents, of which the last holds some of the first."""
    return _contaminate(pool, pairwise([*pool.free[: rng.integers(2, 5)], pool.free[0]]), rng)


def cross_talk_star(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One tag got into two to five other reagents, or they got into its reagent."""
    hub, *others = pool.free[: rng.integers(3, 7)]
    order = rng.choice([1, -1])
    return _contaminate(pool, [(hub, other)[::order] for other in others], rng)


def dominant_sample(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One sample is 85 to 98% of the pool."""
    truth, share = pool.truth, rng.uniform(0.85, 0.98)
    own = truth == pool.free[0]
    rest = truth[~own & ((truth != "Doublet") | pool.carrying(pool.free[0]))]
    rest = rest.sample(min(round(own.sum() * (1 / share - 1)), len(rest)), random_state=rng)
    # What is left of another accident is too few cells to be owed a finding.
    return replace(pool.only(truth.index[own].append(rest.index)), named=(), warned=False, rare=None)


def overloaded(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """20 to 45% of the droplets hold two cells, whose counts add up."""
    singlets = pool.only(pool.droplets["second"] == NO_CELL)
    partners = rng.permutation(len(singlets.counts))
    double = rng.random(len(partners)) < rng.uniform(0.2, 0.45)
    droplets = singlets.droplets.assign(
        second=np.where(double, singlets.droplets["first"].iloc[partners], NO_CELL),
        second_type=singlets.droplets["first_type"].to_numpy()[partners],
    )
    counts = singlets.counts + singlets.counts.to_numpy()[partners] * double[:, None]
    return replace(pool, counts=counts, droplets=droplets)


def doublets_removed(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """Another tool took the doublets out beforehand."""
    return pool.only(pool.droplets["second"] == NO_CELL)


def debris(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """10 to 50% of the droplets hold no cell, and only 0.1 to 0.7 of the background."""
    share, level = rng.uniform(0.1, 0.5), rng.uniform(0.1, 0.7)
    empty = [f"empty{number}" for number in range(round(len(pool.counts) * share / (1 - share)))]
    kept = rng.beta(16 * level, 16 * (1 - level), len(empty))
    lacking = {tag: rng.choice(pool.counts[tag][~pool.carrying(tag)], len(empty)) for tag in pool.counts}
    counts = pd.DataFrame({tag: rng.binomial(values, kept) for tag, values in lacking.items()}, empty)
    droplets = pd.DataFrame(dict.fromkeys(MEMBERS, NO_CELL) | dict.fromkeys(TYPES, 0), empty)
    return replace(
        pool, counts=pd.concat([pool.counts, counts]), droplets=pd.concat([pool.droplets, droplets])
    )


def reads_not_molecules(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """Each molecule is counted about 3 to 20 times."""
    copies = rng.poisson(rng.gamma(2 * pool.counts, (log_uniform(3, 20, rng) - 1) / 2))
    return replace(pool, counts=pool.counts + copies)


# In the order in which two are applied.
KINDS: list[Kind] = [
    *(dim_cell_type, unstained_cell_type, undeclared_pair, failed_stain, partly_stained, missing_tag),
    *(unstained_carrier, rare_sample, giant_sample, cross_talk, cross_talk_chain, cross_talk_ring),
    *(cross_talk_star, dominant_sample, overloaded, doublets_removed, debris, reads_not_molecules),
]
