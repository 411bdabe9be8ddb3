"""A pool's row in MultiQC, as custom content. MultiQC joins the files of many pools into one table."""

import json
from collections.abc import Mapping
from html import escape

from scdemultiplex.core.result import Result, Summary, other_sex_shares
from scdemultiplex.core.wording import CALLED_DOUBLETS, TRUE_DOUBLETS, UNKNOWN_PURITY, abridged_list

MOST_NAMES = 4
_COUNT = {"min": 0, "format": "{:,.0f}"}
_PERCENT = {"min": 0, "max": 100, "suffix": "%", "format": "{:,.1f}"}
_TEXT = {"scale": False}
_VERDICT = _TEXT | {"cond_formatting_rules": {word: [{"s_eq": word}] for word in ("pass", "warn", "fail")}}
_PLAIN, _BAD = {"scale": "Blues"}, {"scale": "Oranges"}
_COLUMNS: dict[str, tuple[str, str, Mapping[str, object]]] = {
    "verdict": ("Verdict", "That of the pool's worst finding", _VERDICT),
    "cells": ("Cells", "Barcodes that were called", _COUNT | _PLAIN),
    "singlets": ("Singlets", "Cells of one sample", _PERCENT | _PLAIN),
    "doublets": (CALLED_DOUBLETS, "Droplets with two samples' tags, or doubtful ones", _PERCENT | _BAD),
    "true_doublets": (TRUE_DOUBLETS, "Droplets with two cells, of one sample too", _PERCENT | _BAD),
    "negatives": ("Negatives", "Cells with no call", _PERCENT | _BAD),
    "samples": ("Samples", "Samples that have cells", _COUNT | _TEXT),
    "lowest_purity": ("Lowest purity", "The estimate for the least pure list", _PERCENT | _PLAIN),
    "unknown_purity": ("Purity unknown", f"Samples whose purity {UNKNOWN_PURITY}: see poor_fit", _TEXT),
    "other_sex": ("Other sex", "The highest share of a list with the other sex's genes", _PERCENT | _BAD),
    "molecules": ("RNA molecules", "The median cell's", _COUNT | _PLAIN),
    "genes": ("Genes", "The median cell's", _COUNT | _PLAIN),
    "mitochondrial": ("Mitochondrial", "The median cell's share of molecules", _PERCENT | _BAD),
    "debris": ("Debris", "Negatives that are no cells, by their RNA", _PERCENT | _BAD),
    "unstained_type": ("Unstained type", "Negatives of a cell type that took no stain", _PERCENT | _BAD),
    "weak_tags": ("Weak tags", "Tags with poor signal", _COUNT | _BAD),
    "absent_tags": ("Absent tags", "Tags with no signal", _COUNT | {"scale": "Greys"}),
    "warnings": ("Warnings", "See the pool's report", _COUNT | _BAD),
    "findings": ("Findings", "The code of each finding above a note", _TEXT),
    "flagged_samples": ("Samples to check", "Samples that do not pass", _TEXT),
}
_COLUMN_STYLES = {
    key: {"title": title, "description": text, **style} for key, (title, text, style) in _COLUMNS.items()
}


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 2)


def _row(summary: Summary) -> dict[str, object]:
    """A figure that this pool lacks is None."""
    statuses = [tag["status"] for tag in summary["tags"]]
    filled = [sample for sample in summary["samples"] if sample["cells"]]
    purities = [sample["purity"] for sample in filled if sample["purity"] is not None]
    unknown = [sample["name"] for sample in filled if sample["purity"] is None]
    codes = [found["code"] for found in summary["findings"] if found["severity"] != "note"]
    flagged = [sample["name"] for sample in summary["samples"] if sample["verdict"] != "pass"]
    cells, classes = summary["cells"], summary["classes"]
    row: dict[str, object] = {
        "verdict": summary["verdict"],
        "cells": cells,
        "singlets": _percent(classes["singlets"] / cells),
        "doublets": _percent(classes["doublets"] / cells),
        "true_doublets": _percent(summary["doublet_rate"]["with_same_sample"]),
        "negatives": _percent(classes["negatives"] / cells),
        "samples": len(filled),
        # The list with no purity may be the least pure.
        "lowest_purity": None if unknown else _percent(min(purities, default=None)),
        "unknown_purity": escape(abridged_list(unknown, MOST_NAMES)) or None,
        "other_sex": _percent(max(other_sex_shares(summary).values(), default=None)),
        "weak_tags": statuses.count("weak"),
        "absent_tags": statuses.count("absent"),
        "warnings": len(summary["warnings"]),
        "findings": ", ".join(dict.fromkeys(codes)),
        "flagged_samples": escape(abridged_list(flagged, MOST_NAMES)),
    }
    if "rna" in summary and (rna := summary["rna"])["used"]:
        row |= {
            "molecules": rna["molecules"],
            "genes": rna["genes"],
            "mitochondrial": _percent(rna["mitochondrial"]),
            "debris": _percent(rna["negatives"]["debris"] / cells),
            "unstained_type": _percent(rna["negatives"]["unstained_type"] / cells),
        }
    return row


def render_multiqc(result: Result, name: str) -> str:
    """The text of `NAME_mqc.json`."""
    row = {key: value for key, value in _row(result.summary).items() if value is not None}
    content = {
        "id": "scdemultiplex",
        "section_name": "scdemultiplex",
        "description": "Hashtag demultiplexing: how each pool's cells were called, and how its tags stained.",
        "plot_type": "table",
        "pconfig": {"id": "scdemultiplex_pools", "title": "scdemultiplex: pools", "col1_header": "Pool"},
        "headers": _COLUMN_STYLES,
        "data": {escape(name): row},  # MultiQC puts a row's name in its page as it is
    }
    return json.dumps(content, indent=2) + "\n"
