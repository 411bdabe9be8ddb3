"""First guesses at the tags that each cell holds. Each suits another kind of pool, and the search picks one.

Counts have shape (tags, cells) throughout. A tag's fold in a cell is ln((count + 1) / (background + 1)).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels, otsu_split, tags_of, tally
from scdemultiplex.models.evidence import CLEAR_DEVIATIONS, MANY_UNSTAINED, PLAIN_FOLD

ALIKE = 0.05  # of the cells: guesses that differ in fewer lead to the same fit
LEAST_EXCESS = 2  # counts over the background: a single stray count is no signal


@dataclass(frozen=True)
class Guess:
    present: Bools  # (tags, cells)
    sizes: Floats  # (cells,) the log of the droplet's background over the typical one


def guesses(counts: Floats, labels: Labels, known: Bools | None) -> Iterator[Guess]:
    """The distinct guesses. `known` is another tool's, in the shape of `counts`."""
    whole_labels = [label for label in labels if not any(set(label) < set(other) for other in labels)]
    used = tags_of(labels, len(counts)).any(axis=1, keepdims=True)
    distinct: list[Bools] = []
    for guess in (
        _by_leader(counts, whole_labels),
        _by_majority(counts, whole_labels),
        _by_split(counts),
        _among_large(counts, whole_labels),
        known,
    ):
        if guess is not None and all(
            ((guess & used) != other).any(axis=0).mean() > ALIKE for other in distinct
        ):
            distinct.append(guess & used)
            yield _with_sizes(counts, distinct[-1])


def log_folds(counts: Floats | Ints, backgrounds: Floats) -> Floats:
    folds: Floats = np.log((counts + 1) / (backgrounds[:, None] + 1))
    return folds


def _medians(counts: Floats, chosen: Bools) -> Floats:
    """Each tag's median in its `chosen` cells, or in all cells if it has none."""
    chosen = chosen | ~chosen.any(axis=1, keepdims=True)
    ordered, cells = np.sort(np.where(chosen, counts, np.inf), axis=1), chosen.sum(axis=1)
    medians: Floats = ordered[np.arange(len(counts)), [(cells - 1) // 2, cells // 2]].mean(axis=0)
    return medians


def _size_weights(lacking: Bools, backgrounds: Floats) -> Floats:
    """How closely each tag that a cell lacks tells its size: about the inverse variance of the log count."""
    weights: Floats = lacking / (1 / (backgrounds + 0.5) + 0.1)[:, None]
    return weights


def _with_sizes(counts: Floats, present: Bools) -> Guess:
    """A size is the mean fold of the tags that a cell lacks, shrunk to zero where those say little."""
    # Backgrounds are measured in other samples' cells if there are any, since a negative may be empty.
    in_others = ~present & present.any(axis=0)
    backgrounds = _medians(counts, np.where(in_others.any(axis=1, keepdims=True), in_others, ~present))
    weights = _size_weights(~present, backgrounds)
    return Guess(present, (weights * log_folds(counts, backgrounds)).sum(axis=0) / (weights.sum(axis=0) + 2))


def _by_leader(counts: Floats, labels: Labels) -> Bools:
    """For most pools: a tag's background is measured in the cells that another label leads.

    It takes only the clear cases. EM extends a signal downwards, but does not give back noise.
    """
    label_tags = tags_of(labels, len(counts))
    backgrounds = np.quantile(counts, 0.1, axis=1)
    for _ in range(3):
        mean_folds = log_folds(counts, backgrounds).T @ (label_tags / label_tags.sum(axis=0))
        leads = (label_tags > 0).take(mean_folds.argmax(axis=1), axis=1)
        backgrounds = _medians(counts, ~leads)
    folds, weights = log_folds(counts, backgrounds), _size_weights(~leads, backgrounds)
    # A tag's height is its fold less the size that the *other* tags tell. Otherwise a doublet would pass
    # for a large singlet.
    weighted = weights * folds
    heights = folds - (weighted.sum(axis=0) - weighted) / (weights.sum(axis=0) - weights + 2)
    raised = counts >= backgrounds[:, None] + LEAST_EXCESS
    # The noise of each tag that leads some cells and not others, as two quantiles of its other heights.
    noise = {
        tag: np.quantile(heights[tag, ~leads[tag]], ndtr([-1, 0]))
        for tag in np.flatnonzero(leads.any(axis=1) & ~leads.all(axis=1))
    }

    def clear_by(deviations: float) -> Bools:
        present: Bools = folds > np.log(PLAIN_FOLD)  # for the tags whose noise is unknown
        for tag, (low, middle) in noise.items():
            bar = middle + deviations * (middle - low)
            clear = leads[tag] & raised[tag] & (heights[tag] > bar)
            halfway = (np.median(heights[tag, clear]) if clear.any() else bar) / 2
            # Where the signal overlaps the noise, to lead is evidence too, so a leader meets the lower bar.
            bars = np.where(leads[tag], min(bar, halfway), max(bar, halfway))
            present[tag] = raised[tag] & (heights[tag] > bars)
        return present

    # Some tag leads every unstained cell too. Where those are many, their noise would swamp the stained
    # cells that are as high, so the bar rises with their share, up to twice.
    present = clear_by(CLEAR_DEVIATIONS)
    rise = (1 - present.any(axis=0).mean()) / MANY_UNSTAINED
    return clear_by(CLEAR_DEVIATIONS * min(rise, 2)) if rise > 1 else present


def _by_majority(counts: Floats, labels: Labels) -> Bools | None:
    """For a sample that fills the pool, so that its tag's median is its signal.

    Such a tag drops to its background only in the few cells where another tag is plain.
    """
    folds = log_folds(counts, np.median(counts, axis=1))
    sizes = np.median(folds, axis=0) if len(counts) > 2 else 0
    plain: Bools = folds - sizes > np.log(PLAIN_FOLD)
    other_plain = plain.sum(axis=0) > plain
    lows = np.array(
        [
            np.quantile(row[cells], 0.05) if cells.any() else np.inf
            for row, cells in zip(folds, other_plain, strict=True)
        ]
    )
    drops = np.quantile(folds, 0.05, axis=1) - lows
    majority = list(max(labels, key=lambda label: drops[list(label)].mean()))
    plain[majority] = ~other_plain[majority] | (folds[majority] > lows[majority, None] / 2)
    return plain if drops[majority].min() > 0 else None


def _by_split(counts: Floats | Ints) -> Bools:
    """For few tags and many doublets: each tag by itself, where its log counts fall into two classes."""
    rounded = np.rint(counts).astype(np.int64)
    splits = [otsu_split(np.log1p(values), cells) for values, cells in map(tally, rounded)]
    return (np.log1p(rounded) > np.array(splits)[:, None]) & (rounded >= LEAST_EXCESS)


def _among_large(counts: Floats, labels: Labels) -> Bools | None:
    """For two tags, which cannot tell small debris by its size: leave out what is low in both."""
    if len(counts) != 2 or not (large := _by_split(counts.min(axis=0, keepdims=True))[0]).any():
        return None
    present = np.zeros(counts.shape, dtype=bool)
    present[:, large] = _by_leader(counts[:, large], labels)
    return present
