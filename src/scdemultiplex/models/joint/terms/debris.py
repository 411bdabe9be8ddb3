"""Debris: a piece of another cell, or a speck of antibody, that brings a tag into a droplet without a cell.

Larger pieces are never more common than smaller ones. Any such density of the log amount is a mixture of
ramps, each level up to its own end. A second cell is different: its amounts have a peak.

Sticky cells gather other samples' tags, the more the larger they are. A faint tag that is gathered can be
as high as in its own cells: an echo. That looks much like a doublet, so only a failed check proposes it.
"""

from dataclasses import dataclass, replace

import numpy as np

from scdemultiplex.models.arrays import TINY, Bools, Floats
from scdemultiplex.models.evidence import PLAIN_FOLD
from scdemultiplex.models.joint.terms.background import Background
from scdemultiplex.models.joint.terms.signal import Signal

RAMPS = 6
PIECE = 0.2  # of a cell's typical signal: all ramps but one end below this
WHOLE = 2.0  # where that one ends, as a cell that has lost its RNA brings all of its tag
STEEPNESS = 4.0  # the power of the amount by which a ramp rises and falls
FIRST_RATE = 0.05


@dataclass(frozen=True)
class Debris:
    rates: Floats  # (tags, ramps) among the droplets that lack the tag's cell
    trend: Floats  # (sizes,) a factor on the rates; 1 unless the cells are sticky
    sticky: bool = False

    @property
    def by_size(self) -> Floats:
        """Shape (tags, ramps, sizes)."""
        rates = self.rates[..., None] * self.trend
        bounded: Floats = rates / np.maximum(rates.sum(axis=1, keepdims=True), 1)
        return bounded.astype(np.float32)

    def ramps(
        self, log_amounts: Floats, sizes: Floats, background: Background, signal: Signal, used: Bools
    ) -> Floats:
        """Shape (tags, ramps, sizes, amounts). An unused tag has no signal, so any amount is allowed."""
        logs = log_amounts.astype(np.float32)
        start = np.log(np.maximum(background.typical, 0.5))[:, None]  # less is part of the background
        piece, whole = (np.log(share * signal.typical)[:, None] for share in (PIECE, WHOLE))
        if self.sticky:
            piece = np.clip(start + np.log(PLAIN_FOLD), piece, whole)
        pieces = piece - (piece - start).clip(0) * np.linspace(1, 0, RAMPS - 1)
        ends = np.where(
            used[:, None], np.hstack([pieces, whole]), np.linspace(start[:, 0], logs[-1], RAMPS).T
        )
        ends = ends[..., None] + ((used * signal.slopes)[:, None] * sizes)[:, None]
        starts = start + background.slopes[:, None] * sizes
        masses = _step(ends.astype(np.float32)[..., None] - logs)
        masses *= _step(logs - starts.astype(np.float32)[..., None])[:, None]
        masses /= np.einsum("trsa->trs", masses)[..., None]
        return masses

    def refit(self, cells: Floats, absent: Floats, most_whole: Floats) -> "Debris":
        """The M-step, for expected `cells` in the shape of `by_size`, among the (tags, sizes) `absent`."""
        on_ramps, lacking = cells.sum(axis=2), absent.sum(axis=1)
        rates = (on_ramps + FIRST_RATE / RAMPS) / (np.maximum(lacking, on_ramps.sum(axis=1))[:, None] + 1)
        if self.sticky:
            return replace(
                self, rates=rates, trend=(cells.sum(axis=(0, 1)) + 1) / (rates.sum(axis=1) @ absent + 1)
            )
        rates[:, -1] = np.minimum(rates[:, -1], most_whole)
        return replace(self, rates=rates)


def _step(logs: Floats) -> Floats:
    """From next to 0 below zero, to 1 above it."""
    heights: Floats = 1 / (1 + np.exp(np.minimum(-STEEPNESS * logs, -np.log(TINY))))
    return heights


def first_debris(tags: int, sizes: int) -> Debris:
    return Debris(np.full((tags, RAMPS), FIRST_RATE / RAMPS), np.ones(sizes))
