"""Cut the sites into regions, and count them one by one or in parallel processes."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.alleles.bam_files import open_bam, reading_bam, short_name
from scdemultiplex.alleles.molecules import ReadTags, count_molecules
from scdemultiplex.alleles.site_counts import SiteCounts, site_counts
from scdemultiplex.alleles.sites import Sites
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.genotypes import chromosome_name
from scdemultiplex.core.settings import Counting
from scdemultiplex.core.wording import abridged_list

if TYPE_CHECKING:
    from pysam import AlignmentFile

REGIONS = 128  # enough to keep many processes busy; reads that span a border are read twice
REGION_SITES = (64, 30_000)  # the fewest, but for a contig's last; and the most, which bounds the memory
REGIONS_AHEAD = 16  # for each process, so that a deep region stalls no other, and few results wait


class Region(NamedTuple):
    contig: str  # as the VCF names it
    sites: NDArray[np.void]


def plan_regions(sites: Sites, bams: Sequence[Path]) -> list[Region]:
    """The regions on the contigs that the reads were aligned to."""
    size = int(np.clip(len(sites) // REGIONS, *REGION_SITES))
    regions = [
        Region(contig, of_contig[start : start + size])
        for contig, of_contig in sites.of_contig.items()
        for start in range(0, len(of_contig), size)
    ]
    shared: set[str] = set()
    for path in bams:
        with open_bam(path) as bam:
            if not (contigs := contigs_in(bam.references, regions)):
                raise InputError(
                    f"{sites.name} and {short_name(path)} share no contig: the variants are on "
                    f"{abridged_list(sites.of_contig, 4)}, and the reads on {abridged_list(bam.references, 4)}. Give the "
                    "variants of this genome, or rename their contigs with bcftools annotate --rename-chrs."
                )
        shared.update(contigs)
    return [region for region in regions if region.contig in shared]


def contigs_in(references: Sequence[str], regions: Iterable[Region]) -> dict[str, str]:
    """A BAM file's name for each of the regions' contigs that it has."""
    names = {chromosome_name(name): name for name in references} | {name: name for name in references}
    found = {
        region.contig: names.get(region.contig) or names.get(chromosome_name(region.contig))
        for region in regions
    }
    return {contig: name for contig, name in found.items() if name}


class RegionCounter(ExitStack):
    """Keeps the BAM files open in one process, as their indexes are slow to load."""

    def __init__(
        self, bams: Sequence[Path], regions: Sequence[Region], tags: ReadTags, counting: Counting
    ) -> None:
        super().__init__()
        self.bams, self.regions, self.tags, self.counting = bams, regions, tags, counting

    @cached_property
    def _files(self) -> "list[tuple[Path, AlignmentFile, dict[str, str]]]":
        files = [(path, self.enter_context(open_bam(path))) for path in self.bams]
        return [(path, bam, contigs_in(bam.references, self.regions)) for path, bam in files]

    def count(self, number: int) -> SiteCounts:
        contig, sites = self.regions[number]
        positions, tallies = sites["pos"].tolist(), []
        for path, bam, contigs in self._files:
            if contig in contigs:
                fetch = partial(bam.fetch, contigs[contig], positions[0], positions[-1] + 1)
                with reading_bam(path):
                    tallies += count_molecules(fetch, positions, self.tags)
        return site_counts(contig, sites, tallies, self.tags.cells, self.counting)


def count_regions(counter: RegionCounter, processes: int) -> Generator[SiteCounts, None, None]:
    """Each region's counts, in order."""
    numbers = range(len(counter.regions))
    if (processes := min(processes, len(numbers))) == 1:
        with counter:
            yield from map(counter.count, numbers)
        return
    # A forked process starts at once, and does not run the user's script again.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start_worker, (counter,))
    waiting: deque[Future[SiteCounts]] = deque()
    try:
        for number in numbers:
            waiting.append(pool.submit(_count_in_worker, number))
            if len(waiting) > REGIONS_AHEAD * processes:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenProcessPool:
        raise InputError(
            "A process that counted reads was killed, most likely for want of memory. "
            "Allow 2 GB for each of --threads."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


_worker_counter: RegionCounter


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


def _count_in_worker(number: int) -> SiteCounts:
    return _worker_counter.count(number)
