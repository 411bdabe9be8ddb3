"""Write a matrix as an `.h5ad` or as Cell Ranger's `.h5`, a block at a time.

So the counts need not fit in memory. Every `.h5ad` is written in three steps: `start_h5ad`, any number of
`append_counts`, and `finish_h5ad`.
"""

import io
import shutil
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.outputs.matrices import COMPRESSION, Blocks, OutputMatrix

CHUNK_ENTRIES = 1 << 16
CELL_RANGER_COMPRESSION = 4  # so that a simulated `.h5` takes as long to read as a real one
OLD_FORMAT_COLUMNS = 4000  # the most that a table can name in HDF5's default format
UNS_KEY = "scdemultiplex"


def var_table(features: pd.DataFrame) -> pd.DataFrame:
    """The `var` that scanpy gives a Cell Ranger matrix, from its `id`, `name` and `feature_type`."""
    columns = {
        "gene_ids": features["id"].to_numpy(object),
        "feature_types": features["feature_type"].to_numpy(),
    }
    return pd.DataFrame(columns, unique_labels(features["name"])).astype({"feature_types": "category"})


def unique_labels(labels: "pd.Series[str]") -> "pd.Index[str]":
    """The labels, with -1, -2 and so on after each repeat, as scanpy makes them."""
    from anndata.utils import make_index_unique  # anndata is slow to import, and an `.h5` needs none

    unique: pd.Index[str] = make_index_unique(pd.Index(labels.to_numpy(object), dtype=object))
    return unique


def start_h5ad(var: pd.DataFrame, verdict: Mapping[str, Any], path: Path, *more_paths: Path) -> None:
    """New files with these genes and the `verdict` of `verdict_uns`, but no cells yet.

    Only the first is written, since copying it is much quicker.
    """
    import anndata

    def start(file: h5py.File, _: Blocks) -> None:
        _write_element(file, "/", anndata.AnnData(var=var, uns={UNS_KEY: verdict}))
        for key in ("X", "raw"):  # stored as `null`, which anndata's own backed mode cannot open
            file.pop(key, None)
        counts = file.create_group("X")
        counts.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0"})
        _start_sparse(counts, np.int32, COMPRESSION)

    path.unlink(missing_ok=True)
    write_hdf5(path, start)
    for copy in more_paths:
        shutil.copyfile(path, copy)


def append_counts(path: Path, blocks: Blocks) -> None:
    """Add cells to `X`."""
    write_hdf5(path, lambda file, blocks: _append_rows(file["X"], blocks), blocks)


def finish_h5ad(path: Path, obs: pd.DataFrame, obsm: Mapping[str, pd.DataFrame]) -> None:
    """Describe the cells, once the file has all their counts."""

    def finish(file: h5py.File, _: Blocks) -> None:
        file["X"].attrs["shape"] = len(obs), len(file["var/_index"])
        _write_element(file, "obs", obs)
        _write_element(file, "obsm", obsm)

    is_wide = any(table.shape[1] > OLD_FORMAT_COLUMNS for table in obsm.values())
    write_hdf5(path, finish, libver=("v108", "v108") if is_wide else None)


def _write_element(file: h5py.File, key: str, value: Any) -> None:
    import anndata

    # Under pandas 3, text would be a `nullable-string-array`, which readers in R do not all know.
    with anndata.settings.override(allow_write_nullable_strings=False):
        packed = {"compression": "gzip", "compression_opts": COMPRESSION}
        anndata.io.write_elem(file, key, value, dataset_kwargs=packed)


def write_h5(matrix: OutputMatrix, path: Path) -> None:
    """Write the HDF5 layout of Cell Ranger 3 and later."""

    def write(file: h5py.File, blocks: Blocks) -> None:
        file.attrs.update(filetype="matrix", version=2)
        group = file.create_group("matrix")
        group.create_dataset("barcodes", data=np.char.encode(matrix.barcodes), compression="gzip")
        group["shape"] = np.array([len(matrix.features), len(matrix.barcodes)], dtype=np.int32)
        for name, texts in matrix.features.assign(genome="").items():
            group[f"features/{name}"] = np.char.encode(list(texts))
        group["features/_all_tag_keys"] = np.array([b"genome"])
        _start_sparse(group, np.int64, CELL_RANGER_COMPRESSION)
        _append_rows(group, blocks)

    path.unlink(missing_ok=True)
    write_hdf5(path, write, matrix.blocks)


