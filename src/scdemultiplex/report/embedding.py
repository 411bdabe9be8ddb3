"""Places for the cells on a 2-D map, from their tag counts alone."""

import warnings
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.errors import InputError
from scdemultiplex.progress import advance
from scdemultiplex.result import Result
from scdemultiplex.settings import Embedding

MOST_CELLS = 6000  # that a browser draws quickly without WebGL
CELLS_OF_EACH_CALL = 20  # drawn at the least, so that a rare sample shows
UMAP_NEIGHBOURS = 30  # as in Seurat, which drew the paper's maps
HALFWAY = 0.6  # the CLR value above background that brings a cell halfway to its tag on the ring


@dataclass(frozen=True)
class Places:
    """Where some of the cells lie."""

    kind: Literal["ring", "counts", "umap"]
    cells: NDArray[np.intp]  # rows of the pool
    xy: NDArray[np.float64]  # (cells, 2)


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
    if embedding == Embedding.UMAP and len(cells) > UMAP_NEIGHBOURS:
        return Places("umap", cells, _umap(_profiles(result, cells, counts)))
    if counts.shape[1] == 1:
        return Places("counts", cells, np.column_stack([np.log1p(counts), rng.random(len(cells))]))
    if counts.shape[1] == 2:
        return Places("counts", cells, np.log1p(counts))
    return Places("ring", cells, _ring(_profiles(result, cells, counts)))


def anchors(tags: int) -> NDArray[np.float64]:
    """The tags' places on the unit circle, clockwise from the top: (tags, 2)."""
    angles = 2 * np.pi * np.arange(tags) / tags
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
            background = np.log1p((fit["background"] or 0) / scale)
            profiles[rows, column] = np.log1p(counts[rows, column] / scale) - background
    return profiles


def _ring(profiles: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each tag pulls a cell towards its anchor (RadViz), and a constant pull holds it to the centre."""
    # The cell's middling tag shows its own background. Only the strongest few pull, or the noise of
    # 96 tags would outweigh the signal of one.
    ranked = np.sort(profiles, axis=1)
    level = ranked[:, [max(ranked.shape[1] - 6, (ranked.shape[1] - 2) // 2)]]
    pull = np.maximum(profiles - np.maximum(level, 0), 0) ** 2
    weights = pull / (pull.sum(axis=1, keepdims=True) + HALFWAY**2)
    return np.asarray(np.einsum("ct,td->cd", weights, anchors(profiles.shape[1])))


def _umap(profiles: NDArray[np.float64]) -> NDArray[np.float64]:
    advance("Drawing the UMAP", 0)
    with warnings.catch_warnings():
        # It warns of the optional parts that it lacks, and of well separated clusters.
        warnings.simplefilter("ignore")
        from umap import UMAP

        model = UMAP(n_neighbors=UMAP_NEIGHBOURS, min_dist=0.3, random_state=0, n_jobs=1)
        places = np.asarray(model.fit_transform(profiles), dtype=float)
    advance("Drawing the UMAP", 1)
    return places
