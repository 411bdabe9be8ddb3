"""AnnData and MuData files. They are read with h5py alone, so that the genes stay on disk.

anndata's `read_elem` could decode the tables, but importing it adds a third to the run of a usual pool, and
it gives the bare codes of a categorical column in files from before anndata 0.7.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.inputs.files import damaged
from scdemultiplex.inputs.formats.anndata_arrays import Annotated, matrices_of, row_reader
from scdemultiplex.inputs.formats.hdf5 import check_size, interpreting, read_vector, sparse_reader
from scdemultiplex.inputs.limits import MAX_BARCODES, MAX_ENTRIES, MAX_FEATURES, MAX_VALUES, check_limit
from scdemultiplex.inputs.matrix import Block, Mask, Matrix, Reader
from scdemultiplex.inputs.packed_barcodes import decoded


def read_h5ad(file: h5py.File, name: str) -> list[Matrix]:
    """The arrays of an `.h5ad` or `.h5mu`."""
    modalities = {key: _annotated(group, name) for key, group in _members(file, "mod").items()}
    kind = "MuData file" if modalities else "AnnData file"
    return matrices_of(_annotated(file, name), modalities, name, kind)


def _annotated(group: h5py.Group, name: str) -> Annotated:
    """One AnnData: its tables are read, and its arrays are left in the file."""
    obs = read_frame(group["obs"], name, MAX_BARCODES, "barcodes")
    var = read_frame(group["var"], name, MAX_FEATURES, "features")
    raw = None
    for within in ("raw/", "raw."):  # the second before anndata 0.7
        if f"{within}X" in group:
            raw = group[f"{within}X"], read_frame(group[f"{within}var"], name, MAX_FEATURES, "features")
    obsm = {
        key: read_frame(node, name, len(obs), "barcodes") if "_index" in node.attrs else node
        for key, node in _members(group, "obsm").items()
    }
    if any(isinstance(value, pd.DataFrame) and len(value) != len(obs) for value in obsm.values()):
        raise damaged(name, "obsm does not fit obs")
    x = group.get("X")
    if x is not None and x.attrs.get("encoding-type") == "null":
        x = None
    return Annotated(obs, var, x, _members(group, "layers"), raw, obsm, partial(_reader, name))


def _members(group: h5py.Group, key: str) -> dict[str, Any]:
    node = group.get(key)
    return dict(node.items()) if isinstance(node, h5py.Group) else {}


def _reader(name: str, node: h5py.Group | h5py.Dataset, cells: int, features: int) -> Reader:
    """A sparse array is stored as a group, and a dense one as a dataset."""
    if isinstance(node, h5py.Group):
        layout = str(node.attrs.get("encoding-type", node.attrs.get("h5sparse_format")))
        return sparse_reader(node, name, features, cells, by_barcode="csc" not in layout)
    check_size(node, name, MAX_ENTRIES, "entries")
    if node.shape != (cells, features) or node.dtype.kind not in "iufb":
        raise damaged(name, f"{node.name} is not a number for each cell and feature")

    def read(wanted: Mask, sum_only: Mask) -> Iterator[Block]:
        with interpreting(name):
            yield from row_reader(node, cells, features)(wanted, sum_only)

    return read


def read_frame(node: h5py.Group | h5py.Dataset, name: str, limit: int, unit: str) -> pd.DataFrame:
    """An obs, var or obsm table of at most `limit` rows, in the layout of any version of anndata."""

    def vector(array: h5py.Dataset) -> NDArray[Any]:
        return _with_strings(read_vector(array, name, limit, unit))

    def categorical(codes: NDArray[Any], levels: h5py.Dataset) -> "pd.Categorical[Any]":
        check_size(levels, name, MAX_BARCODES, unit)
        return pd.Categorical.from_codes(codes, pd.Index(_with_strings(np.atleast_1d(levels))))

    def column(item: h5py.Group | h5py.Dataset) -> Any:
        if "categories" in item.attrs:  # anndata 0.7 refers to them
            return categorical(vector(item), node.file[item.attrs["categories"]])
        if isinstance(item, h5py.Dataset):
            return vector(item)
        if "codes" in item:  # under pandas 3, the categories are themselves values with a mask
            return categorical(vector(item["codes"]), item.get("categories/values", item["categories"]))
        return pd.Series(vector(item["values"])).mask(vector(item["mask"])).to_numpy()

    if isinstance(node, h5py.Dataset):  # before anndata 0.7: an array of records, with categories in uns
        records = read_vector(node, name, limit, unit)
        index, *keys = records.dtype.names or ()
        columns: dict[str, Any] = {}
        for key in keys:
            values, levels = _with_strings(records[key]), node.file.get(f"uns/{key}_categories")
            are_codes = levels is not None and values.dtype.kind == "i"
            columns[key] = categorical(values, levels) if are_codes else values
        return pd.DataFrame(columns, index=_with_strings(records[index]))
    labels = column(node[node.attrs["_index"]])
    order = decoded(np.atleast_1d(node.attrs.get("column-order", [])))
    check_limit(name, len(labels) * len(order), MAX_VALUES, "values in a table")
    return pd.DataFrame({key: column(node[key]) for key in order}, index=pd.Index(labels, dtype=object))


def _with_strings(values: NDArray[Any]) -> NDArray[Any]:
    """HDF5 gives text as bytes."""
    return decoded(values) if values.dtype.kind in "SO" else values
