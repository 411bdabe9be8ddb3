"""The heat maps: tags by call, and doublets by pair of samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.clr import to_clr
from scdemultiplex.core.result import MOST_UNUSED, Result, places_among
from scdemultiplex.report.bars import named_bars
from scdemultiplex.report.style import (
    BLUES,
    CROWDED,
    ORANGES,
    VERMILION,
    Figure,
    named_axis,
    rounded,
    rows_height,
)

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
