"""Hold the samples table against the donors that were found. Only names and counts of cells leave here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, compress

import numpy as np

from scdemultiplex.calling.genetics_donors import WellDonors
from scdemultiplex.calling.genetics_names import stated_donors
from scdemultiplex.core.genetics import Contradiction, Flow, WellConflict
from scdemultiplex.core.pool import Label, Pool
from scdemultiplex.models.arrays import Bools


@dataclass(frozen=True)
class Kinship:
    """Of the labels that have one donor each. Both arrays have shape (labels, labels)."""

    labels: Sequence[Label]
    same: Bools  # they are one person
    different: Bools

    def pairs(self, related: Bools) -> Iterator[tuple[Label, Label]]:
        for first, second in combinations(range(len(self.labels)), 2):
            if related[first, second]:
                yield self.labels[first], self.labels[second]


def _one_stated_donor(pool: Pool, first: Label, second: Label) -> bool:
    said = stated_donors(pool, first.sample)
    return len(said) == 1 and said == stated_donors(pool, second.sample)


def _in_order(pool: Pool, groups: Sequence[set[str]]) -> list[list[str]]:
    places = {tuple(at for at, name in enumerate(pool.samples) if name in group) for group in groups}
    return [[pool.samples[at] for at in group] for group in sorted(places) if len(group) > 1]


def shared_donors(pool: Pool, wells: Sequence[WellDonors]) -> list[list[str]]:
    """The samples of a well that are one person."""
    groups = [
        {label.sample for label in compress(well.labels, well.large & ~well.mixed & (well.main == donor))}
        for well in wells
        for donor in np.unique(well.main)
    ]
    return _in_order(pool, groups)


def split_donors(pool: Pool, kinship: Kinship) -> list[list[str]]:
    """The samples of a well that are different people, although the table gives them one donor."""
    groups: dict[tuple[int, tuple[str, ...]], set[str]] = {}
    for first, second in kinship.pairs(kinship.different):
        if first.well == second.well and _one_stated_donor(pool, first, second):
            key = first.well, stated_donors(pool, first.sample)
            groups.setdefault(key, set()).update([first.sample, second.sample])
    return _in_order(pool, list(groups.values()))


def well_conflicts(pool: Pool, kinship: Kinship, by_genotype: bool) -> list[WellConflict]:
    """The samples, or the samples of one donor, that are different people in two wells."""
    labels = kinship.labels
    wells = np.array([label.well for label in labels])
    alike = np.array(
        [[a.sample == b.sample or _one_stated_donor(pool, a, b) for b in labels] for a in labels], bool
    )
    alike = alike.reshape(kinship.same.shape) & (wells[:, None] != wells)
    # Pooled tags may mark different people, so a label is in doubt only if nothing there agrees with it.
    agreed = (alike & kinship.same) @ (wells[:, None] == wells)
    clashing = alike & kinship.different & ~agreed & ~agreed.T
    if not by_genotype and clashing.sum() > (alike & kinship.same).sum():
        return []  # a tool that ran on each well by itself numbers its clusters anew
    conflicts = []
    for first, second in zip(*np.nonzero(clashing & (wells[:, None] < wells)), strict=True):
        twins = compress(labels, kinship.same[second] & (wells == wells[first]))
        conflicts.append(
            WellConflict(
                samples=[labels[first].sample, labels[second].sample],
                wells=[labels[first].well, labels[second].well],
                matches=[label.sample for label in twins],
            )
        )
    return conflicts


def _named_labels(pool: Pool, wells: Sequence[WellDonors]) -> Iterator[tuple[WellDonors, int, str]]:
    for sample in pool.samples:
        for well in wells:
            for at, label in enumerate(well.labels):
                if label.sample == sample and well.identities and well.large[at]:
                    yield well, at, sample


def contradictions(pool: Pool, wells: Sequence[WellDonors]) -> list[Contradiction]:
    """The samples whose cells are not of the known person whom the table names."""
    found = []
    for well, label, sample in _named_labels(pool, wells):
        assert well.identities
        known, cells, main = well.identities, well.cells[label], well.main[label]
        if meant := known.meant.get(sample):
            possible = cells @ ~known.different[:, meant].all(axis=1)
            wrong = possible < cells.sum() / 2
            expected = "|".join(known.names[at] for at in meant)
        else:  # its donor is not known, but it must not be the known donor of another sample
            others = [at for name, each in known.meant.items() if stated_donors(pool, name) for at in each]
            expected = "|".join(stated_donors(pool, sample))
            wrong = bool(expected) and known.same[main, others].any() and not well.mixed[label]
        if (
            wrong
            and (each := Contradiction(sample=sample, expected=expected, found=known.name_of(main)))
            not in found
        ):
            found.append(each)
    return found


def unchecked_samples(pool: Pool, wells: Sequence[WellDonors], samples: Sequence[str]) -> list[str]:
    """Those of these samples that no known person confirms."""
    confirmed = {
        sample
        for well, label, sample in _named_labels(pool, wells)
        if well.identities
        and well.identities.same[np.ix_(well.holds[label], well.identities.meant.get(sample, []))].any()
    }
    return [sample for sample in samples if sample not in confirmed]


def flows(pool: Pool, wells: Sequence[WellDonors]) -> list[Flow]:
    """The cells that left one sample for another's donor, where they are far more than wrong tags explain."""
    found = []
    for well in wells:
        for label, donor in zip(*np.nonzero(well.flows >= 1), strict=True):
            owners = {owner.sample for owner in compress(well.labels, well.holds[:, donor])}
            if (sample := well.labels[label].sample) not in owners and owners:
                to = [name for name in pool.samples if name in owners]
                found.append(Flow(sample=sample, to=to, cells=round(float(well.flows[label, donor]))))
    return sorted(found, key=lambda flow: (-flow["cells"], flow["sample"]))
