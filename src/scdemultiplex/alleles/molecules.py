"""Count each cell's molecules that show each base, in one pass over a region's reads.

Reads are chosen as cellsnp-lite chooses them, and a molecule shows at a site what its first read does.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.alleles.sites import BASES

if TYPE_CHECKING:
    from pysam import AlignedSegment

MIN_MAPPING_QUALITY = 20
MIN_ALIGNED_BASES = 30
BATCH_OBSERVATIONS = 200_000  # held as Python's numbers
MAX_OPEN_MOLECULES = 4_000_000  # held while more reads of theirs may come: about 500 MB as they are sorted
BASE_CODES = len(BASES) + 1  # the last stands for N

_PAIRED, _PROPER_PAIR, _UNMAPPED, _SECONDARY, _FAILED, _DUPLICATE = 0x1, 0x2, 0x4, 0x100, 0x200, 0x400
_CODE_OF = {letter: BASES.find(letter) % BASE_CODES for letter in "=ACMGRSVTWYHKDBN"}
_ALIGNED, _GAPS, _UNALIGNED = {0, 7, 8}, {2, 3}, {1, 4}  # CIGAR's M = X, D N, and I S
_PAST_THE_END = 1 << 62

Int64s = NDArray[np.int64]


@dataclass(frozen=True)
class ReadTags:
    """How a BAM file's reads name their cell and molecule."""

    cell_tag: str
    umi_tag: str | None  # without one, duplicates are dropped, and a read and its mate are a molecule
    columns: Mapping[str, int]  # each cell's number, by its barcode as the reads spell it
    cells: int


class MoleculeTally(NamedTuple):
    keys: Int64s  # (site x cells + cell) x BASE_CODES + base; a key may recur
    molecules: Int64s


class _Batch(NamedTuple):
    keys: Int64s  # as in `MoleculeTally`, for each read at each site
    umis: Int64s  # hashed
    open_site: int  # later reads cover no site before it


def count_molecules(
    fetch: Callable[[], Iterable["AlignedSegment"]], positions: list[int], tags: ReadTags
) -> list[MoleculeTally]:
    """`fetch` gives the reads in order. If molecules pile up, each half of the cells gets a pass."""
    tallies, held, size = [], [], 0
    for batch in _observations(fetch(), positions, tags):
        held.append(batch)
        # Sorting only once the held reads have doubled keeps a deep gene's time linear.
        if sum(len(part.keys) for part in held) < 2 * size and batch.open_site < len(positions):
            continue
        keys, umis = _first_reads(held)
        closed = np.searchsorted(keys, batch.open_site * tags.cells * BASE_CODES)
        tallies.append(MoleculeTally(*np.unique(keys[:closed], return_counts=True)))
        held, size = [_Batch(keys[closed:], umis[closed:], batch.open_site)], len(keys) - int(closed)
        if size > MAX_OPEN_MOLECULES and len(tags.columns) > 1:
            del held, keys, umis, tallies
            cells = list(tags.columns.items())
            halves = (ReadTags(tags.cell_tag, tags.umi_tag, dict(cells[at::2]), tags.cells) for at in (0, 1))
            return [tally for half in halves for tally in count_molecules(fetch, positions, half)]
    return tallies


def _first_reads(batches: list[_Batch]) -> tuple[Int64s, Int64s]:
    """One read for each molecule at each site, in the order of the sites."""
    keys = np.concatenate([batch.keys for batch in batches])
    umis = np.concatenate([batch.umis for batch in batches])
    order = np.lexsort((umis, keys // BASE_CODES))
    keys, umis = keys[order], umis[order]
    first = np.diff(keys // BASE_CODES, prepend=-1) != 0
    first[1:] |= umis[1:] != umis[:-1]
    return keys[first], umis[first]


def _observations(
    reads: Iterable["AlignedSegment"], positions: list[int], tags: ReadTags
) -> Iterator[_Batch]:
    """Walk the sites beside the reads. Nearly all of the time is spent here, so it calls no helper."""
    columns, cells = tags.columns, tags.cells
    cell_tag: Any = tags.cell_tag.encode()  # or pysam would, for each read
    umi_tag: Any = tags.umi_tag and tags.umi_tag.encode()
    dropped = _UNMAPPED | _SECONDARY | _FAILED | (0 if umi_tag else _DUPLICATE)
    positions = [*positions, _PAST_THE_END]
    keys: list[int] = []
    umis: list[int] = []
    open_site, upcoming = 0, positions[0]
    for read in reads:
        if (end := read.reference_end or 0) <= upcoming:
            continue
        if upcoming < (reference := read.reference_start):
            upcoming = positions[open_site := bisect_left(positions, reference, open_site)]
            if end <= upcoming:
                continue

        covered, site, position, query = [], open_site, upcoming, 0
        for operation, length in read.cigartuples or ():
            if operation in _ALIGNED:
                reference += length
                query += length
                while position < reference:
                    covered.append((site, query + position - reference))
                    position = positions[site := site + 1]
            elif operation in _GAPS:
                reference += length
                if position < reference:
                    position = positions[site := bisect_left(positions, reference, site)]
            elif operation in _UNALIGNED:
                query += length
        if not covered:
            continue

        flag = read.flag
        if flag & dropped or flag & (_PAIRED | _PROPER_PAIR) == _PAIRED:
            continue
        if read.mapping_quality < MIN_MAPPING_QUALITY or read.query_alignment_length < MIN_ALIGNED_BASES:
            continue
        try:
            if (cell := columns.get(read.get_tag(cell_tag))) is None:  # type: ignore[arg-type]
                continue
            umi = hash(read.get_tag(umi_tag) if umi_tag else read.query_name)
        except KeyError:
            continue
        if not (sequence := read.query_sequence):
            continue
        for site, offset in covered:
            keys.append((site * cells + cell) * BASE_CODES + _CODE_OF[sequence[offset]])
            umis.append(umi)
        if len(keys) >= BATCH_OBSERVATIONS:
            yield _Batch(np.array(keys, np.int64), np.array(umis, np.int64), open_site)
            keys, umis = [], []
    yield _Batch(np.array(keys, np.int64), np.array(umis, np.int64), len(positions) - 1)
