"""The report's figures, each alone, as Plotly figures for a notebook."""

from typing import Literal

from plotly.graph_objects import Figure

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Embedding
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.report import charts, style
from scdemultiplex.report.histograms import histogram_figure, list_histograms
from scdemultiplex.report.tag_map import class_map, embed, sample_map

__all__ = ["cells", "doublets", "heatmap", "histogram", "probabilities", "stages", "tag_map"]


def cells(result: Result) -> Figure:
    """Bars of the cells in each sample, and of the doublets and negatives."""
    return _figure(charts.cells_figure(result))


def histogram(result: Result, tag: str, *, well: int | None = None) -> Figure:
    """One tag's counts, with its cutoff and the fitted background and signal.

    Parameters
    ----------
    result
        What `demultiplex` returned.
    tag
        One of `result.pool.tags`.
    well
        The well's number. Needed only if the input holds several.

    Raises
    ------
    InputError
        If the result has no such tag or well, or has several wells and none is given.
    """
    if tag not in result.pool.tags:
        raise InputError(f"There is no tag {tag!r}. The tags are {join_with_and(result.pool.tags)}.")
    found = {each.curve.well: each for each in list_histograms(result) if each.curve.tag == tag}
    if well is None and len(found) == 1:
        (well,) = found
    if well not in found:
        raise InputError(f"Give one of this result's wells as well=: {join_with_and(list(map(str, found)))}.")
    figure = _figure(histogram_figure(found[well]))
    figure.update_layout(showlegend=True, height=320)
    return figure


def heatmap(result: Result) -> Figure:
    """Each tag's mean CLR value in each sample, in the doublets and in the negatives."""
    return _figure(charts.tags_figure(result))


def doublets(result: Result) -> Figure:
    """A heat map of the doublets that each pair of samples makes."""
    return _figure(charts.doublets_figure(result))


def probabilities(result: Result) -> Figure:
    """For each class, the share of its calls in each range of probability.

    Raises
    ------
    InputError
        If the method was not `joint`.
    """
    if result.calls["probability"].isna().all():
        raise InputError('These calls have no probabilities: only method="joint" gives them.')
    return _figure(charts.probability_figure(result))


def stages(result: Result) -> Figure:
    """The singlets, doublets and negatives after each stage."""
    return _figure(charts.stages_figure(result))


def tag_map(
    result: Result,
    *,
    color: Literal["sample", "class"] = "sample",
    embedding: Literal["quick", "umap"] = "quick",
) -> Figure:
    """A 2-D map of the tag profiles of up to 6,000 cells.

    Parameters
    ----------
    result
        What `demultiplex` returned.
    color
        Colour the cells by sample, or as singlets, doublets and negatives.
    embedding
        `quick` puts the tags on a ring, and each cell by the tags that it carries. `umap` needs the
        extra of that name.

    Raises
    ------
    InputError
        If `color` is neither, or `umap` is asked for and not installed.
    """
    painters = {"sample": sample_map, "class": class_map}
    if color not in painters:
        raise InputError(f'color must be "sample" or "class", not {color!r}.')
    return _figure(painters[color](result, embed(result, Embedding(embedding))))


def _figure(figure: style.Figure) -> Figure:
    return Figure(figure["data"], figure["layout"] | {"template": style.TEMPLATE})
