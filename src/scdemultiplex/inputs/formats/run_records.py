"""What `cellranger multi` records beside a matrix: the cells that it called, and the lane of each."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from scdemultiplex.inputs.files import damaged, read_bytes
from scdemultiplex.inputs.matrix import MULTIPLEXING, CellList, Matrix
from scdemultiplex.inputs.tables.side_tables import barcodes_of, read_table

CONFIDENCE_TABLE = "assignment_confidence_table.csv"  # written only where tags split the pool
CELLS_PER_TAG = "cells_per_tag.json"
# The outs folder, the folders below it, and the prefix that GEO gives to each file of a run.
_IN_OUTS = re.compile(
    r"(.*?/)((?:multi/|per_sample_outs/[^/]+/)?(?:count/)?)([^/]*?)"
    r"(?:sample_)?(?:raw_|filtered_)?feature_bc_matrix(?:\.h5|/[^/]+)"
)
_PER_SAMPLE = re.compile(r"sample_(filtered_)?feature_bc_matrix")


def records_in(outs: Path, prefix: str = "") -> dict[str, Path]:
    """Those that an outs folder has, by their usual names. A copy of a run may have them at its top."""
    folders = outs, outs / "multiplexing_analysis", outs / "multi/multiplexing_analysis"
    paths = (
        (name, folder / (prefix + name)) for folder in folders for name in (CONFIDENCE_TABLE, CELLS_PER_TAG)
    )
    return {name: path for name, path in paths if path.is_file()}


def records_of(matrix: Path) -> dict[str, Path]:
    """Those of the run in whose outs folder a matrix's file still lies."""
    inside = _IN_OUTS.fullmatch(Path(os.path.normpath(matrix.absolute())).as_posix())
    if not inside:
        return {}
    outs, between, prefix = inside.groups()
    return records_in(Path(outs), prefix) or records_in(Path(outs, between), prefix)


def with_records(matrix: Matrix, path: Path, named: str, needs_cells: bool) -> Matrix:
    """Add what the run says of a matrix. `needs_cells` is for a raw one that stands in for the filtered."""
    records, features = records_of(path), matrix.features
    by_tags = CONFIDENCE_TABLE in records
    if _PER_SAMPLE.search(named) and (
        by_tags or (features["hashtag"] | (features["type"] == MULTIPLEXING)).any()
    ):
        matrix.remarks.warnings.append(
            f"{matrix.name} is one sample's matrix from cellranger multi, which holds only the cells that it "
            "gave to this sample by their tags. Give the outs folder to call them all."
        )
    lanes = _lanes(records[CELLS_PER_TAG], matrix) if CELLS_PER_TAG in records and not by_tags else {}
    called = None
    if needs_cells and by_tags:
        called = CellList(CONFIDENCE_TABLE, barcodes_of(read_table(records[CONFIDENCE_TABLE])))
    elif needs_cells and lanes:
        called = CellList(CELLS_PER_TAG, np.array(sorted(lanes), object))
    return replace(matrix, called=called, lanes=lanes)


def _lanes(path: Path, matrix: Matrix) -> dict[str, str]:
    """Each cell's on-chip lane or Flex probe barcode. Where tags split the pool, the file lists those."""
    data = read_bytes(path)
    try:
        listed = json.loads(data)
        lanes = {str(barcode): lane for lane, barcodes in listed.items() for barcode in barcodes}
    except (ValueError, AttributeError, TypeError, RecursionError):
        raise damaged(path.name, "it does not list barcodes by lane") from None
    return {} if matrix.features["id"].isin(list(listed)).any() else lanes
