"""The results of vireo, souporcell, both demuxlets, freemuxlet and demuxalot, which weigh each donor.

Each reader turns its tool's columns into two arrays of log-likelihoods, both (clusters, cells) and known up
to a constant for each cell:

- `singlets[k]`: the droplet holds one cell, of cluster k;
- `partners[k]`: it holds two, one of its likeliest cluster and one of cluster k.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.genetics import Clusters
from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.barcodes import check_barcodes
from scdemultiplex.inputs.files import damaged
from scdemultiplex.inputs.genetics.sources import WHAT_IS_READ, Source
from scdemultiplex.inputs.genetics.tool_table import (
    Calls,
    LogLikelihoods,
    ToolResult,
    ToolTable,
    column_of_calls,
    indices,
    no_call,
    read_calls,
)
from scdemultiplex.inputs.matrix import Strings

# The log-likelihood ratio that stands for a call without numbers. The model fits how often calls are wrong.
CALL_LOG_RATIO = 9.0
# A donor or a pair that the tool leaves out has a log-likelihood at least this far below the last one listed.
UNLISTED_PENALTY = 1.0
VIREO_ROUNDING = 0.005  # the most that its three digits can hide of a posterior
# vireo's prior of a doublet is the number of cells over the first of these, and at most the second.
VIREO_CELLS_PER_DOUBLET_PRIOR, VIREO_MAX_DOUBLET_PRIOR = 100_000, 0.5
DEMUXALOT_DOUBLET_PRIOR = 0.35  # its default prior
DEMUXALOT_ROUNDING = 0.05  # by how much the posteriors of a cell may miss 1
DEMUXALOT_SMALLEST = 1e-45  # it works in single precision
_TINY = 1e-300  # stands for a posterior of 0, whose logarithm would be infinite
_NUMBERED = re.compile(r"(?i)(?:donor|cluster|clust)?[ _-]?(\d+)")

Headers = tuple[str, ...]


def read_tool_result(source: Source, cells: Collection[str] = ()) -> tuple[Strings, Clusters]:
    """The file's barcodes, and its result for each. `cells` help to find the column of barcodes."""
    table = ToolTable(source.main, cells)
    result = read_any_tool(table, source)
    if result is None:
        raise InputError(
            f"{table.name} is not a genetic tool's result: its columns are "
            f"{abridged_list(header or '(unnamed)' for header in table.headers)}. {WHAT_IS_READ}"
        )
    check_barcodes(table.barcodes, table.name)
    calls, singlets, partners = result.calls, result.singlets, result.partners
    if (calls == NEGATIVE).all():
        raise no_call(table.name)
    if singlets is None:
        # A singlet call speaks against the other clusters and against a doublet, and a doublet call against
        # every singlet.
        is_other_cluster = np.arange(len(result.names))[:, None] != calls
        singlets = -CALL_LOG_RATIO * (is_other_cluster & (calls != NEGATIVE))
        if (calls == DOUBLET).any():
            partners = np.broadcast_to(-CALL_LOG_RATIO * (calls >= 0), singlets.shape)
    if partners is None:  # the tool did not look for doublets, so it speaks neither for nor against them
        partners = np.broadcast_to(singlets.max(axis=0), singlets.shape)
    # A cell for which the tool had no number gets likelihoods of 0 throughout, which say nothing.
    has_numbers = np.isfinite(singlets + partners).all(axis=0)

    # Tools number their clusters from 0, so donor1 and donor2 alone are names from a VCF. In a table of the
    # user's making, any number may be a cluster's.
    numbers = [match and int(match[1]) for match in map(_NUMBERED.fullmatch, result.names)]
    is_numbered = 0 in numbers or result.singlets is None
    return table.barcodes, Clusters(
        source.name,
        result.format,
        found=np.ones(len(calls), bool),
        names=tuple(result.names),
        named=tuple(number is None or not is_numbered for number in numbers),
        calls=calls,
        singlets=np.where(has_numbers, singlets, 0),
        partners=np.where(has_numbers, partners, 0),
        # A result without likelihoods for doublets is treated as bare calls: it cannot undo a doublet.
        weighed=result.partners is not None,
    )


