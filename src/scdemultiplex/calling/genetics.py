"""Run the genetic model on each well, and word what it adds: two columns and a section of the summary."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scdemultiplex.calling.table import stage_column
from scdemultiplex.calling.wells import WellFit, join, join_calls
from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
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
from scdemultiplex.core.result import TagInWell
from scdemultiplex.models.arrays import Bools, Ints
from scdemultiplex.models.decision import as_cutoffs_show
from scdemultiplex.models.evidence import NO_SIGNAL
from scdemultiplex.models.genetics import WellGenetics, checks, fit_well
from scdemultiplex.models.genetics.reads import summed_votes
from scdemultiplex.models.genetics.samples import donor_names, stated_donors


def _has_evidence(genetics: Genetics) -> Bools:
    """Shape (cells,)."""
    if isinstance(genetics, AlleleCounts):
        return np.diff(genetics.ref_reads.indptr + genetics.alt_reads.indptr) > 0
    return np.asarray(genetics.singlets.any(axis=0) | genetics.partners.any(axis=0))


def fit_genetics(
    pool: Pool,
    fits: list[WellFit],
    staining: list[list[TagInWell]],
    genetics: Genetics,
    known: KnownDonors | None,
) -> tuple[Pool, list[WellFit], list[WellGenetics | None]]:
    """The pool and the fits, with a label for each donor of an untagged well; and each well's genetics."""
    usable, wells, with_donors = _has_evidence(genetics), [], []
    advance = partial(progress.advance, "Fitting the genotypes")
    for fit, tags in zip(fits, staining, strict=True):
        well = fit.well
        cells = np.flatnonzero(usable[well.rows])
        cells = cells[np.argsort(pool.barcodes[well.rows[cells]])]  # so that their order changes no call
        labels = [pool.labels[index] for index in well.pool_labels]
        good = [all(tags[tag]["status"] == "good" for tag in label.tags) for label in labels]
        shown = as_cutoffs_show(fit.posterior, fit.bound, cells).of_cells(cells)
        fitted = fit_well(
            pool, labels, np.array(good, bool), shown, cells, well.rows[cells], genetics, known, advance
        )
        added = fitted.donors.labels[len(labels) :] if fitted else []
        with_donors.append(fit.with_labels(range(len(pool.labels), len(pool.labels) + len(added))))
        pool = replace(pool, labels=(*pool.labels, *added))
        wells.append(fitted)
    has_tags = any(state not in NO_SIGNAL for fit in fits for state in fit.states)
    if not has_tags and not any(well and well.reads for well in wells):
        raise InputError(
            f"No tag marks the cells, and {genetics.source} shows only one genotype, so nothing tells the "
            "samples apart. That is so for one donor, twins and inbred animals. If these are different "
            "people, there are too few cells or reads: count the alleles at more sites.",
            "--genetics",
        )
    return pool, with_donors, wells


def describe_genetics(
    pool: Pool,
    fits: list[WellFit],
    calls: pd.DataFrame,
    wells: list[WellGenetics | None],
    genetics: Genetics,
    known: KnownDonors | None,
) -> tuple[pd.DataFrame, GeneticsSummary, Genotypes | None]:
    """The calls table with its new reasons and columns, the summary's section, and each sample's alleles."""
    clusters = genetics if isinstance(genetics, Clusters) else None
    names = donor_names(pool, [well.donors if well else None for well in wells], clusters)
    cell_donors = [
        np.array([*each, ""], object)[well.donors_of(fit.calls) if well else [-1] * len(fit.calls)]
        for each, fit, well in zip(names, fits, wells, strict=True)
    ]
    calls = calls.assign(
        tag_call=stage_column(pool, fits, "joint"), donor=pd.Categorical(join(pool, fits, cell_donors))
    )
    changes = _changes(calls, join_calls(pool, fits, [fit.stages["genetics"] for fit in fits]))
    reasons: Any = pd.Categorical(calls["reason"]).add_categories(list(changes))
    for reason, cells in changes.items():
        reasons[cells] = reason
    calls["reason"] = reasons

    votes = genotypes = None
    if isinstance(genetics, AlleleCounts):
        labels = join_calls(pool, fits, [fit.calls for fit in fits])
        votes = summed_votes(genetics.ref_reads, genetics.alt_reads, labels, len(pool.labels))
        if genetics.sites is not None:
            genotypes = _genotypes(pool, genetics.sites, votes)
    fitted = list(filter(None, wells))
    donors = [well.donors for well in fitted]
    kinship = checks.kinship_of(pool, donors, votes)
    summary = GeneticsSummary(
        source=genetics.source,
        format=genetics.format,
        allele_counts=not clusters,
        matched_cells=int(genetics.found.sum()),
        cells_with_evidence=int(_has_evidence(genetics).sum()),
        used=any(well.reads for well in fitted),
        changes={reason: int((reasons == reason).sum()) for reason in changes},
        samples=_sample_donors(pool, calls, fitted),
        shared_donors=checks.shared_donors(kinship),
        split_donors=checks.split_donors(kinship),
        unnamed_donors=_donor_cells(calls["donor"][reasons == "unnamed_donor"]),
        contradictions=checks.contradictions(pool, donors),
        ambient_droplets=round(sum(well.ambient_droplets for well in fitted)),
        well_conflicts=checks.well_conflicts(kinship, by_genotype=not clusters),
        flows=checks.flows(pool, donors),
        known=_known_names(pool, calls, fitted, known or genetics),
    )
    return calls, summary, genotypes


