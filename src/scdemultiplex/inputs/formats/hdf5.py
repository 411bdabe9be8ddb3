"""Cell Ranger's HDF5 matrix, and what AnnData's files share with it.

That is: a file that stays within itself, sizes that are checked before anything is read, and a compressed
sparse matrix (`data`, `indices` and `indptr`) as a stream.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.files import FROM_ANNDATA, FROM_SEURAT, damaged, reading
from scdemultiplex.inputs.limits import MAX_BARCODES, MAX_ENTRIES, MAX_FEATURES, MAX_TEXT_BYTES, check_limit
from scdemultiplex.inputs.matrix import (
    BLOCK_ENTRIES,
    GENE,
    Block,
    Mask,
    Matrix,
    Reader,
    Strings,
    feature_table,
)
from scdemultiplex.inputs.packed_barcodes import decoded, pack

_BEST_COMPRESSION = 1100  # deflate cannot pass 1,032 to 1
_MAX_CHUNK_BYTES = 500_000_000  # a chunk is unpacked whole
# Other HDF5 files that users bring, by a member that only they have.
_OTHER_LAYOUTS = {
    "row_attrs": f"a loom file, which is not read. {FROM_ANNDATA}",
    "barcode_idx": "Cell Ranger's list of molecules. Give the filtered_feature_bc_matrix of the same run",
    "cell.names": f"an h5Seurat file. {FROM_SEURAT}",
}


def interpreting(name: str) -> AbstractContextManager[None]:
    """Report a missing or misshapen part, for which h5py has many exceptions, as bad input."""
    errors = LookupError, ValueError, TypeError, AttributeError, RuntimeError, OverflowError, zlib_ng.error
    return reading(name, *errors)  # type: ignore[arg-type]  # zlib-ng's stubs give its error the wrong type


def open_hdf5(path: Path, stack: ExitStack) -> h5py.File:
    """Open a file until `stack` closes."""
    file = stack.enter_context(h5py.File(path, "r", locking=False))
    _check_contained(file, path.name)
    return file


def _check_contained(file: h5py.File, name: str) -> None:
    """HDF5 can link to any other file on the machine, which an uploaded file must not get to read."""
    links: list[tuple[bytes, int]] = []
    file.id.links.visit(lambda path, link: links.append((path, link.type)), info=True)
    for path, kind in links:
        if kind == h5py.h5l.TYPE_HARD:
            node = file[path]
            is_outside = isinstance(node, h5py.Dataset) and (node.external or node.is_virtual)
        else:
            is_outside = kind != h5py.h5l.TYPE_SOFT
        if is_outside:
            raise InputError(
                f"{name} links to data in another file, at {shorten(path.decode(errors='replace'))}, "
                "and such links are not followed. Save a copy that holds all its data."
            )


def check_size(array: h5py.Dataset, name: str, limit: int, unit: str) -> None:
    check_limit(name, prod(array.shape), limit, unit)
    check_limit(name, prod(array.chunks or ()) * array.dtype.itemsize, _MAX_CHUNK_BYTES, "bytes in a chunk")


def read_vector(array: h5py.Dataset, name: str, limit: int, unit: str) -> NDArray[Any]:
    """A whole array of one dimension, with at most `limit` values."""
    check_size(array, name, limit, unit)
    check_limit(name, prod(array.shape) * array.dtype.itemsize, MAX_TEXT_BYTES, "bytes of names")
    if array.ndim != 1:
        raise damaged(name, f"{array.name} is not a list")
    return np.asarray(array[:])


def read_cellranger_h5(file: h5py.File, name: str) -> Matrix:
    """A matrix of any version of Cell Ranger. From version 9, it marks the hashtags."""
    for key, what in _OTHER_LAYOUTS.items():
        if key in file:
            raise InputError(f"{name} is {what}.")
    group = file["matrix"] if "matrix" in file else _genome_group(file, name)
    rows, columns = (int(size) for size in read_vector(group["shape"], name, 2, "dimensions"))
    check_limit(name, rows, MAX_FEATURES, "features")
    check_limit(name, columns, MAX_BARCODES, "barcodes")

    def column(key: str) -> Strings:
        return decoded(read_vector(group[key], name, MAX_FEATURES, "features"))

    if "features" in group:
        marked = "features/hashtag" in group and column("features/hashtag") == "True"
        ids, names, types = (column(f"features/{key}") for key in ("id", "name", "feature_type"))
        features = feature_table(ids, names, types, marked)
    else:
        features = feature_table(column("genes"), column("gene_names"), GENE)
    if (len(features), *group["barcodes"].shape) != (rows, columns):
        raise damaged(name, "its shape does not fit its barcodes and features")
    read = sparse_reader(group, name, rows, columns, by_barcode=True)
    barcodes = pack(read_vector(group["barcodes"], name, MAX_BARCODES, "barcodes"))
    on_chip = "OCM" in str(file.attrs.get("chemistry_description", ""))
    return Matrix(name, "Cell Ranger HDF5 matrix", features, barcodes, read, on_chip=on_chip)


def _genome_group(file: h5py.File, name: str) -> h5py.Group:
    """Cell Ranger 2 wrote a group for each genome."""
    groups = [node for node in file.values() if isinstance(node, h5py.Group) and "gene_names" in node]
    if len(groups) > 1:
        raise InputError(
            f"{name} is a Cell Ranger 2 matrix of several genomes. It holds only {GENE} features and no "
            "hashtags. Give the output of the tool that counted the hashtag library."
        )
    if not groups:
        raise InputError(
            f"{name} is an HDF5 file, but not a Cell Ranger matrix, AnnData or MuData. "
            "Give filtered_feature_bc_matrix.h5, an .h5ad or an .h5mu."
        )
    return groups[0]


def sparse_reader(group: h5py.Group, name: str, features: int, barcodes: int, by_barcode: bool) -> Reader:
    """Stream a compressed sparse matrix.

    Its `indptr` runs over the outer axis, which is the barcodes or else the features. `indices` gives each
    entry's position on the other, inner axis.
    """
    outer_size, inner_size = (barcodes, features) if by_barcode else (features, barcodes)
    data, indices = group["data"], group["indices"]
    for array in (data, indices):
        check_size(array, name, MAX_ENTRIES, "entries")
        if array.nbytes > _BEST_COMPRESSION * array.id.get_storage_size() + 10**6:
            raise damaged(name, f"{array.name} claims more values than it holds")
    indptr = read_vector(group["indptr"], name, MAX_BARCODES + 1, "barcodes").astype(np.int64)
    fits = len(indptr) == outer_size + 1 and indptr[0] == 0 and data.shape == indices.shape == (indptr[-1],)
    if not fits or (np.diff(indptr) < 0).any() or indices.dtype.kind not in "iu":
        raise damaged(name, "its counts do not fit its barcodes and features")
    if data.dtype.kind not in "iufb":
        raise damaged(name, "its counts are not numbers")
    total = len(data)
    chunk = indices.chunks[0] if indices.chunks else 1
    step = max(BLOCK_ENTRIES // chunk, 1) * chunk  # so that no chunk is unpacked twice
    inner_array, value_array = _LongArray(indices), _LongArray(data)

    def read(wanted: Mask, _sum_only: Mask) -> Iterator[Block]:
        for start in range(0, total, step):
            stop = min(start + step, total)
            with interpreting(name):
                inner, outer = inner_array.read(start, stop), _outer_indexes(indptr, start, stop)
                if inner.max() >= inner_size or inner.min() < 0:
                    raise damaged(name, "an entry lies outside the matrix")
                feature, barcode = (inner, outer) if by_barcode else (outer, inner)
                if wanted.all():
                    values = value_array.read(start, stop)
                else:
                    # Tags follow the genes, so a comparison rules out most entries faster than a look-up.
                    kept = np.flatnonzero(feature >= int(wanted.argmax()))
                    kept = kept[wanted[feature[kept]]]
                    feature, barcode = feature[kept], barcode[kept]
                    # Stored by feature, most blocks have no tag, and their counts need not be unpacked.
                    values = value_array.read(start, stop)[kept] if len(kept) else np.empty(0, data.dtype)
            if total > step:
                progress.advance(f"Reading {name}", stop / total)
            yield Block(feature.astype(np.int32, copy=False), barcode.astype(np.int32, copy=False), values)

    return read


def _outer_indexes(indptr: NDArray[np.int64], start: int, stop: int) -> NDArray[np.int32]:
    """The position on the outer axis of each entry from `start` to `stop`."""
    first, last = np.searchsorted(indptr, [start, stop - 1], side="right") - 1
    lengths = np.diff(indptr[first : last + 2].clip(start, stop))
    return np.repeat(np.arange(first, last + 1, dtype=np.int32), lengths)


class _LongArray:
    """Reads runs of an array, faster than the library where it is stored as Cell Ranger stores it.

    There, each chunk is shuffled into planes (all first bytes, then all second bytes) and deflated.
    zlib-ng inflates a chunk several times as fast as HDF5's zlib, and planes of zeros are not unshuffled.
    """

    def __init__(self, array: h5py.Dataset) -> None:
        self._array = array
        properties = array.id.get_create_plist()
        filters = [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]
        in_planes = filters == [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE]
        # A chunk that was never written has no bytes to read.
        self._is_fast = in_planes and array.id.get_num_chunks() * array.chunks[0] >= len(array)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        """The values from `start` to `stop`."""
        if not self._is_fast:
            return np.asarray(self._array[start:stop])
        size, parts = self._array.chunks[0], []
        for chunk_start in range(start - start % size, stop, size):
            within = slice(max(start - chunk_start, 0), stop - chunk_start)
            parts.append(self._unshuffled(self._planes(chunk_start)[:, within]))
        return np.concatenate(parts)

    def _planes(self, first: int) -> NDArray[np.uint8]:
        """The chunk that starts at `first`, shape (bytes of a value, values)."""
        array = self._array
        size, width = array.chunks[0], array.dtype.itemsize
        skipped_filters, packed = array.id.read_direct_chunk((first,))
        if skipped_filters:
            return np.asarray(array[first : first + size]).view(np.uint8).reshape(-1, width).T
        inflater = zlib_ng.decompressobj()
        plain = inflater.decompress(packed, size * width + 1)  # bounded, with room to reach the checksum
        if not inflater.eof:
            raise OSError(f"a chunk of {array.name} does not unpack")
        return np.frombuffer(plain, np.uint8).reshape(width, size)

    def _unshuffled(self, planes: NDArray[np.uint8]) -> NDArray[Any]:
        """The values of some planes. They are given as two bytes each if they fit, as most do."""
        if self._array.dtype.str in ("<i4", "<i8", "<u4", "<u8") and not planes[2:].max():
            values: NDArray[np.uint16] = planes[1].astype(np.uint16)
            values <<= 8
            values |= planes[0]
            return values
        return np.stack(list(planes), axis=1).view(self._array.dtype).ravel()  # type: ignore[no-any-return]
