"""What a tag's count is without its cell: the background, and cross-talk from other tags.

The count of tag t in a droplet of log size s is negative binomial, with the mean

    m_t(s) = typical_t * exp(slope_t * s) + spill_t

Cross-talk means that one tag's cells carry another tag too, in proportion to their own, as from a
contaminated reagent. The counts that a tag gains so are its spill. They are computed from the droplet's other
counts and rounded to a level, and a tag at one level of spill is a channel. The model's tables have a row for
each channel, so a tag with no cross-talk has one.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln, ndtr

from scdemultiplex.models.arrays import TINY, Floats, Ints
from scdemultiplex.models.joint.grids import LOG_STEP, SHAPES

# A singlet's absent tags tell their own scatter from the droplet's size only if there are several. With few,
# the size would take all of the scatter, and unstained cells would then look stained. So each of two tags
# keeps half of its log count's variance, up to this. That falls as the square of the number of other tags.
TWO_TAG_SCATTER = 1 / 15
SLOPES = (0.5, 1.5)  # every background follows the size, or the size could stand in for one tag's signal


@dataclass(frozen=True)
class CrossTalk:
    """One hypothesis about the cross-talk, and its channels. Those of one tag are adjacent, lowest first."""

    ratios: Floats  # (tags, tags) the counts of the column's tag that come with each count of the row's
    backgrounds: Floats  # (tags,) rough ones, above which a tag's counts spill
    levels: Ints  # (tags,) the number of channels

    @cached_property
    def first_channels(self) -> Ints:
        """Shape (tags,): each tag's channel of no spill."""
        return np.cumsum(self.levels) - self.levels

    @cached_property
    def tags(self) -> Ints:
        """Shape (channels,): each channel's tag."""
        return np.repeat(np.arange(len(self.levels)), self.levels)

    @cached_property
    def spill(self) -> Floats:
        """Shape (channels,): the mean count that each channel adds. It undoes `_spill_levels`."""
        levels = np.arange(len(self.tags)) - self.first_channels[self.tags]
        spill: Floats = np.expm1(levels * LOG_STEP) * (self.backgrounds[self.tags] + 1)
        return spill

    def sum_by_tag(self, values: Floats) -> Floats:
        """Sum the first axis over each tag's channels."""
        return values if len(values) == len(self.levels) else np.add.reduceat(values, self.first_channels)

    def channels(self, counts: Ints) -> Ints:
        """The channel of each count: shape (tags, cells), or (tags, 1) with no cross-talk."""
        if not self.ratios.any():
            return self.first_channels[:, None]
        levels = _spill_levels(counts, self.ratios, self.backgrounds)
        return self.first_channels[:, None] + np.minimum(levels, self.levels[:, None] - 1)


def spill_into(counts: Ints, ratios: Floats, backgrounds: Floats) -> Floats:
    """Shape (tags, cells): the counts that each tag is expected to get from the others.

    A tag's excess over its background is its own stain plus spill, excess = own + ratios' own. That is
    solved for `own` first, since spill does not spill again.
    """
    excess = (counts - backgrounds[:, None]).clip(0)
    own = (np.linalg.inv(np.eye(len(ratios)) + ratios.T) @ excess).clip(0)
    # What is small beside the background and the spill is mostly their noise, and is shrunk to zero.
    noise = (backgrounds[:, None] + 1 + ratios.T @ own) / 2
    spill: Floats = ratios.T @ (own**3 / (own**2 + noise**2))
    return spill


def _spill_levels(counts: Ints, ratios: Floats, backgrounds: Floats) -> Ints:
    """Shape (tags, cells): by how many steps of the log scale the spill raises the background."""
    folds = spill_into(counts, ratios, backgrounds) / (backgrounds[:, None] + 1)
    return np.rint(np.log1p(folds) / LOG_STEP).astype(np.int32)


def tabulate_cross_talk(counts: Ints, ratios: Floats, backgrounds: Floats) -> CrossTalk:
    """The hypothesis of these ratios, with enough channels for these cells."""
    return CrossTalk(ratios, backgrounds, _spill_levels(counts, ratios, backgrounds).max(axis=1) + 1)


def can_unmix(ratios: Floats) -> bool:
    """Whether `spill_into` has a stable solution. It has none if tags trade about as much as they keep."""
    return bool(abs(np.linalg.eigvals(ratios)).max() ** 2 < 0.5)


