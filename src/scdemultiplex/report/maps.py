"""The 2-D map of tag profiles, coloured by sample or by class."""

import math
from itertools import cycle
from typing import Any

import numpy as np

from scdemultiplex.report.embedding import Places, anchors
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
    text,
)
from scdemultiplex.result import Result


def sample_map(result: Result, places: Places) -> Figure:
    """Cells coloured by sample. Colours repeat where there are more samples than colours."""
    samples = [sample["name"] for sample in result.summary["samples"] if sample["cells"]]
    calls = result.calls["assignment"].iloc[places.cells].to_numpy(dtype=object)
    data = [_points(places, calls, ["Negative"], GREY), _points(places, calls, ["Doublet"], INK)]
    if len(samples) <= len(SAMPLE_COLOURS):
        data += [
            _points(places, calls, [name], colour) for name, colour in zip(samples, cycle(SAMPLE_COLOURS))
        ]
    else:
        step = len(SAMPLE_COLOURS)
        data += [
            _points(places, calls, samples[at::step], colour) for at, colour in enumerate(SAMPLE_COLOURS)
        ]
        for trace in data[2:]:
            trace["showlegend"] = False
    for trace in data[:2]:
        trace["legendrank"] = 2000  # drawn first, listed last
    return {"data": data, "layout": _layout(result, places)}


def class_map(result: Result, places: Places) -> Figure:
    """Cells coloured as singlets, doublets and negatives."""
    calls = result.calls["classification"].iloc[places.cells].to_numpy(dtype=object)
    data = [_points(places, calls, [name], colour) for name, colour in CLASS_COLOURS.items()]
    return {"data": data, "layout": _layout(result, places)}


def _points(places: Places, calls: Any, names: list[str], colour: str) -> dict[str, Any]:
    chosen = np.isin(calls, np.array(names, dtype=object))
    return {
        "type": "scatter",
        "mode": "markers",
        "name": text(names[0], 24),
        "x": rounded(places.xy[chosen, 0], 3),
        "y": rounded(places.xy[chosen, 1], 3),
        "marker": {"color": colour, "size": 3.5 if len(calls) > 1500 else 5, "opacity": 0.7},
        "hovertext": text(names[0]) if len(names) == 1 else [text(name, 32) for name in calls[chosen]],
        "hoverinfo": "text",
    }


def _layout(result: Result, places: Places) -> dict[str, Any]:
    tags = result.pool.tags
    layout: dict[str, Any] = {
        "height": 560,
        "showlegend": True,
        # A fixed margin gives the two maps one size, whatever their legends hold.
        "margin": {"t": 8, "b": 70},
        "legend": {"orientation": "h", "x": 0.5, "xanchor": "center", "yref": "container", "y": 0},
    }
    if places.kind == "ring":
        return layout | _ring_layout(tags)
    if places.kind == "umap":
        bare = {"showticklabels": False, "showgrid": False, "showline": True}
        return layout | {
            f"{axis}axis": bare | {"title": {"text": f"UMAP {n}"}} for n, axis in enumerate("xy", 1)
        }
    layout["yaxis"] = {"visible": False}
    for tag, axis, values in zip(tags, "xy", places.xy.T, strict=False):
        top = round(float(values.max()) + 0.2, 2)
        title = {"text": f"{text(tag, 40)} count"}
        layout[f"{axis}axis"] = {
            "title": title,
            "range": [-0.1, top],
            "showline": True,
            **count_ticks(1, top),
        }
    return layout


def _ring_layout(tags: tuple[str, ...]) -> dict[str, Any]:
    crowded = len(tags) > CROWDED
    labels = []
    for tag, (x, y) in zip(tags, anchors(len(tags)).round(4).tolist(), strict=True):
        name = text(tag, 12)
        label: dict[str, Any] = {"text": name, "showarrow": False, "x": x, "y": y}
        if crowded:
            # Along the radius, and never upside down.
            reach = 6 + 2.8 * min(len(tag), 12)
            angle = round((90 - math.degrees(math.atan2(y, x))) % 180 - 90)
            label |= {"textangle": angle, "font": {"size": 9}, "xanchor": "center", "yanchor": "middle"}
            label |= {"xshift": round(reach * x, 1), "yshift": round(reach * y, 1)}
        else:
            label["xanchor"] = "left" if x > 0.2 else "right" if x < -0.2 else "center"
            label["yanchor"] = "bottom" if y > 0.2 else "top" if y < -0.2 else "middle"
            label |= {"xshift": round(3 * x, 1), "yshift": round(3 * y, 1)}
        labels.append(label)
    reach = 1.08 + 0.025 * min(max(map(len, tags)), 12)
    ring = {"type": "circle", "x0": -1, "y0": -1, "x1": 1, "y1": 1, "layer": "below"}
    return {
        "annotations": labels,
        "shapes": [ring | {"line": {"color": GRID, "width": 1.5}}],
        "xaxis": {"visible": False, "range": [-reach, reach]},
        "yaxis": {
            "visible": False,
            "range": [-reach, reach] if crowded else [-1.12, 1.12],
            "scaleanchor": "x",
        },
    }
