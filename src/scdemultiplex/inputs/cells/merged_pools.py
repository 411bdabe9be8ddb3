"""What tells apart the pools that share a matrix: marks on the barcodes, on-chip lanes, or a column.

Each of the three functions `by_marks`, `by_lanes` and `by_guessed_column` groups the cells in one of these
ways. Where the grouping is in doubt, it asks for `--wells`: pools that reuse tags must never merge unseen.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs import vocabulary
from scdemultiplex.inputs.barcodes import SEQUENCE, forms_of, own_parts
from scdemultiplex.inputs.cells.matching import match_cells
from scdemultiplex.inputs.matrix import Indexes, Mask, Matrix, Strings
from scdemultiplex.inputs.name_matching import loose
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.tables.table import NO_VALUE
from scdemultiplex.inputs.tags.by_counts import leading_tags

_SEPARATORS = "-_.:#| "
_AGGR_NUMBER = re.compile(r"\*[-.]([1-9]\d{0,3})$")  # R turns the dash into a point
_FEW_POOLS = 16  # more groups than this must each be large enough for a pool, or they may be a plate's wells
_LEAST_POOL = 100
_LEAST_MARKED = 10  # fewer cells with one mark are a slip in their spelling, sooner than a pool

_ON_CHIP_BASES = slice(7, 9)
_ON_CHIP_LANES = {"GT": "OB1", "CA": "OB2", "TC": "OB3", "AG": "OB4"}
# A Flex barcode is the bead's 16 bases and then the probe's, of which the kits have so many for each length.
_FLEX = re.compile(r"(?<![ACGTN])[ACGT]{16}([ACGT]{8}|[ACGT]{10})[-.]\d")
_FLEX_PROBES = {8: 16, 10: 384}

_KIND_OF_CELL = re.compile(r"cluster|leiden|louvain|snnres|celltype|^type|phase|class|annot|predict|lineage")
_CLASS_OF_CALL = re.compile(
    r"(doublet|multiplet|singlet|negative|blank)s?|un(assigned|known|determined|clear|named_for_pools)"
    r"|ambiguous|true|false"
)
_LEAST_CARRIERS = 10  # cells of a group that carry a tag, for it to be used there
_LEAST_OF_TOP_SHARE = 0.25  # of the tag's top share in any group, or of the group's top tag; noise is less
_ONE_SAMPLE = 2 / 3  # a group with so much of one tag is a sample, and no pool


class Groups(NamedTuple):
    of_cells: Indexes  # index into `names`
    names: list[str]  # empty for a group that has only a number, or is the only one
    basis: str  # what tells them apart, as a plural noun
    numbers: Sequence[int] = ()  # those that `cellranger aggr` gave, if it did


def one_group(cells: int) -> Groups:
    return Groups(np.zeros(cells, np.intp), [""], "")


def _most_pools(cells: int) -> float:
    return max(_FEW_POOLS, cells / _LEAST_POOL)


def by_marks(barcodes: Strings, counts: NDArray[np.int32], source: str, side: str | None) -> Groups:
    """The groups by what `cellranger aggr`, Seurat or scanpy added to the barcodes.

    `side` is "prefix" or "suffix" if the user said which mark counts.
    """
    of_cells, forms = forms_of(barcodes, _star_numbers)
    if side:  # forms that differ only on the other side become one
        marks = [_prefix(form) + "*" if side == "prefix" else "*" + _suffix(form) for form in forms]
        group_of_form, distinct = pd.factorize(np.array(marks, object))
        of_cells, forms = group_of_form[of_cells], list(distinct)

    numbers = [int(number[1]) if number else 0 for number in map(_AGGR_NUMBER.search, forms)]
    if len(set(numbers) - {0}) == len(forms):  # each form has a number of its own, as from `cellranger aggr`
        has_own_prefix = len(set(map(_prefix, forms))) == len(forms) > 1
        names = _names(forms) if has_own_prefix else [""] * len(forms)
        return Groups(of_cells, names, "barcodes' suffixes", numbers)
    if len(forms) == 1 or (not side and _are_one_pool(barcodes, counts, of_cells, forms, source)):
        return one_group(len(barcodes))
    return Groups(of_cells, _names(forms), "marks on the barcodes")


def _prefix(form: str) -> str:
    return form.partition("*")[0]


def _suffix(form: str) -> str:
    return form.rpartition("*")[2]


def _are_one_pool(
    barcodes: Strings, counts: NDArray[np.int32], of_cells: Indexes, forms: list[str], source: str
) -> bool:
    """Whether barcodes of several forms are the droplets of one pool. If that is unclear, ask."""
    sizes = np.bincount(of_cells)
    for ending in ("-1", ".1", "_1"):
        # Where pools are joined with no mark, R and anndata number only the few barcodes that repeat.
        is_numbered_form = np.array(forms) == forms[sizes.argmax()] + ending
        numbered = barcodes[is_numbered_form[of_cells]]
        if len(numbered) and {barcode.removesuffix(ending) for barcode in numbered} <= set(barcodes):
            raise InputError(
                f"{source} seems to join pools without marking their cells: {len(numbered):,} barcode(s) "
                f"repeat with a number added, such as '{shorten(numbered[0])}'. If a column tells them "
                "apart, name it with --wells. Or join them again, with add.cell.ids in Seurat or "
                "index_unique in anndata."
            )
    if sizes.min() < _LEAST_MARKED or len(forms) > _most_pools(len(barcodes)):
        raise InputError(
            f"The barcodes of {source} have the forms {abridged_list(forms)}, but some have too few cells "
            f"for a pool, such as that of '{shorten(barcodes[sizes[of_cells].argmin()])}'. If the marks are "
            "of pools, give --wells 'prefix' or 'suffix'. If all the cells are of one pool, give it 'none'."
        )
    # A droplet with cells of two species is listed under both marks, such as hs_ and mm_, with the same
    # counts. A sequence that two pools share by chance has other counts in each. Counts of under two tags
    # could be equal by chance, so those cells are not judged.
    sequences = pd.Series(own_parts(barcodes, of_cells, forms))
    recurs = sequences.duplicated(keep=False).to_numpy() & (np.count_nonzero(counts, axis=1) > 1)
    repeats = sequences[recurs].duplicated().sum()
    same_counts = pd.DataFrame(counts[recurs], sequences[recurs]).reset_index().duplicated().sum()
    return bool(same_counts > repeats / 2)


def _names(forms: list[str]) -> list[str]:
    """What the user called each pool: L1 in L1_*-1, and 2 in *-1_2."""
    before = [_prefix(form).strip(_SEPARATORS) for form in forms]
    after = list(map(_suffix, forms))
    if all(re.match(r"[-.]1(?!\d)", end) for end in after):  # Cell Ranger's own -1 is no part of a name
        after = [end[2:] for end in after]
    after = [end.strip(_SEPARATORS) for end in after]
    both = ["_".join(filter(None, pair)) for pair in zip(before, after, strict=True)]
    # The first of these that gives each pool a name of its own.
    return next((names for names in (before, after, both) if len(set(names) - {""}) == len(forms)), forms)


def _star_numbers(names: Strings) -> Strings:
    """The forms of names without a sequence, such as *_2 for BD's cell number 716673_2.

    The names are cut into fields. Among those with as many fields, the cell's own number is the field with
    the most distinct values or, on a tie, the longer one.
    """
    split = [re.split(f"([{_SEPARATORS}])", name) for name in names]
    widths = np.array(list(map(len, split)))
    forms = np.empty(len(names), object)
    for width in np.unique(widths):
        rows = np.flatnonzero(widths == width)
        fields = np.array([split[row] for row in rows], object)
        own_number = max(fields.T, key=lambda field: (len(set(field)), len(field[0])))
        own_number[:] = "*"  # a view, so this writes into `fields`
        forms[rows] = list(map("".join, fields.tolist()))
    return forms


def by_lanes(barcodes: Strings, matrix: Matrix) -> Groups:
    """On-chip lanes and Flex probe barcodes: from the run's own list, or else from the barcodes' bases."""
    if matrix.lanes:
        lanes, basis = _listed_lanes(barcodes, matrix), "lanes in cells_per_tag.json"
    elif matrix.on_chip:
        lanes, basis = [_ON_CHIP_LANES.get(bases, bases) for bases in _lane_bases(barcodes)], "on-chip lanes"
    elif all(map(_FLEX.search, barcodes)):
        lanes, basis = _lane_bases(barcodes), "Flex probe barcodes"
        probes_in_kit = _FLEX_PROBES.get(len(lanes[0]), 0)
        if len(set(lanes)) > min(probes_in_kit, len(lanes) / _LEAST_MARKED):
            return one_group(len(barcodes))  # the long barcodes of another method
    else:
        return one_group(len(barcodes))
    of_cells, names = pd.factorize(np.array(lanes, object))
    return Groups(of_cells, list(names), basis)


def _lane_bases(barcodes: Strings) -> list[str]:
    """The bases that all the barcodes of a lane share: a Flex probe's, or else the two of an on-chip lane."""
    sequences = (match[0] if (match := SEQUENCE.search(barcode)) else "" for barcode in barcodes)
    return [sequence[16:] or sequence[_ON_CHIP_BASES] for sequence in sequences]


