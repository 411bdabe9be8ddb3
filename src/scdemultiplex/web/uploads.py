"""The files that a user gives to the page's fields: which of them will be read, and their copies on disk.

A browser first announces the names and sizes of the chosen files. Only those that a run will read are then
sent, because Cell Ranger's folder also holds gigabytes of other files.
"""

import re
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal, Self, cast

import anyio
from pydantic import BaseModel, NonNegativeInt

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs import files_read, matrix_part
from scdemultiplex.inputs.genetics.sources import (
    genetics_files,
    holds_allele_counts,
    is_genetics_file,
)

# The fields for files. `counts` gives a `Request` its `source`, and each other the option of its own name.
Role = Literal["counts", "cells", "samples", "rna", "genetics", "known_donors", "compare", "initial_calls"]

SINGLE_FILE_ROLES = ("samples", "known_donors", "compare", "initial_calls")
MATRIX_PARTS = {"matrix": "matrix.mtx", "barcodes": "barcodes.tsv", "features": "features.tsv"}
LISTED_ROOT = PurePosixPath("/chosen")  # where the readers are shown the files that are only announced
MAX_NAME_BYTES = 200
MAX_DEPTH = 20
MAX_FILES = 20_000  # in a chosen folder
NO_BAM = (
    "A BAM file is too large to copy, and is not used here. To have its genotypes help, run the command "
    "scdemultiplex count-alleles on it, and give --genetics the folder that it writes."
)


class ChosenFile(BaseModel, frozen=True):
    """What a page announces before it sends a file."""

    path: str  # its name, after those of its folders if a folder was chosen
    size: NonNegativeInt
    modified: float = 0  # tells another pool's file of the same name

    @property
    def parts(self) -> list[str]:
        return self.path.split("/")

    @property
    def is_bam(self) -> bool:
        return self.path.lower().endswith((".bam", ".cram"))

    @property
    def storable(self) -> bool:
        return len(self.parts) <= MAX_DEPTH and all(map(_is_plain, self.parts))


def _is_plain(name: str) -> bool:
    if not name.isprintable() or "\\" in name or len(name.encode()) > MAX_NAME_BYTES:
        return False
    return name not in ("", "..") and Path(name).name == name


def folder_of(files: list[ChosenFile]) -> str | None:
    """The name of the folder that was chosen, if one was."""
    return next((file.parts[0] for file in files if len(file.parts) > 1), None)


def add_files(role: Role, held: list[ChosenFile], new: list[ChosenFile]) -> list[ChosenFile]:
    """A field's files once `new` arrive. With no new files, the field is emptied.

    A folder, or a file that is a whole input, replaces what is held. Loose parts of one input add up, such as
    a matrix's three files chosen one by one, and a part that comes again replaces only its earlier copy.
    """
    if len(new) > MAX_FILES:
        raise InputError(
            f"That folder holds over {MAX_FILES:,} files. Choose only the one in it that is needed."
        )
    if folder := folder_of(new):
        if role in SINGLE_FILE_ROLES:
            raise InputError(f"'{shorten(folder)}' is a folder. Choose the file in it.")
        if not all(file.path.startswith(f"{folder}/") for file in new):
            raise InputError("Choose one folder, with no other file beside it.")
        # No reader wants a file with an odd name, so those are dropped. If all have one, it is refused below.
        if storable := [file for file in new if file.storable]:
            return storable
    _check_loose_files(role, new)
    all_are_parts = not folder_of(held) and all(_part(role, file) for file in held + new)
    if not new or not all_are_parts or (role == "genetics" and _is_another_result(held, new)):
        return new
    new_parts = {_part(role, file) for file in new}
    return [file for file in held if _part(role, file) not in new_parts] + new


def _check_loose_files(role: Role, files: list[ChosenFile]) -> None:
    """Files that are chosen together, without their folder, must each be another part of one input."""
    for file in files:
        if not file.storable:
            raise InputError(
                f"'{shorten(file.path)}' cannot be stored under that name. Give it a short, plain one."
            )
        if file.is_bam:
            raise InputError(NO_BAM)
    parts = {_part(role, file) for file in files} - {None}
    if len(files) > 1 and len(parts) < len(files):
        raise InputError(
            f"These files are not parts of one input: {abridged_list(repr(file.path) for file in files)}. "
            "Put each in its own field, or choose their folder."
        )


def _part(role: Role, file: ChosenFile) -> str | None:
    """Which part of a matrix, or of a genetic tool's result, a loose file is. None if it stands alone."""
    if role == "genetics":
        return re.sub(r"\.(gz|bz2)$", "", file.path.casefold()) if is_genetics_file(file.path) else None
    return None if role in SINGLE_FILE_ROLES else matrix_part(file.path)


def _is_another_result(held: list[ChosenFile], new: list[ChosenFile]) -> bool:
    """Whether new files of a genetic tool are of another run than the held ones, and so must not join them.

    They are if one differs from the held file of its kind, or if they are a whole result by themselves, to
    which the held files add nothing.
    """
    together = set(held + new)
    if together == set(held):  # the same files were chosen again
        return False
    if len({_part("genetics", file) for file in together}) < len(together):  # two files of one kind
        return True
    try:
        read_alone = _read_among("genetics", new)
    except InputError:  # they are no result alone, and so are further parts
        return False
    try:
        held_files_add_to_them = set(read_alone) < set(_read_among("genetics", held + new))
    except InputError:  # together they are two results
        return True
    return not held_files_add_to_them


def replaces_counts(before: list[ChosenFile], after: list[ChosenFile]) -> bool:
    """Whether the earlier counts are gone. Another list of barcodes or features only mends their matrix."""
    return any(
        matrix_part(file.parts[-1]) not in ("barcodes", "features") for file in set(before) - set(after)
    )


