"""Check the guess at the hashtags against the counts, and say what was chosen.

A name can mislead: `liver` or `Second_tag` may be a hashtag, and `aligned` a total. The counts tell them
apart, as a hashtag stains cells that the other hashtags do not. Where they do not tell, the user is asked.
All counts here are cells by features.
"""

from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError, unclear_hashtags
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs import vocabulary
from scdemultiplex.inputs.counts import Counts
from scdemultiplex.inputs.matrix import ANTIBODY, GENE, NOT_COUNTS, Mask
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.tags.by_names import MOST_IN_PANEL, Basis, Guess

_SAMPLED_CELLS = 50_000  # enough to judge by
_MOST_VALUES_TO_JUDGE = 50_000_000  # cells x features of a panel; past it, names alone decide
_LEAST_FOLD = 4  # the least rise over the background that can be taken for staining
_PLAIN_FOLD = 20  # a rise that the background alone does not reach
_LOW_QUANTILE, _HIGH_QUANTILE = 0.2, 0.998  # the background of a large sample, and the stain of a rare one
_LEAST_VALUES = 10  # counts take many values, and codes for clusters or batches few
_FAINT_SHARE = 0.02  # of a typical hashtag's total, below which a feature cannot sway a call
# How often a feature's brightest cells carry a known hashtag, over how often its unstained cells do. Of a
# hashtag's cells only the doublets do, which gives under a half. A protein or a total gives nearly 1.
_EXCLUSIVE = 0.5
_INDEPENDENT = 0.8
_MOST_TOTALS = 3  # columns of totals in one table
_LEAST_CELLS_FOR_TOTAL = 100  # in fewer, one tag may lead every cell by chance
_LEAST_SHARE_OF_TOTAL = 0.25  # the tags make up much of a total; background makes up little of a lone sample
# Beyond a doublet's tags, the median cell of a poor pool may seem to carry so many, or such a share of all.
_STRAY_TAGS = 2
_STRAY_SHARE_OF_TAGS = 1 / 8
_REASONS = {
    Basis.NOTHING_ELSE: "no name suggests anything else",
    Basis.NAMES: "by their names",
    Basis.MARKED: "the input marks them",
    Basis.SAMPLES: "from the samples table and their names",
    Basis.OPTION: "as given by --tags",
}
_OWN_CELLS = "staining cells that the other hashtags do not"


class _Behaviour(Enum):
    """What a feature's counts look like, beside the known hashtags."""

    HASHTAG = auto()
    OTHER = auto()
    UNCLEAR = auto()
    TOO_FAINT = auto()  # to matter either way


def rivals_of(guess: Guess, cells: int) -> list[int]:
    """The other features of the hashtags' type, whose counts may yet show them to be hashtags."""
    types = guess.matrix.features["type"]
    same_type = np.flatnonzero(types.isin(set(types.iloc[guess.tags]) - {NOT_COUNTS}))
    rivals = np.setdiff1d(same_type, guess.tags).tolist()
    # STARsolo calls every feature a gene. If the hashtags are the minority, the rest really are genes.
    if GENE in set(types.iloc[rivals]) and len(rivals) > len(guess.tags):
        return []
    affordable = len(rivals) <= min(MOST_IN_PANEL, _MOST_VALUES_TO_JUDGE / cells)
    return rivals if affordable and guess.basis is not Basis.OPTION else []


def confirmed_tags(guess: Guess, rivals: list[int], counts: Counts, remarks: Remarks) -> list[int]:
    """The guess without any totals, and with those of its `rivals` that prove to be hashtags.

    What it takes for a rival to be a hashtag depends on what its name and its neighbours suggest:

    - Named like a statistic, it must stain cells of its own: plainly so, unless its name mentions tags.
    - Named like a protein, it is only pointed out if it does, as it may mark a cell type that took no tag.
    - With an unknown name among proteins, the same, unless only a sheet told the hashtags from the rest.
    - With an unknown name elsewhere, it is a hashtag unless it plainly stains no cells of its own.
    """
    features = np.array(guess.tags + rivals)
    names = guess.matrix.features["name"].to_numpy(object)[features]
    values = np.hstack([sampled(counts.tags), sampled(counts.unlikely)])
    known = np.isin(features, guess.tags)
    # Whatever their names, rivals in AnnData's obs count as statistics, and those that a file leaves
    # unmarked beside its marked hashtags count as proteins.
    statistics = ~known & (vocabulary.each(vocabulary.is_bookkeeping, names) | guess.matrix.annotations)
    proteins = ~known & (vocabulary.each(vocabulary.is_protein_or_gene, names) | guess.marked)
    unexplained = ~statistics & ~proteins
    totals = np.zeros_like(known)
    totals[unexplained] = _totals_and_row_numbers(values[:, unexplained])
    if guess.basis is Basis.NOTHING_ELSE:  # a tag that was named or marked is never taken for a total
        known &= ~totals
    confirmed = known.copy()
    if known.any() and rivals:
        share_of_high, stained = _stained(values[:, known], _LEAST_FOLD)
        tags_carried = (stained & (share_of_high > 1 / _PLAIN_FOLD)).sum(axis=1)
        typical_total = np.median(values[:, known].sum(axis=0))
        for i in np.flatnonzero(~known & ~totals):
            behaviour = _behaviour(values[:, i], tags_carried, typical_total)
            if unexplained[i]:
                confirmed[i] = _of_unknown_name(names[i], behaviour, guess, bool(proteins.any()), remarks)
            else:
                confirmed[i] = _despite_its_name(names[i], values[:, i], behaviour, statistics[i], remarks)
    return sorted(features[confirmed].tolist())


