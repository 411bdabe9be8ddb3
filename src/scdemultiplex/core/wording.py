"""Users' names inside a sentence, and the words that every output must use alike."""

from collections.abc import Iterable, Sequence

CALLED_DOUBLETS = "Set aside as doublets"
TRUE_DOUBLETS = "True doublets, estimated"
DOUBLET_RATES = (
    "Droplets set aside as doublets show two samples' tags, or are too doubtful between two samples to list. "
    "The estimate of true doublets leaves out doubtful droplets that hold one cell, and counts two cells of "
    "one sample, which no tag can show. So either figure can be the higher."
)
UNKNOWN_PURITY = "cannot be estimated"


def join_with_and(names: Sequence[str], most: int = 8) -> str:
    """A, B and C; or A, B and 5 more."""
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(number: int, noun: str) -> str:
    """1 cell, or 1,200 cells."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def abridged_list(names: Iterable[object], most: int = 12) -> str:
    """Names for a message: the first few, and the number of the rest."""
    shown = [shorten(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def shorten(value: object, most: int = 80) -> str:
    """A user's text for a message: one short line, with no control characters."""
    text = str(value)
    shown = "".join(char if char.isprintable() else "?" for char in text[:most])
    return shown + "..." if len(text) > most else shown


def purity_text(purity: float | None, cells: int) -> str:
    """A list's purity for a table. An empty list has none to state."""
    return f"{purity:.1%}" if purity is not None else UNKNOWN_PURITY if cells else ""


def well_title(number: int, name: str | None) -> str:
    """Such as "well 2", or "well 2 (lane_B)" for a merged pool or a lane that has a name."""
    return f"well {number} ({name})" if name else f"well {number}"
