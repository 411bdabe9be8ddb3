"""Call the cells of an AnnData or MuData, and keep the result in it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import pandas as pd

from scdemultiplex.api import File, demultiplex
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import Finding
from scdemultiplex.core.result import Result, Summary
from scdemultiplex.inputs import match_barcodes
from scdemultiplex.request import GenesBeside

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData

_OPTIONAL_COLUMNS = ("tag_call", "donor", "rna_molecules", "rna_group")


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
    **options
        Any keyword argument of `demultiplex`.

    Returns
    -------
    The `Result`, as from `demultiplex`. These fields are set:

    `obs["demux_assignment"]`
        The sample's name, `Doublet` or `Negative`. Each column is missing for a cell that was not called.
    `obs["demux_classification"]`
        `Singlet`, `Doublet` or `Negative`.
    `obs["demux_probability"]`, `obs["demux_reason"]`, `obs["demux_total_count"]`
        That the assignment is right (`joint` only), one word on why, and the sum of the tag counts.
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
    `obs["demux_rna_molecules"]`, `obs["demux_rna_group"]`
        With genes only: the sum of their counts, and the cell's group of like expression.
    `uns["demux"]`
        `version`; `verdict`; `classes` (`singlets`, `doublets`, `negatives`); `warnings`; the tables
        `findings` (`code`, `severity`, `samples`, `tags`, `message`, `advice`), `samples` (`name`, `cells`,
        `status`, `purity`, `verdict`) and `tags` (`name`, `total_count`, `status`, `reason`); and
        `summary_json`, the whole summary as text.

    Raises
    ------
    InputError
        If the input has no right answer. The message names the cause and the way out.
    """
    if not hasattr(data, "obs_names"):
        raise TypeError(f"annotate takes an AnnData or MuData, not a {type(data).__name__}. Use demultiplex.")
    if not key or "/" in key:
        raise InputError(f"key must be a name with no slash, or the data could not be saved: {key!r}.")
    if counts is not None and options.get("cells") is None:
        options["cells"] = list(data.obs_names)
    if counts is not None and options.get("rna") is None:
        options["rna"] = GenesBeside(data)
    result = demultiplex(data if counts is None else counts, **options)

    rows = match_barcodes(data.obs_names.to_numpy(dtype=object), result.pool.barcodes)
    if (rows < 0).all():
        raise InputError(
            f"No called barcode, such as {result.pool.barcodes[0]!r}, is among the data's cells."
        )
    columns = result.calls.reset_index(drop=True).reindex(rows).set_axis(data.obs_names)
    # An earlier call's columns from the genetics or the genes would pass for this one's.
    earlier = [f"{key}_{name}" for name in _OPTIONAL_COLUMNS if key in data.uns and name not in columns]
    data.obs = data.obs.drop(columns=earlier, errors="ignore").assign(
        **{f"{key}_{name}": column for name, column in columns.items()}
    )
    data.uns[key] = _storable(result.summary)
    return result


def _storable(summary: Summary) -> dict[str, Any]:
    """The summary in types that HDF5 holds, which a list of records is not."""
    samples = pd.DataFrame(summary["samples"], columns=["name", "cells", "status", "purity", "verdict"])
    findings = [
        {**found, "samples": ", ".join(found["samples"]), "tags": ", ".join(found["tags"])}
        for found in summary["findings"]
    ]
    return {
        "version": summary["version"],
        "verdict": summary["verdict"],
        # Categories, as HDF5 cannot tell the type of an empty column of objects.
        "findings": pd.DataFrame(findings, columns=list(Finding.__annotations__), dtype=str).astype(
            "category"
        ),
        "classes": dict(summary["classes"]),
        "warnings": list(summary["warnings"]),
        "samples": samples.astype({"purity": float}),
        "tags": pd.DataFrame(summary["tags"], columns=["name", "total_count", "status", "reason"]),
        "summary_json": json.dumps(summary),
    }
