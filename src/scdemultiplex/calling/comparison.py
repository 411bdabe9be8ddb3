"""`--compare`: our calls beside another tool's, and whose the genotypes or the sexes bear out.

It changes no call, and takes neither caller for the truth. Calls have shape (cells,), in the pool's order.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from scdemultiplex.calling.table import assignment_names
from scdemultiplex.calling.wells import WellFit, join_calls
from scdemultiplex.core.pool import DOUBLET, NEGATIVE, Pool
from scdemultiplex.core.result import Comparison, ListComparison, Support, Tally, indices_among
from scdemultiplex.models.arrays import Bools, Ints

if TYPE_CHECKING:
    from scdemultiplex.models.genetics import WellGenetics

CLASSES = ("singlets", "doublets", "negatives")
SURE_DONOR = 0.9  # the posterior at which the reads name a cell's donor; they are silent on other cells
DOUBLET_PRIOR = 0.1  # of a droplet, before its reads are seen
LEAST_IDENTITY_SHARE = 0.2  # of a list: a rarer donor or sex is taken for wrong cells, not for a part of it
LEAST_JUDGED = 20  # cells in each caller's list alone, to prefer one caller
BEYOND_CHANCE = 3  # standard errors


def compare(
    pool: Pool,
    calls: pd.DataFrame,
    tag_fits: list[WellFit],
    fits: list[WellFit],
    genetics: "Sequence[WellGenetics | None]",
) -> tuple[pd.Categorical, Comparison]:
    """The column `compared_call`, and the summary's `comparison`.

    The counts are of the final calls, in `fits`. The witnesses get those of the tags alone, in `tag_fits`,
    or they would be judging their own work.
    """
    assert pool.compared
    final, by_tags = (join_calls(pool, wells, [fit.calls for fit in wells]) for wells in (fits, tag_fits))
    other, samples = pool.compared, pool.samples
    # A call is a label, but callers agree if they name the same sample, even by different tags of it.
    sample_of_call, names = pd.factorize(np.array(assignment_names(pool), dtype=object))
    our_samples, their_samples = sample_of_call[final], sample_of_call[other.calls]
    # A cell that the other tool lacks gets the empty name, which comes last.
    codes = np.where(other.has_call, their_samples, len(names))
    column = pd.Categorical.from_codes(codes, pd.Index([*names, ""]))

    # Rows are our assignments and columns theirs: the samples, then Doublet and Negative.
    pairs = (our_samples * len(names) + their_samples)[other.has_call]
    confusion = np.bincount(pairs, minlength=len(names) ** 2).reshape(len(names), -1)
    # Summing the samples' rows and columns into one leaves the three classes.
    class_starts = [0, len(samples), len(samples) + 1]
    by_class = np.add.reduceat(np.add.reduceat(confusion, class_starts), class_starts, axis=1).tolist()
    agreed = confusion.diagonal()
    only_ours, only_theirs = confusion.sum(axis=1) - agreed, confusion.sum(axis=0) - agreed
    lists = zip(samples, agreed, only_ours, only_theirs, strict=False)  # ends before the two classes

    same_sample = sample_of_call[by_tags] == their_samples
    identities = {}
    if genetics:
        identities["genotypes"] = _donors_by_reads(pool, fits, genetics)
    if "rna_sex" in calls:
        identities["sexes"] = indices_among(calls["rna_sex"], ["female", "male"])  # NEGATIVE for neither
    supports = (_support(pool, witness, identities[witness], by_tags, same_sample) for witness in identities)
    return column, Comparison(
        source=other.source,
        tool=other.tool,
        cells=len(pairs),
        differing=len(pairs) - int(agreed.sum()),
        classes={
            ours: dict(zip(CLASSES, row, strict=True)) for ours, row in zip(CLASSES, by_class, strict=True)
        },
        samples=[
            ListComparison(name=name, both=int(both), only_ours=int(ours), only_theirs=int(theirs))
            for name, both, ours, theirs in lists
        ],
        support=[support for support in supports if support],
    )


def _donors_by_reads(pool: Pool, fits: list[WellFit], genetics: "Sequence[WellGenetics | None]") -> Ints:
    """Each cell's donor by its reads alone, numbered within its well; DOUBLET for two, NEGATIVE if unsure."""
    identities = np.full(len(pool.barcodes), NEGATIVE)
    for fit, well in zip(fits, genetics, strict=True):
        if well and well.reads:
            # Likelihood times prior, with all donors taken as equally common.
            donors = len(well.evidence.singlets)
            shares = np.full(donors, 1 / donors)
            one_donor = well.evidence.singlets * (1 - DOUBLET_PRIOR) / donors
            two_donors = well.evidence.pairs(shares, shares) * DOUBLET_PRIOR
            sure = SURE_DONOR * (one_donor.sum(axis=0) + two_donors)  # the same limit, before normalising
            identities[fit.well.rows[well.cells]] = np.select(
                [one_donor.max(axis=0) > sure, two_donors > sure],
                [one_donor.argmax(axis=0), DOUBLET],
                NEGATIVE,
            )
    return identities


def _support(pool: Pool, witness: str, identities: Ints, ours: Ints, same_sample: Bools) -> Support | None:
    """How often the witness contradicts the cells that both callers list alike, and those that only one does.

    `identities` numbers each cell's donor or sex, or is DOUBLET for two, or NEGATIVE if it cannot be told.
    A list's own donors or sex are learnt from the cells that both callers put into it, which favours neither.
    A listed cell is contradicted if it is of another donor or sex, or of two. There is no result if the
    witness cannot tell any two lists apart, as in a pool of one sex.
    """
    assert pool.compared
    judged = (identities != NEGATIVE) & pool.compared.has_call
    # Two more rows and columns, which stay empty, let DOUBLET and NEGATIVE be used as indices.
    agreed_cells = np.zeros((len(pool.labels) + 2, identities.max(initial=0) + 3))
    typical = judged & same_sample & (ours >= 0) & (identities >= 0)
    np.add.at(agreed_cells, (ours[typical], identities[typical]), 1)
    belongs = agreed_cells > LEAST_IDENTITY_SHARE * agreed_cells.sum(axis=1, keepdims=True)
    has_identity = belongs.any(axis=1)
    if len(np.unique(belongs[has_identity], axis=0)) < 2:
        return None

    def tally(calls: Ints, among: Bools) -> Tally:
        cells = judged & among & has_identity[calls]
        contradicted = ~belongs[calls[cells], identities[cells]]
        return Tally(judged=len(contradicted), contradicted=int(contradicted.sum()))

    only_ours, only_theirs = tally(ours, ~same_sample), tally(pool.compared.calls, ~same_sample)
    return Support(
        witness=witness,
        both=tally(ours, same_sample),
        only_ours=only_ours,
        only_theirs=only_theirs,
        favours=_less_contradicted(only_ours, only_theirs),
    )


def _less_contradicted(ours: Tally, theirs: Tally) -> Literal["ours", "theirs"] | None:
    """The caller with the lower share of contradicted cells, if a z-test of the shares tells them apart."""
    if min(ours["judged"], theirs["judged"]) < LEAST_JUDGED:
        return None
    gap = theirs["contradicted"] / theirs["judged"] - ours["contradicted"] / ours["judged"]
    pooled = (ours["contradicted"] + theirs["contradicted"]) / (ours["judged"] + theirs["judged"])
    variance = pooled * (1 - pooled) * (1 / ours["judged"] + 1 / theirs["judged"])
    if gap**2 <= BEYOND_CHANCE**2 * variance:
        return None
    return "ours" if gap > 0 else "theirs"
