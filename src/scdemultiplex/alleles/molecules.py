"""From reads to each cell's molecules of each allele, in one pass and in bounded memory.

Reads are chosen as cellsnp-lite chooses them. A molecule is a cell's UMI, and at each site it shows the base
of its first read there. The work has three steps:

1. `_observe` lists each read's base at each site that it covers.
2. `tally_molecules` keeps one observation for each molecule and site, and counts them. The reads come sorted
   by their start, so a site is complete once they start behind it, and its tally can be handed on.
3. `site_counts` turns a tally of bases into counts of alleles, at the sites that pass the filters.

A position, a cell and a base are packed into one number, so that NumPy can sort and count them:

    key = (position * cells + cell) * BASE_CODES + base
"""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.alleles.bam_files import reading_bam
from scdemultiplex.core.settings import Counting

if TYPE_CHECKING:
    from pysam import AlignedSegment

BASES = "ACGT"
BASE_CODES = len(BASES) + 1  # the last code stands for N
# A variant site. `pos` counts from 0, and `ref` is an index into BASES. In `alts`, bit i is set if BASES[i]
# is an alternative allele.
SITE = np.dtype([("pos", np.int32), ("ref", np.int8), ("alts", np.uint8)])

MIN_MAPPING_QUALITY = 20
MIN_ALIGNED_BASES = 30
BATCH_OBSERVATIONS = 100_000  # so many are gathered in Python's lists before NumPy takes them
MAX_OPEN_MOLECULES = 3_000_000  # at sites that are not yet complete; twice as many take 400 MB to sort

PAIRED, _PROPER_PAIR, _UNMAPPED, _SECONDARY, _FAILED, DUPLICATE = 0x1, 0x2, 0x4, 0x100, 0x200, 0x400
# All the letters that BAM allows. For any but the four bases, `find` gives -1, which becomes N's code.
_CODE_OF = {letter: BASES.find(letter) % BASE_CODES for letter in "=ACMGRSVTWYHKDBN"}
_ALIGNED, _GAPS, _UNALIGNED = {0, 7, 8}, {2, 3}, {1, 4}  # the CIGAR operations M = X, D N, and I S
_PAST_THE_END = 1 << 31  # of any contig

Int64s = NDArray[np.int64]


class FileReads(NamedTuple):
    """One BAM file's reads on one contig."""

    path: Path
    fetch: Callable[[int, int], Iterable["AlignedSegment"]]  # gives those between two positions, in order
    cell_of: Mapping[str, int]  # each cell's index, by its barcode


@dataclass(frozen=True)
class ContigReads:
    """A pool's reads on one contig, and how they name their cell and molecule."""

    files: Sequence[FileReads]
    cell_tag: str
    umi_tag: str | None  # without one, duplicates are dropped, and a read and its mate are a molecule
    cells: int  # how many the pool has


class Tally(NamedTuple):
    """The molecules for each position, cell and base that has any, in no particular order.

    No site is spread over two tallies.
    """

    keys: Int64s
    molecules: Int64s


class SiteCounts(NamedTuple):
    """The sites of a tally that pass the filters, with an entry for each site and cell that has molecules."""

    contig: str
    positions: NDArray[np.int32]  # (sites,) from 0
    alleles: Int64s  # (2, sites) REF and ALT, as indices into BASES
    # (5, entries): the site's index, the cell's, and its molecules of ALT, of REF or ALT, and of neither
    entries: NDArray[np.int32]
    covered: int  # the tally's sites, whether they pass or not
    unexpected: int  # those of them at which most molecules show none of the VCF's alleles


class _Batch(NamedTuple):
    """Observations: one for each read at each site that it covers."""

    start: int  # neither this batch nor a later one of its file has a position before this
    keys: Int64s
    umis: Int64s  # hashed


