"""`scdemultiplex run`."""

from pathlib import Path
from typing import Annotated

import typer

from scdemultiplex.cli.console import checking_options, exit_on, say, show_findings, showing_progress
from scdemultiplex.core.findings import headline
from scdemultiplex.core.settings import Embedding, Export, FailOn, Method, Refine, Settings


def _option(panel: str, text: str, metavar: str | None = "FILE") -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar=metavar, help=text, rich_help_panel=panel)
    return option


def run(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="Tag counts: Cell Ranger's outs, a matrix folder, .h5, .h5ad, .h5mu, .tar.gz or a table. "
            "With genetics it needs no tags, and may be a folder of allele counts.",
        ),
    ],
    outdir: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")],
    prefix: Annotated[str, typer.Option(metavar="NAME", help="The start of each result's name.")] = "pool",
    tags: Annotated[
        str | None,
        _option("Input", "All the features that are hashtags, by name or id.", "A,B"),
    ] = None,
    samples: Annotated[
        Path | None, _option("Input", "A table of sample,tags (and well), or a cellranger multi config.")
    ] = None,
    pool: Annotated[
        str | None,
        _option(
            "Input", "Which rows of a samples table with a pool column apply. By default the prefix.", "NAME"
        ),
    ] = None,
    default_pool: Annotated[str | None, typer.Option(hidden=True)] = None,  # the pipeline's name for the pool
    cells: Annotated[
        Path | None,
        _option("Input", "The barcodes to call: a list, a filtered matrix or a confidence table."),
    ] = None,
    wells: Annotated[
        str | None,
        _option(
            "Input",
            "What tells wells or merged pools apart: a column's name, prefix, suffix or none. It overrules "
            "the guess.",
            "COLUMN",
        ),
    ] = None,
    rna: Annotated[Path | None, _option("Input", "The genes' matrix, if it is not in INPUT.", "PATH")] = None,
    no_rna: Annotated[
        bool, typer.Option("--no-rna", help="Leave the genes unread.", rich_help_panel="Input")
    ] = False,
    genetics: Annotated[
        Path | None,
        _option(
            "Genetics", "A BAM file, allele counts or a genetic tool's result: a file or its folder.", "PATH"
        ),
    ] = None,
    variants: Annotated[
        Path | None,
        _option(
            "Genetics", "Count the BAM file at these sites. By default it is that of the outs folder.", "VCF"
        ),
    ] = None,
    known_donors: Annotated[
        Path | None,
        _option("Genetics", "The donors' genotypes, named as in the samples table's donor column.", "VCF"),
    ] = None,
    method: Annotated[
        Method,
        _option(
            "Calling", "The stage that gives the final call. betabinomial is the published method.", None
        ),
    ] = Settings.method,
    min_probability: Annotated[
        float,
        _option("Calling", "A singlet below this probability becomes Negative.", "P"),
    ] = Settings.min_probability,
    cutoffs: Annotated[
        Path | None, _option("Calling", "A table of tag,cutoff on the CLR scale. Tags left out are fitted.")
    ] = None,
    initial_calls: Annotated[
        Path | None, _option("Calling", "Start from another tool's calls; at the least barcode,call.")
    ] = None,
    fdr: Annotated[
        float, _option("Calling", "The beta-binomial stage's false discovery rate.", None)
    ] = Settings.fdr,
    max_iterations: Annotated[
        int, _option("Calling", "The most rounds of the beta-binomial stage.", None)
    ] = Settings.max_iterations,
    refine: Annotated[
        Refine,
        _option("Calling", "The cells that the beta-binomial stage may change.", None),
    ] = Settings.refine,
    threads: Annotated[
        int,
        _option("Calling", "Cores for large pools and BAM files. No result depends on it.", None),
    ] = Settings.threads,
    no_report: Annotated[
        bool, typer.Option("--no-report", help="Skip the HTML report.", rich_help_panel="Output")
    ] = False,
    compare: Annotated[
        Path | None,
        _option("Output", "Another tool's calls, to show beside ours. By default Cell Ranger's own."),
    ] = None,
    embedding: Annotated[
        Embedding,
        _option("Output", "The report's map. umap needs the extra of that name.", None),
    ] = Embedding.QUICK,
    export: Annotated[
        list[Export] | None,
        _option("Output", "Also write the calls for this tool. May be repeated.", None),
    ] = None,
    fail_on: Annotated[
        FailOn | None,
        _option("Output", "Exit with status 3 at this verdict or worse, after writing everything.", None),
    ] = None,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print only warnings and errors.", rich_help_panel="Output")
    ] = False,
) -> None:
    """Call each cell's sample, and write a barcode list for each sample."""
    from scdemultiplex.inputs import Request
    from scdemultiplex.outputs.bundle import Outputs
    from scdemultiplex.outputs.overview import format_table
    from scdemultiplex.request import run_job

    if rna and no_rna:
        raise typer.BadParameter("Give --rna or --no-rna, not both.")
    with checking_options():
        settings = Settings(method, fdr, max_iterations, refine, min_probability, threads)
        outputs = Outputs(outdir, prefix, not no_report, embedding, tuple(export or ()))
    # The request's fields have the names of this function's parameters.
    request = Request.from_arguments(locals() | {"rna": False if no_rna else rna})
    with showing_progress(quiet):
        result = run_job(request, settings, outputs)
    if not quiet:
        say("\n".join([*result.pool.notes, "", format_table(result).rstrip(), ""]))
    verdict = result.summary["verdict"]
    show_findings(result.summary["findings"], quiet)
    if not quiet or verdict != "pass":
        say(f"Verdict: {verdict}. {headline(result.summary)}")
    if not quiet:
        say(f"Barcode lists: {outdir / outputs.lists}")
        if outputs.report:
            say(f"Report: {outdir / outputs.page}")
        if (outdir / outputs.alleles).is_dir():
            say(f"Allele counts, which can identify people: {outdir / outputs.alleles}")
    exit_on(verdict, fail_on)
