"""The calls, and what the samples table says of each sample, as they travel with a matrix."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import CLASS_NAMES
from scdemultiplex.core.records import CALLS_SUFFIX, SUMMARY_SUFFIX
from scdemultiplex.core.result import SampleSummary
from scdemultiplex.core.spreadsheets import spreadsheet_safe
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs.sheets.assignments import Assignments
from scdemultiplex.inputs.stored_summary import read_summary

# These hold names, which stay text even if every sample is called by a number.
_NAME_COLUMNS = ("assignment", "call", "_tag", "_sample", "runner_up", "reason", "donor")


def summary_beside(calls: Path) -> Path | None:
    """The summary that `run` wrote with these calls, if it is still there."""
    summary = calls.with_name(calls.name.removesuffix(CALLS_SUFFIX) + SUMMARY_SUFFIX)
    return summary if calls.name.endswith(CALLS_SUFFIX) and summary.is_file() else None


def read_summary_samples(path: Path, assignments: Assignments) -> list[SampleSummary]:
    """The samples of a run's summary, which must be of the same pool as the calls."""
    if not (summary := read_summary(path)):
        raise InputError(f"{path.name} is the summary of a project. Give the one that came with the calls.")
    samples = summary["samples"]
    names = {sample["name"] for sample in samples}
    called = set(assignments.names) - set(CLASS_NAMES.values())
    if called and _facts(samples) and not called & names:
        raise InputError(
            f"{path.name} has none of the samples of {assignments.source}: {abridged_list(sorted(called), 3)}. "
            "Give the calls' own summary with --summary, or move this one away."
        )
    return samples


def as_obs(assignments: Assignments, samples: Iterable[SampleSummary] = ()) -> pd.DataFrame:
    """The table with numbers as numbers, text as categories, and headers that HDF5 takes.

    Each singlet also gets its sample's `donor` and metadata, always as text, so that pools can be joined.
    """
    facts = _facts(samples)
    obs = pd.DataFrame(index=assignments.table.index.astype(object))
    for header, texts in assignments.table.items():
        key = _free_key(
            "genetic_donor" if header == "donor" and "donor" in facts else str(header), obs, "other_"
        )
        numbers = None if header == assignments.column or key.endswith(_NAME_COLUMNS) else _numbers(texts)
        obs[key] = pd.Categorical(texts.astype(object)) if numbers is None else numbers
    for header, values in facts.items():
        obs[_free_key(header, obs, "sheet_")] = pd.Categorical(
            [values.get(name, "") for name in assignments.names]
        )
    return obs


def as_csv(obs: pd.DataFrame) -> str:
    """The table as text in which a spreadsheet finds no formula."""
    names = {str(key): obs[key].map(spreadsheet_safe) for key in obs.select_dtypes("category")}
    return (
        pd.DataFrame({**obs, **names})
        .rename(index=spreadsheet_safe, columns=spreadsheet_safe)
        .to_csv(lineterminator="\n")
    )


def _facts(samples: Iterable[SampleSummary]) -> dict[str, dict[str, str]]:
    """By column, and then by sample."""
    facts: dict[str, dict[str, str]] = {}
    for sample in samples:
        donor = {"donor": sample["donor"]} if sample["donor"] else {}
        for header, value in (donor | sample["metadata"]).items():
            facts.setdefault(header, {})[sample["name"]] = value
    return facts


def _free_key(header: str, obs: pd.DataFrame, if_taken: str) -> str:
    key = header.replace("/", "_").lstrip("._") or "column"
    while key in obs or key == obs.index.name:
        key = if_taken + key
    return key


def _numbers(texts: "pd.Series[str]") -> "pd.Series[float] | None":
    try:
        return pd.to_numeric(texts)
    except ValueError:
        return None
