"""The 2-D map of tag profiles, coloured by sample or by class."""

import math
from typing import Any

import numpy as np

from scdemultiplex.core.result import Result
from scdemultiplex.report.embedding import Places, anchors
from scdemultiplex.report.labels import in_two_lines, short_names, text
from scdemultiplex.report.style import (
    CLASS_COLOURS,
    CROWDED,
    GREY,
    GRID,
    INK,
    SAMPLE_COLOURS,
    Figure,
    count_ticks,
    rounded,
)

MOST_NAMED_POLES = 100
NAME_LENGTH = 14  # of a line beside the ring
LEGEND_ROOM = 70  # pixels
MOST_IN_TWO_LINES = 12  # poles; more have room for one line each


def sample_map(result: Result, places: Places) -> Figure:
    """Cells coloured by sample. Colours repeat where there are more samples than colours."""
    samples = [sample["name"] for sample in result.summary["samples"] if sample["cells"]]
    calls = result.calls["assignment"].iloc[places.cells].to_numpy(dtype=object)
    short = dict(zip(samples, short_names(samples, 24), strict=True))
    data = [
        _points(places, calls, {name: name}, colour)
        for name, colour in (("Negative", GREY), ("Doublet", INK))
    ]
    step = len(SAMPLE_COLOURS)
    for at, colour in enumerate(SAMPLE_COLOURS[: len(samples)]):
        points = _points(places, calls, {name: short[name] for name in samples[at::step]}, colour)
        data.append(points | {"showlegend": len(samples) <= step})
    for trace in data[:2]:
        trace["legendrank"] = 2000  # drawn first, listed last
    layout = _layout(places)
    if places.kind == "umap" and len(samples) <= CROWDED:
        layout["annotations"] = [_island_name(short[name], places.xy[calls == name]) for name in samples]
    return {"data": data, "layout": layout}


def class_map(result: Result, places: Places) -> Figure:
    """Cells coloured as singlets, doublets and negatives."""
    calls = result.calls["classification"].iloc[places.cells].to_numpy(dtype=object)
    data = [_points(places, calls, {name: name}, colour) for name, colour in CLASS_COLOURS.items()]
    return {"data": data, "layout": _layout(places)}


def _points(places: Places, calls: Any, short: dict[str, str], colour: str) -> dict[str, Any]:
    """The cells with one of these calls, each of which has a short name."""
    names = list(short)
    hover = {name: text(short[name]) for name in names}
    chosen = np.isin(calls, np.array(names, dtype=object))
    return {
        "type": "scatter",
        "mode": "markers",
        "name": text(short[names[0]]),
        "x": rounded(places.xy[chosen, 0], 3),
        "y": rounded(places.xy[chosen, 1], 3),
        "marker": {"color": colour, "size": 3.5 if len(calls) > 1500 else 5, "opacity": 0.7},
        "hovertext": text(names[0]) if len(names) == 1 else [hover[name] for name in calls[chosen]],
        "hoverinfo": "text",
    }


def _island_name(name: str, xy: Any) -> dict[str, Any]:
    x, y = rounded(np.median(xy, axis=0), 3)
    return {"text": text(name), "x": x, "y": y, "showarrow": False, "bgcolor": "rgba(255,255,255,0.7)"}


def _layout(places: Places) -> dict[str, Any]:
    layout: dict[str, Any] = {
        "height": 560,
        "showlegend": True,
        # A fixed margin gives the two maps one size, whatever their legends hold.
        "margin": {"t": 8, "b": LEGEND_ROOM},
        "legend": {"orientation": "h", "x": 0.5, "xanchor": "center", "yref": "container", "y": 0},
    }
    if places.kind == "ring":
        return layout | _ring_layout(places.poles)
    if places.kind == "umap":
        bare = {"showticklabels": False, "showgrid": False, "showline": True}
        return layout | {
            f"{axis}axis": bare | {"title": {"text": f"UMAP {n}"}} for n, axis in enumerate("xy", 1)
        }
    layout["yaxis"] = {"visible": False}
    for tag, axis, values in zip(short_names(places.poles, 40), "xy", places.xy.T, strict=False):
        top = round(float(values.max()) + 0.2, 2)
        title = {"text": f"{text(tag)} count"}
        layout[f"{axis}axis"] = {
            "title": title,
            "range": [-0.1, top],
            "showline": True,
            **count_ticks(1, top),
        }
    return layout


def _ring_layout(poles: list[str]) -> dict[str, Any]:
    crowded = len(poles) > CROWDED
    every = math.ceil(len(poles) / MOST_NAMED_POLES)
    lines = 2 if len(poles) <= MOST_IN_TWO_LINES else 1
    names = short_names(poles, lines * NAME_LENGTH)
    width = max(math.ceil(max(map(len, names)) / lines), min(max(map(len, names)), NAME_LENGTH))
    labels = []
    for name, (x, y) in zip(names[::every], anchors(len(poles))[::every].round(4).tolist(), strict=True):
        label: dict[str, Any] = {"text": in_two_lines(name, width), "showarrow": False, "x": x, "y": y}
        if crowded:
            # Along the radius, and never upside down.
            reach = 6 + 2.8 * len(name)
            angle = round((90 - math.degrees(math.atan2(y, x))) % 180 - 90)
            label |= {"textangle": angle, "font": {"size": 9}, "xanchor": "center", "yanchor": "middle"}
            label |= {"xshift": round(reach * x, 1), "yshift": round(reach * y, 1)}
        else:
            label["xanchor"] = "left" if x > 0.2 else "right" if x < -0.2 else "center"
            label["yanchor"] = "bottom" if y > 0.2 else "top" if y < -0.2 else "middle"
            label |= {"xshift": round(6 * x, 1), "yshift": round(6 * y, 1)}
        labels.append(label)
    # The names' room is in pixels, so that they stay whole however narrow the figure is.
    side = round((5.6 if crowded else 7) * width)
    above = side if crowded else 15 * lines
    ring = {"type": "circle", "x0": -1, "y0": -1, "x1": 1, "y1": 1, "layer": "below"}
    axis = {"visible": False, "range": [-1.08, 1.08], "constrain": "domain"}
    return {
        "annotations": labels,
        "shapes": [ring | {"line": {"color": GRID, "width": 1.5}}],
        "margin": {"l": side + 8, "r": side + 8, "t": above, "b": above + (30 if crowded else LEGEND_ROOM)},
        "xaxis": axis,
        "yaxis": axis | {"scaleanchor": "x"},
    }
