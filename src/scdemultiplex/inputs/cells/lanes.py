"""On-chip lanes and Flex probe barcodes: samples that were stained apart, but share a matrix."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.barcodes import SEQUENCE, match_barcodes
from scdemultiplex.inputs.cells.merged_pools import Groups
from scdemultiplex.inputs.matrix import Matrix, Strings

_ON_CHIP_BASES = slice(7, 9)
_ON_CHIP_LANES = {"GT": "OB1", "CA": "OB2", "TC": "OB3", "AG": "OB4"}
# A Flex barcode is the bead's 16 bases and then the probe's, of which the kits have so many for each length.
_FLEX = re.compile(r"(?<![ACGTN])[ACGT]{16}([ACGT]{8}|[ACGT]{10})[-.]\d")
_FLEX_PROBES = {8: 16, 10: 384}
_LEAST_CELLS_A_PROBE = 10


def lanes_of(barcodes: Strings, matrix: Matrix) -> Groups | None:
    """Each cell's lane: from the run's own list if there is one, and else from its barcode."""
    if matrix.lanes:
        lanes, basis = _listed(barcodes, matrix.lanes, matrix.name), "lanes in cells_per_tag.json"
    elif matrix.on_chip:
        lanes, basis = [_ON_CHIP_LANES.get(bases, bases) for bases in _markers(barcodes)], "on-chip lanes"
    elif _is_flex(barcodes):
        lanes, basis = _markers(barcodes), "Flex probe barcodes"
    else:
        return None
    codes, names = pd.factorize(np.array(lanes, object))
    return Groups(codes, list(names), basis)


def _markers(barcodes: Strings) -> list[str]:
    """The bases that all the barcodes of a lane share."""
    sequences = (found[0] if (found := SEQUENCE.search(barcode)) else "" for barcode in barcodes)
    return [sequence[16:] or sequence[_ON_CHIP_BASES] for sequence in sequences]


def _is_flex(barcodes: Strings) -> bool:
    if not all(map(_FLEX.search, barcodes)):
        return False
    probes = set(_markers(barcodes))
    return len(probes) <= min(_FLEX_PROBES.get(len(min(probes)), 0), len(barcodes) / _LEAST_CELLS_A_PROBE)


def _listed(barcodes: Strings, lanes: Mapping[str, str], source: str) -> list[str]:
    """The run lists only the cells that it called. Others are in the lane whose bases they have."""
    listed, names = np.array(list(lanes), object), list(lanes.values())
    rows = match_barcodes(barcodes, listed)
    if (rows >= 0).all():
        return [names[row] for row in rows]
    pairs = set(zip(_markers(listed), names, strict=True))
    if len(by_marker := dict(pairs)) < len(pairs):
        raise InputError(
            f"{source} holds several lanes, but cells_per_tag.json gives none for {(rows < 0).sum():,} "
            f"cells, such as '{shorten(barcodes[rows < 0][0])}'. Give the files of one run, or list only "
            "that run's called cells with --cells."
        )
    return [by_marker.get(marker, marker) for marker in _markers(barcodes)]
