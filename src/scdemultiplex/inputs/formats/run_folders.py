"""Find the matrix in the folder that a run left, and what `cellranger multi` recorded beside it.

The files are chosen by their names alone, since the web page asks which ones to upload before it has any.
"""

import os
import re
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs.files import damaged, read_bytes
from scdemultiplex.inputs.formats import mtx
from scdemultiplex.inputs.matrix import MULTIPLEXING, CellList, Matrix
from scdemultiplex.inputs.tables.table import read_table

# The records of `cellranger multi`.
CONFIDENCE_TABLE = "assignment_confidence_table.csv"  # all called cells; only where tags split the pool
CELLS_PER_TAG = "cells_per_tag.json"  # the cells of each tag, on-chip lane or Flex probe barcode

# Where Cell Ranger, kite, STARsolo, CITE-seq-Count and alevin-fry put a matrix, as a folder or an `.h5`.
_CALLED = (
    *("filtered_feature_bc_matrix", "count/filtered_feature_bc_matrix", "counts_filtered", "filtered"),
    *("umi_count", "alevin", "af_quant/alevin"),  # these tools write no other
)
_ALL_DROPLETS = (
    *("raw_feature_bc_matrix", "multi/count/raw_feature_bc_matrix", "count/raw_feature_bc_matrix"),
    *("counts_unfiltered", "raw"),
)
_OF_ONE_SAMPLE = (
    *("count/sample_filtered_feature_bc_matrix", "count/sample_feature_bc_matrix"),
    "sample_filtered_feature_bc_matrix",
)
_UNFILTERED = re.compile(r"(?<!sample_)raw_(feature|gene)_bc_matri(?!.*[-_.]filtered)|counts_unfiltered")
_SAMPLE_MATRIX = re.compile(r"sample_(filtered_)?feature_bc_matrix")
# A matrix's path as three parts: the outs folder, the folders below it, and the prefix that GEO gives to
# each file of a run.
_IN_OUTS = re.compile(
    r"(.*?/)((?:multi/|per_sample_outs/[^/]+/)?(?:count/)?)([^/]*?)"
    r"(?:sample_)?(?:raw_|filtered_)?feature_bc_matrix(?:\.h5|/[^/]+)"
)
_RESULTS_FOLDER = re.compile(r"outs|.*Solo\.out")  # of Cell Ranger and STARsolo, beside their working folders
_STARSOLO_FEATURES = ("Gene", "GeneFull", "GeneFull_Ex50pAS", "GeneFull_ExonOverIntron")
_MATRIX_FILES = (".h5", ".h5ad", ".h5mu")
_TABLES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
_MAX_DEPTH = 8


def is_unfiltered(name: str) -> bool:
    """Whether a matrix's name says that it holds every droplet."""
    return bool(_UNFILTERED.search(name))


def is_demultiplexed(outs: Path) -> bool:
    """Whether `cellranger multi` has itself split the pool into samples."""
    has_analysis = any((folder / "multiplexing_analysis").exists() for folder in (outs, outs / "multi"))
    return has_analysis or len(_folders_in(outs / "per_sample_outs")) > 1


def find_matrix(folder: Path, name: str, unfiltered: bool) -> Path:
    """The matrix in a folder, or in the only folder below it that could have one.

    `unfiltered` prefers the matrix of all droplets, for a list of cells that may differ from the run's.
    """
    for _ in range(_MAX_DEPTH):
        if of_run := _in_known_layout(folder, unfiltered):
            return of_run
        entries = _entries_in(folder)
        files = [p for p in entries if p.name.endswith(_MATRIX_FILES) and "molecule_info" not in p.name]
        matrices = mtx.matrices_among(entries) or files
        if _are_filtered_and_raw(matrices):
            filtered, raw = matrices
            return raw if unfiltered else filtered
        if len(matrices) > 1:
            raise InputError(
                f"{name} holds several matrices: {abridged_list(p.name for p in matrices)}. "
                "Give the one with this pool's hashtags."
            )
        if matrices or (len(entries) == 1 and entries[0].name.endswith(_TABLES)):
            return (matrices or entries)[0]
        folders = _folders_in(folder)
        results = [p for p in folders if _RESULTS_FOLDER.fullmatch(p.name)]
        of_starsolo = [p for p in folders if p.name in _STARSOLO_FEATURES]
        folders = results or of_starsolo[:1] or folders
        if len(folders) != 1:
            break
        folder = folders[0]
    if "per_sample_outs" in [path.name for path in (folder, *folders)]:
        raise InputError(
            f"{name} has only the per_sample_outs of cellranger multi, which lack the cells that it called "
            "doublets or left unassigned. Give its whole outs folder. Or ask for two files of that run, "
            f"raw_feature_bc_matrix.h5 and {CONFIDENCE_TABLE}, and give a folder that holds both."
        )
    holds = f"it holds {abridged_list(p.name for p in entries)}" if entries else "it is empty"
    raise InputError(
        f"{name} has no matrix.mtx.gz or other count matrix; {holds}. "
        "Give a Cell Ranger outs folder, a matrix folder, or the file of counts itself."
    )


