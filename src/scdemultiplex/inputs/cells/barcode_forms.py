"""A barcode's form: its spelling, with a star for what is the cell's own. The rest may mark a pool.

L1_AAACCTGAGAAACCAT-1 has the form L1_*-1, and BD's cell number 716673_2 has the form *_2.
"""

import re

import numpy as np
import pandas as pd

from scdemultiplex.inputs.barcodes import SEQUENCE, common_marks
from scdemultiplex.inputs.matrix import Indexes, Strings

SEPARATORS = "-_.:#| "
_SHORT_SEQUENCE = re.compile(r"[ACGTN]{6,}")  # as in inDrop and split-pool methods
_SEPARATOR = re.compile(f"([{SEPARATORS}])")
_PLATE_INDEX = re.compile(r"\d{2,3}|[A-P]\d\d|s\d+")  # a round's well or a sublibrary, as in 01_23_45__s2
_FEW_POOLS = 16  # more groups than this must each be large enough for a pool, or they may be a plate's wells
_LEAST_POOL = 100
_LEAST_SEQUENCES = 0.25  # of the names; fewer may be letters that spell one by chance
_MOST_GAPS = 4  # pools that each number their cells from 1 use at least one in so many of the possible names


def most_pools(cells: int) -> float:
    """How many groups of these cells can be taken for pools."""
    return max(_FEW_POOLS, cells / _LEAST_POOL)


def forms_of(barcodes: Strings) -> tuple[Indexes, list[str]]:
    """Each barcode's form, and the forms. Among sequences, a name without one goes with the first."""
    if marks := common_marks(barcodes.tolist()):
        return np.zeros(len(barcodes), np.intp), ["*".join(marks)]
    lines = "\n".join(barcodes.tolist())
    for sequence in (SEQUENCE, _SHORT_SEQUENCE):
        starred = np.array(sequence.sub("*", lines).split("\n"), object)
        if (starred != barcodes).mean() >= _LEAST_SEQUENCES:
            break
    else:
        starred = _numbered_forms(barcodes)
    codes, forms = pd.factorize(starred, sort=True)
    kept = np.array(["*" in form for form in forms])
    return np.where(kept, np.cumsum(kept) - 1, 0)[codes], list(forms[kept])


def _numbered_forms(names: Strings) -> Strings:
    """Without a sequence, a cell's own fields are known by their many values."""
    split = [_SEPARATOR.split(name) for name in names]
    widths = np.array([len(fields) for fields in split])
    forms = np.empty(len(names), object)
    for width in np.unique(widths):
        rows = np.flatnonzero(widths == width)
        fields = np.array([split[row] for row in rows], object)
        fields[:, _own_fields(fields)] = "*"
        forms[rows] = list(map("".join, fields.tolist()))
    return forms


def _own_fields(fields: Strings) -> list[int]:
    """Of names by fields, the one that numbers the cells, or the several indexes of a split-pool method."""
    values = [pd.unique(column) for column in fields.T]
    sizes = [len(each) for each in values]
    widest = max(range(len(sizes)), key=lambda i: (sizes[i], len(values[i][0])))
    marks = len(set(map(tuple, np.delete(fields, widest, axis=1).tolist())))
    if marks <= most_pools(len(fields)) and (
        2 * sizes[widest] >= len(fields) or sizes[widest] * marks <= _MOST_GAPS * len(fields)
    ):
        return [widest]
    many = [i for i, size in enumerate(sizes) if i == widest or size > _FEW_POOLS]
    return [*many, *(i for i, each in enumerate(values) if all(map(_PLATE_INDEX.fullmatch, each)))]
