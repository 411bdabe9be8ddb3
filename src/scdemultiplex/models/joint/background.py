"""A tag's background: negative binomial, with a mean that grows with the droplet's size."""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.models.arrays import Floats
from scdemultiplex.models.joint.grids import Grids

SHAPES = (0.5, 300.0)  # from wider than geometric to as narrow as the bins can show
# In a crowded pool a singlet lacks too few tags to tell their scatter from the size. Left free, the size
# takes all of it, and unstained cells then look stained.
CROWDED_SHAPE = 20.0
SLOPES = (0.0, 3.0)
PRIOR_COUNTS = 0.5  # keeps the mean of a tag with no background above zero
NEWTON_STEPS = 4


@dataclass(frozen=True)
class Background:
    means: Floats  # (tags, sizes)
    typical: Floats  # (tags,) the mean at size zero
    shapes: Floats  # (tags,)

    @property
    def deviations(self) -> Floats:
        """Shape (tags,): the standard deviation at size zero."""
        deviations: Floats = np.sqrt(self.typical * (1 + self.typical / self.shapes))
        return deviations


def fit_background(cells: Floats, grids: Grids, shapes: Floats | None, crowded: bool) -> Background:
    """Fit the histograms `cells`, of shape (tags, sizes, bins). `shapes` are the last round's."""
    x, g = grids.counts, grids.sizes
    n = cells.sum(axis=2) + 1 / len(g)
    sums, squares = cells @ x + PRIOR_COUNTS / len(g), cells @ (x * x)
    shape = np.full((len(n), 1), SHAPES[1]) if shapes is None else shapes[:, None]
    slope = np.ones_like(shape)
    level = np.log(sums.sum(axis=1) / (n @ np.exp(g)))[:, None]
    for _ in range(NEWTON_STEPS):
        means = np.exp(level + slope * g)
        damping = 1 / (1 + means / shape)
        score, information = (sums - n * means) * damping, n * means * damping
        total = information.sum(axis=1, keepdims=True)
        centre = (information * g).sum(axis=1, keepdims=True) / total
        # One count's worth of pull towards a slope of 1, for tags whose counts cannot tell.
        step = ((score * (g - centre)).sum(axis=1, keepdims=True) + 1 - slope) / (
            (information * (g - centre) ** 2).sum(axis=1, keepdims=True) + 1
        )
        step = (slope + step.clip(-0.5, 0.5)).clip(*SLOPES) - slope
        slope = slope + step
        level = level + (score.sum(axis=1, keepdims=True) / total).clip(-1, 1) - step * centre
    means = np.exp(level + slope * g)
    # The method of moments, with each size weighted by how closely it tells the excess variance.
    excess = squares - 2 * means * sums + n * means * means - sums
    weights = 1 / (1 + means / shape) ** 2
    dispersion = (weights * excess).sum(axis=1) / (weights * n * means * means).sum(axis=1)
    narrowest = CROWDED_SHAPE if crowded else SHAPES[1]
    return Background(means, np.exp(level[:, 0]), 1 / dispersion.clip(1 / narrowest, 1 / SHAPES[0]))
