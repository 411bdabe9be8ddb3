"""`scdemultiplex split`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from scdemultiplex.cli.console import checking_options, say, showing_progress, warn
from scdemultiplex.core.records import CALLS_SUFFIX, DEFAULT_PREFIX


def split(
    matrix: Annotated[Path, Argument(help="A Cell Ranger outs folder, matrix folder or .h5; or an .h5ad.")],
    calls: Annotated[Path, Option(help="NAME.calls.csv from `run`, or any table of barcode,call.")],
    outdir: Annotated[Path, Option(help="The folder that gets NAME.matrices/ and NAME.split.json.")],
    kind: Annotated[
        Literal["mtx", "h5ad"], Option("--format", help="A Cell Ranger folder or an AnnData for each sample.")
    ] = "mtx",
    prefix: Annotated[
        str | None,
        Option(help="The NAME in the output's file names.", show_default="that of NAME.calls.csv, else pool"),
    ] = None,
    run_summary: Annotated[
        Path | None,
        Option(
            "--summary",
            help="The run's summary, which gives the cells their sample's verdict, donor and metadata.",
            show_default="NAME.summary.json beside NAME.calls.csv",
        ),
    ] = None,
    vdj: Annotated[
        list[Path] | None,
        Option(
            help="Cell Ranger's V(D)J contig annotations or AIRR table, or their folder, to cut into "
            "NAME.vdj/. Repeat it for several.",
            show_default="those in an outs folder",
        ),
    ] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")] = False,
) -> None:
    """Write each sample's matrix, with its calls. Doublets and negatives get one too."""
    from scdemultiplex.outputs.file_names import check_prefix
    from scdemultiplex.outputs.overview import align
    from scdemultiplex.splitting import split_matrix

    if prefix is None:
        prefix = calls.name.rpartition(CALLS_SUFFIX)[0] or DEFAULT_PREFIX
    with checking_options():
        check_prefix(prefix)
    with showing_progress(quiet):
        summary = split_matrix(matrix, calls, outdir, prefix, kind, run_summary, vdj or ())
    left_out = summary["left_out"]
    if left_out["barcodes"]:
        uncalled = (
            f"{left_out['barcodes']:,} barcodes of the matrix, with {left_out['total_count']:,} counts,"
        )
        if not left_out["expected"]:
            warn(f"{uncalled} have no call in {calls.name} and were left out. To keep them, call them too.")
        elif not quiet:
            say(f"{uncalled} have no call and were left out as empty droplets.")
    if not quiet:
        rows = [
            [each["name"], f"{each['cells']:,}", f"{each['total_count']:,}", each["file"]]
            for each in summary["matrices"]
        ]
        say(align([["Sample", "Cells", "Counts", f"In {outdir}"], *rows], "<>><"))
        if summary["vdj"]:
            say(f"V(D)J tables: {outdir / f'{prefix}.vdj'}")
