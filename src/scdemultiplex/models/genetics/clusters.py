"""Join the tags to a genetic tool's clusters."""

from functools import cache

from scdemultiplex.models.arrays import Floats
from scdemultiplex.models.genetics.design import Design, learn_design
from scdemultiplex.models.genetics.donor_evidence import donor_evidence
from scdemultiplex.models.genetics.likelihoods import Trust, credible_wrong_tags
from scdemultiplex.models.genetics.link import DonorPosterior, fit_link
from scdemultiplex.models.posterior import Posterior

TOOL_ERRORS = 0.01  # of its singlets go to a donor at random, as when it sees one cell of a doublet
# That also looks just like one cell with two tags. So a tool never overrules two tags that are sure.
TOOL_SINGLET = 0.5
# A tool's log-likelihoods are multiplied by one of these, after one of those is added to its doublets'.
POWERS = (1.0, 0.6, 0.35, 0.2)
BIASES = (0.0, 1.0, 2.0, 4.0, -2.0, -6.0)
TRIAL_CELLS = 3000  # enough to choose them


def trust_in_tool(design: Design) -> Trust:
    return Trust(credible_wrong_tags(design), TOOL_SINGLET, TOOL_ERRORS)


def fit_clusters(tags: Posterior, singlets: Floats, partners: Floats, weighed: bool) -> DonorPosterior:
    """The log-likelihoods are as in `donor_evidence`."""
    power, bias = _calibration(tags, singlets, partners) if weighed else (1.0, 0.0)
    return _fit(tags, singlets * power, (partners + bias) * power)


def _calibration(tags: Posterior, singlets: Floats, partners: Floats) -> tuple[float, float]:
    """The power and the doublets' bias with which the tool's likelihoods best foretell the tags.

    A tool that scores a cell against a genotype learned from that cell is too sure, and sees too few
    doublets. One that does not allow for ambient RNA sees too many.
    """
    some = slice(None, None, -(-singlets.shape[1] // TRIAL_CELLS))
    tags, singlets, partners = tags.of_cells(some), singlets[:, some], partners[:, some]

    @cache
    def score(power: float, bias: float) -> float:
        found = _fit(tags, singlets * power, (partners + bias) * power)
        # A tool's errors can pass for wrong tags, or for one cell with two, which are rarer.
        lone = found.link.two_labels[:2].sum() * tags.contents[-2].sum()
        return found.gain - float(learn_design(found).wrong_tags.sum() + lone)

    power = max(POWERS, key=lambda each: score(each, 0.0))
    bias = max(BIASES, key=lambda each: score(power, each))
    return max(POWERS, key=lambda each: score(each, bias)), bias


def _fit(tags: Posterior, singlets: Floats, partners: Floats) -> DonorPosterior:
    reads = donor_evidence(singlets, partners)
    return fit_link(tags, reads, reads.singlets / reads.singlets.sum(axis=0))
