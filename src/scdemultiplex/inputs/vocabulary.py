"""What features' names say about them."""

import re

from scdemultiplex.inputs.names import loose, without_sequence

# Against a name as typed.
_HASHTAG = re.compile(
    r"hash|(?<![a-z])(hto|cmo|lmo)|hto(?![a-z])|multi.?seq|sample.?tag|cell.?plex|^(bar|ms)[-_. ]?\d+$"
    r"|(?<![a-z\d])[abc]0(25[1-9]|26[0-5]|30[1-9]|31[0-5])(?!\d)",  # BioLegend's numbers for its hashtags
    re.IGNORECASE,
)
_PROTEIN = re.compile(
    r"(?<![a-z])(cd[-_.]?\d|hla|ig[adegm](?![a-z])|tcr|c?x?c?cr\d|ly[-_]?6|pd[-_]?l?[12](?!\d)|klrg1|tigit"
    r"|ctla|epcam|nk1\.?1|ter[-_]?119|siglec|mhc|f4[-_/.]80|b220)|isotype|(?<![a-z])adt(?![a-z])|protein|igg\d?[abc]?(?![a-z])",
    re.IGNORECASE,
)
_GENE = re.compile(r"ENS[A-Z]*G\d{6}.*|(?i:mt-(co|nd|atp|cyb)\w*|rp[ls]\d+\w?|actb|gapdh|malat1|b2m)")
# Against a loose name: what counters, Seurat and scanpy put beside the tags.
_BOOKKEEPING = re.compile(
    r"|unmapped|nomatch|ambiguous|badstruct|unnamed\d+|row|index|(seurat)?clusters?|leiden|louvain"
    r"|(grand|row)?(totals?|sums?)(reads|counts?|umis?|hto|tags?)?|(umi|read|hto|tag|count)s?(total|sum|counts?)"
    r"|n(umis?|reads|genes?|counts?|features?)(total|rna|hto|adt|sct|cmo|bycounts)?|ncount\w+|nfeature\w+"
    r"|umis?|reads|(log1p|log10|pct|percent)(total|ngenes|counts|mt|mito|ribo|umi)\w*|totalcounts\w+"
    r"|\w*snnres\d+|origident|hashid|\w+(maxid|secondid|margin|classification|classificationglobal)"
    r"|batch|lane|well|replicate|libsize|librarysize|sizefactors?|(umap|tsne)\d"
    r"|mostlikelyhypothesis|clusterfeature|\w+hypothesisprobability|doubletscore"
)


def is_hashtag(name: str) -> bool:
    return bool(_HASHTAG.search(without_sequence(name)))


def is_protein_or_gene(name: str) -> bool:
    return bool(_PROTEIN.search(without_sequence(name)) or _GENE.fullmatch(name))


def is_bookkeeping(name: str) -> bool:
    """Totals, unmapped reads, clusters and the like, and a column with no name."""
    key = loose(name)
    return bool(_BOOKKEEPING.fullmatch(key[:100])) and (bool(key) or not name)


def stem(name: str) -> str:
    """What the names of one series share: HTO_1 and HTO_12 give the same."""
    return re.sub(r"\d+", "#", without_sequence(name))
