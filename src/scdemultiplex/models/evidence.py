"""What a model can find out about a tag, and the standards of proof that the models share."""

from enum import Enum, auto

from scipy.special import bdtrc

CHANCE = 0.001  # small enough that a panel of 96 tags seldom gives a false alarm
CLEAR_DEVIATIONS = 2.5  # of a background's scatter: a tag that stands higher is clear of it
MANY_UNSTAINED = 0.3  # of the droplets: more than a poor stain or one lost sample leaves
PLAIN_FOLD = 5.0  # below this many times its background, a signal overlaps it widely
TRACE = 0.1  # of a signal: what one tag can bring along in another, by sticking or misreading


class TagState(Enum):
    SIGNAL = auto()  # a population stands above the background
    NO_BACKGROUND = auto()  # every count is signal
    CHOSEN = auto()  # the user set the cutoff
    NOISE = auto()  # the counts are background
    NO_COUNTS = auto()


NO_SIGNAL = (TagState.NOISE, TagState.NO_COUNTS)


def beyond_chance(successes: float, trials: float, rate: float) -> bool:
    """Whether so many successes or more have a binomial probability below CHANCE, at that rate."""
    return round(successes) > 0 and bool(bdtrc(round(successes) - 1, round(trials), min(rate, 1.0)) < CHANCE)
