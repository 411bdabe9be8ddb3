"""Which pools to blame when some disagree, and how to tell it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from scdemultiplex.core.findings import WORST_FIRST, Finding
from scdemultiplex.project.stored_pool import StoredPool
from scdemultiplex.project.summary import ProjectFinding, in_pools

CHECK_THE_SHEETS = "Check the sheets against the lab's notes, correct the wrong one, and run its pool again."
UNLESS_ON_PURPOSE = "If one name stands for different donors on purpose, say so in a donor column."
MOST_DETAILS = 6


class Disagreement(NamedTuple):
    usual: StoredPool  # agrees with the most others
    odd: StoredPool
    blamed: list[StoredPool]  # the odd one, and the usual ones too unless they are the majority

    def about_blamed(self, finding: Finding) -> ProjectFinding:
        return in_pools((pool.name for pool in self.blamed), finding)


def odd_ones(pools: Sequence[StoredPool], agree: Mapping[tuple[int, int], bool]) -> Iterator[Disagreement]:
    """Each pool that conflicts with a better supported one, once.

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
        usual = int((support * conflicts.any(axis=1)).argmax())  # the best supported that has a conflict
        for odd in np.flatnonzero(conflicts[usual]).tolist():
            is_tie = support[odd] >= support[usual]
            blamed = agreeing[usual] & conflicts[odd] & is_tie
            blamed[odd] = True
            conflicts[odd] = conflicts[:, odd] = False
            yield Disagreement(pools[usual], pools[odd], list(compress(pools, blamed)))


def without_repeats(findings: Sequence[ProjectFinding]) -> list[ProjectFinding]:
    """Tell one mistake once: drop a finding if earlier ones, at least as severe, name all of its lists."""
    kept = []
    named: set[tuple[str, str]] = set()  # each list by its pool and sample
    for finding in sorted(findings, key=lambda finding: WORST_FIRST.index(finding["severity"])):
        lists = set(product(finding["pools"], finding["samples"]))
        if finding["severity"] == "note" or not lists <= named:
            kept.append(finding)
            named |= lists
    return kept


def details(clauses: list[str]) -> str:
    """The first few clauses of a message, and the number of the rest."""
    if len(clauses) > MOST_DETAILS:
        clauses = [*clauses[:MOST_DETAILS], f"and {len(clauses) - MOST_DETAILS} more"]
    return "; ".join(clauses)
