"""The HTML report: one page that says whether the hashing worked, and shows why."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from scdemultiplex.core import wording
from scdemultiplex.core.findings import headline, shown_verdict
from scdemultiplex.core.result import MOST_UNUSED, Result, SampleSummary, other_sex_shares, shown_samples
from scdemultiplex.core.settings import Embedding
from scdemultiplex.core.wording import join_with_and, shorten, well_title
from scdemultiplex.report import charts
from scdemultiplex.report.histograms import Histogram, histogram_figure, list_histograms
from scdemultiplex.report.methods import methods_paragraph
from scdemultiplex.report.poor_fit import misfit_pictures
from scdemultiplex.report.rna import rna_section
from scdemultiplex.report.style import CROWDED, SAMPLE_COLOURS, TEMPLATE
from scdemultiplex.report.tag_map import check_embedding, class_map, embed, sample_map

__all__ = ["check_embedding", "render_report"]


# These keep the page under 8 MB for any number of tags and wells.
MOST_HISTOGRAMS = 288
MOST_ROWS = 1000
MOST_CROSS_TALK = 20  # pairs of tags in a well
MOST_FACTS = 8  # columns of the samples table
OPEN_HISTOGRAMS = 16  # where there are many; the others are folded away
METHOD_NAMES = {
    "joint": "the default method, the joint model of all tags",
    "betabinomial": "the published beta-binomial method",
    "cutoff": "cutoffs alone",
}
REFINEMENT_SETTINGS = ("fdr", "max_iterations", "refine")  # which only the beta-binomial stage has
STOP_REASONS = {
    "converged": "no call changed",
    "max_iterations": "the last allowed round was reached",
    "singlets_moved": "one tag began to take other tags' singlets",
    "too_few_tags": "too few tags have singlets",
}


def render_report(result: Result, *, name: str, embedding: Embedding = Embedding.QUICK) -> str:
    """The report as one self-contained HTML page. The same result gives the same text."""
    return environment().get_template("report.html").render(contents(result, name, embedding))


@cache
def environment() -> Environment:
    """The report's templates, with the filters that they use."""
    templates = Environment(
        loader=PackageLoader("scdemultiplex.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters["number"] = lambda value, digits=0: "" if value is None else f"{value:,.{digits}f}"
    templates.filters["percent"] = lambda value: "" if value is None else f"{value:.1%}"
    templates.filters["sentence"] = lambda words: words[:1].upper() + words[1:].rstrip(".") + "."
    templates.globals["wording"] = wording
    templates.filters["join_with_and"] = join_with_and
    templates.filters["shown_verdict"] = shown_verdict
    templates.filters["well_title"] = lambda well: well_title(well["well"], well["name"])
    return templates


def contents(result: Result, name: str, embedding: Embedding = Embedding.QUICK) -> dict[str, Any]:
    """Everything that the template shows."""
    summary = result.summary
    places = embed(result, embedding)
    every = list_histograms(result)
    groups = _in_groups(every)
    shown = [histogram for group in groups for histogram in group]
    samples = shown_samples(summary)
    if len(samples) > CROWDED:
        samples.sort(key=lambda sample: ("fail", "warn", "pass").index(sample["verdict"]))
    misfits = misfit_pictures(result)
    figures = {
        **{picture.key: picture.figure for picture in misfits},
        "cells": charts.cells_figure(result),
        **{f"tag-{number}": histogram_figure(histogram) for number, histogram in enumerate(shown)},
        "tags-by-call": charts.tags_figure(result),
        "map-by-sample": sample_map(result, places),
        "map-by-class": class_map(result, places),
        "stages": charts.stages_figure(result),
    }
    if summary["classes"]["doublets"]:
        figures["doublets"] = charts.doublets_figure(result)
    if result.calls["probability"].notna().any():
        figures["probabilities"] = charts.probability_figure(result)
    parameters = {key: _plain(value) for key, value in summary["parameters"].items()}
    genetics = None
    if "genetics" in summary:
        from scdemultiplex.report.genetics import genetics_section

        genetics = genetics_section(result)
    return {
        "name": name,
        "rna": rna_section(result) if "rna" in summary and summary["rna"]["used"] else None,
        "misfits": misfits,
        "genetics": genetics,
        "summary": summary,
        "method": summary["parameters"]["method"],
        "method_names": METHOD_NAMES,
        "stop_reasons": STOP_REASONS,
        "stage_names": charts.STAGE_NAMES,
        "parameters": {key: value for key, value in parameters.items() if key not in REFINEMENT_SETTINGS},
        "refinement_settings": {key: parameters[key] for key in REFINEMENT_SETTINGS},
        "methods_paragraph": methods_paragraph(summary),
        "other_sex": other_sex_shares(summary),
        "headline": headline(summary),
        "samples": samples,
        "facts": _facts(samples[:MOST_ROWS]),
        "with_expected": any(sample["expected_cells"] is not None for sample in samples),
        "well_names": {well["well"]: well["name"] or well["well"] for well in summary["wells"]},
        "crowded": len(samples) + 2 > CROWDED,
        "histogram_groups": groups,
        "all_histograms": len(every),
        "combinations": any(len(label.tags) > 1 for label in result.pool.labels),
        "places": places,
        "figures": figures,
        "template": TEMPLATE,
        "plotly": plotly_script(),
        "most": {
            "rows": MOST_ROWS,
            "cross_talk": MOST_CROSS_TALK,
            "heatmap": charts.MOST_SAMPLES,
            "colours": len(SAMPLE_COLOURS),
            "unused": MOST_UNUSED,
        },
    }


def _facts(samples: list[SampleSummary]) -> dict[str, dict[str, str]]:
    """The samples table's donor and metadata: for each column that is filled, each sample's text."""
    rows = {sample["name"]: {"Donor": sample["donor"] or "", **sample["metadata"]} for sample in samples}
    titles = list(dict.fromkeys(title for row in rows.values() for title, text in row.items() if text))
    return {
        title: {name: shorten(row.get(title, "")) for name, row in rows.items()}
        for title in titles[:MOST_FACTS]
    }


def _in_groups(every: list[Histogram]) -> list[list[Histogram]]:
    """One group; or, of many, the weakest tags that have signal, and then as many others as fit."""
    present = sum(histogram.fit["status"] != "absent" for histogram in every)
    if len(every) <= CROWDED and len(every) - present <= MOST_UNUSED:
        return [every]

    def claim(index: int) -> tuple[int, float]:
        fit = every[index].fit
        return ("weak", "good", "absent").index(fit["status"]), fit["signal_over_background"] or 0

    ranked = sorted(range(len(every)), key=claim)[:MOST_HISTOGRAMS]
    first = present if present <= CROWDED else OPEN_HISTOGRAMS
    return [[every[index] for index in sorted(part)] for part in (ranked[:first], ranked[first:])]


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {item}" for key, item in value.items()) or "none"
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def plotly_script() -> str:
    """The plotly.js that the plotly package carries, found without the cost of importing that."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("The report needs the package plotly.", name="plotly")
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
