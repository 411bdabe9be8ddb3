"""Read the summary that `run` stored, of this release or an earlier one, for `split` and `combine`.

This is the only place that knows what earlier releases wrote. Everything after it sees today's `Summary`.
"""

import re
from copy import deepcopy
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import finding
from scdemultiplex.core.records import CALLS_SUFFIX, SUMMARY_SUFFIX, check_whole
from scdemultiplex.core.result import SCHEMA_VERSION, Summary
from scdemultiplex.diagnosis import diagnose
from scdemultiplex.inputs.files import read_bytes
from scdemultiplex.inputs.sheets.assignments import read_assignments

# The keys that some release did not write, in the shape of a summary, each with the value that stands for
# "not measured". A list of one dictionary applies to every item of the stored list.
_JOINT: dict[str, Any] = {
    "objective": None,
    "starts": [],
    "cross_talk": [],
    "paired_tags": [],
    "misfits": [],
    "count_unit": 1,
    "large_samples": [],
    "doublets_removed": False,
}
_ADDED_KEYS = {
    "verdict": "pass",
    "findings": [],
    "samples": [
        {"verdict": "pass", "metadata": {}}
        | dict.fromkeys(["same_sample_doublets", "doublets", "donor", "sex", "expected_cells"])
    ],
    "tags": [{"wells": [{"cutoff_drops": 0, "cutoff_adds": 0, "counting_noise": None}]}],
    "wells": [{"name": None, "untagged": {"faint_singlets": 0, "background": None}, "joint": _JOINT}],
}
# The same for the sections that a summary has only if that evidence was read.
_ADDED_TO_SECTIONS: dict[str, dict[str, Any]] = {
    "genetics": {"ambient_droplets": 0, "well_conflicts": [], "flows": [], "known": None},
    "rna": {"samples": [{"groups": [], "unlisted": 0}]},
}
_UNKNOWN_PURITY = finding(
    "unknown_purity",
    "note",
    "This result states no purity, so wrong lists could go unnoticed.",
    "Run the pool again with this release, which estimates purity under every method.",
)
# How 0.1.0 began the warnings that the diagnosis gives anew. Its others were about the input files.
_JUDGED_ANEW = re.compile(
    r"Tag .* has (no|a weak) signal\. |\d+ tags have (no|a weak) signal: |These tags seldom mark "
    r"|The samples table names these, |\d+% of the cells are |The joint model had not settled"
)


def read_summary(path: Path, calls: Path | None = None) -> Summary | None:
    """A pool's summary, checked against today's types. None for the summary of a project.

    Release 0.1.0 gave no verdict, so its summary is judged now. That takes its `calls`, by default those
    beside it.
    """
    check_whole(path)
    text = read_bytes(path)
    try:
        stored = msgspec.json.decode(text)
        if stored["schema_version"] > SCHEMA_VERSION:
            raise InputError(
                f"{path} is in a newer format ({stored['schema_version']}) than this release reads "
                f"({SCHEMA_VERSION}). Upgrade scdemultiplex."
            )
        if "pools" in stored:
            return None
        has_verdict = "verdict" in stored
        summary = msgspec.convert(migrate(stored), Summary)
        if has_verdict:
            return summary
        beside = path.with_name(path.name.removesuffix(SUMMARY_SUFFIX) + CALLS_SUFFIX)
        table = read_assignments(calls or beside).table
        about_files = [text for text in summary["warnings"] if not _JUDGED_ANEW.match(text)]
        return diagnose(summary, table.assign(probability=pd.to_numeric(table["probability"])), about_files)
    except InputError:
        raise
    except (
        msgspec.MsgspecError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
    ) as error:
        detail = f" ({error})" if isinstance(error, msgspec.ValidationError) else ""
        raise InputError(
            f"{path} is damaged, or is not the summary of a pool{detail}. "
            "Run that pool again, or leave it out."
        ) from error


def migrate(stored: dict[str, Any]) -> dict[str, Any]:
    """Add to a stored summary, in place, each key that its release did not write."""
    # 0.1.0 fitted the joint model only under that method, and counted negatives only for the whole pool.
    if not any(well["joint"] for well in stored["wells"]):
        stored.setdefault("findings", [_UNKNOWN_PURITY])
    for well in stored["wells"]:
        negatives = round(stored["classes"]["negatives"] * well["cells"] / stored["cells"])
        well["joint"] = {"converged": True, "iterations": 0, "negatives": negatives} | (well["joint"] or {})
    for tag in stored["tags"]:
        tag.setdefault("id", tag["name"])
        for in_well in tag["wells"]:
            in_well.setdefault("model_cells", in_well["positive_cells"])
    _add_labels(stored["samples"], {tag["name"] for tag in stored["tags"]})
    _add_keys(stored, _ADDED_KEYS)
    for section in _ADDED_TO_SECTIONS.keys() & stored.keys():
        _add_keys(stored[section], _ADDED_TO_SECTIONS[section])
    return stored


def _add_keys(stored: Any, defaults: Any) -> None:
    """Walk down both at once. What the stored summary has is never replaced."""
    if isinstance(defaults, list) and defaults:
        for item in stored:
            _add_keys(item, defaults[0])
    elif isinstance(defaults, dict):
        for key, default in defaults.items():
            _add_keys(
                stored.setdefault(key, deepcopy(default)),
                default,
            )


def _add_labels(samples: list[dict[str, Any]], tag_names: set[str]) -> None:
    """Releases before 0.3.0 listed a sample's tags and its wells apart, and not which tag was in which well.

    A label has one sample in a well, and the surest claim wins: that of a sample with one tag or one well,
    then tags and wells paired in their order, as when tags rotate between wells, and then any other pair.
    """
    unlabelled = [sample for sample in samples if "labels" not in sample]
    plain = [sample for sample in unlabelled if 1 in (len(sample["tags"]), len(sample["wells"]))]
    rotated = [sample for sample in unlabelled if len(sample["tags"]) == len(sample["wells"])]
    owners: dict[tuple[str, int], dict[str, Any]] = {}
    for claimants, pairs in ((plain, product), (rotated, zip), (unlabelled, product)):
        for sample in claimants:
            for pair in pairs(sample["tags"], sample["wells"]):
                owners.setdefault(pair, sample)
    for (tags, well), sample in owners.items():
        sample.setdefault("labels", []).append({"tags": tags, "well": well})
    for sample in samples:
        for label in sample.setdefault("labels", []):
            text = label["tags"]
            label.setdefault("tag_names", [text] if text in tag_names else text.split("+"))
