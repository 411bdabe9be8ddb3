"""Look for samples whose names are wrong, by comparing the pools' sheets, shares, sexes and genotypes."""

from collections.abc import Sequence

from scdemultiplex.project.mislabelling.disagreement import without_repeats
from scdemultiplex.project.mislabelling.genotypes import compare_genotypes
from scdemultiplex.project.mislabelling.sexes import about_sexes, sexed_samples
from scdemultiplex.project.mislabelling.shares import about_shares
from scdemultiplex.project.mislabelling.sheets import (
    about_changed_sheet,
    about_sheets,
    about_unstated_captures,
)
from scdemultiplex.project.stored_pool import StoredPool
from scdemultiplex.project.summary import Checks, ProjectFinding, distinct, grouped


def find_mislabelling(pools: Sequence[StoredPool]) -> tuple[list[ProjectFinding], Checks]:
    """The findings, and a record of which pools could be compared in which way."""
    groups = grouped(pools, lambda pool: pool.stained_pool)
    stained = {name: captures for name, captures in groups.items() if len(captures) > 1}
    genotypes, sexed = compare_genotypes(pools), sexed_samples(pools)
    by_sheets = [finding for name, captures in stained.items() for finding in about_sheets(name, captures)]
    # Cell numbers only hint at a swap, so the hint is dropped where genotypes have decided the matter.
    by_sheets += [
        doubt
        for doubt in about_unstated_captures(pools)
        if not genotypes.have_judged(doubt["samples"], doubt["pools"])
    ]
    findings = [
        *filter(None, map(about_changed_sheet, pools)),
        *without_repeats([*genotypes.findings, *by_sheets, *about_sexes(sexed)]),
        *(finding for name, captures in stained.items() for finding in about_shares(name, captures)),
    ]
    checks = Checks(
        stained_pools=list(stained),
        genotyped_pools=genotypes.pools,
        confirmed_samples=genotypes.confirmed,
        sexed_pools=distinct(sample.pool for sample in sexed),
    )
    return findings, checks
