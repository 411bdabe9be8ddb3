"""The project's page: its summary and two figures, filled into the template."""

import math
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from scdemultiplex.core.wording import TRUE_DOUBLETS, counted, join_with_and
from scdemultiplex.inputs.name_matching import natural_order
from scdemultiplex.project.find_results import is_stained_pool
from scdemultiplex.project.summary import (
    PoolRow,
    ProjectSummary,
    SampleRow,
    TagRow,
    distinct,
    grouped,
    lists_by_sample,
    pools_of_tag,
    sample_identity,
)
from scdemultiplex.report import environment, plotly_script
from scdemultiplex.report.style import (
    BLUE,
    GREY,
    LEGEND_ABOVE,
    MUTED,
    ORANGE,
    TEMPLATE,
    VERMILION,
    Figure,
    line,
    named_axis,
    text,
)

# These keep the page of hundreds of pools to a few screens.
LIMITS = {
    "open": 6,  # findings that are shown in full; with more, each is folded to one line
    "lines": 12,  # of findings, or of pools that need attention; the rest are folded away
    "rows": 30,  # of a table; a longer one scrolls
    "tags": 60,  # in the figure of signals
}
FEW_POINTS = 12  # up to so many points in a figure, or in a row of one, are drawn large
# From good to bad. They differ in shape too, for print in grey.
MARKERS = (
    {"color": BLUE, "symbol": "circle"},
    {"color": ORANGE, "symbol": "diamond"},
    {"color": VERMILION, "symbol": "x"},
)
# The share of doublets that 10x Genomics expects for each 1,000 cells recovered from a well.
CHIP_RATES = {"Next GEM": 0.008, "GEM-X and HT": 0.004}
ROW_SPREAD = 0.7  # the share of a tag's row over which its pools are spread, from top to bottom


def render_page(summary: ProjectSummary) -> str:
    """One self-contained page."""
    return environment("scdemultiplex.project").get_template("project.html").render(_contents(summary))


def project_headline(summary: ProjectSummary) -> str:
    """The verdict as one sentence."""
    pools = summary["pools"]
    names = [pool["name"] for pool in pools if pool["verdict"] != "pass"]
    if not any(pool["has_result"] for pool in pools):
        return "No pool gave a result."
    if not names:
        return "No pool needs attention."
    if len(names) <= 3:
        return f"{join_with_and(names)} {'needs' if len(names) == 1 else 'need'} attention."
    return f"{len(names):,} of the {counted(len(pools), 'pool')} need attention."


def _contents(summary: ProjectSummary) -> dict[str, Any]:
    """Everything that the template shows."""
    pools, samples, findings = summary["pools"], summary["samples"], summary["findings"]
    lists = lists_by_sample(samples)
    tag_rows = sorted(summary["tags"], key=lambda row: natural_order(row["name"]))
    tags = grouped(tag_rows, lambda row: row["name"])
    signals = {
        name: median(row["signal_over_background"] or 0 for row in rows) for name, rows in tags.items()
    }
    if len(tags) > LIMITS["tags"]:  # the figure then has room only for the weakest
        tags = {name: tags[name] for name in sorted(tags, key=signals.__getitem__)}
    figures = {}
    if estimated := [pool for pool in pools if pool["doublet_rate_with_same_sample"] is not None]:
        figures["doublet-rates"] = _doublet_rates_figure(estimated)
    if tags:
        figures["tag-signals"] = _tag_signals_figure(dict(list(tags.items())[: LIMITS["tags"]]))
    project_findings = [each for each in findings if each["scope"] == "project"]
    faults = [each for each in project_findings if each["severity"] != "note"]
    own_warnings = [each for each in findings if each["scope"] == "pool" and each["severity"] != "note"]
    checks = summary["checks"]
    can_see_swaps = checks["stained_pools"] or len(checks["genotyped_pools"]) > 1
    return {
        "summary": summary,
        "headline": project_headline(summary),
        "pools": {pool["name"]: pool for pool in pools},
        "project_findings": project_findings,
        # A pool's own report cannot know of these faults, so the page opens it under them.
        "faults": faults,
        "blamed": distinct(name for each in faults for name in each["pools"]),
        "failing_tags": [each["tags"][0] for each in faults if each["code"] == "failing_reagent"],
        "swaps_unseen": len(pools) > 1 and not can_see_swaps,
        "few_warnings": len(own_warnings) <= LIMITS["open"],
        "own_warnings": grouped(own_warnings, lambda finding: finding["pools"][0]),
        "doubtful": grouped((row for row in samples if row["verdict"] != "pass"), lambda row: row["pool"]),
        "totals": [(total, lists[sample_identity(total)]) for total in summary["sample_totals"]],
        "shared_metadata": _shared_metadata,
        "unnamed": grouped(
            (row for row in samples if not row["declared"] and row["cells"]), lambda row: row["pool"]
        ),
        "tags": tags,
        "signals": signals,
        "pools_of_tag": pools_of_tag,
        "figures": figures,
        "template": TEMPLATE,
        "plotly": plotly_script() if figures else "",
        "most": LIMITS,
    }


