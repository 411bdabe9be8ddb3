"""Seeded pools whose truth is known, for trying the tool, testing it and timing it."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import CLASS_NAMES, DOUBLET, NEGATIVE
from scdemultiplex.outputs.matrices import OutputMatrix, write_folder
from scdemultiplex.simulation.alleles import simulate_alleles, simulate_people, write_cellsnp, write_vcf
from scdemultiplex.simulation.genes import CELL_TYPES, SEXES, draw_genes, draw_tissue, draw_types

Quality = Literal["good", "fair", "poor"]


class Staining(NamedTuple):
    background: float  # typical count of a tag that the droplet's cells lack
    signal: float  # typical count that a stained cell adds
    spread: float  # standard deviation of the signal's logarithm
    unstained: float  # share of droplets whose cell carries no tag


class Droplets(NamedTuple):
    counts: pd.DataFrame
    truth: "pd.Series[str]"  # by the stain, so `Negative` for a cell that took none
    samples: NDArray[np.int64]  # (2, cells) the tag of each cell's sample, stained or not; or NEGATIVE
    background: NDArray[np.float64]  # (tags,) typical counts


STAINING = {
    "good": Staining(background=5, signal=400, spread=0.4, unstained=0.02),
    "fair": Staining(background=15, signal=200, spread=0.6, unstained=0.04),
    "poor": Staining(background=30, signal=130, spread=0.8, unstained=0.08),
}
TAG_SPREAD = 0.3  # antibodies differ in strength, and samples in size (logarithmic)
SIZE_SPREAD = 0.35  # a droplet's size scales all of its counts (logarithmic)
BACKGROUND_SHAPE = 8  # of the gamma that makes the background negative binomial
RNA_PER_EMPTY = 4
EMPTIES_PER_CELL = 2
BAM_SITES = 1000  # unless their number is given
BLOCK_DROPLETS = 20_000
MAX_COUNTS = 200_000_000  # cells x tags: about 2 GB while they are drawn


def simulate_counts(
    cells: int = 5000, tags: int = 6, *, doublet_rate: float = 0.1, quality: Quality = "good", seed: int = 0
) -> tuple[pd.DataFrame, "pd.Series[str]"]:
    """Draw the tag counts of a pool's called cells.

    Parameters
    ----------
    cells, tags
        The size of the table. Each tag, `HTO_1` and up, marks one sample.
    doublet_rate
        The expected share of droplets that hold two different samples. One tag gives no doublets.
    quality
        How far the signal stands above the background: `good`, `fair` or `poor`.
    seed
        The same seed and version of numpy give the same pool.

    Returns
    -------
    counts
        Cells x tags, indexed by barcode.
    truth
        Each barcode's tag, `Doublet` or `Negative` (a cell that took no stain).
    """
    return draw_droplets(_generator(seed), cells, tags, doublet_rate, quality)[:2]


def write_pool(
    folder: Path,
    cells: int = 5000,
    tags: int = 6,
    *,
    doublet_rate: float = 0.1,
    quality: Quality = "good",
    seed: int = 0,
    sites: int = 0,
    sites_per_cell: int = 100,
    donor_seed: int = 0,
    bam: bool = False,
) -> None:
    """Write the pool of `simulate_counts` as `cellranger count` would, with genes and empty droplets.

    `folder` gets `truth.csv` and `outs/`, with the raw and the filtered matrix, each as a folder and `.h5`.
    The samples are female and male in turn, and `truth_rna.csv` has each single cell's type and sex.
    With `sites`, each sample is another donor, and `cellsnp/` gets the allele counts. As those can place a
    cell that took no stain, the truth then names its sample. `bam` adds the reads, and their VCFs.
    """
    rng = _generator(seed)
    counts, truth, samples, background = draw_droplets(rng, cells, tags, doublet_rate, quality)
    if sites or bam:
        sites, cell_barcodes = sites or BAM_SITES, list(counts.index)
        reads = simulate_alleles(samples, sites, sites_per_cell, seed=seed, donor_seed=donor_seed)
        write_cellsnp(folder / "cellsnp", cell_barcodes, *reads)
        if bam:
            from scdemultiplex.simulation.bam import write_bam

            write_bam(folder / "outs" / "possorted_genome_bam.bam", cell_barcodes, *reads, seed=seed)
            dosages, _ = simulate_people(int(samples.max()) + 1, sites, donor_seed)
            write_vcf(folder / "sites.vcf", sites)
            write_vcf(folder / "donors.vcf", sites, dosages)
        truth = truth.where(truth != CLASS_NAMES[NEGATIVE], counts.columns.to_numpy()[samples[0]])
    empties = _barcodes(rng, cells * EMPTIES_PER_CELL).difference(counts.index)
    ambient = rng.poisson(background / 2, (len(empties), tags)).astype(np.int32)

    tissue, types = draw_tissue(rng), draw_types(rng, samples)
    no_cells = np.full((2, len(empties)), NEGATIVE)
    filtered = sparse.hstack([draw_genes(rng, tissue, samples, types), sparse.csr_matrix(counts)], "csr")
    soup = sparse.hstack(
        [draw_genes(rng, tissue, no_cells, no_cells, ambient=RNA_PER_EMPTY), sparse.csr_matrix(ambient)],
        "csr",
    )
    droplets = counts.index.append(empties)
    order = droplets.argsort()
    raw = sparse.vstack([filtered, soup], format="csr")[order]

    from scdemultiplex.outputs.hdf5 import write_h5  # h5py is slow to import

    features = tissue.features(counts.columns)
    for name, barcodes, values in (("filtered", counts.index, filtered), ("raw", droplets[order], raw)):
        for write, suffix in ((write_folder, ""), (write_h5, ".h5")):
            blocks = (values[at : at + BLOCK_DROPLETS] for at in range(0, len(barcodes), BLOCK_DROPLETS))
            matrix = OutputMatrix(list(barcodes), features, values.nnz, blocks)
            write(matrix, folder / "outs" / f"{name}_feature_bc_matrix{suffix}")
    truth.to_csv(folder / "truth.csv", lineterminator="\n")
    facts = {
        "cell_type": np.array(list(CELL_TYPES))[types[0]],
        "sex": np.take(SEXES, samples[0], mode="wrap"),
    }
    single_cells = pd.DataFrame(facts, counts.index)[samples[1] == NEGATIVE]
    single_cells.to_csv(folder / "truth_rna.csv", lineterminator="\n")


def _generator(seed: int) -> np.random.Generator:
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}.")
    return np.random.default_rng(seed)


def draw_droplets(
    rng: np.random.Generator, cells: int, tags: int, doublet_rate: float, quality: Quality
) -> Droplets:
    """What `simulate_counts` gives, and what lies behind it."""
    if cells < 1 or tags < 1 or cells * tags > MAX_COUNTS:
        raise InputError(f"--cells and --tags must be 1 or more, and their product at most {MAX_COUNTS:,}.")
    if not 0 <= doublet_rate <= 0.9:
        raise InputError(f"--doublet-rate must lie from 0 to 0.9, not at {doublet_rate}.")
    if quality not in STAINING:
        raise InputError(f"--quality must be one of {', '.join(STAINING)}, not {quality!r}.")
    staining = STAINING[quality]
    shares = rng.lognormal(0, TAG_SPREAD, tags)
    shares /= shares.sum()
    background = staining.background * rng.lognormal(0, TAG_SPREAD, tags)
    signal = staining.signal * rng.lognormal(0, TAG_SPREAD, tags)

    # One draw decides what a droplet is: the lowest values make doublets, and the highest unstained cells.
    # `first` and `second` are the tags of its cells, with NEGATIVE for no stain, or for no second cell.
    kind = rng.random(cells)
    first = np.where(kind < 1 - staining.unstained, rng.choice(tags, cells, p=shares), NEGATIVE)
    # A doublet's second tag starts as its first, and is drawn again until the two differ.
    second = np.where((kind < doublet_rate) & (tags > 1), first, NEGATIVE)
    while (same := np.flatnonzero((second == first) & (second != NEGATIVE))).size:
        second[same] = rng.choice(tags, same.size, p=shares)

    size = rng.lognormal(0, SIZE_SPREAD, cells)
    counts = np.empty((cells, tags), dtype=np.int32, order="F")
    for tag in range(tags):
        mean = rng.gamma(BACKGROUND_SHAPE, background[tag] / BACKGROUND_SHAPE, cells)
        stained = np.flatnonzero((first == tag) | (second == tag))
        mean[stained] += signal[tag] * rng.lognormal(0, staining.spread, stained.size)
        counts[:, tag] = rng.poisson(mean * size)

    names = [f"HTO_{tag}" for tag in range(1, tags + 1)]
    barcodes = _barcodes(rng, cells)
    # DOUBLET is -2 and NEGATIVE is -1, so as indexes they take the last two names.
    calls = np.array([*names, CLASS_NAMES[DOUBLET], CLASS_NAMES[NEGATIVE]], dtype=object)
    truth = pd.Series(calls[np.where(second == NEGATIVE, first, DOUBLET)], index=barcodes, name="truth")
    # An unstained cell still comes from a sample. A generator of its own leaves the later draws unchanged.
    unstained = rng.spawn(1)[0].choice(tags, cells, p=shares)
    samples = np.array([np.where(first == NEGATIVE, unstained, first), second])
    return Droplets(pd.DataFrame(counts, index=barcodes, columns=names), truth, samples, background)


def _barcodes(rng: np.random.Generator, count: int) -> "pd.Index[str]":
    """Distinct, sorted 16-base barcodes of well 1."""
    numbers = np.sort(rng.choice(4**16, count, replace=False)).astype(np.uint32)
    shifts = np.arange(30, -1, -2, dtype=np.uint32)  # each two bits of a number are one base
    bases = np.frombuffer(b"ACGT", dtype="S1")[(numbers[:, None] >> shifts) & 3]
    return pd.Index([f"{text.decode()}-1" for text in bases.view("S16").ravel().tolist()], name="barcode")
