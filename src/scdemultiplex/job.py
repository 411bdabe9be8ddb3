"""One run from files to files, for the command and the web page."""

from dataclasses import dataclass, field, replace

from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Settings
from scdemultiplex.core.workers import Workers
from scdemultiplex.outputs.bundle import Outputs, as_written, write_bundle
from scdemultiplex.request import Request, read_and_call


@dataclass(frozen=True)
class Job(Request):
    """The arguments of `scdemultiplex run`."""

    outputs: Outputs
    settings: Settings = field(default_factory=Settings)


def run_job(job: Job) -> Result:
    """Read, call and write."""
    outputs, page = job.outputs, None
    if outputs.report:
        from scdemultiplex.report import check_embedding

        check_embedding(outputs.embedding)
    request = replace(job, default_pool=job.default_pool or outputs.prefix)
    result = as_written(read_and_call(request, job.settings, outputs.outdir / outputs.alleles), outputs)
    if outputs.report:
        from scdemultiplex.report import render_report

        page = render_report(result, name=outputs.prefix, embedding=outputs.embedding)
    write_bundle(result, outputs, page, Workers(job.settings.threads))
    return result
