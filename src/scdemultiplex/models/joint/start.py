"""The cells that the joint model is fitted to, and a first guess at what each holds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels, otsu_split, tally
from scdemultiplex.models.evidence import CLEAR_DEVIATIONS, PLAIN_FOLD
from scdemultiplex.models.joint.droplets import is_crowded

FITTED_CELLS = 8000  # more change next to no call
CELLS_PER_TAG = 250  # so that a rare sample, or each of many, is still seen whole
MOST_RESERVED_CELLS = 12_000  # for all tags together, which bounds the time of a large panel
LOW_SHARE = 0.02  # of a tag's cells, the share that is taken to lack it
LEAD_ROUNDS = 4
LEAST_EXCESS = 2  # counts over the background: a single stray count is no signal
RELIABLE_COUNT = 10.0  # above this background, a tag tells a droplet's size no better
SIZE_PRIOR_TRUST = 2.0  # sizes scatter by about a factor of two
NEVER_EMPTY = 5.0  # with this much background, a cell with no count is one that the input lacks


@dataclass(frozen=True)
class Start:
    rows: Ints  # (fitted,) the cells, in an order that depends on their content alone
    weights: Floats  # (fitted,) how many of the well's cells each stands for
    present: Bools  # (tags, fitted)
    sizes: Floats  # (fitted,) log of the droplet's background over the typical one


def _content_order(counts: Ints, known: Bools | None) -> Ints:
    """A shuffle that the cells' order has no say in. Cells that tie are alike."""
    keys = np.zeros(counts.shape[1], dtype=np.uint64)
    for row in (*counts, *(() if known is None else known)):
        keys = (keys + row.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return np.argsort(keys)


def _spread(rows: Ints, wanted: int) -> Ints:
    return rows if len(rows) <= wanted else rows[(np.arange(wanted) * len(rows)) // wanted]


def _log_folds(counts: Ints, backgrounds: Floats) -> Floats:
    folds: Floats = np.log((counts + 1) / (backgrounds[:, None] + 1))
    return folds


def _leading(folds: Floats, labels: Labels) -> Bools:
    """Shape (tags, cells): the tags of the label that stands highest."""
    carries = np.array([[tag in label for label in labels] for tag in range(len(folds))])
    best = np.argmax([folds[list(label)].mean(axis=0) for label in labels], axis=0)
    leads: Bools = carries.take(best, axis=1)
    return leads


def _in_lower_class(counts: Ints) -> Bools:
    values, cells = tally(counts)
    lower: Bools = np.log1p(counts) <= otsu_split(np.log1p(values), cells)
    return lower


def _backgrounds(counts: Ints, labels: Labels) -> Floats:
    """Each tag's median in the cells where another stands higher."""
    if len(labels) == 1:
        return np.array(
            [
                np.median(row[_in_lower_class(row)] if tag in labels[0] else row)
                for tag, row in enumerate(counts)
            ]
        )
    backgrounds = np.quantile(counts, LOW_SHARE, axis=1)
    # A sample may fill all but a sliver of the pool. Its tag is then low only where another is plain.
    plain = _log_folds(counts, np.median(counts, axis=1)) > np.log(PLAIN_FOLD)
    for tag, elsewhere in enumerate(plain.sum(axis=0) > plain):
        if elsewhere.any():
            backgrounds[tag] = min(backgrounds[tag], np.median(counts[tag, elsewhere]))
    for _ in range(LEAD_ROUNDS):
        for tag, leads in enumerate(_leading(_log_folds(counts, backgrounds), labels)):
            if not leads.all():
                backgrounds[tag] = np.median(counts[tag, ~leads])
    return backgrounds


def _choose_cells(counts: Ints, order: Ints, backgrounds: Floats) -> tuple[Ints, Floats]:
    """Sample the cells of each plainly leading tag, and the rest, apart."""
    groups = np.full(counts.shape[1], len(counts), dtype=np.int16)
    highest = np.full(counts.shape[1], PLAIN_FOLD, dtype=np.float32)
    for tag, row in enumerate(counts):
        folds = row / np.float32(backgrounds[tag] + 1)
        np.putmask(groups, folds > highest, tag)
        np.maximum(highest, folds, out=highest)
    groups = groups[order]
    rows, weights, least = [], [], min(CELLS_PER_TAG, MOST_RESERVED_CELLS // len(counts))
    for members in np.split(order[np.argsort(groups, kind="stable")], np.cumsum(np.bincount(groups))[:-1]):
        taken = _spread(members, max(least, -(-len(members) * FITTED_CELLS // len(order))))
        rows.append(taken)
        weights.append(np.full(len(taken), len(members) / max(len(taken), 1)))
    return np.concatenate(rows), np.concatenate(weights)


def _trust(lacking: Bools, backgrounds: Floats) -> Floats:
    """How closely each tag tells a cell's size: the inverse variance of its log count."""
    trust: Floats = lacking * (1 / (1 / (backgrounds + 0.5) + 1 / RELIABLE_COUNT))[:, None]
    return trust


def size_guesses(folds: Floats, lacking: Bools, backgrounds: Floats) -> Floats:
    """The mean log fold of the tags that a cell lacks, drawn towards zero where they have few counts."""
    trust = _trust(lacking, backgrounds)
    sizes: Floats = (trust * folds).sum(axis=0) / (trust.sum(axis=0) + SIZE_PRIOR_TRUST)
    return sizes


def _all_high(folds: Floats, present: Bools) -> Bools:
    """Shape (cells,): every tag is over halfway to its usual height. Each would take the rest for size."""
    usual = [np.median(row[held]) if held.any() else np.inf for row, held in zip(folds, present, strict=True)]
    return np.asarray((folds > np.array(usual)[:, None] / 2).all(axis=0))


def _guess_present(counts: Ints, labels: Labels, backgrounds: Floats) -> Bools:
    """Only the clear cases. EM extends a signal downwards, but does not give back noise that it was given."""
    folds = _log_folds(counts, backgrounds)
    leads = _leading(folds, labels)
    trust = _trust(~leads, backgrounds)
    # No tag has a say in the size that it is measured against, or a doublet would pass for a large singlet.
    sizes = ((trust * folds).sum(axis=0) - trust * folds) / (trust.sum(axis=0) - trust + SIZE_PRIOR_TRUST)
    present = np.zeros_like(leads)
    for tag, heights in enumerate(folds - sizes):
        if not leads[tag].any():
            continue
        raised = counts[tag] >= backgrounds[tag] + LEAST_EXCESS
        if leads[tag].all():  # for want of a rival
            present[tag] = raised & ~_in_lower_class(counts[tag])
            continue
        low, middle = np.quantile(heights[~leads[tag]], [ndtr(-1), 0.5])
        noise = middle + CLEAR_DEVIATIONS * (middle - low)
        clear = leads[tag] & raised & (heights > noise)
        halfway = (np.median(heights[clear]) if clear.any() else noise) / 2
        # Where the signal overlaps the noise, to lead is evidence too.
        present[tag] = raised & (heights > np.where(leads[tag], min(noise, halfway), max(noise, halfway)))
    if is_crowded(labels, len(counts)):
        present |= _all_high(folds, present) & ~(present & leads).any(axis=0)
    return present


def first_guess(counts: Ints, labels: Labels, cutoffs: Mapping[int, float], known: Bools | None) -> Start:
    """`counts` and `known` have shape (tags, cells). `known` holds the tags of another tool's singlets."""
    order = _content_order(counts, known)
    counted = order[counts.max(axis=0)[order] > 0] if len(counts) > 1 and counts.any() else order
    backgrounds = _backgrounds(counts[:, _spread(counted, FITTED_CELLS)], labels)
    rows, weights = _choose_cells(counts, counted if backgrounds.sum() > NEVER_EMPTY else order, backgrounds)
    counts = counts[:, rows]
    present = _guess_present(counts, labels, backgrounds)
    if known is not None:
        present = np.where(known[:, rows].any(axis=0), known[:, rows], present)
    for tag, cutoff in cutoffs.items():
        present[tag] = counts[tag] > cutoff
    return Start(rows, weights, present, size_guesses(_log_folds(counts, backgrounds), ~present, backgrounds))
