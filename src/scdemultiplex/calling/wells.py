"""Run the stages on each well by itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core import progress
from scdemultiplex.core.pool import DOUBLET, NEGATIVE, Pool
from scdemultiplex.core.settings import Method, Refine, Settings
from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels
from scdemultiplex.models.decision import (
    Calls,
    as_cutoffs_show,
    chance_of,
    decide,
    keep_to_cutoffs,
    without_new_doublets,
)
from scdemultiplex.models.evidence import NO_SIGNAL, TagState
from scdemultiplex.models.joint import Joint, fit_joint
from scdemultiplex.models.posterior import CellPrior, Posterior, ReadLikelihoods, posterior
from scdemultiplex.models.published.betabinomial import Refinement, Round, refine
from scdemultiplex.models.published.cutoff import Cutoff, classify, fit_cutoffs, positives

Value = TypeVar("Value", bound=np.generic)

DECIMALS = 4  # of a probability, as it is written and as --min-probability sees it
THREADED_COUNTS = 500_000  # in a smaller well, threads cost more than they save


@dataclass(frozen=True)
class Well:
    """One well as the models see it: tags and labels in an order that the input's order has no say in."""

    number: int
    rows: Ints  # (cells,) its cells in the pool
    columns: Ints  # (tags,) its tags in the pool
    pool_labels: Ints  # (labels,) its labels in the pool
    labels: Labels
    samples: list[int]  # numbers each label's sample
    counts: Ints  # (tags, cells)

    def carries(self, tag: int) -> Bools:
        """Whether a cell is a singlet with the tag, to be indexed by its call."""
        return np.array([*(tag in label for label in self.labels), False, False])

    def in_pool(self, calls: Ints) -> Ints:
        """The calls as indexes of the pool's labels."""
        return np.append(self.pool_labels, [DOUBLET, NEGATIVE]).astype(np.int32)[calls]


@dataclass(frozen=True)
class WellFit:
    well: Well
    cutoffs: list[Cutoff]
    stages: dict[str, Ints]  # each stage's calls, in the order that they ran
    refinement: Refinement | None
    states: list[TagState]  # for each tag, by the final method
    joint: Joint  # fitted under every method and free of the settings, as it judges the stain and the lists
    free_calls: Ints  # the joint model's calls from the tags alone, which no method or setting changes
    decision: Calls | None  # the joint method's calls from the tags alone, before --min-probability
    posterior: Posterior  # given all the evidence
    final: Calls | None  # the joint method's calls from that, before --min-probability

    @property
    def chances(self) -> Floats:
        """Shape (cells,): the probability that each final call is right, which allows for hidden doublets."""
        return chance_of(self.posterior, self.well.samples, self.calls)

    @property
    def start(self) -> Ints:
        """The calls that the refinement began with."""
        return self.stages.get("initial_calls", self.stages["cutoff"])

    @property
    def calls(self) -> Ints:
        return next(reversed(self.stages.values()))


def _take_well(pool: Pool, number: int) -> Well:
    rows = np.flatnonzero(pool.wells == number)
    counts = pool.counts if len(rows) == len(pool.wells) else pool.counts[rows]
    totals = counts.sum(axis=0)
    columns = np.array(sorted(range(len(pool.tags)), key=lambda tag: (-totals[tag], pool.tags[tag])))
    place = np.argsort(columns).tolist()
    labels = sorted(
        (tuple(sorted(place[tag] for tag in label.tags)), index)
        for index, label in enumerate(pool.labels)
        if label.well == number
    )
    indexes = np.array([index for _, index in labels])
    samples = np.unique([pool.labels[index].sample for index in indexes], return_inverse=True)[1].tolist()
    return Well(
        number, rows, columns, indexes, [tags for tags, _ in labels], samples, counts.T.take(columns, axis=0)
    )


def _initial_calls(pool_calls: Ints, well: Well) -> Ints:
    calls = pool_calls[well.rows]
    local = np.where(calls == DOUBLET, DOUBLET, NEGATIVE).astype(np.int32)
    for label, index in enumerate(well.pool_labels):
        local[calls == index] = label
    return local


def _refine_usable(
    well: Well,
    usable: list[int],
    start: Ints,
    settings: Settings,
    workers: Workers,
    advance: Callable[[float], None],
) -> Refinement:
    """Refine with the unusable tags left out, and give the calls back in terms of all the labels."""
    place = {tag: row for row, tag in enumerate(usable)}
    kept = [index for index, label in enumerate(well.labels) if place.keys() >= set(label)]
    outward = np.array([*kept, DOUBLET, NEGATIVE], dtype=np.int32)
    inward = np.full(len(well.labels) + 2, NEGATIVE, dtype=np.int32)
    inward[outward] = [*range(len(kept)), DOUBLET, NEGATIVE]
    done = refine(
        well.counts if len(usable) == len(well.counts) else well.counts[usable],
        [tuple(place[tag] for tag in well.labels[index]) for index in kept],
        inward[start],
        fdr=settings.fdr,
        max_rounds=settings.max_iterations,
        keep_singlets=settings.refine == Refine.UNASSIGNED,
        workers=workers,
        advance=advance,
    )
    rounds = tuple(Round(outward[step.calls], step.undone) for step in done.rounds)
    return Refinement(outward[done.calls], rounds, done.stop)


