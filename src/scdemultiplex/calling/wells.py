"""Run the stages on each well by itself."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core import progress
from scdemultiplex.core.pool import DOUBLET, NEGATIVE, Pool
from scdemultiplex.core.settings import Method, Refine, Settings
from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels
from scdemultiplex.models.decision import BoundCalls, Decision, as_cutoffs_show, bind_to_cutoffs, decide
from scdemultiplex.models.evidence import NO_SIGNAL, TagState
from scdemultiplex.models.joint import Joint, fit_joint
from scdemultiplex.models.posterior import CellPrior, Posterior, ReadLikelihoods, with_prior, with_reads
from scdemultiplex.models.published.betabinomial import Refinement, Round, refine
from scdemultiplex.models.published.cutoff import Cutoff, classify, fit_cutoffs, positives

Value = TypeVar("Value", bound=np.generic)

DECIMALS = 4  # of a probability, as it is written and as --min-probability sees it
THREADED_COUNTS = 500_000  # in a smaller well, threads cost more than they save


@dataclass(frozen=True)
class Well:
    """One well as the models see it.

    Its tags are sorted by their total count, and its labels by their tags, so that the order of the input's
    columns changes no call. The models' indexes of tags and labels are therefore the well's, not the pool's.
    """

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
    """What the stages have made of one well so far. Each witness gives a new one, with one more stage."""

    well: Well
    cutoffs: list[Cutoff]
    stages: dict[str, Ints]  # each stage's calls, in the order that they ran
    refinement: Refinement | None
    states: list[TagState]  # for each tag, by the final method
    joint: Joint  # fitted under every method and free of the settings, as it judges the stain and the lists
    free_calls: Ints  # the joint model's calls from the tags alone, which no method or setting changes
    bound: BoundCalls | None  # what the user's cutoffs settle, under the joint method
    posterior: Posterior  # given the evidence of the stages so far
    decision: Decision | None  # the joint method's, from that posterior and before --min-probability

    @property
    def same_label_shares(self) -> Floats:
        """For each label, the share of the droplets that show it alone but hold two of its cells.

        Cells meet at random, so a label with the share p of the cells has p * p of all the doublets. It is
        NaN where the number of doublets is unknown.
        """
        singlets = self.joint.posterior.contents[:DOUBLET].sum(axis=1, dtype=float)
        doublets = np.nan if self.joint.stained_doublets is None else self.joint.stained_doublets
        return np.asarray(np.minimum(doublets * singlets / max(singlets.sum(), 1) ** 2, 1))

    @property
    def start(self) -> Ints:
        """The calls that the refinement began with."""
        return self.stages.get("initial_calls", self.stages["cutoff"])

    @property
    def calls(self) -> Ints:
        return next(reversed(self.stages.values()))

    def with_labels(self, indexes: range) -> "WellFit":
        """The fit by the tags, with these further labels of the pool. Each is a sample, and has no tags."""
        old = self.well
        well = replace(
            old,
            pool_labels=np.array([*old.pool_labels, *indexes], np.intp),
            labels=[*old.labels, *[()] * len(indexes)],
            samples=[*old.samples, *indexes],
        )
        posterior = self.posterior.with_labels(len(well.labels))
        return replace(self, well=well, joint=replace(self.joint, posterior=posterior), posterior=posterior)


def _take_well(pool: Pool, number: int) -> Well:
    rows = np.flatnonzero(pool.wells == number)
    counts = pool.counts if len(rows) == len(pool.wells) else pool.counts[rows]
    totals = counts.sum(axis=0)
    columns = np.array(sorted(range(len(pool.tags)), key=lambda tag: (-totals[tag], pool.tags[tag])), np.intp)
    well_tag = np.argsort(columns).tolist()  # for each of the pool's tags
    labels = sorted(
        (tuple(sorted(well_tag[tag] for tag in label.tags)), index)
        for index, label in enumerate(pool.labels)
        if label.well == number
    )
    indexes = np.array([index for _, index in labels], np.intp)
    samples = np.unique([pool.labels[index].sample for index in indexes], return_inverse=True)[1].tolist()
    return Well(
        number, rows, columns, indexes, [tags for tags, _ in labels], samples, counts.T.take(columns, axis=0)
    )


def _initial_calls(pool_calls: Ints, well: Well) -> Ints:
    """Another tool's calls as the well's. A label of another well is Negative here."""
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
    row_of_tag = {tag: row for row, tag in enumerate(usable)}
    kept = [index for index, label in enumerate(well.labels) if row_of_tag.keys() >= set(label)]
    # Two look-up tables, each indexed by a call: from the kept labels to all of them, and back.
    to_all = np.array([*kept, DOUBLET, NEGATIVE], dtype=np.int32)
    to_kept = np.full(len(well.labels) + 2, NEGATIVE, dtype=np.int32)
    to_kept[to_all] = [*range(len(kept)), DOUBLET, NEGATIVE]
    refined = refine(
        well.counts if len(usable) == len(well.counts) else well.counts[usable],
        [tuple(row_of_tag[tag] for tag in well.labels[index]) for index in kept],
        to_kept[start],
        fdr=settings.fdr,
        max_rounds=settings.max_iterations,
        keep_singlets=settings.refine == Refine.UNASSIGNED,
        workers=workers,
        advance=advance,
    )
    rounds = tuple(Round(to_all[step.calls], step.undone) for step in refined.rounds)
    return Refinement(to_all[refined.calls], rounds, refined.stop)


def _sure_calls(decision: Decision, settings: Settings) -> Ints:
    """The calls, with each singlet below --min-probability set aside."""
    if not settings.min_probability:
        return decision.calls
    probabilities = decision.probabilities[0].astype(float).round(DECIMALS)
    unsure = (decision.calls >= 0) & (probabilities < settings.min_probability)
    return np.where(unsure, NEGATIVE, decision.calls)


def _workers(well: Well, settings: Settings) -> Workers:
    return Workers(settings.threads if well.counts.size >= THREADED_COUNTS else 1)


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
        # A tag that the cutoff stage took for noise is refined after all, if the other tool gave it cells.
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
            # A well with no tags is fitted as if it had one with no counts, so every droplet is negative.
            well.counts if len(well.counts) else np.zeros((1, len(well.rows)), np.int32),
            well.labels,
            declared=[pool.labels[index].declared for index in well.pool_labels],
            known=known,
            workers=workers,
            advance=_reporter(f"Fitting the joint model{where}"),
        ),
    )
    cutoffs, states, stages, refinement = published
    free = decide(joint.posterior, well.samples, workers=workers)
    bound = decision = None
    if settings.method == Method.JOINT:
        chosen = {tag: cutoff.count for tag, cutoff in enumerate(cutoffs) if cutoff.state == TagState.CHOSEN}
        bound = bind_to_cutoffs(free, well.labels, well.counts, chosen) if chosen else None
        decision = decide(joint.posterior, well.samples, bound, workers) if bound else free
        stages["joint"] = _sure_calls(decision, settings)
        states = [TagState.CHOSEN if tag in chosen else state for tag, state in enumerate(joint.states)]
    return WellFit(
        well, cutoffs, stages, refinement, states, joint, free.calls, bound, joint.posterior, decision
    )


def fit_wells(pool: Pool, settings: Settings) -> list[WellFit]:
    numbers = np.unique(pool.wells).tolist()
    return [
        _fit_well(pool, _take_well(pool, number), settings, f" in well {number}" if len(numbers) > 1 else "")
        for number in numbers
    ]


def after_reads(fit: WellFit, reads: ReadLikelihoods | None, settings: Settings) -> WellFit:
    """The fit with the stage `genetics`. Without `reads`, as with one genotype, no call changes."""
    posterior = fit.posterior
    if reads:
        posterior = with_reads(as_cutoffs_show(posterior, fit.bound, reads.cells), reads)
        if not fit.posterior.contents[:DOUBLET].any():
            # With no tags the reads count the doublets. They see all but those of a donor with itself.
            *singlets, seen, _ = posterior.contents.sum(axis=1).tolist()
            doublets = seen / (1 - np.square(singlets).sum() / sum(singlets) ** 2)
            joint = replace(fit.joint, posterior=posterior, stained_doublets=doublets, doublets=doublets)
            fit = replace(fit, joint=joint)
    return _with_stage(fit, "genetics", posterior, settings)


def after_rna(fit: WellFit, prior: CellPrior, settings: Settings) -> WellFit:
    """The fit with the stage `rna`, which is always the last."""
    return _with_stage(fit, "rna", with_prior(fit.posterior, prior), settings)


def _with_stage(fit: WellFit, stage: str, posterior: Posterior, settings: Settings) -> WellFit:
    if fit.decision is None:  # the published methods keep their calls, and only their purity changes
        return replace(fit, posterior=posterior)
    decision = decide(posterior, fit.well.samples, fit.bound, _workers(fit.well, settings))
    stages = fit.stages | {stage: _sure_calls(decision, settings)}
    return replace(fit, stages=stages, posterior=posterior, decision=decision)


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
