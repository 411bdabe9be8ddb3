"""Which pools to blame when some disagree, and how to tell it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.project.stored_pool import StoredPool
from scdemultiplex.project.summary import ProjectFinding, in_pools, worst_first

CHECK_THE_SHEETS = "Check the sheets against the lab's notes, correct the wrong one, and run its pool again."
MOST_DETAILS = 6


class Disagreement(NamedTuple):
    reference: StoredPool  # agrees with the most others
    outlier: StoredPool  # conflicts with the reference
    blamed: list[StoredPool]  # the outlier, and the reference's side too unless that is the majority

    def about_blamed(self, finding: Finding) -> ProjectFinding:
        return in_pools((pool.name for pool in self.blamed), finding)


def disagreements(
    pools: Sequence[StoredPool], agree: Mapping[tuple[int, int], bool]
) -> Iterator[Disagreement]:
    """Decide by majority which pools to blame. Each outlier is yielded once.

    `agree` says, for each pair of indices into `pools` that could be compared, whether the two agree. A
    pool's support is the number of pools that agree with it, itself included. If A and B agree and C differs
    from both, C alone is blamed. If there are only A and C, neither has more support, and both are blamed.
    """
    agreeing, conflicts = np.eye(len(pools), dtype=bool), np.zeros((len(pools), len(pools)), bool)
    for (a, b), same in agree.items():
        relation = agreeing if same else conflicts
        relation[a, b] = relation[b, a] = True
    support = agreeing.sum(axis=1)
    while conflicts.any():
        in_conflict = conflicts.any(axis=1)
        reference = int(np.where(in_conflict, support, 0).argmax())
        for outlier in np.flatnonzero(conflicts[reference]).tolist():
            blamed = np.arange(len(pools)) == outlier
            if support[outlier] == support[reference]:  # a tie: the reference's side may be the wrong one
                blamed |= agreeing[reference] & conflicts[outlier]
            conflicts[outlier] = conflicts[:, outlier] = False  # its other conflicts would only repeat this
            yield Disagreement(pools[reference], pools[outlier], list(compress(pools, blamed)))


def mislabelled(pools: Iterable[str], names: list[str], evidence: str) -> ProjectFinding:
    """The failure of samples that are not who their names say. `evidence` goes on from the last word."""
    message = f"{join_with_and(names)} {'is' if len(names) == 1 else 'are'} mislabelled{evidence}."
    advice = (
        f"{CHECK_THE_SHEETS} If one name stands for different donors on purpose, say so in a donor column."
    )
    return in_pools(pools, finding("sample_swap", "fail", message, advice, samples=names))


def without_repeats(findings: Sequence[ProjectFinding]) -> list[ProjectFinding]:
    """Tell one mistake once: drop a finding if earlier ones, at least as severe, name all of its lists."""
    kept = []
    named: set[tuple[str, str]] = set()  # each list by its pool and sample
    for each in worst_first(findings):
        lists = set(product(each["pools"], each["samples"]))
        if each["severity"] == "note" or not lists <= named:
            kept.append(each)
            named |= lists
    return kept


def details(clauses: list[str]) -> str:
    """The first few clauses of a message, and the number of the rest."""
    if len(clauses) > MOST_DETAILS:
        clauses = [*clauses[:MOST_DETAILS], f"and {len(clauses) - MOST_DETAILS} more"]
    return "; ".join(clauses)
