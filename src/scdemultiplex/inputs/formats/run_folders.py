"""Find the matrix in the folder that a run left."""

import re
from dataclasses import dataclass
from pathlib import Path

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs.formats import mtx
from scdemultiplex.inputs.formats.run_records import records_in, records_of

_CALLED = ("filtered_feature_bc_matrix", "count/filtered_feature_bc_matrix", "counts_filtered", "filtered")
_ALL_DROPLETS = (
    *("raw_feature_bc_matrix", "multi/count/raw_feature_bc_matrix", "count/raw_feature_bc_matrix"),
    *("counts_unfiltered", "raw"),
)
_ONLY_MATRIX = ("umi_count", "alevin", "af_quant/alevin")
_PER_SAMPLE = ("sample_filtered_feature_bc_matrix", "sample_feature_bc_matrix")
_UNFILTERED = re.compile(r"(?<!sample_)raw_(feature|gene)_bc_matri(?!.*[-_.]filtered)|counts_unfiltered")
_INNER_FOLDER = re.compile(
    r"outs|.*Solo\.out"
)  # of Cell Ranger and of STARsolo, beside their working folders
_STARSOLO_FEATURES = ("Gene", "GeneFull", "GeneFull_Ex50pAS", "GeneFull_ExonOverIntron")
_MATRIX_FILES = (".h5", ".h5ad", ".h5mu")
_TABLES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
_MAX_DEPTH = 8


@dataclass(frozen=True)
class Found:
    path: Path  # a file
    needs_cells: bool = False  # it is unfiltered, and the run lists the called cells beside it


def is_unfiltered(name: str) -> bool:
    """Whether a matrix's name says that it holds every droplet."""
    return bool(_UNFILTERED.search(name))


def find_matrix(folder: Path, name: str, unfiltered: bool) -> Found:
    """`unfiltered` prefers the matrix of all droplets, for a cell list that may differ from the run's."""
    for _ in range(_MAX_DEPTH):
        if found := _in_run(folder, unfiltered):
            return found
        entries = sorted(p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))
        files = [p for p in entries if p.name.endswith(_MATRIX_FILES) and "molecule_info" not in p.name]
        matrices = _one_of_pair(mtx.matrices_among(entries) or files, unfiltered)
        if len(matrices) > 1:
            raise InputError(
                f"{name} holds several matrices: {abridged_list(p.name for p in matrices)}. "
                "Give the one with this pool's hashtags."
            )
        if matrices or (len(entries) == 1 and entries[0].name.endswith(_TABLES)):
            path = (matrices or entries)[0]
            return Found(path, not unfiltered and is_unfiltered(path.name) and bool(records_of(path)))
        folders = [p for p in entries if p.is_dir()]
        inner = [p for p in folders if _INNER_FOLDER.fullmatch(p.name)]
        folders = inner or [p for p in folders if p.name in _STARSOLO_FEATURES][:1] or folders
        if len(folders) != 1:
            break
        folder = folders[0]
    holds = f"it holds {abridged_list(p.name for p in entries)}" if entries else "it is empty"
    raise InputError(
        f"{name} has no matrix.mtx.gz or other count matrix; {holds}. "
        "Give a Cell Ranger outs folder, a matrix folder, or the file of counts itself."
    )


def _one_of_pair(matrices: list[Path], unfiltered: bool) -> list[Path]:
    """Of a run's filtered and raw matrix under one prefix, the one asked for."""
    if len({path.name.replace("raw_feature", "filtered_feature") for path in matrices}) == 1 < len(matrices):
        return [path for path in matrices if is_unfiltered(path.name) == unfiltered] or matrices
    return matrices


def _in_run(folder: Path, unfiltered: bool) -> Found | None:
    """The layouts of Cell Ranger, kite, STARsolo, CITE-seq-Count and alevin-fry."""
    called, raw = _first(folder, _CALLED), _first(folder, _ALL_DROPLETS)
    if raw and unfiltered:
        return Found(raw)
    if matrix := called or _first(folder, _ONLY_MATRIX):
        return Found(matrix)
    records = records_in(folder)
    if raw and records:
        return Found(raw, needs_cells=True)
    samples = [path for path in folder.glob("per_sample_outs/*") if path.is_dir()]
    unsplit = len(samples) == 1 and not any(
        (p / "multiplexing_analysis").exists() for p in (folder, folder / "multi")
    )
    if unsplit and (matrix := _first(samples[0] / "count", _PER_SAMPLE) or _first(samples[0], _PER_SAMPLE)):
        return Found(matrix)
    return Found(raw) if raw else None


def _first(folder: Path, names: tuple[str, ...]) -> Path | None:
    """The first of these matrices that exists. The .h5 is quicker to read, and marks hashtags."""
    for name in names:
        if (folder / f"{name}.h5").is_file():
            return folder / f"{name}.h5"
        if (folder / name).is_dir() and (
            matrices := mtx.matrices_among(sorted((folder / name).glob("[!.]*")))
        ):
            return matrices[0]
    return None
