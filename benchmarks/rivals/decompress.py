"""Decompress each array of a Cell Ranger `.h5` once, in pieces, and keep nothing."""

import sys

import h5py

PIECE = 1 << 21

with h5py.File(sys.argv[1]) as file:
    for name in ("barcodes", "data", "indices", "indptr"):
        array = file["matrix"][name]
        for start in range(0, len(array), PIECE):
            array[start : start + PIECE]
