from itertools import combinations, product

import numpy as np
import pytest

from scdemultiplex.models.genetics.distance import genotype_distances

SITES = 4000


def family(rng, sites=SITES):
    """The allele rates of two unrelated parents and their two children."""
    haplotypes = rng.random((2, 2, sites)) < rng.uniform(0.05, 0.95, sites)
    children = [
        sum(np.where(rng.random(sites) < 0.5, *parent) for parent in haplotypes * 1) for _ in range(2)
    ]
    return np.array([*haplotypes.sum(axis=1), *children]) / 2


def distances(rng, rates, depth, linked=1):
    """`linked` neighbours repeat one site's counts, as sites on one read do."""
    cells = rng.poisson(np.reshape(depth, (-1, 1)) * rng.lognormal(-0.5, 1, rates.shape[1]), rates.shape)
    second = rng.binomial(cells, 0.005 + 0.99 * rates)
    return genotype_distances(*(np.repeat(each, linked, axis=1) for each in (cells - second, second)))


def test_the_distance_is_that_of_a_loop_over_pairs_of_cells():
    first, second = np.random.default_rng(0).poisson(1.2, (2, 3, 300))
    found = genotype_distances(first, second).distance
    for one, other in combinations(range(3), 2):
        within = between = 0
        for site in range(300):
            a, b = ([0] * first[each, site] + [1] * second[each, site] for each in (one, other))
            if min(len(a), len(b)) >= 2:
                between += np.mean([x != y for x, y in product(a, b)])
                within += sum(np.mean([x != y for x, y in combinations(cells, 2)]) for cells in (a, b)) / 2
        assert found[one, other] == found[other, one] == pytest.approx(1 - within / between, abs=1e-5)


@pytest.mark.parametrize("depth", [(1, 1), (1, 100), (100, 100)])
def test_the_distance_tells_kinship_at_any_depth(depth):
    rng = np.random.default_rng(1)
    rates = family(rng, 20_000)[[2, 2, 3, 0, 1]]
    found = distances(rng, rates, [depth[0], *depth[1:] * 3, depth[0]])
    pairs = ([0, 0, 0, 3], [1, 2, 3, 4])  # the same, a sibling, a parent, strangers
    assert found.distance[pairs].tolist() == pytest.approx([0, 1 / 3, 1 / 3, 1 / 2], abs=0.04)
    assert found.same[pairs].tolist() == [True, False, False, False]
    assert found.different[pairs].tolist() == [False, True, True, True]


@pytest.mark.parametrize("linked", [1, 4])
def test_one_donor_is_never_accused_and_strangers_never_match(linked):
    rng = np.random.default_rng(2)
    mother, father, *_ = family(rng)
    foreign = rng.uniform(0, 0.3, (300, 1))
    rates = np.vstack([(1 - foreign) * mother + foreign * father, np.tile(father, (50, 1))])
    found = distances(rng, rates, np.exp(rng.uniform(np.log(0.02), np.log(50), 350)), linked)
    assert not found.different[:300, :300].any()
    assert not found.same[:300, 300:].any()
    assert found.different[:300, 300:].mean() > 0.3


def test_inbred_animals_differ_only_between_strains():
    rng = np.random.default_rng(3)
    strain, other = rng.integers(0, 2, (2, SITES))
    found = distances(rng, np.array([strain] * 20 + [other]), 5)
    assert not found.different[:20, :20].any()
    assert found.different[20, :20].all()


def test_a_tumour_that_lost_alleles_is_not_another_person():
    rng = np.random.default_rng(4)
    patient, _, child, _ = family(rng)
    tumour = np.where(
        (patient == 0.5) & (np.arange(SITES) < SITES * 0.6), rng.integers(2, size=SITES), patient
    )
    found = distances(rng, np.array([patient, tumour, child]), 20)
    assert found.apart[0, 1:].all()
    assert found.different[0].tolist() == [False, False, True]