def _despite_its_name(
    name: str, counts: NDArray[np.int32], behaviour: _Behaviour, is_statistic: bool, remarks: Remarks
) -> bool:
    """Whether a feature that is named like a statistic or a protein is a hashtag all the same."""
    plain_share = 0.0  # of the cells, which it plainly stains and the known hashtags do not
    if behaviour is _Behaviour.HASHTAG and len(set(counts)) >= _LEAST_VALUES:
        plain_share = _stained(counts, _PLAIN_FOLD)[1].mean()
    if not is_statistic or vocabulary.may_mark_cell_type(name):
        if plain_share:
            remarks.add_by_share(plain_share, _doubt(name, f"left out of the fit, but {_OWN_CELLS}"))
        return False
    if not vocabulary.mentions_tags(name):
        return plain_share > 0
    if behaviour is _Behaviour.UNCLEAR:
        remarks.warnings.append(
            _doubt(name, "left out as a statistic, though its counts could be a hashtag's")
        )
    return behaviour is _Behaviour.HASHTAG


def _of_unknown_name(
    name: str, behaviour: _Behaviour, guess: Guess, in_panel: bool, remarks: Remarks
) -> bool:
    """Whether a feature whose name says nothing is a hashtag. It is `in_panel` if proteins are beside it."""
    # If only the sheet says what the hashtags are, they may have any names, and it may lack some.
    by_sheet_alone = guess.basis is Basis.SAMPLES and not any(map(vocabulary.is_hashtag, guess.names))
    if in_panel:
        if behaviour is _Behaviour.HASHTAG:
            fate = "taken as a hashtag for" if by_sheet_alone else "left out of the fit, but"
            remarks.warnings.append(_doubt(name, f"{fate} {_OWN_CELLS}"))
        return by_sheet_alone and behaviour is _Behaviour.HASHTAG
    if by_sheet_alone:
        return True
    if behaviour is _Behaviour.OTHER:
        remarks.warnings.append(_doubt(name, "left out of the fit, for marking no cells of its own"))
        return False
    if behaviour is _Behaviour.UNCLEAR:
        if guess.basis is not Basis.NOTHING_ELSE:
            raise InputError(
                f"{guess.matrix.name} has the hashtags {abridged_list(guess.names)}, but it is not clear "
                f"whether {shorten(name)} is one too. Name all the hashtags with --tags.",
                "--tags",
            )
        remarks.warnings.append(_doubt(name, "taken as a hashtag, though named unlike the others"))
    return True


def _doubt(name: str, fate: str) -> str:
    return f"{shorten(name)}: {fate}. If that is wrong, name all the hashtags with --tags."


def check_not_proteins(guess: Guess, counts: NDArray[np.int32], tags_a_sample: int, remarks: Remarks) -> None:
    """Refuse features of which most cells carry several: whatever their names, they are no hashtags.

    If nothing says that they are hashtags, the median cell may carry one. Otherwise it may carry those of a
    doublet and a few stray ones. `tags_a_sample` is the number of tags in the sheet's longest A+B.
    """
    matrix, names = guess.matrix, guess.names
    antibodies = ANTIBODY in matrix.features["type"].iloc[guess.tags].tolist()
    in_series = vocabulary.main_series(names)
    # Nothing at all speaks for them. Numbered names do a little, but not among antibodies: ADT1, ADT2.
    unsupported = guess.basis is Basis.NOTHING_ELSE and (antibodies or not any(in_series))
    most = max(2 * tags_a_sample + _STRAY_TAGS, _STRAY_SHARE_OF_TAGS * len(names))
    if not unsupported and len(names) <= 2 * most:  # too few for a cell to carry far more than it may
        return
    carried = np.median(_stained(sampled(counts), _PLAIN_FOLD)[1].sum(axis=1))
    if unsupported and carried >= 2:
        raise unclear_hashtags(matrix.name, names, "most cells carry several, as they would proteins")
    if carried > most:
        raise InputError(
            f"In {matrix.name}, half of the cells carry {carried:.0f} or more of the {len(names)} features "
            "that were taken for hashtags, as they would proteins. Name only the hashtags with --tags. If "
            "each sample was stained with so many, give its tags as A+B+C in --samples.",
            "--tags",
        )
    if unsupported and antibodies and not all(in_series):
        remarks.warnings.append(
            f"Every {ANTIBODY} feature was taken for a hashtag: {abridged_list(names)}. "
            "If some are proteins, name the hashtags with --tags."
        )


