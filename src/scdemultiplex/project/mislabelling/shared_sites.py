"""Bring the pools' allele counts onto one list of sites, matched by position and allele."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.genotypes import read_genotypes, site_keys
from scdemultiplex.core.progress import advance

MOST_SITES = 20_000  # a few hundred tell two donors apart; this bounds a large project's time and memory

AlleleTotals = NDArray[np.int32]


def shared_counts(files: Mapping[Path, Sequence[str]]) -> tuple[AlleleTotals, AlleleTotals]:
    """The counts of the first and second allele: (these samples of each file in turn, sites in genome order).

    The files are read twice, one at a time: to choose the sites, and to take their counts.
    """
    chosen = _choose_sites(files)
    counts = np.zeros((2, sum(map(len, files.values())), len(chosen)), np.int32)
    start = 0
    for done, (path, samples) in enumerate(files.items()):
        advance("Comparing genotypes", 0.5 + done / len(files) / 2)
        sites, alleles = _read(path, samples)
        places = chosen.get_indexer(sites)
        counts[:, start : start + len(samples), places[places >= 0]] = alleles[:, :, places >= 0]
        start += len(samples)
    return counts[0], counts[1]


def _choose_sites(files: Mapping[Path, Sequence[str]]) -> "pd.Index[int]":
    """The most telling sites, above all those that several pools have. Each pool has the same say."""
    votes = pd.DataFrame({"pools": [], "score": []}, index=pd.Index([], dtype=np.uint64))
    for done, (path, samples) in enumerate(files.items()):
        advance("Comparing genotypes", done / len(files) / 2)
        sites, alleles = _read(path, samples)
        covered = (alleles.sum(axis=0) >= 2).sum(axis=0)
        totals = alleles.sum(axis=1) + 0.5
        telling = pd.Series(covered * totals.prod(axis=0) / totals.sum(axis=0) ** 2, sites)[covered > 0]
        own = pd.DataFrame({"pools": 1, "score": 1 / telling.rank(ascending=False)})
        votes = votes.add(own, fill_value=0)
    best = votes.assign(pools=votes["pools"] > 1).sort_index().nlargest(MOST_SITES, ["pools", "score"])
    return best.index.sort_values()


def _read(path: Path, samples: Sequence[str]) -> tuple["pd.Index[int]", AlleleTotals]:
    """Each site's key, and the counts (2, samples, sites), with the alleles in alphabetical order."""
    genotypes = read_genotypes(path)
    if not set(samples) <= set(genotypes.samples):
        raise InputError(f"{path} is not of the result beside it. Run that pool again.")
    rows = [genotypes.samples.index(name) for name in samples]
    counts = np.array([genotypes.ref_reads[rows], genotypes.alt_reads[rows]], np.int32)
    keys, swapped = site_keys(genotypes.sites)
    counts[:, :, swapped] = counts[::-1][:, :, swapped]
    single = ~keys.duplicated(keep=False)
    return keys[single], counts[:, :, single]
