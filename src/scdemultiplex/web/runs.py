"""One run of an upload, and the command that repeats it."""

import csv
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Method, Settings
from scdemultiplex.core.spreadsheets import spreadsheet_safe
from scdemultiplex.job import Job, run_job
from scdemultiplex.outputs.bundle import Outputs
from scdemultiplex.web.choices import Choices
from scdemultiplex.web.inspection import Inspection
from scdemultiplex.web.terms import CUTOFFS_FILE, SAMPLES_FILE
from scdemultiplex.web.uploads import Upload


@dataclass(frozen=True)
class Run:
    folder: Path  # holds the tables made from the choices, and `results/`
    command: str  # for the folder of the unpacked download
    result: Result


def run_upload(upload: Upload, found: Inspection, choices: Choices, folder: Path) -> Run:
    """Write the choices as the command's side files, and run the command's job on them."""
    if found.obstacle:
        raise InputError(found.obstacle)
    if (source := upload.argument("counts")) is None:
        raise InputError("Choose the tag counts first.")
    outputs = Outputs(folder / "results", choices.name)
    names = _tag_names(found, choices)
    folder.mkdir()

    def table(file: str, column: str, values: Mapping[int, Mapping[str, object]]) -> Path | None:
        several = len(found.wells) > 1
        rows = [
            [name, *[f"well {well.number}"] * several, value]
            for well in found.shown_wells
            for tag, name in names.items()
            if (value := values.get(well.number, {}).get(tag, "")) != ""
        ]
        return _write_table(folder / file, ["tag", *["well"] * several, column], rows)

    samples = upload.argument("samples") or table(SAMPLES_FILE, "sample", choices.samples)
    cutoffs = table(CUTOFFS_FILE, "count", choices.cutoffs)
    # Where cutoffs give the start or the final call, they take the place of another tool's calls.
    replaced = choices.method == Method.CUTOFF or (choices.method == Method.BETABINOMIAL and cutoffs)
    least = choices.min_probability if choices.method == Method.JOINT else Settings.min_probability
    job = Job(
        source,
        outputs,
        Settings(choices.method, min_probability=least),
        tags=_tags_option(found, list(names), bool(found.samples) and not choices.unlisted),
        samples=samples,
        cells=upload.argument("cells"),
        cutoffs=cutoffs,
        initial_calls=None if replaced else upload.argument("initial_calls"),
        pool_name=found.pool_name,
        genetics=upload.argument("genetics"),
        rna=upload.argument("rna") if choices.use_rna else False,
    )
    return Run(folder, _command(job, folder.parent), run_job(job))


def _tag_names(found: Inspection, choices: Choices) -> dict[str, str]:
    """Each ticked feature's id, and what a table calls it: its name, unless another has that too."""
    ticked = [feature for feature in found.features if choices.ticks.get(feature.id, feature.chosen)]
    if not ticked:
        unread = "" if found.features else next(iter(found.problems.values()), "")
        raise InputError(unread or "No feature is ticked. Mark the hashtags with --tags.")
    uses = Counter(feature.name for feature in found.features)
    return {feature.id: feature.name if uses[feature.name] == 1 else feature.id for feature in ticked}


def _write_table(path: Path, header: list[str], rows: list[list[object]]) -> Path | None:
    """Write a side file, if it has a row."""
    if not rows:
        return None
    cells = [[spreadsheet_safe(str(cell).strip()) for cell in row] for row in rows]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *cells])
    return path


def _tags_option(found: Inspection, tags: list[str], has_table: bool) -> list[str] | None:
    """Left out where a table's own tags are meant, or where the command would split a name at its comma."""
    awkward = next((name for name in tags if "," in name), None)
    as_found = set(tags) == {feature.id for feature in found.features if feature.chosen}
    if as_found and (has_table or awkward):
        return None
    if awkward:
        raise InputError(
            f"'{awkward}' has a comma in its name, so the ticks cannot be changed. "
            "Rename it in the file, or list the hashtags with --samples."
        )
    return tags


def _command(job: Job, workspace: Path) -> str:
    def unpacked(path: object) -> str:
        return "/".join(path.relative_to(workspace).parts[1:]) if isinstance(path, Path) else ""

    options = {
        "--outdir": "again",
        "--prefix": job.outputs.prefix,
        "--method": job.settings.method.value,
        "--min-probability": str(job.settings.min_probability or ""),
        "--tags": ",".join(job.tags or ()),
        "--samples": unpacked(job.samples),
        "--pool": job.pool_name,
        "--cells": unpacked(job.cells),
        "--cutoffs": unpacked(job.cutoffs),
        "--initial-calls": unpacked(job.initial_calls),
        "--rna": unpacked(job.rna),
        "--genetics": unpacked(job.genetics),
    }
    given = [word for option, value in options.items() if value for word in (option, value)]
    return shlex.join(
        ["scdemultiplex", "run", unpacked(job.source), *given, *["--no-rna"] * (job.rna is False)]
    )
