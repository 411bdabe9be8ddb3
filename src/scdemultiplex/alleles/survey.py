"""Learn from a sample of its reads how each BAM file names the contigs, the cells and the molecules.

Counting a whole file takes many minutes, so whatever does not fit the cells or the sites is refused here.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.alleles.bam_files import open_bam, reading_bam, short_name
from scdemultiplex.alleles.molecules import DUPLICATE, PAIRED
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.genotypes import chromosome_name, genome_prefix
from scdemultiplex.core.settings import Counting
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.barcodes import translate
from scdemultiplex.inputs.cells.matching import match_cells, take_apart
from scdemultiplex.inputs.matrix import CellList, Strings

if TYPE_CHECKING:
    from pysam import AlignedSegment, AlignmentFile

SAMPLED_SITES = 40  # evenly spread over the list
SAMPLED_READS = 20_000  # of each file: the first ones at or after each of those sites
MOST_SAMPLED_READS = 200_000  # of all files together, which bounds the memory
# Two pools share a few in a hundred of their barcodes by chance. So a list of cells is taken to be of the
# reads' pool only if its cells have the first share of all molecules. A list of only some of the pool's cells
# passes too, if they have on average the second share of a typical cell's molecules.
MIN_SHARE_OF_MOLECULES = 0.2
MIN_SHARE_OF_DEPTH = 0.15
NO_BARCODE = "-"  # STARsolo writes this where it could not read one

Sites = dict[str, NDArray[np.void]]  # each contig's `SITE`s, at distinct and ascending positions


class SurveyedBam(NamedTuple):
    path: Path
    contigs: dict[str, str]  # the file's name for each contig of the sites that it has
    cell_of: dict[str, int]  # each cell's index, by its barcode as this file spells it


class _Sample(NamedTuple):
    contigs: dict[str, str]
    reads: "list[AlignedSegment]"


def survey_bams(
    paths: Sequence[Path], variants: str, sites: Sites, cells: CellList, counting: Counting
) -> tuple[list[SurveyedBam], Counting]:
    """How to read each file. The options come back without a UMI tag if the reads have no UMIs."""
    size = min(SAMPLED_READS, MOST_SAMPLED_READS // len(paths))
    samples = {path: _sample_reads(path, variants, sites, size) for path in paths}
    reads = [read for sample in samples.values() for read in sample.reads]
    if not reads:
        raise InputError(f"No read in {_names(paths)} covers a site of {variants}. Check both files.")
    # For messages. A hundredth of the reads shows which tags they have.
    tags = abridged_list(dict.fromkeys(tag for read in reads[::100] for tag, *_ in read.get_tags()), 30)
    tags_sentence = f"The reads' tags are: {tags or 'none'}."
    counting = _with_fitting_umi_tag(counting, reads, _names(paths), tags_sentence)
    molecules = {path: _molecules_by_barcode(sample.reads, counting) for path, sample in samples.items()}

    # In a BAM file every barcode ends in -1, whatever its well. So if the cells are of several wells, each
    # file is matched to its own well. Otherwise all files are matched together, since one file of
    # `cellranger multi` may hold hardly any of the cells.
    several_wells = len(take_apart(cells.barcodes).forms) > 1
    groups = [[path] for path in paths] if several_wells else [list(paths)]
    bams = []
    for group in groups:
        in_group = sum(map(molecules.__getitem__, group), Counter[str]())
        if not in_group:
            raise InputError(
                f"The reads in {_names(group)} have no cell barcode tag {counting.cell_tag}. {tags_sentence} "
                "Give the BAM file of a single-cell aligner, or name its tag with count-alleles --cell-tag "
                "(Drop-seq's is XC)."
            )
        cell_of = _as_the_reads_spell(cells.barcodes, np.array(list(in_group), object))
        if not _is_same_pool(in_group, cell_of):
            raise InputError(
                f"The barcodes in {_names(group)} (such as '{shorten(in_group.most_common(1)[0][0])}') are "
                f"hardly ever those of {cells.name} (such as '{shorten(cells.barcodes[0])}'), so they seem "
                "to be of another pool. Give this pool's BAM file, and count each of several pools by "
                f"itself. Or the cells are named in another tag than {counting.cell_tag}: give it to "
                f"count-alleles --cell-tag. {tags_sentence}"
            )
        bams += [SurveyedBam(path, samples[path].contigs, cell_of) for path in group]
    _check_files_share_no_cell(bams, molecules, cells)
    return bams, counting


def _names(paths: Sequence[Path]) -> str:
    return abridged_list(dict.fromkeys(map(short_name, paths)), 3)


def _sample_reads(path: Path, variants: str, sites: Sites, size: int) -> _Sample:
    """About `size` reads, in runs that start at a few sites. Refuse a file with no contig of the sites."""
    with open_bam(path) as bam, reading_bam(path):
        if not (contigs := _contigs_in(bam, sites)):
            raise InputError(
                f"{variants} and {short_name(path)} share no contig: the variants are on "
                f"{abridged_list(sites, 4)}, and the reads on {abridged_list(bam.references, 4)}. Give the "
                "variants of this genome, or rename their contigs with bcftools annotate --rename-chrs."
            )
        # Where the file has few reads, some are taken more than once, but their molecules count only once.
        step = sum(map(len, sites.values())) // SAMPLED_SITES + 1
        starts = [(contigs[contig], start) for contig in contigs for start in sites[contig]["pos"][::step]]
        reads_per_start = size // len(starts) + 1
        reads = [read for start in starts for read in islice(bam.fetch(*start), reads_per_start)]
        return _Sample(contigs, reads)


def _contigs_in(bam: "AlignmentFile", sites: Sites) -> dict[str, str]:
    """A BAM file's name for each contig of the sites that it has: the same name, or another spelling of it.

    A reference of two species has a `chr1` of each. The sites are then taken to be of the genome in whose
    chromosomes most of them have room.
    """
    lengths = dict(zip(bam.references, bam.lengths, strict=True))
    contig_of = {chromosome_name(contig): contig for contig in sites}
    genomes: dict[str, dict[str, str]] = defaultdict(dict)
    for name in lengths:
        if contig := contig_of.get(chromosome_name(name)):
            genomes[genome_prefix(name)][contig] = name

    def sites_inside(genome: dict[str, str]) -> int:
        return sum(int((sites[contig]["pos"] < lengths[name]).sum()) for contig, name in genome.items())

    same_names = {contig: contig for contig in sites if contig in lengths}
    return max(genomes.values(), key=sites_inside, default={}) | same_names


def _with_fitting_umi_tag(
    counting: Counting, reads: "list[AlignedSegment]", name: str, tags_sentence: str
) -> Counting:
    """Reads may lack the default tag if they are like ATAC's: paired, or with their PCR copies marked."""
    if counting.umi_tag is None or any(read.has_tag(counting.umi_tag) for read in reads):
        return counting
    if counting.umi_tag == Counting.umi_tag and any(read.flag & (PAIRED | DUPLICATE) for read in reads):
        return replace(counting, umi_tag=None)
    raise InputError(
        f"The reads in {name} have no UMI tag {counting.umi_tag}, so each PCR copy would count as a "
        f"molecule. {tags_sentence} Name the right one with count-alleles --umi-tag, or give it None. "
        "Drop-seq's is XM, with --cell-tag XC."
    )


