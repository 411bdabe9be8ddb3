"""First guesses at the tags that each cell holds. They suit different pools; the objective picks one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr

from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels, otsu_split, tags_of, tally
from scdemultiplex.models.evidence import CLEAR_DEVIATIONS, PLAIN_FOLD

ALIKE = 0.05  # guesses that differ in fewer of the cells lead to one fit
LEAST_EXCESS = 2  # counts over the background: a single stray count is no signal


@dataclass(frozen=True)
class Guess:
    present: Bools  # (tags, cells)
    sizes: Floats  # (cells,) log of the droplet's background over the typical one


def log_folds(counts: Floats | Ints, backgrounds: Floats) -> Floats:
    folds: Floats = np.log((counts + 1) / (backgrounds[:, None] + 1))
    return folds


def _medians(counts: Floats, *choices: Bools) -> Floats:
    """Of each tag, in the first choice of cells that has any, or else in all."""
    chosen = np.ones(counts.shape, dtype=bool)
    for cells in reversed(choices):
        chosen = np.where(cells.any(axis=1, keepdims=True), cells, chosen)
    ordered, number = np.sort(np.where(chosen, counts, np.inf), axis=1), chosen.sum(axis=1)
    medians: Floats = ordered[np.arange(len(counts)), [(number - 1) // 2, number // 2]].mean(axis=0)
    return medians


def _leading(folds: Floats, labels: Labels) -> Bools:
    """Shape (tags, cells): the tags of the label that stands highest."""
    carries = tags_of(labels, len(folds))
    leads: Bools = (carries > 0).take((folds.T @ (carries / carries.sum(axis=0))).argmax(axis=1), axis=1)
    return leads


def _trust(lacking: Bools, backgrounds: Floats) -> Floats:
    """How closely each tag tells a cell's size: about the inverse variance of its log count."""
    trust: Floats = lacking * (1 / (1 / (backgrounds + 0.5) + 0.1))[:, None]
    return trust


def _with_sizes(counts: Floats, present: Bools) -> Guess:
    """A size is the mean log fold of the tags that a cell lacks, drawn to zero where those say little."""
    backgrounds = _medians(counts, ~present & present.any(axis=0), ~present)
    trust = _trust(~present, backgrounds)
    return Guess(present, (trust * log_folds(counts, backgrounds)).sum(axis=0) / (trust.sum(axis=0) + 2))


def _by_leader(counts: Floats, labels: Labels) -> Bools:
    """Only the clear cases. EM extends a signal downwards, but does not give back noise that it was given."""
    backgrounds = np.quantile(counts, 0.1, axis=1)
    for _ in range(3):
        leads = _leading(log_folds(counts, backgrounds), labels)
        backgrounds = _medians(counts, ~leads)
    folds, trust = log_folds(counts, backgrounds), _trust(~leads, backgrounds)
    # No tag has a say in the size that it is measured against, or a doublet would pass for a large singlet.
    sizes = ((trust * folds).sum(axis=0) - trust * folds) / (trust.sum(axis=0) - trust + 2)
    present = np.zeros_like(leads)
    for tag, heights in enumerate(folds - sizes):
        if leads[tag].all() or not leads[tag].any():  # it has no rival, or no cell
            present[tag] = folds[tag] > np.log(PLAIN_FOLD)
            continue
        raised = counts[tag] >= backgrounds[tag] + LEAST_EXCESS
        low, middle = np.quantile(heights[~leads[tag]], ndtr([-1, 0]))
        noise = middle + CLEAR_DEVIATIONS * (middle - low)
        clear = leads[tag] & raised & (heights > noise)
        halfway = (np.median(heights[clear]) if clear.any() else noise) / 2
        # Where the signal overlaps the noise, to lead is evidence too.
        present[tag] = raised & (heights > np.where(leads[tag], min(noise, halfway), max(noise, halfway)))
    return present


def _by_split(counts: Floats | Ints) -> Bools:
    """For few tags and many doublets: each tag by itself, where its log counts fall into two classes."""
    rounded = np.rint(counts).astype(np.int64)
    splits = [otsu_split(np.log1p(values), cells) for values, cells in map(tally, rounded)]
    return (np.log1p(rounded) > np.array(splits)[:, None]) & (rounded >= LEAST_EXCESS)


def _by_majority(counts: Floats, labels: Labels) -> Iterator[Bools]:
    """For a sample that fills the pool. Its tag is low only in the few cells where another is plain."""
    folds = log_folds(counts, np.median(counts, axis=1))
    plain = folds - np.median(folds, axis=0) * (len(counts) > 2) > np.log(PLAIN_FOLD)
    elsewhere = plain.sum(axis=0) > plain
    lowest = partial(np.quantile, q=0.05, axis=-1)
    lows = np.array(
        [lowest(row[cells]) if cells.any() else np.inf for row, cells in zip(folds, elsewhere, strict=True)]
    )
    drops = lowest(folds) - lows
    label = list(max(labels, key=lambda label: drops[list(label)].mean()))
    if drops[label].min() > 0:
        plain[label] = ~elsewhere[label] | (folds[label] > lows[label, None] / 2)
        yield plain


def _among_large(counts: Floats, labels: Labels) -> Iterator[Bools]:
    """For two tags, which cannot tell small debris by its size: leave out what is low in both."""
    lowest = np.rint(counts.min(axis=0)).astype(np.int64)
    if len(counts) == 2 and (large := _by_split(lowest[None])[0]).any():
        present = np.zeros(counts.shape, dtype=bool)
        present[:, large] = _by_leader(counts[:, large], labels)
        yield present


def guesses(counts: Floats, labels: Labels, known: Bools | None) -> Iterator[Guess]:
    """The distinct guesses for counts of shape (tags, cells). `known` is another tool's."""
    whole = [label for label in labels if not any(set(label) < set(other) for other in labels)]
    used = tags_of(labels, len(counts)).any(axis=1, keepdims=True)
    given: list[Bools] = []
    for present in (
        _by_leader(counts, whole),
        *_by_majority(counts, whole),
        _by_split(counts),
        *_among_large(counts, whole),
        *([] if known is None else [known]),
    ):
        if all(((present & used) != other).any(axis=0).mean() > ALIKE for other in given):
            given.append(present & used)
            yield _with_sizes(counts, given[-1])
