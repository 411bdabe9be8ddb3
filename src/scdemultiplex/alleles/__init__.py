"""From BAM files to each cell's allele counts."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from scdemultiplex.alleles.bam_files import check_bam, find_bams
from scdemultiplex.alleles.cellsnp_layout import write_counts
from scdemultiplex.alleles.regions import RegionCounter, count_regions, plan_regions
from scdemultiplex.alleles.reuse import describe_input, earlier_totals, write_record
from scdemultiplex.alleles.site_counts import SiteCounts
from scdemultiplex.alleles.sites import read_sites
from scdemultiplex.alleles.survey import survey
from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.records import read_record
from scdemultiplex.core.settings import Counting
from scdemultiplex.core.wording import abridged_list, counted
from scdemultiplex.inputs.cells.cell_list import read_cells
from scdemultiplex.inputs.matrix import CellList
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.outputs.staging import staged

# In another genome build, the base at a site is neither of its two alleles half of the time. In the right
# one, that holds for a site or two in a hundred.
MAX_UNEXPECTED_SHARE = 0.25
UNEXPECTED_BY_CHANCE = 10  # sites

_RESULT_NAME = "count-alleles"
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
    bams, barcodes = find_bams(paths), cells.barcodes.tolist()
    for bam in bams:
        check_bam(bam)
    source = abridged_list(dict.fromkeys(bam.name for bam in bams))
    sites = read_sites(variants)
    regions = plan_regions(sites, bams)
    tags = survey(bams, regions, cells, counting)
    described = describe_input(bams, sites, barcodes, counting)
    if totals := (earlier := earlier_totals(folder, described)):
        _log.info("The allele counts in %s are of the same reads, sites and cells, and are kept.", folder)
    else:
        counter = RegionCounter(bams, regions, tags, counting)
        with _replacing(folder) as new, closing(count_regions(counter, processes)) as counts:
            contigs = dict.fromkeys(region.contig for region in regions)
            checked = _checked(counts, len(regions), source, sites.name, counting)
            totals = write_counts(new, barcodes, contigs, checked)
            write_record(new, described, totals)

    notes = [
        f"Counted {counted(totals['molecules'], 'molecule')} of {totals['cells_with_molecules']:,} of the "
        f"{len(barcodes):,} cells in {counted(len(bams), 'BAM file')} ({source}), at the {totals['sites']:,} "
        f"of {counted(len(sites), 'site')} in {sites.name} that pass the filters."
    ]
    if sites.skipped:
        notes.append(f"Skipped {counted(sites.skipped, 'variant')} of more than one base, such as indels.")
    if tags.umi_tag is None:
        notes.append("No UMIs were read, so duplicates were dropped, and each read or pair is a molecule.")
    return CountedAlleles(folder, source, **totals, reused=earlier is not None, notes=tuple(notes))


@contextmanager
def _replacing(folder: Path) -> Iterator[Path]:
    """As `staged`, but another program's counts are refused before the work, and no empty folder stays."""
    if any(folder.glob("cellSNP.*")) and not read_record(folder, _RESULT_NAME):
        raise InputError(
            f"{folder} holds allele counts that are not on record as an earlier result. "
            "Move them, or choose another --outdir."
        )
    is_new = not folder.exists()
    try:
        with staged(folder, _RESULT_NAME) as new:
            yield new
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def _checked(
    regions: Iterable[SiteCounts], number: int, bams: str, variants: str, counting: Counting
) -> Iterator[SiteCounts]:
    """Pass the regions on and show the progress. Stop as soon as they show that the sites are wrong."""
    covered = unexpected = kept = 0
    for done, region in enumerate(regions, 1):
        covered, unexpected = covered + region.covered, unexpected + region.unexpected
        kept += len(region.positions)
        if unexpected > MAX_UNEXPECTED_SHARE * covered + UNEXPECTED_BY_CHANCE * (kept > 0 or done < number):
            raise InputError(
                f"{variants} seems to be of another genome build than {bams}: at {unexpected:,} of the first "
                f"{covered:,} sites with reads, these show neither of the alleles. Give the variants of the "
                "build that the reads were aligned to, such as GRCh38 (hg38) or GRCh37 (hg19)."
            )
        progress.advance("Counting alleles", done / number)
        yield region
    if not covered:
        raise InputError(
            f"No read of the cells in {bams} covers a site of {variants}. "
            "Check that both are of the same genome build."
        )
    if not kept:
        raise InputError(
            f"No site of {variants} passes the filters: of the {covered:,} with reads in {bams}, none has "
            f"{counting.min_count} molecules, {counting.min_maf:.0%} of them of a second allele. The cells "
            "may be of one inbred strain, or read by probes. For few reads, lower count-alleles --min-count."
        )
