"""The parts of the speed benchmark. Each prints its table and returns its targets."""

import csv
import gzip
from dataclasses import dataclass
from pathlib import Path

from timing.genetics import genetics, prepare_genetics
from timing.measure import COLUMNS, Command, Target, Timing, interleaved, note, table
from timing.workspace import BENCHMARKS, environment, generated, has_r_package

RIVALS = BENCHMARKS / "rivals"
R_PEERS = {"HTODemux": "Seurat", "MULTIseqDemux": "Seurat", "hashedDrops": "DropletUtils"}
OURS, FLOOR = "scdemultiplex", "The floor"


@dataclass(frozen=True)
class Bench:
    programs: Path  # the `bin` of the product's environment
    real: list[Path]  # count tables
    repeats: int

    def run(self, source: Path, *options: str | Path, report: bool = False) -> Command:
        command = [self.programs / "scdemultiplex", "run", source, "--outdir", "out", *options]
        return command if report else [*command, "--no-report"]

    def floor(self, counts: Path) -> Command:
        return [self.programs / "python", RIVALS / "floor.py", counts]

    def decompress(self, h5: Path) -> Command:
        return [self.programs / "python", RIVALS / "decompress.py", h5]

    def simulated(self, cells: int, tags: int, recipe: str = "table") -> Path:
        return generated(self.programs, recipe, str(cells), str(tags)) / "counts.csv.gz"

    def compare(self, title: str, commands: dict[str, Command], against: str) -> dict[str, Timing]:
        timings = interleaved(commands, self.repeats)
        unit = timings[against].seconds
        rows = [[name, *timing.cells(), f"{timing.seconds / unit:.2f}"] for name, timing in timings.items()]
        table(title, ["", *COLUMNS, "Time ratio"], rows)
        return timings


def peers(bench: Bench) -> list[Target]:
    """The floor and five peers, on the largest real pool and a simulated one of its kind."""
    pools = {"Simulated": bench.simulated(30_000, 8)}
    if bench.real:
        largest = max(bench.real, key=lambda counts: _shape(counts)[0])
        pools = {largest.parent.name: largest, **pools}
    scanpy, gmm_demux = _python_peers()
    r_peers = [peer for peer, package in R_PEERS.items() if has_r_package(package)]
    if lacking := [peer for peer in R_PEERS if peer not in r_peers]:
        note(f"Not timed: {', '.join(lacking)}. Debian's r-cran-seurat and r-bioc-dropletutils have them.")

    targets = []
    for name, counts in pools.items():
        cells, tags = _shape(counts)
        others: dict[str, Command] = {
            "hashsolo": [scanpy / "python", RIVALS / "hashsolo.py", counts],
            "GMM-Demux": [gmm_demux / "GMM-demux", "--csv", counts, ",".join(tags), "--full", "calls"],
            **{peer: ["Rscript", RIVALS / "peers.R", peer, counts] for peer in r_peers},
        }
        ours = {
            FLOOR: bench.floor(counts),
            OURS: bench.run(counts),
            "with `--method betabinomial`": bench.run(counts, "--method", "betabinomial"),
            "with the report": bench.run(counts, report=True),
        }
        timings = bench.compare(f"{name}: {cells:,} cells, {len(tags)} tags", ours | others, against=FLOOR)
        seconds = timings[OURS].seconds
        fastest = min(timings[peer].seconds for peer in others)
        targets += [
            Target(f"{name}: time over the floor's", seconds / timings[FLOOR].seconds, 2.5),
            Target(
                f"{name}: time over the fastest of five peers'", None if lacking else seconds / fastest, 0.5
            ),
            Target(
                f"{name}: time with the report over without", timings["with the report"].seconds / seconds, 2
            ),
        ]
    return targets


def real(bench: Bench) -> list[Target]:
    """Every real pool against its floor."""
    rows = []
    for counts in bench.real:
        cells, tags = _shape(counts)
        floor, ours = interleaved(
            {FLOOR: bench.floor(counts), OURS: bench.run(counts)}, bench.repeats
        ).values()
        ratio = ours.seconds / floor.seconds
        rows.append([counts.parent.name, f"{cells:,}", str(len(tags)), *ours.cells(), f"{ratio:.2f}"])
    if rows:
        table("Real pools", ["Pool", "Cells", "Tags", *COLUMNS, "Over the floor"], rows)
    return []


