"""Cell barcodes: recognise them, and match two spellings of them."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.matrix import Indexes, Mask, Matrix, Strings
from scdemultiplex.inputs.packed_barcodes import PackedBarcodes

SEQUENCE = re.compile(r"[ACGTN]{12,}")  # Drop-seq's are the shortest that come in one piece
# 10x barcodes have 16 bases, and the sequences in hashtags' names at most 15.
_BARCODE = re.compile(r"[ACGTN]{16}|^[ACGTN]{12,}(-\d+)?$")
# A line's sequence and the number after it; a name without a sequence only loses a final -1.
_PARTS = re.compile(r"^(?:.*?([ACGTN]{12,})(?:[-._](\d+))?.*|(.*?)(?:[-.]1)?)$", re.MULTILINE)
_BASES_8_AND_9 = re.compile(r"(?<![ACGT])([ACGT]{7})([ACGT]{2})(?=[ACGT]{7})")
_COMPLEMENT = str.maketrans("ACGT", "TGCA")
_NAMES_AT_ONCE = 100_000
_PIECE = re.compile(r"[ACGTN]{6,}")  # inDrop and split-pool barcodes come in several such pieces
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
    ascending = (barcodes[:-1] < barcodes[1:]).all()  # as in Cell Ranger's matrices, and far quicker to test
    if not ascending and len(set(listed)) < len(listed):
        repeats = barcodes[pd.Index(barcodes, dtype=object).duplicated()]
        raise InputError(
            f"{name} has {len(repeats):,} repeated barcode(s), such as '{shorten(repeats[0])}'. "
            "Each cell needs a barcode of its own; if pools were joined, run each by itself."
        )


def match_barcodes(wanted: Strings, present: Strings) -> Indexes:
    """Each wanted barcode's index in `present`, or -1. Spellings may differ in prefix and suffix."""
    exact, _ = _look_up(wanted, present)
    if 2 * (exact >= 0).sum() > min(len(wanted), len(present)) or not len(wanted) or not len(present):
        return exact
    (ours, our_wells), (theirs, their_wells) = _split(wanted), _split(present)
    several = len(set(our_wells)) > 1, len(set(their_wells)) > 1
    if any(several) and our_wells[0] and their_wells[0]:
        ours, theirs = ours + "-" + our_wells, theirs + "-" + their_wells
    elif several[0]:
        return exact  # sequences recur across wells, and `present` does not say which well it is
    found, fitting = _look_up(ours, theirs)
    hits = found[found >= 0]
    one_to_one = len(np.unique(hits)) == len(hits) == fitting
    return found if one_to_one and len(hits) >= (exact >= 0).sum() else exact


def rows_in_matrix(wanted: Strings, matrix: Matrix) -> Indexes:
    """The same for a matrix's barcodes, which are decoded only if most are not found as they are spelled."""
    if (
        isinstance(matrix.stored, PackedBarcodes)
        and ((exact := matrix.stored.find(wanted)) >= 0).mean() > 0.5
    ):
        return exact
    return match_barcodes(wanted, matrix.barcodes)


def _look_up(wanted: Strings, present: Strings) -> tuple[Indexes, int]:
    """Exact matches, and how many of `present` are wanted. It may be millions long, so is not indexed."""
    codes, distinct = pd.factorize(wanted)
    hits = pd.Index(distinct, dtype=object).get_indexer(pd.Index(present, dtype=object))
    rows = np.flatnonzero(hits >= 0)
    found = np.full(len(distinct), -1, np.intp)
    found[hits[rows]] = rows
    return found[codes], len(rows)


def _split(barcodes: Strings) -> tuple[Strings, Strings]:
    """Each barcode's sequence, and its numeric suffix or nothing."""
    sequences, numbers = np.empty(len(barcodes), object), np.empty(len(barcodes), object)
    for start in range(0, len(barcodes), _NAMES_AT_ONCE):
        block = slice(start, start + _NAMES_AT_ONCE)
        sequences[block], numbers[block] = _split_block(barcodes[block].tolist())
    return sequences, numbers


def common_marks(names: list[str]) -> tuple[str, str] | None:
    """What stands before and after the sequence or number, if that is the same in all, as it is as a rule."""
    if not (own := SEQUENCE.search(names[0]) or re.search(r"\d+$", names[0])):
        return None
    before, after = names[0][: own.start()], names[0][own.end() :]
    line = re.escape(before) + (r"\d++" if own[0].isdigit() else "[ACGTN]{12,}+") + re.escape(after)
    return (before, after) if re.fullmatch(f"{line}(?:\n{line})*+", "\n".join(names)) else None


def _split_block(names: list[str]) -> tuple[list[str], list[str] | str]:
    if (first := _PARTS.match(names[0])) and first[1] and (marks := common_marks(names)):
        sequence = slice(len(marks[0]), -len(marks[1]) or None)
        return [name[sequence] for name in names], first[2] or ""
    parts = _PARTS.findall("\n".join(name.replace("\n", " ") for name in names))
    return [sequence or whole for sequence, _, whole in parts], [number for _, number, _ in parts]


def suffixes(barcodes: Strings) -> set[str]:
    return set(_split(barcodes)[1])


def translate(barcodes: Strings) -> Strings:
    """The other barcode of each 3' v3 bead, which TotalSeq-B and CellPlex libraries carry."""
    swapped = _BASES_8_AND_9.sub(lambda m: m[1] + m[2].translate(_COMPLEMENT), "\n".join(barcodes))
    return np.array(swapped.split("\n"), object)


def reverse_complement(barcodes: Strings) -> Strings:
    """An ATAC barcode is an index read, which some sequencers read from the other strand."""
    return np.array([sequence[::-1].translate(_COMPLEMENT) for sequence in _split(barcodes)[0]], object)


def forms_of(barcodes: Strings, star_names: Callable[[Strings], Strings]) -> tuple[Indexes, list[str]]:
    """Each barcode's index among the distinct forms, and those forms.

    A form is a barcode with a star in place of what is the cell's own: L1_AAACCTGAGAAACCAT-1 has the form
    L1_*-1. What is left are marks, which may tell wells apart. `star_names` gives each name's form where
    the cells are not named by sequence. Among sequences, a name without one gets the first form.
    """
    lines = "\n".join(barcodes.tolist())
    # As a rule all barcodes have the form of the first, which one pass over the text confirms.
    for own in (r"[ACGTN]{12,}+", r"^\d++$"):
        if len(marks := re.split(own, barcodes[0])) == 2:
            line = own.strip("^$").join(map(re.escape, marks))
            if re.fullmatch(f"{line}(?:\n{line})*+", lines):
                return np.zeros(len(barcodes), np.intp), ["*".join(marks)]
    for sequence in (SEQUENCE, _PIECE):
        starred = np.array(sequence.sub("*", lines).split("\n"), object)
        if (starred != barcodes).mean() >= _LEAST_SEQUENCES:
            break
    else:
        starred = star_names(barcodes)
    form_of, forms = pd.factorize(starred, sort=True)
    has_star = np.array(["*" in form for form in forms])
    return np.where(has_star, np.cumsum(has_star) - 1, 0)[form_of], list(forms[has_star])
