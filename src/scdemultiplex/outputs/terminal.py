"""The table that ends a run in the terminal."""

from collections.abc import Sequence
from unicodedata import combining, east_asian_width

from scdemultiplex.core.findings import shown_verdict
from scdemultiplex.core.result import Result, shown_samples
from scdemultiplex.core.wording import purity_text


def format_table(result: Result) -> str:
    """A row for each sample, then the doublets, the negatives and the total."""
    summary = result.summary
    cells, classes, samples = summary["cells"], summary["classes"], summary["samples"]

    def row(name: str, count: int, purity: str = "", status: str = "", verdict: str = "") -> list[str]:
        return [name, f"{count:,}", f"{count / cells:.1%}", purity, status, verdict]

    listed = shown_samples(summary)
    folded = len(samples) - len(listed)
    rows = [
        ["Sample", "Cells", "Share", "Purity", "Staining", "Verdict"],
        *(
            row(s["name"], s["cells"], purity_text(s["purity"], s["cells"]), s["status"], shown_verdict(s))
            for s in listed
        ),
        *([row(f"{folded} other tags", 0, status="absent")] if folded else []),
        row("Doublet", classes["doublets"]),
        row("Negative", classes["negatives"]),
        row("All cells", cells),
    ]
    return align(rows, "<>>><<")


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
