"""Whole-process wall time and peak memory, and the tables that show them.

Only the standard library is imported here: a child's peak memory counts its parent's at the time of the fork.
"""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

Command = Sequence[str | Path]

MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
# scdemultiplex sets the first for itself. Every command gets both, so that all have one core's worth of BLAS.
ENVIRONMENT = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


@dataclass
class Timing:
    """Every run of one command."""

    runs: list[float] = field(default_factory=list)  # seconds
    megabytes: float = 0  # the highest peak

    @property
    def seconds(self) -> float:
        return median(self.runs)

    def cells(self) -> list[str]:
        return [f"{self.seconds:.2f}", f"{min(self.runs):.2f}-{max(self.runs):.2f}", f"{self.megabytes:,.0f}"]


COLUMNS = ["Median s", "Range s", "Peak MB"]


@dataclass(frozen=True)
class Target:
    """A figure that must not pass its limit. None stands for one that could not be measured."""

    text: str
    value: float | None
    limit: float

    def row(self) -> list[str]:
        if self.value is None:
            return [self.text, "", f"{self.limit:.3g}", "not measured"]
        return [
            self.text,
            f"{self.value:.2f}",
            f"{self.limit:.3g}",
            "yes" if self.value <= self.limit else "**no**",
        ]


def interleaved(commands: Mapping[str, Command], rounds: int) -> dict[str, Timing]:
    """Run each command once a round, so that a slow spell of the machine falls on all alike."""
    timings = {name: Timing() for name in commands}
    for number in range(1, rounds + 1):
        for name, command in commands.items():
            seconds, megabytes = _run(command)
            timings[name].runs.append(seconds)
            timings[name].megabytes = max(timings[name].megabytes, megabytes)
            note(f"{name}, round {number} of {rounds}: {seconds:.2f} s")
    return timings


def _run(command: Command) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=log, stderr=log) as process:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            said = log.read().decode(errors="replace")[-2000:]
            raise RuntimeError(f"{' '.join(map(str, command))} ended with {process.returncode}:\n{said}")
    return seconds, usage.ru_maxrss * MAXRSS_BYTES / 1e6


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    print(f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {platform.system()}, "
        f"Python {platform.python_version()}; load average at the start {os.getloadavg()[0]:.1f}."
    )
