"""The results of vireo, souporcell, both demuxlets, freemuxlet and demuxalot, which weigh each donor."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.genetics import Clusters
from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.files import damaged
from scdemultiplex.inputs.genetics.donor_tables import donor_column, read_donor_table
from scdemultiplex.inputs.genetics.sources import WHAT_IS_READ, Source
from scdemultiplex.inputs.genetics.tool_table import Reading, Scores, ToolTable, indexes, split_pairs
from scdemultiplex.inputs.matrix import Strings

CALL_STRENGTH = 9.0  # what a bare call stands for, as a log-likelihood; the model fits how often it is wrong
UNLISTED = 1.0  # a donor or a pair that the tool leaves out is at least this far below the last that it lists
VIREO_ROUNDING = 0.005  # it writes three digits
DEMUXALOT_DOUBLETS = 0.35  # its default prior
DEMUXALOT_SMALLEST = 1e-45  # it works in single precision
_TINY = 1e-300
_NUMBERED = re.compile(r"(?i)(?:donor|cluster|clust)?[ _-]?(\d+)")


def read_tool_result(source: Source) -> tuple[Strings, Clusters]:
    """The file's barcodes, and its word on each."""
    table = ToolTable(source.main)
    reader = tool_reader(table)
    if reader is None:
        raise InputError(
            f"{table.name} is not a genetic tool's result: its columns are "
            f"{abridged_list(column or '(unnamed)' for column in table.table.columns)}. {WHAT_IS_READ}"
        )
    table.check()
    read = reader(table, source)
    singlets, partners = read.singlets, read.partners
    weighed = partners is not None  # likelihoods that leave doublets out can no more undo one than a call
    if singlets is None:
        singlets = -CALL_STRENGTH * (
            (np.arange(len(read.names))[:, None] != read.calls) & (read.calls != NEGATIVE)
        )
        if (read.calls == DOUBLET).any():
            partners = np.broadcast_to(-CALL_STRENGTH * (read.calls >= 0), singlets.shape)
    if partners is None:  # the tool did not look for doublets, so it speaks neither for nor against them
        partners = np.broadcast_to(singlets.max(axis=0), singlets.shape)
    known = np.isfinite(singlets + partners).all(axis=0)
    singlets, partners = np.where(known, singlets, 0), np.where(known, partners, 0)
    # Tools number their clusters from 0. In a table of the user's making, any number may be one.
    numbers = [match and int(match[1]) for match in map(_NUMBERED.fullmatch, read.names)]
    numbered = 0 in numbers or read.singlets is None
    named = tuple(number is None or not numbered for number in numbers)
    found = np.ones(len(read.calls), bool)
    return table.barcodes, Clusters(
        source.name, read.format, found, tuple(read.names), named, read.calls, singlets, partners, weighed
    )


def is_souporcell(table: ToolTable) -> bool:
    """Other tables have columns of these names too, but not clusters by number."""
    if not table.has("status", "assignment"):
        return False
    return bool(re.fullmatch(r"\d+(/\d+)?", table.texts("assignment", blanks=True)[0]))


def tool_reader(table: ToolTable) -> Callable[[ToolTable, Source], Reading] | None:
    """The reader of whichever tool writes these columns."""
    if table.has("DROPLET.TYPE", "SNG.BEST.GUESS"):
        return _popscle
    if table.has("BEST", "SNG.1ST"):
        return _first_demuxlet
    if is_souporcell(table):
        return _souporcell
    if table.has("donor_id", "prob_max", "prob_doublet", "best_singlet", "best_doublet"):
        return _vireo
    if donor_column(table):
        return read_donor_table
    return _demuxalot if _pair_columns(table) else None


def _calls(
    table: ToolTable, kinds: Strings, words: tuple[str, str, str], best: NDArray[np.int32]
) -> NDArray[np.int32]:
    """`words` are the tool's own for a singlet, a doublet and neither."""
    if len(odd := kinds[~np.isin(kinds, words)]):
        raise damaged(table.name, f"a cell is '{shorten(odd[0])}', and not one of {abridged_list(words)}")
    return np.where(kinds == words[0], best, np.where(kinds == words[1], DOUBLET, NEGATIVE)).astype(np.int32)


