"""A pool's result at a glance: the table that ends a run in the terminal, and the pool's row in MultiQC."""

import json
from collections.abc import Mapping, Sequence
from html import escape

from rich.cells import cell_len

from scdemultiplex.core.findings import shown_verdict
from scdemultiplex.core.result import (
    Comparison,
    Result,
    SampleSummary,
    Summary,
    called_by_tags,
    other_sex_shares,
    sexes_of_donors,
    shown_samples,
)
from scdemultiplex.core.wording import (
    CALLED_DOUBLETS,
    TRUE_DOUBLETS,
    UNKNOWN_PURITY,
    abridged_list,
    purity_text,
)

_LEFT_ALIGNED = ("Sample", "Sex", "Staining", "Verdict")


def format_table(result: Result) -> str:
    """A row for each sample, then the doublets, the negatives and the total. An empty column is left out."""
    summary = result.summary
    cells, classes = summary["cells"], summary["classes"]
    samples, sexes, other_sex = shown_samples(summary), sexes_of_donors(summary), other_sex_shares(summary)

    def row(name: str, count: int) -> dict[str, str]:
        return {"Sample": name, "Cells": f"{count:,}", "Share": f"{count / cells:.1%}"}

    def sample_row(sample: SampleSummary) -> dict[str, str]:
        name, doublets = sample["name"], sample["doublets"]
        return row(name, sample["cells"]) | {
            "Purity": purity_text(sample["purity"], sample["cells"]),
            "Sex": sexes.get(name, ""),
            "Other sex": f"{other_sex[name]:.1%}" if name in other_sex else "",
            "Doublets left": "" if doublets is None else f"{doublets:,}",
            "Staining": sample["status"] if called_by_tags(summary) else "",
            "Verdict": shown_verdict(sample),
        }

    rows = list(map(sample_row, samples))
    if unused := len(summary["samples"]) - len(samples):
        rows.append(row(f"{unused} other tags", 0) | {"Staining": "absent"})
    rows += [
        row("Doublet", classes["doublets"]),
        row("Negative", classes["negatives"]),
        row("All cells", cells),
    ]
    titles = [title for title in rows[0] if any(each.get(title) for each in rows)]
    table = [titles, *([each.get(title, "") for title in titles] for each in rows)]
    text = align(table, "".join("<" if title in _LEFT_ALIGNED else ">" for title in titles))
    return f"{text}\n\n{comparison_line(summary['comparison'])}" if "comparison" in summary else text


def comparison_line(comparison: Comparison) -> str:
    """How many calls differ from the other tool's, and whom each witness supports."""
    differing, cells = comparison["differing"], comparison["cells"]
    tool, source = comparison["tool"] or "the other tool", _printable(comparison["source"])
    callers = {"ours": "scdemultiplex", "theirs": tool, None: "neither clearly"}
    share = differing / cells
    line = f"{differing:,} of {cells:,} calls ({share:.1%}) differ from those of {tool} ({source})."
    for support in comparison["support"]:
        line += f" The {support['witness']} support {callers[support['favours']]}."
    return line


