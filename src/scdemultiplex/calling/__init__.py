"""From a pool to its result: fit each well, then put the calls and the states into words."""

from typing import TYPE_CHECKING

from scdemultiplex.calling.curves import tag_curves
from scdemultiplex.calling.staining import require_hashtags, require_signal
from scdemultiplex.calling.summary import summarise
from scdemultiplex.calling.table import calls_table
from scdemultiplex.calling.wells import decide_again, fit_wells
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.result import Result
from scdemultiplex.core.settings import Method, Settings
from scdemultiplex.core.workers import Workers
from scdemultiplex.diagnosis import diagnose

if TYPE_CHECKING:
    from scdemultiplex.core.genetics import Genetics, KnownDonors
    from scdemultiplex.core.rna import Expression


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
    wells = fit_wells(pool, settings)
    require_signal(pool, wells)

    if expression is not None:
        from scdemultiplex.calling.rna import fit_rna, with_rna

        rna = fit_rna(pool, wells, expression)
        if any(rna.priors):
            wells = [
                decide_again(fit, "rna", settings, prior=prior)
                for fit, prior in zip(wells, rna.priors, strict=True)
            ]
    if genetics is not None:
        from scdemultiplex.calling.genetics import fit_genetics
        from scdemultiplex.calling.genetics_summary import with_genetics

        donors = fit_genetics(pool, wells, genetics, known_donors)
        wells = [
            decide_again(fit, "genetics", settings, reads=found.reads)
            for fit, found in zip(wells, donors, strict=True)
        ]

    summary, calls = Workers(settings.threads).both(
        lambda: summarise(pool, wells, settings),
        lambda: calls_table(pool, wells),
    )
    curves = tuple(curve for fit in wells for curve in tag_curves(pool, fit))
    result = Result(calls, summary, pool, curves)
    require_hashtags(pool, result.summary)
    if expression is not None:
        result = with_rna(result, wells, rna)
    if genetics is not None:
        result = with_genetics(result, wells, donors, genetics, known_donors)
    return diagnose(result)
