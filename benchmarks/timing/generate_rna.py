"""A pool with deep RNA, in each format that holds genes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from scdemultiplex.outputs.hdf5 import append_counts, finish_h5ad, start_h5ad, var_table, write_h5
from scdemultiplex.outputs.matrices import OutputMatrix, write_folder
from scdemultiplex.simulation import draw_droplets
from scdemultiplex.simulation.genes import draw_genes, draw_tissue, draw_types

TAGS, GENES, MOLECULES = 8, 36_000, 3_560  # these give 3,000 entries a cell
DRAWN_CELLS = 2_000  # drawing genes is slow, so larger pools have these cells again under other barcodes


def rna(folder: Path, cells: str, *formats: str) -> None:
    """Writes `matrix.h5`, `matrix.h5ad` or the folder `matrix`, for the formats `h5`, `h5ad` and `folder`."""
    rng = np.random.default_rng(0)
    droplets = draw_droplets(rng, int(cells), TAGS, 0.1, "fair")
    tissue, drawn = draw_tissue(rng, GENES), droplets.samples[:, :DRAWN_CELLS]
    genes = draw_genes(rng, tissue, drawn, draw_types(rng, drawn), MOLECULES)
    # Each droplet takes the genes of a drawn one of its sample, and so of its sex.
    rows = np.zeros(int(cells), int)
    for sample in range(TAGS):
        members = droplets.samples[0] == sample
        rows[members] = rng.choice(np.flatnonzero(drawn[0] == sample), members.sum())
    tags = sparse.csr_matrix(droplets.counts.to_numpy())
    features = tissue.features(droplets.counts.columns)

    def blocks() -> Iterator[sparse.csr_matrix]:
        for start in range(0, len(rows), DRAWN_CELLS):
            part = slice(start, start + DRAWN_CELLS)
            yield sparse.hstack([genes[rows[part]], tags[part]], format="csr")

    entries = int(np.diff(genes.indptr)[rows].sum(dtype=np.int64)) + tags.nnz
    for kind in formats:
        matrix = OutputMatrix(list(droplets.counts.index), features, entries, blocks())
        if kind == "h5ad":
            path = folder / "matrix.h5ad"
            start_h5ad(var_table(features), {}, path)
            append_counts(path, matrix.blocks)
            finish_h5ad(path, pd.DataFrame(index=droplets.counts.index), {})
        elif kind == "h5":
            write_h5(matrix, folder / "matrix.h5")
        else:
            write_folder(matrix, folder / "matrix")
