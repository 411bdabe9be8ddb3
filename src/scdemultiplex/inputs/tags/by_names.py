"""The guess at the hashtags, from the features' types and names. `by_counts.py` then checks it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import compress

import numpy as np

from scdemultiplex.core.errors import NAME_THE_HASHTAGS, InputError, unclear_hashtags
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs import vocabulary
from scdemultiplex.inputs.limits import MAX_TAGS
from scdemultiplex.inputs.matrix import ANTIBODY, GENE, MULTIPLEXING, NOT_COUNTS, Matrix
from scdemultiplex.inputs.name_matching import NameIndex, loose

_TAG_TYPES = {loose(kind) for kind in ("", ANTIBODY, MULTIPLEXING, "Custom", "ADT", "protein", NOT_COUNTS)}
MOST_IN_PANEL = 4 * MAX_TAGS  # more features than this are genes


class Basis(IntEnum):
    """Why features are taken for hashtags, from the weakest reason to the strongest."""

    NOTHING_ELSE = 0
    NAMES = 1
    MARKED = 2
    SAMPLES = 3
    OPTION = 4


@dataclass(frozen=True)
class Guess:
    """The features of one matrix that are taken for hashtags."""

    matrix: Matrix
    basis: Basis
    tags: list[int]  # rows of `matrix.features`, ascending
    marked: bool = False  # the file says which features are hashtags, so the others are none

    @property
    def names(self) -> list[str]:
        return self.matrix.features["name"].iloc[self.tags].tolist()


class NoHashtagsError(InputError):
    """No feature could be a hashtag. With genetics, that is no fault."""

    def __init__(self, matrix: Matrix) -> None:
        features = matrix.features
        types = [kind for kind in features["type"].unique() if kind not in ("", NOT_COUNTS)]
        held = abridged_list(types or features["name"].replace("", "(unnamed)"))
        super().__init__(
            f"{matrix.name} has no hashtags: its {len(features):,} features are only {held}. Give the matrix "
            "that has the hashtag library's counts; scanpy's 10x readers drop them unless gex_only=False. If "
            "they are here under another type or name, list them with --tags. A pool of different people "
            "needs no tags if you give --genetics.",
            "--tags",
        )


def guess_tags(arrays: list[Matrix], tags: Sequence[str] | None, declared: Sequence[str]) -> list[Guess]:
    """The hashtags in the best of the input's arrays, then in others of the same features, to try in turn.

    `tags` are those of --tags, and `declared` those that the sheet names.
    """
    guesses, refusals = [], []
    for array in arrays:
        try:
            guesses.append(_by_option(array, tags) if tags else _by_names(array, declared))
        except InputError as refusal:
            could_hold_tags = not array.annotations and 0 < len(possible_tags(array)) <= MAX_TAGS
            refusals.append((could_hold_tags, refusal))
    if not guesses:
        # The array that could hold the tags has the most helpful refusal.
        raise max(refusals, key=lambda pair: pair[0])[1]
    best = max(guesses, key=_rank)
    rivals = [
        guess for guess in guesses if _rank(guess) == _rank(best) and {*guess.names}.isdisjoint(best.names)
    ]
    if rivals:
        choices = "; ".join(f"{each.matrix.format}: {abridged_list(each.names)}" for each in [best, *rivals])
        raise InputError(
            f"{best.matrix.name} may have its hashtags in several places ({choices}). {NAME_THE_HASHTAGS}",
            "--tags",
        )
    return [best, *(guess for guess in guesses if guess is not best and guess.names == best.names)]


def _rank(guess: Guess) -> tuple[bool, bool, bool, Basis]:
    """Any reason beats none. Then genes lose to other features, and AnnData's obs to its arrays."""
    typed_as_genes = GENE in guess.matrix.features["type"].iloc[guess.tags].tolist()
    return guess.basis > Basis.NOTHING_ELSE, not typed_as_genes, not guess.matrix.annotations, guess.basis


def _feature_index(matrix: Matrix, rows: list[int] | slice = slice(None)) -> NameIndex:
    features = matrix.features.iloc[rows]
    return NameIndex(features["name"].tolist(), features["id"].tolist())


