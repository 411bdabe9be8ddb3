"""Use the RNA: sort the cells into groups, give each well its prior, and add to the result."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scdemultiplex.calling.rna_groups import NamedGroups, name_groups
from scdemultiplex.calling.rna_summary import summarise_rna, unused_rna
from scdemultiplex.calling.wells import WellFit, join
from scdemultiplex.core import progress
from scdemultiplex.core.pool import DOUBLET, NEGATIVE, Pool
from scdemultiplex.core.rna import Expression, RnaSummary
from scdemultiplex.models.posterior import CellPrior

LEAST_GROUPED_CELLS = 100  # fewer cannot show that one group took the stain worse than another
LEAST_VARIABLE_GENES = 20


@dataclass(frozen=True)
class RnaFit:
    expression: Expression
    groups: NamedGroups | None
    priors: list[CellPrior]  # for each well; none if the cells were not grouped


def fit_rna(pool: Pool, wells: list[WellFit], expression: Expression) -> RnaFit:
    """The groups are the whole pool's, and their shares of unstained droplets each well's own."""
    genes = expression.counts
    if genes is None:
        return RnaFit(expression, None, [])
    if len(genes.sampled) < LEAST_GROUPED_CELLS or len(genes.variable_names) < LEAST_VARIABLE_GENES:
        note = "The cells were not sorted into groups, as too few have enough RNA."
        return RnaFit(replace(expression, notes=(*expression.notes, note)), None, [])

    progress.advance("Grouping cells by their RNA", 0)
    from scdemultiplex.models.rna.groups import find_groups  # scikit-learn is slow to import
    from scdemultiplex.models.rna.unstained import cell_prior, fit_shares, judge_groups, well_share

    contents = [fit.joint.chances.contents for fit in wells]
    doublet, negative = join(pool, wells, [part[[DOUBLET, NEGATIVE]] for part in contents])
    well_shares = join(pool, wells, [np.full(part.shape[1], well_share(part)) for part in contents])
    groups = find_groups(genes, negative)
    staining = judge_groups(groups, fit_shares(groups.memberships, negative, well_shares), doublet)
    groups = groups.by_depth(staining.debris, staining.doublets)
    priors = [
        cell_prior(groups, staining, fit.well.rows, part) for fit, part in zip(wells, contents, strict=True)
    ]
    return RnaFit(expression, name_groups(groups, staining), priors)


def describe_rna(
    pool: Pool, wells: list[WellFit], calls: pd.DataFrame, rna: RnaFit
) -> tuple[pd.DataFrame, RnaSummary]:
    """The calls with each cell's depth and group, and the summary's `rna`."""
    genes = rna.expression.counts
    if genes is None:
        return calls, unused_rna(rna.expression)
    summary = summarise_rna(pool, calls, wells, rna.expression, genes, rna.groups)
    of_cells = rna.groups.of_cells if rna.groups else np.full(len(calls), -1)
    names = pd.Index([*(group["name"] for group in summary["groups"]), ""])
    unstained = np.array([*(group["kind"] == "unstained" for group in summary["groups"]), False])[of_cells]
    reason = calls["reason"].cat.add_categories("unstained_type")
    calls = calls.assign(
        reason=reason.mask(unstained & (reason == "no_signal"), "unstained_type"),
        rna_molecules=pd.arrays.IntegerArray(genes.molecules, ~genes.found),
        rna_group=pd.Categorical.from_codes(of_cells % len(names), names),
    )
    return calls, summary
