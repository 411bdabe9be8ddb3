"""Which files hold the genetics, decided by their names alone.

A program's output is a set of files, its parts. The first part of a set is its main file, by which a folder
is known, and the others are its companions. All parts of one run have the same prefix, if any.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs.files import reading

# Each part's name. A file may have a prefix, as GEO and nf-core give them, and be compressed.
_PARTS = {
    "AD": r"\.tag\.AD\.mtx",
    "DP": r"\.tag\.DP\.mtx",
    "cells": r"\.samples\.tsv",
    "base": r"\.base\.vcf",
    "alt": r"(?<![a-z])(?:alt|out_matrix)\.mtx",
    "ref": r"(?<![a-z])(?:ref|ref_matrix)\.mtx",
    "clusters": r"clusters\.tsv",
    "barcodes": r"barcodes\.(?:tsv|txt)",
    # Not the VCFs that souporcell, cellsnp-lite, vireo and freemuxlet write themselves.
    "vcf": r"(?<!cluster_genotypes)(?<!_tmp)(?<!\.cells)(?<!\.vireo)(?<!\.clust1)\.vcf",
    "donor_ids": r"donor_ids\.tsv",
    "prob_singlet": r"prob_singlet\.tsv",
    "prob_doublet": r"prob_doublet\.tsv",
    "best": r"\.best",
    "freemuxlet": r"\.clust1\.samples",
    "scSplit": r"scSplit_result\.csv",
    "Demuxafy": r"combined_results_w_combined_assignments\.tsv",
    "demuxalot": r"posterior_probabilities\.(?:csv|tsv)",
}
_NAMES = {part: re.compile(rf"(.*?){name}(?:\.gz|\.bz2)?", re.IGNORECASE) for part, name in _PARTS.items()}
# The part that a folder is known by, and the parts that go with it. The first that a folder has is read.
_COMPANIONS: dict[str, tuple[str, ...]] = {
    "AD": ("DP", "cells", "base"),
    "alt": ("ref", "clusters", "barcodes", "vcf"),
    "donor_ids": ("prob_singlet",),
    **dict.fromkeys(("clusters", "best", "freemuxlet", "scSplit", "Demuxafy", "demuxalot"), ()),
}
# A user may name any of these parts in place of the folder. Each leads to the main part of its set.
_MAIN_PART: dict[str | None, str] = {
    **dict.fromkeys(("AD", "DP", "cells", "base"), "AD"),
    **dict.fromkeys(("alt", "ref"), "alt"),
    **dict.fromkeys(("donor_ids", "prob_singlet", "prob_doublet"), "donor_ids"),
}
WHAT_IS_READ = (
    "Give --genetics a BAM file, cellsnp-lite's folder, a folder with alt.mtx and ref.mtx, the result of "
    "vireo, souporcell, demuxlet, freemuxlet, scSplit, demuxalot or Demuxafy, or a table with the columns "
    "barcode,donor."
)


@dataclass(frozen=True)
class Source:
    name: str  # for messages and the summary
    main: Path  # the file by which its set is known
    part: str | None  # of the main file; None for a table of another name
    companions: dict[str, Path]  # the set's other files, by their part

    @property
    def holds_counts(self) -> bool:
        return self.part in ("AD", "alt")


def is_genetics_file(name: str) -> bool:
    """Whether a file of this name is looked for in a folder."""
    return _part_and_prefix(name)[0] is not None


def holds_genetics(folder: Path) -> bool:
    return bool(_COMPANIONS.keys() & _files_by_part(folder))


def holds_allele_counts(folder: Path) -> bool:
    return holds_genetics(folder) and find_source(folder).holds_counts


def genetics_files(folder: Path) -> list[Path]:
    """The files that would be read. None of them is opened."""
    source = find_source(folder)
    return [source.main, *source.companions.values()]


def find_source(path: Path) -> Source:
    """The files that a folder, or one file of a set, stands for."""
    name = path.resolve().name if path.name in ("", "..") else path.name
    if path.is_dir():
        files = _files_by_part(path)
        part = next((part for part in _COMPANIONS if part in files), None)
        if part is None:
            raise InputError(f"{name} holds no genetics. {WHAT_IS_READ}")
        if len(_prefixes(files[part])) > 1:
            raise InputError(
                f"{name} holds the genetics of several runs: "
                f"{abridged_list(file.name for file in files[part])}. Give --genetics the file of this pool."
            )
        return _with_companions(name, files[part][0], part, files)
    with reading(name):
        path.stat()
    part, prefix = _part_and_prefix(name)
    if main_part := _MAIN_PART.get(part):
        files = _files_by_part(path.parent)
        mains = [path] if part == main_part else _with_prefix(files.get(main_part, []), prefix)
        if mains:
            return _with_companions(name, mains[0], main_part, files)
    if re.search(r"(?i)\.(mtx|vcf)(\.gz|\.bz2)?$", name):
        raise InputError(
            f"{name} is at most a part of the genetics. Allele counts need two matrices, and vartrix's "
            f"consensus codes are not counts. {WHAT_IS_READ}"
        )
    return Source(name, path, None, {})


def _part_and_prefix(name: str) -> tuple[str | None, str]:
    """Which part a file is, and its prefix: ("AD", "pool1") for pool1.tag.AD.mtx, or (None, "")."""
    matches = ((part, pattern.fullmatch(name)) for part, pattern in _NAMES.items())
    return next(((part, match[1]) for part, match in matches if match), (None, ""))


def _prefixes(files: list[Path]) -> set[str]:
    return {_part_and_prefix(file.name)[1] for file in files}


def _with_prefix(files: list[Path], prefix: str) -> list[Path]:
    return [file for file in files if _part_and_prefix(file.name)[1] == prefix]


def _files_by_part(folder: Path) -> dict[str, list[Path]]:
    """A folder's files, by their part."""
    files: dict[str, list[Path]] = {}
    with reading(folder.name):
        for path in sorted(folder.iterdir()):
            if not path.name.startswith(".") and (part := _part_and_prefix(path.name)[0]):
                files.setdefault(part, []).append(path)
    return files


def _with_companions(name: str, main: Path, part: str, files: dict[str, list[Path]]) -> Source:
    """The main file, with those of its companions that are there and have its prefix.

    vartrix's barcodes and VCF are its inputs, whose names the user chose. So in the folder of a single run,
    the only file of such a kind is taken, whatever its prefix.
    """
    companions, prefix = {}, _part_and_prefix(main.name)[1]
    is_only_run = _prefixes(files.get(part, [])) == {prefix}
    for other in _COMPANIONS[part]:
        candidates = files.get(other, [])
        if of_same_run := _with_prefix(candidates, prefix):
            companions[other] = of_same_run[0]
        elif other in ("barcodes", "vcf") and is_only_run and len(candidates) == 1:
            companions[other] = candidates[0]
    return Source(name, main, part, companions)
