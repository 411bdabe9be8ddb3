"""Confirm a shortlist of hashtags by their counts, and say what was chosen."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError, unclear_hashtags
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs import vocabulary
from scdemultiplex.inputs.counts import Counts
from scdemultiplex.inputs.limits import MAX_TAGS, check_limit
from scdemultiplex.inputs.matrix import ANTIBODY, GENE, NOT_COUNTS, Indexes, Mask, Strings
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.tags import count_patterns
from scdemultiplex.inputs.tags.possible import MOST_IN_PANEL, no_hashtags
from scdemultiplex.inputs.tags.shortlist import Basis, Shortlist

_FAINT_SHARE = 0.02  # of a typical hashtag's total, below which a feature cannot sway a call
# Beyond a doublet's tags, the median cell of a poor pool may seem to carry so many, or such a share of all.
_STRAY_TAGS = 2
_STRAY_SHARE_OF_TAGS = 1 / 8
_OWN_CELLS = "staining cells that the other hashtags do not"
_REASONS = {
    Basis.NOTHING_ELSE: "no name suggests anything else",
    Basis.NAMES: "by their names",
    Basis.MARKED: "the input marks them",
    Basis.SAMPLES: "from the samples table and their names",
    Basis.OPTION: "as given by --tags",
}


def with_overlooked(shortlist: Shortlist, counts: Counts, remarks: Remarks) -> Shortlist | None:
    """A longer shortlist, if a feature that its name ruled out plainly marks a sample, as Second_tag may.

    A protein, a statistic of the RNA or a counter's leftovers may mark a type of cell that took no stain.
    Those are only pointed out.
    """
    if not (unlikely := shortlist.unlikely):
        return None
    shares = count_patterns.own_sample_shares(counts.tags, counts.unlikely)
    names = shortlist.matrix.features["name"].to_numpy(object)[unlikely]
    tags = []
    for feature, name, share, column in zip(unlikely, names, shares, counts.unlikely.T, strict=True):
        if vocabulary.is_bookkeeping(name):
            marks_sample = share or count_patterns.like_a_noisy_hashtag(counts.tags, column)
        else:
            marks_sample = share and shortlist.matrix.annotations
        if marks_sample and not vocabulary.may_mark_cell_type(name):
            tags.append(feature)
    if tags:
        return replace(shortlist, sure=sorted(shortlist.sure + tags))
    if shares.any():
        remarks.add_by_share(
            shares.max(), _doubt(names[shares > 0], f"left out of the fit, but {_OWN_CELLS}")
        )
    return None


def _doubt(names: Strings, fate: str) -> str:
    return f"{abridged_list(names)}: {fate}. If that is wrong, name all the hashtags with --tags."


def confirm_hashtags(shortlist: Shortlist, counts: NDArray[np.int32], remarks: Remarks) -> Mask:
    """Which of the shortlist's features are hashtags, given their counts (cells by features)."""
    matrix, features = shortlist.matrix, shortlist.features
    sure = np.isin(features, shortlist.sure)
    doubted = ~sure | (shortlist.basis is Basis.NOTHING_ELSE)
    chosen = ~(doubted & count_patterns.totals_and_row_numbers(counts)) if doubted.any() else sure
    if not (sure := sure & chosen).any():
        raise no_hashtags(matrix)
    if (unsure := chosen & ~sure).any():
        chosen = sure | _confirmed(shortlist, counts, sure, unsure, remarks)
    check_limit(matrix.name, int(chosen.sum()), MAX_TAGS, "tags (if most are not hashtags, use --tags)")
    if shortlist.basis is Basis.NOTHING_ELSE:
        _check_unnamed(shortlist, counts, chosen, remarks)
    _describe(shortlist, features[chosen], remarks)
    return chosen


