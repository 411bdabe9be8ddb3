"""The 2-D map of tag profiles: where each cell lies, and its colour by sample or by class.

The default map is RadViz (Hoffman et al. 1997): each sample has an anchor on a circle, and pulls a cell
towards it by how much of its tag the cell carries. With one or two anchors, the axes are their counts.
"""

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
from scdemultiplex.core.result import Result, called_by_tags
from scdemultiplex.core.settings import Embedding
from scdemultiplex.models.arrays import Floats
from scdemultiplex.report.style import (
    CLASS_COLOURS,
    CROWDED,
    GREY,
    GRID,
    INK,
    SAMPLE_COLOURS,
    Figure,
    Trace,
    count_axis,
    dots,
    in_two_lines,
    rounded,
    short_names,
    text,
)

MOST_CELLS = 6000  # that a browser draws quickly without WebGL
CELLS_OF_EACH_CALL = 20  # drawn at the least, so that a rare sample shows
UMAP_NEIGHBOURS = 30  # as in Seurat, which drew the paper's maps
UMAP_EPOCHS = 200
HALFWAY = 0.6  # the CLR value above background that brings a cell halfway to its anchor
JITTER = 0.06  # of the gap between anchors; cleanly stained cells would otherwise lie on one line
MOST_NAMED_ANCHORS = 100
MOST_IN_TWO_LINES = 12  # anchors; more have room for one line each
NAME_LENGTH = 14  # characters in a line beside the ring
LEGEND_ROOM = 70  # pixels


@dataclass(frozen=True)
class TagMap:
    """The coordinates of the cells that are drawn."""

    kind: Literal["ring", "counts", "umap"]
    cells: NDArray[np.intp]  # rows of the pool
    xy: Floats  # (cells, 2)
    anchors: list[str]  # the names around the ring, or of the axes


def check_embedding(embedding: Embedding) -> None:
    """Raise `InputError` if the map needs a package that is not installed."""
    if embedding == Embedding.UMAP and find_spec("umap") is None:
        raise InputError(
            "A UMAP needs the package umap-learn, which is not installed. In the scdemultiplex source "
            'folder, run: pip install ".[umap]". The default map needs nothing more.'
        )


def embed(result: Result, embedding: Embedding) -> TagMap | None:
    """Choose the cells to draw, and give them coordinates. A pool without usable tags has no map."""
    check_embedding(embedding)
    if not called_by_tags(result.summary):
        return None
    pool, rng = result.pool, np.random.default_rng(0)
    cells = _cells_to_draw(result, rng)
    # A count of c is drawn between c and c + 1, or shallow cells would hide behind one another.
    counts = pool.counts[cells] + rng.random((len(cells), len(pool.tags)))
    if embedding == Embedding.UMAP and len(cells) > UMAP_NEIGHBOURS and counts.shape[1] > 1:
        return TagMap("umap", cells, _umap(_profiles(result, cells, counts)), [])

    anchors = _labels_of_anchors(result)
    first_labels = [labels[0] for labels in anchors]
    if len(anchors) <= 2:
        axes = [np.log1p(counts[:, label.tags].min(axis=1)) for label in first_labels]
        # With one anchor, a random height spreads the cells out.
        xy = np.column_stack([*axes, rng.random(len(cells))])[:, :2]
        return TagMap("counts", cells, xy, [pool.tag_names(label) for label in first_labels])

    xy = _radviz(_profiles(result, cells, counts), pool.wells[cells], anchors)
    xy += rng.normal(0, JITTER * min(2 * np.pi / len(anchors), 0.3), xy.shape)
    # A sample that pools tags has several anchors, which are then named by their tags.
    anchors_of_sample = Counter(label.sample for label in first_labels)
    names = [
        label.sample if anchors_of_sample[label.sample] == 1 else pool.tag_names(label)
        for label in first_labels
    ]
    return TagMap("ring", cells, xy, names)


