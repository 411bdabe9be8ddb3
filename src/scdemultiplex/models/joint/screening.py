"""Tell the tags that mark a sample from those whose counts are noise.

EM will split noise if it may, and then fit the sizes so that the split looks real. So the evidence here takes
only each tag's levels from the fit, and a cell's size from its other tags.
"""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.evidence import ECHO_SHARE, beyond_chance
from scdemultiplex.models.joint.emission import FRAGMENT_SHARE
from scdemultiplex.models.joint.posterior import Model
from scdemultiplex.models.joint.start import LEAST_EXCESS, size_guesses

LEAST_EXCLUSION = 0.15  # the least share of a tag's cells that hold it in place of another tag, beyond chance
# Among many tags, noise alone raises some in nearly every cell, and then no cell lacks the others. So the bar
# rises until at most this share of the cells have a second tag, which is about what doublets explain.
MOST_SECONDS = 0.25
STRIKING_FOLD = 10.0  # further above its background than even long-tailed noise reaches
LEAST_STRIKING_CELLS = 5  # fewer plainly stained cells may be specks
LEAST_PEAK = 5.0  # counts: a lower signal leaves no room for a valley
VALLEY_WINDOWS = 13
GOLDEN = (5**0.5 - 1) / 2  # its multiples fill the unit interval evenly


@dataclass(frozen=True)
class _Evidence:
    cells: int  # raised in the tag
    alone: float  # the share of those that lack the other tags
    expected: float  # the share of the other cells that do
    valley: bool
    dominates: bool  # where it is plainly above its background, it mostly has the largest excess

    def excludes(self, least: float) -> bool:
        """Whether the tag stands in place of the others, beyond chance and in that share of its cells."""
        large = self.alone - self.expected > least * (1 - self.expected)
        return large and beyond_chance(self.alone * self.cells, self.cells, self.expected)


def _has_valley(values: Floats, weights: Floats, upper: Bools) -> bool:
    """Whether the values grow scarce between the two groups' medians."""
    if upper.all() or not upper.any():
        return False
    low, high = np.median(values[~upper]), np.median(values[upper])
    windows = abs(values - np.linspace(low, high, VALLEY_WINDOWS)[:, None]) <= (high - low) / 6
    cells = windows @ weights
    peak = 0 if cells[0] < cells[-1] else -1
    seen = int(windows[peak].sum())
    return seen > 0 and beyond_chance(seen, seen * (1 + cells[3:-3].min() / cells[peak]), 0.5)


class _Screen:
    """A tag is raised in a cell if, for the cell's size, it brings more than a fragment would."""

    def __init__(self, counts: Ints, weights: Floats, model: Model) -> None:
        self.weights, self.backgrounds = weights, model.emission.background.typical
        # Spread over its unit, a small count leaves no gaps that could pass for a valley.
        spread = 0.5 + (np.arange(counts.size).reshape(counts.shape) * GOLDEN) % 1
        self.folds = np.log((counts + spread) / (self.backgrounds[:, None] + 1))
        needs = np.log1p(FRAGMENT_SHARE * model.emission.signals / (self.backgrounds + 1))
        self.surplus = np.where(counts >= LEAST_EXCESS, self.folds - needs[:, None], -np.inf)
        excess = counts - self.backgrounds[:, None]
        self.largest = excess == excess.max(axis=0)
        self.resolved = model.emission.signals >= LEAST_PEAK
        carries = model.contents.carries
        self.widths = (carries * carries.sum(axis=0)).max(axis=1).astype(int)

    def weigh(self, tags: Bools, others: Bools) -> dict[int, _Evidence]:
        """The evidence for each of `tags`, against the tags `others`."""
        surplus = np.where(others[:, None], self.surplus, -np.inf)
        highest = np.argsort(-surplus, axis=0)[: self.widths.max() + 2]
        surplus = np.take_along_axis(surplus, highest, axis=0)
        return {tag: self._weigh(tag, highest, surplus) for tag in np.flatnonzero(tags).tolist()}

    def _weigh(self, tag: int, highest: Ints, surplus: Floats) -> _Evidence:
        width = self.widths[tag]
        others = (highest != tag) & np.isfinite(surplus)
        rank = np.cumsum(others, axis=0) * others
        # A doublet's second tag swells its size, so that noise seems to shun doublets. It is left out of
        # the size too, if half the tags remain.
        carried = width + (2 * (width + 2) <= len(self.folds))
        lacking = np.ones(self.folds.shape, dtype=bool)
        np.put_along_axis(lacking, highest, (rank == 0) | (rank > carried), axis=0)
        lacking[tag] = False
        sizes = size_guesses(self.folds, lacking, self.backgrounds)
        seconds = np.where(rank == width + 1, surplus, -np.inf).max(axis=0)
        bar = sizes + max(np.quantile(seconds - sizes, 1 - MOST_SECONDS, method="lower"), 0)
        alone = ~((rank == width) & (surplus > bar)).any(axis=0)
        raised = self.surplus[tag] > bar
        inside, outside = (self.weights * cells for cells in (raised, ~raised))
        heights = self.folds[tag] - sizes
        plain = np.minimum(heights, self.folds[tag]) > np.log(STRIKING_FOLD)
        peaked = self.resolved[tag] and raised.any()
        return _Evidence(
            int(raised.sum()),
            inside @ alone / (inside.sum() + 1e-9),
            outside @ alone / (outside.sum() + 1e-9),
            bool(peaked) and _has_valley(heights, self.weights, heights > np.median(heights[raised]) / 2),
            bool((plain & self.largest[tag]).sum() >= max(LEAST_STRIKING_CELLS, plain.sum() / 2)),
        )


def _shown(evidence: dict[int, _Evidence], model: Model, least: float) -> Bools:
    """The tags that stand in place of others, or that have a population of their own and are no echo."""
    signals = model.emission.signals
    peaked = [tag for tag, found in evidence.items() if found.valley]
    bright = signals > ECHO_SHARE * np.median(signals[peaked] if peaked else 0)
    shown = np.zeros(len(signals), dtype=bool)
    for tag, found in evidence.items():
        distinct = found.valley and (found.alone > 0.5 or bright[tag])
        shown[tag] = tag in model.cutoffs or distinct or found.excludes(least)
    return shown


def find_used(counts: Ints, weights: Floats, model: Model, used: Bools) -> Bools:
    """The tags among `used` that show a sample. `counts` has shape (tags, cells)."""
    screen, signals = _Screen(counts, weights, model), model.emission.signals
    evidence = screen.weigh(used, used)
    # Noise among the others blurs a real tag's evidence, so a lenient pass clears most of it first.
    if not np.array_equal(likely := _shown(evidence, model, 0), used):
        evidence = screen.weigh(used, likely)
    kept = _shown(evidence, model, LEAST_EXCLUSION)
    if kept.any():  # in a pool that was stained, a few striking cells are a sample too
        kept[[tag for tag, found in evidence.items() if found.dominates]] = True
    # Two tags cannot tell the size from the signal, but a real pair's ratio still has two peaks.
    if len(counts) == 2 and not kept.any() and (signals > screen.backgrounds).all():
        ratios = screen.folds[0] - screen.folds[1]
        return used & _has_valley(ratios, weights, ratios > 0)
    return kept
