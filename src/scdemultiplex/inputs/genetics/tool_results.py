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

CALL_STRENGTH = 9.0  # what a bare call stands for, as a log-likelihood; the model fits how often it is wrong
UNLISTED = 1.0  # a donor or a pair that the tool leaves out is at least this far below the last that it lists
VIREO_ROUNDING = 0.005  # it writes three digits
DEMUXALOT_DOUBLETS = 0.35  # its default prior
DEMUXALOT_SMALLEST = 1e-45  # it works in single precision
_TINY = 1e-300
_NUMBERED = re.compile(r"(?i)(?:donor|cluster|clust)?[ _-]?(\d+)")


def read_tool_result(source: Source, cells: Collection[str] = ()) -> tuple[Strings, Clusters]:
    """The file's barcodes, and its word on each. `cells` help to find the column of barcodes."""
    table = ToolTable(source.main, cells)
    result = read_any_tool(table, source)
    if result is None:
        raise InputError(
            f"{table.name} is not a genetic tool's result: its columns are "
            f"{abridged_list(header or '(unnamed)' for header in table.headers)}. {WHAT_IS_READ}"
        )
    check_barcodes(table.barcodes, table.name)
    calls, singlets, partners = result.calls, result.singlets, result.partners
    if not (calls >= 0).any() and not (calls == DOUBLET).any():
        raise no_call(table.name)
    if singlets is None:
        # A singlet call speaks against the other clusters and against a doublet, and a doublet call against
        # every singlet.
        is_other_cluster = np.arange(len(result.names))[:, None] != calls
        singlets = -CALL_STRENGTH * (is_other_cluster & (calls != NEGATIVE))
        if (calls == DOUBLET).any():
            partners = np.broadcast_to(-CALL_STRENGTH * (calls >= 0), singlets.shape)
    if partners is None:  # the tool did not look for doublets, so it speaks neither for nor against them
        partners = np.broadcast_to(singlets.max(axis=0), singlets.shape)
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
        # Likelihoods that leave doublets out can no more undo one than a bare call can.
        weighed=result.partners is not None,
    )


def is_souporcell(table: ToolTable) -> bool:
    """Other tables have columns of these names too, but not clusters by number."""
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
    """`words` are the tool's own for a singlet, a doublet and neither. `best` is each cell's cluster."""
    if len(odd := kinds[~np.isin(kinds, words)]):
        raise damaged(table.name, f"a cell is '{shorten(odd[0])}', and not one of {abridged_list(words)}")
    return np.select([kinds == words[0], kinds == words[1]], [best, DOUBLET], NEGATIVE).astype(np.int32)


def _partners(
    names: list[str], singlets: LogLikelihoods, pair: Strings, of_pair: LogLikelihoods
) -> LogLikelihoods:
    """`partners`, for a tool that gives only each cell's best `pair` (2, cells) and its log-likelihood.

    A partner gives half of a doublet's reads. So another partner is worse by half of what it is worse as a
    singlet. If the pair lacks the cell's best cluster, the second best cluster is taken for the partner.
    """
    clusters, cells = np.arange(len(names))[:, None], np.arange(singlets.shape[1])
    best, (one, other) = singlets.argmax(axis=0), (indices(names, side) for side in pair)
    partner = np.select([one == best, other == best], [other, one], -1)
    runner_up = np.where(clusters == best, -np.inf, singlets).argmax(axis=0)
    partner = np.where(partner >= 0, partner, runner_up)
    loss = np.maximum((singlets[partner, cells] - singlets) / 2, UNLISTED)
    return of_pair - np.where(clusters == partner, 0, loss)


def _souporcell(table: ToolTable) -> ToolResult:
    pair, status = _first_two(table.texts("assignment"), "/"), table.texts("status")
    numbers = [match[1] for header in table.headers if (match := re.fullmatch(r"cluster(\d+)", header))]
    names = table.cluster_names(numbers or pair[0][status == "singlet"])
    calls = _calls(table, status, ("singlet", "doublet", "unassigned"), indices(names, pair[0]))
    result = ToolResult("souporcell", names, calls)
    if not numbers or not table.has("log_prob_singleton", "log_prob_doublet"):
        return result
    singlets = np.array([table.numbers(f"cluster{name}") for name in names])
    of_pair = singlets.max(axis=0) + table.numbers("log_prob_doublet") - table.numbers("log_prob_singleton")
    return replace(result, singlets=singlets, partners=_partners(names, singlets, pair, of_pair))


def _two_best(table: ToolTable, tool: str, kinds: Strings, pair: Strings, headers: str) -> ToolResult:
    """For the tools that give the log-likelihoods of their two best donors and of their best pair.

    `headers` names five columns: those two donors, then the three log-likelihoods.
    """
    best, second = map(table.texts, headers.split()[:2])
    of_best, of_second, of_pair = map(table.numbers, headers.split()[2:])
    names = table.cluster_names([*best, *second])
    clusters, best_index = np.arange(len(names))[:, None], indices(names, best)
    of_others = np.where(clusters == indices(names, second), of_second, of_second - UNLISTED)
    singlets = np.where(clusters == best_index, of_best, of_others)
    calls = _calls(table, kinds, ("SNG", "DBL", "AMB"), best_index)
    return ToolResult(tool, names, calls, singlets, _partners(names, singlets, pair, of_pair))


