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
    called_by_tags,
    other_sex_shares,
    sexes_of_donors,
    shown_samples,
)
from scdemultiplex.core.settings import Embedding
from scdemultiplex.diagnosis.classes import MANY_NEGATIVES
from scdemultiplex.report import charts
from scdemultiplex.report.histograms import Histogram, histogram_figure, list_histograms, open_and_folded
from scdemultiplex.report.methods import loading_advice, methods_paragraph
from scdemultiplex.report.poor_fit import misfit_pictures
from scdemultiplex.report.rna import rna_section
from scdemultiplex.report.style import CROWDED, SAMPLE_COLOURS, TEMPLATE, Figure
from scdemultiplex.report.tag_map import TagMap, check_embedding, class_map, embed, sample_map

__all__ = ["check_embedding", "render_report"]

# Limits that the template keeps to, or tells of. They hold the page under 8 MB, however many the tags.
MOST = {
    "rows": 1000,  # of a table of samples
    "cross_talk": 20,  # pairs of tags in a well
    "metadata": 8,  # columns
    "disputed": charts.MOST_DISPUTED,
    "dots": charts.MOST_DOTS,
    "heatmap": charts.MOST_SAMPLES,
    "colours": len(SAMPLE_COLOURS),
    "unused": MOST_UNUSED,
}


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
    templates.globals["wording"] = wording
    templates.filters.update(
        number=lambda value, digits=0: "" if value is None else f"{value:,.{digits}f}",
        percent=lambda value: "" if value is None else f"{value:.1%}",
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
    drawers = figure_drawers(
        result, tag_map, [histogram for group in histogram_groups for histogram in group]
    )
    misfits = misfit_pictures(result)
    figures = {key: draw() for key, draw in drawers.items()}
    figures |= {picture.key: picture.figure for picture in misfits}
    disputed = {f"disputed-{rank}": sample for rank, sample in enumerate(charts.most_disputed(result))}
    figures |= {key: charts.disputed_figure(result, sample) for key, sample in disputed.items()}
    samples = shown_samples(summary)
    if len(samples) > CROWDED:  # the table then scrolls, so those that need care come first
        samples.sort(key=lambda sample: ("fail", "warn", "pass").index(sample["verdict"]))
    genetics = None
    if "genetics" in summary:
        from scdemultiplex.report.genetics import genetics_section

        genetics = genetics_section(result)
    return {
        "name": name,
        "summary": summary,
        "headline": headline(summary),
        "many_negatives": MANY_NEGATIVES,
        "samples": samples,
        "crowded": len(samples) + 2 > CROWDED,
        "by_tags": called_by_tags(summary),
        "sexes": sexes_of_donors(summary),
        "disputed": disputed,
        "other_sex": other_sex_shares(summary),
        "loading_advice": loading_advice(summary),
        "well_names": {well["well"]: well["name"] or well["well"] for well in summary["wells"]},
        "misfits": misfits,
        "histogram_groups": histogram_groups,
        "rna": rna_section(summary) if "rna" in summary and summary["rna"]["used"] else None,
        "genetics": genetics,
        "combinations": any(len(label.tags) > 1 for label in result.pool.labels),
        "tag_map": tag_map,
        "stage_names": charts.STAGE_NAMES,
        "methods_paragraph": methods_paragraph(summary),
        "figures": figures,
        "template": TEMPLATE,
        "plotly": plotly_script(),
        "most": MOST,
    }


def plotly_script() -> str:
    """The plotly.js that the plotly package carries, found without the cost of importing that."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("The report needs the package plotly.", name="plotly")
    return Path(package.origin).with_name("package_data").joinpath("plotly.min.js").read_text("utf-8")
