"""Which of the files that a user has chosen will be read. Names decide, so that nothing else is sent."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import BaseModel, NonNegativeInt

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs import files_read, matrix_part
from scdemultiplex.inputs.genetics import genetics_files, is_genetics_file

Role = Literal["counts", "cells", "samples", "rna", "genetics", "initial_calls"]

TABLES = ("samples", "initial_calls")  # the fields that take one file
MATRIX_PARTS = {"matrix": "matrix.mtx", "barcodes": "barcodes.tsv", "features": "features.tsv"}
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
    """A field's files once `new` arrive. The missing parts of a set add up; anything else replaces."""
    if len(new) > MAX_FILES:
        raise InputError(f"That folder holds over {MAX_FILES:,} files. Choose the one in it that is meant.")
    if folder := folder_of(new):
        if role in TABLES:
            raise InputError(f"'{shorten(folder)}' is a folder. Choose the table in it.")
        if any(file.parts[0] != folder or len(file.parts) == 1 for file in new):
            raise InputError("Choose one folder, with no other file beside it.")
        if storable := [file for file in new if file.storable]:  # what is read has a plain name
            return storable
    if odd := next((file for file in new if not file.storable), None):
        raise InputError(
            f"'{shorten(odd.path)}' cannot be stored under that name. Give it a short, plain one."
        )
    if not folder and any(file.is_bam for file in new):
        raise InputError(NO_BAM)
    if len(new) > 1 and not _are_parts(role, new):
        raise InputError(
            f"These files are not parts of one input: {abridged_list(repr(file.path) for file in new)}. "
            "Put each in its own field, or choose their folder."
        )
    if not new or folder_of(held) or not _are_parts(role, held + new):
        return new
    return new if role == "genetics" and _is_another_result(held + new, new) else held + new


def _are_parts(role: Role, files: list[ChosenFile]) -> bool:
    """Whether each is a different part of a matrix, or of a genetic tool's result."""
    if role == "genetics":
        names = {re.sub(r"\.(gz|bz2)$", "", file.path.casefold()) for file in files}
        return sum(map(is_genetics_file, names)) == len(files)
    return role not in TABLES and len({matrix_part(file.path) for file in files} - {None}) == len(files)


def _is_another_result(joined: list[ChosenFile], new: list[ChosenFile]) -> bool:
    """Whether a genetic tool's files are whole by themselves, and the others are no part of them."""
    alone: list[ChosenFile] = []
    with suppress(InputError):
        alone = _read_among("genetics", new, False)
        return not set(alone) < set(_read_among("genetics", joined, False))
    return bool(alone)


def missing_parts(files: list[ChosenFile]) -> list[str]:
    """What some loose files of a matrix still lack."""
    held = {matrix_part(file.path) for file in files}
    lacking = [name for part, name in MATRIX_PARTS.items() if part not in held]
    return [] if folder_of(files) or None in held else lacking


def needed(role: Role, files: list[ChosenFile], unfiltered: bool) -> list[ChosenFile]:
    """Those that will be read. `unfiltered` is for a run's folder that comes with a cell list."""
    if folder_of(files):
        return _read_among(role, files, unfiltered)
    if role == "genetics" and len(files) > 1:
        with suppress(InputError):  # more may follow
            return _read_among(role, files, unfiltered)
    return files


def _read_among(role: Role, files: list[ChosenFile], unfiltered: bool) -> list[ChosenFile]:
    """Ask the readers themselves, about empty files of the same names."""
    with tempfile.TemporaryDirectory(prefix="scdemultiplex-") as temporary:
        paths = {Path(temporary, file.path): file for file in files if not file.is_bam}
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        folder = Path(temporary, folder_of(files) or "")
        try:
            read = genetics_files(folder) if role == "genetics" else files_read(folder, unfiltered)
        except InputError:
            if len(paths) < len(files) and (role == "genetics" or not paths):
                raise InputError(NO_BAM) from None
            raise
    return [paths[path] for path in read if path in paths]


def argument(role: Role, files: list[ChosenFile]) -> PurePosixPath:
    """The file or folder that the command is given, inside the field's own folder."""
    if folder := folder_of(files):
        return PurePosixPath(folder)
    if len(files) > 1 and role == "genetics":
        return PurePosixPath()
    return PurePosixPath(max(files, key=lambda file: matrix_part(file.path) == "matrix").path)
