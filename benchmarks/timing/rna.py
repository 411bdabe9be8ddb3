"""What hearing the RNA costs: beside --no-rna in each format, and at scale."""

from pathlib import Path
from typing import TYPE_CHECKING

from timing.measure import Target
from timing.workspace import generated

if TYPE_CHECKING:
    from timing.parts import Bench

CELLS = 20_000
FORMATS = {"`.h5`": "matrix.h5", "`.h5ad`": "matrix.h5ad", "A matrix folder": "matrix"}


def rna(bench: "Bench") -> list[Target]:
    targets = []
    for title, name in FORMATS.items():
        source = _pool(bench) / name
        commands = {"`--no-rna`": bench.run(source, "--no-rna"), "With the RNA": bench.run(source)}
        title += f" of {CELLS:,} cells and 60 million entries"
        without, heard = bench.compare(title, commands, against="`--no-rna`").values()
        targets += [
            Target(f"{title}: time over that of `--no-rna`", heard.seconds / without.seconds, 2),
            Target(f"{title}: peak GB", heard.megabytes / 1000, 1),
        ]
    return targets


def rna_cells(bench: "Bench") -> list[Target]:
    pools = {CELLS: _pool(bench), 10 * CELLS: _large_pool(bench)}
    commands = {f"{cells:,} cells": bench.run(folder / "matrix.h5ad") for cells, folder in pools.items()}
    few, many = bench.compare("The RNA in an `.h5ad`", commands, against=next(iter(commands))).values()
    return [Target("The RNA of ten times the cells: time ratio", many.seconds / few.seconds, 11)]


def prepare_rna(bench: "Bench") -> None:
    _pool(bench)
    _large_pool(bench)


def _pool(bench: "Bench") -> Path:
    return generated(bench.programs, "rna", str(CELLS), "h5", "h5ad", "folder")


def _large_pool(bench: "Bench") -> Path:
    return generated(bench.programs, "rna", str(10 * CELLS), "h5ad")
