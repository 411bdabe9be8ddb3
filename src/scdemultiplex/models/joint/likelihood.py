"""The E-step: each cell's likelihood, and its probability of each droplet size and content.

Given the size and the spill, a content's likelihood is that of no tag, times the ratio of present over absent
for each of its tags.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array

from scdemultiplex.models.arrays import TINY, Floats, Ints, bin_of
from scdemultiplex.models.joint.emission import Emission
from scdemultiplex.models.joint.grids import CountGrid, floored_exp
from scdemultiplex.models.joint.prior import Contents, Prior
from scdemultiplex.models.joint.terms.cross_talk import Channels

BLOCK_CELLS = 2048  # at a time: few enough for the processor's cache, and enough to keep a thread busy


@dataclass(frozen=True)
class Model:
    emission: Emission
    contents: Contents
    prior: Prior


def block_slices(cells: int) -> list[slice]:
    return [slice(start, start + BLOCK_CELLS) for start in range(0, cells, BLOCK_CELLS)]


class CellBlock:
    """Some cells' counts, as rows of the (channels x bins, sizes) tables."""

    def __init__(self, counts: Ints, grid: CountGrid, talk: Channels) -> None:
        length = len(grid.counts)
        self.rows = bin_of(counts, grid.edges) + length * talk.channels(counts).astype(np.int32)
        ones, steps = np.ones(counts.size, dtype=np.float32), np.arange(counts.size + 1, dtype=np.int32)
        self.by_cell = csr_array(
            (ones, self.rows.T.ravel(), steps[:: len(counts)]), (counts.shape[1], len(talk.tags) * length)
        )

    @cached_property
    def _by_tag(self) -> csc_array:
        steps = np.arange(self.rows.size + 1, dtype=np.int32)
        return csc_array(
            (self.by_cell.data, self.rows.ravel(), steps), (self.by_cell.shape[1], self.rows.size)
        )

    def histograms(self, cells: Floats, present: Floats) -> Floats:
        """Shape (2, channels x bins, sizes), from (cells, sizes) and from (tags, cells, sizes)."""
        return np.array([self.by_cell.T @ cells, self._by_tag @ present.reshape(-1, cells.shape[1])])


def by_row(table: Floats) -> Floats:
    """From (channels, sizes, bins) to (channels x bins, sizes)."""
    return table.transpose(0, 2, 1).reshape(-1, table.shape[1])


@dataclass(frozen=True)
class Sizes:
    """A block's posterior, with the contents summed out."""

    likelihoods: Floats  # (cells,) logs
    clump: Floats  # (cells,) the rest of the probability is in `chances`
    chances: Floats  # (cells, sizes)
    scale: Floats  # (cells, sizes) turns a content's prior times its ratio into its probability


@dataclass(frozen=True)
class BlockTally:
    """The expected numbers of a block's weighted cells."""

    histograms: Floats  # (2, channels x bins, sizes) all cells, and those with the tag
    contents: Floats  # (labels + 2, sizes) each label's singlets, then doublets and negatives
    clumps: float
    likelihood: float  # the sum of the logs


class _Emissions:
    """A model's emission, laid out for looking up cells."""

    def __init__(self, model: Model) -> None:
        emission, clump = model.emission, model.prior.clump / len(model.emission.sizes)
        self.ratios = by_row(emission.present / emission.absent + np.sqrt(TINY))
        self._logs = np.log(np.hstack([by_row(emission.absent), by_row(emission.clumped)]))
        self._log_clump = float(np.log(clump)) if clump else -np.inf

    def sizes(self, block: CellBlock, total: Floats) -> Sizes:
        """`total` is the sum over the contents of prior times ratio, of shape (cells, sizes)."""
        logs = np.ascontiguousarray((block.by_cell @ self._logs).T)  # sums along a short last axis are slow
        sizes = total.shape[1]
        logs[:sizes] += np.log(total).T
        logs[sizes:] += self._log_clump
        highest = logs.max(axis=0)
        chances = floored_exp(logs - highest)
        whole = chances.sum(axis=0)
        chances /= whole
        by_size = np.ascontiguousarray(chances[:sizes].T)
        return Sizes(highest + np.log(whole), chances[sizes:].sum(axis=0), by_size, by_size / total)


