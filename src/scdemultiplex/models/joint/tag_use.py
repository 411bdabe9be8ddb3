"""Whether a tag marks a sample: its signal must raise the likelihood by more than its price."""

from dataclasses import replace

import numpy as np

from scdemultiplex.models.arrays import TINY, Bools, Floats
from scdemultiplex.models.joint.em import TRIAL_ROUNDS, Fit, Trainer
from scdemultiplex.models.joint.emission import Emission
from scdemultiplex.models.joint.likelihood import Model, by_row, tables
from scdemultiplex.models.joint.prior import fit_prior, list_contents
from scdemultiplex.models.joint.terms.background import first_background
from scdemultiplex.models.joint.terms.debris import FIRST_RATE, RAMPS

PRICE = 3.0  # in log-likelihood: odds of 20 to 1, which one plainly stained cell can pay
CELL_PRICE = 0.05  # no model fits exactly, so in a large pool even noise gains a little with each cell


def price(cells: Floats, total: float) -> Floats:
    """Of a signal that so many cells hold. It is learned from those, or from the rest if they are fewer."""
    telling = np.minimum(cells, total - cells).clip(1)
    prices: Floats = PRICE + 2 * np.log(telling) + CELL_PRICE * telling  # Schwarz's, for four parameters
    return prices


def objective(fit: Fit) -> float:
    """The log-likelihood, less the price of each used tag and each path of cross-talk, for one cell."""
    expected, emission = fit.expected, fit.model.emission
    prices = price(emission.talk.by_tag(expected.present.sum(axis=(1, 2))), expected.cells)
    paths = np.count_nonzero(emission.talk.ratios, axis=1)
    return float(expected.likelihood - prices @ (emission.used + paths) / expected.cells)


def _never_present(fit: Fit, tags: Bools) -> Emission:
    """The emission, with all the counts of these tags fitted as background and debris."""
    emission, expected = fit.model.emission, fit.expected
    moved = expected.present * tags[emission.talk.tags, None, None]
    shares = emission.talk.by_tag(moved.sum(axis=(1, 2)))[:, None] / expected.cells
    rates = np.where(
        tags[:, None],
        (FIRST_RATE + np.minimum(shares, 1 - shares) / 2) / RAMPS,
        emission.debris.rates,
    )
    cells, last = expected.absent + moved, emission.background
    typical = np.where(
        tags,
        first_background(cells, emission.grid.counts, emission.sizes, emission.talk).typical,
        last.typical,
    )
    emission = replace(
        emission,
        used=emission.used & ~tags,
        background=replace(last, typical=typical),
        debris=replace(emission.debris, rates=rates),
    )
    for _ in range(TRIAL_ROUNDS):
        emission = emission.refit_absent(cells, emission.debris.rates[:, -1])
    return emission


def _gain_over_no_sample(trainer: Trainer, fit: Fit) -> float:
    """The log-likelihood over that of a well of negatives, whose sizes are fitted anew."""
    model, expected = fit.model, fit.expected
    emission = _never_present(fit, model.emission.used)
    for _ in range(2 * TRIAL_ROUNDS):
        table = np.zeros_like(model.prior.table)
        table[-1] = (expected.contents.sum(axis=0) + 1) / (expected.cells + table.shape[1])
        expected = trainer.expect(Model(emission, model.contents, replace(model.prior, table=table))).expected
        emission = emission.refit_absent(expected.absent, emission.debris.rates[:, -1])
    return (fit.expected.likelihood - expected.likelihood) * expected.cells


def find_unused(trainer: Trainer, fit: Fit) -> Bools:
    """Shape (tags,): those whose signal does not pay.

    Without it, the tag's singlets count as negatives, and its doublets as singlets of their other label.
    """
    model = fit.model
    if len(model.contents.labels) == 1:
        # With no other sample to hold them, the sizes bend until a split of one population looks real.
        cost = price(fit.expected.contents[0].sum(), fit.expected.cells)
        return model.emission.used & (_gain_over_no_sample(trainer, fit) < cost)
    prior, weigher = model.prior, tables(model)
    changes = by_row(_never_present(fit, model.emission.used).absent / model.emission.absent)
    carries = model.contents.carries[:, : len(prior.pairs)].astype(np.float32)
    lost = carries @ prior.table[:-2]
    more_negatives = (lost / prior.table[-1]).astype(carries.dtype)
    paired = (carries @ prior.pairs.sum(axis=1)).clip(0, 1)[:, None] * prior.table[-2]
    more_singlets = (paired / (prior.table[:-2].sum(axis=0) - lost + TINY)).astype(carries.dtype)
    gains, weighted, cells = np.zeros((3, len(carries)))
    for block, rows in zip(trainer.blocks, trainer.slices, strict=True):
        found, change = weigher.by_tag(block), changes.take(block.rows, axis=0)
        absent = np.maximum(found.sizes.chances - found.present, 0)
        ratios = np.einsum("tcs,tcs->tc", absent, change) + found.sizes.clump
        ratios += np.einsum("tcs,tcs,ts->tc", found.other_singlets, change, more_singlets)
        ratios += np.einsum("cs,tcs,ts->tc", found.negative, change, more_negatives)
        held = np.einsum("tcs->tc", found.present)
        gains -= np.log(ratios + TINY) @ trainer.weights[rows]
        weighted += held @ trainer.weights[rows]
        cells += held.sum(axis=1)
    # A rare tag's cells are all among the fitted ones, with small weights. As evidence they count in full.
    scale = np.maximum(cells / (weighted + TINY), 1)
    unused: Bools = model.emission.used & (gains * scale < price(weighted * scale, fit.expected.cells))
    return unused


def without(trainer: Trainer, fit: Fit, unused: Bools) -> Fit | None:
    """The fit without the labels that carry these tags, if any is left."""
    labels, cells = fit.model.contents.labels, fit.expected.contents
    kept = np.array([not unused[list(label)].any() for label in labels])
    if not kept.any():
        return None
    contents = list_contents([labels[index] for index in np.flatnonzero(kept).tolist()], len(unused))
    cells = np.vstack([cells[:-2][kept], cells[-2], cells[-1] + cells[:-2][~kept].sum(axis=0)])
    emission = _never_present(fit, fit.model.emission.used & ~contents.carries.any(axis=1))
    model = Model(emission, contents, fit_prior(cells, fit.expected.clumps, contents, None))
    return replace(trainer.expect(model), rounds=fit.rounds)