def is_souporcell(table: ToolTable) -> bool:
    """Other tables have `status` and `assignment` too, but not with values such as `3` or `3/1`."""
    return table.has("status") and bool(re.fullmatch(r"\d+(/\d+)?", table.table.optional("assignment")[0]))


def read_any_tool(table: ToolTable, source: Source) -> ToolResult | None:
    """The result of whichever tool writes these columns, or None."""
    if table.has("DROPLET.TYPE", "SNG.BEST.GUESS"):
        return _popscle(table)
    if table.has("BEST", "SNG.1ST"):
        return _first_demuxlet(table)
    if is_souporcell(table):
        return _souporcell(table)
    if table.has("donor_id", "prob_max", "prob_doublet", "best_singlet", "best_doublet"):
        return _vireo(table, source.companions.get("prob_singlet"))
    if tool_and_calls := column_of_calls(table):
        return read_calls(table, *tool_and_calls)
    return _demuxalot(table)


def _first_two(values: Strings, separator: str) -> Strings:
    """(2, cells): the first two fields of each value, empty where there is none."""
    return np.array([f"{value}{separator}".split(separator)[:2] for value in values], object).T


def _calls(table: ToolTable, kinds: Strings, words: tuple[str, str, str], best: Calls) -> Calls:
    """Each cell's `best` cluster, DOUBLET or NEGATIVE. `words` are the tool's for those three `kinds`."""
    if len(odd := kinds[~np.isin(kinds, words)]):
        raise damaged(table.name, f"a cell is '{shorten(odd[0])}', and not one of {abridged_list(words)}")
    return np.select([kinds == words[0], kinds == words[1]], [best, DOUBLET], NEGATIVE).astype(np.int32)


def _partners(
    names: list[str], singlets: LogLikelihoods, pair: Strings, doublet_log_ratio: LogLikelihoods
) -> LogLikelihoods:
    """`partners`, for a tool that gives a log-likelihood only for each cell's best `pair` (2, cells).

    `doublet_log_ratio` is by how much that exceeds the best singlet's. The listed partner is the pair's other
    member or, if the pair lacks the cell's best cluster, the second best cluster. A partner gives half of a
    doublet's reads, so any other cluster k is worse by half of what it is worse as a singlet:

        partners[k] = partners[listed] - max((singlets[listed] - singlets[k]) / 2, UNLISTED_PENALTY)
    """
    clusters, cells = np.arange(len(names))[:, None], np.arange(singlets.shape[1])
    best, (one, other) = singlets.argmax(axis=0), (indices(names, side) for side in pair)
    listed = np.select([one == best, other == best], [other, one], -1)
    runner_up = np.where(clusters == best, -np.inf, singlets).argmax(axis=0)
    listed = np.where(listed >= 0, listed, runner_up)
    penalty = np.maximum((singlets[listed, cells] - singlets) / 2, UNLISTED_PENALTY)
    listed_pair: LogLikelihoods = singlets.max(axis=0) + doublet_log_ratio
    return listed_pair - np.where(clusters == listed, 0, penalty)


def _souporcell(table: ToolTable) -> ToolResult:
    pair, status = _first_two(table.texts("assignment"), "/"), table.texts("status")
    numbers = [match[1] for header in table.headers if (match := re.fullmatch(r"cluster(\d+)", header))]
    names = table.cluster_names(numbers or pair[0][status == "singlet"])
    calls = _calls(table, status, ("singlet", "doublet", "unassigned"), indices(names, pair[0]))
    result = ToolResult("souporcell", names, calls)
    if not numbers or not table.has("log_prob_singleton", "log_prob_doublet"):
        return result
    singlets = np.array([table.numbers(f"cluster{name}") for name in names])
    doublet_log_ratio = table.numbers("log_prob_doublet") - table.numbers("log_prob_singleton")
    return replace(result, singlets=singlets, partners=_partners(names, singlets, pair, doublet_log_ratio))


