"""Make one input: generate.py FOLDER RECIPE [SIZE ...]. Each recipe is a function here."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from generate_reads import bam, dense, variants
from generate_rna import rna
from scipy import sparse

from scdemultiplex.outputs.hdf5 import write_h5
from scdemultiplex.outputs.matrices import OutputMatrix, write_folder
from scdemultiplex.simulation import draw_droplets, simulate_counts
from scdemultiplex.simulation.alleles import simulate_alleles, write_cellsnp

OUTLIERS = 5
DROPLETS, CELLS, GENES, TAGS, ENTRIES = 3_000_000, 20_000, 36_000, 8, 100_000_000
GENES_PER_CELL = 3000  # the empty droplets share the other 40 million entries
BLOCK_DROPLETS = 100_000


def table(folder: Path, cells: str, tags: str) -> None:
    _write_table(simulate_counts(int(cells), int(tags), quality="fair")[0], folder)


def other_calls(folder: Path, cells: str, tags: str) -> None:
    """The true calls of the pool of `table`, as another tool might list them: in an order of its own."""
    _, truth = simulate_counts(int(cells), int(tags), quality="fair")
    truth.sample(frac=1, random_state=0).rename("call").rename_axis("barcode").to_csv(folder / "calls.csv")


def outliers(folder: Path, cells: str, tags: str) -> None:
    """The pool of `table`, but a few cells hold 1 to 5 million of their top tag, as antibody clumps do."""
    counts, _ = simulate_counts(int(cells), int(tags), quality="fair")
    for millions, row in enumerate(np.random.default_rng(0).choice(len(counts), OUTLIERS, replace=False), 1):
        counts.iloc[row] = np.rint(counts.iloc[row] / counts.iloc[row].max() * millions * 1e6).astype(
            np.int32
        )
    _write_table(counts, folder)


def alleles(folder: Path, cells: str, sites: str, sites_per_cell: str) -> None:
    """A poorly stained pool of one donor for each tag, with its allele counts in `cellsnp`."""
    droplets = draw_droplets(np.random.default_rng(0), int(cells), TAGS, 0.1, "poor")
    _write_table(droplets.counts, folder)
    reads = simulate_alleles(droplets.samples, int(sites), int(sites_per_cell))
    write_cellsnp(folder / "cellsnp", list(droplets.counts.index), *reads)


def _write_table(counts: pd.DataFrame, folder: Path) -> None:
    counts.to_csv(folder / "counts.csv.gz", compression={"method": "gzip", "compresslevel": 4})


def matrix(folder: Path) -> None:
    """An unfiltered `raw.h5`, its cells as `filtered` and `filtered.h5`, `cells.txt` and `calls.csv`."""
    rng = np.random.default_rng(0)
    barcodes = simulate_counts(DROPLETS, 1)[0].index
    counts, truth = simulate_counts(CELLS, TAGS, quality="fair")
    cells = np.sort(rng.choice(DROPLETS, CELLS, replace=False))
    tags = rng.poisson(0.3, (DROPLETS, TAGS)).astype(np.int32)
    tags[cells] = counts
    is_empty = np.ones(DROPLETS)
    is_empty[cells] = 0
    genes = rng.multinomial(
        ENTRIES - np.count_nonzero(tags) - CELLS * GENES_PER_CELL, is_empty / is_empty.sum()
    )
    genes[cells] = GENES_PER_CELL
    features = pd.DataFrame(
        [(f"SIM{gene:08d}", f"Gene{gene}", "Gene Expression") for gene in range(GENES)]
        + [(tag, tag, "Antibody Capture") for tag in counts.columns],
        columns=["id", "name", "feature_type"],
    )
    filtered = []

    def blocks() -> Iterator[sparse.csr_matrix]:
        for start in range(0, DROPLETS, BLOCK_DROPLETS):
            rows = slice(start, start + BLOCK_DROPLETS)
            block = sparse.hstack([_genes(rng, genes[rows]), sparse.csr_matrix(tags[rows])], format="csr")
            filtered.append(block[is_empty[rows] == 0])
            yield block

    write_h5(OutputMatrix(list(barcodes), features, ENTRIES, blocks()), folder / "raw.h5")
    entries = sum(block.nnz for block in filtered)
    of_cells = OutputMatrix(list(barcodes[cells]), features, entries, filtered)
    write_h5(of_cells, folder / "filtered.h5")
    write_folder(of_cells, folder / "filtered")
    (folder / "cells.txt").write_text("".join(f"{barcode}\n" for barcode in barcodes[cells]))
    truth.set_axis(barcodes[cells]).rename("assignment").to_csv(folder / "calls.csv")


def _genes(rng: np.random.Generator, sizes: np.ndarray) -> sparse.csr_matrix:
    """Each droplet has its number of genes: one from each of that many equal stretches of the list."""
    ends = np.concatenate([[0], np.cumsum(sizes)])
    stretch = np.repeat(GENES // np.maximum(sizes, 1), sizes)
    columns = (np.arange(ends[-1]) - np.repeat(ends[:-1], sizes)) * stretch + rng.integers(stretch)
    values = rng.geometric(0.55, ends[-1]).astype(np.int32)
    return sparse.csr_matrix((values, columns, ends), shape=(len(sizes), GENES))


if __name__ == "__main__":
    _, target, recipe, *sizes = sys.argv
    recipes = (table, other_calls, outliers, alleles, matrix, bam, dense, variants, rna)
    {each.__name__: each for each in recipes}[recipe](Path(target), *sizes)
