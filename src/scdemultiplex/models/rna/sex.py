"""Each list's sex, and its share of cells of the other sex, from XIST and the Y genes together.

Only the presence of these genes counts: tumours lose Y or XIST, and some cell types show neither. In every
array, an axis of length 2 is XIST and then Y, which is also female and then male.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from scdemultiplex.core.rna import GeneCounts, Sex
from scdemultiplex.models.arrays import Bools, Floats, Ints

SEXES: tuple[Sex, Sex] = ("female", "male")

# Rates are shares of a cell's molecules.
LEAST_RATE = 3e-5  # a third of a mouse's Y genes, and far above that of reads that map wrongly
TYPICAL_RATE = 2e-4  # the fit starts no lower, so that it takes a faint trace for background
MOST_BACKGROUND = 0.25  # of the rate in cells that express the genes: as in nuclei, or XIST in some men
SHAPE = 4  # of the negative binomial: a rate differs by about half between cells, types and people
DEPTH_STEP = 0.2  # cells whose log depths round alike are fitted as one, for speed
SEX_ROUNDS = 40

STANDARD_ERRORS = 3
MOST_ERROR = 0.04  # the standard error of a share that is worth stating
LEAST_LIST_CELLS = 20  # fewer may be the strays of a tag that failed
LEAST_SHARE = 0.4  # of a list must express a sex's genes, which may be faint in its other cell types
MAJORITY = 2  # and those cells must be so many times more than the other sex's
BOTH_GENES = 0.65  # a list with this much of both rates is no mixture: its cells express both, as with XXY
CLEAR_CELL = 2.0  # the log-likelihood ratio at which one cell is given a sex

# In a reference of two species, a list with this share of human cells is a graft, and has the patient's sex.
LEAST_GRAFT = 0.15
MOST_STRAY_HUMANS = 0.03  # with no more, it is a mouse. Between the two, it is not judged.


@dataclass(frozen=True)
class SexFit:
    """The last axis is the lists, but for `of_cells`. A list that was not judged has no shares."""

    shares: Floats  # (2, lists) of the cells that are female, and male
    at_least: Floats  # (2, lists) the same, less what chance and background could give
    plain: Bools  # (2, lists) much of the list expresses that sex's genes
    is_measured: (
        Bools  # (2, lists) the share is beyond chance, or else precise and of a sex that the pool has
    )
    of_cells: Ints  # (cells,) the index of the cell's sex where that is clear, and else -1

    def sex(self, index: int) -> Sex:
        """That of a list."""
        shares = self.shares[:, index]
        commoner = shares.argmax()
        is_clear = self.plain[commoner, index] and shares.max() > MAJORITY * shares.min()
        return SEXES[commoner] if is_clear else "unknown"

    def other_sex(self, index: int, stated: Sex | None = None) -> tuple[float | None, float | None]:
        """A list's share of its rarer sex, and the lower bound of that. None if it is not measured.

        If the list's own sex does not show, as in a tumour, the other is the opposite of the `stated` one.
        """
        is_plain = self.plain[:, index].any()
        other = self.shares[:, index].argmin() if is_plain else int(stated == "female")
        if not (self.is_measured[other, index] and (is_plain or stated)):
            return None, None
        return round(float(self.shares[other, index]), 3), round(float(self.at_least[other, index]), 3)


def fit_sexes(genes: GeneCounts, lists: Ints, list_count: int) -> SexFit:
    """`lists` has the index of each cell's list, or is negative.

    Each list is judged by its cells of one species, and each species has rates of its own.
    """
    # The cells that are not judged form a last list, which has no say in the fit.
    lists = np.where(lists < 0, list_count, lists)
    has_rna = genes.molecules > 0
    sizes = np.bincount(lists, has_rna, list_count + 1)
    humans = np.bincount(lists, has_rna & ~genes.host, list_count + 1) / sizes.clip(1)
    is_judged = np.where(genes.host, humans[lists] <= MOST_STRAY_HUMANS, humans[lists] >= LEAST_GRAFT)
    lists = np.where(is_judged, lists, list_count)

    # No list has cells in both fits, so the higher of two values is the one that was fitted.
    fits = [
        vars(_fit_species(genes, has_rna & (genes.host == host), lists, list_count)).values()
        for host in np.unique(genes.host[has_rna])
    ]
    return SexFit(*map(np.maximum.reduce, zip(*fits, strict=True)))


def _log_likelihood(counts: Floats, means: Floats) -> Floats:
    """Of the negative binomial, but for a term that the mean has no part in."""
    return counts * np.log(means) - (counts + SHAPE) * np.log(means + SHAPE)


def _fit_species(genes: GeneCounts, chosen: Bools, lists: Ints, list_count: int) -> SexFit:
    """Fit a mixture by EM to the `chosen` cells, each of which is female, male, or silent in both genes.

    A cell of list l with m molecules has x of XIST and y of Y genes. With NB the negative binomial:

        P(x, y) = f_l * NB(x | r_x m)  * NB(y | b_yl a)     female
                + h_l * NB(x | b_xl a) * NB(y | r_y m)      male
                + s_l * NB(x | b_xl a) * NB(y | b_yl a)     silent

    The shares f, h and s and the backgrounds b are each list's own, and the rates r are the pool's. A
    background is at most r / 4. It acts on a = (m + the median m) / 2, because some ambient RNA comes with
    any droplet, and some clings to a cell by its size. So XIST marks a cell as female only as far as the
    cell lacks Y genes, and has more XIST than the rest of its list.
    """
    # Work on the distinct rows of (list, depth, XIST, Y), each of which stands for `cells` cells.
    depth_steps = np.rint(np.log(genes.molecules[chosen]) / DEPTH_STEP).astype(int)
    columns = np.array([lists[chosen], depth_steps, genes.xist[chosen], genes.y[chosen]])
    codes = np.ravel_multi_index(tuple(columns), columns.max(axis=1) + 1)
    _, first, row_of_cell, cells = np.unique(
        codes, return_index=True, return_inverse=True, return_counts=True
    )
    in_list, depths, counts = columns[0, first], np.exp(columns[1, first] * DEPTH_STEP), columns[2:, first]
    typical_depth = np.median(genes.molecules[chosen])
    exposures = (depths + typical_depth) / 2
    is_fitted = np.bincount(in_list, cells, list_count + 1) >= LEAST_LIST_CELLS
    is_fitted[list_count] = False
    cells = cells * is_fitted[in_list]

    def by_list(values: Floats | Ints) -> Floats:
        """From shape (n, rows) to (n, lists): the sums over each list's cells."""
        return np.array([np.bincount(in_list, cells * row, list_count + 1) for row in values])

    def pooled_rate(weights: Floats, molecules: Floats, added_molecules: float) -> Floats:
        """Shape (2, 1): each gene's share of the weighted cells' molecules."""
        rates: Floats = (weights * counts) @ cells / (weights @ (cells * molecules) + added_molecules)
        return rates[:, None]

    # Start each list at its rate over the highest list's. Men may show XIST, so Y genes take precedence.
    # No share starts at 0, which EM could never leave.
    list_counts, list_molecules = by_list(counts), by_list(depths[None]) + 1
    list_rates = list_counts / list_molecules
    rates = list_rates.max(axis=1, keepdims=True).clip(TYPICAL_RATE)
    female, male = list_rates / rates
    shares = np.array([female * (1 - male), male, (1 - female) * (1 - male)]) + 0.02
    backgrounds = np.full_like(list_rates, MOST_BACKGROUND / 2) * rates

    for _ in range(SEX_ROUNDS):
        # E-step. `over_silent` is the log-likelihood ratio of female, and of male, over silent.
        background_means = backgrounds[:, in_list] * exposures
        over_silent = _log_likelihood(counts, rates * depths) - _log_likelihood(counts, background_means)
        responsibilities = softmax(np.pad(over_silent, ((0, 1), (0, 0))) + np.log(shares)[:, in_list], axis=0)
        expressing, not_expressing = responsibilities[:2], 1 - responsibilities[:2]

        # M-step. The small counts added here and below keep an empty list or class off zero.
        shares = by_list(responsibilities) + 0.01
        shares /= shares.sum(axis=0)
        # What men's cells show of XIST is background. This sets a floor under its rate, so that in a pool of
        # men alone their trace of it is not taken for a woman's level. Y genes get no such floor: women have
        # them only from the pool's men, and it would let a pool of men pass for women with much background.
        surely_male = expressing[1] * (counts[1] > 0)
        in_men = pooled_rate(surely_male, exposures, LEAST_LIST_CELLS * typical_depth)[0, 0]
        floors = np.array([[max(in_men / MOST_BACKGROUND, LEAST_RATE)], [LEAST_RATE]])
        rates = np.maximum(pooled_rate(expressing, depths, 1), floors)
        backgrounds = (by_list(not_expressing * counts) + 0.5) / (by_list(not_expressing * exposures) + 1)
        backgrounds = np.minimum(backgrounds, MOST_BACKGROUND * rates)

    # The shares' standard errors come from the observed information, which includes the log backgrounds.
    # So where too few molecules tell cells of the other sex from background, the lower bound is 0.
    background_scores = not_expressing * (counts - background_means) / (1 + background_means / SHAPE)
    scores = np.vstack([responsibilities / shares[:, in_list], background_scores])
    information = np.array([by_list(score * scores) for score in scores]).T + np.eye(len(scores))
    errors = np.sqrt(np.linalg.inv(information).diagonal(axis1=1, axis2=2)).T[:2]
    shares = shares[:2]  # the silent cells are of no more use
    at_least = (shares - STANDARD_ERRORS * errors).clip(0)

    # A sex is plain if many cells express its genes, and the list has more of them than any background.
    is_fitted &= (list_rates / rates).min(axis=0) < BOTH_GENES
    least_counts = list_counts - STANDARD_ERRORS * np.sqrt(list_counts)
    above_background = least_counts / list_molecules > (MOST_BACKGROUND * rates).clip(LEAST_RATE)
    plain = (shares >= LEAST_SHARE) & above_background & is_fitted
    is_measured = (at_least > 0) | (errors < MOST_ERROR) & plain.any(axis=1, keepdims=True)
    # A cell's own sex rests on its genes alone, and not on the shares of its list.
    is_clear = (over_silent.max(axis=0) > 0) & (np.ptp(over_silent, axis=0) > CLEAR_CELL)
    of_cells = np.full(len(chosen), -1)
    of_cells[chosen] = np.where(is_clear, over_silent.argmax(axis=0), -1)[row_of_cell]
    return SexFit(shares * is_fitted, at_least, plain, is_measured & is_fitted, of_cells)
