"""From a result to its findings and its verdict. Every output only shows these; docs/findings.md lists them.

The rules read the summary and the calls table alone, so they judge a stored result as they do a new one.
Their thresholds choose words, and change no call.
"""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from scdemultiplex.core.findings import Finding, finding, with_findings
from scdemultiplex.core.result import Result, Summary
from scdemultiplex.diagnosis.classes import about_classes, about_convergence, about_cutoffs
from scdemultiplex.diagnosis.lost_samples import about_lost_samples
from scdemultiplex.diagnosis.poor_fit import about_poor_fit
from scdemultiplex.diagnosis.purity import about_purity
from scdemultiplex.diagnosis.rna import about_rna
from scdemultiplex.diagnosis.sample_sizes import about_sample_sizes
from scdemultiplex.diagnosis.stored import input_warnings, with_new_keys
from scdemultiplex.diagnosis.tags import about_tags
from scdemultiplex.diagnosis.view import seldom_alone, view_pool

__all__ = ["diagnose", "diagnose_stored", "seldom_alone", "with_new_keys"]


def diagnose(result: Result) -> Result:
    """The result, with its summary's findings, warnings and verdicts filled in."""
    return replace(result, summary=_judged(result.summary, result.calls, result.pool.warnings))


def diagnose_stored(summary: Summary, calls: pd.DataFrame) -> Summary:
    """Judge a summary of release 0.1.0, which has no verdict, and add the other keys that it lacks.

    `calls` is its calls table, of which `assignment`, `classification`, `probability`, `reason` and
    `runner_up` are read.
    """
    return _judged(with_new_keys(summary), calls, input_warnings(summary))


def _judged(summary: Summary, calls: pd.DataFrame, warnings: Iterable[str]) -> Summary:
    pool = view_pool(summary, calls)
    findings: list[Finding] = [finding("input_warning", "warn", text) for text in warnings]
    causes = [*about_cutoffs(pool), *about_lost_samples(pool)]
    findings += [*about_poor_fit(pool), *causes, *about_tags(pool, causes), *about_sample_sizes(pool, causes)]
    findings += [*about_purity(pool, calls), *about_classes(pool, causes), *about_convergence(pool)]
    if "rna" in summary:
        findings += about_rna(summary)
    if "genetics" in summary:
        from scdemultiplex.diagnosis.genetics import about_genetics

        findings += about_genetics(summary, summary["genetics"])
    return with_findings(summary, findings)
