"""Each tag's distribution, with its cutoff and fit."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.clr import to_clr
from scdemultiplex.core.result import Result, TagCurve, TagInWell
from scdemultiplex.report.style import (
    BLUE,
    INK,
    MUTED,
    VERMILION,
    Figure,
    count_ticks,
    rounded,
    short,
    short_names,
    text,
)

BARS = 45  # about so many to a histogram
OUTLIERS = 0.005  # the share of a tag's singlets that may lie beyond the axis, which aggregates would stretch
DEPTH = 60  # the logarithmic axis of cells starts this many times below the signal's peak
MARGIN = {"l": 52, "r": 14, "t": 30, "b": 44}  # fixed, so that a slider can lie exactly over the axis


@dataclass(frozen=True)
class Histogram:
    """One tag in one well."""

    curve: TagCurve
    fit: TagInWell
    title: str
    short_title: str

    @property
    def top(self) -> float:
        """Where the axis ends, on the CLR scale."""
        from_top = np.cumsum(self.curve.observed[::-1])
        left_out = int(np.searchsorted(from_top, OUTLIERS * self.fit["positive_cells"], side="right"))
        largest = float(to_clr(self.curve.edges[-1 - left_out], self.fit["clr_scale"]))
        return round(1.02 * max(largest, self.fit["cutoff"] or 0, 1), 2)


def list_histograms(result: Result) -> list[Histogram]:
    """Every tag of the first well, then of the next."""
    fits = {(tag["name"], fit["well"]): fit for tag in result.summary["tags"] for fit in tag["wells"]}
    wells = result.summary["wells"]
    places = {well["well"]: ", " + (well["name"] or f"well {well['well']}") for well in wells}
    curves = sorted(result.curves, key=lambda curve: curve.well)
    titles = [curve.tag + places[curve.well] * (len(wells) > 1) for curve in curves]
    return [
        Histogram(curve, fits[curve.tag, curve.well], title, short_title)
        for curve, title, short_title in zip(curves, titles, short_names(titles, 28), strict=True)
    ]


def histogram_figure(histogram: Histogram) -> Figure:
    """Cells by count, placed on the CLR scale."""
    curve, fit, top = histogram.curve, histogram.fit, histogram.top
    edges = to_clr(curve.edges - 0.5, fit["clr_scale"])  # a count lies in the middle of its bar
    step = top / BARS
    starts = _bar_starts(edges, step)
    left, widths = edges[starts], np.diff(edges[[*starts, -1]])
    # Bars differ in width, since counts are whole numbers. Heights are for one step, so shapes are true.
    # A tag with next to no counts has only wide bars, and the fullest keeps its own height.
    cells = np.add.reduceat(curve.observed, starts)
    per_step = (widths[cells.argmax()] if fit["status"] == "absent" else step) / widths
    heights = cells * per_step
    floor = max(0.5, round(heights[left > (fit["cutoff"] or top)].max(initial=0) / DEPTH, 1))
    heights[cells > 0] = np.maximum(heights[cells > 0], 1.15 * floor)
    middles = rounded(left + widths / 2, 3)
    lows, highs = curve.edges[starts], curve.edges[[*starts[1:], -1]] - 1
    data = [
        {
            "type": "bar",
            "name": "Cells",
            "x": middles,
            "y": rounded(heights, 1),
            "width": rounded(widths + step / 50, 3),
            "marker": {"color": "#cfd5dc", "line": {"width": 0}},
            "customdata": np.column_stack([cells, lows, highs]).tolist(),
            "hovertemplate": "%{customdata[0]:,} cells with %{customdata[1]:,} to %{customdata[2]:,} counts",
        }
    ]
    for name, expected, colour in (("Background", curve.background, MUTED), ("Signal", curve.signal, BLUE)):
        if expected.any():
            line = np.maximum(np.add.reduceat(expected, starts) * per_step, floor / 5)
            data.append(_line(f"{name} fit", middles, rounded(line, 2), colour, "solid"))
    ceiling = 1.6 * max(float(heights.max()), 4)
    if fit["cutoff"] is not None:
        data.append(
            _line("Cutoff", [round(fit["cutoff"], 3)] * 2, [floor, round(ceiling)], VERMILION, "dash")
        )
    powers = range(int(math.log10(ceiling)) + 1)
    return {
        "data": data,
        "layout": {
            "title": {
                "text": text(histogram.short_title),
                "font": {"color": INK, "weight": 600},
                "xref": "container",
                "x": 0.03,
            },
            "height": 220,
            "margin": MARGIN,
            "showlegend": False,
            "xaxis": {
                "title": {"text": "Count"},
                "range": [0, top],
                **count_ticks(fit["clr_scale"], top),
                "tickangle": 0,
                "ticks": "outside",
                "showgrid": False,
                "showline": True,
                "automargin": False,
            },
            "yaxis": {
                "title": {"text": "Cells"},
                "type": "log",
                "range": rounded(np.log10([floor, ceiling]), 3),
                "tickvals": [10**power for power in powers],
                "ticktext": [short(10**power) for power in powers],
                "automargin": False,
            },
        },
    }


def _bar_starts(edges: NDArray[np.float64], step: float) -> list[int]:
    """Join neighbouring bins into bars that are nearly `step` wide or wider."""
    starts = [0]
    for index in range(1, len(edges) - 1):
        if edges[index] - edges[starts[-1]] >= 0.8 * step and edges[-1] - edges[index] >= 0.8 * step:
            starts.append(index)
    return starts


def _line(name: str, x: list[float], y: list[float], colour: str, dash: str) -> dict[str, object]:
    line = {"color": colour, "width": 2, "dash": "5px,3px" if dash == "dash" else dash}
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": x,
        "y": y,
        "line": line,
        "hoverinfo": "skip",
    }
