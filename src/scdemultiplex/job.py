"""One run from files to files: the path that the command and the web page share."""

from dataclasses import dataclass, field
from pathlib import Path

from scdemultiplex.calling import call_pool
from scdemultiplex.inputs import load_pool
from scdemultiplex.outputs.bundle import Outputs, write_bundle
from scdemultiplex.result import Result
from scdemultiplex.settings import Settings


@dataclass(frozen=True)
class Job:
    """The arguments of `scdemultiplex run`."""

    source: Path
    outputs: Outputs
    settings: Settings = field(default_factory=Settings)
    tags: list[str] | None = None
    samples: Path | None = None
    cells: Path | None = None
    cutoffs: Path | None = None
    initial_calls: Path | None = None


def run_job(job: Job) -> Result:
    """Read, call and write."""
    if job.outputs.report:
        from scdemultiplex.report import check_embedding

        check_embedding(job.outputs.embedding)
    pool = load_pool(
        job.source,
        tags=job.tags,
        samples=job.samples,
        cells=job.cells,
        cutoffs=job.cutoffs,
        initial_calls=job.initial_calls,
    )
    return write_bundle(call_pool(pool, job.settings), job.outputs)
