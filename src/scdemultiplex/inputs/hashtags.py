"""Tell the hashtags from genes, proteins and bookkeeping: first by type and name, then by their counts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.errors import InputError
from scdemultiplex.inputs import staining, vocabulary
from scdemultiplex.inputs.limits import MAX_TAGS, check_limit
from scdemultiplex.inputs.matrix import ANTIBODY, GENE, MULTIPLEXING, NOT_COUNTS, Indexes, Mask, Matrix
from scdemultiplex.inputs.names import NameIndex, loose
from scdemultiplex.inputs.remarks import Remarks, listing

_TAG_TYPES = {loose(kind) for kind in ("", ANTIBODY, MULTIPLEXING, "Custom", "ADT", "protein", NOT_COUNTS)}
_WAY_OUT = "Name all the hashtags with --tags, or their samples with --samples."
_MOST_UNSURE_IN_PANEL = 50  # more unknown names than this beside known proteins are proteins too
_FAINT_SHARE = 0.02  # of a typical hashtag's total, below which a feature cannot sway a call


class Basis(IntEnum):
    """Why features are taken for hashtags, from the weakest reason to the strongest."""

    NOTHING_ELSE = 0
    NAMES = 1
    MARKED = 2
    SAMPLES = 3
    OPTION = 4


_REASONS = {
    Basis.NOTHING_ELSE: "no name suggests anything else",
    Basis.NAMES: "by their names",
    Basis.MARKED: "the input marks them",
    Basis.SAMPLES: "from the samples table and their names",
    Basis.OPTION: "as given by --tags",
}


@dataclass(frozen=True)
class Shortlist:
    """The features of one matrix that are hashtags, and those that their counts must decide."""

    matrix: Matrix
    basis: Basis
    sure: list[int]
    unsure: list[int] = field(default_factory=list)
    panel: bool = False  # there are proteins or genes beside them

    @property
    def features(self) -> Indexes:
        return np.array(sorted(self.sure + self.unsure), np.intp)


def candidates(matrix: Matrix) -> list[int]:
    """The features that could be hashtags, by their type and name."""
    features = matrix.features
    types = [t for t in features["type"].unique() if loose(t) in _TAG_TYPES or vocabulary.is_hashtag(t)]
    typed = features[features["type"].isin(types)]
    if len(typed) > 4 * MAX_TAGS:  # genes with no type
        typed = typed[typed["name"].str.match(r"(?i)hto|hashtag|cmo\d")]
    return [
        int(i)
        for i, name in zip(typed.index, typed["name"], strict=True)
        if not vocabulary.is_bookkeeping(name)
    ]


def shortlists(places: list[Matrix], tags: Sequence[str] | None, declared: Sequence[str]) -> list[Shortlist]:
    """Where the hashtags are: one place, or several arrays of the same features to try in turn."""
    found, refusals = [], []
    for place in places:
        try:
            found.append(_given(place, tags) if tags is not None else _recognised(place, declared))
        except InputError as refusal:
            refusals.append((0 < len(candidates(place)) <= MAX_TAGS and not place.annotations, refusal))
    if not found:
        raise max(refusals, key=lambda refusal: refusal[0])[1]

    def rank(shortlist: Shortlist) -> tuple[bool, bool, Basis]:
        return shortlist.basis > Basis.NOTHING_ELSE, not shortlist.matrix.annotations, shortlist.basis

    def names(shortlist: Shortlist) -> set[str]:
        return set(shortlist.matrix.features["name"].iloc[shortlist.sure])

    best = max(found, key=rank)
    rivals = [other for other in found if rank(other) == rank(best) and not names(other) & names(best)]
    if rivals:
        choices = "; ".join(f"{s.matrix.format}: {listing(sorted(names(s)))}" for s in [best, *rivals])
        raise InputError(
            f"{best.matrix.name} may have its hashtags in several places ({choices}). {_WAY_OUT}"
        )
    return [best, *(other for other in found if other is not best and names(other) == names(best))]


def _index(matrix: Matrix, rows: Sequence[int]) -> NameIndex:
    features = matrix.features.iloc[list(rows)]
    return NameIndex(features["name"].tolist(), features["id"].tolist())


def _given(matrix: Matrix, tags: Sequence[str]) -> Shortlist:
    """An antibody wins over the gene of the same name."""
    likely = candidates(matrix)
    index = _index(matrix, likely)
    if not likely or not all(index.matches(tag) for tag in tags):
        everything = list(range(len(matrix.features)))
        wider = _index(matrix, everything)
        if not likely or all(wider.matches(tag) for tag in tags):
            likely, index = everything, wider
    chosen = {likely[index.find(tag, f"--tags, for {matrix.name}")] for tag in tags}
    check_limit("--tags", len(chosen), MAX_TAGS, "tags")
    return Shortlist(matrix, Basis.OPTION, sorted(chosen))


def _recognised(matrix: Matrix, declared: Sequence[str]) -> Shortlist:
    rows = _counted(matrix, candidates(matrix))
    if not rows:
        raise _no_candidates(matrix)
    features = matrix.features.iloc[rows]
    names = dict(zip(rows, features["name"], strict=True))
    marked, named = set(), set()
    for row, (identifier, name, kind, hashtag) in zip(rows, features.to_numpy().tolist(), strict=True):
        if hashtag or loose(kind) == loose(MULTIPLEXING) or vocabulary.is_hashtag(kind):
            marked.add(row)
        elif vocabulary.is_hashtag(name) or vocabulary.is_hashtag(identifier):
            named.add(row)
    index = _index(matrix, rows)
    listed = {rows[hits[0]] for tag in declared if len(hits := index.matches(tag)) == 1}
    types = dict(zip(rows, features["type"].replace(NOT_COUNTS, ""), strict=True))
    sure = marked | listed
    sure |= {row for row in named if not marked or types[row] in {types[other] for other in sure}}
    rest = [row for row in rows if row not in sure]
    kinds = {types[row] for row in sure or rows}
    unknown = [row for row in rest if types[row] in kinds and not vocabulary.is_protein_or_gene(names[row])]
    panel = len(unknown) < len(rest)
    if not sure:
        if panel or len(kinds) > 1 or matrix.annotations:
            raise _ambiguous(
                matrix, [names[row] for row in unknown or rest], "some look like proteins or genes"
            )
        sure, unknown = set(rows), []
    check_limit(matrix.name, len(sure), MAX_TAGS, "tags (if most are not hashtags, use --tags)")
    if marked or matrix.annotations or len(unknown) > (_MOST_UNSURE_IN_PANEL if panel else MAX_TAGS):
        unknown = []
    basis = Basis.SAMPLES if listed else Basis.MARKED if marked else Basis(bool(named))
    return Shortlist(matrix, basis, sorted(sure), unknown, panel)


def _ambiguous(matrix: Matrix, names: Sequence[str], doubt: str) -> InputError:
    return InputError(
        f"Nothing in {matrix.name} says which features are hashtags, and {doubt}. "
        f"The candidates are: {listing(names, 40)}. {_WAY_OUT}"
    )


def _counted(matrix: Matrix, rows: list[int]) -> list[int]:
    """Drop a table's columns of text or fractions, unless they are the tags: those must be refused."""
    features = matrix.features.iloc[rows]
    others = features["type"] == NOT_COUNTS
    whole = features["name"][~others]
    if matrix.annotations:
        return features.index[~others].tolist()
    stems = {vocabulary.stem(name) for name in whole}
    if any(map(vocabulary.is_hashtag, whole)) or 2 * len(whole) > len(features):
        in_series = features["name"].map(lambda name: vocabulary.stem(name) in stems).astype(bool)
        return features.index[~others | in_series].tolist()
    return rows


