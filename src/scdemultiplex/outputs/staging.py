"""Replace earlier results as a whole or not at all, one command at a time.

A command writes its files into a scratch folder inside the output folder. Only when all are there does it
rename the old files away and the new ones into place, behind a notice that says the result is incomplete.
A hidden record beside the results lists the files that are ours. Nothing else is replaced or removed.
"""

import hashlib
import logging
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import SoftFileLease, Timeout

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.records import (
    NOTICE,
    NOTICE_SUFFIX,
    Record,
    digests,
    read_record,
    record_file,
    record_names,
    scratch_folders,
    scratch_prefix,
)
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.outputs.text_files import write_lines

# The lock of a command that was killed on another machine is taken over after this long.
LEASE_SECONDS = 60
SILENT_WAIT_SECONDS = 1

_log = logging.getLogger(__name__)

Rename = tuple[Path, Path]


@contextmanager
def staged(outdir: Path, name: str, made_from: Mapping[Path, str] | None = None) -> Iterator[Path]:
    """Give an empty folder. When the block ends well, its files replace the earlier ones of this name.

    `made_from` has the `digests` of the results that these are made from, taken before they were read. When
    a later command writes other content under such a file's name in `outdir`, it removes these too.
    """
    sources = dict(made_from or {})
    if outdir.exists() and not outdir.is_dir():
        raise InputError(f"{outdir} is a file. Give a folder as --outdir.")
    # Taking a lock over lengthens its file's name, for which a long prefix would leave no room.
    short_name = hashlib.sha256(name.casefold().encode()).hexdigest()[:16]
    with (
        _locked(outdir / f".scdemultiplex-{short_name}.lock"),
        tempfile.TemporaryDirectory(prefix=scratch_prefix(name), dir=outdir) as temporary,
    ):
        scratch = Path(temporary)
        for part in ("new", "old"):
            (scratch / part).mkdir()
        yield scratch / "new"
        # Commands of different names work side by side, and take turns only for these few renames.
        with _locked(outdir / ".scdemultiplex.lock"):
            _check_undisturbed(scratch, sources)
            _replace(outdir, name, scratch, {path.name: digest for path, digest in sources.items()})
            for left_by_a_killed_command in scratch_folders(outdir, name):
                if left_by_a_killed_command.name != scratch.name:
                    shutil.rmtree(left_by_a_killed_command, ignore_errors=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Wait for a lock that is a file, since on many clusters `flock` fails or holds for one machine only."""
    lock = SoftFileLease(path, lease_duration=LEASE_SECONDS)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(SILENT_WAIT_SECONDS)
    except Timeout:
        _log.warning("Waiting for another command that writes to %s. It holds %s.", path.parent, path.name)
        lock.acquire()
    except OSError as error:
        raise InputError(
            f"{path.parent} cannot be written to ({error.strerror}). Choose another --outdir."
        ) from error
    try:
        yield
    finally:
        lock.release()


def _check_undisturbed(scratch: Path, sources: dict[Path, str]) -> None:
    """Refuse to write if another command has replaced this one's results, or those that it read."""
    # A command that is suspended for long loses its lock, and the next one deletes its scratch folder.
    if not (scratch / "old").is_dir():
        raise InputError(f"Another command has replaced the results in {scratch.parent}, and they are kept.")
    current = digests(sources)
    if changed := [path.name for path, digest in sources.items() if current.get(path) != digest]:
        raise InputError(
            f"{abridged_list(changed)} changed while this command ran, so nothing was written. Run it again."
        )


def _replace(outdir: Path, name: str, scratch: Path, made_from: dict[str, str]) -> None:
    """Swap the files in `scratch/new` for the earlier ones, and remove the results made from those."""
    new = scratch / "new"
    record = Record(sorted(path.relative_to(new) for path in new.rglob("*") if path.is_file()), made_from)
    write_lines(new / record_file(name), [record.as_json()])
    earlier = read_record(outdir, name) or Record([])
    stale = _stale_results(outdir, name, new, earlier)
    stale_files = [file for each in stale.values() for file in each.files]

    renames = []
    for stale_name, stale_record in stale.items():
        renames += _plan_renames(outdir, stale_name, scratch, leaving=stale_record.files, arriving=[])
    renames += _plan_renames(outdir, name, scratch, earlier.files, [record_file(name), *record.files])
    try:
        _rename_all(renames)
    finally:
        files = [*earlier.files, *record.files, *stale_files]
        folders = {folder for file in files for folder in file.parents[:-1]}
        for folder in sorted(folders, reverse=True):  # inner ones first
            with suppress(OSError):  # a folder that still holds a file stays
                (outdir / folder).rmdir()
    if stale_files:
        removed = abridged_list(sorted({file.parts[0] for file in stale_files}))
        _log.warning("Removed, as they were made from the results that are now replaced: %s.", removed)


def _stale_results(outdir: Path, name: str, new: Path, earlier: Record) -> dict[str, Record]:
    """The folder's other results, by name, that were made from a file which now changes or goes.

    The matrices that `split` cut by the earlier calls are the usual case.
    """
    replaced = {path.name for path in new.iterdir()} | {file.as_posix() for file in earlier.files}
    stale = {}
    for other in record_names(outdir):
        with suppress(InputError):  # another command's damaged record is no reason to stop this one
            if other != name and (record := read_record(outdir, other)):
                sources = {new / file: sha for file, sha in record.made_from.items() if file in replaced}
                # A notice means that a command was killed while it removed that result, so finish the job.
                half_removed = sources and (outdir / (other + NOTICE_SUFFIX)).exists()
                if half_removed or digests(sources) != sources:
                    stale[other] = record
    return stale


def _plan_renames(
    outdir: Path, name: str, scratch: Path, leaving: Sequence[Path], arriving: Sequence[Path]
) -> list[Rename]:
    """The renames that replace a result or, with nothing `arriving`, remove it.

    The command may be killed between any two of them. The notice goes up first and comes down last, so the
    result is then whole, gone or marked as incomplete. The record leaves after the old files and arrives
    before the new ones, so a rerun still knows every file of ours.
    """
    notice = name + NOTICE_SUFFIX
    affected = sorted({file.as_posix() for file in (*leaving, *arriving)} - {record_file(name).name})
    write_lines(scratch / notice, [NOTICE, *affected])

    def move_out(files: Sequence[Path]) -> list[Rename]:
        return [(outdir / file, scratch / "old" / file) for file in files if (outdir / file).is_file()]

    notice_up = [] if (outdir / notice).exists() else [(scratch / notice, outdir / notice)]
    notice_down = [(outdir / notice, scratch / "old" / notice)]
    files_out, record_out = move_out(leaving), move_out([record_file(name)])
    if not arriving:
        return notice_up + files_out + notice_down + record_out
    files_in = [(scratch / "new" / file, outdir / file) for file in arriving]
    return notice_up + files_out + record_out + files_in + notice_down


def _rename_all(moves: Sequence[Rename]) -> None:
    """Do the renames in order. After any failure or interruption, undo those that were done."""
    begun: list[Rename] = []
    try:
        for source, target in moves:
            if target.exists() or target.is_symlink():
                raise InputError(
                    f"{target} is in the way, and is not on record as an earlier result. "
                    "Rename it, or choose another --outdir."
                )
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.rename(source)
        raise
