"""The speed of --genetics: beside vireo, and at scale."""

import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from timing.measure import ENVIRONMENT, Command, Target, note, table
from timing.workspace import BENCHMARKS, environment, generated

if TYPE_CHECKING:
    from timing.parts import Bench

POOL, DONORS = "poor_tags", 8  # in the folder `genetics`, beside that of the real pools
SIZES = (3_000, 30_000)


def genetics(bench: "Bench") -> list[Target]:
    def run(folder: Path, report: bool = False) -> Command:
        return bench.run(folder / "counts.csv.gz", "--genetics", folder / "cellsnp", report=report)

    folder = bench.real[0].parents[2] / "genetics" / POOL if bench.real else None
    if folder is None or not folder.is_dir():
        note(f"There is no genetics/{POOL} beside the real pools, so vireo is timed on a simulated pool.")
        name, folder = "Simulated", generated(bench.programs, "alleles", "3500", "4000", "120")
    else:
        name = POOL
    vireo = [_vireo() / "vireo", "--cellData", folder / "cellsnp", "--nDonor", str(DONORS), "--outDir", "out"]
    commands = {
        "scdemultiplex, with the report": run(folder, report=True),
        "vireo": [*vireo, "--noPlot", "--randSeed", "1"],
    }
    ours, theirs = bench.compare(f"Allele counts: {name}", commands, against="vireo").values()

    pools = _pools(bench)
    commands = {f"{cells:,} cells": run(folder) for cells, folder in zip(SIZES, pools, strict=True)}
    title = "Allele counts at 100,000 sites, with 1,000 for each cell"
    few, many = bench.compare(title, commands, against=next(iter(commands))).values()
    return [
        Target(f"Allele counts, {name}: time over vireo's", ours.seconds / theirs.seconds, 0.2),
        Target("Allele counts of 30,000 cells: time over that of 3,000", many.seconds / few.seconds, 11),
        Target("Allele counts of 30,000 cells: peak GB", many.megabytes / 1000, 2),
        *_untagged(bench),
    ]


def _untagged(bench: "Bench") -> list[Target]:
    """The fit alone on the real pools without tags. vireo is told the number of donors."""
    folders = sorted(bench.real[0].parents[2].glob("untagged/*/cellsnp")) if bench.real else []
    rows, targets = [], []
    for folder in folders:
        name, truth = folder.parent.name, pd.read_csv(folder.parent / "truth.csv.gz")["truth"]
        donors = len(set(truth) - {"Any", "Doublet"})
        ours, theirs = _fit_seconds(bench.programs, folder), _fit_seconds(_vireo(), folder, str(donors))
        rows.append([name, f"{ours:.2f}", f"{theirs:.1f}", f"{theirs / ours:.0f}"])
        targets.append(Target(f"Without tags, {name}: the fit's time over vireo's", ours / theirs, 1 / 30))
    if rows:
        table("The fit of real pools without tags, in CPU seconds", ["Pool", "Ours", "vireo", "Times"], rows)
    return targets


def _fit_seconds(programs: Path, *arguments: Path | str) -> float:
    command = [programs / "python", BENCHMARKS / "timing" / "genetics_fit.py", *arguments]
    return float(subprocess.check_output(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL))


def prepare_genetics(bench: "Bench") -> None:
    _vireo()
    _pools(bench)


def _vireo() -> Path:
    return environment("vireo", BENCHMARKS / "rivals" / "vireo.txt")


def _pools(bench: "Bench") -> list[Path]:
    return [generated(bench.programs, "alleles", str(cells), "100000", "1000") for cells in SIZES]
