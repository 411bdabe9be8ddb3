"""Tell the hashtags from genes, proteins and bookkeeping, by their types and names."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import compress

import numpy as np

from scdemultiplex.core.errors import NAME_THE_HASHTAGS, InputError, unclear_hashtags
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs import vocabulary
from scdemultiplex.inputs.limits import MAX_TAGS, check_limit
from scdemultiplex.inputs.matrix import GENE, MULTIPLEXING, NOT_COUNTS, Indexes, Matrix
from scdemultiplex.inputs.name_matching import NameIndex, loose
from scdemultiplex.inputs.tags.possible import MOST_IN_PANEL, no_hashtags, possible_tags, with_counts

_MOST_VALUES_TO_JUDGE = 50_000_000  # cells x features of a panel; past it, names alone decide


class Basis(IntEnum):
    """Why features are taken for hashtags, from the weakest reason to the strongest."""

    NOTHING_ELSE = 0
    NAMES = 1
    MARKED = 2
    SAMPLES = 3
    OPTION = 4


@dataclass(frozen=True)
class Shortlist:
    """The features of one matrix that are hashtags, and those that their counts must decide."""

    matrix: Matrix
    basis: Basis
    sure: list[int]
    unsure: list[int] = field(default_factory=list)
    panel: bool = False  # there are proteins or genes beside them
    judged: bool = True  # the features that their names rule out are read too, and judged by their counts

    @property
    def features(self) -> Indexes:
        return np.array(sorted(self.sure + self.unsure), np.intp)

    @property
    def unlikely(self) -> list[int]:
        """The other features of the hashtags' type. Their names speak against them, but counts may not."""
        types = self.matrix.features["type"]
        same = np.flatnonzero(types.isin(set(types.iloc[self.sure]) - {NOT_COUNTS}))
        return (
            np.setdiff1d(same, self.features).tolist() if self.judged and len(same) <= MOST_IN_PANEL else []
        )

    def affordable(self, cells: int) -> "Shortlist":
        """Without a panel that would take too much memory."""
        most = _MOST_VALUES_TO_JUDGE / cells
        unsure = [] if self.panel and len(self.unsure) > most else self.unsure
        shorter = replace(self, unsure=unsure)
        return replace(shorter, judged=False) if len(shorter.unlikely) > most else shorter


def shortlists(places: list[Matrix], tags: Sequence[str] | None, declared: Sequence[str]) -> list[Shortlist]:
    """Where the hashtags are: one place, or several arrays of the same features to try in turn."""
    found, refusals = [], []
    for place in places:
        try:
            found.append(_by_option(place, tags) if tags is not None else _by_names(place, declared))
        except InputError as refusal:
            refusals.append((0 < len(possible_tags(place)) <= MAX_TAGS and not place.annotations, refusal))
    if not found:
        raise max(refusals, key=lambda refusal: refusal[0])[1]

    def rank(shortlist: Shortlist) -> tuple[bool, bool, bool, Basis]:
        matrix, basis = shortlist.matrix, shortlist.basis
        as_genes = (matrix.features["type"].iloc[shortlist.sure] == GENE).all()
        return basis > Basis.NOTHING_ELSE, not as_genes, not matrix.annotations, basis

    def names(shortlist: Shortlist) -> set[str]:
        return set(shortlist.matrix.features["name"].iloc[shortlist.sure])

    best = max(found, key=rank)
    rivals = [other for other in found if rank(other) == rank(best) and not names(other) & names(best)]
    if rivals:
        choices = "; ".join(f"{s.matrix.format}: {abridged_list(sorted(names(s)))}" for s in [best, *rivals])
        raise InputError(
            f"{best.matrix.name} may have its hashtags in several places ({choices}). {NAME_THE_HASHTAGS}"
        )
    return [best, *(other for other in found if other is not best and names(other) == names(best))]


def _index(matrix: Matrix, rows: Sequence[int]) -> NameIndex:
    features = matrix.features.iloc[list(rows)]
    return NameIndex(features["name"].tolist(), features["id"].tolist())