def tally_molecules(reads: ContigReads, positions: list[int], cell_groups: int = 1) -> Iterator[Tally]:
    """Tallies of the molecules at these ascending positions. Each has later sites than the one before.

    As a rule, one pass over the reads counts all sites. But a gene such as MALAT1 can have more molecules
    over one site than memory holds. There the pass stops. The next few sites are counted for each half of
    the cells apart, halving again if need be, and a new pass takes up the sites after them.

    `cell_groups` is for that recursion. The cells have been cut into so many groups, by the remainder of
    their index, and `reads` has one of the groups.
    """
    # So few sites that their tally is small, even if every cell has molecules at each.
    few_sites = max(MAX_OPEN_MOLECULES // reads.cells, 1)
    while positions:
        # A group of one cell cannot be halved, so its pass goes on whatever it holds.
        uncounted = yield from _one_pass(reads, positions, may_stop=cell_groups < reads.cells)
        if not uncounted:
            return
        crowded, positions = uncounted[:few_sites], uncounted[few_sites:]
        halves = (_half_of_cells(reads, cell_groups, half) for half in (0, 1))
        tallies = [tally for half in halves for tally in tally_molecules(half, crowded, 2 * cell_groups)]
        # The halves are joined, since a site's filters need all of its cells.
        yield Tally(*map(np.concatenate, zip(*tallies, strict=True)))


def _half_of_cells(reads: ContigReads, cell_groups: int, half: int) -> ContigReads:
    """Every other cell of the group, from its first if `half` is 0, or else from its second."""
    files = []
    for file in reads.files:
        cell_of = {barcode: cell for barcode, cell in file.cell_of.items() if cell // cell_groups % 2 == half}
        files.append(file._replace(cell_of=cell_of))
    return replace(reads, files=files)


def _one_pass(reads: ContigReads, positions: list[int], may_stop: bool) -> Generator[Tally, None, list[int]]:
    """Yield the tallies of complete sites. If too many molecules are open, stop and return the other sites.

    A molecule is open while its site is not complete. It must be remembered, since a later read may be of
    the same molecule, and must then not count again.
    """
    batches_by_file = [_observe_file(file, positions, reads) for file in reads.files]
    pending: list[_Batch] = []
    open_molecules = 0
    # The files are read side by side, so the positions before a batch's start are complete in all of them.
    for batch in heapq.merge(*batches_by_file, key=attrgetter("start")):
        pending.append(batch)
        # To sort after every batch would take quadratic time in a gene with many reads. So it waits until
        # the pending observations have doubled, or a file has ended.
        if sum(len(part.keys) for part in pending) < 2 * open_molecules and batch.start < _PAST_THE_END:
            continue
        keys, umis = _first_reads(pending)
        first_open = np.searchsorted(keys, batch.start * reads.cells * BASE_CODES)
        yield Tally(*np.unique(keys[:first_open], return_counts=True))
        pending = [_Batch(batch.start, keys[first_open:], umis[first_open:])]
        open_molecules = len(pending[0].keys)
        if open_molecules > MAX_OPEN_MOLECULES and may_stop:
            return positions[bisect_left(positions, batch.start) :]
    return []


def _first_reads(batches: list[_Batch]) -> tuple[Int64s, Int64s]:
    """The keys and UMIs of each molecule's first observation at each site, in the order of the sites."""
    keys = np.concatenate([batch.keys for batch in batches])
    umis = np.concatenate([batch.umis for batch in batches])
    order = np.lexsort((umis, keys // BASE_CODES))  # stable, so a molecule's reads keep their order
    keys, umis = keys[order], umis[order]
    is_first = np.diff(keys // BASE_CODES, prepend=-1) != 0
    is_first[1:] |= umis[1:] != umis[:-1]
    return keys[is_first], umis[is_first]


def _observe_file(file: FileReads, positions: list[int], reads: ContigReads) -> Iterator[_Batch]:
    with reading_bam(file.path):
        yield from _observe(file.fetch(positions[0], positions[-1] + 1), positions, file.cell_of, reads)


def _observe(
    alignments: Iterable["AlignedSegment"],
    positions: list[int],
    cell_of: Mapping[str, int],
    reads: ContigReads,
) -> Iterator[_Batch]:
    """Walk along the sites beside one file's reads. The last batch is empty, and starts past every site.

    Nearly all of the time is spent here. So the loop calls no helper, and asks first whether a read covers
    a site, since most do not.
    """
    cells = reads.cells
    cell_tag: Any = reads.cell_tag.encode()  # pysam would encode a text again for each read
    umi_tag: Any = reads.umi_tag and reads.umi_tag.encode()
    dropped = _UNMAPPED | _SECONDARY | _FAILED | (0 if umi_tag else DUPLICATE)
    positions = [*positions, _PAST_THE_END]
    keys: list[int] = []
    umis: list[int] = []
    # The first site that this read or a later one can cover. The sentinel past the end is covered by none.
    next_site, next_position = 0, positions[0]
    batch_start = next_position
    for read in alignments:
        if (end := read.reference_end or 0) <= next_position:  # an unaligned read has no end
            continue
        if next_position < (on_genome := read.reference_start):
            next_site = bisect_left(positions, on_genome, next_site)
            if end <= (next_position := positions[next_site]):
                continue

        # Follow the alignment, and list each site in it with the offset of its base in the read.
        # `on_genome` and `in_read` are where the latest CIGAR operation ends.
        covered, site, position, in_read = [], next_site, next_position, 0
        for operation, length in read.cigartuples or ():
            if operation in _ALIGNED:
                on_genome += length
                in_read += length
                while position < on_genome:
                    covered.append((position, in_read - (on_genome - position)))
                    position = positions[site := site + 1]
            elif operation in _GAPS:  # the sites in a deletion or an intron are passed over
                on_genome += length
                if position < on_genome:
                    position = positions[site := bisect_left(positions, on_genome, site)]
            elif operation in _UNALIGNED:
                in_read += length
        if not covered:
            continue

        flag = read.flag
        if flag & dropped or flag & (PAIRED | _PROPER_PAIR) == PAIRED:  # paired, but not properly
            continue
        if read.mapping_quality < MIN_MAPPING_QUALITY or read.query_alignment_length < MIN_ALIGNED_BASES:
            continue
        try:
            cell = cell_of[str(read.get_tag(cell_tag))]
            umi = hash(read.get_tag(umi_tag) if umi_tag else read.query_name)
        except KeyError:  # it lacks a tag, or is not of a cell
            continue
        if not (sequence := read.query_sequence):
            continue
        for position, offset in covered:
            keys.append((position * cells + cell) * BASE_CODES + _CODE_OF[sequence[offset]])
            umis.append(umi)
        if len(keys) >= BATCH_OBSERVATIONS:
            yield _Batch(batch_start, np.array(keys, np.int64), np.array(umis, np.int64))
            keys, umis, batch_start = [], [], next_position
    yield _Batch(batch_start, np.array(keys, np.int64), np.array(umis, np.int64))
    yield _Batch(_PAST_THE_END, np.empty(0, np.int64), np.empty(0, np.int64))


def site_counts(
    contig: str, sites: NDArray[np.void], tally: Tally, cells: int, counting: Counting
) -> SiteCounts:
    """Filter the sites as cellsnp-lite does. Of several alternative alleles, the commonest is kept.

    `sites` holds at least those of the tally.
    """
    position_and_cell, base = np.divmod(tally.keys, BASE_CODES)
    position, cell = np.divmod(position_and_cell, cells)
    positions, site = np.unique(position, return_inverse=True)
    sites = sites[np.searchsorted(sites["pos"], positions)]
    molecules = tally.molecules

    # The molecules of all cells together, as (sites, bases), choose the ALT allele and decide the filters.
    by_base = np.bincount(site * BASE_CODES + base, weights=molecules, minlength=len(sites) * BASE_CODES)
    by_base = by_base.reshape(-1, BASE_CODES)
    total, ref, codes = by_base.sum(axis=1), sites["ref"], np.arange(BASE_CODES)
    is_ref = codes == ref[:, None]
    is_alt = (sites["alts"][:, None] >> codes & 1).astype(bool) & ~is_ref
    alt = np.where(is_alt, by_base, -1).argmax(axis=1)
    molecules_of_listed_alleles = (by_base * (is_ref | is_alt)).sum(axis=1)
    second_commonest = np.sort(by_base[:, : len(BASES)], axis=1)[:, -2]
    passes = (total >= counting.min_count) & (second_commonest >= counting.min_maf * total)

    # Each cell's molecules of ALT, of either allele and of neither, at the sites that pass.
    cell, base, site, molecules = (values[passes[site]] for values in (cell, base, site, molecules))
    index_among_passing = passes.cumsum() - 1
    sites_and_cells, entry = np.unique(index_among_passing[site] * cells + cell, return_inverse=True)
    shows_alt = base == alt[site]
    shows_either = shows_alt | (base == ref[site])
    counts = [np.bincount(entry, molecules * shown) for shown in (shows_alt, shows_either, ~shows_either)]
    return SiteCounts(
        contig,
        sites["pos"][passes],
        np.array([ref, alt])[:, passes],
        np.array([*np.divmod(sites_and_cells, cells), *counts], np.int32),
        covered=len(sites),
        unexpected=int((2 * molecules_of_listed_alleles < total).sum()),
    )