def _no_candidates(matrix: Matrix) -> InputError:
    types = [kind for kind in matrix.features["type"].unique() if kind not in ("", NOT_COUNTS)]
    if types:
        return InputError(
            f"{matrix.name} has no hashtags: it holds only {listing(types)} features. Give the matrix that "
            "has the hashtag library's counts. (scanpy's 10x readers drop them unless gex_only=False.)"
        )
    if len(matrix.features) > MAX_TAGS:
        return InputError(
            f"{matrix.name} has {len(matrix.features):,} features, past the limit of {MAX_TAGS} tags, and "
            f"no hashtag's name. If it holds only {GENE}, give the hashtags' counts; else use --tags."
        )
    holds = f": it holds only {listing(matrix.features['name'])}" if len(matrix.features) else ""
    return InputError(
        f"{matrix.name} has no tags{holds}. Give the hashtags' counts, or name them with --tags."
    )


def settle(shortlist: Shortlist, counts: NDArray[np.int32], remarks: Remarks) -> Mask:
    """Which of the shortlist's features are hashtags, given their counts (cells by features)."""
    matrix, features = shortlist.matrix, shortlist.features
    sure = np.isin(features, shortlist.sure)
    chosen = ~(staining.derived(counts) & (~sure | (shortlist.basis is Basis.NOTHING_ELSE)))
    if not chosen.any():
        raise _no_candidates(matrix)
    if (unsure := chosen & ~sure).any():
        chosen = sure | _confirmed(shortlist, counts, sure, unsure, remarks)
    taken = matrix.features.iloc[features[chosen]]
    if shortlist.basis is Basis.NOTHING_ELSE and (taken["type"] == ANTIBODY).all():
        if staining.overlap_like_proteins(counts[:, chosen]):
            raise _ambiguous(
                matrix, taken["name"].tolist(), "most cells carry several, as they would proteins"
            )
        remarks.warnings.append(
            f"Every {ANTIBODY} feature was taken for a hashtag: {listing(taken['name'])}. "
            "If some are proteins, name the hashtags with --tags."
        )
    _describe(shortlist, features[chosen], remarks)
    return chosen


