"""What the figures share: colours, the Plotly template, axes, and users' names as safe, short labels.

Figures are plain Plotly dictionaries, as importing and validating `plotly.graph_objects` would take
longer than a run.
"""

import html
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scdemultiplex.core.clr import to_clr

Figure = dict[str, Any]  # with the keys "data" (a list of traces) and "layout"
Trace = dict[str, Any]

INK = "#1f2933"
MUTED = "#59636e"
GRID = "#e6e9ed"
# Okabe and Ito's colours, then Paul Tol's: both sets stay distinct under colour blindness.
BLUE, ORANGE, VERMILION, GREY = "#0072b2", "#e69f00", "#d55e00", "#a9b0b8"
CLASS_COLOURS = {"Singlet": BLUE, "Doublet": VERMILION, "Negative": GREY}
SAMPLE_COLOURS = (
    *("#cc6677", "#88ccee", "#117733", "#ddcc77", "#aa4499"),
    *("#44aa99", "#882255", "#999933", "#332288"),
)
BLUES = [[0, "#f7fafc"], [0.35, "#b5d4ea"], [0.7, "#2b83bd"], [1, "#08306b"]]
ORANGES = [[0, "#fffaf4"], [0.35, "#fdc999"], [0.7, "#e8741f"], [1, "#7f2704"]]

_AXIS = {
    "automargin": True,
    "fixedrange": True,
    "gridcolor": GRID,
    "linecolor": GREY,
    "tickcolor": GREY,
    "zeroline": False,
    "ticklabeloverflow": "allow",
    "ticklabelstandoff": 3,
    "separatethousands": True,
    "exponentformat": "none",
    "title": {"standoff": 8, "font": {"size": 12, "color": MUTED}},
}
TEMPLATE = {
    "layout": {
        "font": {"family": "Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "title": {"x": 0, "xref": "paper", "font": {"size": 14}},
        "margin": {"l": 12, "r": 12, "t": 36, "b": 12},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "hovermode": "closest",
        "hoverlabel": {"namelength": 0},
        "legend": {"itemsizing": "constant", "traceorder": "normal"},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}
LEGEND_ABOVE = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
CROWDED = 24  # more names than this on an axis are set in small type

_WORDS = re.compile(r"[^\W_]+[\W_]*|[\W_]+")  # each word, with the punctuation that follows it


def named_axis(names: Sequence[str], *, downward: bool = False) -> dict[str, Any]:
    """An axis with one name at each of 0, 1, 2...; so names that look like numbers or dates stay names."""
    span = [-0.5, len(names) - 0.5]
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [text(name) for name in short_names(names, 32)],
        "tickfont": {"size": 9 if len(names) > CROWDED else 12},
        "range": span[::-1] if downward else span,
        "showgrid": False,
    }


def count_axis(name: str, top: float) -> dict[str, Any]:
    """An axis for the values `ln(1 + count)` up to `top`, marked in counts. `name` says what was counted."""
    return {
        "title": {"text": f"{text(name, 40)} count"},
        "range": [-0.1, round(float(top) + 0.2, 2)],
        "showline": True,
        **count_ticks(1, top),
    }


def count_ticks(scale: float, top: float) -> dict[str, Any]:
    """Ticks that name counts on an axis of `ln(1 + count / scale)` that ends at `top`.

    Powers of ten are placed first, and then 3, 30, 300... where they are a ninth of the axis from the rest.
    """
    count_at = {0.0: 0}
    for count in [digit * 10**power for digit in (1, 3) for power in range(10)]:
        position = round(float(to_clr(count, scale)), 3)
        if position <= top and all(abs(position - other) > top / 9 for other in count_at):
            count_at[position] = count
    return {
        "tickvals": sorted(count_at),
        "ticktext": [_with_prefix(count) for count in sorted(count_at.values())],
    }


def dots(name: str, xy: Any, colour: str, size: float = 4) -> Trace:
    """A trace with a dot for each row of `xy`, which has shape (cells, 2)."""
    return {
        "type": "scatter",
        "mode": "markers",
        "name": text(name),
        "x": rounded(xy[:, 0], 3),
        "y": rounded(xy[:, 1], 3),
        "marker": {"color": colour, "size": size, "opacity": 0.7},
        "hoverinfo": "skip",
    }


def line(name: str, x: list[float], y: list[float], colour: str, dash: str) -> Trace:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": x,
        "y": y,
        "line": {"color": colour, "width": 2, "dash": dash},
        "hoverinfo": "skip",
    }


def rows_height(rows: int) -> int:
    """The height in pixels of a figure with one row for each of so many names."""
    return 130 + (11 * rows if rows > CROWDED else max(150, min(32 * rows, 400)))


def _with_prefix(count: int) -> str:
    """A round number as 30, 100, 3k or 1M."""
    thousands = (len(str(count)) - 1) // 3
    return f"{count // 1000**thousands}{('', 'k', 'M', 'G')[thousands]}"


def rounded(values: ArrayLike, digits: int) -> list[Any]:
    """Numbers that are short in JSON. Adding 0.0 turns -0.0 into 0.0."""
    return list((np.round(np.asarray(values, dtype=float), digits) + 0.0).tolist())


def text(name: str, limit: int = 200) -> str:
    """A user's name as Plotly text, which would otherwise read HTML tags, TeX and templates in it."""
    return html.escape(_cut(name, limit), quote=False).replace("$", "&#36;").replace("%", "&#37;")


def short_names(names: Sequence[str], limit: int) -> list[str]:
    """The names in about `limit` characters each, and still different from one another.

    First each name loses its middle. If that makes two alike, as Patient_01_tumour and Patient_02_tumour,
    they lose the words that all share, and may be up to twice as long. As a last resort they are numbered.
    """
    distinctive = _without_shared_words(names, limit)
    attempts = [(names, limit), *((distinctive, longer) for longer in range(limit, 2 * limit))]
    for forms, length in attempts:
        shortened = [_cut(form, length) for form in forms]
        if len(set(shortened)) == len(set(names)):
            return shortened
    return [f"{number}: {_cut(name, limit)}" for number, name in enumerate(names, start=1)]


def in_two_lines(name: str, width: int) -> str:
    """Plotly text for a name, broken between words near its middle if it is longer than `width`."""
    if len(name) <= width:
        return text(name)
    word_ends = [word.end() for word in _WORDS.finditer(name) if len(name) - width <= word.end() <= width]
    split = min(word_ends, key=lambda end: abs(2 * end - len(name)), default=len(name) // 2)
    return f"{text(name[:split])}<br>{text(name[split:])}"


def _cut(name: str, limit: int) -> str:
    """The name, with … for its middle if it is longer than `limit`."""
    return f"{name[: limit // 2]}…{name[-((limit - 1) // 2) :]}" if len(name) > limit else name


def _without_shared_words(names: Sequence[str], limit: int) -> list[str]:
    """In each name that is too long, one … for each run of the words that all the long names have."""
    words_of = {name: _WORDS.findall(name) for name in names if len(name) > limit}
    shared = set.intersection(*map(set, words_of.values())) if len(words_of) > 1 else set()
    abridged = {
        name: re.sub(r"[\W_]*…[\W_]*", "…", "".join("…" if word in shared else word for word in words))
        for name, words in words_of.items()
    }
    return [abridged.get(name, name) for name in names]