def describe_choice(guess: Guess, remarks: Remarks) -> None:
    """Show the user which features were taken for hashtags, and which were not."""
    chosen = f"Hashtags ({_REASONS[guess.basis]}): {abridged_list(guess.names)}."
    remarks.notes.append(chosen if len(guess.names) else "No hashtags were read.")
    others = guess.matrix.features.drop(index=guess.tags)
    others = others[others["type"] != GENE]
    if len(others) and not guess.matrix.annotations:
        remarks.notes.append(
            f"Not taken as hashtags: {abridged_list(others['name'].replace('', '(unnamed)'))}."
        )
    if not guess.tags or len(others) > MOST_IN_PANEL:
        return
    counted = others["name"][others["type"] != NOT_COUNTS]
    missed = [name for name in counted if vocabulary.is_hashtag(name) and not vocabulary.is_bookkeeping(name)]
    if missed:
        remarks.warnings.append(
            f"Left out of the fit, though named like hashtags: {abridged_list(missed)}. If they were used in "
            "this pool, add them to --tags, or their cells and doublets will be given to other samples."
        )


def sampled(counts: NDArray[np.int32]) -> NDArray[np.int32]:
    """Enough cells to judge by, evenly spread."""
    return counts[:: len(counts) // _SAMPLED_CELLS + 1]


def leading_tags(counts: NDArray[np.int32]) -> Mask:
    """Each cell's strongest tag over the background, if it is stained, and any that come near it."""
    fold = (counts + 1) / (np.quantile(counts, _LOW_QUANTILE, axis=0) + 1)
    return np.asarray((fold >= 2 * _LEAST_FOLD) & (2 * fold >= fold.max(axis=1, keepdims=True, initial=0)))


def _stained(counts: NDArray[np.int32], fold: float) -> tuple[NDArray[np.float64], Mask]:
    """Each count as a share of its feature's high level, and whether it is nearer that than the low level.

    Nearer is on the log scale. A feature whose levels lie less than `fold` apart stains no cell.
    """
    ordered = np.sort(counts, axis=0)  # which more than halves the time of two quantiles
    low, high = np.quantile(ordered, [_LOW_QUANTILE, _HIGH_QUANTILE], axis=0) + 1.0
    return (counts + 1) / high, (counts + 1 > np.sqrt(low * high)) & (high >= fold * low)


def _behaviour(
    feature: NDArray[np.int32], tags_carried: NDArray[np.intp], typical_total: float
) -> _Behaviour:
    """A hashtag stains cells that the known ones do not, while a protein or a total ignores the samples.

    `tags_carried` is the number of known hashtags that each cell seems to carry.
    """
    stained, tagged = _stained(feature, _LEAST_FOLD)[1], tags_carried > 0
    if stained.any() and not stained.all():
        among_brightest = tagged[feature >= np.median(feature[stained])].mean()
        among_unstained = tagged[~stained].mean()
        if among_brightest < _EXCLUSIVE * among_unstained:
            return _Behaviour.HASHTAG
        independent = among_brightest > _INDEPENDENT * among_unstained
    else:  # it is flat, or marks a sample that is too rare for the high quantile
        independent = feature.max() < _PLAIN_FOLD * (np.median(feature) + 1)
    # Where noise makes most cells seem to carry several hashtags, a true one would seem independent too.
    if independent and (tags_carried == 1).mean() > 0.5:
        return _Behaviour.OTHER
    return _Behaviour.UNCLEAR if feature.sum() > _FAINT_SHARE * typical_total else _Behaviour.TOO_FAINT


def _totals_and_row_numbers(counts: NDArray[np.int32]) -> Mask:
    """The columns that number the rows, or are totals: in every cell, at least the sum of the others."""
    counts = counts[:5000].astype(np.int64)
    is_derived = np.asarray((np.diff(counts, axis=0) > 0).all(axis=0) & (len(counts) > 10))  # row numbers
    largest_first = [i for i in np.argsort(-counts.sum(axis=0)) if not is_derived[i] and counts[:, i].any()]
    # Try the three largest columns as totals of the rest, then two, then one. At least two parts must remain.
    for number in range(min(_MOST_TOTALS, len(largest_first) - 2), 0, -1):
        totals = counts[:, largest_first[:number]]
        parts = counts[:, largest_first[number:]].sum(axis=1, keepdims=True)
        may_include_more = (
            len(counts) >= _LEAST_CELLS_FOR_TOTAL
            and parts.sum() >= _LEAST_SHARE_OF_TOTAL * totals[:, -1].sum()
        )
        if (totals == parts).all() or (may_include_more and (totals >= parts).all()):
            is_derived[largest_first[:number]] = True
            break
    return is_derived
