"""What features' counts say about them, where their names do not. All counts are cells by features."""

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.inputs.matrix import Mask

_LEAST_FOLD = 4  # the least rise over background that can be taken for staining
_PLAIN_FOLD = 20  # a rise that background alone does not reach
_LOW_QUANTILE, _HIGH_QUANTILE = 0.2, 0.998  # the background of a large sample, and the stain of a rare one
_LEAST_DROP_IN_RANK = 0.1  # poorly stained hashtags show 0.15 to 0.3, and well stained ones nearly 0.5
_SAMPLED_CELLS = 50_000  # enough to judge by
_MOST_TOTALS = 3
_LEAST_VALUES = 10  # counts take many values, and codes for clusters or batches few
_LEAST_CELLS_FOR_TOTAL = 100  # in fewer, one tag may lead every cell by chance
_LEAST_SHARE_OF_TOTAL = 0.25  # the tags make up much of a total; background makes up little of a lone sample
# How often a feature's brightest cells carry a known hashtag, against how often its unstained cells do.
# Only a hashtag's doublets do, which is under half; a protein or a total is near 1.
_EXCLUSIVE = 0.5
_INDEPENDENT = 0.8
_LEAST_GAIN_UNTAGGED = 1 / _INDEPENDENT  # in mean count, for a feature to be worth that comparison


def totals_and_row_numbers(counts: NDArray[np.int32]) -> Mask:
    """Columns that number the rows, or are totals: in every cell, at least the sum of the others."""
    first = counts[:5000].astype(np.int64)
    found = np.asarray((np.diff(first, axis=0) == 1).all(axis=0) & (len(first) > 10))
    ranked = [i for i in np.argsort(-first.sum(axis=0)) if not found[i] and first[:, i].any()]
    for number in range(min(_MOST_TOTALS, len(ranked) - 2), 0, -1):
        totals, parts = first[:, ranked[:number]], first[:, ranked[number:]].sum(axis=1, keepdims=True)
        close = (
            len(first) >= _LEAST_CELLS_FOR_TOTAL
            and parts.sum() >= _LEAST_SHARE_OF_TOTAL * totals[:, -1].sum()
        )
        if (totals == parts).all() or (close and (totals >= parts).all()):
            found[ranked[:number]] = True
            break
    return found


def sampled(counts: NDArray[np.int32]) -> NDArray[np.int32]:
    """Enough cells to judge by, evenly spread."""
    return counts[:: len(counts) // _SAMPLED_CELLS + 1]


def _stained(counts: NDArray[np.int32], fold: float) -> tuple[NDArray[np.float64], Mask]:
    """Each count as a share of its feature's high level, and whether it is nearer that than the low one."""
    raised = counts + 1.0
    ordered = np.sort(counts, axis=0)  # which more than halves the time of two quantiles
    low, high = np.quantile(ordered, [_LOW_QUANTILE, _HIGH_QUANTILE], axis=0) + 1.0
    return raised / high, (raised > np.sqrt(low * high)) & (high >= fold * low)


def _plainly_stained(counts: NDArray[np.int32]) -> Mask:
    return _stained(counts, _PLAIN_FOLD)[1]


def _seem_stained(hashtags: NDArray[np.int32]) -> Mask:
    level, stained = _stained(hashtags, _LEAST_FOLD)
    return stained & (level > 1 / _PLAIN_FOLD)


def compare_with_hashtags(counts: NDArray[np.int32], sure: Mask) -> tuple[Mask, Mask]:
    """The other features that plainly behave as hashtags, and those that plainly do not.

    A hashtag stains cells that the sure ones do not; a protein or a total pays no heed to the samples.
    """
    level, stained = _stained(sampled(counts), _LEAST_FOLD)
    carried = np.asarray(_seem_stained(sampled(counts)[:, sure]).sum(axis=1))
    taken = carried > 0
    alike, unlike = np.zeros(len(sure), bool), ~sure
    unlike &= counts.max(axis=0) < _PLAIN_FOLD * (np.median(counts[:5000], axis=0) + 1)  # else a rare sample
    for column in np.flatnonzero(~sure & stained.any(axis=0) & ~stained.all(axis=0)):
        own = stained[:, column]
        brightest = level[:, column] >= np.median(level[own, column])
        among_own, among_rest = taken[brightest].mean(), taken[~own].mean()
        alike[column] = among_own < _EXCLUSIVE * among_rest
        unlike[column] = among_own > _INDEPENDENT * among_rest
    hashtags_are_clear = (carried == 1).mean() > 0.5
    return alike, unlike & hashtags_are_clear


def own_sample_shares(hashtags: NDArray[np.int32], others: NDArray[np.int32]) -> NDArray[np.float64]:
    """For each other feature that plainly marks a sample, the share of cells that it stains; else 0."""
    hashtags, others = sampled(hashtags), sampled(others)
    shares = np.zeros(others.shape[1])
    tagged = _seem_stained(hashtags).any(axis=1)
    if tagged.all() or not tagged.any():
        return shares
    # Most of a panel is no richer in the cells without a hashtag, which is quick to see.
    richer = others[~tagged].mean(axis=0) > _LEAST_GAIN_UNTAGGED * others[tagged].mean(axis=0)
    if varied := [i for i in np.flatnonzero(richer) if len(np.unique(others[:, i])) >= _LEAST_VALUES]:
        sure = np.arange(hashtags.shape[1] + len(varied)) < hashtags.shape[1]
        alike, _ = compare_with_hashtags(np.hstack([hashtags, others[:, varied]]), sure)
        shares[varied] = _plainly_stained(others[:, varied]).mean(axis=0) * alike[~sure]
    return shares


def like_a_noisy_hashtag(hashtags: NDArray[np.int32], feature: NDArray[np.int32]) -> bool:
    """Whether the hashtags are faint where a feature is brightest, though noise makes most cells seem tagged.

    That tells a hashtag from a statistic, but not from a protein, as some types of cell stain faintly.
    """
    hashtags, feature = sampled(hashtags), sampled(feature)
    own = _stained(feature, _LEAST_FOLD)[1]
    as_high = _PLAIN_FOLD * feature.max() >= np.median(np.quantile(hashtags, _HIGH_QUANTILE, axis=0))
    if not own.any() or not as_high or len(np.unique(feature)) < _LEAST_VALUES:
        return False
    brightest = feature >= np.median(feature[own])
    strongest = ((hashtags + 1) / (np.quantile(hashtags, _LOW_QUANTILE, axis=0) + 1)).max(axis=1)
    rank = (strongest[~own] <= np.median(strongest[brightest])).mean()  # a half, if they are unrelated
    return bool(rank < 0.5 - max(_LEAST_DROP_IN_RANK, 2 / np.sqrt(brightest.sum())))  # four standard errors


def carried_tags(counts: NDArray[np.int32]) -> Mask:
    """Each cell's strongest tag over the background, if it is stained, and any that come near it."""
    fold = (counts + 1) / (np.quantile(counts, _LOW_QUANTILE, axis=0) + 1)
    return np.asarray((fold >= 2 * _LEAST_FOLD) & (2 * fold >= fold.max(axis=1, keepdims=True)))


def features_per_cell(counts: NDArray[np.int32]) -> float:
    """How many features plainly stain the median cell: one hashtag, or several proteins."""
    return float(np.median(_plainly_stained(sampled(counts)).sum(axis=1)))
