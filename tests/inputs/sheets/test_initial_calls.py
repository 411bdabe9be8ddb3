"""Other tools' calls as the start."""

import numpy as np
import pandas as pd
import pytest
from inputs import writers as w

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.inputs.sheets.assignments import read_assignments

COUNTS = w.pool()
EXPECTED = [0, 1, 2, DOUBLET, NEGATIVE, NEGATIVE] * 50
TAGS = ["HTO_1", "HTO_2", "HTO_3"]
SEURAT = ["HTO-1", "HTO-2", "HTO-3"]
TOOLS = {
    "plain": {"call": [*TAGS, "Doublet", "Negative", ""]},
    "HTODemux": {"HTO_maxID": SEURAT * 2, "hash.ID": [*SEURAT, "Doublet", "Negative", "Negative"]},
    "HTODemux pairs": {
        "HTO_classification": [*SEURAT, "HTO-1_HTO-3", "Negative", "NA"],
        "nCount_RNA": [1] * 6,
    },
    "MULTIseqDemux": {"MULTI_ID": [*SEURAT, "Doublet", "Negative", "Negative"], "orig.ident": ["a"] * 6},
    "GMM-Demux": {"Cluster_id": [1, 2, 3, 5, 0, 0], "Confidence": [0.9] * 6},
    "GMM-Demux in doubt": {"Cluster_id": [1, 2, 3, 5, 2, 4], "Confidence": [0.8, 1, 1, 1, 0.79, 0.5]},
    "demuxmix": {
        "HTO": [*TAGS, "HTO_1,HTO_2", "negative", "uncertain"],
        "Prob": [0.9] * 6,
        "Type": ["singlet"] * 3 + ["multiplet", "negative", "uncertain"],
    },
    "hashedDrops": {
        "Best": [1, 2, 3, 1, 2, "NA"],
        "Doublet": ["FALSE"] * 3 + ["TRUE", "FALSE", "NA"],
        "Confident": ["TRUE"] * 3 + ["FALSE"] * 3,
    },
    "BFF": {"bff_raw": TAGS * 2, "consensuscall": [*TAGS, "Doublet", "Discordant", "Low Counts"]},
    "hashsolo": {
        "most_likely_hypothesis": [1.0] * 6,
        "Classification": [*TAGS, "Doublet", "Negative", "Negative"],
    },
    "Cell Ranger": {"Multiplet": [0.1] * 6, "Assignment": [*TAGS, "Multiplet", "Blanks", "Unassigned"]},
    "R vector": {"x": [*TAGS, "Doublet", "Negative", "Negative"]},
}


def table(columns):
    return pd.DataFrame({name: values * 50 for name, values in columns.items()}, COUNTS.index)


def start(calls, **options):
    return w.load(COUNTS, initial_calls=calls, **options).initial_calls.tolist()


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool(tool, tmp_path):
    calls = table(TOOLS[tool])
    assert start(calls) == EXPECTED
    assert start(w.put(tmp_path / "a.csv", w.bare(calls[::-1]).to_csv())) == EXPECTED
    assert start(w.put(tmp_path / "b.txt", calls.to_csv(sep="\t", index_label=False))) == EXPECTED


def test_series_and_table_without_header(tmp_path):
    calls = table(TOOLS["plain"])["call"].replace("", np.nan)
    assert (
        start(calls) == start(w.put(tmp_path / "a.csv", calls.fillna("NA").to_csv(header=False))) == EXPECTED
    )


def test_hashsolo_in_its_h5ad(tmp_path):
    data = w.anndata(COUNTS)
    data.obs["Classification"] = TOOLS["hashsolo"]["Classification"] * 50
    assert start(w.saved(data, tmp_path / "a.h5ad")) == EXPECTED


def test_gmm_demux_config_gives_the_order(tmp_path):
    path = w.put(tmp_path / "GMM_full.csv", table({"Cluster_id": [3, 1, 2, 4, 0, 0], "C": [1] * 6}).to_csv())
    with pytest.raises(InputError, match="another order"):
        start(path)
    w.put(tmp_path / "GMM_full.config", "0, negative\n1, HTO 2\n2, HTO 3\n3, HTO 1\n4, HTO 2-HTO 3\n")
    assert start(path) == start(tmp_path) == EXPECTED


def test_pooled_sample_starts_from_the_cells_own_tag():
    calls = table({"call": ["a", "a", "b", "Doublet", "Negative", "Negative"]})
    assert start(calls, samples={"a": ["HTO_1", "HTO_2"], "b": "HTO_3"}) == EXPECTED


def test_pair_that_is_a_samples_combination_is_its_singlet():
    calls = table({"call": ["HTO-1_HTO-2", "HTO_1", "HTO_3", "HTO-1_HTO-3", "Negative", "x"]})
    assert start(calls, samples={"x": "HTO_1+HTO_2"})[:6] == [0, NEGATIVE, 1, DOUBLET, NEGATIVE, 0]


