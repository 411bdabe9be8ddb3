"""The objective that compares fits, and whether a tag marks a sample at all.

A tag is used if its signal raises the log-likelihood by more than its price. The alternative is that all of
its counts are background and debris.
"""

from dataclasses import replace

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import TINY, Bools, Floats
from scdemultiplex.models.evidence import MANY_UNSTAINED
from scdemultiplex.models.joint.amounts import FIRST_RATE, RAMPS
from scdemultiplex.models.joint.background import first_background
from scdemultiplex.models.joint.em import TRIAL_ROUNDS, Fit, Trainer
from scdemultiplex.models.joint.emission import Emission
from scdemultiplex.models.joint.likelihood import AnyLabels, Model, as_lookup
from scdemultiplex.models.joint.prior import fit_prior, list_contents

PRICE = 3.0  # in log-likelihood: odds of 20 to 1, which one plainly stained cell can pay
CELL_PRICE = 0.05  # no model fits exactly, so in a large pool even noise gains a little with each cell


def price(cells: Floats, total: float, unstained: float = 0) -> Floats:
    """The price of a term that so many of the `total` cells hold: PRICE + 2 ln n + CELL_PRICE * n.

    The term is learned from n cells: those that hold it, or the rest if they are fewer. 2 ln n is Schwarz's
    penalty for four parameters. A tag proves itself mostly by being rare in the other samples' cells. Where
    many droplets are `unstained`, it can gain less with each cell, so the last part falls in proportion.
    """
    n = np.minimum(cells, total - cells).clip(1)
    stained = min((1 - unstained) / (1 - MANY_UNSTAINED), 1)
    prices: Floats = PRICE + 2 * np.log(n) + CELL_PRICE * stained * n
    return prices


def objective(fit: Fit) -> float:
    """The log-likelihood, less the price of each used tag and each path of cross-talk, for one cell."""
    expected, emission = fit.expected, fit.model.emission
    prices = price(emission.talk.sum_by_tag(expected.present.sum(axis=(1, 2))), expected.cells)
    paths = np.count_nonzero(emission.talk.ratios, axis=1)
    return float(expected.log_likelihood - prices @ (emission.used + paths) / expected.cells)


def find_unused(trainer: Trainer, fit: Fit) -> Bools:
    """Shape (tags,): the tags whose signal does not pay its price.

    A refit without each tag would be slow, so the likelihood without it is taken from the posterior with it.
    Three things change: f0 becomes g0, which is fitted to all of the tag's counts. Its singlets' prior
    goes to the negatives, and its doublets' prior goes to the other singlets. So for each cell

        L without / L with = P(clump | x) + sum over s, and over z without the tag, of
                             P(z, s | x) * g0 / f0 * (z's new prior / its old prior)
    """
    model, prior = fit.model, fit.model.prior
    if len(model.contents.labels) == 1:
        # With no other sample to hold them, the sizes bend until a split of one population looks real.
        cost = price(fit.expected.contents[0].sum(), fit.expected.cells)
        return model.emission.used & (_gain_over_no_sample(trainer, fit) < cost)

    g0_over_f0 = as_lookup(_never_present(fit, model.emission.used).absent / model.emission.absent)
    label_tags = model.contents.label_tags
    # (tags, sizes) the priors that are handed on, and by what share they raise those that get them
    own_singlets = label_tags @ prior.table[:DOUBLET]
    own_doublets = (label_tags @ prior.pairs.sum(axis=1)).clip(0, 1)[:, None] * prior.table[DOUBLET]
    negatives_rise = (own_singlets / prior.table[NEGATIVE]).astype(np.float32)
    singlets_rise = (own_doublets / (prior.table[:DOUBLET].sum(axis=0) - own_singlets + TINY)).astype(
        np.float32
    )

    gains, weighted_cells, cells = np.zeros((3, len(label_tags)))
    e_step = AnyLabels(model)
    for block, rows in zip(trainer.blocks, trainer.slices, strict=True):
        posterior = e_step.posterior(block)
        without_tag = np.maximum(posterior.sizes.by_size - posterior.present, 0)
        without_tag += np.tensordot(1 - label_tags, posterior.contents[:DOUBLET], 1) * singlets_rise[:, None]
        without_tag += posterior.contents[NEGATIVE] * negatives_rise[:, None]
        ratios = np.einsum("tcs,tcs->tc", without_tag, g0_over_f0.take(block.rows, axis=0))
        gains -= np.log(ratios + posterior.sizes.clump + TINY) @ trainer.weights[rows]
        with_tag = np.einsum("tcs->tc", posterior.present)
        weighted_cells += with_tag @ trainer.weights[rows]
        cells += with_tag.sum(axis=1)
    # A rare tag's cells are all among the fitted ones, with small weights. As evidence they count in full.
    scale = np.maximum(cells / (weighted_cells + TINY), 1)
    prices = price(weighted_cells * scale, fit.expected.cells, prior.table[NEGATIVE].sum())
    unused: Bools = model.emission.used & (gains * scale < prices)
    return unused


def drop_tags(trainer: Trainer, fit: Fit, unused: Bools) -> Fit | None:
    """The fit without the labels that carry these tags, if any is left. Their singlets become negatives."""
    labels, cells = fit.model.contents.labels, fit.expected.contents
    kept = unused @ fit.model.contents.label_tags == 0
    if not kept.any():
        return None
    contents = list_contents([labels[index] for index in np.flatnonzero(kept).tolist()], len(unused))
    singlets = cells[:DOUBLET]
    cells = np.vstack([singlets[kept], cells[DOUBLET], cells[NEGATIVE] + singlets[~kept].sum(axis=0)])
    emission = _never_present(fit, fit.model.emission.used & ~contents.carries.any(axis=1))
    model = Model(emission, contents, fit_prior(cells, fit.expected.clumps, contents, None))
    return replace(trainer.expect(model), rounds=fit.rounds)


def _never_present(fit: Fit, tags: Bools) -> Emission:
    """The emission, with all the counts of these tags fitted as background and debris."""
    emission, expected, talk = fit.model.emission, fit.expected, fit.model.emission.talk
    moved = expected.present * tags[talk.tags, None, None]
    cells = expected.absent + moved
    # The cells that were taken for stained start as debris, unless they are most of the well.
    shares = talk.sum_by_tag(moved.sum(axis=(1, 2)))[:, None] / expected.cells
    rates = (FIRST_RATE + np.minimum(shares, 1 - shares) / 2) / RAMPS
    typical = first_background(cells, emission.grid.counts, emission.sizes, talk).typical
    emission = replace(
        emission,
        used=emission.used & ~tags,
        background=replace(emission.background, typical=np.where(tags, typical, emission.background.typical)),
        debris=replace(emission.debris, rates=np.where(tags[:, None], rates, emission.debris.rates)),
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
        table[NEGATIVE] = (expected.contents.sum(axis=0) + 1) / (expected.cells + table.shape[1])
        expected = trainer.expect(Model(emission, model.contents, replace(model.prior, table=table))).expected
        emission = emission.refit_absent(expected.absent, emission.debris.rates[:, -1])
    return (fit.expected.log_likelihood - expected.log_likelihood) * expected.cells