def _start_sparse(group: h5py.Group, index_type: type, level: int) -> None:
    """The three arrays of a compressed sparse matrix with no rows."""
    _growing_array(group, "data", np.int32, level)
    _growing_array(group, "indices", index_type, level)
    _extend(_growing_array(group, "indptr", np.int64, level), np.zeros(1))


def _append_rows(group: h5py.Group, blocks: Blocks) -> None:
    data, indices, indptr = group["data"], group["indices"], group["indptr"]
    for block in blocks:
        block.sum_duplicates()  # which also sorts each row, as readers in R require
        if block.dtype.kind == "f" and data.dtype.kind != "f":
            # Corrected counts would be cut down to integers. The earlier rows move to an array of floats.
            integers = group.pop("data")
            data = _growing_array(group, "data", float, COMPRESSION)
            for start in range(0, len(integers), CHUNK_ENTRIES):
                _extend(data, integers[start : start + CHUNK_ENTRIES])
        _extend(indptr, block.indptr[1:] + np.int64(len(data)))
        _extend(data, block.data)
        _extend(indices, block.indices)


def _growing_array(group: h5py.Group, name: str, kind: type, level: int) -> h5py.Dataset:
    return group.create_dataset(
        name, (0,), kind, maxshape=(None,), chunks=(CHUNK_ENTRIES,), compression=level, shuffle=True
    )


def _extend(array: h5py.Dataset, values: NDArray[Any]) -> None:
    end = len(array)
    array.resize((end + len(values),))
    array[end:] = values


def write_hdf5(
    path: Path, write: Callable[[h5py.File, Iterator[Any]], None], blocks: Blocks = (), **options: object
) -> None:
    """Call `write(file, blocks)` on a new or existing file, so that a full disk is an ordinary error.

    HDF5 cannot recover from a write that fails while it closes something: it drops the data in silence, or
    crashes the process. So it is never told of a failure. The blocks just end early, and the error is raised
    once the file is closed.
    """
    mode = "r+" if path.exists() else "w"
    disk = _NeverFailingFile(path, mode.replace("w", "w+"))

    def work() -> None:
        with h5py.File(disk, mode, **options) as file:
            write(file, takewhile(lambda _: not disk.failure, blocks))

    # Ctrl-C is raised in the main thread alone, and so cannot break off one of HDF5's writes.
    with disk, ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(work).result()
        except BaseException as error:
            disk.failure = disk.failure or error
    if disk.failure:
        raise disk.failure


class _NeverFailingFile(io.FileIO):
    """A file whose writes all seem to succeed.

    From the first that fails, they are kept in memory, because HDF5 may read back what it wrote.
    """

    def __init__(self, path: Path, mode: str) -> None:
        super().__init__(path, mode)
        self.failure: BaseException | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, buffer: Any, /) -> int:
        start, data = self.tell(), memoryview(buffer)
        try:
            while not self.failure and (done := self.tell() - start) < len(data):
                super().write(data[done:])
        except OSError as error:
            self.failure = error
        if self.failure:
            self._unwritten.append((start, bytes(data)))
            self.seek(start + len(data))
        return len(data)

    def readinto(self, buffer: Any, /) -> int:
        start, target = self.tell(), memoryview(buffer)
        read = super().readinto(target) or 0
        target[read:] = bytes(len(target) - read)  # HDF5 expects zeros past the end of the file
        for at, data in self._unwritten:  # lay each over what the disk gave, where the two overlap
            first, end = max(start, at), min(start + len(target), at + len(data))
            if first < end:
                target[first - start : end - start] = data[first - at : end - at]
        return len(target)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
        return size or 0