def _molecules_by_barcode(reads: "list[AlignedSegment]", counting: Counting) -> Counter[str]:
    """Each barcode's molecules. A molecule's reads lie together, so counting reads would overstate a cell."""
    cell_tag, umi_tag = counting.cell_tag, counting.umi_tag
    distinct = {
        (str(read.get_tag(cell_tag)), read.get_tag(umi_tag) if umi_tag else read.query_name)
        for read in reads
        if read.has_tag(cell_tag) and (read.has_tag(umi_tag) if umi_tag else not read.flag & DUPLICATE)
    }
    # Sorted, so that the barcode that a message quotes does not depend on the order of a set.
    return Counter(sorted(barcode for barcode, _ in distinct if barcode != NO_BARCODE))


def _as_the_reads_spell(cells: Strings, sampled: Strings) -> dict[str, int]:
    """Each cell's index, by its barcode in the reads. Wells that the reads are not of are left out.

    Only some of the cells are among the `sampled` barcodes. The others of their lane are spelled after the
    example of one that is. If L2_AAAACCCCGGGGTTTT is AAAACCCC_GGGGTTTT-1 in the reads, then all of the
    lane L2 lose their prefix, are cut before their last eight bases, and get the suffix.
    """
    rows = match_cells(cells, sampled)
    matched = np.flatnonzero(rows >= 0)
    if (cells[matched] == sampled[rows[matched]]).all():
        return {barcode: cell for cell, barcode in enumerate(cells)}
    # A barcode's form is what stands around its bases, such as `L2_*` or `*_*-1`. Each lane has its own.
    listed, in_reads = take_apart(cells), take_apart(sampled)
    example_of_lane = dict(zip(listed.form_of[matched], matched, strict=True))
    cell_of = {}
    for lane, example in example_of_lane.items():
        members, row = np.flatnonzero(listed.form_of == lane), rows[example]
        sequences = listed.sequences[members]
        if listed.sequences[example] != in_reads.sequences[row]:
            sequences = translate(sequences)  # the list has each bead's other barcode
        separators = in_reads.forms[in_reads.form_of[row]].split("*")
        pieces = re.findall("(.+)".join(map(re.escape, separators)), sampled[row])[0]  # of the example
        for cell, sequence in zip(members.tolist(), sequences, strict=True):
            cell_of[_with_separators(sequence, separators, pieces)] = cell
    return cell_of


