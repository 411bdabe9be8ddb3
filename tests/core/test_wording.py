import pytest

from scdemultiplex.core.wording import join_with_and


@pytest.mark.parametrize(
    ("names", "words"), [("", ""), ("A", "A"), ("AB", "A and B"), ("ABCD", "A, B and 2 more")]
)
def test_long_lists_of_names_are_cut(names, words):
    assert join_with_and(names, 3) == words
