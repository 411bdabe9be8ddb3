"""The stored result of one pool, as the rest of the project reads it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import SampleFacts
from scdemultiplex.core.records import CALLS_SUFFIX, DEFAULT_PREFIX, SUMMARY_SUFFIX
from scdemultiplex.core.result import Summary
from scdemultiplex.inputs.sheets.assignments import Assignments, read_assignments
from scdemultiplex.inputs.sheets.samples import SampleSheet
from scdemultiplex.inputs.stored_summary import read_summary


@dataclass(frozen=True)
class StoredPool:
    """The result of one `run`, and what the project says of it."""

    name: str
    path: Path  # of its summary
    summary: Summary
    published: str = ""  # its folder, as seen from the project's page
    stained_pool: str | None = None
    rna: Path | None = None
    counts: Path | None = None  # what `run` was given, which may hold the genes too
    listed_samples: SampleSheet | None = None  # its rows of --pools, which may not be those that it ran with

    @property
    def prefix(self) -> str:
        return self.path.name.removesuffix(SUMMARY_SUFFIX)

    @cached_property
    def sexes(self) -> dict[str, str]:
        """Each sample's sex by its RNA, where that was read."""
        rna = self.summary.get("rna")
        return {sample["name"]: sample["sex"] for sample in rna["samples"]} if rna else {}

    def beside(self, suffix: str) -> Path:
        """Another file of the same result."""
        return self.path.with_name(self.prefix + suffix)

    def read_calls(self) -> Assignments:
        """The table of calls beside the summary, which must be of the same run."""
        path, cells = self.beside(CALLS_SUFFIX), self.summary["cells"]
        if not path.is_file():
            raise InputError(
                f"{path} is missing. Put it back beside {self.path.name}, or run that pool again."
            )
        calls = read_assignments(path)
        if len(calls.table) != cells:
            raise InputError(
                f"{path} has {len(calls.table):,} cells, but its summary has {cells:,}. Run that pool again."
            )
        return calls


def donor_key(donor: str | None) -> str:
    """One spelling for a sample's donors, so that `P2 | P1` is `P1|P2`. Empty if the sheet names none."""
    return "|".join(sorted(SampleFacts(donor).donors))


def read_pool(path: Path) -> StoredPool | None:
    """The pool whose summary is at `path`, or None if that is the summary of a project."""
    if not (summary := read_summary(path)):
        return None
    if not all("file" in sample for sample in summary["samples"]):
        raise InputError(
            f"{path} names no barcode lists, so `run` did not write it. Run that pool with the command."
        )
    _name_known_donors(summary)
    prefix = path.name.removesuffix(SUMMARY_SUFFIX)
    # A result that was given no prefix takes the name that its pool has in the sheet, if it has one.
    in_sheet = summary["input"].get("pool") if prefix == DEFAULT_PREFIX else None
    return StoredPool(str(in_sheet or prefix), path, summary)


def _name_known_donors(summary: Summary) -> None:
    """In a pool without tags, a list may be named after a known donor. That name holds across pools too."""
    known = summary["genetics"]["known"] if "genetics" in summary else None
    for sample in summary["samples"]:
        if known and sample["name"] in known["names"] and not any(sample["tags"]):
            sample["declared"], sample["donor"] = True, sample["donor"] or sample["name"]
