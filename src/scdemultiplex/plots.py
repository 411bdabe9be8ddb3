"""The report's figures, each alone, as Plotly figures for a notebook.

Each function takes a `Result`, or an AnnData or MuData that `annotate` has filled, with the same `key`. Such
an object holds its figures as they were drawn then, so they show the whole pool, also after it was cut down.
"""

import json
from typing import TYPE_CHECKING, Literal, TypeAlias

from plotly.graph_objects import Figure

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.result import Result, Summary
from scdemultiplex.core.settings import Embedding
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.report import figure_drawers
from scdemultiplex.report.histograms import histogram_key, list_histograms
from scdemultiplex.report.style import TEMPLATE
from scdemultiplex.report.tag_map import embed

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData

__all__ = ["cells", "doublets", "heatmap", "histogram", "probabilities", "stages", "tag_map"]

Source: TypeAlias = "Result | AnnData | MuData"


def cells(result: Source, *, key: str = "demux") -> Figure:
    """Bars of the cells in each sample, and of the doublets and negatives."""
    return _figure(result, key, "cells")


def histogram(result: Source, tag: str, *, well: int | None = None, key: str = "demux") -> Figure:
    """One tag's counts, with its cutoff and the fitted background and signal.

    Parameters
    ----------
    result
        What `demultiplex` returned, or an object that `annotate` has filled.
    tag
        The tag's name.
    well
        The well's number. Needed only if the input holds several.
    key
        The one that `annotate` was given.

    Raises
    ------
    InputError
        If the result has no such tag or well, or has several wells and none is given.
    """
    summary: Summary = (
        result.summary if isinstance(result, Result) else json.loads(_stored(result, key, "summary_json"))
    )
    tags = [each["name"] for each in summary["tags"]]
    wells = [each["well"] for each in summary["wells"]]
    if tag not in tags:
        raise InputError(f"There is no tag {tag!r}. The tags are {join_with_and(tags) or 'none'}.")
    if well is None and len(wells) == 1:
        (well,) = wells
    if well not in wells:
        raise InputError(f"Give one of this result's wells as well=: {join_with_and(list(map(str, wells)))}.")
    index = wells.index(well) * len(tags) + tags.index(tag)  # all tags of the first well come first
    figure = _figure(result, key, histogram_key(index))
    return figure.update_layout(showlegend=True, height=320)


def heatmap(result: Source, *, key: str = "demux") -> Figure:
    """Each tag's mean CLR value in each sample, in the doublets and in the negatives."""
    return _figure(result, key, "tags-by-call")


def doublets(result: Source, *, key: str = "demux") -> Figure:
    """A heat map of the doublets that each pair of samples makes."""
    return _figure(result, key, "doublets")


def probabilities(result: Source, *, key: str = "demux") -> Figure:
    """For each class, the share of its calls in each range of probability.

    Raises
    ------
    InputError
        If the method was not `joint`.
    """
    return _figure(result, key, "probabilities")


def stages(result: Source, *, key: str = "demux") -> Figure:
    """The singlets, doublets and negatives after each stage."""
    return _figure(result, key, "stages")


def tag_map(
    result: Source,
    *,
    color: Literal["sample", "class"] = "sample",
    embedding: Literal["quick", "umap"] = "quick",
    key: str = "demux",
) -> Figure:
    """A 2-D map of the tag profiles of up to 6,000 cells.

    Parameters
    ----------
    result
        What `demultiplex` returned, or an object that `annotate` has filled.
    color
        Colour the cells by sample, or as singlets, doublets and negatives.
    embedding
        `quick` puts the tags on a ring, and each cell by the tags that it carries. `umap` needs the
        extra of that name, and a `Result`.
    key
        The one that `annotate` was given.

    Raises
    ------
    InputError
        If `color` is neither, or a UMAP cannot be drawn.
    """
    if color not in ("sample", "class"):
        raise InputError(f'color must be "sample" or "class", not {color!r}.')
    return _figure(result, key, f"map-by-{color}", Embedding(embedding))


def _stored(data: "AnnData | MuData", key: str, entry: str) -> str:
    if entry not in getattr(data, "uns", {}).get(key, {}):
        raise InputError(
            f"This {type(data).__name__} has no uns[{key!r}][{entry!r}]. Run scdemultiplex.annotate on it, "
            "or give the key that annotate was given."
        )
    return str(data.uns[key][entry])


def _figure(source: Source, key: str, name: str, embedding: Embedding = Embedding.QUICK) -> Figure:
    """The figure that has the id `name` in the report."""
    if isinstance(source, Result):
        draw = figure_drawers(source, embed(source, embedding), list_histograms(source)).get(name)
        figure = draw() if draw else None
    elif embedding == Embedding.UMAP:
        raise InputError("An annotated object holds no UMAP. Give the result that annotate returned.")
    else:
        figure = json.loads(_stored(source, key, "figures_json")).get(name)
    if figure is None:
        needs = 'method="joint"' if name == "probabilities" else "hashtags with signal"
        raise InputError(f"This result has nothing to draw here: the figure needs {needs}.")
    return Figure(figure["data"], figure["layout"] | {"template": TEMPLATE})
