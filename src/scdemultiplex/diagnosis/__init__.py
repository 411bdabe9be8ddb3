"""From a result to its findings and its verdict. Every output only shows these; docs/findings.md lists them.

The rules read the summary and the calls table alone, so they judge a stored result as they do a new one.
Their thresholds choose words, and change no call.
"""

from collections.abc import Iterable

import pandas as pd

from scdemultiplex.core.findings import Finding, finding, with_findings
from scdemultiplex.core.result import Summary
from scdemultiplex.diagnosis.classes import about_classes, about_convergence, about_cutoffs
from scdemultiplex.diagnosis.lost_samples import about_lost_samples, about_sample_sizes
from scdemultiplex.diagnosis.purity import about_purity, about_unknown_purity
from scdemultiplex.diagnosis.rna import about_rna
from scdemultiplex.diagnosis.tags import about_tags
from scdemultiplex.diagnosis.view import view_pool

__all__ = ["diagnose"]


def diagnose(summary: Summary, calls: pd.DataFrame, warnings: Iterable[str] = ()) -> Summary:
    """A copy of the summary with its findings and verdicts. `warnings` are what the readers doubted."""
    pool = view_pool(summary, calls)
    findings: list[Finding] = [finding("input_warning", "warn", text) for text in warnings]
    causes = [*about_cutoffs(pool), *about_lost_samples(pool)]
    findings += [
        *about_unknown_purity(pool),
        *causes,
        *about_tags(pool, causes),
        *about_sample_sizes(pool, causes),
    ]
    findings += [*about_purity(pool, calls), *about_classes(pool, causes), *about_convergence(pool)]
    findings += about_rna(summary)
    if "genetics" in summary or any(sample["donor"] for sample in summary["samples"]):
        from scdemultiplex.diagnosis.genetics import about_genetics

        findings += about_genetics(summary)
    return with_findings(summary, findings)
