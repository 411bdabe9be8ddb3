"""Whose sample each of a well's donors is in, and what each is called."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from scdemultiplex.calling.genetics_names import Identities, stated_donors
from scdemultiplex.core.genetics import Clusters
from scdemultiplex.core.pool import Label, Pool
from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.genetics.design import DONOR_CELLS, Design

STRAY_SHARE = 0.2  # of a left-over donor's cells: a poor tag with fewer, and no donor of its own, has failed
SECOND_DONOR = 0.05  # a label is mixed if a second donor has this share of the first one's cells


@dataclass(frozen=True)
class WellDonors:
    labels: Sequence[Label]
    cells: Floats  # (labels, donors) each label's own singlets
    sure: Floats  # (labels, donors) those that show the label, and whose donor is beyond doubt
    flows: Floats  # (labels, donors) the cells that left a label for a donor's sample, where that stands out
    unnamed: Bools  # (donors,) left over, and no sample's
    recovered: dict[int, int]  # the label of each left-over donor that has one
    identities: Identities | None

    @cached_property
    def main(self) -> Ints:
        """Shape (labels,): each one's largest donor; -1 for none."""
        return np.where(self.cells.max(axis=1) >= 1, self.cells.argmax(axis=1), -1)

    @cached_property
    def holds(self) -> Bools:
        """Shape (labels, donors): its main donor, and any other with many cells."""
        many = (self.sure >= DONOR_CELLS) & (
            self.cells >= SECOND_DONOR * self.cells.max(axis=1, keepdims=True)
        )
        return np.asarray(many | (np.arange(self.cells.shape[1]) == self.main[:, None]))

    @cached_property
    def mixed(self) -> Bools:
        return np.asarray(self.holds.sum(axis=1) > 1)

    @property
    def large(self) -> Bools:
        """Shape (labels,): it has cells enough to tell its donor."""
        return np.asarray(self.cells.sum(axis=1) >= DONOR_CELLS)


def may_hold(pool: Pool, labels: Sequence[Label]) -> Bools:
    """Shape (labels, labels): the samples table gives the first all the donors of the second."""
    said = [set(stated_donors(pool, label.sample)) for label in labels]
    return np.array([[bool(theirs) and theirs <= ours for theirs in said] for ours in said])


def failed_labels(design: Design, well_stained: Bools) -> Bools:
    """Shape (labels,): those that mark next to no cells."""
    strays = STRAY_SHARE * design.unstained[design.left_over].max(initial=0) * ~well_stained
    return np.asarray(~design.private & (design.stained.sum(axis=1) < np.maximum(DONOR_CELLS / 2, strays)))


def recover_samples(
    pool: Pool, labels: Sequence[Label], design: Design, failed: Bools, identities: Identities | None
) -> dict[int, int]:
    """The label of each left-over donor that can only be one sample."""
    samples, left_over = [label.sample for label in labels], np.flatnonzero(design.left_over).tolist()
    stained = {sample for sample, dead in zip(samples, failed, strict=True) if not dead}
    taken = {donor for sample in stained for donor in stated_donors(pool, sample)}
    claims = {
        label.sample: samples.index(label.sample)
        for label in labels
        if label.declared
        and label.sample not in stained
        and not taken.issuperset(stated_donors(pool, label.sample) or [""])
    }
    recovered, meant = {}, identities.meant if identities else {}
    for donor in left_over if identities else ():
        assert identities
        named = [
            label for sample, label in claims.items() if identities.same[donor, meant.get(sample, [])].any()
        ]
        if len(named) == 1:
            recovered[donor] = named[0]
    rest = [donor for donor in left_over if donor not in recovered]
    waiting = [sample for sample, label in claims.items() if label not in recovered.values()]
    if len(rest) == len(waiting) == 1:
        (donor,), (sample,) = rest, waiting
        # Where the names are those of the samples table, another name is another person.
        another = identities and meant and identities.name_of(donor)
        if not (
            another or (identities and sample in meant and identities.different[donor, meant[sample]].all())
        ):
            recovered[donor] = claims[sample]
    return recovered


def may_be_lost(
    pool: Pool, labels: Sequence[Label], design: Design, failed: Bools, recovered: dict[int, int]
) -> Bools:
    """Shape (donors,): its unstained cells may be a failed sample's. The table's donors narrow that."""
    has_sheet, found = (
        any(label.declared for label in labels),
        {labels[at].sample for at in recovered.values()},
    )
    lost = failed & [label.declared == has_sheet and label.sample not in found for label in labels]
    said = [set(stated_donors(pool, label.sample)) for label in labels]
    suspects = [
        any(not ours or not said[at] or ours & said[at] for at in np.flatnonzero(lost)) for ours in said
    ]
    return np.asarray(design.members[suspects & ~lost].any(axis=0))


def donor_names(pool: Pool, wells: Sequence[WellDonors | None], clusters: Clusters | None) -> list[list[str]]:
    """For each well's donors: a known person's name, else the samples table's, else a number."""
    taken = {donor for sample in pool.samples for donor in stated_donors(pool, sample)}
    numbered: dict[Hashable, str] = {}

    def number(word: str, key: Hashable) -> str:
        if key not in numbered:
            numbered[key] = next(name for n in count(1) if (name := f"{word}{n}") not in taken)
            taken.add(numbered[key])
        return numbered[key]

    def name_donors(well: WellDonors) -> list[str]:
        names, seen = [""] * len(well.unnamed), []
        order = np.array([pool.labels.index(label) for label in well.labels])[:, None]
        for donor in np.argsort(np.where(well.holds, order, len(pool.labels)).min(axis=0), kind="stable"):
            # A donor of the same samples in another well gets the same number.
            samples = frozenset(
                well.labels[at].sample for at in np.flatnonzero(well.holds[:, donor]).tolist()
            )
            seen.append(samples)
            alone = np.flatnonzero(well.holds[:, donor] & ~well.mixed).tolist()
            said = {stated_donors(pool, well.labels[at].sample) for at in alone} - {()}
            if well.identities and (known := well.identities.name_of(donor)):
                names[donor] = known
            elif [len(each) for each in said] == [1]:
                names[donor] = min(said)[0]
            elif clusters:
                names[donor] = "cluster " * (clusters.names[donor] in taken) + clusters.names[donor]
            elif well.unnamed[donor]:
                names[donor] = number("unnamed", (well.labels[0].well, donor))
            elif samples:
                names[donor] = number("donor", (samples, seen.count(samples)))
        return names

    return [name_donors(well) if well else [] for well in wells]
