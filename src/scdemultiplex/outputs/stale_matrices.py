"""Find matrices that `split` wrote to a folder near the calls. A rerun removes only those in its own."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.records import digests, read_record, record_file


@contextmanager
def warning_of_stale_matrices(calls: Path, prefix: str) -> Iterator[None]:
    """If the block gives these calls other content, say which matrices were made from the old."""
    before = digests([calls])
    yield
    if before and digests([calls]) != before:
        for matrices in _made_from(calls, before[calls], prefix):
            logging.getLogger(__name__).warning(
                "Warning: %s was made from the calls that are now replaced. Split again, or delete it.",
                matrices,
            )


def _made_from(calls: Path, digest: str, prefix: str) -> list[Path]:
    """Looks in the folder above that of the calls, and in those beside and inside it."""
    own, name, found = calls.parent.resolve(), f"{prefix}.split", []
    pattern = escape(record_file(name).name)
    with suppress(OSError):  # the folders around may be closed to this user
        records = [*own.glob(f"*/{pattern}"), *own.parent.glob(pattern), *own.parent.glob(f"*/{pattern}")]
        for folder in sorted({record.parent for record in records} - {own}):
            with suppress(OSError, InputError):
                if (record := read_record(folder, name)) and record.made_from.get(calls.name) == digest:
                    found += [folder / f"{prefix}.matrices", folder / f"{prefix}.vdj"]
    return [matrices for matrices in found if matrices.is_dir()]
