"""How well each tag stained: its counts in its own cells and in the others, and a verdict in plain words.

The levels sort the cells by the joint model's own calls, so no method or setting changes them.
"""

import math
from dataclasses import dataclass

import numpy as np

from scdemultiplex.calling.wells import WellFit
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import DOUBLET, NEGATIVE, Pool
from scdemultiplex.core.result import Status, TagInWell, Untagged
from scdemultiplex.models.arrays import Ints, quantile, tally
from scdemultiplex.models.evidence import NO_SIGNAL, PLAIN_FOLD, TagState
from scdemultiplex.models.published.cutoff import Cutoff

FAINT_FOLD = 3  # times its background: a cell whose tag stands no higher was nearly missed
BULK = 0.99  # of the cells: the rest, such as clumps of antibody, would rule a mean or a variance
MANY_CELLS = 0.1  # of the well: more than debris reaches


class Level:
    """One tag's counts in some cells. The mean and the variance are 0 if there are none."""

    def __init__(self, counts: Ints) -> None:
        self.cells, self.mean, self.variance = len(counts), 0.0, 0.0
        self.median: float | None = None
        if self.cells:
            values, cells = tally(counts)
            self.median = quantile(values, cells, 0.5)
            capped = np.minimum(values, max(quantile(values, cells, BULK), 1))
            self.mean = float(cells @ capped / self.cells)
            self.variance = float(cells @ (capped - self.mean) ** 2 / self.cells)


@dataclass(frozen=True)
class TagLevels:
    signal: Level  # in the singlets that carry the tag
    others: Level  # in the singlets that lack it
    untagged: Level  # in the negatives
    background: Level  # in both of those
    fold: float | None  # the signal's median over the background's
    faint_singlets: int  # those that carry it, at no more than FAINT_FOLD

    @property
    def counting_noise(self) -> float | None:
        """The share of the scatter of signal and background that is due to counting, and so to depth.

        Counting alone gives a variance equal to the mean. Both are measured against the squared mean.
        """
        if not self.signal.cells:
            return None
        levels = [level for level in (self.signal, self.background) if level.mean]
        noise = sum(1 / level.mean for level in levels)
        scatter = sum(level.variance / level.mean**2 for level in levels)
        return round(noise / scatter, 2) if scatter > noise else 1.0


def tag_levels(fit: WellFit) -> list[TagLevels]:
    """In the well's order of tags. Tags that mark one sample together share its cells."""
    well, first_of_pair = fit.well, {tag: tags[0] for tags in fit.joint.paired for tag in tags}
    singlets, negatives = np.flatnonzero(fit.free_calls >= 0), np.flatnonzero(fit.free_calls == NEGATIVE)
    labels, levels = fit.free_calls[singlets].astype(np.intp), []
    for tag, row in enumerate(well.counts):
        counts, carries = row.take(singlets), well.carries(first_of_pair.get(tag, tag)).take(labels)
        own, others, untagged = counts[carries], counts[~carries], row.take(negatives)
        signal, background = Level(own), Level(np.append(others, untagged))
        floor = max(background.median or 0, fit.joint.count_unit)  # one molecule at least
        faint = int((own <= FAINT_FOLD * floor).sum())
        fold = signal.median and signal.median / floor
        levels.append(TagLevels(signal, Level(others), Level(untagged), background, fold, faint))
    return levels


def describe_untagged(levels: list[TagLevels]) -> Untagged:
    measured = [level for level in levels if level.others.cells and level.untagged.cells]
    in_cells = sum(level.others.mean for level in measured)
    in_untagged = sum(level.untagged.mean for level in measured)
    return Untagged(
        faint_singlets=sum(level.faint_singlets for level in levels),
        background=round(in_untagged / in_cells, 2) if in_cells >= 1 else None,
    )