def _tally(sizes: Sizes, histograms: Floats, contents: Floats, weights: Floats) -> BlockTally:
    likelihood = float(weights @ sizes.likelihoods.astype(float))
    return BlockTally(histograms, contents.astype(float), float(weights @ sizes.clump), likelihood)


@dataclass(frozen=True)
class BlockPosterior:
    sizes: Sizes
    contents: Floats  # (labels + 2, cells, sizes) each label's singlet, then doublet and negative
    paired: Floats  # (labels, cells, sizes) a doublet with the label
    present: Floats  # (tags, cells, sizes)


@dataclass(frozen=True)
class ByTag:
    sizes: Sizes
    present: Floats  # (tags, cells, sizes)
    other_singlets: Floats  # (tags, cells, sizes) a singlet without the tag
    negative: Floats  # (cells, sizes)


class AnyLabels:
    """Weighs each label and pair in each cell."""

    def __init__(self, model: Model) -> None:
        self._emissions, self._contents, rests = _Emissions(model), model.contents, model.contents.rests
        # Products of more than two tags' ratios overflow single precision.
        self._type = np.float32 if model.contents.single else np.float64
        self._priors = model.prior.table.astype(self._type)[:, None]
        self._partners = np.zeros((len(rests), len(model.contents.pieces)), self._type)
        np.add.at(
            self._partners, (np.nonzero(rests >= 0)[0], rests[rests >= 0]), model.prior.pairs[rests >= 0]
        )

    def posterior(self, block: CellBlock) -> BlockPosterior:
        ratios, priors = self._emissions.ratios.take(block.rows, axis=0), self._priors
        pieces = np.array(
            [ratios[list(tags)].prod(axis=0, dtype=self._type) for tags in self._contents.pieces]
        )
        labels = pieces[: len(self._partners)]
        paired = np.tensordot(self._partners, pieces, 1) * labels * priors[-2]
        contents = np.empty((len(priors), *labels.shape[1:]), self._type)
        contents[:-2], contents[-2], contents[-1] = labels * priors[:-2], paired.sum(axis=0) / 2, priors[-1]
        sizes = self._emissions.sizes(block, contents.sum(axis=0))
        paired *= sizes.scale
        contents *= sizes.scale
        if self._contents.single:
            held = contents[:-2] + paired
        else:  # each doublet is met in both orders, as a label and a piece that share no tag
            held = pieces * np.tensordot(self._partners.T, labels, 1) * (sizes.scale * priors[-2] / 2)
            held[: len(labels)] += contents[:-2] + paired / 2
        present = np.tensordot(self._contents.carries.astype(self._type), held, 1)
        return BlockPosterior(sizes, contents, paired, present)

    def tally(self, block: CellBlock, weights: Floats) -> BlockTally:
        found = self.posterior(block)
        histograms = block.histograms(
            found.sizes.chances * weights[:, None], found.present * weights[:, None]
        )
        return _tally(found.sizes, histograms, weights @ found.contents, weights)

    def by_tag(self, block: CellBlock) -> ByTag:
        found = self.posterior(block)
        lacks = 1 - self._contents.carries[:, : len(self._partners)].astype(np.float32)
        others = np.tensordot(lacks, found.contents[:-2], 1)
        return ByTag(found.sizes, found.present, others, found.contents[-1])

    def by_cell(self, block: CellBlock) -> tuple[Floats, Floats, Sizes]:
        """Shape (labels + 2, cells): each content's probability, with a clump as a doublet.

        And (labels, cells): a score that ranks the labels by the chance that the droplet holds them.
        """
        found = self.posterior(block)
        contents = np.einsum("kcs->kc", found.contents)
        contents[-2] += found.sizes.clump
        return contents, contents[:-2] + np.einsum("kcs->kc", found.paired), found.sizes


