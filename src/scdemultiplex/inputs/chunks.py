"""Read runs of a long HDF5 array faster than the library does, where it is stored as Cell Ranger stores it.

Each chunk is shuffled into planes of first bytes, second bytes and so on, and then deflated. libdeflate
inflates them five times as fast as HDF5's zlib, and only the wanted values' bytes are put back in place.
"""

from collections.abc import Callable
from typing import Any

import deflate
import h5py
import numpy as np
from numpy.typing import NDArray

from scdemultiplex.inputs.matrix import Indexes

# Gives the values from start to stop or, of those, the ones at some ascending offsets.
RunReader = Callable[[int, int, Indexes | None], NDArray[Any]]


def run_reader(array: h5py.Dataset) -> RunReader:
    def by_library(start: int, stop: int, offsets: Indexes | None) -> NDArray[Any]:
        if offsets is not None and not len(offsets):
            return np.empty(0, array.dtype)
        return np.asarray(array[start:stop])[slice(None) if offsets is None else offsets]

    def by_planes(start: int, stop: int, offsets: Indexes | None) -> NDArray[Any]:
        size = array.chunks[0]
        values = np.zeros(stop - start if offsets is None else len(offsets), array.dtype)
        as_bytes = values.view(np.uint8).reshape(-1, array.dtype.itemsize)
        for first in range(start - start % size, stop, size):
            low, high = max(first, start) - start, min(first + size, stop) - start
            within: slice | Indexes = slice(low + start - first, high + start - first)
            if offsets is not None:
                low, high = (int(end) for end in np.searchsorted(offsets, [low, high]))
                within = offsets[low:high] + (start - first)
            if high > low:
                for byte, plane in enumerate(_planes(array, first)):
                    if (part := plane[within]).any():
                        as_bytes[low:high, byte] = part
        return values

    properties = array.id.get_create_plist()
    filters = [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]
    planar = filters == [h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_DEFLATE]
    complete = planar and array.id.get_num_chunks() == -(-len(array) // array.chunks[0])
    return by_planes if complete else by_library


def _planes(array: h5py.Dataset, first: int) -> NDArray[np.uint8]:
    """The chunk that starts at `first`, as (bytes of a value, values)."""
    size, width = array.chunks[0], array.dtype.itemsize
    skipped_filters, packed = array.id.read_direct_chunk((first,))
    if skipped_filters:
        return np.asarray(array[first : first + size]).view(np.uint8).reshape(-1, width).T
    try:
        plain = deflate.zlib_decompress(packed, size * width)
    except deflate.DeflateError:
        raise OSError(f"a chunk of {array.name} does not unpack") from None
    return np.frombuffer(plain, np.uint8).reshape(width, size)
