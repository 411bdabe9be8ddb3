"""Each bound of the joint model holds against data that would break it."""

import numpy as np
import pytest

from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.models.joint.amounts import RAMPS, Debris, first_signal, fit_signal
from scdemultiplex.models.joint.prior import fit_prior, list_contents
from scdemultiplex.models.joint.tag_use import price

SIZES, LOG_AMOUNTS = np.linspace(-1, 1, 9), np.linspace(0, 10, 101)
TWO_LABELS = list_contents([(0,), (1,)], 2)


def settled_prior(cells):
    prior = None
    for _ in range(10):
        prior = fit_prior(cells, 0, TWO_LABELS, prior)
    return prior


def mean_size(row):
    return row @ SIZES / row.sum()


def test_doublets_cannot_fill_the_well():
    cells = np.outer([10, 10, 1000, 1], np.ones(len(SIZES)))
    table = settled_prior(cells).table
    assert table[DOUBLET].sum() < 0.96 * cells[DOUBLET].sum() / cells.sum()


def test_doublets_are_never_smaller_than_singlets_nor_negatives_larger():
    cells = 100 * np.exp(np.outer([0, 0, -2, 2], SIZES)) * [[1], [1], [0.1], [0.1]]
    table = settled_prior(cells).table
    assert mean_size(table[DOUBLET]) > mean_size(table[0]) - 0.1
    assert mean_size(table[NEGATIVE]) < mean_size(table[0]) + 0.1


def test_the_price_is_the_manuals():
    cells = np.array([1, 1000, 9000])
    expected = [3 + 2 * np.log(n) + 0.05 * n for n in (1, 1000, 1000)]
    assert price(cells, 10_000) == pytest.approx(expected)
    assert price(cells, 10_000, unstained=0.65)[1] == pytest.approx(3 + 2 * np.log(1000) + 0.025 * 1000)


def fitted_signal(centre, slope, least):
    amounts = np.exp(-2 * (LOG_AMOUNTS - centre - slope * SIZES[:, None]) ** 2)
    start = first_signal(amounts.sum(axis=0)[None], np.exp(LOG_AMOUNTS)[None])
    return fit_signal(start, np.tile(100 * amounts, (1, 3, 1, 1)), LOG_AMOUNTS, SIZES, np.array([least]))


def test_no_kind_of_cell_is_centred_in_the_background():
    assert fitted_signal(2, 0, least=50).centres.min() == pytest.approx(np.log(50))


@pytest.mark.parametrize(("slope", "fitted"), [(-1, 0), (0.5, 0.5), (2, 1)])
def test_a_signal_grows_with_the_size_but_no_faster(slope, fitted):
    assert fitted_signal(5, slope, least=1).slopes[0] == pytest.approx(fitted, abs=0.01)


def test_a_whole_cells_worth_of_debris_is_no_commoner_than_doublets():
    cells, absent = np.full((1, RAMPS, len(SIZES)), 10.0), np.full((1, len(SIZES)), 100.0)
    rates = Debris(np.zeros((1, RAMPS)), np.ones(len(SIZES))).refit(cells, absent, np.array([0.01])).rates
    assert rates[0] == pytest.approx([0.1] * (RAMPS - 1) + [0.01], abs=1e-3)