class SingleTags:
    """The same, far quicker, where each label is one tag.

    With `w` a label's share times its ratio, all pairs together weigh `(sum w)² - sum w²`. Each sum over the
    labels is one sparse product, and so is each histogram.
    """

    def __init__(self, model: Model) -> None:
        self._emissions, self._talk, prior = _Emissions(model), model.emission.talk, model.prior
        self._tags = [tag for (tag,) in model.contents.labels]
        bins = len(model.emission.grid.counts)
        priors = (model.contents.carries @ prior.table[:-2])[self._talk.tags].astype(np.float32)
        shares = priors.sum(axis=1, keepdims=True) / (priors[self._talk.firsts].sum() + TINY)
        self._alone = self._emissions.ratios * priors.repeat(bins, axis=0)
        self._paired = self._emissions.ratios * shares.repeat(bins, axis=0)
        self._summed = np.hstack([self._alone, self._paired, self._paired**2])
        self._doublet = (prior.table[-2] / (prior.visible or 1)).astype(np.float32)
        self._negative = prior.table[-1].astype(np.float32)

    def _sums(self, block: CellBlock) -> tuple[Sizes, Floats, Floats]:
        """Also the doublet's probability and the sum of `w`, both of shape (cells, sizes)."""
        alone, paired, squares = np.hsplit(block.by_cell @ self._summed, 3)
        doublet = np.maximum(paired * paired - squares, 0) * self._doublet
        sizes = self._emissions.sizes(block, alone + doublet + self._negative)
        return sizes, doublet * sizes.scale, paired

    def tally(self, block: CellBlock, weights: Floats) -> BlockTally:
        sizes, doublet, paired = self._sums(block)
        by_cell = np.hstack([sizes.chances, sizes.scale, sizes.scale * paired]) * weights[:, None]
        cells, scales, partners = np.hsplit(block.by_cell.T @ by_cell, 3)
        singlets = self._alone * scales
        doublets = 2 * self._doublet * self._paired * np.maximum(partners - self._paired * scales, 0)
        by_tag = self._talk.by_tag(singlets.reshape(len(self._talk.tags), -1, cells.shape[1]).sum(axis=1))
        contents = np.vstack([by_tag[self._tags], weights @ doublet, weights @ sizes.scale * self._negative])
        return _tally(sizes, np.array([cells, singlets + doublets]), contents, weights)

    def by_tag(self, block: CellBlock) -> ByTag:
        sizes, _, paired = self._sums(block)
        singlets, own = self._alone.take(block.rows, axis=0), self._paired.take(block.rows, axis=0)
        singlets *= sizes.scale
        present = paired - own  # each tag's partners. The steps are in place, as these arrays are large.
        present *= own
        present *= 2 * self._doublet * sizes.scale
        present += singlets
        others = np.subtract(singlets.sum(axis=0), singlets, out=own)
        return ByTag(sizes, present, others, sizes.scale * self._negative)

    def by_cell(self, block: CellBlock) -> tuple[Floats, Floats, Sizes]:
        sizes, doublet, paired = self._sums(block)
        rows, scale = block.rows[self._tags], sizes.scale
        singlets = np.einsum("kcs,cs->kc", self._alone.take(rows, axis=0), scale)
        # This counts each label as its own partner too, which only widens the first one's lead.
        doublets = np.einsum(
            "kcs,cs->kc", self._paired.take(rows, axis=0), 2 * self._doublet * paired * scale
        )
        contents = np.vstack([singlets, np.einsum("cs->c", doublet) + sizes.clump, scale @ self._negative])
        return contents, singlets + doublets, sizes


def tables(model: Model) -> AnyLabels | SingleTags:
    return SingleTags(model) if model.contents.single else AnyLabels(model)
