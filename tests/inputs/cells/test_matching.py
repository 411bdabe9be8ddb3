"""One file's cells among another's barcodes."""

import numpy as np
import pytest
from inputs import writers as w

from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs import find_cells, match_cells
from scdemultiplex.inputs.barcodes import translate
from scdemultiplex.inputs.matrix import CellList

SEQUENCES = np.array(w.barcodes(np.random.default_rng(0), 600, ""), object)
FIRST, SECOND = SEQUENCES[:300], np.r_[SEQUENCES[:20], SEQUENCES[320:]]  # twenty recur, as they do by chance
AGGREGATE = np.r_[FIRST + "-1", SECOND + "-2"]
SPELLINGS = {
    "bare": lambda sequences: sequences,
    "suffix": lambda sequences: sequences + "-1",
    "both marks": lambda sequences: "run7_" + sequences + ".1",
    "pieces": lambda sequences: np.array([f"{bases[:8]}_{bases[8:]}" for bases in sequences], object),
    "unequal pieces": lambda sequences: np.array(
        [f"{bases[:6]}-{bases[6:]}-1" for bases in sequences], object
    ),
    "translated": lambda sequences: translate(sequences) + "-1",
    "a prefix for each sample": lambda sequences: np.array(
        [f"s{ord(bases[0])}_{bases}" for bases in sequences], object
    ),
}


def find(wanted, present, **options):
    return find_cells(CellList("ours", wanted), CellList("theirs", present), **options).tolist()


@pytest.mark.parametrize("ours", SPELLINGS)
@pytest.mark.parametrize("theirs", SPELLINGS)
def test_any_two_spellings_match(ours, theirs):
    order = np.random.default_rng(1).permutation(300)
    assert find(SPELLINGS[ours](FIRST[order]), SPELLINGS[theirs](FIRST)) == order.tolist()


@pytest.mark.parametrize("spelling", ["bare", "suffix", "translated"])
def test_a_later_wells_own_file_finds_that_well_alone(spelling):
    own = SPELLINGS[spelling](SECOND)
    assert find(own, AGGREGATE) == list(range(300, 600))
    assert find(AGGREGATE, own) == [-1] * 300 + list(range(300))


def test_wells_of_the_same_sequences_go_by_their_numbers_or_are_refused():
    both = np.r_[FIRST + "-1", FIRST + "-2"]
    assert find("x_" + both[::-1], both) == list(range(600))[::-1]
    with pytest.raises(InputError, match="several wells"):
        find(FIRST, both)


def test_cells_numbers_match_only_as_they_are_spelled():
    numbers = np.array(list(map(str, range(300))), object)
    assert find(numbers + "-1", numbers) == list(range(300))
    assert (match_cells("pool1_" + numbers, "pool2_" + numbers) == -1).all()


def test_another_pool_is_refused_with_the_callers_advice():
    with pytest.raises(InputError, match=r"Only 20 of the 300.*different pools.*Try again\.$"):
        find(FIRST, SECOND, way_out="Try again.")


def test_among_all_droplets_the_counts_choose_the_spelling_and_refuse_empty_ones():
    empties = np.array(w.barcodes(np.random.default_rng(2), 3000, ""), object)
    droplets = np.r_[FIRST, translate(FIRST), empties]
    totals = np.where(np.arange(3600) // 300 == 1, 2000, 2)
    assert find(FIRST, droplets, totals=totals) == list(range(300, 600))
    with pytest.raises(InputError, match="only empty droplets"):
        find(empties[:300], droplets, totals=totals)


def test_a_long_piece_is_no_whole_barcode():
    assert find(
        FIRST + "_" + SECOND.astype("U8").astype(object), FIRST + SECOND.astype("U8").astype(object)
    ) == list(range(300))
