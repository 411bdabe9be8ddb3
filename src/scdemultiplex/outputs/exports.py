"""The calls as Cell Ranger, Loupe and sinto take them."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from scdemultiplex.core.findings import Finding, finding
from scdemultiplex.core.pool import CLASS_NAMES, DOUBLET, NEGATIVE, Label, Pool
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Export
from scdemultiplex.core.spreadsheets import spreadsheet_safe
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.outputs.file_names import file_stems

SUFFIXES = {Export.CELLRANGER: ".cellranger.csv", Export.LOUPE: ".loupe.csv", Export.SINTO: ".sinto.tsv"}

_BARCODES = {
    Export.CELLRANGER: ("Cell Ranger", r"[ACGT]+(?:-1)?", "bases with no suffix but -1"),
    Export.LOUPE: ("Loupe", r".*[ACGT]+-\d+.*", "barcodes with their suffix, such as -1"),
    Export.SINTO: ("sinto", r"\S+", "barcodes with no space"),
}


def render_export(result: Result, export: Export) -> str:
    """The text of one tool's file, with a line for every cell."""
    calls = result.calls["assignment"].astype(object)
    if export == Export.SINTO:  # it names a BAM file after each group
        groups = file_stems(sample["name"] for sample in result.summary["samples"])
        return "".join(f"{barcode}\t{groups.get(name, name)}\n" for barcode, name in calls.items())
    if export == Export.LOUPE:
        table = pd.DataFrame({"Sample": calls.map(spreadsheet_safe)})
    else:
        table = pd.DataFrame({"Assignment": cellranger_assignments(result)})
    return table.to_csv(index_label="Barcode", lineterminator="\n")


def export_findings(result: Result, export: Export) -> list[Finding]:
    """What stands between the file and its tool."""
    findings = cellranger_findings(result) if export == Export.CELLRANGER else []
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


_ID = re.compile(r"(?!(blank|multiplet|unassigned)$)[a-z0-9_-]+", re.IGNORECASE | re.ASCII)
_UNSTAINED = ("no_signal", "no_counts", "refined")  # other negatives carry a tag, but no sure one


class _Owners(NamedTuple):
    """The sample that each tag column stands for. No tag is in both."""

    alone: dict[int, str]  # the sample carries just that tag
    stand_ins: dict[int, str]  # it carries a combination


def cellranger_assignments(result: Result) -> "pd.Series[str]":
    """Each cell's feature id, or `Multiplet`, `Blank` or `Unassigned`."""
    pool, calls, owners = result.pool, result.calls, _owners(result.pool)
    ids = pool.tag_ids or pool.tags
    # A sample may pool tags, and a cell that genetics placed may show none of them.
    any_tag = {sample: ids[tag] for tag, sample in reversed((owners.alone | owners.stand_ins).items())}
    own_tag = {(sample, pool.tags[tag]): ids[tag] for tag, sample in owners.alone.items()}
    any_tag[CLASS_NAMES[DOUBLET]] = "Multiplet"
    pairs = zip(calls["assignment"], calls["first_tag"], strict=True)
    named = pd.Series(
        [own_tag.get(pair) or any_tag.get(pair[0], "Unassigned") for pair in pairs], calls.index
    )
    return named.mask(
        (calls["assignment"] == CLASS_NAMES[NEGATIVE]) & calls["reason"].isin(_UNSTAINED), "Blank"
    )


def cellranger_findings(result: Result) -> list[Finding]:
    pool, owners, findings = result.pool, _owners(result.pool), []
    ids = pool.tag_ids or pool.tags
    owned = owners.alone | owners.stand_ins
    if owners.stand_ins:
        pairs = ", ".join(f"{shorten(ids[tag])} to {shorten(name)}" for tag, name in owners.stand_ins.items())
        findings.append(
            finding(
                "export_combinations",
                "warn",
                "Cell Ranger knows no combinations of tags, so one tag stands for each such sample.",
                f"Under [samples] in its config, give exactly these: {pairs}.",
            )
        )
    cells = {sample["name"]: sample["cells"] for sample in result.summary["samples"]}
    wanted = dict.fromkeys(label.sample for label in _exported(pool))
    if left := [name for name in wanted if cells[name] and name not in owned.values()]:
        findings.append(
            finding(
                "export_unassigned",
                "warn",
                f"Cell Ranger needs a tag of its own for each sample, and there is none for {abridged_list(left)}. "
                f"In its file their {sum(cells[name] for name in left):,} cells are Unassigned.",
                "To get a BAM file for every sample, use --export sinto.",
            )
        )
    if unfit := [ids[tag] for tag in owned if not _ID.fullmatch(ids[tag])]:
        findings.append(
            finding(
                "export_tag_ids",
                "warn",
                f"Cell Ranger refuses these as a hashtag's id: {abridged_list(unfit)}. It takes only "
                "letters, digits, _ and -, and not Blank, Multiplet or Unassigned.",
                "Change the ids alike in its feature reference, its config and the exported file.",
            )
        )
    return findings


def _exported(pool: Pool) -> list[Label]:
    """The labels that the config can be expected to list: those of the samples table, if there is one."""
    return [label for label in pool.labels if label.declared] or list(pool.labels)


def _owners(pool: Pool) -> _Owners:
    labels = _exported(pool)
    carriers: dict[int, set[str]] = {}
    for label in labels:
        if len(label.tags) == 1:
            carriers.setdefault(label.tags[0], set()).add(label.sample)
    # A tag that wells reuse for several samples would merge them.
    alone = {tag: min(samples) for tag, samples in carriers.items() if len(samples) == 1}
    combined = [label for label in labels if len(label.tags) > 1 and label.sample not in alone.values()]
    return _Owners(
        alone, _stand_ins(combined, {tag for label in combined for tag in label.tags} - set(carriers))
    )


def _stand_ins(labels: list[Label], free: set[int]) -> dict[int, str]:
    """A free tag for as many samples as can have one: if possible one that it carries, and no other does."""
    if not free:
        return {}
    from scipy.optimize import linear_sum_assignment

    samples, tags = list(dict.fromkeys(label.sample for label in labels)), sorted(free)
    carries = np.zeros((len(samples), len(tags)))
    for label in labels:
        carries[samples.index(label.sample), np.isin(tags, label.tags)] = 1
    rows, columns = linear_sum_assignment(carries * (len(samples) + 1 / carries.sum(axis=0)), maximize=True)
    return {tags[column]: samples[row] for row, column in zip(rows, columns, strict=True)}
