"""The genetics of a pool: counted in its BAM files if need be, and read.

`load_genetics` serves `run`, and `count_bams` serves that and `count-alleles`. Counting goes through

- `bam_files`, which finds the files and checks them;
- `survey`, which learns from a few reads how each file names the contigs, cells and molecules;
- `regions`, which reads the sites and shares them out among processes;
- `molecules`, which counts;
- `counts_folder`, which writes the counts, or finds that they are there already.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from scdemultiplex.alleles import counts_folder
from scdemultiplex.alleles.bam_files import BAM_ONLY_ON_REQUEST, bams_of_run, check_bam, find_bams
from scdemultiplex.alleles.molecules import SiteCounts
from scdemultiplex.alleles.regions import RegionCounter, count_regions, read_sites
from scdemultiplex.alleles.survey import survey_bams
from scdemultiplex.core.errors import InputError, concerning
from scdemultiplex.core.genetics import Genetics, KnownDonors
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.settings import Counting
from scdemultiplex.core.wording import abridged_list, counted
from scdemultiplex.inputs.cells.cell_list import read_cells
from scdemultiplex.inputs.genetics import read_genetics
from scdemultiplex.inputs.genetics.sources import holds_genetics
from scdemultiplex.inputs.genetics.vcf import read_donor_names, read_known_donors
from scdemultiplex.inputs.matrix import CellList
from scdemultiplex.inputs.remarks import Remarks

if TYPE_CHECKING:
    from scdemultiplex.request import Request

# In another genome build, the base at a site is neither of its two alleles half of the time. In the right
# one, that holds for a site or two in a hundred.
MAX_UNEXPECTED_SHARE = 0.25
UNEXPECTED_BY_CHANCE = 10  # so many more such sites are allowed, or the first few could stop the count

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CountedAlleles:
    """What `count_alleles` did.

    Attributes
    ----------
    folder
        The counts, in cellsnp-lite's layout. They can identify people.
    source
        The names of the BAM files.
    sites, molecules, cells_with_molecules
        The sites that passed the filters, the molecules of either allele there, and the cells that have any.
    reused
        The folder already held the counts of the same reads, sites, cells and options.
    notes
        What was read and counted, a sentence each.
    """

    folder: Path
    source: str
    sites: int
    molecules: int
    cells_with_molecules: int
    reused: bool
    notes: tuple[str, ...]


@concerning("--genetics")
def load_genetics(
    request: "Request", pool: Pool, processes: int, alleles_folder: Path | None
) -> tuple[Pool, Genetics, KnownDonors | None]:
    """Read `--genetics` and `--known-donors`. The pool comes back with notes on what was counted.

    A BAM file's counts are kept in `alleles_folder`, if there is one.
    """
    if request.known_donors:
        read_donor_names(request.known_donors)  # refuses a wrong file before the long count
    if bams := _bams_to_count(request):
        if not (sites := request.variants or request.known_donors):
            raise InputError(
                f"{bams[0].name} needs the sites to count at. Give --variants a VCF of common SNPs, or "
                "--known-donors the donors' own."
            )
        with TemporaryDirectory(prefix="scdemultiplex-") as scratch:
            cells = CellList(pool.source, pool.barcodes)
            alleles = count_bams(bams, sites, cells, alleles_folder or Path(scratch), Counting(), processes)
            genetics = replace(read_genetics(alleles.folder, pool), source=alleles.source, format="BAM file")
        pool = replace(pool, notes=(*pool.notes, *alleles.notes))
    else:
        assert request.genetics is not None
        genetics = read_genetics(request.genetics, pool)
    return pool, genetics, read_known_donors(request.known_donors, genetics) if request.known_donors else None


def _bams_to_count(request: "Request") -> list[Path]:
    """The BAM files that the options lead to; none if `--genetics` holds counts or a tool's result."""
    given = request.genetics
    if given and given.suffix.lower() in (".bam", ".cram", ".sam"):
        return [given]
    if given and given.is_dir() and holds_genetics(given) and not request.variants:
        return []
    # Without --genetics, the reads are those of the outs folder that the tags came from.
    folder = given or request.source
    bams = bams_of_run(Path(folder)) if isinstance(folder, str | PathLike) else []
    if not bams and (request.variants or not given):
        raise InputError(
            f"{'--variants' if request.variants else '--known-donors'} needs the cells' reads, but there is "
            f"no outs folder with a BAM file. Give that file as --genetics. {BAM_ONLY_ON_REQUEST} With "
            "allele counts or a tool's result, leave --variants out."
        )
    return bams


