"""Whose sample each of a well's donors is in, and what each donor is called."""

import re
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count
from typing import Any

import numpy as np

from scdemultiplex.core.genetics import AlleleCounts, Clusters, Genetics, KnownDonors
from scdemultiplex.core.genotypes import site_keys
from scdemultiplex.core.pool import CLASS_NAMES, Label, Pool, SampleFacts
from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.genetics.distance import genotype_distances
from scdemultiplex.models.genetics.donors import SAME_PERSON
from scdemultiplex.models.genetics.likelihoods import credible_unstained
from scdemultiplex.models.genetics.link import DONOR_CELLS, OWN_CELLS, Design, normalised
from scdemultiplex.models.genetics.reads import summed_votes

KNOWN_CELLS = 1000  # a known genotype stands for so many cells at each site that chance plays no part
STRAY_SHARE = 0.2  # of a left-over donor's cells: a poor tag with fewer, and no donor of its own, has failed
SECOND_DONOR = 0.05  # a label is mixed if a second donor has this share of the first one's cells


def stated_donors(pool: Pool, sample: str) -> tuple[str, ...]:
    """The donors that the samples table gives to a sample."""
    return pool.sample_facts.get(sample, SampleFacts()).donors


@dataclass(frozen=True)
class Identities:
    """Who a well's donors are, of the people whom a tool or `--known-donors` knows by name."""

    names: Sequence[str]
    same: Bools  # (donors, names) this and the next are both false where it is unsure
    different: Bools
    expected: Mapping[str, list[int]]  # for a sample, the indexes of the names that the samples table means

    def name_of(self, donor: int) -> str | None:
        """Twins have both their names."""
        return " or ".join(compress(self.names, self.same[donor])) or None


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", name.casefold())) or (name,)


def _contains_words(name: str, part: str) -> bool:
    words, wanted = _words(name), _words(part)
    return any(words[start : start + len(wanted)] == wanted for start in range(len(words)))


# From the strictest to the loosest.
_SPELLINGS: tuple[Callable[[str, str], bool], ...] = (
    str.__eq__,
    lambda theirs, ours: _words(theirs) == _words(ours),
    lambda theirs, ours: _words(theirs) == 2 * _words(ours),  # PLINK's family and person: M1_M1
    _contains_words,  # P203.CEL, or 0_P203
)


def match_names(ours: Iterable[str], theirs: Sequence[str]) -> dict[str, int]:
    """For each of our names, the index of the only one of theirs that can mean it, and no other of ours."""
    ours, matched = set(ours), dict[str, int]()
    for alike in _SPELLINGS:
        free = set(range(len(theirs))) - set(matched.values())
        fits = {name: [index for index in free if alike(theirs[index], name)] for name in ours - set(matched)}
        claimed = [index for indexes in fits.values() for index in indexes]
        matched |= {name: each[0] for name, each in fits.items() if len(each) == 1 == claimed.count(each[0])}
    return matched


def _expected_names(pool: Pool, names: Sequence[str]) -> dict[str, list[int]]:
    """For each sample whose donors are all among the names. A sample with no donor goes by its own name."""
    stated = {sample: stated_donors(pool, sample) or (sample,) for sample in pool.samples}
    matched = match_names((name for each in stated.values() for name in each), names)
    return {
        sample: [matched[name] for name in each]
        for sample, each in stated.items()
        if matched.keys() >= set(each)
    }


def identify(
    pool: Pool, genetics: Genetics, rows: Ints, cell_donors: Floats, known: KnownDonors | None
) -> Identities:
    """`cell_donors`, of shape (donors, cells), has the posterior of the pool's cells in `rows`."""
    if known and isinstance(genetics, AlleleCounts):
        names = list(known.names)
        same, different = _compare_genotypes(genetics, rows, cell_donors, known)
    else:
        # A tool's cluster that has only a number is nobody, and so is a donor found in allele counts.
        named: Any = np.flatnonzero(genetics.named) if isinstance(genetics, Clusters) else []
        names = [genetics.names[index] for index in named]  # type: ignore[union-attr]
        same = np.eye(len(cell_donors), dtype=bool)[:, named]
        different = ~same
    return Identities(names, same, different, _expected_names(pool, names))


