"""Start a real Nextflow, and the plain command to compare it with."""

import csv
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from typer.testing import CliRunner

from scdemultiplex.cli import app

ROOT = Path(__file__).parents[2]
DATA = ROOT / "assets" / "test"
TIMEOUT_SECONDS = 600


def read_rows(path, delimiter=","):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def read_json(path):
    return json.loads(path.read_bytes())


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


@dataclass(frozen=True)
class Run:
    folder: Path
    status: int
    output: str

    @property
    def results(self):
        return self.folder / "results"

    @property
    def tasks(self):
        return read_rows(self.results / "pipeline_info" / "trace.tsv", "\t")

    @property
    def samples(self):
        return read_rows(self.results / "project.samples.csv")

    def summary(self, pool):
        return read_json(self.results / pool / f"{pool}.summary.json")

    def scripts(self, name=".command.sh"):
        return [path.read_text(encoding="utf-8") for path in self.folder.glob(f"work/*/*/{name}")]


def nextflow(folder, *arguments, succeeds=True, env=None):
    settings = {"NXF_OFFLINE": "true", "NXF_ANSI_LOG": "false", "LC_ALL": "C.UTF-8", **(env or {})}
    done = subprocess.run(
        ["nextflow", *map(str, arguments)],
        cwd=folder,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=TIMEOUT_SECONDS,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return Run(folder, done.returncode, done.stdout)


def pipeline(folder, *arguments, profile="test", **options):
    """The test profile fits any machine, and --input replaces its sheet."""
    return nextflow(folder, "run", ROOT, "-profile", profile, *arguments, **options)


@contextmanager
def serving(folder):
    """The address of a web server on loopback."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def lists_in(folder):
    """The bytes of each list of barcodes in one pool's results, by sample or class."""
    lists = {path.name: path.read_bytes() for path in folder.glob("*.barcodes/*")}
    assert lists, f"no barcode list in {folder}"
    return lists | {
        kind: next(folder.glob(f"*.{kind}.txt")).read_bytes() for kind in ("doublets", "negatives")
    }


def plain_lists(outdir, *arguments):
    """In this process, which saves loading the libraries each time."""
    done = CliRunner().invoke(app, ["run", *map(str, arguments), "--outdir", str(outdir), "--no-report"])
    assert done.exit_code == 0, done.exception
    return lists_in(outdir)
