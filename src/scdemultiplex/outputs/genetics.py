"""The files that --genetics adds: a list for each sample and donor, and the genotypes."""

from copy import deepcopy
from pathlib import Path

from scdemultiplex.core.genetics import DonorCells, GeneticsSummary
from scdemultiplex.core.genotypes import GENOTYPES_SUFFIX, write_genotypes
from scdemultiplex.core.pool import CLASS_NAMES, NEGATIVE
from scdemultiplex.core.result import Result
from scdemultiplex.outputs.file_names import file_stems
from scdemultiplex.outputs.text_files import write_lines


def _listed_donors(genetics: GeneticsSummary) -> list[tuple[str | None, DonorCells]]:
    """The donors of each mixed sample, and those of no sample."""
    mixed = [
        (each["name"], donor) for each in genetics["samples"] if each["mixed"] for donor in each["donors"]
    ]
    return [*mixed, *((None, donor) for donor in genetics["unnamed_donors"])]


def with_donor_files(genetics: GeneticsSummary, prefix: str) -> GeneticsSummary:
    """A copy in which each donor that gets a list has its `file`."""
    copy = deepcopy(genetics)
    donors: dict[str, DonorCells] = {}
    for sample, donor in _listed_donors(copy):
        name = f"{sample or 'unnamed'}.{donor['donor']}"
        # A number keeps apart two pairs that read the same when joined, as (a.b, c) and (a, b.c) do.
        donors[f"{name}.{len(donors)}" if name in donors else name] = donor
    for name, stem in file_stems(donors).items():
        donors[name]["file"] = f"{prefix}.donors/{stem}.txt"
    return copy


def write_genetics(result: Result, folder: Path, prefix: str) -> None:
    """`result` has been through `with_donor_files`."""
    calls = result.calls
    for sample, donor in _listed_donors(result.summary["genetics"]):
        in_sample = calls["assignment"] == (sample or CLASS_NAMES[NEGATIVE])
        barcodes = calls.index[in_sample & (calls["donor"] == donor["donor"])]
        path = folder / donor["file"]
        path.parent.mkdir(exist_ok=True)
        write_lines(path, barcodes)
    if result.genotypes is not None:
        write_genotypes(result.genotypes, folder / (prefix + GENOTYPES_SUFFIX))
