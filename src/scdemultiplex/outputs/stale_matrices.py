"""Warn of matrices that `split` made from calls that a rerun has now replaced.

A rerun removes such matrices only from its own folder. Those that were split into another folder nearby are
the user's to delete, but must not pass for current ones.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.records import digests, read_record

_log = logging.getLogger(__name__)


@contextmanager
def warning_of_stale_matrices(calls: Path, prefix: str) -> Iterator[None]:
    """If the block gives these calls other content, say which matrices were made from the old."""
    before = digests([calls])
    yield
    if before and digests([calls]) != before:
        for folder in _folders_split_from(calls, before[calls], f"{prefix}.split"):
            for stale in filter(Path.is_dir, [folder / f"{prefix}.matrices", folder / f"{prefix}.vdj"]):
                _log.warning(
                    "Warning: %s was made from the calls that are now replaced. Split again, or delete it.",
                    stale,
                )


def _folders_split_from(calls: Path, digest: str, record_name: str) -> Iterator[Path]:
    """The folders above, beside and inside that of the calls whose record names the calls' old digest."""
    own = calls.parent.resolve()
    with suppress(OSError):  # the folders around may be closed to this user
        for folder in sorted({own.parent, *own.parent.iterdir(), *own.iterdir()} - {own}):
            with suppress(OSError, InputError):  # it is no folder, or its record is unreadable
                record = read_record(folder, record_name)
                if record and record.made_from.get(calls.name) == digest:
                    yield folder