def _changes(calls: pd.DataFrame, after_reads: Ints) -> dict[str, Bools]:
    """The cells that have each of the genetics' reasons. A later reason overrules an earlier one."""
    is_singlet = (calls["classification"] == "Singlet").to_numpy()
    changed = (calls["assignment"] != calls["tag_call"]).to_numpy()
    was_negative, was_doublet = ((calls["tag_call"] == name).to_numpy() for name in ("Negative", "Doublet"))
    # A cell that --min-probability or the RNA set aside keeps that as its reason.
    is_negative = (after_reads == NEGATIVE) & (calls["reason"] != "uncertain").to_numpy()
    return {
        "corrected": changed & is_singlet,
        "rescued": was_negative & is_singlet,
        "one_donor": was_doublet & is_singlet,
        "two_donors": changed & (after_reads == DOUBLET) & (calls["classification"] == "Doublet").to_numpy(),
        "conflict": changed & is_negative,
        "unnamed_donor": is_negative & (calls["donor"] != "").to_numpy(),
    }


def _donor_cells(donors: "pd.Series[str]") -> list[DonorCells]:
    """The largest first."""
    sizes = donors.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return [DonorCells(donor=str(name), cells=int(cells)) for name, cells in sizes.items() if name and cells]


def _sample_donors(pool: Pool, calls: pd.DataFrame, wells: list[WellGenetics]) -> list[SampleDonors]:
    mixed = {sample for well in wells for sample in well.donors.mixed_samples}
    doubts = {
        well.donors.labels[label].sample: well.doubt_of(donor)
        for well in wells
        for donor, label in well.donors.recovered.items()
    }
    by_sample = dict(iter(calls["donor"].groupby(calls["assignment"], observed=False)))
    tag_cells = calls["tag_call"].value_counts()
    return [
        SampleDonors(
            name=name,
            mixed=name in mixed,
            donors=_donor_cells(by_sample[name]),
            tag_cells=int(tag_cells[name]),
            recovered=name in doubts,
            doubt=doubts.get(name),
        )
        for name in pool.samples
    ]


def _known_names(
    pool: Pool, calls: pd.DataFrame, wells: list[WellGenetics], source: Genetics | KnownDonors
) -> KnownNames | None:
    names = list(wells[0].donors.identities.names) if wells else []
    if not names:
        return None
    sizes = calls["assignment"].value_counts()
    listed = [name for name in pool.samples if sizes[name]]
    if isinstance(source, KnownDonors):  # given in order to check the samples, with or without a table
        to_check = [name for name in listed if name in pool.sample_facts] or listed
    else:
        to_check = [name for name in listed if stated_donors(pool, name)]
    confirmed = checks.confirmed_samples(pool, [well.donors for well in wells])
    unchecked = [name for name in to_check if name not in confirmed]
    return KnownNames(source=source.source, names=names, unchecked=unchecked)


def _genotypes(pool: Pool, sites: pd.DataFrame, votes: Any) -> Genotypes:
    """Sum the labels' votes by sample, at the sites that have any."""
    seen = np.union1d(votes[0].indices, votes[1].indices)
    samples = pool.samples
    of_sample = sparse.csr_array([[label.sample == name for label in pool.labels] for name in samples])
    ref, alt = ((of_sample @ each[:, seen]).astype(np.int64).toarray() for each in votes)
    return Genotypes(sites.iloc[seen], tuple(samples), ref, alt)
