"""Open a file, compressed or not, and turn whatever is wrong with it into a message."""

import bz2
import io
import lzma
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from isal import igzip, isal_zlib

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.limits import MAX_TEXT_BYTES, check_limit

PIECE_BYTES = 1 << 23

FROM_ANNDATA = "Open it with anndata, save it with write_h5ad, and give that file"
FROM_SEURAT = (
    "In R, save the hashtag counts of a Seurat object x with "
    'write.csv(as.matrix(GetAssayData(x[["HTO"]], "counts")), "counts.csv"), or any other table with '
    "write.csv. To use its genes too, and to put the calls into it, follow 'From a Seurat object and back' "
    "in docs/recipes.md"
)
_READS = "not counts. Count the hashtag library first, with Cell Ranger or another counter"
# Files that users bring and that cannot be read here, by their first bytes once unpacked: what each is, and
# the way to its counts.
_FOREIGN_FORMATS = {
    rb"X\n\0\0\0|RD[ABX][23]\n|A\r?\n[23]\r?\n\d{6}\r?\n|\x0b\x0e\x0a[\x0c\xc1]": (
        f"an R file, which only R can read. {FROM_SEURAT}"
    ),
    rb"PK\x03\x04.{26}[^\0]{0,200}?(\.z(group|attrs|array)|zarr)": f"a zipped zarr store. {FROM_ANNDATA}",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or zip file. Save the table as 'CSV UTF-8', or unpack it",
    rb"PAR1\x15|ARROW1": "a Parquet or Arrow table. Save it as CSV",
    rb"BAM\x01": f"a BAM file of reads, {_READS}",
    rb"@[^\n]+\n[ACGTN]+\r?\n\+": f"a FASTQ file of reads, {_READS}",
    rb"\s*<(?i:!doctype html|html)": "a web page. If it stands for a download, download the file itself",
    rb"version https://git-lfs": "a Git LFS pointer, and not the data. Download the file itself",
}


def damaged(name: str, cause: object) -> InputError:
    return InputError(f"{name} is truncated or damaged ({cause}). Copy or download it again.")


@contextmanager
def reading(name: str, *of_damage: type[Exception]) -> Iterator[None]:
    """Report a failure to read as bad input. `of_damage` are what the format's library raises for damage."""
    try:
        yield
    except InputError:  # which is a ValueError too
        raise
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{name} is a folder. Give a file in it.") from None
    except PermissionError:
        raise InputError(f"{name} may not be read. Check its permissions.") from None
    except UnicodeDecodeError:
        raise not_text(name) from None
    except (OSError, EOFError, isal_zlib.error, lzma.LZMAError, *of_damage) as error:  # type: ignore[misc]
        raise damaged(name, shorten(error, 120)) from None


def not_text(name: str) -> InputError:
    return InputError(f"{name} is not UTF-8 text. If it is a table, save it as 'CSV UTF-8'.")


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[io.BufferedIOBase, io.BufferedReader]]:
    """A file's content, and the file itself. Downloads are often misnamed, so its first bytes decide."""
    with reading(path.name), path.open("rb") as file:
        start = file.peek(10)
        if start.startswith(b"\x1f\x8b"):
            yield igzip.IGzipFile(fileobj=file), file  # type: ignore[no-untyped-call]
        elif start.startswith(b"BZh") and start[4:10] == b"1AY&SY":
            yield bz2.BZ2File(file), file
        elif start.startswith(b"\xfd7zXZ\0"):
            yield lzma.LZMAFile(file), file  # noqa: SIM115  (closed with the file)
        else:
            yield file, file


def pieces(path: Path) -> Iterator[bytes]:
    """A file's content, piece by piece."""
    with unpacked(path) as (content, file):
        size = path.stat().st_size
        while piece := content.read(PIECE_BYTES):
            if size > PIECE_BYTES:
                progress.advance(f"Reading {path.name}", file.tell() / size)
            yield piece


def check_not_foreign(name: str, start: bytes) -> None:
    """Refuse a file that is of a known format that cannot be read, by naming that format."""
    for signature, what in _FOREIGN_FORMATS.items():
        if re.match(signature, start, re.DOTALL):
            raise InputError(f"{name} is {what}.")


def read_bytes(path: Path) -> bytes:
    """The whole content of a text file."""
    buffer = io.BytesIO()
    for piece in pieces(path):
        if not buffer.tell():
            check_not_foreign(path.name, piece)
        if b"\0" in piece:
            raise not_text(path.name)
        buffer.write(piece)
        check_limit(path.name, buffer.tell(), MAX_TEXT_BYTES, "bytes of text")
    return buffer.getvalue()


def read_lines(path: Path, limit: int, unit: str) -> list[str]:
    """The lines of a text file that are not empty."""
    data = read_bytes(path)
    check_limit(path.name, max(data.count(b"\n"), data.count(b"\r")), limit, unit)
    with reading(path.name):
        return list(filter(None, data.decode("utf-8-sig").replace("\r", "\n").split("\n")))
