"""Hold the samples table against the donors that were found. Only names and counts of cells leave here."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from scdemultiplex.core.genetics import Contradiction, Flow, WellConflict
from scdemultiplex.core.pool import Label, Pool
from scdemultiplex.models.arrays import Bools
from scdemultiplex.models.genetics.distance import genotype_distances
from scdemultiplex.models.genetics.reads import VOTING_SITES
from scdemultiplex.models.genetics.samples import WellDonors, stated_donors


@dataclass(frozen=True)
class Kinship:
    """Every pair of the labels that have one donor each. The arrays have shape (labels, labels)."""

    labels: Sequence[Label]
    same: Bools  # they are one person; this and the next are both false where it is unsure
    different: Bools
    same_well: Bools
    stated_same: Bools  # they are one sample, or the samples table gives them the same one donor


def _large_labels(pool: Pool, wells: Sequence[WellDonors]) -> list[tuple[Label, WellDonors, int]]:
    """In the pool's order, each label with cells enough to tell its donor: with its well, and its index."""
    large = [(label, well, i) for well in wells for i, label in enumerate(well.labels) if well.large[i]]
    return sorted(large, key=lambda each: pool.labels.index(each[0]))


def kinship_of(pool: Pool, wells: Sequence[WellDonors], votes: Any) -> Kinship:
    """By the `votes` of the pool's labels, as `combine` compares pools; without any, by a tool's clusters."""
    donors = {label: well.main[i] for label, well, i in _large_labels(pool, wells) if not well.mixed[i]}

    def equal(values: list[Any]) -> Bools:
        return np.array(values)[:, None] == np.array(values)  # type: ignore[no-any-return]

    same = equal(list(donors.values()))
    different = ~same
    if votes:
        ref, alt = (each[[pool.labels.index(label) for label in donors]] for each in votes)
        rarer = np.minimum(ref.sum(axis=0), alt.sum(axis=0))
        sites = np.sort(np.argsort(-rarer, kind="stable")[:VOTING_SITES])
        distances = genotype_distances(ref[:, sites].toarray(), alt[:, sites].toarray())
        same, different = distances.same, distances.different
    stated = [(label.sample, stated_donors(pool, label.sample)) for label in donors]
    people = [f"donor {names[0]}" if len(names) == 1 else f"sample {sample}" for sample, names in stated]
    return Kinship(list(donors), same, different, equal([label.well for label in donors]), equal(people))


def _sample_groups(kinship: Kinship, related: Bools) -> list[list[str]]:
    """The distinct sets of several samples that the rows of `related` hold."""
    groups = [list(dict.fromkeys(label.sample for label in compress(kinship.labels, row))) for row in related]
    return [group for index, group in enumerate(groups) if len(group) > 1 and group not in groups[:index]]


def shared_donors(kinship: Kinship) -> list[list[str]]:
    """The samples of a well that are one person. Those that no tag names are matched across wells too."""
    untagged = np.array([not label.tags for label in kinship.labels], bool)
    return _sample_groups(kinship, kinship.same & (kinship.same_well | np.outer(untagged, untagged)))


def split_donors(kinship: Kinship) -> list[list[str]]:
    """The samples of a well that are different people, although the table gives them one donor."""
    should_agree = kinship.stated_same & kinship.same_well
    return _sample_groups(kinship, should_agree & (should_agree & kinship.different).any(axis=1))


def well_conflicts(kinship: Kinship, by_genotype: bool) -> list[WellConflict]:
    """The samples, or the samples of one donor, that are different people in two wells."""
    labels, should_agree = kinship.labels, kinship.stated_same & ~kinship.same_well
    # Pooled tags may mark different people, so a label is in doubt only if nothing in that well agrees.
    agrees_with_well = (should_agree & kinship.same) @ kinship.same_well
    clashing = should_agree & kinship.different & ~agrees_with_well & ~agrees_with_well.T
    if not by_genotype and clashing.sum() > (should_agree & kinship.same).sum():
        return []  # a tool that ran on each well by itself numbers its clusters anew
    return [
        WellConflict(
            samples=[labels[first].sample, labels[second].sample],
            wells=[labels[first].well, labels[second].well],
            matches=[
                each.sample for each in compress(labels, kinship.same[second] & kinship.same_well[first])
            ],
        )
        for first, second in np.argwhere(clashing)
        if labels[first].well < labels[second].well
    ]


def contradictions(pool: Pool, wells: Sequence[WellDonors]) -> list[Contradiction]:
    """The samples whose cells are not of the known person whom the table names."""
    wrong = {}
    for label, well, index in _large_labels(pool, wells):
        known, cells, donor = well.identities, well.cells[index], well.main[index]
        if expected := known.expected.get(label.sample):
            names = [known.names[each] for each in expected]
            is_wrong = cells @ known.different[:, expected].all(axis=1) > cells.sum() / 2
        else:  # its donor is not known, but it must not be the known donor of another sample
            names = list(stated_donors(pool, label.sample))
            others = [
                i for sample, each in known.expected.items() if stated_donors(pool, sample) for i in each
            ]
            is_wrong = names and known.same[donor, others].any() and not well.mixed[index]
        if is_wrong:
            wrong[label.sample, known.name_of(donor)] = "|".join(names)
    return [
        Contradiction(sample=sample, expected=name, found=found) for (sample, found), name in wrong.items()
    ]


def confirmed_samples(pool: Pool, wells: Sequence[WellDonors]) -> set[str]:
    """Those that hold the known person whom the table names, or that were named after one."""
    confirmed = set()
    for label, well, index in _large_labels(pool, wells):
        is_person = well.identities.same[well.holds[index]].any(axis=0)
        if label.tags or label.declared:
            is_person = is_person[well.identities.expected.get(label.sample, [])]
        if is_person.any():
            confirmed.add(label.sample)
    return confirmed


def flows(pool: Pool, wells: Sequence[WellDonors]) -> list[Flow]:
    """The cells that left one sample for another's donor, where they are far more than wrong tags explain."""
    unusual = []
    for well in wells:
        for label, donor in np.argwhere(well.flows >= 1):
            sample, owners = well.labels[label].sample, well.samples_of(donor)
            if owners and sample not in owners:
                cells = round(float(well.flows[label, donor]))
                unusual.append(Flow(sample=sample, to=sorted(owners, key=pool.samples.index), cells=cells))
    return sorted(unusual, key=lambda flow: (-flow["cells"], flow["sample"]))
