"""Each list's sex, and its share of cells of the other sex, from Y genes and XIST.

A cell shows a sex's genes at a rate of their own, or at the low rate of the ambient RNA. Only their presence
counts: tumours lose Y or XIST, and some cell types show neither.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from scdemultiplex.core.rna import GeneCounts, Sex
from scdemultiplex.models.arrays import Floats, Ints

LEAST_SEX_GENE_RATE = (
    3e-5  # of a cell's molecules: a third of a mouse's Y genes, and far above reads that map wrongly
)
MOST_AMBIENT = 0.3  # of a typical droplet's molecules, as among nuclei
SHAPE = 4  # of the negative binomial: the rate differs by about half between cells, types and people
DEPTH_STEP = 0.1  # cells whose log depths round alike are fitted as one
SEX_ROUNDS = 60
SHARES = np.linspace(0, 1, 201)
BY_CHANCE = 4.5  # the log-likelihood at three standard errors
MAJORITY = 2  # a list has the sex of which it has so many times more cells
LEAST_SHARE = 0.4  # and at least this share, as the genes may be faint in some of its types
BOTH_IN_ONE_CELL = 1.5  # shares that add up to more are of the same cells, as with XXY
LEAST_LIST_CELLS = 20  # fewer may be the strays of a tag that failed
OPPOSITE: dict[Sex | None, Sex] = {"female": "male", "male": "female"}


@dataclass(frozen=True)
class Carriers:
    """Each list's share of cells that express one sex's genes. Both have shape (lists,)."""

    share: Floats
    at_least: Floats


@dataclass(frozen=True)
class ListSex:
    sex: Sex
    other: float | None  # the share of the other sex, or of the rarer; None where that sex's genes are unseen
    other_at_least: float | None


def find_sexes(genes: GeneCounts, lists: Ints, wells: Ints, stated: Sequence[Sex | None]) -> list[ListSex]:
    """`lists` numbers each cell's list, or is negative. The sex `stated` for a list has no say in its own."""
    used = (lists >= 0) & (genes.molecules > 0)
    found: dict[Sex, Carriers] = {}
    marks: dict[Sex, Ints | None] = {"female": genes.xist, "male": genes.y}
    for sex, counts in marks.items():
        if counts is not None and (
            carriers := _carriers(counts[used], genes.molecules[used], lists[used], wells[used], len(stated))
        ):
            found[sex] = carriers
    cells = np.bincount(lists[used], minlength=len(stated))
    return [
        _list_sex(found if cells[at] >= LEAST_LIST_CELLS else {}, at, sex) for at, sex in enumerate(stated)
    ]


def _list_sex(found: dict[Sex, Carriers], at: int, stated: Sex | None) -> ListSex:
    shares = {sex: float(carriers.share[at]) for sex, carriers in found.items()}
    if not shares or sum(shares.values()) > BOTH_IN_ONE_CELL:
        return ListSex("unknown", None, None)
    commoner = max(found, key=lambda sex: shares[sex])
    plain = shares[commoner] >= LEAST_SHARE and found[commoner].at_least[at] >= LEAST_SHARE / 2
    own = commoner if plain else stated
    other = OPPOSITE.get(own)
    sex: Sex = (
        commoner if plain and shares[commoner] > MAJORITY * shares.get(OPPOSITE[commoner], 0) else "unknown"
    )
    if other not in found:
        return ListSex(sex, None, None)
    return ListSex(sex, round(shares[other], 3), round(float(found[other].at_least[at]), 3))


def _log_chances(counts: Ints, means: Floats) -> Floats:
    """Of the negative binomial, but for a term that the mean has no part in."""
    return np.asarray(counts * np.log(means) - (counts + SHAPE) * np.log(means + SHAPE))


def _carriers(genes: Ints, molecules: Ints, lists: Ints, wells: Ints, count: int) -> Carriers | None:
    """Fit one rate, each well's ambient rate and each list's share. None if no cells plainly carry them."""
    if not genes.any():
        return None
    most_ambient = MOST_AMBIENT * (np.bincount(wells, genes) + 1) / np.bincount(wells, molecules).clip(1)
    facts = lists, wells, np.rint(np.log(molecules) / DEPTH_STEP).astype(np.int64), genes
    shape = [int(fact.max()) + 1 for fact in facts]
    codes, cells = np.unique(np.ravel_multi_index(facts, shape), return_counts=True)
    in_list, in_well, steps, counts = np.unravel_index(codes, shape)
    depths = np.exp(steps * DEPTH_STEP)
    # Some ambient RNA comes with any droplet, and some clings to a cell by its size.
    ambient_depths = (depths + np.median(molecules)) / 2

    sizes = np.bincount(in_list, cells, count)
    rates = np.bincount(in_list, cells * counts, count) / np.bincount(in_list, cells * depths, count).clip(1)
    rate, ambient = max(rates[sizes >= np.median(sizes) / 2].max(), LEAST_SEX_GENE_RATE), most_ambient / 3
    shares = (rates / rate).clip(0.05, 0.95)
    for _ in range(SEX_ROUNDS):
        leads = _log_chances(counts, rate * depths) - _log_chances(counts, ambient[in_well] * ambient_depths)
        carrying = cells * expit(leads + logit(shares)[in_list])
        shares = (np.bincount(in_list, carrying, count) + 0.01) / (sizes + 0.02)
        rate = max(carrying @ counts / (carrying @ depths + 1), LEAST_SEX_GENE_RATE)
        seen, exposed = (
            np.bincount(in_well, (cells - carrying) * part) + 1 for part in (counts, ambient_depths)
        )
        ambient = np.minimum(seen / exposed, most_ambient)
    if rate == LEAST_SEX_GENE_RATE:
        return None

    chances = expit(leads).clip(1e-9, 1 - 1e-9)
    mixtures = (share * chances + (1 - share) * (1 - chances) for share in SHARES)
    curves = np.array([np.bincount(in_list, cells * np.log(mixture), count) for mixture in mixtures])
    plausible = curves >= curves.max(axis=0) - BY_CHANCE
    found = Carriers(SHARES[curves.argmax(axis=0)], SHARES[plausible.argmax(axis=0)])
    return found if found.at_least.any() else None