def cells(bench: Bench) -> list[Target]:
    commands = {
        f"{size:,} cells": bench.run(bench.simulated(size, 24)) for size in (10_000, 100_000, 1_000_000)
    }
    commands["with `--threads 2`"] = bench.run(bench.simulated(1_000_000, 24), "--threads", "2")
    commands["with `--compare`, in another order"] = bench.run(
        bench.simulated(1_000_000, 24), "--compare", _other_calls(bench)
    )
    timings = bench.compare("More cells, at 24 tags", commands, against="100,000 cells")
    _, few, many, threaded, compared = timings.values()
    return [
        Target("A million cells: time over that of 100,000", many.seconds / few.seconds, 11),
        Target("A million cells: time with two threads over one's", threaded.seconds / many.seconds, 1 / 1.5),
        Target("A million cells: time with `--compare` over without", compared.seconds / many.seconds, 1.2),
        Target("A million cells: peak GB", max(many.megabytes, threaded.megabytes) / 1000, 2),
    ]


def _other_calls(bench: Bench) -> Path:
    return generated(bench.programs, "other_calls", "1000000", "24") / "calls.csv"


def tags(bench: Bench) -> list[Target]:
    commands = {f"{size} tags": bench.run(bench.simulated(100_000, size)) for size in (8, 96)}
    commands["The floor, at 96 tags"] = bench.floor(bench.simulated(100_000, 96))
    few, many, floor = bench.compare("More tags, at 100,000 cells", commands, against="8 tags").values()
    return [
        Target("96 tags: time over that of 8", many.seconds / few.seconds, 12),
        Target("96 tags: time over the floor's", many.seconds / floor.seconds, 3.9),  # half of 0.2.0's 7.8
    ]


def outliers(bench: Bench) -> list[Target]:
    commands = {
        "As simulated": bench.run(bench.simulated(30_000, 8)),
        "Five cells with counts in the millions": bench.run(bench.simulated(30_000, 8, "outliers")),
    }
    plain, huge = bench.compare("Huge counts, at 30,000 cells and 8 tags", commands, "As simulated").values()
    return [Target("Counts in the millions: time over that without", huge.seconds / plain.seconds, 2)]


def matrix(bench: Bench) -> list[Target]:
    """Finding the tags among the genes. The part `rna` times the default, which reads the genes too."""
    folder = generated(bench.programs, "matrix")
    commands = {
        "Decompress the `.h5` once": bench.decompress(folder / "raw.h5"),
        "`run --no-rna` on the `.h5`, with `--cells`": bench.run(
            folder / "raw.h5", "--cells", folder / "cells.txt", "--no-rna"
        ),
        "`run --no-rna` on its cells' matrix folder": bench.run(folder / "filtered", "--no-rna"),
    }
    title = "3 million droplets, 36,000 genes, 100 million entries; 20,000 cells hold 60 million"
    floor, ours, of_folder = bench.compare(title, commands, against="Decompress the `.h5` once").values()
    return [
        Target("Unfiltered `.h5`: time over decompressing it", ours.seconds / floor.seconds, 1.5),
        Target("Unfiltered `.h5`: peak GB", ours.megabytes / 1000, 1),
        Target("Matrix folder: seconds", of_folder.seconds, 6.8),
    ]


def split(bench: Bench) -> list[Target]:
    folder = generated(bench.programs, "matrix")

    def command(source: str, kind: str) -> Command:
        options = ["--calls", folder / "calls.csv", "--outdir", "out", "--format", kind]
        return [bench.programs / "scdemultiplex", "split", folder / source, *options]

    commands = {
        "Decompress the filtered `.h5` once": bench.decompress(folder / "filtered.h5"),
        "`split` of it": command("filtered.h5", "mtx"),
        "with `--format h5ad`": command("filtered.h5", "h5ad"),
        "`split` of the unfiltered `.h5`": command("raw.h5", "mtx"),
    }
    title = "`split` of those 20,000 cells into 8 samples"
    floor, *ours = bench.compare(title, commands, against="Decompress the filtered `.h5` once").values()
    return [
        Target("`split` of a filtered `.h5`: time over decompressing it", ours[0].seconds / floor.seconds, 3),
        Target("`split`: peak GB", max(timing.megabytes for timing in ours) / 1000, 1),
    ]


def prepare(bench: Bench) -> None:
    """Make ahead of time what the parts would make when they first need it."""
    _python_peers()
    prepare_genetics(bench)
    for size in [(30_000, 8), (10_000, 24), (100_000, 24), (1_000_000, 24), (100_000, 8), (100_000, 96)]:
        bench.simulated(*size)
    bench.simulated(30_000, 8, "outliers")
    _other_calls(bench)
    generated(bench.programs, "matrix")


def _python_peers() -> list[Path]:
    return [environment(name, RIVALS / f"{name}.txt") for name in ("hashsolo", "gmm-demux")]


def _shape(counts: Path) -> tuple[int, list[str]]:
    """A table's number of cells, and its tags."""
    with gzip.open(counts, "rt", encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        _, *names = next(rows)
        return sum(1 for _ in rows), names


PARTS = {part.__name__: part for part in (peers, real, cells, tags, outliers, matrix, split, genetics)}
