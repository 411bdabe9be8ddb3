"""Try several hypotheses about a well, each from several starts, and keep the fit with the highest objective.

A hypothesis is a set of labels, and the paths of cross-talk between the tags. There are too many to try, so
`_Candidates` reads the likely ones off the counts, and the self-check proposes more. `ratios[a, b]` is always
the counts of tag b that come with each count of tag a, and a path is an entry above zero.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from scdemultiplex.core.pool import DOUBLET
from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels
from scdemultiplex.models.evidence import PLAIN_FOLD, TRACE
from scdemultiplex.models.joint.background import can_unmix, spill_into, tabulate_cross_talk
from scdemultiplex.models.joint.em import FITTED_CELLS, TRIAL_ROUNDS, Fit, FittedCells, Trainer, choose_cells
from scdemultiplex.models.joint.grids import CountGrid
from scdemultiplex.models.joint.initialise import guesses, log_folds
from scdemultiplex.models.joint.likelihood import Model
from scdemultiplex.models.joint.prior import fit_prior
from scdemultiplex.models.joint.self_check import SelfCheck
from scdemultiplex.models.joint.tag_use import drop_tags, find_unused, objective, price

MOST_PAIRS = 12  # of tags to try: each costs time, and among proteins all may go together


def best_fit(
    counts: Ints, strata: list[Ints], labels: Labels, grid: CountGrid, known: Bools | None, workers: Workers
) -> tuple[SelfCheck | None, list[float]]:
    """Search on a few cells, fit the winner to more, and check it.

    What the check finds is proposed to the search, for as long as that gains. Gives the last check, which
    holds its fit, or None if no tag marks a sample. Also gives the objective that each trial reached.
    """
    cells = choose_cells(counts, strata, FITTED_CELLS)
    search = _Search(choose_cells(counts, strata, FITTED_CELLS // 4), labels, grid, known, workers)
    trial, checked = search.explore(), None
    while trial is not checked:
        checked, trainer = trial, Trainer(cells, grid, trial.model.emission.talk, workers)
        if not (fit := _finish(trainer, trial.model)):
            return None, search.objectives
        check = SelfCheck(trainer, fit)
        if not check.departures:
            return check, search.objectives
        # The two largest. The next ones get their turn if these are explained.
        for departure in [each for each in check.departures if len(each.tags) == 2][:2]:
            search.propose(*departure.tags, counts=cells.counts[:, departure.cells])
        trial = search.explore()
    return SelfCheck(trainer, _try_sticky(trainer, check.fit)), search.objectives


def _finish(trainer: Trainer, model: Model) -> Fit | None:
    """Run EM to its end, dropping the tags that mark no sample."""
    fit: Fit | None = trainer.expect(model)
    while fit:
        fit = trainer.improve(fit)
        if not (unused := find_unused(trainer, fit)).any():
            break
        fit = drop_tags(trainer, fit, unused)
    return fit


def _try_sticky(trainer: Trainer, fit: Fit) -> Fit:
    """The fit with sticky debris if that pays, and else this one."""
    model, cells = fit.model, fit.expected.contents.copy()
    cost = price(cells[DOUBLET].sum(), fit.expected.cells) / fit.expected.cells
    cells[DOUBLET] *= TRACE  # the doublets start rare, and must prove themselves against the debris
    emission = replace(model.emission, debris=replace(model.emission.debris, sticky=True))
    prior = fit_prior(cells, fit.expected.clumps, model.contents, model.prior)
    trial = _finish(trainer, Model(emission, model.contents, prior))
    return trial if trial and objective(trial) > objective(fit) + cost else fit


class _Search:
    """Short fits of one hypothesis after another. None is tried twice."""

    def __init__(
        self, cells: FittedCells, labels: Labels, grid: CountGrid, known: Bools | None, workers: Workers
    ) -> None:
        self.cells, self.labels, self.grid, self.workers = cells, labels, grid, workers
        self.known = None if known is None else known[:, cells.rows]
        self.objectives: list[float] = []  # of every trial
        self.tried: set[tuple[frozenset[tuple[int, ...]], bytes]] = set()
        tags = len(cells.counts)
        self.suspected = np.zeros((tags, tags))  # every ratio that was ever a candidate
        # The best fit with the well's own labels, and the best of all, which may have merged some.
        self.unmerged = self.best = self._fit(labels, self.suspected, np.ones(tags))
        self.candidates = _Candidates(cells.counts, labels, self.best.model.emission.background.typical)

    def explore(self) -> Fit:
        """Find all the cross-talk before merging labels, which would hide the next link of a chain."""
        last = None
        while self.unmerged is not last:
            last, kept = self.unmerged, self.unmerged.model.emission.talk.ratios
            ratios = self.candidates.ratios(kept)
            self.suspected = np.where(ratios > 0, ratios, self.suspected)
            self.unmerged = self._better(last, self.labels, np.where(kept > 0, kept, _one_way(ratios)))
            for a, b in self.candidates.close_pairs(ratios - _one_way(ratios)):
                there, back = {(a, b): ratios[a, b]}, {(b, a): ratios[b, a]}
                self._try_paths(a, b, there, back, there | back)
        self.best = max(self.best, self._try_mergers(self.unmerged), key=objective)
        return self.best

    def propose(self, a: int, b: int, *, counts: Ints) -> None:
        """For cells that the fit did not expect to have both tags: either reagent may hold the other tag."""
        first, second = (counts - self.candidates.backgrounds[:, None])[[a, b]].clip(1)
        ratio = float(np.median(second / first))
        self._try_paths(a, b, {(a, b): ratio}, {(b, a): 1 / ratio})

    def _try_paths(self, a: int, b: int, *choices: Mapping[tuple[int, int], float]) -> None:
        for paths in choices:
            self.unmerged = self._better(self.unmerged, self.labels, _with_paths(self.unmerged, a, b, paths))

    def _try_mergers(self, fit: Fit) -> Fit:
        """Try each two tags that go together as the marks of one sample."""
        pairs = self.candidates.close_pairs(self.suspected)
        for a, b in pairs:
            if (merged := _merge_labels(fit.model.contents.labels, a, b)) != fit.model.contents.labels:
                # A cell that is bright in one of its tags is often bright in the other, which a path allows.
                path = (a, b) if self.suspected[a, b] else (b, a)
                for ratios in [
                    _with_paths(fit, a, b, paths) for paths in ({}, {path: self.suspected[path] / 2})
                ]:
                    fit = self._better(fit, merged, ratios)
        # Where most samples have two tags, no single pair gains by becoming one, but all together do.
        merged, ratios = fit.model.contents.labels, fit.model.emission.talk.ratios.copy()
        for a, b in pairs:
            if self.suspected[a, b] and self.suspected[b, a]:
                merged, ratios[[a, b], [b, a]] = _merge_labels(merged, a, b), 0
        return self._better(fit, merged, ratios)

    def _better(self, fit: Fit, labels: Labels, ratios: Floats) -> Fit:
        """That fit, or this hypothesis's if it is new and better. A pair of tags has about four."""
        is_new = (frozenset(labels), (ratios > 0).tobytes()) not in self.tried
        if not (is_new and can_unmix(ratios)) or len(self.tried) > 4 * MOST_PAIRS:
            return fit
        return max(fit, self._fit(labels, ratios, self.candidates.backgrounds), key=objective)

    def _fit(self, labels: Labels, ratios: Floats, backgrounds: Floats) -> Fit:
        """The best of the starts, for one hypothesis."""
        self.tried.add((frozenset(labels), (ratios > 0).tobytes()))
        counts = self.cells.counts
        trainer = Trainer(
            self.cells, self.grid, tabulate_cross_talk(counts, ratios, backgrounds), self.workers
        )
        # The guesses see the counts without their spill, which takes none below its background.
        floor = np.minimum(counts, backgrounds[:, None])
        unmixed = np.maximum(counts - spill_into(counts, ratios, backgrounds), floor)
        starts = (trainer.begin(labels, guess) for guess in guesses(unmixed, labels, self.known))
        return max((self._run_trial(trainer, start) for start in starts), key=objective)

    def _run_trial(self, trainer: Trainer, fit: Fit) -> Fit:
        """A few rounds. Give up if the rest, each as good as the last, could not reach the best trial."""
        to_beat = max(self.objectives, default=-np.inf)
        for rounds_left in reversed(range(TRIAL_ROUNDS)):
            before, fit = objective(fit), trainer.improve(fit, 1)
            after = objective(fit)
            if fit.converged or after + rounds_left * abs(after - before) < to_beat:
                break
        self.objectives.append(after)
        return fit