@dataclass(frozen=True)
class Background:
    """The parameters of each tag's negative binomial. Each field has shape (tags,)."""

    typical: Floats  # the mean at size zero
    slopes: Floats  # of the log mean on the log size
    shapes: Floats  # the variance is mean + mean^2 / shape
    most_shapes: Floats  # the bound that TWO_TAG_SCATTER sets
    spill_scales: Floats  # a fitted factor on the rough ratios of the cross-talk into the tag
    spill_shapes: Floats

    @property
    def deviations(self) -> Floats:
        """The standard deviations at size zero."""
        deviations: Floats = np.sqrt(self.typical * (1 + self.typical / self.shapes))
        return deviations

    def spill(self, talk: CrossTalk) -> Floats:
        """Shape (channels,)."""
        return talk.spill * self.spill_scales[talk.tags]

    def means(self, sizes: Floats, talk: CrossTalk) -> Floats:
        """Shape (channels, sizes): m_t(s)."""
        own = self.typical[:, None] * np.exp(self.slopes[:, None] * sizes)
        return own[talk.tags] + self.spill(talk)[:, None]

    def channel_shapes(self, talk: CrossTalk) -> Floats:
        """Shape (channels,). Background and spill scatter independently, so their mean^2 / shape add up."""
        own, spill = self.typical[talk.tags], self.spill(talk)
        variance = own**2 / self.shapes[talk.tags] + spill**2 / self.spill_shapes[talk.tags]
        return (own + spill) ** 2 / variance


def first_background(cells: Floats, counts: Floats, sizes: Floats, talk: CrossTalk) -> Background:
    """A rough fit to the histograms `cells`, of shape (channels, sizes, bins), whose bins have `counts`.

    It uses the lower half of the counts, which debris does not reach, at usual sizes and with no spill.
    """
    cumulative = np.cumsum(np.exp(-(sizes**2)) @ cells[talk.first_channels], axis=1)
    low, median = (
        counts[(cumulative < share * cumulative[:, -1:]).sum(axis=1)] + 0.5 for share in ndtr([-1, 0])
    )
    log_variance = np.log(median / low) ** 2 - 1 / median  # beyond that of counting
    kept_variance = np.clip(log_variance / 2, TINY, TWO_TAG_SCATTER) / ((len(median) - 1) ** 2 or np.inf)
    ones = np.ones(len(median))
    middling_shapes = ones * np.sqrt(np.prod(SHAPES))
    most_shapes = 1 / np.maximum(kept_variance, 1 / SHAPES[1])
    return Background(median, ones, middling_shapes, most_shapes, ones, middling_shapes)


def fit_background(
    last: Background, cells: Floats, counts: Floats, sizes: Floats, talk: CrossTalk
) -> Background:
    """The M-step: one step uphill on the histograms `cells`, first for the means and then for the shapes."""
    n, sums, by_bin = cells.sum(axis=2), cells @ counts, cells.sum(axis=1)
    fit = _scoring_step(last, n, sums, sizes, talk)
    means = fit.means(sizes, talk)

    def log_likelihoods(trial: Background) -> Floats:
        """For each tag, the terms that depend on the shape k, summed over the cells:

        ln Gamma(x + k) - ln Gamma(k) + k ln k - (x + k) ln(m + k)
        """
        k = trial.channel_shapes(talk)[:, None]
        by_size = n * (k * np.log(k) - gammaln(k)) - (n * k + sums) * np.log(means + k)
        return talk.sum_by_tag((by_bin * gammaln(counts + k)).sum(axis=1) + by_size.sum(axis=1))

    def with_best(fit: Background, field: str, most: Floats | float) -> Background:
        """Each tag takes the likeliest of its present shape and four others nearby."""
        factors = np.exp(LOG_STEP * np.array([[0], [-1], [1], [-3], [3]]))
        trials = np.clip(getattr(fit, field) * factors, SHAPES[0], most)
        best = np.argmax([log_likelihoods(replace(fit, **{field: trial})) for trial in trials], axis=0)
        return replace(fit, **{field: best.choose(trials)})

    fit = with_best(fit, "shapes", last.most_shapes)
    return with_best(fit, "spill_shapes", SHAPES[1]) if talk.ratios.any() else fit


def _scoring_step(last: Background, n: Floats, sums: Floats, sizes: Floats, talk: CrossTalk) -> Background:
    """One step of Fisher scoring for each tag's ln typical, slope and ln spill_scale.

    `n` and `sums`, of shape (channels, sizes), are the cells and their summed counts. With d the derivatives
    of the mean m, and v the variance, the score is sum d (x - m) / v, and the information sum d d' / v.
    """
    means, spill = last.means(sizes, talk), last.spill(talk)[:, None]
    variances = means * (1 + means / last.channel_shapes(talk)[:, None])
    own = means - spill
    derivatives = np.stack([own, own * sizes, np.broadcast_to(spill, own.shape)], axis=1)
    score = talk.sum_by_tag((derivatives * ((sums - n * means) / variances)[:, None]).sum(axis=2))
    information = talk.sum_by_tag((derivatives * (n / variances)[:, None]) @ derivatives.transpose(0, 2, 1))
    # Priors of unit information hold a mean above zero, and the slope and the scale near 1.
    score += np.transpose([1 / (1 + last.typical), 1 - last.slopes, -np.log(last.spill_scales)])
    level, slope, scale = np.linalg.solve(information + np.eye(3), score[..., None])[..., 0].T.clip(-1, 1)
    return replace(
        last,
        typical=last.typical * np.exp(level),
        slopes=(last.slopes + slope).clip(*SLOPES),
        spill_scales=last.spill_scales * np.exp(scale),
    )
