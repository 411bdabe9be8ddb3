"""A genetic tool's table, and the tables that give each cell only a call.

Those are `barcode,donor` and the results of scSplit, Demuxafy and demuxalot. `tool_results` reads the tools
that also say how likely each donor is.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import DOUBLET
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.files import damaged
from scdemultiplex.inputs.limits import check_limit
from scdemultiplex.inputs.matrix import Strings
from scdemultiplex.inputs.name_matching import natural_order
from scdemultiplex.inputs.tables.layout import BARCODE_HEADERS
from scdemultiplex.inputs.tables.table import NO_VALUE, read_table

MAX_DONORS = 200
MAX_LIKELIHOODS = 20_000_000  # cells x donors
_HEADERS = (*BARCODE_HEADERS, "donor", "donor_id", "status", "assignment", "BEST", "DROPLET.TYPE")
_NO_NUMBER = re.compile(r"(?i)[-+]?(nan?|inf)|\.")
_SOUPORCELL_HEADER = b"barcode\tstatus\tassignment\tlog_prob_singleton\tlog_prob_doublet\tcluster0"

# What a column of calls may hold beside the donors' names.
_DOUBLET = re.compile(r"(?i)(doublets?|multiplets?|dbl)([-_ :].*|\d+)?")
_UNASSIGNED = re.compile(r"(?i)|unassigned|negative|ambiguous|amb(-.*)?|unknown|nan?|none|#?n/a")
_BETWEEN_DONORS = re.compile(r" *[-+/,;:|&_] *")
_CLUSTER_PAIR = re.compile(r"\d{1,2}[+/]\d{1,2}")

_DEMUXAFY_CALL = "_Individual_Assignment"  # ends the header of each tool's calls, and of the consensus
_DEMUXAFY_CONSENSUS = ("MajoritySinglet", "AtLeastHalfSinglet", "AnySinglet", "AnyDoublet")

LogLikelihoods = NDArray[np.float64]
Calls = NDArray[np.int32]  # (cells,) an index into the clusters' names, DOUBLET or NEGATIVE


@dataclass(frozen=True)
class ToolResult:
    """What a table says, with the fields of `Clusters`. It may lack the likelihoods."""

    format: str
    names: list[str]
    calls: Calls
    singlets: LogLikelihoods | None = None
    partners: LogLikelihoods | None = None


class ToolTable:
    """A table that a program wrote. A gap in it, or a word in place of a number, therefore means damage."""

    def __init__(self, path: Path, cells: Collection[str] = ()) -> None:
        self.table = read_table(path, _HEADERS, cells=cells, edit=_without_souporcells_gaps)
        self.name, self.barcodes, self.headers = path.name, self.table.barcodes, list(self.table.rows.columns)
        if not len(self.barcodes):
            raise InputError(f"{self.name} has a header but no cells. Check that its program finished.")

    def has(self, *headers: str) -> bool:
        return all(map(self.table.header, headers))

    def texts(self, header: str) -> Strings:
        """A column that has no gap."""
        if (values := self.table.column(header)) is None:
            raise self.table.missing(f"barcode,{header}")
        if len(gaps := self.barcodes[values == ""]):
            raise damaged(self.name, f"the row of '{shorten(gaps[0])}' has no {header}")
        return values

    def numbers(self, header: str) -> NDArray[np.float64]:
        """A column, with NaN where the tool had no number."""
        texts = pd.Series(self.texts(header), dtype=object)
        values = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float)
        for text in texts[~np.isfinite(values)].unique():
            if not _NO_NUMBER.fullmatch(text):
                raise damaged(self.name, f"its {header} '{shorten(text)}' is not a number")
        return np.where(np.isfinite(values), values, np.nan)

    def cluster_names(self, names: Iterable[str]) -> list[str]:
        """The distinct names, sorted so that donor2 comes before donor10."""
        distinct = set(names) - {*NO_VALUE, "."}
        check_limit(self.name, len(distinct), MAX_DONORS, "donors")
        check_limit(self.name, len(distinct) * len(self.barcodes), MAX_LIKELIHOODS, "cells times donors")
        if not distinct:
            raise no_call(self.name)
        return sorted(distinct, key=natural_order)


def no_call(name: str) -> InputError:
    return InputError(
        f"{name} holds no call: it leaves every cell unassigned. Check that its program finished, and that "
        "it had variants in these cells."
    )


def _without_souporcells_gaps(text: bytes) -> bytes:
    """Release 2.0 writes an empty field before the clusters' values, which the header lacks."""
    return text.replace(b"\t\t", b"\t") if text.startswith(_SOUPORCELL_HEADER) else text


