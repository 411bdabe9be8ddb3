"""Compare the cells with what the fitted model predicts, to notice an accident that it has no term for.

Here a label's list is the fitted cells whose most probable content is its singlet. A departure only says
which cells are in doubt. What it could cost a list is judged later, by the final calls.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from scdemultiplex.core.misfit import FOREIGN_SHARE, MisfitKind
from scdemultiplex.core.pool import DOUBLET
from scdemultiplex.models.arrays import TINY, Floats, Ints, quantile, top_two
from scdemultiplex.models.evidence import beyond_chance
from scdemultiplex.models.joint.amounts import SCATTER
from scdemultiplex.models.joint.em import Fit, Trainer
from scdemultiplex.models.joint.likelihood import e_step

TOLERATED = 1.5  # times the predicted scatter or doublets. Real cells depart from any model by up to 1.3
CHANCE_VALLEY = 10  # cells: chance leaves a gap that so many would fill in under one list of 500
LARGER = 2.0  # times another sample's background: cells so large can hide one of that sample's


@dataclass(frozen=True)
class Departure:
    """Some cells that the fit does not describe."""

    kind: MisfitKind
    labels: tuple[int, ...]  # the one whose list is in doubt; for a frequent pair, those that may be at fault
    tags: tuple[int, ...]  # in which it shows: the first label's own, then any other
    cells: Ints  # those that stand out, among the fitted ones
    share: float  # their number over the first label's singlets
    count: float  # of the last of `tags`, which divides them from the others


class SelfCheck:
    """A fit beside its cells."""

    def __init__(self, trainer: Trainer, fit: Fit) -> None:
        self.fit, self.counts, self.labels = fit, trainer.cells.counts, fit.model.contents.labels
        emission = fit.model.emission
        contents, scores, sizes = zip(*map(e_step(fit.model).by_cell, trainer.blocks), strict=True)
        posterior = np.hstack(contents)
        calls = posterior.argmax(axis=0)
        lists = {label: np.flatnonzero(calls == label) for label in range(len(self.labels))}
        # Only lists that are long enough to show a foreign share are checked.
        self.lists = {label: cells for label, cells in lists.items() if len(cells) * FOREIGN_SHARE > 1}

        # (tags, cells) the mean and the shape of each count, if the cell lacks the tag
        by_size = np.vstack([each.by_size for each in sizes])
        channels = np.broadcast_to(emission.talk.channels(self.counts), self.counts.shape)
        means = emission.background.means(emission.sizes, emission.talk) @ by_size.T
        self.means = np.take_along_axis(means, channels, axis=0) / by_size.sum(axis=1)
        # Spill that was fitted as wider than one kind of cell may stand for two kinds, so it is narrowed.
        narrowed = np.maximum(emission.background.spill_shapes, SCATTER**-2)
        self.shapes = replace(emission.background, spill_shapes=narrowed).channel_shapes(emission.talk)[
            channels
        ]

        # (labels, labels) the doublets of each pair, and a number in proportion to those that chance gives it
        self.pairs = top_two(np.hstack(scores))
        self.doublet = posterior[DOUBLET] - np.concatenate([each.clump for each in sizes])
        self.visible = fit.model.contents.rests >= 0
        self.met = np.zeros(self.visible.shape)
        np.add.at(self.met, tuple(self.pairs), self.doublet * trainer.weights)
        self.met += self.met.T
        self.singlets = posterior[:DOUBLET] @ trainer.weights + TINY
        self.by_chance = np.outer(self.singlets, self.singlets)

        departures = [*self._scattered_tags(), *self._two_hills(), *self._frequent_pairs()]
        self.departures = sorted(departures, key=lambda departure: -departure.share)

    def overshadowed(self) -> Floats:
        """Shape (labels,): the share of each label's singlets that hide a smaller cell of another sample.

        A large cell's background can be as high as a small cell's signal. But cells meet at random, so the
        pairs of like size give the rate of doublets. What a pair of unlike size lacks of that rate is in the
        list of the larger cells.
        """
        singlet_priors = self.fit.model.prior.table[:DOUBLET]
        sizes = singlet_priors @ self.fit.model.emission.sizes / singlet_priors.sum(axis=1)
        larger = self.visible & (sizes[:, None] - sizes > np.log(LARGER))
        alike = self.visible & ~larger & ~larger.T
        rate = self.met[alike].sum() / (self.by_chance[alike].sum() + TINY)
        missing: Floats = (larger * (rate * self.by_chance - self.met)).sum(axis=1) / self.singlets
        return missing.clip(0, 0.5)

    def blind_labels(self) -> list[int]:
        """The labels whose cells are so large that most of the other cells would be lost in their background.

        Next to none of their doublets show, so their purity rests on `overshadowed` alone.
        """
        levels = {label: np.median(self.counts[:, cells], axis=1) for label, cells in self.lists.items()}
        blind = []
        for label, in_label in levels.items():
            others = [other for other in levels if other != label]
            # A second cell is lost unless one of its tags stands twice as high as this label's background of
            # it. A tag that both carry, as combinations may, is no background, and says nothing of the sizes.
            lost = [
                all(
                    levels[other][tag] < 2 * in_label[tag] and tag not in self.labels[label]
                    for tag in self.labels[other]
                )
                for other in others
            ]
            if self.singlets[others] @ lost > self.singlets[others].sum() / 2:
                blind.append(label)
        return blind

    def _scattered_tags(self) -> Iterator[Departure]:
        """Tags that scatter more widely than predicted, in the cells of a list that is not theirs.

        A count x with the predicted mean m and shape k has a residual that should be standard normal:

            r = 2 sqrt(k) (g(x) - g(m)),  g(x) = arcsinh sqrt((x + 3/8) / k)

        A list's spread is that of r between two quantiles, in units of the normal's. The tails that are left
        out are too few to matter, and they widen with the standard error, as does the limit.

        If that stands out from the same tag in every other list, the list may hold a second sample, and is
        a `mixed_list`. Otherwise the tag sticks to cells of any sample. Either way it is a `stray_tag`, which
        puts the tag's own list in doubt.
        """
        spreads, is_raised = np.zeros((len(self.labels), len(self.counts))), {}
        for label, cells in self.lists.items():
            shapes, error = self.shapes[:, cells], 1 / np.sqrt(len(cells))
            observed, predicted = (
                np.arcsinh(np.sqrt((each[:, cells] + 3 / 8) / shapes)) for each in (self.counts, self.means)
            )
            residuals, tail = 2 * np.sqrt(shapes) * (observed - predicted), FOREIGN_SHARE + error
            low, high = np.quantile(residuals, [tail, 1 - tail], axis=1, keepdims=True)
            spreads[label] = (high - low)[:, 0] / (2 * ndtri(1 - tail)) / (1 + 2 * error)
            spreads[label, list(self.labels[label])] = 0
            is_raised[label] = residuals > (low + high) / 2

        for tag in np.flatnonzero((spreads > TOLERATED).any(axis=0)).tolist():
            scattered = np.flatnonzero(spreads[:, tag] > TOLERATED).tolist()
            for label in scattered:
                in_other_lists = np.delete(spreads[:, tag], label).max(initial=1)
                if spreads[label, tag] > TOLERATED * in_other_lists:
                    cells, raised = self.lists[label], is_raised[label][tag]
                    count = np.quantile(self.counts[tag, cells], 1 - raised.mean())
                    tags = self.labels[label][0], tag
                    yield Departure("mixed_list", (label,), tags, cells[raised], raised.mean(), count)
            yield from self._stray_tag(tag, np.concatenate([self.lists[label] for label in scattered]))

    def _stray_tag(self, tag: int, carriers: Ints) -> Iterator[Departure]:
        """Other samples' cells carry the tag. In its own list, cells that have no more of it are in doubt."""
        fold = np.quantile((self.counts[tag] / self.means[tag])[carriers], 1 - 2 * FOREIGN_SHARE)
        for label, cells in self.lists.items():
            if tag in self.labels[label]:
                count = fold * np.median(self.means[tag, cells])  # as the carriers may be of another size
                low = self.counts[tag, cells] <= count
                yield Departure("stray_tag", (label,), (tag,), cells[low], low.mean(), count)

    def _two_hills(self) -> Iterator[Departure]:
        """Lists whose own tag has two hills. A dim cell type would give the other lists two hills as well."""
        folds = {
            (label, tag): np.log((self.counts[tag, cells] + 1) / (self.means[tag, cells] + 1))
            for label, cells in self.lists.items()
            for tag in self.labels[label]
        }
        valleys = {key: _valley(values) for key, values in folds.items()}
        for (label, tag), (depth, bottom) in valleys.items():
            others = [other_depth for (other, _), (other_depth, _) in valleys.items() if other != label]
            if others and depth > 2 * (max(float(np.median(others)), 0) + FOREIGN_SHARE):
                cells, dim = self.lists[label], folds[label, tag] < bottom
                count = np.quantile(self.counts[tag, cells], dim.mean())
                yield Departure("two_hills", (label,), (tag,), cells[dim], dim.mean(), count)

    def _frequent_pairs(self) -> Iterator[Departure]:
        """Pairs of labels that meet in doublets far more often than the typical pair, for their shares."""
        pairs = np.triu(self.visible)
        if pairs.sum() < 2:
            return
        rates = ((self.met + 1) / self.by_chance)[pairs]  # the 1 is for a small pool, where most have not met
        order = np.argsort(rates)
        expected = self.by_chance * quantile(rates[order], np.sqrt(self.by_chance[pairs][order]), 0.5)
        tolerated = TOLERATED**2 * expected
        frequent = pairs & (
            self.met - tolerated > FOREIGN_SHARE * np.minimum.outer(self.singlets, self.singlets)
        )
        partners = (frequent | frequent.T).sum(axis=1)
        for pair in np.argwhere(frequent).tolist():
            a, b = sorted(pair, key=lambda label: (-partners[label], self.singlets[label]))
            cells = np.flatnonzero(np.isin(self.pairs, pair).all(axis=0) & (self.doublet > 0.5))
            # Chance is judged by the fitted cells, which are the evidence, and not by their weights.
            tolerated_share = tolerated[a, b] / self.met[a, b] * len(cells) / len(self.doublet)
            if beyond_chance(len(cells), len(self.doublet), tolerated_share):
                tags = next(tag for tag in self.labels[a] if tag not in self.labels[b]), self.labels[b][-1]
                # A label that meets most of the others too often is alone at fault.
                alone = partners[a] > len(self.lists) / 2 > partners[b]
                excess = (self.met - expected)[a, b] / self.singlets[a]
                yield Departure("frequent_pair", (a,) if alone else (a, b), tags, cells, excess, 0)
                if alone:
                    yield from self._stray_tag(tags[0], cells)


def _valley(values: Floats) -> tuple[float, float]:
    """How deep a valley lies between two hills of the values' density, and where its bottom is.

    The depth is the share of the values that would fill it to the lower hill's top, less what chance digs.
    """
    points = np.linspace(*np.quantile(values, [FOREIGN_SHARE / 2, 1 - FOREIGN_SHARE / 2]))
    density = np.exp(-2 * ((points[:, None] - values) / SCATTER) ** 2).sum(axis=1)
    filled = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    depths = filled - density
    return float(depths.sum() / density.sum() - CHANCE_VALLEY / len(values)), float(points[depths.argmax()])
