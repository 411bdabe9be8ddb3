"""The sites of a VCF at which one base differs between people."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs.genetics import vcf
from scdemultiplex.inputs.limits import check_limit

BASES = "ACGT"
MAX_VARIANTS = 100_000_000  # all of the 1000 Genomes Project's are 85 million

# `pos` counts from 0, `ref` is an index into BASES, and `alts` has a bit for each of them.
SITE = np.dtype([("pos", np.int32), ("ref", np.int8), ("alts", np.uint8)])


@dataclass(frozen=True)
class Sites:
    name: str
    of_contig: dict[str, NDArray[np.void]]  # SITE, by distinct ascending position
    skipped: int  # records that are no change of one base

    def __len__(self) -> int:
        return sum(map(len, self.of_contig.values()))

    def digest(self) -> str:
        digest = hashlib.sha256()
        for contig, sites in self.of_contig.items():
            digest.update(f"{contig}\t{len(sites)}\n".encode() + sites.tobytes())
        return digest.hexdigest()


def read_sites(path: Path) -> Sites:
    """The VCF may be in any order. Records of one position become one site with all of their alleles."""
    pieces, total, kept = defaultdict(list), 0, 0
    for records in vcf.records(path):
        records = records.astype(dict.fromkeys(("chrom", "ref", "alt"), "category"))  # each is read once
        sites = np.empty(len(records), SITE)
        sites["pos"] = records["pos"] - 1
        sites["ref"] = records["ref"].map(_base)
        sites["alts"] = records["alt"].map(_base_bits)
        sites["alts"] &= ~(1 << sites["ref"].clip(0)).astype(np.uint8)
        usable = (sites["pos"] >= 0) & (sites["ref"] >= 0) & (sites["alts"] > 0)
        sites, contigs = sites[usable], records["chrom"][usable]
        rows = contigs.groupby(contigs, observed=True).indices
        for contig in pd.unique(contigs):
            pieces[contig].append(sites[rows[contig]])
        total, kept = total + len(records), kept + len(sites)
        check_limit(path.name, total, MAX_VARIANTS, "variants")
    if not kept:
        raise InputError(
            f"{path.name} has no site at which one base differs{', only other variants' * bool(total)}. "
            "Give --variants a VCF of common SNPs."
        )
    merged = {contig: _merged(np.concatenate(pieces.pop(contig))) for contig in list(pieces)}
    return Sites(path.name, merged, total - kept)


def _base(allele: str) -> int:
    return BASES.find(allele.upper()) if len(allele) == 1 else -1


def _base_bits(alleles: str) -> int:
    """A site that names no alternative allele may have any."""
    bases = set(map(_base, BASES if alleles == "." else alleles.split(",")))
    return sum(1 << base for base in bases if base >= 0)


def _merged(sites: NDArray[np.void]) -> NDArray[np.void]:
    sites = sites[np.argsort(sites["pos"], kind="stable")]
    firsts = np.flatnonzero(np.diff(sites["pos"], prepend=-1))
    merged = sites[firsts]
    merged["alts"] = np.bitwise_or.reduceat(sites["alts"], firsts)
    return merged
