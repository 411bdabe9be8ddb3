"""What each column of a project's sheet means to the pipeline. Any other is metadata of the samples."""

import difflib
import re

import pandas as pd

from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.sheets.samples import PIPELINE_ARGUMENTS, POOL_HEADERS, SAMPLE_HEADERS, TAG_HEADERS
from scdemultiplex.inputs.tables.side_tables import column_values, find_column

FILE_COLUMNS = tuple(column for column in PIPELINE_ARGUMENTS if column != "min_probability")
POOL_COLUMNS = (*PIPELINE_ARGUMENTS, "stained_pool")  # a pool has one value in each, in any of its rows
SPELLINGS = {
    "pool": POOL_HEADERS,
    "sample": tuple(header for header in SAMPLE_HEADERS if header not in POOL_COLUMNS),
    "tags": TAG_HEADERS,
    **{column: (column,) for column in POOL_COLUMNS},
}

_GENETIC_FILE = re.compile(r".+\.(bam|cram|vcf|bcf)(\.b?gz)?", re.IGNORECASE)
_MISSPELT = 0.85  # difflib's ratio: 'cutofs' and 'count' reach it, and metadata such as 'stage' does not


def find_columns(table: pd.DataFrame) -> dict[str, str]:
    """The header of each known column that the table has."""
    found = {column: find_column(table, *headers) for column, headers in SPELLINGS.items()}
    if found["tags"] is None:  # then a column such as `name` is not of samples
        found["sample"] = find_column(table, "sample")
    return {column: header for column, header in found.items() if header is not None}


def header_problems(table: pd.DataFrame, known: dict[str, str]) -> list[str]:
    """The columns that are repeated, or would pass for metadata though they were meant to be read."""
    keys = [loose(header) for header in table.columns]
    problems = [f"'{header}' appears twice" for header in known.values() if keys.count(loose(header)) > 1]
    absent = {loose(column): column for column in SPELLINGS if column not in known}
    for header in dict.fromkeys(table.columns):
        if not header or loose(header) in map(loose, known.values()):
            continue
        if loose(header) == "vcf" or any(map(_GENETIC_FILE.fullmatch, column_values(table, header))):
            problems.append(
                f"'{shorten(header)}' would not be read. Name it 'bam' if it holds the reads, 'variants' for "
                "a VCF of the sites to count, or 'known_donors' for a VCF of the donors' genotypes"
            )
        elif near := difflib.get_close_matches(loose(header), absent, 1, _MISSPELT):
            problems.append(
                f"'{shorten(header)}' is unknown. Name it '{absent[near[0]]}' if you meant that, "
                "or else something less alike"
            )
    return [f"header: the column {problem}" for problem in problems]
