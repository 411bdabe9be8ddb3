"""All the files of one run."""

from dataclasses import dataclass, replace
from pathlib import Path

from scdemultiplex.core import progress
from scdemultiplex.core.findings import finding, with_findings
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Embedding, Export
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.core.workers import ONE_THREAD, Workers
from scdemultiplex.outputs.exports import SUFFIXES, export_findings, render_export
from scdemultiplex.outputs.file_names import check_prefix, file_stems
from scdemultiplex.outputs.overview import render_multiqc
from scdemultiplex.outputs.staging import staged
from scdemultiplex.outputs.stale_matrices import warning_of_stale_matrices
from scdemultiplex.outputs.tables import formula_like_names, write_calls, write_lists
from scdemultiplex.outputs.text_files import write_json, write_text


@dataclass(frozen=True)
class Outputs:
    """Where the results go, and which optional ones are made."""

    outdir: Path
    prefix: str = "pool"
    report: bool = True
    embedding: Embedding = Embedding.QUICK
    exports: tuple[Export, ...] = ()

    def __post_init__(self) -> None:
        check_prefix(self.prefix)

    @property
    def lists(self) -> str:
        return f"{self.prefix}.barcodes"

    @property
    def alleles(self) -> str:
        """A BAM file's counts take long to make, so they are a result of their own, and outlast a rerun."""
        return f"{self.prefix}.alleles"

    @property
    def page(self) -> str:
        return f"{self.prefix}.report.html"


def as_written(result: Result, outputs: Outputs) -> Result:
    """Add what only writing can tell: each sample's file, and what a format could not hold."""
    summary = result.summary.copy()
    stems = file_stems(sample["name"] for sample in summary["samples"])
    summary["samples"] = [
        {**sample, "file": f"{outputs.lists}/{stems[sample['name']]}.txt"} for sample in summary["samples"]
    ]
    if "genetics" in summary:
        from scdemultiplex.outputs.genetics import with_donor_files

        summary["genetics"] = with_donor_files(summary["genetics"], outputs.prefix)
    findings = [each for export in dict.fromkeys(outputs.exports) for each in export_findings(result, export)]
    if names := formula_like_names(result.calls):
        findings.append(
            finding(
                "apostrophe_added",
                "warn",
                "In CSV files these get a leading apostrophe, so that spreadsheets keep them as text: "
                f"{abridged_list(names)}.",
                "Remove it when a program reads the table, or start each name with a letter or digit.",
            )
        )
    return replace(result, summary=with_findings(summary, findings))


def write_bundle(result: Result, outputs: Outputs, page: str | None, workers: Workers = ONE_THREAD) -> None:
    """Write every file, or none. `result` comes from `as_written`, and `page` is its report."""
    name = outputs.prefix
    progress.advance("Writing results", 0)
    lists = {sample["name"]: sample["file"] for sample in result.summary["samples"]}
    lists |= {"Doublet": f"{name}.doublets.txt", "Negative": f"{name}.negatives.txt"}
    calls = f"{name}.calls.csv"
    with warning_of_stale_matrices(outputs.outdir / calls, name), staged(outputs.outdir, name) as folder:
        (folder / outputs.lists).mkdir()
        workers.both(
            lambda: write_lists(result.calls, {call: folder / file for call, file in lists.items()}),
            lambda: write_calls(result.calls, folder / calls, workers),
        )
        if "genetics" in result.summary:
            from scdemultiplex.outputs.genetics import write_genetics

            write_genetics(result, folder, name)
        write_json(folder / f"{name}.summary.json", result.summary)
        write_text(folder / f"{name}_mqc.json", render_multiqc(result, name))
        for export in outputs.exports:
            write_text(folder / (name + SUFFIXES[export]), render_export(result, export))
        if page is not None:
            write_text(folder / outputs.page, page)
    progress.advance("Writing results", 1)
