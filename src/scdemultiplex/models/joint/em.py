"""Fit the joint model by expectation and maximisation, on histograms of the cells."""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import Floats, Labels
from scdemultiplex.models.joint.emission import first_emission
from scdemultiplex.models.joint.fitted_cells import FittedCells
from scdemultiplex.models.joint.grids import CountGrid, size_grid
from scdemultiplex.models.joint.initialise import Guess
from scdemultiplex.models.joint.likelihood import CellBlock, Model, block_slices, tables
from scdemultiplex.models.joint.prior import fit_prior, list_contents, most_whole_debris
from scdemultiplex.models.joint.terms.cross_talk import Channels

SETTLED = 0.001  # the change in log-likelihood for each cell, below which a round is the last
TRIAL_ROUNDS = 6  # by then a start has shown where it leads
MAX_ROUNDS = 100


@dataclass(frozen=True)
class Expected:
    """Expected numbers of fitted cells, whose weights average 1."""

    absent: Floats  # (channels, sizes, bins)
    present: Floats
    contents: Floats  # (labels + 2, sizes) each label's singlets, then doublets and negatives
    clumps: float
    likelihood: float  # the mean log

    @property
    def cells(self) -> float:
        return float(self.contents.sum()) + self.clumps


@dataclass(frozen=True)
class Fit:
    model: Model
    expected: Expected
    rounds: int = 0
    converged: bool = False

    @property
    def curves(self) -> Floats:
        """Shape (tags, 2, bins): the expected share of the cells without each tag, and with it."""
        emission, expected = self.model.emission, self.expected
        parts = (expected.absent, emission.absent), (expected.present, emission.present)
        by_channel = np.stack(
            [np.einsum("cs,csb->cb", cells.sum(axis=2), bins) for cells, bins in parts], axis=1
        )
        return emission.talk.by_tag(by_channel) / expected.cells


class Trainer:
    """Some cells, in blocks, under one account of the cross-talk."""

    def __init__(self, cells: FittedCells, grid: CountGrid, talk: Channels, workers: Workers) -> None:
        self.cells, self.grid, self.talk, self.workers = cells, grid, talk, workers
        self.weights = (cells.weights / cells.weights.mean()).astype(np.float32)
        self.slices = block_slices(len(self.weights))
        self.blocks = [CellBlock(cells.counts[:, rows], grid, talk) for rows in self.slices]

    def begin(self, labels: Labels, guess: Guess) -> Fit:
        """The model that a guess at each cell's tags and size implies."""
        present, contents = guess.present, list_contents(labels, len(guess.present))
        # Only the tags that a cell lacks tell its size.
        grid = size_grid(guess.sizes) if max(map(len, labels)) < len(present) else np.zeros(1)
        sizes = np.eye(len(grid), dtype=np.float32)[abs(guess.sizes[:, None] - grid).argmin(axis=1)]
        carries = contents.carries[:, : len(labels)]
        held, matched = present.sum(axis=0), carries.T @ present
        singlets = (matched == held) & (matched == carries.sum(axis=0)[:, None])
        kinds = np.vstack([singlets, (held > 0) & ~singlets.any(axis=0), held == 0]).astype(np.float32)
        sizes *= self.weights[:, None]
        histograms = self._joined(
            [
                block.histograms(sizes[rows], present[:, rows, None] * sizes[rows])
                for block, rows in zip(self.blocks, self.slices, strict=True)
            ]
        )
        kinds[-1] /= 10  # a guess leaves the dim cells among the negatives
        prior = fit_prior(kinds @ sizes, 0, contents, None)
        emission = first_emission(
            *histograms,
            self.grid,
            grid,
            self.talk,
            carries.max(axis=1) > 0,
            most_whole_debris(prior, contents),
        )
        return self.expect(Model(emission, contents, prior))

    def improve(self, fit: Fit, rounds: int = MAX_ROUNDS) -> Fit:
        """Run at most that many rounds. The bounds of the terms can make one lower the likelihood."""
        for _ in range(rounds):
            model, expected = fit.model, fit.expected
            prior = fit_prior(expected.contents, expected.clumps, model.contents, model.prior)
            emission = model.emission.refit(
                expected.absent, expected.present, most_whole_debris(prior, model.contents)
            )
            new = self.expect(Model(emission, model.contents, prior))
            gain = new.expected.likelihood - expected.likelihood
            fit = Fit(new.model, new.expected, fit.rounds + 1, abs(gain) < SETTLED)
            if fit.converged:
                break
        return fit

    def expect(self, model: Model) -> Fit:
        parts = self.workers.map(
            tables(model).tally, self.blocks, [self.weights[rows] for rows in self.slices]
        )
        expected = Expected(
            *self._joined([part.histograms for part in parts]),
            np.sum([part.contents for part in parts], axis=0),
            sum(part.clumps for part in parts),
            sum(part.likelihood for part in parts) / len(self.weights),
        )
        return Fit(model, expected)

    def _joined(self, parts: list[Floats]) -> tuple[Floats, Floats]:
        total = parts[0]
        for part in parts[1:]:
            total += part
        cells, present = np.ascontiguousarray(
            total.reshape(2, len(self.talk.tags), len(self.grid.counts), -1).transpose(0, 1, 3, 2)
        )
        return np.maximum(cells - present, 0), present
