"""Open whatever the user points at, by its content."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.workers import ONE_THREAD, Workers
from scdemultiplex.inputs.files import reading, unpacked
from scdemultiplex.inputs.foreign_files import FROM_ANNDATA
from scdemultiplex.inputs.formats import mtx
from scdemultiplex.inputs.formats.anndata_arrays import places_in_memory
from scdemultiplex.inputs.formats.counts_table import read_counts_table
from scdemultiplex.inputs.formats.run_folders import Found, find_matrix, is_unfiltered
from scdemultiplex.inputs.formats.run_records import records_of, with_records
from scdemultiplex.inputs.matrix import GENE, Matrix
from scdemultiplex.inputs.tables.columns import frame_matrix

_HDF5 = b"\x89HDF\r\n\x1a\n"


def display_name(path: Path) -> str:
    """The last part of a path, which for `.` is the folder's own name."""
    return Path(os.path.normpath(path.absolute())).name


def file_kind(path: Path) -> str:
    """One of folder, mtx, hdf5, tar and text."""
    with reading(str(path)):
        path.stat()
    if path.is_dir():
        if any((path / marker).exists() for marker in (".zgroup", ".zattrs", "zarr.json")):
            raise InputError(f"{display_name(path)} is a zarr store, which is not read. {FROM_ANNDATA}.")
        return "folder"
    if not path.is_file():
        return "text"  # a pipe can be read only once
    with unpacked(path) as (content, file):
        start, compressed = content.read(520), content is not file
    if _HDF5 in (start[:8], start[512:]):  # MuData puts a block of its own first
        if compressed:
            raise InputError(f"{path.name} is a compressed HDF5 file. Unpack it first.")
        return "hdf5"
    if start[257:262] == b"ustar":
        return "tar"
    return "mtx" if start.startswith(b"%%MatrixMarket") or mtx.is_matrix(path) else "text"


@contextmanager
def open_source(
    source: Any, unfiltered: bool = False, workers: Workers = ONE_THREAD
) -> Iterator[list[Matrix]]:
    """The places where a path or an object keeps counts: one, but for AnnData and MuData."""
    if isinstance(source, pd.DataFrame):
        yield [frame_matrix(source, "DataFrame")]
    elif hasattr(source, "obs"):
        yield places_in_memory(source)
    elif isinstance(source, str | os.PathLike):
        with ExitStack() as stack:
            yield _open_path(Path(source), unfiltered, stack, workers)
    else:
        raise InputError(
            f"The counts are a {type(source).__name__}. Give a path, a DataFrame, an AnnData or a MuData."
        )


@contextmanager
def open_matrix(source: Any, unfiltered: bool = False) -> Iterator[Matrix]:
    """Open an input's matrix of genes, or else its main matrix, as raw counts if it keeps them.

    In the folder of a run, that is the matrix that holds every called cell or, with `unfiltered`,
    the one of all droplets.
    """
    with open_source(source, unfiltered) as places:
        arrays = [place for place in places if not place.annotations] or places
        genes = [place for place in arrays if (place.features["type"] == GENE).any()]
        widest = max(len(place.features) for place in arrays)
        arrays = genes or [place for place in arrays if 100 * len(place.features) >= widest]
        yield next(filter(Matrix.starts_whole, arrays), arrays[0]) if len(arrays) > 1 else arrays[0]


def files_read(path: Path, unfiltered: bool = False) -> list[Path]:
    """The files that opening a folder or a file reads, by their names alone."""
    found = find_matrix(path, display_name(path), unfiltered).path if file_kind(path) == "folder" else path
    found = mtx.matrix_beside(found) or found
    lists = mtx.companions(found) if mtx.is_matrix(found) else ()
    return [found, *lists, *records_of(found).values()]


def _open_path(path: Path, unfiltered: bool, stack: ExitStack, workers: Workers) -> list[Matrix]:
    name, kind = display_name(path), file_kind(path)
    if kind == "tar":
        from scdemultiplex.inputs.formats.tar_archive import extracted

        path, kind = stack.enter_context(extracted(path)), "folder"
    if kind == "folder":
        with reading(name):
            found = find_matrix(path, name, unfiltered)
        inside = found.path.relative_to(path)
        shown = Path(name, inside.parent if mtx.is_matrix(inside) else inside).as_posix()
        named = f"{name}/{inside.as_posix()}" if len(inside.parts) < 2 else "/".join(inside.parts[-2:])
    else:
        found = Found(mtx.matrix_beside(path) or path)
        shown = named = found.path.name
        if mtx.is_matrix(found.path):
            named = f"{display_name(path.parent)}/{named}"
    places = _open_file(found.path, shown, unfiltered, stack, workers)
    if "read_count/" in named:
        places[0].remarks.warnings.append(
            f"{shown} holds CITE-seq-Count's reads, not its UMIs. Give the umi_count folder beside it."
        )
    places = [replace(place, unfiltered=is_unfiltered(named)) for place in places]
    return [with_records(place, found.path, named, found.needs_cells) for place in places]


def _open_file(path: Path, name: str, unfiltered: bool, stack: ExitStack, workers: Workers) -> list[Matrix]:
    kind = file_kind(path)
    if kind == "mtx":
        return [mtx.read_mtx(path, name)]
    if kind != "hdf5":
        return [read_counts_table(path, unfiltered, workers)]
    from scdemultiplex.inputs.formats import cellranger_h5, h5ad, hdf5

    file = stack.enter_context(hdf5.open_hdf5(path))
    with hdf5.interpreting(name):
        return h5ad.read_h5ad(file, name) if "obs" in file else [cellranger_h5.read_cellranger_h5(file, name)]