def _compare_genotypes(
    counts: AlleleCounts, rows: Ints, cell_donors: Floats, known: KnownDonors
) -> tuple[Bools, Bools]:
    """`same` and `different`, as in `Identities`."""
    assert counts.sites is not None
    donors, likeliest = len(cell_donors), np.full(len(counts.found), -1)
    likeliest[rows] = np.where(cell_donors.max(axis=0) > 0.5, cell_donors.argmax(axis=0), -1)
    (our_keys, our_swaps), (their_keys, their_swaps) = site_keys(counts.sites), site_keys(known.sites)
    _, ours, theirs = np.intersect1d(our_keys, their_keys, return_indices=True)
    ref, alt = summed_votes(counts.ref_reads[:, ours], counts.alt_reads[:, ours], likeliest, donors)
    # Merging VCFs often fills in missing calls as 0/0. So each person is compared without those calls too.
    dosages = known.dosages[:, theirs]
    alt_shares = np.vstack([dosages, np.where(dosages > 0, dosages, np.nan)]) / 2
    alt_shares = np.where(our_swaps[ours] == their_swaps[theirs], alt_shares, 1 - alt_shares)
    distances = genotype_distances(
        np.vstack([ref.toarray(), np.nan_to_num(KNOWN_CELLS * (1 - alt_shares))]),
        np.vstack([alt.toarray(), np.nan_to_num(KNOWN_CELLS * alt_shares)]),
    )
    pairs = slice(donors), slice(donors, donors + len(dosages))
    different = distances.different[pairs]
    same = distances.same[pairs] | distances.same[:donors, -len(dosages) :]
    # With few reads, or in a tumour, it is enough that one person is near and all the others are ruled out.
    one_is_left = different.sum(axis=1, keepdims=True) == max(len(dosages) - 1, 1)
    same |= (distances.lesser_side[pairs] < SAME_PERSON) & one_is_left & ~different
    # A file with wrong calls puts a person far from their own genotype. So it must fit some donor before it
    # can rule anyone out.
    return same, different & ~same & same.any()


@dataclass(frozen=True)
class WellDonors:
    """One well's labels against its donors."""

    labels: Sequence[Label]
    cells: Floats  # (labels, donors) each label's own singlets
    sure: Floats  # (labels, donors) those that show the label, and whose donor is beyond doubt
    flows: Floats  # (labels, donors) the cells that left a label for a donor's sample, where that stands out
    unnamed: Bools  # (donors,) left over, and no sample's
    recovered: dict[int, int]  # the label of each left-over donor that has one
    identities: Identities

    @cached_property
    def main(self) -> Ints:
        """Shape (labels,): each one's largest donor; -1 for none."""
        return np.where(self.cells.max(axis=1) >= 1, self.cells.argmax(axis=1), -1)

    @cached_property
    def holds(self) -> Bools:
        """Shape (labels, donors): its main donor, and any other with many cells."""
        sizeable = self.cells >= SECOND_DONOR * self.cells.max(axis=1, keepdims=True)
        is_main = np.arange(self.cells.shape[1]) == self.main[:, None]
        return np.asarray(is_main | sizeable & (self.sure >= DONOR_CELLS))

    @cached_property
    def mixed(self) -> Bools:
        return np.asarray(self.holds.sum(axis=1) > 1)

    @cached_property
    def large(self) -> Bools:
        """Shape (labels,): it has cells enough to tell its donor."""
        return np.asarray(self.cells.sum(axis=1) >= DONOR_CELLS)

    @property
    def mixed_samples(self) -> list[str]:
        """Those that hold several donors, under one tag or under pooled tags."""
        samples = np.array([label.sample for label in self.labels], object)
        return [name for name in samples if self.holds[(samples == name) & self.large].any(axis=0).sum() > 1]

    def samples_of(self, donor: int) -> frozenset[str]:
        return frozenset(label.sample for label in compress(self.labels, self.holds[:, donor]))


def may_hold(pool: Pool, labels: Sequence[Label]) -> Bools:
    """Shape (labels, labels): the samples table gives the first all the donors of the second."""
    stated = [set(stated_donors(pool, label.sample)) for label in labels]
    holds = [bool(theirs) and theirs <= ours for ours in stated for theirs in stated]
    return np.array(holds, bool).reshape(len(labels), len(labels))


def failed_labels(design: Design, well_stained: Bools) -> Bools:
    """Shape (labels,): those that mark no donor, or only strays beside a far larger one who is left over."""
    own, sizes = (design.stained * design.members).max(axis=1), design.stained.sum(axis=1)
    most_strays = STRAY_SHARE * design.unstained[design.left_over].max(initial=0)
    return np.asarray((own < OWN_CELLS) | ~well_stained & (own <= sizes / 2) & (sizes < most_strays))


def recover_samples(
    pool: Pool, labels: Sequence[Label], design: Design, failed: Bools, identities: Identities
) -> dict[int, int]:
    """The label of each left-over donor that can only be one sample: by name, or as the last of each."""
    samples = [label.sample for label in labels]
    stained = set(compress(samples, ~failed))
    stained_donors = {donor for sample in stained for donor in stated_donors(pool, sample)}
    # The samples whose cells are missing, less those that the table gives only donors who are not.
    missing = {
        label.sample: samples.index(label.sample)
        for label in labels
        if label.declared
        and label.sample not in stained
        and not stained_donors.issuperset(stated_donors(pool, label.sample) or [""])
    }
    recovered, unmatched, expected = {}, [], identities.expected
    for donor in np.flatnonzero(design.left_over).tolist():
        matches = [sample for sample in missing if identities.same[donor, expected.get(sample, [])].any()]
        if len(matches) == 1:
            recovered[donor] = missing[matches[0]]
        else:
            unmatched.append(donor)
    waiting = [sample for sample, label in missing.items() if label not in recovered.values()]
    if len(unmatched) == len(waiting) == 1:
        (donor,), (sample,) = unmatched, waiting
        has_another_name = expected and identities.name_of(donor)
        is_ruled_out = sample in expected and identities.different[donor, expected[sample]].all()
        if not (has_another_name or is_ruled_out):
            recovered[donor] = missing[sample]
    return recovered


