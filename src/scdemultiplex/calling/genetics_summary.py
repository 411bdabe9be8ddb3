"""What the genetics add to a result: columns, a part of the summary, and each sample's alleles."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.calling import genetics_checks as checks
from scdemultiplex.calling.genetics import WellGenetics, has_evidence
from scdemultiplex.calling.genetics_donors import WellDonors, donor_names
from scdemultiplex.calling.genetics_names import stated_donors
from scdemultiplex.calling.table import stage_column
from scdemultiplex.calling.wells import WellFit, join, join_calls
from scdemultiplex.core.genetics import (
    AlleleCounts,
    Clusters,
    DonorCells,
    Genetics,
    GeneticsSummary,
    KnownDonors,
    KnownNames,
    SampleDonors,
)
from scdemultiplex.core.genotypes import Genotypes
from scdemultiplex.core.pool import DOUBLET, NEGATIVE, Pool
from scdemultiplex.models.arrays import Bools, Ints
from scdemultiplex.models.genetics.distance import genotype_distances
from scdemultiplex.models.genetics.reads import VOTING_SITES, summed_votes

SURE_DONOR = 0.7  # the probability that a cell needs to be given one of several donors


def describe_genetics(
    pool: Pool,
    fits: list[WellFit],
    calls: pd.DataFrame,
    found: list[WellGenetics],
    genetics: Genetics,
    known: KnownDonors | None,
) -> tuple[pd.DataFrame, GeneticsSummary, Genotypes | None]:
    wells = [each.donors for each in found if each.donors]
    calls, changes = _with_columns(pool, calls, fits, found, genetics)
    votes = None
    if isinstance(genetics, AlleleCounts):
        labels = join_calls(pool, fits, [fit.calls for fit in fits])
        votes = summed_votes(genetics.ref_reads, genetics.alt_reads, labels, len(pool.labels))
    kinship = _kinship(pool, wells, votes)
    summary = GeneticsSummary(
        source=genetics.source,
        format=genetics.format,
        allele_counts=votes is not None,
        matched_cells=int(genetics.found.sum()),
        cells_with_evidence=int(has_evidence(genetics).sum()),
        used=any(each.reads for each in found),
        changes=changes,
        samples=_sample_donors(pool, calls, wells),
        shared_donors=checks.shared_donors(pool, wells),
        split_donors=checks.split_donors(pool, kinship),
        unnamed_donors=_donor_cells(calls["donor"][calls["reason"] == "unnamed_donor"]),
        contradictions=checks.contradictions(pool, wells),
        ambient_droplets=round(sum(each.ambient_droplets for each in found)),
        well_conflicts=checks.well_conflicts(pool, kinship, votes is not None),
        flows=checks.flows(pool, wells),
        known=_known_names(pool, calls, wells, genetics, known),
    )
    genotypes = None
    if isinstance(genetics, AlleleCounts) and genetics.sites is not None:
        genotypes = _genotypes(pool, genetics.sites, votes)
    return calls, summary, genotypes


def _with_columns(
    pool: Pool, calls: pd.DataFrame, fits: list[WellFit], found: list[WellGenetics], genetics: Genetics
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The table with its reasons, `tag_call` and `donor`, and the cells that have each new reason."""
    clusters = genetics if isinstance(genetics, Clusters) else None
    names = donor_names(pool, [each.donors for each in found], clusters)
    donors = list(map(_cell_donors, fits, found))
    named = [np.array([*each, ""], object)[cells] for each, cells in zip(names, donors, strict=True)]
    cases = list(map(_reasons, fits, donors))
    reasons: Any = pd.Categorical(calls["reason"]).add_categories(list(cases[0]))
    for reason in cases[0]:
        reasons[join(pool, fits, [each[reason] for each in cases])] = reason
    calls = calls.assign(
        reason=reasons,
        tag_call=stage_column(pool, fits, "joint"),
        donor=pd.Categorical(join(pool, fits, named)),
    )
    return calls, {reason: int((reasons == reason).sum()) for reason in cases[0]}


def _cell_donors(fit: WellFit, found: WellGenetics) -> Ints:
    """A sample of one donor gives it to all its cells. Elsewhere the cell's own reads must say which."""
    assert fit.decision
    calls, well, donors = fit.calls, found.donors, np.full(len(fit.calls), -1)
    if well is None or found.cell_donors is None:
        return donors
    sure = found.cell_donors.max(axis=0) >= SURE_DONOR
    donors[found.cells] = np.where(sure, found.cell_donors.argmax(axis=0), -1)
    unnamed = (fit.decision.calls == NEGATIVE) & well.unnamed[donors]
    label = calls.clip(0)
    return np.where(
        (calls >= 0) & ~well.mixed[label], well.main[label], np.where((calls >= 0) | unnamed, donors, -1)
    )


