"""Names in figures."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scdemultiplex.report.style import in_two_lines, short_names


@pytest.mark.parametrize(
    ("names", "short"),
    [
        (["HTO_1", "HTO_2"], ["HTO_1", "HTO_2"]),
        (["Patient_01_tumour_rep1", "Patient_02_tumour_rep1", "ctl"], ["…01…", "…02…", "ctl"]),
        (
            ["Patient_01_tumour_rep1", "Patient_02_tumour_rep1", "Patient_01_normal_rep1"],
            ["…01_tumour…", "…02_tumour…", "…01_normal…"],
        ),
        (["TotalSeq-C hashtag 1", "TotalSeq-C hashtag 2"], ["TotalSe…htag 1", "TotalSe…htag 2"]),
    ],
)
def test_a_short_name_keeps_what_tells_it_from_the_others(names, short):
    assert short_names(names, 14) == short


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab_ …", max_size=4), unique=True, max_size=8), st.text("ab_", max_size=30))
def test_names_that_differ_stay_different_and_short(middles, around):
    short = short_names([around + middle + around for middle in middles], 10)
    assert len(set(short)) == len(middles)
    assert all(len(name) < 20 for name in short)


def test_a_long_name_is_broken_between_words_and_stays_text():
    assert in_two_lines("Patient_01_tumour_rep1", 14) == "Patient_01_<br>tumour_rep1"
    assert in_two_lines("a<br>", 14) == "a&lt;br&gt;"
