"""Draw a whole study at random: its design, tags, accidents, RNA and reads, with the truth of all of them.

The tags are those of a labelled pool. The people, genes and reads are simulated, by other code than the
package's own simulator, so that the models do not meet only the data that they were written for.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scdemultiplex.simulation.alleles import write_cellsnp
from scoring import accidents
from scoring.accidents import KINDS, MEMBERS, NO_CELL, TYPES, Kind, Tagged, log_uniform

GENES, MARKERS, SITES = 400, 8, 1500
SEX_GENES = ["XIST", "RPS4Y1", "DDX3Y", "EIF1AY"]
# Each design of the donors, and how often it is drawn.
DESIGNS = {
    "one_each": 0.35,
    "before_and_after": 0.25,
    "twins": 0.12,
    "siblings": 0.1,
    "two_in_a_sample": 0.1,
    "one_genotype": 0.08,
}
HEALTHY_SHARE = 0.35
LEAST_FOR_ACCIDENTS = 5  # samples, so that two accidents leave some untouched


@dataclass(frozen=True)
class People:
    haplotypes: np.ndarray  # (people, 2, sites) whether each has the alternative allele
    male: np.ndarray  # (people,)
    of_samples: dict[str, list[int]]  # each sample's people


@dataclass(frozen=True)
class Study:
    """One pool, as a user would bring it. Its droplets are in the order of `truth`."""

    counts: pd.DataFrame | None  # None for a pool without tags
    sheet: pd.DataFrame | None
    genes: AnnData
    reads: tuple[sparse.csr_array, sparse.csr_array]  # of the reference and the alternative allele
    truth: pd.Series
    cell_types: np.ndarray
    tagged: Tagged
    design: str
    accidents: list[str]
    wells: int = 1

    def write_alleles(self, folder: Path) -> Path:
        write_cellsnp(folder / "cellsnp", list(self.truth.index), *self.reads)
        return folder / "cellsnp"


def draw_study(counts: pd.DataFrame, truth: pd.Series, rng: np.random.Generator) -> Study:
    """A hashed pool of 2 to 8 samples and 1,200 to 3,000 droplets, from these tag counts and their truth."""
    kinds = _draw_accidents(rng)
    needs_room = set(kinds) - {accidents.overloaded, accidents.debris, accidents.reads_not_molecules}
    samples = rng.integers(LEAST_FOR_ACCIDENTS if needs_room else 2, counts.shape[1] + 1)
    pool = accidents.keep_samples(accidents.intact(counts, truth, rng), samples)
    if accidents.dominant_sample not in kinds:  # which keeps only a small part of the pool
        pool = accidents.keep_about(pool, 4000, rng)
    design = rng.choice(list(DESIGNS), p=list(DESIGNS.values()))
    people = _draw_people(pool.free, design, rng)
    pool = _with_cell_types(pool, rng)
    for cell_type in np.unique(pool.droplets[TYPES]):  # no two types take the stain quite alike
        pool = accidents.dim_type(pool, cell_type, rng.uniform(0.7, 1), rng)
    for kind in kinds:
        pool = kind(pool, rng)
    pool = accidents.keep_about(pool, rng.integers(1200, 3001), rng)
    wells = int(rng.choice([1, 2, 3], p=[0.75, 0.15, 0.1]))
    study = _with_molecules(pool, people, wells, design, [kind.__name__ for kind in kinds], rng)
    return replace(
        study,
        counts=pool.counts.set_axis(study.truth.index),
        sheet=_sheet(pool, people, wells, rng),
    )


def draw_untagged_study(rng: np.random.Generator) -> Study:
    """A pool of 2 to 32 donors of unequal shares, with no tags. Some have relatives in them, or debris."""
    donors = round(log_uniform(2, 32, rng))
    names, cells = np.array([f"P{number}" for number in range(donors)], object), 600 + 150 * donors
    shares = rng.dirichlet(np.full(donors, log_uniform(3, 30, rng)))
    members = names[rng.choice(donors, (cells, 2), p=shares)]
    members[rng.random(cells) > rng.uniform(0.04, 0.2), 1] = NO_CELL
    debris = rng.choice([0, rng.uniform(0.05, 0.3)], p=[0.7, 0.3])
    members[rng.random(cells) < debris] = NO_CELL
    droplets = pd.DataFrame(members, columns=MEMBERS)
    pool = _with_cell_types(Tagged(droplets[[]], droplets, pd.Series(), tuple(names)), rng)
    design = rng.choice(["one_each", "siblings"], p=[0.7, 0.3])
    people = _draw_people(pool.free, design, rng)
    return _with_molecules(pool, people, 1, design, ["debris"] if debris else [], rng)


def _draw_accidents(rng: np.random.Generator) -> list[Kind]:
    if rng.random() < HEALTHY_SHARE:
        return []
    # Lost stains and debris are the most common, and the ones that the witnesses have most to say of.
    common = (accidents.dim_cell_type, accidents.failed_stain, accidents.partly_stained, accidents.debris)
    weights = np.array([3 if kind in common else 1 for kind in KINDS])
    chosen = rng.choice(
        len(KINDS), rng.choice([1, 2], p=[0.65, 0.35]), replace=False, p=weights / weights.sum()
    )
    return [KINDS[index] for index in sorted(chosen)]


def _draw_people(samples: tuple[str, ...], design: str, rng: np.random.Generator) -> People:
    """The first two samples, which accidents strike first, are the twins, the siblings or the mixed one."""
    count, frequencies = len(samples) + 1, rng.uniform(0.1, 0.9, SITES)
    haplotypes = rng.random((count, 2, SITES)) < frequencies
    male = rng.random(count) < rng.choice([0, 0.5, 1], p=[0.1, 0.8, 0.1])
    of_samples = {sample: [number] for number, sample in enumerate(samples)}
    if design == "before_and_after":
        of_samples = {sample: [number // 2] for number, sample in enumerate(samples)}
    elif design == "twins":
        haplotypes[1], male[1] = haplotypes[0], male[0]
    elif design == "siblings":  # they have half of each parent's haplotype in common
        haplotypes[1] = np.where(rng.random((2, SITES)) < 0.5, haplotypes[0], haplotypes[1])
    elif design == "two_in_a_sample":
        of_samples[samples[0]].append(count - 1)
    elif design == "one_genotype":  # inbred animals
        haplotypes[:] = haplotypes[0]
    return People(haplotypes, male, of_samples)


def _with_cell_types(pool: Tagged, rng: np.random.Generator) -> Tagged:
    """Three to seven types. The samples have about the same mix, or are each sorted for one type."""
    types = rng.integers(3, 8)
    mixes = rng.dirichlet(40 * rng.dirichlet(np.full(types, 3.0)) + 0.1, len(pool.free))
    if rng.random() < 0.2:
        mixes = 0.1 * mixes + 0.9 * np.eye(types)[rng.integers(types, size=len(mixes))]
    columns = {}
    for member, column in zip(MEMBERS, TYPES, strict=True):
        edges = mixes.cumsum(axis=1)[pd.Index(pool.free).get_indexer(pool.droplets[member]), :-1]
        columns[column] = (rng.random((len(edges), 1)) > edges).sum(axis=1)
    return replace(pool, droplets=pool.droplets.assign(**columns))


def _with_molecules(
    pool: Tagged, people: People, wells: int, design: str, kinds: list[str], rng: np.random.Generator
) -> Study:
    """Give each droplet its genes and its reads. Both come from the same cells and the same ambient RNA."""
    names, types = pool.droplets[MEMBERS].to_numpy().T, pool.droplets[TYPES].to_numpy().T
    samples = pd.Index(list(people.of_samples)).get_indexer(names.ravel()).reshape(names.shape)
    choices = np.array([[each[0], each[-1]] for each in people.of_samples.values()])
    person, has_cell = choices[samples, rng.integers(2, size=samples.shape)], samples >= 0

    # Each cell's RNA, where a typical cell has 1. Types and samples differ in it, and one may be shallow.
    of_samples = rng.lognormal(0, 0.2, len(choices))
    of_samples[rng.integers(len(choices))] *= rng.choice([1, 0.25], p=[0.8, 0.2])
    if pool.large:
        of_samples[list(people.of_samples).index(pool.large[0])] *= pool.large[1]
    of_types = rng.lognormal(0, 0.6, types.max() + 1)
    sizes = has_cell * of_samples[samples] * of_types[types] * rng.lognormal(0, 0.4, samples.shape)
    sizes /= np.median(sizes[0, has_cell[0]])
    ambient_level = np.where(has_cell[0], log_uniform(0.01, 0.12, rng), rng.uniform(0.08, 0.25))
    ambient = ambient_level * rng.lognormal(0, 0.4, len(ambient_level))
    # The ambient RNA comes from all cells, or mostly from one fragile sample.
    shed = sizes[0] * np.where(samples[0] == rng.integers(len(choices)), rng.choice([1, 20], p=[0.7, 0.3]), 1)

    def mix(of_cells: np.ndarray) -> np.ndarray:
        """From each cell's values, (2, droplets, n), to their sum in each droplet, with the ambient RNA's."""
        return np.einsum("md,mdn->dn", sizes, of_cells) + np.outer(ambient, shed @ of_cells[0] / shed.sum())

    profiles = _gene_profiles(types, samples, people.male[person], rng)
    molecules = rng.poisson(log_uniform(800, 5000, rng) * mix(profiles))

    total = (sizes.sum(axis=0) + ambient)[:, None]
    alt_share = mix(people.haplotypes.mean(axis=1, dtype=np.float32)[person]) / total
    expression = rng.lognormal(0, 1, SITES)
    depth = sparse.coo_array(rng.poisson(log_uniform(30, 300, rng) * total * expression / expression.sum()))
    alt = rng.binomial(depth.data, 0.005 + 0.99 * alt_share[depth.coords].clip(0, 1))
    reads = [sparse.csr_array((values, depth.coords), depth.shape) for values in (depth.data - alt, alt)]

    barcodes = _barcodes(len(ambient), wells, rng)
    genes = pd.DataFrame(index=[*SEX_GENES, *(f"GENE{number}" for number in range(GENES))])
    return Study(
        counts=None,
        sheet=None,
        genes=AnnData(sparse.csr_matrix(molecules.astype(np.int32)), pd.DataFrame(index=barcodes), genes),
        reads=(reads[0], reads[1]),
        truth=pool.truth.set_axis(barcodes),
        cell_types=types[0],
        tagged=pool,
        design=design,
        accidents=kinds,
        wells=wells,
    )


def _gene_profiles(
    types: np.ndarray, samples: np.ndarray, male: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Shape (2, droplets, genes): each gene's share of a cell's molecules, with SEX_GENES first."""
    of_types = rng.lognormal(0, 1.3, GENES) * rng.lognormal(0, 0.3, (types.max() + 1, GENES))
    for profile in of_types:
        profile[rng.choice(GENES, MARKERS, replace=False)] += rng.uniform(2, 10, MARKERS)
    # A treatment raises a few genes in half of the samples, in some studies.
    treated = np.ones((2, GENES))
    treated[1, rng.choice(GENES, 20, replace=False)] = rng.choice([1, 5])
    profiles = (of_types[:, None] * treated).astype(np.float32)
    profiles /= profiles.sum(axis=2, keepdims=True)
    # As in public blood cells, men may show a little XIST.
    xist, y_genes = log_uniform(2e-4, 2e-3, rng), log_uniform(4e-4, 2e-3, rng) * np.array([0.8, 0.1, 0.1])
    of_sexes = np.array([[xist, 0, 0, 0], [xist * rng.choice([0, 0.15]), *y_genes]], np.float32)
    return np.concatenate([of_sexes[male.astype(int)], profiles[types, samples % 2]], axis=2)


def _barcodes(cells: int, wells: int, rng: np.random.Generator) -> pd.Index:
    sequences = np.array(list("ACGT"))[rng.integers(4, size=(cells, 16))]
    suffixes = rng.integers(1, wells + 1, cells)
    return pd.Index([f"{''.join(bases)}-{well}" for bases, well in zip(sequences, suffixes, strict=True)])


def _sheet(pool: Tagged, people: People, wells: int, rng: np.random.Generator) -> pd.DataFrame:
    """A true sheet of the samples that have a tag. It may leave out the donors, or the sexes."""
    rows = []
    for tag in pool.counts.columns.difference(pool.paired[1:]):
        sexes = {"male" if people.male[person] else "female" for person in people.of_samples[tag]}
        donor = "|".join(f"P{person}" for person in people.of_samples[tag])
        sex = sexes.pop() if len(sexes) == 1 else "mixed"
        rows += [(tag, tag, well, donor, sex) for well in range(1, wells + 1)]
    sheet = pd.DataFrame(rows, columns=["sample", "tags", "well", "donor", "sex"])
    return sheet.drop(columns=[column for column in ("donor", "sex") if rng.random() < 0.4])
