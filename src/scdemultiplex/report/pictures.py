"""Pictures of doubtful cells, on the axes of their own tag's count and another tag's.

They show the cells that the model does not describe, and those on which another tool disagrees.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from scdemultiplex.core.misfit import Misfit, describe_misfit, stands_out
from scdemultiplex.core.result import Result
from scdemultiplex.core.wording import shorten, well_title
from scdemultiplex.models.arrays import Ints
from scdemultiplex.report.style import (
    BLUE,
    GREY,
    INK,
    LEGEND_ABOVE,
    ORANGE,
    VERMILION,
    Figure,
    count_axis,
    dots,
)

MOST_PICTURES = 6  # of each kind
MOST_DOTS = 1000  # that are drawn from one group of cells


class Picture(NamedTuple):
    title: str
    caption: str
    figure: Figure


def misfit_pictures(result: Result) -> list[Picture]:
    """One for each misfit, as far as there is room."""
    wells = result.summary["wells"]
    pictures: list[Picture] = []
    for well in wells:
        where = f" in {well_title(well['well'], well['name'])}" if len(wells) > 1 else ""
        for misfit in well["joint"]["misfits"][: MOST_PICTURES - len(pictures)]:
            title = f"The cells of {shorten(misfit['samples'][0])}{where}"
            figure = _misfit_figure(result, well["well"], misfit)
            pictures.append(Picture(title, f"Orange: {describe_misfit(misfit)}", figure))
    return pictures


def _misfit_figure(result: Result, well: int, misfit: Misfit) -> Figure:
    """The sample's own tag across. Upwards is the misfit's other tag, or else the highest other one."""
    pool, sample = result.pool, misfit["samples"][0]
    listed = (result.calls["assignment"] == sample).to_numpy()
    of_sample = listed
    if misfit["kind"] == "frequent_pair":  # it shows in the sample's doublets
        of_sample = (result.calls[["first_sample", "second_sample"]] == sample).any(axis=1).to_numpy()
    # The sample's cells are thinned as one group, so that the share of them that is marked stays true.
    cells = np.concatenate(
        [_thinned(np.flatnonzero(group & (pool.wells == well))) for group in (of_sample, ~of_sample)]
    )
    counts, columns = pool.counts[cells], [pool.tags.index(tag) for tag in misfit["tags"]]
    listed = listed[cells]
    marked = of_sample[cells] & stands_out(misfit["kind"], counts[:, columns[-1]], misfit["count"])

    others = counts[:, columns[1:]] if len(columns) > 1 else np.delete(counts, columns, axis=1)
    xy = np.column_stack([counts[:, columns[0]], others.max(axis=1)])
    groups = [
        ("Other droplets", GREY, xy[~listed & ~marked]),
        ("Rest of its list", BLUE, xy[listed & ~marked]),
        ("In doubt", VERMILION, xy[marked]),
    ]
    return _scatter(groups, *misfit["tags"])


def disputed_pictures(result: Result) -> list[Picture]:
    """One for each of the samples with tags whose lists differ most from the compared tool's."""
    if "comparison" not in result.summary:
        return []
    tagged = {label.sample for label in result.pool.labels if label.tags}
    disputes = Counter(
        {
            sample["name"]: sample["only_ours"] + sample["only_theirs"]
            for sample in result.summary["comparison"]["samples"]
        }
    )
    samples = [name for name, cells in disputes.most_common() if cells and name in tagged]
    return [
        Picture(f"Disputed cells of {shorten(sample)}", "", disputed_figure(result, sample))
        for sample in samples[:MOST_PICTURES]
    ]


def disputed_figure(result: Result, sample: str) -> Figure:
    """The sample's tag against the highest other tag, with the cells coloured by who lists them for it."""
    pool = result.pool
    labels = [label for label in pool.labels if label.sample == sample]
    own_tags = [tag for label in labels for tag in label.tags]
    ours, theirs = ((result.calls[column] == sample).to_numpy() for column in ("assignment", "compared_call"))
    is_compared = (result.calls["compared_call"] != "").to_numpy()
    in_view = is_compared & np.isin(pool.wells, [label.well for label in labels])
    tool = result.summary["comparison"]["tool"] or "the other tool"
    groups = []
    for name, colour, members in (
        ("Other droplets", "#cfd5dc", ~ours & ~theirs),
        ("Listed by both", "#88ccee", ours & theirs),
        ("Only by scdemultiplex", INK, ours & ~theirs),
        (f"Only by {tool}", ORANGE, ~ours & theirs),
    ):
        cells = np.flatnonzero(members & in_view)
        counts = pool.counts[_thinned(cells)]
        # A combination is as strong as its weakest tag, and a sample that pools tags as its strongest.
        own = np.max([counts[:, label.tags].min(axis=1) for label in labels], axis=0)
        other = np.delete(counts, own_tags, axis=1).max(axis=1, initial=0)
        groups.append((f"{name} ({len(cells):,})", colour, np.column_stack([own, other])))
    return _scatter(groups, " or ".join(dict.fromkeys(map(pool.tag_names, labels))))


def _thinned(cells: Ints) -> Ints:
    """As many of the cells as are drawn, chosen at random."""
    return np.random.default_rng(0).choice(cells, min(len(cells), MOST_DOTS), replace=False)


def _scatter(groups: list[tuple[str, str, Ints]], x_name: str, y_name: str = "Highest other tag's") -> Figure:
    """Each group is a name, a colour, and its cells' counts on the two axes, of shape (cells, 2)."""
    rng = np.random.default_rng(0)
    traces, highest = [], np.ones(2)
    for name, colour, counts in groups:
        # A count of c is drawn between c and c + 1, or cells with few counts would hide behind one another.
        xy = np.log1p(counts + rng.random(counts.shape))
        highest = np.maximum(highest, xy.max(axis=0, initial=0))
        traces.append(dots(name, xy, colour))
    return {
        "data": traces,
        "layout": {
            "height": 400,
            "legend": LEGEND_ABOVE,
            "xaxis": count_axis(x_name, highest[0]),
            "yaxis": count_axis(y_name, highest[1]),
        },
    }