def _by_option(matrix: Matrix, tags: Sequence[str]) -> Shortlist:
    """An antibody wins over the gene of the same name."""
    likely = possible_tags(matrix)
    index = _index(matrix, likely)
    if not likely or not all(index.matches(tag) for tag in tags):
        everything = list(range(len(matrix.features)))
        wider = _index(matrix, everything)
        if not likely or all(wider.matches(tag) for tag in tags):
            likely, index = everything, wider
    chosen = {likely[index.find(tag, f"--tags, for {matrix.name}")] for tag in tags}
    check_limit("--tags", len(chosen), MAX_TAGS, "tags")
    return Shortlist(matrix, Basis.OPTION, sorted(chosen), judged=False)


def _by_names(matrix: Matrix, declared: Sequence[str]) -> Shortlist:
    rows = with_counts(matrix, possible_tags(matrix, declared))
    if not rows:
        raise no_hashtags(matrix)
    features = matrix.features.iloc[rows]
    names = dict(zip(rows, features["name"], strict=True))
    types = dict(zip(rows, features["type"].replace(NOT_COUNTS, ""), strict=True))
    proteins = {row for row in rows if vocabulary.is_protein_or_gene(names[row])}
    marked, named = _marked_and_named(matrix, rows)
    index = _index(matrix, rows)
    listed = {rows[hits[0]] for tag in declared if len(hits := index.matches(tag)) == 1}
    sure = marked | listed
    sure |= {row for row in named if not marked or types[row] in {types[other] for other in sure}}
    # A sheet that lists Tag1 stands for Tag2 and Tag3 as well.
    series = {row: (vocabulary.stem(names[row]), types[row]) for row in rows}
    of_sheet = {series[row] for row in listed}
    sure |= {row for row in rows if series[row] in of_sheet and row not in proteins}
    basis = Basis.SAMPLES if listed else Basis.MARKED if marked else Basis(bool(named))
    if not sure:
        if proteins or len(set(types.values())) > 1 or matrix.annotations:
            likeliest_first = sorted(rows, key=lambda row: row in proteins)
            raise unclear_hashtags(
                matrix.name, [names[row] for row in likeliest_first], "some look like proteins or genes"
            )
        sure = set(compress(rows, vocabulary.main_series(list(names.values())))) or set(rows)
    check_limit(matrix.name, len(sure), MAX_TAGS, "tags (if most are not hashtags, use --tags)")
    if marked or matrix.annotations:
        return Shortlist(matrix, basis, sorted(sure))
    kinds = {types[row] for row in sure}
    rest = [row for row in rows if row not in sure]
    unknown = [row for row in rest if types[row] in kinds and row not in proteins]
    # In a table, a few proteins' names among many hashtags may be sorted samples: HTO1, HTO2, CD4_cells.
    unsure = rest if kinds == {""} and len(rest) <= len(sure) else unknown
    return Shortlist(matrix, basis, sorted(sure), unsure, panel=len(unknown) < len(rest))


def _marked_and_named(matrix: Matrix, rows: list[int]) -> tuple[set[int], set[int]]:
    """The features that the file calls hashtags, and the others whose name or id does."""
    features = matrix.features.iloc[rows]
    names = features["name"].tolist()
    among_genes = any(map(vocabulary.is_gene, names))
    by_name = vocabulary.hashtags_among_genes(names) if among_genes else map(vocabulary.is_hashtag, names)
    marked, named = set(), set()
    for row, says, (identifier, name, kind, hashtag) in zip(rows, by_name, features.to_numpy(), strict=True):
        if hashtag or loose(kind) == loose(MULTIPLEXING) or vocabulary.is_hashtag(kind):
            marked.add(row)
        elif says or (identifier != name and vocabulary.is_hashtag(identifier)):
            named.add(row)
    lone_annotation = matrix.annotations and len(named) == 1  # more likely each cell's tag number
    return marked, set() if lone_annotation else named


def guessed_tags(basis: Basis, names: Sequence[str]) -> tuple[str, ...]:
    """The chosen features that nothing speaks for, not even a place in a numbered series."""
    if basis is not Basis.NOTHING_ELSE:
        return ()
    return tuple(compress(names, (not numbered for numbered in vocabulary.main_series(names))))