def _popscle(table: ToolTable) -> ToolResult:
    """demuxlet's posteriors are broken, so only the log-likelihoods are read."""
    pairs = table.texts("DBL.BEST.GUESS")
    tool = "demuxlet" if pairs[0].count(",") > 1 else "freemuxlet"  # demuxlet adds the donors' shares
    headers = "SNG.BEST.GUESS SNG.NEXT.GUESS SNG.BEST.LLK SNG.NEXT.LLK DBL.BEST.LLK"
    return _two_best(table, tool, table.texts("DROPLET.TYPE"), _first_two(pairs, ","), headers)


def _first_demuxlet(table: ToolTable) -> ToolResult:
    """Donors' names may hold hyphens, so BEST gives only the kind of droplet."""
    kinds = _first_two(table.texts("BEST"), "-")[0]
    pair = np.array([table.texts("DBL.1ST"), table.texts("DBL.2ND")])
    return _two_best(table, "demuxlet", kinds, pair, "SNG.1ST SNG.2ND SNG.LLK1 SNG.LLK2 LLK12")


def _vireo(table: ToolTable, all_posteriors: Path | None) -> ToolResult:
    """vireo writes posteriors, from which its prior is taken out again. That is the same for each donor."""
    donors, best = table.texts("donor_id"), table.texts("best_singlet")
    pair = _first_two(table.texts("best_doublet"), ",")
    names = table.cluster_names([*best, *pair.flat])
    other_donors = max(len(names) - 1, 1)
    of_best, of_pair = (table.numbers(header).clip(_TINY, 1) for header in ("prob_max", "prob_doublet"))

    # The log-likelihood ratio of the best pair to the best donor.
    looked_for_doublets = table.numbers("prob_doublet").any()  # --noDoublet writes zeros and any pair
    if not looked_for_doublets:
        doublet_ratio = np.zeros(len(donors))
    elif table.has("doublet_logLikRatio"):
        doublet_ratio = table.numbers("doublet_logLikRatio")
    else:
        # The prior of a doublet is shared among n(n-1)/2 pairs, and that of a singlet among n donors.
        doublet_prior = min(0.5, len(donors) / 100_000)
        prior_odds = doublet_prior / (1 - doublet_prior) * 2 / other_donors
        doublet_ratio = np.log(of_pair / of_best / prior_odds)

    if all_posteriors:
        posteriors = _vireo_posteriors(ToolTable(all_posteriors), table, names)
    else:
        # The other donors share what is left of 1. Where rounding hides that, the doublet tells: it is half
        # another donor, so that donor is twice as far below the best one, in logarithms.
        visible = (1 - of_best - of_pair - VIREO_ROUNDING).clip(0) / other_donors
        hidden = np.minimum(VIREO_ROUNDING / other_donors, of_best * np.exp(2 * np.minimum(doublet_ratio, 0)))
        is_best = np.arange(len(names))[:, None] == indices(names, best)
        posteriors = np.where(is_best, of_best, np.minimum(visible + hidden, of_best / 2).clip(_TINY / 2))
    # Without a variant, a cell's posteriors are only vireo's prior, or its rounding.
    singlets = np.where(table.table.optional("n_vars") == "0", np.nan, np.log(posteriors))
    partners = _partners(names, singlets, pair, singlets.max(axis=0) + doublet_ratio)
    calls = np.where(donors == "doublet", DOUBLET, indices(names, donors)).astype(np.int32)
    return ToolResult("vireo", names, calls, singlets, partners if looked_for_doublets else None)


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
    of_donors = np.array([table.numbers(name) for name in names])  # (donors, cells)
    of_pairs = np.array([table.numbers(header) for header in pairs])  # (pairs, cells)
    if not np.allclose(np.nan_to_num(of_donors.sum(axis=0) + of_pairs.sum(axis=0), nan=1), 1, atol=0.05):
        raise InputError(
            f"{table.name} has demuxalot's columns, but its rows do not add up to 1. "
            "Give the posterior probabilities, not the likelihoods."
        )
    in_pair = np.array([[name in donors for donors in pairs.values()] for name in names])  # (donors, pairs)

    # A sure doublet's singlets are all 0. This tiny term still makes its own two donors the likeliest.
    tie_breaker = DEMUXALOT_SMALLEST * (in_pair @ of_pairs).clip(np.exp(-CALL_STRENGTH))
    singlets = np.log(of_donors.clip(0) + tie_breaker)
    best = singlets.argmax(axis=0)
    is_other_donor = np.arange(len(names))[:, None] != best
    paired_with_best = in_pair @ (of_pairs * in_pair[best].T) * is_other_donor
    prior_odds = (DEMUXALOT_DOUBLETS / len(pairs)) / ((1 - DEMUXALOT_DOUBLETS) / len(names))
    partners = np.log(paired_with_best.clip(DEMUXALOT_SMALLEST) / prior_odds)
    calls = np.select([of_donors.max(axis=0) > 0.5, of_pairs.sum(axis=0) > 0.5], [best, DOUBLET], NEGATIVE)
    return ToolResult("demuxalot", names, calls.astype(np.int32), singlets, partners)