def align(rows: Sequence[Sequence[str]], sides: str) -> str:
    """Lay rows out in columns, each to the left (`<`) or right (`>`), with control characters spelled out."""
    texts = [[_printable(text) for text in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]  # some letters take two

    def pad(text: str, width: int, side: str) -> str:
        gap = " " * (width - cell_len(text))
        return text + gap if side == "<" else gap + text

    return "\n".join("  ".join(map(pad, row, widths, sides)).rstrip() for row in texts)


def _printable(text: str) -> str:
    """A name could otherwise steer the terminal with an escape sequence."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


# MultiQC takes the row as custom content, and joins the files of many pools into one table.
MOST_NAMES = 4  # of samples, in one field
_COUNT = {"min": 0, "format": "{:,.0f}"}
_PERCENT = {"min": 0, "max": 100, "suffix": "%", "format": "{:,.1f}"}
_TEXT = {"scale": False}
_VERDICT = _TEXT | {"cond_formatting_rules": {word: [{"s_eq": word}] for word in ("pass", "warn", "fail")}}
_PLAIN, _BAD = {"scale": "Blues"}, {"scale": "Oranges"}
# Each column's title, description and style.
_COLUMNS: dict[str, tuple[str, str, Mapping[str, object]]] = {
    "verdict": ("Verdict", "That of the pool's worst finding", _VERDICT),
    "cells": ("Cells", "Barcodes that were called", _COUNT | _PLAIN),
    "singlets": ("Singlets", "Cells of one sample", _PERCENT | _PLAIN),
    "doublets": (CALLED_DOUBLETS, "Droplets with two samples' tags, or doubtful ones", _PERCENT | _BAD),
    "true_doublets": (TRUE_DOUBLETS, "Droplets with two cells, of one sample too", _PERCENT | _BAD),
    "doublets_left": (
        "Doublets left",
        "The share of the listed droplets that hold two cells",
        _PERCENT | _BAD,
    ),
    "negatives": ("Negatives", "Cells with no call", _PERCENT | _BAD),
    "samples": ("Samples", "Samples that have cells", _COUNT | _TEXT),
    "lowest_purity": ("Lowest purity", "The estimate for the least pure list", _PERCENT | _PLAIN),
    "unknown_purity": ("Purity unknown", f"Samples whose purity {UNKNOWN_PURITY}", _TEXT),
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


def _multiqc_row(summary: Summary) -> dict[str, object]:
    """A figure that this pool lacks is None."""
    statuses = [tag["status"] for tag in summary["tags"]]
    filled = [sample for sample in summary["samples"] if sample["cells"]]
    purities = [sample["purity"] for sample in filled if sample["purity"] is not None]
    unknown = [sample["name"] for sample in filled if sample["purity"] is None]
    left = [sample["doublets"] for sample in filled if sample["doublets"] is not None]
    codes = [finding["code"] for finding in summary["findings"] if finding["severity"] != "note"]
    flagged = [sample["name"] for sample in summary["samples"] if sample["verdict"] != "pass"]
    all_are_estimated = left and len(left) == len(filled)
    cells, classes = summary["cells"], summary["classes"]
    row: dict[str, object] = {
        "verdict": summary["verdict"],
        "cells": cells,
        "singlets": _percent(classes["singlets"] / cells),
        "doublets": _percent(classes["doublets"] / cells),
        "true_doublets": _percent(summary["doublet_rate"]["with_same_sample"]),
        "doublets_left": _percent(sum(left) / classes["singlets"]) if all_are_estimated else None,
        "negatives": _percent(classes["negatives"] / cells),
        "samples": len(filled),
        # The list with no purity may be the least pure.
        "lowest_purity": None if unknown else _percent(min(purities, default=None)),
        "unknown_purity": escape(abridged_list(unknown, MOST_NAMES)) or None,
        "other_sex": _percent(max(other_sex_shares(summary).values(), default=None)),
        "warnings": len(summary["warnings"]),
        "findings": ", ".join(dict.fromkeys(codes)),
        "flagged_samples": escape(abridged_list(flagged, MOST_NAMES)),
    }
    if statuses:
        row |= {"weak_tags": statuses.count("weak"), "absent_tags": statuses.count("absent")}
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
    row = {key: value for key, value in _multiqc_row(result.summary).items() if value is not None}
    content = {
        "id": "scdemultiplex",
        "section_name": "scdemultiplex",
        "description": "How each pool's cells were called, and how its hashtags stained.",
        "plot_type": "table",
        "pconfig": {"id": "scdemultiplex_pools", "title": "scdemultiplex: pools", "col1_header": "Pool"},
        "headers": _COLUMN_STYLES,
        "data": {escape(name): row},  # MultiQC puts a row's name in its page as it is
    }
    return json.dumps(content, indent=2) + "\n"
