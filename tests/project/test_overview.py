import csv
import json

import pytest
from project.results import across, called, edit, store

from scdemultiplex import combine
from scdemultiplex.core.findings import finding, with_findings
from scdemultiplex.core.settings import Settings
from scdemultiplex.inputs import Request
from scdemultiplex.outputs.bundle import Outputs
from scdemultiplex.project import combine_results
from scdemultiplex.request import run_job
from scdemultiplex.simulation import write_pool


def cells(seed):
    return called("ABCD", seed).calls["assignment"].value_counts()


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_named_samples_and_donors_are_summed_across_pools(tmp_path):
    store(tmp_path, "a", expected_cells=[100, 90, 80, 70], donor=["x", "x", "y", None])
    store(tmp_path, "b", seed=1, expected_cells=[50, None, 50, 50], donor=["x", "x", "y", None])
    project = combine(tmp_path)
    both = cells(0) + cells(1)
    totals = [(t["name"], t["cells"], t["expected_cells"]) for t in project.summary["sample_totals"]]
    assert totals == [
        ("A", both["A"], 150),
        ("B", both["B"], None),
        ("C", both["C"], 130),
        ("D", both["D"], 120),
    ]
    donors = [(total["name"], total["cells"]) for total in project.summary["donor_totals"]]
    assert donors == [("x", both["A"] + both["B"]), ("y", both["C"])]
    assert project.samples["total_cells"].tolist() == 2 * both[list("ABCD")].tolist()
    assert project.pools["singlets"].sum() == project.samples["cells"].sum() == both[list("ABCD")].sum()


def test_a_name_that_batches_reuse_has_a_total_for_each_donor(tmp_path):
    store(tmp_path, "a", donor=["P1", "P1", "x", None])
    store(tmp_path, "b", seed=1, donor=["P2", None, "x", None])
    project, a, b = combine(tmp_path), cells(0), cells(1)
    assert [(t["name"], t["donor"], t["cells"]) for t in project.summary["sample_totals"]] == [
        *(("A", "P1", a["A"]), ("A", "P2", b["A"]), ("B", "P1", a["B"]), ("B", None, b["B"])),
        *(("C", "x", a["C"] + b["C"]), ("D", None, a["D"] + b["D"])),
    ]
    assert project.samples.query("sample == 'A'")["total_cells"].tolist() == [a["A"], b["A"]]


def test_purity_and_doublets_are_summed_only_where_every_list_has_them(tmp_path):
    store(tmp_path, "a", purity=[0.9, None, 1, 1], doublets=[5, None, 0, 1])
    store(tmp_path, "b", seed=1, purity=[0.5, 1, 1, 1], doublets=[7, 2, 0, 1])
    project, a, b = combine(tmp_path), cells(0)["A"], cells(1)["A"]
    totals = [(total["purity"], total["doublets"]) for total in project.summary["sample_totals"]]
    assert totals == [(round((0.9 * a + 0.5 * b) / (a + b), 4), 12), (None, None), (1, 0), (1, 2)]
    assert project.samples["doublets"].fillna(-1).tolist() == [5, -1, 0, 1, 7, 2, 0, 1]


def test_lists_that_are_named_after_known_donors_are_summed(tmp_path):
    for seed in range(2):
        write_pool(tmp_path / f"pool{seed}", 300, 2, sites=300, seed=seed, bam=True)
        request = Request(tmp_path / f"pool{seed}/cellsnp", known_donors=tmp_path / f"pool{seed}/donors.vcf")
        run_job(request, Settings(), Outputs(tmp_path / "calls", f"day{seed}", report=False))
    summary = combine(tmp_path / "calls").summary
    assert [total["pools"] for total in summary["sample_totals"]] == 2 * [["day0", "day1"]]
    assert (summary["verdict"], len(summary["checks"]["confirmed_samples"])) == ("pass", 2)


def test_a_mix_of_donors_has_one_total_in_whatever_order_it_is_typed(tmp_path):
    store(tmp_path, "a", donor=["P1|P2", None, None, None])
    store(tmp_path, "b", donor=["P2 | P1", None, None, None])
    (total,) = combine(tmp_path).summary["donor_totals"]
    assert (total["name"], total["pools"]) == ("P1|P2", ["a", "b"])


def test_a_sample_named_only_by_its_tag_is_never_summed(tmp_path):
    store(tmp_path, "a", None)
    store(tmp_path, "b", None, seed=1)
    project = combine(tmp_path)
    assert len(project.samples) == 8
    assert project.summary["sample_totals"] == []
    assert project.samples["total_cells"].isna().all()


