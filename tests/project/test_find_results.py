import shutil
from pathlib import Path

import pytest
from project.results import across, edit, store

from scdemultiplex import InputError, combine

STORED = Path(__file__).parents[1] / "cli" / "stored" / "0.1.0" / "results"


def names(project):
    return project.pools["pool"].tolist()


def table(folder, text):
    (folder / "pools.csv").write_text(text)
    return folder / "pools.csv"


def test_results_are_found_as_files_folders_or_folders_of_folders_in_natural_order(tmp_path):
    paths = [store(tmp_path / "all", name) for name in ("day10", "day2")]
    for given in (paths, [path.parent for path in paths], tmp_path / "all", str(tmp_path)):
        assert names(combine(given)) == ["day2", "day10"]


def test_a_result_of_the_first_release_opens_whole(tmp_path):
    project = combine(STORED, tmp_path)
    assert project.summary["verdict"] == "pass"
    assert project.summary["classes"] == {"singlets": 52, "doublets": 7, "negatives": 1}
    assert project.samples["cells"].tolist() == [13, 16, 23]
    assert project.samples["purity"].tolist() == [0.9948, 0.9993, 0.9991]
    assert project.tags["signal_over_background"][0] == 150
    assert [len((tmp_path / file).read_text().split()) for file in project.samples["barcodes"]] == [
        13,
        16,
        23,
    ]


def test_a_result_of_the_first_release_is_judged_and_needs_its_calls(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "old")
    edit(folder / "pool.summary.json", lambda summary: summary["samples"][0].update(purity=0.5))
    assert combine(folder).samples["verdict"].tolist() == ["fail", "pass", "pass"]
    (folder / "pool.calls.csv").unlink()
    with pytest.raises(InputError, match=r"pool\.calls\.csv does not exist"):
        combine(folder)


def test_the_sheets_pool_names_a_result_with_the_default_prefix(tmp_path):
    edit(store(tmp_path, "a", prefix="pool"), lambda summary: summary["input"].update(pool="day 1"))
    assert names(combine(tmp_path)) == ["day 1"]


def test_a_listed_pool_is_found_under_another_spelling_or_prefix(tmp_path):
    store(tmp_path, "day_1")
    for name in ("capture1", "capture2"):
        edit(store(tmp_path, name), lambda summary: summary["input"].update(pool="Day 2"))
    project = combine(tmp_path, pools=table(tmp_path, "pool,stained_pool\nDay 1,\nDay 2,mix\n"))
    assert names(project) == ["day_1", "capture1", "capture2"]
    assert project.summary["checks"]["stained_pools"] == ["mix"]


def test_two_results_of_one_name_are_refused_until_a_table_names_them(tmp_path):
    for name in "ab":
        store(tmp_path, name, prefix="pool")
    with pytest.raises(InputError, match=r"Two results have the name 'pool'.*--prefix"):
        combine(tmp_path)
    project = combine(tmp_path, pools=table(tmp_path, "pool,result\nlate,b\nearly,a\n"))
    assert names(project) == ["late", "early"]
    assert project.samples["id"].is_unique


def test_a_result_is_never_counted_twice(tmp_path):
    path = store(tmp_path, "a")
    with pytest.raises(InputError, match="given twice"):
        combine([tmp_path, path])
    with pytest.raises(InputError, match="given twice"):
        combine(pools=table(tmp_path, "pool,result\nx,a\ny,a\n"))


@pytest.mark.parametrize(("given", "message"), [("empty", "holds no result"), ("gone", "does not exist")])
def test_a_place_with_no_result_is_refused(tmp_path, given, message):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=message):
        combine([store(tmp_path, "a"), tmp_path / given], tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda summary: summary.update(schema_version=2), r"newer format \(2\).*Upgrade"),
        (lambda summary: summary.update(schema_version=2, pools=[], samples=None), "newer format"),
        (dict.clear, "damaged"),
        (lambda summary: summary.pop("classes"), "damaged"),
        (lambda summary: summary["samples"][0].update(cells="many"), "damaged"),
        (lambda summary: summary["samples"][0].pop("file"), "names no barcode lists"),
        (lambda summary: summary["samples"][0].update(purity=float("nan")), "damaged"),
        (lambda summary: summary["tags"][0]["wells"][0].pop("signal"), "damaged"),
    ],
)
def test_a_newer_or_damaged_summary_is_refused(tmp_path, change, message):
    edit(store(tmp_path, "a"), change)
    with pytest.raises(InputError, match=message):
        combine(tmp_path)