def possible_tags(matrix: Matrix, declared: Sequence[str] = ()) -> list[int]:
    """The features that could be hashtags at all: not genes, peaks, or bookkeeping such as totals."""
    features = matrix.features
    # STARsolo calls every feature a gene. The hashtags are then its whole matrix, or were added to a genome.
    all_genes = set(features["type"]) == {GENE}
    types = [
        kind for kind in features["type"].unique() if loose(kind) in _TAG_TYPES or vocabulary.is_hashtag(kind)
    ]
    names = features["name"][features["type"].isin(types) | all_genes]
    # Among genes, a feature is possible only if its own name says so, or the sheet lists it.
    if len(names) > MOST_IN_PANEL or (all_genes and not _mostly_hashtags(names.tolist(), declared)):
        in_genome = all_genes and len(names) > MAX_TAGS
        names = names[
            names.isin(declared).to_numpy() | vocabulary.hashtags_among_genes(names.tolist(), in_genome)
        ]
    kept = [name in declared or not vocabulary.is_bookkeeping(name) for name in names]
    return list(compress(names.index, kept))


def _mostly_hashtags(names: list[str], declared: Sequence[str]) -> bool:
    """Whether at least half of the names are hashtags', by themselves or as a series that the sheet lists."""
    of_sheet = set(map(vocabulary.series_of, declared))
    hashtags = [
        name for name in names if vocabulary.is_hashtag(name) or vocabulary.series_of(name) in of_sheet
    ]
    return len(names) <= min(2 * len(hashtags), MAX_TAGS)


def _by_option(matrix: Matrix, tags: Sequence[str]) -> Guess:
    """The possible tags are searched first, so that an antibody wins over the gene of the same name."""
    rows = possible_tags(matrix)
    index = _feature_index(matrix, rows)
    if not all(map(index.matches, tags)):
        every_feature = _feature_index(matrix)
        if not rows or all(map(every_feature.matches, tags)):
            rows, index = list(matrix.features.index), every_feature
    return Guess(
        matrix, Basis.OPTION, sorted({rows[index.find(tag, f"--tags, for {matrix.name}")] for tag in tags})
    )


def _by_names(matrix: Matrix, declared: Sequence[str]) -> Guess:
    """The features that the file marks as hashtags, that the sheet lists, or whose name or id says so."""
    rows = _without_text_columns(matrix, possible_tags(matrix, declared))
    if not rows:
        raise NoHashtagsError(matrix)
    ids, names, types, flagged = matrix.features.iloc[rows].to_numpy().T
    types = np.where(types == NOT_COUNTS, "", types)
    proteins = vocabulary.each(vocabulary.is_protein_or_gene, names)
    marked = flagged.astype(bool) | (types == MULTIPLEXING) | vocabulary.each(vocabulary.is_hashtag, types)

    named = vocabulary.each(vocabulary.is_hashtag, names)
    if any(map(vocabulary.is_gene, names)):
        named = np.array(vocabulary.hashtags_among_genes(names.tolist()))
    named |= (ids != names) & vocabulary.each(vocabulary.is_hashtag, ids)
    if matrix.annotations and named.sum() == 1:  # more likely the number of each cell's tag
        named[:] = False

    listed = np.zeros(len(rows), bool)
    listed[[hits[0] for hits in map(_feature_index(matrix, rows).matches, declared) if len(hits) == 1]] = True
    # A sheet that lists Tag1 stands for Tag2 and Tag3 as well.
    series = types + [vocabulary.series_of(name) for name in names]
    chosen = marked | listed | (np.isin(series, series[listed]) & ~proteins)
    if marked.any():  # then a name counts only in the library of the marked features
        named &= np.isin(types, types[chosen])
    chosen |= named

    reasons = {Basis.SAMPLES: listed, Basis.MARKED: marked, Basis.NAMES: named}
    basis = max((basis for basis in reasons if reasons[basis].any()), default=Basis.NOTHING_ELSE)
    if not chosen.any():
        if proteins.any() or len(set(types)) > 1 or matrix.annotations:
            raise unclear_hashtags(
                matrix.name,
                [*names[~proteins], *names[proteins]],
                "some look like proteins or genes",
                f"{NAME_THE_HASHTAGS} If there are none, give --genetics and --tags none.",
            )
        # Take a numbered series if there is one, and else all. The counts then judge what is left over.
        chosen = np.array(vocabulary.main_series(names.tolist()))
    return Guess(matrix, basis, list(compress(rows, chosen)) or rows, bool(marked.any()))


def _without_text_columns(matrix: Matrix, rows: list[int]) -> list[int]:
    """Drop a table's columns of text or fractions, unless they are the tags, which must then be refused."""
    features = matrix.features.iloc[rows]
    holds_counts = features["type"] != NOT_COUNTS
    counted = features["name"][holds_counts]
    if matrix.annotations:
        return list(counted.index)
    if any(map(vocabulary.is_hashtag, counted)) or 2 * len(counted) > len(rows):
        # A faulty HTO_2 beside a sound HTO_1 is kept, so that its fault is reported.
        series = features["name"].map(vocabulary.series_of)
        return list(compress(rows, series.isin(series[holds_counts])))
    return rows