def missing_parts(files: list[ChosenFile]) -> list[str]:
    """What some loose files of a matrix still lack."""
    parts = {matrix_part(file.path) for file in files}
    if folder_of(files) or None in parts:
        return []
    return [name for part, name in MATRIX_PARTS.items() if part not in parts]


def needed(role: Role, files: list[ChosenFile], unfiltered: bool) -> list[ChosenFile]:
    """The files that will be read. `unfiltered` is for a run's folder that comes with a cell list."""
    if folder_of(files):
        return _read_among(role, files, unfiltered)
    if role == "genetics":
        with suppress(InputError):  # a table of any name, or parts of which more may follow
            return _read_among(role, files)
    return files


def _read_among(role: Role, files: list[ChosenFile], unfiltered: bool = False) -> list[ChosenFile]:
    """The readers choose their files by name, so they can be asked before any file is here."""
    folder = _listed_folder(files)
    try:
        read = genetics_files(folder) if _are_genetics(role, files) else files_read(folder, unfiltered)
    except InputError:
        if role == "genetics" and any(file.is_bam for file in files):
            raise InputError(NO_BAM) from None
        raise
    return [file for file in files if cast(Path, LISTED_ROOT / file.path) in read]


def _are_genetics(role: Role, files: list[ChosenFile]) -> bool:
    """Whether a field holds genetics. For a pool without tags, allele counts stand in for the tag counts."""
    if role != "counts":
        return role == "genetics"
    return holds_allele_counts(_listed_folder(files))


def _listed_folder(files: list[ChosenFile]) -> Path:
    """The folder of these files, which exists only as their names, and is searched as a real one is."""
    paths = {LISTED_ROOT / file.path for file in files}
    folders = {folder for path in paths for folder in path.parents}

    class ListedPath(PurePosixPath):
        def is_file(self) -> bool:
            return self in paths

        def is_dir(self) -> bool:
            return self in folders

        def exists(self) -> bool:
            return self in paths | folders

        def absolute(self) -> Self:
            return self

        def iterdir(self) -> list[Self]:
            return [self / path.name for path in paths | folders if path.parent == self]

    return cast(Path, ListedPath(LISTED_ROOT, folder_of(files) or ""))


def field_folder(role: Role) -> Path:
    """A field's folder, in the upload and in the download."""
    return Path("inputs", role)


@dataclass
class Upload:
    """The files of each field: all that were chosen, and those of them that will be read."""

    folder: Path
    limit_mb: int
    chosen: dict[Role, list[ChosenFile]] = field(default_factory=dict)
    needed: dict[Role, list[ChosenFile]] = field(default_factory=dict)
    is_another_pool: bool = False  # its counts took the place of another pool's
    shared: bool = False  # a run or a second tab uses it, so it stays when the first tab changes its files
    removed: bool = False

    def argument(self, role: Role) -> Path | None:
        """The file or folder that the command is given for a field."""
        if not (files := self.chosen.get(role)):
            return None
        if folder_of(files) or (role == "genetics" and len(files) > 1):
            return self.folder / field_folder(role) / (folder_of(files) or "")
        # The command is given a matrix's .mtx file, and finds the other two beside it.
        return self._path(role, max(files, key=lambda file: matrix_part(file.path) == "matrix"))

    @property
    def genetic_roles(self) -> list[Role]:
        """The filled fields whose files can identify people."""
        return [
            role
            for role, files in self.chosen.items()
            if role == "known_donors" or _are_genetics(role, files)
        ]

    def remove(self) -> None:
        self.removed = True
        shutil.rmtree(self.folder, ignore_errors=True)  # it is not there if no file came

    def missing(self) -> list[tuple[Role, ChosenFile]]:
        """The files that are needed and have not arrived."""
        every = [(role, file) for role, files in self.needed.items() for file in files]
        return [(role, file) for role, file in every if not self._path(role, file).is_file()]

    def changed(self, role: Role, new: list[ChosenFile], folder: Path) -> "Upload":
        """Another upload in `folder`, which expects `new` in a field, or has that field empty.

        It shares the files of the other fields, unless the counts were replaced: those files describe the
        earlier pool, and its samples table would give the new one wrong names.
        """
        before = self.chosen.get(role, [])
        after = add_files(role, before, new)
        is_another_pool = role == "counts" and replaces_counts(before, after)
        chosen = {role: after} if is_another_pool else self.chosen | {role: after}
        chosen = {name: files for name, files in chosen.items() if files}
        to_read = {
            name: needed(name, files, name == "counts" and "cells" in chosen)
            for name, files in chosen.items()
        }
        if (size := sum(file.size for files in to_read.values() for file in files)) > self.limit_mb * 1e6:
            raise InputError(
                f"The pool's files would hold {size / 1e6:,.1f} MB, and the limit is {self.limit_mb:,} MB. "
                "Start the server with a larger --max-upload, or use the command scdemultiplex run, "
                "which has no limit."
            )
        upload = Upload(folder, self.limit_mb, chosen, to_read, is_another_pool)
        for name, file in upload.missing():
            source, copy = self._path(name, file), upload._path(name, file)
            chosen_again = name == role and file in new  # it may have been corrected under the same name
            if source.is_file() and not chosen_again:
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
            async for _ in chunks:  # a browser shows no answer that comes while it still sends
                pass
            raise
        finally:
            partial.unlink(missing_ok=True)

    def _path(self, role: Role, file: ChosenFile) -> Path:
        return self.folder / field_folder(role) / file.path
