"""Read `--genetics`: allele counts or a genetic tool's result, for the cells of a pool."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.genetics import Clusters, Genetics
from scdemultiplex.core.pool import NEGATIVE, Pool
from scdemultiplex.inputs.genetics.allele_counts import read_allele_counts
from scdemultiplex.inputs.genetics.matching import rows_of_cells
from scdemultiplex.inputs.genetics.sources import find_source, genetics_files, is_genetics_file
from scdemultiplex.inputs.genetics.tool_results import read_tool_result
from scdemultiplex.inputs.matrix import Indexes

__all__ = ["genetics_files", "is_genetics_file", "read_genetics"]


def read_genetics(path: Path, pool: Pool) -> Genetics:
    """Read and check a file or its folder, or raise `InputError`."""
    source = find_source(path)
    try:
        if source.holds_counts:
            return read_allele_counts(source, pool)
        barcodes, clusters = read_tool_result(source)
    except MemoryError:
        raise InputError(
            f"There is not enough memory to read {source.name}. Ask for more, or count fewer sites."
        ) from None
    return _for_cells(clusters, rows_of_cells(pool.barcodes, pool.source, barcodes, source.name))


def _for_cells(clusters: Clusters, rows: Indexes) -> Clusters:
    found = rows >= 0
    return replace(
        clusters,
        found=found,
        calls=np.where(found, clusters.calls[rows], NEGATIVE).astype(np.int32),
        singlets=clusters.singlets[:, rows] * found,
        partners=clusters.partners[:, rows] * found,
    )
