"""One `.h5ad` of singlets, filled a sample at a time."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scdemultiplex.core.errors import InputError
from scdemultiplex.outputs.h5ad import append_counts, describe_cells, start_h5ad
from scdemultiplex.outputs.matrices import Blocks
from scdemultiplex.project.features import SortedFeatures


class SingletsFile:
    """The genes' counts go to the file at once. What else is known of the cells is held until the end."""

    def __init__(self, path: Path, var: pd.DataFrame) -> None:
        start_h5ad(path, var)
        self._path, self._gene_ids = path, var["gene_ids"]
        self._obs: list[pd.DataFrame] = []
        self._obsm: dict[str, list[pd.DataFrame]] = {}
        self._cells = 0

    def add(self, obs: pd.DataFrame, kinds: SortedFeatures, blocks: Blocks) -> None:
        places = pd.Index(self._gene_ids).get_indexer(kinds.genes.index)
        if (places < 0).any():
            raise InputError(
                "The matrices of one pool's samples have different genes. Split that pool again."
            )
        self._obs.append(obs)
        append_counts(self._path, (self._keep_genes(block, kinds, places) for block in blocks))

    def _keep_genes(self, block: Any, kinds: SortedFeatures, places: Any) -> "sparse.csr_matrix[np.int32]":
        """The block's genes, at their places in the project. Its tags and proteins are put aside."""
        rows = range(self._cells, self._cells + block.shape[0])
        self._cells = rows.stop
        for key, columns in kinds.beside.items():
            counts = block[:, columns.to_numpy()].toarray()
            small = counts.astype(np.min_scalar_type(counts.max()))
            self._obsm.setdefault(key, []).append(pd.DataFrame(small, rows, columns.index))
        own = block[:, kinds.genes.to_numpy()]
        shape = (len(rows), len(self._gene_ids))
        placed = sparse.csr_matrix((own.data, places[own.indices], own.indptr), shape=shape)
        placed.sort_indices()
        return placed

    def finish(self) -> None:
        obs = _joined_obs(self._obs)
        obsm = {key: _joined_counts(parts, obs.index) for key, parts in self._obsm.items()}
        describe_cells(self._path, obs, obsm)


def _joined_obs(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Text becomes categories. It is missing where it is empty, as is a column that a pool lacks."""
    obs = pd.concat(parts).rename_axis(None)
    for key in obs.select_dtypes(exclude="number").columns.drop("barcode"):
        texts = obs[key].astype(object).map(str, na_action="ignore")
        obs[key] = pd.Categorical(
            texts.mask(texts == ""), pd.Index(sorted(set(texts.dropna()) - {""}), dtype=object)
        )
    return obs


def _joined_counts(parts: list[pd.DataFrame], cells: "pd.Index[str]") -> pd.DataFrame:
    """As floats, so that a feature that a pool lacks can be missing there."""
    names = pd.Index(list(dict.fromkeys(name for part in parts for name in part)), dtype=object)
    counts = np.full((len(cells), len(names)), np.nan, np.float32)
    for part in parts:
        counts[np.ix_(np.asarray(part.index, np.intp), names.get_indexer(part.columns))] = part
    return pd.DataFrame(counts, cells, names, copy=False)
