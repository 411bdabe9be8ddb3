"""Read `--genetics`: allele counts or a genetic tool's result, for the cells of a pool.

`sources` decides by their names which files to read. `allele_counts` reads the matrices, and `vcf` their
sites and the known donors. `tool_results` reads a tool's result, with the help of `tool_table`.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from scdemultiplex.core.errors import InputError, concerning
from scdemultiplex.core.genetics import Genetics
from scdemultiplex.core.pool import NEGATIVE, Pool
from scdemultiplex.inputs.cells.matching import find_cells
from scdemultiplex.inputs.genetics.allele_counts import read_allele_counts, read_barcodes
from scdemultiplex.inputs.genetics.sources import find_source, holds_allele_counts
from scdemultiplex.inputs.genetics.tool_results import read_tool_result
from scdemultiplex.inputs.matrix import CellList


@concerning("--genetics")
def read_genetics(path: Path, pool: Pool) -> Genetics:
    """Read and check a file or its folder, or raise `InputError`."""
    source = find_source(path)
    try:
        if source.holds_counts:
            cells = read_barcodes(source)
        else:
            barcodes, clusters = read_tool_result(source, pool.barcodes)
            cells = CellList(source.name, barcodes)
        advice = "The genetics must be of the same pool as the tags."
        rows = find_cells(CellList(pool.source, pool.barcodes), cells, way_out=advice)
        if source.holds_counts:
            return read_allele_counts(source, cells, rows)
    except MemoryError:
        raise InputError(
            f"There is not enough memory to read {source.name}. Ask for more, or count fewer sites."
        ) from None
    # From the file's rows to the pool's cells. A cell that the file lacks gets no call, and likelihoods of 0.
    found = rows >= 0
    return replace(
        clusters,
        found=found,
        calls=np.where(found, clusters.calls[rows], NEGATIVE).astype(np.int32),
        singlets=clusters.singlets[:, rows] * found,
        partners=clusters.partners[:, rows] * found,
    )


def counted_cells(path: Path) -> CellList | None:
    """The cells of a folder of allele counts, or None for any other path."""
    return read_barcodes(find_source(path)) if path.is_dir() and holds_allele_counts(path) else None
