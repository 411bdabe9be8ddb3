"""The E-step: each cell's likelihood, and its posterior probability of each content z and log size s.

Given z and s the tags are independent, so a cell with the counts x has the likelihood

    L(x) = sum_s sum_z P(z, s) prod_{t in z} f1_t(x_t | s) prod_{t not in z} f0_t(x_t | s) + clump
         = sum_s F0(s) sum_z P(z, s) R_z(s) + clump

F0 is the product of f0 over all tags. R_z is the content's likelihood ratio against a negative: the product
of f1 / f0 over its own tags. `AnyLabels` and `SingleTags` are two ways to take the sum over z.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import TINY, Floats, Ints, bin_of
from scdemultiplex.models.joint.background import CrossTalk
from scdemultiplex.models.joint.emission import Emission
from scdemultiplex.models.joint.grids import CountGrid, floored_exp
from scdemultiplex.models.joint.prior import Contents, Prior

BLOCK_CELLS = 2048  # at a time: few enough for the processor's cache, and enough to keep a thread busy


@dataclass(frozen=True)
class Model:
    emission: Emission
    contents: Contents
    prior: Prior


def block_slices(cells: int) -> list[slice]:
    return [slice(start, start + BLOCK_CELLS) for start in range(0, cells, BLOCK_CELLS)]


def as_lookup(table: Floats) -> Floats:
    """From (channels, sizes, bins) to (channels x bins, sizes), in which each count has one row."""
    return table.transpose(0, 2, 1).reshape(-1, table.shape[1])


class CellBlock:
    """Some cells' counts, of shape (tags, cells), as the rows that they have in a lookup table."""

    def __init__(self, counts: Ints, grid: CountGrid, talk: CrossTalk) -> None:
        bins = len(grid.counts)
        self.rows = bin_of(counts, grid.edges) + bins * talk.channels(counts).astype(np.int32)
        ones = np.ones(counts.size, dtype=np.float32)
        starts = np.arange(0, counts.size + 1, len(counts), dtype=np.int32)
        # 1 at each cell's rows. `indicator @ lookup` sums a lookup table over each cell's tags, and
        # `indicator.T @ values` is the histogram of each channel, weighted by the cells' values.
        self.indicator = csr_array(
            (ones, self.rows.T.ravel(), starts), (counts.shape[1], len(talk.tags) * bins)
        )

    def histograms(self, cells: Floats, present: Floats) -> Floats:
        """Two lookup tables: the histograms of `cells` (cells, sizes) and `present` (tags, cells, sizes)."""
        starts = np.arange(self.rows.size + 1, dtype=np.int32)
        by_count = csr_array(
            (self.indicator.data, self.rows.ravel(), starts), (self.rows.size, self.indicator.shape[1])
        )
        return np.array([self.indicator.T @ cells, by_count.T @ present.reshape(-1, cells.shape[1])])


@dataclass(frozen=True)
class SizePosterior:
    """A block's posterior, with the contents summed out."""

    log_likelihoods: Floats  # (cells,) ln L(x)
    clump: Floats  # (cells,) P(clump | x)
    by_size: Floats  # (cells, sizes) P(s | x), which sums to 1 with `clump`
    scale: Floats  # (cells, sizes) F0(s) / L(x), which turns P(z, s) R_z(s) into P(z, s | x)


@dataclass(frozen=True)
class BlockPosterior:
    """A block's whole posterior."""

    sizes: SizePosterior
    contents: Floats  # (labels + 2, cells, sizes) P(z, s | x), with all doublets in one row
    paired: Floats  # (labels, cells, sizes) the same for a doublet with the label
    present: Floats  # (tags, cells, sizes) the same for any content with the tag


@dataclass(frozen=True)
class BlockTally:
    """What the M-step needs of a block: the expected numbers of its weighted cells."""

    histograms: Floats  # (2, channels x bins, sizes) all cells, and those with the tag
    contents: Floats  # (labels + 2, sizes)
    sizes: SizePosterior


