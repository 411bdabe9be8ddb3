"""Cut a pool's V(D)J tables by sample.

They have a row for each contig. Only its barcode is changed, to the spelling of the calls and of the split
matrices, since scirpy and scRepertoire join receptors to cells by that text.
"""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import CLASS_NAMES
from scdemultiplex.core.wording import abridged_list, counted
from scdemultiplex.inputs.cells.matching import find_cells, match_cells
from scdemultiplex.inputs.formats.run_folders import is_demultiplexed
from scdemultiplex.inputs.limits import MAX_TABLE_ROWS
from scdemultiplex.inputs.matrix import CellList, Indexes, Mask, Strings
from scdemultiplex.inputs.tables.table import Table, read_table

FILTERED = "filtered_contig_annotations.csv"
ALL = "all_contig_annotations.csv"
AIRR = "airr_rearrangement.tsv"
OTHER = "contigs.csv"  # our name for a table in another layout, such as BD Rhapsody's
# Of a table's cells. Two pools of 60,000 cells share 8% of the 5' kit's barcodes by chance.
LEAST_CALLED = 0.2

# Cell Ranger's name for each kind of library, by the first letters of its genes.
_LIBRARIES = {"TRA": "vdj_t", "TRB": "vdj_t", "TRG": "vdj_t_gd", "TRD": "vdj_t_gd"}
_LIBRARIES |= dict.fromkeys(["IGH", "IGK", "IGL"], "vdj_b")
_TABLE_NAME = re.compile(rf"({FILTERED}|{ALL}|{AIRR})(\.gz)?$")  # after any prefix
_KEY_COLUMNS = ("barcode", "contig_id", "cell_id", "sequence_id")
# Where a whole pool's tables are: in the outs of `vdj`; of `multi` 10 and `aggr`; and of `multi` 6 to 9.
_POOL_FOLDERS = ("", "vdj_*/", "multi/vdj_*/")

_log = logging.getLogger(__name__)


class ContigTable(NamedTuple):
    table: Table
    calls: Strings  # (rows,) the call of each contig's cell, or an empty text


class VdjFile(TypedDict):
    name: str  # of the sample
    file: str  # relative to the output folder
    cells: int
    contigs: int


def read_contig_tables(
    matrix: Path, given: Sequence[Path], cells: CellList, calls: "pd.Series[str]"
) -> dict[str, ContigTable]:
    """The tables that are given or else those in the matrix's outs folder, by the name to write them under.

    A table with no contig is left out.
    """
    if _TABLE_NAME.search(matrix.name):
        raise InputError(f"{matrix.name} is a V(D)J table. Give it with --vdj, beside the pool's matrix.")
    paths = [] if given else find_tables(matrix)
    for source in given:
        own_paths = find_tables(source) if source.is_dir() else [source]
        if not own_paths:
            raise InputError(f"{source} holds no V(D)J table of a whole pool. Give {FILTERED} or {AIRR}.")
        paths += own_paths
    tables: dict[str, ContigTable] = {}
    for path in dict.fromkeys(paths):
        table = read_table(path, _KEY_COLUMNS, MAX_TABLE_ROWS, cells=cells.barcodes)
        file = f"{_library(path, table)}/{_usual_name(table)}"
        if file in tables:
            raise InputError(
                f"{tables[file].table.name} and {path} would both be written as {file}. Give --vdj one table "
                "of each kind. For another well's, split again with another --prefix."
            )
        if len(table.rows):
            cell_of_row = _cells_of_contigs(table, cells, checked=bool(given))
            is_called = cell_of_row >= 0
            respelled = np.where(is_called, cells.barcodes[cell_of_row], table.barcodes)
            table.rows.isetitem(table.cell_column, respelled)
            tables[file] = ContigTable(table, np.where(is_called, calls.to_numpy(object)[cell_of_row], ""))
    return tables


def find_tables(folder: Path) -> list[Path]:
    """The tables in a run's folder that cover its whole pool."""
    folder = folder / "outs" if (folder / "outs").is_dir() else folder

    def tables_in(*patterns: str) -> list[Path]:
        paths = (path for pattern in patterns for path in folder.glob(f"{pattern}[!.]*"))
        # Cell Ranger leaves a table without even a header if it found no contig.
        return sorted(path for path in paths if _TABLE_NAME.search(path.name) and path.stat().st_size)

    of_samples = tables_in("per_sample_outs/*/vdj_*/")
    if of_samples and is_demultiplexed(folder):
        _log.warning(
            "Warning: the V(D)J tables in per_sample_outs are left out: they hold only Cell Ranger's own "
            "singlets."
        )
        of_samples = []
    return tables_in(*_POOL_FOLDERS) + of_samples


