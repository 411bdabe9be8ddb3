"""Score calls against a known truth, by the measures of the scDemultiplex paper and two more."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.genetics import Clusters
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs import find_cells, match_cells, read_table
from scdemultiplex.inputs.genetics.sources import find_source
from scdemultiplex.inputs.genetics.tool_results import is_souporcell, read_any_tool, read_tool_result
from scdemultiplex.inputs.genetics.tool_table import ToolTable
from scdemultiplex.inputs.matrix import CellList, Strings
from scdemultiplex.inputs.sheets.assignments import CALL_COLUMNS, read_assignments
from scdemultiplex.inputs.tables.columns import as_strings
from scdemultiplex.outputs.overview import align

CLASSES = ["Doublet", "Negative"]
MATCHING_SHARE = 0.2  # of all its cells, that a cluster must have in a sample
SPARE_SHARE = 0.02  # of the largest cluster's cells


@dataclass(frozen=True)
class Evaluation:
    """How well calls agree with the truth. A figure that has no cells to rest on is None.

    Attributes
    ----------
    cells
        The cells of the truth, which are the ones scored.
    unscored
        Called cells that the truth lacks.
    ari
        The adjusted Rand index, with `Doublet` and `Negative` as two more groups.
    f_score
        The mean of the true samples' F-scores.
    singlet_precision
        The share of called singlets that are right. Cells whose truth is `Negative` are left out, as
        genotypes give that name to the cells that they can't place.
    doublet_recall
        The share of true doublets that are called `Doublet`.
    samples
        A row for each true sample: the `true`, `called` and `right` numbers of cells, and `f_score`.
    confusion
        Cells by truth (rows) and call (columns).
    clusters
        If the truth is a genetic tool's result, the name that each of its clusters was scored under.
    """

    cells: int
    unscored: int
    ari: float
    f_score: float | None
    singlet_precision: float | None
    doublet_recall: float | None
    samples: pd.DataFrame
    confusion: pd.DataFrame
    clusters: Mapping[str, str] | None = None

    @property
    def warnings(self) -> list[str]:
        """Signs that the two sides name their samples differently."""
        uncalled = self.samples.index[self.samples["called"] == 0]
        unknown = self.confusion.columns.difference([*self.samples.index, *CLASSES])
        if self.clusters and not (unknown.empty and uncalled.empty):
            return [
                f"The clusters and the samples do not match: {abridged_list([*unknown, *uncalled])} "
                "have no partner. If samples share a donor, give them one name with --groups."
            ]
        if uncalled.empty or unknown.empty:
            return []
        return [
            f"No cell is called {uncalled[0]!r}, and the truth has no {unknown[0]!r}. If the two files name "
            "samples differently, only the ARI holds: map the calls' names to the truth's with --groups."
        ]

    def as_dict(self) -> dict[str, Any]:
        """Every attribute, ready for JSON."""
        tables = {"samples": self.samples.to_dict("index"), "confusion": self.confusion.to_dict("index")}
        figures = {key: value for key, value in vars(self).items() if key != "clusters" or value is not None}
        return {"schema_version": 1, **figures, **tables}

    def as_text(self) -> str:
        """The figures, the samples and the confusion table, for a terminal."""
        figures = {
            "ARI": self.ari,
            "Mean F-score": self.f_score,
            "Singlet precision": self.singlet_precision,
            "Doublet recall": self.doublet_recall,
        }
        overall = [["Cells scored", f"{self.cells:,}"]]
        overall += [["Calls with no truth", f"{self.unscored:,}"]] if self.unscored else []
        overall += [[name, "none" if value is None else f"{value:.3f}"] for name, value in figures.items()]
        samples = [["Sample", "True", "Called", "Right", "F-score"]]
        samples += [[name, *_counts(cells), f"{f:.3f}"] for name, *cells, f in self.samples.itertuples()]
        confusion = [["Truth \\ call", *self.confusion.columns]]
        confusion += [[name, *_counts(cells)] for name, *cells in self.confusion.itertuples()]
        tables = [overall, samples, confusion]
        if self.clusters:
            tables.append([["Cluster", "Scored as"], *map(list, self.clusters.items())])
        return "\n\n".join(align(rows, "<".ljust(len(rows[0]), ">")) for rows in tables)


def evaluate(
    calls: "pd.Series[str]", truth: "pd.Series[str]", *, groups: Mapping[str, str] | None = None
) -> Evaluation:
    """Score calls against the truth.

    Parameters
    ----------
    calls, truth
        A sample's name, `Doublet` or `Negative`, indexed by barcode. Each cell of the truth needs a call.
    groups
        The truth's name for a call, where they differ. Several calls may share one, as when the truth only
        tells species apart.
    """
    for what, names in (("calls", calls), ("truth", truth)):
        if names.empty or names.index.has_duplicates or names.isna().any():
            raise InputError(f"The {what} must give one name to each of one or more distinct barcodes.")
    rows = match_cells(as_strings(truth.index), as_strings(calls.index))
    if len(lacking := truth.index[rows < 0]):
        raise InputError(
            f"{len(lacking):,} of the truth's {len(truth):,} barcodes have no call, such as {lacking[0]!r}. "
            "Check that both are of the same pool, or call exactly the truth's cells with --cells."
        )
    true = pd.Categorical(truth.astype(str))
    called = pd.Categorical([(groups or {}).get(name, name) for name in calls.iloc[rows].astype(str)])
    samples = [name for name in true.categories if name not in CLASSES]
    others = [name for name in called.categories if name not in samples + CLASSES]
    confusion = pd.crosstab(true, called, rownames=["truth"], colnames=["call"]).reindex(
        index=samples + CLASSES, columns=samples + others + CLASSES, fill_value=0
    )

    # The first k rows and columns are the true samples. The last two of each are Doublet and Negative.
    cells, k = confusion.to_numpy(), len(samples)
    right, in_truth, in_calls = cells.diagonal()[:k], cells.sum(axis=1)[:k], cells.sum(axis=0)[:k]
    f_scores = 2 * right / (in_truth + in_calls)
    called_singlets = cells[:-1, :-2].sum()  # without the cells whose truth is Negative
    true_doublets = cells[-2]
    return Evaluation(
        cells=len(truth),
        unscored=len(calls) - len(truth),
        ari=float(adjusted_rand_score(true.codes, called.codes)),
        f_score=_share(f_scores.sum(), k),
        singlet_precision=_share(right.sum(), called_singlets),
        doublet_recall=_share(true_doublets[-2], true_doublets.sum()),
        samples=pd.DataFrame(
            {"true": in_truth, "called": in_calls, "right": right, "f_score": f_scores}, index=samples
        ),
        confusion=confusion,
    )


def evaluate_files(calls: Path, truth: Path, groups: Path | None = None) -> Evaluation:
    """Score a table of `barcode,assignment` against one of `barcode,truth`, or a genetic tool's result."""
    called = read_assignments(calls).names
    renamed = _read_groups(groups) if groups else None
    if tool := _read_clusters(truth):
        return _against_clusters(called.replace(renamed or {}), calls.name, *tool)
    true = read_assignments(truth, ("truth", *CALL_COLUMNS)).names
    try:
        return evaluate(called, true, groups=renamed)
    except InputError as error:
        raise InputError(f"{calls.name} and {truth.name}: {error}") from None