class _EStep:
    """What both ways share: the emission's lookup tables, and the sum over the sizes."""

    def __init__(self, model: Model) -> None:
        emission, clump = model.emission, model.prior.clump / len(model.emission.sizes)
        self._ratios = as_lookup(emission.present / emission.absent + np.sqrt(TINY))
        self._logs = np.log(np.hstack([as_lookup(emission.absent), as_lookup(emission.clumped)]))
        self._log_clump = float(np.log(clump)) if clump else -np.inf

    def _sizes(self, block: CellBlock, total: Floats) -> SizePosterior:
        """`total`, of shape (cells, sizes), is the sum over z of P(z, s) R_z(s)."""
        # The rows are ln F0 at each size, then a clump's log-likelihood at each of its sizes. The cells are
        # the last axis, because sums along a short last axis are slow.
        logs = np.ascontiguousarray((block.indicator @ self._logs).T)
        sizes = total.shape[1]
        logs[:sizes] += np.log(total).T
        logs[sizes:] += self._log_clump
        highest = logs.max(axis=0)
        posterior = floored_exp(logs - highest)
        evidence = posterior.sum(axis=0)
        posterior /= evidence
        by_size = np.ascontiguousarray(posterior[:sizes].T)
        return SizePosterior(
            highest + np.log(evidence), posterior[sizes:].sum(axis=0), by_size, by_size / total
        )


