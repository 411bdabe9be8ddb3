"""Which files hold the genetics, decided by their names alone."""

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
# A file that stands for its whole set.
_LEADS = {
    **dict.fromkeys(("AD", "DP", "cells", "base"), "AD"),
    **dict.fromkeys(("alt", "ref"), "alt"),
    **dict.fromkeys(("donor_ids", "prob_singlet", "prob_doublet"), "donor_ids"),
}
WHAT_IS_READ = (
    "Give --genetics cellsnp-lite's folder, a folder with alt.mtx and ref.mtx, the result of vireo, "
    "souporcell, demuxlet, freemuxlet, scSplit, demuxalot or Demuxafy, or a table with the columns "
    "barcode,donor."
)


@dataclass(frozen=True)
class Source:
    name: str  # for messages and the summary
    main: Path
    part: str | None  # of the main file; None for a table of another name
    companions: dict[str, Path]

    @property
    def holds_counts(self) -> bool:
        return self.part in ("AD", "alt")


def is_genetics_file(name: str) -> bool:
    """Whether a file of this name is looked for in a folder."""
    return _part(name)[0] is not None


def holds_genetics(folder: Path) -> bool:
    return bool(_COMPANIONS.keys() & _files(folder))


def genetics_files(folder: Path) -> list[Path]:
    """The files that would be read. None of them is opened."""
    source = find_source(folder)
    return [source.main, *source.companions.values()]


def find_source(path: Path) -> Source:
    name = path.resolve().name if path.name in ("", "..") else path.name
    if path.is_dir():
        files = _files(path)
        part = next((part for part in _COMPANIONS if part in files), None)
        if part is None:
            raise InputError(f"{name} holds no genetics. {WHAT_IS_READ}")
        if len({_part(file.name)[1] for file in files[part]}) > 1:
            raise InputError(
                f"{name} holds the genetics of several runs: {abridged_list(file.name for file in files[part])}. "
                "Give --genetics the file of this pool."
            )
        return _with_companions(name, files[part][0], part, files)
    with reading(name):
        path.stat()
    part, prefix = _part(name)
    if part is None or part not in _LEADS:
        if re.search(r"\.mtx(\.gz|\.bz2)?$", name, re.IGNORECASE):
            raise InputError(
                f"{name} is one matrix, but allele counts need two, and vartrix's consensus codes are not "
                f"counts. {WHAT_IS_READ}"
            )
        return Source(name, path, None, {})
    lead, files = _LEADS[part], _files(path.parent)
    mains = [path] if part == lead else [f for f in files.get(lead, []) if _part(f.name)[1] == prefix]
    if not mains and part == "cells" and "cellsnp" not in prefix.lower():
        return Source(name, path, None, {})  # a user's table may have such a name too
    if not mains:
        raise InputError(f"{name} is only a part of its program's output. {WHAT_IS_READ}")
    return _with_companions(name, mains[0], lead, files)


def _part(name: str) -> tuple[str | None, str]:
    """What a file is, and its prefix."""
    matches = ((part, pattern.fullmatch(name)) for part, pattern in _NAMES.items())
    return next(((part, match[1]) for part, match in matches if match), (None, ""))


def _files(folder: Path) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    with reading(folder.name):
        for path in sorted(folder.iterdir()):
            if not path.name.startswith(".") and (part := _part(path.name)[0]):
                files.setdefault(part, []).append(path)
    return files


def _with_companions(name: str, main: Path, part: str, files: dict[str, list[Path]]) -> Source:
    """Those with the main file's prefix or, for the lists that vartrix was given, the only one."""
    companions, prefix = {}, _part(main.name)[1]
    alone = {_part(file.name)[1] for file in files.get(part, [])} == {prefix}
    for other in _COMPANIONS[part]:
        found = files.get(other, [])
        if same := [file for file in found if _part(file.name)[1] == prefix]:
            companions[other] = same[0]
        elif other in ("barcodes", "vcf") and alone and len(found) == 1:
            companions[other] = found[0]
    return Source(name, main, part, companions)