def _are_filtered_and_raw(matrices: list[Path]) -> bool:
    """Whether these are GEO's copies of one run's two matrices, in the order of their names."""
    names = [path.name for path in matrices]
    return len(names) == 2 and names[0] == names[1].replace("raw_feature", "filtered_feature")


def _entries_in(folder: Path) -> list[Path]:
    """What a folder holds, less hidden files. Nothing, if it is no folder."""
    paths = folder.iterdir() if folder.is_dir() else ()
    return sorted(path for path in paths if not path.name.startswith((".", "__MACOSX")))


def _folders_in(folder: Path) -> list[Path]:
    return [path for path in _entries_in(folder) if path.is_dir()]


def _in_known_layout(folder: Path, unfiltered: bool) -> Path | None:
    """The matrix that holds every called cell or, failing that, the one of all droplets."""
    raw = _first_matrix(folder, _ALL_DROPLETS)
    if raw and unfiltered:
        return raw
    if called := _first_matrix(folder, _CALLED):
        return called
    if is_demultiplexed(folder) or _records_in(folder):
        return raw  # whose cells `with_records` lists
    # `cellranger multi` has not split the pool, so its one sample has all the cells.
    samples = _folders_in(folder / "per_sample_outs")
    return (_first_matrix(samples[0], _OF_ONE_SAMPLE) if samples else None) or raw


def _first_matrix(folder: Path, names: tuple[str, ...]) -> Path | None:
    """The first of these matrices that exists. The .h5 is quicker to read, and marks hashtags."""
    for name in names:
        if (folder / f"{name}.h5").is_file():
            return folder / f"{name}.h5"
        if matrices := mtx.matrices_among(_entries_in(folder / name)):
            return matrices[0]
    return None


def records_of(matrix: Path) -> dict[str, Path]:
    """The records of the run in whose outs folder a matrix's file still lies, by their usual names."""
    parts = _IN_OUTS.fullmatch(os.path.normpath(matrix.absolute()).replace(os.sep, "/"))
    if not parts:
        return {}
    outs, below, prefix = parts.groups()  # `outs` is absolute, and so replaces the path that it is joined to
    return _records_in(matrix / outs, prefix) or _records_in(matrix / outs / below, prefix)


def _records_in(outs: Path, prefix: str = "") -> dict[str, Path]:
    """A copy of a run may have its records at the top, and not where Cell Ranger put them."""
    return {
        name: path
        for name in (CONFIDENCE_TABLE, CELLS_PER_TAG)
        for folder in ("", "multiplexing_analysis", "multi/multiplexing_analysis")
        if (path := outs / folder / (prefix + name)).is_file()
    }


def with_records(matrix: Matrix, path: Path, path_end: str, needs_cells: bool) -> Matrix:
    """Add what the run says of a matrix. `path_end` is its file's name, after that of its folder.

    A raw matrix that stands in for the filtered one `needs_cells`, and gets the run's list of them.
    """
    records, features = records_of(path), matrix.features
    split_by_tags = CONFIDENCE_TABLE in records
    has_tags = (features["hashtag"] | (features["type"] == MULTIPLEXING)).any()
    if _SAMPLE_MATRIX.search(path_end) and (split_by_tags or has_tags):
        matrix.remarks.warnings.append(
            f"{matrix.name} is one sample's matrix from cellranger multi, which holds only the cells that it "
            "gave to this sample by their tags. Give the outs folder to call them all."
        )
    if "read_count/" in path_end:
        matrix.remarks.warnings.append(
            f"{matrix.name} holds CITE-seq-Count's reads, not its UMIs. Give the umi_count folder beside it."
        )
    lanes = _lanes(records[CELLS_PER_TAG], matrix) if CELLS_PER_TAG in records and not split_by_tags else {}
    called = None
    if needs_cells and split_by_tags:
        called = CellList(CONFIDENCE_TABLE, read_table(records[CONFIDENCE_TABLE]).barcodes)
    elif needs_cells and lanes:
        called = CellList(CELLS_PER_TAG, np.array(sorted(lanes), object))
    return replace(matrix, called=called, lanes=lanes, unfiltered=is_unfiltered(path_end))


def _lanes(path: Path, matrix: Matrix) -> dict[str, str]:
    """Each cell's on-chip lane or Flex probe barcode. None, if the file lists the cells of hashtags."""
    try:
        cells_of = msgspec.json.decode(read_bytes(path), type=dict[str, list[str]])
    except msgspec.DecodeError:
        raise damaged(path.name, "it does not list barcodes by lane") from None
    if matrix.features["id"].isin(cells_of).any():
        return {}
    return {barcode: lane for lane, barcodes in cells_of.items() for barcode in barcodes}
