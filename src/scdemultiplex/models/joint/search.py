"""Try several starts and accounts of a well, and keep the one with the highest objective."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from scdemultiplex.core.pool import DOUBLET
from scdemultiplex.core.workers import Workers
from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels
from scdemultiplex.models.evidence import TRACE
from scdemultiplex.models.joint.em import TRIAL_ROUNDS, Fit, Trainer
from scdemultiplex.models.joint.fitted_cells import FITTED_CELLS, FittedCells, choose_cells, strata
from scdemultiplex.models.joint.grids import CountGrid
from scdemultiplex.models.joint.initialise import guesses
from scdemultiplex.models.joint.likelihood import Model
from scdemultiplex.models.joint.prior import fit_prior
from scdemultiplex.models.joint.self_check import Departure, departures
from scdemultiplex.models.joint.suspects import MOST_PAIRS, Suspects, one_way
from scdemultiplex.models.joint.tag_use import find_unused, objective, price, without
from scdemultiplex.models.joint.terms.cross_talk import can_unmix, spill_into, tabulate


@dataclass(frozen=True)
class SearchResult:
    fit: Fit | None  # None if no tag marks a sample
    reached: list[float]  # the objective of each trial
    departures: list[Departure]  # what no account explained


class _Search:
    """Short fits to a few cells. An account is a set of labels, with the paths of cross-talk."""

    def __init__(
        self, cells: FittedCells, labels: Labels, grid: CountGrid, known: Bools | None, workers: Workers
    ) -> None:
        self.cells, self.labels, self.grid, self.workers = cells, labels, grid, workers
        self.known = None if known is None else known[:, cells.rows]
        self.reached: list[float] = []
        self.tried: set[tuple[frozenset[tuple[int, ...]], bytes]] = set()
        tags = len(cells.counts)
        self.unmerged = self.best = self._fit(labels, np.zeros((tags, tags)), np.ones(tags))
        self.suspects = Suspects(cells.counts, labels, self.best.model.emission.background.typical)
        self.pairs = np.zeros((tags, tags))  # every ratio that was suspected

    def _fit(self, labels: Labels, ratios: Floats, backgrounds: Floats) -> Fit:
        """The best of the starts, for one account."""
        self.tried.add((frozenset(labels), (ratios > 0).tobytes()))
        counts = self.cells.counts
        trainer = Trainer(self.cells, self.grid, tabulate(counts, ratios, backgrounds), self.workers)
        own = np.maximum(
            counts - spill_into(counts, ratios, backgrounds), np.minimum(counts, backgrounds[:, None])
        )
        starts = (trainer.begin(labels, guess) for guess in guesses(own, labels, self.known))
        return max((self._train(trainer, start) for start in starts), key=objective)

    def _train(self, trainer: Trainer, fit: Fit) -> Fit:
        """Give up if the remaining rounds, each as good as the last, could not reach the best trial."""
        rival = max(self.reached, default=-np.inf)
        for left in reversed(range(TRIAL_ROUNDS)):
            before, fit = objective(fit), trainer.improve(fit, 1)
            if fit.converged or objective(fit) + left * abs(objective(fit) - before) < rival:
                break
        self.reached.append(objective(fit))
        return fit

    def _better(self, fit: Fit, labels: Labels, ratios: Floats) -> Fit:
        """That fit, or this account's if it is new and better. Each pair of tags has four or so accounts."""
        new = (frozenset(labels), (ratios > 0).tobytes()) not in self.tried
        if not (new and can_unmix(ratios)) or len(self.tried) > 4 * MOST_PAIRS:
            return fit
        return max(fit, self._fit(labels, ratios, self.suspects.backgrounds), key=objective)

    def _try_spill(self, a: int, b: int, *accounts: Mapping[tuple[int, int], float]) -> None:
        for paths in accounts:
            self.unmerged = self._better(self.unmerged, self.labels, _between(self.unmerged, a, b, paths))

    def propose(self, a: int, b: int, counts: Ints) -> None:
        """For cells that the fit did not expect to have both tags: either reagent may hold the other tag."""
        first, second = (counts - self.suspects.backgrounds[:, None])[[a, b]].clip(1)
        ratio = float(np.median(second / first))
        self._try_spill(a, b, {(a, b): ratio}, {(b, a): 1 / ratio})

    def explore(self) -> Fit:
        """Find all the cross-talk first. Merging two tags too early would hide the next link of a chain."""
        last = None
        while self.unmerged is not last:
            last, kept = self.unmerged, self.unmerged.model.emission.talk.ratios
            ratios = self.suspects.ratios(kept)
            self.pairs = np.where(ratios > 0, ratios, self.pairs)
            self.unmerged = self._better(last, self.labels, np.where(kept > 0, kept, one_way(ratios)))
            for a, b in self.suspects.close_pairs(ratios - one_way(ratios)):
                there, back = {(a, b): ratios[a, b]}, {(b, a): ratios[b, a]}
                self._try_spill(a, b, there, back, there | back)
        self.best = max(self.best, self._merge(self.unmerged), key=objective)
        return self.best

    def _merge(self, fit: Fit) -> Fit:
        """Try each two tags that go together as the marks of one sample."""
        pairs = self.suspects.close_pairs(self.pairs)
        for a, b in pairs:
            if (merged := _merged(fit.model.contents.labels, a, b)) != fit.model.contents.labels:
                # A cell that is bright in one of its tags is often bright in the other.
                path = (a, b) if self.pairs[a, b] else (b, a)
                for ratios in (_between(fit, a, b, {}), _between(fit, a, b, {path: self.pairs[path] / 2})):
                    fit = self._better(fit, merged, ratios)
        # Where most samples have two tags, no single pair gains by becoming one, but all together do.
        merged, ratios = fit.model.contents.labels, fit.model.emission.talk.ratios.copy()
        for a, b in pairs:
            if self.pairs[a, b] and self.pairs[b, a]:
                merged, ratios[[a, b], [b, a]] = _merged(merged, a, b), 0
        return self._better(fit, merged, ratios)


