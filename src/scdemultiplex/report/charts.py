"""The figures of the calls: bar charts and heat maps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.clr import to_clr
from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.result import MOST_UNUSED, Result, indices_among, shown_samples
from scdemultiplex.report.style import (
    BLUE,
    BLUES,
    CLASS_COLOURS,
    CROWDED,
    GREY,
    LEGEND_ABOVE,
    ORANGES,
    VERMILION,
    Figure,
    Trace,
    named_axis,
    rounded,
    rows_height,
    text,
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
MOST_SAMPLES = 128  # rows of a heat map; beyond this only the largest samples are shown
MOST_PAIRS_AS_BARS = 6  # a heat map of so few pairs of samples would be mostly empty
MOST_NUMBERED = 14  # rows or columns of a heat map that has room for a number in each square


def cells_figure(result: Result) -> Figure:
    """A bar for the cells of each sample, for the doublets and for the negatives."""
    samples, classes = shown_samples(result.summary), result.summary["classes"]
    return _named_bars(
        [sample["name"] for sample in samples] + ["Doublet", "Negative"],
        [sample["cells"] for sample in samples] + [classes["doublets"], classes["negatives"]],
        [BLUE] * len(samples) + [VERMILION, GREY],
        unit="Cells",
    )


def probability_figure(result: Result) -> Figure:
    """For each class, the share of its calls in each range of probability.

    Cells below --min-probability are left out, as their probability is that of a call which they did not get.
    """
    edges, calls = PROBABILITY_EDGES, result.calls
    ranges = [f"< {edges[0]}", *map("{}-{}".format, edges, edges[1:]), f"≥ {edges[-1]}"]
    has_probability = calls["reason"] != "uncertain"
    traces = []
    for name, colour in CLASS_COLOURS.items():
        of_class = calls["probability"].to_numpy()[has_probability & (calls["classification"] == name)]
        cells = np.bincount(np.digitize(of_class, edges), minlength=len(ranges))
        traces.append(
            {
                "type": "bar",
                "name": name,
                "y": rounded(cells / max(len(of_class), 1), 4),
                "customdata": cells.tolist(),
                "marker": {"color": colour},
                "hovertemplate": f"%{{customdata:,}} cells, %{{y:.1%}} of {name.lower()}s",
            }
        )
    return {
        "data": traces,
        "layout": {
            "height": 320,
            "legend": LEGEND_ABOVE,
            "xaxis": named_axis(ranges) | {"title": {"text": "Probability that the call is right"}},
            "yaxis": {"title": {"text": "Share of the class"}, "tickformat": ".0%", "range": [0, 1]},
        },
    }


def stages_figure(result: Result) -> Figure:
    """A stacked bar of the singlets, doublets and negatives after each stage."""
    stages: list[Any] = result.summary["stages"]
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": [stage[f"{name.lower()}s"] for stage in stages],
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
        "data": traces,
        "layout": {
            "height": 100 + 46 * len(stages),
            "barmode": "stack",
            "uniformtext": {"mode": "hide", "minsize": 11},
            "legend": LEGEND_ABOVE,
            "xaxis": {"title": {"text": "Cells"}, "range": [0, result.summary["cells"]]},
            "yaxis": named_axis([STAGE_NAMES[stage["stage"]] for stage in stages], downward=True),
        },
    }


def tags_figure(result: Result) -> Figure:
    """Each tag's mean CLR value in the cells of each assignment. Many absent tags are left out."""
    pool = result.pool
    assignments = [sample["name"] for sample in result.summary["samples"]] + ["Doublet", "Negative"]
    row_of_cell = indices_among(result.calls["assignment"], assignments)
    cells = np.bincount(row_of_cell, minlength=len(assignments))
    tags = [tag for tag in result.summary["tags"] if tag["status"] != "absent"]
    if not tags or len(pool.tags) - len(tags) <= MOST_UNUSED:
        tags = result.summary["tags"]

    means = np.empty((len(assignments), len(tags)))
    scale_of_well = np.ones(pool.wells.max() + 1)
    for column, tag in enumerate(tags):
        for fit in tag["wells"]:
            scale_of_well[fit["well"]] = fit["clr_scale"]
        clr = to_clr(pool.counts[:, pool.tags.index(tag["name"])], scale_of_well[pool.wells])
        means[:, column] = np.bincount(row_of_cell, clr, len(assignments)) / np.maximum(cells, 1)

    # The last two rows are the doublets and the negatives.
    rows = [row for row in (*_largest(cells[:-2]), DOUBLET, NEGATIVE) if cells[row]]
    return _heatmap(
        {
            "z": rounded(means[rows], 1),
            "colorscale": BLUES,
            "zmin": round(float(means[rows].min()), 1),
            "zmax": round(float(means.max(initial=1)), 1),
            "hovertemplate": "Tag %{x} in %{y}: %{z}",
        },
        [tag["name"] for tag in tags],
        [assignments[row] for row in rows],
        unit="Mean CLR",
        number_format="%{z:.1f}",
    )


