"""VCF files, plain or compressed: their records, and the donors' genotypes of `--known-donors`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError, concerning
from scdemultiplex.core.genetics import AlleleCounts, Genetics, KnownDonors
from scdemultiplex.core.genotypes import ALLELE_BITS, SITE_COLUMNS, site_keys
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs.files import damaged, unpacked
from scdemultiplex.inputs.limits import MAX_LINE_BYTES, check_limit

PIECE_VALUES = 2_000_000  # fields that are read at a time
MAX_GENOTYPES = 200_000_000  # donors x counted sites
# In a VCF that is on the reads' strand throughout, the alleles agree at nearly all counted positions.
LEAST_AGREEING_SHARE = 0.95
_SITE_FIELDS = {0: "chrom", 1: "pos", 3: "ref", 4: "alt"}
_FORMAT_FIELD = 8  # the samples follow it
_ALIKE_ON_BOTH_STRANDS = ("AT", "TA", "CG", "GC")  # REF and ALT
_GIVE_GENOTYPES = "Give --known-donors a VCF with a column for each donor, and their genotypes as GT or DS."


def records(path: Path, with_samples: bool = False) -> Iterator[pd.DataFrame]:
    """The records, a piece at a time, as tables of `chrom`, `pos`, `ref` and `alt`.

    `with_samples` adds `format`, and a column for each sample, named by its index.
    """
    with unpacked(path) as (content, file):
        header = _read_header(path.name, content)
        fields: dict[int, str | int] = {**_SITE_FIELDS}
        if with_samples:
            samples = len(header) - _FORMAT_FIELD - 1
            fields |= dict(enumerate(["format", *range(samples)], _FORMAT_FIELD))
        try:
            for piece in pd.read_csv(
                content,
                sep="\t",
                header=None,
                usecols=list(fields),
                dtype=dict.fromkeys(fields, "object") | {1: "int64"},
                na_filter=False,
                quoting=csv.QUOTE_NONE,
                encoding_errors="replace",
                chunksize=PIECE_VALUES // len(fields),
            ):
                if path.is_file():
                    progress.advance(f"Reading {path.name}", file.tell() / path.stat().st_size)
                if not piece[1].between(0, np.iinfo(np.int32).max).all():
                    raise OverflowError  # no BAM file has such a position; it is reported below
                yield piece.rename(columns=fields)
        except pd.errors.EmptyDataError:  # it has no records
            return
        except (ValueError, OverflowError):
            raise damaged(path.name, "a line lacks a position or a field, or has no tabs") from None


def _read_header(name: str, content: io.BufferedIOBase) -> list[str]:
    """The columns' names. `content` is left at the first record."""
    line = content.readline(MAX_LINE_BYTES).removeprefix(b"\xef\xbb\xbf")
    if line.startswith(b"BCF"):
        raise InputError(f"{name} is a BCF file. Make a VCF of it: bcftools view -Oz -o sites.vcf.gz")
    while line.startswith(b"##") or line.isspace():
        line = content.readline(MAX_LINE_BYTES)
    if not line.upper().startswith(b"#CHROM\t"):
        raise InputError(
            f"{name} is not a VCF file: it has no line of columns that starts with #CHROM and a tab. "
            "Check that it is the right file, and whole."
        )
    return line.decode(errors="replace").rstrip().split("\t")


@concerning("--known-donors")
def read_donor_names(path: Path) -> tuple[str, ...]:
    """Only the header is read, so this can refuse a wrong file before any long work."""
    with unpacked(path) as (content, _):
        names = _read_header(path.name, content)[_FORMAT_FIELD + 1 :]
    if not names:
        raise InputError(f"{path.name} lists sites, but no donors. {_GIVE_GENOTYPES}")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(
            f"{path.name} has several columns for {abridged_list(repeated)}. Keep one for each donor."
        )
    return tuple(names)


