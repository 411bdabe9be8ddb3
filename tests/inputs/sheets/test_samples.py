"""The samples table."""

import pandas as pd
import pytest
from inputs import writers as w

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import Label, SampleFacts

COUNTS = w.pool(tags=("HTO_1", "HTO_2", "HTO_3", "HTO_4"))
WELLS = pd.concat([COUNTS, COUNTS.rename(index=lambda barcode: barcode[:-1] + "2")])
CONFIG = """[gene-expression],,
reference,/refs/GRCh38,
[samples],,
sample_id,{},description
# the controls,,
a,HTO_1|HTO_2,"one, two"
b,HTO_3,
,,
[libraries],,
fastq_id,fastqs,feature_types
"""


@pytest.fixture
def labels(tmp_path):
    def load(text, counts=COUNTS):
        loaded = w.load(counts, samples=w.put(tmp_path / "samples.csv", text))
        return [(label.sample, label.tags, label.well) for label in loaded.labels]

    return load


@pytest.mark.parametrize(
    "text",
    [
        "sample,tags\na,HTO_1\na,HTO_2\nb,HTO_3\nb,HTO_3\n",
        'Tag,Sample Name,notes\n"hto 1, hto-2",a,\nHTO3,b,late\n',
        CONFIG.format("cmo_ids"),
        CONFIG.format("hashtag_ids").replace("\n", "\r\n"),
    ],
)
def test_pooled_and_unlisted_tags(text, labels):
    assert labels(text) == [("a", (0,), 1), ("a", (1,), 1), ("b", (2,), 1), ("HTO_4", (3,), 1)]


@pytest.mark.parametrize(
    "samples",
    [
        {"a": "HTO_2 + HTO_1", "b": ["HTO_1+HTO_3", "HTO_4"]},
        pd.DataFrame({"sample": ["a", "b"], "tags": ["HTO_1+HTO_2", "HTO_1+HTO_3|HTO_4"], "well": [1, None]}),
    ],
)
def test_combinations(samples):
    expected = (Label("a", (0, 1), 1, True), Label("b", (0, 2), 1, True), Label("b", (3,), 1, True))
    assert w.load(COUNTS, samples=samples).labels == expected


def test_exact_name_wins_and_may_hold_a_plus(labels):
    counts = COUNTS.set_axis(["A", "B", "A+B", "a"], axis=1)
    assert labels("sample,tags\nx,A+B\ny,a\n", counts)[:2] == [("x", (2,), 1), ("y", (3,), 1)]


@pytest.mark.parametrize(
    ("typed", "added"),
    [("", "-GTCAACTCTTTAGCG"), ("", "_TotalSeqB"), ("", "_hs|stAbO"), ("_hs", "|stAbO"), ("_mm|stAbO", "")],
)
def test_tag_is_found_without_its_counters_suffix(typed, added, labels):
    assert labels(f"sample,tags\nx,HTO_2{typed}\n", COUNTS.add_suffix(typed + added))[0] == ("x", (1,), 1)


def test_wells_merge_only_as_the_sheet_says(labels):
    found = labels("sample,tags,well\na,HTO_1,1\nb,HTO_1,2\nc,HTO_2,1\nc,HTO_3,2\n", WELLS)
    assert found[:4] == [("a", (0,), 1), ("b", (0,), 2), ("c", (1,), 1), ("c", (2,), 2)]
    assert [name for name, _, _ in found[4:]] == ["HTO_3_well1", "HTO_4_well1", "HTO_2_well2", "HTO_4_well2"]


def test_row_without_a_well_spans_wells_with_a_warning():
    loaded = w.load(WELLS, samples={"a": "HTO_1"})
    assert [label.well for label in loaded.labels if label.sample == "a"] == [1, 2]
    assert "add a well column" in loaded.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sample,tags\na,HTO_9\n", "no tag 'HTO_9'.*nearest"),
        ("sample,tags\na,HTO_1\nb,hto1\n", "to both 'a' and 'b'"),
        ("sample,tags\nDoublet,HTO_1\n", "class of cells"),
        ("sample,tags\nnegative,HTO_1\n", "class of cells"),
        ("sample,tags\nHTO_2,HTO_1\n", "also the name of a hashtag"),
        ("sample,tags\na,\nb,HTO_1\n", "row 2: 'a' has no tag"),
        ("sample,tags\n,HTO_1\nb,HTO_2\n", "has no sample"),
        ("sample,tags\na,HTO_1,HTO_2\n", "more fields"),
        ('sample,tags\n"a\nb",HTO_1\n', "line break"),
        ("sample,tags,tags\na,HTO_1,HTO_2\n", "more than one column"),
        ("sample,tags,well\na,HTO_1,2\n", "the well '2', but the cells are in well 1"),
        ("sample,tags,well\na,HTO_1,A1\n", "the well 'A1'"),
        ("sample,tags\n", "no samples"),
        ("a,HTO_1\nb,HTO_2\n", "header row"),
        ("[libraries]\nfastq_id\n", r"no \[samples\]"),
    ],
)
def test_bad_sheet(text, cause, labels):
    with pytest.raises(InputError, match=cause):
        labels(text)


