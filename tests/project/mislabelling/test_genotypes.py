import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from project.results import across, edit, store

from scdemultiplex import InputError, combine
from scdemultiplex.core.genotypes import GENOTYPES_SUFFIX, Genotypes, write_genotypes
from scdemultiplex.core.settings import Settings
from scdemultiplex.inputs import Request
from scdemultiplex.outputs.bundle import Outputs
from scdemultiplex.request import run_job

POOR_TAGS = Path(__file__).parents[4] / "shared" / "genetics" / "poor_tags"
# A stored result lends the genetics section that a summary must have to be read.
STORED = next((Path(__file__).parents[2] / "cli/stored/0.3.0/results").glob("*.summary.json"))
GENETICS = json.loads(STORED.read_bytes())["genetics"]
SITES = pd.DataFrame({"chrom": "1", "pos": 7_654_000 + 100 * np.arange(3000), "ref": "G", "alt": "A"})
RATES = dict(zip("abcdef", np.random.default_rng(0).binomial(2, 0.4, (6, len(SITES))) / 2, strict=True))


def pool(root, name, donors="abcd", samples="ABCD", *, depth=3, sites=SITES, flipped=False, **facts):
    """`donors` are those whose cells the samples truly hold; one of several letters is a mixture."""
    rng = np.random.default_rng(list(name.encode()))
    rates = np.array([np.mean([RATES[donor] for donor in each], axis=0) for each in donors])[:, sites.index]
    cells = rng.poisson(np.reshape(depth, (-1, 1)), rates.shape)
    alt = rng.binomial(cells, 0.02 + 0.96 * rates)
    if flipped:
        flip = rng.random(len(sites)) < 0.5
        sites = sites.assign(ref=np.where(flip, "A", "G"), alt=np.where(flip, "G", "A"))
        alt = np.where(flip, cells - alt, alt)
    path = store(root, name, samples, **facts)
    names = tuple(samples or (f"HTO_{number}" for number in range(1, 5)))
    write_genotypes(Genotypes(sites, names, cells - alt, alt), path.with_name(name + GENOTYPES_SUFFIX))
    rows = [
        GENETICS["samples"][0] | {"name": sample, "mixed": len(each) > 1}
        for sample, each in zip(names, donors, strict=True)
    ]
    edit(path, lambda summary: summary.update(genetics=GENETICS | {"samples": rows}))


# Another list of sites, in another order and spelling, with REF and ALT swapped in half of them.
ELSEWHERE = {"sites": SITES.sample(frac=0.6, random_state=0).assign(chrom="chr1"), "flipped": True}


@pytest.mark.parametrize("second", [{}, ELSEWHERE, {"depth": 1}])
def test_a_swap_is_named_and_none_without_it(tmp_path, second):
    pool(tmp_path, "one")
    pool(tmp_path, "two", **second)
    right = combine(tmp_path)
    assert across(right) == []
    assert right.summary["checks"]["confirmed_samples"] == list("ABCD")
    pool(tmp_path, "two", "cbad", **second)
    swapped = combine(tmp_path)
    assert across(swapped) == [("sample_swap", "fail", ["one", "two"], ["A", "C"])]
    assert (
        "A in two has another genotype than A in one, and matches C in one" in swapped.summary["warnings"][0]
    )
    assert swapped.summary["checks"]["confirmed_samples"] == ["B", "D"]


def test_the_odd_pool_alone_is_blamed(tmp_path):
    for name, donors in (("one", "bcad"), ("two", "abcd"), ("three", "abcd")):
        pool(tmp_path, name, donors)
    assert across(combine(tmp_path)) == [("sample_swap", "fail", ["one"], ["A", "B", "C"])]


def test_a_stranger_under_a_known_name_matches_nobody(tmp_path):
    pool(tmp_path, "one")
    pool(tmp_path, "two", "ebcd")
    project = combine(tmp_path)
    assert across(project) == [("sample_swap", "fail", ["one", "two"], ["A"])]
    assert "matches no other sample" in project.summary["warnings"][0]


def test_one_donor_under_two_names_is_a_note_unless_the_sheet_says_so(tmp_path):
    pool(tmp_path, "one")
    pool(tmp_path, "two", "ebca", "EBCF")
    project = combine(tmp_path)
    assert across(project) == [("same_donor", "note", ["one", "two"], ["A", "F"])]
    assert project.summary["verdict"] == "pass"
    pool(tmp_path, "one", donor=list("abcd"))
    pool(tmp_path, "two", "ebca", "EBCF", donor=list("ebca"))
    assert across(combine(tmp_path)) == []


def test_the_donor_column_says_who_should_match(tmp_path):
    pool(tmp_path, "one", donor=list("abcd"))
    pool(tmp_path, "two", "efcd", donor=list("efcd"))  # A and B are names such as "control"
    assert across(combine(tmp_path)) == []
    pool(tmp_path, "two", "bacd", "EFGH", donor=list("abcd"))
    assert across(combine(tmp_path)) == [("sample_swap", "fail", ["one", "two"], ["A", "B", "E", "F"])]