def test_a_truncated_or_half_replaced_result_is_refused(tmp_path):
    store(tmp_path, "a")
    path = store(tmp_path, "b")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match=r"b\.summary\.json is damaged"):
        combine(tmp_path)
    path.unlink()
    path.with_name("b.INCOMPLETE.txt").write_text("b.calls.csv\nb.summary.json\n")
    for given in (tmp_path, path):
        with pytest.raises(InputError, match="incomplete"):
            combine(given)


def test_a_listed_pool_with_no_result_fails_even_if_none_has_one(tmp_path):
    sheet = table(tmp_path, "pool,sample,tags\nb,A,HTO_1\nb,B,HTO_2\na,,\n")
    nothing = combine(pools=sheet, outdir=tmp_path / "out", h5ad="project")
    assert across(nothing) == [("no_result", "fail", ["b", "a"], [])]
    assert "No pool gave a result." in (tmp_path / "out" / "project.report.html").read_text("utf-8")
    assert (tmp_path / "out" / "project.samples.csv").read_text().startswith("pool,sample,id,tags,cells,")
    project = combine([store(tmp_path, "a"), store(tmp_path, "extra")], pools=sheet)
    assert project.pools[["pool", "verdict", "has_result"]].to_numpy().tolist() == [
        ["b", "fail", False],
        ["a", "pass", True],
        ["extra", "pass", True],
    ]


def test_links_lead_to_where_staged_results_will_be_published(tmp_path):
    (task := tmp_path / "task").mkdir()
    for file in store(tmp_path, "day_1-ab").parent.glob("*.*.*"):
        (task / file.name).symlink_to(file)
    sheet = table(task, "pool,result,published\nday 1,day_1-ab.summary.json,day_1-ab\n")
    project = combine(pools=sheet, outdir=task)
    assert project.pools["report"].tolist() == ["day_1-ab/day_1-ab.report.html"]
    assert project.samples.loc[0, ["pool", "id", "barcodes"]].tolist() == [
        "day 1",
        "day_1-ab__A",
        "day_1-ab/day_1-ab.barcodes/A.txt",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,tags\nA,HTO_1\n", "needs a header row with the columns pool"),
        ("pool,stained_pool\n", "no samples or pools"),
        ("pool,stained_pool\na,x\n,y\n", "row 3: there is no pool"),
        ("pool,stained_pool\na,x\na,y\n", "more than one stained_pool: x, y"),
        ("pool,result\na,elsewhere\n", "elsewhere does not exist"),
    ],
)
def test_a_bad_table_of_pools_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        combine(store(tmp_path, "a"), pools=table(tmp_path, text))


SHEET = (
    "pool_id,sample,tags,donor\n# day one\na,A,hto 1,P1\na,B,HTO_2,P2\na,C,HTO_3,\na,D,HTO_4,\nTotal,4,,\n"
)


@pytest.mark.parametrize(
    ("sheet", "severity", "samples"),
    [
        (SHEET, None, []),
        (SHEET.replace("A,hto 1", "A,HTO_2").replace("B,HTO_2", "B,HTO_1"), "fail", ["A", "B"]),
        (SHEET.replace("a,C", "a,E"), "warn", ["C", "E"]),
        (SHEET.replace("P2", "P3"), "warn", ["B"]),
        (SHEET.replace("HTO_4", "HTO_9"), "fail", ["A", "D"]),
    ],
)
def test_a_sheet_is_compared_with_the_one_that_the_pool_was_run_with(tmp_path, sheet, severity, samples):
    result = store(tmp_path, "a", donor=["P1", "P2", None, None])
    findings = across(combine(result, pools=table(tmp_path, sheet)))
    assert findings == ([("sheets_disagree", severity, ["a"], samples)] if severity else [])
