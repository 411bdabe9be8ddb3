"""From each droplet's posterior to its call: the one decision, whatever the evidence was.

docs/method.md gives the rule under "The decision", in the symbols of `_choose`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.workers import ONE_THREAD, Workers
from scdemultiplex.models.arrays import Bools, Floats, Ints, Labels, top_two
from scdemultiplex.models.posterior import Posterior, negative_by_tags
from scdemultiplex.models.published.cutoff import classify

# What each wrong droplet in a list costs, where a doublet or debris costs 1.
SWAP_COST = 4.0  # another sample's cell, which becomes a false result
NEGATIVE_COST = 1 / 3  # an unstained droplet, which is often a dim cell of this very sample
RESCUE_COST = 2.5  # another sample's cell or debris, where only the reads speak for this sample
# In a faint droplet every sample has some chance, and their sum says little. So the other samples count by
# the probability that the droplet is stained, to this power.
STAINED_POWER = 4
BLOCK_CELLS = 1 << 15  # at a time, so that a row of them stays in the processor's cache


@dataclass(frozen=True)
class Decision:
    """The calls of one well. Each field's last axis is the cells."""

    best: Ints  # (2, cells) the call and the runner-up: a label, DOUBLET or NEGATIVE
    probabilities: Floats  # (2, cells) of those, each summed over its sample's labels
    pair: Ints  # (2, cells) as in `Posterior`, but a singlet's own label leads

    @property
    def calls(self) -> Ints:
        return self.best[0]  # type: ignore[no-any-return]


@dataclass(frozen=True)
class BoundCalls:
    """What the user's cutoffs make of a well's cells. Each field's last axis is the cells."""

    bound: Bools  # the cutoffs settle its call
    overruled: Bools  # and that is another call than the model's
    calls: Ints
    pair: Ints  # (2, cells)


def decide(
    posterior: Posterior,
    samples: Sequence[int],
    cutoffs: BoundCalls | None = None,
    workers: Workers = ONE_THREAD,
) -> Decision:
    """List each cell if that is worth the risk. `samples` numbers each label's sample.

    A call that the `cutoffs` settle stands, with the model's probability, unless the cell has reads.
    """

    def block(start: int) -> Decision:
        cells = slice(start, start + BLOCK_CELLS)
        part = posterior.of_cells(cells)
        by_sample, rows = _sum_by_sample(part.contents, samples)
        likeliest = top_two(by_sample)
        chosen = _choose(part, samples, by_sample, likeliest[0])
        calls, pair = _best_labels(part, rows, chosen), part.pair
        if cutoffs:
            bound = cutoffs.bound[cells] & ~np.asarray(part.has_reads)
            calls = np.where(bound, cutoffs.calls[cells], calls)
            chosen, pair = rows[calls], np.where(bound, cutoffs.pair[:, cells], pair)
        runner_up = np.where(likeliest[0] == chosen, likeliest[1], likeliest[0])
        displaced = (calls >= 0) & (pair[0] != calls)
        return Decision(
            best=np.array([calls, _best_labels(part, rows, runner_up)]),
            probabilities=np.take_along_axis(by_sample, np.array([chosen, runner_up]), axis=0).clip(0, 1),
            pair=np.where(displaced, [calls, pair[0]], pair),
        )

    blocks = workers.map(block, range(0, len(posterior.incomplete), BLOCK_CELLS))
    fields = zip(*(vars(each).values() for each in blocks), strict=True)
    return Decision(*(np.concatenate(parts, axis=-1) for parts in fields))


def _choose(posterior: Posterior, samples: Sequence[int], by_sample: Floats, likeliest: Ints) -> Ints:
    """Shape (cells,): each call, as its row in `by_sample`. `likeliest` is each cell's highest row.

    The candidate is the most probable sample. The droplet's probability falls into five parts:

        own      one cell of the candidate, and no other; `rescued` is what only the reads give to it
        doublet  two cells, with those that hide an unstained cell
        rivals   a cell of another sample, whose tag it shows
        faint    a cell whose sample the tags do not show: unstained and not placed by its reads, or
                 given by them to another sample
        empty    no cell of any sample: unstained, where the reads or the RNA rule a sample's cell out

    The cell is listed if both of these hold, where `stained` is 1 - P(negative) by the tags alone:

        own > doublet + empty + SWAP_COST * stained^4 * rivals
        (own - rescued) / NEGATIVE_COST + rescued / RESCUE_COST > faint + empty

    Evidence that the droplet is unstained raises `faint` or `empty` against the other parts, and leaves
    `stained` as it is. So it can take a cell off a list, and can never put one on.
    """
    doublet_row, negative_row = len(by_sample) - 2, len(by_sample) - 1
    candidate, no_sample_leads = likeliest.copy(), likeliest >= doublet_row
    # A well without tags has no sample until its reads give some, and no droplet that could be listed.
    candidate[no_sample_leads] = by_sample[: doublet_row or 1, no_sample_leads].argmax(axis=0)
    cells, negative = np.arange(len(candidate)), by_sample[NEGATIVE]

    own, doublet = by_sample[candidate, cells] * (1 - posterior.hidden), _two_labels_or_hidden(posterior)
    rescued = all_moved = np.zeros_like(own)
    if posterior.moved is not None:
        moved = _sum_by_sample(posterior.moved, samples)[0]
        rescued, all_moved = moved[candidate, cells] * (1 - posterior.hidden), moved.sum(axis=0)
    empty = negative * np.maximum(posterior.has_reads * (1 - posterior.unplaced), posterior.debris)
    faint = negative - empty + all_moved * (1 - posterior.hidden) - rescued
    rivals = 1 - own - doublet - empty - faint

    stained = 1 - negative_by_tags(posterior)
    other_cells = doublet + SWAP_COST * stained**STAINED_POWER * rivals
    support = (own - rescued) / NEGATIVE_COST + rescued / RESCUE_COST
    listed = (own > other_cells + empty) & (support > faint + empty)
    # A droplet that fails only because it may be empty is no doublet.
    is_doublet = (own <= other_cells) & (doublet > negative + all_moved)
    return np.where(listed, candidate, np.where(is_doublet, doublet_row, negative_row))


