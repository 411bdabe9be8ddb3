"""The files of a snapshot. They are announced first, and then sent one by one."""

import secrets
import shutil
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from scdemultiplex.core.errors import InputError
from scdemultiplex.web import selection
from scdemultiplex.web.selection import ChosenFile, Role


def place(role: Role) -> Path:
    """A field's folder, in the upload and in the download."""
    return Path("inputs", role)


@dataclass
class Upload:
    """The files of each field: all that were chosen, and those of them that will be read."""

    folder: Path
    limit_mb: int
    chosen: dict[Role, list[ChosenFile]] = field(default_factory=dict)
    needed: dict[Role, list[ChosenFile]] = field(default_factory=dict)
    kept: bool = False  # a run or a second page has it, so it stays when the first page changes its files

    def argument(self, role: Role) -> Path | None:
        """What the command is given for a field."""
        if role not in self.chosen:
            return None
        return self.folder / place(role) / selection.argument(role, self.chosen[role])

    def missing(self) -> list[tuple[Role, ChosenFile]]:
        """The files that are needed and have not arrived."""
        every = [(role, file) for role, files in self.needed.items() for file in files]
        return [(role, file) for role, file in every if not self._path(role, file).is_file()]

    def changed(self, role: Role, new: list[ChosenFile], folder: Path) -> "Upload":
        """Another upload, which expects these files or has that field empty, and shares the rest."""
        chosen = self.chosen | {role: selection.add_files(role, self.chosen.get(role, []), new)}
        chosen = {name: files for name, files in chosen.items() if files}
        needed = {
            name: selection.needed(name, files, name == "counts" and "cells" in chosen)
            for name, files in chosen.items()
        }
        if (size := sum(file.size for files in needed.values() for file in files)) > self.limit_mb * 1e6:
            raise InputError(
                f"The pool's files would hold {size / 1e6:,.1f} MB, and the limit is {self.limit_mb:,} MB. "
                "Start the server with a larger --max-upload, or use the command scdemultiplex run, "
                "which has no limit."
            )
        upload = Upload(folder, self.limit_mb, chosen, needed)
        for name, file in upload.missing():
            source, copy = self._path(name, file), upload._path(name, file)
            if source.is_file() and not (name == role and file in new):
                copy.parent.mkdir(parents=True, exist_ok=True)
                try:
                    copy.hardlink_to(source)
                except OSError:  # as on a disk formatted for Windows and Mac alike
                    shutil.copyfile(source, copy)
        return upload

    async def receive(self, role: Role, path: str, chunks: AsyncIterator[bytes]) -> None:
        """Store a file whole or not at all, and no more of it than was announced."""
        file = next((file for name, file in self.missing() if (name, file.path) == (role, path)), None)
        if file is None:
            raise InputError("This file was not expected. Choose it again.")
        target, size = self._path(role, file), 0
        partial = self.folder / f"{secrets.token_hex(8)}.part"
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            async with await anyio.open_file(partial, "wb") as stored:
                async for chunk in chunks:
                    if (size := size + len(chunk)) > file.size:
                        break
                    await stored.write(chunk)
            if size != file.size:
                raise InputError(f"'{file.path}' changed while it was sent. Choose it again.")
            partial.replace(target)
        except OSError:
            partial.unlink(missing_ok=True)
            async for _ in chunks:  # a browser shows no answer that comes while it still sends
                pass
            raise
        finally:
            partial.unlink(missing_ok=True)

    def _path(self, role: Role, file: ChosenFile) -> Path:
        return self.folder / place(role) / file.path
