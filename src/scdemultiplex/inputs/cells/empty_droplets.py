"""Recognise a matrix of all droplets, most of which hold no cell."""

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs.counts import Counts
from scdemultiplex.inputs.matrix import Indexes, Mask
from scdemultiplex.inputs.tags.by_counts import sampled

_EMPTY_FOLD = 10  # cells differ in depth by up to tenfold, and empty droplets lie below that
_MOST_EMPTY_DEPTH = 200  # a barcode with more counts than this is not taken for empty
_NEXT_TO_NONE = 4  # so few counts say nothing about a barcode
_OUTLIERS = 0.005  # the deepest barcodes may be clumps of antibody
_LEAST_BARCODES = 1000
# Shares of empty barcodes. By tags alone an unstained cell looks empty, so it takes more to refuse.
_DOUBTFUL = 0.5
_UNFILTERED_BY_TAGS = 0.75
_UNFILTERED_BY_ONE_TAG = 0.95  # the other sample is unstained on purpose
# For droplets with rich ambient counts.
_STAINED_FOLD = 8  # over a tag's median; empty droplets differ less in size
_LEAST_STAINED = 20
_NOISE = 3  # added to counts, so that a few stray ones are no fold
_MOST_LEAD = 1.5  # of the median barcode's first tag over its second: 1.2 if ambient, 1.6 in faint pools
_MOST_DEPARTURE = 0.25  # the share of its counts that lie in other tags than usual: about 0.1 if ambient
_MOST_ONE_TAG = 0.8  # of the median barcode's counts; beyond it, they are that tag's cells
_LEAST_RICH_DROPLETS = 10_000  # a run has more droplets; fewer may be cells that took no stain
_ONLY_AMBIENT = "only the ambient mix of tags"
# For a list of cells.
_LEAST_LISTED = 100  # fewer are not judged
_LEAST_DROPLETS_PER_CELL = 5  # with fewer, the matrix is not one of all droplets
_CHANCE_FOLD = 2  # a pool's own list holds full droplets far more than twice as often as a random one
# Under the wrong one of a bead's two barcodes, a few cells in a hundred meet another cell's counts.
_NEARLY_ALL = 0.95
_COUNTED_UNTRANSLATED = (
    " If these are the called cells, and the tags are TotalSeq-B or CellPlex, they were counted against the "
    "RNA's barcodes: translate those with the chemistry's translation list, and count the tags again."
)


def look_empty(depth: NDArray[np.float64]) -> Mask:
    """The barcodes with next to nothing, beside a typical cell.

    A typical cell is the barcode at which, from the deepest down, half of all the counts are reached. That
    holds however many empty droplets there are.
    """
    if len(depth) < _LEAST_BARCODES or not (depth >= 0).all():
        return np.zeros(len(depth), bool)
    ranked = np.sort(depth)[::-1]
    outliers = min(int(_OUTLIERS * len(ranked)), _LEAST_BARCODES)
    ranked = np.minimum(ranked, ranked[outliers])  # so that a few clumps cannot hold half of the counts
    running_total = np.cumsum(ranked)
    cell_depth = ranked[np.searchsorted(running_total, running_total[-1] / 2)]
    return np.asarray(depth < min(cell_depth / _EMPTY_FOLD, _MOST_EMPTY_DEPTH))


def unfiltered_error(name: str, evidence: str, other_cause: str = "") -> InputError:
    return InputError(
        f"{name} seems to be an unfiltered matrix: {evidence}. Empty droplets would be called as cells. Give "
        "the filtered matrix, or list the cells with --cells (such as that matrix's barcodes, or the "
        f"assignment confidence table of cellranger multi).{other_cause}",
        "--cells",
    )


def look_ambient(counts: NDArray[np.int32]) -> Mask:
    """The barcodes in which no tag stands out, but only if most barcodes are such, and hold the same mix.

    Where the buffer is rich in free tags, an empty droplet has too many counts for `look_empty`. It still
    shows by its mix of tags, which is the buffer's, and so that of the median barcode.
    """
    no_barcode, sample = np.zeros(len(counts), bool), sampled(counts)
    if len(counts) < _LEAST_BARCODES or counts.shape[1] < 2:
        return no_barcode
    usual = np.median(sample, axis=0)
    if np.median(usual) <= 2 * _NOISE:  # at so few counts, a shallow pool's cells look alike too
        return no_barcode
    stained_above = _STAINED_FOLD * (usual + 1)
    stained = sample > stained_above
    unstained, cells_by_tag = sample[~stained.any(axis=1)], stained.sum(axis=0)
    least_share = _DOUBTFUL if len(counts) >= _LEAST_RICH_DROPLETS else _UNFILTERED_BY_TAGS
    if len(unstained) <= least_share * len(sample):
        return no_barcode
    # The cells of one large sample share a mix too. But then their own tag makes up most of that mix, or
    # is so high in the median barcode that hardly any cell stands out in it.
    least_cells = max(cells_by_tag.mean() / 2, _LEAST_STAINED)
    if usual.max() >= _MOST_ONE_TAG * usual.sum() or cells_by_tag[usual.argmax()] < least_cells:
        return no_barcode
    if not _one_mix(unstained + _NOISE, usual + _NOISE):
        return no_barcode
    return np.asarray((counts <= stained_above).all(axis=1))