def _between(fit: Fit, a: int, b: int, paths: Mapping[tuple[int, int], float]) -> Floats:
    """The fit's cross-talk, with just these paths between the two tags."""
    ratios = fit.model.emission.talk.ratios.copy()
    ratios[a, b], ratios[b, a] = paths.get((a, b), 0), paths.get((b, a), 0)
    return ratios


def _merged(labels: Labels, a: int, b: int) -> Labels:
    """With one label in place of those of the two tags, if each has just one."""
    first, second = ([label for label in labels if tag in label] for tag in (a, b))
    if len(first) != 1 or len(second) != 1 or first == second:
        return labels
    return [*(label for label in labels if label not in first + second), tuple(sorted(first[0] + second[0]))]


def _finish(trainer: Trainer, model: Model) -> Fit | None:
    """Fit to the end, dropping the tags that mark no sample."""
    fit: Fit | None = trainer.expect(model)
    while fit:
        fit = trainer.improve(fit)
        if not (unused := find_unused(trainer, fit)).any():
            break
        fit = without(trainer, fit, unused)
    return fit


def _sticky(trainer: Trainer, fit: Fit) -> Fit:
    """The fit with sticky cells, if that pays. It starts with few doublets, which must prove themselves."""
    model, cells = fit.model, fit.expected.contents.copy()
    cells[DOUBLET] *= TRACE
    emission = replace(model.emission, debris=replace(model.emission.debris, sticky=True))
    prior = fit_prior(cells, fit.expected.clumps, model.contents, model.prior)
    trial = _finish(trainer, Model(emission, model.contents, prior))
    cost = price(fit.expected.contents[DOUBLET].sum(), fit.expected.cells) / fit.expected.cells
    return trial if trial and objective(trial) > objective(fit) + cost else fit


def best_fit(
    counts: Ints, labels: Labels, grid: CountGrid, known: Bools | None, workers: Workers
) -> SearchResult:
    """Search, fit and check. What the check finds is proposed to the search, for as long as that gains."""
    groups = strata(counts)
    cells = choose_cells(counts, groups, FITTED_CELLS)
    search = _Search(choose_cells(counts, groups, FITTED_CELLS // 4), labels, grid, known, workers)
    trial = search.explore()
    while True:
        trainer = Trainer(cells, grid, trial.model.emission.talk, workers)
        fit = _finish(trainer, trial.model)
        left = departures(trainer, fit.model) if fit else []
        for each in left[:2]:  # the next ones get their turn if these are explained
            if len(each.tags) == 2:
                search.propose(each.tags[0], each.tags[1], cells.counts[:, each.cells])
        last, trial = trial, search.explore() if left else trial
        if trial is last:
            break
    if fit and left:
        fit = _sticky(trainer, fit)
        left = departures(trainer, fit.model)
    return SearchResult(fit, search.reached, left)
