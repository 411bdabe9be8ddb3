"""Sort a matrix's features into genes, tags and proteins, and join the pools' genes by id."""

from collections.abc import Iterable
from dataclasses import dataclass

import anndata
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import finding
from scdemultiplex.core.wording import join_with_and, shorten
from scdemultiplex.inputs.matrix import ANTIBODY, GENE, MULTIPLEXING, NOT_COUNTS
from scdemultiplex.project.stored_pool import StoredPool
from scdemultiplex.project.summary import ProjectFinding, in_pools

LEAST_SHARED = 0.5  # of the shorter list; with fewer, the ids are of another kind or species


@dataclass(frozen=True)
class SortedFeatures:
    """Each kind's places among a matrix's features."""

    genes: "pd.Series[int]"  # by id
    beside: dict[str, "pd.Series[int]"]  # `tags` and `proteins` if it has any, by name
    other_types: list[str]  # such as peaks or guides


def sort_features(features: pd.DataFrame, pool: StoredPool) -> SortedFeatures:
    types, used = features["type"], pool.summary["tags"]
    # An antibody may be named after its gene, so a gene counts as a tag by its id alone.
    tags = (
        (types == MULTIPLEXING)
        | features["id"].isin([tag["id"] for tag in used])
        | (features["name"].isin([tag["name"] for tag in used]) & (types != GENE))
    )
    kinds = {"tags": tags, "proteins": (types == ANTIBODY) & ~tags}
    genes = types.isin([GENE, ""]) & ~tags
    # HDF5 takes no slash in a column's name, as in HLA-A/B/C.
    names = features["name"].map(lambda name: name.replace("/", "_").lstrip("._") or "unnamed")
    return SortedFeatures(
        genes=_places(features["id"], genes),
        beside={key: _places(names, chosen) for key, chosen in kinds.items() if chosen.any()},
        other_types=sorted(set(types[~(genes | tags)]) - {ANTIBODY, NOT_COUNTS}),
    )


def _places(labels: "pd.Series[str]", chosen: "pd.Series[bool]") -> "pd.Series[int]":
    return pd.Series(np.flatnonzero(chosen), _distinct(labels[chosen].to_numpy(object)))


def _distinct(labels: NDArray[np.object_]) -> "pd.Index[str]":
    distinct: pd.Index[str] = anndata.utils.make_index_unique(pd.Index(labels, dtype=object))
    return distinct


def join_genes(
    tables: Iterable[tuple[StoredPool, pd.DataFrame]],
) -> tuple[pd.DataFrame, list[ProjectFinding]]:
    """The `var` of all the pools' genes, in the order in which they appear, and what the user should know."""
    names: pd.Series[str] = pd.Series([], dtype=object)
    in_every: pd.Index[str] | None = None
    sizes: dict[str, int] = {}
    left_out: dict[str, list[str]] = {}
    for pool, features in tables:
        kinds = sort_features(features, pool)
        ids = kinds.genes.index
        if not len(ids):
            raise InputError(
                f"The matrix of the pool '{shorten(pool.name)}' has no genes. Give its RNA matrix in an rna "
                "column for --pools, or split that one."
            )
        known = ids.isin(names.index)
        if known.sum() < LEAST_SHARED * min(len(ids), len(names)):
            raise InputError(
                f"The genes of the pool '{shorten(pool.name)}' cannot be joined with those of "
                f"{join_with_and(list(sizes), 3)}: only {known.sum():,} of its {len(ids):,} ids match. "
                f"Its ids look like '{shorten(ids[~known][0])}', theirs like '{shorten(names.index[0])}'. "
                "Count all pools against one reference, or combine them without --h5ad."
            )
        own = pd.Series(features["name"].to_numpy(object)[kinds.genes], ids)
        names = pd.concat([names, own[~known]])
        in_every = ids if in_every is None else in_every.intersection(ids)
        sizes[pool.name] = len(ids)
        if kinds.other_types:
            left_out[pool.name] = kinds.other_types
    var = pd.DataFrame(
        {
            "gene_ids": names.index.to_numpy(object),
            "feature_types": pd.Categorical([GENE] * len(names)),
            "in_every_pool": names.index.isin([] if in_every is None else in_every),
        },
        index=_distinct(names.to_numpy(object)),
    )
    findings = []
    if short := [name for name, size in sizes.items() if size < len(var)]:
        message = (
            f"The pools' lists of genes differ. Of {len(var):,} in all, "
            f"{int((~var['in_every_pool']).sum()):,} are missing from one or more of {join_with_and(short, 4)}, "
            "where the .h5ad counts them as 0."
        )
        advice = "Keep the genes that var marks as in_every_pool, or count all pools against one reference."
        findings.append(in_pools(short, finding("genes_differ", "warn", message, advice)))
    if left_out:
        types = sorted({kind for kinds in left_out.values() for kind in kinds})
        message = (
            f"The .h5ad holds genes, tags and proteins, but not the features of type {join_with_and(types)}."
        )
        advice = "Take those from the pools' own matrices."
        findings.append(in_pools(left_out, finding("features_left_out", "note", message, advice)))
    return var, findings
