"""What the readers have to say beside their result."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class Remarks:
    """Notes say what was read and chosen; warnings say what is doubtful."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def extend(self, other: "Remarks") -> None:
        self.notes += other.notes
        self.warnings += other.warnings


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message: the first few, and the number of the rest."""
    shown = [shorten(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def shorten(value: object, most: int = 80) -> str:
    """A user's text for a message: one short line, with no control characters."""
    text = str(value)
    shown = "".join(char if char.isprintable() else "?" for char in text[:most])
    return shown + "..." if len(text) > most else shown