def _read_clusters(path: Path) -> tuple[Strings, Clusters] | None:
    """None for a plain table of the truth, which may have a column `donor` too."""
    source = find_source(path)
    if source.holds_counts:
        if "clusters" not in source.companions:
            raise InputError(
                f"{source.name} holds allele counts, which are no truth. Give a genetic tool's result."
            )
        source = find_source(source.companions["clusters"])
    table = ToolTable(source.main)
    plain = any(map(table.has, ("truth", *CALL_COLUMNS))) and not is_souporcell(table)
    return None if plain or read_any_tool(table, source) is None else read_tool_result(source)


def _against_clusters(calls: "pd.Series[str]", name: str, barcodes: Strings, tool: Clusters) -> Evaluation:
    """Score the barcodes that both have, with each cluster under the name of the sample that it matches."""
    rows = find_cells(CellList(name, as_strings(calls.index)), CellList(tool.source, barcodes))
    shared, clusters = calls[rows >= 0], tool.calls[rows[rows >= 0]]
    samples, sizes = set(calls), np.bincount(clusters[clusters >= 0], minlength=len(tool.names))
    singlets = ~shared.isin(CLASSES).to_numpy()
    names = []
    for cluster, own_name in enumerate(tool.names):
        cells_by_sample = shared[singlets & (clusters == cluster)].value_counts()
        if tool.named[cluster] and own_name in samples:  # a person who is a sample
            names.append(own_name)
        elif cells_by_sample.max() > max(cells_by_sample.sum() / 2, MATCHING_SHARE * sizes[cluster]):
            names.append(str(cells_by_sample.idxmax()))  # so a sample may have several clusters
        elif sizes[cluster] < SPARE_SHARE * sizes.max():  # its few cells would count as much as a sample
            names.append("Negative")
        else:  # it is strewn over the samples, or mostly called Negative
            names.append(f"{own_name} (no sample)")
    # DOUBLET and NEGATIVE are -2 and -1, so they index the two classes at the end.
    truth = pd.Series(np.array([*names, *CLASSES], object)[clusters], shared.index)
    return replace(evaluate(calls, truth), clusters=dict(zip(tool.names, names, strict=True)))


def _read_groups(path: Path) -> dict[str, str]:
    table = read_table(path, ("group",))
    names, groups = table.column("tag", "sample", "call"), table.column("group")
    if names is None or groups is None:
        raise table.missing("tag,group")
    group_of: dict[str, str] = {}
    for name, group in zip(names, groups, strict=True):
        if not group or group_of.setdefault(name, group) != group:
            raise InputError(f"{path.name} must give {name!r} exactly one group.")
    return group_of


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _counts(cells: list[int]) -> list[str]:
    return [f"{count:,}" for count in cells]
