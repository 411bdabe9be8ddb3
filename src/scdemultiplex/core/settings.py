"""The choices that a run can be given. Free of heavy imports, as the command's help needs them."""

import re
from dataclasses import dataclass
from enum import StrEnum

from scdemultiplex.core.errors import InputError


class Method(StrEnum):
    """The stage that gives the final call."""

    JOINT = "joint"
    BETABINOMIAL = "betabinomial"
    CUTOFF = "cutoff"


class Refine(StrEnum):
    """The cells whose call the beta-binomial stage may change."""

    ALL = "all"
    UNASSIGNED = "negatives-doublets"


class FailOn(StrEnum):
    """The mildest verdict that ends a command with exit status 3."""

    WARN = "warn"
    FAIL = "fail"


class Embedding(StrEnum):
    """How the report's map places the cells."""

    QUICK = "quick"
    UMAP = "umap"


class Export(StrEnum):
    """Files for other tools."""

    CELLRANGER = "cellranger"
    LOUPE = "loupe"
    SINTO = "sinto"


@dataclass(frozen=True)
class Settings:
    """How the cells are called. Only `threads` has no bearing on the result."""

    method: Method = Method.JOINT
    fdr: float = 0.001
    max_iterations: int = 10
    refine: Refine = Refine.ALL
    min_probability: float = 0.0
    threads: int = 1

    def __post_init__(self) -> None:
        if not 0 < self.fdr < 0.5:
            raise InputError(f"--fdr must lie above 0 and below 0.5, not at {self.fdr}.")
        if self.max_iterations < 0:
            raise InputError(f"--max-iterations must be 0 or more, not {self.max_iterations}.")
        if not 0 <= self.min_probability <= 1:
            raise InputError(f"--min-probability must lie from 0 to 1, not at {self.min_probability}.")
        if self.min_probability and self.method != Method.JOINT:
            raise InputError("--min-probability needs --method joint: no other method gives a probability.")
        if self.threads < 1:
            raise InputError(f"--threads must be 1 or more, not {self.threads}.")


@dataclass(frozen=True)
class Counting:
    """How alleles are counted in a BAM file. The filters are those that vireo's authors advise."""

    min_count: int = 20
    min_maf: float = 0.1
    cell_tag: str = "CB"
    umi_tag: str | None = "UB"

    def __post_init__(self) -> None:
        if self.min_count < 0:
            raise InputError(f"--min-count must be 0 or more, not {self.min_count}.")
        if not 0 <= self.min_maf <= 0.5:
            raise InputError(f"--min-maf must lie from 0 to 0.5, not at {self.min_maf}.")
        for option, tag in (("--cell-tag", self.cell_tag), ("--umi-tag", self.umi_tag)):
            if tag is not None and not re.fullmatch("[A-Za-z][A-Za-z0-9]", tag):
                raise InputError(f"{option} must be a BAM tag of two characters, not {tag!r}.")
