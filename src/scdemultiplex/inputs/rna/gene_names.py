"""The mitochondrial genes and the sex genes of humans and mice, by name or Ensembl id."""

import re
from enum import IntEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class GeneRole(IntEnum):
    """The sex genes come last, so a role above MITOCHONDRIAL is one of them."""

    OTHER = 0
    MITOCHONDRIAL = 1
    Y = 2
    XIST = 3


def _human(*numbers: int) -> list[str]:
    """The Ensembl ids with these numbers."""
    return [f"ENSG{number:011d}" for number in numbers]


def _mouse(*numbers: int) -> list[str]:
    return [f"ENSMUSG{number:011d}" for number in numbers]


# The Y genes that most tissues express. Humans lack the last, and mice the first two.
_Y_NAMES = ("RPS4Y1", "EIF1AY", "DDX3Y", "KDM5D", "UTY", "EIF2S3Y")
_Y_IDS = _human(129824, 198692, 67048, 12817, 183878) + _mouse(69045, 56673, 68457, 69049)
_XIST_IDS = _human(229807) + _mouse(86503)
# The 13 genes for proteins and the two ribosomal RNAs. A mouse's are numbered in a row, but for one.
_MITOCHONDRIAL_IDS = (
    _human(198888, 198763, 198804, 198712, 228253, 198899, 198938, 198840, 212907, 198886, 198786, 198695)
    + _human(198727, 211459, 210082)
    + _mouse(*range(64336, 64373), 65947)
)
_ROLES = (
    dict.fromkeys([*_Y_NAMES, *_Y_IDS], GeneRole.Y)
    | dict.fromkeys(["XIST", *_XIST_IDS], GeneRole.XIST)
    | dict.fromkeys(_MITOCHONDRIAL_IDS, GeneRole.MITOCHONDRIAL)
)
# A reference of two species puts the genome first, as in GRCh38_XIST or mm10___Xist. Seurat makes dashes of
# the underscores, and R dots of the dashes. An id may end in its version, and be joined to the gene's name.
_GENOME = r"(?:(?:GRC[HM]|HG|MM)\d+[\w.]*?[-_.]+|[^_\n]*_+)?"
_ENDING = r"(?:\.\d+)?(?:(?:[_|: ]|[-.]ENS).*)?"
_KNOWN = re.compile(
    rf"^{_GENOME}(?:(XIST|{'|'.join(_Y_NAMES)}|ENS(?:MUS)?G\d{{11}}){_ENDING}|(MT[-.:])[A-Z].*)$"
)
# A mouse's gene is known by its genome's prefix or its id. Its sex genes are also known by their lower case.
_MOUSE = re.compile(r"^(?i:mm\d|GRCm|mouse)|ENSMUS|Xist|Ddx3y|Kdm5d|Uty|Eif2s3y")
_PEAK = re.compile(r"[\w.]+[-:_]\d+[-_]\d{3,}")  # of ATAC, as chr1:9772-10660
_OTHER_SPECIES = re.compile(r"ENS(?!MUS)[A-Z]{3}G\d{11}")


def gene_roles(features: pd.DataFrame) -> NDArray[np.uint8]:
    """Each feature's `GeneRole`. Another species may use a Y gene's name for a gene that both sexes have."""
    names, ids = features["name"].tolist(), features["id"].tolist()
    roles = np.maximum(list(map(_role, names)), list(map(_role, ids))).astype(np.uint8)
    for gene in np.flatnonzero(roles > GeneRole.MITOCHONDRIAL):
        if _OTHER_SPECIES.search(ids[gene]):
            roles[gene] = GeneRole.OTHER
    return roles


def host_genes(features: pd.DataFrame, roles: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """The mouse's genes in a reference of both species, as for a xenograft. Other references have none."""
    texts = features["name"] + " " + features["id"]
    # Searching all the names is slow. The sex genes alone show whether there are two species.
    if texts[roles > GeneRole.MITOCHONDRIAL].str.contains(_MOUSE).nunique() < 2:
        return np.zeros_like(roles, bool)
    return texts.str.contains(_MOUSE).to_numpy(bool)


def look_like_genes(features: pd.DataFrame, plainly_many: bool) -> bool:
    """Whether features of no stated type are genes. A panel of a few hundred may be of proteins."""
    if all(map(_PEAK.fullmatch, features["name"].head())):
        return False
    return plainly_many or bool(gene_roles(features).any())


def _role(text: str) -> int:
    """The role of one name or id. The pattern's first group is a sex gene or an id, and its second is MT-."""
    if not (match := _KNOWN.match(text.upper())):
        return GeneRole.OTHER
    return GeneRole.MITOCHONDRIAL if match[2] else _ROLES.get(match[1], GeneRole.OTHER)