def _usual_name(table: Table) -> str:
    """Cell Ranger's name for this kind of table, by which scirpy and scRepertoire know it."""
    if table.header("contig_id"):
        if not table.header("barcode"):
            return OTHER
        return ALL if "all_contig" in table.name or not _flags(table, "is_cell").all() else FILTERED
    if table.header("sequence_id") and table.header("cell_id"):
        return AIRR
    raise InputError(
        f"{table.name} is not a V(D)J table, which has a column contig_id, or cell_id and sequence_id. "
        f"It has: {abridged_list(table.rows.columns)}. Give {FILTERED} or {AIRR}."
    )


def _library(path: Path, table: Table) -> str:
    """By Cell Ranger's folder, or else by most of the J genes: a V gene may serve both kinds of T cell."""
    if path.parent.name in _LIBRARIES.values():
        return path.parent.name
    genes = pd.Series(table.optional("j_gene", "j_call"), dtype=str)
    return next(iter(genes.str[:3].str.upper().map(_LIBRARIES).mode()), "vdj")


def _flags(table: Table, column: str) -> Mask:
    """A column of true and false. A table that lacks it has been filtered, so all its rows count as true."""
    return ~pd.Series(table.optional(column), dtype=str).str.casefold().isin(["false", "f"]).to_numpy()


def _cells_of_contigs(table: Table, cells: CellList, checked: bool) -> Indexes:
    """Each row's index among the called `cells`, or -1. A `checked` table of another pool is refused.

    A table of all contigs also lists many barcodes that are no cell. They are left out of the check, since
    few of them can have a call. They may also, by chance, make another well of the pool look like the best
    match. The match of the table's true cells then overrules theirs.
    """
    barcode_of_row, barcodes = pd.factorize(table.barcodes)
    indexes = match_cells(barcodes, cells.barcodes)
    true_cells = np.unique(barcode_of_row[_flags(table, "is_cell")])
    if checked and len(true_cells):
        way_out = "Give the V(D)J table of the same pool."
        wanted = CellList(table.name, barcodes[true_cells])
        of_true_cells = find_cells(wanted, cells, least=LEAST_CALLED, way_out=way_out)
        if (indexes[true_cells] != of_true_cells).any():
            indexes[:] = -1
            indexes[true_cells] = of_true_cells
    return indexes[barcode_of_row]


def write_contig_tables(
    tables: Mapping[str, ContigTable], stems: Mapping[str, str], outdir: Path, folder: str
) -> list[VdjFile]:
    """Every sample gets every table, if only its header. `stems` has the name of each sample's folder."""
    written = []
    for name, (table, calls) in tables.items():
        rows_of_sample = table.rows.groupby(calls).indices
        for sample, stem in stems.items():
            own, file = rows_of_sample.get(sample, []), f"{folder}/{stem}/{name}"
            (outdir / file).parent.mkdir(parents=True, exist_ok=True)
            separator = "\t" if name.endswith(AIRR) else ","
            table.rows.iloc[own].to_csv(outdir / file, sep=separator, index=False, lineterminator="\n")
            written.append(
                VdjFile(name=sample, file=file, cells=len(set(table.barcodes[own])), contigs=len(own))
            )
        _warn_of_lost_cells(name, table, calls)
    return written


def _warn_of_lost_cells(name: str, table: Table, calls: Strings) -> None:
    """Count the cells that have no call, and the singlets that the next tool would drop.

    If Cell Ranger itself demultiplexed the run, its column `sample` names several samples. It then called
    V(D)J cells and clonotypes within each of those, and marked every barcode that it gave to none as no cell.
    """
    is_cell = _flags(table, "is_cell")
    if uncalled := set(table.barcodes[is_cell & (calls == "")]):
        _log.warning("Left out of %s, having no call: %s.", name, counted(len(uncalled), "cell"))
    if len(set(table.optional("sample")) - {""}) > 1:
        is_singlet = ~np.isin(calls, ["", *CLASS_NAMES.values()])
        dropped = set(table.barcodes[is_singlet & ~is_cell & _flags(table, "productive")])
        _log.warning(
            "Warning: Cell Ranger made %s for each of its own samples apart. So it marks %s with a "
            "productive contig as no cell, which scirpy drops, and a clone has another clonotype id in each "
            "sample. Run cellranger multi again without a [samples] section, or cellranger vdj on that "
            "library, and give its table with --vdj.",
            name,
            counted(len(dropped), "singlet"),
        )