def _one_mix(counts: NDArray[np.int32], usual: NDArray[np.float64]) -> bool:
    """Whether barcodes differ from the `usual` counts only in depth, and not by a faint tag of their own."""
    second, first = np.sort(counts / usual, axis=1)[:, -2:].T
    mix = counts / counts.sum(axis=1, keepdims=True)
    departure = np.abs(mix - usual / usual.sum()).sum(axis=1) / 2  # the total variation distance
    return bool(np.median(first / second) <= _MOST_LEAD and np.median(departure) <= _MOST_DEPARTURE)


def check_filtered(name: str, counts: Counts) -> list[str]:
    """Refuse a matrix of mostly empty droplets, or return a warning if in doubt.

    An unstained cell differs from an empty droplet by its genes and proteins.
    """
    other_totals = counts.other_totals
    empty, holding = look_empty(counts.tag_totals + other_totals), "next to no counts"
    if by_mix := empty.mean() <= _DOUBTFUL:  # the depths show nothing, but the mix of tags still may
        empty, holding = look_ambient(counts.tags), _ONLY_AMBIENT
    if (share := empty.mean()) <= _DOUBTFUL:
        return []
    evidence = f"{share:.0%} of its {len(empty):,} barcodes have {holding}"
    # If the input has genes or proteins, they decide. The barcodes are unstained cells if they have as many
    # of those as the rest, and empty droplets if they lack the many that the rest have.
    if (others_in_cells := np.median(other_totals[~empty])) > _NEXT_TO_NONE:
        if np.median(other_totals[empty]) >= others_in_cells / 2:
            return []
        if others_in_cells > _MOST_EMPTY_DEPTH:
            raise unfiltered_error(name, evidence)
    least = _UNFILTERED_BY_TAGS if counts.tags.shape[1] > 1 else _UNFILTERED_BY_ONE_TAG
    if share > least and (not by_mix or len(empty) >= _LEAST_RICH_DROPLETS):
        other_cause = _COUNTED_UNTRANSLATED if share > _NEARLY_ALL and not by_mix else ""
        raise unfiltered_error(name, evidence, other_cause)
    return [f"{name} may hold empty droplets: {evidence}. If so, list the cells with --cells."]


def picked_by_chance(tag_totals: NDArray[np.float64], rows: Indexes) -> bool:
    """Whether listed barcodes are empty about as often as any, in a matrix of mostly empty droplets.

    Pools share the kit's barcodes, so another pool's cells are all in such a matrix.
    """
    if len(rows) < _LEAST_LISTED or len(tag_totals) < _LEAST_DROPLETS_PER_CELL * len(rows):
        return False
    full = ~look_empty(tag_totals)
    most_by_chance = min(_CHANCE_FOLD * full.mean() + 0.01, 1 - _UNFILTERED_BY_TAGS)
    return bool(full[rows].mean() < most_by_chance)


def check_listed(name: str, counts: NDArray[np.int32]) -> list[str]:
    """A cell list is obeyed, but may be a list of all droplets, or of barcodes that have no tags."""
    if counts.shape[1] < 2 or len(counts) < _LEAST_LISTED:
        return []
    totals = counts.sum(axis=1, dtype=float)
    share = look_empty(totals).mean()
    if (untagged := max(share, (totals <= _NEXT_TO_NONE).mean())) > _NEARLY_ALL:
        raise InputError(
            f"{untagged:.0%} of the barcodes in {name} have next to no tag counts. Check that it lists this "
            "pool's called cells, and not every droplet, and that the hashtag library was sequenced."
            + _COUNTED_UNTRANSLATED
        )
    holding = "next to no tag counts"
    if share <= _DOUBTFUL:
        share, holding = look_ambient(counts).mean(), _ONLY_AMBIENT
    if share <= _DOUBTFUL:
        return []
    return [
        f"{share:.0%} of the barcodes in {name} have {holding}. "
        "Check that it lists this pool's called cells, and not every droplet."
    ]
