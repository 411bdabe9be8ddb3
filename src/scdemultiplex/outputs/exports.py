"""The calls as Cell Ranger, Loupe and sinto take them.

Cell Ranger needs the most care. Its file, the `barcode-sample-assignment` of `cellranger multi`, gives each
singlet a tag's feature id, and the config's `[samples]` gives each id to one sample. It refuses an id that
the config lacks, and has no way to say that a sample carries two tags.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.pool import Label, Pool
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Export
from scdemultiplex.core.spreadsheets import spreadsheet_safe
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.outputs.file_names import file_stems

SUFFIXES = {Export.CELLRANGER: ".cellranger.csv", Export.LOUPE: ".loupe.csv", Export.SINTO: ".sinto.tsv"}

# Each tool's name, the pattern of the barcodes that it takes, and the same in words.
_BARCODES = {
    Export.CELLRANGER: ("Cell Ranger", r"[ACGT]+(?:-1)?", "bases with no suffix but -1"),
    Export.LOUPE: ("Loupe", r".*[ACGT]+-\d+.*", "barcodes with their suffix, such as -1"),
    Export.SINTO: ("sinto", r"\S+", "barcodes with no space"),
}
_CELLRANGER_ID = re.compile(r"(?!(blank|multiplet|unassigned)$)[a-z0-9_-]+", re.IGNORECASE | re.ASCII)
_BLANK_REASONS = ("no_signal", "no_counts", "refined")  # other negatives carry a tag, but no sure one


def render_export(result: Result, export: Export) -> str:
    """The text of one tool's file, with a line for every cell."""
    calls = result.calls["assignment"].astype(object)
    if export == Export.SINTO:  # it names a BAM file after each group
        groups = file_stems(sample["name"] for sample in result.summary["samples"])
        return "".join(f"{barcode}\t{groups.get(name, name)}\n" for barcode, name in calls.items())
    if export == Export.LOUPE:
        table = pd.DataFrame({"Sample": calls.map(spreadsheet_safe)})
    else:
        table = pd.DataFrame({"Assignment": _cellranger_assignments(result)})
    return table.to_csv(index_label="Barcode", lineterminator="\n")


def export_findings(result: Result, export: Export) -> list[Finding]:
    """Warnings of whatever would keep the tool from using its file."""
    findings = list(_cellranger_findings(result)) if export == Export.CELLRANGER else []
    tool, pattern, wanted = _BARCODES[export]
    if len(unfit := result.calls.index[~result.calls.index.str.fullmatch(pattern)]):
        findings.append(
            finding(
                "export_barcodes",
                "warn",
                f"{tool} takes only {wanted}, so it can't use {len(unfit):,} of these, such as {unfit[0]!r}.",
                "Run on one well of Cell Ranger's output to get barcodes that it takes.",
            )
        )
    return findings


class _SampleOfTag(NamedTuple):
    """The sample that each tag stands for in Cell Ranger's config, by the tag's column. No tag is in both."""

    alone: dict[int, str]  # the sample carries just that tag
    stand_ins: dict[int, str]  # the sample carries a combination, which this tag has to stand for


def _cellranger_assignments(result: Result) -> "pd.Series[str]":
    """Each cell's feature id, or `Multiplet`, `Blank` or `Unassigned`."""
    pool, calls = result.pool, result.calls
    alone, stand_ins = _samples_of_tags(pool)
    ids = pool.tag_ids or pool.tags
    # A cell of a sample that pools tags gets the id of its own tag. One that genetics placed may show none of
    # them, and gets the sample's first.
    own_id = {(sample, pool.tags[tag]): ids[tag] for tag, sample in alone.items()}
    first_id = {
        sample: ids[tag] for tag, sample in reversed((alone | stand_ins).items())
    }  # the last one stays
    first_id["Doublet"] = "Multiplet"
    assignments = pd.Series(
        [
            own_id.get((sample, tag)) or first_id.get(sample, "Unassigned")
            for sample, tag in zip(calls["assignment"], calls["first_tag"], strict=True)
        ],
        calls.index,
    )
    has_no_tag = (calls["assignment"] == "Negative") & calls["reason"].isin(_BLANK_REASONS)
    return assignments.mask(has_no_tag, "Blank")


def _cellranger_findings(result: Result) -> Iterator[Finding]:
    pool = result.pool
    alone, stand_ins = _samples_of_tags(pool)
    ids, sample_of_tag = pool.tag_ids or pool.tags, alone | stand_ins
    if stand_ins:
        pairs = ", ".join(f"{shorten(ids[tag])} to {shorten(name)}" for tag, name in stand_ins.items())
        yield finding(
            "export_combinations",
            "warn",
            "Cell Ranger knows no combinations of tags, so one tag stands for each such sample.",
            f"Under [samples] in its config, give exactly these: {pairs}.",
        )
    cells = {sample["name"]: sample["cells"] for sample in result.summary["samples"]}
    samples = dict.fromkeys(label.sample for label in _labels_in_config(pool))
    if without_tag := [name for name in samples if cells[name] and name not in sample_of_tag.values()]:
        yield finding(
            "export_unassigned",
            "warn",
            "Cell Ranger needs a tag of its own for each sample, and there is none for "
            f"{abridged_list(without_tag)}. In its file their {sum(cells[name] for name in without_tag):,} "
            "cells are Unassigned.",
            "To get a BAM file for every sample, use --export sinto.",
        )
    if unfit := [ids[tag] for tag in sample_of_tag if not _CELLRANGER_ID.fullmatch(ids[tag])]:
        yield finding(
            "export_tag_ids",
            "warn",
            f"Cell Ranger refuses these as a hashtag's id: {abridged_list(unfit)}. It takes only "
            "letters, digits, _ and -, and not Blank, Multiplet or Unassigned.",
            "Change the ids alike in its feature reference, its config and the exported file.",
        )


def _labels_in_config(pool: Pool) -> list[Label]:
    """The labels that the config can be expected to list: those of the samples table, if there is one."""
    return [label for label in pool.labels if label.declared] or list(pool.labels)


def _samples_of_tags(pool: Pool) -> _SampleOfTag:
    labels = _labels_in_config(pool)
    marked_alone: dict[int, set[str]] = {}
    for label in labels:
        if len(label.tags) == 1:
            marked_alone.setdefault(label.tags[0], set()).add(label.sample)
    # A tag that wells reuse for several samples would merge them, so it stands for none.
    alone = {tag: min(samples) for tag, samples in marked_alone.items() if len(samples) == 1}
    combinations = [label for label in labels if len(label.tags) > 1 and label.sample not in alone.values()]
    free_tags = sorted({tag for label in combinations for tag in label.tags} - set(marked_alone))
    return _SampleOfTag(alone, _stand_ins(combinations, free_tags) if free_tags else {})


def _stand_ins(combinations: list[Label], free_tags: list[int]) -> dict[int, str]:
    """A free tag for as many samples as can have one: if possible one that it carries, and no other does."""
    from scipy.optimize import linear_sum_assignment

    samples = list(dict.fromkeys(label.sample for label in combinations))
    carries = np.zeros((len(samples), len(free_tags)))
    for label in combinations:
        carries[samples.index(label.sample), np.isin(free_tags, label.tags)] = 1
    # Carrying the tag outweighs all the bonuses together, and the bonus prefers a tag that few carry.
    worth = carries * (len(samples) + 1 / carries.sum(axis=0))
    rows, columns = linear_sum_assignment(worth, maximize=True)
    return {free_tags[column]: samples[row] for row, column in zip(rows, columns, strict=True)}
