"""The figures that count cells: by sample, by class, by probability and by stage."""

from collections.abc import Sequence

import numpy as np

from scdemultiplex.core.result import ClassCounts, Result, shown_samples
from scdemultiplex.report.labels import text
from scdemultiplex.report.style import (
    CLASS_COLOURS,
    CROWDED,
    LEGEND_ABOVE,
    Figure,
    named_axis,
    rows_height,
)

STAGE_NAMES = {
    "cutoff": "Cutoffs",
    "initial_calls": "Initial calls",
    "betabinomial": "Beta-binomial",
    "joint": "Joint model",
    "rna": "With the RNA",
    "genetics": "With genetics",
}
PROBABILITY_EDGES = (0.5, 0.7, 0.9, 0.95, 0.99)
MOST_NAMED_BARS = 100  # more names than this do not fit under upright bars


def cells_figure(result: Result) -> Figure:
    """Cells of each sample, with the doublets and negatives."""
    samples, classes = shown_samples(result.summary), result.summary["classes"]
    return named_bars(
        [sample["name"] for sample in samples] + ["Doublet", "Negative"],
        [sample["cells"] for sample in samples] + [classes["doublets"], classes["negatives"]],
        [CLASS_COLOURS[name] for name in ["Singlet"] * len(samples) + ["Doublet", "Negative"]],
        unit="Cells",
    )


def named_bars(names: list[str], cells: list[int], colours: list[str], *, unit: str) -> Figure:
    """A bar for each name."""
    upright = len(names) > CROWDED
    along, across = ("x", "y") if upright else ("y", "x")
    bars: dict[str, object] = {
        "type": "bar",
        "orientation": "v" if upright else "h",
        along: list(range(len(names))),
        across: cells,
        "marker": {"color": colours},
        "hovertext": [f"{text(name)}: {count:,}" for name, count in zip(names, cells, strict=True)],
        "hoverinfo": "text",
    }
    names_axis = named_axis(names, downward=not upright)
    if upright:
        names_axis |= {"tickangle": -90, "showticklabels": len(names) <= MOST_NAMED_BARS}
    else:
        bars["width"] = min(0.8, 0.2 * len(names))
        bars |= {"texttemplate": "%{x:,}", "textposition": "outside", "cliponaxis": False}
    return {
        "data": [bars],
        "layout": {
            "height": 360 if upright else rows_height(len(names)) - 60,
            "margin": {"t": 8, "r": 12 if upright else 40},  # room for the longest bar's number
            f"{along}axis": names_axis,
            f"{across}axis": {"title": {"text": unit}, "range": [0, round(1.15 * max(cells)) + 1]},
        },
    }


def probability_figure(result: Result) -> Figure:
    """For each class, the share of its calls in each range of probability. Uncertain cells have no call."""
    edges = PROBABILITY_EDGES
    ranges = [f"< {edges[0]}", *map("{}-{}".format, edges, edges[1:]), f"≥ {edges[-1]}"]
    probability = result.calls["probability"].to_numpy(dtype=float)
    called = ~np.isnan(probability) & (result.calls["reason"] != "uncertain").to_numpy()
    data = []
    for name, colour in CLASS_COLOURS.items():
        chosen = probability[(result.calls["classification"] == name).to_numpy() & called]
        cells = np.bincount(np.digitize(chosen, edges), minlength=len(ranges))
        data.append(
            {
                "type": "bar",
                "name": name,
                "y": np.round(cells / max(len(chosen), 1), 4).tolist(),
                "customdata": cells.tolist(),
                "marker": {"color": colour},
                "hovertemplate": f"%{{customdata:,}} cells, %{{y:.1%}} of {name.lower()}s",
            }
        )
    return {
        "data": data,
        "layout": {
            "height": 320,
            "legend": LEGEND_ABOVE,
            "xaxis": named_axis(ranges) | {"title": {"text": "Probability that the call is right"}},
            "yaxis": {"title": {"text": "Share of the class"}, "tickformat": ".0%", "range": [0, 1]},
        },
    }


def stages_figure(result: Result) -> Figure:
    """The classes after each stage."""
    stages = result.summary["stages"]
    return _stacked([STAGE_NAMES[stage["stage"]] for stage in stages], stages, result.summary["cells"])


def _stacked(names: list[str], rows: Sequence[ClassCounts], cells: int) -> Figure:
    counts = {
        "Singlet": [row["singlets"] for row in rows],
        "Doublet": [row["doublets"] for row in rows],
        "Negative": [row["negatives"] for row in rows],
    }
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": counts[name],
            "marker": {"color": colour, "line": {"color": "white", "width": 1}},
            "texttemplate": "%{x:,}",
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textangle": 0,
            "hovertemplate": f"%{{x:,}} {name.lower()}s",
        }
        for name, colour in CLASS_COLOURS.items()
    ]
    return {
        "data": data,
        "layout": {
            "height": 100 + 46 * len(names),
            "barmode": "stack",
            "uniformtext": {"mode": "hide", "minsize": 11},
            "legend": LEGEND_ABOVE,
            "xaxis": {"title": {"text": "Cells"}, "range": [0, cells]},
            "yaxis": named_axis(names, downward=True),
        },
    }
