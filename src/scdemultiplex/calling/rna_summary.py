"""The summary's `rna`: each class's, sample's and group's figures, the sexes, and what the negatives are."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scdemultiplex.calling.wells import WellFit
from scdemultiplex.core.pool import NEGATIVE
from scdemultiplex.core.result import Result, SampleSummary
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
from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.rna.lost_sample import is_lost_sample
from scdemultiplex.models.rna.markers import markers
from scdemultiplex.models.rna.sex import find_sexes

if TYPE_CHECKING:
    from scdemultiplex.models.rna.groups import Groups
    from scdemultiplex.models.rna.unstained import Staining

CLASSES = ["Singlet", "Doublet", "Negative"]
NAMING_MARKERS = 2


@dataclass(frozen=True)
class NamedGroups:
    """The groups, largest first."""

    of_cells: Ints  # (cells,) -1 for a cell that the matrix lacks
    names: list[str]
    markers: list[list[str]]
    kinds: list[GroupKind]
    unstained: Floats
    ordinary_unstained: float

    def cells_of(self, *kinds: GroupKind) -> Bools:
        return np.array([*(kind in kinds for kind in self.kinds), False])[self.of_cells]


def name_groups(genes: GeneCounts, groups: "Groups", staining: "Staining") -> NamedGroups:
    """All debris becomes one group."""
    likeliest = groups.memberships.argmax(axis=1)
    likeliest[staining.debris[likeliest]] = (groups.profiles.cells * staining.debris).argmax()
    sizes = np.bincount(likeliest[genes.found], minlength=len(staining.shares))
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    places = np.zeros(len(sizes), int)
    places[order] = np.arange(len(order))
    found = markers(groups.profiles)
    marks = [list(dict.fromkeys(genes.variable_names[gene] for gene in found[group])) for group in order]
    kinds: list[GroupKind] = [
        "debris"
        if staining.debris[group]
        else "unstained"
        if staining.unstained[group] and named
        else "cells"
        for group, named in zip(order, marks, strict=True)
    ]
    names = [
        f"{number}: {'debris' if kind == 'debris' else '/'.join(named[:NAMING_MARKERS]) or 'no markers'}"
        for number, (kind, named) in enumerate(zip(kinds, marks, strict=True), 1)
    ]
    of_cells = np.where(genes.found, places[likeliest], -1)
    return NamedGroups(of_cells, names, marks, kinds, staining.shares[order], staining.ordinary)


def summarise_rna(
    result: Result, wells: list[WellFit], expression: Expression, groups: NamedGroups | None
) -> RnaSummary:
    genes, calls = expression.counts, result.calls
    summary = RnaSummary(
        source=expression.source,
        used=genes is not None,
        notes=list(expression.notes),
        molecules=None,
        genes=None,
        mitochondrial=None,
        classes=[],
        samples=[],
        groups=[],
        wells=[],
        negatives=RnaNegatives(debris=0, unstained_type=0, other=0, other_molecules=None),
        ordinary_unstained=None,
        unlisted=0,
    )
    if genes is None:
        return summary
    names = [sample["name"] for sample in result.summary["samples"]]
    lists, classes = _codes(calls["assignment"], names), _codes(calls["classification"], CLASSES)
    whole = _quality(genes, np.zeros(len(calls), int), [""])[0]
    summary["molecules"], summary["genes"] = whole["molecules"], whole["genes"]
    summary["mitochondrial"] = whole["mitochondrial"]
    summary["classes"] = _quality(genes, classes, CLASSES)
    summary["samples"] = _samples(genes, lists, result.summary["samples"])
    if genes.y is None and genes.xist is None:
        summary["notes"].append("No sex was judged, as there are no Y genes or XIST of humans or mice.")

    untagged = np.zeros(len(calls), bool)
    for fit in wells:
        untagged[fit.well.rows] = fit.free_calls == NEGATIVE
    debris = unstained = np.zeros(len(calls), bool)
    if groups:
        groups = _with_lost_sample(result, genes, groups, lists, untagged)
        debris, unstained = groups.cells_of("debris"), groups.cells_of("unstained")
        summary["groups"] = _groups(genes, groups, classes)
        summary["ordinary_unstained"] = round(groups.ordinary_unstained, 4)
    explained = untagged & (debris | unstained)
    summary["wells"] = [
        RnaWell(well=fit.well.number, explained=int(explained[fit.well.rows].sum())) for fit in wells
    ]
    negative = (classes == CLASSES.index("Negative")) & (calls["reason"] != "uncertain").to_numpy()
    others, singlets = _quality(
        genes, np.select([negative & ~debris & ~unstained, classes == 0], [0, 1], -1), ["", ""]
    )
    summary["negatives"] = RnaNegatives(
        debris=int((negative & debris).sum()),
        unstained_type=int((negative & unstained).sum()),
        other=others["cells"],
        other_molecules=round(others["molecules"] / singlets["molecules"], 2)
        if others["molecules"] is not None and singlets["molecules"]
        else None,
    )
    summary["unlisted"] = sum(
        int(((fit.stages["joint"] >= 0) & (fit.stages["rna"] < 0)).sum())
        for fit in wells
        if "rna" in fit.stages
    )
    return summary


def _codes(column: "pd.Series[str]", names: list[str]) -> Ints:
    """Each cell's place among the names, or -1."""
    return pd.Index(names).get_indexer(column.cat.categories)[column.cat.codes.to_numpy()]


