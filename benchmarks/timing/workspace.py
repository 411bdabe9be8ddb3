"""The benchmark's environments and inputs, kept under .tools/benchmark between runs."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from timing.measure import Command, note

BENCHMARKS = Path(__file__).resolve().parents[1]
ROOT = BENCHMARKS.parent
CACHE = (ROOT / ".tools" / "benchmark").resolve()  # may be a link, so that checkouts share it
GENERATOR = BENCHMARKS / "timing" / "generate.py"
# A change to any of these makes the inputs anew.
GENERATOR_SOURCES = [
    *sorted(GENERATOR.parent.glob("generate_*.py")),
    GENERATOR,
    *sorted((ROOT / "src/scdemultiplex/simulation").glob("*.py")),
    ROOT / "src/scdemultiplex/outputs/matrices.py",
    ROOT / "src/scdemultiplex/outputs/hdf5.py",
]


def install_product() -> Path:
    """The `bin` of an environment that holds the checkout, with its locked dependencies alone."""
    programs = environment("scdemultiplex", ROOT / "requirements" / "runtime.txt")
    note("Installing the checkout")
    _call([programs / "pip", "install", "--quiet", "--no-deps", "--force-reinstall", ROOT])
    return programs


def environment(name: str, requirements: Path) -> Path:
    """The `bin` of a virtual environment."""

    def make(folder: Path) -> None:
        _call([sys.executable, "-m", "venv", folder])
        _call([folder / "bin" / "pip", "install", "--quiet", "--requirement", requirements])

    return _cached(CACHE / "environments" / name, [requirements], make) / "bin"


def generated(programs: Path, *recipe: str) -> Path:
    """The folder that `generate.py` fills for these arguments."""
    folder = CACHE / "inputs" / "-".join(recipe)
    return _cached(
        folder, GENERATOR_SOURCES, lambda _: _call([programs / "python", GENERATOR, folder, *recipe])
    )


def has_r_package(package: str) -> bool:
    check = ["Rscript", "-e", f"quit(status = system.file(package = '{package}') == '')"]
    return bool(shutil.which("Rscript")) and subprocess.run(check, capture_output=True).returncode == 0


def _cached(folder: Path, sources: list[Path], make: Callable[[Path], None]) -> Path:
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    stamp = folder / f".made-{digest[:16]}"
    if not stamp.exists():
        note(f"Making {folder}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        stamp.touch()
    return folder


def _call(command: Command) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
