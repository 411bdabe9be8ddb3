"""Summaries of earlier releases, which lack keys. Those of 0.1.0 have warnings but no findings."""

import re
from itertools import product
from typing import Any, cast

from scdemultiplex.core.result import SampleLabel, SampleSummary, Summary

# How 0.1.0 began the warnings that the rules now give anew.
_JUDGED_ANEW = re.compile(
    r"Tag .* has (no|a weak) signal\. |\d+ tags have (no|a weak) signal: |These tags seldom mark "
    r"|The samples table names these, |\d+% of the cells are |The joint model had not settled"
)


def input_warnings(summary: Summary) -> list[str]:
    """The warnings about the files, which cannot be found again without them."""
    return [text for text in summary["warnings"] if not _JUDGED_ANEW.match(text)]


def with_new_keys(summary: Summary) -> Summary:
    """A copy with a value for each key that is read and that the summary's release did not write."""
    old: Any = summary
    guessed = _guess_labels([sample for sample in summary["samples"] if "labels" not in sample])
    renewed = {
        "samples": [_sample(sample, guessed.get(sample["name"], [])) for sample in old["samples"]],
        "tags": list(map(_tag, old["tags"])),
        "wells": list(map(_well, old["wells"])),
    }
    return cast(Summary, {"findings": []} | old | renewed)


def _sample(sample: dict[str, Any], labels: list[SampleLabel]) -> dict[str, Any]:
    unknown = dict.fromkeys(["same_sample_doublets", "doublets", "donor", "sex", "expected_cells"])
    labels = [{"tag_names": label["tags"].split("+")} | label for label in sample.get("labels", labels)]
    return unknown | {"metadata": {}} | sample | {"labels": labels}


def _tag(tag: dict[str, Any]) -> dict[str, Any]:
    unknown = {"cutoff_drops": 0, "cutoff_adds": 0, "counting_noise": None}
    wells = [unknown | {"model_cells": fit["positive_cells"]} | fit for fit in tag["wells"]]
    return {"id": tag["name"]} | tag | {"wells": wells}


def _well(well: dict[str, Any]) -> dict[str, Any]:
    joint = well["joint"] and {"cross_talk": [], "paired_tags": [], "misfits": []} | well["joint"]
    return {"name": None, "untagged": {"faint_singlets": 0, "background": None}} | well | {"joint": joint}


def _guess_labels(samples: list[SampleSummary]) -> dict[str, list[SampleLabel]]:
    """Each sample's labels, from its tags and its wells, which releases before 0.3.0 listed apart.

    A label has one sample in a well, and the surest claim wins: that of a sample with one tag or one well,
    then tags and wells paired in their order, as when tags rotate between wells, and then any other pair.
    """
    plain = [sample for sample in samples if 1 in (len(sample["tags"]), len(sample["wells"]))]
    rotated = [sample for sample in samples if len(sample["tags"]) == len(sample["wells"])]
    owners: dict[tuple[str, int], str] = {}
    for claimants, pairs in ((plain, product), (rotated, zip), (samples, product)):
        for sample in claimants:
            for pair in pairs(sample["tags"], sample["wells"]):
                owners.setdefault(pair, sample["name"])
    labels: dict[str, list[SampleLabel]] = {}
    for (tags, well), name in owners.items():
        labels.setdefault(name, []).append(SampleLabel(tags=tags, tag_names=tags.split("+"), well=well))
    return labels
