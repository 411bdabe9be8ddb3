"""The 2-D map of tag profiles: where each cell lies, and its colour by sample or by class."""

import math
import warnings
from collections import Counter
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.clr import to_clr
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import Label
from scdemultiplex.core.progress import advance
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Embedding
from scdemultiplex.report.style import (
    CLASS_COLOURS,
    CROWDED,
    GREY,
    GRID,
    INK,
    SAMPLE_COLOURS,
    Figure,
    count_ticks,
    in_two_lines,
    rounded,
    short_names,
    text,
)

MOST_CELLS = 6000  # that a browser draws quickly without WebGL
CELLS_OF_EACH_CALL = 20  # drawn at the least, so that a rare sample shows
UMAP_NEIGHBOURS = 30  # as in Seurat, which drew the paper's maps
UMAP_EPOCHS = 200
HALFWAY = 0.6  # the CLR value above background that brings a cell halfway to its pole on the ring
JITTER = 0.06  # of the gap between poles; cleanly stained cells would otherwise lie on one line


@dataclass(frozen=True)
class Places:
    """Where some of the cells lie."""

    kind: Literal["ring", "counts", "umap"]
    cells: NDArray[np.intp]  # rows of the pool
    xy: NDArray[np.float64]  # (cells, 2)
    poles: list[str]  # the names around the ring, or of the axes


def check_embedding(embedding: Embedding) -> None:
    """Raise `InputError` if the map needs a package that is not installed."""
    if embedding == Embedding.UMAP and find_spec("umap") is None:
        raise InputError(
            "A UMAP needs the package umap-learn, which is not installed. In the scdemultiplex source "
            'folder, run: pip install ".[umap]". The default map needs nothing more.'
        )


def embed(result: Result, embedding: Embedding) -> Places:
    """Choose the cells to draw, and place them."""
    check_embedding(embedding)
    rng = np.random.default_rng(0)
    cells = _choose(result, rng)
    # A count of c is drawn between c and c + 1, or shallow cells would hide behind one another.
    counts = result.pool.counts[cells] + rng.random((len(cells), len(result.pool.tags)))
    if embedding == Embedding.UMAP and len(cells) > UMAP_NEIGHBOURS and counts.shape[1] > 1:
        return Places("umap", cells, _umap(_profiles(result, cells, counts)), [])
    poles = _poles(result)
    if len(poles) <= 2:
        axes = [np.log1p(counts[:, labels[0].tags].min(axis=1)) for labels in poles]
        xy = np.column_stack([*axes, rng.random(len(cells))])[:, :2]
        return Places("counts", cells, xy, [result.pool.tag_names(labels[0]) for labels in poles])
    xy = _ring(_profiles(result, cells, counts), result.pool.wells[cells], poles)
    xy += rng.normal(0, JITTER * min(2 * np.pi / len(poles), 0.3), xy.shape)
    shares = Counter(labels[0].sample for labels in poles)
    names = [
        first.sample if shares[first.sample] == 1 else result.pool.tag_names(first) for first, *_ in poles
    ]
    return Places("ring", cells, xy, names)


def anchors(poles: int) -> NDArray[np.float64]:
    """The poles' places on the unit circle, clockwise from the top: (poles, 2)."""
    angles = 2 * np.pi * np.arange(poles) / poles
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _choose(result: Result, rng: np.random.Generator) -> NDArray[np.intp]:
    order = rng.permutation(len(result.calls))
    calls = result.calls["assignment"].iloc[order]
    rank = calls.groupby(calls, observed=True).cumcount().to_numpy()
    reserved = min(CELLS_OF_EACH_CALL, MOST_CELLS // 2 // calls.nunique())
    return np.sort(order[np.argsort(rank >= reserved, kind="stable")[:MOST_CELLS]])


def _profiles(result: Result, cells: NDArray[np.intp], counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """CLR values less each tag's background, well by well."""
    profiles = np.empty_like(counts)
    wells = result.pool.wells[cells]
    for tag in result.summary["tags"]:
        column = result.pool.tags.index(tag["name"])
        for fit in tag["wells"]:
            rows, scale = wells == fit["well"], fit["clr_scale"]
            background = to_clr(fit["background"] or 0, scale)
            profiles[rows, column] = to_clr(counts[rows, column], scale) - background
    return profiles


def _poles(result: Result) -> list[list[Label]]:
    """The labels that have signal. Those that differ only in their well share a pole."""
    absent = {
        (result.pool.tags.index(tag["name"]), fit["well"])
        for tag in result.summary["tags"]
        for fit in tag["wells"]
        if fit["status"] == "absent"
    }
    labels = result.pool.labels
    live = [label for label in labels if not any((tag, label.well) in absent for tag in label.tags)]
    poles: dict[tuple[str, tuple[int, ...]], list[Label]] = {}
    for label in live or labels:
        poles.setdefault((label.sample, label.tags), []).append(label)
    return list(poles.values())


def _ring(
    profiles: NDArray[np.float64], wells: NDArray[np.int32], poles: list[list[Label]]
) -> NDArray[np.float64]:
    """Each pole pulls the cells that carry its tags (RadViz); a constant pull holds them to the centre."""
    # A cell's middling tag shows its own background. Only the strongest few pull, or the noise of
    # 96 tags would outweigh the signal of one.
    tags, widest = profiles.shape[1], max(len(labels[0].tags) for labels in poles)
    middling = np.sort(profiles, axis=1)[:, [max(tags - 4 - 2 * widest, (tags - 1 - widest) // 2, 0)]]
    above = np.maximum(profiles - np.maximum(middling, 0), 0)
    total, xy = np.full(len(above), HALFWAY**2), np.zeros((len(above), 2))
    for well in np.unique(wells):
        rows = np.flatnonzero(wells == well)
        levels = {
            frozenset(label.tags): (pole, above[rows[:, None], label.tags].min(axis=1))
            for pole, labels in enumerate(poles)
            for label in labels
            if label.well == well
        }
        for own, (pole, level) in levels.items():
            # A cell of A+B carries A as well, which must not draw it to the sample of A alone.
            wider = [other for carried, (_, other) in levels.items() if own < carried]
            pull = (level - np.max(wider, axis=0, initial=0)) ** 2
            total[rows] += pull
            xy[rows] += np.outer(pull, anchors(len(poles))[pole])
    return np.asarray(xy / total[:, None])


def _umap(profiles: NDArray[np.float64]) -> NDArray[np.float64]:
    advance("Drawing the UMAP", 0)
    with warnings.catch_warnings():
        # It warns of the optional parts that it lacks, and of well separated clusters.
        warnings.simplefilter("ignore")
        from scipy.spatial import KDTree
        from umap import UMAP

        # Exact neighbours and a start from PCA spare it minutes of compiling and of finding eigenvectors.
        distances, neighbours = KDTree(profiles).query(profiles, UMAP_NEIGHBOURS)
        model = UMAP(
            n_neighbors=UMAP_NEIGHBOURS,
            precomputed_knn=(neighbours, distances),
            init="pca",
            min_dist=0.3,
            n_epochs=UMAP_EPOCHS,
            random_state=0,
            n_jobs=1,
        )
        places = np.asarray(model.fit_transform(profiles), dtype=float)
    advance("Drawing the UMAP", 1)
    return places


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
