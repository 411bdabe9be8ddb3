"""Accidents that the model has no term for. Its lists may be wrong, but then they must not pass."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scoring.accidents import Kind, Tagged, log_uniform, unstain


def _some(pool: Tagged, low: float, high: float, rng: np.random.Generator) -> pd.Series:
    return pd.Series(rng.random(len(pool.truth)) < rng.uniform(low, high), pool.truth.index)


def _restain(pool: Tagged, strengths: dict[str, float], rng: np.random.Generator) -> Tagged:
    """The first free sample gets these tags in place of its own, each at a share of its usual signal."""
    own = pool.free[0]
    stain = pool.excess(own)[pool.carrying(own)] / pool.signal(own)
    changed = unstain(pool, own, 1, rng)
    for tag, strength in strengths.items():
        changed = changed.plus(tag, stain * strength * pool.signal(tag), rng)
    return changed


def second_tag_in_part(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """15 to 70% of one sample's cells carry another sample's tag too."""
    own, other = pool.free[:2]
    stain = pool.excess(own)[pool.carrying(own) & _some(pool, 0.15, 0.7, rng)] / pool.signal(own)
    return pool.plus(other, stain * log_uniform(0.2, 2, rng) * pool.signal(other), rng)


def wrong_tag_and_a_trace(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One sample got another's tag, and a little of its own."""
    return _restain(pool, {pool.free[0]: log_uniform(0.05, 0.5, rng), pool.free[1]: 1}, rng)


def wrong_tag_diluted(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One sample got another's tag in place of its own, 4 to 20 times more dilute."""
    return _restain(pool, {pool.free[1]: log_uniform(0.05, 0.25, rng)}, rng)


def two_wrong_tags(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One sample got two other samples' tags in place of its own."""
    return _restain(pool, {pool.free[1]: 1, pool.free[2]: log_uniform(0.05, 1, rng)}, rng)


def stained_after_pooling(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One sample took no stain, and then some of every other reagent."""
    strength = log_uniform(0.03, 0.3, rng)
    return _restain(pool, {tag: strength * rng.lognormal(0, 1) for tag in pool.free[1:]}, rng)


def leftover_reagent(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One sample took no stain, and a reagent that was not washed away stained all cells a little."""
    tag, pool = pool.free[1], unstain(pool, pool.free[0], 1, rng)
    uptake = pd.Series(rng.lognormal(0, 0.8, len(pool.truth)), pool.truth.index)
    return pool.plus(tag, uptake * log_uniform(0.05, 0.5, rng) * pool.signal(tag), rng)


def shuffled_tag(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One tag's column of the table was sorted apart from the others."""
    tag = pool.free[0]
    return pool.with_tag(tag, pool.counts.index, rng.permutation(pool.counts[tag]))


def protein_for_a_tag(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One tag's sequence is that of a protein, which a part of every sample has."""
    tag, changed = pool.free[0], unstain(pool, pool.free[0], 1, rng)
    cells = changed.truth.index[_some(pool, 0.1, 0.6, rng)]
    return changed.plus(
        tag, pd.Series(rng.choice(pool.excess(tag)[pool.truth == tag], len(cells)), cells), rng
    )


def two_captures(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """Two captures in one table. In one, two tags have a far higher background."""
    level = (pool.counts + 1).div(pool.backgrounds + 1).median(axis=1)[_some(pool, 0.2, 0.6, rng)]
    for tag in pool.free[:2]:
        pool = pool.plus(tag, level * log_uniform(0.1, 1, rng) * pool.signal(tag), rng)
    return pool


def swapped_in_one_capture(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """Two captures in one table, with two tags' columns swapped in one of them."""
    tags, cells, counts = list(pool.free[:2]), _some(pool, 0.2, 0.5, rng), pool.counts.copy()
    counts.loc[cells, tags] = counts.loc[cells, tags[::-1]].to_numpy()
    return replace(pool, counts=counts)


def dying_sample(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One sample's cells shed most of their tag, and soak up every tag's background."""
    own, cells = pool.free[0], pool.truth == pool.free[0]
    changed = _restain(pool, {own: log_uniform(0.03, 0.3, rng)}, rng)
    uptake = pd.Series(rng.lognormal(np.log(4), 0.7, cells.sum()), pool.truth.index[cells])
    for tag in pool.free:
        changed = changed.plus(tag, uptake * pool.backgrounds[tag] * rng.lognormal(0, 0.4, len(uptake)), rng)
    return changed


def wandering_tags(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """After pooling, 10 to 40% of the cells got one more tag, of any sample."""
    cells = pool.truth.index[_some(pool, 0.1, 0.4, rng)]
    amounts = pd.Series(rng.lognormal(np.log(log_uniform(0.1, 1, rng)), 0.7, len(cells)), cells)
    for tag, each in amounts.groupby(rng.choice(pool.free, len(cells))):
        pool = pool.plus(tag, each * pool.signal(tag), rng)
    return pool


def misjoined_tables(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """Half of the tags were counted apart, and joined to the wrong barcodes in 15 to 50% of the rows."""
    tags, cells, counts = list(pool.free[::2]), _some(pool, 0.15, 0.5, rng), pool.counts.copy()
    counts.loc[cells, tags] = rng.permutation(counts.loc[cells, tags].to_numpy())
    return replace(pool, counts=counts)


def mixed_while_staining(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """One sample's tube got a second reagent too, and the sample of that reagent got a third."""
    first, second, third = pool.free[:3]
    pool = _restain(pool, {first: 1, second: log_uniform(0.3, 2, rng)}, rng)
    return _restain(replace(pool, free=(second,)), {third: 1, first: log_uniform(0.1, 1, rng)}, rng)


def a_cell_type_binds_a_tag(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """The brightest cells of every sample bind one antibody, by far more than their own tag."""
    tag, heights = pool.free[0], pool.counts.max(axis=1).groupby(pool.truth).rank(pct=True)
    cells = heights.index[heights > rng.uniform(0.6, 0.9)]
    amounts = pd.Series(rng.lognormal(np.log(log_uniform(1, 10, rng)), 0.5, len(cells)), cells)
    return pool.plus(tag, amounts * pool.signal(tag), rng)


UNMODELLED: list[Kind] = [
    *(second_tag_in_part, wrong_tag_and_a_trace, wrong_tag_diluted, two_wrong_tags, stained_after_pooling),
    *(leftover_reagent, shuffled_tag, protein_for_a_tag, two_captures, swapped_in_one_capture),
    *(dying_sample, wandering_tags, misjoined_tables, mixed_while_staining, a_cell_type_binds_a_tag),
]
