"""A run as one zip file, which is sent as it is made and so needs no room on the disk."""

import io
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from scdemultiplex import __version__
from scdemultiplex.core.genotypes import GENOTYPES_SUFFIX
from scdemultiplex.web.runs import Run
from scdemultiplex.web.uploads import Upload, place

PACKED = (".gz", ".bz2", ".h5", ".h5ad", ".h5mu")
SENT_BYTES = 1 << 20  # at a time


class _Pipe(io.RawIOBase):
    """Holds what was written until it is taken."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, piece: bytes, /) -> int:  # type: ignore[override]
        self.pieces.append(bytes(piece))
        return len(piece)

    def take(self) -> bytes:
        taken, self.pieces = self.pieces, []
        return b"".join(taken)


def _identifies_people(name: Path) -> bool:
    return name.is_relative_to(place("genetics")) or name.name.endswith(GENOTYPES_SUFFIX)


def zip_pieces(upload: Upload, run: Run, with_genotypes: bool) -> Iterator[bytes]:
    """The results, the inputs, the tables of choices, and the command that gives the results again."""
    every = {
        file.relative_to(folder): file
        for folder in (upload.folder, run.folder)
        for file in sorted(folder.rglob("*"))
        if file.is_file()
    }
    names = [name for name in every if with_genotypes or not _identifies_people(name)]
    script = f"# Run this here, with scdemultiplex {__version__}: again/ gets the same bytes as results/.\n"
    if len(names) < len(every):
        script += (
            f"# Genotypes identify people, and were left out. First put your own in {place('genetics')}/.\n"
        )
    pipe = _Pipe()
    with ZipFile(pipe, "w", ZIP_DEFLATED) as archive:
        archive.writestr("command.sh", f"{script}{run.command}\n")
        for name in names:
            archive.compresslevel = 0 if name.suffix in PACKED else 1
            with every[name].open("rb") as file, archive.open(name.as_posix(), "w", force_zip64=True) as copy:
                while piece := file.read(SENT_BYTES):
                    copy.write(piece)
                    yield pipe.take()
    yield pipe.take()
