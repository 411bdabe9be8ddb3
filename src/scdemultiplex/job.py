"""One run from files to files, for the command and the web page."""

from dataclasses import replace

from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Settings
from scdemultiplex.core.workers import Workers
from scdemultiplex.outputs.bundle import Outputs, as_written, write_bundle
from scdemultiplex.request import Request, read_and_call


def run_job(request: Request, settings: Settings, outputs: Outputs) -> Result:
    """Read, call and write."""
    page = None
    if outputs.report:
        from scdemultiplex.report import check_embedding

        check_embedding(outputs.embedding)
    request = replace(request, default_pool=request.default_pool or outputs.prefix)
    result = as_written(read_and_call(request, settings, outputs.outdir / outputs.alleles), outputs)
    if outputs.report:
        from scdemultiplex.report import render_report

        page = render_report(result, name=outputs.prefix, embedding=outputs.embedding)
    write_bundle(result, outputs, page, Workers(settings.threads))
    return result
