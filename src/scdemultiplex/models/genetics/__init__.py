"""Tags and genotypes in one model. docs/genetics.md describes it, and `fit_well` runs its steps:

    donors.py       find the people among the cells
    reads.py        the likelihood of each droplet's reads under each of them
    link.py         fit what a droplet holds, given what its tags show
    samples.py      say whose sample each donor is in
    likelihoods.py  the reads' likelihoods in terms of labels, as far as they are believed
    checks.py       hold the samples table against the result

A genetic tool's result takes the place of the first two. A pool without tags takes the same steps: every
droplet shows no label, so every donor is left over, and each then gets a label.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from scdemultiplex.core.genetics import Clusters, Genetics, KnownDonors
from scdemultiplex.core.pool import DOUBLET, NEGATIVE, Label, Pool
from scdemultiplex.models.arrays import Bools, Floats, Ints
from scdemultiplex.models.genetics import samples
from scdemultiplex.models.genetics.donors import (
    FIRST_GROUPS,
    ambient_in_cells,
    find_donors,
    has_excess_of_shallow,
    has_other_alleles,
    real_people,
    with_debris,
)
from scdemultiplex.models.genetics.likelihoods import (
    Trust,
    credible_unstained,
    credible_wrong_tags,
    read_likelihoods,
    unusual_flows,
)
from scdemultiplex.models.genetics.link import (
    AMBIENT,
    DONOR_CELLS,
    EPSILON,
    STRANGER,
    LinkPosterior,
    fit_link,
    learn_design,
    normalised,
)
from scdemultiplex.models.genetics.reads import ReadEvidence, Reads, read_evidence
from scdemultiplex.models.posterior import Posterior, ReadLikelihoods

MOST_ROUNDS = 8
SETTLED_SHARE, SETTLED_CELLS = 0.02, 3.0  # by their sum, a donor's cells may still change in the last round
BEYOND_DOUBT = 0.95  # the probability of a cell's donor
SURE_DONOR = 0.7  # the probability that a cell needs to be given one of its sample's several donors
PLAIN_READS = 0.9  # the mean probability of a cell's best donor, by its reads alone
CONFUSED = 0.05  # the mean probability of debris in a donor's unstained droplets, if reads cannot part them
# A fragile donor sheds so much that the others' share of the ambient RNA falls to this part of their cells'.
FRAGILE = 0.75

TOOL_ERRORS = 0.01  # of a tool's singlets go to a donor at random, as when it sees one cell of a doublet
TOOL_ONE_CELL = 0.5  # that error looks like one cell with two tags, so a tool never overrules two sure tags
# A tool's log-likelihoods are multiplied by one of the powers, after a bias is added to its doublets'.
POWERS = (1.0, 0.6, 0.35, 0.2)
BIASES = (0.0, 1.0, 2.0, 4.0, -2.0, -6.0)
TRIAL_CELLS = 3000  # enough to choose them


class DonorFit(NamedTuple):
    """The link to a well's donors, whether they come from allele counts or from a tool."""

    posterior: LinkPosterior
    names: Sequence[str]  # a tool's for its clusters; empty strings for allele counts
    # (donors,) its unstained droplets are like ambient RNA, or the ambient RNA is like it. None for a tool.
    like_debris: Bools | None
    # (donors,) the same for a donor with no stained cells to go by, which is doubted only on plain evidence
    may_be_debris: Bools


@dataclass(frozen=True)
class WellGenetics:
    cells: Ints  # those of the well's cells that were fitted
    evidence: ReadEvidence  # of their reads alone
    cell_donors: Floats  # (donors, cells) the posterior of each donor, if the droplet holds one cell
    reads: ReadLikelihoods | None  # None if they say nothing of the samples
    donors: samples.WellDonors  # its labels are the well's, then any that were made for donors
    ambient_droplets: float  # they show no label, and their reads do not tell them from debris
    plain: bool  # the reads alone tell most cells' donors
    may_be_debris: Bools  # (donors,) as in `DonorFit`

    def donors_of(self, calls: Ints) -> Ints:
        """For the calls of all the well's cells: the donor of each singlet and unnamed donor's cell, or -1.

        A sample of one donor gives it to all its cells. Elsewhere the cell's own reads must say which.
        """
        well, by_reads = self.donors, np.full(len(calls), -1)
        is_sure = self.cell_donors.max(axis=0) >= SURE_DONOR
        by_reads[self.cells[is_sure]] = self.cell_donors.argmax(axis=0)[is_sure]
        donors, listed = np.where((calls == NEGATIVE) & well.unnamed[by_reads], by_reads, -1), calls >= 0
        donors[listed] = np.where(well.mixed[calls[listed]], by_reads[listed], well.main[calls[listed]])
        return donors

    def doubt_of(self, donor: int) -> Literal["few_reads", "debris"] | None:
        """Why a list that rests on this donor's reads alone may be less pure than the posterior says."""
        return "few_reads" if not self.plain else "debris" if self.may_be_debris[donor] else None


