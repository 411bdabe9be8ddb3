import numpy as np
import pytest
from project.results import across, edit, store

from scdemultiplex import InputError, combine

CELLS = (4000, 1000, 2000, 500)


def capture(root, name, samples="ABCD", cells=CELLS, stained="mix", names=None, **facts):
    def count(summary):
        for tag, number in zip(summary["tags"], cells, strict=True):
            tag["wells"][0]["positive_cells"] = int(number)
        for sample in summary["samples"]:
            sample["cells"] = int(cells[int(sample["tags"][0][-1]) - 1])

        for sample, own in zip(summary["samples"], names or (), strict=False):
            sample["name"] = own

    metadata = 4 * [{"Stained pool": stained} if stained else {}]
    edit(store(root, name, samples, metadata=metadata, **facts), count)


def test_names_swapped_in_one_sheet_fail_both_captures(tmp_path):
    capture(tmp_path, "a")
    capture(tmp_path, "b", "BACD")
    project = combine(tmp_path)
    assert across(project) == [("sample_swap", "fail", ["a", "b"], ["A", "B"])]
    assert "HTO_1 is A in a and B in b" in project.summary["warnings"][0]
    assert project.samples.query("verdict == 'fail'")["id"].tolist() == ["a__A", "a__B", "b__B", "b__A"]


def test_a_majority_of_captures_is_not_blamed(tmp_path):
    for name, samples in (("a", "BACD"), ("b", "ABCD"), ("c", "ABCD")):
        capture(tmp_path, name, samples)
    assert across(combine(tmp_path)) == [("sample_swap", "fail", ["a"], ["A", "B"])]


def test_a_misspelt_name_is_no_swap(tmp_path):
    capture(tmp_path, "a")
    capture(tmp_path, "b", "ABCd")
    assert across(combine(tmp_path)) == [("sheets_disagree", "warn", ["a", "b"], ["D", "d"])]


@pytest.mark.parametrize(
    ("cells", "samples"),
    [((1000, 4000, 2000, 500), ["A", "B"]), ((0, 1000, 2000, 500), ["A"]), ((8000, 2000, 4000, 500), ["D"])],
)
def test_shares_that_disagree_name_only_the_samples_that_changed(tmp_path, cells, samples):
    capture(tmp_path, "a")
    capture(tmp_path, "b", cells=cells)
    assert across(combine(tmp_path)) == [("shares_disagree", "warn", ["a", "b"], samples)]


def test_chance_and_loading_raise_no_alarm(tmp_path):
    rng = np.random.default_rng(0)
    for mix in range(10):
        shares = rng.dirichlet(np.full(4, 0.5))
        for cells in (30, 300, 3000, 30_000):
            capture(tmp_path, f"{mix}_{cells}", cells=rng.multinomial(cells, shares), stained=str(mix))
    project = combine(tmp_path)
    assert len(project.summary["checks"]["stained_pools"]) == 10
    assert across(project) == []


def test_a_table_of_pools_can_say_which_captures_belong_together(tmp_path):
    capture(tmp_path, "a", None, stained=None)
    capture(tmp_path, "b", None, CELLS[::-1], stained=None)
    assert across(combine(tmp_path)) == []
    (tmp_path / "pools.csv").write_text("pool,stained_pool\na,mix\nb,mix\n")
    assert [code for code, *_ in across(combine(tmp_path, pools=tmp_path / "pools.csv"))] == [
        "shares_disagree"
    ]


@pytest.mark.parametrize(
    ("cells", "stained", "found"),
    [
        (CELLS, (None, None), [("sample_swap", "warn", ["a", "b"], ["A", "B"])]),
        (CELLS, ("monday", None), []),
        (CELLS, ("monday", "tuesday"), []),
        ((1000, 4000, 2000, 500), (None, None), []),  # the tags were rotated, and the cells follow the names
        ((2000, 2000, 500, 4000), (None, None), []),  # another mix
    ],
)
def test_pools_that_only_look_like_captures_of_one_get_a_warning(tmp_path, cells, stained, found):
    capture(tmp_path, "a", stained=stained[0])
    capture(tmp_path, "b", "BACD", cells, stained=stained[1])
    assert across(combine(tmp_path)) == found


def test_one_capture_of_two_stained_pools_is_refused(tmp_path):
    store(tmp_path, "a", metadata=[{"stained_pool": mix} for mix in "xxxy"])
    with pytest.raises(InputError, match="more than one stained_pool: x, y"):
        combine(tmp_path)


