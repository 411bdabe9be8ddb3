"""Pools that only a column beside the counts tells apart."""

import numpy as np
import pandas as pd
import pytest
from inputs import writers as w

from scdemultiplex.core.errors import InputError

COUNTS = w.pool(cells=600, tags=("HTO_1", "HTO_2", "HTO_3", "HTO_4"))
TAG = np.arange(600) % 4
HALF = np.arange(600) // 300
SCATTERED = np.arange(600) // 4 % 2
LIBRARIES = np.array(["lib1", "lib2"], object)


def in_obs(_, **columns):
    data = w.anndata(COUNTS)
    data.obs = data.obs.assign(**columns)
    return data


def in_other_modality(folder, **columns):
    data = w.modalities(rna=w.genes(COUNTS.index)[::-1], hto=COUNTS)
    data["rna"].obs = in_obs(folder, **columns).obs[::-1]
    return w.saved(data, folder / "m.h5mu")


def in_long_table(folder, **columns):
    table = COUNTS.assign(**columns).rename_axis("cell").reset_index()
    long = table.melt(["cell", *columns], var_name="tag", value_name="count")
    return w.put(folder / "long.csv", long.to_csv(index=False))


SOURCES = [
    in_obs,
    lambda folder, **columns: w.saved(in_obs(folder, **columns), folder / "m.h5ad"),
    lambda _, **columns: COUNTS.assign(**columns),
    lambda folder, **columns: w.put(folder / "m.csv", COUNTS.assign(**columns).to_csv()),
]


@pytest.mark.parametrize("source", [*SOURCES, in_other_modality, in_long_table])
@pytest.mark.parametrize(
    ("header", "values", "groups"),
    [
        ("batch", LIBRARIES, HALF),
        ("orig.ident", LIBRARIES, SCATTERED),
        ("Library ID", np.array([7, 8]), HALF),
    ],
)
def test_a_column_named_for_pools_gives_wells(source, header, values, groups, tmp_path):
    loaded = w.load(source(tmp_path, **{header: values[groups]}))
    assert loaded.wells.tolist() == (groups + 1).tolist()
    assert (list(loaded.well_names.values()), loaded.warnings) == (list(map(str, values)), ())


def test_wells_follow_the_listed_cells_and_the_sheet_names_them():
    sheet = pd.DataFrame({"sample": ["a", "b"], "tags": "HTO_1", "well": ["lib2", "lib1"]})
    data = in_obs(None, batch=LIBRARIES[HALF])
    loaded = w.load(data, cells=[*COUNTS.index[::-1], "ACGT" * 4 + "-1"], samples=sheet)
    assert loaded.wells.tolist()[:600] == (HALF[::-1] + 1).tolist()
    assert [label.well for label in loaded.labels[:2]] == [2, 1]
    assert set(w.load(data, cells=COUNTS.index[:300]).wells) == {1}


def test_two_columns_divide_each_other():
    loaded = w.load(in_obs(None, batch=LIBRARIES[HALF], lane=SCATTERED, pool=LIBRARIES[HALF]))
    assert list(loaded.well_names.values()) == ["lib1_0", "lib1_1", "lib2_0", "lib2_1"]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("header", ["sample", "day", "genotype"])
def test_any_column_in_blocks_that_reuse_tags_is_refused(source, header, tmp_path):
    with pytest.raises(InputError, match=f"may join pools.*'{header}' .lib1, lib2.*--wells"):
        w.load(source(tmp_path, **{header: LIBRARIES[HALF]}))


def test_untreated_is_no_class_of_cells():
    with pytest.raises(InputError, match="may join pools"):
        w.load(in_obs(None, condition=np.array(["untreated", "treated"])[HALF]))


def test_scattered_samples_that_reuse_tags_get_a_warning():
    (warning,) = w.load(in_obs(None, sample=LIBRARIES[SCATTERED])).warnings
    assert "may join pools" in warning


@pytest.mark.parametrize(
    "columns",
    [
        {"batch": "only"},
        {"batch": LIBRARIES[TAG % 2]},  # of the donors, whom the tags keep apart
        {"sample": np.where(HALF, np.array(["Doublet", "unassigned"])[SCATTERED], TAG.astype(str))},
        {"cell_type": LIBRARIES[HALF]},
        {"state": LIBRARIES[SCATTERED]},
        {"depth_rank": HALF},
    ],
)
def test_other_columns_make_no_wells(columns):
    loaded = w.load(in_obs(None, **columns))
    assert (set(loaded.wells), loaded.warnings) == ({1}, ())


def test_a_column_that_repeats_the_barcodes_marks_changes_nothing():
    counts = w.in_wells(3, 5)
    assert set(w.load(counts.assign(batch=LIBRARIES[HALF], day=LIBRARIES[HALF])).wells) == {3, 5}


def test_a_cell_without_a_pool_is_refused():
    with pytest.raises(InputError, match="'batch' gives no pool for 5 cells"):
        w.load(in_obs(None, batch=np.where(np.arange(600) < 5, None, LIBRARIES[HALF])))


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("values", [LIBRARIES, np.array([3, 8])])
def test_the_option_names_any_column_or_none(source, values, tmp_path):
    data = source(tmp_path, compartment=values[HALF], batch=LIBRARIES[SCATTERED])
    named = w.load(data, wells="compartment", tags=list(COUNTS))
    assert (named.wells.tolist(), named.well_names[2]) == ((HALF + 1).tolist(), str(values[1]))
    whole = w.load(data, wells="none", tags=list(COUNTS))
    assert (set(whole.wells), whole.warnings) == ({1}, ())


@pytest.mark.parametrize("wells", [None, "tissue"])
def test_a_question_about_wells_offers_its_answers(wells):
    with pytest.raises(InputError) as asked:
        w.load(in_obs(None, compartment=LIBRARIES[HALF]), wells=wells)
    assert (asked.value.option, asked.value.choices) == (
        "--wells",
        ["none", "prefix", "suffix", "compartment"],
    )
