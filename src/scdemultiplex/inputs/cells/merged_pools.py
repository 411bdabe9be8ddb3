"""Pools in one matrix, told apart by what `cellranger aggr`, Seurat or scanpy added to their barcodes."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.cells.barcode_forms import SEPARATORS, forms_of, most_pools
from scdemultiplex.inputs.matrix import Indexes, Strings
from scdemultiplex.inputs.remarks import Remarks

_AGGR_NUMBER = re.compile(r"\*[-.]([1-9]\d{0,3})$")  # R turns the dash into a point
_OWN_MARKS = 10  # with fewer cells a form than this, the marks are the cells' own numbers


@dataclass(frozen=True)
class Groups:
    of_cells: Indexes
    names: list[str]  # empty for a group that has only a number, or is the only one
    basis: str  # what tells them apart, as a plural noun
    numbers: list[int] = field(default_factory=list)  # those that `cellranger aggr` gave, if it did


def pools_of(barcodes: Strings, counts: NDArray[np.int32], source: str, remarks: Remarks) -> Groups:
    codes, forms = forms_of(barcodes)
    if not _by_aggr(forms):
        _check_marked(barcodes, codes, forms, source)
        codes, forms = _without_strays(barcodes, codes, forms, remarks)
    if not _by_aggr(forms) and _are_pools(barcodes, counts, codes, forms, remarks):
        return Groups(codes, _names(forms), "marks on the barcodes")
    ends = _aggr_numbers(forms)
    if not all(ends):
        return Groups(np.zeros(len(barcodes), np.intp), [""], "")
    merged, numbers = pd.factorize(np.array(ends))
    prefixed = len({form.partition("*")[0] for form in forms}) == len(forms) == len(numbers) > 1
    names = _names(forms) if prefixed else [""] * len(numbers)
    return Groups(merged[codes], names, "barcodes' suffixes", numbers.tolist())


def _aggr_numbers(forms: list[str]) -> list[int]:
    """The number that follows each form's sequence and ends it, or 0."""
    return [int(match[1]) if (match := _AGGR_NUMBER.search(form)) else 0 for form in forms]


def _by_aggr(forms: list[str]) -> bool:
    """Whether those numbers are all that it takes to tell the forms apart."""
    return len(forms) == 1 or len(set(_aggr_numbers(forms)) - {0}) == len(forms)


def _check_marked(barcodes: Strings, codes: Indexes, forms: list[str], source: str) -> None:
    """Where pools are joined with no mark, R and anndata number only the few barcodes that repeat."""
    sizes = np.bincount(codes)
    usual = forms[int(sizes.argmax())]
    for ending in ("-1", ".1", "_1"):
        if usual + ending not in forms:
            continue
        numbered = barcodes[codes == forms.index(usual + ending)]
        originals = {barcode.removesuffix(ending) for barcode in numbered}
        if originals <= set(barcodes):
            raise InputError(
                f"{source} seems to join pools without marking their cells: {len(numbered):,} barcode(s) "
                f"repeat with a number added, such as '{shorten(numbered[0])}'. Run each pool by itself, or "
                "join them again with add.cell.ids in Seurat or index_unique in anndata."
            )


def _without_strays(
    barcodes: Strings, codes: Indexes, forms: list[str], remarks: Remarks
) -> tuple[Indexes, list[str]]:
    """A form that only one cell has is a slip in its spelling, and no pool."""
    sizes = np.bincount(codes)
    if sizes.min() > 1 or _OWN_MARKS * len(forms) > len(barcodes):
        return codes, forms
    remarks.warnings.append(
        f"These barcodes are spelled unlike any other: {abridged_list(barcodes[sizes[codes] == 1])}. "
        f"They were called with those of the form {shorten(forms[sizes.argmax()])}. Check their spelling."
    )
    codes, kept = pd.factorize(np.where(sizes[codes] == 1, sizes.argmax(), codes), sort=True)
    return codes, [forms[form] for form in kept]


def _are_pools(
    barcodes: Strings, counts: NDArray[np.int32], codes: Indexes, forms: list[str], remarks: Remarks
) -> bool:
    if _OWN_MARKS * len(forms) > len(barcodes):
        return False
    if len(forms) > most_pools(len(barcodes)):
        remarks.warnings.append(
            f"The barcodes have the forms {abridged_list(forms)}. Each has too few cells for a pool, so they were "
            "fitted together. If they do mark pools that reuse tags, run each by itself with --cells."
        )
        return False
    if _share_droplets(barcodes, counts, codes, forms):
        remarks.notes.append(
            f"The barcodes' forms {abridged_list(forms)} share droplets, so they are one pool."
        )
        return False
    return True


def _share_droplets(barcodes: Strings, counts: NDArray[np.int32], codes: Indexes, forms: list[str]) -> bool:
    """Whether a sequence under two marks has the same counts, as under two species and not two pools."""
    marks = [(form.index("*"), len(form) - form.rindex("*") - 1) for form in forms]  # their lengths
    own = (
        b[marks[code][0] : len(b) - marks[code][1]] for b, code in zip(barcodes, codes.tolist(), strict=True)
    )
    sequences = pd.Series(own, dtype=object)
    rows = np.flatnonzero(sequences.duplicated(keep=False).to_numpy())
    rows = rows[(counts[rows] > 0).sum(axis=1) > 1]  # fewer counts may be the same by chance
    recurring = pd.DataFrame(counts[rows]).assign(sequence=sequences.to_numpy()[rows])
    return bool(2 * recurring.duplicated().sum() > recurring["sequence"].duplicated().sum())


def _names(forms: list[str]) -> list[str]:
    """What the user called each pool: L1 in L1_*-1, and 2 in *-1_2."""
    before = [form.partition("*")[0].strip(SEPARATORS) for form in forms]
    after = [form.rpartition("*")[2] for form in forms]
    if all(re.match(r"[-.]1(?!\d)", end) for end in after):
        after = [end[2:] for end in after]
    after = [end.strip(SEPARATORS) for end in after]
    both = ["_".join(filter(None, pair)) for pair in zip(before, after, strict=True)]
    return next(
        (names for names in (before, after, both) if all(names) and len(set(names)) == len(forms)), forms
    )
