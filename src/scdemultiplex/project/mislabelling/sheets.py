"""Captures that were loaded from one stained pool must say the same of each tag in their sheets."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import Finding, Severity, finding
from scdemultiplex.core.result import SampleSummary
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.inputs.cells.wells import Wells
from scdemultiplex.inputs.limits import MAX_WELLS
from scdemultiplex.inputs.name_matching import NameIndex
from scdemultiplex.inputs.sheets.labels import declared_labels
from scdemultiplex.project.find_results import is_stained_pool
from scdemultiplex.project.mislabelling.disagreement import CHECK_THE_SHEETS, details, odd_ones
from scdemultiplex.project.mislabelling.shares import singlets_by_tag, unequal_shares
from scdemultiplex.project.stored_pool import StoredPool, donor_key
from scdemultiplex.project.summary import ProjectFinding, in_pools

NAME, DONOR = "sample", "donor"  # the columns that say who a sample is; any other is metadata

Values = dict[str, str]  # one column of a sheet, by tag or combination


def about_changed_sheet(pool: StoredPool) -> ProjectFinding | None:
    """The table of --pools says something else of a pool's samples than the sheet that it was run with.

    Its lists then carry names, or its tables values, that the user no longer stands by.
    """
    if not (sheet := pool.listed_samples):
        return None
    summary = pool.summary
    stored = {sample["name"]: sample for sample in summary["samples"]}
    changes = {}  # by sample
    for name in sheet.facts.keys() & stored.keys():
        facts, sample = sheet.facts[name], stored[name]
        then = {DONOR: donor_key(sample["donor"]), **sample["metadata"]}
        for column, now in {DONOR: donor_key(facts.donor), **facts.metadata}.items():
            if now and then.get(column, now) != now and not is_stained_pool(column):
                changes[name] = f"the {column} of {name} is {now}, but was {then[column] or 'not given'}"
    swapped = False
    if sheet.tag_names and summary["tags"]:
        tags = NameIndex(*zip(*((tag["name"], tag["id"]) for tag in summary["tags"]), strict=True))
        numbers = [well["well"] for well in summary["wells"]]
        # A lone well is stored as well 1, whatever number the sheet had to call it by.
        typed = range(1, MAX_WELLS) if len(numbers) == 1 else numbers
        wells = Wells(
            {number: number if len(numbers) > 1 else 1 for number in typed},
            {well["well"]: well["name"] for well in summary["wells"] if well["name"]},
        )
        ran_with = {
            (name, label["well"], frozenset(label["tag_names"]))
            for name, sample in stored.items()
            for label in sample["labels"]
            if sample["declared"]
        }
        try:
            labels = declared_labels(sheet, tags, wells)
        except InputError:  # it names tags or wells that the pool lacks
            labels = []
        listed = {
            (label.sample, label.well, frozenset(tags.names[i] for i in label.tags)) for label in labels
        }
        moved = {name for name, _, _ in listed ^ ran_with} or set(sheet.facts).difference(stored)
        changes |= {name: f"{name} has other tags or wells, or is in only one of them" for name in moved}
        swapped = any(name in stored and name in sheet.facts for name, _, _ in listed - ran_with)
    if not changes:
        return None
    names = sorted(changes)
    message = (
        f"{sheet.name} differs from the sheet that {pool.name} was run with: "
        f"{details([changes[name] for name in names])}. The lists and tables follow the earlier one."
    )
    advice = "Run that pool again with this sheet or, if the earlier one is right, give that to --pools."
    severity: Severity = "fail" if swapped else "warn"
    return in_pools([pool.name], finding("sheets_disagree", severity, message, advice, samples=names))


def about_sheets(stained: str, captures: Sequence[StoredPool]) -> Iterator[ProjectFinding]:
    captures = [pool for pool in captures if _rows(pool)]
    metadata = (key for pool in captures for row in _rows(pool).values() for key in row["metadata"])
    compared: set[int] = set()
    for column in dict.fromkeys([NAME, DONOR, *metadata]):
        values = [_values(pool, column) for pool in captures]
        agree = {}
        for a, b in combinations(range(len(captures)), 2):
            if pair := _comparable(column, values[a], values[b]):
                agree[a, b] = not _differing(column, *pair)
                compared |= {a, b} if column in (NAME, DONOR) else set()
        for disagreement in odd_ones(captures, agree):
            yield disagreement.about_blamed(_about_difference(stained, column, *disagreement))
    if len(captures) > 1 and (rest := [pool.name for at, pool in enumerate(captures) if at not in compared]):
        message = (
            f"The samples of {join_with_and(rest)} have other names than in the other captures of the "
            f"stained pool {stained}, so a swap in a sheet would not be seen."
        )
        advice = "Give a sample one name in all captures, or add a donor column."
        yield in_pools(rest, finding("sheets_not_compared", "note", message, advice))


def about_unstated_captures(pools: Sequence[StoredPool]) -> Iterator[ProjectFinding]:
    """Pools with the same samples and tags, in which the cell numbers follow the tags and not the names.

    They look like captures of one stained pool with a swap in one sheet, though nothing says that they are.
    """
    alike: dict[tuple[str, frozenset[str], frozenset[str]], list[StoredPool]] = {}
    for column in (NAME, DONOR):
        for pool in pools:
            if not pool.stained_pool and (own := _values(pool, column)):
                alike.setdefault((column, frozenset(own), frozenset(own.values())), []).append(pool)
    for (column, _, _), group in alike.items():
        values = [_values(pool, column) for pool in group]
        agree = {(a, b): values[a] == values[b] for a, b in combinations(range(len(group)), 2)}
        for disagreement in odd_ones(group, agree):
            if found := _about_likely_swap(column, *disagreement):
                yield disagreement.about_blamed(found)


def _about_likely_swap(
    column: str, usual: StoredPool, odd: StoredPool, blamed: list[StoredPool]
) -> Finding | None:
    first = _values(usual, column)
    tags = _differing(column, first, _values(odd, column))
    changed = unequal_shares(_cells_by_value(usual, column), _cells_by_value(odd, column))
    if {first[tag] for tag in tags}.isdisjoint(changed) or unequal_shares(
        singlets_by_tag(usual), singlets_by_tag(odd)
    ):
        return None
    names = _names(tags, blamed)
    message = (
        f"{join_with_and(names)} may be swapped in a sheet. {usual.name} and {odd.name} have the same share "
        "of cells for each tag, like two captures of one stained pool, but "
        f"{_details(column, tags, usual, odd)}."
    )
    advice = (
        "Check both sheets against the lab's notes. If the pools were stained separately, give them "
        "different values in a stained_pool column."
    )
    return finding("sample_swap", "warn", message, advice, samples=names, tags=tags)


def _rows(pool: StoredPool) -> dict[str, SampleSummary]:
    """The sample of each tag. Empty for a pool of several wells, where a tag has no one sample."""
    rows = [
        ("+".join(sorted(label["tag_names"])), sample)
        for sample in pool.summary["samples"]
        if sample["declared"]
        for label in sample["labels"]
    ]
    by_tags = dict(rows)
    return by_tags if all(by_tags[tags] is sample for tags, sample in rows) else {}


def _value(sample: SampleSummary, column: str) -> str:
    if column == DONOR:
        return donor_key(sample["donor"])
    return sample["name"] if column == NAME else sample["metadata"].get(column, "")


def _values(pool: StoredPool, column: str) -> Values:
    return {tags: value for tags, sample in _rows(pool).items() if (value := _value(sample, column))}


def _cells_by_value(pool: StoredPool, column: str) -> Counter[str]:
    cells: Counter[str] = Counter()
    for sample in pool.summary["samples"]:
        cells[_value(sample, column)] += sample["cells"]
    return cells


def _names(tags: list[str], pools: list[StoredPool]) -> list[str]:
    sheets = [_rows(pool) for pool in pools]
    return list(dict.fromkeys(rows[tag]["name"] for rows in sheets for tag in tags if tag in rows))


def _comparable(column: str, first: Values, second: Values) -> tuple[Values, Values] | None:
    """The column of two sheets, in a form that must agree. None if each capture has values of its own."""
    if column == DONOR:
        return (first, second) if first.keys() & second.keys() else None
    forms = [(first, second), (_stems(first), _stems(second))] if column == NAME else [(first, second)]
    for form in forms:
        ours, theirs = (set(values.values()) for values in form)
        if ours & theirs and 2 * len(ours & theirs) >= min(len(ours), len(theirs)):
            return form
    if moved := _moved(first, second):  # among the few that they share
        return {tag: first[tag] for tag in moved}, {tag: second[tag] for tag in moved}
    return None


def _stems(names: Values) -> Values:
    """The names without what all of them have in one place: `Ann_c1` and `Bea_c1` are `Ann` and `Bea`."""
    words = {tag: re.findall(r"\d+|[^\W\d_]+|\+", name.casefold()) for tag, name in names.items()}
    shortest = min(map(len, words.values()))
    common = [at for at in range(-shortest, shortest) if len({each[at] for each in words.values()}) == 1]
    return {
        tag: " ".join(
            word for at, word in enumerate(each) if at not in common and at - len(each) not in common
        )
        for tag, each in words.items()
    }


def _moved(first: Values, second: Values) -> list[str]:
    """The tags whose value in one sheet is another tag's in the other."""
    ours, theirs = set(first.values()), set(second.values())
    return [
        tag
        for tag in first
        if tag in second and first[tag] != second[tag] and (first[tag] in theirs or second[tag] in ours)
    ]


