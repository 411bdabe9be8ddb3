"""The calls table. Its text columns are categorical, which keeps a million cells quick and small."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pandas as pd

from scdemultiplex.calling.wells import DECIMALS, WellFit, join, join_calls
from scdemultiplex.core.pool import CLASS_NAMES, DOUBLET, NEGATIVE, Pool
from scdemultiplex.models.arrays import Ints
from scdemultiplex.models.decision import probability_of_doublet

# Scripts may read the columns by position, so those that came after the witnesses' own stand last.
LAST_COLUMNS = ("doublet_probability", "rna_sex", "compared_call")


class Reason(IntEnum):
    ONE_LABEL = 0
    TWO_LABELS = 1
    NO_SIGNAL = 2
    NO_COUNTS = 3
    REFINED = 4  # the beta-binomial stage changed the call
    UNCERTAIN = 5  # below --min-probability
    INCOMPLETE = 6  # only part of a combination
    DEBRIS = 7  # the RNA shows that it holds no cell


def assignment_names(pool: Pool) -> list[str]:
    """Each call's assignment, to be indexed by the call."""
    return [*(label.sample for label in pool.labels), CLASS_NAMES[DOUBLET], CLASS_NAMES[NEGATIVE]]


def label_names(pool: Pool) -> list[str]:
    return [pool.tag_names(label) for label in pool.labels]


def _named(names: Sequence[str], codes: Ints) -> "pd.Categorical":
    """`names[codes]`, where names may repeat."""
    name_codes, categories = pd.factorize(np.array(names, dtype=object))
    narrow = name_codes.astype(np.min_scalar_type(-len(names)))
    return pd.Categorical.from_codes(narrow[codes], pd.Index(categories))


def _highest_labels(fit: WellFit) -> Ints:
    """Shape (2, cells): the called label, then the labels furthest above their cutoffs. NEGATIVE for none."""
    well = fit.well
    best = np.full((2, len(well.rows)), NEGATIVE, dtype=np.int32)
    heights = np.zeros((2, len(well.rows)), dtype=np.float32)
    for index, label in enumerate(well.labels):
        above = [well.counts[tag] / np.float32(max(fit.cutoffs[tag].count, 0) + 1) for tag in label]
        height = np.where(fit.calls == index, np.inf, np.min(above, axis=0))
        # Keep each cell's two highest labels so far, so that no array of all labels by all cells is needed.
        first, second = height > heights
        best[1] = np.where(first, best[0], np.where(second, index, best[1]))
        best[0, first] = index
        heights[1] = np.maximum(heights[1], np.minimum(heights[0], height))
        heights[0] = np.maximum(heights[0], height)
    return best


def _classes(calls: Ints) -> Ints:
    """0 for a singlet, 1 for a doublet, 2 for a negative. Those are also their plain `Reason`."""
    return np.where(calls >= 0, 0, np.where(calls == DOUBLET, 1, 2))


def _reasons(fit: WellFit) -> Ints:
    reasons = _classes(fit.calls)
    if fit.decision:
        is_negative = fit.decision.calls == NEGATIVE
        reasons[is_negative & fit.posterior.incomplete] = Reason.INCOMPLETE
        reasons[is_negative & fit.posterior.debris] = Reason.DEBRIS
        reasons[fit.calls != fit.decision.calls] = Reason.UNCERTAIN
    elif fit.refinement:
        reasons[fit.calls != fit.start] = Reason.REFINED
    negative = np.flatnonzero((fit.calls == NEGATIVE) & (reasons != Reason.DEBRIS))
    reasons[negative[~fit.well.counts[:, negative].any(axis=0)]] = Reason.NO_COUNTS
    return reasons


def stage_column(pool: Pool, wells: list[WellFit], stage: str) -> "pd.Categorical":
    """Each cell's assignment by that stage; empty if it did not run."""
    if stage not in wells[0].stages:
        return _named([""], np.zeros(len(pool.barcodes), dtype=np.int8))
    return _named(assignment_names(pool), join_calls(pool, wells, [fit.stages[stage] for fit in wells]))


def calls_table(pool: Pool, tag_fits: list[WellFit], wells: list[WellFit]) -> pd.DataFrame:
    """`tag_fits` are the wells by the tags alone, and `wells` the same after all the evidence."""
    # In these two lists the index NEGATIVE, which stands for no label, gives the empty text.
    names, tags = assignment_names(pool), [*label_names(pool), ""]
    samples = [*names[:DOUBLET], ""]
    calls = join_calls(pool, wells, [fit.calls for fit in wells])
    shown_pair = held_pair = join_calls(
        pool, wells, [fit.decision.pair if fit.decision else _highest_labels(fit) for fit in tag_fits]
    )

    runner_up = _named([""], np.zeros(len(calls), dtype=np.int8))
    probabilities = np.full((2, len(calls)), np.nan)
    if decisions := [fit.decision for fit in wells if fit.decision]:  # only the joint method has any
        held_pair = join_calls(pool, wells, [each.pair for each in decisions])
        best, second = join_calls(pool, wells, [each.best for each in decisions])
        probabilities = join(pool, wells, [each.probabilities.astype(float) for each in decisions])
        probabilities = probabilities.round(DECIMALS)
        # An uncertain cell keeps the probability that fell short, and its sample becomes the runner-up.
        uncertain = calls != best
        probabilities[1, uncertain] = probabilities[0, uncertain]
        no_runner_up = len(pool.labels)  # the index of the empty text in `samples`
        second = np.where(probabilities[1] > 0, second, no_runner_up)
        runner_up = _named([*samples, *names[DOUBLET:]], np.where(uncertain, best, second))

    reasons = [reason.name.lower() for reason in Reason]
    doublet = [probability_of_doublet(fit.posterior, np.nan_to_num(fit.same_label_shares)) for fit in wells]
    columns = {
        "assignment": _named(names, calls),
        "classification": _named(["Singlet", *names[DOUBLET:]], _classes(calls)),
        "probability": probabilities[0],
        "reason": _named(reasons, join(pool, wells, [_reasons(fit) for fit in wells])),
        "first_tag": _named(tags, shown_pair[0]),
        "second_tag": _named(tags, shown_pair[1]),
        "total_count": pool.counts.sum(axis=1, dtype=np.int64),
        "cutoff_call": stage_column(pool, wells, "cutoff"),
        "betabinomial_call": stage_column(pool, wells, "betabinomial"),
        "runner_up": runner_up,
        "runner_up_probability": probabilities[1],
        "first_sample": _named(samples, np.where(calls == DOUBLET, held_pair[0], NEGATIVE)),
        "second_sample": _named(samples, np.where(calls == DOUBLET, held_pair[1], NEGATIVE)),
        "doublet_probability": join(pool, wells, doublet).astype(float).round(DECIMALS),
    }
    return pd.DataFrame(columns, index=pd.Index(pool.barcodes, name="barcode"), copy=False)
