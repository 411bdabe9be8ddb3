"""AnnData and MuData, in a file or in memory.

Unlike the other formats, one object has many arrays that may hold the tags or the raw counts: `X`, `raw`,
layers, `obsm` and `obs`, in each modality. Each becomes a `Matrix`, and the caller chooses among them.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
    """One AnnData, whether it is in memory or in a file."""

    obs: pd.DataFrame
    var: pd.DataFrame
    x: Any  # None if it has none
    layers: Mapping[str, Any]
    raw: tuple[Any, pd.DataFrame] | None  # its array, and its own `var`
    obsm: Mapping[str, Any]
    reader: Callable[[Any, int, int], Reader]  # streams one of its arrays, given its cells and features


def matrices_of(data: Annotated, modalities: Mapping[str, Annotated], name: str, kind: str) -> list[Matrix]:
    """The arrays of an AnnData, or of a MuData and its modalities."""
    parts = {**modalities, "": data}
    matrices = []
    for modality, part in parts.items():
        prefix = f"{kind}, {modality}/" if modality else f"{kind}, "
        metadata = _metadata(part, parts.values())
        matrices += [replace(matrix, metadata=metadata) for matrix in _matrices(part, name, prefix, modality)]
    return matrices


def _metadata(part: Annotated, parts: Iterable[Annotated]) -> "dict[str, pd.Series[Any]]":
    """A modality's own `obs`, and any column that may name pools in that of another, or of the MuData."""
    of_others = {
        str(header): column.reindex(part.obs.index)
        for other in parts
        for header, column in other.obs.items()
        if other.obs.index.is_unique and vocabulary.may_name_pools(str(header))
    }
    return of_others | {str(header): column for header, column in part.obs.items()}


def _matrices(data: Annotated, name: str, prefix: str, modality: str) -> Iterator[Matrix]:
    """Every array that may hold tags. Where the same features have several, raw counts come first."""
    barcodes = as_strings(data.obs.index)

    def of_array(key: str, array: Any, features: pd.DataFrame) -> Matrix:
        return Matrix(
            name, prefix + key, features, barcodes, data.reader(array, len(barcodes), len(features))
        )

    def of_table(key: str, table: pd.DataFrame) -> Matrix:
        numeric = table.select_dtypes("number")
        columns = [as_numbers(column) for _, column in numeric.items()]
        return table_matrix(name, prefix + key, barcodes, list(as_strings(numeric.columns)), columns)

    features = _features(data.var, modality)
    counts_layers = [key for key in data.layers if _COUNT_LAYER.fullmatch(loose(key))]
    for key in counts_layers:
        yield of_array(f"layers/{key}", data.layers[key], features)
    if data.x is not None:
        yield of_array("X", data.x, features)
    if data.raw:
        yield of_array("raw", data.raw[0], _features(data.raw[1], modality))
    for key in filter(_LIKELY_COUNT_LAYER.search, data.layers):
        if key not in counts_layers:
            yield of_array(f"layers/{key}", data.layers[key], features)

    for key, value in data.obsm.items():
        if _DERIVED_KEY.search(key):
            continue
        if isinstance(value, pd.DataFrame):
            matrix = of_table(f"obsm/{key}", value)
            is_marked = _marks_hashtags(key, matrix.features["name"].tolist())
            is_derived = key.startswith("X_") and not is_marked  # scanpy's prefix for what it computes
            yield replace(matrix, features=matrix.features.assign(hashtag=is_marked), annotations=is_derived)
        elif _HASHTAG_KEY.search(key) and (width := _width_as_tags(value)):
            names = [f"{key}_{column + 1}" for column in range(width)]
            matrix = of_array(f"obsm/{key}", value, feature_table(names, names, hashtag=True))
            if matrix.scale() is Scale.RAW:
                yield matrix
    yield replace(of_table("obs", data.obs.filter(regex=_NOT_FROM_ANNOTATE)), annotations=True)


def _marks_hashtags(key: str, names: Sequence[str] | Strings) -> bool:
    """Whether a modality or obsm table is named for hashtags, and has no genes or proteins beside them."""
    if not _HASHTAG_KEY.search(key):
        return False
    others = [name for name in names if not vocabulary.is_hashtag(name)]
    return len(others) == len(names) or not any(map(vocabulary.is_protein_or_gene, others))


def _width_as_tags(array: Any) -> int:
    """The columns of an array in obsm if it could hold tags, and else 0."""
    # A sparse array in a file is a group, which has its shape as an attribute.
    shape: Sequence[int] = getattr(array, "shape", None) or getattr(array, "attrs", {}).get("shape", ())
    # MuData marks each modality's cells with booleans, in an obsm of the modality's name.
    is_membership = getattr(array, "dtype", None) == np.bool_
    return int(shape[1]) if len(shape) == 2 and shape[1] <= MAX_TAGS and not is_membership else 0


def _features(var: pd.DataFrame, modality: str) -> pd.DataFrame:
    """scanpy indexes `var` by name and gives the ids a column, or the other way round."""

    def column(*keys: str, default: Any) -> Any:
        """The first of these columns. A value that is missing, as after a concatenation, is the default."""
        values = next((as_strings(var[key]) for key in keys if key in var), "nan")
        return np.where(values == "nan", default, values)

    index = as_strings(var.index)
    id_keys = ("gene_ids", "gene_id", "id")
    names = index if var.columns.isin(id_keys).any() else column("gene_symbols", default=index)
    modality_type = GENE if _GENE_KEY.fullmatch(loose(modality)) else ""
    types = column("feature_types", "feature_type", default=np.full(len(var), modality_type, object))
    return feature_table(column(*id_keys, default=index), names, types, _marks_hashtags(modality, names))


def row_reader(array: Any, cells: int, features: int) -> Reader:
    """Stream any array of cells by features that can be sliced by rows: dense or sparse, stored or not."""

    def read(wanted: Mask, _sum_only: Mask) -> Iterator[Block]:
        entries_per_row = getattr(array, "nnz", cells * features) // max(cells, 1)
        step = max(BLOCK_ENTRIES // max(entries_per_row, 1), 1)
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


def matrices_in_memory(data: Any) -> list[Matrix]:
    """The arrays of an AnnData or MuData object."""
    if not hasattr(data, "mod"):
        return matrices_of(_annotated(data), {}, "AnnData", "AnnData")
    whole = Annotated(data.obs, data.var, None, {}, None, data.obsm, row_reader)
    return matrices_of(whole, {key: _annotated(mod) for key, mod in data.mod.items()}, "MuData", "MuData")


def _annotated(data: Any) -> Annotated:
    raw = None if data.raw is None else (data.raw.X, data.raw.var)
    layers = {key: data.layers[key] for key in data.layers if isinstance(key, str)}  # X may be the layer None
    return Annotated(data.obs, data.var, data.X, layers, raw, data.obsm, row_reader)
