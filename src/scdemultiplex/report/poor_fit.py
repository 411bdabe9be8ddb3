"""Pictures of the cells that the model does not describe: one tag's counts against another's."""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.core.misfit import Misfit, misfit_groups
from scdemultiplex.core.result import Result, WellSummary
from scdemultiplex.core.wording import shorten, well_title
from scdemultiplex.report.style import BLUE, GREY, LEGEND_ABOVE, VERMILION, Figure, count_ticks, rounded, text

MOST_PICTURES = 4
MOST_POINTS = 2500  # in each
CAPTIONS = {
    "mixed_list": "In a good fit, the blue cells are one cloud, level with the lowest grey one.",
    "two_hills": "In a good fit, the blue cells are one cloud from left to right.",
    "frequent_pair": "In a good fit, few droplets are high in both tags, at the top right.",
}


@dataclass(frozen=True)
class Picture:
    key: str
    title: str
    caption: str
    figure: Figure


def misfit_pictures(result: Result) -> list[Picture]:
    """One for each sentence of the finding, as far as there is room, and no two of the same tags."""
    wells = result.summary["wells"]
    found: dict[tuple[int, frozenset[str]], tuple[WellSummary, Misfit]] = {}
    for well in wells:
        for first, *_ in misfit_groups(well["joint"]["misfits"]):
            found.setdefault((well["well"], frozenset(first["tags"])), (well, first))
    return [
        Picture(
            f"misfit-{number}",
            f"The cells of {shorten(misfit['samples'][0])}"
            + f" in {well_title(well['well'], well['name'])}" * (len(wells) > 1),
            CAPTIONS[misfit["kind"]],
            _scatter(result, well["well"], misfit),
        )
        for number, (well, misfit) in enumerate(list(found.values())[:MOST_PICTURES])
    ]


def _scatter(result: Result, well: int, misfit: Misfit) -> Figure:
    rng, pool, sample = np.random.default_rng(0), result.pool, misfit["samples"][0]
    rows = np.flatnonzero(pool.wells == well)
    calls = result.calls.iloc[rows]
    listed = (calls["assignment"] == sample).to_numpy()
    paired = ((calls["first_sample"] == sample) | (calls["second_sample"] == sample)).to_numpy()
    # The list and its doublets are thinned alike, so that their proportion is true.
    own, others = (
        rng.permutation(np.flatnonzero(part))[: MOST_POINTS // 2]
        for part in (listed | paired, ~(listed | paired))
    )
    columns = [pool.tags.index(tag) for tag in misfit["tags"]]
    names = [*misfit["tags"], "Other tags'"][:2]
    data, tops = [], np.ones(2)
    for name, colour, cells in (
        ("Other cells", GREY, others),
        ("Its doublets", VERMILION, own[paired[own]]),
        ("Its list", BLUE, own[listed[own]]),
    ):
        counts = pool.counts[rows[cells]]
        x = counts[:, columns[0]]
        y = counts[:, columns[1]] if len(columns) > 1 else counts.sum(axis=1) - x
        places = np.log1p(np.array([x, y]) + rng.uniform(-0.4, 0.4, (2, len(cells))))  # so that ties show
        tops = np.maximum(tops, places.max(axis=1, initial=0))
        data.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": name,
                "x": rounded(places[0], 2),
                "y": rounded(places[1], 2),
                "marker": {"color": colour, "size": 4, "opacity": 0.6},
                "hoverinfo": "skip",
            }
        )
    axes = {
        f"{axis}axis": {
            "title": {"text": f"{text(name, 40)} count"},
            "range": [-0.6, top],
            **count_ticks(1, top),
        }
        for axis, name, top in zip("xy", names, rounded(tops + 0.2, 2), strict=True)
    }
    return {"data": data, "layout": {"height": 380, "legend": LEGEND_ABOVE, **axes}}