def _shared_metadata(lists: list[SampleRow]) -> dict[str, str]:
    """The sheet's values that all lists of a sample share. One that differs describes a pool instead."""
    return {
        key: value
        for key, value in lists[0]["metadata"].items()
        if not is_stained_pool(key) and all(row["metadata"].get(key) == value for row in lists)
    }


def _doublet_rates_figure(pools: Sequence[PoolRow]) -> Figure:
    """A point for each pool, and a line for the rate that loading alone explains on each kind of chip."""
    rate = {pool["name"]: pool["doublet_rate_with_same_sample"] or 0 for pool in pools}
    cells_per_well = {pool["name"]: round((pool["cells"] or 0) / (pool["wells"] or 1)) for pool in pools}
    right = round(1.15 * max(cells_per_well.values()))  # where the axes end
    top = round(1.2 * max(0.01, *rate.values()), 4)
    traces = [
        line(
            f"{chip}: {chip_rate:.1%} for each 1,000",
            [0, right],
            [0, round(chip_rate * right / 1000, 4)],
            GREY,
            dash,
        )
        for (chip, chip_rate), dash in zip(CHIP_RATES.items(), ("solid", "dash"), strict=True)
    ]
    # Neighbours in height get their names on opposite sides, so that the names do not overlap.
    by_height = sorted(rate, key=rate.__getitem__)
    side = {name: "middle left" if rank % 2 else "middle right" for rank, name in enumerate(by_height)}
    few = len(pools) <= FEW_POINTS
    for verdict, marker in zip(("pass", "warn", "fail"), MARKERS, strict=True):
        if names := [pool["name"] for pool in pools if pool["verdict"] == verdict]:
            traces.append(
                {
                    "name": verdict,
                    "x": [cells_per_well[name] for name in names],
                    "y": [rate[name] for name in names],
                    "mode": "markers+text" if few else "markers",
                    "marker": {**marker, "size": 10 if few else 7, "opacity": 0.8},
                    "text": [text(name, 24) for name in names],
                    "textposition": [side[name] for name in names],
                    "textfont": {"color": MUTED, "size": 11},
                    "cliponaxis": False,
                    "hovertemplate": "%{text}: %{x:,} cells, %{y:.1%} true doublets<extra></extra>",
                }
            )
    return {
        "data": traces,
        "layout": {
            "height": 420,
            "legend": LEGEND_ABOVE | {"itemsizing": "trace"},
            "xaxis": {"title": {"text": "Cells recovered from a well"}, "range": [0, right]},
            "yaxis": {"title": {"text": TRUE_DOUBLETS}, "tickformat": ".1~%", "range": [0, top]},
        },
    }


def _tag_signals_figure(tags: Mapping[str, Sequence[TagRow]]) -> Figure:
    """A row for each tag, with a point for each pool that uses it."""
    points = []  # each use of a tag, with its x and y
    for row, uses in enumerate(tags.values()):
        for index, use in enumerate(uses):
            signal = max(use["signal_over_background"] or 1, 1)  # the axis is logarithmic, and starts at 1
            offset = ROW_SPREAD * ((index + 0.5) / len(uses) - 0.5)
            points.append((use, signal, round(row + offset, 3)))
    crowded = len(points) > FEW_POINTS * len(tags)
    traces = [
        {
            "name": status,
            "x": [x for _, x, _ in shown],
            "y": [y for _, _, y in shown],
            "mode": "markers",
            "marker": {**marker, "size": 5 if crowded else 8, "opacity": 0.8},
            "hovertext": [f"{text(use['name'])} in {text(use['pool'])}: {x:,.1f}" for use, x, _ in shown],
            "hoverinfo": "text",
        }
        for status, marker in zip(("good", "weak", "absent"), MARKERS, strict=True)
        if (shown := [point for point in points if point[0]["status"] == status])
    ]
    row_pixels = 48 if crowded and len(tags) <= FEW_POINTS else 31
    strongest = max(10, *(x for _, x, _ in points))
    return {
        "data": traces,
        "layout": {
            "height": max(260, 70 + row_pixels * len(tags)),
            "legend": LEGEND_ABOVE,
            "showlegend": True,
            "xaxis": {
                "title": {"text": "Signal over background"},
                "type": "log",
                "dtick": "D2",  # at 1, 2, 5, 10...
                "tickformat": "~s",
                "range": [-0.1, round(math.log10(strongest) + 0.15, 2)],
            },
            "yaxis": named_axis(list(tags), downward=True) | {"showgrid": True},
        },
    }
