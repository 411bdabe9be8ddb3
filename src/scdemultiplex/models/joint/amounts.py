"""Distributions of an amount of tag on top of the background. They take any shape, on the log scale."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from scdemultiplex.models.arrays import Floats, Ints

STEP = 0.2
LOGS = np.arange(-12.0, 28.0, STEP)  # wide enough for any count at any size
TAPER = 0.5  # a power of the amount; a steeper fall would lose the dim cells that real pools have


@cache
def _blur(width: float) -> Floats:
    return normal(LOGS, np.full(len(LOGS), width))


def normal(means: Floats, deviations: Floats) -> Floats:
    """Shape (len(means), LOGS): normal distributions."""
    masses = np.exp(np.maximum(-0.5 * ((LOGS - means[:, None]) / deviations[:, None]) ** 2, -60))
    shares: Floats = masses / masses.sum(axis=1, keepdims=True)
    return shares


def _positions(logs: Floats) -> tuple[Ints, Floats]:
    """For logs of shape (tags, ...): the node below in a flat (tags, LOGS), and the way to the next."""
    place = ((logs - LOGS[0]) / STEP).clip(0, len(LOGS) - 1.001)
    below = place.astype(np.intp)
    return below + len(LOGS) * np.arange(len(logs)).reshape(-1, *[1] * (logs.ndim - 1)), place - below


def smooth(logs: Floats, cells: Floats, width: float) -> Floats:
    """Shape (tags, LOGS): a kernel density, in cells. Both arrays have shape (tags, sizes, bins)."""
    below, way = _positions(logs)
    length = len(logs) * len(LOGS)
    binned = np.bincount(below.ravel(), (cells * (1 - way)).ravel(), length)
    binned += np.bincount(below.ravel() + 1, (cells * way).ravel(), length)
    return binned.reshape(len(logs), -1) @ _blur(width)


def taper(density: Floats, starts: Floats) -> Floats:
    """Make each tag's density fall towards zero, from its amount in `starts` down."""
    below, _ = _positions(np.log(starts))
    shares = (np.exp(LOGS) / starts[:, None]) ** TAPER
    return np.where(shares < 1, np.minimum(density, density.take(below)[:, None] * shares), density)


@dataclass(frozen=True)
class Amount:
    """The log amount is drawn from `density`, plus `shifts`, and held within the bounds."""

    density: Floats  # (tags, LOGS)
    shifts: Floats  # this and the bounds broadcast to (tags, sizes)
    least: Floats
    most: Floats

    def masses(self, amounts: Floats) -> Floats:
        """The share of the density between neighbouring amounts, which have shape (tags, sizes, edges)."""
        cumulative = np.cumsum(self.density, axis=1).ravel()
        held = np.minimum(np.maximum(amounts, self.least[..., None]), self.most[..., None])
        below, way = _positions(np.log(held) - self.shifts[..., None] - STEP / 2)
        reached = cumulative.take(below) * (1 - way) + cumulative.take(below + 1) * way
        masses: Floats = np.maximum(np.diff(reached), 0) / self.density.sum(axis=1)[:, None, None]
        return masses


def median(density: Floats) -> Floats:
    """Shape (tags,): the median amount."""
    reached = np.cumsum(density, axis=1)
    return np.exp([np.interp(row[-1] / 2, row, LOGS + STEP / 2) for row in reached])
