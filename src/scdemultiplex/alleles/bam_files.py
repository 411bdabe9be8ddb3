"""Find a run's BAM files, and open them."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice, pairwise
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs.files import damaged, reading, unpacked

if TYPE_CHECKING:
    from pysam import AlignmentFile

READS_CHECKED_FOR_ORDER = 2000
# The first group that an outs folder has a file of holds all of its reads.
_LAYOUTS = (
    ("possorted_genome_bam.bam",),  # count
    ("gex_possorted_bam.bam",),  # Cell Ranger ARC
    (
        "per_sample_outs/*/count/sample_alignments.bam",  # multi, up to Cell Ranger 9
        "multi/count/unassigned_alignments.bam",
        "per_sample_outs/*/sample_alignments.bam",  # multi, from Cell Ranger 10
        "unassigned_alignments.bam",
    ),
)
_MATRIX_IN_OUTS = re.compile(
    r"(/multi|/per_sample_outs/[^/]+)?(/count)?/(sample_)?(raw_|filtered_)?feature_bc_matrix(\.h5|/[^/]+)?$"
)


def is_alignment_file(path: Path) -> bool:
    return path.suffix.lower() in (".bam", ".cram", ".sam")


def bams_of_run(path: Path) -> list[Path]:
    """Those of Cell Ranger's folder, or of the one in which a matrix still lies. There may be none."""
    folder = Path(_MATRIX_IN_OUTS.sub("", Path(os.path.normpath(path.absolute())).as_posix()) or "/")
    for outs in filter(Path.is_dir, (folder, folder / "outs")):
        for patterns in _LAYOUTS:
            if found := [bam for pattern in patterns for bam in sorted(outs.glob(pattern))]:
                return found
    return []


def find_bams(paths: Sequence[Path]) -> list[Path]:
    """The files themselves, each once. A folder stands for its run's files, or for its only one."""
    bams: dict[Path, Path] = {}
    for path in paths:
        found = (bams_of_run(path) or list(path.glob("[!.]*.bam"))) if path.is_dir() else [path]
        if not found or (len(found) > 1 and not bams_of_run(path)):
            raise InputError(
                f"{path} holds {'several BAM files' if found else 'no BAM file'}, and is no outs folder with "
                "Cell Ranger's. Give the BAM file itself. Cell Ranger 8 and later write one only if "
                "create-bam is true."
            )
        bams |= {bam.resolve(): bam for bam in found}
    return list(bams.values())


def short_name(path: Path) -> str:
    """All of multi's samples have files of one name, so those go with their sample's."""
    parts = path.parts
    return "/".join(parts[parts.index("per_sample_outs") + 1 :]) if "per_sample_outs" in parts else path.name


def find_index(path: Path) -> Path | None:
    """Beside the file or, if that is a link, beside its target."""
    names = (
        bam.with_name(stem + suffix)
        for bam in (path, path.resolve())
        for stem in (bam.name, bam.stem)
        for suffix in (".csi", ".bai")
    )
    return next(filter(Path.is_file, names), None)


def check_bam(path: Path) -> None:
    """Refuse a file whose reads cannot be fetched by position."""
    name = short_name(path)
    with reading(str(path)):
        path.stat()
    if not path.is_file():
        raise InputError(f"{name} is a pipe, but is read by position. Give the BAM file itself.")
    with unpacked(path) as (content, _):
        if content.read(4) != b"BAM\1":
            raise InputError(
                f"{name} is not a BAM file. If it is CRAM or SAM, make one of it with samtools view -b."
            )
    with open_bam(path) as bam, reading_bam(path):
        reads = islice(bam.fetch(until_eof=True), READS_CHECKED_FOR_ORDER)
        places = [(read.reference_id, read.reference_start) for read in reads if read.reference_id >= 0]
        if not bam.nreferences:
            raise InputError(f"{name} holds reads that were not aligned. Give the aligner's BAM file.")
        stated = re.search(r"\tSO:(queryname|unsorted)", str(bam.header)) and not find_index(path)
    if stated or any(first > second for first, second in pairwise(places)):
        raise InputError(f"{name} is not sorted by position. Run samtools sort on it, then samtools index.")
    if not find_index(path):
        raise InputError(
            f"{name} has no index. Put its {path.name}.bai beside it, or make one with samtools index."
        )


def import_pysam() -> ModuleType:
    try:
        import pysam
    except ModuleNotFoundError:
        raise InputError(
            "BAM files need pysam, which is not installed, and does not exist for Windows. There, "
            "count the alleles in WSL or on another machine, and give their folder to --genetics."
        ) from None
    pysam.set_verbosity(0)  # its complaints come back as errors, and are put into words here
    return pysam


@contextmanager
def open_bam(path: Path) -> Iterator["AlignmentFile"]:
    pysam, index = import_pysam(), find_index(path)
    with reading_bam(path):
        bam = pysam.AlignmentFile(
            str(path.absolute()), check_sq=False, index_filename=index and str(index.absolute())
        )
    try:
        yield bam
    finally:
        with suppress(OSError):  # it repeats an error of reading, in other words
            bam.close()


@contextmanager
def reading_bam(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError) as error:
        cause = (
            "its end is missing"
            if "EOF" in str(error)
            else "a part cannot be read, or its index is not its own"
        )
        raise damaged(short_name(path), cause) from None
