"""What a samples table says beside the tags: the donor, the sex, the expected cells, and any metadata."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import SampleFacts
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.tables.numbers import as_amount
from scdemultiplex.inputs.tables.side_tables import check_single, find_column

_DONOR_HEADERS = ("donor", "donor_id")
_SEX_HEADERS = ("sex", "gender")
_EXPECTED_HEADERS = ("expected_cells", "expect_cells")  # the second is `cellranger multi`'s
_UNNAMED = re.compile(r"|Unnamed: \d+")  # row numbers
_UNKNOWN = {"na", "n/a", "#n/a", "nan", "none", "null", "unknown", "-", "?"}
_FEMALE = {"f", "female", "females", "w", "woman", "women", "xx", "♀"}
_MALE = {"m", "male", "males", "man", "men", "xy", "♂"}


def sample_facts(samples: Sequence[str], table: pd.DataFrame, name: str) -> dict[str, SampleFacts]:
    """`table` has the other columns, with a row for each of `samples`. One row may speak for a sample."""
    table = table.loc[:, [not _UNNAMED.fullmatch(header) for header in table.columns]]
    donor, sex, expected = (
        find_column(table, *headers) for headers in (_DONOR_HEADERS, _SEX_HEADERS, _EXPECTED_HEADERS)
    )
    check_single(name, table, donor, sex, expected, *table.columns[table.columns.duplicated()])
    said: dict[str, dict[str, str]] = defaultdict(dict)
    for header in table.columns:
        for sample, value in zip(samples, table[header], strict=True):
            if not value or (header in (donor, expected) and value.casefold() in _UNKNOWN):
                continue
            earlier = said[sample].setdefault(header, value)
            if earlier != value and not (header == sex and _sex(value) and _sex(value) == _sex(earlier)):
                raise InputError(
                    f"{name} gives '{shorten(sample)}' two values of {shorten(header)}: '{shorten(earlier)}' "
                    f"and '{shorten(value)}'. That column describes the whole sample, so give it one value, "
                    "or give the rows different sample names."
                )
    return {
        sample: SampleFacts(
            donor=said[sample].get(donor or ""),
            expected_cells=_cells(said[sample].get(expected or ""), f"{name}: the {expected}", sample),
            metadata={key: value for key, value in said[sample].items() if key not in (donor, expected)},
            sex=_sex(said[sample].get(sex or "", "")),
        )
        for sample in samples
    }


def _sex(typed: str) -> Literal["female", "male"] | None:
    """None for anything else, such as `mixed`, `F|M` or a code like 1, whose meaning differs between labs."""
    words = {word.strip(" .") for word in typed.casefold().split("|")}
    return "female" if words <= _FEMALE else "male" if words <= _MALE else None


def _cells(typed: str | None, column: str, sample: str) -> float | None:
    cells = None if typed is None else as_amount(typed)
    if cells is not None and not cells > 0:
        raise InputError(
            f"{column} of '{shorten(sample)}' is '{shorten(typed)}'. "
            "Give a plain number above 0, such as 1500, or leave it empty."
        )
    return cells
