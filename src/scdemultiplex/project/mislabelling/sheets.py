"""Sheets that contradict each other.

The sheet that `combine` is given must be the one that each pool was run with. And captures that were loaded
from one stained pool must say the same of each tag in their sheets.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.result import SampleSummary
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.inputs.cells.wells import Wells
from scdemultiplex.inputs.name_matching import NameIndex
from scdemultiplex.inputs.sheets.labels import declared_labels
from scdemultiplex.inputs.sheets.samples import SampleSheet
from scdemultiplex.project.find_results import is_stained_pool
from scdemultiplex.project.mislabelling.disagreement import CHECK_THE_SHEETS, details, disagreements
from scdemultiplex.project.mislabelling.shares import singlets_by_tag, unequal_shares
from scdemultiplex.project.stored_pool import StoredPool, donor_key
from scdemultiplex.project.summary import ProjectFinding, distinct, grouped, in_pools

NAME, DONOR = "sample", "donor"  # the columns that say who a sample is; any other is metadata
_TAGS = "tag"

Values = dict[str, str]  # one column of a sheet, by tag or combination


def about_changed_sheet(pool: StoredPool) -> ProjectFinding | None:
    """The table of --pools says something else of a pool's samples than the sheet that it was run with.

    Its lists then carry names, or its tables values, that the user no longer stands by.
    """
    if not (sheet := pool.listed_samples):
        return None
    earlier = {
        sample["name"]: {
            **sample["metadata"],
            DONOR: donor_key(sample["donor"]),
            _TAGS: _spelled((label["tag_names"], label["well"]) for label in sample["labels"]),
        }
        for sample in pool.summary["samples"]
        if sample["declared"] or sample["name"] in sheet.facts
    }
    labels = _listed_labels(sheet, pool)
    changes, tags_changed = {}, False
    if labels:  # a sheet without tags need not list every sample
        for name in sorted(earlier.keys() ^ sheet.facts.keys()):
            changes[name] = f"{name} is in only one of them"
    for name in sorted(earlier.keys() & sheet.facts.keys()):
        facts = sheet.facts[name]
        # A column that was added or left empty since contradicts nothing, unless it is the donor.
        current = {**facts.metadata, DONOR: donor_key(facts.donor), _TAGS: labels.get(name)}
        for column, now in current.items():
            then = earlier[name].get(column, now)
            if now and then != now and not is_stained_pool(column):
                changes[name] = f"the {column} of {name} is {now}, but was {then or 'not given'}"
                tags_changed |= column == _TAGS
    if not changes:
        return None
    message = (
        f"{sheet.name} differs from the sheet that {pool.name} was run with: {details([*changes.values()])}. "
        "The lists and tables follow the earlier one."
    )
    advice = "Run that pool again with this sheet or, if the earlier one is right, give that to --pools."
    doubt = finding(
        "sheets_disagree", "fail" if tags_changed else "warn", message, advice, samples=list(changes)
    )
    return in_pools([pool.name], doubt)


def _listed_labels(sheet: SampleSheet, pool: StoredPool) -> dict[str, str]:
    """Each sample's tags and wells in this sheet, as `run` would read them. Empty if it gives no tags."""
    tags, wells = pool.summary["tags"], pool.summary["wells"]
    if not tags or not sheet.tag_names:
        return {}
    index = NameIndex([tag["name"] for tag in tags], [tag["id"] for tag in tags])
    if len(wells) == 1:  # it is stored as well 1, whatever the sheet had to call it
        sheet = replace(sheet, rows=[row._replace(well="") for row in sheet.rows])
    known = Wells(
        {well["well"]: well["well"] for well in wells}, {well["well"]: well["name"] or "" for well in wells}
    )
    try:
        labels = declared_labels(sheet, index, known)
    except InputError:  # it names tags or wells that the pool lacks
        return {row.sample: row.tags for row in sheet.rows}
    return {
        name: _spelled(([index.names[tag] for tag in label.tags], label.well) for label in own)
        for name, own in grouped(labels, lambda label: label.sample).items()
    }


def _spelled(labels: Iterable[tuple[list[str], int]]) -> str:
    """Such as `HTO_1+HTO_2`, or `HTO_1|HTO_1 in well 2`."""
    return "|".join(
        sorted("+".join(tags) + (f" in well {well}" if well > 1 else "") for tags, well in labels)
    )


def about_sheets(stained: str, captures: Sequence[StoredPool]) -> Iterator[ProjectFinding]:
    """Compare the captures of one stained pool column by column, and blame those that differ from most."""
    captures = [pool for pool in captures if _sample_of_tags(pool)]
    metadata = (key for pool in captures for row in _sample_of_tags(pool).values() for key in row["metadata"])
    compared: set[int] = set()
    for column in dict.fromkeys([NAME, DONOR, *metadata]):
        values = [_values(pool, column) for pool in captures]
        agree = {}
        for a, b in combinations(range(len(captures)), 2):
            if pair := _comparable(column, values[a], values[b]):
                agree[a, b] = not _differing(column, *pair)
                if column in (NAME, DONOR):
                    compared |= {a, b}
        for disagreement in disagreements(captures, agree):
            yield disagreement.about_blamed(_about_difference(stained, column, *disagreement))
    if len(captures) > 1 and (rest := [pool.name for i, pool in enumerate(captures) if i not in compared]):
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
        for disagreement in disagreements(group, agree):
            if doubt := _about_likely_swap(column, *disagreement):
                yield disagreement.about_blamed(doubt)


