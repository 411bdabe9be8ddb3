"""What a droplet can hold, and how common each content is at each size."""

from dataclasses import dataclass

import numpy as np

from scdemultiplex.models.arrays import TINY, Floats, Ints, Labels, tags_of

MOST_DOUBLETS = 0.6  # of the droplets hold several cells, however overloaded the well


@dataclass(frozen=True)
class Contents:
    """The labels, and how two of them add up.

    A doublet shows one label's tags, and the rest of the other's: a piece. Labels are pieces too.
    """

    pieces: Labels  # the labels first
    carries: Floats  # (tags, pieces) 1 where the piece carries the tag
    rests: Ints  # (labels, labels) the piece that the second adds to the first; -1 if either holds the other

    @property
    def labels(self) -> Labels:
        return self.pieces[: len(self.rests)]

    @property
    def single(self) -> bool:
        """Whether each label is one tag."""
        return all(len(piece) == 1 for piece in self.pieces)


def list_contents(labels: Labels, tags: int) -> Contents:
    pieces = {label: index for index, label in enumerate(labels)}
    rests = np.tile(np.arange(len(labels)), (len(labels), 1))
    whole = tags_of(labels, tags)
    for row, column in np.argwhere(whole.T @ whole).tolist():  # those that share a tag
        first, second = labels[row], labels[column]
        rest = tuple(tag for tag in second if tag not in first)
        nested = not rest or len(second) - len(rest) == len(first)
        rests[row, column] = -1 if nested else pieces.setdefault(rest, len(pieces))
    return Contents(list(pieces), tags_of(list(pieces), tags), rests)


@dataclass(frozen=True)
class Prior:
    """The probability of each content and size. `table` and `clump` sum to 1."""

    table: Floats  # (labels + 2, sizes) each label's singlet, then doublet and negative
    clump: float
    pairs: Floats  # (labels, labels) the share of the doublets that are each pair, in either order
    visible: float  # the share of two-cell droplets whose labels differ
    trends: Floats  # (labels + 2, 2) the slope and the bend of each content's log share, along the sizes

    @property
    def hidden(self) -> float:
        """Of the droplets that show one label, the share that hold an unstained cell too."""
        singlets, (doublets, negatives) = self.table[:-2].sum(), self.table[-2:].sum(axis=1)
        # Where few doublets could be seen, the few that are say little of their rate.
        # Negatives beyond half the number of stained cells are taken for empty droplets.
        beside_unstained = 2 * min(negatives / (singlets + doublets), 0.5) * doublets / max(self.visible, 0.1)
        return float(beside_unstained / (singlets + beside_unstained))


def fit_prior(cells: Floats, clumps: float, contents: Contents, last: Prior | None) -> Prior:
    """The M-step, for the expected `cells` in the shape of `table`."""
    cells = cells + 0.5 * (cells.sum(axis=0) + 1) / (cells.sum() + cells.shape[1])  # keeps each one possible
    shares = cells[:-2].sum(axis=1) / cells[:-2].sum()
    pairs = shares[:, None] * shares * (contents.rests >= 0)
    visible = float(pairs.sum())
    cells[-2] *= min(1, MOST_DOUBLETS * visible * cells[:-1].sum() / cells[-2].sum())
    trends = last.trends if last and len(last.trends) == len(cells) else np.zeros((len(cells), 2))
    table, trends = _fit_trends(cells, trends)
    clump = (clumps + 1) / (cells.sum() + clumps + 1) if visible and cells.shape[1] > 1 else 0.0
    return Prior(table * (1 - clump) / table.sum(), clump, 2 * pairs / (visible or 1), visible, trends)


def _fit_trends(cells: Floats, trends: Floats) -> tuple[Floats, Floats]:
    """A log-linear model: each size has its share, and each content a parabola over the sizes."""
    totals, at_size = cells.sum(axis=1) + TINY, cells.sum(axis=0)
    basis = np.linspace(-1, 1, len(at_size)) ** np.array([[1], [2]])

    def rescaled(table: Floats) -> Floats:
        table = table * at_size / table.sum(axis=0)
        scaled: Floats = table * (totals / table.sum(axis=1))[:, None]
        return scaled

    table = rescaled(totals[:, None] * np.exp(trends @ basis))
    for _ in range(4):
        offsets = basis - (table @ basis.T / totals[:, None])[..., None]
        score = (cells - table) @ basis.T - trends  # with a standard normal prior
        information = (offsets * table[:, None]) @ offsets.transpose(0, 2, 1) + np.eye(2)
        new = trends + np.linalg.solve(information, score[..., None])[..., 0].clip(-2, 2)
        new -= totals[:-2] @ new[:-2] / totals[:-2].sum()
        # Tags alone cannot tell a doublet from a larger singlet or negative, so it is held to be larger.
        new[-2:, 0] = max(new[-2, 0], 0), min(new[-1, 0], 0)
        table, trends = rescaled(table * np.exp((new - trends) @ basis)), new
    return table, trends


def most_whole_debris(prior: Prior, contents: Contents) -> Floats:
    """Shape (tags,): how often at most a whole cell's tag comes without the cell.

    That looks much like a doublet, so it is held to be no more common. It cannot bring part of a combination.
    """
    alone = contents.carries[:, [len(label) > 1 for label in contents.pieces]].sum(axis=1) == 0
    most: Floats = alone * prior.table[-2].sum() / len(prior.pairs)
    return most
