"""Which pools to blame when some disagree, and how to tell it."""

from collections.abc import Iterator, Mapping, Sequence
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

    def about_blamed(self, found: Finding) -> ProjectFinding:
        return in_pools((pool.name for pool in self.blamed), found)


def odd_ones(pools: Sequence[StoredPool], agree: Mapping[tuple[int, int], bool]) -> Iterator[Disagreement]:
    """`agree` has the pairs of places in `pools` that could be compared."""
    agreeing, conflicts = np.eye(len(pools), dtype=bool), np.zeros((len(pools), len(pools)), bool)
    for (a, b), same in agree.items():
        (agreeing if same else conflicts)[[a, b], [b, a]] = True
    support = agreeing.sum(axis=1)
    while conflicts.any():
        usual = int((support * conflicts.any(axis=1)).argmax())
        for odd in np.flatnonzero(conflicts[usual]).tolist():
            blamed = agreeing[usual] & conflicts[odd] & (support[odd] >= support[usual])
            blamed[odd] = True
            conflicts[odd] = conflicts[:, odd] = False
            yield Disagreement(
                pools[usual], pools[odd], [pools[at] for at in np.flatnonzero(blamed).tolist()]
            )


def without_repeats(findings: Sequence[ProjectFinding]) -> list[ProjectFinding]:
    """One mistake is told once: a finding goes if earlier ones, as severe, name all its lists."""
    kept: list[ProjectFinding] = []
    for found in sorted(findings, key=lambda found: WORST_FIRST.index(found["severity"])):
        lists = _lists(found)
        if found["severity"] == "note" or not lists <= {each for earlier in kept for each in _lists(earlier)}:
            kept.append(found)
    return kept


def _lists(found: ProjectFinding) -> set[tuple[str, str]]:
    return {(pool, sample) for pool in found["pools"] for sample in found["samples"]}


def details(clauses: list[str]) -> str:
    rest = [f"and {len(clauses) - MOST_DETAILS} more"] * (len(clauses) > MOST_DETAILS)
    return "; ".join(clauses[:MOST_DETAILS] + rest)
