"""Compare the samples' genotypes across pools. Only names and verdicts leave this module.

A member is one sample in one pool. The sheets say which pairs of members should be one person, and their
alleles say which are. Each relation between members is a square array of booleans, `Pairs`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import finding
from scdemultiplex.core.genotypes import GENOTYPES_SUFFIX, read_genotypes, site_keys
from scdemultiplex.core.progress import advance
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.models.genetics.distance import genotype_distances
from scdemultiplex.project.mislabelling.disagreement import details, mislabelled
from scdemultiplex.project.stored_pool import StoredPool, donor_key
from scdemultiplex.project.summary import ProjectFinding, distinct, in_pools

LEAST_PURITY = 0.7  # a list that is less pure than this could pass for another donor
MAX_MEMBERS = 5000  # all pairs are compared, which for so many takes about 2 GB
MOST_SITES = 20_000  # a few hundred tell two donors apart; this bounds a large project's time and memory

Pairs = NDArray[np.bool_]  # (members, members)
AlleleTotals = NDArray[np.int32]  # (2, samples, sites), with each site's alleles in alphabetical order


class Member(NamedTuple):
    """A declared sample in one pool."""

    pool: str
    name: str
    donor: str  # as the sheet states it, or empty
    mixed: bool  # holds several donors, by design or through wrong calls

    def __str__(self) -> str:
        return f"{self.name} in {self.pool}"


@dataclass(frozen=True)
class Comparison:
    findings: list[ProjectFinding] = field(default_factory=list)
    pools: list[str] = field(default_factory=list)  # that were compared
    confirmed: list[str] = field(default_factory=list)  # samples that alone have their genotype, in each pool
    # The pool and name of each member that the genotypes either confirm or contradict.
    judged: set[tuple[str, str]] = field(default_factory=set)

    def have_judged(self, samples: list[str], pools: list[str]) -> bool:
        """Whether a swap among these samples would have shown."""
        return all((pool, sample) in self.judged for pool in pools for sample in samples)


def compare_genotypes(pools: Sequence[StoredPool]) -> Comparison:
    """Hold what the sheets expect of each pair of members against what their alleles show.

    A pair is `same`, `different`, or neither, if its reads are too few or its distance lies in between.

    - Expected to be one person, but different: a conflict, so one of the two is mislabelled.
    - Not expected to be, but the same: a note, unless a conflict already explains it.
    - A member that should have a match, and is neither the same as any such nor different: a note.
    """
    members_of = {
        path: members
        for pool in pools
        if (path := pool.beside(GENOTYPES_SUFFIX)).exists() and (members := _members(pool))
    }
    members = [member for of_pool in members_of.values() for member in of_pool]
    if not members:
        return Comparison()
    if len(members) > MAX_MEMBERS:
        raise InputError(
            f"The pools have {len(members):,} samples with genotypes, and at most {MAX_MEMBERS:,} can be "
            "compared. Combine the project in parts."
        )
    distances = genotype_distances(*_counts_at_shared_sites(members_of))
    pool_names, names, donors, mixed = map(np.array, zip(*members, strict=True))
    not_itself = ~np.eye(len(members), dtype=bool)
    one_pool, one_name, one_donor = (texts[:, None] == texts for texts in (pool_names, names, donors))
    # Two members should be one person if the sheets give both the same donor. Where a donor is not stated,
    # they should if they have the same name.
    both_stated = np.outer(donors != "", donors != "")
    expected = np.where(both_stated, one_donor, one_name) & not_itself
    same = distances.same & not_itself
    unexpectedly_same = same & ~expected

    # The donors of a mixed sample come in other shares in each pool, so distance alone proves nothing. It
    # differs from another member only if each matches a member of another name in the other's pool.
    # [a, b] is whether a has an unexpected match in b's pool. Floats make the matrix product fast.
    matches_in_pool_of = unexpectedly_same.astype(np.float32) @ one_pool.astype(np.float32) > 0
    swapped_pair = distances.apart & matches_in_pool_of & matches_in_pool_of.T
    different = np.where(mixed[:, None] | mixed, swapped_pair, distances.different)

    conflicts, supported = expected & different, expected & same
    contradicted: Any = conflicts.any(axis=1)
    unsure: Any = expected.any(axis=1) & ~(conflicts | supported).any(axis=1)
    # A member with the genotype of another in its own pool could have been swapped with it unseen.
    agreed = supported.any(axis=1) & ~(same & one_pool).any(axis=1)
    is_confirmed = agreed & ~np.isin(names, names[contradicted | unsure])  # under this name in every pool
    return Comparison(
        findings=[
            *_about_conflicts(members, conflicts, supported.sum(axis=1), unexpectedly_same),
            *_about_shared_donors(members, unexpectedly_same & np.outer(~contradicted, ~contradicted)),
            *_about_unsure(list(compress(members, unsure))),
        ],
        pools=distinct(pool_names.tolist()),
        confirmed=distinct(names[is_confirmed].tolist()),
        judged={(member.pool, member.name) for member in compress(members, agreed | contradicted)},
    )


def _members(pool: StoredPool) -> list[Member]:
    genetics = pool.summary.get("genetics")
    mixed = [sample["name"] for sample in genetics["samples"] if sample["mixed"]] if genetics else []
    return [
        Member(
            pool.name,
            sample["name"],
            donors := donor_key(sample["donor"]),  # several are joined by |
            sample["name"] in mixed or "|" in donors or (sample["purity"] or 0) < LEAST_PURITY,
        )
        for sample in pool.summary["samples"]
        if sample["declared"] and sample["cells"]
    ]


def _counts_at_shared_sites(members_of: Mapping[Path, list[Member]]) -> AlleleTotals:
    """All members' counts at one list of sites, in the order of the genome.

    To save memory, the files are read one at a time, and twice: to choose the sites, and for their counts.
    """
    chosen = _most_informative_sites(members_of)
    counts = []
    for done, (path, members) in enumerate(members_of.items()):
        advance("Comparing genotypes", 0.5 + done / len(members_of) / 2)
        sites, alleles = _read_counts(path, members)
        # A site that this pool lacks gets the index -1, and so the zeros that are added at the end.
        counts.append(np.insert(alleles, len(sites), 0, axis=2)[:, :, sites.get_indexer(chosen)])
    return np.concatenate(counts, axis=1)


def _most_informative_sites(members_of: Mapping[Path, list[Member]]) -> "pd.Index[int]":
    """Sites that several pools have come first, and among them those that rank high in their pools.

    A pool ranks its sites by p(1 - p), for an allele's frequency p, times the samples that cover them. It
    votes with the inverse of the rank, so that a deep pool has no more say than a shallow one.
    """
    votes = pd.DataFrame({"pools": [], "score": []}, index=pd.Index([], dtype=np.uint64))
    for done, (path, members) in enumerate(members_of.items()):
        advance("Comparing genotypes", done / len(members_of) / 2)
        sites, alleles = _read_counts(path, members)
        covering = (alleles.sum(axis=0) >= 2).sum(axis=0)  # the samples with two cells or more at the site
        totals = alleles.sum(axis=1) + 0.5  # (2, sites); the half keeps p from being 0/0
        heterozygosity = totals.prod(axis=0) / totals.sum(axis=0) ** 2  # p(1 - p)
        information = pd.Series(covering * heterozygosity, sites)[covering > 0]
        of_pool = pd.DataFrame({"pools": 1, "score": 1 / information.rank(ascending=False)})
        votes = votes.add(of_pool, fill_value=0)
    best = votes.assign(pools=votes["pools"] > 1).sort_index().nlargest(MOST_SITES, ["pools", "score"])
    return best.index.sort_values()


def _read_counts(path: Path, members: list[Member]) -> tuple["pd.Index[int]", AlleleTotals]:
    """The sites' keys, and the members' counts. A site that is listed twice is left out."""
    genotypes = read_genotypes(path)
    rows = pd.Index(genotypes.samples).get_indexer(pd.Index(member.name for member in members))
    if (rows < 0).any():
        raise InputError(f"{path} is not of the result beside it. Run that pool again.")
    counts = np.array([genotypes.ref_reads[rows], genotypes.alt_reads[rows]], np.int32)
    keys, swapped = site_keys(genotypes.sites)
    listed_once = ~keys.duplicated(keep=False)
    return keys[listed_once], np.where(swapped, counts[::-1], counts)[:, :, listed_once]


def _connected_groups(linked: Pairs) -> list[NDArray[np.bool_]]:
    """A mask for each set of at least two members that the links join."""
    from scipy.sparse.csgraph import connected_components

    _, labels = connected_components(linked, directed=False)
    return [labels == label for label in np.flatnonzero(np.bincount(labels) > 1)]


def _about_conflicts(
    members: list[Member], conflicts: Pairs, support: NDArray[np.int64], unexpectedly_same: Pairs
) -> Iterator[ProjectFinding]:
    """One finding for each set of pools that have mislabelled members.

    A member's `support` is the number of others that should be the same person, and are. It is a suspect if
    it conflicts with a member that has at least as much. The best supported of those is its rival.
    """
    outvoted = conflicts & (support >= support[:, None])
    is_suspect = outvoted.any(axis=1)
    has_match: Any = unexpectedly_same.any(axis=1)
    suspects_in: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for group in _connected_groups(conflicts):
        suspects = np.flatnonzero(group & is_suspect).tolist()
        suspects_in[tuple(dict.fromkeys(members[index].pool for index in suspects))] += suspects
    for pools, suspects in suspects_in.items():
        names = distinct(members[index].name for index in suspects)
        # Two suspects may be each other's rival. Then one clause serves, and that of a suspect with a match,
        # which comes later, replaces the other's.
        clauses = {}
        for index in sorted(suspects, key=has_match.__getitem__):
            rival = members[np.where(outvoted[index], support, -1).argmax()]
            # A match in the rival's pool, above all one whose name is in doubt too, tells best who it is.
            match = max(
                compress(members, unexpectedly_same[index]),
                key=lambda other: (other.pool == rival.pool, other.name in names),
                default="no other sample",
            )
            clause = f"{members[index]} has another genotype than {rival}, and matches {match}"
            clauses[frozenset((members[index], rival))] = clause
        yield mislabelled(pools, names, f": {details(list(clauses.values()))}")


def _about_shared_donors(members: list[Member], unexpectedly_same: Pairs) -> Iterator[ProjectFinding]:
    if groups := [list(compress(members, group)) for group in _connected_groups(unexpectedly_same)]:
        names_of_groups = dict.fromkeys(tuple(sorted({member.name for member in group})) for group in groups)
        clauses = [
            join_with_and(names) if len(names) > 1 else f"{names[0]} under different donors"
            for names in names_of_groups
        ]
        advice = (
            "That is right for samples of one donor, of one mix of donors, or of inbred animals, though a "
            "swap among them cannot be seen. Otherwise one donor has two names."
        )
        involved = [member for group in groups for member in group]
        message = f"These have one genotype: {details(clauses)}."
        note = finding("same_donor", "note", message, advice, samples=[member.name for member in involved])
        yield in_pools((member.pool for member in involved), note)


def _about_unsure(unsure: list[Member]) -> Iterator[ProjectFinding]:
    if unsure:
        names = distinct(member.name for member in unsure)
        message = (
            f"The genotypes neither confirm nor contradict {join_with_and(names)} across pools. Such a "
            "sample has too few reads at shared sites that vary, or holds several donors."
        )
        advice = "Count the alleles of all pools at one list of sites, on one build of the genome."
        note = finding("genotypes_unconfirmed", "note", message, advice, samples=names)
        yield in_pools((member.pool for member in unsure), note)
