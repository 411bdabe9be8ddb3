"""`--initial-calls`: turn another tool's calls into this pool's labels."""

import re
from collections import defaultdict
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import CLASS_NAMES, DOUBLET, NEGATIVE, Pool
from scdemultiplex.core.wording import shorten
from scdemultiplex.inputs.barcodes import check_barcodes
from scdemultiplex.inputs.cells.cell_list import enough_overlap, little_overlap, match_either_barcode
from scdemultiplex.inputs.matrix import Indexes
from scdemultiplex.inputs.name_matching import NameIndex, loose
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.sheets.tool_calls import ToolCalls, read_tool_calls

_TOOLS_CLASSES = {
    **dict.fromkeys(["doublet", "doublets", "multiplet", "multiplets", "msm"], DOUBLET),
    **dict.fromkeys(
        ["negative", "negatives", "blank", "blanks", "unassigned", "uncertain", "unclear", "undetermined"],
        NEGATIVE,
    ),
    **dict.fromkeys(["discordant", "lowcounts", "notcalled", "nd", "na", "nan", "none", ""], NEGATIVE),
}
_JOINER = re.compile(r"[-_,+|]")
_LEAST_CALLED = 20  # cells given to a sample, to judge those calls by
_LEAST_AGREEING = 0.2  # of them, whose strongest tag is the sample's; even a poor tool reaches this
_MAX_JOINED = 1000  # characters in a multiplet's name

_Key = tuple[str, int, str]  # a call, its well, and its leading tag if the calls are ours


def read_initial_calls(source: Any, pool: Pool, tags: NameIndex, remarks: Remarks) -> NDArray[np.int32]:
    given = read_tool_calls(source, len(pool.tags))
    rows = _rows(given, pool)
    cells = np.flatnonzero(rows >= 0)
    first_tags = "" if given.first_tags is None else given.first_tags[rows[cells]]
    table = pd.DataFrame({"call": given.calls[rows[cells]], "well": pool.wells[cells], "tag": first_tags})
    groups = cast(dict[_Key, Any], table.groupby(list(table.columns), sort=False).indices)
    translator = _Translator(given, pool, tags, groups)
    level = np.log1p(pool.counts, dtype=np.float32)
    level -= level.mean(axis=0, dtype=np.float64).astype(np.float32)
    calls = np.full(len(rows), NEGATIVE, np.int32)
    for (call, well, tag), members in groups.items():
        options, group = translator.options(call, int(well), tag), cells[members]
        calls[group] = options[0]
        if len(options) > 1:  # a sample that pools tags: the cell's strongest
            scores = [level[group][:, pool.labels[option].tags].mean(axis=1) for option in options]
            calls[group] = np.array(options)[np.argmax(scores, axis=0)]
    _check_fit(given, pool, calls, level, remarks)
    remarks.notes.append(f"Started from the {given.kind} in {given.name}.")
    if missing := len(rows) - len(cells):
        remarks.add_by_share(
            missing / len(rows), f"{missing:,} cells have no call in {given.name}; they start as Negative."
        )
    return calls


def _rows(given: ToolCalls, pool: Pool) -> Indexes:
    check_barcodes(given.barcodes, given.name)
    rows = match_either_barcode(pool.barcodes, given.barcodes)
    if not enough_overlap(rows, len(given.barcodes)):
        found = int((rows >= 0).sum())
        raise little_overlap(given.name, given.barcodes, pool.source, pool.barcodes, found)
    return rows


