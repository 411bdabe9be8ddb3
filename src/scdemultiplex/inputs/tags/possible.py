"""The features that could be hashtags at all: not genes, peaks, totals or columns of text."""

from collections.abc import Sequence

import numpy as np

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs import vocabulary
from scdemultiplex.inputs.limits import MAX_TAGS
from scdemultiplex.inputs.matrix import ANTIBODY, GENE, MULTIPLEXING, NOT_COUNTS, Mask, Matrix
from scdemultiplex.inputs.name_matching import NameIndex, loose

_TAG_TYPES = {loose(kind) for kind in ("", ANTIBODY, MULTIPLEXING, "Custom", "ADT", "protein", NOT_COUNTS)}
MOST_IN_PANEL = 4 * MAX_TAGS  # more features than this are genes


def possible_tags(matrix: Matrix, declared: Sequence[str] = ()) -> list[int]:
    """The features that could be hashtags, by their type and name."""
    features = matrix.features
    types = [t for t in features["type"].unique() if loose(t) in _TAG_TYPES or vocabulary.is_hashtag(t)]
    typed = features[features["type"].isin(types)]
    if len(typed) > MOST_IN_PANEL:  # genes with no type
        named = np.array(vocabulary.hashtags_among_genes(typed["name"].tolist()))
        typed = typed[named | typed["name"].isin(declared)]
    elif len(features) and (features["type"] == GENE).all():
        typed = features[_typed_as_genes(features["name"].tolist(), declared)]
    return [
        int(i)
        for i, name in zip(typed.index, typed["name"], strict=True)
        if name in declared or not vocabulary.is_bookkeeping(name)
    ]


def _typed_as_genes(names: list[str], declared: Sequence[str]) -> Mask:
    """STARsolo calls every feature a gene. The hashtags are its whole matrix, or were added to a genome."""
    if len(names) > MAX_TAGS:
        return np.asarray(vocabulary.hashtags_in_genome(names) | np.isin(names, declared))
    index = NameIndex(names, names)
    series = {vocabulary.stem(names[row]) for tag in declared for row in index.matches(tag)}
    of_sheet = np.array([vocabulary.stem(name) in series for name in names])
    if 2 * (of_sheet | [vocabulary.is_hashtag(name) for name in names]).sum() >= len(names):
        return np.ones(len(names), bool)
    return np.asarray(of_sheet | vocabulary.hashtags_among_genes(names))


def with_counts(matrix: Matrix, rows: list[int]) -> list[int]:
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


def no_hashtags(matrix: Matrix) -> InputError:
    types = [kind for kind in matrix.features["type"].unique() if kind not in ("", NOT_COUNTS)]
    if types:
        return InputError(
            f"{matrix.name} has no hashtags: it holds only {abridged_list(types)} features. Give the matrix that "
            "has the hashtag library's counts; scanpy's 10x readers drop them unless gex_only=False. "
            "If they are here under another type, name them with --tags."
        )
    if len(matrix.features) > MAX_TAGS:
        return InputError(
            f"{matrix.name} has {len(matrix.features):,} features, past the limit of {MAX_TAGS} tags, and "
            f"no hashtag's name. If it holds only {GENE}, give the hashtags' counts; else use --tags."
        )
    names = [name or "(unnamed)" for name in matrix.features["name"]]
    holds = f": it holds only {abridged_list(names)}" if names else ""
    return InputError(
        f"{matrix.name} has no tags{holds}. Give the hashtags' counts, or name them with --tags."
    )