def _listed_lanes(barcodes: Strings, matrix: Matrix) -> list[str]:
    """The run lists only the cells that it called. Others are in the lane whose bases they have."""
    listed, lanes = np.array(list(matrix.lanes.items()), object).T
    rows = match_cells(barcodes, listed)
    if (rows >= 0).all():
        return list(lanes[rows])
    pairs = set(zip(_lane_bases(listed), lanes, strict=True))
    lane_of = dict(pairs)
    if len(lane_of) < len(pairs):  # the same bases occur in two lanes, so they do not tell the lane
        raise InputError(
            f"{matrix.name} holds several lanes, but cells_per_tag.json gives none for {(rows < 0).sum():,} "
            f"cells, such as '{shorten(barcodes[rows < 0][0])}'. Give the files of one run, or list only "
            "that run's called cells with --cells.",
            "--cells",
        )
    return [lane_of.get(bases, bases) for bases in _lane_bases(barcodes)]


def by_column(header: str, rows: Indexes, matrix: Matrix) -> Groups:
    """The groups by a column beside the counts. `rows` are the cells' in the matrix, or -1."""
    of_cells, names = _values(matrix.metadata[header], rows)
    if lacking := ((of_cells < 0) & (rows >= 0)).sum():
        raise InputError(
            f"{matrix.name}: the column '{shorten(header)}' gives no pool for {lacking:,} cells. Fill it in, "
            "list the other cells with --cells, or choose another with --wells."
        )
    return Groups(of_cells.clip(0), names, f"values of the column {shorten(header)}")