class _Translator:
    """What a call's text means in this pool."""

    def __init__(self, given: ToolCalls, pool: Pool, tags: NameIndex, groups: dict[_Key, Any]) -> None:
        self.given, self.tags, self.labels = given, tags, pool.labels
        self.usual_tag = {
            (call, well): tag for call, well, tag in sorted(groups, key=lambda k: (len(groups[k]), k))
        }
        self.samples = NameIndex(pool.samples, pool.samples)
        self.by_tags = {(label.well, label.tags): i for i, label in enumerate(pool.labels)}
        self.by_sample = defaultdict(list)
        for i, label in enumerate(pool.labels):
            self.by_sample[label.well, label.sample].append(i)

    def options(self, call: str, well: int, first_tag: str) -> list[int]:
        """A class, or the labels that the call may mean."""
        if self.given.by_position and (number := re.fullmatch(r"(\d{1,9})(\.0+)?", call)):
            return self._carrying({self._at_position(int(number[1]))}, well)
        exact_tag = call in self.tags.names
        own_sample = self.by_sample.get((well, call))
        if first_tag and call not in CLASS_NAMES.values():
            return self._own_singlet(call, well, first_tag)
        if own_sample and not exact_tag:
            return own_sample
        if not exact_tag and loose(call) in _TOOLS_CLASSES:
            return [_TOOLS_CLASSES[loose(call)]]
        if len(hits := self.tags.matches(call)) == 1:
            return self._carrying({hits[0]}, well)
        if (
            len(hits := self.samples.matches(call)) == 1
            and (well, self.samples.names[hits[0]]) in self.by_sample
        ):
            return self.by_sample[well, self.samples.names[hits[0]]]
        if joined := self._joined(call):
            return self._carrying(joined, well)
        return self._carrying({self.tags.find(call, self.given.name)}, well)

    def _own_singlet(self, sample: str, well: int, first_tag: str) -> list[int]:
        """Our calls name samples. If that run gave the name to other tags, the leading tag decides."""
        labels = self.by_sample.get((well, sample), [])
        usual = self.tags.matches(self.usual_tag[sample, well])
        if any(set(usual) & set(self.labels[label].tags) for label in labels):
            return labels
        return self._carrying({self.tags.find(first_tag, self.given.name)}, well)

    def _at_position(self, number: int) -> int:
        if not 1 <= number <= len(self.tags.names):
            raise InputError(
                f"{self.given.name} calls tag number {number}, but there are {len(self.tags.names)} "
                "hashtags. Run that tool on the same tags, or give its calls by name as barcode,call."
            )
        return number - 1

    def _carrying(self, columns: set[int], well: int) -> list[int]:
        """Tags that are no sample's label are a doublet, or half of a combination."""
        return [self.by_tags.get((well, tuple(sorted(columns))), DOUBLET if len(columns) > 1 else NEGATIVE)]

    def _joined(self, call: str) -> set[int]:
        """The tags in a name such as HTO-1_HTO-2, whose joiner may also be within the names."""
        call = call[:_MAX_JOINED]
        parsed: dict[int, set[int]] = {0: set()}
        for end in [*(joiner.start() for joiner in _JOINER.finditer(call)), len(call)]:
            for start, before in list(parsed.items()):
                if len(hits := self.tags.matches(call[start:end].strip())) == 1:
                    parsed.setdefault(end + 1, before | {hits[0]})
        return parsed.get(len(call) + 1, set())


def _check_fit(
    given: ToolCalls, pool: Pool, calls: NDArray[np.int32], level: NDArray[np.float32], remarks: Remarks
) -> None:
    """Calls for other cells, or numbered by another order of tags, name tags that are not the cells' own."""
    if not (calls >= 0).any():
        raise InputError(
            f"{given.name} has no singlet of any sample, so there is nothing to start from. "
            "Check its names, or leave out --initial-calls."
        )
    strongest = level.argmax(axis=1)
    for i, label in enumerate(pool.labels):
        own = strongest[calls == i]
        if len(own) < _LEAST_CALLED or np.isin(own, label.tags).mean() >= _LEAST_AGREEING:
            continue
        other = int(np.bincount(own).argmax())
        cause = (
            f"The cells that {given.name} gives to {shorten(label.sample)} mostly carry another tag, "
            f"such as {shorten(pool.tags[other])}."
        )
        if given.by_position and (own == other).mean() > 1 - _LEAST_AGREEING:
            raise InputError(
                f"{cause} It numbers the tags in another order than {pool.source}; "
                "give the calls by name, as barcode,call."
            )
        remarks.warnings.append(f"{cause} Check that those calls are for this pool.")
