import numpy as np
import pytest

from scdemultiplex.inputs.packed_barcodes import PackedBarcodes, pack


def test_packed_barcodes_are_found_exactly():
    packed = pack(np.array([b"AAC-1", b"ACG-1", b"TTT-1"]))
    wanted = np.array(["TTT-1", "AAC-1", "ACG", "ACG-12", "ZZZ-1", "ÄAC-1", "", "ACG-1"], dtype=object)
    assert packed.find(wanted).tolist() == [2, 0, -1, -1, -1, -1, -1, 1]
    assert (len(packed), packed[1]) == (3, "ACG-1")


@pytest.mark.parametrize("names", [["B", "A"], ["A", "A"], ["", "A"], ["A\n", "BB"], ["A", "ü"], []])
def test_other_barcodes_become_strings_and_get_every_check(names):
    unpacked = pack(np.array([name.encode() for name in names], dtype="S"))
    assert not isinstance(unpacked, PackedBarcodes)
    assert unpacked.tolist() == names
