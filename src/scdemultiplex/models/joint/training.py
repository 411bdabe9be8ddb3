"""Fit the joint model by EM."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels
from scdemultiplex.models.joint.droplets import fit_prior, list_contents
from scdemultiplex.models.joint.emission import fit_emission
from scdemultiplex.models.joint.expectation import Expected, FittedCells
from scdemultiplex.models.joint.grids import Grids, size_grid
from scdemultiplex.models.joint.posterior import Model
from scdemultiplex.models.joint.screening import find_used
from scdemultiplex.models.joint.start import first_guess
from scdemultiplex.models.workers import Workers

MAX_ROUNDS = 100
SETTLED = 0.001  # the share of the cells' probability that a round may still move between contents
SCREENING_ROUND = 5  # by now a real tag has shown itself, and noise has not yet bent the fit


@dataclass(frozen=True)
class Training:
    model: Model
    used: Bools  # (tags,) those that show a sample. If one has dropped out, the fit was cut short.
    expected: Floats  # (tags, 2, bins) the well's cells that the model expects without each tag, and with it
    rounds: int
    converged: bool


def _curves(model: Model, expected: Expected) -> Floats:
    parts = ((expected.absent, model.emission.absent), (expected.present, model.emission.present))
    return np.stack([np.einsum("ts,tsb->tb", cells.sum(axis=2), bins) for cells, bins in parts], axis=1)


def train(
    counts: Ints,
    labels: Labels,
    used: Bools,
    edges: Ints,
    cutoffs: Mapping[int, float],
    known: Bools | None,
    workers: Workers,
) -> Training:
    """Fit counts of shape (tags, cells). The tags that are not `used` are background only."""
    # A cell with part of a combination gets a content of its own, so that it is not forced into a sample.
    parts = [(tag,) for tag in np.flatnonzero(used).tolist() if (tag,) not in labels]
    contents = list_contents([*labels, *parts], len(counts))
    led = [*labels, *(part for part in parts if not any(part[0] in label for label in labels))]
    start = first_guess(counts, led, cutoffs, known)
    grids = Grids(edges, size_grid(start.sizes) if len(counts) > 1 else np.zeros(1))
    counts = counts[:, start.rows]
    cells = FittedCells(counts, start, grids)
    expected, emission = cells.guess(contents), None
    for number in range(1, MAX_ROUNDS + 1):
        emission = fit_emission(expected.absent, expected.present, grids, used, contents.crowded, emission)
        model = Model(grids, emission, contents, fit_prior(expected.contents, contents), cutoffs)
        before, expected = expected, cells.expect(model, workers)
        moved = abs(expected.probabilities - before.probabilities).sum(axis=0) / 2
        settled = number >= SCREENING_ROUND and bool((moved * cells.weights).mean() < SETTLED)
        kept = find_used(counts, start.weights, model, used) if number == SCREENING_ROUND else used
        if settled or not np.array_equal(kept, used):
            break
    return Training(model, kept, _curves(model, expected) * start.weights.mean(), number, settled)
