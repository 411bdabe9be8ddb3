"""The records of a VCF file, plain or compressed, a piece at a time."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs.files import damaged, unpacked
from scdemultiplex.inputs.limits import MAX_LINE_BYTES

PIECE_VALUES = 2_000_000
_SITE_FIELDS = {0: "chrom", 1: "pos", 3: "ref", 4: "alt"}
_FORMAT_FIELD = 8  # the samples follow it


def sample_names(path: Path) -> list[str]:
    with unpacked(path) as (content, _):
        return _read_header(path.name, content)[_FORMAT_FIELD + 1 :]


def records(path: Path, with_samples: bool = False) -> Iterator[pd.DataFrame]:
    """Tables of `chrom`, `pos`, `ref` and `alt`; `with_samples`, also `format` and each sample by number."""
    with unpacked(path) as (content, file):
        header = _read_header(path.name, content)
        fields: dict[int, str | int] = {**_SITE_FIELDS}
        if with_samples:
            fields |= dict(enumerate(["format", *range(len(header) - _FORMAT_FIELD - 1)], _FORMAT_FIELD))
        try:
            for piece in pd.read_csv(
                content,
                sep="\t",
                header=None,
                usecols=list(fields),
                dtype=dict.fromkeys(fields, "object") | {1: "int64"},
                na_filter=False,
                quoting=csv.QUOTE_NONE,
                encoding_errors="replace",
                chunksize=PIECE_VALUES // len(fields),
            ):
                if path.is_file():
                    progress.advance(f"Reading {path.name}", file.tell() / path.stat().st_size)
                if not piece[1].between(0, np.iinfo(np.int32).max).all():
                    raise OverflowError
                yield piece.rename(columns=fields)
        except pd.errors.EmptyDataError:
            return
        except (ValueError, OverflowError):
            raise damaged(path.name, "a line lacks a position or a field, or has no tabs") from None


def _read_header(name: str, content: io.BufferedIOBase) -> list[str]:
    """The columns' names. `content` is left at the first record."""
    line = content.readline(MAX_LINE_BYTES).removeprefix(b"\xef\xbb\xbf")
    if line.startswith(b"BCF"):
        raise InputError(f"{name} is a BCF file. Make a VCF of it: bcftools view -Oz -o sites.vcf.gz")
    while line.startswith(b"##") or line.isspace():
        line = content.readline(MAX_LINE_BYTES)
    if not line.upper().startswith(b"#CHROM\t"):
        raise InputError(
            f"{name} is not a VCF file: it has no line of columns that starts with #CHROM and a tab. "
            "Check that it is the right file, and whole."
        )
    return line.decode(errors="replace").rstrip().split("\t")
