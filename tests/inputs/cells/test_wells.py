"""Wells: aggregated captures, merged pools, on-chip lanes and Flex barcodes."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
from inputs import writers as w

from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs import files_read

COUNTS = w.pool()
HALVES = [1] * 150 + [2] * 150
ON_CHIP = COUNTS.set_axis(
    [b[:7] + ("GT", "TC")[half - 1] + b[9:] for b, half in zip(COUNTS.index, HALVES, strict=True)]
)
FLEX = COUNTS.set_axis(
    [b[:16] + ("ACTTTAGG", "AGTAGGCT")[half - 1] + "-1" for b, half in zip(COUNTS.index, HALVES, strict=True)]
)


def merged(form, *wells):
    return w.in_wells(*wells).rename(index=lambda barcode: form.format(*barcode.split("-")))


def multi_run(counts, folder, lanes=("OB1", "OB3"), version=10):
    """Cell Ranger 10 keeps the pool's filtered matrix; before it there is only the raw one."""
    inner = folder if version == 10 else folder / "multi"
    listed = {lanes[1]: list(counts.index[150:]), "OB4": [], lanes[0]: list(counts.index[:150])}
    w.put(inner / "multiplexing_analysis/cells_per_tag.json", json.dumps(listed))
    w.cellranger_h5(inner / ("" if version == 10 else "count") / "raw_feature_bc_matrix.h5", counts)
    w.cellranger_h5(folder / "per_sample_outs/a/sample_filtered_feature_bc_matrix.h5", counts[:150])
    w.put(folder / "per_sample_outs/a/sample_alignments.bam", "")
    if version == 10:
        w.matrix_folder(folder / "filtered_feature_bc_matrix", counts)
    return folder


def test_wells_have_their_own_samples():
    loaded = w.load(w.in_wells(2, 10))
    assert loaded.wells.tolist() == [2] * 300 + [10] * 300
    assert loaded.samples == [f"HTO_{tag}_well{well}" for well in (2, 10) for tag in (1, 2, 3)]


@pytest.mark.parametrize(
    "counts",
    [
        w.in_wells(2),
        merged("L1_{}-{}-7", 8),
        COUNTS.rename(index={COUNTS.index[5]: "stray"}),
        pd.concat([COUNTS[:200].add_prefix("hs_", axis=0), COUNTS[195:].add_prefix("mm_", axis=0)]),
    ],
)
def test_one_pool_is_one_well(counts):
    loaded = w.load(counts)
    assert set(loaded.wells) == {label.well for label in loaded.labels} == {1}
    assert (loaded.samples, loaded.warnings) == (list(COUNTS.columns), ())


@pytest.mark.parametrize("form", ["{}.{}", "run_{}-{}"])
def test_wells_survive_a_prefix_and_r(form):
    assert w.load(merged(form, 1, 2)).wells.tolist() == [1] * 300 + [2] * 300


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("{}-{}-7", "{}-7"),
        ("{}-1_{}", "{}"),
        ("L{1}_{0}-1", "L{}"),
        ("{}-1-pool{}", "pool{}"),
        ("p{1}:{0}", "p{}"),
    ],
)
def test_merged_pools_are_numbered_in_the_order_of_their_names(form, name):
    loaded = w.load(merged(form, 10, 9))
    assert loaded.wells.tolist() == [2] * 300 + [1] * 300
    assert (loaded.well_names, loaded.warnings) == ({1: name.format(9), 2: name.format(10)}, ())


def test_pools_joined_without_a_mark_are_refused():
    repeats = w.pool(seed=1).set_axis([*(COUNTS.index[:3] + "-1"), *w.pool(seed=1).index[3:]])
    with pytest.raises(InputError, match=r"without marking.*index_unique"):
        w.load(pd.concat([COUNTS, repeats]))


def test_many_small_groups_raise_the_question():
    counts = COUNTS.set_axis([f"A{i % 20}_{barcode}" for i, barcode in enumerate(COUNTS.index)])
    with pytest.raises(InputError, match=r"too few cells for a pool.*--wells"):
        w.load(counts)
    assert len(w.load(counts, wells="prefix").well_names) == 20
    assert w.load(counts, wells="none").samples == list(COUNTS.columns)


def test_the_option_says_which_mark_counts():
    counts = w.in_wells(1, 2)
    counts = counts.set_axis([f"{'ab'[i % 2]}_{barcode}" for i, barcode in enumerate(counts.index)])
    assert len(set(w.load(counts).wells)) == 4
    assert w.load(counts, wells="suffix").wells.tolist() == [1] * 300 + [2] * 300
    assert w.load(counts, wells="prefix").well_names == {1: "a", 2: "b"}