def _fit_alleles(tags: Posterior, reads: Reads, advance: Callable[[float], None]) -> DonorFit:
    """Find the donors. Then, in turn, learn their genotypes from their cells and sort the cells again."""
    responsibilities, debris, sizes = find_donors(reads, tags), np.zeros(reads.cells), np.zeros(0)
    for step in range(MOST_ROUNDS):
        advance(step / MOST_ROUNDS)
        votes = reads.votes(responsibilities > 0.5)
        in_cells = ambient_in_cells(votes)
        ambient = with_debris(in_cells, votes, reads.votes(debris[None])[0], debris.sum())
        evidence = reads.evidence(responsibilities, ambient, tags.contents[:DOUBLET].sum(axis=0).clip(max=1))
        posterior = fit_link(tags, evidence, responsibilities)
        stained = posterior.responsibilities(slice(NEGATIVE))[:-2]
        unstained, no_donor = np.split(posterior.responsibilities(slice(NEGATIVE, None)), [-2])
        debris = no_donor.sum(axis=0)
        # Unstained droplets may be debris, so they teach only the genotype of a donor who has no others.
        left_over = learn_design(posterior).left_over
        responsibilities = real_people(reads, tags, stained + left_over[:, None] * unstained)
        before, sizes = sizes, (stained + unstained).sum(axis=1)
        same_donors = len(before) == len(responsibilities)
        if same_donors and np.allclose(sizes, before, SETTLED_SHARE, SETTLED_CELLS):
            break

    others_shed = (1 - in_cells) / (1 - posterior.link.shares + EPSILON)
    fragile = others_shed < FRAGILE
    confused = unstained @ debris >= CONFUSED * unstained.sum(axis=1)
    impure = has_other_alleles(reads.votes(unstained > 0.5), reads.votes(stained > 0.5))
    may_be_debris = fragile & confused | has_excess_of_shallow(stained + unstained > 0.5, reads.depths)
    return DonorFit(posterior, [""] * len(sizes), fragile | confused | impure | may_be_debris, may_be_debris)


