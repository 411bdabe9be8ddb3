"""Tables that give each cell only a call: barcode,donor, and those of scSplit, Demuxafy and demuxalot."""

import re

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import DOUBLET
from scdemultiplex.core.wording import abridged_list
from scdemultiplex.inputs.genetics.sources import Source
from scdemultiplex.inputs.genetics.tool_table import Reading, ToolTable, indexes
from scdemultiplex.inputs.matrix import Strings

_DOUBLET = re.compile(r"(?i)(doublets?|multiplets?|dbl)([-_ :].*|\d+)?")
_UNASSIGNED = re.compile(r"(?i)|unassigned|negative|ambiguous|amb(-.*)?|unknown|nan?|none|#?n/a")
_BETWEEN_DONORS = re.compile(r" *[-+/,;:|&_] *")
_CLUSTER_PAIR = re.compile(r"\d{1,2}[+/]\d{1,2}")
_DEMUXAFY_CALL = "_Individual_Assignment"
_DEMUXAFY_CONSENSUS = ("MajoritySinglet", "AtLeastHalfSinglet", "AnySinglet", "AnyDoublet")


def donor_column(table: ToolTable) -> tuple[str, str] | None:
    """The column of the calls, and whose table it is."""
    columns = list(table.table.columns)
    if header := next(filter(table.has, ("donor", "donor_id")), None):
        return header, "table of donors"
    if table.has("Cluster") and re.fullmatch(r"(SNG|DBL)-\d+", table.texts("Cluster", blanks=True)[0]):
        return "Cluster", "scSplit"
    if calls := [column for column in columns if column.endswith(_DEMUXAFY_CALL)]:
        chosen = [column for column in calls if column.startswith(_DEMUXAFY_CONSENSUS)] or calls
        if len(chosen) > 1:
            raise InputError(
                f"{table.name} is Demuxafy's table, with no one consensus of {abridged_list(chosen)}. Give its "
                "combined_results_w_combined_assignments.tsv, or one tool's own result."
            )
        return chosen[0], "Demuxafy"
    # pandas names the column of demuxalot's best donors 0.
    return ("0", "demuxalot") if columns[1:] == ["0"] else None


def read_donor_table(table: ToolTable, _: Source) -> Reading:
    header, tool = donor_column(table) or ("donor", "")
    donors = table.texts(header, blanks=tool != "scSplit")
    if tool == "Demuxafy" and table.has(kinds := header.replace(_DEMUXAFY_CALL, "_DropletType")):
        donors = np.where(table.texts(kinds) == "doublet", "doublet", donors)
    codes, values = pd.factorize(donors)
    words: Strings = np.array([value.removeprefix("SNG-") for value in values], object)
    others = {word for word in words if not _DOUBLET.fullmatch(word) and not _UNASSIGNED.fullmatch(word)}
    pairs = {word for word in others if _is_pair(word, others)}
    names = table.cluster_names(others - pairs)
    doublets = [word in pairs or bool(_DOUBLET.fullmatch(word)) for word in words]
    return Reading(tool, names, np.where(doublets, DOUBLET, indexes(names, words)).astype(np.int32)[codes])


def _is_pair(word: str, words: set[str]) -> bool:
    """Such as `A+B` or `3/1`. A name may hold those signs too, but then its parts are no donors."""
    halves = ({word[: sign.start()], word[sign.end() :]} for sign in _BETWEEN_DONORS.finditer(word))
    return any(both <= words or (_CLUSTER_PAIR.fullmatch(word) and both & words) for both in halves)