def test_loose_name_must_fit_one_tag(labels):
    with pytest.raises(InputError, match="fits several"):
        labels("sample,tags\nx,hto a\n", COUNTS.set_axis(["HTO-A", "HTO_A", "HTO_B", "HTO_C"], axis=1))


def test_tag_named_as_a_class_needs_a_sample_name():
    counts = w.pool(tags=("Positive", "Negative"))
    with pytest.raises(InputError, match="--samples"):
        w.load(counts)
    assert w.load(counts, samples={"neg": "Negative"}).samples == ["neg", "Positive"]


PROJECT = """Pool,sample,tags,donor,Expected cells,condition,stained_pool
day1,a,HTO_1,D1,"1,500",treated,p
day1,a,HTO_2,,,treated,
day1,b,HTO_3,NA,,=1+1,p
day2,c,HTO_1,D2,400,control,q
day2,d,not a tag,,many,control,q
"""
SCRNASEQ = """sample,multiplexed_sample_id,probe_barcode_ids,cmo_ids,ocm_ids,description
day1,a,,HTO_1|HTO_2,,
day1,b,,HTO_3,,the control
fixed,c,BC001,,,
"""


@pytest.mark.parametrize("text", [PROJECT, SCRNASEQ])
@pytest.mark.parametrize(
    "choice", [{"pool": "day1", "default_pool": "day2"}, {"default_pool": "day1"}, {"pool": "Day1"}]
)
def test_only_the_chosen_pools_rows_apply(text, choice, tmp_path):
    loaded = w.load(COUNTS, samples=w.put(tmp_path / "project.csv", text), **choice)
    assert [(label.sample, label.tags) for label in loaded.labels] == [
        *[("a", (0,)), ("a", (1,)), ("b", (2,)), ("HTO_4", (3,))]
    ]
    assert (loaded.described["pool"], loaded.warnings) == ("day1", ())


def test_a_pool_need_not_be_chosen_from_one_or_none(tmp_path):
    one = w.put(tmp_path / "one.csv", "pool,sample,tags\nday1,a,HTO_1\nTotal,,\n")
    none = w.put(tmp_path / "none.csv", "pool,sample,tags\n,a,HTO_1\n")
    assert w.load(COUNTS, samples=one, default_pool="other").samples[0] == "a"
    assert w.load(COUNTS, samples=none, default_pool="day1").samples[0] == "a"


def test_a_pool_cannot_be_chosen_without_a_sheet():
    with pytest.raises(InputError, match="--pool chooses rows"):
        w.load(COUNTS, pool="day1")


