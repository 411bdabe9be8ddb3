"""A verdict on each tag, in plain words."""

import math

import numpy as np

from scdemultiplex.calling.tag_levels import TagLevels
from scdemultiplex.calling.wells import WellFit
from scdemultiplex.core.errors import InputError, unclear_hashtags
from scdemultiplex.core.pool import DOUBLET, Pool
from scdemultiplex.core.result import Status, Summary, TagInWell
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.diagnosis import seldom_alone
from scdemultiplex.models.arrays import Ints
from scdemultiplex.models.evidence import NO_SIGNAL, PLAIN_FOLD, TagState
from scdemultiplex.models.published.cutoff import Cutoff

MANY_CELLS = 0.1  # of the well: more than debris reaches


def _why_absent(state: TagState, cutoff: Cutoff) -> str:
    if state == TagState.NO_COUNTS:
        return "It has no counts."
    if cutoff.distinct and cutoff.count > PLAIN_FOLD:
        return (
            "It is high in some cells, but not in place of another tag. It may be a protein, an echo of "
            "another tag, or part of a combination, which --samples takes as A+B."
        )
    return "Its counts are background: no group of cells carries it in place of another tag."


def _verdict(level: TagLevels, state: TagState, cutoff: Cutoff) -> tuple[Status, str]:
    if state in NO_SIGNAL:
        return "absent", _why_absent(state, cutoff)
    signal, fold = level.signal.median, level.fold
    if signal is None or fold is None:
        return "weak", "No cell carries it alone."
    if signal < PLAIN_FOLD:
        return "weak", f"Its cells have a median count of only {signal:.0f}."
    if fold < PLAIN_FOLD:
        return "weak", f"Its signal is only {np.floor(10 * fold) / 10} times its background."
    return "good", f"Its signal is {fold:,.0f} times its background, in {level.signal.cells:,} cells."


def _marks_cells_beside_others(fit: WellFit, tag: int) -> bool:
    """Whether a tag with no sample is plainly high in many cells, and no cross-talk explains it."""
    cutoff = fit.cutoffs[tag]
    unexplained = fit.joint.states[tag] in NO_SIGNAL and all(
        spill.target != tag for spill in fit.joint.spills
    )
    plain = cutoff.distinct and cutoff.count > PLAIN_FOLD
    return bool(unexplained and plain and (fit.well.counts[tag] > cutoff.count).mean() > MANY_CELLS)


def _doublets_with(fit: WellFit, tag: int, doublets: Ints) -> int:
    if _marks_cells_beside_others(fit, tag):
        return int((fit.well.counts[tag] > fit.cutoffs[tag].count).sum())
    if fit.decision:
        return int(fit.well.carries(tag)[fit.decision.pair[:, doublets]].any(axis=0).sum())
    return int((fit.well.counts[tag, doublets] > fit.cutoffs[tag].count).sum())


def _cells_by_call(calls: Ints, labels: int) -> Ints:
    return np.roll(np.bincount(calls - DOUBLET, minlength=labels + 2), DOUBLET)


def judge_tags(fit: WellFit, levels: list[TagLevels]) -> list[TagInWell]:
    """In the pool's order of tags. `fit` is by the tags alone."""
    well, free, judged = fit.well, fit.free_calls, []
    calls = fit.decision.calls if fit.decision else fit.calls
    called, found = (_cells_by_call(each, len(well.labels)) for each in (calls, free))
    doublets = np.flatnonzero(calls == DOUBLET)
    overruled = np.flatnonzero((calls != free) & (free != DOUBLET))
    for tag in np.argsort(well.columns):
        level, state, cutoff = levels[tag], fit.joint.states[tag], fit.cutoffs[tag]
        carries = well.carries(tag)
        status, reason = _verdict(level, state, cutoff)
        carried, above = carries[free[overruled]], well.counts[tag, overruled] > cutoff.count
        judged.append(
            TagInWell(
                well=well.number,
                status=status,
                reason=reason,
                cutoff=None if cutoff.value is None else round(cutoff.value, 6),
                cutoff_count=None if cutoff.value is None else math.floor(1000 * cutoff.count) / 1000,
                cutoff_chosen=cutoff.state == TagState.CHOSEN,
                clr_scale=round(cutoff.scale, 6),
                positive_cells=int(called[carries].sum()),
                model_cells=int(found[carries].sum()),
                cutoff_drops=int((carried & ~above).sum()),
                cutoff_adds=int((~carried & above).sum()),
                doublet_cells=_doublets_with(fit, tag, doublets),
                signal=level.signal.median,
                background=level.background.median,
                signal_over_background=None if level.fold is None else round(level.fold, 2),
                counting_noise=level.counting_noise,
            )
        )
    return judged


def require_signal(pool: Pool, wells: list[WellFit]) -> None:
    if all(state in NO_SIGNAL for fit in wells for state in fit.states):
        raise InputError(
            f"{pool.source} has no usable signal: no tag is high in some cells and low in the others. "
            "The staining may have failed, the features may not be hashtags (see --tags), or the file may "
            "hold too few cells, or a single sample that was already split. To call it anyway, set --cutoffs."
        )


def require_hashtags(pool: Pool, summary: Summary) -> None:
    """Refuse if a feature that was only guessed to be a hashtag does not behave as one."""
    if doubted := [name for name in seldom_alone(summary) if name in pool.guessed_tags]:
        raise unclear_hashtags(
            pool.source,
            pool.tags,
            f"these seldom mark a cell alone: {abridged_list(doubted, 40)}",
            "Name all the hashtags with --tags, or give a sample with two tags as A+B in --samples.",
        )
