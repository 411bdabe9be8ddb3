"""The table that travels with a matrix: each cell's call, and its sample's verdict, donor and metadata."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import CLASS_NAMES
from scdemultiplex.core.records import CALLS_SUFFIX, SUMMARY_SUFFIX
from scdemultiplex.core.result import Summary
from scdemultiplex.core.spreadsheets import spreadsheet_safe
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs.sheets.assignments import Assignments
from scdemultiplex.inputs.stored_summary import read_summary
from scdemultiplex.outputs.verdicts import verdict_columns

# Columns that end so hold names, which stay text even if every sample is called by a number.
_NAME_COLUMNS = ("assignment", "call", "_tag", "sample", "runner_up", "reason", "donor", "pool")

# A pool's samples, from its own summary or a project's. Both give name, verdict, purity, donor and metadata.
Samples = Sequence[Mapping[str, Any]]


def summary_beside(calls: Path) -> Path | None:
    """The summary that `run` wrote with these calls, if it is still there."""
    summary = calls.with_name(calls.name.removesuffix(CALLS_SUFFIX) + SUMMARY_SUFFIX)
    return summary if calls.name.endswith(CALLS_SUFFIX) and summary.is_file() else None


def read_run_summary(path: Path, calls: Path, assignments: Assignments) -> Summary:
    """A run's summary. One of another pool is refused if it has donors or metadata, which would be lost."""
    if not (summary := read_summary(path, calls)):
        raise InputError(f"{path.name} is the summary of a project. Give the one that came with the calls.")
    called = set(assignments.names) - set(CLASS_NAMES.values())
    facts = _sheet_columns(summary["samples"])
    if called and len(facts.columns) and called.isdisjoint(facts.index):
        raise InputError(
            f"{path.name} has none of the samples of {assignments.source}: "
            f"{abridged_list(sorted(called), 3)}. Give the calls' own summary with --summary, or move this "
            "one away."
        )
    return summary


def as_obs(assignments: Assignments, samples: Samples, pool_verdict: str | None) -> pd.DataFrame:
    """The calls with numbers as numbers, text as categories, and headers that HDF5 takes.

    Then come the verdicts, if the pool has one, and each singlet's `donor` and metadata from the samples
    table. Those are always text, so that pools can be joined.
    """
    facts = _sheet_columns(samples)
    obs = pd.DataFrame(index=assignments.table.index.astype(object))
    for header, texts in assignments.table.items():
        name = "genetic_donor" if header == "donor" and "donor" in facts else str(header)
        key = _free_key(name, obs, "other_")
        obs[key] = pd.Categorical(texts.astype(object))
        if header != assignments.column and not key.endswith(_NAME_COLUMNS):
            with suppress(ValueError):
                obs[key] = pd.to_numeric(texts)
    if pool_verdict:
        obs = obs.assign(**verdict_columns(assignments.names, samples, pool_verdict))
    for header, values in facts.reindex(assignments.names).fillna("").items():
        obs[_free_key(str(header), obs, "sheet_")] = pd.Categorical(values)
    return obs


def as_csv(obs: pd.DataFrame) -> str:
    """The table as text in which a spreadsheet finds no formula."""
    texts = {
        str(key): obs[key].map(spreadsheet_safe, na_action="ignore") for key in obs.select_dtypes("category")
    }
    safe = pd.DataFrame({**obs, **texts}).rename(index=spreadsheet_safe, columns=spreadsheet_safe)
    return safe.to_csv(lineterminator="\n")


def hdf5_key(header: str) -> str:
    """A column's name as HDF5 takes it: it has no slash, as in HLA-A/B/C, and is no reserved name."""
    return header.replace("/", "_").lstrip("._") or "unnamed"


def _sheet_columns(samples: Samples) -> pd.DataFrame:
    """The donor and metadata of each sample, by name. A column that no sample has is left out."""
    rows = [{"donor": sample["donor"], **sample["metadata"]} for sample in samples]
    return pd.DataFrame(rows, [sample["name"] for sample in samples], dtype=object).dropna(axis=1, how="all")


def _free_key(header: str, obs: pd.DataFrame, prefix: str) -> str:
    """A name for a new column, with `prefix` in front if the table has that name already."""
    key = hdf5_key(header)
    while key in obs or key == obs.index.name:
        key = prefix + key
    return key
