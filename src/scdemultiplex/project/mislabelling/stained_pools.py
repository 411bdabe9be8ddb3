"""Captures that were loaded from one stained pool must have one sheet, and the same shares of each tag."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from scdemultiplex.core.findings import finding
from scdemultiplex.core.wording import listed
from scdemultiplex.project.stored_pool import StoredPool
from scdemultiplex.project.summary import ProjectFinding, grouped, in_pools

# Two shares disagree if they differ beyond chance, and by a factor that loading and calling do not explain.
SHARE_FACTOR = 1.5
STANDARD_ERRORS = 4
MOST_DETAILS = 6

Sheet = dict[str, str]  # each tag, or combination, to its sample


def stained_pools(pools: Sequence[StoredPool]) -> dict[str, list[StoredPool]]:
    """Those with several captures, by name."""
    groups = grouped(pools, lambda pool: pool.stained_pool)
    return {name: captures for name, captures in groups.items() if len(captures) > 1}


def about_stained_pools(pools: Sequence[StoredPool]) -> Iterator[ProjectFinding]:
    for name, captures in stained_pools(pools).items():
        with_sheet = [pool for pool in captures if _sheet(pool)]
        for usual, odd, blamed in _odd_ones(with_sheet, lambda a, b: _sheet(a) == _sheet(b)):
            yield _about_sheets(name, usual, odd, blamed)
        for usual, odd, blamed in _odd_ones(captures, lambda a, b: not _unequal(_by_tag(a), _by_tag(b))):
            yield _about_shares(name, usual, odd, blamed)


def about_unstated_captures(pools: Sequence[StoredPool]) -> Iterator[ProjectFinding]:
    """Pools with the same samples and tags, in which the cell numbers follow the tags and not the names.

    They look like captures of one stained pool with a swap in one sheet, though nothing says that they are.
    """
    alike: dict[tuple[frozenset[str], frozenset[str]], list[StoredPool]] = {}
    for pool in pools:
        if not pool.stained_pool and (sheet := _sheet(pool)):
            alike.setdefault((frozenset(sheet), frozenset(sheet.values())), []).append(pool)
    for group in alike.values():
        for usual, odd, blamed in _odd_ones(group, lambda a, b: _sheet(a) == _sheet(b)):
            tags, names = _differences(usual, odd)
            if set(_unequal(_by_name(usual), _by_name(odd))) & set(names) and not _unequal(
                _by_tag(usual), _by_tag(odd)
            ):
                message = (
                    f"{listed(names)} may be swapped in a sheet. {usual.name} and {odd.name} have the same "
                    f"share of cells for each tag, like two captures of one stained pool, but "
                    f"{_sheet_details(usual, odd, tags)}."
                )
                advice = (
                    "Check both sheets against the lab's notes. If the pools were stained separately, give "
                    "them different values in a stained_pool column."
                )
                yield in_pools(
                    blamed, finding("sample_swap", "warn", message, advice, samples=names, tags=tags)
                )


def _odd_ones(
    pools: Sequence[StoredPool], agree: Callable[[StoredPool, StoredPool], bool]
) -> Iterator[tuple[StoredPool, StoredPool, list[str]]]:
    """The pool that agrees with the most others, each that disagrees with it, and the names in doubt."""
    if not pools:
        return
    agreeing = np.eye(len(pools), dtype=bool)
    for a, b in combinations(range(len(pools)), 2):
        agreeing[a, b] = agreeing[b, a] = agree(pools[a], pools[b])
    support = agreeing.sum(axis=1)
    usual = int(support.argmax())
    for odd in np.flatnonzero(~agreeing[usual]).tolist():
        blamed = agreeing[usual] & (support[odd] == support[usual])
        blamed[odd] = True
        yield pools[usual], pools[odd], [pools[at].name for at in np.flatnonzero(blamed).tolist()]


def _sheet(pool: StoredPool) -> Sheet:
    """Empty for a pool of several wells, where a tag has no one sample."""
    samples = pool.summary["samples"]
    sheet = [
        (_label(tags), sample["name"]) for sample in samples if sample["declared"] for tags in sample["tags"]
    ]
    return dict(sheet) if len(dict(sheet)) == len(sheet) else {}


def _label(tags: str) -> str:
    return "+".join(sorted(tags.split("+")))


def _by_name(pool: StoredPool) -> Counter[str]:
    return Counter({sample["name"]: sample["cells"] for sample in pool.summary["samples"]})


def _by_tag(pool: StoredPool) -> Counter[str]:
    """The singlets of each tag, whatever the sheet calls them."""
    tags = pool.summary["tags"]
    return Counter({tag["name"]: sum(well["positive_cells"] for well in tag["wells"]) for tag in tags})


def _unequal(first: Counter[str], second: Counter[str]) -> list[str]:
    """The names whose cells stand in another ratio than the median, which one lost sample does not move."""
    names = [name for name in first | second if first[name] + second[name]]
    if len(names) < 2:
        return []
    a, b = (np.array([cells[name] for name in names]) + 0.5 for cells in (first, second))
    ratios, errors = np.log(a / b), np.sqrt(1 / a + 1 / b)
    # By rank, so that one large sample cannot pass for the rule.
    typical = np.quantile(
        ratios, 0.5, weights=np.minimum(1 / errors, np.median(1 / errors)), method="inverted_cdf"
    )
    errors = np.hypot(errors, errors[ratios == typical].min())
    far = np.abs(ratios - typical) > np.maximum(np.log(SHARE_FACTOR), STANDARD_ERRORS * errors)
    return [name for name, is_far in zip(names, far, strict=True) if is_far]


def _differences(usual: StoredPool, odd: StoredPool) -> tuple[list[str], list[str]]:
    """The tags that the two sheets give to different samples, and those samples."""
    first, second = _sheet(usual), _sheet(odd)
    tags = [tag for tag in first | second if first.get(tag) != second.get(tag)]
    return tags, list(dict.fromkeys(sheet[tag] for tag in tags for sheet in (first, second) if tag in sheet))


def _sheet_details(usual: StoredPool, odd: StoredPool, tags: list[str]) -> str:
    first, second = _sheet(usual), _sheet(odd)
    return details(
        [
            f"{tag} is {first.get(tag, 'not listed')} in {usual.name} and "
            f"{second.get(tag, 'not listed')} in {odd.name}"
            for tag in tags
        ]
    )


def details(clauses: list[str]) -> str:
    rest = [f"and {len(clauses) - MOST_DETAILS} more"] * (len(clauses) > MOST_DETAILS)
    return "; ".join(clauses[:MOST_DETAILS] + rest)


def _about_sheets(stained: str, usual: StoredPool, odd: StoredPool, blamed: list[str]) -> ProjectFinding:
    first, second = _sheet(usual), _sheet(odd)
    tags, names = _differences(usual, odd)
    how = f"the sheets of the stained pool {stained}: {_sheet_details(usual, odd, tags)}."
    advice = "Check the sheets against the lab's notes, correct the wrong one, and run its pool again."
    if any(tag in first and tag in second and second[tag] in first.values() for tag in tags):
        found = finding(
            "sample_swap",
            "fail",
            f"{listed(names)} are swapped between {how}",
            advice,
            samples=names,
            tags=tags,
        )
    else:
        found = finding(
            "sheets_disagree", "warn", f"Names differ between {how}", advice, samples=names, tags=tags
        )
    return in_pools(blamed, found)


def _about_shares(stained: str, usual: StoredPool, odd: StoredPool, blamed: list[str]) -> ProjectFinding:
    first, second = _by_tag(usual), _by_tag(odd)
    tags = _unequal(first, second)
    shares = [
        f"{tag} has {first[tag] / max(first.total(), 1):.1%} of the singlets in {usual.name} and "
        f"{second[tag] / max(second.total(), 1):.1%} in {odd.name}"
        for tag in tags
    ]
    names = [
        sample["name"]
        for pool in (usual, odd)
        for sample in pool.summary["samples"]
        if any(set(tags) & {label, *label.split("+")} for label in sample["tags"])
    ]
    message = f"The captures of the stained pool {stained} should hold the same mix, but {details(shares)}."
    advice = (
        "Check that each capture has its own files and the right feature reference, and that both were "
        "loaded from this pool. A weak tag can also lose more cells in one capture."
    )
    return in_pools(blamed, finding("shares_disagree", "warn", message, advice, samples=names, tags=tags))
