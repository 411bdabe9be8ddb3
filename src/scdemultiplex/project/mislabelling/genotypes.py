"""Compare the samples' genotypes across pools. Only names and verdicts leave this module."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import finding
from scdemultiplex.core.genotypes import GENOTYPES_SUFFIX
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.models.genetics.distance import genotype_distances
from scdemultiplex.project.mislabelling.disagreement import CHECK_THE_SHEETS, UNLESS_ON_PURPOSE, details
from scdemultiplex.project.mislabelling.shared_sites import shared_counts
from scdemultiplex.project.stored_pool import StoredPool, donor_key
from scdemultiplex.project.summary import ProjectFinding, in_pools

LEAST_PURITY = 0.7  # with more wrong cells than this leaves, a list could pass for another donor
MAX_MEMBERS = 5000  # all pairs are compared, which for so many takes about 2 GB

Pairs = NDArray[np.bool_]  # (members, members)


class Member(NamedTuple):
    """A declared sample in one pool."""

    pool: str
    name: str
    donor: str | None
    mixed: bool  # holds several donors, by design or through wrong calls

    def __str__(self) -> str:
        return f"{self.name} in {self.pool}"


@dataclass(frozen=True)
class Comparison:
    findings: list[ProjectFinding] = field(default_factory=list)
    pools: list[str] = field(default_factory=list)  # that were compared
    confirmed: list[str] = field(default_factory=list)  # samples that alone have their genotype, in each pool
    placed: set[tuple[str, str]] = field(default_factory=set)  # pool and sample, told apart from its fellows

    def settle(self, samples: list[str], pools: list[str]) -> bool:
        """Whether a swap among these samples would have shown."""
        return all((pool, sample) in self.placed for pool in pools for sample in samples)


def compare_genotypes(pools: Sequence[StoredPool]) -> Comparison:
    genotyped = {
        pool.name: (path, samples)
        for pool in pools
        if (path := pool.beside(GENOTYPES_SUFFIX)).exists() and (samples := _members(pool))
    }
    members = [member for _, samples in genotyped.values() for member in samples]
    if not members:
        return Comparison()
    if len(members) > MAX_MEMBERS:
        raise InputError(
            f"The pools have {len(members):,} samples with genotypes, and at most {MAX_MEMBERS:,} can be "
            "compared. Combine the project in parts."
        )
    files = {path: [member.name for member in samples] for path, samples in genotyped.values()}
    distances = genotype_distances(*shared_counts(files))
    others = ~np.eye(len(members), dtype=bool)
    one_pool = _equal([member.pool for member in members])
    expected = _expected_alike(members) & others
    same = distances.same & others
    # The donors of a mixed sample come in other shares in each pool. So it is only taken for another sample
    # if the two have changed places: if each has its like, under another name, in the other's pool.
    moved = (same & ~expected).astype(np.float32) @ one_pool.astype(np.float32) > 0
    mixed = np.array([member.mixed for member in members])
    different: Pairs = np.where(_either(mixed), distances.apart & moved & moved.T, distances.different)

    conflicts = expected & different
    contradicted = _any(conflicts)
    unsure = _any(expected) & ~_any(expected & (same | different))
    doubted = {member.name for member in _chosen(members, contradicted | unsure)}
    # A sample that has its like in its own pool could have changed places with it unseen.
    agreed = _any(same & expected) & ~_any(same & one_pool)
    return Comparison(
        findings=[
            *_about_conflicts(members, conflicts, same, expected),
            *_about_shared_donors(members, same & ~expected & ~_either(contradicted)),
            *_about_unsure(_chosen(members, unsure)),
        ],
        pools=list(genotyped),
        confirmed=list(dict.fromkeys(m.name for m in _chosen(members, agreed) if m.name not in doubted)),
        placed={(member.pool, member.name) for member in _chosen(members, agreed | contradicted)},
    )


def _members(pool: StoredPool) -> list[Member]:
    genetics = pool.summary.get("genetics")
    mixed = [sample["name"] for sample in genetics["samples"] if sample["mixed"]] if genetics else []
    return [
        Member(
            pool.name,
            sample["name"],
            (donors := donor_key(sample["donor"])) or None,
            sample["name"] in mixed or "|" in donors or (sample["purity"] or 0) < LEAST_PURITY,
        )
        for sample in pool.summary["samples"]
        if sample["declared"] and sample["cells"]
    ]


def _expected_alike(members: list[Member]) -> Pairs:
    """Those of one donor where the sheets name both donors, and else those of one name."""
    stated = np.array([bool(member.donor) for member in members])
    one_donor, one_name = _equal([m.donor for m in members]), _equal([m.name for m in members])
    return np.where(np.outer(stated, stated), one_donor, one_name)


def _equal(values: Sequence[str | None]) -> Pairs:
    codes, _ = pd.factorize(np.array(values, dtype=object))
    return cast(Pairs, codes[:, None] == codes)


def _any(pairs: Pairs) -> NDArray[np.bool_]:
    """The members that are in such a pair."""
    return np.asarray(pairs.any(axis=1))


def _either(chosen: NDArray[np.bool_]) -> Pairs:
    return chosen[:, None] | chosen


def _chosen(members: list[Member], chosen: NDArray[np.bool_]) -> list[Member]:
    return [members[at] for at in np.flatnonzero(chosen)]


def _groups(linked: Pairs) -> list[NDArray[np.bool_]]:
    """The sets of members that the links join, each of at least two."""
    from scipy.sparse.csgraph import connected_components

    _, labels = connected_components(linked, directed=False)
    return [labels == label for label in np.flatnonzero(np.bincount(labels) > 1)]


def _about_conflicts(
    members: list[Member], conflicts: Pairs, same: Pairs, expected: Pairs
) -> Iterator[ProjectFinding]:
    """A member is in doubt unless more agree with it than with any that it contradicts."""
    support = (same & expected).sum(axis=1)
    outvoted = conflicts & (support >= support[:, None])
    suspects = _any(outvoted)
    by_pools: dict[tuple[str, ...], list[int]] = {}
    for group in _groups(conflicts):
        pools = tuple(dict.fromkeys(member.pool for member in _chosen(members, group & suspects)))
        by_pools.setdefault(pools, []).extend(np.flatnonzero(group & suspects).tolist())
    for pools, doubted in by_pools.items():
        names = list(dict.fromkeys(members[at].name for at in doubted))
        clauses: dict[frozenset[int], tuple[bool, str]] = {}
        for at in doubted:
            rival = int(np.where(outvoted[at], support, -1).argmax())
            # Its like in the rival's pool, above all one with a name in doubt, says most about who it is.
            matches = sorted(
                np.flatnonzero(same[at] & ~expected[at]),
                key=lambda other: (
                    members[other].pool != members[rival].pool,
                    members[other].name not in names,
                ),
            )
            whose = f"matches {members[matches[0]]}" if matches else "matches no other sample"
            clause = f"{members[at]} has another genotype than {members[rival]}, and {whose}"
            # Of two that contradict each other, the one with a match is described, or else the later.
            pair = frozenset((at, rival))
            if matches or not clauses.get(pair, (False,))[0]:
                clauses[pair] = bool(matches), clause
        message = f"{join_with_and(names)} {'is' if len(names) == 1 else 'are'} mislabelled: "
        message += details([clause for _, clause in clauses.values()]) + "."
        advice = f"{CHECK_THE_SHEETS} {UNLESS_ON_PURPOSE}"
        yield in_pools(pools, finding("sample_swap", "fail", message, advice, samples=names))


def _about_shared_donors(members: list[Member], alike: Pairs) -> Iterator[ProjectFinding]:
    groups = [_chosen(members, group) for group in _groups(alike)]
    if sets := list(dict.fromkeys(tuple(sorted({m.name for m in group})) for group in groups)):
        named = [member for group in groups for member in group]
        clauses = [
            join_with_and(names) if len(names) > 1 else f"{names[0]} under different donors" for names in sets
        ]
        message = f"These have one genotype: {details(clauses)}."
        advice = (
            "That is right for samples of one donor, of one mix of donors, or of inbred animals, though a "
            "swap among them cannot be seen. Otherwise one donor has two names."
        )
        found = finding("same_donor", "note", message, advice, samples=[member.name for member in named])
        yield in_pools((member.pool for member in named), found)


def _about_unsure(unsure: list[Member]) -> Iterator[ProjectFinding]:
    if unsure:
        names = list(dict.fromkeys(member.name for member in unsure))
        message = (
            f"The genotypes neither confirm nor contradict {join_with_and(names)} across pools. Such a sample has "
            "too few reads at shared sites that vary, or holds several donors."
        )
        advice = "Count the alleles of all pools at one list of sites, on one build of the genome."
        found = finding("genotypes_unconfirmed", "note", message, advice, samples=names)
        yield in_pools((member.pool for member in unsure), found)
