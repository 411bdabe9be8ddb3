"""Every release's summary is read as today's, and a damaged one is refused in words."""

import json
import shutil
from importlib.resources import files
from pathlib import Path

import msgspec
import pytest

from scdemultiplex import InputError, demultiplex
from scdemultiplex.core.findings import headline
from scdemultiplex.core.result import Summary
from scdemultiplex.inputs.stored_summary import read_summary

STORED = Path(__file__).parents[1] / "cli" / "stored"


@pytest.fixture
def edited(tmp_path):
    def edit(release, change):
        path = shutil.copytree(STORED / release / "results", tmp_path / "results") / "pool.summary.json"
        stored = json.loads(path.read_text())
        change(stored)
        path.write_text(json.dumps(stored))
        return path

    return edit


def holds(new, old):
    """Whether every value of `old` is in `new`, unchanged."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("release", sorted(path.name for path in STORED.iterdir()))
def test_a_stored_summary_is_read_whole(release):
    path = STORED / release / "results/pool.summary.json"
    summary = read_summary(path)
    assert holds(summary, json.loads(path.read_text()))
    assert [label["tag_names"] for label in summary["samples"][0]["labels"]] == [["HTO_1"]]


def test_a_result_of_the_first_release_is_judged_as_a_new_run_is():
    judged = read_summary(STORED / "0.1.0/results/pool.summary.json")
    again = demultiplex(STORED / "0.1.0/counts.csv").summary
    assert (judged["verdict"], judged["findings"]) == (again["verdict"], again["findings"])


def test_its_warnings_are_kept_only_if_they_were_about_the_files(edited):
    about_files = "75 of the 1,500 cells in cells.txt have no counts in counts.csv; they are called Negative."

    def as_by_the_published_method(stored):
        stored["warnings"] = [about_files, "Tag HTO_9 has no signal. It has no counts."]
        stored["wells"][0]["joint"] = None
        for sample in stored["samples"]:
            sample["purity"] = None

    judged = read_summary(edited("0.1.0", as_by_the_published_method))
    assert judged["warnings"] == [about_files]
    assert [found["code"] for found in judged["findings"]] == ["input_warning", "unknown_purity"]
    assert headline(judged) == "Check 1 point before you use the lists."


def test_the_shipped_schema_is_that_of_the_types():
    shipped = json.loads((files("scdemultiplex") / "summary.schema.json").read_text())
    assert shipped == msgspec.json.schema(Summary), "Run `make schema`."


FINDING = {"code": "x", "severity": "grave", "samples": [], "tags": [], "message": "", "advice": ""}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda stored: stored.update(findings=[FINDING]), r"findings\[0\].severity"),
        (lambda stored: stored["samples"][1].update(cells="many"), r"samples\[1\].cells"),
        (lambda stored: stored["rna"].pop("samples"), "damaged"),
        (lambda stored: stored.update(wells=3), "damaged"),
        (lambda stored: stored.update(cells=float("nan")), "damaged"),
        (lambda stored: stored.update(schema_version=2), "Upgrade"),
    ],
)
def test_a_summary_that_no_release_wrote_is_refused(edited, change, cause):
    with pytest.raises(InputError, match=cause):
        read_summary(edited("0.3.0", change))