def _about_likely_swap(
    column: str, reference: StoredPool, outlier: StoredPool, blamed: list[StoredPool]
) -> Finding | None:
    """A swap shows as tags that have equal shares of the cells in two pools, while the names have not."""
    first = _values(reference, column)
    tags = _differing(column, first, _values(outlier, column))
    changed = unequal_shares(_cells_by_value(reference, column), _cells_by_value(outlier, column))
    names_keep_their_shares = {first[tag] for tag in tags}.isdisjoint(changed)
    if names_keep_their_shares or unequal_shares(singlets_by_tag(reference), singlets_by_tag(outlier)):
        return None
    names = _samples_with(tags, blamed)
    message = (
        f"{join_with_and(names)} may be swapped in a sheet. {reference.name} and {outlier.name} have the "
        "same share of cells for each tag, like two captures of one stained pool, but "
        f"{_differences_in_words(column, tags, reference, outlier)}."
    )
    advice = (
        "Check both sheets against the lab's notes. If the pools were stained separately, give them "
        "different values in a stained_pool column."
    )
    return finding("sample_swap", "warn", message, advice, samples=names, tags=tags)


def _sample_of_tags(pool: StoredPool) -> dict[str, SampleSummary]:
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
    return {
        tags: value for tags, sample in _sample_of_tags(pool).items() if (value := _value(sample, column))
    }


def _cells_by_value(pool: StoredPool, column: str) -> Counter[str]:
    cells: Counter[str] = Counter()
    for sample in pool.summary["samples"]:
        cells[_value(sample, column)] += sample["cells"]
    return cells


def _samples_with(tags: list[str], pools: list[StoredPool]) -> list[str]:
    """The samples that these pools give these tags."""
    sheets = [_sample_of_tags(pool) for pool in pools]
    return distinct(rows[tag]["name"] for rows in sheets for tag in tags if tag in rows)


def _comparable(column: str, first: Values, second: Values) -> tuple[Values, Values] | None:
    """One column of two sheets, in a form in which they must agree.

    Donors must agree wherever both sheets give one. Other values must only if the sheets have at least half
    of them in common, as typed or, for names, without each capture's own mark. Otherwise they describe the
    capture, and only values that have moved to another tag are compared. None if there are none of those.
    """
    if column == DONOR:
        return (first, second) if first.keys() & second.keys() else None
    forms = [(first, second)]
    if column == NAME:
        forms.append((_without_capture_marks(first), _without_capture_marks(second)))
    for form in forms:
        ours, theirs = (set(values.values()) for values in form)
        if ours & theirs and 2 * len(ours & theirs) >= min(len(ours), len(theirs)):
            return form
    if moved := _moved(first, second):  # among the few that they share
        return {tag: first[tag] for tag in moved}, {tag: second[tag] for tag in moved}
    return None


def _without_capture_marks(names: Values) -> Values:
    """The names without what all of them have in one place: `Ann_c1` and `Bea_c1` are `Ann` and `Bea`."""
    words = {tag: re.findall(r"\d+|[^\W\d_]+|\+", name.casefold()) for tag, name in names.items()}
    shortest = min(map(len, words.values()))
    # Words are counted both from the start and, by negative indices, from the end.
    common = [i for i in range(-shortest, shortest) if len({each[i] for each in words.values()}) == 1]
    return {
        tag: " ".join(word for i, word in enumerate(each) if i not in common and i - len(each) not in common)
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
    """The tags that differ. A name must be in both sheets; a donor may be left out, and metadata change."""
    if column == NAME:
        return [tag for tag in first | second if first.get(tag) != second.get(tag)]
    if column == DONOR:
        return [tag for tag in first if first[tag] != second.get(tag, first[tag])]
    return _moved(first, second)


def _differences_in_words(column: str, tags: list[str], reference: StoredPool, outlier: StoredPool) -> str:
    first, second = _values(reference, column), _values(outlier, column)
    what = "" if column == NAME else f"the {column} of "
    return details(
        [
            f"{what}{tag} is {first.get(tag, 'not listed')} in {reference.name} and "
            f"{second.get(tag, 'not listed')} in {outlier.name}"
            for tag in tags
        ]
    )


def _about_difference(
    stained: str, column: str, reference: StoredPool, outlier: StoredPool, blamed: list[StoredPool]
) -> Finding:
    first, second = _comparable(column, _values(reference, column), _values(outlier, column)) or ({}, {})
    tags = _differing(column, first, second)
    names = _samples_with(tags, blamed)
    differences = _differences_in_words(column, tags, reference, outlier)
    how = f"the sheets of the stained pool {stained}: {differences}."
    if column in (NAME, DONOR) and _moved(first, second):
        swapped = join_with_and(names if len(names) > 1 else _samples_with(tags, [reference, outlier]))
        what = swapped if column == NAME else f"The donors of {swapped}"
        message = f"{what} are swapped between {how}"
        return finding("sample_swap", "fail", message, CHECK_THE_SHEETS, samples=names, tags=tags)
    message = f"{'Names' if column == NAME else 'Values'} differ between {how}"
    return finding("sheets_disagree", "warn", message, CHECK_THE_SHEETS, samples=names, tags=tags)
