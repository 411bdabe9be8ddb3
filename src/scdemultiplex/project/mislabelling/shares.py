"""Captures that were loaded from one stained pool must have the same shares of each tag."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, compress

import numpy as np

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.project.mislabelling.disagreement import details, disagreements
from scdemultiplex.project.stored_pool import StoredPool
from scdemultiplex.project.summary import ProjectFinding

# Two shares disagree if they differ beyond chance, and by a factor that loading and calling do not explain.
SHARE_FACTOR = 1.5
STANDARD_ERRORS = 4


def about_shares(stained: str, captures: Sequence[StoredPool]) -> Iterator[ProjectFinding]:
    """Warn of each capture of the stained pool whose mix of tags differs from the others'."""
    singlets = [singlets_by_tag(pool) for pool in captures]
    pairs = combinations(range(len(captures)), 2)
    agree = {(a, b): not unequal_shares(singlets[a], singlets[b]) for a, b in pairs}
    for disagreement in disagreements(captures, agree):
        yield disagreement.about_blamed(_about_difference(stained, *disagreement))


def singlets_by_tag(pool: StoredPool) -> Counter[str]:
    """The singlets of each tag, whatever the sheet calls them."""
    tags = pool.summary["tags"]
    return Counter({tag["name"]: sum(well["positive_cells"] for well in tag["wells"]) for tag in tags})


def unequal_shares(first: Counter[str], second: Counter[str]) -> list[str]:
    """The names whose numbers of cells in two pools stand in another ratio than most names' do.

    Shares of the total will not serve: one lost sample changes the share of every other. So each name's log
    ratio, ln(a / b), is compared with the median one. For Poisson counts its standard error is
    sqrt(1/a + 1/b).
    """
    names = [name for name in first | second if first[name] + second[name]]
    if len(names) < 2:
        return []
    # Half a cell keeps the ratio of an empty list finite.
    a, b = (np.array([cells[name] for name in names]) + 0.5 for cells in (first, second))
    log_ratios, errors = np.log(a / b), np.sqrt(1 / a + 1 / b)
    # A small sample weighs less in the median. The weights are capped, lest one large sample decide it.
    weights = np.minimum(1 / errors, np.median(1 / errors))
    typical = np.quantile(log_ratios, 0.5, weights=weights, method="inverted_cdf")
    errors_of_difference = np.hypot(errors, errors[log_ratios == typical].min())
    tolerance = np.maximum(np.log(SHARE_FACTOR), STANDARD_ERRORS * errors_of_difference)
    return list(compress(names, np.abs(log_ratios - typical) > tolerance))


def _about_difference(
    stained: str, reference: StoredPool, outlier: StoredPool, blamed: list[StoredPool]
) -> Finding:
    first, second = singlets_by_tag(reference), singlets_by_tag(outlier)
    tags = unequal_shares(first, second)
    shares = [
        f"{tag} has {first[tag] / max(first.total(), 1):.1%} of the singlets in {reference.name} and "
        f"{second[tag] / max(second.total(), 1):.1%} in {outlier.name}"
        for tag in tags
    ]
    names = [
        sample["name"]
        for pool in blamed
        for sample in pool.summary["samples"]
        if any(tag in tags for label in sample["labels"] for tag in label["tag_names"])
    ]
    message = f"The captures of the stained pool {stained} should hold the same mix, but {details(shares)}."
    advice = (
        "Check that each capture has its own files and the right feature reference, and that both were "
        "loaded from this pool. A weak tag can also lose more cells in one capture."
    )
    return finding("shares_disagree", "warn", message, advice, samples=names, tags=tags)
