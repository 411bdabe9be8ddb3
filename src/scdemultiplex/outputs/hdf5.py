"""Write an HDF5 file so that a full disk is an ordinary error.

HDF5 cannot recover from a write that fails while it closes something: it drops the data in silence, or
crashes the process. So it is never told of a failure, and the error is raised once the file is closed.
"""

import io
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

import h5py

Piece = TypeVar("Piece")


def write_hdf5(
    path: Path,
    write: Callable[[h5py.File, Iterator[Piece]], None],
    blocks: Iterable[Piece] = (),
    **options: object,
) -> None:
    """Call `write(file, blocks)` on a new or existing file. After a failure, the blocks end early."""
    mode = "r+" if path.exists() else "w"
    disk = _Disk(path, mode.replace("w", "w+"))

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


class _Disk(io.FileIO):
    """A file whose writes all succeed. From the first that does not, they are kept in memory."""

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
        target[read:] = bytes(len(target) - read)
        for at, data in self._unwritten:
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