def _confirmed(
    shortlist: Shortlist, counts: NDArray[np.int32], sure: Mask, unsure: Mask, remarks: Remarks
) -> Mask:
    """The unsure features that are hashtags too."""
    names = shortlist.matrix.features["name"].to_numpy(object)[shortlist.features]
    named = any(map(vocabulary.is_hashtag, names[sure]))
    partial_sheet = shortlist.basis is Basis.SAMPLES and not named
    if partial_sheet and not shortlist.panel:
        return unsure
    alike, unlike = (unsure & verdict for verdict in count_patterns.compare_with_hashtags(counts, sure))

    def warn(features: Mask, fate: str) -> None:
        if features.any():
            remarks.warnings.append(_doubt(names[features], fate))

    if shortlist.panel:
        unclear = alike & np.array([vocabulary.is_protein_or_gene(name) for name in names])
        fate = "taken as hashtags for" if partial_sheet else "left out of the fit, but"
        warn(alike, f"{fate} {_OWN_CELLS}")
        confirmed = alike & partial_sheet
    else:
        totals = counts.sum(axis=0, dtype=np.int64)
        unclear = unsure & ~alike & ~unlike & (totals > _FAINT_SHARE * np.median(totals[sure]))
        warn(unlike, "left out of the fit, for marking no cells of their own")
        confirmed = unsure & ~unlike
    if unclear.any() and shortlist.basis is not Basis.NOTHING_ELSE:
        raise InputError(
            f"{shortlist.matrix.name} has the hashtags {abridged_list(names[sure])}, but it is not clear whether "
            f"these are hashtags too: {abridged_list(names[unclear], 40)}. Name all the hashtags with --tags."
        )
    warn(unclear, "taken as hashtags, though named unlike the others")  # as a control beside donors 1 to 7
    return confirmed


def _check_unnamed(shortlist: Shortlist, counts: NDArray[np.int32], chosen: Mask, remarks: Remarks) -> None:
    """Features that only lack other names may still be a panel of proteins."""
    taken = shortlist.matrix.features.iloc[shortlist.features[chosen]]
    names, antibodies = taken["name"].tolist(), (taken["type"] == ANTIBODY).all()
    series = vocabulary.main_series(names)
    if not antibodies and any(series):
        return
    if count_patterns.features_per_cell(counts[:, chosen]) >= 2:
        raise unclear_hashtags(
            shortlist.matrix.name, names, "most cells carry several, as they would proteins"
        )
    if antibodies and not all(series):
        remarks.warnings.append(
            f"Every {ANTIBODY} feature was taken for a hashtag: {abridged_list(names)}. "
            "If some are proteins, name the hashtags with --tags."
        )


def check_not_proteins(pool: Pool) -> None:
    """Whatever their names, features of which most cells carry many are no hashtags, and are slow to fit."""
    in_doublet = 2 * max(len(label.tags) for label in pool.labels)
    most = max(in_doublet + _STRAY_TAGS, _STRAY_SHARE_OF_TAGS * len(pool.tags))
    if len(pool.tags) > 2 * most and (carried := count_patterns.features_per_cell(pool.counts)) > most:
        raise InputError(
            f"In {pool.source}, half of the cells carry {carried:.0f} or more of the {len(pool.tags)} "
            "features that were taken for hashtags, as they would proteins. Name only the hashtags with "
            "--tags. If each sample was stained with so many, give its tags as A+B+C in --samples."
        )


def _describe(shortlist: Shortlist, chosen: Indexes, remarks: Remarks) -> None:
    features = shortlist.matrix.features
    names = features["name"].iloc[chosen]
    remarks.notes.append(f"Hashtags ({_REASONS[shortlist.basis]}): {abridged_list(names)}.")
    rest = features.drop(index=features.index[chosen])
    others = rest[rest["type"] != GENE]
    if len(others) and not shortlist.matrix.annotations:
        remarks.notes.append(
            f"Not taken as hashtags: {abridged_list(name or '(unnamed)' for name in others['name'])}."
        )
    missed = [
        name
        for name in others["name"][others["type"] != NOT_COUNTS].head(MOST_IN_PANEL)
        if vocabulary.is_hashtag(name) and not vocabulary.is_bookkeeping(name)
    ]
    if missed and len(others) <= MOST_IN_PANEL:
        remarks.warnings.append(
            f"Left out of the fit, though named like hashtags: {abridged_list(missed)}. If they were used in this "
            "pool, add them to --tags, or their cells and doublets will be given to other samples."
        )