@pytest.mark.parametrize(
    ("text", "pool", "cause"),
    [
        (PROJECT, None, "several pools.*--pool: day1, day2"),
        (SCRNASEQ, None, "several pools.*--pool: day1, fixed"),
        ("run_id,sample,tags\nB,a,HTO_1\n", "B", "no pool column.*run_id, sample, tags"),
        ("pool,sample,tags\n,a,HTO_1\n", "day1", "no pool column, or an empty one"),
        (SCRNASEQ, "fixed", "gives no sample a tag"),
        ("pool,sample,tags\nday1,a,HTO_1\n", "day2", "no pool 'day2'"),
        ("pool,sample,tags\nday1,a,HTO_1\n,b,HTO_2\n", "day1", "row 3: there is no pool"),
        ("pool,sample,tags\nday1,a,HTO_1\nDay1,b,HTO_2\n", "day1", "is spelled 'Day1'"),
        ("sample,tags,sex\na,HTO_1,f\na,HTO_2,m\n", None, "'a' has two values of sex: 'f' and 'm'"),
        ("sample,tags,sex,sex\na,HTO_1,f,m\n", None, "more than one column 'sex'"),
        ("sample,tags,expected_cells\na,HTO_1,many\n", None, "expected_cells of 'a' is 'many'"),
        ("sample;tags;expected_cells\na;HTO_1;1.500\n", None, "plain number"),
    ],
)
def test_bad_project_sheet(text, pool, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        w.load(COUNTS, samples=w.put(tmp_path / "project.csv", text), pool=pool, default_pool="pool")


@pytest.mark.parametrize(
    ("text", "a", "b"),
    [
        (
            PROJECT,
            SampleFacts("D1", 1500, {"condition": "treated", "stained_pool": "p"}),
            SampleFacts(metadata={"condition": "=1+1", "stained_pool": "p"}),
        ),
        (
            "pool,counts,sample,tags,min_probability,sex\n"
            "day1,a.h5,a,HTO_1,0.9,f\nday1,,b,HTO_2,,\nday2,b.h5,,,,\n",
            SampleFacts(metadata={"sex": "f"}, sex="female"),
            SampleFacts(),
        ),
        (SCRNASEQ, SampleFacts(), SampleFacts(metadata={"description": "the control"})),
        (
            "[samples]\nsample_id,cmo_ids,expect_cells,force_cells\na,HTO_1,900,\nb,HTO_2,,500\n",
            SampleFacts(expected_cells=900),
            SampleFacts(),
        ),
        (",sample,tags,id\n1,a,HTO_1,007\n2,b,HTO_2,\n", SampleFacts(metadata={"id": "007"}), SampleFacts()),
    ],
)
def test_other_columns_describe_the_samples(text, a, b, tmp_path):
    loaded = w.load(COUNTS, samples=w.put(tmp_path / "project.csv", text), default_pool="day1")
    assert loaded.sample_facts == {"a": a, "b": b}


@pytest.mark.parametrize(
    ("typed", "sex"),
    [
        *[(typed, "female") for typed in ("F", "female", "Female", "f|F", "XX", "♀")],
        *[(typed, "male") for typed in ("m", "MALE", "man")],
        *[(typed, None) for typed in ("mixed", "F|M", "1", "unknown")],
    ],
)
def test_the_sex_is_understood_and_kept_as_typed(typed, sex):
    sheet = pd.DataFrame({"sample": ["a"], "tags": ["HTO_1"], "Sex": [typed]})
    facts = w.load(COUNTS, samples=sheet).sample_facts["a"]
    assert (facts.sex, facts.metadata) == (sex, {"Sex": typed})


def test_a_samples_rows_may_spell_its_sex_differently():
    sheet = pd.DataFrame({"sample": "a", "tags": ["HTO_1", "HTO_2"], "sex": ["F", "female"]})
    assert w.load(COUNTS, samples=sheet).sample_facts["a"].sex == "female"


@pytest.mark.parametrize(("typed", "donors"), [("P1 | P2|P1", ("P1", "P2")), ("P1", ("P1",)), ("NA", ())])
def test_a_sample_may_hold_several_donors(typed, donors):
    sheet = pd.DataFrame({"sample": ["a"], "tags": ["HTO_1"], "donor": [typed]})
    assert w.load(COUNTS, samples=sheet).sample_facts["a"].donors == donors


LIVE = "[samples] # hashing\nsample_id,hashtag_ids # required\n#old,HTO_2\na,HTO_1 # the control\n"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "comment", ["# [samples] # on-chip", "#[samples]", '"# [samples], Flex",,', "##[samples]"]
)
def test_a_configs_commented_sections_are_skipped(comment, end, labels):
    unused = f"{comment}\n# sample_id,ocm_barcode_ids\n# x,OB1\n"
    text = f"[libraries]\nfastq_id,fastqs\n{unused}{LIVE}{unused}".replace("\n", end)
    assert labels(text)[:2] == [("a", (0,), 1), ("HTO_2", (1,), 1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[gene-expression]\nreference,/x\n# [samples]\n# sample_id,cmo_ids\n# a,HTO_1\n", "commented out"),
        ("[libraries]\nfastq_id\n[samples]\n# sample_id,cmo_ids\n# a,HTO_1\n", "commented out"),
        (LIVE + LIVE, "more than one"),
    ],
)
def test_a_config_needs_one_live_section(text, cause, labels):
    with pytest.raises(InputError, match=cause):
        labels(text)


@pytest.mark.parametrize("typed", ["HTO_3", "HTO_1|hto 3"])
def test_a_tag_that_the_option_leaves_out_is_pointed_out(typed):
    with pytest.raises(InputError, match=r"no tag .*3.*--tags leaves it out"):
        w.load(COUNTS, samples={"a": typed}, tags=["HTO_1", "HTO_2"])


GENES = w.anndata(w.genes(COUNTS.index), [w.GENE] * 30)
DONORS = pd.DataFrame({"sample": ["a", "b"], "donor": ["P1", "P2"]})


@pytest.mark.parametrize(("source", "tags"), [(GENES, None), (COUNTS, "none")])
def test_with_genetics_a_pool_needs_no_tags(source, tags, tmp_path):
    loaded = w.load(source, genetics=tmp_path, samples=DONORS, tags=tags)
    assert (loaded.counts.shape, loaded.warnings) == ((300, 0), ())
    assert loaded.labels == (Label("a", (), 1, True), Label("b", (), 1, True))
    assert loaded.sample_facts["b"].donor == "P2"
    assert w.load(source, genetics=tmp_path, tags=tags).labels == ()


def test_without_genetics_it_does():
    with pytest.raises(InputError, match=r"no hashtags.*--genetics"):
        w.load(GENES, samples=DONORS)


def test_declared_tags_that_the_input_lacks_get_a_warning(tmp_path):
    assert "no tag was read" in w.load(GENES, genetics=tmp_path, samples={"a": "HTO_1"}).warnings[0]
