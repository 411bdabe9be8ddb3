"""One run of an upload: the command that repeats it, the preview of other cutoffs, and its download."""

import io
import shlex
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd

from scdemultiplex import __version__
from scdemultiplex.calling.summary import count_classes
from scdemultiplex.core.clr import clr_scale, to_clr
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.genotypes import GENOTYPES_SUFFIX
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Method, Settings
from scdemultiplex.inputs import Request
from scdemultiplex.models.published.cutoff import classify, fit_cutoffs, positives
from scdemultiplex.outputs.bundle import Outputs
from scdemultiplex.project.summary import write_table
from scdemultiplex.request import run_job
from scdemultiplex.web.inspection import Choices, Inspection
from scdemultiplex.web.terms import CUTOFFS_FILE, SAMPLES_FILE
from scdemultiplex.web.uploads import Upload, field_folder

COMPRESSED = (".gz", ".bz2", ".h5", ".h5ad", ".h5mu", ".xlsx")  # a zip file would make them no smaller
PIECE_BYTES = 1 << 20  # of a download, sent at a time


@dataclass(frozen=True)
class Run:
    folder: Path  # holds the tables made from the choices, and `results/`
    command: str  # for the folder of the unpacked download
    result: Result


def run_pool(inspection: Inspection, choices: Choices, folder: Path) -> Run:
    """Write what was typed as the command's side files in `folder`, and do what the command would do."""
    # Typed names belong to a well, so nothing runs until the wells are known. The run meets any later
    # problem by itself, unless what was typed has mended it.
    if not inspection.wells:
        raise next(iter(inspection.problems.values()), InputError("Choose the tag counts first."))
    min_probability = choices.min_probability if choices.method == Method.JOINT else Settings.min_probability
    settings = Settings(choices.method, min_probability=min_probability)
    outputs = Outputs(folder / "results", choices.name)
    folder.mkdir()
    try:
        request = _with_typed_tables(inspection, choices, folder)
        return Run(folder, _command(request, settings, outputs), run_job(request, settings, outputs))
    except BaseException:
        shutil.rmtree(folder)
        raise


def _with_typed_tables(inspection: Inspection, choices: Choices, folder: Path) -> Request:
    """The request that was checked, with the names and cutoffs that were typed."""
    request = inspection.request
    typed_names = {"sample": choices.samples, "sex": choices.sexes, "donor": choices.donors}
    samples = request.samples or _write_table(folder / SAMPLES_FILE, inspection, typed_names)
    cutoffs = _write_table(folder / CUTOFFS_FILE, inspection, {"count": choices.cutoffs})
    # Where cutoffs give the first or the final calls, they take the place of another tool's.
    if choices.method == Method.CUTOFF or (choices.method == Method.BETABINOMIAL and cutoffs):
        request = replace(request, initial_calls=None)
    return replace(request, tags=_tags_option(inspection, request), samples=samples, cutoffs=cutoffs)


def _write_table(
    path: Path, inspection: Inspection, columns: Mapping[str, Mapping[int, Mapping[str, object]]]
) -> Path | None:
    """Write a row for each ticked tag in each well where something was typed. None if there is no row.

    `columns` has the typed values by header, well and tag id.
    """
    rows = []
    for well in inspection.wells:
        for tag_id, tag in inspection.tags.items():
            typed = {
                header: text
                for header, values in columns.items()
                if (text := str(values.get(well, {}).get(tag_id, "")).strip())
            }
            row = {"tag": tag}
            if len(inspection.wells) > 1:
                row["well"] = f"well {well}"
            if "sample" in columns:  # with only a sex or a donor typed, the sample keeps its tag's name
                row["sample"] = inspection.samples.get((tag_id, well), [tag])[0]
            if typed:
                rows.append(row | typed)
    if not rows:
        return None
    write_table(pd.DataFrame(rows), path)
    return path


def _tags_option(inspection: Inspection, request: Request) -> list[str] | None:
    """The ticked tags, which the user confirms by running. A samples table needs no such confirmation."""
    names = list(inspection.tags.values())
    with_comma = [name for name in names if "," in name]  # the command would split these in two
    if request.tags is None and (request.samples or with_comma):
        return None
    if with_comma:
        raise InputError(
            f"'{with_comma[0]}' has a comma in its name, so the ticks cannot be changed. "
            "Rename it in the file, or list the hashtags with --samples."
        )
    return names or request.tags


