"""Use the RNA: group the cells, give each well its prior, and describe what was found in the result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np
import pandas as pd

from scdemultiplex.calling.wells import WellFit, join_calls
from scdemultiplex.core import progress
from scdemultiplex.core.pool import NEGATIVE, Pool, SampleFacts
from scdemultiplex.core.result import indices_among
from scdemultiplex.core.rna import (
    Expression,
    GeneCounts,
    GroupKind,
    RnaGroup,
    RnaNegatives,
    RnaQuality,
    RnaSample,
    RnaSummary,
    RnaWell,
)
from scdemultiplex.models.arrays import Bools, Ints
from scdemultiplex.models.posterior import CellPrior
from scdemultiplex.models.rna.groups import fit_groups
from scdemultiplex.models.rna.sex import SEXES, SexFit, fit_sexes
from scdemultiplex.models.rna.staining import cross_table, fit_unstained, judge_groups

LEAST_GROUPED_CELLS = 100  # fewer cannot show that one group took the stain worse than another
LEAST_VARIABLE_GENES = 20
NAMING_MARKERS = 2
CLASSIFICATIONS = ["Singlet", "Doublet", "Negative"]


class Group(TypedDict):
    """What is known of an `RnaGroup` before the final calls."""

    kind: GroupKind
    unstained: float
    markers: list[str]


@dataclass(frozen=True)
class RnaFit:
    """If the cells were not grouped, it has no groups and no priors."""

    expression: Expression
    of_cells: Ints  # (cells,) the index of the cell's group, or -1
    debris: Bools  # (cells,) its RNA rules a cell out
    groups: Sequence[Group] = ()  # largest first
    priors: Sequence[CellPrior] = ()  # for each well


def fit_rna(pool: Pool, wells: list[WellFit], expression: Expression) -> RnaFit:
    """The groups are the whole pool's, and their shares of unstained droplets each well's own."""
    genes, tag_calls = expression.counts, join_calls(pool, wells, [fit.free_calls for fit in wells])
    if genes and (
        len(genes.sampled) < LEAST_GROUPED_CELLS or len(genes.variable_names) < LEAST_VARIABLE_GENES
    ):
        note = "The cells were not sorted into groups, as too few have enough RNA."
        genes, expression = None, replace(expression, notes=(*expression.notes, note))
    if genes is None:
        return RnaFit(expression, np.full_like(tag_calls, -1), np.zeros_like(tag_calls, bool))

    progress.advance("Grouping cells by their RNA", 0)
    grouping = fit_groups(genes, tag_calls)
    shares, priors = np.zeros(len(tag_calls)), []
    for fit in wells:
        rows = fit.well.rows
        shares[rows], factors = fit_unstained(grouping.strata[rows], fit.posterior.contents, fit.free_calls)
        priors.append(CellPrior(np.where(genes.in_matrix[rows], factors, 1), grouping.debris[rows]))

    # The user sees the droplets that look like debris as one more group.
    declared = np.array([label.declared for label in pool.labels])
    kinds: list[GroupKind] = [*judge_groups(grouping, genes, tag_calls, declared), "debris"]
    markers: list[Ints | list[int]] = [*grouping.profiles.markers(), []]
    of_cells = np.where(grouping.like_debris, len(kinds) - 1, grouping.of_cells)
    by_size = pd.Series(shares).groupby(of_cells).agg(["size", "mean"]).loc[0:].nlargest(len(kinds), "size")
    groups = [
        Group(
            kind=kinds[index],
            unstained=round(share, 4),
            markers=[genes.variable_names[gene] for gene in markers[index] if kinds[index] != "doublets"],
        )
        for index, share in zip(by_size.index, by_size["mean"], strict=True)
    ]
    return RnaFit(expression, by_size.index.get_indexer(pd.Index(of_cells)), grouping.debris, groups, priors)


def describe_rna(
    pool: Pool, wells: list[WellFit], calls: pd.DataFrame, rna: RnaFit
) -> tuple[pd.DataFrame, RnaSummary]:
    """The calls with each cell's depth, group and sex, and the summary's `rna`."""
    genes = rna.expression.counts
    summary = RnaSummary(
        source=rna.expression.source,
        used=genes is not None,
        notes=list(rna.expression.notes),
        molecules=None,
        genes=None,
        mitochondrial=None,
        classes=[],
        samples=[],
        groups=[],
        wells=[],
        negatives=RnaNegatives(debris=0, unstained_type=0, other=0, other_molecules=None),
        unlisted=0,
    )
    if genes is None:
        return calls, summary

    lists = indices_among(calls["assignment"], pool.samples)
    classes = indices_among(calls["classification"], CLASSIFICATIONS)
    sexes = fit_sexes(genes, lists, len(pool.samples))
    unstained = np.array([*(group["kind"] == "unstained" for group in rna.groups), False])[rna.of_cells]
    explained = rna.debris | unstained
    negative = (classes == CLASSIFICATIONS.index("Negative")) & (calls["reason"] != "uncertain").to_numpy()

    [whole_pool] = _medians(genes, np.zeros_like(lists), [""])
    others, singlets = _medians(genes, np.select([negative & ~explained, lists >= 0], [0, 1], -1), ["", ""])
    depth, typical = others["molecules"], singlets["molecules"]
    samples, groups = (
        _describe_samples(pool, wells, genes, rna, lists, sexes),
        _describe_groups(genes, rna, classes),
    )
    summary |= {
        "molecules": whole_pool["molecules"],
        "genes": whole_pool["genes"],
        "mitochondrial": whole_pool["mitochondrial"],
        "classes": _medians(genes, classes, CLASSIFICATIONS),
        "samples": samples,
        "groups": groups,
        "wells": [
            RnaWell(
                well=fit.well.number,
                explained=int(explained[fit.well.rows][fit.free_calls == NEGATIVE].sum()),
            )
            for fit in wells
        ],
        "negatives": RnaNegatives(
            debris=int(rna.debris[negative].sum()),
            unstained_type=int(unstained[negative].sum()),
            other=others["cells"],
            other_molecules=round(depth / typical, 2) if depth is not None and typical else None,
        ),
        "unlisted": sum(sample["unlisted"] for sample in samples),
    }

    reason = calls["reason"].cat.add_categories("unstained_type")
    calls = calls.assign(
        reason=reason.mask(unstained & (reason == "no_signal"), "unstained_type"),
        rna_molecules=pd.arrays.IntegerArray(genes.molecules, ~genes.in_matrix),
        rna_group=_categorical(rna.of_cells, [group["name"] for group in groups]),
        rna_sex=_categorical(sexes.of_cells, SEXES),
    )
    return calls, summary


def _categorical(indexes: Ints, names: Sequence[str]) -> "pd.Categorical[str]":
    """Each cell's name, or the empty text for the index -1."""
    return pd.Categorical.from_codes(indexes + 1, pd.Index(["", *names]))


