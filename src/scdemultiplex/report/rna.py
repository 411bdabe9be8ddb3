"""The report's section on the RNA: the groups of cells, and each list's depth and sex."""

from typing import Any

from scdemultiplex.core.result import Result, shown_samples

MOST_RNA_ROWS = 128
KINDS = {
    "doublets": "Two cells' genes",
    "debris": "Debris",
    "unstained": "Poorly stained",
    "lost_sample": "Perhaps a lost sample",
}
CLASS_TITLES = ("All singlets", "Doublets", "Negatives")


def rna_section(result: Result) -> dict[str, Any]:
    """What rna.html shows."""
    summary, rna = result.summary, result.summary["rna"]
    found = {sample["name"]: sample for sample in rna["samples"]}
    samples = [
        {**found[sample["name"]], "stated_sex": sample["sex"], "purity": sample["purity"]}
        for sample in shown_samples(summary)
        if sample["cells"]
    ]
    doubted = {
        name: each["severity"]
        for each in summary["findings"]
        if each["code"] == "sex_mismatch"
        for name in each["samples"]
    }
    samples.sort(key=lambda sample: len(samples) > MOST_RNA_ROWS and sample["name"] not in doubted)
    classes = zip(rna["classes"], CLASS_TITLES, strict=True)
    return {
        "summary": rna,
        "kinds": KINDS,
        "samples": samples[:MOST_RNA_ROWS],
        "more_samples": len(samples) > MOST_RNA_ROWS,
        "classes": [{**each, "name": title} for each, title in classes if each["cells"]],
        "doubted": doubted,
        "with_sex": any(sample["sex"] != "unknown" for sample in rna["samples"]),
        "with_stated_sex": any(sample["sex"] for sample in summary["samples"]),
        "with_other_sex": any(sample["other_sex"] is not None for sample in rna["samples"]),
    }
