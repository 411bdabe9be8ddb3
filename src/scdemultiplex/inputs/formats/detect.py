"""Open whatever the user points at: an object, a folder, an archive or a file, by its content.

A new format of counts gets a reader that returns a `Matrix`, and a line in `file_kind` and in `_open_file`.
"""

import os
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.core.workers import ONE_THREAD, Workers
from scdemultiplex.inputs.files import FROM_ANNDATA, PIECE_BYTES, reading, unpacked
from scdemultiplex.inputs.formats import mtx
from scdemultiplex.inputs.formats.anndata_arrays import matrices_in_memory
from scdemultiplex.inputs.formats.counts_table import read_counts_table
from scdemultiplex.inputs.formats.run_folders import find_matrix, is_unfiltered, records_of, with_records
from scdemultiplex.inputs.limits import MAX_ARCHIVE_BYTES, MAX_ARCHIVE_FILES, check_limit
from scdemultiplex.inputs.matrix import GENE, Matrix
from scdemultiplex.inputs.tables.columns import frame_matrix

_HDF5 = b"\x89HDF\r\n\x1a\n"
_MAX_TAR_HEADER_BYTES = 1_000_000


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
    """The matrices of a path or an object. Only AnnData and MuData have more than one."""
    if isinstance(source, pd.DataFrame):
        yield [frame_matrix(source, "DataFrame")]
    elif hasattr(source, "obs"):
        yield matrices_in_memory(source)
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
    with open_source(source, unfiltered) as matrices:
        yield least_processed(gene_arrays(matrices)) or matrices[0]


def gene_arrays(matrices: list[Matrix]) -> list[Matrix]:
    """The arrays that say they have genes or, if none does, those that are wide enough to.

    Beside an AnnData's genes, a table of tags or of components is at least a hundred times narrower.
    """
    arrays = [matrix for matrix in matrices if not matrix.annotations]
    widest = max((len(matrix.features) for matrix in arrays), default=0)
    typed = [matrix for matrix in arrays if (matrix.features["type"] == GENE).any()]
    return typed or [matrix for matrix in arrays if 100 * len(matrix.features) >= widest]


def least_processed(arrays: list[Matrix]) -> Matrix | None:
    """The first with raw counts, else the first with corrected ones, else the first."""
    if len(arrays) > 1:
        with suppress(InputError):  # damage is met again, and told, when the matrix is read
            return min(arrays, key=Matrix.scale)
    return next(iter(arrays), None)


def files_read(path: Path, unfiltered: bool = False) -> list[Path]:
    """The files that opening a folder or a file reads. None is opened: the web page asks before an upload."""
    file = find_matrix(path, display_name(path), unfiltered) if path.is_dir() else path
    file = mtx.matrix_beside(file) or file
    lists = mtx.companions(file) if mtx.is_matrix(file) else ()
    return [file, *lists, *records_of(file).values()]


def _open_path(path: Path, unfiltered: bool, stack: ExitStack, workers: Workers) -> list[Matrix]:
    """Open an archive, a folder, or a file. `stack` keeps open whatever the matrices are read from."""
    name = display_name(path)
    if file_kind(path) == "tar":
        path = _extract(path, Path(stack.enter_context(TemporaryDirectory(prefix="scdemultiplex-"))))
    # `user_path` is the file's path from the folder or archive that the user gave. Messages use `shown_name`.
    if path.is_dir():
        with reading(name):
            file = find_matrix(path, name, unfiltered)
        user_path = Path(name, file.relative_to(path))
        shown_name = (user_path.parent if mtx.is_matrix(user_path) else user_path).as_posix()
    else:
        file = mtx.matrix_beside(path) or path
        shown_name = file.name
        user_path = Path(display_name(path.parent), shown_name) if mtx.is_matrix(file) else Path(shown_name)
    # The last two parts of the path say what kind of matrix it is, as in raw_feature_bc_matrix/matrix.mtx.gz.
    path_end = "/".join(user_path.parts[-2:])
    # A raw matrix that we picked inside the user's folder stands in for the filtered one that it lacks.
    needs_cells = not unfiltered and is_unfiltered("/".join(user_path.parts[1:]))
    return [
        with_records(matrix, file, path_end, needs_cells)
        for matrix in _open_file(file, shown_name, unfiltered, stack, workers)
    ]


def _open_file(path: Path, name: str, unfiltered: bool, stack: ExitStack, workers: Workers) -> list[Matrix]:
    kind = file_kind(path)
    if kind == "mtx":
        return [mtx.read_mtx(path, name)]
    if kind != "hdf5":
        return [read_counts_table(path, unfiltered, workers)]
    from scdemultiplex.inputs.formats import h5ad, hdf5  # h5py is slow to import

    with hdf5.interpreting(name):
        file = hdf5.open_hdf5(path, stack)
        return h5ad.read_h5ad(file, name) if "obs" in file else [hdf5.read_cellranger_h5(file, name)]


class _Member(tarfile.TarInfo):
    """tarfile reads an extended header whole, however long it claims to be."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_Member":
        member = super().frombuf(buf, encoding, errors)
        if not member.isreg() and member.size > _MAX_TAR_HEADER_BYTES:
            raise tarfile.ReadError("a header is too long")
        return member


def _extract(path: Path, folder: Path) -> Path:
    """Unpack the plain files of a tar archive into an empty folder. Links and devices are left out."""
    size = 0
    with (
        reading(path.name, tarfile.TarError, ValueError, RecursionError),
        unpacked(path) as (content, file),
        tarfile.open(fileobj=content, mode="r|", tarinfo=_Member) as tar,
    ):
        for number, member in enumerate(tar, 1):
            size += member.size
            check_limit(path.name, number, MAX_ARCHIVE_FILES, "files in an archive")
            check_limit(path.name, size, MAX_ARCHIVE_BYTES, "unpacked bytes")
            inside = PurePosixPath(member.name)
            if inside.is_absolute() or ".." in inside.parts or "\\" in member.name:
                raise InputError(
                    f"{path.name} holds a path that leads outside the archive: {shorten(member.name)}. "
                    "Pack the matrix folder again, from its parent folder."
                )
            if member.isreg() and (source := tar.extractfile(member)):
                target = folder.joinpath(*inside.parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                if member.size > shutil.disk_usage(folder).free:
                    raise InputError(
                        f"There is no room to unpack {path.name}. Unpack it yourself, and give the folder."
                    )
                with target.open("wb") as copy:
                    shutil.copyfileobj(source, copy, PIECE_BYTES)
                if size > PIECE_BYTES:
                    progress.advance(f"Unpacking {path.name}", file.tell() / path.stat().st_size)
        content.read(PIECE_BYTES)  # past the padding to gzip's checksum
    return folder
