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
from scdemultiplex.inputs.barcodes import COMPLEMENT, forms_of, look_like_barcodes, own_parts, translate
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
    # Trying every spelling on all the droplets of a run is slow. So that is done only if the first spelling
    # that fits leads to empty droplets.
    for weighed in (False, True):
        matches = possible_matches(wanted, present, least, weighed)
        rows = matches[best_match(matches, wanted, present, totals, least, way_out)]
        if totals is None or not picked_by_chance(totals, rows[rows >= 0]):
            return rows
    raise InputError(f"{only_empty_droplets(wanted, present)} {way_out}".strip())


def match_cells(wanted: Strings, present: Strings | Matrix) -> Indexes:
    """The match that finds the most cells, however few. It refuses nothing."""
    among = present if isinstance(present, Matrix) else CellList("", present)
    return max(possible_matches(CellList("", wanted), among).values(), key=_matched_cells)


def possible_matches(
    wanted: CellList, present: CellList | Matrix, least: float = 0.5, weighed: bool = False
) -> dict[str, Indexes]:
    """The match under each spelling that was tried, by a phrase that describes it. The plainest is first.

    The search ends at the first match that is large enough. But a matrix of all droplets has every cell
    under both of its bead's barcodes, so if the matches are to be `weighed` by their counts, it goes on
    until one leaves too few barcodes over for a rival.
    """
    matches: dict[str, Indexes] = {}
    for how, rows in _spellings(wanted, present):
        matches[how] = max(matches.get(how, rows), rows, key=_matched_cells)
        room_for_rival = weighed and 2 * _matched_cells(rows) <= _size(present)
        if _is_enough(rows, present, least) and not room_for_rival:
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
        matched = max(map(_matched_cells, matches.values()))
        raise InputError(f"{_why_few_match(wanted, present, matched)} {way_out}".strip())
    if totals is None:
        return fitting[0]
    log_totals = np.append(np.log1p(totals.clip(0)), 0)  # the last is for the index -1
    mean_log_total = {how: log_totals[matches[how]].mean() for how in fitting}
    mean_log_total[fitting[0]] += _LEAST_GAIN
    return max(fitting, key=mean_log_total.__getitem__)


def only_empty_droplets(wanted: CellList, present: CellList | Matrix) -> str:
    return f"The barcodes in {wanted.name} match only empty droplets in {present.name}. {OTHER_POOL}"


def _matched_cells(rows: Indexes) -> int:
    return int((rows >= 0).sum())


def _stored(cells: CellList | Matrix) -> Strings | PackedBarcodes:
    return cells.stored if isinstance(cells, Matrix) else cells.barcodes


def _size(cells: CellList | Matrix) -> int:
    return len(_stored(cells))


def _is_enough(rows: Indexes, present: CellList | Matrix, least: float) -> bool:
    """Whether the share `least` of the shorter side is matched, and a fifth of the wanted cells."""
    return _matched_cells(rows) >= max(least * min(len(rows), _size(present)), len(rows) / 5, 1)


class _Parts(NamedTuple):
    """Barcodes, taken apart into the cell's own sequence and the marks around it."""

    sequences: Strings
    form_of: Indexes  # each barcode's index in `forms`
    forms: list[str]  # the distinct marks, with a star for the sequence, such as L1_*-1


def _spellings(wanted: CellList, present: CellList | Matrix) -> Iterator[tuple[str, Indexes]]:
    """From the quickest and likeliest way to match the barcodes, to the least likely."""
    stored = _stored(present)
    if isinstance(stored, PackedBarcodes):
        yield _AS_SPELLED, stored.find(wanted.barcodes)
    else:
        yield _AS_SPELLED, _as_match(len(wanted.barcodes), *_equal_pairs(wanted.barcodes, stored))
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
        other_strand = np.array([bases[::-1].translate(COMPLEMENT) for bases in ours.sequences], object)
        if look_like_barcodes(other_strand):
            yield f"{how}, reverse-complemented", _by_sequence(ours._replace(sequences=other_strand), theirs)


def take_apart(barcodes: Strings) -> _Parts:
    form_of, forms = forms_of(barcodes, _star_whole_names)
    return _Parts(own_parts(barcodes, form_of, forms), form_of, forms)


