"""Pictures of the cells that the model does not describe: one tag's counts against another's."""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.core.misfit import Misfit, describe_misfit, stands_out
from scdemultiplex.core.result import Result
from scdemultiplex.core.wording import shorten, well_title
from scdemultiplex.report.style import BLUE, GREY, LEGEND_ABOVE, VERMILION, Figure, count_axis, rounded

MOST_PICTURES = 6
MOST_POINTS = 2500  # in each picture: half of the sample, and half of the others


@dataclass(frozen=True)
class Picture:
    key: str
    title: str
    caption: str
    figure: Figure


def misfit_pictures(result: Result) -> list[Picture]:
    """One for each misfit, as far as there is room."""
    wells = result.summary["wells"]
    misfits = [(well, misfit) for well in wells for misfit in well["joint"]["misfits"]]
    pictures = []
    for number, (well, misfit) in enumerate(misfits[:MOST_PICTURES]):
        title = f"The cells of {shorten(misfit['samples'][0])}"
        if len(wells) > 1:
            title += f" in {well_title(well['well'], well['name'])}"
        figure = _scatter(result, well["well"], misfit)
        pictures.append(Picture(f"misfit-{number}", title, f"Orange: {describe_misfit(misfit)}", figure))
    return pictures


def _scatter(result: Result, well: int, misfit: Misfit) -> Figure:
    """The sample's own tag across. Upwards is the misfit's other tag, or else the highest other one."""
    rng, pool, sample = np.random.default_rng(0), result.pool, misfit["samples"][0]
    own = listed = (result.calls["assignment"] == sample).to_numpy()
    if misfit["kind"] == "frequent_pair":  # it shows in the sample's doublets
        own = (result.calls[["first_sample", "second_sample"]] == sample).any(axis=1).to_numpy()
    # All of the sample's cells are thinned alike, so that the marked share is true.
    cells = np.concatenate(
        [
            rng.permutation(np.flatnonzero(part & (pool.wells == well)))[: MOST_POINTS // 2]
            for part in (own, ~own)
        ]
    )
    counts, columns = pool.counts[cells], [pool.tags.index(tag) for tag in misfit["tags"]]
    own, listed = own[cells], listed[cells]
    marked = own & stands_out(misfit["kind"], counts[:, columns[-1]], misfit["count"])

    others = counts[:, columns[1:]] if len(columns) > 1 else np.delete(counts, columns, axis=1)
    jitter = rng.uniform(-0.4, 0.4, (2, len(cells)))  # so that cells with equal counts all show
    x, y = np.log1p(jitter + np.array([counts[:, columns[0]], others.max(axis=1)]))
    data = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": rounded(x[shown], 2),
            "y": rounded(y[shown], 2),
            "marker": {"color": colour, "size": 4, "opacity": 0.6},
            "hoverinfo": "skip",
        }
        for name, colour, shown in (
            ("Other droplets", GREY, ~listed & ~marked),
            ("Rest of its list", BLUE, listed & ~marked),
            ("In doubt", VERMILION, marked),
        )
    ]
    x_name, y_name, *_ = *misfit["tags"], "Highest other tag's"
    axes = {"xaxis": count_axis(x_name, x.max()), "yaxis": count_axis(y_name, y.max())}
    return {"data": data, "layout": {"height": 380, "legend": LEGEND_ABOVE, **axes}}
