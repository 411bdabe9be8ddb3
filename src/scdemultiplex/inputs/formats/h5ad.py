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
from scdemultiplex.inputs.formats.anndata_arrays import Annotated, places_of, row_reader
from scdemultiplex.inputs.formats.hdf5 import check_size, interpreting, read_vector, sparse_reader
from scdemultiplex.inputs.limits import MAX_BARCODES, MAX_ENTRIES, MAX_FEATURES, MAX_VALUES, check_limit
from scdemultiplex.inputs.matrix import Block, Mask, Matrix, Reader
from scdemultiplex.inputs.packed_barcodes import decoded


def read_h5ad(file: h5py.File, name: str) -> list[Matrix]:
    modalities = {key: _annotated(group, name) for key, group in _members(file, "mod").items()}
    return places_of(
        _annotated(file, name), modalities, name, "MuData file" if modalities else "AnnData file"
    )


def _annotated(group: h5py.Group, name: str) -> Annotated:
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
    if isinstance(node, h5py.Group):
        layout = str(node.attrs.get("encoding-type", node.attrs.get("h5sparse_format")))
        return sparse_reader(node, name, features, cells, by_barcode="csc" not in layout)
    check_size(node, name, MAX_ENTRIES, "entries")
    if node.shape != (cells, features) or node.dtype.kind not in "iufb":
        raise damaged(name, f"{node.name} is not a number for each cell and feature")

    def read(wanted: Mask, roughly: Mask) -> Iterator[Block]:
        with interpreting(name):
            yield from row_reader(node, cells, features)(wanted, roughly)

    return read


def read_frame(node: h5py.Group | h5py.Dataset, name: str, limit: int, unit: str) -> pd.DataFrame:
    """An obs, var or obsm table."""

    def vector(array: h5py.Dataset) -> NDArray[Any]:
        return _native(read_vector(array, name, limit, unit))

    def column(item: h5py.Group | h5py.Dataset) -> Any:
        if isinstance(item, h5py.Dataset):
            if "categories" not in item.attrs:
                return vector(item)
            codes, categories = item, node.file[item.attrs["categories"]]  # before anndata 0.8
        elif "codes" in item:
            codes, categories = item["codes"], item["categories"]
        else:
            return pd.Series(vector(item["values"])).mask(vector(item["mask"])).to_numpy()
        levels = categories["values"] if isinstance(categories, h5py.Group) else categories
        return pd.Categorical.from_codes(
            vector(codes), pd.Index(_native(read_vector(levels, name, MAX_BARCODES, unit)))
        )

    if isinstance(node, h5py.Dataset):  # before anndata 0.7
        records = read_vector(node, name, limit, unit)
        index, *keys = records.dtype.names or ()
        columns: dict[str, Any] = {key: _native(records[key]) for key in keys}
        for key in keys:
            if (levels := node.file.get(f"uns/{key}_categories")) is not None and columns[
                key
            ].dtype.kind == "i":
                check_size(levels, name, MAX_BARCODES, unit)
                columns[key] = pd.Categorical.from_codes(
                    columns[key], pd.Index(_native(np.atleast_1d(levels)))
                )
        return pd.DataFrame(columns, index=_native(records[index]))
    labels = column(node[node.attrs["_index"]])
    order = list(decoded(np.atleast_1d(node.attrs.get("column-order", []))))
    check_limit(name, len(labels) * len(order), MAX_VALUES, "values in a table")
    return pd.DataFrame({key: column(node[key]) for key in order}, index=pd.Index(labels, dtype=object))


def _native(values: NDArray[Any]) -> NDArray[Any]:
    return decoded(values) if values.dtype.kind in "SO" else values
