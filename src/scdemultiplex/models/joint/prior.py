"""What a droplet can hold (its content z), and the prior probability P(z, s) of each content and log size.

A label is the tag, or the combination of tags, that marks one sample. A content is one label's singlet, a
doublet of two labels, a negative, or a clump of antibodies.
"""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.arrays import TINY, Floats, Ints, Labels, tags_of

MOST_DOUBLETS = 0.6  # of the droplets hold several cells, however overloaded the well
NEWTON_STEPS = 2  # for the trends in each M-step, which starts from the last one's


@dataclass(frozen=True)
class Contents:
    """The labels, and how two of them add up in a doublet.

    Labels such as A+B and A+C share a tag. Their doublet shows the first label's tags, and the rest of the
    second's, here C. Such a rest is a piece, and so is every label.
    """

    pieces: Labels  # the labels first
    carries: Floats  # (tags, pieces) 1 where the piece carries the tag
    rests: Ints  # (labels, labels) the piece that the second adds to the first; -1 if either holds the other

    @property
    def labels(self) -> Labels:
        return self.pieces[: len(self.rests)]

    @property
    def label_tags(self) -> Floats:
        """Shape (tags, labels): the labels' part of `carries`."""
        return self.carries[:, : len(self.rests)]

    @property
    def single(self) -> bool:
        """Whether each label is one tag."""
        return all(len(piece) == 1 for piece in self.pieces)


def list_contents(labels: Labels, tags: int) -> Contents:
    piece_indexes = {label: index for index, label in enumerate(labels)}
    rests = np.tile(np.arange(len(labels)), (len(labels), 1))  # right for labels that share no tag
    label_tags = tags_of(labels, tags)
    for row, column in np.argwhere(label_tags.T @ label_tags).tolist():
        first, second = labels[row], labels[column]
        rest = tuple(tag for tag in second if tag not in first)
        nested = not rest or set(first) <= set(second)
        rests[row, column] = -1 if nested else piece_indexes.setdefault(rest, len(piece_indexes))
    pieces = list(piece_indexes)
    return Contents(pieces, tags_of(pieces, tags), rests)


@dataclass(frozen=True)
class Prior:
    """P(z, s). `table` and `clump` sum to 1."""

    table: Floats  # (labels + 2, sizes) each label's singlet, then DOUBLET and NEGATIVE
    clump: float
    pairs: Floats  # (labels, labels) the share of the doublets that are each pair; a pair stands twice
    visible: float  # the share of the droplets with two stained cells in which the labels differ
    trends: Floats  # (labels + 3, 2) the parabolas of `_fit_trends`: each label's, then the three classes'

    @property
    def hidden(self) -> float:
        """Of the droplets that show one label, the share that hold an unstained cell too.

        Cells meet at random. With u unstained cells for each stained one, droplets that hold one of each
        are 2u times as many as those with two stained cells, which are doublets / visible.
        """
        singlets_by_size = self.table[:DOUBLET].sum(axis=0)
        singlets, (doublets, negatives) = singlets_by_size.sum(), self.table[DOUBLET:].sum(axis=1)
        # A negative may be an empty droplet, which has less background. So beyond half the number of stained
        # droplets, negatives count as cells only by their rank among the singlets' sizes.
        # That rank is 1/2 on average for cells, and near 0 for empty droplets.
        ranks = (singlets_by_size.cumsum() - singlets_by_size / 2) / singlets
        unstained = min(negatives, max(2 * self.table[NEGATIVE] @ ranks, (singlets + doublets) / 2))
        # Where few doublets could be seen, the few that are say little of their rate.
        two_stained = doublets / max(self.visible, 0.1)
        one_stained = 2 * unstained / (singlets + doublets) * two_stained
        return float(one_stained / (singlets + one_stained))


