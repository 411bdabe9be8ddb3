"""Write an `.h5ad` in parts, so that the counts need not fit in memory."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import anndata
import deflate
import numpy as np
import pandas as pd

from scdemultiplex.outputs.hdf5 import write_hdf5
from scdemultiplex.outputs.matrices import CHUNK_ENTRIES, COMPRESSION, Blocks, OutputMatrix, write_arrays

OLD_FORMAT_COLUMNS = 4000  # the most that a table can name in HDF5's default format
_PACKED = {"compression": "gzip", "compression_opts": COMPRESSION}


def write_h5ad(matrix: OutputMatrix, obs: pd.DataFrame, path: Path) -> None:
    """An AnnData with the `var` that scanpy gives a Cell Ranger matrix, and the counts in `X`."""
    var = pd.DataFrame(
        {
            "gene_ids": matrix.features["id"].to_numpy(dtype=object),
            "feature_types": pd.Categorical(matrix.features["feature_type"].to_numpy(dtype=object)),
        },
        index=anndata.utils.make_index_unique(pd.Index(matrix.features["name"].to_numpy(), dtype=object)),
    )

    def write(file: Any, blocks: Blocks) -> None:
        group = file.create_group("X")
        group.attrs.update(
            {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": (len(obs), len(var))}
        )
        # scipy wants both index arrays of one type.
        index_type = np.int32 if matrix.entries < 2**31 else np.int64
        pack = partial(deflate.zlib_compress, compresslevel=COMPRESSION)
        write_arrays(blocks, matrix.entries, group, index_type, pack)

    start_h5ad(path, var, obs)
    write_hdf5(path, write, matrix.blocks)


def start_h5ad(path: Path, var: pd.DataFrame, obs: pd.DataFrame | None = None) -> None:
    """A new file with no counts yet."""

    def start(file: Any, _: object) -> None:
        _write(file, "/", anndata.AnnData(obs=obs, var=var))
        for key in ("X", "raw"):  # stored as `null`, which anndata's own backed mode cannot open
            file.pop(key, None)

    write_hdf5(path, start)


def append_counts(path: Path, blocks: Blocks) -> None:
    """Add cells to `X`."""

    def append(file: Any, blocks: Blocks) -> None:
        for block in blocks:
            if "X" in file:
                anndata.io.sparse_dataset(file["X"]).append(block)
            else:
                _write(file, "X", block, indptr_dtype="int64", chunks=(CHUNK_ENTRIES,), shuffle=True)

    write_hdf5(path, append, blocks)


def describe_cells(path: Path, obs: pd.DataFrame, obsm: Mapping[str, pd.DataFrame]) -> None:
    """Give the file its `obs` and `obsm`, once it has all the counts."""

    def describe(file: Any, _: object) -> None:
        _write(file, "obs", obs)
        _write(file, "obsm", dict(obsm))

    wide = any(table.shape[1] > OLD_FORMAT_COLUMNS for table in obsm.values())
    write_hdf5(path, describe, libver=("v108", "v108") if wide else None)


def _write(file: Any, key: str, value: object, **storage: object) -> None:
    # Under pandas 3, text would be a `nullable-string-array`, which readers in R do not all know.
    with anndata.settings.override(allow_write_nullable_strings=False):
        anndata.io.write_elem(file, key, value, dataset_kwargs=_PACKED | storage)
