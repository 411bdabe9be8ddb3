"""Which cells are these? Find one file's cells among the barcodes of another.

Two files seldom spell a cell alike. One may add a prefix or a suffix, cut the sequence into pieces, hold
several lanes, or use the other of a bead's two barcodes. Every command matches barcodes here, so that what
one accepts, all accept. Throughout, a match is an array with each wanted cell's index among the barcodes
that are present, or -1.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.barcodes import forms_of, look_like_barcodes, own_parts, translate
from scdemultiplex.inputs.cells.empty_droplets import picked_by_chance
from scdemultiplex.inputs.matrix import CellList, Indexes, Matrix, Strings
from scdemultiplex.inputs.packed_barcodes import PackedBarcodes

OTHER_POOL = (
    "They may come from different pools. Or the tags are TotalSeq-B or CellPlex, counted outside "
    "Cell Ranger, and their barcodes need translating with the chemistry's translation list. If multiome "
    "tags were read with the ATAC barcodes, give per_barcode_metrics.csv to --cells."
)
_AS_SPELLED = "by sequence"
# The right barcodes find the cells' counts, and the wrong ones only stray reads. So a later spelling wins
# if it finds this much more, in mean log counts.
_LEAST_GAIN = np.log(2) / 2
_NUMBER_AFTER = re.compile(r"\*[-._](\d+)")
_COMPLEMENT = str.maketrans("ACGT", "TGCA")

Totals = NDArray[np.float64]  # (barcodes,) the sum of each present barcode's counts


def find_cells(
    wanted: CellList,
    present: CellList | Matrix,
    totals: Totals | None = None,
    *,
    least: float = 0.5,
    way_out: str = "",
) -> Indexes:
    """Each wanted cell's index in `present`, or -1. Files that are not of the same cells are refused.

    The share `least` of the shorter side must be matched. With `totals`, the counts choose among the
    spellings, and cells that are only empty droplets in `present` are refused too. `way_out` is the
    caller's advice, which ends either refusal.
    """
    for weighed in (False, True):  # trying every spelling on all the droplets of a run is slow
        matches = possible_matches(wanted, present, least, weighed)
        rows = matches[best_match(matches, wanted, present, totals, least, way_out)]
        if totals is None or not picked_by_chance(totals, rows[rows >= 0]):
            return rows
    raise InputError(f"{only_empty_droplets(wanted, present)} {way_out}".strip())


def match_cells(wanted: Strings, present: Strings | Matrix) -> Indexes:
    """The match that finds the most cells, however few. It refuses nothing."""
    among = present if isinstance(present, Matrix) else CellList("", present)
    return max(possible_matches(CellList("", wanted), among).values(), key=_found)


def possible_matches(
    wanted: CellList, present: CellList | Matrix, least: float = 0.5, weighed: bool = False
) -> dict[str, Indexes]:
    """The match under each spelling that was tried, by a phrase that describes it. The plainest is first.

    The search ends at the first match that is large enough. But a matrix of all droplets has every cell
    under both of its bead's barcodes, so if the matches are to be `weighed` by their counts, it goes on
    until one leaves too few barcodes over for a rival.
    """
    matches: dict[str, Indexes] = {}
    for how, rows in _matches(wanted, present):
        matches[how] = max(matches.get(how, rows), rows, key=_found)
        if _is_enough(rows, present, least) and (not weighed or 2 * _found(rows) > _size(present)):
            break
    return matches


def best_match(
    matches: dict[str, Indexes],
    wanted: CellList,
    present: CellList | Matrix,
    totals: Totals | None,
    least: float = 0.5,
    way_out: str = "",
) -> str:
    """The key of the first match that is large enough, unless a later one finds far more counts."""
    fitting = [how for how, rows in matches.items() if _is_enough(rows, present, least)]
    if not fitting:
        found = max(map(_found, matches.values()))
        raise InputError(f"{_why_few_match(wanted, present, found)} {way_out}".strip())
    if totals is None:
        return fitting[0]
    log_totals = np.append(np.log1p(totals.clip(0)), 0)  # the last is for the index -1
    return max(fitting, key=lambda how: log_totals[matches[how]].mean() + _LEAST_GAIN * (how == fitting[0]))


def only_empty_droplets(wanted: CellList, present: CellList | Matrix) -> str:
    return f"The barcodes in {wanted.name} match only empty droplets in {present.name}. {OTHER_POOL}"


def _found(rows: Indexes) -> int:
    return int((rows >= 0).sum())


def _stored(cells: CellList | Matrix) -> Strings | PackedBarcodes:
    return cells.stored if isinstance(cells, Matrix) else cells.barcodes


def _size(cells: CellList | Matrix) -> int:
    return len(_stored(cells))


def _is_enough(rows: Indexes, present: CellList | Matrix, least: float) -> bool:
    """Whether the share `least` of the shorter side is matched, and a fifth of the wanted cells."""
    return _found(rows) >= max(least * min(len(rows), _size(present)), len(rows) / 5, 1)


class _Parts(NamedTuple):
    """Barcodes, taken apart into the cell's own sequence and the marks around it."""

    sequences: Strings
    lanes: Indexes  # each barcode's index in `forms`
    forms: list[str]


