"""Each tag's histogram, with what the final method's fit expects of it."""

import numpy as np
from scipy.special import ndtr

from scdemultiplex.calling.wells import WellFit
from scdemultiplex.core.clr import to_clr
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.result import TagCurve
from scdemultiplex.models.arrays import Floats, Ints, bin_edges, bin_of
from scdemultiplex.models.evidence import TagState
from scdemultiplex.models.published.cutoff import Cutoff

HISTOGRAM_RATIO = 1.12


def _mixture_curves(cutoff: Cutoff, edges: Ints, observed: Ints) -> Floats:
    """Shape (2, bins). The mixture leaves the zeros out, and they are background by definition."""
    expected = np.zeros((2, len(observed)))
    if (fit := cutoff.mixture) is None:
        return expected
    clr = to_clr(edges[1:] - 0.5, cutoff.scale)
    below = ndtr((clr - fit.means[:, None]) / fit.deviations[:, None])
    expected[:, 1:] = np.diff(below) * fit.shares[:, None] * observed[1:].sum()
    if cutoff.state in (TagState.NOISE, TagState.NO_BACKGROUND):
        expected = expected.sum(axis=0) * np.array([[cutoff.value is None], [cutoff.value is not None]])
    expected[0, 0] = observed[0]
    return expected


def tag_curves(pool: Pool, fit: WellFit) -> list[TagCurve]:
    curves = []
    for tag in np.argsort(fit.well.columns):
        counts = fit.well.counts[tag]
        edges = fit.joint.edges if fit.decision else bin_edges(int(counts.max()), HISTOGRAM_RATIO)
        edges = edges[: np.searchsorted(edges, counts.max(), side="right") + 1]
        observed = np.bincount(bin_of(counts, edges), minlength=len(edges) - 1)
        if fit.decision:
            background, signal = fit.joint.expected[tag, :, : len(observed)]
        else:
            background, signal = _mixture_curves(fit.cutoffs[tag], edges, observed)
        name = pool.tags[fit.well.columns[tag]]
        curves.append(TagCurve(name, fit.well.number, edges, observed, background, signal))
    return curves