def listed_cells(cells: object) -> CellList:
    """Whatever `--cells` takes: a path, or barcodes in memory."""
    remarks = Remarks()
    listed = read_cells(cells, remarks)
    for warning in remarks.warnings:
        _log.warning("Warning: %s", warning)
    return listed


def count_bams(
    paths: Sequence[Path], variants: Path, cells: CellList, folder: Path, counting: Counting, processes: int
) -> CountedAlleles:
    """Count BAM files, or those of a run's folder, unless `folder` has their counts."""
    paths, barcodes = find_bams(paths), cells.barcodes.tolist()
    for path in paths:
        check_bam(path)
    source = abridged_list(dict.fromkeys(path.name for path in paths))
    sites, skipped = read_sites(variants)
    listed_sites = counted(sum(map(len, sites.values())), "site")
    input_description = counts_folder.describe_input(paths, sites, barcodes, counting)
    bams, counting = survey_bams(paths, variants.name, sites, cells, counting)
    # Sites on a contig that no file has are left out.
    sites = {contig: sites[contig] for contig in sites if any(contig in bam.contigs for bam in bams)}

    totals = counts_folder.earlier_totals(folder, input_description)
    reused = totals is not None
    if totals:
        _log.info("The allele counts in %s are of the same reads, sites and cells, and are kept.", folder)
    else:
        with counts_folder.replacing_counts(folder) as new:
            counter = RegionCounter(bams, sites, len(barcodes), counting, scratch=new)
            with closing(count_regions(counter, processes)) as pieces:
                checked = _checked_against_sites(pieces, source, variants.name, counting)
                totals = counts_folder.write_counts(new, barcodes, sites, checked)
            counts_folder.write_record(new, input_description, totals)

    notes = [
        f"Counted {counted(totals['molecules'], 'molecule')} of {totals['cells_with_molecules']:,} of the "
        f"{len(barcodes):,} cells in {counted(len(bams), 'BAM file')} ({source}), at the {totals['sites']:,} "
        f"of {listed_sites} in {variants.name} that pass the filters."
    ]
    if skipped:
        notes.append(f"Skipped {counted(skipped, 'variant')} of more than one base, such as indels.")
    if counting.umi_tag is None:
        notes.append("No UMIs were read, so duplicates were dropped, and each read or pair is a molecule.")
    if 2 * totals["cells_with_molecules"] <= len(barcodes):
        notes.append(
            "Most cells have no read. If the pool has other BAM files, give all, or the outs folder."
        )
    return CountedAlleles(folder, source, **totals, reused=reused, notes=tuple(notes))


def _checked_against_sites(
    pieces: Iterable[SiteCounts], bams: str, variants: str, counting: Counting
) -> Iterator[SiteCounts]:
    """Pass the counts on, but stop as soon as they show that the sites are not those of these reads."""
    covered = unexpected = kept = 0
    for piece in pieces:
        covered += piece.covered
        unexpected += piece.unexpected
        kept += len(piece.positions)
        if unexpected > MAX_UNEXPECTED_SHARE * covered + UNEXPECTED_BY_CHANCE:
            raise InputError(
                f"At {unexpected:,} of the first {covered:,} sites with reads, those of {bams} show neither "
                f"allele of {variants}. It is of another genome build, or has sites on the other strand, as "
                "an array's file may. Give the variants of the build that the reads were aligned to, such "
                "as GRCh38 (hg38) or GRCh37 (hg19), or mend the strand with bcftools +fixref."
            )
        yield piece
    if not covered:
        raise InputError(
            f"No read of the cells in {bams} covers a site of {variants}. "
            "Check that both are of the same genome build."
        )
    if not kept:
        raise InputError(
            f"No site of {variants} passes the filters: of the {covered:,} with reads in {bams}, none has "
            f"{counting.min_count} molecules, {counting.min_maf:.0%} of them of a second allele. The sites "
            "may be of another genome build, or the cells of one inbred strain, or read by probes. For few "
            "reads, lower count-alleles --min-count."
        )
