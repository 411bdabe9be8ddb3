"""The bar charts and heat maps that count the calls."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.clr import to_clr
from scdemultiplex.core.result import MOST_UNUSED, ClassCounts, Result, places_among, shown_samples
from scdemultiplex.report.style import (
    BLUES,
    CLASS_COLOURS,
    CROWDED,
    LEGEND_ABOVE,
    ORANGES,
    VERMILION,
    Figure,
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


MOST_SAMPLES = 128  # rows of a heat map; beyond this the largest samples stand for the rest
MOST_BARS = 6
MOST_NUMBERED = 14  # a side of a heat map that has room for the numbers


def tags_figure(result: Result) -> Figure:
    """Each tag's mean CLR value in the cells of each call. Absent tags are left out if they are many."""
    pool = result.pool
    calls = [sample["name"] for sample in result.summary["samples"]] + ["Doublet", "Negative"]
    codes = places_among(result.calls["assignment"], calls)
    cells = np.bincount(codes, minlength=len(calls))
    wells, well_of_cell = np.unique(pool.wells, return_inverse=True)
    tags = [tag for tag in result.summary["tags"] if tag["status"] != "absent"]
    if not tags or len(pool.tags) - len(tags) <= MOST_UNUSED:
        tags = result.summary["tags"]
    means = np.empty((len(calls), len(tags)))
    for column, tag in enumerate(tags):
        scales = {fit["well"]: fit["clr_scale"] for fit in tag["wells"]}
        scale = np.array([scales[well] for well in wells])[well_of_cell]
        clr = to_clr(pool.counts[:, pool.tags.index(tag["name"])], scale)
        means[:, column] = np.bincount(codes, clr, len(calls)) / np.maximum(cells, 1)
    rows = [row for row in (*_largest(cells[:-2]), len(calls) - 2, len(calls) - 1) if cells[row]]
    return _heatmap(
        {
            "z": rounded(means[rows], 1),
            "colorscale": BLUES,
            "zmin": round(float(means[rows].min()), 1),
            "zmax": round(float(means.max(initial=1)), 1),
            "hovertemplate": "Tag %{x} in %{y}: %{z}",
        },
        [tag["name"] for tag in tags],
        [calls[row] for row in rows],
        unit="Mean CLR",
        number="%{z:.1f}",
    )


def doublets_figure(result: Result) -> Figure:
    """Doublets for each pair of samples, as a lower triangle; or as bars, where there are few pairs."""
    names = [sample["name"] for sample in result.summary["samples"]]
    first, second = (
        places_among(result.calls[column], names) for column in ("first_sample", "second_sample")
    )
    paired = (first >= 0) & (second >= 0)
    first, second = first[paired], second[paired]
    cells = np.array([sample["cells"] for sample in result.summary["samples"]])
    cells += np.bincount(np.concatenate([first, second]), minlength=len(names))
    shown = [index for index in _largest(cells) if cells[index]]
    place = np.full(len(names), -1)
    place[shown] = range(len(shown))
    row, column = np.maximum(place[first], place[second]), np.minimum(place[first], place[second])
    pairs = np.zeros((len(shown), len(shown)), dtype=int)
    np.add.at(pairs, (row[column >= 0], column[column >= 0]), 1)
    # Cells meet only within a well, and only a sample that pools tags can pair with itself.
    wells = [set(result.summary["samples"][index]["wells"]) for index in shown]
    possible = {
        (one, other): int(pairs[one, other])
        for other in range(len(shown))
        for one in range(other, len(shown))
        if pairs[one, other] or (one != other and wells[one] & wells[other])
    }
    if 0 < len(possible) <= MOST_BARS:
        titles = [f"{names[shown[other]]} & {names[shown[one]]}" for one, other in possible]
        return named_bars(titles, list(possible.values()), [VERMILION] * len(titles), unit="Doublets")
    skip = int(len(shown) > 1 and not pairs.diagonal().any())
    size = len(shown) - skip
    triangle = [[possible.get((one + skip, other)) for other in range(size)] for one in range(size)]
    return _heatmap(
        {
            "z": triangle,
            "colorscale": ORANGES,
            "zmin": 0,
            "zmax": int(pairs.max(initial=1)),
            "hovertemplate": "%{x} with %{y}: %{z:,} doublets",
        },
        [names[index] for index in shown[:size]],
        [names[index] for index in shown[skip:]],
        unit="Doublets",
        number="%{z:,}",
    )


def _largest(cells: NDArray[np.intp]) -> list[int]:
    return sorted(np.argsort(-cells, kind="stable")[:MOST_SAMPLES].tolist())


def _heatmap(trace: dict[str, Any], columns: list[str], rows: list[str], *, unit: str, number: str) -> Figure:
    bar = {"title": {"text": unit, "side": "right"}, "thickness": 12, "outlinewidth": 0}
    trace |= {
        "type": "heatmap",
        "hoverongaps": False,
        "colorbar": bar | {"lenmode": "pixels", "len": 170, "y": 1, "yanchor": "top"},
    }
    side = max(len(columns), len(rows))
    if side <= CROWDED:
        trace |= {"xgap": 2, "ygap": 2}
    if side <= MOST_NUMBERED:
        trace |= {"texttemplate": number, "textfont": {"size": 11}}
    return {
        "data": [trace],
        "layout": {
            "height": rows_height(len(rows)),
            "margin": {"t": 8},
            "xaxis": named_axis(columns) | ({"tickangle": -90} if len(columns) > MOST_NUMBERED else {}),
            "yaxis": named_axis(rows, downward=True),
        },
    }
