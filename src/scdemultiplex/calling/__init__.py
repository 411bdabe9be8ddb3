"""From a pool to its result: fit each well, then put the calls and the states into words."""

from typing import TYPE_CHECKING

from scdemultiplex.calling.comparison import compare
from scdemultiplex.calling.joint_summary import tag_curves
from scdemultiplex.calling.staining import judge_tags, require_signal, tag_levels
from scdemultiplex.calling.summary import summarise
from scdemultiplex.calling.table import LAST_COLUMNS, calls_table
from scdemultiplex.calling.wells import after_reads, after_rna, fit_wells
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.result import Result, WitnessSections
from scdemultiplex.core.settings import Method, Settings
from scdemultiplex.diagnosis import diagnose

if TYPE_CHECKING:
    from scdemultiplex.core.genetics import Genetics, KnownDonors
    from scdemultiplex.core.rna import Expression
    from scdemultiplex.models.genetics import WellGenetics


def check_genetics_method(settings: Settings) -> None:
    if settings.method != Method.JOINT:
        raise InputError(
            f"--genetics needs --method joint: --method {settings.method.value} gives no probabilities "
            "to join the genotypes with."
        )


def _check_start(pool: Pool, settings: Settings) -> None:
    if pool.initial_calls is not None:
        if settings.method == Method.CUTOFF:
            raise InputError("--method cutoff has no use for --initial-calls. Choose betabinomial or joint.")
        if settings.method == Method.BETABINOMIAL and pool.cutoffs:
            raise InputError("--cutoffs and --initial-calls are two starts for one refinement. Give one.")


def call_pool(
    pool: Pool,
    settings: Settings,
    genetics: "Genetics | None" = None,
    *,
    known_donors: "KnownDonors | None" = None,
    expression: "Expression | None" = None,
) -> Result:
    """Call every cell. The command, the Python API and the web page all come through here."""
    _check_start(pool, settings)
    if genetics is not None:
        check_genetics_method(settings)
    tag_fits = fits = fit_wells(pool, settings)
    if genetics is None:
        require_signal(pool, tag_fits)
    levels = [tag_levels(fit) for fit in tag_fits]
    staining = list(map(judge_tags, tag_fits, levels))

    # Each witness is fitted beside the tags alone. Their modules load only when they are needed.
    donors: list[WellGenetics | None] = []
    if genetics is not None:
        from scdemultiplex.calling.genetics import describe_genetics, fit_genetics

        pool, tag_fits, donors = fit_genetics(pool, tag_fits, staining, genetics, known_donors)
        fits = [
            after_reads(fit, well.reads if well else None, settings)
            for fit, well in zip(tag_fits, donors, strict=True)
        ]
    if expression is not None:
        from scdemultiplex.calling.rna import describe_rna, fit_rna

        rna = fit_rna(pool, tag_fits, expression)
        if rna.priors:
            fits = [after_rna(fit, prior, settings) for fit, prior in zip(fits, rna.priors, strict=True)]

    calls, sections, genotypes = calls_table(pool, tag_fits, fits), WitnessSections(), None
    if expression is not None:
        calls, sections["rna"] = describe_rna(pool, fits, calls, rna)
    if genetics is not None:
        calls, sections["genetics"], genotypes = describe_genetics(
            pool, fits, calls, donors, genetics, known_donors
        )
    if pool.compared:
        calls["compared_call"], sections["comparison"] = compare(pool, calls, tag_fits, fits, donors)
    for name in LAST_COLUMNS:
        if name in calls:
            calls[name] = calls.pop(name)
    summary = summarise(pool, fits, calls, settings, levels, staining, sections)
    curves = tuple(curve for fit in tag_fits for curve in tag_curves(pool, fit))
    return Result(calls, diagnose(summary, calls, pool.warnings), pool, curves, genotypes)
