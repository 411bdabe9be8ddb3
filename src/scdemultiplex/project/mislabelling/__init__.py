"""Look for samples whose names are wrong, by comparing pools."""

from collections.abc import Sequence

from scdemultiplex.project.mislabelling.stained_pools import (
    about_stained_pools,
    about_unstated_captures,
    stained_pools,
)
from scdemultiplex.project.mislabelling.swaps import compare_genotypes
from scdemultiplex.project.stored_pool import StoredPool
from scdemultiplex.project.summary import Checks, ProjectFinding


def find_mislabelling(pools: Sequence[StoredPool]) -> tuple[list[ProjectFinding], Checks]:
    genotypes = compare_genotypes(pools)
    doubts = [
        doubt
        for doubt in about_unstated_captures(pools)
        if not genotypes.settle(doubt["samples"], doubt["pools"])
    ]
    checks = Checks(
        stained_pools=list(stained_pools(pools)),
        genotyped_pools=genotypes.pools,
        confirmed_samples=genotypes.confirmed,
    )
    return [*genotypes.findings, *about_stained_pools(pools), *doubts], checks
