"""The report's section on the RNA: the groups of cells, each list's cells by group, and its depth and sex."""

from typing import Any

from scdemultiplex.core.result import Summary

MOST_RNA_ROWS = 128


def rna_section(summary: Summary) -> dict[str, Any]:
    """What rna.html shows. Of very many lists, those whose sex is doubted come first."""
    doubted = {
        name: finding["severity"]
        for finding in summary["findings"]
        if finding["code"] == "sex_mismatch"
        for name in finding["samples"]
    }
    samples = [
        {**by_rna, "stated_sex": sample["sex"], "purity": sample["purity"]}
        for sample, by_rna in zip(summary["samples"], summary["rna"]["samples"], strict=True)
        if sample["cells"]
    ]
    more_samples = len(samples) > MOST_RNA_ROWS
    if more_samples:
        samples = sorted(samples, key=lambda sample: sample["name"] not in doubted)[:MOST_RNA_ROWS]
    return {"summary": summary["rna"], "samples": samples, "more_samples": more_samples, "doubted": doubted}