def by_guessed_column(
    wells: Indexes, rows: Indexes, counts: NDArray[np.int32], matrix: Matrix, remarks: Remarks
) -> Groups | None:
    """The groups of a column named for pools that divides one of the `wells` into parts that share tags.

    A column of another name that does so raises the question, if its groups lie one after the other as
    joined pools do. If they are scattered, and its name could still mean pools, it gets a warning.
    """
    stained = None  # worked out only if a column gets that far, as most inputs have none
    for header in sorted(matrix.metadata, key=vocabulary.names_pools, reverse=True):
        named_for_pools, may_name_pools = vocabulary.names_pools(header), vocabulary.may_name_pools(header)
        column = matrix.metadata[header]
        if not may_name_pools and (column.dtype.kind != "O" or _KIND_OF_CELL.search(loose(header))):
            continue
        of_cells, names = _values(column, rows)
        in_file_order = of_cells[np.argsort(rows)]
        changes_of_group = np.count_nonzero(np.diff(in_file_order[in_file_order >= 0]))
        in_blocks = changes_of_group < len(names)
        if not 1 < len(names) <= _most_pools(len(rows)) or not (may_name_pools or in_blocks):
            continue
        stained = leading_tags(counts) if stained is None else stained
        each_well = ((wells == well) & (of_cells >= 0) for well in np.unique(wells))
        if not any(_share_tags(stained[own], of_cells[own], names, named_for_pools) for own in each_well):
            continue
        if named_for_pools:
            return by_column(header, rows, matrix)
        question = (
            f"{matrix.name} may join pools that reuse the tags: the same tags occur in several groups of its "
            f"column '{shorten(header)}' ({abridged_list(names)}). If those are pools, give --wells that "
            "column's name. If all the cells are of one pool, give it 'none'."
        )
        if in_blocks:
            raise InputError(question)
        remarks.warnings.append(question)
    return None


def _values(column: "pd.Series[Any]", rows: Indexes) -> tuple[Indexes, list[str]]:
    """Each cell's index among the column's distinct values, or -1, and those values."""
    values = column.iloc[rows].reset_index(drop=True)
    of_cells, names = pd.factorize(values.mask((rows < 0) | values.isin(NO_VALUE)))
    return of_cells, [f"{name:.12g}" if isinstance(name, float) else str(name).strip() for name in names]


def _share_tags(stained: Mask, of_cells: Indexes, names: list[str], named_for_pools: bool) -> bool:
    """Whether a tag is used in two groups. If none is, the tags alone keep the groups' samples apart."""
    groups = pd.DataFrame(stained).groupby(of_cells)
    carriers, shares = groups.sum(), groups.mean()  # groups by tags
    if not (carriers >= _LEAST_CARRIERS).any(axis=None):
        return named_for_pools and len(carriers) > 1  # too faint to tell, so the column's name decides
    # Background makes a few carriers of every tag. So a tag is used in a group only if its share there is
    # comparable to the group's commonest tag, or to its own largest share in any group.
    top_share = np.minimum.outer(shares.max(axis=1).to_numpy(), shares.max(axis=0).to_numpy())
    used = (carriers >= _LEAST_CARRIERS) & (shares >= _LEAST_OF_TOP_SHARE * top_share)
    if not named_for_pools:  # the column may hold earlier calls, whose samples and classes are no pools
        is_class = [bool(_CLASS_OF_CALL.fullmatch(loose(names[group]))) for group in carriers.index]
        is_sample = carriers.max(axis=1) >= _ONE_SAMPLE * carriers.sum(axis=1)
        used = used[~(is_sample | np.array(is_class))]
    return bool((used.sum() > 1).any())