def test_donors_swapped_in_one_sheet_fail_and_mark_the_totals(tmp_path):
    capture(tmp_path, "a", donor=["P1", "P2", "P3|P4", "P5"])
    capture(tmp_path, "b", donor=["P2", "P1", "P4 | P3", None])
    project = combine(tmp_path)
    assert across(project) == [("sample_swap", "fail", ["a", "b"], ["A", "B"])]
    assert "the donor of HTO_1 is P1 in a and P2 in b" in project.summary["warnings"][0]
    assert [total["name"] for total in project.summary["donor_totals"] if total["verdict"] == "fail"] == [
        "P1",
        "P2",
    ]
    assert project.samples["total_verdict"].tolist() == 2 * ["fail", "fail", "pass", "pass"]


def test_a_capture_that_names_no_donors_does_not_hide_a_swap_between_the_others(tmp_path):
    for name, donors in (("a", 4 * [None]), ("b", "wxyz"), ("c", "xwyz")):
        capture(tmp_path, name, donor=list(donors))
    assert across(combine(tmp_path)) == [("sample_swap", "fail", ["b", "c"], ["A", "B"])]


@pytest.mark.parametrize("form", ["{name}_c{n}", "lane{n}-{name}", "{name}{n}", "{name}_c{n}_{name}x"])
@pytest.mark.parametrize("people", [("Ann", "Bea", "Cem", "Dee"), ("P1d2", "P2d1", "P1d1", "P2d2")])
@pytest.mark.parametrize("swapped", [False, True])
def test_names_that_carry_their_capture_are_compared_without_it(tmp_path, form, people, swapped):
    form = form.replace("}{", "}.{") if people[0][-1].isdigit() else form
    first, second = ([form.format(name=name, n=n) for name in people] for n in (1, 2))
    for name, names in (("a", first), ("b", [second[1], second[0], *second[2:]] if swapped else second)):
        capture(tmp_path, name, names=names)
    assert across(combine(tmp_path)) == swapped * [
        ("sample_swap", "fail", ["a", "b"], sorted(first[:2] + second[:2]))
    ]


@pytest.mark.parametrize(
    ("donors", "found"),
    [
        ("wxyz", []),
        ("xwyz", [("sample_swap", "fail", ["a", "b"], ["A", "B", "E", "F"])]),
        ("wxyq", [("sheets_disagree", "warn", ["a", "b"], ["D", "H"])]),
        (4 * [None], [("sheets_not_compared", "note", ["a", "b"], [])]),
    ],
)
def test_captures_with_names_of_their_own_are_compared_by_donor(tmp_path, donors, found):
    capture(tmp_path, "a", donor=list("wxyz"))
    capture(tmp_path, "b", names="EFGH", donor=list(donors))
    assert across(combine(tmp_path)) == found


@pytest.mark.parametrize(
    ("samples", "found"),
    [("ABCD", ("sheets_disagree", "warn")), ("BACD", ("sample_swap", "fail"))],
)
def test_metadata_that_changed_places_is_told_once_and_that_of_a_capture_never(tmp_path, samples, found):
    for name, order, doses in (("a", "ABCD", "0100"), ("b", samples, "1000")):
        facts = [
            {"stained_pool": "mix", "lane": name, "library": name + str(n), "dose": dose}
            for n, dose in enumerate(doses)
        ]
        store(tmp_path, name, order, metadata=facts)
    assert across(combine(tmp_path)) == [(*found, ["a", "b"], ["A", "B"])]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [("Mix one", "mix one", True), ("mix_1", "MIX1", True), ("1.1", "11", False), ("CD45+", "CD45-", False)],
)
def test_the_spelling_of_a_stained_pool_does_not_matter(tmp_path, first, second, same):
    capture(tmp_path, "a", stained=first)
    capture(tmp_path, "b", "BACD", stained=second)
    project = combine(tmp_path)
    assert project.summary["checks"]["stained_pools"] == same * [first]
    assert across(project) == same * [("sample_swap", "fail", ["a", "b"], ["A", "B"])]


def test_only_the_lists_of_the_blamed_captures_are_named(tmp_path):
    for name, names, donors in (("a", "ABCD", "wxyz"), ("b", "EFGH", "wxyz"), ("c", "IJKL", "xwyz")):
        capture(tmp_path, name, names=names, donor=list(donors))
    assert across(combine(tmp_path)) == [("sample_swap", "fail", ["c"], ["I", "J"])]


def test_donors_that_do_not_follow_their_cells_get_a_warning_without_a_stained_pool(tmp_path):
    for name, donors in (("a", "wxyz"), ("b", "xwyz")):
        capture(tmp_path, name, stained=None, donor=list(donors))
    assert across(combine(tmp_path)) == [("sample_swap", "warn", ["a", "b"], ["A", "B"])]
