"""What the names of features and columns say about them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.inputs.name_matching import loose, without_suffix

# Against a name as typed.
_HASHTAG = re.compile(
    r"hash|(?<![a-z])(hto|cmo|lmo)|hto(?![a-z])|multi.?seq|sample.?tag|cell.?plex"
    r"|^(bar|ms|multi)[-_. ]?\d+$|^ht[-_. ]?[01]?\d$",
    re.IGNORECASE,
)
_PLAINLY_HASHTAG = re.compile(r"hashtag|hto[-_. ]?\d", re.IGNORECASE)
_PROTEIN = re.compile(
    r"(?<![a-z])(cd[-_.]?\d|hla|ig[adegm](?![a-z])|tcr|c?x?c?cr\d|ly[-_]?6|pd[-_]?l?[12](?!\d)|klrg1|tigit"
    r"|ctla|epcam|nk1\.?1|ter[-_]?119|siglec|mhc|f4[-_/.]80|b220|ptprc|itg[ab]|ncam|ms4a|fcgr|il[-_]?\d+r"
    r"|b2m|adt(?![a-z]))|isotype|protein|igg\d?[abc]?(?![a-z])",
    re.IGNORECASE,
)
_GENE = re.compile(r"ENS[A-Z]*G\d{6}.*|(?i:mt-(co|nd|atp|cyb)\w*|rp[ls]\d+\w?|actb|gapdh|malat1)")
_LMO_GENE = re.compile(r"lmod?[1-7](?!\d).*", re.IGNORECASE)
_SHORT_NAME = re.compile(r"bar|ms|ht(?!o)|lmo", re.IGNORECASE)  # some genome has a series of each

# Against a loose name.
# BioLegend's numbers for its hashtags, but only alone: A0301 with a peptide is an HLA allele.
_CATALOGUE = re.compile(r"(totalseq|ts)?[abc]0(25[1-9]|26[0-5]|30[1-9]|31[0-5]|45[1-9]|46[0-5])")
# What counters, Seurat and scanpy put beside the tags.
_BOOKKEEPING = re.compile(
    r"unmapped|nomatch|ambiguous|badstruct|unnamed\d+|row|index|(seurat)?clusters?|leiden|louvain"
    r"|(grand|row)?(total|sum)s?|counts?|umis?|reads|depth|n(count|feature)\w+|ngenesbycounts"
    r"|(log1p|log10|pct|percent)(total|ngenes|counts|mt|mito|ribo|umi)\w*|totalcounts\w+"
    r"|\w*snnres\d+|hashid|\w+(maxid|secondid|margin|classification|classificationglobal)"
    r"|well|replicate|libsize|librarysize|sizefactors?|(umap|tsne)\d"
    r"|mostlikelyhypothesis|clusterfeature|\w+hypothesisprobability|doubletscore"
)
# A statistic of something counted, in any order of words: hto_total_umi, nUMI, genes_detected.
_THING = r"hto|hash|tag|cmo|adt|rna|gene|feature"
_UNIT = r"umi|read|count|cluster"
_STATISTIC = r"total|sum|max|mean|second|detected|mapped|unmapped|depth|id"
_SUMMARY = re.compile(
    rf"(?=.*({_THING}|{_UNIT}))(n|num|number|(?=.*({_STATISTIC}|{_UNIT})))"
    rf"(({_THING}|{_UNIT}|{_STATISTIC})s?)+"
)
_OF_THE_CELL = re.compile(
    r"rna|gene|feature|count|umi|read|depth|size|mito|ribo|^(pct|percent|log1)"
    r"|unmapped|nomatch|ambiguous|badstruct"
)
_POOLS = re.compile(
    r"(scvi|seq|sequencing|10x)?(batch|library|lib|pool|lane|capture|cartridge|channel|run|gemwell|gemgroup)"
    r"(id|name|key|no|number)?|origident"
)
_MAYBE_POOLS = re.compile(
    r"(\w*(batch|library|pool|lane|capture)|sample|dataset|experiment|well|reaction|replicate|source|file)"
    r"(id|name)?"
)


def each(test: Callable[[str], bool], names: Iterable[str]) -> NDArray[np.bool_]:
    return np.fromiter(map(test, names), bool)


def is_hashtag(name: str) -> bool:
    return bool(_HASHTAG.search(without_suffix(name)) or _CATALOGUE.fullmatch(loose(without_suffix(name))))


def hashtags_among_genes(names: Sequence[str], in_genome: bool = False) -> list[bool]:
    """Which names are hashtags', where LMO2, BAR1 and HASH1 may be genes.

    A name that is not plainly a hashtag's counts only as one of a series, such as HTO_1, HTO-A and HTO_liver.
    In a whole genome, even a series of short names does not.
    """
    genes = _SHORT_NAME if in_genome else _LMO_GENE
    words = {
        name: re.sub(r"\d", "", hit[0])
        for name in names
        if (hit := _HASHTAG.search(name)) and not genes.match(name)
    }
    series = Counter(words.values())
    sure = {name for name, word in words.items() if series[word] > 1 or _PLAINLY_HASHTAG.search(name)}
    return [name in sure for name in names]


def mentions_tags(name: str) -> bool:
    """Whether a name that reads as a statistic, such as Second_tag or HTO_max, could be a hashtag's too."""
    return bool(re.search("tag|hto|hash|cmo", loose(name)))


def is_gene(name: str) -> bool:
    return bool(_GENE.fullmatch(name))


def is_protein_or_gene(name: str) -> bool:
    return bool(_PROTEIN.search(without_suffix(name))) or is_gene(name)


def is_bookkeeping(name: str) -> bool:
    """Totals, unmapped reads, clusters and the like, and a column with no name."""
    key = loose(name)[:100]
    return any(words.fullmatch(key) for words in (_BOOKKEEPING, _SUMMARY, _POOLS)) if key else not name


def may_mark_cell_type(name: str) -> bool:
    """Whether a feature measures something of the cell itself, or is what a counter could not place."""
    return is_protein_or_gene(name) or bool(_OF_THE_CELL.search(loose(name)))


def names_pools(header: str) -> bool:
    """Whether a column beside the counts says which pool or capture each cell is from."""
    return bool(_POOLS.fullmatch(loose(header.rpartition(":")[2])))  # MuData puts the modality first


def may_name_pools(header: str) -> bool:
    """The same, or by a word that labs use for pools and for other things."""
    return names_pools(header) or bool(_MAYBE_POOLS.fullmatch(loose(header.rpartition(":")[2])))


def series_of(name: str) -> str:
    """What the names of one series share: HTO_1 and HTO_12 give the same."""
    return re.sub(r"\d+", "#", loose(without_suffix(name)))


def main_series(names: Sequence[str]) -> list[bool]:
    """Which names are in a numbered series, if most are; else none."""
    keys = [series_of(name) for name in names]
    sizes = Counter(keys)
    numbered = [sizes[key] > 1 for key in keys]
    return numbered if 2 * sum(numbered) > len(names) else [False] * len(names)