@pytest.mark.parametrize("donors", ["aaaa", "aabb"])
def test_samples_that_share_a_genotype_raise_no_alarm(tmp_path, donors):
    pool(tmp_path, "one", donors)
    pool(tmp_path, "two", donors)
    project = combine(tmp_path)
    assert across(project) == [("same_donor", "note", ["one", "two"], list("ABCD"))]
    assert project.summary["checks"]["confirmed_samples"] == []


@pytest.mark.parametrize(
    ("second", "unsure"),
    [
        ({"donors": ["aef", "b", "c", "d"]}, "A"),
        ({"donors": "ebcd", "purity": [0.3, 1, 1, 1]}, "A"),
        ({"donors": "ebcd", "purity": [None, 1, 1, 1]}, "A"),
        ({"donors": "ebcd", "depth": [0.05, 3, 3, 3]}, "A"),
        ({"donors": "bacd", "sites": SITES.assign(pos=SITES["pos"] + 1)}, "ABCD"),
        ({"donors": "bacd", "sites": SITES.assign(alt="T")}, "ABCD"),
    ],
)
def test_what_cannot_be_compared_is_said_and_not_accused(tmp_path, second, unsure):
    pool(tmp_path, "one")
    pool(tmp_path, "two", **second)
    assert across(combine(tmp_path)) == [("genotypes_unconfirmed", "note", ["one", "two"], list(unsure))]


def test_a_mixed_sample_that_changed_places_is_named(tmp_path):
    pool(tmp_path, "one", ["aef", "b", "c", "d"])
    pool(tmp_path, "two", ["b", "aef", "c", "d"])
    assert across(combine(tmp_path)) == [("sample_swap", "fail", ["one", "two"], ["A", "B"])]


def test_samples_named_only_by_their_tag_are_not_compared(tmp_path):
    pool(tmp_path, "one", samples=None)
    pool(tmp_path, "two", "bacd", None)
    assert across(combine(tmp_path)) == []


def test_genotypes_overrule_a_doubt_from_the_shares(tmp_path):
    def sizes(summary):
        for sample, cells in zip(summary["samples"], (4000, 500, 900, 900), strict=True):
            sample["cells"] = cells

    pool(tmp_path, "one")
    pool(tmp_path, "two", "bacd", "BACD")
    for path in tmp_path.glob("*/*.summary.json"):
        edit(path, sizes)
    assert across(combine(tmp_path)) == []
    (tmp_path / "two" / f"two{GENOTYPES_SUFFIX}").unlink()
    assert across(combine(tmp_path)) == [("sample_swap", "warn", ["one", "two"], ["A", "B"])]


def test_a_limit_on_the_sites_leaves_some_to_every_pair_of_pools(tmp_path, monkeypatch):
    monkeypatch.setattr("scdemultiplex.project.mislabelling.genotypes.MOST_SITES", 1000)
    for name in ("deep1", "deep2", "deep3"):
        pool(tmp_path, name, depth=50, sites=SITES[:2000])
    pool(tmp_path, "one", "efcd", "EFGH", sites=SITES[2000:])
    pool(tmp_path, "two", "fecd", "EFGH", sites=SITES[2000:])
    assert across(combine(tmp_path))[0] == ("sample_swap", "fail", ["one", "two"], ["E", "F"])


def test_no_genotype_is_written_and_a_damaged_file_is_refused(tmp_path):
    pool(tmp_path, "one")
    pool(tmp_path, "two", "bacd")
    combine(tmp_path, tmp_path / "out")
    text = "".join(path.read_text("utf-8") for path in (tmp_path / "out").glob("project.*"))
    assert "sample_swap" in text
    assert not any(str(position) in text for position in SITES["pos"][1:50])
    (tmp_path / "two" / f"two{GENOTYPES_SUFFIX}").write_bytes(b"\x1f\x8b")
    with pytest.raises(InputError, match="damaged"):
        combine(tmp_path)


@pytest.mark.skipif(not POOR_TAGS.exists(), reason="needs ../shared")
def test_a_swap_between_two_halves_of_a_poorly_stained_pool(tmp_path):
    counts = pd.read_csv(POOR_TAGS / "counts.csv.gz", index_col=0)
    for name, half, samples in (("one", 0, "ABCDEFGH"), ("two", 1, "ABCDEFGH"), ("swapped", 1, "ABCGEFDH")):
        counts[half::2].to_csv(source := tmp_path / "counts.csv")
        pd.DataFrame({"sample": list(samples), "tags": counts.columns}).to_csv(
            sheet := tmp_path / "samples.csv", index=False
        )
        outputs = Outputs(tmp_path / name, name, report=False)
        run_job(Request(source, samples=sheet, genetics=POOR_TAGS / "cellsnp"), Settings(), outputs)
    right, swapped = (combine([tmp_path / "one", tmp_path / other]) for other in ("two", "swapped"))
    assert right.summary["checks"]["confirmed_samples"] == list("ABCDEFGH")
    assert [found for found in across(right) if found[3]] == []
    assert [found for found in across(swapped) if found[3]] == [
        ("sample_swap", "fail", ["one", "swapped"], ["D", "G"])
    ]
