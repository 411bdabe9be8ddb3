"""Where a text holds its table, as people save them: any separator, a title, empty rows, R's short header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.spreadsheets import GUARDED
from scdemultiplex.core.wording import shorten
from scdemultiplex.core.workers import ONE_THREAD, Workers
from scdemultiplex.inputs.barcodes import look_like_barcodes
from scdemultiplex.inputs.files import reading
from scdemultiplex.inputs.limits import MAX_LINE_BYTES, MAX_TABLE_COLUMNS, MAX_VALUES, check_limit
from scdemultiplex.inputs.matrix import Strings
from scdemultiplex.inputs.name_matching import loose

Row = list[str]

BARCODE_HEADERS = (
    *("barcode", "barcodes", "cell barcode", "cell barcodes", "cell", "cells", "cell id", "cell name"),
    *("cell index", "cb", "bc"),
)
HEAD_ROWS = 60  # enough to see past a title
HEAD_BYTES = 1_000_000
CHUNK_VALUES = 1_000_000  # parsed at a time: fewer cost more calls, and more leave the cache
_DELIMITERS = "\t;,| "  # on a tie the first wins: commas may be decimal, and spaces may be in names
_NUMBER = re.compile(r"[-+]?\d[\d.,' ]*([eE][-+]?\d+)?")
_FIELDS = 50  # enough to tell a row of names from a row of values


@dataclass(frozen=True)
class Layout:
    """Where a text holds its table."""

    name: str
    data: bytes
    separator: str
    header: Row  # a name for each column; all empty if the table has no header
    start: int  # lines before the first row of values
    first_rows: list[Row]
    fields: int  # in a line, with any empty ones at its end
    lines: int

    def body(self) -> io.TextIOWrapper:
        text = _decode(self.data)
        for _ in range(self.start):
            text.readline()
        return text

    def frames(
        self, text_columns: list[int], only_those: bool = False, workers: Workers = ONE_THREAD
    ) -> Iterator[pd.DataFrame]:
        """The values, some rows at a time, in columns numbered from 0.

        A table of counts gets its other columns as numbers. A side table wants `only_those` columns of text,
        and keeps its blank rows, so that they can be numbered as in a spreadsheet.
        """
        check_limit(self.name, self.fields, MAX_TABLE_COLUMNS, "columns")
        converters = dict.fromkeys(text_columns, str)  # a dtype would hash every value
        # pandas takes the width from its first row, and would make row names of a longer one's first fields.
        first_row = self.separator.join("0" * self.fields) + "\n"

        def parse(chunk: tuple[int, str]) -> pd.DataFrame:
            lines_before, text = chunk
            with parsing(self.name, lines_before - 1):
                frame = pd.read_csv(
                    io.BytesIO((first_row + text).encode()),
                    sep=r"\s+" if self.separator == " " else self.separator,
                    header=None,
                    converters=converters,
                    na_filter=False,
                    skipinitialspace=True,
                    usecols=text_columns if only_those and len(text_columns) < len(self.header) else None,
                    skip_blank_lines=not only_those,
                    low_memory=False,
                ).iloc[1:]
            for column in frame.columns[len(self.header) :]:
                if (extra := frame[column].astype(str).str.strip()).any():
                    raise too_wide(self.name, extra[extra != ""].iloc[0])
            return frame.iloc[:, : len(self.header)]

        return workers.each(parse, self._chunks())

    def _chunks(self) -> Iterator[tuple[int, str]]:
        """Runs of whole rows, each with the number of lines before it."""
        characters = len(self.data) * CHUNK_VALUES // (self.lines * self.fields) + 1
        with reading(self.name):
            body, lines_before = self.body(), self.start
            while text := body.read(characters) + body.readline():
                if '"' in text and text.count('"') % 2:  # a quoted field goes on in the next line
                    text += body.read()
                yield lines_before, text
                lines_before += text.count("\n")


@contextmanager
def parsing(name: str, lines_before: int = 0) -> Iterator[None]:
    """Report a failure to split lines into fields as bad input."""
    try:
        with reading(name):
            yield
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        cause = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) + lines_before), cause)
        raise InputError(
            f"{name} is not a regular table ({shorten(cause)}). Check its separators and quotes."
        ) from None


def too_wide(name: str, value: str) -> InputError:
    return InputError(
        f"{name} has a row with more fields than its header: '{shorten(value)}' is in no column. "
        "Name that column, or put quotes round a value that holds the separator."
    )


def _decode(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig")


def clean(value: str) -> str:
    """A field without its spaces, or the apostrophe with which we keep a spreadsheet from computing it."""
    return GUARDED.sub("", value.strip())


def clean_column(column: "pd.Series[str]") -> Strings:
    """`clean` for a whole column. Most need none, which one look at their joined text shows."""
    values = column.to_numpy(object)
    joined = "".join(values.tolist())
    is_clean = "'" not in joined and joined.split(maxsplit=1) == [joined]
    return values if is_clean else np.array([clean(value) for value in values], object)


def split_line(line: str, separator: str) -> Row:
    line = line.strip().replace("\t", " ") if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def trimmed(row: Row) -> Row:
    """A row without the empty fields at its end."""
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return row[:end]


def find_layout(
    data: bytes, name: str, expected: Sequence[str], most_rows: int, cells: Collection[str] = ()
) -> Layout:
    """`expected` are names that the header may hold, and `cells` barcodes, which it cannot."""
    lines = max(data.count(b"\n"), data.count(b"\r") if b"\r" in data else 0) + 1
    check_limit(name, lines - HEAD_ROWS, most_rows, "rows")
    with parsing(name):
        head = _head(data, name)
        separator = max(_DELIMITERS, key=lambda separator: _separator_score(head, separator))
        if not _separator_score(head, separator)[0]:
            separator = "\t"
        split = {number: split_line(line, separator) for number, line in head.items()}
    filled = {number: [clean(field) for field in trimmed(row)] for number, row in split.items()}
    line_numbers = [number for number, row in filled.items() if row]
    rows = [filled[number] for number in line_numbers]
    if not rows:
        raise InputError(f"{name} is empty. Check that it is the right file.")
    width = _usual_width([len(row) for row in rows])
    header_row = _find_header(rows, width, expected, set(chain(*rows)).intersection(cells))
    if header_row is None:  # the values start at the first full row, but at a barcode if there is one
        full = [number for number in line_numbers if len(filled[number]) >= width]
        start = max(full, key=lambda number: look_like_barcodes(filled[number][:1]))
        header = [""] * width
    else:
        start = line_numbers[header_row] + 1
        header = _full_header(rows[header_row], rows[header_row + 1 :])
    # Empty fields at the end of a line count too, from the header on, as pandas must be told the widest.
    fields = max([len(header), *(len(row) for number, row in split.items() if number >= start - 1)])
    check_limit(name, lines * fields, MAX_VALUES, "values")
    first_rows = [filled[number] for number in line_numbers if number >= start]
    return Layout(
        name, _without_comments(data, separator), separator, header, start, first_rows, fields, lines
    )


def _without_comments(data: bytes, separator: str) -> bytes:
    """Empty the lines that are comments, or Markdown's fences.

    A name may start with #, so a comment has a space or a second # after it, or nothing else in its row.
    """
    spaced = r"#[ #][^\r\n]*"
    alone_in_its_row = rf"(?:#|```)[^\r\n{separator}]*[{separator} ]*(?![^\r\n])"
    comment = rf'([\r\n])"?(?:{spaced}|{alone_in_its_row})'  # its line stays, so rows keep their numbers
    return re.sub(comment.encode(), rb"\1", data) if b"#" in data or b"`" in data else data


def _head(data: bytes, name: str) -> dict[int, str]:
    """The first lines that are not blank, by line number."""
    text, head, size = _decode(data), dict[int, str](), 0
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_BYTES + 1), "")):
        check_limit(name, len(line), MAX_LINE_BYTES, "bytes in a line")
        if line.strip():
            check_limit(name, max(map(line.count, _DELIMITERS)), MAX_LINE_BYTES // 20, "columns")
            head[number] = line.rstrip("\n")
            size += len(line)
        # A table with a column for each cell has such long lines that a few must do.
        if len(head) >= HEAD_ROWS or (size > HEAD_BYTES and len(head) >= 3 and len(line) > 1000):
            break
    return head


def _separator_score(head: dict[int, str], separator: str) -> tuple[bool, bool, int]:
    """How well a separator fits: that it splits most lines, that it is no space, and how many split alike."""
    lines = [line for line in head.values() if line.strip(_DELIMITERS) and not line.startswith("#")]
    try:
        widths = [len(split_line(line, separator)) if separator in line else 1 for line in lines]
    except csv.Error:  # a wrong separator makes one huge field of a wide line
        return False, False, 0
    width = _usual_width(widths or [1])
    return width > 1, width > 1 and separator != " ", widths.count(width)


def _usual_width(widths: list[int]) -> int:
    """The commonest width; on a tie the last, as titles come first."""
    return Counter(reversed(widths)).most_common(1)[0][0]


def _full_header(header: Row, rows: list[Row]) -> Row:
    """Add the header that R's write.table leaves out for row names.

    If the first header names what the first column holds, it is the rows that are too long, and are refused.
    """
    if not rows or _usual_width([len(row) for row in rows]) != len(header) + 1:
        return header
    numbered = all(row[0].isdigit() for row in rows)
    names_first_column = loose(header[0]) in {"", "sample", "tag", "pool", *map(loose, BARCODE_HEADERS)}
    return header if names_first_column and not numbered else ["", *header]


def barcode_position(header: Row, rows: list[Row], cells: Collection[str] = ()) -> int:
    """Which column holds the cells, judged by a table's first rows.

    The best sign is that a column has the pool's barcodes, `cells`, whatever its header. If they are unknown
    or spelled otherwise, it is a column of sequences, or else one named for barcodes, or else the first.
    """
    named = positions_of(header, BARCODE_HEADERS)
    columns = [[row[i] for row in rows if i < len(row)] for i in range(len(header))]
    of_pool = set(chain(*rows)).intersection(cells)

    def signs(i: int) -> tuple[bool, bool, bool]:
        distinct = set(columns[i])
        holds_cells = len(distinct) > 1 and 2 * len(distinct & of_pool) > len(distinct)
        return holds_cells, look_like_barcodes(columns[i]), i in named

    return max([*named, *range(len(header))], key=signs, default=0)


def is_number(field: str) -> bool:
    return bool(_NUMBER.fullmatch(field))


def positions_of(header: Sequence[str], names: Sequence[str]) -> list[int]:
    """The first column of each of these names that a header has, whatever its case, spaces or punctuation."""
    keys = [loose(column) for column in header]
    return [keys.index(key) for key in map(loose, names) if key in keys]


def _find_header(rows: list[Row], width: int, expected: Sequence[str], cells: set[str]) -> int | None:
    """The index of the header among a text's first rows, or None if there is none.

    It stands before the first row of a cell. It is the row with the most of the `expected` names, as a title
    may use one of them too. If no row has any, it is the last row before the values begin. `width` is the
    rows' usual number of fields; R writes a header that is one short.
    """
    expected_keys = set(map(loose, expected))
    wide = [i for i, row in enumerate(rows) if len(row) >= width - 1]  # a title is mostly narrower
    first_cell = next((i for i in wide if _is_cell(rows[i], width) or cells.intersection(rows[i])), len(rows))
    candidates = [i for i in wide if i < first_cell]
    with_numbers = [i for i in candidates if any(map(is_number, rows[i][1:_FIELDS]))]

    def score(i: int) -> int:
        """The number of expected names in a row. An empty first field, above row names, counts as one."""
        row = rows[i]
        names = len(expected_keys.intersection(map(loose, row[:_FIELDS])))
        above_the_values = len(row) >= width and (not with_numbers or i <= with_numbers[0])
        if i not in with_numbers:
            return names + (above_the_values and not row[0])
        # A header has numbers only if its tags are named 1, 2, 3, so it takes more to be taken for one.
        is_header = names > 1 or (above_the_values and loose(row[0]) in {"", *expected_keys})
        return max(names, 1) if is_header else 0

    if named := list(filter(score, candidates)):
        return max(named, key=lambda i: (score(i), len(rows[i]) == width))

    # No name helps. The values begin at the first cell, or at the first row with numbers. That cannot be the
    # very first row, whose numbers may be the names of tags or cells.
    uncommented = [i for i in candidates if not rows[i][0].startswith(("# ", "##"))]
    first_values = next((i for i in uncommented[1:] if i in with_numbers), first_cell)
    if first_values < len(rows):
        return max((i for i in uncommented if i < first_values), default=None)
    # The table is all words. A single column is then a plain list, and any other starts with its header.
    return None if width == 1 else next((i for i in uncommented if len(rows[i]) > 1), None)


def _is_cell(row: Row, width: int) -> bool:
    """Whether a row starts with a barcode, and is not a header of barcodes."""
    is_header = look_like_barcodes(row[1:]) and (len(row) > 2 or len(row) < width)
    return look_like_barcodes(row[:1]) and not is_header
