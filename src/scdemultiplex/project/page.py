"""The project's page: its summary, filled into the template."""

from statistics import median
from typing import Any

from jinja2 import ChoiceLoader, PackageLoader

from scdemultiplex.core.wording import CALLED_DOUBLETS, DOUBLET_RATES, TRUE_DOUBLETS, counted, join_with_and
from scdemultiplex.project.figures import doublet_rates_figure, tag_signals_figure
from scdemultiplex.project.find_results import natural_order
from scdemultiplex.project.pools_table import is_stained_pool
from scdemultiplex.project.summary import ProjectSummary, SampleRow, TagRow, grouped
from scdemultiplex.report import environment, plotly_script
from scdemultiplex.report.style import TEMPLATE

MOST_OPEN = 6  # with more findings, each pool is folded to one line
ROWS_BEFORE_SCROLLING = 30
MOST_LINES = 12  # of findings or pools to attend to; the rest are folded away
MOST_TAGS = 60  # in the figure
MOST_METADATA_COLUMNS = 3  # the table of samples has them all


def render_page(summary: ProjectSummary) -> str:
    """One self-contained page."""
    loaders = [PackageLoader("scdemultiplex.project"), PackageLoader("scdemultiplex.report")]
    templates = environment().overlay(loader=ChoiceLoader(loaders))
    templates.filters = templates.filters | {"counted": counted}
    return templates.get_template("project.html").render(_contents(summary))


def project_headline(summary: ProjectSummary) -> str:
    """The verdict as one sentence."""
    pools = summary["pools"]
    names = [pool["name"] for pool in pools if pool["verdict"] != "pass"]
    if not any(pool["has_result"] for pool in pools):
        return "No pool gave a result."
    if not names:
        return "No pool needs attention."
    if len(names) <= 3:
        return f"{join_with_and(names)} need{'s' * (len(names) == 1)} attention."
    return f"{len(names):,} of the {counted(len(pools), 'pool')} need attention."


def _contents(summary: ProjectSummary) -> dict[str, Any]:
    pools, samples = summary["pools"], summary["samples"]
    named = grouped((row for row in samples if row["declared"]), lambda row: row["name"])
    tags = grouped(
        sorted(summary["tags"], key=lambda row: natural_order(row["name"])), lambda row: row["name"]
    )
    if len(tags) > MOST_TAGS:
        tags = dict(sorted(tags.items(), key=lambda item: _signal(item[1])))
    figures = {}
    if summary["cells"]:
        figures["doublet-rates"] = doublet_rates_figure(pools)
    if tags:
        figures["tag-signals"] = tag_signals_figure(dict(list(tags.items())[:MOST_TAGS]))
    return {
        "summary": summary,
        "headline": project_headline(summary),
        "doubtful": grouped((row for row in samples if row["verdict"] != "pass"), lambda row: row["pool"]),
        "pools": {pool["name"]: pool for pool in pools},
        "across": [found for found in summary["findings"] if found["scope"] == "project"],
        "own": grouped(
            (
                found
                for found in summary["findings"]
                if found["scope"] == "pool" and found["severity"] != "note"
            ),
            lambda found: found["pools"][0],
        ),
        "named": named,
        "facts": _facts(named),
        "unnamed": grouped(
            (row for row in samples if not row["declared"] and row["cells"]), lambda row: row["pool"]
        ),
        "tags": tags,
        "failing": {tag for f in summary["findings"] if f["code"] == "failing_reagent" for tag in f["tags"]},
        "signals": {name: _signal(uses) for name, uses in tags.items()},
        "figures": figures,
        "words": {"called": CALLED_DOUBLETS, "true": TRUE_DOUBLETS, "rates": DOUBLET_RATES},
        "template": TEMPLATE,
        "plotly": plotly_script() if figures else "",
        "most": {"open": MOST_OPEN, "rows": ROWS_BEFORE_SCROLLING, "lines": MOST_LINES, "tags": MOST_TAGS},
    }


def _signal(uses: list[TagRow]) -> float:
    return median(use["signal_over_background"] or 0 for use in uses)


def _facts(named: dict[str, list[SampleRow]]) -> dict[str, dict[str, str]]:
    """Each sample's value in the first columns of metadata that describe a sample, and not its pool."""
    columns: dict[str, dict[str, set[str]]] = {}
    for name, rows in named.items():
        for row in rows:
            for key, value in {"donor": row["donor"], **row["metadata"]}.items():
                if value and not is_stained_pool(key):
                    columns.setdefault(key, {}).setdefault(name, set()).add(value)
    fixed = [key for key, values in columns.items() if all(len(each) == 1 for each in values.values())]
    return {
        key: {name: min(each) for name, each in columns[key].items()} for key in fixed[:MOST_METADATA_COLUMNS]
    }
