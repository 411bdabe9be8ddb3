"""How well a well's fit describes its cells: the summary's `joint`, and each tag's fitted histogram."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from scdemultiplex.calling.wells import WellFit
from scdemultiplex.core.clr import to_clr
from scdemultiplex.core.misfit import FOREIGN_SHARE, Misfit, stands_out
from scdemultiplex.core.pool import NEGATIVE, Pool
from scdemultiplex.core.result import CrossTalk, JointSummary, TagCurve, WellSummary
from scdemultiplex.models.arrays import Floats, Ints, bin_edges, bin_of
from scdemultiplex.models.decision import probability_right
from scdemultiplex.models.evidence import TagState
from scdemultiplex.models.published.cutoff import Cutoff

HISTOGRAM_RATIO = 1.12  # of a bin's upper edge to its lower one, under the published methods


def describe_fit(pool: Pool, fit: WellFit) -> JointSummary:
    """`fit` holds the final calls."""
    joint, names = fit.joint, [pool.tags[column] for column in fit.well.columns]
    cross_talk = [
        CrossTalk(
            tag=names[spill.source],
            carries=names[spill.target],
            ratio=round(spill.ratio, 4),
            strength=spill.strength and round(spill.strength, 4),
        )
        for spill in joint.spills
    ]
    return JointSummary(
        converged=joint.converged,
        iterations=joint.rounds,
        objective=joint.objective and round(joint.objective, 4),
        starts=[round(reached, 4) for reached in joint.starts],
        negatives=int((fit.free_calls == NEGATIVE).sum()),
        cross_talk=sorted(cross_talk, key=lambda talk: -(talk["strength"] or talk["ratio"])),
        paired_tags=[[names[tag] for tag in tags] for tags in joint.paired],
        misfits=list(_harmful_misfits(pool, fit, names)),
        count_unit=joint.count_unit,
        doublets_removed=joint.doublets_removed,
        large_samples=[pool.labels[index].sample for index in fit.well.pool_labels[joint.blind]],
    )


def _harmful_misfits(pool: Pool, fit: WellFit, tag_names: list[str]) -> Iterator[Misfit]:
    """The self-check's departures that could cost a list over FOREIGN_SHARE of its purity, or of its cells.

    The cost is what the list's purity would lose if all the cells that stand out were wrong, by the final
    calls. Where a list has two groups, either may be the right one, so the cost is that of the smaller.
    A frequent pair costs cells and no purity, since its droplets are in no list.
    """
    reported = set()
    for departure in fit.joint.departures:
        kind, labels = departure.kind, departure.labels
        listed = fit.calls == labels[0]
        if not listed.any() or (kind, labels) in reported:
            continue
        right = probability_right(fit.posterior, fit.well.samples, fit.calls)[listed]
        in_doubt = stands_out(kind, fit.well.counts[departure.tags[-1], listed], departure.count)
        cost = (right * in_doubt).mean()
        if kind != "stray_tag":
            cost = min(cost, right.mean() - cost)
        if cost > FOREIGN_SHARE or kind == "frequent_pair":
            reported.add((kind, labels))
            yield Misfit(
                kind=kind,
                samples=list(
                    dict.fromkeys(pool.labels[fit.well.pool_labels[label]].sample for label in labels)
                ),
                tags=[tag_names[tag] for tag in departure.tags],
                share=round(float(departure.share if kind == "frequent_pair" else in_doubt.mean()), 4),
                count=int(departure.count),
                model_purity=round(float(right.mean()), 4),
            )


def samples_without_purity(pool: Pool, wells: list[WellSummary]) -> set[str]:
    """The samples whose purity cannot be estimated. `poor_fit` and `few_doublets` tell the user why."""
    # Doublets that tags miss are estimated from those that they show.
    without_doublets = {well["well"] for well in wells if well["joint"]["doublets_removed"]}
    return {label.sample for label in pool.labels if label.well in without_doublets} | {
        misfit["samples"][0]
        for well in wells
        for misfit in well["joint"]["misfits"]
        if misfit["kind"] != "frequent_pair"
    }


def tag_curves(pool: Pool, fit: WellFit) -> Iterator[TagCurve]:
    """Each tag's histogram, with what the final method's fit expects of it, in the pool's order of tags."""
    for tag in np.argsort(fit.well.columns):
        counts = fit.well.counts[tag]
        edges = fit.joint.edges if fit.decision else bin_edges(int(counts.max()), HISTOGRAM_RATIO)
        observed = np.bincount(bin_of(counts, edges))
        edges = edges[: len(observed) + 1]
        if fit.decision:
            background, signal = fit.joint.expected[tag, :, : len(observed)]
        else:
            background, signal = _mixture_curves(fit.cutoffs[tag], edges, observed)
        yield TagCurve(pool.tags[fit.well.columns[tag]], fit.well.number, edges, observed, background, signal)


def _mixture_curves(cutoff: Cutoff, edges: Ints, observed: Ints) -> Floats:
    """Shape (2, bins): the cells that the cutoff stage's two Gaussians put in each bin."""
    expected = np.zeros((2, len(observed)))
    if (mixture := cutoff.mixture) is None:
        return expected
    upper_edges = to_clr(edges[1:] - 0.5, cutoff.scale)
    cumulative = ndtr((upper_edges - mixture.means[:, None]) / mixture.deviations[:, None])
    expected[:, 1:] = np.diff(cumulative) * mixture.shares[:, None] * observed[1:].sum()
    if cutoff.state in (
        TagState.NOISE,
        TagState.NO_BACKGROUND,
    ):  # one population: all background, or all signal
        expected = np.outer([cutoff.value is None, cutoff.value is not None], expected.sum(axis=0))
    expected[0, 0] = observed[0]  # the mixture leaves the zeros out, and they are background by definition
    return expected
