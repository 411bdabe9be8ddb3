"""How high each tag is in its own cells, in the other samples' cells, and in the cells that carry no tag.

The cells are sorted by the joint model's own calls, so no method or setting changes these figures.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scdemultiplex.calling.wells import WellFit
from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.result import Untagged
from scdemultiplex.models.arrays import Floats, Ints, quantile, tally

FAINT_FOLD = 3  # times its background: a tag that stands no higher was nearly missed
BULK = 0.99  # of the cells: the rest, as clumps of antibody, would rule a mean or a variance


@dataclass(frozen=True)
class Tally:
    """One tag's counts in some cells."""

    values: Ints  # distinct and ascending
    weights: Ints  # the cells that have each

    @cached_property
    def cells(self) -> int:
        return int(self.weights.sum())

    @cached_property
    def median(self) -> float | None:
        return quantile(self.values, self.weights, 0.5) if self.cells else None

    @cached_property
    def bulk(self) -> Floats:
        """The values, with the outliers brought in."""
        return np.minimum(self.values, max(quantile(self.values, self.weights, BULK), 1), dtype=float)

    @cached_property
    def mean(self) -> float:
        return float(np.average(self.bulk, weights=self.weights))

    @property
    def variance(self) -> float:
        return float(np.average((self.bulk - self.mean) ** 2, weights=self.weights))

    def __add__(self, other: "Tally") -> "Tally":
        values, places = np.unique(np.append(self.values, other.values), return_inverse=True)
        return Tally(values, np.bincount(places, np.append(self.weights, other.weights)).astype(np.int64))


@dataclass(frozen=True)
class TagLevels:
    signal: Tally  # in the singlets that carry the tag
    others: Tally  # in the singlets that lack it
    untagged: Tally  # in the negatives
    background: Tally  # in both of those

    @property
    def fold(self) -> float | None:
        signal = self.signal.median
        return None if signal is None else signal / max(self.background.median or 0, 1)

    @property
    def counting_noise(self) -> float | None:
        """The share of the relative variance of signal and background that counting alone would give."""
        if not self.signal.cells:
            return None
        groups = [group for group in (self.signal, self.background) if group.cells and group.mean]
        noise = sum(1 / group.mean for group in groups)
        scatter = sum(group.variance / group.mean**2 for group in groups)
        return round(noise / scatter, 2) if scatter > noise else 1.0

    @property
    def faint_singlets(self) -> int:
        faint = self.signal.values <= FAINT_FOLD * max(self.background.median or 0, 1)
        return int(self.signal.weights[faint].sum())


def tag_levels(fit: WellFit) -> list[TagLevels]:
    """In the well's order of tags. Tags that mark one sample together share its cells."""
    well, named_by = fit.well, {tag: tags[0] for tags in fit.joint.paired for tag in tags}
    singlets = np.flatnonzero(fit.free_calls >= 0)
    negatives, labels = np.flatnonzero(fit.free_calls == NEGATIVE), fit.free_calls[singlets].astype(np.intp)

    def levels(tag: int) -> TagLevels:
        counts, carries = (
            well.counts[tag].take(singlets),
            well.carries(named_by.get(tag, tag))[:DOUBLET].take(labels),
        )
        signal, others, untagged = (
            Tally(*tally(part))
            for part in (counts[carries], counts[~carries], well.counts[tag].take(negatives))
        )
        return TagLevels(signal, others, untagged, others + untagged)

    return [levels(tag) for tag in range(len(well.counts))]


def describe_untagged(levels: list[TagLevels]) -> Untagged:
    known = [level for level in levels if level.others.cells and level.untagged.cells]
    in_cells, in_untagged = (
        sum(level.others.mean for level in known),
        sum(level.untagged.mean for level in known),
    )
    return Untagged(
        faint_singlets=sum(level.faint_singlets for level in levels),
        background=round(in_untagged / in_cells, 2) if in_cells >= 1 else None,
    )