def _from_two_best_donors(
    table: ToolTable, tool: str, kinds: Strings, pair: Strings, donors: Headers, log_likelihoods: Headers
) -> ToolResult:
    """For the tools that name only their two best donors and their best pair.

    `donors` are the columns with those two names. `log_likelihoods` are those of both donors and of the pair.
    """
    best, second = map(table.texts, donors)
    best_singlet, second_singlet, best_doublet = map(table.numbers, log_likelihoods)
    names = table.cluster_names([*best, *second])
    clusters, best_index = np.arange(len(names))[:, None], indices(names, best)
    others = np.where(clusters == indices(names, second), second_singlet, second_singlet - UNLISTED_PENALTY)
    singlets = np.where(clusters == best_index, best_singlet, others)
    calls = _calls(table, kinds, ("SNG", "DBL", "AMB"), best_index)
    partners = _partners(names, singlets, pair, best_doublet - best_singlet)
    return ToolResult(tool, names, calls, singlets, partners)


def _popscle(table: ToolTable) -> ToolResult:
    """popscle's demuxlet and freemuxlet. demuxlet's posteriors are broken, so they are not read."""
    pairs = table.texts("DBL.BEST.GUESS")
    tool = "demuxlet" if pairs[0].count(",") > 1 else "freemuxlet"  # demuxlet adds the donors' shares
    return _from_two_best_donors(
        table,
        tool,
        kinds=table.texts("DROPLET.TYPE"),
        pair=_first_two(pairs, ","),
        donors=("SNG.BEST.GUESS", "SNG.NEXT.GUESS"),
        log_likelihoods=("SNG.BEST.LLK", "SNG.NEXT.LLK", "DBL.BEST.LLK"),
    )


def _first_demuxlet(table: ToolTable) -> ToolResult:
    """Its BEST reads `SNG-A` or `DBL-A-B-0.5`. Names may hold hyphens too, so only the first word is used."""
    return _from_two_best_donors(
        table,
        "demuxlet",
        kinds=_first_two(table.texts("BEST"), "-")[0],
        pair=np.array([table.texts("DBL.1ST"), table.texts("DBL.2ND")]),
        donors=("SNG.1ST", "SNG.2ND"),
        log_likelihoods=("SNG.LLK1", "SNG.LLK2", "LLK12"),
    )


def _vireo(table: ToolTable, all_posteriors: Path | None) -> ToolResult:
    """vireo's donor_ids.tsv, which has the posteriors of each cell's best donor and of its best pair.

    All donors have one prior, so the logarithms of their posteriors serve as `singlets`. Those of the other
    donors are in `all_posteriors` (prob_singlet.tsv), or else are estimated. A pair has another prior, which
    is divided out, unless vireo states the likelihood ratio itself.
    """
    donors, best = table.texts("donor_id"), table.texts("best_singlet")
    pair = _first_two(table.texts("best_doublet"), ",")
    names = table.cluster_names([*best, *pair.flat])
    other_donors = max(len(names) - 1, 1)
    best_posterior = table.numbers("prob_max").clip(_TINY, 1)
    pair_posterior = table.numbers("prob_doublet").clip(_TINY, 1)

    # The log-likelihood ratio of the best pair to the best donor.
    looked_for_doublets = table.numbers("prob_doublet").any()  # --noDoublet writes zeros and any pair
    if not looked_for_doublets:
        doublet_log_ratio = np.zeros(len(donors))
    elif table.has("doublet_logLikRatio"):
        doublet_log_ratio = table.numbers("doublet_logLikRatio")
    else:
        # The prior of a doublet is shared among n(n-1)/2 pairs, and that of a singlet among n donors.
        doublet_prior = min(VIREO_MAX_DOUBLET_PRIOR, len(donors) / VIREO_CELLS_PER_DOUBLET_PRIOR)
        prior_odds = doublet_prior / (1 - doublet_prior) * 2 / other_donors
        doublet_log_ratio = np.log(pair_posterior / best_posterior / prior_odds)

    if all_posteriors:
        posteriors = _vireo_posteriors(ToolTable(all_posteriors), table, names)
    else:
        # The other donors share equally what is left of 1, as far as that exceeds the rounding.
        left_over = (1 - best_posterior - pair_posterior - VIREO_ROUNDING).clip(0) / other_donors
        # Smaller posteriors follow from the best pair. Half of its reads are another donor's, so as a singlet
        # that donor lies twice as far below the best one as the pair does, in logarithms.
        from_pair = best_posterior * np.exp(2 * np.minimum(doublet_log_ratio, 0))
        other_posterior = left_over + np.minimum(from_pair, VIREO_ROUNDING / other_donors)
        # The best donor must stay the best.
        other_posterior = np.minimum(other_posterior, best_posterior / 2).clip(_TINY / 2)
        is_best = np.arange(len(names))[:, None] == indices(names, best)
        posteriors = np.where(is_best, best_posterior, other_posterior)
    # Without a variant, a cell's posteriors are only vireo's prior, or its rounding.
    singlets = np.where(table.table.optional("n_vars") == "0", np.nan, np.log(posteriors))
    partners = _partners(names, singlets, pair, doublet_log_ratio) if looked_for_doublets else None
    calls = np.where(donors == "doublet", DOUBLET, indices(names, donors)).astype(np.int32)
    return ToolResult("vireo", names, calls, singlets, partners)


