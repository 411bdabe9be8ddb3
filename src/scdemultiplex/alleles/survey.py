"""Look at a few reads from all over the genome, to learn how they name their cells and molecules."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scdemultiplex.alleles.bam_files import open_bam, reading_bam, short_name
from scdemultiplex.alleles.molecules import ReadTags
from scdemultiplex.alleles.regions import Region, contigs_in
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.settings import Counting
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.barcodes import translate
from scdemultiplex.inputs.matrix import CellList

if TYPE_CHECKING:
    from pysam import AlignedSegment

PLACES = 40
READS_AT_A_PLACE = 500
# Another pool's cells are a few in a hundred of this one's, by chance. A list is of this pool if its cells
# have this share of the reads or, as it may hold only some of them, of the reads that a typical cell has.
MIN_SHARE_OF_READS = 0.2
MIN_SHARE_OF_DEPTH = 0.15
_BARCODE = re.compile(r"(.*?)([ACGTN]{12,})(?:[-._](\d+))?(.*)")


def survey(bams: Sequence[Path], regions: Sequence[Region], cells: CellList, counting: Counting) -> ReadTags:
    """Refuse files whose reads are not of these cells."""
    name = abridged_list(dict.fromkeys(map(short_name, bams)), 3)
    barcodes: Counter[str] = Counter()
    with_umi, example = 0, None
    for example in (read for path in bams for read in _some_reads(path, regions)):
        if example.has_tag(counting.cell_tag):
            barcodes[str(example.get_tag(counting.cell_tag))] += 1
            with_umi += bool(counting.umi_tag and example.has_tag(counting.umi_tag))
    del barcodes["-"]  # STARsolo's word for none
    if example is None:
        raise InputError(f"{name} has no aligned reads on the chromosomes of the variants. Check the file.")
    present = (
        f"One has the tags {abridged_list((tag for tag, *_ in example.get_tags()), 30) or 'of no name'}."
    )
    if not barcodes:
        raise InputError(
            f"The reads in {name} have no cell barcode tag {counting.cell_tag}. {present} Give the BAM file "
            "of a single-cell aligner, or name its tag with count-alleles --cell-tag (Drop-seq's is XC)."
        )
    if not with_umi and counting.umi_tag not in (Counting.umi_tag, None):
        raise InputError(
            f"The reads in {name} have no UMI tag {counting.umi_tag}. {present} "
            "Name the right one with --umi-tag, or give it None."
        )
    spelled = max(_spellings(cells, barcodes), key=lambda names: sum(map(barcodes.__getitem__, names)))
    _check_same_pool(name, barcodes, cells, sum(barcodes[barcode] for barcode in spelled))
    columns = {barcode: column for column, barcode in enumerate(spelled)}
    return ReadTags(counting.cell_tag, counting.umi_tag if with_umi else None, columns, len(spelled))


def _some_reads(path: Path, regions: Sequence[Region]) -> Iterator["AlignedSegment"]:
    """Those from the start of some regions on, each once; and the file's first, should these have none."""
    with open_bam(path) as bam, reading_bam(path):
        contigs, seen = contigs_in(bam.references, regions), set()
        shared = [region for region in regions if region.contig in contigs]
        places = shared[:: len(shared) // PLACES + 1]
        for region in places:
            reads = bam.fetch(contigs[region.contig], int(region.sites["pos"][0]))
            for read in islice(reads, READS_AT_A_PLACE * PLACES // len(places)):
                if (key := (read.query_name, read.flag, read.reference_start)) not in seen:
                    seen.add(key)
                    yield read
        if not seen:
            yield from islice(bam.fetch(), READS_AT_A_PLACE * PLACES)


def _spellings(cells: CellList, barcodes: Counter[str]) -> Iterator[list[str]]:
    """How the reads may spell the cells: as listed, with other marks, or by a bead's other barcode."""
    listed = cells.barcodes.tolist()
    yield listed
    if barcodes.total() * MIN_SHARE_OF_READS <= sum(map(barcodes.__getitem__, listed)):
        return
    ours = [match.groups("") for match in map(_BARCODE.fullmatch, listed) if match]
    theirs = Counter((m[1], m.string[m.end(2) :]) for m in map(_BARCODE.fullmatch, barcodes) if m)
    # Sequences recur across pools, so the marks that tell a list's pools apart may not be dropped.
    if len(ours) < len(listed) or len({(before, after) for before, _, _, after in ours}) > 1:
        return
    one_well = len({well for _, _, well, _ in ours}) == 1
    plain = np.array([sequence for _, sequence, _, _ in ours], object)
    for sequences in (plain, translate(plain)):
        yield [f"{sequence}-{well}" for sequence, (_, _, well, _) in zip(sequences, ours, strict=True)]
        for (before, after), _ in theirs.most_common(PLACES if one_well else 0):
            yield [before + sequence + after for sequence in sequences]


def _check_same_pool(name: str, barcodes: Counter[str], cells: CellList, in_cells: int) -> None:
    total = barcodes.total()
    typical = sum(reads * (reads - 1) for reads in barcodes.values()) / total  # other reads of a read's cell
    if in_cells <= min(MIN_SHARE_OF_READS * total, MIN_SHARE_OF_DEPTH * typical * len(cells.barcodes)):
        raise InputError(
            f"Only {in_cells / total:.1%} of the reads in {name} (of barcodes such as "
            f"'{shorten(barcodes.most_common(1)[0][0])}') are of the cells in {cells.name} (such as "
            f"'{shorten(cells.barcodes[0])}'), so they seem to be of another pool. Give this pool's BAM "
            "file. If the cells are those of several pools, count each pool by itself."
        )
