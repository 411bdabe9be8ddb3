"""Call the cells of an AnnData or MuData, and keep the result in it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import pandas as pd

from scdemultiplex.api import File, demultiplex
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Embedding
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs import match_cells
from scdemultiplex.outputs.verdicts import verdict_columns, verdict_uns
from scdemultiplex.report import figure_drawers
from scdemultiplex.report.histograms import list_histograms
from scdemultiplex.report.tag_map import embed
from scdemultiplex.request import GenesBeside

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData

# The columns that only some calls give. Left over from an earlier call, they would pass for the new one's.
_OPTIONAL_COLUMNS = ("tag_call", "donor", "rna_molecules", "rna_group", "rna_sex", "compared_call")


class Options(TypedDict, total=False):
    """The keyword arguments of `demultiplex`."""

    tags: Sequence[str] | None
    samples: pd.DataFrame | Mapping[str, str | Sequence[str]] | File | None
    pool: str | None
    genetics: File | None
    variants: File | None
    known_donors: File | None
    keep_alleles: File | None
    rna: "AnnData | MuData | File | bool | None"
    cells: Iterable[str] | File | None
    cutoffs: Mapping[Any, float | Mapping[str, float]] | pd.DataFrame | File | None
    initial_calls: pd.Series | pd.DataFrame | File | None
    compare: pd.Series | pd.DataFrame | File | None
    wells: str | None
    method: Literal["joint", "betabinomial", "cutoff"]
    fdr: float
    max_iterations: int
    refine: Literal["all", "negatives-doublets"]
    min_probability: float
    threads: int


def annotate(
    data: "AnnData | MuData",
    counts: "pd.DataFrame | AnnData | MuData | File | None" = None,
    *,
    key: str = "demux",
    layer: str | None = None,
    **options: Unpack[Options],
) -> Result:
    """Call each cell's sample, and add the result to `data.obs` and `data.uns`.

    Parameters
    ----------
    data
        The cells. It is changed in place, and only if the call succeeds.
    counts
        Where the raw tag counts are, if not in `data`: anything that `demultiplex` takes. The cells of `data`
        are the ones called, unless `cells` says otherwise, and its genes are read if `counts` has none.
    key
        The start of the new columns' names, and the entry in `uns`. A later call with it replaces them.
    layer
        The layer of `data` that holds the raw counts. By default it is `X`, or a layer named like `counts`.
    **options
        Any keyword argument of `demultiplex`.

    Returns
    -------
    The `Result`, as from `demultiplex`, and not `data`. In `data`, these fields are set:

    `obs["demux_assignment"]`
        The sample's name, `Doublet` or `Negative`. Each column is missing for a cell that was not called.
    `obs["demux_classification"]`
        `Singlet`, `Doublet` or `Negative`.
    `obs["demux_probability"]`, `obs["demux_reason"]`, `obs["demux_total_count"]`
        That the assignment is right (`joint` only), one word on why, and the sum of the tag counts.
    `obs["demux_doublet_probability"]`
        That the droplet holds two cells.
    `obs["demux_sample_verdict"]`, `obs["demux_sample_purity"]`, `obs["demux_pool_verdict"]`
        The verdict and the purity of a singlet's sample, and the verdict of the whole pool.
    `obs["demux_first_tag"]`, `obs["demux_second_tag"]`
        The two best supported tags.
    `obs["demux_first_sample"]`, `obs["demux_second_sample"]`
        A doublet's two samples.
    `obs["demux_runner_up"]`, `obs["demux_runner_up_probability"]`
        The next most probable assignment (`joint` only).
    `obs["demux_cutoff_call"]`, `obs["demux_betabinomial_call"]`
        The assignment by each published stage.
    `obs["demux_tag_call"]`, `obs["demux_donor"]`
        With `genetics` only: the assignment from the tags alone, and the cell's donor.
    `obs["demux_rna_molecules"]`, `obs["demux_rna_group"]`, `obs["demux_rna_sex"]`
        With genes only: the sum of their counts, the cell's group of like expression, and its sex.
    `obs["demux_compared_call"]`
        With `compare` only: the other tool's assignment.
    `uns["demux"]`
        `version`; `verdict`; `classes` (`singlets`, `doublets`, `negatives`); `warnings`; the tables
        `findings` (`code`, `severity`, `samples`, `tags`, `message`, `advice`), `samples` (`name`, `cells`,
        `status`, `purity`, `verdict`) and `tags` (`name`, `total_count`, `status`, `reason`);
        `summary_json`, the whole summary as text; and `figures_json`, which `scdemultiplex.plots` draws.

    Raises
    ------
    InputError
        If the input has no right answer. The message names the cause and the way out.

    Warns
    -----
    UserWarning
        If the verdict is `fail`.
    """
    if not hasattr(data, "obs_names"):
        raise TypeError(f"annotate takes an AnnData or MuData, not a {type(data).__name__}. Use demultiplex.")
    if not key or "/" in key:
        raise InputError(f"key must be a name with no slash, or the data could not be saved: {key!r}.")
    raw = data if layer is None else _with_layer_as_x(data, layer)
    if counts is not None and options.get("cells") is None:
        options["cells"] = list(data.obs_names)
    if counts is not None and options.get("rna") is None:
        options["rna"] = GenesBeside(raw)
    result = demultiplex(raw if counts is None else counts, **options)

    rows = match_cells(data.obs_names.to_numpy(dtype=object), result.pool.barcodes)
    if (rows < 0).all():
        raise InputError(
            f"No called barcode, such as {result.pool.barcodes[0]!r}, is among the data's cells."
        )
    summary = result.summary
    # A cell that was not called has the row -1, which `reindex` fills with missing values.
    calls = result.calls.reset_index(drop=True).reindex(rows)
    verdicts = verdict_columns(calls["assignment"], summary["samples"], summary["verdict"])
    columns = {f"{key}_{name}": column.array for name, column in (*calls.items(), *verdicts.items())}
    stale = [f"{key}_{name}" for name in _OPTIONAL_COLUMNS if key in data.uns and name not in calls]
    data.uns[key] = _storable(result)
    data.obs = data.obs.drop(columns=stale, errors="ignore").assign(**columns)
    return result


def _with_layer_as_x(data: Any, layer: str) -> Any:
    """A stand-in for `data` that has this layer as its only matrix, and copies none.

    A MuData's modality that lacks the layer stays as it is, since often only the genes were normalised.
    """
    from anndata import AnnData

    parts = getattr(data, "mod", {"": data})
    replaced = {
        name: AnnData(part.layers[layer], part.obs, part.var, obsm=part.obsm)
        for name, part in parts.items()
        if layer in part.layers
    }
    if not replaced:
        layers = abridged_list(name for part in parts.values() for name in part.layers if name)
        raise InputError(f"The data has no layer {layer!r}. Its layers are: {layers or 'none'}.")
    if hasattr(data, "mod"):
        return SimpleNamespace(mod={**parts, **replaced}, obs=data.obs, var=data.var, obsm=data.obsm)
    return replaced[""]


def _storable(result: Result) -> dict[str, Any]:
    """What goes into `uns`, in types that HDF5 holds, which a list of records is not."""
    summary = result.summary
    samples = pd.DataFrame(summary["samples"], columns=["name", "cells", "status", "purity", "verdict"])
    drawers = figure_drawers(result, embed(result, Embedding.QUICK), list_histograms(result))
    return {
        **verdict_uns(summary),
        "classes": dict(summary["classes"]),
        "warnings": list(summary["warnings"]),
        "samples": samples.astype({"purity": float}),
        "tags": pd.DataFrame(summary["tags"], columns=["name", "total_count", "status", "reason"]),
        "summary_json": json.dumps(summary),
        # The figures need every cell's tag counts, which the object may lack, or lose when it is cut down.
        "figures_json": json.dumps({name: draw() for name, draw in drawers.items()}),
    }
