"""What the reads say of each cell, whichever program weighed them."""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.models.arrays import Floats

MOST_LOG_GAP = (
    30.0  # a log-likelihood further below the cell's best is raised to this, as no read is that sure
)


@dataclass(frozen=True)
class DonorEvidence:
    """Likelihoods, scaled so that each cell's highest is 1."""

    singlets: Floats  # (donors, cells)
    halves: Floats  # (donors, cells) a doublet of two donors has the product of theirs
    nobody: Floats  # (2, cells) of a cell of no known donor, and of ambient RNA alone

    def pairs(self, first: Floats, second: Floats) -> Floats:
        """Sum the doublets of two different donors, weighted by two arrays whose last axis is the donors."""
        both: Floats = (first @ self.halves) * (second @ self.halves) - (first * second) @ self.halves**2
        return both.clip(0)


def donor_evidence(singlets: Floats, partners: Floats, nobody: Floats | None = None) -> DonorEvidence:
    """From log-likelihoods. `partners` has those of each donor's doublet with the cell's best donor.

    These doublets stay exact. The others, which matter only in cells with few reads, follow from them.
    """
    cells, best = np.arange(singlets.shape[1]), singlets.argmax(axis=0)
    partners = np.where(np.arange(len(singlets))[:, None] == best, -np.inf, partners)
    second = partners.argmax(axis=0)
    nobody = np.full((2, len(cells)), -np.inf) if nobody is None else nobody
    top = np.max([singlets[best, cells], partners[second, cells], *nobody], axis=0)
    singlets, partners = (np.maximum(logs - top, -MOST_LOG_GAP) for logs in (singlets, partners))
    lead = (partners[second, cells] + (singlets[best, cells] - singlets[second, cells]) / 2) / 2
    halves = partners - lead
    halves[best, cells] = lead
    return DonorEvidence(np.exp(singlets), np.exp(halves), np.exp(nobody - top))
