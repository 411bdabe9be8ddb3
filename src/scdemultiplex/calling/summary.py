"""The summary of a run, which is built here and nowhere else. `core/result.py` describes each key."""

from typing import cast

import numpy as np
import pandas as pd

from scdemultiplex import __version__
from scdemultiplex.calling.joint_summary import describe_fit, samples_without_purity
from scdemultiplex.calling.staining import TagLevels, describe_untagged
from scdemultiplex.calling.table import assignment_names, label_names
from scdemultiplex.calling.wells import WellFit, join, join_calls
from scdemultiplex.core.pool import DOUBLET, NEGATIVE, Label, Pool, SampleFacts
from scdemultiplex.core.result import (
    SCHEMA_VERSION,
    Changes,
    ClassCounts,
    DoubletRate,
    Move,
    RoundSummary,
    SampleLabel,
    SampleSummary,
    StageSummary,
    Status,
    Summary,
    TagInWell,
    TagSummary,
    Untagged,
    WellSummary,
    WitnessSections,
)
from scdemultiplex.core.settings import Settings
from scdemultiplex.models.arrays import Floats, Ints
from scdemultiplex.models.decision import probability_right


def count_classes(calls: Ints) -> ClassCounts:
    doublets, negatives = (int(np.count_nonzero(calls == kind)) for kind in (DOUBLET, NEGATIVE))
    return ClassCounts(singlets=len(calls) - doublets - negatives, doublets=doublets, negatives=negatives)


