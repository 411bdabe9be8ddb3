"""The speed of --genetics: beside vireo, and at scale."""

import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

from timing.measure import ENVIRONMENT, Command, Target, note, table
from timing.workspace import BENCHMARKS, CACHE, ROOT, environment, generated

if TYPE_CHECKING:
    from timing.parts import Bench

POOL, DONORS = "poor_tags", 8  # in the folder `genetics`, beside that of the real pools
SIZES = (3_000, 30_000)
RELEASE = "99e683e"  # 0.2.0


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
    fit, released_fit = (_fit_seconds(bench, pools[-1], source) for source in (ROOT / "src", _released()))
    table(
        "The fit of 30,000 cells, once they are read",
        ["", "CPU seconds"],
        [["Now", f"{fit:.1f}"], ["Release 0.2.0", f"{released_fit:.1f}"]],
    )
    return [
        Target(f"Allele counts, {name}: time over vireo's", ours.seconds / theirs.seconds, 0.2),
        Target("Allele counts of 30,000 cells: time over that of 3,000", many.seconds / few.seconds, 11),
        Target("Allele counts of 30,000 cells: the fit's time over 0.2.0's", fit / released_fit, 0.5),
        Target("Allele counts of 30,000 cells: peak GB", many.megabytes / 1000, 2),
    ]


def _fit_seconds(bench: "Bench", pool: Path, source: Path) -> float:
    command = [bench.programs / "python", BENCHMARKS / "timing" / "genetics_fit.py", pool]
    return float(subprocess.check_output(command, env={**ENVIRONMENT, "PYTHONPATH": str(source)}))


def _released() -> Path:
    """The source of release 0.2.0, from the repository's history."""
    folder = CACHE / "releases" / RELEASE
    if not (folder / "src").is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder / "src"


def prepare_genetics(bench: "Bench") -> None:
    _vireo()
    _pools(bench)


def _vireo() -> Path:
    return environment("vireo", BENCHMARKS / "rivals" / "vireo.txt")


def _pools(bench: "Bench") -> list[Path]:
    return [generated(bench.programs, "alleles", str(cells), "100000", "1000") for cells in SIZES]
