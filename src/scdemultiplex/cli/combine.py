"""`scdemultiplex combine`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from scdemultiplex.cli.console import exit_on, say, show_findings, showing_progress
from scdemultiplex.core.settings import FailOn
from scdemultiplex.core.wording import CALLED_DOUBLETS


def combine(
    outdir: Annotated[Path, Option(metavar="DIR", help="Where the project's page and tables go.")],
    results: Annotated[
        list[Path] | None,
        Argument(help="Folders that `run` wrote to, folders of such folders, or NAME.summary.json files."),
    ] = None,
    pools: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The pools that should have a result: a table with a pool column, such as the project's "
            "sheet. It may also have stained_pool, rna, result and published.",
        ),
    ] = None,
    h5ad: Annotated[
        Literal["project", "samples"] | None,
        Option(
            "--h5ad",
            help="Also write the singlets' counts, as one file or one for each sample. They come from "
            "the matrices of `split`, or from the rna column of --pools.",
        ),
    ] = None,
    fail_on: Annotated[
        FailOn | None, Option(help="Exit with status 3 at this verdict or worse, after writing everything.")
    ] = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")] = False,
) -> None:
    """Put a project's pools on one page and in tables, and look for mislabelled samples."""
    if not results and pools is None:
        raise BadParameter("Give the folders of the results, or --pools.")
    from scdemultiplex import project
    from scdemultiplex.outputs.overview import align
    from scdemultiplex.project.page import project_headline
    from scdemultiplex.project.summary import with_pools

    with showing_progress(quiet):
        summary = project.combine_results(results or (), outdir, pools, h5ad).summary
    if not quiet:
        rows = [
            [pool["name"], f"{pool['singlets']:,}", f"{pool['doublet_rate']:.1%}", pool["verdict"]]
            if pool["has_result"]
            else [pool["name"], "", "", "no result"]
            for pool in summary["pools"]
        ]
        say(align([["Pool", "Singlets", CALLED_DOUBLETS, "Verdict"], *rows], "<>><") + "\n")
    # A pool's own notes were shown by its run.
    shown = [each for each in summary["findings"] if each["scope"] == "project" or each["severity"] != "note"]
    show_findings(map(with_pools, shown), quiet)
    if not quiet:
        say(f"Verdict: {summary['verdict']}. {project_headline(summary)}")
        for written in dict.fromkeys(Path(matrix["file"]).parts[0] for matrix in summary["matrices"]):
            say(f"Singlets: {outdir / written}")
        say(f"Report: {outdir / project.PAGE}")
    exit_on(summary["verdict"], fail_on)