def _sure_calls(decision: Calls, settings: Settings) -> Ints:
    """The calls, with each singlet below --min-probability set aside."""
    best: Ints = decision.best[0]
    if not settings.min_probability:
        return best
    probabilities = decision.probabilities[0].astype(float).round(DECIMALS)
    return np.where((best >= 0) & (probabilities < settings.min_probability), NEGATIVE, best)


def _workers(well: Well, settings: Settings) -> Workers:
    return Workers(settings.threads if well.counts.size >= THREADED_COUNTS else 1)


def _binding(cutoffs: list[Cutoff]) -> Mapping[int, float]:
    """The count of each cutoff that the user chose."""
    return {tag: cutoff.count for tag, cutoff in enumerate(cutoffs) if cutoff.state == TagState.CHOSEN}


class _Published(NamedTuple):
    cutoffs: list[Cutoff]
    states: list[TagState]
    stages: dict[str, Ints]
    refinement: Refinement | None


def _reporter(task: str) -> Callable[[float], None]:
    progress.advance(task, 0)
    return lambda share: progress.advance(task, share)


def _fit_published(
    pool: Pool, well: Well, initial: Ints | None, settings: Settings, workers: Workers, where: str
) -> _Published:
    chosen = {
        tag: pool.cutoffs[well.number, column]
        for tag, column in enumerate(well.columns)
        if (well.number, column) in pool.cutoffs
    }
    progress.advance(f"Fitting cutoffs{where}", 0)
    cutoffs = fit_cutoffs(well.counts, well.labels, chosen)
    states = [cutoff.state for cutoff in cutoffs]
    stages = {"cutoff": classify(positives(well.counts, cutoffs), well.labels)}
    start, refinement = stages["cutoff"], None
    if initial is not None:
        start = stages["initial_calls"] = initial
        # The other tool's word counts for more than the cutoff stage's doubts.
        states = [
            TagState.SIGNAL if state == TagState.NOISE and well.carries(tag)[initial].any() else state
            for tag, state in enumerate(states)
        ]
    if settings.method != Method.CUTOFF:
        usable = [tag for tag, state in enumerate(states) if state not in NO_SIGNAL]
        advance = _reporter(f"Refining calls{where}")
        refinement = _refine_usable(well, usable, start, settings, workers, advance)
        stages["betabinomial"] = refinement.calls
    return _Published(cutoffs, states, stages, refinement)


def _fit_well(pool: Pool, well: Well, settings: Settings, where: str) -> WellFit:
    workers, initial, known = _workers(well, settings), None, None
    if pool.initial_calls is not None:
        initial = _initial_calls(pool.initial_calls, well)
        known = np.array([well.carries(tag)[initial] for tag in range(len(well.counts))])
    published, joint = workers.both(
        lambda: _fit_published(pool, well, initial, settings, workers, where),
        lambda: fit_joint(
            well.counts,
            well.labels,
            declared=[pool.labels[index].declared for index in well.pool_labels],
            known=known,
            workers=workers,
            advance=_reporter(f"Fitting the joint model{where}"),
        ),
    )
    cutoffs, states, stages, refinement = published
    tags, decision = joint.chances, None
    free = decide(tags, well.samples, workers)
    if settings.method == Method.JOINT:
        bound = _binding(cutoffs)
        decision = keep_to_cutoffs(free, tags, well.samples, well.labels, well.counts, bound)
        stages["joint"] = _sure_calls(decision, settings)
        states = [TagState.CHOSEN if tag in bound else state for tag, state in enumerate(joint.states)]
    return WellFit(well, cutoffs, stages, refinement, states, joint, free.best[0], decision, tags, decision)


def fit_wells(pool: Pool, settings: Settings) -> list[WellFit]:
    numbers = np.unique(pool.wells).tolist()
    return [
        _fit_well(pool, _take_well(pool, number), settings, f" in well {number}" * (len(numbers) > 1))
        for number in numbers
    ]


def decide_again(
    fit: WellFit,
    stage: str,
    settings: Settings,
    *,
    prior: CellPrior | None = None,
    reads: ReadLikelihoods | None = None,
) -> WellFit:
    """Add a stage, in which more evidence joins the last one's. The published methods keep their calls."""
    if not (prior or reads):
        return replace(fit, stages=fit.stages | {stage: fit.calls}) if fit.final else fit
    well, chances = fit.well, fit.posterior
    if reads and fit.final:
        chances = as_cutoffs_show(chances, fit.final, reads.cells)
    chances = posterior(chances, prior, reads)
    if fit.final is None:
        return replace(fit, posterior=chances)
    free = decide(chances, well.samples, _workers(well, settings))
    free = without_new_doublets(free, fit.free_calls, chances, well.samples)
    final = keep_to_cutoffs(free, chances, well.samples, well.labels, well.counts, _binding(fit.cutoffs))
    return replace(
        fit, stages=fit.stages | {stage: _sure_calls(final, settings)}, posterior=chances, final=final
    )


def join(pool: Pool, wells: list[WellFit], values: list[NDArray[Value]]) -> NDArray[Value]:
    """Put each well's values, whose last axis is its cells, into the pool's order."""
    if len(wells) == 1:
        return values[0]
    joined = np.empty((*values[0].shape[:-1], len(pool.barcodes)), dtype=values[0].dtype)
    for fit, part in zip(wells, values, strict=True):
        joined[..., fit.well.rows] = part
    return joined


def join_calls(pool: Pool, wells: list[WellFit], calls: list[Ints]) -> Ints:
    """Join each well's calls into the pool's."""
    return join(pool, wells, [fit.well.in_pool(part) for fit, part in zip(wells, calls, strict=True)])
