"""Sort a matrix's features into genes, tags and proteins, and join the pools' genes by id."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import finding
from scdemultiplex.core.wording import join_with_and, shorten
from scdemultiplex.inputs.matrix import ANTIBODY, GENE, MULTIPLEXING, UNTYPED
from scdemultiplex.outputs.hdf5 import unique_labels, var_table
from scdemultiplex.project.stored_pool import StoredPool
from scdemultiplex.project.summary import ProjectFinding, in_pools
from scdemultiplex.splitting.calls import hdf5_key

LEAST_SHARED = 0.5  # of the shorter list of genes; with fewer, the ids are of another kind or species


@dataclass(frozen=True)
class SortedFeatures:
    """A matrix's features by kind. Each table or series is indexed by their positions in the matrix."""

    genes: pd.DataFrame  # `name`, and a distinct `id`
    non_genes: dict[str, "pd.Series[str]"]  # the names of the `tags` and `proteins`, if it has any
    other_types: set[str]  # such as peaks or guides


def sort_features(features: pd.DataFrame, pool: StoredPool) -> SortedFeatures:
    """The tags are those that the pool's run used, and any that Cell Ranger took for multiplexing."""
    types, used = features["type"], pd.DataFrame(pool.summary["tags"], columns=["id", "name"])
    # An antibody may be named after its gene, so a gene counts as a tag by its id alone.
    is_tag = (
        (types == MULTIPLEXING)
        | features["id"].isin(used["id"])
        | (features["name"].isin(used["name"]) & (types != GENE))
    )
    rest = features[~is_tag]
    genes = rest[rest["type"].isin([GENE, *UNTYPED])]
    non_genes = {"tags": features[is_tag], "proteins": rest[rest["type"] == ANTIBODY]}
    return SortedFeatures(
        genes=genes[["name"]].assign(id=unique_labels(genes["id"])),
        non_genes={key: table["name"].map(hdf5_key) for key, table in non_genes.items() if len(table)},
        other_types=set(rest["type"]) - {GENE, ANTIBODY, *UNTYPED},
    )


class ProjectGenes:
    """The genes of all the pools, in the order in which they appear."""

    def __init__(self) -> None:
        self._genes = pd.DataFrame(columns=["name", "id"])
        self._in_every_pool: set[str] = set()
        self._sizes: dict[str, int] = {}  # each pool's number of genes
        self._other_types: dict[str, set[str]] = {}

    def add(self, pool: str, features: SortedFeatures) -> None:
        """Add a pool's genes, unless its ids are not of the same kind as those so far."""
        ids, known = features.genes["id"], self._genes["id"]
        is_known = ids.isin(known)
        if is_known.sum() < LEAST_SHARED * min(len(ids), len(known)):
            raise InputError(
                f"The genes of the pool '{shorten(pool)}' cannot be joined with those of "
                f"{join_with_and(list(self._sizes), 3)}: only {is_known.sum():,} of its {len(ids):,} ids "
                f"match. Its ids look like '{shorten(ids[~is_known].iloc[0])}', theirs like "
                f"'{shorten(known.iloc[0])}'. Count all pools against one reference, or combine them without "
                "--h5ad."
            )
        self._genes = pd.concat([self._genes, features.genes[~is_known]])
        self._in_every_pool = self._in_every_pool & set(ids) if self._sizes else set(ids)
        self._sizes[pool] = len(ids)
        if features.other_types:
            self._other_types[pool] = features.other_types

    def var(self) -> pd.DataFrame:
        var = var_table(self._genes.assign(feature_type=GENE))
        return var.assign(in_every_pool=var["gene_ids"].isin(self._in_every_pool))

    def findings(self) -> Iterator[ProjectFinding]:
        """What the joined file lacks."""
        total = len(self._genes)
        if short := [pool for pool, size in self._sizes.items() if size < total]:
            message = (
                f"The pools' lists of genes differ. Of {total:,} in all, "
                f"{total - len(self._in_every_pool):,} are missing from one or more of "
                f"{join_with_and(short, 4)}, where the .h5ad counts them as 0."
            )
            advice = (
                "Keep the genes that var marks as in_every_pool, or count all pools against one reference."
            )
            yield in_pools(short, finding("genes_differ", "warn", message, advice))
        if self._other_types:
            types = join_with_and(sorted(set().union(*self._other_types.values())))
            message = f"The .h5ad holds genes, tags and proteins, but not the features of type {types}."
            advice = "Take those from the pools' own matrices."
            yield in_pools(self._other_types, finding("features_left_out", "note", message, advice))
