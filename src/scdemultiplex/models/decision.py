"""From each cell's probabilities to its call: the one decision, whatever the evidence was."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.workers import ONE_THREAD, Workers
from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels, top_two
from scdemultiplex.models.posterior import Posterior
from scdemultiplex.models.published.cutoff import classify

# A cell is listed if its sample is more probable than each of these risks, times its cost.
SWAP_COST = 4.0  # another sample's cell becomes a false result, where a doublet or debris costs 1
NEGATIVE_COST = 1 / 3  # an unstained droplet is often a dim cell of the sample, or is empty and dropped later
RESCUE_COST = 2.5  # the same, where only the reads speak for the sample
BLOCK_CELLS = 1 << 15  # at a time, so that a row of them stays in the processor's cache


@dataclass(frozen=True)
class Calls:
    """Each field's last axis is the cells."""

    best: Ints  # (2, cells) the call and the runner-up: a label, DOUBLET or NEGATIVE
    probabilities: Floats  # (2, cells) of those, each summed over its sample's labels
    pair: Ints  # (2, cells) as in `Posterior`, but a singlet's own label leads
    incomplete: Bools  # (cells,) it is negative because it holds only part of a combination
    debris: Bools  # (cells,) it is negative because it most probably holds no cell
    overruled: Bools  # (cells,) a chosen cutoff set its call


def _by_sample(contents: Floats, samples: Sequence[int]) -> tuple[Floats, Ints]:
    """Sum each sample's labels. Gives shape (samples + 2, cells), and each call's row in it."""
    rows = np.unique([*samples, max(samples) + 1, max(samples) + 2], return_inverse=True)[1]
    if len(set(samples)) == len(samples):
        return contents, np.arange(len(rows))
    return (np.arange(rows.max() + 1)[:, None] == rows).astype(contents.dtype) @ contents, rows


def _with_hidden_doublets(chances: Posterior, singlet: Floats) -> tuple[Floats, Floats]:
    """What is left of a singlet's probability, and the doublet's probability with all the hidden ones."""
    doublet, negative = chances.contents[-2:]
    return singlet * (1 - chances.hidden), doublet + chances.hidden * (1 - doublet - negative)


def chance_of(chances: Posterior, samples: Sequence[int], calls: Ints) -> Floats:
    """Shape (cells,): the probability that each of any method's calls is right, as a list's purity counts it.

    `samples` numbers each label's sample.
    """
    merged, rows = _by_sample(chances.contents, samples)
    called = merged[rows[calls], np.arange(len(calls))]
    singlet, doublet = _with_hidden_doublets(chances, called)
    return np.select([calls >= 0, calls == DOUBLET], [singlet, doublet], called).clip(0, 1)


def _choose(chances: Posterior, samples: Sequence[int], merged: Floats, likeliest: Ints) -> Ints:
    """Shape (cells,): each call's row in `merged`."""
    sample, unlisted = likeliest[0].copy(), likeliest[0] >= len(merged) - 2
    sample[unlisted] = merged[:-2, unlisted].argmax(axis=0)
    cells, negative = np.arange(len(sample)), merged[NEGATIVE]
    own, doublet = _with_hidden_doublets(chances, merged[sample, cells])
    # What may be a dim cell of any sample is `faint`. Reads share it out among the samples, or rule it out.
    ruled_out = np.where(chances.has_reads, negative, chances.no_cell)
    faint, support, unshown = negative - ruled_out, own / NEGATIVE_COST, negative
    if chances.moved is not None:
        moved = _by_sample(chances.moved, samples)[0]
        unshown = negative + moved.sum(axis=0)
        faint = unshown - ruled_out - moved[sample, cells]
        support = support - moved[sample, cells] * (1 / NEGATIVE_COST - 1 / RESCUE_COST)
    # A rival counts as far as the droplet is surely stained. In a faint one, every sample has some chance.
    rivals = (1 - own - doublet - ruled_out - faint) * (1 - faint) ** 4
    listed = (own > doublet + ruled_out + SWAP_COST * rivals) & (support > faint)
    rows: Ints = np.where(listed, sample, len(merged) - 1 - (doublet > unshown))
    return rows