def _fit_clusters(tags: Posterior, clusters: Clusters, rows: Ints) -> DonorFit:
    """Link the tags to a genetic tool's log-likelihoods for the pool's cells in `rows`.

    A tool that scores a cell against a genotype learned from that cell is too sure, and sees too few
    doublets. One that does not allow for ambient RNA sees too many. So, where there are tags, its
    log-likelihoods get the power and the doublets' bias with which they best foretell the tags.
    """

    def fit(power: float, bias: float, cells: slice) -> LinkPosterior:
        reads = read_evidence(
            clusters.singlets[:, rows[cells]] * power, (clusters.partners[:, rows[cells]] + bias) * power
        )
        return fit_link(tags.of_cells(cells), reads, reads.singlets / reads.singlets.sum(axis=0))

    @cache
    def score(power: float, bias: float) -> float:
        trial = fit(power, bias, slice(None, None, 1 + len(rows) // TRIAL_CELLS))
        # A tool's errors can pass for wrong tags, or for one cell with two tags, so each costs a nat.
        one_cell = trial.link.two_labels[:2].sum() * trial.tags.contents[DOUBLET].sum()
        return trial.gain - float(learn_design(trial).wrong_tags.sum() + one_cell)

    power, bias = 1.0, 0.0
    if clusters.weighed and tags.contents[:DOUBLET].any():
        power = max(POWERS, key=lambda each: score(each, 0.0))
        bias = max(BIASES, key=lambda each: score(power, each))
        power = max(POWERS, key=lambda each: score(each, bias))
    return DonorFit(fit(power, bias, slice(None)), clusters.names, None, np.zeros(len(clusters.names), bool))


def fit_well(
    pool: Pool,
    labels: Sequence[Label],
    well_stained: Bools,
    tags: Posterior,
    cells: Ints,
    rows: Ints,
    genetics: Genetics,
    known: KnownDonors | None,
    advance: Callable[[float], None],
) -> WellGenetics | None:
    """Fit these `cells` of a well, which are the pool's `rows`. None if there is too little to learn from.

    `well_stained` has a value for each label, and `tags` is the posterior of those cells by their tags.
    """
    # 1. Link the tags to the donors.
    if (1 - tags.contents[DOUBLET]).sum() < 2 * DONOR_CELLS:
        return None
    if isinstance(genetics, Clusters):
        fit = _fit_clusters(tags, genetics, rows)
    else:
        used_labels = int(np.count_nonzero(tags.contents[:DOUBLET].sum(axis=1) >= 1))
        reads = Reads(genetics.ref_reads, genetics.alt_reads, rows, used_labels or FIRST_GROUPS)
        if not reads.sites:
            return None
        fit = _fit_alleles(tags, reads, advance)
    posterior, cell_donors = fit.posterior, fit.posterior.cell_donors()
    identities = samples.identify(pool, genetics, rows, cell_donors, known)
    design = learn_design(posterior, samples.may_hold(pool, labels))
    failed = samples.failed_labels(design, well_stained)
    untagged = failed.all() and design.left_over.any()
    informative = len(cell_donors) > 1 and (untagged or posterior.agrees_with_tags)

    # 2. Settle how far the reads are believed.
    plain = bool(normalised(posterior.reads.singlets.T).max(axis=1).mean() >= PLAIN_READS)
    if fit.like_debris is None:
        # A tool gives debris to some donor, so only a poor tag explains many unstained cells.
        like_debris, debris = np.asarray(~design.members[~well_stained & ~failed].any(axis=0)), 0.0
        trust = Trust(credible_wrong_tags(design), TOOL_ONE_CELL, TOOL_ERRORS)
    else:
        like_debris, debris = fit.like_debris, posterior.droplets[NEGATIVE, [STRANGER, AMBIENT]].sum()
        debris += design.unstained @ (1 - credible_unstained(design, like_debris))
        # With few reads, a sample of several donors cannot be told from one with wrong tags.
        trust = Trust(other_donor=float(plain))

    # 3. Give each donor that no tag marks to a sample, if it can be only one. With no tags, make the others'.
    recovered = samples.recover_samples(pool, labels, design, failed, identities) if informative else {}
    if untagged and informative:
        by_size = np.argsort(-design.sizes, kind="stable").tolist()
        rest = [donor for donor in by_size if design.left_over[donor] and donor not in recovered]
        recovered |= {donor: label for label, donor in enumerate(rest, len(labels))}
        names = [identities.name_of(donor) or fit.names[donor] for donor in rest]
        labels = [*labels, *samples.labels_for_donors(pool, int(pool.wells[rows[0]]), names)]
        posterior = fit_link(tags.with_labels(len(labels)), posterior.reads, cell_donors)
        design = learn_design(posterior)
    else:
        recovered = {donor: label for donor, label in recovered.items() if not fit.may_be_debris[donor]}
    own = design.stained * design.members
    own[list(recovered.values()), list(recovered)] = design.sizes[list(recovered)]

    # 4. Say where the cells go that lack their label.
    placed = samples.placed_shares(labels, design, failed, recovered, like_debris)
    owners = samples.sole_owners(labels, design, own) * placed
    return WellGenetics(
        cells=cells,
        evidence=posterior.reads,
        cell_donors=cell_donors,
        reads=read_likelihoods(cells, posterior, design, owners, trust) if informative else None,
        donors=samples.WellDonors(
            labels=labels,
            cells=own,
            sure=posterior.tags.contents[:DOUBLET] @ (cell_donors > BEYOND_DOUBT).T * design.members,
            flows=unusual_flows(design) * placed * trust.other_donor * informative,
            unnamed=design.left_over & ~own.any(axis=0) & informative,
            recovered=recovered,
            identities=identities,
        ),
        ambient_droplets=debris * informative,
        plain=plain,
        may_be_debris=fit.may_be_debris,
    )