def _differing(column: str, first: Values, second: Values) -> list[str]:
    """A name must be in both sheets, and a donor may be left out. Metadata may describe the capture."""
    if column == NAME:
        return [tag for tag in first | second if first.get(tag) != second.get(tag)]
    if column == DONOR:
        return [tag for tag in first if first[tag] != second.get(tag, first[tag])]
    return _moved(first, second)


def _details(column: str, tags: list[str], usual: StoredPool, odd: StoredPool) -> str:
    first, second = _values(usual, column), _values(odd, column)
    what = "" if column == NAME else f"the {column} of "
    return details(
        [
            f"{what}{tag} is {first.get(tag, 'not listed')} in {usual.name} and "
            f"{second.get(tag, 'not listed')} in {odd.name}"
            for tag in tags
        ]
    )


def _about_difference(
    stained: str, column: str, usual: StoredPool, odd: StoredPool, blamed: list[StoredPool]
) -> Finding:
    first, second = _comparable(column, _values(usual, column), _values(odd, column)) or ({}, {})
    tags = _differing(column, first, second)
    names = _names(tags, blamed)
    how = f"the sheets of the stained pool {stained}: {_details(column, tags, usual, odd)}."
    if column in (NAME, DONOR) and _moved(first, second):
        swapped = join_with_and(names if len(names) > 1 else _names(tags, [usual, odd]))
        what = swapped if column == NAME else f"The donors of {swapped}"
        message = f"{what} are swapped between {how}"
        return finding("sample_swap", "fail", message, CHECK_THE_SHEETS, samples=names, tags=tags)
    message = f"{'Names' if column == NAME else 'Values'} differ between {how}"
    return finding("sheets_disagree", "warn", message, CHECK_THE_SHEETS, samples=names, tags=tags)
