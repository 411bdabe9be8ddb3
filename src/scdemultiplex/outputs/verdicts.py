"""The verdict as it travels with the cells, so that someone who is given only a matrix still sees a failure.

`split`, `combine --h5ad` and `annotate` all take their columns and their `uns` from here.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd


def verdict_columns(
    assignment: "pd.Series[str]", samples: Sequence[Mapping[str, Any]], pool_verdict: str
) -> pd.DataFrame:
    """Each cell's `sample_verdict`, `sample_purity` and `pool_verdict`, with the index of `assignment`.

    `samples` are those of a pool's summary, or one pool's rows in a project's. Doublets and negatives have no
    sample, and so lack the first two. The pool's verdict is given too, since a finding may name no sample.
    """
    by_name = pd.DataFrame(samples, columns=["name", "verdict", "purity"], dtype=object).set_index("name")
    by_cell = by_name.reindex(assignment.to_numpy(object)).set_axis(assignment.index)
    columns = by_cell.add_prefix("sample_").assign(pool_verdict=pool_verdict)
    return columns.astype({"sample_verdict": "category", "sample_purity": float, "pool_verdict": "category"})


def verdict_uns(summary: Mapping[str, Any]) -> dict[str, Any]:
    """The `version`, `verdict` and `findings` of a pool's or a project's summary, in types that HDF5 holds.

    The findings become a table of text, with a row for each. A project's also name their `pools`.
    """
    rows = [
        {key: ", ".join(value) if isinstance(value, list) else value for key, value in finding.items()}
        for finding in summary["findings"]
    ]
    headers = None if rows else ["code", "severity", "samples", "tags", "message", "advice"]
    # Categories, because HDF5 cannot tell the type of an empty column of objects.
    findings = pd.DataFrame(rows, columns=headers, dtype=str).astype("category")
    return {"version": summary["version"], "verdict": summary["verdict"], "findings": findings}
