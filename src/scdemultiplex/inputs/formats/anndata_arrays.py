"""AnnData and MuData, in a file or in memory: the places where they keep tags."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from scdemultiplex.inputs import vocabulary
from scdemultiplex.inputs.limits import MAX_TAGS
from scdemultiplex.inputs.matrix import (
    BLOCK_ENTRIES,
    GENE,
    Block,
    Mask,
    Matrix,
    Reader,
    Scale,
    Strings,
    feature_table,
    keep_features,
)
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.tables.columns import as_numbers, as_strings, table_matrix

# The numbers that `annotate` adds to obs are no tags, though with key="hto" they are named like them.
_NOT_FROM_ANNOTATE = r"(?<!_probability)(?<!_total_count)(?<!_rna_molecules)(?<!_sample_purity)$"
_HASHTAG_KEY = re.compile(r"hto|hash|cmo|multiplex|multi_?seq", re.IGNORECASE)
_DERIVED_KEY = re.compile(r"pca|umap|tsne", re.IGNORECASE)
_COUNT_LAYER = re.compile(r"(raw|umi)?(counts?|umis?)|raw")
_LIKELY_COUNT_LAYER = re.compile(r"count|raw|umi|orig", re.IGNORECASE)  # may be corrected, so tried last
_GENE_KEY = re.compile(r"(sc|sn|m)?rna(seq)?|gex|genes?(expr\w*)?|transcript\w+")


@dataclass(frozen=True)
class Annotated:
    """One AnnData. Its arrays are whatever `reader` takes."""

    obs: pd.DataFrame
    var: pd.DataFrame
    x: Any
    layers: Mapping[str, Any]
    raw: tuple[Any, pd.DataFrame] | None
    obsm: Mapping[str, Any]
    reader: Callable[[Any, int, int], Reader]  # array, cells, features


def places_of(data: Annotated, modalities: Mapping[str, Annotated], name: str, kind: str) -> list[Matrix]:
    """The places of an AnnData, or of a MuData and its modalities. Any obs may describe another's cells."""
    parts = [*modalities.items(), ("", data)]
    found = []
    for key, part in parts:
        cells = part.obs.index
        shared = [other.obs for _, other in parts if other is not part and other.obs.index.is_unique]
        metadata = {
            str(header): column.reindex(cells)
            for obs in shared
            for header, column in obs.items()
            if vocabulary.may_name_pools(str(header))
        }
        metadata |= {str(header): column for header, column in part.obs.items()}
        found += [replace(place, metadata=metadata) for place in _places(part, name, kind, key)]
    return found


def _places(data: Annotated, name: str, kind: str, modality: str) -> list[Matrix]:
    """Every place that may hold tags. Where the same features have several arrays, raw counts come first."""
    barcodes = as_strings(data.obs.index)
    prefix = f"{kind}, {modality}/" if modality else f"{kind}, "
    first = [key for key in data.layers if _COUNT_LAYER.fullmatch(loose(key))]
    last = [key for key in data.layers if key not in first and _LIKELY_COUNT_LAYER.search(key)]
    arrays = [(f"layers/{key}", data.layers[key], data.var) for key in first]
    arrays += [("X", data.x, data.var)] if data.x is not None else []
    arrays += [("raw", *data.raw)] if data.raw else []
    arrays += [(f"layers/{key}", data.layers[key], data.var) for key in last]
    found = [
        Matrix(
            name, prefix + key, _features(var, modality), barcodes, data.reader(x, len(barcodes), len(var))
        )
        for key, x, var in arrays
    ]
    for key, value in data.obsm.items():
        if _DERIVED_KEY.search(key):
            continue
        if isinstance(value, pd.DataFrame):
            matrix = _frame_place(value, name, f"{prefix}obsm/{key}", barcodes)
            marked = _marks(key, matrix.features["name"].tolist())
            features = matrix.features.assign(hashtag=marked)
            found.append(replace(matrix, features=features, annotations=key.startswith("X_") and not marked))
        elif _HASHTAG_KEY.search(key) and (width := _width(value)) and not _is_membership(value):
            names = [f"{key}_{column + 1}" for column in range(width)]
            read = data.reader(value, len(barcodes), width)
            matrix = Matrix(
                name, f"{prefix}obsm/{key}", feature_table(names, names, hashtag=True), barcodes, read
            )
            found += [matrix] if matrix.scale() is Scale.RAW else []
    obs = data.obs.filter(regex=_NOT_FROM_ANNOTATE)
    return [*found, replace(_frame_place(obs, name, f"{prefix}obs", barcodes), annotations=True)]