def test_a_pools_own_findings_reach_the_project_and_only_its_own_samples(tmp_path):
    store(tmp_path, "a")
    problem = finding("low_purity", "fail", "B is impure.", "Look.", samples=["B"])
    edit(store(tmp_path, "b"), lambda summary: summary.update(with_findings(summary, [problem])))
    project = combine(tmp_path)
    assert project.summary["verdict"] == "fail"
    assert project.summary["findings"][0] == {**problem, "pools": ["b"], "scope": "pool"}
    assert project.summary["warnings"] == ["b: B is impure. Look."]
    assert project.pools[["verdict", "messages"]].to_numpy().tolist() == [
        ["pass", ""],
        ["fail", "B is impure."],
    ]
    assert project.samples.query("verdict != 'pass'")["id"].tolist() == ["b__B"]


@pytest.mark.parametrize(
    ("weak", "stained", "blamed"),
    [
        ({"a": [1], "b": [1]}, "abc", ["a", "b"]),
        ({"a": [1], "b": [1]}, "aac", None),  # one staining, which may have gone wrong once
        ({"a": [1]}, "abc", None),
        ({"a": [0, 1, 2, 3], "b": [0, 1, 2, 3]}, "abc", None),  # the pools are poor, and not one reagent
    ],
)
def test_a_reagent_that_fails_again_and_again_is_named(tmp_path, weak, stained, blamed):
    for name, mix in zip("abc", stained, strict=True):
        edit(
            store(tmp_path, name, metadata=4 * [{"stained_pool": mix}]),
            lambda summary, name=name: [
                summary["tags"][tag]["wells"][0].update(status="weak") for tag in weak.get(name, ())
            ],
        )
    project = combine(tmp_path)
    assert across(project) == ([("failing_reagent", "warn", blamed, [])] if blamed else [])
    assert not blamed or project.summary["findings"][0]["tags"] == ["HTO_2"]


def test_metadata_stays_text_and_never_replaces_a_column(tmp_path):
    store(
        tmp_path, "a", ("=A", "B", "C", "D"), metadata=4 * [{"cells": "007", "+dose": "=1+1", "n": 'a,\n"b'}]
    )
    store(tmp_path, "b")
    combine(tmp_path, tmp_path)
    with (tmp_path / "project.samples.csv").open(newline="") as file:
        first, *_, last = csv.DictReader(file)
    assert list(first)[:9] == [
        "pool",
        "sample",
        "id",
        "tags",
        "cells",
        "status",
        "purity",
        "barcodes",
        "verdict",
    ]
    assert (first["sample"], first["cells"]) == ("'=A", str(cells(0)["A"]))
    assert (first["sheet_cells"], first["'+dose"], first["n"]) == ("007", "'=1+1", 'a,\n"b')
    assert last["sheet_cells"] == ""


def test_a_rerun_gives_the_same_bytes_and_does_not_read_its_own_summary(tmp_path):
    store(tmp_path, "a")
    store(tmp_path, "project")
    project = combine(tmp_path, tmp_path)
    before = files(tmp_path)
    assert json.loads(before["project.summary.json"]) == project.summary
    combine([tmp_path], tmp_path)
    assert files(tmp_path) == before


def test_a_new_run_in_the_same_folder_removes_what_was_made_from_the_old(tmp_path):
    store(tmp_path, "results", prefix="a")
    combine(tmp_path / "results", tmp_path / "results")
    store(tmp_path, "results", "BACD", prefix="a")
    assert not list(tmp_path.glob("results/project.*"))


@pytest.mark.filterwarnings("error")
def test_python_warns_of_a_fail_and_the_commands_path_does_not(tmp_path):
    store(tmp_path, "a")
    sheet = tmp_path / "pools.csv"
    sheet.write_text("pool\na\nb\n")
    assert combine(tmp_path).summary["verdict"] == "pass"
    assert combine_results([tmp_path], None, sheet, None).summary["verdict"] == "fail"
    with pytest.warns(UserWarning, match=r"The verdict is fail\. There is no result for b") as caught:
        combine(tmp_path, pools=sheet)
    assert caught[0].filename == __file__


def test_the_samples_table_keeps_the_positions_of_its_earlier_columns(tmp_path):
    store(tmp_path, "a", metadata=4 * [{"dose": "1"}])
    assert list(combine(tmp_path).samples)[13:] == [
        *("same_sample_doublets", "rna_sex", "total_cells", "total_verdict", "messages", "dose", "doublets")
    ]
