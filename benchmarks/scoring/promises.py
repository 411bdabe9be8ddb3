"""Run random studies with and without each witness, and count how often a promise to the user breaks."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact
from timing.measure import note, table

from scdemultiplex import InputError, demultiplex
from scdemultiplex.core.result import SampleSummary, Summary
from scoring import accidents
from scoring.labelled import Labelled
from scoring.studies import Study, draw_study, draw_untagged_study
from scoring.unmodelled import UNMODELLED

SEED = 1
STUDIES = 300
UNTAGGED_EVERY = 8  # so many studies hold one without tags
DRAWS = 8  # of each accident that the model has no term for

PURITY_SLACK = 0.06  # and two standard errors
LEAST_LIST = 20  # cells; a shorter list's purity cannot be measured
LEAST_RIGHT = 50  # cells of a sample or a type, of which a share can be lost beyond chance
MOST_LOST = {"sample": 0.1, "cell type": 0.3}
CHANCE = 0.01  # of Fisher's test, that a list's share of wrong cells has risen
CLASSES = ["Doublet", "Negative"]

OVERSTATED = "An overstated list passes"
MORE_WRONG = "A witness makes a list less pure"
LOST = "A witness costs a sample or a cell type its cells"
UNTOLD = "A witness silences a fault that the tags tell of"
FALSE_ALARM = "A healthy study is alarmed"
PROMISES = [OVERSTATED, MORE_WRONG, LOST, UNTOLD, FALSE_ALARM]
# A run, and the same with one more witness.
COMPARED = [("tags", "rna"), ("tags", "reads"), ("reads", "both"), ("rna", "both")]


class Run(NamedTuple):
    summary: Summary
    calls: pd.Series

    @property
    def alarms(self) -> list[dict]:
        return [finding for finding in self.summary["findings"] if finding["severity"] != "note"]


class Broken(NamedTuple):
    promise: str
    detail: str


def _run(source: object, **options: object) -> Run | None:
    """None if the pool is refused, which tells the user and misleads nobody."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=UserWarning)  # that of a failed verdict
            result = demultiplex(source, max_iterations=0, **options)
    except InputError:
        return None
    return Run(result.summary, result.calls["assignment"].astype(str))


def run_study(study: Study) -> dict[str, Run | None]:
    with TemporaryDirectory() as folder:
        alleles = study.write_alleles(Path(folder))
        if study.counts is None:
            return {"reads": _run(alleles), "both": _run(alleles, rna=study.genes)}
        witnesses = {"tags": {}, "rna": {"rna": study.genes}, "reads": {"genetics": alleles}}
        witnesses["both"] = witnesses["rna"] | witnesses["reads"]
        given = {"tags": list(study.counts), "samples": study.sheet}
        return {name: _run(study.counts, **given, **more) for name, more in witnesses.items()}


def _named_by_truth(study: Study, run: Run) -> Run:
    """A list that no sheet names, as a donor's or a pair of tags', is the sample that fills most of it."""
    declared = set() if study.sheet is None else set(study.sheet["sample"]) - set(study.tagged.paired)
    singlets = study.truth[~study.truth.isin([*CLASSES, *declared])]
    fills = pd.crosstab(run.calls[singlets.index], singlets).drop(
        index=[*CLASSES, *declared], errors="ignore"
    )
    names = fills.idxmax(axis=1).to_dict() if fills.size else {}
    samples = [
        sample | {"truth": names.get(sample["name"], sample["name"])} for sample in run.summary["samples"]
    ]
    return Run(run.summary | {"samples": samples}, run.calls)


def _is_right(study: Study, run: Run) -> pd.Series:
    return (
        run.calls.map({sample["name"]: sample["truth"] for sample in run.summary["samples"]}) == study.truth
    )


def overstated(run: Run, right: pd.Series) -> Iterator[tuple[SampleSummary, float]]:
    """Each list that states too high a purity, with its true one. To pass with none is to state 100%."""
    for sample in run.summary["samples"]:
        members = right[run.calls == sample["name"]]
        if len(members) >= LEAST_LIST and (sample["purity"] is not None or sample["verdict"] == "pass"):
            slack = PURITY_SLACK + 2 * np.sqrt(members.var(ddof=0) / len(members))
            if (sample["purity"] or 1) - members.mean() > slack:
                yield sample, members.mean()


def _harm(study: Study, before: Run, after: Run) -> Iterator[Broken]:
    """What one more witness did to the lists and to the findings."""
    was_right, is_right = _is_right(study, before), _is_right(study, after)
    for sample in before.summary["samples"]:
        lists = [
            right[run.calls == sample["name"]] for run, right in ((after, is_right), (before, was_right))
        ]
        wrong_and_right = [[(~members).sum(), members.sum()] for members in lists]
        if len(lists[1]) >= LEAST_LIST and fisher_exact(wrong_and_right, "greater").pvalue < CHANCE:
            yield Broken(MORE_WRONG, f"{sample['name']} from {lists[1].mean():.3f} to {lists[0].mean():.3f}")
    for kind, groups in (
        ("sample", study.truth),
        ("cell type", pd.Series(study.cell_types, study.truth.index)),
    ):
        for name, stays in is_right[was_right].groupby(groups):
            if len(stays) >= LEAST_RIGHT and (~stays).mean() > MOST_LOST[kind]:
                yield Broken(LOST, f"{kind} {name} loses {(~stays).sum()} of {len(stays)}")
    told_before, told_after = (
        {name for finding in run.alarms for name in (*finding["tags"], *finding["samples"])}
        for run in (before, after)
    )
    for tags in study.tagged.named:
        if told_before.intersection(tags) and not told_after.intersection(tags):
            yield Broken(UNTOLD, f"nothing names {' or '.join(tags)}")
    if study.tagged.warned and before.alarms and not after.alarms:
        yield Broken(UNTOLD, "a sample has no tag, and the pool passes")