def _vireo_posteriors(posteriors: ToolTable, calls: ToolTable, names: list[str]) -> NDArray[np.float64]:
    """(donors, the cells of `calls`), from prob_singlet.tsv."""
    check_barcodes(posteriors.barcodes, posteriors.name)
    rows = indices(list(posteriors.barcodes), calls.barcodes)
    if (rows < 0).any() or not posteriors.has(*names):
        raise damaged(posteriors.name, f"it lacks cells or donors of {calls.name}")
    return np.array([posteriors.numbers(name)[rows] for name in names]).clip(_TINY, 1)


def _demuxalot(table: ToolTable) -> ToolResult | None:
    """A posterior for each donor and for each pair `A+B`, from which the prior is taken out again."""
    halves = {header: set(header.split("+", 1)) for header in table.headers if "+" in header}
    pairs = {header: donors for header, donors in halves.items() if donors <= set(table.headers) - {""}}
    if not pairs:
        return None
    names = table.cluster_names(name for donors in pairs.values() for name in donors)
    donor_posteriors = np.array([table.numbers(name) for name in names])  # (donors, cells)
    pair_posteriors = np.array([table.numbers(header) for header in pairs])  # (pairs, cells)
    doublet_posterior = pair_posteriors.sum(axis=0)
    if (abs(donor_posteriors.sum(axis=0) + doublet_posterior - 1) > DEMUXALOT_ROUNDING).any():
        raise InputError(
            f"{table.name} has demuxalot's columns, but its rows do not add up to 1. "
            "Give the posterior probabilities, not the likelihoods."
        )
    in_pair = np.array([[name in donors for donors in pairs.values()] for name in names])  # (donors, pairs)

    # A sure doublet's singlets are all 0. This tiny term still makes its own two donors the likeliest.
    tie_breaker = DEMUXALOT_SMALLEST * (in_pair @ pair_posteriors).clip(np.exp(-CALL_LOG_RATIO))
    singlets = np.log(donor_posteriors.clip(0) + tie_breaker)
    best = singlets.argmax(axis=0)
    is_other_donor = np.arange(len(names))[:, None] != best
    # (donors, cells) the posterior of the pair that each other donor makes with the cell's best one.
    paired_with_best = in_pair @ (pair_posteriors * in_pair[best].T) * is_other_donor
    prior_odds = (DEMUXALOT_DOUBLET_PRIOR / len(pairs)) / ((1 - DEMUXALOT_DOUBLET_PRIOR) / len(names))
    partners = np.log(paired_with_best.clip(DEMUXALOT_SMALLEST) / prior_odds)
    is_singlet, is_doublet = donor_posteriors.max(axis=0) > 0.5, doublet_posterior > 0.5
    calls = np.select([is_singlet, is_doublet], [best, DOUBLET], NEGATIVE)
    return ToolResult("demuxalot", names, calls.astype(np.int32), singlets, partners)