def _quality(genes: GeneCounts, codes: Ints, names: list[str]) -> list[RnaQuality]:
    """The medians of the cells with each code."""
    shares = np.nan if genes.mitochondrial is None else genes.mitochondrial / genes.molecules.clip(1)
    figures = pd.DataFrame({"molecules": genes.molecules, "genes": genes.genes, "mitochondrial": shares})
    medians = figures.groupby(np.where(genes.found, codes, -1)).median().reindex(range(len(names))).round(4)
    cells = np.bincount(codes[codes >= 0], minlength=len(names)).tolist()
    rows = np.where(medians.isna(), None, medians.to_numpy()).tolist()
    return [
        RnaQuality(name=name, cells=size, molecules=row[0], genes=row[1], mitochondrial=row[2])
        for name, size, row in zip(names, cells, rows, strict=True)
    ]


def _samples(genes: GeneCounts, lists: Ints, samples: list[SampleSummary]) -> list[RnaSample]:
    sexes = find_sexes(genes, lists, [sample["sex"] for sample in samples])
    names = [sample["name"] for sample in samples]
    return [
        RnaSample(**quality, sex=found.sex, other_sex=found.other, other_sex_at_least=found.other_at_least)
        for quality, found in zip(_quality(genes, lists, names), sexes, strict=True)
    ]


def _groups(genes: GeneCounts, groups: NamedGroups, classes: Ints) -> list[RnaGroup]:
    counts = _cross(groups.of_cells, classes, (len(groups.names), len(CLASSES))).tolist()
    return [
        RnaGroup(
            **quality,
            kind=groups.kinds[at],
            unstained=round(float(groups.unstained[at]), 4),
            markers=groups.markers[at],
            singlets=counts[at][0],
            doublets=counts[at][1],
            negatives=counts[at][2],
        )
        for at, quality in enumerate(_quality(genes, groups.of_cells, groups.names))
    ]


def _cross(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Ints:
    """The cells with each pair of codes, but for negative ones."""
    kept = (rows >= 0) & (columns >= 0)
    return np.bincount(rows[kept] * shape[1] + columns[kept], minlength=shape[0] * shape[1]).reshape(shape)


def _with_lost_sample(
    result: Result, genes: GeneCounts, groups: NamedGroups, lists: Ints, untagged: Bools
) -> NamedGroups:
    """Mark the unstained groups as a lost sample, if that explains them as well."""
    suspects = untagged & groups.cells_of("unstained")
    if not suspects.any():
        return groups
    samples = result.summary["samples"]
    # The suspects are fitted as one more list.
    lost = find_sexes(genes, np.where(suspects, len(samples), lists), [None] * (len(samples) + 1))
    sizes = [
        sum(s["cells"] for s, f in zip(samples, lost, strict=False) if f.sex == sex)
        for sex in ("male", "female")
    ]
    other_sex = None if lost[-1].other is None else (lost[-1].other, min(sizes) / max(sum(sizes), 1))
    if not is_lost_sample(
        _cross(lists, groups.of_cells, (len(samples), len(groups.names))),
        int(suspects.sum()),
        int((untagged & groups.cells_of("cells")).sum()),
        [sample["declared"] for sample in samples],
        other_sex,
    ):
        return groups
    return replace(groups, kinds=["lost_sample" if kind == "unstained" else kind for kind in groups.kinds])
