"""Stage 1: a cutoff for each tag (section 2.2 of the paper, as its R package behaves)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from scdemultiplex.core.clr import clr_scale, to_clr, to_count
from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import Bools, Ints, Labels, quantile, tally
from scdemultiplex.models.evidence import TagState, beyond_chance
from scdemultiplex.models.published.mixture import Mixture, fit_mixture

UPPER_POSTERIOR = 0.95  # the R package's
# Two Gaussians whose means are this many mean deviations apart leave an empty valley between them.
DISTINCT_SEPARATION = 4.0
# Cells "lack the other tags" if they have one at most this often, relative to cells without the tag.
LACKING = 0.5
ALL_SIGNAL_COUNT = 0.5  # the cutoff, as a count, of a tag with no background


@dataclass(frozen=True)
class Cutoff:
    """One tag's fit. A cell is positive if its CLR value is above `value`."""

    state: TagState
    scale: float  # g in ln(1 + x / g)
    value: float | None  # None if the tag is left out
    mixture: Mixture | None = None

    @property
    def count(self) -> float:
        """The cutoff as a count."""
        return np.inf if self.value is None else to_count(self.value, self.scale)

    @property
    def distinct(self) -> bool:
        """Whether the two fitted populations stand clearly apart."""
        fit = self.mixture
        return fit is not None and np.ptp(fit.means) > DISTINCT_SEPARATION * fit.deviations.mean()


def fit_cutoff(counts: Ints, tags: int, chosen: float | None) -> Cutoff:
    """Normalise one tag's counts, and find where the upper of two Gaussians takes over."""
    values, cells = tally(counts)
    scale = clr_scale(values, cells)
    values, cells = values[values > 0], cells[values > 0]
    if len(values) == 0:
        return Cutoff(TagState.NO_COUNTS, scale, None)
    clr = to_clr(values, scale)
    share = 1 - 1 / max(tags, 2)
    split = quantile(clr, cells, share)
    spacing = to_clr(values + 1, scale) - clr
    mixture = fit_mixture(clr, cells, spacing, min(split, clr[max(len(clr) - 2, 0)]))
    if chosen is not None:
        return Cutoff(TagState.CHOSEN, scale, chosen, mixture)
    crossing = mixture.crossing(UPPER_POSTERIOR)
    # Half a count up, so that rounding cannot move the cells that lie on the quantile.
    fallback = float(to_clr(quantile(values, cells, share) + 0.5, scale))
    return Cutoff(TagState.SIGNAL, scale, fallback if crossing is None else crossing, mixture)


def fit_cutoffs(counts: Ints, labels: Labels, chosen: Mapping[int, float]) -> list[Cutoff]:
    """Fit counts of shape (tags, cells). A tag whose counts are one population is not split."""
    partners = [max(len(label) for label in labels if tag in label) - 1 for tag in range(len(counts))]
    seen = int(counts.any(axis=1).sum())
    cutoffs = [fit_cutoff(row, seen, chosen.get(tag)) for tag, row in enumerate(counts)]
    # Each tag that is found whole sharpens the evidence for the next.
    while (whole := _keep_whole(counts, cutoffs, partners)) is not None:
        cutoffs = whole
    cutoffs = _drop_noise(counts, cutoffs, partners)
    # The number of tags sets the start and the fallback, and unused tags should have no say in those.
    if (used := sum(cutoff.value is not None for cutoff in cutoffs)) < seen:
        cutoffs = [
            fit_cutoff(row, used, None) if cutoff.state == TagState.SIGNAL and not cutoff.distinct else cutoff
            for row, cutoff in zip(counts, cutoffs, strict=True)
        ]
    return cutoffs


def _keep_whole(counts: Ints, cutoffs: list[Cutoff], partners: list[int]) -> list[Cutoff] | None:
    """Find the tags with no background, if any: even the cells below their cutoff lack the other tags."""
    held = positives(counts, cutoffs).sum(axis=0)
    counted = counts.any(axis=0)
    kept = list(cutoffs)
    for tag, (row, cutoff) in enumerate(zip(counts, cutoffs, strict=True)):
        if cutoff.state != TagState.SIGNAL or cutoff.mixture is None:
            continue
        low, zero, other = (row > 0) & (row <= cutoff.count), (row == 0) & counted, held > partners[tag]
        if zero.any():
            lacking = LACKING * low.sum() / (LACKING * low.sum() + zero.sum())
            whole = beyond_chance((other & zero).sum(), (other & (zero | low)).sum(), 1 - lacking)
        else:  # with no other tag to go by, the counts must stand clear of the zeros
            clear = cutoff.mixture.means[0] > DISTINCT_SEPARATION * cutoff.mixture.deviations[0]
            whole = clear and not cutoff.distinct and not row.all() and np.array_equal(row > 0, counted)
        if whole:
            value = float(to_clr(ALL_SIGNAL_COUNT, cutoff.scale))
            kept[tag] = replace(cutoff, state=TagState.NO_BACKGROUND, value=value)
    return kept if any(new is not old for new, old in zip(kept, cutoffs, strict=True)) else None


def _drop_noise(counts: Ints, cutoffs: list[Cutoff], partners: list[int]) -> list[Cutoff]:
    """Leave out, worst first, the tags whose positive cells lack the others no more often than the rest."""
    positive = positives(counts, cutoffs)
    held = positive.sum(axis=0)
    doubted = {
        tag: np.flatnonzero(positive[tag])
        for tag, cutoff in enumerate(cutoffs)
        if cutoff.state == TagState.SIGNAL and not cutoff.distinct
    }
    kept = list(cutoffs)
    while doubted:
        at_most = np.cumsum(np.bincount(held, minlength=max(partners) + 1))
        failing = {}
        for tag, rows in doubted.items():
            others = held[rows] - 1
            alone = int(np.count_nonzero(others <= partners[tag]))
            rest = (at_most[partners[tag]] - np.count_nonzero(others < partners[tag])) / max(
                len(held) - len(rows), 1
            )
            if not beyond_chance(alone, len(rows), rest):
                failing[tag] = alone / max(len(rows), 1) - rest
        if not failing:
            break
        worst = min(failing, key=failing.__getitem__)
        held[doubted.pop(worst)] -= 1
        kept[worst] = replace(cutoffs[worst], state=TagState.NOISE, value=None)
    return kept


def positives(counts: Ints, cutoffs: list[Cutoff]) -> Bools:
    """Shape (tags, cells): whether the count is above the tag's cutoff."""
    return counts > np.array([cutoff.count for cutoff in cutoffs])[:, None]


def classify(positive: Bools, labels: Labels) -> Ints:
    """A cell with just one label's tags is its singlet. With fewer it is negative, with more a doublet."""
    held = positive.sum(axis=0, dtype=np.int16)
    calls = np.where(held > 0, DOUBLET, NEGATIVE).astype(np.int32)
    for index, label in enumerate(labels):
        inside = np.flatnonzero((positive[list(label)].sum(axis=0, dtype=np.int16) == held) & (held > 0))
        calls[inside[calls[inside] == DOUBLET]] = NEGATIVE
        calls[inside[held[inside] == len(label)]] = index
    return calls