def _marks(key: str, names: Sequence[str] | Strings) -> bool:
    """Whether a modality or obsm table is named for hashtags, and has no genes or proteins beside them."""
    if not _HASHTAG_KEY.search(key):
        return False
    others = [name for name in names if not vocabulary.is_hashtag(name)]
    return len(others) == len(names) or not any(map(vocabulary.is_protein_or_gene, others))


def _width(array: Any) -> int:
    """The columns of an array, in memory or stored, if they are few enough to be tags."""
    shape: Sequence[int] = getattr(array, "shape", None) or getattr(array, "attrs", {}).get("shape", ())
    return int(shape[1]) if len(shape) == 2 and shape[1] <= MAX_TAGS else 0


def _is_membership(array: Any) -> bool:
    """MuData marks each modality's cells in an obsm of the modality's name."""
    return bool(getattr(array, "dtype", None) == np.bool_)


def _frame_place(frame: pd.DataFrame, name: str, kind: str, barcodes: Strings) -> Matrix:
    numeric = frame.select_dtypes("number")
    columns = [as_numbers(numeric.iloc[:, i]) for i in range(numeric.shape[1])]
    return table_matrix(name, kind, barcodes, list(as_strings(numeric.columns)), columns)


def _features(var: pd.DataFrame, modality: str) -> pd.DataFrame:
    def first_of(*keys: str) -> Any:
        return next((as_strings(var[key]) for key in keys if key in var), None)

    names = as_strings(var.index)
    ids, types = first_of("gene_ids", "gene_id", "id"), first_of("feature_types", "feature_type")
    if (symbols := first_of("gene_symbols")) is not None and ids is None:
        ids, names = names, symbols
    if types is None:
        types = np.full(len(names), GENE if _GENE_KEY.fullmatch(loose(modality)) else "", object)
    ids = names if ids is None else np.where(ids == "nan", names, ids)
    return feature_table(ids, names, np.where(types == "nan", "", types), _marks(modality, names))


def row_reader(array: Any, cells: int, features: int) -> Reader:
    """Stream any array of cells by features that can be sliced by rows: dense or sparse, stored or not."""

    def read(wanted: Mask, _roughly: Mask) -> Iterator[Block]:
        per_row = getattr(array, "nnz", cells * features) // max(cells, 1)
        step = max(BLOCK_ENTRIES // max(per_row, 1), 1)
        for start in range(0, cells, step):
            rows = array[start : start + step]
            if hasattr(rows, "tocoo"):
                rows = rows.tocoo()
                yield keep_features(Block(rows.col, rows.row + start, rows.data), wanted)
            else:
                values = np.asarray(rows)[:, wanted]
                row, column = np.nonzero(values)
                yield Block(np.flatnonzero(wanted)[column], row + start, values[row, column])

    return read


def places_in_memory(data: Any) -> list[Matrix]:
    """The places of an AnnData or MuData object."""
    if not hasattr(data, "mod"):
        return places_of(_view(data), {}, "AnnData", "AnnData")
    shared = Annotated(data.obs, data.var, None, {}, None, data.obsm, row_reader)
    return places_of(shared, {key: _view(mod) for key, mod in data.mod.items()}, "MuData", "MuData")


def _view(data: Any) -> Annotated:
    raw = None if data.raw is None else (data.raw.X, data.raw.var)
    layers = {key: data.layers[key] for key in data.layers if isinstance(key, str)}
    return Annotated(data.obs, data.var, data.X, layers, raw, data.obsm, row_reader)
