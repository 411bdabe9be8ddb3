"""Each tag's histogram, with its cutoff and its fitted background and signal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.clr import to_clr
from scdemultiplex.core.result import MOST_UNUSED, Result, TagCurve, TagInWell
from scdemultiplex.report.style import (
    BLUE,
    CROWDED,
    INK,
    MUTED,
    VERMILION,
    Figure,
    count_ticks,
    line,
    rounded,
    short_names,
    text,
)

BARS = 45  # about so many to a histogram
OUTLIERS = 0.005  # the share of a tag's singlets that may lie beyond the axis, which aggregates would stretch
PEAK_OVER_FLOOR = 60  # the logarithmic axis of cells starts this many times below the signal's peak
# The margins are fixed, so that the web page's slider lies exactly over the axis.
MARGIN = {"l": 52, "r": 14, "t": 30, "b": 44}
MOST_HISTOGRAMS = 288  # keeps the page under 8 MB for any number of tags and wells
OPEN_HISTOGRAMS = 16  # where there are many; the others are folded away


@dataclass(frozen=True)
class Histogram:
    """One tag in one well."""

    key: str  # the figure's id on the page
    curve: TagCurve
    fit: TagInWell
    title: str
    short_title: str

    @property
    def top(self) -> float:
        """Where the axis ends, on the CLR scale."""
        cells_from_top = np.cumsum(self.curve.observed[::-1])
        outlying_bins = int(np.searchsorted(cells_from_top, OUTLIERS * self.fit["positive_cells"], "right"))
        largest = float(to_clr(self.curve.edges[-1 - outlying_bins], self.fit["clr_scale"]))
        return round(1.02 * max(largest, self.fit["cutoff"] or 0, 1), 2)


def histogram_key(index: int) -> str:
    """The id of the histogram that has this index in `list_histograms`."""
    return f"tag-{index}"


def list_histograms(result: Result) -> list[Histogram]:
    """Every tag of the first well, then of the next."""
    fits = {(tag["name"], fit["well"]): fit for tag in result.summary["tags"] for fit in tag["wells"]}
    well_names = {well["well"]: well["name"] or f"well {well['well']}" for well in result.summary["wells"]}
    curves = result.curves
    titles = [
        f"{curve.tag}, {well_names[curve.well]}" if len(well_names) > 1 else curve.tag for curve in curves
    ]
    short_titles = short_names(titles, 28)
    return [
        Histogram(
            histogram_key(index), curve, fits[curve.tag, curve.well], titles[index], short_titles[index]
        )
        for index, curve in enumerate(curves)
    ]


def open_and_folded(histograms: list[Histogram]) -> list[list[Histogram]]:
    """One group of all; or, of many, the weakest tags that have signal, and then as many others as fit."""
    with_signal = sum(histogram.fit["status"] != "absent" for histogram in histograms)
    if len(histograms) <= CROWDED and len(histograms) - with_signal <= MOST_UNUSED:
        return [histograms]

    def weakest_first(index: int) -> tuple[int, float]:
        fit = histograms[index].fit
        return ("weak", "good", "absent").index(fit["status"]), fit["signal_over_background"] or 0

    ranked = sorted(range(len(histograms)), key=weakest_first)[:MOST_HISTOGRAMS]
    opened = with_signal if with_signal <= CROWDED else OPEN_HISTOGRAMS
    return [[histograms[index] for index in sorted(group)] for group in (ranked[:opened], ranked[opened:])]


def histogram_figure(histogram: Histogram) -> Figure:
    """Cells by count. The counts are spaced by the CLR scale, and the axis of cells is logarithmic."""
    curve, fit, top = histogram.curve, histogram.fit, histogram.top
    edges = to_clr(curve.edges - 0.5, fit["clr_scale"])  # so that a count lies in the middle of its bar
    usual_width = top / BARS
    first_bins = _first_bins_of_bars(edges, usual_width)
    lefts, widths = edges[first_bins], np.diff(edges[[*first_bins, -1]])
    middles = rounded(lefts + widths / 2, 3)
    cells = np.add.reduceat(curve.observed, first_bins)

    # Counts are whole numbers, so the bars of low counts are wider than the rest. Heights are therefore
    # densities, in cells per usual width. An absent tag has only wide bars, and its fullest sets the unit.
    unit_width = widths[cells.argmax()] if fit["status"] == "absent" else usual_width
    to_density = unit_width / widths
    heights = cells * to_density
    signal_peak = heights[lefts > (fit["cutoff"] or top)].max(initial=0)
    floor = max(0.5, round(signal_peak / PEAK_OVER_FLOOR, 1))
    heights[cells > 0] = np.maximum(heights[cells > 0], 1.15 * floor)  # a bar with any cell stays visible
    ceiling = 1.6 * max(float(heights.max()), 4)

    lowest_counts, highest_counts = curve.edges[first_bins], curve.edges[[*first_bins[1:], -1]] - 1
    traces = [
        {
            "type": "bar",
            "name": "Cells",
            "x": middles,
            "y": rounded(heights, 1),
            "width": rounded(widths + usual_width / 50, 3),  # a slight overlap hides the seams
            "marker": {"color": "#cfd5dc", "line": {"width": 0}},
            "customdata": np.column_stack([cells, lowest_counts, highest_counts]).tolist(),
            "hovertemplate": "%{customdata[0]:,} cells with %{customdata[1]:,} to %{customdata[2]:,} counts",
        }
    ]
    for name, expected, colour in (
        ("Background fit", curve.background, MUTED),
        ("Signal fit", curve.signal, BLUE),
    ):
        if expected.any():
            # A logarithmic axis has no zero, so the line runs on just below the floor.
            density = np.maximum(np.add.reduceat(expected, first_bins) * to_density, floor / 5)
            traces.append(line(name, middles, rounded(density, 2), colour, "solid"))
    if fit["cutoff"] is not None:
        x = round(fit["cutoff"], 3)
        traces.append(line("Cutoff", [x, x], [floor, round(ceiling)], VERMILION, "5px,3px"))
    return {
        "data": traces,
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
                "dtick": 1,  # at the powers of ten
                "tickformat": "~s",
                "automargin": False,
            },
        },
    }


def _first_bins_of_bars(edges: NDArray[np.float64], usual_width: float) -> list[int]:
    """Join neighbouring bins into bars that are nearly `usual_width` wide or wider, the last one too."""
    first_bins = [0]
    for index in range(1, len(edges) - 1):
        if min(edges[index] - edges[first_bins[-1]], edges[-1] - edges[index]) >= 0.8 * usual_width:
            first_bins.append(index)
    return first_bins
