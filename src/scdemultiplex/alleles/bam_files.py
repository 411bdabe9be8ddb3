"""Find a run's BAM files, check that they can be read by position, and open them."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs.files import damaged, reading, unpacked

if TYPE_CHECKING:
    from pysam import AlignmentFile

# Where Cell Ranger keeps the reads. The first group that an outs folder has a file of holds all of them.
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
# The part of a matrix's path that lies below the outs folder.
_MATRIX_IN_OUTS = re.compile(
    r"(/multi|/per_sample_outs/[^/]+)?(/count)?/(sample_)?(raw_|filtered_)?feature_bc_matrix(\.h5|/[^/]+)?$"
)
BAM_ONLY_ON_REQUEST = "Cell Ranger 8 and later write one only if create-bam is true."


def bams_of_run(path: Path) -> list[Path]:
    """The BAM files, if any, of Cell Ranger's folder or of the one in which a matrix still lies."""
    # Links are not followed: the BAM file is looked for beside the path as it was given.
    absolute = Path(os.path.normpath(path.absolute())).as_posix()
    folder = Path(_MATRIX_IN_OUTS.sub("", absolute) or "/")
    for outs in filter(Path.is_dir, (folder, folder / "outs")):
        for patterns in _LAYOUTS:
            if bams := [bam for pattern in patterns for bam in sorted(outs.glob(pattern))]:
                return bams
    return []


def find_bams(paths: Sequence[Path]) -> list[Path]:
    """The files themselves, each once. A folder stands for its run's files."""
    distinct: dict[Path, Path] = {}
    for path in paths:
        if not (bams := bams_of_run(path) if path.is_dir() else [path]):
            raise InputError(
                f"{path} is no outs folder with Cell Ranger's BAM files. Give the BAM file itself. "
                f"{BAM_ONLY_ON_REQUEST}"
            )
        distinct |= {bam.resolve(): bam for bam in bams}
    return list(distinct.values())


def short_name(path: Path) -> str:
    """For messages. The files of multi's samples all have one name, so they get their sample's too."""
    return path.as_posix().rpartition("per_sample_outs/")[2] if "per_sample_outs" in path.parts else path.name


def find_index(path: Path) -> Path | None:
    """Beside the file or, if that is a link, beside its target."""
    candidates = (
        bam.with_name(stem + suffix)
        for bam in (path, path.resolve())
        for stem in (bam.name, bam.stem)
        for suffix in (".csi", ".bai")
    )
    return next(filter(Path.is_file, candidates), None)


def check_bam(path: Path) -> None:
    """Refuse a file whose reads cannot all be fetched by position."""
    name, index = short_name(path), find_index(path)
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
        if not bam.nreferences:
            raise InputError(f"{name} holds reads that were not aligned. Give the aligner's BAM file.")
        if not index:
            raise InputError(
                f"{name} has no index. Put its {path.name}.bai beside it, or make one with samtools index. "
                "If it is not sorted by position, run samtools sort first."
            )
        if not _index_reaches_the_end(bam):
            raise InputError(
                f"{index.name} is not the index of all of {name}: it was made for another version of the "
                "file, or before that was whole. Delete it, and make a new one with samtools index."
            )


def _index_reaches_the_end(bam: "AlignmentFile") -> bool:
    """Whether the aligned reads end where the index says. Only unaligned ones may follow them.

    Fetching the contig `*` jumps to that offset. If the index is another file's, the offset lies, as a rule,
    in the middle of a compressed block, where nothing can be read.
    """
    try:
        return all(read.reference_id < 0 for read in islice(bam.fetch("*"), 1))
    except (OSError, ValueError):
        return False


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
    # The paths are absolute, so that htslib takes none of them for a web address or for standard input.
    with reading_bam(path):
        bam = pysam.AlignmentFile(
            str(path.absolute()), check_sq=False, index_filename=index and str(index.absolute())
        )
    try:
        yield bam
    finally:
        with suppress(OSError):  # after an error in reading, closing raises it again in other words
            bam.close()


@contextmanager
def reading_bam(path: Path) -> Iterator[None]:
    """Report pysam's errors as damage to the file that they are about."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError) as error:
        if "EOF" in str(error):
            raise damaged(short_name(path), "its end is missing") from None
        # pysam does not say which of the two it could not read.
        names = " or its index ".join(map(short_name, filter(None, (path, find_index(path)))))
        raise damaged(names, "a part cannot be read") from None