def _cells_to_draw(result: Result, rng: np.random.Generator) -> NDArray[np.intp]:
    """A random subset, which takes a few cells of every assignment before any others."""
    shuffled = rng.permutation(len(result.calls))
    calls = result.calls["assignment"].iloc[shuffled]
    rank_within_call = calls.groupby(calls, observed=True).cumcount().to_numpy()
    reserved = min(CELLS_OF_EACH_CALL, MOST_CELLS // 2 // calls.nunique())
    reserved_first = np.argsort(rank_within_call >= reserved, kind="stable")
    return np.sort(shuffled[reserved_first[:MOST_CELLS]])


def _profiles(result: Result, cells: NDArray[np.intp], counts: Floats) -> Floats:
    """Shape (cells, tags): CLR values less that of the tag's median background in the cell's well."""
    profiles = np.empty_like(counts)
    wells = result.pool.wells[cells]
    for column, tag in enumerate(result.summary["tags"]):
        for fit in tag["wells"]:
            rows, scale = wells == fit["well"], fit["clr_scale"]
            background = to_clr(fit["background"] or 0, scale)
            profiles[rows, column] = to_clr(counts[rows, column], scale) - background
    return profiles


def _labels_of_anchors(result: Result) -> list[list[Label]]:
    """An anchor for each label that has signal. Labels that differ only in their well share one."""
    absent = {
        (column, fit["well"])
        for column, tag in enumerate(result.summary["tags"])
        for fit in tag["wells"]
        if fit["status"] == "absent"
    }
    labels = [label for label in result.pool.labels if label.tags]
    with_signal = [label for label in labels if not any((tag, label.well) in absent for tag in label.tags)]
    anchors: dict[tuple[str, tuple[int, ...]], list[Label]] = {}
    for label in with_signal or labels:
        anchors.setdefault((label.sample, label.tags), []).append(label)
    return list(anchors.values())


def _on_circle(count: int) -> Floats:
    """Shape (count, 2): evenly spaced points on the unit circle, clockwise from the top."""
    angles = 2 * np.pi * np.arange(count) / count
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _radviz(profiles: Floats, wells: NDArray[np.int32], anchors: list[list[Label]]) -> Floats:
    """Shape (cells, 2): each cell at the weighted mean of the anchors and the circle's centre.

        xy = sum_a(pull_a * position_a) / (HALFWAY**2 + sum_a(pull_a))

    `pull_a` is the square of the cell's signal for anchor `a`, which is that of its weakest tag where it has
    several. The centre's constant weight keeps a cell without signal in the middle.
    """
    # Only a cell's strongest few tags may pull, or the noise of 96 tags would outweigh the signal of one. So
    # signal is measured above the cell's own background, which is its tag of a certain rank from the lowest.
    tags, tags_of_a_singlet = profiles.shape[1], max(len(labels[0].tags) for labels in anchors)
    below_a_doublet = tags - 2 * tags_of_a_singlet - 4  # leaves above it a doublet's tags, and three more
    middle_of_the_rest = (tags - tags_of_a_singlet - 1) // 2  # of those that a singlet lacks; for few tags
    background_rank = max(below_a_doublet, middle_of_the_rest, 0)
    own_background = np.sort(profiles, axis=1)[:, [background_rank]].clip(min=0)
    tag_signal = (profiles - own_background).clip(min=0)

    pulls = np.zeros((len(profiles), len(anchors)))
    for well in np.unique(wells):
        rows = np.flatnonzero(wells == well)
        signals = {
            frozenset(label.tags): (anchor, tag_signal[rows[:, None], label.tags].min(axis=1))
            for anchor, labels in enumerate(anchors)
            for label in labels
            if label.well == well
        }
        for own_tags, (anchor, signal) in signals.items():
            # A cell of A+B carries A as well, which must not draw it to the sample of A alone.
            of_supersets = [other for other_tags, (_, other) in signals.items() if own_tags < other_tags]
            pulls[rows, anchor] = (signal - np.max(of_supersets, axis=0, initial=0)) ** 2
    return np.asarray(pulls @ _on_circle(len(anchors)) / (HALFWAY**2 + pulls.sum(axis=1, keepdims=True)))


def _umap(profiles: Floats) -> Floats:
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
        xy = np.asarray(model.fit_transform(profiles), dtype=float)
    advance("Drawing the UMAP", 1)
    return xy


def sample_map(result: Result, tag_map: TagMap) -> Figure:
    """Cells coloured by sample. Colours repeat where there are more samples than colours."""
    samples = [sample["name"] for sample in result.summary["samples"] if sample["cells"]]
    calls = result.calls["assignment"].iloc[tag_map.cells].to_numpy(dtype=object)
    short_name = dict(zip(samples, short_names(samples, 24), strict=True))
    # These two are drawn first, under the samples, and their rank lists them last in the legend.
    traces = [
        _dots_of(tag_map, calls, {name: name}, colour) | {"legendrank": 2000}
        for name, colour in (("Negative", GREY), ("Doublet", INK))
    ]
    # One trace for each colour, since a browser is slow to draw one for each of hundreds of samples.
    colours = len(SAMPLE_COLOURS)
    for first, colour in enumerate(SAMPLE_COLOURS[: len(samples)]):
        trace = _dots_of(tag_map, calls, {name: short_name[name] for name in samples[first::colours]}, colour)
        traces.append(trace | {"showlegend": len(samples) <= colours})
    layout = _layout(tag_map)
    if tag_map.kind == "umap" and len(samples) <= CROWDED:
        layout["annotations"] = [
            _island_name(short_name[name], tag_map.xy[calls == name]) for name in samples
        ]
    return {"data": traces, "layout": layout}


def class_map(result: Result, tag_map: TagMap) -> Figure:
    """Cells coloured as singlets, doublets and negatives."""
    calls = result.calls["classification"].iloc[tag_map.cells].to_numpy(dtype=object)
    traces = [_dots_of(tag_map, calls, {name: name}, colour) for name, colour in CLASS_COLOURS.items()]
    return {"data": traces, "layout": _layout(tag_map)}


def _dots_of(tag_map: TagMap, calls: Any, short_name: dict[str, str], colour: str) -> Trace:
    """The cells whose call is a key of `short_name`. Pointing at one shows that call's short name."""
    names = list(short_name)
    chosen = np.isin(calls, np.array(names, dtype=object))
    trace = dots(short_name[names[0]], tag_map.xy[chosen], colour, size=3.5 if len(calls) > 1500 else 5)
    hover = trace["name"] if len(names) == 1 else [text(short_name[name]) for name in calls[chosen]]
    return trace | {"hovertext": hover, "hoverinfo": "text"}


def _island_name(name: str, xy: Floats) -> dict[str, Any]:
    x, y = rounded(np.median(xy, axis=0), 3)
    return {"text": text(name), "x": x, "y": y, "showarrow": False, "bgcolor": "rgba(255,255,255,0.7)"}


def _layout(tag_map: TagMap) -> dict[str, Any]:
    layout: dict[str, Any] = {
        "height": 560,
        "showlegend": True,
        # A fixed margin gives the two maps one size, whatever their legends hold.
        "margin": {"t": 8, "b": LEGEND_ROOM},
        "legend": {"orientation": "h", "x": 0.5, "xanchor": "center", "yref": "container", "y": 0},
    }
    if tag_map.kind == "ring":
        return layout | _ring_layout(tag_map.anchors)
    if tag_map.kind == "umap":
        unmarked = {"showticklabels": False, "showgrid": False, "showline": True}
        return layout | {
            f"{axis}axis": unmarked | {"title": {"text": f"UMAP {number}"}}
            for number, axis in enumerate("xy", start=1)
        }
    layout["yaxis"] = {"visible": False}  # unless there is a second tag
    for name, axis, values in zip(short_names(tag_map.anchors, 40), "xy", tag_map.xy.T, strict=False):
        layout[f"{axis}axis"] = count_axis(name, values.max())
    return layout


def _ring_layout(anchors: list[str]) -> dict[str, Any]:
    """The circle, with the anchors' names around it."""
    crowded = len(anchors) > CROWDED
    stride = math.ceil(len(anchors) / MOST_NAMED_ANCHORS)
    lines = 2 if len(anchors) <= MOST_IN_TWO_LINES else 1
    names = short_names(anchors, lines * NAME_LENGTH)
    longest = max(map(len, names))
    line_length = max(math.ceil(longest / lines), min(longest, NAME_LENGTH))
    annotations = []
    for name, (x, y) in zip(names[::stride], rounded(_on_circle(len(anchors))[::stride], 4), strict=True):
        note: dict[str, Any] = {"text": in_two_lines(name, line_length), "showarrow": False, "x": x, "y": y}
        gap = 6.0  # pixels from the circle to the point that holds the name
        if crowded:
            # The name lies along the radius, never upside down, and is held by its middle.
            gap += 2.8 * len(name)
            angle = round((90 - math.degrees(math.atan2(y, x))) % 180 - 90)
            note |= {"textangle": angle, "font": {"size": 9}, "xanchor": "center", "yanchor": "middle"}
        else:
            note["xanchor"] = "left" if x > 0.2 else "right" if x < -0.2 else "center"
            note["yanchor"] = "bottom" if y > 0.2 else "top" if y < -0.2 else "middle"
        annotations.append(note | {"xshift": round(gap * x, 1), "yshift": round(gap * y, 1)})
    # The names' room is in pixels, so that they stay whole however narrow the figure is.
    beside = round((5.6 if crowded else 7) * line_length)
    above = beside if crowded else 15 * lines
    circle = {"type": "circle", "x0": -1, "y0": -1, "x1": 1, "y1": 1, "layer": "below"}
    axis = {"visible": False, "range": [-1.08, 1.08], "constrain": "domain"}
    return {
        "annotations": annotations,
        "shapes": [circle | {"line": {"color": GRID, "width": 1.5}}],
        "margin": {
            "l": beside + 8,
            "r": beside + 8,
            "t": above,
            "b": above + (30 if crowded else LEGEND_ROOM),
        },
        "xaxis": axis,
        "yaxis": axis | {"scaleanchor": "x"},
    }
