"""The summary's `rna`: each class's, sample's and group's figures, the sexes, and what the negatives are."""

import numpy as np
import pandas as pd

from scdemultiplex.calling.rna_groups import NamedGroups, with_lost_sample
from scdemultiplex.calling.wells import WellFit, join
from scdemultiplex.core.pool import NEGATIVE, Pool, SampleFacts
from scdemultiplex.core.result import places_among
from scdemultiplex.core.rna import (
    Expression,
    GeneCounts,
    RnaGroup,
    RnaNegatives,
    RnaQuality,
    RnaSample,
    RnaSummary,
    RnaWell,
)
from scdemultiplex.models.arrays import Bools, Ints
from scdemultiplex.models.rna.sex import find_sexes

CLASSIFICATIONS = ["Singlet", "Doublet", "Negative"]


def unused_rna(expression: Expression) -> RnaSummary:
    return RnaSummary(
        source=expression.source,
        used=False,
        notes=list(expression.notes),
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


def summarise_rna(
    pool: Pool,
    calls: pd.DataFrame,
    wells: list[WellFit],
    expression: Expression,
    genes: GeneCounts,
    groups: NamedGroups | None,
) -> RnaSummary:
    lists = places_among(calls["assignment"], pool.samples)
    classes = places_among(calls["classification"], CLASSIFICATIONS)
    untagged = join(pool, wells, [fit.free_calls == NEGATIVE for fit in wells])
    debris = unstained = np.zeros(len(calls), bool)
    if groups:
        groups = with_lost_sample(groups, genes, pool, lists, untagged)
        debris, unstained = groups.cells_of("debris"), groups.cells_of("unstained")
    explained = untagged & (debris | unstained)
    negative = (classes == CLASSIFICATIONS.index("Negative")) & (calls["reason"] != "uncertain").to_numpy()
    whole = _quality(genes, np.zeros(len(calls), int), [""])[0]
    stages = [fit.stages for fit in wells if "rna" in fit.stages]
    return RnaSummary(
        source=expression.source,
        used=True,
        notes=list(expression.notes),
        molecules=whole["molecules"],
        genes=whole["genes"],
        mitochondrial=whole["mitochondrial"],
        classes=_quality(genes, classes, CLASSIFICATIONS),
        samples=_samples(pool, genes, lists),
        groups=_groups(genes, groups, classes) if groups else [],
        wells=[RnaWell(well=fit.well.number, explained=int(explained[fit.well.rows].sum())) for fit in wells],
        negatives=_negatives(genes, lists >= 0, negative, debris, unstained),
        unlisted=sum(
            int(((each.get("genetics", each["joint"]) >= 0) & (each["rna"] < 0)).sum()) for each in stages
        ),
    )


def _quality(genes: GeneCounts, codes: Ints, names: list[str]) -> list[RnaQuality]:
    """The medians of the cells with each code from 0."""
    shares = np.nan if genes.mitochondrial is None else genes.mitochondrial / genes.molecules.clip(1)
    figures = pd.DataFrame({"molecules": genes.molecules, "genes": genes.genes, "mitochondrial": shares})
    medians = figures.groupby(np.where(genes.found, codes, -1)).median().reindex(range(len(names))).round(4)
    cells = np.bincount(codes[codes >= 0], minlength=len(names)).tolist()
    rows = [[None if np.isnan(value) else value for value in row] for row in medians.to_numpy().tolist()]
    return [
        RnaQuality(name=name, cells=size, molecules=row[0], genes=row[1], mitochondrial=row[2])
        for name, size, row in zip(names, cells, rows, strict=True)
    ]


def _samples(pool: Pool, genes: GeneCounts, lists: Ints) -> list[RnaSample]:
    stated = [pool.sample_facts.get(name, SampleFacts()).sex for name in pool.samples]
    sexes, qualities = find_sexes(genes, lists, pool.wells, stated), _quality(genes, lists, pool.samples)
    return [
        RnaSample(**quality, sex=found.sex, other_sex=found.other, other_sex_at_least=found.other_at_least)
        for quality, found in zip(qualities, sexes, strict=True)
    ]


def _groups(genes: GeneCounts, groups: NamedGroups, classes: Ints) -> list[RnaGroup]:
    singlets, doublets, negatives = groups.count(classes, len(CLASSIFICATIONS)).tolist()
    return [
        RnaGroup(
            **quality,
            kind=groups.kinds[at],
            unstained=round(float(groups.unstained[at]), 4),
            markers=groups.markers[at],
            singlets=singlets[at],
            doublets=doublets[at],
            negatives=negatives[at],
        )
        for at, quality in enumerate(_quality(genes, groups.of_cells, groups.names))
    ]


def _negatives(
    genes: GeneCounts, listed: Bools, negative: Bools, debris: Bools, unstained: Bools
) -> RnaNegatives:
    others, singlets = _quality(
        genes, np.select([negative & ~debris & ~unstained, listed], [0, 1], -1), ["", ""]
    )
    depth, typical = others["molecules"], singlets["molecules"]
    return RnaNegatives(
        debris=int((negative & debris).sum()),
        unstained_type=int((negative & unstained).sum()),
        other=others["cells"],
        other_molecules=round(depth / typical, 2) if depth is not None and typical else None,
    )