def _medians(genes: GeneCounts, indexes: Ints, names: list[str]) -> list[RnaQuality]:
    """The medians of each set of cells. `indexes` has each cell's set among the `names`, or -1."""
    shares = np.nan if genes.mitochondrial is None else genes.mitochondrial / genes.molecules.clip(1)
    figures = pd.DataFrame({"molecules": genes.molecules, "genes": genes.genes, "mitochondrial": shares})
    medians = figures.groupby(np.where(genes.in_matrix, indexes, -1)).median().reindex(range(len(names)))
    cells = np.bincount(indexes[indexes >= 0], minlength=len(names))
    table = pd.DataFrame({"name": names, "cells": cells, **medians.round(4).replace({np.nan: None})})
    return table.to_dict("records")  # type: ignore[return-value]


def _describe_samples(
    pool: Pool, wells: list[WellFit], genes: GeneCounts, rna: RnaFit, lists: Ints, sexes: SexFit
) -> list[RnaSample]:
    by_group = cross_table(lists, rna.of_cells, len(pool.samples), len(rna.groups)).tolist()
    # The stage before the RNA's is the last of the others.
    before = [[calls for stage, calls in fit.stages.items() if stage != "rna"][-1] for fit in wells]
    labels = join_calls(pool, wells, before)[lists < 0]
    unlisted = Counter(pool.labels[label].sample for label in labels[labels >= 0])
    samples = []
    for index, medians in enumerate(_medians(genes, lists, pool.samples)):
        other_sex, at_least = sexes.other_sex(
            index, pool.sample_facts.get(medians["name"], SampleFacts()).sex
        )
        samples.append(
            RnaSample(
                **medians,
                sex=sexes.sex(index),
                other_sex=other_sex,
                other_sex_at_least=at_least,
                groups=by_group[index],
                unlisted=unlisted[medians["name"]],
            )
        )
    return samples


def _describe_groups(genes: GeneCounts, rna: RnaFit, classes: Ints) -> list[RnaGroup]:
    # A name starts with its number, so that no two are the same, and none looks like a formula.
    names = [f"{number}: {_title(group)}" for number, group in enumerate(rna.groups, 1)]
    by_class = cross_table(rna.of_cells, classes, len(names), len(CLASSIFICATIONS)).tolist()
    return [
        RnaGroup(**medians, **group, singlets=singlets, doublets=doublets, negatives=negatives)
        for medians, group, (singlets, doublets, negatives) in zip(
            _medians(genes, rna.of_cells, names), rna.groups, by_class, strict=True
        )
    ]


def _title(group: Group) -> str:
    if group["kind"] in ("debris", "doublets"):
        return group["kind"]
    return "/".join(group["markers"][:NAMING_MARKERS]) or "no markers"