def _star_whole_names(names: Strings) -> Strings:
    """The forms of cells that are named by number, in which only a final -1 counts as a mark.

    Two pools may well use the same numbers, so pool1_17 must not match pool2_17.
    """
    return np.array([f"*{name[-2:]}" if name.endswith(("-1", ".1")) else "*" for name in names], object)


def _by_sequence(ours: _Parts, theirs: _Parts) -> Indexes:
    """Match equal sequences, but only between forms that mark the same cells.

    Sequences recur across wells by chance, and the numbers of wells need not agree. Say that ours are one
    well's own, of the form *-1, and theirs are from `cellranger aggr`, which made that well *-2. Nearly all
    of ours are then among their *-2, and a few by chance among their *-1. Only the former are matched.
    """
    cells, rows = _equal_pairs(ours.sequences, theirs.sequences)
    if len(ours.forms) > 1 or len(theirs.forms) > 1:
        # These arrays have an element for each pair of equal sequences.
        our_form, their_form = ours.form_of[cells], theirs.form_of[rows]
        our_well, their_well = _well_numbers(ours)[our_form], _well_numbers(theirs)[their_form]
        pairs = pd.DataFrame({"cell": cells, "row": rows, "our_well": our_well, "their_well": their_well})

        # The overlap of two forms is the share of the smaller one's sequences that the other has too.
        form_pair, _ = pd.factorize(our_form * len(theirs.forms) + their_form)
        smaller = np.minimum(np.bincount(ours.form_of)[our_form], np.bincount(theirs.form_of)[their_form])
        overlap = np.bincount(form_pair)[form_pair] / smaller
        pairs = pairs[overlap > overlap.max(initial=0) / 2]

        # If that leaves a well with two partners, only the one of the same number can be right.
        if not _is_one_to_one(pairs[["our_well", "their_well"]].drop_duplicates()):
            pairs = pairs[pairs["our_well"] == pairs["their_well"]]
        # If a cell still has two matches, none can be trusted.
        if not _is_one_to_one(pairs[["cell", "row"]]):
            pairs = pairs[:0]
        cells, rows = pairs["cell"].to_numpy(), pairs["row"].to_numpy()
    return _as_match(len(ours.sequences), cells, rows)


def _well_numbers(parts: _Parts) -> NDArray[np.float64]:
    """For each form, the number that follows its sequence, or 0."""
    numbers = map(_NUMBER_AFTER.search, parts.forms)
    return np.array([number[1] if number else 0 for number in numbers], float)


def _is_one_to_one(pairs: pd.DataFrame) -> bool:
    return all(column.is_unique for _, column in pairs.items())


def _equal_pairs(wanted: Strings, present: Strings) -> tuple[Indexes, Indexes]:
    """The indices of each pair of equal texts. `present` may be millions long, so only `wanted` is indexed.

    The index holds the texts' hashes, which are twice as quick to look up as the texts themselves.
    """
    index = pd.Index(np.fromiter(map(hash, wanted), np.int64))
    if index.is_unique:
        cells = index.get_indexer(pd.Index(np.fromiter(map(hash, present), np.int64)))
        rows = np.flatnonzero(cells >= 0)
        rows = rows[wanted[cells[rows]] == present[rows]]  # two texts may share a hash
        return cells[rows], rows
    # A sequence recurs among the wanted cells if they are of several wells.
    ours, theirs = (pd.Series(side, name="text").reset_index() for side in (wanted, present))
    pairs = ours.merge(theirs, on="text")
    return pairs["index_x"].to_numpy(), pairs["index_y"].to_numpy()


def _as_match(size: int, cells: Indexes, rows: Indexes) -> Indexes:
    match = np.full(size, -1, np.intp)
    match[cells] = rows
    return match


def _why_few_match(wanted: CellList, present: CellList | Matrix, matched: int) -> str:
    ours, theirs = wanted.barcodes, present.barcodes
    if not len(ours) or not len(theirs):
        return f"{present.name if len(ours) else wanted.name} has no barcodes. Check the file."
    forms = max((forms_of(side, _star_whole_names)[1] for side in (ours, theirs)), key=len)
    if 2 * matched >= min(len(ours), len(theirs)):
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
        f"Only {matched:,} of the {len(ours):,} barcodes in {wanted.name} (such as '{shorten(ours[0])}') "
        f"match the {len(theirs):,} in {present.name} (such as '{shorten(theirs[0])}'). {cause}"
    )
