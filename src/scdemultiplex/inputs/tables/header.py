"""Which of a table's first rows is its header, below any title and comments."""

import re
from collections.abc import Sequence

from scdemultiplex.inputs.barcodes import look_like_barcodes
from scdemultiplex.inputs.name_matching import loose

Row = list[str]

_NUMBER = re.compile(r"[-+]?\d[\d.,' ]*([eE][-+]?\d+)?")
_FIELDS = 50  # enough to tell a row of names from a row of values


def is_number(field: str) -> bool:
    return bool(_NUMBER.fullmatch(field))


def positions_of(header: Sequence[str], names: Sequence[str]) -> list[int]:
    """The first column of each of these names that a header has, whatever its case, spaces or punctuation."""
    keys = [loose(column) for column in header]
    return [keys.index(key) for key in map(loose, names) if key in keys]


def find_header(rows: list[Row], width: int, expected: Sequence[str], cells: set[str]) -> int | None:
    """The row with the most of the expected names; failing that, the last row before the values begin.

    `width` is the rows' usual number of fields. R writes a header that is one short.
    """
    keys = set(map(loose, expected))
    wide = [at for at, row in enumerate(rows) if len(row) >= width - 1]
    first_cell = next(
        (at for at in wide if _is_cell(rows[at], width) or cells.intersection(rows[at])), len(rows)
    )
    before = [at for at in wide if at < first_cell]
    numeric = [at for at in before if any(map(is_number, rows[at][1:_FIELDS]))]

    def score(at: int) -> int:
        """The expected names in a row. An empty corner counts as one."""
        row = rows[at]
        names, corner = len(keys.intersection(map(loose, row[:_FIELDS]))), loose(row[0])
        on_top = len(row) >= width and (not numeric or at <= numeric[0])
        if at not in numeric:
            return names + (on_top and not row[0])
        is_header = names > 1 or (on_top and corner in {"", *keys})  # tags may be named 1, 2, 3
        return max(names, 1) if is_header else 0

    if named := [at for at in before if score(at)]:  # a title may use one of the words, too
        return max(named, key=lambda at: (score(at), len(rows[at]) == width))
    plain = [at for at in before if not rows[at][0].startswith(("# ", "##"))]
    values = next((at for at in plain[1:] if at in numeric), first_cell)
    if values < len(rows):
        return max((at for at in plain if at < values), default=None)
    return None if width == 1 else next((at for at in plain if len(rows[at]) > 1), None)


def _is_cell(row: Row, width: int) -> bool:
    """Whether a row starts with a barcode, and is not a header of barcodes."""
    is_header = look_like_barcodes(row[1:]) and (len(row) > 2 or len(row) < width)
    return look_like_barcodes(row[:1]) and not is_header