def test_a_mark_that_tells_no_wells_apart_gets_a_warning():
    assert "all the cells are in one well" in w.load(w.in_wells(1, 2), wells="prefix").warnings[0]


def test_a_number_on_each_barcode_raises_the_question():
    names = [
        f"L{half}_{barcode}_{i}" for i, (barcode, half) in enumerate(zip(COUNTS.index, HALVES, strict=True))
    ]
    with pytest.raises(InputError, match="--wells 'prefix'"):
        w.load(COUNTS.set_axis(names))
    assert w.load(COUNTS.set_axis(names), wells="prefix").wells.tolist() == HALVES


def wells_in_sheet(counts, *typed):
    sheet = pd.DataFrame({"sample": list("abc")[: len(typed)], "tags": "HTO_1", "well": typed})
    return [label.well for label in w.load(counts, samples=sheet).labels if label.declared]


def test_sheet_takes_a_wells_number_or_name():
    assert wells_in_sheet(merged("L{1}_{0}-1", 4, 7, 8), "l7", "1|L8") == [2, 1, 3]


def test_name_that_is_another_wells_number_is_never_guessed():
    scanpy = merged("{}-1-{}", 0, 1, 2)
    assert wells_in_sheet(scanpy, "0", "1", "2") == wells_in_sheet(scanpy, "1", "2", "3") == [1, 2, 3]
    assert wells_in_sheet(scanpy, "well 1", "well 2") == [1, 2]
    with pytest.raises(InputError, match="name of one well and the number of another"):
        wells_in_sheet(scanpy, "1", "2")


@pytest.mark.parametrize(
    ("version", "inside"), [(10, ""), (9, ""), (9, "multi"), (10, "filtered_feature_bc_matrix")]
)
@pytest.mark.parametrize(("counts", "lanes"), [(COUNTS, ("OB1", "OB3")), (FLEX, ("BC001", "BC003"))])
def test_lanes_of_a_run_are_wells(version, inside, counts, lanes, tmp_path):
    loaded = w.load(multi_run(counts, tmp_path, lanes, version) / inside)
    assert dict(zip(loaded.barcodes, loaded.wells, strict=True)) == dict(
        zip(counts.index, HALVES, strict=True)
    )
    assert (loaded.well_names, loaded.warnings) == (dict(enumerate(lanes, 1)), ())


def test_config_gives_each_sample_its_lane(tmp_path):
    config = w.put(tmp_path / "c.csv", "[samples]\nsample_id,hashtag_ids,ocm_barcode_ids\na,HTO_1,OB3\n")
    assert w.load(multi_run(COUNTS, tmp_path / "outs"), samples=config).labels[0].well == 2


def test_a_matrix_away_from_its_run_shows_lanes_by_its_barcodes(tmp_path):
    path = w.cellranger_h5(tmp_path / "pool.h5", ON_CHIP)
    assert set(w.load(path).wells) == {1}  # every 10x kit has these bases
    with h5py.File(path, "a") as file:
        file.attrs["chemistry_description"] = "Single Cell 3' v4 (polyA) OCM"
    assert w.load(path).well_names == {1: "OB1", 2: "OB3"}
    assert w.load(path).wells.tolist() == w.load(FLEX).wells.tolist() == HALVES


def test_lanes_within_merged_pools():
    loaded = w.load(pd.concat([FLEX.add_prefix("A_", axis=0), (FLEX + 1)[:150].add_prefix("B_", axis=0)]))
    assert loaded.well_names == {1: "A_ACTTTAGG", 2: "A_AGTAGGCT", 3: "B_ACTTTAGG"}


@pytest.mark.parametrize("counts", [ON_CHIP, COUNTS])
def test_cell_that_the_run_did_not_call_has_the_lane_of_its_bases(counts, tmp_path):
    listed = {"OB1": list(counts.index[:100]), "OB3": list(counts.index[200:])}
    w.put(multi_run(counts, tmp_path) / "multiplexing_analysis/cells_per_tag.json", json.dumps(listed))
    if counts is ON_CHIP:
        assert w.load(tmp_path, cells=counts.index).wells.tolist() == HALVES
    else:
        with pytest.raises(InputError, match="gives none for 100 cells"):
            w.load(tmp_path, cells=counts.index)


def test_one_lanes_own_matrix_is_a_fine_input(tmp_path):
    path = multi_run(COUNTS, tmp_path / "outs") / "per_sample_outs/a/sample_filtered_feature_bc_matrix.h5"
    for source in (path, w.put(tmp_path / path.name, path.read_bytes())):
        loaded = w.load(source)
        assert (loaded.samples, loaded.warnings) == (list(COUNTS.columns), ())


