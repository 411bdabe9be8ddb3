"""Join each well's tags with its genetics, and decide each cell again."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.calling.genetics_donors import DonorNamer, WellDonors, doubted_donors, find_heirs
from scdemultiplex.calling.wells import WellFit
from scdemultiplex.core import progress
from scdemultiplex.core.genetics import AlleleCounts, Clusters, Genetics, KnownDonors
from scdemultiplex.core.pool import DOUBLET, NEGATIVE, Pool, SampleFacts
from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.genetics.alleles import fit_alleles
from scdemultiplex.models.genetics.clusters import fit_clusters
from scdemultiplex.models.genetics.design import DonorFit
from scdemultiplex.models.genetics.link import TINY, with_likelier_label_first
from scdemultiplex.models.genetics.outcomes import outcomes, trust_in_alleles, trust_in_tool
from scdemultiplex.models.genetics.reads import Reads
from scdemultiplex.models.posterior import ReadLikelihoods
from scdemultiplex.models.tag_evidence import TagEvidence

LEAST_CELLS = 20  # with evidence, for a well's genetics to be fitted
SURE_DONOR = 0.7  # the probability that a cell needs to be given one of several donors


@dataclass(frozen=True)
class WellGenetics:
    cells: Ints
    reads: ReadLikelihoods | None = None  # None if they do not tell the samples apart
    design: WellDonors | None = None  # None if there was too little to fit
    donors: Floats | None = None


def has_evidence(genetics: Genetics) -> Bools:
    """Shape (cells,)."""
    if isinstance(genetics, AlleleCounts):
        return np.asarray(np.diff(genetics.ref_reads.indptr) + np.diff(genetics.alt_reads.indptr) > 0)
    return np.asarray(genetics.singlets.any(axis=0) | genetics.partners.any(axis=0))


def fit_genetics(
    pool: Pool, wells: list[WellFit], genetics: Genetics, known: KnownDonors | None
) -> list[WellGenetics]:
    heard, namer, joined = has_evidence(genetics), DonorNamer(pool, genetics), []
    for fit in wells:
        # In the order of their barcodes, so that the input's order changes no call.
        cells = np.flatnonzero(heard[fit.well.rows])
        cells = cells[np.argsort(pool.barcodes[fit.well.rows[cells]])]
        joined.append(_join_well(pool, fit, genetics, cells, namer))
    return joined


def _join_well(pool: Pool, fit: WellFit, genetics: Genetics, cells: Ints, namer: DonorNamer) -> WellGenetics:
    learned = _fit_donors(pool, fit, genetics, cells) if len(cells) >= LEAST_CELLS else None
    if learned is None:
        return WellGenetics(cells)
    trust = (
        trust_in_tool(learned, genetics.weighed)
        if isinstance(genetics, Clusters)
        else trust_in_alleles(learned)
    )
    heirs, lost = find_heirs(pool, fit, learned, genetics)
    found = outcomes(learned, trust, heirs, doubted_donors(pool, fit, learned, lost))
    reads = ReadLikelihoods(cells, found.contents) if learned.related else None
    return WellGenetics(cells, reads, namer.name(fit, learned, found, heirs), found.donors)


def cell_donors(fit: WellFit, found: WellGenetics, genetics: Genetics) -> NDArray[np.object_]:
    """A sample of one donor gives it to all its cells. Elsewhere the cell's own reads must say which."""
    calls, cells, design = fit.calls, found.cells, found.design
    if design is None or found.donors is None or fit.final is None:
        return np.full(len(calls), "", object)
    donors = np.full(len(calls), -1)
    likely = found.donors / (found.donors.sum(axis=0) + TINY)
    sure = likely.max(axis=0) >= SURE_DONOR
    unnamed = (calls[cells] == NEGATIVE) & (found.donors[design.unnamed].sum(axis=0) >= SURE_DONOR)
    donors[cells] = np.where(sure & (unnamed | (calls[cells] >= 0)), likely.argmax(axis=0), -1)
    if isinstance(genetics, AlleleCounts):  # they were not asked to part the people of a sample
        donors[calls >= 0] = -1
    donors = np.where((calls >= 0) & ~design.mixed[calls.clip(0)], design.main[calls.clip(0)], donors)
    return np.array([*design.names, ""], object)[np.where(calls == fit.final.best[0], donors, -1)]


def _fit_donors(pool: Pool, fit: WellFit, genetics: Genetics, cells: Ints) -> DonorFit | None:
    task = "Joining tags and genotypes"
    progress.advance(task, 0)
    tags, rows = _tag_evidence(fit, cells), fit.well.rows[cells]
    if isinstance(genetics, Clusters):
        return fit_clusters(tags, genetics.singlets[:, rows], genetics.partners[:, rows], genetics.weighed)
    said = [pool.sample_facts.get(pool.labels[i].sample, SampleFacts()).donor for i in fit.well.pool_labels]
    kin = [said.index(donor) if donor else label for label, donor in enumerate(said)]
    reads = Reads(
        genetics.ref_reads, genetics.alt_reads, rows, int(np.count_nonzero(tags.singlets.sum(axis=1) >= 1))
    )
    return fit_alleles(tags, reads, kin, lambda share: progress.advance(task, share))


def _tag_evidence(fit: WellFit, cells: Ints) -> TagEvidence:
    tags = fit.posterior.of_cells(cells)
    contents, paired = tags.contents.astype(float), (tags.pair >= 0).all(axis=0)
    shares, pair = contents.mean(axis=1), 0.8 * paired * contents[DOUBLET]
    return with_likelier_label_first(
        TagEvidence(
            contents[:-2],
            tags.pair.clip(0)[:, None],
            pair[None],
            contents[DOUBLET] - pair,
            contents[NEGATIVE],
            shares[:-2],
            *shares[-2:],
        )
    )
