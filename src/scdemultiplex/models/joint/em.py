"""Fit the joint model by expectation-maximisation (EM), on a weighted sample of the well's cells."""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.core.pool import NEGATIVE
from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import Floats, Ints, Labels
from scdemultiplex.models.evidence import PLAIN_FOLD
from scdemultiplex.models.joint.background import CrossTalk
from scdemultiplex.models.joint.emission import first_emission
from scdemultiplex.models.joint.grids import CountGrid, size_grid
from scdemultiplex.models.joint.initialise import Guess
from scdemultiplex.models.joint.likelihood import CellBlock, Model, block_slices, e_step
from scdemultiplex.models.joint.prior import fit_prior, list_contents, most_whole_debris

FITTED_CELLS = 8000  # more change next to no call
SETTLED = 0.001  # the change in log-likelihood for each cell, below which a round is the last
TRIAL_ROUNDS = 6  # by then a start has shown where it leads
MAX_ROUNDS = 100


@dataclass(frozen=True)
class FittedCells:
    """A stratified sample of the well."""

    rows: Ints  # (fitted,) their indexes in the well
    counts: Ints  # (tags, fitted)
    weights: Floats  # (fitted,) how many of the well's cells each stands for


def strata(counts: Ints) -> list[Ints]:
    """The indexes of the cells that each tag plainly leads, and then of the rest.

    Each stratum is shuffled by a hash of its cells' counts, so that the input's order has no say in the fit.
    """
    hashes = np.zeros(counts.shape[1], dtype=np.uint64)
    for row in counts:
        hashes = (hashes + row.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    cells = np.argsort(hashes)
    with_counts = cells[counts.max(axis=0)[cells] > 0]
    medians = np.median(counts[:, _evenly(with_counts, FITTED_CELLS)], axis=1)
    # Beside so much background, a cell with no count at all is one that the tags' library lacks.
    if len(counts) > 1 and medians.sum() > PLAIN_FOLD:
        cells = with_counts

    leaders = np.full(counts.shape[1], len(counts), dtype=np.int16)
    highest_folds = np.full(counts.shape[1], PLAIN_FOLD, dtype=np.float32)
    for tag, row in enumerate(counts):
        folds = row / np.float32(medians[tag] + 1)
        np.putmask(leaders, folds > highest_folds, tag)
        np.maximum(highest_folds, folds, out=highest_folds)
    leaders = leaders[cells]
    return np.split(cells[np.argsort(leaders, kind="stable")], np.cumsum(np.bincount(leaders))[:-1])


def choose_cells(counts: Ints, groups: list[Ints], wanted: int) -> FittedCells:
    """About `wanted` cells of the strata. Each gets its share, and a rare tag's enough to be fitted."""
    cells, least = sum(map(len, groups)), wanted // max(len(groups), 32)
    chosen = [_evenly(group, max(least, -(-len(group) * wanted // cells))) for group in groups]
    lengths = [len(part) for part in chosen]
    weights = np.repeat([len(group) for group in groups] / np.maximum(lengths, 1), lengths)
    rows = np.concatenate(chosen)
    return FittedCells(rows, counts[:, rows], weights)


def _evenly(rows: Ints, wanted: int) -> Ints:
    """At most so many of the rows, evenly spaced."""
    return rows if len(rows) <= wanted else rows[(np.arange(wanted) * len(rows)) // wanted]


@dataclass(frozen=True)
class Expected:
    """The result of an E-step: expected numbers of fitted cells, whose weights average 1."""

    absent: Floats  # (channels, sizes, bins) the histograms of the cells without each tag
    present: Floats  # and of those with it
    contents: Floats  # (labels + 2, sizes) each label's singlets, then doublets and negatives
    clumps: float
    log_likelihood: float  # the mean for a cell

    @property
    def cells(self) -> float:
        return float(self.contents.sum()) + self.clumps


@dataclass(frozen=True)
class Fit:
    model: Model
    expected: Expected  # under that model
    rounds: int = 0
    converged: bool = False

    @property
    def curves(self) -> Floats:
        """Shape (tags, 2, bins): each bin's expected share of all cells, without and with the tag."""
        emission, expected = self.model.emission, self.expected
        parts = (expected.absent, emission.absent), (expected.present, emission.present)
        by_channel = [np.einsum("cs,csb->cb", cells.sum(axis=2), table) for cells, table in parts]
        return emission.talk.sum_by_tag(np.stack(by_channel, axis=1)) / expected.cells


class Trainer:
    """Runs EM on some cells, under one hypothesis about the cross-talk."""

    def __init__(self, cells: FittedCells, grid: CountGrid, talk: CrossTalk, workers: Workers) -> None:
        self.cells, self.grid, self.talk, self.workers = cells, grid, talk, workers
        self.weights = (cells.weights / cells.weights.mean()).astype(np.float32)
        self.slices = block_slices(len(self.weights))
        self.blocks = [CellBlock(cells.counts[:, rows], grid, talk) for rows in self.slices]

    def begin(self, labels: Labels, guess: Guess) -> Fit:
        """The model that a guess at each cell's tags and size implies, if it is taken for certain."""
        present, contents = guess.present, list_contents(labels, len(guess.present))
        # Only the tags that a cell lacks tell its size.
        sizes = size_grid(guess.sizes) if max(map(len, labels)) < len(present) else np.zeros(1)
        nearest = abs(guess.sizes[:, None] - sizes).argmin(axis=1)
        at_size = np.eye(len(sizes), dtype=np.float32)[nearest] * self.weights[:, None]
        histograms = self._histograms(
            [
                block.histograms(at_size[rows], present[:, rows, None] * at_size[rows])
                for block, rows in zip(self.blocks, self.slices, strict=True)
            ]
        )

        held, matched = present.sum(axis=0), contents.label_tags.T @ present
        singlets = (matched == held) & (matched == contents.label_tags.sum(axis=0)[:, None])
        cells = np.vstack([singlets, (held > 0) & ~singlets.any(axis=0), held == 0]) @ at_size
        cells[NEGATIVE] /= 10  # a guess leaves the dim cells among its negatives
        prior = fit_prior(cells, 0, contents, None)

        used, most_whole = contents.carries.max(axis=1) > 0, most_whole_debris(prior, contents)
        emission = first_emission(*histograms, self.grid, sizes, self.talk, used, most_whole)
        return self.expect(Model(emission, contents, prior))

    def improve(self, fit: Fit, rounds: int = MAX_ROUNDS) -> Fit:
        """Run at most so many rounds. The parameters' bounds can make a round lower the likelihood."""
        for _ in range(rounds):
            model, expected = fit.model, fit.expected
            prior = fit_prior(expected.contents, expected.clumps, model.contents, model.prior)
            most_whole = most_whole_debris(prior, model.contents)
            emission = model.emission.refit(expected.absent, expected.present, most_whole)
            new = self.expect(Model(emission, model.contents, prior))
            gain = new.expected.log_likelihood - expected.log_likelihood
            fit = Fit(new.model, new.expected, fit.rounds + 1, abs(gain) < SETTLED)
            if fit.converged:
                break
        return fit

    def expect(self, model: Model) -> Fit:
        """The E-step."""
        tallies = self.workers.map(
            e_step(model).tally, self.blocks, [self.weights[rows] for rows in self.slices]
        )
        clumps, log_likelihoods = np.hstack(
            [[tally.sizes.clump, tally.sizes.log_likelihoods] for tally in tallies], dtype=float
        )
        expected = Expected(
            *self._histograms([tally.histograms for tally in tallies]),
            contents=np.sum([tally.contents for tally in tallies], axis=0, dtype=float),
            clumps=float(self.weights @ clumps),
            log_likelihood=float(self.weights @ log_likelihoods) / len(self.weights),
        )
        return Fit(model, expected)

    def _histograms(self, blocks: list[Floats]) -> tuple[Floats, Floats]:
        """From each block's two lookup tables to the `absent` and `present` of `Expected`."""
        total = np.reshape(sum(blocks), (2, len(self.talk.tags), len(self.grid.counts), -1))
        cells, present = np.ascontiguousarray(total.transpose(0, 1, 3, 2))
        return np.maximum(cells - present, 0), present