def test_cell_rangers_tag_calls_are_no_lanes(tmp_path):
    assert set(w.load(multi_run(COUNTS, tmp_path, ("HTO_1", "HTO_2"))).wells) == {1}


def test_damaged_list_of_lanes(tmp_path):
    w.put(multi_run(COUNTS, tmp_path) / "multiplexing_analysis/cells_per_tag.json", '{"OB1": ["AC')
    with pytest.raises(InputError, match=r"cells_per_tag\.json is truncated"):
        w.load(tmp_path)


@pytest.mark.parametrize("version", [9, 10])
def test_the_files_that_are_read_are_enough(version, tmp_path):
    whole, needed = w.load(multi_run(COUNTS, tmp_path, version=version)), files_read(tmp_path)
    for path in [path for path in tmp_path.rglob("*") if path.is_file() and path not in needed]:
        path.unlink()
    assert len(needed) == (4 if version == 10 else 2)
    assert w.load(tmp_path).wells.tolist() == whole.wells.tolist()


def test_a_slip_in_one_barcode_is_pointed_out():
    with pytest.raises(InputError, match=f"x{COUNTS.index[5]}.*--wells"):
        w.load(COUNTS.rename(index={COUNTS.index[5]: f"x{COUNTS.index[5]}"}))


@pytest.mark.parametrize("folder", ["staged", "count"])
def test_list_of_lanes_beside_the_matrix(folder, tmp_path):
    listed = {"OB1": list(COUNTS.index[:150]), "OB2": list(COUNTS.index[150:])}
    w.put(tmp_path / folder / "cells_per_tag.json", json.dumps(listed))
    w.cellranger_h5(tmp_path / folder / "filtered_feature_bc_matrix.h5", COUNTS)
    assert w.load(tmp_path / folder).wells.tolist() == HALVES


OTHER = w.pool(seed=1)
NUMBERS = np.random.default_rng(0).choice(884_736, 600, replace=False).reshape(2, 300)
OWN_NAMES = {
    "BD": NUMBERS,
    "numbered from 1": [range(1, 301)] * 2,
    "named": [[f"cell{i}" for i in range(300)]] * 2,
    "Drop-seq": [[barcode[:12] for barcode in each.index] for each in (COUNTS, OTHER)],
    "inDrop": [[f"{b[: 8 + i % 4]}-{b[8:16]}" for i, b in enumerate(each.index)] for each in (COUNTS, OTHER)],
}


@pytest.mark.parametrize("own", OWN_NAMES)
@pytest.mark.parametrize(
    "forms",
    [
        ("{}_1", "{}_2"),
        ("{}-0", "{}-1"),
        ("a_{}", "b_{}"),
        ("X{}.1", "X{}.2"),
        ("ctrl_{}", "stim_24h_{}"),
        ("run1:{}", "run2:{}"),
    ],
)
def test_marks_on_short_barcodes_and_numbers_are_wells(own, forms):
    names = [form.format(name) for form, each in zip(forms, OWN_NAMES[own], strict=True) for name in each]
    counts = pd.concat([COUNTS, OTHER]).set_axis(names)
    loaded = w.load(counts)
    assert (loaded.wells.tolist(), loaded.warnings) == ([1] * 300 + [2] * 300, ())
    alone = w.load(counts[:300])
    assert (alone.samples, alone.warnings) == (list(COUNTS.columns), ())


@pytest.mark.parametrize("pools", [("", ""), ("a_", "b_")])
def test_split_pool_names_raise_the_question(pools):
    names = [
        f"{pool}{n % 96:02}_{n // 96 % 96:02}_{n // 9216:02}__s{n % 2}"
        for pool, numbers in zip(pools, NUMBERS, strict=True)
        for n in numbers
    ]
    counts = pd.concat([COUNTS, OTHER]).set_axis(names)
    with pytest.raises(InputError, match="--wells"):
        w.load(counts)
    assert w.load(counts, wells="none").samples == list(COUNTS.columns)
    with_column = counts.assign(plate=["a"] * 300 + ["b"] * 300)
    assert w.load(with_column, wells="plate").well_names == {1: "a", 2: "b"}


def test_twenty_cartridges_are_twenty_wells():
    counts = w.pool(cells=3000).set_axis([f"{i % 150}_{i // 150 + 1}" for i in range(3000)])
    assert w.load(counts).wells.tolist() == [i // 150 + 1 for i in range(3000)]


@pytest.mark.parametrize("ending", [".1", "-1", "_1"])
def test_cell_numbers_joined_without_a_mark_are_refused(ending):
    names = [*map(str, NUMBERS.ravel()[:597]), *(f"{number}{ending}" for number in NUMBERS[0, :3])]
    with pytest.raises(InputError, match="without marking"):
        w.load(pd.concat([COUNTS, OTHER]).set_axis(names))
