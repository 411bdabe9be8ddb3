"""The table that ends a run in the terminal."""

from collections.abc import Sequence
from unicodedata import combining, east_asian_width

from scdemultiplex.core.findings import shown_verdict
from scdemultiplex.core.result import Result, SampleSummary, other_sex_shares, shown_samples
from scdemultiplex.core.wording import purity_text


def format_table(result: Result) -> str:
    """A row for each sample, then the doublets, the negatives and the total."""
    summary = result.summary
    cells, classes, samples = summary["cells"], summary["classes"], summary["samples"]
    listed, other_sex = shown_samples(summary), other_sex_shares(summary)

    def row(name: str, count: int, status: str = "") -> dict[str, str]:
        return {"Sample": name, "Cells": f"{count:,}", "Share": f"{count / cells:.1%}", "Staining": status}

    def sample_row(sample: SampleSummary) -> dict[str, str]:
        name, doublets = sample["name"], sample["same_sample_doublets"]
        return row(name, sample["cells"], sample["status"]) | {
            "Purity": purity_text(sample["purity"], sample["cells"]),
            "Other sex": f"{other_sex[name]:.1%}" if name in other_sex else "",
            "Same-sample doublets": "" if doublets is None else f"{doublets:,}",
            "Verdict": shown_verdict(sample),
        }

    folded = len(samples) - len(listed)
    rows = [
        *map(sample_row, listed),
        *([row(f"{folded} other tags", 0, "absent")] if folded else []),
        row("Doublet", classes["doublets"]),
        row("Negative", classes["negatives"]),
        row("All cells", cells),
    ]
    titles = [
        "Sample",
        "Cells",
        "Share",
        "Purity",
        *["Other sex"] * bool(other_sex),
        "Same-sample doublets",
        "Staining",
        "Verdict",
    ]
    table = [titles, *([each.get(title, "") for title in titles] for each in rows)]
    return align(table, "<" + ">" * (len(titles) - 3) + "<<")


def align(rows: Sequence[Sequence[str]], sides: str) -> str:
    """Lay rows out in columns, each to the left (`<`) or right (`>`), with control characters spelled out."""
    texts = [[_printable(text) for text in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]

    def pad(text: str, width: int, side: str) -> str:
        gap = " " * (width - _width(text))
        return text + gap if side == "<" else gap + text

    return "\n".join("  ".join(map(pad, row, widths, sides)).rstrip() for row in texts)


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _width(text: str) -> int:
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text if not combining(char))
