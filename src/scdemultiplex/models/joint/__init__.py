"""Stage 3: one generative model of all tags, which gives each call a probability. See docs/method.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scdemultiplex.core.pool import NEGATIVE
from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels
from scdemultiplex.models.evidence import PLAIN_FOLD, TRACE, TagState
from scdemultiplex.models.joint.all_cells import chances_of_cells
from scdemultiplex.models.joint.grids import CountGrid
from scdemultiplex.models.joint.initialise import LEAST_EXCESS
from scdemultiplex.models.joint.paired_tags import Spill, label_for, marks_of, spills_of
from scdemultiplex.models.joint.search import SearchResult, best_fit
from scdemultiplex.models.joint.self_check import Departure
from scdemultiplex.models.joint.tag_use import objective
from scdemultiplex.models.posterior import Posterior


@dataclass(frozen=True)
class Joint:
    chances: Posterior  # the tags' plain probabilities, and the share of hidden doublets
    states: list[TagState]  # for each tag
    edges: Ints  # (bins + 1,)
    expected: Floats  # (tags, 2, bins) cells without each tag, and with it; zeros if it was not fitted
    doublets: float | None = None  # the expected number, with those of one label that no tag shows
    rounds: int = 0
    converged: bool = True
    objective: float | None = None
    starts: list[float] = field(default_factory=list)  # the objective that each trial reached
    spills: list[Spill] = field(default_factory=list)
    paired: list[list[int]] = field(default_factory=list)  # tags that mark one sample, which the first names
    departures: list[Departure] = field(default_factory=list)  # in the well's labels and tags


def _tags_to_fit(counts: Ints) -> list[int]:
    """All but those with a few stray counts, which mark no cell and tell no size. A panel may have dozens."""
    stray = np.clip(TRACE * np.median(counts.max(axis=0)), LEAST_EXCESS, PLAIN_FOLD**2)
    highest = counts.max(axis=1)
    return np.flatnonzero(
        (highest >= stray) | (highest >= LEAST_EXCESS) & (counts.mean(axis=1) > 0.1)
    ).tolist()


def fit_joint(
    counts: Ints,
    labels: Labels,
    *,
    declared: Sequence[bool],
    known: Bools | None,
    workers: Workers,
    advance: Callable[[float], None],
) -> Joint:
    """Fit counts of shape (tags, cells), and give every cell its probabilities.

    `declared` says which labels the user named. `known`, in the shape of `counts`, holds the tags of another
    tool's singlets, as one more start.
    """
    grid = CountGrid(int(counts.max()))
    tags = _tags_to_fit(counts)
    fitted = counts if len(tags) == len(counts) else counts[tags]
    whole = [tuple(map(tags.index, label)) for label in labels if set(label) <= set(tags)]
    # A cell with part of a combination gets a content of its own, so that it is not forced into a sample.
    parts = [(row,) for row in range(len(tags)) if (row,) not in whole]
    found = (
        best_fit(fitted, whole + parts, grid, None if known is None else known[tags], workers)
        if tags
        else SearchResult(None, [], [])
    )
    fit, starts = found.fit, found.reached
    marks = [[tags[row] for row in rows] for rows in marks_of(fit)] if fit else []
    shown = {tag for each in marks for tag in each}
    states = [
        TagState.SIGNAL if tag in shown else TagState.NOISE if row.any() else TagState.NO_COUNTS
        for tag, row in enumerate(counts)
    ]
    expected, cells = np.zeros((len(counts), 2, len(grid.counts))), counts.shape[1]
    if fit is None:
        contents = np.zeros((len(labels) + 2, cells), dtype=np.float32)
        contents[NEGATIVE] = 1
        nothing = Posterior(
            contents, np.full((2, cells), NEGATIVE, dtype=np.int32), np.zeros(cells, dtype=bool)
        )
        return Joint(nothing, states, grid.edges, expected, starts=starts)

    expected[tags] = fit.curves * cells
    named, paired = zip(*(label_for(each, labels, declared) for each in marks), strict=True)
    chances = chances_of_cells(fit.model, fitted, named, len(labels), workers, advance)
    visible = fit.model.prior.visible
    seen, negatives = chances.contents[-2:].sum(axis=1, dtype=float)
    doublets = seen + fit.model.prior.hidden * (cells - seen - negatives)
    return Joint(
        chances,
        states,
        grid.edges,
        expected,
        doublets=min(float(doublets) / visible, cells) if visible else None,
        rounds=fit.rounds,
        converged=fit.converged,
        objective=objective(fit),
        starts=starts,
        spills=spills_of(fit, tags),
        paired=list(filter(None, paired)),
        departures=[
            replace(
                each,
                labels=tuple(named[label] for label in each.labels if named[label] != NEGATIVE),
                tags=tuple(tags[row] for row in each.tags),
            )
            for each in found.departures
            if named[each.labels[0]] != NEGATIVE
        ],
    )
