"""What the summary says of the genetics, and each sample's alleles, which stay out of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scdemultiplex.calling.genetics import WellGenetics, cell_donors, has_evidence
from scdemultiplex.calling.genetics_donors import (
    SECOND_DONOR_CELLS,
    WellDonors,
    expected_clusters,
    said_donor,
)
from scdemultiplex.calling.table import stage_column
from scdemultiplex.calling.wells import WellFit, join
from scdemultiplex.core.genetics import (
    AlleleCounts,
    Clusters,
    Contradiction,
    DonorCells,
    Genetics,
    GeneticsSummary,
    SampleDonors,
)
from scdemultiplex.core.genotypes import Genotypes
from scdemultiplex.core.pool import DOUBLET, NEGATIVE, Pool
from scdemultiplex.core.result import Result

MAIN_SHARE = 0.5  # a sample is another person's if that one has this share of its cells,
EXPECTED_SHARE = 0.25  # and the expected donor has under this
BLOCK_CELLS = 2000

# A well's samples, one for each label, and its donors.
_Well = tuple[list[str], WellDonors]


def _reasons(fit: WellFit, donors: Any) -> dict[str, Any]:
    assert fit.final
    sample_of = np.array([*fit.well.samples, DOUBLET, NEGATIVE])
    calls, old = fit.calls, fit.stages.get("rna", fit.stages["joint"])
    changed = sample_of[calls] != sample_of[old]
    return {
        "rescued": (calls >= 0) & (old == NEGATIVE),
        "corrected": changed & (calls >= 0) & (old >= 0),
        "one_donor": (calls >= 0) & (old == DOUBLET),
        "two_donors": changed & (calls == DOUBLET),
        "conflict": changed & (fit.final.best[0] == NEGATIVE),
        "unnamed_donor": (calls == NEGATIVE) & (donors != ""),
    }


def with_genetics(
    result: Result, fits: list[WellFit], found: list[WellGenetics], genetics: Genetics
) -> Result:
    pool = result.pool
    names = [cell_donors(fit, each, genetics) for fit, each in zip(fits, found, strict=True)]
    cases = list(map(_reasons, fits, names))
    reason = result.calls["reason"].array.add_categories(list(cases[0]))
    for name in cases[0]:
        reason[join(pool, fits, [each[name] for each in cases])] = name
    calls = result.calls.assign(
        reason=reason,
        tag_call=stage_column(pool, fits, "joint"),
        donor=pd.Categorical(join(pool, fits, names)),
    )
    wells = [
        ([pool.labels[index].sample for index in fit.well.pool_labels], each.design)
        for fit, each in zip(fits, found, strict=True)
        if each.design
    ]
    mixed = {samples[label] for samples, donors in wells for label in np.flatnonzero(donors.mixed)}
    for samples, donors in wells:  # a sample's pooled tags may each mark another donor
        large = donors.cells.sum(axis=1) >= SECOND_DONOR_CELLS
        pairs = {(samples[label], donors.main[label]) for label in np.flatnonzero(large)}
        mixed |= {sample for sample, count in Counter(sample for sample, _ in pairs).items() if count > 1}
    recovered = {samples[label] for samples, donors in wells for label in donors.heirs.values()}
    reasons, tag_cells = calls["reason"].value_counts(), calls["tag_call"].value_counts()
    by_sample = dict(iter(calls["donor"].groupby(calls["assignment"], observed=True)))
    shared, split = _kinship(pool, wells)
    summary = GeneticsSummary(
        source=genetics.source,
        format=genetics.format,
        allele_counts=isinstance(genetics, AlleleCounts),
        matched_cells=int(genetics.found.sum()),
        cells_with_evidence=int(has_evidence(genetics).sum()),
        used=any(each.reads for each in found),
        changes={name: int(reasons[name]) for name in cases[0]},
        samples=[
            SampleDonors(
                name=name,
                mixed=name in mixed,
                donors=_donor_cells(by_sample[name]) if name in by_sample else [],
                tag_cells=int(tag_cells[name]),
                recovered=name in recovered,
            )
            for name in pool.samples
        ],
        shared_donors=shared,
        split_donors=split,
        unnamed_donors=_donor_cells(calls["donor"][calls["reason"] == "unnamed_donor"]),
        contradictions=list({str(each): each for each in _contradictions(pool, wells, genetics)}.values()),
    )
    genotypes = _genotypes(pool, calls, genetics) if isinstance(genetics, AlleleCounts) else None
    return replace(result, calls=calls, summary={**result.summary, "genetics": summary}, genotypes=genotypes)


def _donor_cells(donors: "pd.Series[str]") -> list[DonorCells]:
    sizes = sorted(
        (-int(cells), str(name)) for name, cells in donors.value_counts().items() if name and cells
    )
    return [DonorCells(donor=name, cells=-cells) for cells, name in sizes]


def _kinship(pool: Pool, wells: list[_Well]) -> tuple[list[list[str]], list[list[str]]]:
    """The samples that are one person, and those that the sheet wrongly says are."""
    shared, split = [], []
    for samples, donors in wells:
        plain = np.flatnonzero(~donors.mixed & (donors.cells.sum(axis=1) >= SECOND_DONOR_CELLS))
        found: dict[int, set[str]] = {}
        said: dict[str | None, dict[str, set[int]]] = {}
        for label in plain:
            found.setdefault(donors.main[label], set()).add(samples[label])
            said.setdefault(said_donor(pool, samples[label]), {}).setdefault(samples[label], set()).add(
                donors.main[label]
            )
        shared += [group for group in found.values() if len(group) > 1]
        split += [
            set(group) for name, group in said.items() if name and len(set().union(*group.values())) > 1
        ]

    def ordered(groups: list[set[str]]) -> list[list[str]]:
        places = {tuple(at for at, name in enumerate(pool.samples) if name in group) for group in groups}
        return [[pool.samples[at] for at in group] for group in sorted(places)]

    return ordered(shared), ordered(split)


def _contradictions(pool: Pool, wells: list[_Well], genetics: Genetics) -> Iterator[Contradiction]:
    expected = expected_clusters(pool, genetics)
    if not expected or not isinstance(genetics, Clusters):
        return
    for samples, donors in wells:
        for label in sorted(range(len(samples)), key=lambda at: pool.samples.index(samples[at])):
            sample, cells, main = samples[label], donors.cells[label], donors.main[label]
            if cells.sum() < SECOND_DONOR_CELLS or cells[main] < MAIN_SHARE * cells.sum():
                continue
            if sample in expected:
                wrong = cells[expected[sample]] < EXPECTED_SHARE * cells.sum()
            else:
                # A person whom the tool does not know would be strewn over several that it does.
                wrong = bool(said_donor(pool, sample)) and genetics.named[main] and not donors.mixed[label]
            if wrong:
                yield Contradiction(
                    sample=sample, expected=said_donor(pool, sample) or sample, found=genetics.names[main]
                )


def _genotypes(pool: Pool, calls: pd.DataFrame, counts: AlleleCounts) -> Genotypes | None:
    if counts.sites is None:
        return None
    samples = pd.Index(pool.samples, dtype=object).get_indexer(pd.Index(calls["assignment"], dtype=object))
    cells = np.flatnonzero(samples >= 0)
    lists: Any = sparse.csc_array(
        (np.ones(len(cells), np.int64), (samples[cells], cells)), (len(pool.samples), len(samples))
    )
    votes = [sparse.csr_array((len(pool.samples), len(counts.sites)), dtype=np.int64)] * 2
    for start in range(0, len(samples), BLOCK_CELLS):
        rows = slice(start, start + BLOCK_CELLS)
        lead, members = counts.ref_reads[rows] - counts.alt_reads[rows], lists[:, rows].tocsr()
        votes = [votes[0] + members @ (lead > 0), votes[1] + members @ (lead < 0)]
    seen = np.union1d(votes[0].indices, votes[1].indices)
    return Genotypes(
        counts.sites.iloc[seen], tuple(pool.samples), *(each[:, seen].toarray() for each in votes)
    )