def _partners(singlets: Scores, pair: NDArray[np.int32], likelihood: Scores) -> Scores:
    """From the best pair's log-likelihood alone. Another partner loses half of what it does as a singlet."""
    clusters, cells = np.arange(len(singlets))[:, None], np.arange(singlets.shape[1])
    best = singlets.argmax(axis=0)
    partner = np.where(pair[0] == best, pair[1], np.where(pair[1] == best, pair[0], -1))
    runner_up = np.where(clusters == best, -np.inf, singlets).argmax(axis=0)
    partner = np.where(partner >= 0, partner, runner_up)
    loss = np.maximum((singlets[partner, cells] - singlets) / 2, UNLISTED)
    return likelihood - np.where(clusters == partner, 0, loss)


def _souporcell(table: ToolTable, _: Source) -> Reading:
    first, second = split_pairs(table.texts("assignment"), "/")
    numbers = [match[1] for column in table.table.columns if (match := re.fullmatch(r"cluster(\d+)", column))]
    status = table.texts("status")
    names = table.cluster_names(numbers or first[status == "singlet"])
    pair = np.array([indexes(names, first), indexes(names, second)])
    read = Reading("souporcell", names, _calls(table, status, ("singlet", "doublet", "unassigned"), pair[0]))
    if not numbers or not table.has("log_prob_singleton", "log_prob_doublet"):
        return read
    singlets = np.array([table.numbers(f"cluster{name}") for name in names])
    doublet = singlets.max(axis=0) + table.numbers("log_prob_doublet") - table.numbers("log_prob_singleton")
    return replace(read, singlets=singlets, partners=_partners(singlets, pair, doublet))


def _two_best(
    table: ToolTable,
    tool: str,
    kinds: Strings,
    best: Strings,
    second: Strings,
    pair: tuple[Strings, Strings],
    scores: list[Scores],
) -> Reading:
    """For the tools that give the log-likelihoods of their two best donors and their best pair."""
    names = table.cluster_names([*best, *second])
    clusters, first = np.arange(len(names))[:, None], indexes(names, best)
    rest = np.where(clusters == indexes(names, second), scores[1], scores[1] - UNLISTED)
    singlets = np.where(clusters == first, scores[0], rest)
    partners = _partners(singlets, np.array([indexes(names, side) for side in pair]), scores[2])
    return Reading(tool, names, _calls(table, kinds, ("SNG", "DBL", "AMB"), first), singlets, partners)


def _popscle(table: ToolTable, _: Source) -> Reading:
    """demuxlet's posteriors are broken, so only the log-likelihoods are read."""
    best, second = table.texts("SNG.BEST.GUESS"), table.texts("SNG.NEXT.GUESS")
    pair = split_pairs(table.texts("DBL.BEST.GUESS"), ",")
    scores = [table.numbers(column) for column in ("SNG.BEST.LLK", "SNG.NEXT.LLK", "DBL.BEST.LLK")]
    tool = "demuxlet" if (table.texts("DBL.BEST.GUESS")[0].count(",") > 1) else "freemuxlet"
    return _two_best(table, tool, table.texts("DROPLET.TYPE"), best, second, pair, scores)


def _first_demuxlet(table: ToolTable, _: Source) -> Reading:
    """Donors' names may hold hyphens, so BEST gives only the kind of droplet."""
    best, second, *pair = (table.texts(column) for column in ("SNG.1ST", "SNG.2ND", "DBL.1ST", "DBL.2ND"))
    scores = [table.numbers(column) for column in ("SNG.LLK1", "SNG.LLK2", "LLK12")]
    kinds = split_pairs(table.texts("BEST"), "-")[0]
    return _two_best(table, "demuxlet", kinds, best, second, (pair[0], pair[1]), scores)


