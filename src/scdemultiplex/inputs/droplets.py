"""Recognise a matrix of all droplets, most of which hold no cell."""

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.errors import InputError

# Cells differ in depth by about tenfold. Empty droplets lie far below them, and outnumber them.
_EMPTY_FOLD = 10
_EMPTY_SHARE = 2 / 3
_DOUBTFUL_SHARE = 1 / 2
_OUTLIERS = 50  # the deepest barcodes, which may be clumps of antibody
_MOST_EMPTY_DEPTH = 100  # a typical barcode with more than this is no empty droplet
_LEAST_BARCODES = 1000


def empty_share(depth: NDArray[np.float64]) -> float:
    """The share of barcodes that have next to nothing, beside the barcodes that hold most of the counts."""
    if len(depth) < _LEAST_BARCODES or not (depth >= 0).all():
        return 0.0
    ranked = np.sort(depth)[::-1][_OUTLIERS:]
    # Weighted by square, as millions of empty droplets together may hold more counts than the cells.
    weight = np.cumsum(np.minimum(ranked, ranked[len(ranked) // 200]) ** 2)
    cell_depth = ranked[np.searchsorted(weight, weight[-1] / 2)]
    return float((depth < min(cell_depth / _EMPTY_FOLD, _MOST_EMPTY_DEPTH)).mean())


def unfiltered(name: str, evidence: str) -> InputError:
    return InputError(
        f"{name} is an unfiltered matrix: {evidence}. Empty droplets would be called as cells. Give the "
        "filtered matrix, or list the cells with --cells (such as filtered_feature_bc_matrix/barcodes.tsv.gz)."
    )


def check_filtered(
    name: str, counts: NDArray[np.int32], gene_totals: NDArray[np.float64] | None
) -> list[str]:
    """Refuse a matrix of mostly empty droplets. Genes decide where there are any: cells may be unstained."""
    by_genes = gene_totals is not None and gene_totals.any()
    depth = gene_totals if gene_totals is not None and by_genes else counts.sum(axis=1, dtype=float)
    share = empty_share(depth)
    evidence = (
        f"{share:.0%} of its {len(depth):,} barcodes have next to no {'gene' if by_genes else 'tag'} counts"
    )
    # With one tag, the other sample is unstained on purpose.
    if share > (_EMPTY_SHARE if by_genes or counts.shape[1] > 1 else 0.9):
        raise unfiltered(name, evidence)
    if share > _DOUBTFUL_SHARE and (by_genes or counts.shape[1] > 1):
        return [f"{name} may hold empty droplets: {evidence}. If so, list the cells with --cells."]
    return []
