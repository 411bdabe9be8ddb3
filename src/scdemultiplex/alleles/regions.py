"""Read the variant sites of a VCF, cut them into regions, and count those in one or several processes."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections import defaultdict
from collections.abc import Generator, Iterable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.alleles.bam_files import open_bam
from scdemultiplex.alleles.molecules import (
    BASES,
    SITE,
    ContigReads,
    FileReads,
    SiteCounts,
    site_counts,
    tally_molecules,
)
from scdemultiplex.alleles.survey import Sites, SurveyedBam
from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError, concerning
from scdemultiplex.core.settings import Counting
from scdemultiplex.inputs.genetics import vcf
from scdemultiplex.inputs.limits import check_limit

if TYPE_CHECKING:
    from pysam import AlignmentFile

MAX_VARIANTS = 100_000_000  # all of the 1000 Genomes Project's are 85 million
# Regions are the units of work. Many keep the processes evenly busy, but the reads near each border are read
# twice. The usual list of sites makes 250 regions of the largest size.
REGIONS = 32
REGION_SITES = (64, 30_000)  # the fewest, but for a contig's last region, and the most


@concerning("--variants")
def read_sites(path: Path) -> tuple[Sites, int]:
    """The sites at which one base differs, and the number of other variants, which are skipped.

    The VCF may be in any order. Records of one position become one site with all of their alleles.
    """
    pieces_of_contig, variants, skipped = defaultdict(list), 0, 0
    for records in vcf.records(path):
        # As categories, each distinct allele is parsed only once.
        records = records.astype(dict.fromkeys(("chrom", "ref", "alt"), "category"))
        sites = np.empty(len(records), SITE)
        sites["pos"] = records["pos"] - 1
        sites["ref"] = records["ref"].map(_base_index)
        sites["alts"] = records["alt"].map(_base_bits)
        sites["alts"] &= ~(1 << sites["ref"].clip(0)).astype(np.uint8)  # REF is no alternative to itself
        usable = (sites["pos"] >= 0) & (sites["ref"] >= 0) & (sites["alts"] > 0)
        sites, contigs = sites[usable], records["chrom"][usable]
        rows = contigs.groupby(contigs, observed=True).indices
        for contig in pd.unique(contigs):  # in the order of the file
            pieces_of_contig[contig].append(sites[rows[contig]])
        variants += len(records)
        skipped += len(records) - len(sites)
        check_limit(path.name, variants, MAX_VARIANTS, "variants")
    if not pieces_of_contig:
        raise InputError(
            f"{path.name} has no site at which one base differs. Give --variants a VCF of common SNPs."
        )
    # Each contig's pieces are freed as soon as they are joined.
    return {
        contig: _sorted_and_merged(np.concatenate(pieces_of_contig.pop(contig)))
        for contig in list(pieces_of_contig)
    }, skipped


def _base_index(allele: str) -> int:
    """Its index in BASES, or -1 if it is not one base."""
    return BASES.find(allele.upper()) if len(allele) == 1 else -1


def _base_bits(alleles: str) -> int:
    """A bit for each single base in a VCF's ALT. A site that names no alternative allele may have any."""
    bases = set(map(_base_index, BASES if alleles == "." else alleles.split(",")))
    return sum(1 << base for base in bases if base >= 0)


def _sorted_and_merged(sites: NDArray[np.void]) -> NDArray[np.void]:
    """One site for each position, with the first record's REF and the ALT alleles of all."""
    sites = sites[np.argsort(sites["pos"], kind="stable")]
    firsts = np.flatnonzero(np.diff(sites["pos"], prepend=-1))
    merged = sites[firsts]
    merged["alts"] = np.bitwise_or.reduceat(sites["alts"], firsts)
    return merged


class RegionCounter(ExitStack):
    """Counts one region at a time, into files in `scratch`.

    A region of a large pool can have more counts than memory holds, and a process may finish many regions
    while the one before them is still being counted. So the counts wait on disk for their turn.

    It is an `ExitStack`, so a `with` block closes its BAM files.
    """

    def __init__(
        self, bams: list[SurveyedBam], sites: Sites, cells: int, counting: Counting, scratch: Path
    ) -> None:
        super().__init__()
        self.bams, self.cells, self.counting, self.scratch = bams, cells, counting, scratch
        size = int(np.clip(sum(map(len, sites.values())) // REGIONS, *REGION_SITES))
        self.regions = [
            (contig, of_contig[start : start + size])
            for contig, of_contig in sites.items()
            for start in range(0, len(of_contig), size)
        ]

    @cached_property
    def _handles(self) -> "list[AlignmentFile]":
        """Each process opens the files for itself, and only once, as their indexes are slow to load."""
        return [self.enter_context(open_bam(bam.path)) for bam in self.bams]

    def count(self, region: int) -> list[Path]:
        """The files of the region's `SiteCounts`, in order."""
        contig, sites = self.regions[region]
        files = [
            FileReads(bam.path, partial(handle.fetch, bam.contigs[contig]), bam.cell_of)
            for bam, handle in zip(self.bams, self._handles, strict=True)
            if contig in bam.contigs
        ]
        reads = ContigReads(files, self.counting.cell_tag, self.counting.umi_tag, self.cells)
        paths: list[Path] = []
        for tally in tally_molecules(reads, sites["pos"].tolist()):
            if len(tally.keys):
                paths.append(self.scratch / f"{region}-{len(paths)}")
                paths[-1].write_bytes(
                    pickle.dumps(site_counts(contig, sites, tally, self.cells, self.counting))
                )
        return paths


def count_regions(counter: RegionCounter, processes: int) -> Generator[SiteCounts, None, None]:
    """All the counts, in the order of the sites."""
    regions = range(len(counter.regions))
    with counter:
        if (processes := min(processes, len(regions))) == 1:
            files_by_region: Iterable[list[Path]] = map(counter.count, regions)
        else:
            # A forked process starts at once, and does not run the user's script again.
            pool = ProcessPoolExecutor(
                processes, multiprocessing.get_context("fork"), _start_worker, (counter,)
            )
            counter.callback(pool.shutdown, cancel_futures=True)
            files_by_region = pool.map(_count_in_worker, regions)
        try:
            for done, paths in enumerate(files_by_region, 1):
                progress.advance("Counting alleles", done / len(regions))
                for path in paths:
                    yield pickle.loads(path.read_bytes())
                    path.unlink()
        except BrokenProcessPool:
            raise InputError(
                "A process that counted reads was killed, most likely for want of memory. "
                "Allow 2 GB for each of --threads."
            ) from None


_worker_counter: RegionCounter  # a worker is given it once, so that each task need only name its region


def _start_worker(counter: RegionCounter) -> None:
    """A worker ends silently when it is told to stop, or when the command is gone."""
    global _worker_counter
    _worker_counter = counter
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _count_in_worker(region: int) -> list[Path]:
    return _worker_counter.count(region)