def fit_prior(cells: Floats, clumps: float, contents: Contents, last: Prior | None) -> Prior:
    """The M-step, for the expected `cells` in the shape of `table`.

        P(z, s) = P(s) P(class | s) P(label | singlet, s)

    where the classes are singlet, doublet and negative. Because the classes have trends of their own, a
    sample of large cells has its doublets at its own sizes. Among the doublets, a pair of labels has the
    product of their shares, as cells meet at random.
    """
    cells = cells + 0.5 * (cells.sum(axis=0) + 1) / (cells.sum() + cells.shape[1])  # keeps each one possible
    singlets = cells[:DOUBLET]
    shares = singlets.sum(axis=1) / singlets.sum()
    pairs = shares[:, None] * shares * (contents.rests >= 0)
    visible = float(pairs.sum())
    cells[DOUBLET] *= min(1, MOST_DOUBLETS * visible * cells[:NEGATIVE].sum() / cells[DOUBLET].sum())

    trends = last.trends if last else np.zeros((len(cells) + 1, 2))
    labels, label_trends = _fit_trends(singlets, trends[:-3])
    classes, class_trends = _fit_trends(
        np.vstack([singlets.sum(axis=0), cells[DOUBLET:]]), trends[-3:], ordered=True
    )
    table = np.vstack([labels * classes[0] / labels.sum(axis=0), classes[1:]])
    clump = (clumps + 1) / (cells.sum() + clumps + 1) if visible and cells.shape[1] > 1 else 0.0
    table *= (1 - clump) / table.sum()
    return Prior(table, clump, 2 * pairs / (visible or 1), visible, np.vstack([label_trends, class_trends]))


def _fit_trends(cells: Floats, trends: Floats, *, ordered: bool = False) -> tuple[Floats, Floats]:
    """Smooth `cells`, of shape (rows, sizes), by a log-linear model. Gives the table and the new trends.

        ln table[row, size] = row's level + size's level + slope_row * u + bend_row * u^2

    with u running from -1 to 1 over the sizes. The levels keep the totals of the rows and the sizes, and the
    trends, (slope, bend), take Newton's steps under a standard normal prior.

    `ordered` is for the rows singlet, doublet and negative. Tags cannot tell a doublet from a larger singlet
    with debris, so doublets are held to lean to the larger sizes, and negatives to the smaller ones.
    """
    row_totals, size_totals = cells.sum(axis=1) + TINY, cells.sum(axis=0)
    basis = np.linspace(-1, 1, len(size_totals)) ** np.array([[1], [2]])

    def with_totals(table: Floats) -> Floats:
        table = table * size_totals / table.sum(axis=0)
        scaled: Floats = table * (row_totals / table.sum(axis=1))[:, None]
        return scaled

    table = with_totals(row_totals[:, None] * np.exp(trends @ basis))
    for _ in range(NEWTON_STEPS):
        centred_basis = basis - (table @ basis.T / row_totals[:, None])[..., None]
        score = (cells - table) @ basis.T - trends
        information = (centred_basis * table[:, None]) @ centred_basis.transpose(0, 2, 1) + np.eye(2)
        new = trends + np.linalg.solve(information, score[..., None])[..., 0].clip(-2, 2)
        # A trend that all rows share belongs to the sizes' levels.
        new -= new[0] if ordered else row_totals @ new / row_totals.sum()
        if ordered:
            new[DOUBLET:, 0] = max(new[DOUBLET, 0], 0), min(new[NEGATIVE, 0], 0)
        table, trends = with_totals(table * np.exp((new - trends) @ basis)), new
    return table, trends


def most_whole_debris(prior: Prior, contents: Contents) -> Floats:
    """Shape (tags,): how often at most a whole cell's worth of the tag comes without the cell.

    That looks much like a doublet, so it is held to be no more common than a label's doublets. It is zero
    for the tags of a combination, since debris would bring them together.
    """
    in_combination = contents.carries[:, [len(piece) > 1 for piece in contents.pieces]].any(axis=1)
    return np.where(in_combination, 0, prior.table[DOUBLET].sum() / len(prior.pairs))
