"""`--known-donors`: each donor's genotype, from a VCF."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.genetics import AlleleCounts, Genetics, KnownDonors
from scdemultiplex.core.genotypes import SITE_COLUMNS
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs.genetics import vcf
from scdemultiplex.inputs.limits import check_limit

MAX_GENOTYPES = 200_000_000  # donors x counted sites
_GIVE_GENOTYPES = "Give --known-donors a VCF with a column for each donor, and their genotypes as GT or DS."


def donor_names(path: Path) -> tuple[str, ...]:
    """Only the header is read, so this refuses a wrong file before any long work."""
    names = vcf.sample_names(path)
    if not names:
        raise InputError(f"{path.name} lists sites, but no donors. {_GIVE_GENOTYPES}")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(
            f"{path.name} has several columns for {abridged_list(repeated)}. Keep one for each donor."
        )
    return tuple(names)


def read_known_donors(path: Path, genetics: Genetics) -> KnownDonors:
    """The genotypes at the positions that were counted. Each alternative allele gets a site."""
    if not isinstance(genetics, AlleleCounts) or genetics.sites is None:
        raise InputError(
            f"--known-donors is compared with alleles at known sites, which {genetics.source} does not hold. "
            "Give --genetics the BAM file, or allele counts with their VCF."
        )
    names = donor_names(path)
    sites, dosages = [], []
    for piece in vcf.records(path, with_samples=True):
        wanted = piece[piece["pos"].isin(genetics.sites["pos"])]
        for _, alike in wanted.groupby(["format", "alt"], sort=False):
            keys, alleles = alike["format"].iloc[0].split(":"), alike["alt"].iloc[0].split(",")
            for number, allele in enumerate(alleles, 1):
                if len(allele) == 1:
                    sites.append(alike[SITE_COLUMNS].assign(alt=allele))
                    dosages.append(_dosages(alike[list(range(len(names)))], keys, number))
        check_limit(path.name, sum(block.size for block in dosages), MAX_GENOTYPES, "genotypes")
    if not sites:
        raise InputError(
            f"{path.name} has none of the sites at which the alleles were counted. "
            "Check that both are of the same genome build."
        )
    table, values = pd.concat(sites), np.concatenate(dosages)
    if np.isnan(values).all():
        raise InputError(f"{path.name} has no genotype at any site that was counted. {_GIVE_GENOTYPES}")
    order = np.argsort(table.index, kind="stable")
    return KnownDonors(path.name, names, table.iloc[order].reset_index(drop=True), values[order].T)


def _dosages(samples: pd.DataFrame, keys: list[str], allele: int) -> NDArray[np.float32]:
    """(sites, donors) copies of an alternative allele: from GT or, where it was imputed without, DS."""
    key = next((key for key in ("GT", "DS") if key in keys), None)
    if key is None:
        return np.full(samples.shape, np.nan, np.float32)
    field, copies = keys.index(key), _called_copies if key == "GT" else _imputed_copies
    values = [copies((text + ":" * field).split(":")[field], allele) for text in samples.to_numpy().ravel()]
    return np.array(values, np.float32).reshape(samples.shape)


@cache
def _called_copies(genotype: str, allele: int) -> float:
    """Unknown if a third allele takes part. A man's one X chromosome reads like two that are alike."""
    alleles = re.split("[/|]", genotype.lstrip("/|"))
    if not set(alleles) <= {"0", str(allele)}:
        return np.nan
    return 2 * alleles.count(str(allele)) / len(alleles)


def _imputed_copies(dosages: str, allele: int) -> float:
    try:
        return min(max(float(dosages.split(",")[allele - 1]), 0), 2)
    except (ValueError, IndexError):
        return np.nan
