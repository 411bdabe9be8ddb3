"""Use the RNA: group the cells, give each well its prior, and describe what was found in the result."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scdemultiplex.calling.wells import WellFit, join, join_calls
from scdemultiplex.core import progress
from scdemultiplex.core.pool import NEGATIVE, Pool, SampleFacts
from scdemultiplex.core.result import places_among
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
from scdemultiplex.models.posterior import CellPrior
from scdemultiplex.models.rna.groups import Grouping, fit_groups
from scdemultiplex.models.rna.sex import SEXES, SexFit, fit_sexes
from scdemultiplex.models.rna.staining import (
    cross_table,
    fit_unstained,
    judge_groups,
    may_be_lost_sample,
    strata,
)

LEAST_GROUPED_CELLS = 100  # fewer cannot show that one group took the stain worse than another
LEAST_VARIABLE_GENES = 20
NAMING_MARKERS = 2
BOTH_SEXES = 0.15  # a share of the rarer sex that doublets and ambient RNA do not give
CLASSIFICATIONS = ["Singlet", "Doublet", "Negative"]


@dataclass(frozen=True)
class Group:
    """A group as the user sees it."""

    title: str
    kind: GroupKind
    markers: list[str]
    position: Floats  # as in `Profiles`


@dataclass(frozen=True)
class RnaFit:
    """If the cells were not grouped, the lists are empty. The arrays have shape (cells,)."""

    expression: Expression
    priors: list[CellPrior]  # for each well
    groups: list[Group]  # largest first
    of_cells: Ints  # the index of the cell's group, or -1
    unstained_shares: Floats  # the fitted share of unstained droplets among those like it
    untagged: Bools  # the tags alone leave it negative
    debris: Bools  # its RNA rules a cell out

    def cells_of(self, kind: GroupKind) -> Bools:
        return np.array([*(group.kind == kind for group in self.groups), False])[self.of_cells]


def fit_rna(pool: Pool, wells: list[WellFit], expression: Expression) -> RnaFit:
    """The groups are the whole pool's, and their shares of unstained droplets each well's own."""
    genes, tag_calls = expression.counts, join(pool, wells, [fit.free_calls for fit in wells])
    untagged, zeros = tag_calls == NEGATIVE, np.zeros(len(tag_calls), int)
    ungrouped = RnaFit(expression, [], [], zeros - 1, zeros * 0.0, untagged, zeros > 0)
    if genes is None:
        return ungrouped
    if len(genes.sampled) < LEAST_GROUPED_CELLS or len(genes.variable_names) < LEAST_VARIABLE_GENES:
        note = "The cells were not sorted into groups, as too few have enough RNA."
        return replace(ungrouped, expression=replace(expression, notes=(*expression.notes, note)))

    progress.advance("Grouping cells by their RNA", 0)
    grouping = fit_groups(genes, untagged)
    stratum, shares, priors = strata(grouping), np.zeros(len(untagged)), []
    for fit in wells:
        rows = fit.well.rows
        shares[rows], factors = fit_unstained(stratum[rows], fit.posterior.contents, fit.free_calls)
        priors.append(CellPrior(np.where(genes.found[rows], factors, 1), grouping.debris[rows]))
    groups, of_cells = _name_groups(grouping, judge_groups(grouping, tag_calls), genes.variable_names)
    return RnaFit(expression, priors, groups, of_cells, shares, untagged, grouping.debris)


def _name_groups(
    grouping: Grouping, kinds: list[GroupKind], gene_names: tuple[str, ...]
) -> tuple[list[Group], Ints]:
    """The groups, largest first, and each cell's index among them. Debris becomes a group of its own."""
    groups, profiles = [], grouping.profiles
    for kind, genes, position in zip(kinds, profiles.markers(), profiles.positions, strict=True):
        markers = [] if kind == "doublets" else list(dict.fromkeys(gene_names[gene] for gene in genes))
        title = kind if kind == "doublets" else "/".join(markers[:NAMING_MARKERS]) or "no markers"
        groups.append(
            Group(title, "cells" if kind == "unstained" and not markers else kind, markers, position)
        )
    groups.append(Group("debris", "debris", [], position))
    of_cells = np.where(grouping.like_debris, len(kinds), grouping.of_cells)

    # Groups that would read alike become the first of them.
    readings = [(group.title, group.kind) for group in groups]
    of_cells = np.array([*map(readings.index, readings), -1])[of_cells]
    by_size = (
        pd.Series(of_cells[of_cells >= 0])
        .value_counts()
        .sort_index()
        .sort_values(ascending=False, kind="stable")
        .index
    )
    return [groups[index] for index in by_size], by_size.get_indexer(pd.Index(of_cells))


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

    lists = places_among(calls["assignment"], pool.samples)
    classes = places_among(calls["classification"], CLASSIFICATIONS)
    # The untagged cells of the unstained groups get a sex too, as one more list.
    suspects = rna.untagged & rna.cells_of("unstained") & (lists < 0)
    sexes = fit_sexes(genes, np.where(suspects, len(pool.samples), lists), len(pool.samples) + 1)
    if suspects.any() and _may_be_lost_sample(pool, rna, lists, sexes):
        groups = [
            replace(each, kind="lost_sample") if each.kind == "unstained" else each for each in rna.groups
        ]
        rna = replace(rna, groups=groups)

    unstained = rna.cells_of("unstained")
    explained = rna.untagged & (rna.debris | unstained)
    negative = (calls["classification"] == "Negative").to_numpy() & (
        calls["reason"] != "uncertain"
    ).to_numpy()
    is_other = negative & ~rna.debris & ~unstained
    whole_pool = _medians(genes, np.zeros_like(lists), [""])[0]
    others, singlets = _medians(genes, np.select([is_other, lists >= 0], [0, 1], -1), ["", ""])
    other_depth, singlet_depth = others["molecules"], singlets["molecules"]
    samples = _describe_samples(pool, wells, genes, rna, lists, sexes)
    summary |= {
        "molecules": whole_pool["molecules"],
        "genes": whole_pool["genes"],
        "mitochondrial": whole_pool["mitochondrial"],
        "classes": _medians(genes, classes, CLASSIFICATIONS),
        "samples": samples,
        "groups": _describe_groups(genes, rna, classes),
        "wells": [
            RnaWell(well=fit.well.number, explained=int(explained[fit.well.rows].sum())) for fit in wells
        ],
        "negatives": RnaNegatives(
            debris=int((negative & rna.debris).sum()),
            unstained_type=int((negative & unstained).sum()),
            other=others["cells"],
            other_molecules=round(other_depth / singlet_depth, 2)
            if other_depth is not None and singlet_depth
            else None,
        ),
        "unlisted": sum(sample["unlisted"] for sample in samples),
    }

    group_names = pd.Index([*(group["name"] for group in summary["groups"]), ""])
    reason = calls["reason"].cat.add_categories("unstained_type")
    calls = calls.assign(
        reason=reason.mask(unstained & (reason == "no_signal"), "unstained_type"),
        rna_molecules=pd.arrays.IntegerArray(genes.molecules, ~genes.found),
        rna_group=pd.Categorical.from_codes(rna.of_cells % len(group_names), group_names),
        rna_sex=pd.Categorical.from_codes([1, 2] @ sexes.of_cells, pd.Index(["", *SEXES])),
    )
    return calls, summary


