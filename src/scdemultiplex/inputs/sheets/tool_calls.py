"""Read each tool's calls as it writes them, into one spelling: a name, or a tag's place, for each barcode."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.records import check_whole
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.files import read_lines
from scdemultiplex.inputs.formats.detect import file_kind
from scdemultiplex.inputs.limits import MAX_BARCODES
from scdemultiplex.inputs.matrix import Mask, Strings
from scdemultiplex.inputs.tables import side_tables
from scdemultiplex.inputs.tables.layout import BARCODE_HEADERS
from scdemultiplex.inputs.tables.numbers import as_decimal

# The column that holds the call, by preference where a table has several, and who writes it.
_CALL_COLUMNS = {
    "call": "calls",
    "assignment": "assignments",
    "hash.ID": "HTODemux calls",
    "HTO_classification": "HTODemux calls",
    "MULTI_ID": "MULTIseqDemux calls",
    "MULTI_classification": "MULTIseqDemux calls",
    "consensuscall": "cellhashR calls",
    "bff_cluster": "BFF calls",
    "bff_raw": "BFF calls",
    "Classification": "hashsolo calls",
    "feature_call": "Cell Ranger calls",
    "Sample_Tag": "BD Rhapsody calls",
}
_GMM_DEMUX_CONFIDENCE = 0.8  # below this, its own report calls a cell unclear
_HEADERS = (*BARCODE_HEADERS, *_CALL_COLUMNS, "Cluster_id", "Best", "Type")


@dataclass(frozen=True)
class ToolCalls:
    name: str
    kind: str
    barcodes: Strings
    calls: Strings
    by_position: bool = False  # a singlet is its tag's number, from 1
    first_tags: Strings | None = None  # in our own calls, whose names are those of samples


def read_tool_calls(source: Any, tags: int) -> ToolCalls:
    name, table, path = _load(source)
    table = side_tables.cell_rows(table)
    barcodes = side_tables.barcodes_of(table)

    def column(*headers: str) -> Strings | None:
        found = side_tables.find_column(table, *headers)
        side_tables.check_single(name, table, found)
        return None if found is None else side_tables.column_values(table, found)

    for header, kind in _CALL_COLUMNS.items():
        if (calls := column(header)) is not None:
            return ToolCalls(
                name, f"{kind} (column {header})", barcodes, calls, first_tags=column("first_tag")
            )
    if (clusters := column("Cluster_id")) is not None:
        given = _gmm_demux(name, barcodes, clusters, path, tags)
        if (confidence := column("Confidence")) is None:
            return given
        sure = np.array([as_decimal(value) >= _GMM_DEMUX_CONFIDENCE for value in confidence], bool)
        return replace(given, calls=np.where(sure, given.calls, "Negative"))
    best, doublet, confident = column("Best"), column("Doublet"), column("Confident")
    if best is not None and doublet is not None and confident is not None:
        calls = np.where(_true(doublet), "Doublet", np.where(_true(confident), best, "Negative"))
        return ToolCalls(name, "hashedDrops calls", barcodes, calls, by_position=True)
    tag, droplet = column("HTO"), column("Type")
    if tag is not None and droplet is not None:
        singlet = pd.Series(droplet, dtype=object).str.lower().to_numpy() == "singlet"
        return ToolCalls(name, "demuxmix calls", barcodes, np.where(singlet, tag, droplet))
    if table.shape[1] == 2:
        calls = table.iloc[:, 1 - list(table.columns).index(side_tables.barcode_column(table))].to_numpy(
            object
        )
        return ToolCalls(name, "calls", barcodes, calls)
    raise side_tables.missing_columns(name, table, "barcode,call")


def _load(source: Any) -> tuple[str, pd.DataFrame, Path | None]:
    if isinstance(source, pd.Series):
        source = source.rename("call").rename_axis("barcode").to_frame()
    if isinstance(source, pd.DataFrame):
        return "The initial calls", side_tables.as_text(source), None
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The initial calls are a {type(source).__name__}. Give a path, Series or DataFrame."
        )
    path = Path(source)
    if (path / "GMM_full.csv").is_file():
        path = path / "GMM_full.csv"
    check_whole(path)  # a file that is missing may be part of an unfinished result
    if file_kind(path) != "hdf5":
        return path.name, side_tables.read_table(path, _HEADERS), path
    from scdemultiplex.inputs.formats import h5ad, hdf5  # hashsolo leaves its calls in obs

    with hdf5.open_hdf5(path) as file, hdf5.interpreting(path.name):
        if "obs" not in file:
            raise InputError(f"{path.name} holds no calls. Give a table with the columns barcode,call.")
        obs = h5ad.read_frame(file["obs"], path.name, MAX_BARCODES, "barcodes")
    return path.name, side_tables.as_text(obs), path


def _true(values: Strings) -> Mask:
    return pd.Series(values, dtype=object).str.lower().isin(["true", "t", "1"]).to_numpy()


def _gmm_demux(name: str, barcodes: Strings, clusters: Strings, path: Path | None, tags: int) -> ToolCalls:
    """The .config beside the table names the clusters; without it they follow the order of the tags."""
    numbers = pd.to_numeric(pd.Series(clusters, dtype=object), errors="coerce")
    if (bad := ~(numbers >= 0) | (numbers != numbers.round())).any():
        raise InputError(
            f"{name} has the Cluster_id '{shorten(clusters[bad][0])}'. Give GMM-Demux's own file."
        )
    config = path and path.with_name(path.name.removesuffix(".gz")).with_suffix(".config")
    if config is None or not config.is_file():
        calls = np.where(numbers == 0, "Negative", np.where(numbers > tags, "Doublet", clusters))
        return ToolCalls(name, "GMM-Demux calls", barcodes, calls, by_position=True)
    lines = (line.partition(",") for line in read_lines(config, MAX_BARCODES, "rows"))
    meaning = {number.strip(): label.strip() for number, _, label in lines}
    named = pd.Series(clusters, dtype=object).map(meaning)
    if named.isna().any():
        raise InputError(
            f"{name} has the Cluster_id '{shorten(clusters[named.isna()][0])}', which {config.name} lacks. "
            "Give both files from the same GMM-Demux run."
        )
    return ToolCalls(name, f"GMM-Demux calls (named by {config.name})", barcodes, named.to_numpy(object))
