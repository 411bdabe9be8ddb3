"""The accuracy of --genetics, beside vireo alone and a rule that joins vireo's calls to the tags'."""

from pathlib import Path

import pandas as pd
from scipy.optimize import linear_sum_assignment
from timing.measure import table

from scdemultiplex import demultiplex
from scdemultiplex.core.errors import InputError
from scdemultiplex.evaluation import CLASSES, evaluate


def _named(clusters: pd.Series, names: pd.Series) -> pd.Series:
    """vireo's calls, with each cluster under the commonest sample's name among its cells."""
    singlets = ~names.isin(CLASSES) & clusters.str.startswith("donor")
    matches = pd.crosstab(clusters[singlets], names[singlets]).idxmax(axis=1).to_dict()
    return clusters.map(matches | {"doublet": "Doublet"}).fillna("Negative")


def _row(folder: Path) -> list[str]:
    truth = pd.read_csv(folder / "truth.csv.gz", index_col=0)["truth"]
    sheet = folder / "samples.csv" if (folder / "samples.csv").exists() else None
    of_vireo, of_alleles = (
        demultiplex(folder / "counts.csv.gz", samples=sheet, genetics=folder / source).calls.astype(str)
        for source in ("vireo", "cellsnp")
    )
    tags = of_alleles["tag_call"]
    clusters = pd.read_csv(folder / "vireo" / "donor_ids.tsv", sep="\t", index_col=0)["donor_id"][tags.index]
    rule = _named(clusters, tags).where(lambda calls: calls != "Negative", tags)
    ways = tags, _named(clusters, truth), rule, of_vireo["assignment"], of_alleles["assignment"]
    return [folder.name, *(f"{evaluate(calls, truth).f_score:.3f}".removeprefix("0") for calls in ways)]


def _untagged_row(folder: Path) -> list[str]:
    """Each donor names the one list that fits it best. Cells whose truth is `Any` are not scored."""
    truth = pd.read_csv(folder / "truth.csv.gz", index_col=0)["truth"].loc[lambda names: names != "Any"]
    ours = demultiplex(folder / "cellsnp").calls["assignment"].astype(str)
    scores = []
    for calls in (pd.read_csv(folder / "vireo.csv.gz", index_col=0)["call"][truth.index], ours[truth.index]):
        met = pd.crosstab(calls, truth).drop(index=list(CLASSES), columns=list(CLASSES), errors="ignore")
        lists, donors = linear_sum_assignment(met, maximize=True)
        named = calls.map(dict(zip(met.index[lists], met.columns[donors], strict=True))).fillna("Negative")
        scores.append(f"{evaluate(named, truth).f_score:.3f}".removeprefix("0"))
    return [folder.name, *scores]


def genetics(data: Path) -> None:
    """Each pool of `data` that has both allele counts in `cellsnp` and vireo's result on them in `vireo`."""
    rows = []
    for folder in sorted(path.parent for path in data.glob("*/vireo")):
        try:
            rows.append(_row(folder))
        except InputError:
            rows.append([folder.name, "", "", "", "refused", "refused"])
    header = ["Pool", "Tags", "vireo", "Rule", "Tags and vireo's result", "Tags and allele counts"]
    table("Mean F-score with genetics, on grafted pools", header, rows)
    if untagged := sorted(data.parent.glob("untagged/*/cellsnp")):
        rows = [_untagged_row(folder.parent) for folder in untagged]
        table("Mean F-score without tags, on real pools", ["Pool", "vireo", "scdemultiplex"], rows)
