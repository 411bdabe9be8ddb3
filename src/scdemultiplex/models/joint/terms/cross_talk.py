"""Cross-talk: a tag's cells carry another tag too, in proportion to their own. What they carry is spill."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scdemultiplex.models.arrays import Floats, Ints
from scdemultiplex.models.joint.grids import LOG_STEP


@dataclass(frozen=True)
class Channels:
    """Each tag has a channel for each level of spill into it, or just one. Tables are by channel."""

    ratios: Floats  # (tags, tags) counts of the column's tag for each count of the row's
    backgrounds: Floats  # (tags,) roughly
    levels: Ints  # (tags,) the number of channels

    @cached_property
    def firsts(self) -> Ints:
        """Shape (tags,): each tag's first channel."""
        return np.cumsum(self.levels) - self.levels

    @cached_property
    def tags(self) -> Ints:
        """Shape (channels,)."""
        return np.repeat(np.arange(len(self.levels)), self.levels)

    @cached_property
    def spill(self) -> Floats:
        """Shape (channels,): the mean count that it adds."""
        steps = np.arange(len(self.tags)) - self.firsts[self.tags]
        spill: Floats = np.expm1(steps * LOG_STEP) * (self.backgrounds[self.tags] + 1)
        return spill

    def by_tag(self, values: Floats) -> Floats:
        """Sum the first axis over each tag's channels."""
        return values if len(values) == len(self.levels) else np.add.reduceat(values, self.firsts)

    def channels(self, counts: Ints) -> Ints:
        """Shape (tags, cells), or (tags, 1) with no cross-talk."""
        if not self.ratios.any():
            return self.firsts[:, None]
        return self.firsts[:, None] + np.minimum(
            _level(counts, self.ratios, self.backgrounds), self.levels[:, None] - 1
        )


def spill_into(counts: Ints, ratios: Floats, backgrounds: Floats) -> Floats:
    """Shape (tags, cells): the counts that each tag is expected to get from the others."""
    excess = (counts - backgrounds[:, None]).clip(0)
    own = (np.linalg.inv(np.eye(len(ratios)) + ratios.T) @ excess).clip(0)
    # An excess that is small beside the background and the spill is mostly their noise, and spills nothing.
    noise = (backgrounds[:, None] + 1 + ratios.T @ own) / 2
    spill: Floats = ratios.T @ (own**3 / (own**2 + noise**2))
    return spill


def _level(counts: Ints, ratios: Floats, backgrounds: Floats) -> Ints:
    folds = spill_into(counts, ratios, backgrounds) / (backgrounds[:, None] + 1)
    return np.rint(np.log1p(folds) / LOG_STEP).astype(np.int32)


def tabulate(counts: Ints, ratios: Floats, backgrounds: Floats) -> Channels:
    """With enough channels for these cells."""
    return Channels(ratios, backgrounds, _level(counts, ratios, backgrounds).max(axis=1) + 1)


def can_unmix(ratios: Floats) -> bool:
    """Tags that spill into each other about as much as they keep cannot be told apart."""
    return bool(abs(np.linalg.eigvals(ratios)).max() ** 2 < 0.5)
