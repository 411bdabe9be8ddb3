"""From a region's molecules by base to the counts of each allele, at the sites that pass the filters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.alleles.molecules import BASE_CODES, Int64s, MoleculeTally
from scdemultiplex.alleles.sites import BASES
from scdemultiplex.core.settings import Counting


class SiteCounts(NamedTuple):
    """A region's sites that are kept, with a row for each site and cell that has molecules."""

    contig: str
    positions: NDArray[np.int32]  # (sites,) from 0
    alleles: Int64s  # (2, sites) REF and ALT, as indexes into BASES
    entries: NDArray[
        np.int32
    ]  # (5, rows) site, cell, then its molecules of ALT, of REF or ALT, and of neither
    covered: int  # sites with any molecule, kept or not
    unexpected: int  # those of them at which most molecules show none of the VCF's alleles


def site_counts(
    contig: str, sites: NDArray[np.void], tallies: Sequence[MoleculeTally], cells: int, counting: Counting
) -> SiteCounts:
    """Of several alternative alleles, a site keeps the one with the most molecules."""
    keys, molecules = (np.concatenate(parts) for parts in zip(*tallies, strict=True))
    pair, base = np.divmod(keys, BASE_CODES)
    site, every = pair // cells, np.arange(len(sites))
    by_base = np.bincount(site * BASE_CODES + base, molecules, len(sites) * BASE_CODES).reshape(
        len(sites), -1
    )
    total, ref = by_base.sum(axis=1), sites["ref"].astype(np.int64)

    codes = np.arange(BASE_CODES)
    is_alt = (sites["alts"][:, None] >> codes & 1).astype(bool) & (codes != ref[:, None])
    alt = np.where(is_alt, by_base, -1).argmax(axis=1)
    expected = by_base[every, ref] + (by_base * is_alt).sum(axis=1)
    second_commonest = np.sort(by_base[:, : len(BASES)], axis=1)[:, -2]
    kept = (total >= max(counting.min_count, 1)) & (second_commonest >= counting.min_maf * total)

    pair, base, site, molecules = (values[kept[site]] for values in (pair, base, site, molecules))
    pairs, row = np.unique(pair, return_inverse=True)
    either = (base == ref[site]) | (base == alt[site])
    counts = [np.bincount(row, molecules * shown) for shown in (base == alt[site], either, ~either)]
    entries = np.array([(kept.cumsum() - 1)[pairs // cells], pairs % cells, *counts], np.int32)
    covered, unexpected = int((total > 0).sum()), int((2 * expected < total).sum())
    return SiteCounts(contig, sites["pos"][kept], np.array([ref, alt])[:, kept], entries, covered, unexpected)
