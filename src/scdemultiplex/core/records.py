"""What a results folder says of itself: which files are ours, and whether they are whole.

Reading takes no lock and writes nothing, so a read-only folder will do. `outputs/staging.py` is the writer.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from glob import escape
from pathlib import Path

from scdemultiplex.core.errors import InputError

DEFAULT_PREFIX = "pool"
SUMMARY_SUFFIX = ".summary.json"
CALLS_SUFFIX = ".calls.csv"
RECORD_VERSION = 1
RECORD_SUFFIX = ".scdemultiplex.json"
# A file of this name is in the folder from before the first file is replaced until after the last.
NOTICE_SUFFIX = ".INCOMPLETE.txt"
NOTICE = """\
These results are incomplete: the command that writes them has not finished, or was killed.
Do not use them. Run the command again, which also removes this file.
"""


@dataclass(frozen=True)
class Record:
    """The files that one command wrote, relative to their folder."""

    files: list[Path]
    made_from: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each result that it read

    def as_json(self) -> str:
        files = [file.as_posix() for file in self.files]
        return json.dumps({"version": RECORD_VERSION, "files": files, "made_from": self.made_from}, indent=2)


def record_file(name: str) -> Path:
    return Path(f".{name}{RECORD_SUFFIX}")


def scratch_prefix(name: str) -> str:
    """How the name of the folder starts in which a command prepares its files."""
    return f".{name}.scdemultiplex-partial-"


def scratch_folders(folder: Path, name: str) -> list[Path]:
    """Those of a running command, and any that killed ones left."""
    return list(folder.glob(f"{escape(scratch_prefix(name))}*"))


def record_names(folder: Path) -> list[str]:
    return sorted(path.name[1:].removesuffix(RECORD_SUFFIX) for path in folder.glob(f".*{RECORD_SUFFIX}"))


def read_record(folder: Path, name: str) -> Record | None:
    path = folder / record_file(name)
    try:
        stored = json.loads(path.read_bytes())
        files = [Path(file) for file in stored["files"]]
        made_from = dict(stored["made_from"]) if "made_from" in stored else _unstated_source(name)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}, the list of earlier results, is damaged. Choose another --outdir."
        ) from error
    # A rerun deletes the listed files, so an edited record must not lead outside the folder.
    inside = [file for file in files if not file.is_absolute() and ".." not in file.parts]
    return Record(inside, made_from)


def _unstated_source(name: str) -> dict[str, str]:
    """0.1.0 did not record which calls it split. They are taken for those of the same name."""
    return {f"{name.removesuffix('.split')}{CALLS_SUFFIX}": ""} if name.endswith(".split") else {}


def digests(paths: Iterable[Path]) -> dict[Path, str]:
    """The SHA-256 of each file. A pipe has none, as it can be read only once."""
    by_path = {}
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            by_path[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return by_path


def check_whole(path: Path) -> None:
    """Refuse a file of an incomplete result, or a folder that holds incomplete calls.

    The file need not exist, since it may be one of those that are missing. Links are followed.
    """
    for target in dict.fromkeys([path, path.resolve()]):
        # A result lists its files by their paths in its folder. A leading slash makes the whole name match.
        if target.is_dir():
            folder, ending = target, CALLS_SUFFIX
        else:
            folder, ending = target.parent, f"/{target.name}"
        for name, files in _incomplete(folder).items():
            if any(f"/{file}".endswith(ending) for file in files):
                raise InputError(
                    f"The results named {name!r} in {folder} are incomplete: the command that writes them "
                    "has not finished, or was killed. Wait for it, or run it again."
                )


def _incomplete(folder: Path) -> dict[str, list[str]]:
    """The files that each incomplete result in a folder has or should have, by its name."""
    incomplete = {}
    # 0.1.0 put up no notice. A kill left its scratch folder, and a record of files that are not all there.
    for name in record_names(folder):
        record = read_record(folder, name) if scratch_folders(folder, name) else None
        if record and not all((folder / file).exists() for file in record.files):
            incomplete[name] = [file.as_posix() for file in record.files]
    for notice in folder.glob(f"*{NOTICE_SUFFIX}"):
        with suppress(FileNotFoundError):  # its command has just finished
            incomplete[notice.name.removesuffix(NOTICE_SUFFIX)] = notice.read_text("utf-8").splitlines()
    return incomplete