class AnyLabels(_EStep):
    """Takes the sum over z label by label, so labels may be combinations of tags."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._contents, rests = model.contents, model.contents.rests
        # Products of more than two tags' ratios overflow single precision.
        self._type = np.float32 if model.contents.single else np.float64
        self._prior = model.prior.table.astype(self._type)[:, None]
        # (labels, pieces) the share of the doublets that are the label with the piece
        self._partners = np.zeros((len(rests), len(model.contents.pieces)), self._type)
        visible = rests >= 0
        np.add.at(self._partners, (np.nonzero(visible)[0], rests[visible]), model.prior.pairs[visible])

    def posterior(self, block: CellBlock) -> BlockPosterior:
        ratios, prior = self._ratios.take(block.rows, axis=0), self._prior
        pieces = np.array(
            [ratios[list(tags)].prod(axis=0, dtype=self._type) for tags in self._contents.pieces]
        )
        labels = pieces[: len(self._partners)]
        # P(z, s) R_z(s). Each doublet is met twice, once from each of its labels.
        paired = np.tensordot(self._partners, pieces, 1) * labels * prior[DOUBLET]
        contents = np.empty((len(prior), *labels.shape[1:]), self._type)
        contents[:DOUBLET] = labels * prior[:DOUBLET]
        contents[DOUBLET], contents[NEGATIVE] = paired.sum(axis=0) / 2, prior[NEGATIVE]

        sizes = self._sizes(block, contents.sum(axis=0))
        paired *= sizes.scale
        contents *= sizes.scale
        if self._contents.single:
            held = contents[:DOUBLET] + paired
        else:
            # A label and its partner's piece share no tag, so a doublet counts once for each of its tags.
            held = pieces * np.tensordot(self._partners.T, labels, 1) * (sizes.scale * prior[DOUBLET] / 2)
            held[: len(labels)] += contents[:DOUBLET] + paired / 2
        return BlockPosterior(sizes, contents, paired, np.tensordot(self._contents.carries, held, 1))

    def tally(self, block: CellBlock, weights: Floats) -> BlockTally:
        posterior, column = self.posterior(block), weights[:, None]
        histograms = block.histograms(posterior.sizes.by_size * column, posterior.present * column)
        return BlockTally(histograms, weights @ posterior.contents, posterior.sizes)

    def by_cell(self, block: CellBlock) -> tuple[Floats, Floats, SizePosterior]:
        """P(z | x) of shape (labels + 2, cells), with a clump as a doublet.

        Also a score of shape (labels, cells), which ranks the labels by the probability that the droplet
        holds them, alone or not.
        """
        posterior = self.posterior(block)
        contents = np.einsum("kcs->kc", posterior.contents)
        contents[DOUBLET] += posterior.sizes.clump
        return contents, contents[:DOUBLET] + np.einsum("kcs->kc", posterior.paired), posterior.sizes


class SingleTags(_EStep):
    """The same results, far quicker, where each label is one tag.

    With w a label's share times its ratio R, all pairs of different labels together weigh
    (sum w)^2 - sum w^2. Each sum over a cell's tags is one sparse product, and so is each histogram.
    """

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._talk, prior, bins = model.emission.talk, model.prior, len(model.emission.grid.counts)
        self._tags = [tag for (tag,) in model.contents.labels]
        singlet_priors = (model.contents.carries @ prior.table[:DOUBLET])[self._talk.tags].astype(np.float32)
        shares = singlet_priors.sum(axis=1, keepdims=True) / np.float32(prior.table[:DOUBLET].sum() + TINY)
        self._alone = self._ratios * singlet_priors.repeat(bins, axis=0)  # P(z, s) R_z(s) of the singlet
        self._w = self._ratios * shares.repeat(bins, axis=0)
        self._summands = np.hstack([self._alone, self._w, self._w**2])
        self._doublet_prior = (prior.table[DOUBLET] / (prior.visible or 1)).astype(np.float32)
        self._negative_prior = prior.table[NEGATIVE].astype(np.float32)

    def _sums(self, block: CellBlock) -> tuple[SizePosterior, Floats, Floats]:
        """The sizes' posterior, P(doublet, s | x) and the sum of w. The last two are (cells, sizes)."""
        singlet, sum_w, sum_squares = np.hsplit(block.indicator @ self._summands, 3)
        doublet = np.maximum(sum_w * sum_w - sum_squares, 0) * self._doublet_prior
        sizes = self._sizes(block, singlet + doublet + self._negative_prior)
        return sizes, doublet * sizes.scale, sum_w

    def tally(self, block: CellBlock, weights: Floats) -> BlockTally:
        sizes, doublet, sum_w = self._sums(block)
        by_cell = np.hstack([sizes.by_size, sizes.scale, sizes.scale * sum_w]) * weights[:, None]
        # All cells of one bin have the same ratio for its tag, so that factor is applied after the sum.
        cells, scales, scaled_sums = np.hsplit(block.indicator.T @ by_cell, 3)
        singlets = self._alone * scales
        doublets = 2 * self._doublet_prior * self._w * np.maximum(scaled_sums - self._w * scales, 0)
        by_channel = singlets.reshape(len(self._talk.tags), -1, cells.shape[1]).sum(axis=1)
        negatives = weights @ sizes.scale * self._negative_prior
        contents = np.vstack([self._talk.sum_by_tag(by_channel)[self._tags], weights @ doublet, negatives])
        return BlockTally(np.array([cells, singlets + doublets]), contents, sizes)

    def by_cell(self, block: CellBlock) -> tuple[Floats, Floats, SizePosterior]:
        sizes, doublet, sum_w = self._sums(block)
        rows, scale = block.rows[self._tags], sizes.scale
        singlets = np.einsum("kcs,cs->kc", self._alone.take(rows, axis=0), scale)
        # This counts each label as its own partner too. It is only a ranking, and that keeps its order.
        paired = np.einsum("kcs,cs->kc", self._w.take(rows, axis=0), 2 * self._doublet_prior * sum_w * scale)
        doublets = np.einsum("cs->c", doublet) + sizes.clump
        return np.vstack([singlets, doublets, scale @ self._negative_prior]), singlets + paired, sizes


def e_step(model: Model) -> AnyLabels | SingleTags:
    """The quickest E-step that serves the model."""
    return SingleTags(model) if model.contents.single else AnyLabels(model)
