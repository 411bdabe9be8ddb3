"""What the readers have to say beside their result."""

from dataclasses import dataclass, field

_HARMLESS_SHARE = 0.01  # counters and other tools drop a few cells of any good pool


@dataclass
class Remarks:
    """Notes say what was read and chosen; warnings say what is doubtful, and reach the verdict."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add_by_share(self, share: float, text: str) -> None:
        """A remark on some of the cells, which is only a note if they are few."""
        (self.warnings if share > _HARMLESS_SHARE else self.notes).append(text)

    def __add__(self, other: "Remarks") -> "Remarks":
        return Remarks(self.notes + other.notes, self.warnings + other.warnings)
