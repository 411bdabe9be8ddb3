"""A Matrix Market file's lines of entries. Parsing is slow, so they can be picked by their first bytes."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.inputs.files import damaged, pieces
from scdemultiplex.inputs.matrix import Block, Indexes, Mask

LONGEST_LINE = 100_000


@dataclass(frozen=True)
class Lines:
    """Whole lines, none of them blank or indented."""

    text: NDArray[np.uint8]
    bounds: Indexes  # where each starts, and where the last ends

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def may_be_in(self, rows: Indexes) -> Mask:
        """Every line of these rows, and few others."""
        numbers = [b"%d" % (row + 1) for row in rows.tolist()]
        starts = self.bounds[:-1]
        first = self.text[starts]
        if ((first < ord("1")) | (first > ord("9"))).any():  # not a plain number, as in 007
            return np.ones(len(self), bool)
        kept = np.flatnonzero(_has_digit(numbers, 0)[first])
        for place in range(1, min(map(len, numbers), default=0)):
            kept = kept[_has_digit(numbers, place)[self.text.take(starts[kept] + place, mode="clip")]]
        picked = np.zeros(len(self), bool)
        picked[kept] = True
        return picked

    def take(self, lines: Indexes) -> "Lines":
        starts = self.bounds[lines]
        lengths = self.bounds[lines + 1] - starts
        bounds = np.concatenate([[0], np.cumsum(lengths)])
        return Lines(self.text[np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])], bounds)

    def parse(self, shape: tuple[int, int], name: str) -> Block:
        """SciPy's fast reader takes only whole files, so the lines are dressed as one."""
        from scipy.io import mmread

        text = self.text.tobytes()
        signs = text.translate(None, b"0123456789 \t\r\n")
        if signs.translate(None, b".eE+-"):
            raise damaged(name, "an entry is not three numbers")
        kind = "real" if signs else "integer"  # which parses faster
        header = f"%%MatrixMarket matrix coordinate {kind} general\n{shape[0]} {shape[1]} {len(self)}\n"
        try:
            part: Any = mmread(io.BytesIO(header.encode() + text), spmatrix=False)
        except (ValueError, OverflowError) as error:
            raise damaged(name, re.sub(r"^Line \d+: ", "", str(error)).rstrip(".").lower()) from None
        return Block(part.row, part.col, part.data)


def _has_digit(numbers: list[bytes], place: int) -> Mask:
    """For each byte, whether any of the numbers has it at this place."""
    return np.isin(np.arange(256), [number[place] for number in numbers])


def entry_lines(path: Path, skip: int, declared: int) -> Iterator[Lines]:
    """The lines after a header of `skip` bytes, piece by piece. There must be as many as it declares."""
    seen = 0
    for text in _whole_lines(path, skip):
        lines = _split(text)
        if (lines.text[lines.bounds[:-1]] <= ord(" ")).any():
            lines = _split(re.sub(rb"(?m)^\s+", b"", text))
        if (seen := seen + len(lines)) > declared:
            raise damaged(path.name, f"it has more than the {declared:,} entries that it declares")
        yield lines
    if seen < declared:
        raise damaged(path.name, f"it has {seen:,} of the {declared:,} entries that it declares")


def _split(text: bytes | memoryview) -> Lines:
    letters = np.frombuffer(text, np.uint8)
    starts_line = np.ones(len(letters) + 1, bool)
    np.equal(letters, ord("\n"), out=starts_line[1:])
    return Lines(letters, np.flatnonzero(starts_line))


def _whole_lines(path: Path, skip: int) -> Iterator[bytes | memoryview]:
    rest = b""
    for piece in pieces(path):
        text, skip = rest + piece[skip:], max(skip - len(piece), 0)
        end = text.rfind(b"\n") + 1
        rest = text[end:]
        if len(rest) > LONGEST_LINE or (len(text) > LONGEST_LINE and text.isspace()):
            raise damaged(path.name, "it has a long stretch without entries")
        yield memoryview(text)[:end]
    yield rest + b"\n"
