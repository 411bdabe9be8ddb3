"""The features that a user may choose the hashtags from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs.counts import first_with_counts, read_counts
from scdemultiplex.inputs.formats.detect import open_source
from scdemultiplex.inputs.limits import MAX_VALUES
from scdemultiplex.inputs.matrix import NOT_COUNTS, Matrix
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.tags.confirm import confirm_hashtags, with_overlooked
from scdemultiplex.inputs.tags.possible import possible_tags
from scdemultiplex.inputs.tags.shortlist import Shortlist, shortlists


@dataclass(frozen=True)
class Candidate:
    name: str
    id: str
    type: str  # Cell Ranger's feature type, or empty
    total: int  # over every barcode of the input
    chosen: bool  # taken as a hashtag when none is named


def list_features(source: Any, unfiltered: bool = False) -> list[Candidate]:
    """The features that could be hashtags. Where the choice is ambiguous, none is chosen."""
    with open_source(source, unfiltered) as places:
        try:
            choices = shortlists(places, None, [])
        except InputError:
            found = [c for place in places if not place.annotations for c in _listed(place, set())]
            if not found:
                raise
            return list({candidate.id: candidate for candidate in reversed(found)}.values())[::-1]
        return first_with_counts(choices, lambda shortlist: _listed(shortlist.matrix, _chosen(shortlist)))


def _chosen(shortlist: Shortlist) -> set[int]:
    features, unlikely, size = shortlist.features, shortlist.unlikely, len(shortlist.matrix.stored)
    if not size:
        return set()
    rows = np.arange(0, size, size * (len(features) + len(unlikely)) // (MAX_VALUES // 4) + 1)
    counts = read_counts(shortlist.matrix, features, rows, unlikely)
    if longer := with_overlooked(shortlist, counts, Remarks()):
        return _chosen(longer)
    try:
        return set(features[confirm_hashtags(shortlist, counts.tags, Remarks())].tolist())
    except InputError:
        return set()


def _listed(matrix: Matrix, chosen: set[int]) -> list[Candidate]:
    wanted = np.isin(np.arange(len(matrix.features)), [*possible_tags(matrix), *chosen])
    wanted &= (matrix.features["type"] != NOT_COUNTS).to_numpy()
    totals = np.zeros(len(wanted))
    for block in matrix.entries(wanted) if wanted.any() else ():
        totals += np.bincount(block.feature, np.where(np.isfinite(block.count), block.count, 0), len(totals))
    described = matrix.features[["name", "id", "type"]].to_numpy()
    return [
        Candidate(described[i, 0], described[i, 1], described[i, 2], int(totals[i]), i in chosen)
        for i in np.flatnonzero(wanted).tolist()
    ]
