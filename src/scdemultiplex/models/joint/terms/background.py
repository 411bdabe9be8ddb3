"""A tag's background: negative binomial, with a mean that grows with the droplet's size, plus any spill."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, ndtr

from scdemultiplex.models.arrays import TINY, Floats
from scdemultiplex.models.joint.grids import LOG_STEP, SHAPES
from scdemultiplex.models.joint.terms.cross_talk import Channels

# A singlet's absent tags tell their scatter from the droplet's size only if there are several. With few, the
# size would take all of it, and unstained cells would then look stained. So one of two tags keeps half of
# its log count's variance, up to this. What it keeps falls as the square of the number of other tags.
TWO_TAG_SCATTER = 1 / 15
SLOPES = (0.5, 1.5)  # on the size: all backgrounds follow it, or it could stand in for one tag's signal


@dataclass(frozen=True)
class Background:
    """Each field has shape (tags,)."""

    typical: Floats  # the mean at size zero
    slopes: Floats
    shapes: Floats
    most_shapes: Floats
    spill_scales: Floats  # corrects the ratios of the cross-talk into the tag
    spill_shapes: Floats

    @property
    def deviations(self) -> Floats:
        """At size zero."""
        deviations: Floats = np.sqrt(self.typical * (1 + self.typical / self.shapes))
        return deviations

    def spill(self, talk: Channels) -> Floats:
        """Shape (channels,)."""
        return talk.spill * self.spill_scales[talk.tags]

    def means(self, sizes: Floats, talk: Channels) -> Floats:
        """Shape (channels, sizes)."""
        own = self.typical[:, None] * np.exp(self.slopes[:, None] * sizes)
        return own[talk.tags] + self.spill(talk)[:, None]

    def channel_shapes(self, talk: Channels) -> Floats:
        """Shape (channels,): the background and the spill scatter independently."""
        own, spill = self.typical[talk.tags], self.spill(talk)
        return (own + spill) ** 2 / (
            own**2 / self.shapes[talk.tags] + spill**2 / self.spill_shapes[talk.tags]
        )


def first_background(cells: Floats, counts: Floats, sizes: Floats, talk: Channels) -> Background:
    """A rough one, from the lower half of the histograms `cells`, at usual sizes and with no spill."""
    reached = np.cumsum(np.exp(-(sizes**2)) @ cells[talk.firsts], axis=1)
    low, typical = (counts[(reached < share * reached[:, -1:]).sum(axis=1)] + 0.5 for share in ndtr([-1, 0]))
    scatter = np.log(typical / low) ** 2 - 1 / typical  # of the log count, beyond that of counting
    own = np.clip(scatter / 2, TINY, TWO_TAG_SCATTER) / ((len(reached) - 1) ** 2 or np.inf)
    ones = np.ones(len(reached))
    shapes = ones * np.sqrt(np.prod(SHAPES))
    return Background(typical, ones, shapes, 1 / np.maximum(own, 1 / SHAPES[1]), ones, shapes)


def fit_background(
    last: Background, cells: Floats, counts: Floats, sizes: Floats, talk: Channels
) -> Background:
    """One step uphill on the histograms `cells`, of shape (channels, sizes, bins)."""
    n, sums = cells.sum(axis=2), cells @ counts
    fit = _scoring_step(last, n, sums, sizes, talk)
    means, by_bin = fit.means(sizes, talk), cells.sum(axis=1)

    def likelihood(trial: Background) -> Floats:
        shapes = trial.channel_shapes(talk)[:, None]
        by_size = n * (shapes * np.log(shapes) - gammaln(shapes)) - (n * shapes + sums) * np.log(
            means + shapes
        )
        return talk.by_tag((by_bin * gammaln(counts + shapes)).sum(axis=1) + by_size.sum(axis=1))

    limits: dict[str, tuple[float, float | Floats]] = {
        "shapes": (SHAPES[0], last.most_shapes),
        "spill_shapes": SHAPES,
    }
    for name in list(limits)[: 1 + talk.ratios.any()]:
        trials = np.clip(
            getattr(fit, name) * np.exp(LOG_STEP * np.array([[0], [-1], [1], [-3], [3]])), *limits[name]
        )
        best = np.argmax([likelihood(replace(fit, **{name: trial})) for trial in trials], axis=0)
        fit = replace(fit, **{name: trials[best, np.arange(len(best))]})
    return fit


def _scoring_step(last: Background, n: Floats, sums: Floats, sizes: Floats, talk: Channels) -> Background:
    """Fisher's scoring of the level, the slope and the spill's scale."""
    means, spill = last.means(sizes, talk), last.spill(talk)[:, None]
    variances = means * (1 + means / last.channel_shapes(talk)[:, None])
    own = means - spill
    changes = np.stack([own, own * sizes, np.broadcast_to(spill, own.shape)], axis=1)
    score = talk.by_tag((changes * ((sums - n * means) / variances)[:, None]).sum(axis=2))
    information = talk.by_tag((changes * (n / variances)[:, None]) @ changes.transpose(0, 2, 1))
    # The priors hold a mean above zero, and the slope and the scale near 1.
    score += np.transpose([1 / (1 + last.typical), 1 - last.slopes, -np.log(last.spill_scales)])
    level, slope, scale = np.linalg.solve(information + np.eye(3), score[..., None])[..., 0].T.clip(-1, 1)
    return replace(
        last,
        typical=last.typical * np.exp(level),
        slopes=(last.slopes + slope).clip(*SLOPES),
        spill_scales=last.spill_scales * np.exp(scale),
    )
