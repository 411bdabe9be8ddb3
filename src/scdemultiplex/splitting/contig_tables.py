"""Cell Ranger's V(D)J tables, which have a row for each contig: the annotations, and the AIRR table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs.limits import MAX_TABLE_ROWS
from scdemultiplex.inputs.tables.side_tables import check_single, column_values, find_column, read_table

FILTERED, ALL, AIRR = (
    "filtered_contig_annotations.csv",
    "all_contig_annotations.csv",
    "airr_rearrangement.tsv",
)
# Cell Ranger's name for each kind of library, by the first letters of its genes.
_LIBRARIES = {"TRA": "vdj_t", "TRB": "vdj_t", "TRG": "vdj_t_gd", "TRD": "vdj_t_gd"}
_LIBRARIES |= dict.fromkeys(["IGH", "IGK", "IGL"], "vdj_b")
_KEY_COLUMNS = ("barcode", "contig_id", "cell_id", "sequence_id")
# In the outs of `vdj`; of `multi` 10 and `aggr`; and of `multi` 6 to 9.
_POOL_FOLDERS = ("", "vdj_*/", "multi/vdj_*/")


@dataclass(frozen=True)
class ContigTable:
    source: Path
    file: str  # as Cell Ranger would name it, such as vdj_t/airr_rearrangement.tsv
    rows: pd.DataFrame  # all text
    barcodes: "pd.Series[str]"
    is_cell: "pd.Series[bool]"


def find_tables(folder: Path) -> tuple[list[Path], list[Path]]:
    """The tables that cover a run's whole pool, and those that Cell Ranger has cut by its own calls."""
    folder = folder / "outs" if (folder / "outs").is_dir() else folder

    def tables(*places: str) -> list[Path]:
        patterns = (
            f"{place}*{name}{end}"
            for place in places
            for name in (FILTERED, ALL, AIRR)
            for end in ("", ".gz")
        )
        # Cell Ranger leaves a table without even a header if it found no contig.
        found = (path for pattern in patterns for path in folder.glob(pattern))
        return sorted(path for path in found if not path.name.startswith(".") and path.stat().st_size)

    of_pool, of_samples = tables(*_POOL_FOLDERS), tables("per_sample_outs/*/vdj_*/")
    if len(list(folder.glob("per_sample_outs/*/"))) > 1 or any(
        (place / "multiplexing_analysis").exists() for place in (folder, folder / "multi")
    ):
        return of_pool, of_samples
    return of_pool + of_samples, []


def read_contig_tables(paths: Sequence[Path]) -> list[ContigTable]:
    """Those that have a contig."""
    tables: dict[str, ContigTable] = {}
    for table in filter(None, map(_read_table, dict.fromkeys(paths))):
        if (other := tables.setdefault(table.file, table)) is not table:
            raise InputError(
                f"{other.source} and {table.source} would both be written as {table.file}. "
                "Give only this pool's with --vdj."
            )
    return list(tables.values())


def _read_table(path: Path) -> ContigTable | None:
    rows = read_table(path, expect=_KEY_COLUMNS, most_rows=MAX_TABLE_ROWS)
    flags = pd.Series(column_values(rows, find_column(rows, "is_cell")), dtype=object)
    is_cell = ~flags.str.casefold().isin(["false", "f"])
    if find_column(rows, "contig_id") and (barcode := find_column(rows, "barcode")):
        name = ALL if "all_contig" in path.name or not is_cell.all() else FILTERED
    elif find_column(rows, "sequence_id") and (barcode := find_column(rows, "cell_id")):
        name = AIRR
    else:
        raise InputError(
            f"{path.name} is not a V(D)J table, which has the columns barcode and contig_id, or cell_id and "
            f"sequence_id. It has: {abridged_list(column or '(unnamed)' for column in rows.columns)}. "
            f"Give {FILTERED} or {AIRR}."
        )
    check_single(path.name, rows, barcode)
    if rows.empty:
        return None
    return ContigTable(path, f"{_library(path, rows)}/{name}", rows, rows[barcode], is_cell)


def _library(path: Path, rows: pd.DataFrame) -> str:
    """By Cell Ranger's folder, or else by most of the J genes: a V gene may serve both kinds of T cell."""
    if path.parent.name in _LIBRARIES.values():
        return path.parent.name
    genes = pd.Series(column_values(rows, find_column(rows, "j_gene", "j_call")))
    kinds = genes.str[:3].str.upper().map(_LIBRARIES).mode()
    return str(kinds[0]) if len(kinds) else "vdj"
