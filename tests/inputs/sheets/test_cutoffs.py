"""The cutoffs table."""

import numpy as np
import pandas as pd
import pytest
from inputs import writers as w

from scdemultiplex import demultiplex
from scdemultiplex.core.clr import clr_scale, to_count
from scdemultiplex.core.errors import InputError

COUNTS = w.pool()
WELLS = w.in_wells(1, 2).rename(index=lambda barcode: f"L{barcode[-1]}_{barcode[:-1]}1")


def as_counts(loaded):
    return {
        (well, tag): to_count(clr, clr_scale(loaded.counts[loaded.wells == well, tag]))
        for (well, tag), clr in loaded.cutoffs.items()
    }


@pytest.mark.parametrize(
    "text", ["tag;cutoff\nhto 3;1,5\nHTO_1;\n", '"cutoff"\n"HTO_3" 1.5\n', ",cutoff\nHTO_3,15e-1"]
)
def test_clr_values(text, tmp_path):
    assert w.load(COUNTS, cutoffs=w.put(tmp_path / "c.csv", text)).cutoffs == {(1, 2): 1.5}


@pytest.mark.parametrize(
    "cutoffs",
    [
        "tag,well,count,cutoff\nHTO_3,2,1 200,\nHTO_3,,20,\nHTO_1,1,,\n",
        "tag;well;count\nHTO_3;l2;1,200\nHTO_3;well 1;20,0\n",
        "tag,well,count,cutoff\nHTO_3,2,1200,NA\nHTO_3,NA,20,NA\nTotal,2,1220,\n",
        {("HTO_3", 2): {"count": 1200}, "HTO_3": {"count": 20}},
        pd.DataFrame({"tag": "HTO_3", "well": [None, 2], "count": [20, 1200]}),
    ],
)
def test_counts_by_well(cutoffs, tmp_path):
    given = w.put(tmp_path / "c.csv", cutoffs) if isinstance(cutoffs, str) else cutoffs
    assert as_counts(w.load(WELLS, cutoffs=given)) == pytest.approx({(1, 2): 20, (2, 2): 1200})


def test_a_cutoff_leaves_the_other_well_alone():
    before = demultiplex(WELLS, method="cutoff").calls["assignment"]
    after = demultiplex(WELLS, method="cutoff", cutoffs={("HTO_3", "L1"): 0.0}).calls["assignment"]
    assert (before[300:] == after[300:]).all()
    assert (after[:300] == "Doublet").sum() > 190


def test_a_cell_with_just_the_count_is_not_positive():
    for count in np.unique(COUNTS["HTO_1"])[:25].tolist():
        cutoff = as_counts(w.load(COUNTS, cutoffs={"HTO_1": {"count": count}}))[1, 0]
        assert count <= cutoff < count + 1e-6


@pytest.mark.parametrize(
    ("cutoffs", "cause"),
    [
        ({"HTO_9": 1}, "no tag"),
        ({"HTO_1": "high"}, "CLR scale"),
        ({"HTO_1": float("inf")}, "CLR scale"),
        ({"HTO_1": -1}, "CLR scale"),
        ({"HTO_1": 1, "hto1": 2}, "two different"),
        ({"HTO_1": {"count": "1.500"}}, "whole count"),
        ({"HTO_1": {"count": 20, "cutoff": 1}}, "both as a count and"),
        ({"HTO_1": {"umis": 20}}, "Use count or cutoff"),
        ({("HTO_1", 2): 1}, "the cells are in well 1"),
    ],
)
def test_bad_cutoffs(cutoffs, cause):
    with pytest.raises(InputError, match=cause):
        w.load(COUNTS, cutoffs=cutoffs)


def test_count_in_the_clr_column_gets_a_warning():
    assert "not a count" in w.load(COUNTS, cutoffs={"HTO_1": 80}).warnings[0]