def doublets_figure(result: Result) -> Figure:
    """Doublets for each pair of samples, as a lower triangle; or as bars, where there are few pairs."""
    samples = result.summary["samples"]
    names = [sample["name"] for sample in samples]
    members = np.array(
        [indices_among(result.calls[column], names) for column in ("first_sample", "second_sample")]
    )
    members = members[:, members.min(axis=0) >= 0]  # (2, doublets) each doublet's two samples
    droplets = np.bincount(members.ravel(), minlength=len(names)) + [sample["cells"] for sample in samples]
    shown = [index for index in _largest(droplets) if droplets[index]]
    pairs, doublets = np.unique(np.sort(members, axis=0), axis=1, return_counts=True)
    doublets_of = dict(zip(map(tuple, pairs.T.tolist()), doublets.tolist(), strict=True))

    # A pair that cannot occur gets no square, and one that did not gets a zero. Cells meet only within a
    # well, and two cells of one sample show as a doublet only if that sample pools several tags.
    wells = [set(sample["wells"]) for sample in samples]
    squares = {
        (first, second): doublets_of.get((first, second), 0)
        for first in shown
        for second in shown
        if (first, second) in doublets_of or (first < second and wells[first] & wells[second])
    }
    if 0 < len(squares) <= MOST_PAIRS_AS_BARS:
        titles = [f"{names[first]} & {names[second]}" for first, second in squares]
        return _named_bars(titles, list(squares.values()), VERMILION, unit="Doublets")
    columns = sorted({first for first, _ in squares})
    rows = sorted({second for _, second in squares})
    return _heatmap(
        {
            "z": [[squares.get((first, second)) for first in columns] for second in rows],
            "colorscale": ORANGES,
            "zmin": 0,
            "zmax": int(
                doublets.max(initial=5)
            ),  # so that a single doublet is pale, and the scale has no halves
            "hovertemplate": "%{x} with %{y}: %{z:,} doublets",
        },
        [names[index] for index in columns],
        [names[index] for index in rows],
        unit="Doublets",
        number_format="%{z:,}",
    )


def _largest(cells: NDArray[Any]) -> list[int]:
    """The indices of as many of the largest samples as a heat map holds, in the samples' own order."""
    return sorted(np.argsort(-cells, kind="stable")[:MOST_SAMPLES].tolist())


def _named_bars(names: list[str], cells: list[int], colours: list[str] | str, *, unit: str) -> Figure:
    """A bar for each name: lying, with its number, or upright where there are many."""
    upright = len(names) > CROWDED
    names_axis, values_axis = ("x", "y") if upright else ("y", "x")
    bars: Trace = {
        "type": "bar",
        "orientation": "v" if upright else "h",
        names_axis: list(range(len(names))),
        values_axis: cells,
        "marker": {"color": colours},
        "hovertext": [f"{text(name)}: {count:,}" for name, count in zip(names, cells, strict=True)],
        "hoverinfo": "text",
    }
    names_layout = named_axis(names, downward=not upright)
    if upright:
        names_layout |= {"tickangle": -90, "showticklabels": len(names) <= MOST_NAMED_BARS}
    else:
        bars["width"] = min(0.8, 0.2 * len(names))
        bars |= {"texttemplate": "%{x:,}", "textposition": "outside", "cliponaxis": False}
    return {
        "data": [bars],
        "layout": {
            "height": 360 if upright else rows_height(len(names)) - 60,
            "margin": {"t": 8, "r": 12 if upright else 40},  # room for the longest bar's number
            f"{names_axis}axis": names_layout,
            f"{values_axis}axis": {"title": {"text": unit}, "range": [0, round(1.15 * max(cells)) + 1]},
        },
    }


def _heatmap(trace: Trace, columns: list[str], rows: list[str], *, unit: str, number_format: str) -> Figure:
    """Complete a trace that has its values and colours, and name its columns and rows."""
    trace |= {
        "type": "heatmap",
        "hoverongaps": False,
        "colorbar": {
            "title": {"text": unit, "side": "right"},
            "thickness": 12,
            "outlinewidth": 0,
            "lenmode": "pixels",
            "len": 170,
            "y": 1,
            "yanchor": "top",
        },
    }
    longest_side = max(len(columns), len(rows))
    if longest_side <= CROWDED:
        trace |= {"xgap": 2, "ygap": 2}
    if longest_side <= MOST_NUMBERED:
        trace |= {"texttemplate": number_format, "textfont": {"size": 11}}
    return {
        "data": [trace],
        "layout": {
            "height": rows_height(len(rows)),
            "margin": {"t": 8},
            "xaxis": named_axis(columns) | ({"tickangle": -90} if len(columns) > MOST_NUMBERED else {}),
            "yaxis": named_axis(rows, downward=True),
        },
    }
