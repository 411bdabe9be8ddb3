"""What a user should know about a result, in the form that every output shows."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, TypedDict

from scdemultiplex.core.settings import FailOn
from scdemultiplex.core.wording import counted, join_with_and

if TYPE_CHECKING:
    from scdemultiplex.core.result import SampleSummary, Summary

Severity = Literal["note", "warn", "fail"]
Verdict = Literal["pass", "warn", "fail"]

WORST_FIRST: tuple[Severity, ...] = ("fail", "warn", "note")
# Within a severity: the user's own settings, which may cause the rest; then lists that bear the wrong name;
# then the causes of wrong or lost cells. All other findings follow, in the order that they came.
LEADING = (
    *("doubtful_cutoff", "set_aside"),
    *("sample_swap", "sex_mismatch", "donor_differs", "wrong_tag_listed", "paired_tags", "one_sample"),
    *("poor_fit", "unstained_cell_type", "failed_stain", "empty_sample", "shared_tag"),
    *("missing_tag", "low_purity"),
)
MUCH_MENDED = 0.1  # of the calls: in a well stained pool, genotypes change a few percent


class Finding(TypedDict):
    code: str
    severity: Severity
    samples: list[str]  # whose lists it is about
    tags: list[str]
    message: str
    advice: str


def finding(
    code: str,
    severity: Severity,
    message: str,
    advice: str = "",
    *,
    samples: Iterable[str] = (),
    tags: Iterable[str] = (),
) -> Finding:
    """A finding. Each code has a row in docs/findings.md."""
    return Finding(
        code=code,
        severity=severity,
        samples=list(dict.fromkeys(samples)),
        tags=list(dict.fromkeys(tags)),
        message=message,
        advice=advice,
    )


def finding_text(entry: Finding) -> str:
    """The message and the advice, as one paragraph."""
    return f"{entry['message']} {entry['advice']}".strip()


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    """That of the worst finding."""
    severities = {entry["severity"] for entry in findings}
    return "fail" if "fail" in severities else "warn" if "warn" in severities else "pass"


def reaches(verdict: Verdict, fail_on: FailOn | None) -> bool:
    """Whether the verdict is as bad as `--fail-on`, or worse."""
    return fail_on is not None and verdict in ("fail", fail_on.value)


def warn_of_failure(findings: Iterable[Finding]) -> None:
    """Tell a Python caller of a `fail`, which a script that does not read the summary would never see."""
    if failures := [finding_text(each) for each in findings if each["severity"] == "fail"]:
        warnings.warn(f"The verdict is fail. {' '.join(failures)}", stacklevel=3)


def _rank(entry: Finding) -> tuple[int, int]:
    return WORST_FIRST.index(entry["severity"]), (*LEADING, entry["code"]).index(entry["code"])


def with_findings(summary: "Summary", more: Iterable[Finding]) -> "Summary":
    """A copy with these findings too, worst first, and with the verdicts and warnings that follow."""
    findings = sorted([*summary["findings"], *more], key=_rank)
    about: dict[str, list[Finding]] = {}
    for entry in findings:
        for name in entry["samples"]:
            about.setdefault(name, []).append(entry)
    return {
        **summary,
        "verdict": verdict_of(findings),
        "findings": findings,
        "warnings": [finding_text(entry) for entry in findings if entry["severity"] != "note"],
        "samples": [
            {**sample, "verdict": verdict_of(about.get(sample["name"], ()))} for sample in summary["samples"]
        ],
    }


def shown_verdict(sample: "SampleSummary") -> str:
    """The sample's verdict for a table that people read. An unused tag's empty list passes nothing."""
    return sample["verdict"] if sample["cells"] or sample["verdict"] != "pass" else ""


def headline(summary: "Summary") -> str:
    """The verdict as one sentence."""
    verdict = summary["verdict"]
    if verdict == "pass":
        if not summary["tags"]:
            return "The genotypes told the donors apart."
        by_genetics = sum(stage["changed"] for stage in summary["stages"] if stage["stage"] == "genetics")
        if by_genetics > MUCH_MENDED * summary["cells"]:
            return "The lists can be used, thanks to the genotypes: the tags alone were poor."
        return "The hashing worked."
    named = [sample["name"] for sample in summary["samples"] if sample["verdict"] == verdict]
    used = sum(bool(sample["cells"] or sample["declared"]) for sample in summary["samples"])
    most = len(named) > max(used / 2, 1)
    if verdict == "fail":
        if named and not most:
            return f"Do not use the result for {join_with_and(named, 3)} as it is."
        return "Do not use these lists as they are."
    if summary["tags"] and any(each["code"] == "donors_as_samples" for each in summary["findings"]):
        return "The hashing failed, so the lists are of donors. Check them before you use them."
    if {each["code"] for each in summary["findings"] if each["severity"] == "warn"} == {"few_doublets"}:
        return "The doublets seem to have been removed beforehand, so no purity can be stated."
    if most:
        return f"The {'hashing' if summary['tags'] else 'result'} is doubtful: most samples need care."
    if named:
        return f"Take care with {join_with_and(named, 3)}."
    return f"Check {counted(len(summary['warnings']), 'point')} before you use the lists."