def _with_separators(sequence: str, separators: list[str], pieces: Sequence[str]) -> str:
    """Spell a sequence like the example whose `pieces` of bases stand between these `separators`.

    With the separators "", "_" and "-1" and two pieces of four bases, AAAACCCC becomes AAAA_CCCC-1.
    It is cut from its end, since the first piece of inDrop's barcodes varies in length.
    """
    tail = separators[-1]
    for index in range(len(separators) - 2, 0, -1):
        length = len(pieces[index])
        sequence, tail = sequence[:-length], separators[index] + sequence[-length:] + tail
    return separators[0] + sequence + tail


def _is_same_pool(molecules: Counter[str], cell_of: Mapping[str, int]) -> bool:
    """Whether the listed cells have far more of the sampled molecules than chance would give them."""
    total, in_cells = molecules.total(), sum(map(molecules.__getitem__, cell_of))
    # How many other molecules share a random molecule's barcode. This estimates a typical cell's number,
    # however many empty droplets there are, and also where most cells have one molecule or none.
    typical_depth = sum(count * (count - 1) for count in molecules.values()) / total
    has_many_of_all_molecules = in_cells > MIN_SHARE_OF_MOLECULES * total
    is_as_deep_as_cells = in_cells > MIN_SHARE_OF_DEPTH * typical_depth * len(cell_of)
    return has_many_of_all_molecules or is_as_deep_as_cells


def _check_files_share_no_cell(
    bams: Sequence[SurveyedBam], molecules: Mapping[Path, Counter[str]], cells: CellList
) -> None:
    """A cell with reads in two files has them twice, or shares its barcode with another well's cell."""
    cells_in_file = {
        bam.path: {bam.cell_of[barcode] for barcode in molecules[bam.path] if barcode in bam.cell_of}
        for bam in bams
    }
    for first, second in combinations(cells_in_file, 2):
        if shared := cells_in_file[first] & cells_in_file[second]:
            raise InputError(
                f"{first} and {second} both have reads of the cell "
                f"'{shorten(cells.barcodes[shared.pop()])}'. They hold the same reads twice, or are of "
                "different wells. Give each read once, with the cells of its own well. If they are parts of "
                "one library, join them with samtools merge."
            )
