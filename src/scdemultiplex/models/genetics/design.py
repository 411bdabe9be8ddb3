"""The experiment's design, as the fitted link shows it: which donors each label marks."""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.models.arrays import Bools, Floats
from scdemultiplex.models.genetics.link import EPSILON, STRANGER, DonorPosterior

DONOR_CELLS = 10  # fewer cannot be told from wrong tags or from debris
# A label reaches a share of each donor's cells. Of its own donors it reaches much the same share.
MEMBER_REACH = 0.25
STANDS_OUT = 3.0  # times the usual flow of wrong tags


@dataclass(frozen=True)
class Design:
    stained: Floats  # (labels, donors) the expected singlets that show each label
    unstained: Floats  # (donors,) and those that show none
    members: Bools  # (labels, donors) a cell of this donor that shows the label is the label's own
    private: Bools  # (labels,) it has a donor to itself
    left_over: Bools  # (donors,) most of its cells show no label, and it is no label's own

    @property
    def wrong_tags(self) -> Floats:
        """Shape (labels, donors): the expected singlets that show another donor's label."""
        return self.stained * ~self.members


def learn_design(found: DonorPosterior, may_hold: Bools | None = None) -> Design:
    """`may_hold`, of shape (labels, labels), says that the first may hold cells of the second's donor."""
    stained, unstained = found.cells[:-1, :STRANGER], found.cells[-1, :STRANGER]
    sizes, donor_sizes = stained.sum(axis=1, keepdims=True) + EPSILON, stained.sum(axis=0) + EPSILON
    owns = (stained > sizes / 2) & (stained > donor_sizes / 2)
    left_over = (unstained > np.maximum(donor_sizes, DONOR_CELLS)) & ~(owns & (stained > DONOR_CELLS)).any(
        axis=0
    )

    reach = stained / (donor_sizes + unstained)
    usual_reach = (reach * stained).sum(axis=1, keepdims=True) / sizes
    members = (reach >= MEMBER_REACH * usual_reach) & (sizes >= 1)
    if may_hold is not None:
        members |= may_hold @ (stained > sizes / 2)
    return Design(stained, unstained, members & ~left_over, (owns & ~left_over).any(axis=1), left_over)


def unusual_flows(design: Design) -> Bools:
    """Shape (labels, donors): far more of the donor's cells show this label than wrong tags explain.

    A poor tag takes cells of every donor, and a poorly stained donor's cells go to every label.
    """
    wrong = design.wrong_tags
    exposed = ~design.members * (design.stained.sum(axis=0) + design.unstained)
    usual = [
        (wrong.sum(axis, keepdims=True) - wrong) / (exposed.sum(axis, keepdims=True) - exposed + 1)
        for axis in (0, 1)
    ]
    overall = (wrong.sum() - wrong) / (exposed.sum() - exposed + 1)
    expected = np.max([*usual, overall], axis=0) * exposed
    return np.asarray((wrong > STANDS_OUT * expected + DONOR_CELLS) & ~design.left_over)