def _confirmed(
    shortlist: Shortlist, counts: NDArray[np.int32], sure: Mask, unsure: Mask, remarks: Remarks
) -> Mask:
    """The unsure features that are hashtags too."""
    names = shortlist.matrix.features["name"].to_numpy(object)[shortlist.features]
    named = any(map(vocabulary.is_hashtag, names[sure]))
    alike = unsure & staining.behave_as_hashtags(counts, sure)
    if shortlist.panel:
        if alike.any():
            fate = "left out of the fit, but" if named else "taken as hashtags for"
            remarks.warnings.append(
                f"{listing(names[alike])}: {fate} staining cells that the other hashtags do not. "
                "If that is wrong, name all the hashtags with --tags."
            )
        return np.zeros_like(alike) if named else alike
    totals = counts.sum(axis=0, dtype=np.int64)
    unclear = unsure & ~alike & (totals > _FAINT_SHARE * np.median(totals[sure]))
    if named and unclear.any():
        raise InputError(
            f"{shortlist.matrix.name} has the hashtags {listing(names[sure])}, but it is not clear whether "
            f"these are hashtags too: {listing(names[unclear], 40)}. Name all the hashtags with --tags."
        )
    return unsure


def _describe(shortlist: Shortlist, chosen: Indexes, remarks: Remarks) -> None:
    features = shortlist.matrix.features
    names = features["name"].iloc[chosen]
    remarks.notes.append(f"Hashtags ({_REASONS[shortlist.basis]}): {listing(names)}.")
    rest = features.drop(index=features.index[chosen])
    others = rest[rest["type"] != GENE]
    if len(others) and not shortlist.matrix.annotations:
        remarks.notes.append(
            f"Not taken as hashtags: {listing(name or '(unnamed)' for name in others['name'])}."
        )
    missed = [
        name
        for name in others["name"][others["type"] != NOT_COUNTS].head(4 * MAX_TAGS)
        if vocabulary.is_hashtag(name) and not vocabulary.is_bookkeeping(name)
    ]
    if missed and len(others) <= 4 * MAX_TAGS:
        remarks.warnings.append(
            f"Left out of the fit, though named like hashtags: {listing(missed)}. If they were used in this "
            "pool, add them to --tags, or their cells and doublets will be given to other samples."
        )
