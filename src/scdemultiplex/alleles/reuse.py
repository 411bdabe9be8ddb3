"""Record what counts were made from, so that they are used again only for the very same input."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from scdemultiplex import __version__
from scdemultiplex.alleles.bam_files import find_index
from scdemultiplex.alleles.cellsnp_layout import Totals
from scdemultiplex.alleles.sites import Sites
from scdemultiplex.core.records import digests
from scdemultiplex.core.settings import Counting

RECORD_FILE = "counted_from.json"
BAM_PIECES = 256
PIECE_BYTES = 1 << 16


def describe_input(
    bams: Sequence[Path], sites: Sites, barcodes: Sequence[str], counting: Counting
) -> dict[str, Any]:
    """By content alone, so that a copy is the same input, and a new file under the old name is not."""
    return {
        "version": __version__,
        "bams": sorted(map(_bam_digest, bams)),
        "sites": sites.digest(),
        "cells": hashlib.sha256("\n".join(barcodes).encode()).hexdigest(),
        **asdict(counting),
    }


def _bam_digest(path: Path) -> str:
    """Of the size, pieces from all over the file, and the index, which has the place of every region's reads.

    A changed read changes the size of its compressed block, and so moves all that follows.
    """
    size, index = path.stat().st_size, find_index(path)
    digest = hashlib.sha256(f"{size} {index and digests([index])[index]}".encode())
    with path.open("rb") as file:
        for start in range(0, size, max(size // BAM_PIECES, PIECE_BYTES)):
            file.seek(start)
            digest.update(file.read(PIECE_BYTES))
    return digest.hexdigest()


def write_record(folder: Path, described: dict[str, Any], totals: Totals) -> None:
    files = {path.name: digest for path, digest in digests(sorted(folder.iterdir())).items()}
    record = {"input": described, "totals": totals, "files": files}
    (folder / RECORD_FILE).write_text(json.dumps(record, indent=2) + "\n", newline="\n")


def earlier_totals(folder: Path, described: dict[str, Any]) -> Totals | None:
    """Those of the counts in a folder, if they are of this input, whole and unchanged."""
    try:
        record = json.loads((folder / RECORD_FILE).read_bytes())
        files = {folder / name: digest for name, digest in record["files"].items()}
        totals: Totals = record["totals"]
        return totals if record["input"] == described and digests(files) == files else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
