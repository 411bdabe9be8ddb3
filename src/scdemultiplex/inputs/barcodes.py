"""Cell barcodes: recognise them, check them, and take them apart. `cells/matching.py` matches them."""

import re
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.matrix import Indexes, Mask, Strings

SEQUENCE = re.compile(r"[ACGTN]{12,}")  # Drop-seq's are the shortest that come in one piece
# 10x barcodes have 16 bases, and the sequences in hashtags' names at most 15.
_BARCODE = re.compile(r"[ACGTN]{16}|^[ACGTN]{12,}(-\d+)?$")
_BASES_8_AND_9 = re.compile(r"(?<![ACGT])([ACGT]{7})([ACGT]{2})(?=[ACGT]{7})")
COMPLEMENT = str.maketrans("ACGT", "TGCA")
_PIECE = re.compile(r"[ACGTN]{6,}")  # inDrop and split-pool barcodes come in several such pieces
_PLAIN_NUMBER = r"[a-z]*+\d++"  # such as 716673 or cell17, which has no mark
_LEAST_SEQUENCES = 0.25  # of the names; fewer may be letters that spell a sequence by chance


def look_like_barcodes(names: Sequence[str] | Strings) -> bool:
    """Whether most of the first names hold a barcode's sequence."""
    first = names[:20]
    return 2 * sum(bool(_BARCODE.search(name)) for name in first) > len(first)


def hold_sequences(names: Strings) -> Mask:
    return np.fromiter(map(bool, map(_BARCODE.search, names)), bool, len(names))


def check_barcodes(barcodes: Strings, name: str) -> None:
    """Refuse barcodes that could not stand one to a line, each for one cell."""
    listed = barcodes.tolist()
    joined = "".join(listed)
    if not all(listed):
        raise InputError(
            f"{name} has no barcode for its cell number {listed.index('') + 1:,}. "
            "Give each cell its barcode, and remove any row that is no cell, such as one of units."
        )
    if "\n" in joined or "\r" in joined:
        raise InputError(f"{name} has a barcode that spans lines. Check its quotes.")
    # Cell Ranger sorts its barcodes, which is far quicker to confirm than that they are distinct.
    ascending = all(map(str.__lt__, listed, islice(listed, 1, None)))
    if not ascending and len(set(listed)) < len(listed):
        repeats = barcodes[pd.Index(barcodes, dtype=object).duplicated()]
        raise InputError(
            f"{name} has {len(repeats):,} repeated barcode(s), such as '{shorten(repeats[0])}'. "
            "Each cell needs a barcode of its own; if pools were joined, run each by itself."
        )


def translate(barcodes: Strings) -> Strings:
    """The other barcode of each 3' v3 bead, which TotalSeq-B and CellPlex libraries carry.

    It has the complement of bases 8 and 9, so translating twice gives the first barcode again.
    """
    lines = "\n".join(barcodes)  # one pass over a long text is far quicker than one for each barcode
    translated = _BASES_8_AND_9.sub(lambda bases: bases[1] + bases[2].translate(COMPLEMENT), lines)
    return np.array(translated.split("\n"), object)


def forms_of(barcodes: Strings, star_names: Callable[[Strings], Strings]) -> tuple[Indexes, list[str]]:
    """Each barcode's index among the distinct forms, and those forms.

    A form is a barcode with a star in place of what is the cell's own: L1_AAACCTGAGAAACCAT-1 has the form
    L1_*-1. What is left are marks, which may tell wells apart. `star_names` gives each name's form where
    the cells are not named by sequence. Among sequences, a name without one gets the first form.
    """
    lines = "\n".join(barcodes.tolist())
    # As a rule all barcodes have the form of the first, which one quick pass over the text confirms.
    marks = SEQUENCE.split(barcodes[0])
    if len(marks) > 1:
        first_form, like_first = "*".join(marks), "[ACGTN]{12,}+".join(map(re.escape, marks))
    else:
        first_form, like_first = "*", _PLAIN_NUMBER
    if re.fullmatch(f"{like_first}(?:\n{like_first})*+", lines):
        return np.zeros(len(barcodes), np.intp), [first_form]

    starred = np.array(SEQUENCE.sub("*", lines).split("\n"), object)
    if 2 * len(set(starred)) > len(barcodes):  # part of each cell's own is left, so it may be in pieces
        starred = np.array(_PIECE.sub("*", lines).split("\n"), object)
    if (starred != barcodes).mean() < _LEAST_SEQUENCES:
        starred = star_names(barcodes)
    form_of, forms = pd.factorize(starred, sort=True)
    # A stray name with no sequence has no star, and is no form. The others are numbered anew without it.
    has_star = np.array(["*" in form for form in forms])
    new_index = np.where(has_star, np.cumsum(has_star) - 1, 0)
    return new_index[form_of], list(forms[has_star])


def own_parts(barcodes: Strings, form_of: Indexes, forms: list[str]) -> Strings:
    """Each barcode without the marks of its form. A sequence in pieces also loses what joins them."""
    # From the end of the prefix to the start of the suffix. That is counted from the end, as the sequences'
    # lengths may vary.
    spans = [slice(form.index("*"), -len(form.rpartition("*")[2]) or None) for form in forms]
    parts = [barcode[spans[form]] for barcode, form in zip(barcodes.tolist(), form_of.tolist(), strict=True)]
    if forms[0].count("*") > 1:
        parts = re.sub(r"[^A-Z\d\n]", "", "\n".join(parts)).split("\n")
    return np.array(parts, object)