@concerning("--known-donors")
def read_known_donors(path: Path, genetics: Genetics) -> KnownDonors:
    """The genotypes at the sites that were counted. Each alternative allele gets a site."""
    if not isinstance(genetics, AlleleCounts) or genetics.sites is None:
        raise InputError(
            f"--known-donors is compared with alleles at known sites, which {genetics.source} does not hold. "
            "Give --genetics the BAM file, or allele counts with their VCF."
        )
    names = read_donor_names(path)
    donor_columns = list(range(len(names)))
    site_pieces, dosage_pieces = [], []
    for piece in records(path, with_samples=True):
        wanted = piece[piece["pos"].isin(genetics.sites["pos"])]
        # Records with the same FORMAT and ALT can be parsed together.
        for (format_keys, alts), group in wanted.groupby(["format", "alt"], sort=False):
            for number, allele in enumerate(str(alts).split(","), 1):
                if len(allele) == 1:
                    site_pieces.append(group[SITE_COLUMNS].assign(alt=allele))
                    dosage_pieces.append(_dosages(group[donor_columns], str(format_keys).split(":"), number))
        check_limit(path.name, sum(map(np.size, dosage_pieces)), MAX_GENOTYPES, "genotypes")
    if not site_pieces:
        raise InputError(
            f"{path.name} has none of the sites at which the alleles were counted. "
            "Check that both are of the same genome build."
        )
    sites, dosages = pd.concat(site_pieces, ignore_index=True), np.concatenate(dosage_pieces)
    if np.isnan(dosages).all():
        raise InputError(f"{path.name} has no genotype at any site that was counted. {_GIVE_GENOTYPES}")
    has_reads = (genetics.ref_reads.sum(axis=0) + genetics.alt_reads.sum(axis=0)) > 0
    if not (comparable := _comparable(sites, genetics.sites, has_reads)).any():
        raise InputError(
            f"{path.name} has none of the counted sites with the same contig and alleles. Its contigs are "
            f"{abridged_list(sites['chrom'].unique(), 4)}, and those of {genetics.source} are "
            f"{abridged_list(genetics.sites['chrom'].unique(), 4)}. If these differ, rename them with "
            "bcftools annotate --rename-chrs. Otherwise it is of another genome build, or on the other "
            "strand."
        )
    return KnownDonors(path.name, names, sites[comparable].reset_index(drop=True), dosages[comparable].T)


def _comparable(
    sites: pd.DataFrame, counted: pd.DataFrame, has_reads: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Which of the donors' sites were counted, with the same two alleles, and have reads of them.

    An array's VCF may give some sites on the other strand. Most of those give themselves away by their
    alleles, T/C for A/G. But A/T reads T/A there, and would turn each genotype into its opposite. So if
    alleles disagree at all often, the sites of that kind are left out too.
    """
    keys, counted_keys = site_keys(sites)[0].to_numpy(), site_keys(counted)[0].to_numpy()
    agrees = np.isin(keys, counted_keys[has_reads])
    shared_positions = np.intersect1d(keys >> ALLELE_BITS, counted_keys >> ALLELE_BITS)
    if agrees.sum() < LEAST_AGREEING_SHARE * len(shared_positions):
        agrees &= ~np.isin((sites["ref"] + sites["alt"]).str.upper(), _ALIKE_ON_BOTH_STRANDS)
    return agrees


def _dosages(samples: pd.DataFrame, keys: list[str], allele: int) -> NDArray[np.float32]:
    """(sites, donors) copies of the `allele`th ALT: from the called genotype GT, or else the imputed DS."""
    key = next((key for key in ("GT", "DS") if key in keys), None)
    if key is None:
        return np.full(samples.shape, np.nan, np.float32)
    field = keys.index(key)
    copies = _called_copies if key == "GT" else _imputed_copies
    # A sample may leave its last fields out, so empty ones are added.
    values = [copies((text + ":" * field).split(":")[field], allele) for text in samples.to_numpy().ravel()]
    return np.array(values, np.float32).reshape(samples.shape)


@cache
def _called_copies(genotype: str, allele: int) -> float:
    """From a GT such as `0/1`; unknown if a third allele takes part.

    A man's one X chromosome gives reads like two that are alike, so a lone `1` counts as two copies.
    """
    alleles = re.split("[/|]", genotype.lstrip("/|"))
    if not set(alleles) <= {"0", str(allele)}:
        return np.nan
    return 2 * alleles.count(str(allele)) / len(alleles)


def _imputed_copies(dosages: str, allele: int) -> float:
    """From a DS, which has a number for each alternative allele."""
    try:
        return min(max(float(dosages.split(",")[allele - 1]), 0), 2)
    except (ValueError, IndexError):
        return np.nan