def _may_be_lost_sample(pool: Pool, rna: RnaFit, lists: Ints, sexes: SexFit) -> bool:
    """`sexes` has the untagged cells of the unstained groups as the list after the samples'."""
    count = len(pool.samples)
    kinds = np.array([group.kind for group in rna.groups])
    cells = cross_table(np.where(rna.untagged, count, lists), rna.of_cells, count + 1, len(kinds))
    cells *= kinds != "debris"
    rarer_in_lists = np.average(sexes.shares[:, :count], 1, cells[:count].sum(axis=1) + 1).min()
    rarer_in_untagged = sexes.other_sex(count)[0]
    can_tell = rarer_in_untagged is not None and max(rarer_in_untagged, rarer_in_lists / 2) > BOTH_SEXES
    return may_be_lost_sample(
        listed=cells[:count],
        untagged=cells[count],
        positions=np.array([group.position for group in rna.groups]),
        declared=np.array([name in pool.sample_facts for name in pool.samples]),
        both_sexes=(rarer_in_untagged or 0) > BOTH_SEXES if can_tell else None,
    )


def _medians(genes: GeneCounts, indexes: Ints, names: list[str]) -> list[RnaQuality]:
    """The medians of each set of cells. `indexes` has each cell's set among the `names`, or -1."""
    shares = np.nan if genes.mitochondrial is None else genes.mitochondrial / genes.molecules.clip(1)
    figures = pd.DataFrame({"molecules": genes.molecules, "genes": genes.genes, "mitochondrial": shares})
    medians = figures.groupby(np.where(genes.found, indexes, -1)).median().reindex(range(len(names)))
    cells = np.bincount(indexes[indexes >= 0], minlength=len(names))
    table = medians.round(4).replace({np.nan: None}).assign(name=names, cells=cells)
    return table[["name", "cells", *figures]].to_dict("records")  # type: ignore[return-value]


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
    names = [f"{number}: {group.title}" for number, group in enumerate(rna.groups, 1)]
    by_class = cross_table(rna.of_cells, classes, len(names), len(CLASSIFICATIONS)).tolist()
    shares = np.bincount(rna.of_cells + 1, rna.unstained_shares)[1:].tolist()
    return [
        RnaGroup(
            **medians,
            kind=group.kind,
            unstained=round(share / medians["cells"], 4),
            markers=group.markers,
            singlets=singlets,
            doublets=doublets,
            negatives=negatives,
        )
        for group, medians, share, (singlets, doublets, negatives) in zip(
            rna.groups, _medians(genes, rna.of_cells, names), shares, by_class, strict=True
        )
    ]
