"""The HTML of a pool's page, and of its result: the report's own template, with controls added."""

from dataclasses import dataclass, replace
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader

from scdemultiplex.core.result import Result, Summary
from scdemultiplex.core.settings import Method
from scdemultiplex.inputs.limits import MAX_COUNT
from scdemultiplex.report import contents, environment, histograms
from scdemultiplex.web.inspection import Inspection
from scdemultiplex.web.snapshot import Snapshot
from scdemultiplex.web.terms import METHOD_TITLES, Wording

MOST_FIELDS = 10_000  # features times wells; past it, a browser crawls


@dataclass(frozen=True)
class MethodHelp:
    use: str
    cutoffs: str  # what a cutoff decides under it


METHODS = {
    Method.JOINT: MethodHelp(
        "The default. It weighs all tags at once, and gives each call a probability.",
        "The model keeps to a cutoff that you set: that tag is present above it and absent otherwise. "
        "It decides the other tags by itself, whatever their fitted cutoffs.",
    ),
    Method.BETABINOMIAL: MethodHelp(
        "The published scDemultiplex method. It lets more doublets through.",
        "Cutoffs give only the first calls. The refinement may then move a cell from either side of them.",
    ),
    Method.CUTOFF: MethodHelp(
        "The simplest. A cell carries each tag that is above its cutoff.",
        "Cutoffs decide every call: one tag above its cutoff is a singlet, more a doublet, none a negative.",
    ),
}


@cache
def _environment() -> Environment:
    loaders = [PackageLoader("scdemultiplex.web"), PackageLoader("scdemultiplex.report")]
    return environment().overlay(loader=ChoiceLoader(loaders))


def _render(file: str, /, **values: object) -> str:
    template = _environment().get_template(file)
    return template.render(values, methods=METHODS, method_titles=METHOD_TITLES, max_count=MAX_COUNT)


def gone_page() -> str:
    return _render("gone.html")


def pool_page(this: Snapshot) -> str:
    """The files, hashtags, names and method of a pool."""
    found = this.found or Inspection()
    typable = len(found.features) * len(found.wells) <= MOST_FIELDS
    return _render("pool.html", this=this, found=found, typable=typable)


def _reworded(summary: Summary, wording: Wording) -> Summary:
    """The same verdict and findings, with each way out as the page offers it."""
    return {
        **summary,
        "findings": [
            {**finding, "message": wording(finding["message"]), "advice": wording(finding["advice"])}
            for finding in summary["findings"]
        ],
        "tags": [
            {**tag, "wells": [{**fit, "reason": wording(fit["reason"])} for fit in tag["wells"]]}
            for tag in summary["tags"]
        ],
        "input": summary["input"] | {"notes": [wording(note) for note in summary["input"]["notes"]]},
    }


def result_page(this: Snapshot, result: Result) -> str:
    summary = _reworded(result.summary, this.wording())
    return _render(
        "result.html",
        **contents(replace(result, summary=summary), this.choices.name) | {"plotly": ""},
        this=this,
        ids={tag["name"]: tag["id"] for tag in summary["tags"]},
        margin=histograms.MARGIN,
    )
