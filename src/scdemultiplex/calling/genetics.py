"""Fit each well's genetics, to get the likelihoods of its reads and its donors."""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.calling.genetics_donors import (
    WellDonors,
    failed_labels,
    may_be_lost,
    may_hold,
    recover_samples,
)
from scdemultiplex.calling.genetics_names import Identities, identities_by_genotype, identities_by_tool
from scdemultiplex.calling.wells import WellFit
from scdemultiplex.core import progress
from scdemultiplex.core.genetics import AlleleCounts, Clusters, Genetics, KnownDonors
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.result import TagInWell
from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.decision import as_cutoffs_show
from scdemultiplex.models.genetics.alleles import AlleleFit, fit_alleles
from scdemultiplex.models.genetics.clusters import fit_clusters, trust_in_tool
from scdemultiplex.models.genetics.design import DONOR_CELLS, learn_design, unusual_flows
from scdemultiplex.models.genetics.likelihoods import own_cells, placed_shares, read_likelihoods
from scdemultiplex.models.genetics.link import DonorPosterior
from scdemultiplex.models.genetics.reads import Reads
from scdemultiplex.models.posterior import ReadLikelihoods

TASK = "Joining tags and genotypes"
BEYOND_DOUBT = 0.95  # the probability of a cell's donor


@dataclass(frozen=True)
class WellGenetics:
    cells: Ints  # those of the well's cells that were fitted
    reads: ReadLikelihoods | None = None  # None if they say nothing of the tags
    donors: WellDonors | None = None  # this and the next are None if there was too little to fit
    cell_donors: Floats | None = None  # (donors, cells) the probability of each, by the cell's reads
    ambient_droplets: float = 0.0


def has_evidence(genetics: Genetics) -> Bools:
    """Shape (cells,)."""
    if isinstance(genetics, AlleleCounts):
        return np.asarray(np.diff(genetics.ref_reads.indptr) + np.diff(genetics.alt_reads.indptr) > 0)
    return np.asarray(genetics.singlets.any(axis=0) | genetics.partners.any(axis=0))


def fit_genetics(
    pool: Pool,
    wells: list[WellFit],
    staining: list[list[TagInWell]],
    genetics: Genetics,
    known: KnownDonors | None,
) -> list[WellGenetics]:
    usable, found = has_evidence(genetics), []
    for fit, tags in zip(wells, staining, strict=True):
        progress.advance(TASK, 0)
        cells = np.flatnonzero(usable[fit.well.rows])
        # In the order of their barcodes, so that the input's order changes no call.
        cells = cells[np.argsort(pool.barcodes[fit.well.rows[cells]])]
        found.append(_fit_well(pool, fit, tags, cells, genetics, known))
    return found


def _fit_link(fit: WellFit, cells: Ints, genetics: Genetics) -> DonorPosterior | AlleleFit | None:
    tags, rows = as_cutoffs_show(fit.posterior, fit.bound, cells).of_cells(cells), fit.well.rows[cells]
    if isinstance(genetics, Clusters):
        return fit_clusters(tags, genetics.singlets[:, rows], genetics.partners[:, rows], genetics.weighed)
    used_labels = max(int(np.count_nonzero(tags.contents[:-2].sum(axis=1) >= 1)), 1)
    reads = Reads(genetics.ref_reads, genetics.alt_reads, rows, used_labels)
    return fit_alleles(tags, reads, lambda share: progress.advance(TASK, share))


def _fit_well(
    pool: Pool,
    fit: WellFit,
    tags: list[TagInWell],
    cells: Ints,
    genetics: Genetics,
    known: KnownDonors | None,
) -> WellGenetics:
    fitted = _fit_link(fit, cells, genetics) if len(cells) >= 2 * DONOR_CELLS else None
    if fitted is None:
        return WellGenetics(cells)
    found = fitted.found if isinstance(fitted, AlleleFit) else fitted
    labels = [pool.labels[index] for index in fit.well.pool_labels]
    statuses = [tag["status"] for tag in tags]
    well_stained = np.array([all(statuses[tag] == "good" for tag in label.tags) for label in labels])

    design = learn_design(found, may_hold(pool, labels))
    cell_donors = found.cell_donors()
    identities = _identities(pool, fit.well.rows[cells], cell_donors, genetics, known)
    failed = failed_labels(design, well_stained)
    informative = found.informative
    recovered = recover_samples(pool, labels, design, failed, identities) if informative else {}
    if isinstance(fitted, AlleleFit):
        suspects, trust, debris = fitted.like_debris, fitted.trust(design), fitted.ambient_droplets(design)
        recovered = {donor: label for donor, label in recovered.items() if not fitted.may_be_debris[donor]}
    else:
        # A tool gives debris to some donor, so only a poor tag explains many unstained cells.
        suspects = ~design.members[~well_stained & ~failed].any(axis=0)
        trust, debris = trust_in_tool(design), 0
    placed = placed_shares(design, suspects | may_be_lost(pool, labels, design, failed, recovered))

    own = own_cells(design, recovered)
    flows = design.wrong_tags * unusual_flows(design) * placed * trust.other_donor * informative
    sure = found.tags.contents[:-2] @ (cell_donors > BEYOND_DOUBT).T * design.members
    unnamed = design.left_over & ~own.any(axis=0) & informative
    return WellGenetics(
        cells,
        read_likelihoods(cells, found, design, own, placed, trust) if informative else None,
        WellDonors(labels, own, sure, flows, unnamed, recovered, identities),
        cell_donors,
        debris * informative,
    )


def _identities(
    pool: Pool, rows: Ints, cell_donors: Floats, genetics: Genetics, known: KnownDonors | None
) -> Identities | None:
    if isinstance(genetics, Clusters):
        return identities_by_tool(pool, genetics) if any(genetics.named) else None
    if known is None:
        return None
    donors = np.full(len(pool.barcodes), -1)
    donors[rows] = np.where(cell_donors.max(axis=0) > 0.5, cell_donors.argmax(axis=0), -1)
    return identities_by_genotype(pool, genetics, donors, len(cell_donors), known)