def _changes(pool: Pool, before: Ints, after: Ints) -> Changes:
    """The cells whose assignment differs between two stages. Two labels of one sample do not differ."""
    names, codes = np.unique(np.array(assignment_names(pool), dtype=object), return_inverse=True)
    old, new = codes[before], codes[after]
    # One number stands for each pair of assignments, so that the pairs can be counted in one pass.
    pairs, cells = np.unique((old * len(names) + new)[old != new], return_counts=True)
    moves = [
        Move(before=names[pair // len(names)], after=names[pair % len(names)], cells=int(count))
        for pair, count in zip(pairs, cells, strict=True)
    ]
    return Changes(changed=int(cells.sum()), moves=sorted(moves, key=lambda move: -move["cells"]))


def _stages(pool: Pool, calls: dict[str, Ints]) -> list[StageSummary]:
    after = list(calls.values())
    return [
        cast(StageSummary, {"stage": name, **count_classes(new), **_changes(pool, old, new)})
        for name, old, new in zip(calls, [after[0], *after], after, strict=False)
    ]


def _well(pool: Pool, fit: WellFit, untagged: Untagged) -> WellSummary:
    rounds = []
    before = fit.start
    for number, step in enumerate(fit.refinement.rounds if fit.refinement else (), start=1):
        changed = int(np.count_nonzero(step.calls != before))
        rounds.append(
            RoundSummary(round=number, changed=changed, undone=step.undone, **count_classes(step.calls))
        )
        before = step.calls
    return WellSummary(
        well=fit.well.number,
        name=pool.well_names.get(fit.well.number),
        cells=len(fit.well.rows),
        stop_reason=fit.refinement.stop.value if fit.refinement else None,
        rounds=rounds,
        joint=describe_fit(pool, fit),
        untagged=untagged,
    )


def _overall(statuses: list[Status]) -> Status:
    """Absent if all are, and else weak if any is."""
    if set(statuses) <= {"absent"}:
        return "absent"
    return "weak" if "weak" in statuses else "good"


def _sample_status(labels: list[Label], tags: list[TagSummary]) -> Status:
    """A label that lacks any of its tags is absent. A sample that lacks only some of its labels is weak."""
    of_labels: list[Status] = []
    for label in labels:
        of_tags = [
            fit["status"] for tag in label.tags for fit in tags[tag]["wells"] if fit["well"] == label.well
        ]
        of_labels.append("absent" if "absent" in of_tags else _overall(of_tags))
    status = _overall(of_labels)
    return "weak" if status == "good" and "absent" in of_labels else status


def _tags(pool: Pool, wells: list[list[TagInWell]]) -> list[TagSummary]:
    totals = pool.counts.sum(axis=0, dtype=np.int64).tolist()
    tags = []
    for name, tag_id, total, *in_wells in zip(
        pool.tags, pool.tag_ids or pool.tags, totals, *wells, strict=True
    ):
        status = _overall([tag["status"] for tag in in_wells])
        typical = next(tag for tag in in_wells if tag["status"] == status)
        reason = f"Well {typical['well']}: {typical['reason']}" if len(wells) > 1 else typical["reason"]
        tags.append(
            TagSummary(name=name, id=tag_id, total_count=total, status=status, reason=reason, wells=in_wells)
        )
    return tags


def _samples(
    pool: Pool, wells: list[WellFit], table: pd.DataFrame, tags: list[TagSummary], no_purity: set[str]
) -> list[SampleSummary]:
    """Each list's size and estimates. The samples of `no_purity` get none of those that rest on the fit.

    A list's purity is the mean probability that its calls are right. Its doublets are the sum of its cells'
    `doublet_probability`, which also counts those of two cells of this one sample.
    """
    calls = join_calls(pool, wells, [fit.calls for fit in wells])
    is_listed = calls >= 0

    def sum_by_label(values: Floats) -> Floats:
        return np.bincount(calls[is_listed], values[is_listed], len(pool.labels)).astype(float)

    cells = np.bincount(calls[is_listed], minlength=len(pool.labels))
    right = sum_by_label(
        join(pool, wells, [probability_right(fit.posterior, fit.well.samples, fit.calls) for fit in wells])
    )
    all_doublets = sum_by_label(table["doublet_probability"].to_numpy())
    same_label_shares = np.zeros(len(pool.labels))
    for fit in wells:
        same_label_shares[fit.well.pool_labels] = fit.same_label_shares
    same_label_doublets = np.where(cells > 0, right * same_label_shares, 0)

    labels_of_sample: dict[str, list[int]] = {}
    for index, label in enumerate(pool.labels):
        labels_of_sample.setdefault(label.sample, []).append(index)
    tag_names, samples = label_names(pool), []
    for name, indexes in labels_of_sample.items():
        labels = [pool.labels[index] for index in indexes]
        listed, same_sample = int(cells[indexes].sum()), float(same_label_doublets[indexes].sum())
        has_purity = bool(listed) and name not in no_purity
        has_doublets = has_purity and np.isfinite(same_sample)
        facts = pool.sample_facts.get(name, SampleFacts())
        samples.append(
            SampleSummary(
                name=name,
                cells=listed,
                labels=[
                    SampleLabel(
                        tags=pool.tag_names(label),
                        tag_names=[pool.tags[tag] for tag in label.tags],
                        well=label.well,
                    )
                    for label in labels
                ],
                tags=list(dict.fromkeys(tag_names[index] for index in indexes)),
                wells=sorted({label.well for label in labels}),
                declared=any(label.declared for label in labels),
                status=_sample_status(labels, tags),
                purity=round(float(right[indexes].sum()) / listed, 4) if has_purity else None,
                same_sample_doublets=round(same_sample) if has_doublets else None,
                doublets=round(all_doublets[indexes].sum()) if has_doublets else None,
                verdict="pass",
                donor=facts.donor,
                sex=facts.sex,
                expected_cells=facts.expected_cells,
                metadata=dict(facts.metadata),
            )
        )
    return samples


def _doublet_rate(wells: list[WellFit], called: float) -> DoubletRate:
    """The true rate is that of the wells in which it can be estimated."""
    known = [(fit.joint.doublets, len(fit.calls)) for fit in wells if fit.joint.doublets is not None]
    in_all = sum(doublets for doublets, _ in known) / sum(cells for _, cells in known) if known else None
    return DoubletRate(called=round(called, 4), with_same_sample=None if in_all is None else round(in_all, 4))


def _chosen_cutoffs(pool: Pool, wells: int) -> dict[str, float]:
    """By tag; or as `<tag>_well<N>`, for a tag whose cutoff is not the same in every well."""
    chosen: dict[str, float] = {}
    for column in sorted({column for _, column in pool.cutoffs}):
        values = {well: value for (well, tag), value in sorted(pool.cutoffs.items()) if tag == column}
        shared = len(values) == wells and len(set(values.values())) == 1
        tag = pool.tags[column]
        chosen |= {tag if shared else f"{tag}_well{well}": value for well, value in values.items()}
    return chosen


def summarise(
    pool: Pool,
    wells: list[WellFit],
    table: pd.DataFrame,
    settings: Settings,
    levels: list[list[TagLevels]],
    staining: list[list[TagInWell]],
    sections: WitnessSections,
) -> Summary:
    """The whole summary but for its findings. `table` is the calls table, and the next lists are by well."""
    stages = {name: join_calls(pool, wells, [fit.stages[name] for fit in wells]) for name in wells[0].stages}
    calls = next(reversed(stages.values()))
    tags = _tags(pool, staining)
    well_summaries = [
        _well(pool, fit, describe_untagged(each)) for fit, each in zip(wells, levels, strict=True)
    ]
    no_purity = samples_without_purity(pool, well_summaries)
    if "genetics" in sections:
        # A list that joins two people from two wells is far less pure than each well's cells are.
        conflicts = sections["genetics"]["well_conflicts"]
        no_purity |= {each["samples"][0] for each in conflicts if len(set(each["samples"])) == 1}
        no_purity |= {each["name"] for each in sections["genetics"]["samples"] if each["doubt"] == "debris"}
    classes = count_classes(calls)
    return Summary(
        schema_version=SCHEMA_VERSION,
        version=__version__,
        input={"source": pool.source, **pool.described, "notes": list(pool.notes)},
        parameters={
            "method": settings.method.value,
            "fdr": settings.fdr,
            "max_iterations": settings.max_iterations,
            "refine": settings.refine.value,
            "min_probability": settings.min_probability,
            "cutoffs": _chosen_cutoffs(pool, len(wells)),
            "initial_calls": pool.initial_calls is not None,
        },
        cells=len(calls),
        classes=classes,
        doublet_rate=_doublet_rate(wells, classes["doublets"] / len(calls)),
        stop_reason=", ".join(dict.fromkeys(well["stop_reason"] or "" for well in well_summaries)) or None,
        verdict="pass",  # `diagnose` fills in this and the next two
        findings=[],
        warnings=[],
        samples=_samples(pool, wells, table, tags, no_purity),
        tags=tags,
        stages=_stages(pool, stages),
        from_initial_calls=_changes(pool, stages["initial_calls"], calls)
        if "initial_calls" in stages
        else None,
        wells=well_summaries,
        **sections,
    )
