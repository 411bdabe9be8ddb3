"""The figures of the project's page."""

import math
from collections.abc import Mapping, Sequence

from scdemultiplex.core.wording import TRUE_DOUBLETS
from scdemultiplex.project.summary import PoolRow, TagRow
from scdemultiplex.report.style import (
    BLUE,
    GREY,
    LEGEND_ABOVE,
    MUTED,
    ORANGE,
    VERMILION,
    Figure,
    named_axis,
    short,
    text,
)

# Shapes too, for print in grey.
POINT_STYLES = (
    {"color": BLUE, "symbol": "circle"},
    {"color": ORANGE, "symbol": "diamond"},
    {"color": VERMILION, "symbol": "x"},
)
MOST_LABELS = 12
# The doublets that 10x Genomics expects for each 1,000 cells recovered from a well.
CHIP_RATES = {"Next GEM": 0.008, "GEM-X and HT": 0.004}
SPREAD = 0.7  # the height of a tag's row that its pools fill, in their order


def doublet_rates_figure(pools: Sequence[PoolRow]) -> Figure:
    """A point for each pool, and lines for the rates that loading alone explains."""
    points = [
        (
            pool,
            pool["cells"] / pool["wells"],
            pool["doublet_rate_with_same_sample"] or pool["doublet_rate"] or 0,
        )
        for pool in pools
        if pool["cells"] and pool["wells"]
    ]
    right, top = 1.15 * max(x for _, x, _ in points), 1.2 * max(0.01, *(y for _, _, y in points))
    data: list[dict[str, object]] = [
        {
            "name": f"{chip}: {rate:.1%} for each 1,000",
            "x": [0, round(right)],
            "y": [0, round(rate * right / 1000, 4)],
            "mode": "lines",
            "line": {"color": GREY, "dash": dash, "width": 1.5},
            "hoverinfo": "skip",
        }
        for (chip, rate), dash in zip(CHIP_RATES.items(), ("solid", "dash"), strict=True)
    ]
    # Neighbours in height get their names on opposite sides.
    by_height = sorted(points, key=lambda point: point[2])
    sides = {
        pool["name"]: ("middle right", "middle left")[at % 2] for at, (pool, _, _) in enumerate(by_height)
    }
    for verdict, marker in zip(("pass", "warn", "fail"), POINT_STYLES, strict=True):
        if chosen := [point for point in points if point[0]["verdict"] == verdict]:
            data.append(
                {
                    "name": verdict,
                    "x": [round(x) for _, x, _ in chosen],
                    "y": [y for _, _, y in chosen],
                    "mode": "markers+text" if len(points) <= MOST_LABELS else "markers",
                    "marker": {**marker, "size": 10 if len(points) <= MOST_LABELS else 7, "opacity": 0.8},
                    "text": [text(pool["name"], 24) for pool, _, _ in chosen],
                    "textposition": [sides[pool["name"]] for pool, _, _ in chosen],
                    "textfont": {"color": MUTED, "size": 11},
                    "cliponaxis": False,
                    "hovertext": [
                        f"{text(pool['name'])}: {x:,.0f} cells, {y:.1%} true doublets, "
                        f"{pool['doublet_rate'] or 0:.1%} set aside as doublets"
                        for pool, x, y in chosen
                    ],
                    "hoverinfo": "text",
                }
            )
    return {
        "data": data,
        "layout": {
            "height": 420,
            "legend": LEGEND_ABOVE | {"itemsizing": "trace"},
            "xaxis": {"title": {"text": "Cells recovered from a well"}, "range": [0, round(right)]},
            "yaxis": {
                "title": {"text": TRUE_DOUBLETS},
                "tickformat": ".1~%",
                "range": [0, round(top, 4)],
            },
        },
    }


def tag_signals_figure(tags: Mapping[str, Sequence[TagRow]]) -> Figure:
    """A row for each tag, with a point for each pool that uses it."""
    points = [
        (use, max(use["signal_over_background"] or 1, 1), row + SPREAD * ((at + 0.5) / len(uses) - 0.5))
        for row, uses in enumerate(tags.values())
        for at, use in enumerate(uses)
    ]
    crowded = len(points) > MOST_LABELS * len(tags)
    data = [
        {
            "name": status,
            "x": [x for _, x, _ in chosen],
            "y": [round(y, 3) for _, _, y in chosen],
            "mode": "markers",
            "marker": {**marker, "size": 5 if crowded else 8, "opacity": 0.8},
            "hovertext": [f"{text(use['name'])} in {text(use['pool'])}: {x:,.1f}" for use, x, _ in chosen],
            "hoverinfo": "text",
        }
        for status, marker in zip(("good", "weak", "absent"), POINT_STYLES, strict=True)
        if (chosen := [point for point in points if point[0]["status"] == status])
    ]
    ticks = [first * 10**power for power in range(7) for first in (1, 3)]
    return {
        "data": data,
        "layout": {
            "height": max(260, 70 + (48 if crowded and len(tags) <= MOST_LABELS else 31) * len(tags)),
            "legend": LEGEND_ABOVE,
            "showlegend": True,
            "xaxis": {
                "title": {"text": "Signal over background"},
                "type": "log",
                "tickvals": ticks,
                "ticktext": list(map(short, ticks)),
                "range": [-0.1, round(math.log10(max(10, *(x for _, x, _ in points))) + 0.15, 2)],
            },
            "yaxis": named_axis(list(tags), downward=True) | {"showgrid": True},
        },
    }