def _matches(wanted: CellList, present: CellList | Matrix) -> Iterator[tuple[str, Indexes]]:
    """From the quickest and likeliest way to match the barcodes, to the least likely."""
    stored = _stored(present)
    if isinstance(stored, PackedBarcodes):
        yield _AS_SPELLED, stored.find(wanted.barcodes)
    else:
        cells, rows = _equal_pairs(wanted.barcodes, stored)
        yield _AS_SPELLED, _as_match(len(wanted.barcodes), cells, rows)
    if not len(wanted.barcodes) or not len(stored):
        return
    theirs = take_apart(present.barcodes)
    columns = {f"by the column {shorten(header)}": barcodes for header, barcodes in wanted.aliases.items()}
    for how, barcodes in {_AS_SPELLED: wanted.barcodes, **columns}.items():
        ours = take_apart(barcodes)
        yield how, _by_sequence(ours, theirs)
        translated = ours._replace(sequences=translate(ours.sequences))
        yield f"{how}, after TotalSeq-B barcode translation", _by_sequence(translated, theirs)
        # An ATAC barcode is an index read, which some sequencers read from the other strand.
        other_strand = np.array([bases[::-1].translate(_COMPLEMENT) for bases in ours.sequences], object)
        if look_like_barcodes(other_strand):
            yield f"{how}, reverse-complemented", _by_sequence(ours._replace(sequences=other_strand), theirs)


def take_apart(barcodes: Strings) -> _Parts:
    lanes, forms = forms_of(barcodes, _star_whole_names)
    return _Parts(own_parts(barcodes, lanes, forms), lanes, forms)


def _star_whole_names(names: Strings) -> Strings:
    """Cells of two pools may well have the same numbers, so a name loses no mark but a final -1."""
    return np.array([f"*{name[-2:]}" if name.endswith(("-1", ".1")) else "*" for name in names], object)


def _by_sequence(ours: _Parts, theirs: _Parts) -> Indexes:
    """Match equal sequences, but only between lanes that hold the same cells.

    Sequences recur across wells by chance, and the numbers of wells need not agree: each well's own files
    end in -1, where `cellranger aggr` wrote -2. So a lane goes with the lanes that share most of its
    sequences. If that leaves a well with two partners, their numbers must decide. If a cell still has two
    matches, nothing is matched.
    """
    cells, rows = _equal_pairs(ours.sequences, theirs.sequences)
    if len(ours.forms) > 1 or len(theirs.forms) > 1:
        our_lanes, their_lanes = ours.lanes[cells], theirs.lanes[rows]
        lane_pair, _ = pd.factorize(our_lanes * len(theirs.forms) + their_lanes)
        smaller_lane = np.minimum(np.bincount(ours.lanes)[our_lanes], np.bincount(theirs.lanes)[their_lanes])
        shared = np.bincount(lane_pair)[lane_pair] / smaller_lane
        pairs = pd.DataFrame({"cell": cells, "row": rows})
        pairs = pairs.assign(our_well=_wells(ours)[our_lanes], their_well=_wells(theirs)[their_lanes])
        pairs = pairs[shared > shared.max(initial=0) / 2]
        if not _is_one_to_one(pairs[["our_well", "their_well"]].drop_duplicates()):
            pairs = pairs[pairs["our_well"] == pairs["their_well"]]
        cells, rows = pairs["cell"].to_numpy(), pairs["row"].to_numpy()
        if not _is_one_to_one(pairs[["cell", "row"]]):
            cells = rows = cells[:0]
    return _as_match(len(ours.sequences), cells, rows)


def _wells(parts: _Parts) -> NDArray[np.float64]:
    """For each form, the number that follows its sequence, or 0."""
    return np.array(
        [number[1] if (number := _NUMBER_AFTER.search(form)) else 0 for form in parts.forms], float
    )


def _is_one_to_one(pairs: pd.DataFrame) -> bool:
    return all(column.is_unique for _, column in pairs.items())


def _equal_pairs(wanted: Strings, present: Strings) -> tuple[Indexes, Indexes]:
    """The indices of each pair of equal texts. `present` may be millions long, so it is not hashed."""
    index = pd.Index(wanted, dtype=object)
    if index.is_unique:
        cells = index.get_indexer(pd.Index(present, dtype=object))
        return cells[cells >= 0], np.flatnonzero(cells >= 0)
    pairs = (
        pd.Series(wanted, name="text")
        .reset_index()
        .merge(pd.Series(present, name="text").reset_index(), on="text")
    )
    return pairs["index_x"].to_numpy(), pairs["index_y"].to_numpy()


def _as_match(size: int, cells: Indexes, rows: Indexes) -> Indexes:
    match = np.full(size, -1, np.intp)
    match[cells] = rows
    return match


def _why_few_match(wanted: CellList, present: CellList | Matrix, found: int) -> str:
    ours, theirs = wanted.barcodes, present.barcodes
    if not len(ours) or not len(theirs):
        return f"{present.name if len(ours) else wanted.name} has no barcodes. Check the file."
    forms = max((forms_of(side, _star_whole_names)[1] for side in (ours, theirs)), key=len)
    if 2 * found >= min(len(ours), len(theirs)):
        cause = "One seems to hold every droplet or several pools, or the other only part of this pool."
    elif look_like_barcodes(ours) != look_like_barcodes(theirs):
        cause = "Only one of them names its cells by sequence; use the same names in both."
    elif len(forms) > 1:
        cause = (
            f"One holds several wells or lanes ({abridged_list(forms)}), and the barcodes do not say which "
            "of them the other is, if it is of this pool at all. Mark the barcodes of both alike."
        )
    else:
        cause = OTHER_POOL
    return (
        f"Only {found:,} of the {len(ours):,} barcodes in {wanted.name} (such as '{shorten(ours[0])}') match "
        f"the {len(theirs):,} in {present.name} (such as '{shorten(theirs[0])}'). {cause}"
    )
