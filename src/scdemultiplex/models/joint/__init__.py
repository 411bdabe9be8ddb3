"""Stage 3: one generative model of all tags, which gives each call a probability. See docs/method.md.

A droplet has a hidden content z (one sample's cell, two, or none) and a hidden log size s. Given those, its
tags' counts are independent. To read the model, go in this order:

    background, amounts, emission    f0 and f1, a count's distribution without and with the tag's cell
    prior                            P(z, s)
    likelihood                       the posterior of z and s, which is the E-step
    initialise, em                   one fit
    tag_use, search, self_check      the choice among fits, and what the best one still does not explain

Counts have shape (tags, cells). The model has tags and labels of its own: it leaves out tags with next to no
counts, and may merge or drop labels. This file translates from the well's, and back.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels, top_two
from scdemultiplex.models.evidence import PLAIN_FOLD, TRACE, TagState
from scdemultiplex.models.joint.em import FITTED_CELLS, choose_cells, strata
from scdemultiplex.models.joint.grids import CountGrid, count_unit
from scdemultiplex.models.joint.initialise import LEAST_EXCESS
from scdemultiplex.models.joint.likelihood import CellBlock, Model, block_slices, e_step
from scdemultiplex.models.joint.search import best_fit
from scdemultiplex.models.joint.self_check import Departure, SelfCheck
from scdemultiplex.models.joint.tag_use import objective
from scdemultiplex.models.posterior import Posterior

# The fewest doublets that a whole capture has. 10x's lowest rate is 0.4% for each 1,000 cells. A larger
# table may be several captures, so the rate stops growing, and in the smallest some cells stick together.
DOUBLETS_PER_CELL = 4e-6
DOUBLET_RATES = (0.01, 0.04)
FEW_DOUBLETS = 0.2  # of those: a well with fewer has had its doublets removed


@dataclass(frozen=True)
class Spill:
    """Cross-talk from one tag into another."""

    source: int
    target: int
    ratio: float  # of the target's counts to the source's
    strength: float | None  # as a share of the target's own signal, if it has one


@dataclass(frozen=True)
class Joint:
    """A well's fit, in the well's own tags, labels and counts."""

    posterior: Posterior  # by the tags alone
    states: list[TagState]  # for each tag
    edges: Ints  # (bins + 1,) of counts
    expected: Floats  # (tags, 2, bins) cells without each tag, and with it; zeros if it was not fitted
    starts: list[float]  # the objective that each trial reached
    # The expected droplets with two stained cells, of whatever labels. None if the tags cannot tell.
    stained_doublets: float | None = None
    doublets_removed: bool = False  # far fewer show than any capture has
    count_unit: int = 1  # the counts that weigh as one molecule: more than 1 in a table of reads
    rounds: int = 0
    converged: bool = True
    objective: float | None = None
    spills: list[Spill] = field(default_factory=list)
    paired: list[list[int]] = field(default_factory=list)  # tags that mark one sample, which the first names
    departures: list[Departure] = field(default_factory=list)
    blind: list[int] = field(default_factory=list)  # labels whose background would hide most second cells
    doublets: float | None = None  # `stained_doublets`, and those with an unstained cell


def fit_joint(
    counts: Ints,
    labels: Labels,
    *,
    declared: Sequence[bool],
    known: Bools | None,
    workers: Workers,
    advance: Callable[[float], None],
) -> Joint:
    """Fit a well, and give every cell its posterior.

    `declared` says which labels the user named. `known`, in the shape of `counts`, holds the tags of another
    tool's singlets, as one more start.
    """
    tags, cells = _tags_to_fit(counts), counts.shape[1]
    fitted = counts if len(tags) == len(counts) else counts[tags]
    starts: list[float] = []
    check, unit = None, 1
    if tags:
        groups = strata(fitted)
        if (unit := count_unit(choose_cells(fitted, groups, FITTED_CELLS).counts)) > 1:
            fitted = (fitted + unit // 2) // unit
    grid = CountGrid(int(counts.max(initial=0)) // unit)
    if tags:
        whole = [tuple(map(tags.index, label)) for label in labels if set(label) <= set(tags)]
        # Part of a combination is a label of its own, so that such a cell is not forced into a sample.
        parts = [(tag,) for tag in range(len(tags)) if (tag,) not in whole]
        known = None if known is None else known[tags]
        check, starts = best_fit(fitted, groups, whole + parts, grid, known, workers)

    edges = (grid.edges * unit - unit // 2).clip(0)
    expected = np.zeros((len(counts), 2, len(grid.counts)))
    states = [TagState.NOISE if row.any() else TagState.NO_COUNTS for row in counts]
    if check is None:
        contents = np.zeros((len(labels) + 2, cells), dtype=np.float32)
        contents[NEGATIVE] = 1
        all_negative = Posterior(
            contents, np.full((2, cells), NEGATIVE, dtype=np.int32), np.zeros(cells, bool)
        )
        return Joint(all_negative, states, edges, expected, starts)

    fit, prior = check.fit, check.fit.model.prior
    expected[tags] = fit.curves * cells
    spills, marks = _spills_and_marks(fit.model, tags)
    for tag in set().union(*marks):
        states[tag] = TagState.SIGNAL
    well_labels, paired = zip(*(_well_label(each, labels, declared) for each in marks), strict=True)
    posterior = _posterior(check, fitted, well_labels, len(labels), workers, advance)

    seen, negatives = posterior.contents[DOUBLET:].sum(axis=1, dtype=float).tolist()
    stained = cells - negatives
    hidden = prior.hidden * (stained - seen)
    fewest = stained * prior.visible * np.clip(DOUBLETS_PER_CELL * stained, *DOUBLET_RATES)
    # Clumps are called Doublet but say nothing of the loading, so the prior's doublets are taken. A well
    # counts as having one at least, or a small one would be judged by chance.
    removed = bool(max(prior.table[DOUBLET].sum() * cells, 1) < FEW_DOUBLETS * fewest)
    can_tell = prior.visible and not removed
    return Joint(
        posterior,
        states,
        edges,
        expected,
        starts,
        stained_doublets=seen / prior.visible if can_tell else None,
        doublets=min(seen / prior.visible + hidden, cells) if can_tell else None,
        doublets_removed=removed,
        count_unit=unit,
        rounds=fit.rounds,
        converged=fit.converged,
        objective=objective(fit),
        spills=spills,
        paired=list(filter(None, paired)),
        blind=[well_labels[label] for label in check.blind_labels() if well_labels[label] != NEGATIVE],
        departures=[
            replace(
                each,
                labels=tuple(well_labels[label] for label in each.labels if well_labels[label] != NEGATIVE),
                tags=tuple(tags[tag] for tag in each.tags),
                count=each.count * unit,
            )
            for each in check.departures
            if well_labels[each.labels[0]] != NEGATIVE
        ],
    )


def _tags_to_fit(counts: Ints) -> list[int]:
    """All but the tags with only stray counts, which tell nothing. A large panel may have dozens."""
    least_signal = np.clip(TRACE * np.median(counts.max(axis=0, initial=0)), LEAST_EXCESS, PLAIN_FOLD**2)
    highest = counts.max(axis=1)
    has_background = (highest >= LEAST_EXCESS) & (counts.mean(axis=1) > 0.1)
    return np.flatnonzero((highest >= least_signal) | has_background).tolist()


def _spills_and_marks(model: Model, tags: list[int]) -> tuple[list[Spill], list[list[int]]]:
    """The model's cross-talk, and the tags that mark each of its labels.

    `tags` has the well's tag for each of the model's. A label is marked by its own tags, and then by any
    unused tag that it plainly brings along as spill.
    """
    emission, signals = model.emission, model.emission.signal.typical
    ratios = emission.talk.ratios * emission.background.spill_scales * emission.used[:, None]
    brought = ratios * signals[:, None]  # the counts of each tag in a typical cell of each other tag
    spills = [
        Spill(
            tags[a],
            tags[b],
            float(ratios[a, b]),
            float(brought[a, b] / signals[b]) if emission.used[b] else None,
        )
        for a, b in np.argwhere(ratios)
    ]
    companions = np.flatnonzero(
        ~emission.used & (brought.max(axis=0) > TRACE * np.median(signals[emission.used]))
    )
    marks = [
        [tags[tag] for tag in (*label, *companions) if tag in label or brought[:, tag].argmax() in label]
        for label in model.contents.labels
    ]
    return spills, marks


def _well_label(marks: list[int], labels: Labels, declared: Sequence[bool]) -> tuple[int, list[int]]:
    """The well's label for the cells with these tags, or NEGATIVE if they are only part of a combination.

    If they hold more than one label, a declared one is preferred. Then the tags are given too, its own first.
    """
    if (whole := tuple(sorted(marks))) in labels:
        return list(labels).index(whole), []
    within = [index for index, label in enumerate(labels) if set(label) <= set(marks)]
    if not within:
        return NEGATIVE, []
    index = min(within, key=lambda index: (not declared[index], marks.index(labels[index][0])))
    return index, list(dict.fromkeys([*labels[index], *marks]))


def _posterior(
    check: SelfCheck,
    counts: Ints,
    well_labels: Sequence[int],
    labels: int,
    workers: Workers,
    advance: Callable[[float], None],
) -> Posterior:
    """Every cell's posterior, in a well with so many labels. `well_labels` has the well's for the model's."""
    model, cells = check.fit.model, counts.shape[1]
    step, calls = e_step(model), np.array([*well_labels, DOUBLET, NEGATIVE])
    # (the well's rows, the model's rows) adds each of the model's contents to its call's row
    to_well = (np.arange(labels + 2)[:, None] == calls % (labels + 2)).astype(np.float32)
    contents, pairs = np.empty((labels + 2, cells), np.float32), np.empty((2, cells), np.int32)
    incomplete = np.empty(cells, dtype=bool)

    def fill(rows: slice) -> None:
        block = np.ascontiguousarray(counts[:, rows])
        posterior, scores, _ = step.by_cell(CellBlock(block, model.emission.grid, model.emission.talk))
        pair = top_two(scores)
        pair_counts = np.take_along_axis(model.contents.label_tags.T @ block.astype(np.float32), pair, axis=0)
        shown = np.where(pair_counts > 0, calls[pair], NEGATIVE)
        shown[1, pair[0] == pair[1]] = NEGATIVE  # the model has one label
        # A doublet holds both labels alike, so there the one with more counts leads.
        swap = (posterior[DOUBLET] > 0.5) & (pair_counts[1] > pair_counts[0])
        pairs[:, rows] = np.where(swap, shown[::-1], shown)
        # A cell with no count is never given a sample.
        contents[:, rows] = np.where(block.any(axis=0), to_well @ posterior, to_well[:, NEGATIVE:])
        incomplete[rows] = to_well[NEGATIVE, :DOUBLET] @ posterior[:DOUBLET] > posterior[NEGATIVE]

    blocks = block_slices(cells)
    for done, _ in enumerate(workers.each(fill, blocks)):
        advance(done / len(blocks))
    hidden: Floats | float = model.prior.hidden
    if (overshadowed := check.overshadowed()).any():
        by_label = to_well[:, :DOUBLET] @ overshadowed.astype(np.float32)
        hidden = hidden + (1 - hidden) * by_label[pairs[0]]
    return Posterior(contents, pairs, incomplete, hidden)
