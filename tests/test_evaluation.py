import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, f1_score

from scdemultiplex import InputError
from scdemultiplex.evaluation import evaluate, evaluate_files
from scdemultiplex.inputs.sheets.assignments import read_assignments

TRUTH = "barcode,truth\nc1,A\nc2,A\nc3,A\nc4,B\nc5,Doublet\nc6,Doublet\nc7,Negative\n"
CALLS = "barcode,call\nc8,B\nc7,A\nc6,B\nc5,Doublet\nc4,B\nc3,Negative\nc2,A\nc1,A\n"


def written(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.csv").write_text(text)
    return [folder / f"{name}.csv" for name in texts]


def test_a_small_case_by_the_command(execute, tmp_path):
    calls, truth = written(tmp_path, calls=CALLS, truth=TRUTH)
    scores = json.loads(execute("scdemultiplex", "evaluate", calls, "--truth", truth, "--json").stdout)
    assert (scores["cells"], scores["unscored"]) == (7, 1)
    assert scores["samples"]["A"] == {"true": 3, "called": 3, "right": 2, "f_score": pytest.approx(2 / 3)}
    assert scores["singlet_precision"] == 3 / 4
    assert scores["doublet_recall"] == 1 / 2
    assert scores["confusion"]["Doublet"] == {"A": 0, "B": 1, "Doublet": 1, "Negative": 0}
    lines = [line.split() for line in evaluate_files(calls, truth).as_text().splitlines()]
    assert ["Mean", "F-score", "0.667"] in lines
    assert ["Doublet", "0", "1", "1", "0"] in lines


@pytest.mark.parametrize("seed", range(5))
def test_the_figures_equal_their_definitions(seed):
    rng = np.random.default_rng(seed)
    names = ["A", "E", "Z", "Doublet", "Negative"]
    truth = pd.Series(rng.choice(names, 300), index=[f"cell{n}" for n in range(300)])
    calls = truth.where(rng.random(300) < 0.6, rng.choice([*names, "Other"], 300))
    scores = evaluate(calls.sample(frac=1, random_state=seed), truth)
    kept = ~calls.isin(["Doublet", "Negative"]) & (truth != "Negative")
    assert scores.ari == pytest.approx(adjusted_rand_score(truth, calls))
    assert scores.f_score == pytest.approx(f1_score(truth, calls, labels=names[:3], average="macro"))
    assert scores.singlet_precision == pytest.approx((calls == truth)[kept].mean())
    assert scores.doublet_recall == pytest.approx((calls == "Doublet")[truth == "Doublet"].mean())
    assert scores.confusion.to_numpy().sum() == 300


def test_groups_join_tags_and_their_lack_is_pointed_out(tmp_path):
    paths = written(
        tmp_path,
        calls="barcode,assignment\nc1,T1\nc2,T2\nc3,T3\n",
        truth="barcode,truth\nc1,human\nc2,human\nc3,mouse\n",
        groups="tag,group\nT1,human\nT2,human\nT3,mouse\n",
    )
    grouped = evaluate_files(*paths)
    assert (grouped.f_score, grouped.ari, grouped.doublet_recall, grouped.warnings) == (1, 1, None, [])
    assert "--groups" in evaluate_files(*paths[:2]).warnings[0]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"calls": CALLS.replace("c1,A\n", "")}, "1 of the truth's 7 barcodes have no call"),
        ({"calls": CALLS + "c1,B\n"}, "calls.csv has 1 repeated barcode.*'c1'"),
        ({"calls": CALLS.replace("c1,A", "c1,")}, "calls.csv has no call for 'c1'"),
        (
            {"truth": TRUTH.replace("truth", "colour")},
            "truth.csv needs a header row with the columns barcode,truth",
        ),
        ({"truth": "barcode,truth\n"}, "truth.csv"),
        ({"groups": "tag,group\nA,x\nA,y\n"}, "groups.csv must give 'A' exactly one group"),
    ],
)
def test_bad_tables_are_refused(tmp_path, texts, cause):
    with pytest.raises(InputError, match=cause):
        evaluate_files(*written(tmp_path, **{"calls": CALLS, "truth": TRUTH} | texts))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Barcode,Assignment\nc1,a\nc2,Multiplet\nc3,Unassigned\n", ["a", "Doublet", "Negative"]),
        ("barcode,call\nc1,Blank\nc2,doublet\nTotal,\n", ["Blank", "Doublet"]),
        (",,call\nc1,7,a\nc2,8,b\n", ["a", "b"]),
    ],
)
def test_classes_as_other_tools_spell_them(text, names, tmp_path):
    (tmp_path / "calls.csv").write_text(text)
    assert read_assignments(tmp_path / "calls.csv").names.tolist() == names


def test_two_columns_of_calls_are_refused(tmp_path):
    (tmp_path / "calls.csv").write_text("barcode,call,call\nc1,a,b\n")
    with pytest.raises(InputError, match="more than one column"):
        read_assignments(tmp_path / "calls.csv")
