"""Each sample's allele counts, and the file that keeps them. They identify people."""

import gzip
import re
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError

GENOTYPES_SUFFIX = ".genotypes.tsv.gz"  # after the run's prefix
SITE_COLUMNS = ["chrom", "pos", "ref", "alt"]
ALLELE_BITS, _POSITION_BITS = 12, 32  # of a site's key
# All up to the underscore before a chromosome's name.
_GENOME_PREFIX = re.compile(r"(?i).*_(?=(chr)?(\d\d?|[XY]|MT?)$)")
_REF, _ALT = "ref_reads:", "alt_reads:"  # before a sample's name


@dataclass(frozen=True)
class Genotypes:
    """How many of each sample's singlets show each allele, at each site where any does.

    `ref_reads` and `alt_reads` are named after the file's columns, but count cells. A cell's reads are not
    independent, so it counts once, for the allele that it has more reads of.
    Without a list of sites, cellsnp-lite takes each run's two commonest bases, so `ref` and `alt` can be
    swapped between pools.
    """

    sites: pd.DataFrame  # SITE_COLUMNS, as in the VCF; `pos` is a number and the others are text
    samples: tuple[str, ...]
    ref_reads: NDArray[np.int64]  # (samples, sites)
    alt_reads: NDArray[np.int64]  # (samples, sites)


def site_keys(sites: pd.DataFrame) -> tuple["pd.Index[int]", NDArray[np.bool_]]:
    """A number for each site that is the same in any file, and whether `alt` precedes `ref` in the alphabet.

    From its highest bits down, the number holds a hash of the chromosome, the position, and a hash of the
    two alleles in alphabetical order. So the numbers of a chromosome sort by position, and a site keeps its
    number if its alleles are swapped. The shifts leave 20 of the 64 bits for the chromosome's hash.
    """
    ref, alt = (sites[column].map(str.upper).to_numpy(object) for column in ("ref", "alt"))
    swapped = ref > alt
    chromosomes = pd.util.hash_array(sites["chrom"].map(chromosome_name).to_numpy(object))
    alleles = pd.util.hash_array(np.where(swapped, alt + "/" + ref, ref + "/" + alt))
    positions = chromosomes << _POSITION_BITS | sites["pos"].to_numpy(np.uint64)
    return pd.Index(positions << ALLELE_BITS | alleles % 2**ALLELE_BITS), swapped


def genome_prefix(contig: str) -> str:
    """Cell Ranger's references of several species mark each contig: `GRCh38_chr1`, `mm10___chr1`."""
    prefix = _GENOME_PREFIX.match(contig)
    return prefix[0] if prefix else ""


@cache
def chromosome_name(contig: str) -> str:
    """As Ensembl spells it, so `1` for `chr1` or `GRCh38_chr1`, and `MT` for `chrM`."""
    bare = contig.removeprefix(genome_prefix(contig)).upper().removeprefix("CHR")
    return "MT" if bare == "M" else bare


def write_genotypes(genotypes: Genotypes, path: Path) -> None:
    """A row for each site, and two columns for each sample. The same counts give the same bytes."""
    reads = {
        allele + sample: values[row]
        for row, sample in enumerate(genotypes.samples)
        for allele, values in ((_REF, genotypes.ref_reads), (_ALT, genotypes.alt_reads))
    }
    table = pd.concat([genotypes.sites[SITE_COLUMNS].reset_index(drop=True), pd.DataFrame(reads)], axis=1)
    text = table.to_csv(sep="\t", index=False, lineterminator="\n")
    path.write_bytes(gzip.compress(text.encode(), compresslevel=4, mtime=0))


def read_genotypes(path: Path) -> Genotypes:
    """Read what `write_genotypes` wrote."""
    try:
        table = pd.read_csv(
            path, sep="\t", compression="gzip", na_filter=False, dtype={"chrom": str, "ref": str, "alt": str}
        )
        samples = tuple(name.removeprefix(_REF) for name in table.columns if name.startswith(_REF))
        ref, alt = (
            table[[allele + name for name in samples]].to_numpy(np.int64).T for allele in (_REF, _ALT)
        )
        return Genotypes(table[SITE_COLUMNS].astype({"pos": np.int64}), samples, ref, alt)
    except (OSError, EOFError, zlib.error, KeyError, ValueError):
        raise InputError(
            f"{path.name} is truncated or damaged. Copy it again, or run its pool again."
        ) from None