def _vireo(table: ToolTable, source: Source) -> Reading:
    """vireo writes posteriors, from which its prior is taken out again."""
    donors, best = table.texts("donor_id"), table.texts("best_singlet")
    pair = split_pairs(table.texts("best_doublet"), ",")
    names = table.cluster_names([*best, *pair[0], *pair[1]])
    others = max(len(names) - 1, 1)
    prior = min(0.5, len(donors) / 100_000)
    singlet, doublet = (table.numbers(column).clip(_TINY, 1) for column in ("prob_max", "prob_doublet"))
    odds = np.log(doublet / singlet) - np.log(prior / (1 - prior) * 2 / others)
    if table.has("doublet_logLikRatio"):
        odds = table.numbers("doublet_logLikRatio")
    # Under --noDoublet, the doublets' columns hold zeros and the first pair.
    no_doublets = not table.numbers("prob_doublet").any()
    if no_doublets:
        odds = np.zeros(len(donors))
    if path := source.companions.get("prob_singlet"):
        every = ToolTable(path)
        rows = indexes(list(dict.fromkeys(every.barcodes)), table.barcodes)
        every.check()
        if (rows < 0).any() or not every.has(*names):
            raise damaged(every.name, f"it lacks cells or donors of {table.name}")
        singlets = np.log(np.array([every.numbers(name)[rows] for name in names]).clip(_TINY, 1))
    else:
        # What rounding hides is judged by the doublet, which lies half way to another donor.
        hidden = np.minimum(VIREO_ROUNDING / others, singlet * np.exp(2 * np.minimum(odds, 0)))
        rest = (1 - singlet - doublet - VIREO_ROUNDING).clip(0) / others + hidden
        is_best = np.arange(len(names))[:, None] == indexes(names, best)
        singlets = np.log(np.where(is_best, singlet, np.minimum(rest, singlet / 2).clip(_TINY / 2)))
    partners = _partners(
        singlets, np.array([indexes(names, side) for side in pair]), singlets.max(axis=0) + odds
    )
    calls = np.where(donors == "doublet", DOUBLET, indexes(names, donors)).astype(np.int32)
    return Reading("vireo", names, calls, singlets, None if no_doublets else partners)


def _pair_columns(table: ToolTable) -> dict[str, tuple[str, str]]:
    """Those that are named for two others, as `A+B`."""
    columns = set(table.table.columns)
    halves = {column: column.partition("+")[::2] for column in table.table.columns if "+" in column}
    return {column: pair for column, pair in halves.items() if set(pair) <= columns and all(pair)}


def _demuxalot(table: ToolTable, _: Source) -> Reading:
    """A posterior for each donor and each pair, from which the prior is taken out again."""
    pairs = _pair_columns(table)
    names = table.cluster_names(name for pair in pairs.values() for name in pair)
    alone = np.array([table.numbers(name) for name in names])
    paired = np.array([table.numbers(column) for column in pairs])
    if not np.allclose(np.nan_to_num(alone.sum(axis=0) + paired.sum(axis=0), nan=1), 1, atol=0.05):
        raise InputError(
            f"{table.name} has demuxalot's columns, but its rows do not add up to 1. "
            "Give the posterior probabilities, not the likelihoods."
        )
    members = np.array([[name in pair for pair in pairs.values()] for name in names])
    # A sure doublet's singlets are all 0. Its own two donors are still the likeliest of them.
    singlets = np.log(alone.clip(0) + DEMUXALOT_SMALLEST * (members @ paired).clip(np.exp(-CALL_STRENGTH)))
    best = singlets.argmax(axis=0)
    with_best = members @ (paired * members[best].T) * (np.arange(len(names))[:, None] != best)
    prior_odds = DEMUXALOT_DOUBLETS / len(pairs) / ((1 - DEMUXALOT_DOUBLETS) / len(names))
    partners = np.log(with_best.clip(DEMUXALOT_SMALLEST) / prior_odds)
    calls = np.select([alone.max(axis=0) > 0.5, paired.sum(axis=0) > 0.5], [best, DOUBLET], NEGATIVE)
    return Reading("demuxalot", names, calls.astype(np.int32), singlets, partners)
