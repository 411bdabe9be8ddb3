"""Read off a fit which tags spill into others, and which mark one sample together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scdemultiplex.core.pool import NEGATIVE
from scdemultiplex.models.arrays import Labels
from scdemultiplex.models.evidence import TRACE
from scdemultiplex.models.joint.em import Fit


@dataclass(frozen=True)
class Spill:
    """Cross-talk from one tag into another."""

    source: int
    target: int
    ratio: float  # of the target's counts to the source's
    strength: float | None  # as a share of the target's own signal, if it has one


def spills_of(fit: Fit, tags: list[int]) -> list[Spill]:
    """`tags` has the well's tag for each of the fit's."""
    emission = fit.model.emission
    ratios, signals = emission.talk.ratios * emission.background.spill_scales, emission.signal.typical
    return [
        Spill(
            tags[a],
            tags[b],
            float(ratios[a, b]),
            float(ratios[a, b] * signals[a] / signals[b]) if emission.used[b] else None,
        )
        for a, b in np.argwhere(ratios * emission.used[:, None])
    ]


def marks_of(fit: Fit) -> list[list[int]]:
    """For each of the model's labels, its tags, and then the unused tags that it plainly brings along."""
    emission = fit.model.emission
    signals = emission.signal.typical
    brought = emission.talk.ratios * emission.background.spill_scales * (signals * emission.used)[:, None]
    plain = ~emission.used & (brought.max(axis=0) > TRACE * np.median(signals[emission.used]))
    return [
        [*label, *np.flatnonzero(plain & np.isin(brought.argmax(axis=0), label)).tolist()]
        for label in fit.model.contents.labels
    ]


def label_for(marks: list[int], labels: Labels, declared: Sequence[bool]) -> tuple[int, list[int]]:
    """The well's label for cells with these tags. If none has them all, also the tags, its own first."""
    if (whole := tuple(sorted(marks))) in labels:
        return list(labels).index(whole), []
    within = [index for index, label in enumerate(labels) if set(label) <= set(marks)]
    if not within:
        return NEGATIVE, []
    index = min(within, key=lambda index: (not declared[index], marks.index(labels[index][0])))
    return index, list(dict.fromkeys([*labels[index], *marks]))
