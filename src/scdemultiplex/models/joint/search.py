"""Try several starts and explanations of a well, and keep the one with the highest objective."""

from collections.abc import Iterator

import numpy as np

from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels
from scdemultiplex.models.joint.em import MAX_ROUNDS, TRIAL_ROUNDS, Fit, Trainer
from scdemultiplex.models.joint.fitted_cells import FITTED_CELLS, FittedCells, choose_cells, strata
from scdemultiplex.models.joint.grids import CountGrid
from scdemultiplex.models.joint.initialise import guesses
from scdemultiplex.models.joint.tag_use import find_unused, objective, without
from scdemultiplex.models.joint.terms.cross_talk import can_unmix, spill_into, tabulate
from scdemultiplex.models.joint.suspects import Suspects, one_way
from scdemultiplex.models.workers import Workers


class _Trials:
    """Short fits to a few cells."""

    def __init__(self, cells: FittedCells, grid: CountGrid, known: Bools | None, workers: Workers) -> None:
        self.cells, self.grid, self.workers = cells, grid, workers
        self.known = None if known is None else known[:, cells.rows]
        self.reached: list[float] = []

    def run(self, labels: Labels, ratios: Floats, backgrounds: Floats) -> Fit:
        """The best of the starts, for these labels and this cross-talk."""
        counts = self.cells.counts
        trainer = Trainer(self.cells, self.grid, tabulate(counts, ratios, backgrounds), self.workers)
        own = np.maximum(
            counts - spill_into(counts, ratios, backgrounds), np.minimum(counts, backgrounds[:, None])
        )
        fits = [
            self._train(trainer, trainer.begin(labels, guess)) for guess in guesses(own, labels, self.known)
        ]
        return max(fits, key=objective)

    def _train(self, trainer: Trainer, fit: Fit) -> Fit:
        """Give up if the remaining rounds, each as good as the last, could not reach the best trial."""
        for left in reversed(range(TRIAL_ROUNDS)):
            before, fit = objective(fit), trainer.improve(fit, 1)
            if fit.converged or objective(fit) + left * abs(objective(fit) - before) < max(
                self.reached, default=-np.inf
            ):
                break
        self.reached.append(objective(fit))
        return fit

    def best(self, labels: Labels) -> Fit:
        """Try no cross-talk, then the suspected until none is left, and then pairs of tags as one sample."""
        counts = self.cells.counts
        best = self.run(labels, np.zeros((len(counts), len(counts))), np.ones(len(counts)))
        suspects, tried = Suspects(counts, labels, best.model.emission.background.typical), {b""}

        def better(best: Fit, labels: Labels, ratios: Floats) -> Fit:
            key = repr([sorted(labels), np.argwhere(ratios).tolist()]).encode()
            if key in tried or not can_unmix(ratios):
                return best
            tried.add(key)
            return max(best, self.run(labels, ratios, suspects.backgrounds), key=objective)

        tried.add(repr([sorted(labels), []]).encode())
        last, seen = None, 0 * _ratios(best)
        while best is not last:
            last = best
            ratios = suspects.ratios(_ratios(best))
            seen = np.where(ratios > 0, ratios, seen)
            best = better(best, labels, np.where(_ratios(best) > 0, _ratios(best), one_way(ratios)))
            for a, b in suspects.close_pairs(ratios):
                if ratios[a, b] and ratios[b, a]:
                    kept = _ratios(best)
                    for paths in ([(a, b)], [(b, a)], [(a, b), (b, a)]):
                        best = better(best, labels, _between(kept, a, b, {p: ratios[p] for p in paths}))
        ratios = seen
        pairs = suspects.close_pairs(ratios)
        for a, b in pairs:
            labels, kept = best.model.contents.labels, _ratios(best)
            if len(merged := _merged(labels, a, b)) < len(labels):
                best = better(best, merged, _between(kept, a, b, {}))
                # A cell that is bright in one of its tags is often bright in the other.
                path = (a, b) if ratios[a, b] else (b, a)
                best = better(best, merged, _between(kept, a, b, {path: ratios[path] / 2}))
        # Where most samples have two tags, no single pair gains by becoming one, but all together do.
        labels, kept = best.model.contents.labels, _ratios(best)
        merged = labels
        for a, b in pairs:
            if ratios[a, b] and ratios[b, a]:
                merged, kept = _merged(merged, a, b), _between(kept, a, b, {})
        return better(best, merged, kept)


def _ratios(fit: Fit) -> Floats:
    return fit.model.emission.talk.ratios


def _between(kept: Floats, a: int, b: int, paths: dict[tuple[int, int], float]) -> Floats:
    """With just these paths between the two tags."""
    ratios = kept.copy()
    ratios[a, b], ratios[b, a] = paths.get((a, b), 0), paths.get((b, a), 0)
    return ratios


def _merged(labels: Labels, a: int, b: int) -> Labels:
    """With one label in place of those of the two tags, if each has just one."""
    first, second = ([label for label in labels if tag in label] for tag in (a, b))
    if len(first) != 1 or len(second) != 1 or first == second:
        return labels
    return [*(label for label in labels if label not in first + second), tuple(sorted(first[0] + second[0]))]


def best_fit(
    counts: Ints, labels: Labels, grid: CountGrid, known: Bools | None, workers: Workers
) -> tuple[Fit | None, list[float]]:
    """The fit, unless no tag marks a sample; and the objective that each trial reached."""
    groups = strata(counts)
    trials = _Trials(choose_cells(counts, groups, FITTED_CELLS // 4), grid, known, workers)
    model = trials.best(labels).model
    trainer = Trainer(choose_cells(counts, groups, FITTED_CELLS), grid, model.emission.talk, workers)
    fit: Fit | None = trainer.expect(model)
    while fit:
        fit = trainer.improve(fit, MAX_ROUNDS - fit.rounds)
        if not (unused := find_unused(trainer, fit)).any():
            break
        fit = without(trainer, fit, unused)
    return fit, trials.reached