def _reasons(fit: WellFit, donors: Ints) -> dict[str, Bools]:
    """The cells that have each reason. A later reason overrules an earlier one."""
    assert fit.decision
    sample_of = np.array([*fit.well.samples, DOUBLET, NEGATIVE])
    calls, before = fit.calls, fit.stages["joint"]
    changed = (sample_of[calls] != sample_of[before]) & (calls == fit.stages["genetics"])
    return {
        "rescued": (calls >= 0) & (before == NEGATIVE),
        "corrected": changed & (calls >= 0) & (before >= 0),
        "one_donor": (calls >= 0) & (before == DOUBLET),
        "two_donors": changed & (calls == DOUBLET),
        "conflict": changed & (fit.decision.calls == NEGATIVE),
        "unnamed_donor": (calls == NEGATIVE) & (donors >= 0),
    }


def _donor_cells(donors: "pd.Series[str]") -> list[DonorCells]:
    sizes = sorted(
        (-int(cells), str(name)) for name, cells in donors.value_counts().items() if name and cells
    )
    return [DonorCells(donor=name, cells=-cells) for cells, name in sizes]


def _sample_donors(pool: Pool, calls: pd.DataFrame, wells: list[WellDonors]) -> list[SampleDonors]:
    mixed = set()
    for well in wells:  # a sample's pooled tags may each mark another donor
        samples = np.array([label.sample for label in well.labels], object)
        mixed |= {
            name for name in samples if well.holds[(samples == name) & well.large].any(axis=0).sum() > 1
        }
    recovered = {well.labels[label].sample for well in wells for label in well.recovered.values()}
    by_sample = dict(iter(calls["donor"].groupby(calls["assignment"], observed=True)))
    tag_cells = calls["tag_call"].value_counts()
    return [
        SampleDonors(
            name=name,
            mixed=name in mixed,
            donors=_donor_cells(by_sample[name]) if name in by_sample else [],
            tag_cells=int(tag_cells[name]),
            recovered=name in recovered,
        )
        for name in pool.samples
    ]


def _kinship(pool: Pool, wells: list[WellDonors], votes: Any) -> checks.Kinship:
    """By the labels' `votes`, as `combine` compares pools; without them, by a tool's clusters."""
    plain = [(well, at) for well in wells for at in np.flatnonzero(well.large & ~well.mixed).tolist()]
    plain.sort(key=lambda each: pool.labels.index(each[0].labels[each[1]]))
    labels = [well.labels[at] for well, at in plain]
    if votes is None:
        main = np.array([well.main[at] for well, at in plain])
        return checks.Kinship(labels, main[:, None] == main, main[:, None] != main)
    ref, alt = (each[[pool.labels.index(label) for label in labels]] for each in votes)
    sites = np.sort(np.argsort(-np.minimum(ref.sum(axis=0), alt.sum(axis=0)), kind="stable")[:VOTING_SITES])
    found = genotype_distances(ref[:, sites].toarray(), alt[:, sites].toarray())
    return checks.Kinship(labels, found.same, found.different)


def _known_names(
    pool: Pool, calls: pd.DataFrame, wells: list[WellDonors], genetics: Genetics, known: KnownDonors | None
) -> KnownNames | None:
    sizes = calls["assignment"].value_counts()
    listed = [name for name in pool.samples if sizes[name]]
    if known:
        source, names = known.source, list(known.names)
        listed = [name for name in listed if name in pool.sample_facts] or listed
    elif isinstance(genetics, Clusters) and any(genetics.named):
        source, names = genetics.source, list(compress(genetics.names, genetics.named))
        listed = [name for name in listed if stated_donors(pool, name)]
    else:
        return None
    return KnownNames(source=source, names=names, unchecked=checks.unchecked_samples(pool, wells, listed))


def _genotypes(pool: Pool, sites: pd.DataFrame, votes: Any) -> Genotypes:
    seen = np.union1d(votes[0].indices, votes[1].indices)
    samples = [pool.samples.index(label.sample) for label in pool.labels]
    sums: NDArray[np.int64] = np.zeros((2, len(pool.samples), len(seen)), np.int64)
    for allele, of_labels in zip(sums, votes, strict=True):
        of_labels = of_labels[:, seen]
        for label, sample in enumerate(samples):
            allele[sample] += of_labels[[label]].toarray()[0].astype(np.int64)
    return Genotypes(sites.iloc[seen], tuple(pool.samples), *sums)