def _decide_block(chances: Posterior, samples: Sequence[int], forced: Ints | None) -> Calls:
    merged, rows = _by_sample(chances.contents, samples)
    likeliest = top_two(merged)
    chosen = _choose(chances, samples, merged, likeliest) if forced is None else rows[forced]
    outcomes = np.array([chosen, np.where(likeliest[0] == chosen, likeliest[1], likeliest[0])])
    calls = np.array([*range(len(samples)), DOUBLET, NEGATIVE], dtype=np.int32)
    if len(merged) == len(rows):
        best = calls[outcomes]
    else:
        best = np.array(
            [calls[np.where(rows[:, None] == row, chances.contents, -1).argmax(0)] for row in outcomes]
        )
    if forced is not None:
        best[0] = forced
    first, second = chances.pair
    displaced, negative = (best[0] >= 0) & (first != best[0]), best[0] == NEGATIVE
    return Calls(
        best,
        merged[outcomes, np.arange(len(chosen))].clip(0, 1),
        np.array([np.where(displaced, best[0], first), np.where(displaced, first, second)]),
        negative & chances.incomplete,
        negative & (chances.no_cell > 0.5),
        np.zeros_like(negative),
    )


def decide(chances: Posterior, samples: Sequence[int], workers: Workers, forced: Ints | None = None) -> Calls:
    """List a cell if that is worth the risk, unless `forced` gives the calls."""

    def block(start: int) -> Calls:
        cells = slice(start, start + BLOCK_CELLS)
        return _decide_block(chances.of_cells(cells), samples, None if forced is None else forced[cells])

    blocks = workers.map(block, range(0, len(chances.incomplete), BLOCK_CELLS))
    fields = zip(*(vars(each).values() for each in blocks), strict=True)
    return Calls(*(np.concatenate(parts, axis=-1) for parts in fields))


def keep_to_cutoffs(
    free: Calls,
    chances: Posterior,
    samples: Sequence[int],
    labels: Labels,
    counts: Ints,
    cutoffs: Mapping[int, float],
) -> Calls:
    """The `free` calls, with each tag of `cutoffs` present above that count and absent otherwise.

    Debris stays negative, and reads may overrule any tag.
    """
    if not cutoffs:
        return free
    carries = np.array([[*(tag in label for label in labels), False, False] for tag in range(len(counts))])
    calls = free.best[0]
    present = carries[:, calls] | (calls == DOUBLET) & carries[:, free.pair].any(axis=1)
    bound = list(cutoffs)
    above = counts[bound] > np.array(list(cutoffs.values()))[:, None]
    overruled = (above != present[bound]).any(axis=0) & ~(free.debris | chances.has_reads)
    present[bound] = above
    forced = decide(chances, samples, ONE_THREAD, np.where(overruled, classify(present, labels), calls))
    shown = top_two(np.array([present[list(label)].mean(axis=0) for label in labels]))
    pair = np.where(overruled & (forced.best[0] == DOUBLET), shown, forced.pair)
    return replace(forced, pair=pair, overruled=overruled)


def without_new_doublets(calls: Calls, before: Ints, chances: Posterior, samples: Sequence[int]) -> Calls:
    """A prior can take a cell off its list, but only tags and reads can make it a doublet."""
    new = (calls.best[0] == DOUBLET) & (before != DOUBLET) & ~np.asarray(chances.has_reads)
    return (
        decide(chances, samples, ONE_THREAD, np.where(new, NEGATIVE, calls.best[0])) if new.any() else calls
    )


def as_cutoffs_show(chances: Posterior, calls: Calls, cells: Ints) -> Posterior:
    """For those of these cells whose call a chosen cutoff set, that call is what the tags show."""
    cells = cells[calls.overruled[cells]]
    if not len(cells):
        return chances
    contents, pair = chances.contents.copy(), chances.pair.copy()
    contents[:, cells], pair[:, cells] = 0, calls.pair[:, cells]
    contents[calls.best[0, cells], cells] = 1
    return replace(chances, contents=contents, pair=pair)