def placed_shares(
    labels: Sequence[Label], design: Design, failed: Bools, recovered: Mapping[int, int], like_debris: Bools
) -> Floats:
    """Shape (donors,): the share of a donor's cells without their label that are taken for its sample's.

    A sample is lost if its tag failed and its cells were not found. They may have any donor's genotype,
    whatever the samples table says, since twins have two names. And where some donor has several samples, any
    donor may have one more whose tag is missing. So in both cases every donor is suspect.
    """
    has_sheet = any(label.declared for label in labels)  # then a tag that it does not list was not used
    found = {labels[index].sample for index in recovered.values()}
    lost = [
        each for each in compress(labels, failed) if each.declared == has_sheet and each.sample not in found
    ]
    placed = credible_unstained(design, like_debris | bool(lost) | (design.candidates.sum(axis=0) > 1).any())
    # A declared sample's cells must be somewhere: most probably where unstained ones are many and common.
    likeliest_hosts = [
        each for each in np.argsort(-(design.unstained**2) / design.sizes) if each not in recovered
    ]
    placed[likeliest_hosts[: len(lost) * has_sheet]] = 0
    return placed


def sole_owners(labels: Sequence[Label], design: Design, cells: Floats) -> Floats:
    """Shape (labels, donors): where a donor's cells that lack their label go, given each label's own `cells`.

    Reads cannot choose among the samples of one genotype, not even by their sizes, since any one of them may
    have stained badly. So a donor who may have several samples has no owner.
    """
    samples = np.array([label.sample for label in labels], object)
    candidates = np.where(design.left_over, cells > 0, design.candidates)
    has_one_sample = [len(set(samples[column])) == 1 for column in candidates.T]
    return np.asarray(normalised((cells * candidates).T).T * has_one_sample)


def _first_free(word: str, taken: Container[str]) -> str:
    """Such as donor3, if donor1 and donor2 are taken."""
    return next(name for number in count(1) if (name := f"{word}{number}") not in taken)


def _stated_names(pool: Pool) -> set[str]:
    return {donor for facts in pool.sample_facts.values() for donor in facts.donors}


def labels_for_donors(pool: Pool, well: int, names: Sequence[str | None]) -> list[Label]:
    """A label with no tags for each of a well's donors. One with no name gets the pool's next number.

    Numbers run on from well to well, so that two people of different wells never seem to be one.
    """
    suffix = f"_well{well}" if np.ptp(pool.wells) else ""
    samples = [*pool.samples, *CLASS_NAMES.values()]
    for name in names:
        stem = name or _first_free(
            "donor", {each.split("_well")[0] for each in samples} | _stated_names(pool)
        )
        samples.append(
            _first_free(f"{stem}{suffix}_", samples) if stem + suffix in samples else stem + suffix
        )
    return [Label(sample, (), well) for sample in samples[len(samples) - len(names) :]]


def donor_names(pool: Pool, wells: Sequence[WellDonors | None], clusters: Clusters | None) -> list[list[str]]:
    """For each well's donors: a known person's name, else the samples table's, a tool's, or a number."""
    stated_names = _stated_names(pool)
    numbered: dict[Hashable, str] = {}

    def number(word: str, key: Hashable) -> str:
        return numbered.setdefault(key, _first_free(word, [*stated_names, *numbered.values()]))

    def name_donors(well: WellDonors) -> list[str]:
        names, seen = [""] * len(well.unnamed), []
        label_order = np.array([pool.labels.index(label) for label in well.labels])[:, None]
        first_label = np.where(well.holds, label_order, len(pool.labels)).min(axis=0)
        for donor in np.argsort(first_label, kind="stable"):
            seen.append(samples := well.samples_of(donor))
            alone = list(compress(well.labels, well.holds[:, donor] & ~well.mixed))
            stated = {stated_donors(pool, label.sample) for label in alone} - {()}
            if known := well.identities.name_of(donor):
                names[donor] = known
            elif [len(each) for each in stated] == [1]:
                names[donor] = min(stated)[0]
            elif alone and not alone[0].tags:
                names[donor] = alone[0].sample
            elif clusters:
                cluster = clusters.names[donor]
                names[donor] = f"cluster {cluster}" if cluster in stated_names else cluster
            elif well.unnamed[donor]:
                names[donor] = number("unnamed", (well.labels[0].well, donor))
            elif samples:  # a donor of the same samples in another well gets the same number
                names[donor] = number("donor", (samples, seen.count(samples)))
        return names

    return [name_donors(well) if well else [] for well in wells]
