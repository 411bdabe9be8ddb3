"""The speed and memory of count-alleles: beside cellsnp-lite, on two cores, and at scale."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from timing.measure import Command, Target, interleaved, note, table
from timing.workspace import BENCHMARKS, generated

if TYPE_CHECKING:
    from timing.parts import Bench

ONE, TWO, LOOP, PEER = "scdemultiplex", "with `--threads 2`", "A bare loop over pysam's reads", "cellsnp-lite"


def counting(bench: "Bench") -> list[Target]:
    """cellsnp-lite is in no registry that the benchmark uses, so it is timed if it is on PATH."""
    folder = generated(bench.programs, "bam", "1")
    commands = {
        LOOP: [bench.programs / "python", BENCHMARKS / "rivals" / "read_loop.py", folder / "reads.bam"],
        ONE: _count(bench, folder),
        TWO: [*_count(bench, folder), "--threads", "2"],
    }
    if peer := shutil.which(PEER):
        files = ["-s", folder / "reads.bam", "-b", folder / "cells.txt", "-R", folder / "sites.vcf"]
        commands[PEER] = [peer, *files, "-O", "out", "-p", "1", "--minCOUNT", "20", "--minMAF", "0.1"]
    else:
        note(f"Not timed: {PEER}, which is not on PATH.")
    title = "Counting alleles: 3 million reads, 75,000 sites, 2,500 cells"
    seconds = {name: timing.seconds for name, timing in bench.compare(title, commands, against=LOOP).items()}
    return [
        Target("Counting: time over cellsnp-lite's", seconds[ONE] / seconds[PEER] if peer else None, 0.1),
        Target("Counting: time on two cores over that on one", seconds[TWO] / seconds[ONE], 0.666),
    ]


def counting_at_scale(bench: "Bench") -> list[Target]:
    """One round, as the larger file takes a minute."""
    small, large = (generated(bench.programs, "bam", times) for times in ("1", "10"))
    sites = generated(bench.programs, "variants") / "sites.vcf.gz"
    commands = {
        "3 million reads": _count(bench, small),
        "30 million reads": _count(bench, large),
        "3 million reads, 7.4 million sites": _count(bench, small, sites),
        "60,000 cells, a site at every third base": _count(bench, generated(bench.programs, "dense")),
    }
    timings = interleaved(commands, 1)
    rows = [[name, f"{timing.seconds:.1f}", f"{timing.megabytes:,.0f}"] for name, timing in timings.items()]
    table("Counting alleles at scale", ["", "Seconds", "Peak MB"], rows)
    few, many, *_ = timings.values()
    return [
        Target("Counting 30 million reads: time over that of 3 million", many.seconds / few.seconds, 11),
        Target("Counting: peak GB", max(timing.megabytes for timing in timings.values()) / 1000, 2),
    ]


def prepare_counting(bench: "Bench") -> None:
    for recipe in (("bam", "1"), ("bam", "10"), ("variants",), ("dense",)):
        generated(bench.programs, *recipe)


def _count(bench: "Bench", folder: Path, sites: Path | None = None) -> Command:
    command = [bench.programs / "scdemultiplex", "count-alleles", folder / "reads.bam", "--outdir", "out"]
    return [*command, "--variants", sites or folder / "sites.vcf", "--cells", folder / "cells.txt"]
