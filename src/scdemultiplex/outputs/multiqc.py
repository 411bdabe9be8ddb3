"""A pool's row in MultiQC, as custom content. MultiQC joins the files of many pools into one table."""

import json
from html import escape

from scdemultiplex.core.result import Result, Summary, other_sex_shares
from scdemultiplex.core.wording import CALLED_DOUBLETS, TRUE_DOUBLETS, UNKNOWN_PURITY, listing

MOST_NAMES = 4
_COUNT = {"min": 0, "format": "{:,.0f}"}
_PERCENT = {"min": 0, "max": 100, "suffix": "%", "format": "{:,.1f}"}
HEADERS = {
    "verdict": {
        "title": "Verdict",
        "description": "That of the pool's worst finding",
        "scale": False,
        "cond_formatting_rules": {verdict: [{"s_eq": verdict}] for verdict in ("pass", "warn", "fail")},
    },
    "cells": {"title": "Cells", "description": "Barcodes that were called", "scale": "Blues", **_COUNT},
    "singlets": {"title": "Singlets", "description": "Cells of one sample", "scale": "Blues", **_PERCENT},
    "doublets": {
        "title": CALLED_DOUBLETS,
        "description": "Droplets with two samples' tags, or doubtful between two",
        "scale": "Oranges",
        **_PERCENT,
    },
    "true_doublets": {
        "title": TRUE_DOUBLETS,
        "description": "Droplets with two cells, of one sample too",
        "scale": "Oranges",
        **_PERCENT,
    },
    "negatives": {"title": "Negatives", "description": "Cells with no call", "scale": "Oranges", **_PERCENT},
    "samples": {"title": "Samples", "description": "Samples that have cells", "scale": False, **_COUNT},
    "lowest_purity": {
        "title": "Lowest purity",
        "description": "The expected share of right calls in the least pure sample",
        "scale": "Blues",
        **_PERCENT,
    },
    "unknown_purity": {
        "title": "Purity unknown",
        "description": f"Samples whose purity {UNKNOWN_PURITY}, as the model does not fit their cells",
        "scale": False,
    },
    "other_sex": {
        "title": "Other sex",
        "description": "The highest share of a list that has the other sex's genes",
        "scale": "Oranges",
        **_PERCENT,
    },
    "molecules": {"title": "RNA molecules", "description": "The median cell's", "scale": "Blues", **_COUNT},
    "genes": {"title": "Genes", "description": "The median cell's", "scale": "Blues", **_COUNT},
    "mitochondrial": {
        "title": "Mitochondrial",
        "description": "The median cell's share of molecules",
        "scale": "Oranges",
        **_PERCENT,
    },
    "debris": {
        "title": "Debris",
        "description": "Negatives that are no cells, by their RNA",
        "scale": "Oranges",
        **_PERCENT,
    },
    "unstained_type": {
        "title": "Unstained type",
        "description": "Negatives of a cell type that took no stain",
        "scale": "Oranges",
        **_PERCENT,
    },
    "weak_tags": {"title": "Weak tags", "description": "Tags with poor signal", "scale": "Oranges", **_COUNT},
    "absent_tags": {"title": "Absent tags", "description": "Tags with no signal", "scale": "Greys", **_COUNT},
    "warnings": {"title": "Warnings", "description": "See the pool's report", "scale": "Oranges", **_COUNT},
    "findings": {"title": "Findings", "description": "The code of each finding above a note", "scale": False},
    "flagged_samples": {
        "title": "Samples to check",
        "description": "Samples that do not pass",
        "scale": False,
    },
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
        "unknown_purity": escape(listing(unknown, MOST_NAMES)) or None,
        "other_sex": _percent(max(other_sex_shares(summary).values(), default=None)),
        "weak_tags": statuses.count("weak"),
        "absent_tags": statuses.count("absent"),
        "warnings": len(summary["warnings"]),
        "findings": ", ".join(dict.fromkeys(codes)),
        "flagged_samples": escape(listing(flagged, MOST_NAMES)),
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
        "headers": HEADERS,
        "data": {escape(name): row},  # MultiQC puts a row's name in its page as it is
    }
    return json.dumps(content, indent=2) + "\n"