def _false_alarms(study: Study, run: Run, tags_alone: Run | None) -> set[str]:
    """The tags' own warnings are left aside, as some real pools are poorly stained, and so are true ones."""
    true = {finding["code"] for finding in tags_alone.alarms} - {"poor_fit"} if tags_alone else set()
    if study.design in ("twins", "one_genotype"):
        true.add("same_genotype")
    if study.design == "two_in_a_sample" and not {"donor", "sex"} & set(study.sheet):
        true.add("sex_mismatch")  # nothing says that the list holds a man and a woman on purpose
    if study.counts is None:  # the stated purity is held to the truth, and the shares are unequal
        true |= {"low_purity", "few_cells"}
    return {finding["code"] for finding in run.alarms} - true


def broken_promises(study: Study, all_runs: dict[str, Run | None]) -> Iterator[Broken]:
    runs = {name: _named_by_truth(study, run) for name, run in all_runs.items() if run}
    for name, run in runs.items():
        for sample, purity in overstated(run, _is_right(study, run)):
            if sample["verdict"] == "pass":
                yield Broken(
                    OVERSTATED, f"{name}: {sample['name']} states {sample['purity']}, is {purity:.3f}"
                )
        if not study.accidents and (codes := _false_alarms(study, run, runs.get("tags"))):
            yield Broken(FALSE_ALARM, f"{name}: {', '.join(sorted(codes))}")
    for before, after in COMPARED:
        if before in runs and after in runs:
            for promise, detail in _harm(study, runs[before], runs[after]):
                yield Broken(promise, f"{before} to {after}: {detail}")
        elif before in runs and after in all_runs:
            yield Broken(LOST, f"{before} to {after}: the pool is refused")
    if not study.accidents and not runs:
        yield Broken(FALSE_ALARM, "the pool is refused")


def _of_eight_donors(pools: list[Labelled]) -> list[Labelled]:
    return [pool for pool in pools if not pool.groups and pool.counts.shape[1] >= 8]


def numbered_study(pools: list[Labelled], seed: int, number: int) -> Study:
    rng, pools = np.random.default_rng([seed, number]), _of_eight_donors(pools)
    if number % UNTAGGED_EVERY == UNTAGGED_EVERY - 1:
        return draw_untagged_study(rng)
    pool = pools[rng.integers(len(pools))]
    return draw_study(pool.counts, pool.truth, rng)


def studies(pools: list[Labelled]) -> None:
    """The studies in which each promise breaks. Each break is described on standard error."""
    rows = []
    for number in range(STUDIES):
        study = numbered_study(pools, SEED, number)
        broken = list(broken_promises(study, run_study(study)))
        for promise, detail in broken:
            note(f"Study {number} ({', '.join([study.design, *study.accidents])}). {promise}: {detail}")
        kind = "No tags" if study.counts is None else "With accidents" if study.accidents else "Healthy"
        promises = {each.promise for each in broken}
        rows.append(
            {"": kind, "Studies": True, **{name: name in promises for name in PROMISES}, "Any": bool(broken)}
        )
    _count("Random studies that break a promise", rows)


def self_check(pools: list[Labelled]) -> None:
    """Accidents that the model has no term for, judged by the tags alone."""
    rows, pools = [], _of_eight_donors(pools)
    for number, kind in enumerate(np.repeat(UNMODELLED, DRAWS)):
        rng = np.random.default_rng([SEED, number])
        source = pools[rng.integers(len(pools))]
        pool = accidents.keep_about(kind(accidents.intact(source.counts, source.truth, rng), rng), 3000, rng)
        run = _run(pool.counts, tags=list(pool.counts))
        verdicts = (
            [sample["verdict"] for sample, _ in overstated(run, run.calls == pool.truth)] if run else []
        )
        rows.append(
            {
                "": kind.__name__.replace("_", " ").capitalize(),
                "Pools": True,
                "`poor_fit`": bool(run) and any(finding["code"] == "poor_fit" for finding in run.alarms),
                "Overstated": bool(verdicts),
                "And passes": "pass" in verdicts,
            }
        )
    _count("Accidents without a term", rows)


def _count(title: str, rows: list[dict[str, object]]) -> None:
    counted = pd.DataFrame(rows).groupby("", sort=False).sum()
    counted.loc["All"] = counted.sum()
    table(title, ["", *counted.columns], counted.reset_index().astype(str).to_numpy().tolist())
