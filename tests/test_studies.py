"""A few of the benchmark's random studies, over simulated tags. Each must keep every promise."""

from dataclasses import replace

import numpy as np
import pytest
from scoring import promises
from scoring.studies import draw_study, draw_untagged_study

from scdemultiplex.simulation import simulate_counts


def simulated_study(seed):
    counts, truth = simulate_counts(4000, 8, quality=["good", "fair"][seed % 2], seed=seed)
    return draw_study(counts, truth, np.random.default_rng(seed))


@pytest.mark.parametrize("seed", range(8))
def test_a_hashed_study_keeps_its_promises(seed):
    study = simulated_study(seed)
    runs = promises.run_study(study)
    assert all(runs.values())
    assert list(promises.broken_promises(study, runs)) == [], (study.design, study.accidents)


@pytest.mark.parametrize("seed", range(2))
def test_a_study_without_tags_keeps_its_promises(seed):
    study = draw_untagged_study(np.random.default_rng(seed))
    runs = promises.run_study(study)
    assert all(runs.values())
    assert list(promises.broken_promises(study, runs)) == [], (study.design, study.accidents)


def test_each_promise_is_seen_to_break():
    study = simulated_study(0)
    first, second = study.counts.columns[:2]
    study = replace(study, accidents=[], tagged=replace(study.tagged, named=((first,),)))
    honest = promises.run_study(study)["tags"]
    warning = {"code": "failed_stain", "severity": "warn", "samples": [], "tags": [first]}
    samples = [sample | {"verdict": "pass"} for sample in honest.summary["samples"]]
    runs = {
        "tags": promises.Run(honest.summary | {"findings": [warning]}, honest.calls),
        "rna": promises.Run(
            honest.summary | {"samples": samples, "findings": [warning | {"code": "debris", "tags": []}]},
            honest.calls.replace(first, second),
        ),
    }
    assert {broken.promise for broken in promises.broken_promises(study, runs)} == set(promises.PROMISES)
