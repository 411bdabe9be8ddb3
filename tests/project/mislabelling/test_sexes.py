import pytest
from project.results import across, edit, store

from scdemultiplex import combine

SEXES = {"f": "female", "m": "male", "?": "unknown"}


def sexed(root, name, sexes, samples="ABCD", **facts):
    def add_rna(summary):
        medians = dict.fromkeys(["molecules", "genes", "mitochondrial"])
        unmeasured = medians | dict.fromkeys(["other_sex", "other_sex_at_least"])
        summary["rna"] = medians | {
            "source": "genes.h5",
            "used": True,
            **{key: [] for key in ("notes", "classes", "groups", "wells")},
            "negatives": {"debris": 0, "unstained_type": 0, "other": 0, "other_molecules": None},
            "unlisted": 0,
            "samples": [
                unmeasured | {"name": sample["name"], "cells": sample["cells"], "sex": SEXES[sex]}
                for sample, sex in zip(summary["samples"], sexes, strict=True)
            ],
        }

    edit(store(root, name, samples, **facts), add_rna)


def test_a_name_of_two_sexes_is_a_swap_and_an_unknown_sex_is_none(tmp_path):
    sexed(tmp_path, "a", "fmf?")
    sexed(tmp_path, "b", "mf?m")
    store(tmp_path, "c")
    project = combine(tmp_path)
    assert across(project) == [("sample_swap", "fail", ["a", "b"], ["A", "B"])]
    assert "A is female in a and male in b; B is male in a and female in b" in project.summary["warnings"][0]
    assert project.summary["checks"]["sexed_pools"] == ["a", "b"]
    assert project.samples["rna_sex"][:4].tolist() == ["female", "male", "female", "unknown"]


@pytest.mark.parametrize(("stated", "blamed"), [(None, ["c"]), ("male", ["a", "b"])])
def test_the_sheets_sex_says_who_is_wrong_or_else_the_majority(tmp_path, stated, blamed):
    for name, sexes in (("a", "ffff"), ("b", "ffff"), ("c", "mfff")):
        sexed(tmp_path, name, sexes, sex=[stated, None, None, None])
    assert across(combine(tmp_path)) == [("sample_swap", "fail", blamed, ["A"])]


@pytest.mark.parametrize(
    ("samples", "first", "second", "swapped"),
    [
        ("EFGH", "w", "w", ["A", "E"]),  # one donor under two names
        ("ABCD", "w", None, ["A"]),
        ("ABCD", "w", "v", []),  # one name for two donors
        ("ABCD", "w|v", "w|v", []),  # a mix may lean either way
        (None, None, None, []),  # a tag is no name
    ],
)
def test_the_donor_column_says_who_must_match(tmp_path, samples, first, second, swapped):
    sexed(tmp_path, "a", "ffff", samples and "ABCD", donor=[first, None, None, None])
    sexed(tmp_path, "b", "mfff", samples, donor=[second, None, None, None])
    assert across(combine(tmp_path)) == [("sample_swap", "fail", ["a", "b"], swapped)] * bool(swapped)