def test_tag_named_like_another_tools_class_is_a_tag():
    counts = COUNTS.set_axis(["NA", "Blank", "ND"], axis=1)
    calls = table({"call": ["NA", "Blank", "ND", "Doublet", "Negative", "Negative"]})
    assert w.load(counts, initial_calls=calls).initial_calls.tolist() == EXPECTED


def test_calls_follow_each_cells_well():
    counts = pd.concat([COUNTS, COUNTS.rename(index=lambda barcode: barcode[:-1] + "2")])
    calls = pd.Series(TAGS * 200, counts.index)
    assert w.load(counts, initial_calls=calls).initial_calls.tolist() == [0, 1, 2] * 100 + [3, 4, 5] * 100


def test_cells_without_a_call_start_as_negative():
    loaded = w.load(COUNTS, initial_calls=table(TOOLS["plain"])[6:])
    assert loaded.initial_calls.tolist() == [NEGATIVE] * 6 + EXPECTED[6:]
    assert loaded.warnings[0].startswith("6 cells have no call")


@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        (table({"call": ["HTO_7"] * 6}), "no tag 'HTO_7'"),
        (table({"call": ["mouse1"] * 6}), "no such sample.*--samples"),
        (table({"call": ["Negative"] * 6}), "no singlet"),
        (table({"a": [1] * 6, "b": [2] * 6}), "barcode,call"),
        (table(TOOLS["hashedDrops"] | {"Best": [4] * 6}), "tag number 4"),
        (table(TOOLS["plain"]).set_axis(w.pool(seed=5).index), "different pools"),
        (pd.concat([table(TOOLS["plain"])] * 2), "repeated barcode"),
    ],
)
def test_bad_calls(calls, cause):
    with pytest.raises(InputError, match=cause):
        start(calls)


def test_bd_rhapsody(tmp_path):
    tags, cells = [f"SampleTag0{i}_hs" for i in (1, 2, 3)], pd.Index(range(907, 1207), name="Cell_Index")
    top = "#####\n## BD Rhapsody Pipeline Version 2.2\n## Libraries: a, b, c\n#####\n"
    counts = COUNTS.set_axis(cells).set_axis([f"{tag}|stAbO" for tag in tags], axis=1)
    classes = ["Multiplet", "Undetermined", "Undetermined"]
    calls = table({"Sample_Tag": tags + classes, "Sample_Name": ["a", "b", "c", *classes]}).set_axis(cells)
    path = w.put(tmp_path / "Sample_Tag_Calls.csv", top + calls.to_csv())
    loaded = w.load(w.put(tmp_path / "reads.csv", top + counts.to_csv()), initial_calls=path)
    assert loaded.initial_calls.tolist() == EXPECTED
    assert read_assignments(path).names[:5].tolist() == ["a", "b", "c", "Doublet", "Negative"]


def test_compared_calls_name_their_tool_and_raise_no_warning():
    loaded = w.load(COUNTS, compare=table(TOOLS["HTODemux"])[6:])
    assert (loaded.compared.tool, loaded.compared.calls.tolist()[6:]) == ("HTODemux", EXPECTED[6:])
    assert (loaded.compared.has_call.sum(), loaded.initial_calls, loaded.warnings) == (294, None, ())


@pytest.mark.parametrize("first", ["HTO_1", "CMO399"])
def test_cell_rangers_own_calls_are_compared_if_they_can_be(first, tmp_path):
    calls = table({"HTO_1": [0.5] * 6, "Assignment": [first, *TAGS[1:], "Multiplet", "Blank", "Unassigned"]})
    path = w.multi_outs(COUNTS, tmp_path) / "multi/multiplexing_analysis/assignment_confidence_table.csv"
    w.put(path, calls.reset_index(names="Barcode").to_csv())
    loaded = w.load(tmp_path)
    if first in TAGS:
        assert (loaded.compared.tool, loaded.compared.calls.tolist()) == ("Cell Ranger", EXPECTED)
    else:
        assert (loaded.compared, loaded.warnings) == (None, ())
        assert "not compared" in loaded.notes[-1]


@pytest.mark.parametrize("header", [True, False])
def test_the_column_of_cells_is_the_one_that_holds_them(header, tmp_path):
    counts = COUNTS.set_axis([str(907 + 3 * i) for i in range(300)])
    calls = pd.DataFrame({"verdict": TAGS * 100, "droplet": counts.index})
    path = w.put(tmp_path / "calls.csv", calls.to_csv(header=header, index=False))
    assert w.load(counts, compare=path).compared.calls.tolist() == [0, 1, 2] * 100