def _command(request: Request, settings: Settings, outputs: Outputs) -> str:
    """The command line of a run. Each field of `Request` is the option of the same name."""
    workspace = outputs.outdir.parents[1]

    def as_typed(value: object) -> str:
        if isinstance(value, Path):  # WORKSPACE/KEY/inputs/... is inputs/... in the download
            return "/".join(value.relative_to(workspace).parts[1:])
        return ",".join(value) if isinstance(value, list) else str(value)

    options = {
        "outdir": "again",
        "prefix": outputs.prefix,
        "method": settings.method,
        "min_probability": settings.min_probability,
        **{field.name: getattr(request, field.name) for field in fields(request)},
    }
    words = ["scdemultiplex", "run", as_typed(options.pop("source"))]
    for name, value in options.items():
        if value:
            words += [f"--{name.replace('_', '-')}", as_typed(value)]
    if request.rna is False:
        words.append("--no-rna")
    return shlex.join(words)


def preview(pool: Pool, chosen: Mapping[int, Mapping[str, int]]) -> dict[str, Any]:
    """The classes that cutoffs alone give, and each tag's cutoff and cells, while the user moves cutoffs.

    `chosen` has the user's cutoffs as counts, by well and tag id. The others are fitted.
    """
    calls, tags = [], []
    for well in np.unique(pool.wells).tolist():
        counts = np.ascontiguousarray(pool.counts[pool.wells == well].T)
        labels = [label.tags for label in pool.labels if label.well == well]
        # A cutoff lies between the last count that is negative and the first that is positive.
        clr_cutoffs = {
            row: float(to_clr(chosen[well][tag] + 0.5, clr_scale(counts[row])))
            for row, tag in enumerate(pool.tag_ids)
            if tag in chosen.get(well, {})
        }
        cutoffs = fit_cutoffs(counts, labels, clr_cutoffs)
        positive = positives(counts, cutoffs)
        calls.append(classify(positive, labels))
        tags += [
            {
                "tag": tag,
                "well": well,
                "count": None if cutoff.value is None else int(cutoff.count),
                "above": above,
            }
            for tag, cutoff, above in zip(pool.tag_ids, cutoffs, positive.sum(axis=1).tolist(), strict=True)
        ]
    return {"classes": count_classes(np.concatenate(calls)), "tags": tags}


class _Pipe(io.RawIOBase):
    """Holds what was written until it is taken."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, piece: bytes, /) -> int:  # type: ignore[override]
        self.pieces.append(bytes(piece))
        return len(piece)

    def take(self) -> bytes:
        taken, self.pieces = self.pieces, []
        return b"".join(taken)


def _identifies_people(name: Path, upload: Upload) -> bool:
    """Whether a file of the download holds genotypes."""
    in_field = any(name.is_relative_to(field_folder(role)) for role in upload.genetic_roles)
    return in_field or name.name.endswith(GENOTYPES_SUFFIX)


def zip_pieces(upload: Upload, run: Run, with_genotypes: bool) -> Iterator[bytes]:
    """A zip file of the results, the inputs, the typed tables, and the command that repeats the run.

    It is sent as it is made, and so needs no room on the disk.
    """
    paths = {
        file.relative_to(folder): file
        for folder in (upload.folder, run.folder)
        for file in sorted(folder.rglob("*"))
        if file.is_file()
    }
    names = [name for name in paths if with_genotypes or not _identifies_people(name, upload)]
    script = f"# Run this here, with scdemultiplex {__version__}: again/ gets the same bytes as results/.\n"
    if len(names) < len(paths):
        script += "# Genotypes identify people, and were left out. First put your own in inputs/.\n"
    pipe = _Pipe()
    with ZipFile(pipe, "w", ZIP_DEFLATED) as archive:
        archive.writestr("command.sh", f"{script}{run.command}\n")
        for name in names:
            archive.compresslevel = 0 if name.suffix in COMPRESSED else 1
            with paths[name].open("rb") as file, archive.open(name.as_posix(), "w", force_zip64=True) as copy:
                while piece := file.read(PIECE_BYTES):
                    copy.write(piece)
                    yield pipe.take()
    yield pipe.take()
