"""An unfiltered matrix's millions of barcodes, searched without making a string of each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


def decoded(values: NDArray[Any]) -> NDArray[np.object_]:
    """An HDF5 array's values as strings."""
    strings = np.empty(len(values), object)
    for start in range(0, len(values), 100_000):
        part = values[start : start + 100_000].tolist()
        as_bytes = values.dtype.kind == "S" or isinstance(part[0], bytes)
        texts = map(bytes.decode if as_bytes else str, part)
        strings[start : start + len(part)] = np.fromiter(texts, object, len(part))
    return strings


@dataclass(frozen=True)
class PackedBarcodes:
    """Barcodes as Cell Ranger stores them: printable ASCII of one length, strictly ascending."""

    values: NDArray[np.bytes_]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> str:
        return bytes(self.values[index]).decode()

    def find(self, wanted: NDArray[np.object_]) -> NDArray[np.intp]:
        """Each wanted barcode's index, or -1."""
        longer = f"S{self.values.itemsize + 1}"  # so that a longer name is not cut down to a match
        keys = np.array([name.encode(errors="replace") for name in wanted], dtype=longer)
        rows = np.searchsorted(self.values, keys.astype(self.values.dtype)).clip(max=len(self) - 1)
        return np.where(self.values[rows] == keys, rows, -1)


def pack(values: NDArray[Any]) -> PackedBarcodes | NDArray[np.object_]:
    """The barcodes, packed if they can be, and else as strings."""
    if values.dtype.kind == "S" and len(values):
        letters = values.view(np.uint8)
        if ord(" ") < letters.min() and letters.max() <= ord("~") and (values[:-1] < values[1:]).all():
            return PackedBarcodes(values)
    return decoded(values)
