"""Write a count matrix as a Cell Ranger folder or `.h5`, a block at a time."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import deflate
import numpy as np
import pandas as pd
from isal.igzip import IGzipFile
from numpy.typing import NDArray
from scipy import sparse

from scdemultiplex.outputs import matrix_market
from scdemultiplex.outputs.background import consume_in_background

COMPRESSION = 1  # higher levels take much longer and save little
CELL_RANGER_LEVEL = 4  # zlib's, so that a simulated `.h5` takes as long to read as a real one
CHUNK_ENTRIES = 1 << 16

Blocks = Iterable["sparse.csr_matrix[np.int32]"]
Pack = Callable[[bytes], bytes | bytearray]  # gives a zlib stream, as HDF5's own filter would


@dataclass(frozen=True)
class OutputMatrix:
    """A barcodes x features matrix of whole numbers. `blocks` is read once, and need not fit in memory."""

    barcodes: Sequence[str]
    features: pd.DataFrame  # `id`, `name` and `feature_type`
    entries: int  # stored values in all blocks
    blocks: Blocks  # consecutive barcodes x all features


def write_folder(matrix: OutputMatrix, folder: Path) -> None:
    """Write `matrix.mtx.gz`, `barcodes.tsv.gz` and `features.tsv.gz` in a new folder."""
    folder.mkdir(parents=True)
    features = zip(
        *(matrix.features[column].tolist() for column in ("id", "name", "feature_type")), strict=True
    )
    for name, lines in (("barcodes", matrix.barcodes), ("features", map("\t".join, features))):
        text = "\n".join([*lines, ""]).encode()
        (folder / f"{name}.tsv.gz").write_bytes(deflate.gzip_compress(text, COMPRESSION))
    # isal is the fastest, but its bytes can differ between runs if a file's first letters recur soon after.
    # Those of this header never do, so it is used here alone.
    file: Any
    with IGzipFile(folder / "matrix.mtx.gz", "wb", COMPRESSION, mtime=0) as file:  # type: ignore[no-untyped-call]
        file.write(matrix_market.header(len(matrix.features), len(matrix.barcodes), matrix.entries))
        consume_in_background(file.write, matrix_market.lines(matrix.blocks))


def write_h5(matrix: OutputMatrix, path: Path) -> None:
    """Write the HDF5 layout of Cell Ranger 3 and later."""
    from scdemultiplex.outputs.hdf5 import write_hdf5

    def texts(values: Iterable[str]) -> Any:
        return np.array([value.encode() for value in values], dtype=bytes)

    def write(file: Any, blocks: Blocks) -> None:
        file.attrs.update(filetype="matrix", version=2)
        group = file.create_group("matrix")
        group.create_dataset("barcodes", data=texts(matrix.barcodes), compression="gzip")
        group["shape"] = np.array([len(matrix.features), len(matrix.barcodes)], dtype=np.int32)
        for column in ("id", "name", "feature_type"):
            group[f"features/{column}"] = texts(matrix.features[column])
        group["features/genome"] = texts([""] * len(matrix.features))
        group["features/_all_tag_keys"] = texts(["genome"])
        write_arrays(blocks, matrix.entries, group, np.int64, partial(zlib.compress, level=CELL_RANGER_LEVEL))

    path.unlink(missing_ok=True)
    write_hdf5(path, write, matrix.blocks)


def write_arrays(blocks: Blocks, entries: int, group: Any, index_type: type, pack: Pack) -> None:
    """The `data`, `indices` and `indptr` of a matrix whose number of entries is known."""
    data = _ChunkWriter(group, "data", np.int32, entries, pack)
    indices = _ChunkWriter(group, "indices", index_type, entries, pack)
    ends = [np.zeros(1, dtype=np.int64)]
    for block in blocks:
        data.add(block.data)
        indices.add(block.indices)
        ends.append(block.indptr[1:].astype(np.int64) + ends[-1][-1])
    group["indptr"] = np.concatenate(ends).astype(index_type)


class _ChunkWriter:
    """Fills a shuffled and deflated array from its start, past HDF5's slow filters."""

    def __init__(self, group: Any, name: str, kind: type, length: int, pack: Pack) -> None:
        self._array = group.create_dataset(
            name, (length,), kind, maxshape=(None,), chunks=(CHUNK_ENTRIES,), compression="gzip", shuffle=True
        )
        self._chunk: NDArray[Any] = np.zeros(CHUNK_ENTRIES, kind)
        self._length, self._written, self._pack = length, 0, pack

    def add(self, values: NDArray[Any]) -> None:
        while len(values):
            filled = self._written % CHUNK_ENTRIES
            part, values = np.split(values, [CHUNK_ENTRIES - filled])
            self._chunk[filled : filled + len(part)] = part
            first, self._written = self._written - filled, self._written + len(part)
            if self._written in (first + CHUNK_ENTRIES, self._length):
                shuffled = self._chunk.view(np.uint8).reshape(CHUNK_ENTRIES, -1).T.tobytes()
                self._array.id.write_direct_chunk((first,), self._pack(shuffled))
                self._chunk[:] = 0