def judge_tags(fit: WellFit, levels: list[TagLevels]) -> list[TagInWell]:
    """Each tag's entry in the summary, in the pool's order of tags. `fit` is by the tags alone."""
    well, model_calls, judged = fit.well, fit.free_calls, []
    calls = fit.decision.calls if fit.decision else fit.calls
    called, by_model = (
        np.bincount(each[each >= 0], minlength=len(well.labels) + 2) for each in (calls, model_calls)
    )
    doublets = np.flatnonzero(calls == DOUBLET)
    # The cells that a cutoff or a published method calls otherwise than the model.
    overruled = np.flatnonzero((calls != model_calls) & (model_calls != DOUBLET))
    for tag in np.argsort(well.columns):
        level, cutoff, carries = levels[tag], fit.cutoffs[tag], well.carries(tag)
        status, reason = _verdict(level, fit.joint.states[tag], cutoff)
        model_gave_it, above = carries[model_calls[overruled]], well.counts[tag, overruled] > cutoff.count
        judged.append(
            TagInWell(
                well=well.number,
                status=status,
                reason=reason,
                cutoff=cutoff.value and round(cutoff.value, 6),
                cutoff_count=None if cutoff.value is None else math.floor(1000 * cutoff.count) / 1000,
                cutoff_chosen=cutoff.state == TagState.CHOSEN,
                clr_scale=round(cutoff.scale, 6),
                positive_cells=int(called[carries].sum()),
                model_cells=int(by_model[carries].sum()),
                cutoff_drops=int((model_gave_it & ~above).sum()),
                cutoff_adds=int((~model_gave_it & above).sum()),
                doublet_cells=_cells_beside_others(fit, tag, doublets),
                signal=level.signal.median,
                background=level.background.median,
                signal_over_background=level.fold and round(level.fold, 2),
                counting_noise=level.counting_noise,
            )
        )
    return judged


def _is_plainly_high(cutoff: Cutoff) -> bool:
    """Whether the tag by itself has a group of cells that stands well apart."""
    return cutoff.distinct and cutoff.count > PLAIN_FOLD


def _verdict(level: TagLevels, state: TagState, cutoff: Cutoff) -> tuple[Status, str]:
    if state == TagState.NO_COUNTS:
        return "absent", "It has no counts."
    if state == TagState.NOISE and _is_plainly_high(cutoff):
        return "absent", (
            "It is high in some cells, but not in place of another tag. It may be a protein, an echo of "
            "another tag, or part of a combination, which --samples takes as A+B."
        )
    if state == TagState.NOISE:
        return "absent", "Its counts are background: no group of cells carries it in place of another tag."
    signal, fold = level.signal.median, level.fold
    if signal is None or fold is None:
        return "weak", "No cell carries it alone."
    if signal < PLAIN_FOLD:
        return "weak", f"Its cells have a median count of only {signal:.0f}."
    if fold < PLAIN_FOLD:
        return "weak", f"Its signal is only {np.floor(10 * fold) / 10} times its background."
    return "good", f"Its signal is {fold:,.0f} times its background, in {level.signal.cells:,} cells."


def _cells_beside_others(fit: WellFit, tag: int, doublets: Ints) -> int:
    """The cells that carry the tag beside another: those of the `doublets` that show it.

    The model makes no doublets of a tag that marks no sample, such as a protein. If no cross-talk explains
    such a tag, and it is plainly high in many cells, all of those count.
    """
    above = fit.well.counts[tag] > fit.cutoffs[tag].count
    unexplained = fit.joint.states[tag] in NO_SIGNAL and all(
        spill.target != tag for spill in fit.joint.spills
    )
    if unexplained and _is_plainly_high(fit.cutoffs[tag]) and above.mean() > MANY_CELLS:
        return int(above.sum())
    shown = (
        fit.well.carries(tag)[fit.decision.pair[:, doublets]].any(axis=0) if fit.decision else above[doublets]
    )
    return int(shown.sum())


def require_signal(pool: Pool, wells: list[WellFit]) -> None:
    if all(state in NO_SIGNAL for fit in wells for state in fit.states):
        raise InputError(
            f"{pool.source} has no usable signal: no tag is high in some cells and low in the others. "
            "The staining may have failed, the features may not be hashtags (see --tags), or the file may "
            "hold too few cells, or a single sample that was already split. To call it anyway, set "
            "--cutoffs. If the samples are different people, --genetics tells them apart without tags."
        )