def _sum_by_sample(contents: Floats, samples: Sequence[int]) -> tuple[Floats, Ints]:
    """Sum each sample's labels. Gives shape (samples + 2, cells), and each call's row in it."""
    if len(set(samples)) == len(samples):
        return contents, np.arange(len(contents))
    rows = np.unique([*samples, max(samples) + 1, max(samples) + 2], return_inverse=True)[1]
    membership = np.arange(rows.max() + 1)[:, None] == rows
    return membership.astype(contents.dtype) @ contents, rows


def _best_labels(posterior: Posterior, rows: Ints, chosen: Ints) -> Ints:
    """From each cell's `chosen` row among the samples to a call: that sample's most probable label."""
    calls = np.array([*range(len(rows) - 2), DOUBLET, NEGATIVE], dtype=np.int32)
    if len(set(rows.tolist())) < len(rows):
        chosen = np.where(rows[:, None] == chosen, posterior.contents, -1).argmax(axis=0)
    return calls[chosen]


def _two_labels_or_hidden(posterior: Posterior) -> Floats:
    """Shape (cells,): the probability of two labels, or of one label beside an unstained cell."""
    doublet, negative = posterior.contents[[DOUBLET, NEGATIVE]]
    return np.asarray(doublet + posterior.hidden * (1 - doublet - negative))


def probability_right(posterior: Posterior, samples: Sequence[int], calls: Ints) -> Floats:
    """Shape (cells,): the probability that a call of any method is right, as a list's purity counts it."""
    by_sample, rows = _sum_by_sample(posterior.contents, samples)
    called = by_sample[rows[calls], np.arange(len(calls))]
    singlet, doublet = called * (1 - posterior.hidden), _two_labels_or_hidden(posterior)
    return np.select([calls >= 0, calls == DOUBLET], [singlet, doublet], called).clip(0, 1)


def probability_of_doublet(posterior: Posterior, same_label: Floats) -> Floats:
    """Shape (cells,): the probability of two cells, of whatever samples.

    `same_label` has, for each label, the share of its seeming singlets that are two of its cells.
    """
    alike = same_label.astype(np.float32) @ posterior.contents[:DOUBLET] * (1 - posterior.hidden)
    return np.asarray(_two_labels_or_hidden(posterior) + alike).clip(0, 1)


def bind_to_cutoffs(free: Decision, labels: Labels, counts: Ints, cutoffs: Mapping[int, float]) -> BoundCalls:
    """The model's `free` calls, with each tag of `cutoffs` present above that count and absent otherwise."""
    carries = np.array([[*(tag in label for label in labels), False, False] for tag in range(len(counts))])
    present = carries[:, free.calls] | (free.calls == DOUBLET) & carries[:, free.pair].any(axis=1)
    tags = list(cutoffs)
    above = counts[tags] > np.array(list(cutoffs.values()))[:, None]
    overruled = (above != present[tags]).any(axis=0)
    present[tags] = above
    calls = np.where(overruled, classify(present, labels), free.calls)
    shown_labels = top_two(np.array([present[list(label)].mean(axis=0) for label in labels]))
    pair = np.where(overruled & (calls == DOUBLET), shown_labels, free.pair)
    # By the user's word a tag above its cutoff is not faint, so the RNA has no say in such a cell either.
    return BoundCalls(overruled | above.any(axis=0), overruled, calls, pair)


def as_cutoffs_show(posterior: Posterior, cutoffs: BoundCalls | None, cells: Ints) -> Posterior:
    """What the reads of these cells meet: a call that a cutoff overruled stands for what the tags show."""
    if cutoffs is None:
        return posterior
    cells = cells[cutoffs.overruled[cells]]
    contents, pair = posterior.contents.copy(), posterior.pair.copy()
    contents[:, cells], pair[:, cells] = 0, cutoffs.pair[:, cells]
    contents[cutoffs.calls[cells], cells] = 1
    return replace(posterior, contents=contents, pair=pair)