class _Candidates:
    """Which tags seem to go together, from the counts alone. The objective then decides."""

    def __init__(self, counts: Ints, labels: Labels, fitted_backgrounds: Floats) -> None:
        self.counts, self.labels, tags = counts, labels, len(counts)
        # With two tags, spill may be in every cell that lacks the tag, and only its lowest counts are clean.
        self.backgrounds = np.minimum(
            fitted_backgrounds, np.quantile(counts, 0.5 if tags > 2 else 0.02, axis=1)
        )
        # A cell's size is one of its lower folds, which spill has not raised. Two tags cannot tell it.
        sizes = np.sort(log_folds(counts, self.backgrounds), axis=0)[(tags - 1) // 3] * (tags > 2)
        self.cell_backgrounds = self.backgrounds[:, None] * np.exp(sizes - np.median(sizes))
        self.brightest = np.quantile(counts, 0.99, axis=1) + 1  # (tags,)

    def ratios(self, known: Floats) -> Floats:
        """Shape (tags, tags): the `known` cross-talk, and what else is suspected.

        Spill can hide its target's own cells, and so what those carry in turn. A chain is found link by link.
        """
        for _ in self.counts:
            carried = self._carried(known)
            more = np.where(known + known.T > 0, known, _one_way(carried))
            if np.array_equal(more, known) or not can_unmix(more):
                break
            known = more
        return np.where(known > 0, known, carried)

    def close_pairs(self, ratios: Floats) -> list[list[int]]:
        """The pairs of tags that may mark one sample, the closest first.

        One must bring a good part of the other's brightest counts, or each must bring the other.
        """
        substantial = self.brightest > TRACE * np.median(self.counts.max(axis=0))
        brings = substantial & (ratios * self.brightest[:, None] > 2 * TRACE * self.brightest)
        closeness = ratios * ratios.T
        mutual = (closeness > 0) & substantial & substantial[:, None]
        pairs: list[list[int]] = np.argwhere(np.triu(brings | brings.T | mutual)).tolist()
        return sorted(pairs, key=lambda pair: -closeness[*pair])[:MOST_PAIRS]

    def _carried(self, known: Floats) -> Floats:
        """The ratios of the tags that are raised in nearly all of another tag's brighter cells.

        A doublet's second tag is in only a few of those cells. The `known` spill is no tag's own.
        """
        excess, ratios = self.counts - self.cell_backgrounds, np.zeros_like(known)
        spill = spill_into(self.counts, known, self.backgrounds) if known.any() else 0
        own = excess - spill
        is_plain = own > PLAIN_FOLD + 2 * self.cell_backgrounds + spill
        heights = is_plain * own / self.brightest[:, None]
        leaders = np.where(heights.any(axis=0), heights.argmax(axis=0), -1)
        for tag in np.flatnonzero(np.bincount(leaders + 1)[1:] > PLAIN_FOLD):
            cells = np.flatnonzero(leaders == tag)
            cells = cells[own[tag, cells] >= np.median(own[tag, cells])]
            carried = (excess[:, cells] > (self.cell_backgrounds[:, cells] + 1) / 2).mean(axis=1) > 0.8
            ratios[tag, carried] = np.median(excess[np.ix_(carried, cells)] / excess[tag, cells], axis=1)
        for label in self.labels:  # its tags are meant to go together
            ratios[np.ix_(label, label)] = 0
        # Only the paths that raise their target most are kept.
        folds = ratios * self.brightest[:, None] / (self.backgrounds + 1)
        ratios.flat[np.argsort(-folds, axis=None, kind="stable")[2 * MOST_PAIRS :]] = 0
        return ratios


def _one_way(ratios: Floats) -> Floats:
    """Without the pairs of tags that each seem to spill into the other."""
    return np.where(ratios.T > 0, 0, ratios)


def _with_paths(fit: Fit, a: int, b: int, paths: Mapping[tuple[int, int], float]) -> Floats:
    """The fit's ratios, with just these paths between the two tags."""
    ratios = fit.model.emission.talk.ratios.copy()
    ratios[a, b], ratios[b, a] = paths.get((a, b), 0), paths.get((b, a), 0)
    return ratios


def _merge_labels(labels: Labels, a: int, b: int) -> Labels:
    """With one label in place of those of the two tags, if each tag is in just one."""
    first, second = ([label for label in labels if tag in label] for tag in (a, b))
    if len(first) != 1 or len(second) != 1 or first == second:
        return labels
    return [*(label for label in labels if label not in first + second), tuple(sorted(first[0] + second[0]))]
