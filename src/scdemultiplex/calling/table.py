"""The calls table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scdemultiplex.calling.wells import WellFit, gather
from scdemultiplex.models.arrays import Ints
from scdemultiplex.pool import CLASS_NAMES, DOUBLET, NEGATIVE, Pool

REASONS = (
    "one_label",
    "two_labels",
    "no_signal",
    "no_counts",
    "refined",
    "uncertain",
    "fragment",
    "chosen_cutoff",
)


def assignment_names(pool: Pool) -> list[str]:
    """Each call's assignment, to be indexed by the call."""
    return [*(label.sample for label in pool.labels), CLASS_NAMES[DOUBLET], CLASS_NAMES[NEGATIVE]]


def label_names(pool: Pool) -> list[str]:
    return ["+".join(pool.tags[tag] for tag in label.tags) for label in pool.labels]


def _named(names: Sequence[str], codes: Ints) -> "pd.Categorical":
    """`names[codes]`, where names may repeat."""
    name_codes, categories = pd.factorize(np.array(names, dtype=object))
    return pd.Categorical.from_codes(name_codes[codes], pd.Index(categories))


def _highest_labels(fit: WellFit) -> Ints:
    """Shape (2, cells): the called label, then the labels furthest above their cutoffs. NEGATIVE for none."""
    well = fit.well
    best = np.full((2, len(well.rows)), NEGATIVE, dtype=np.int32)
    heights = np.zeros((2, len(well.rows)), dtype=np.float32)
    for index, label in enumerate(well.labels):
        above = [well.counts[tag] / np.float32(max(fit.cutoffs[tag].count, 0) + 1) for tag in label]
        height = np.where(fit.calls == index, np.inf, np.min(above, axis=0))
        first, second = height > heights
        best[1] = np.where(first, best[0], np.where(second, index, best[1]))
        best[0, first] = index
        heights[1] = np.maximum(heights[1], np.minimum(heights[0], height))
        heights[0] = np.maximum(heights[0], height)
    return best


def calls_table(pool: Pool, wells: list[WellFit]) -> pd.DataFrame:
    cells = len(pool.barcodes)
    names, tags = assignment_names(pool), [*label_names(pool), ""]
    samples = [*names[:-2], ""]
    calls = gather(pool, wells, lambda fit: fit.calls)
    totals = pool.counts.sum(axis=1, dtype=np.int64)
    pair = np.empty((2, cells), dtype=np.int32)
    for fit in wells:
        pair[:, fit.well.rows] = fit.well.in_pool(_highest_labels(fit))
    empty = _named([""], np.zeros(cells, dtype=np.int8))

    def stage(name: str) -> "pd.Categorical":
        ran = name in wells[0].stages
        return _named(names, gather(pool, wells, lambda fit: fit.stages[name])) if ran else empty

    kind = np.where(calls >= 0, 0, np.where(calls == DOUBLET, 1, 2))
    reason = np.where((totals == 0) & (calls == NEGATIVE), 3, kind)
    columns = {
        "assignment": _named(names, calls),
        "classification": _named(["Singlet", *names[-2:]], kind),
        "probability": np.full(cells, np.nan),
        "reason": _named(REASONS, reason),
        "first_tag": _named(tags, pair[0]),
        "second_tag": _named(tags, pair[1]),
        "total_count": totals,
        "cutoff_call": stage("cutoff"),
        "betabinomial_call": stage("betabinomial"),
        "runner_up": empty,
        "runner_up_probability": np.full(cells, np.nan),
        "first_sample": _named(samples, np.where(calls == DOUBLET, pair[0], NEGATIVE)),
        "second_sample": _named(samples, np.where(calls == DOUBLET, pair[1], NEGATIVE)),
    }
    return pd.DataFrame(columns, index=pd.Index(pool.barcodes, name="barcode"))