def indices(names: list[str], values: Strings) -> Calls:
    """Each value's index among the names. Any other gets -1, which as a call is NEGATIVE."""
    return pd.Index(names, dtype=object).get_indexer(pd.Index(values, dtype=object)).astype(np.int32)


def column_of_calls(table: ToolTable) -> tuple[str, Strings] | None:
    """Whose table it is, and each cell's call as text. None if no column holds calls."""
    if table.has("donor") or table.has("donor_id"):
        return "table of donors", table.table.optional("donor", "donor_id")
    if re.fullmatch(r"(SNG|DBL)-\d+", table.table.optional("Cluster")[0]):
        return "scSplit", table.texts("Cluster")
    if headers := [header for header in table.headers if header.endswith(_DEMUXAFY_CALL)]:
        chosen = [header for header in headers if header.startswith(_DEMUXAFY_CONSENSUS)] or headers
        if len(chosen) > 1:
            raise InputError(
                f"{table.name} is Demuxafy's table, with no one consensus of {abridged_list(chosen)}. Give "
                "its combined_results_w_combined_assignments.tsv, or one tool's own result."
            )
        is_doublet = table.table.optional(chosen[0].replace(_DEMUXAFY_CALL, "_DropletType")) == "doublet"
        return "Demuxafy", np.where(is_doublet, "doublet", table.table.optional(chosen[0]))
    if table.headers[1:] == ["0"]:  # pandas gives this header to demuxalot's best donors
        return "demuxalot", table.table.optional("0")
    if len(table.headers) > 1 and not any(table.headers) and table.table.cell_column == 0:
        return "table of donors", table.table.rows.iloc[:, 1].to_numpy(object)  # such as CellBouncer's
    return None


def read_calls(table: ToolTable, tool: str, calls: Strings) -> ToolResult:
    """Tell the donors' names from the words for a doublet, or for no call."""
    word_of_cell, distinct = pd.factorize(calls)
    words: Strings = np.array([word.removeprefix("SNG-") for word in distinct], object)
    donors_and_pairs = {
        word for word in words if not (_DOUBLET.fullmatch(word) or _UNASSIGNED.fullmatch(word))
    }
    pairs = {word for word in donors_and_pairs if _is_pair(word, donors_and_pairs)}
    names = table.cluster_names(donors_and_pairs - pairs)
    is_doublet = [word in pairs or bool(_DOUBLET.fullmatch(word)) for word in words]
    call_of_word = np.where(is_doublet, DOUBLET, indices(names, words)).astype(np.int32)
    return ToolResult(tool, names, call_of_word[word_of_cell])


def _is_pair(word: str, words: set[str]) -> bool:
    """Whether a call names two donors, such as `A+B` or `3/1`. `words` are all of the table's distinct calls.

    A donor's name may hold such a sign too, as `KO/WT` does, but then its two sides are not calls themselves.
    Of two numbered clusters, one is enough, since the other may have no singlet.
    """
    halves = ({word[: sign.start()], word[sign.end() :]} for sign in _BETWEEN_DONORS.finditer(word))
    return any(both <= words or (_CLUSTER_PAIR.fullmatch(word) and both & words) for both in halves)
