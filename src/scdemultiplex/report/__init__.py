"""The HTML report: one page that says whether the hashing worked, and shows why.

`contents` gathers the values and the figures, and templates/report.html lays them out. The web page extends
that template, and `scdemultiplex.plots` draws the same figures one by one.
"""

from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from scdemultiplex.core import wording
from scdemultiplex.core.findings import headline, shown_verdict
from scdemultiplex.core.result import (
    MOST_UNUSED,
    Result,
    Summary,
    called_by_tags,
    other_sex_shares,
    sexes_of_donors,
    shown_samples,
)
from scdemultiplex.core.settings import Embedding
from scdemultiplex.diagnosis.classes import MANY_NEGATIVES
from scdemultiplex.report import charts
from scdemultiplex.report.histograms import (
    MOST_HISTOGRAMS,
    Histogram,
    histogram_figure,
    list_histograms,
    open_and_folded,
)
from scdemultiplex.report.methods import loading_advice, methods_paragraph
from scdemultiplex.report.pictures import MOST_DOTS, MOST_PICTURES, disputed_pictures, misfit_pictures
from scdemultiplex.report.sections import MOST_ROWS, genetics_section, rna_section
from scdemultiplex.report.style import CROWDED, SAMPLE_COLOURS, TEMPLATE, Figure
from scdemultiplex.report.tag_map import TagMap, check_embedding, class_map, embed, sample_map

__all__ = ["check_embedding", "render_report"]

# Limits that the template keeps to, or tells of. They hold the page under 8 MB, however many the tags.
MOST = {
    "rows": 1000,  # of a table of samples
    "cross_talk": 20,  # pairs of tags in a well
    "metadata": 8,  # columns
    "wide_rows": MOST_ROWS,
    "pictures": MOST_PICTURES,
    "histograms": MOST_HISTOGRAMS,
    "dots": MOST_DOTS,
    "heatmap": charts.MOST_SAMPLES,
    "colours": len(SAMPLE_COLOURS),
    "unused": MOST_UNUSED,
}
REFINEMENT_SETTINGS = ("fdr", "max_iterations", "refine")  # only the method `betabinomial` uses these


def render_report(result: Result, *, name: str, embedding: Embedding = Embedding.QUICK) -> str:
    """The report as one self-contained HTML page. The same result gives the same text."""
    return environment().get_template("report.html").render(contents(result, name, embedding))


@cache
def environment(*packages: str) -> Environment:
    """The report's templates and filters, with the templates of any `packages` that build on them."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, __name__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    # The web page gives its own `reword`, which turns the command's options in a message into links.
    templates.globals.update(wording=wording, reword=str)
    templates.filters.update(
        number=lambda value, digits=0: "" if value is None else f"{value:,.{digits}f}",
        percent=lambda value, of=1, digits=1: "" if value is None else f"{value / of:.{digits}%}",
        # A table cell's opacity for its share of the row. The power lets a small share be seen.
        shade=lambda cells, row: f"{0.55 * (cells / sum(row)) ** 0.6:.0%}",
        finding_title=lambda finding: finding["code"].replace("_", " ").capitalize().replace("Rna", "RNA"),
        sentence=lambda words: words[:1].upper() + words[1:].rstrip(".") + ".",
        join_with_and=wording.join_with_and,
        shown_verdict=shown_verdict,
        well_title=lambda well: wording.well_title(well["well"], well["name"]),
    )
    return templates


def figure_drawers(
    result: Result, tag_map: TagMap | None, histograms: list[Histogram]
) -> dict[str, Callable[[], Figure]]:
    """For each figure that has something to show, its id on the page and a function that draws it."""
    drawers: dict[str, Callable[[], Figure]] = {
        "cells": partial(charts.cells_figure, result),
        **{histogram.key: partial(histogram_figure, histogram) for histogram in histograms},
        "doublets": partial(charts.doublets_figure, result),
        "stages": partial(charts.stages_figure, result),
    }
    if tag_map:
        drawers["tags-by-call"] = partial(charts.tags_figure, result)
        drawers["map-by-sample"] = partial(sample_map, result, tag_map)
        drawers["map-by-class"] = partial(class_map, result, tag_map)
    if result.summary["parameters"]["method"] == "joint":
        drawers["probabilities"] = partial(charts.probability_figure, result)
    return drawers


def contents(result: Result, name: str, embedding: Embedding = Embedding.QUICK) -> dict[str, Any]:
    """Everything that the template shows."""
    summary = result.summary
    tag_map = embed(result, embedding)
    histogram_groups = open_and_folded(list_histograms(result))
    histograms = [histogram for group in histogram_groups for histogram in group]
    figures = {key: draw() for key, draw in figure_drawers(result, tag_map, histograms).items()}
    misfits = {f"misfit-{rank}": picture for rank, picture in enumerate(misfit_pictures(result))}
    disputed = {f"disputed-{rank}": picture for rank, picture in enumerate(disputed_pictures(result))}
    figures |= {key: picture.figure for key, picture in (misfits | disputed).items()}
    samples = shown_samples(summary)
    if len(samples) > CROWDED:  # the table then scrolls, so those that need care come first
        samples.sort(key=lambda sample: ("fail", "warn", "pass").index(sample["verdict"]))
    sheet_columns = {
        title: None for sample in samples for title, value in sample["metadata"].items() if value
    }
    return {
        "name": name,
        "summary": summary,
        "headline": headline(summary),
        "many_negatives": summary["classes"]["negatives"] > MANY_NEGATIVES * summary["cells"],
        "samples": samples,
        "crowded": len(samples) + 2 > CROWDED,  # the figures add the doublets and the negatives
        "sheet_columns": list(sheet_columns),
        "by_tags": called_by_tags(summary),
        "sexes": sexes_of_donors(summary),
        "other_sex": other_sex_shares(summary),
        "loading_advice": loading_advice(summary),
        "well_names": {well["well"]: well["name"] or well["well"] for well in summary["wells"]},
        "compared_singlets": _compared_singlets(summary) if "comparison" in summary else None,
        "disputed": disputed,
        "misfits": misfits,
        "histogram_groups": histogram_groups,
        "all_histograms": len(result.curves),
        "rna": rna_section(summary, samples) if "rna" in summary and summary["rna"]["used"] else None,
        "genetics": genetics_section(result) if "genetics" in summary else None,
        "combinations": any(len(label.tags) > 1 for label in result.pool.labels),
        "tag_map": tag_map,
        "stage_names": charts.STAGE_NAMES,
        "unused_settings": () if summary["parameters"]["method"] == "betabinomial" else REFINEMENT_SETTINGS,
        "methods_paragraph": methods_paragraph(summary),
        "figures": figures,
        "template": TEMPLATE,
        "plotly": plotly_script(),
        "most": MOST,
    }


def _compared_singlets(summary: Summary) -> tuple[int, int]:
    """Of the cells that both tools call singlets: those in the same sample, and those in another."""
    comparison = summary["comparison"]
    same_sample = sum(sample["both"] for sample in comparison["samples"])
    return same_sample, comparison["classes"]["singlets"]["singlets"] - same_sample


def plotly_script() -> str:
    """The plotly.js that the plotly package carries, found without the cost of importing that."""
    package = find_spec("plotly")
    assert package and package.origin, "plotly is not installed"  # noqa: PT018
    return Path(package.origin).with_name("package_data").joinpath("plotly.min.js").read_text("utf-8")
