"""Compare the cells with what the fitted model predicts, to notice an accident that it has no term for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from scdemultiplex.core.misfit import MisfitKind
from scdemultiplex.models.arrays import TINY, Bools, Floats, Ints, quantile, top_two
from scdemultiplex.models.evidence import beyond_chance
from scdemultiplex.models.joint.em import Trainer
from scdemultiplex.models.joint.likelihood import Model, tables
from scdemultiplex.models.joint.terms.signal import SCATTER

FOREIGN_SHARE = 0.06  # of a list: fewer cells of another kind are within its stated purity's error
TOLERATED = 1.5  # times the predicted scatter or doublets. Real cells depart from any model by up to 1.3


@dataclass(frozen=True)
class Departure:
    """Some cells that the fit does not describe."""

    kind: MisfitKind
    labels: tuple[int, ...]  # the model's, whose lists rest on the failed fit
    tags: tuple[int, ...]  # in which it shows: the first label's own, then any other
    cells: Ints  # those that stand out, among the fitted ones
    share: float  # as many as this share of the first label's singlets


def departures(trainer: Trainer, model: Model) -> list[Departure]:
    """The largest first."""
    cells = _Cells(trainer, model)
    found = [*cells.mixed_lists(), *cells.two_hills(), *cells.frequent_pairs()]
    return sorted(found, key=lambda each: -each.share)


def _valley(values: Floats) -> tuple[float, float]:
    """The share of the values that would fill a valley between two hills, beyond chance; and its place."""
    places = np.linspace(*np.quantile(values, [FOREIGN_SHARE / 2, 1 - FOREIGN_SHARE / 2]))
    density = np.exp(-2 * ((places[:, None] - values) / SCATTER) ** 2).sum(axis=1)
    depths = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]) - density
    return float(depths.sum() / density.sum() - 1 / (2 * np.sqrt(len(values)))), float(
        places[depths.argmax()]
    )


class _Cells:
    """The fitted cells, each with its likeliest content and the counts that it should have without a tag."""

    def __init__(self, trainer: Trainer, model: Model) -> None:
        self.counts, self.weights, self.labels = trainer.cells.counts, trainer.weights, model.contents.labels
        emission, weigher = model.emission, tables(model)
        contents, held, sizes = zip(*map(weigher.by_cell, trainer.blocks), strict=True)
        self.contents, self.pairs = np.hstack(contents), top_two(np.hstack(held))
        self.clumps = np.concatenate([each.clump for each in sizes])
        at_size = np.vstack([each.chances for each in sizes])
        channels = np.broadcast_to(emission.talk.channels(self.counts), self.counts.shape)
        means = emission.background.means(emission.sizes, emission.talk) @ at_size.T
        self.means = np.take_along_axis(means, channels, axis=0) / at_size.sum(axis=1)
        # Spill that was fitted as wider than a kind of cell may stand for two kinds.
        narrow = np.maximum(emission.background.spill_shapes, SCATTER**-2)
        self.shapes = replace(emission.background, spill_shapes=narrow).channel_shapes(emission.talk)[
            channels
        ]
        self.visible = model.contents.rests >= 0

    @cached_property
    def lists(self) -> dict[int, Ints]:
        """Each label's singlets, if there are enough to show a foreign share."""
        calls = self.contents.argmax(axis=0)
        cells = {label: np.flatnonzero(calls == label) for label in range(len(self.labels))}
        return {label: each for label, each in cells.items() if len(each) * FOREIGN_SHARE > 1}

    def _residuals(self, cells: Ints) -> Floats:
        """Shape (tags, cells): standard normal where the count is the predicted background and spill."""
        shapes = self.shapes[:, cells]
        found, predicted = (
            np.arcsinh(np.sqrt((x[:, cells] + 3 / 8) / shapes)) for x in (self.counts, self.means)
        )
        residuals: Floats = 2 * np.sqrt(shapes) * (found - predicted)
        return residuals

    def mixed_lists(self) -> Iterator[Departure]:
        """A list's cells differ in a tag that is not theirs. That tag's own list is in doubt too."""
        for label, cells in self.lists.items():
            residuals, error = self._residuals(cells), 1 / np.sqrt(len(cells))
            tail = FOREIGN_SHARE + error
            low, high = np.quantile(residuals, [tail, 1 - tail], axis=1)
            spreads = (high - low) / (2 * ndtri(1 - tail))
            spreads[list(self.labels[label])] = 0
            for tag in np.flatnonzero(spreads > TOLERATED * (1 + 2 * error)).tolist():
                raised = cells[residuals[tag] > (low[tag] + high[tag]) / 2]
                others = [other for other, tags in enumerate(self.labels) if tag in tags]
                tags = self.labels[label][0], tag
                yield Departure("mixed_list", (label, *others), tags, raised, len(raised) / len(cells))

    def two_hills(self) -> Iterator[Departure]:
        """A list's own tag has two hills, and the other lists' do not, as they would for a dim cell type."""
        folds = {
            (label, tag): np.log((self.counts[tag, cells] + 1) / (self.means[tag, cells] + 1))
            for label, cells in self.lists.items()
            for tag in self.labels[label]
        }
        valleys = {key: _valley(values) for key, values in folds.items()}
        for (label, tag), (depth, place) in valleys.items():
            others = [each for (other, _), (each, _) in valleys.items() if other != label]
            if others and depth > 2 * (max(float(np.median(others)), 0) + FOREIGN_SHARE):
                dim = self.lists[label][folds[label, tag] < place]
                yield Departure("two_hills", (label,), (tag,), dim, len(dim) / len(self.lists[label]))

    def frequent_pairs(self) -> Iterator[Departure]:
        """Two labels meet in doublets far more often than the other pairs, for their shares."""
        singlets, doublet = self.contents[:-2] @ self.weights, self.contents[-2] - self.clumps
        met = np.zeros(self.visible.shape)
        np.add.at(met, tuple(self.pairs), doublet * self.weights)
        met += met.T
        chance, pairs = np.outer(singlets, singlets) + TINY, np.triu(self.visible)
        if pairs.sum() < 2:
            return
        rates = ((met + 1) / chance)[pairs]  # in a small pool, most pairs have not met
        order = np.argsort(rates)
        expected = chance * quantile(rates[order], np.sqrt(chance[pairs][order]), 0.5)
        excess = met - TOLERATED**2 * expected
        frequent: Bools = pairs & (excess > FOREIGN_SHARE * np.minimum.outer(singlets, singlets))
        partners = (frequent | frequent.T).sum(axis=1)
        for a, b in np.argwhere(frequent).tolist():
            cells = np.flatnonzero(np.isin(self.pairs, [a, b]).all(axis=0) & (doublet > 0.5))
            rate = TOLERATED**2 * expected[a, b] / met[a, b] * len(cells) / len(doublet)
            if beyond_chance(len(cells), len(doublet), rate):
                a, b = sorted([a, b], key=lambda label: (-partners[label], singlets[label]))
                # A label that meets most of the others too often is alone at fault.
                blamed = (a,) if partners[a] > len(self.lists) / 2 > partners[b] else (a, b)
                tags = next(t for t in self.labels[a] if t not in self.labels[b]), self.labels[b][-1]
                yield Departure("frequent_pair", blamed, tags, cells, (met - expected)[a, b] / singlets[a])
