"""Another tool's calls, for `--initial-calls` and `--compare`.

They are read in two steps. Each tool's table first becomes one word for each barcode, such as `HTO-1`,
`HTO-1_HTO-2` or `Multiplet`. Each distinct word is then translated into one of this pool's labels or classes.
"""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError, concerning
from scdemultiplex.core.pool import CLASS_NAMES, DOUBLET, NEGATIVE, ComparedCalls, Pool
from scdemultiplex.core.records import check_whole
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.barcodes import check_barcodes
from scdemultiplex.inputs.cells.matching import find_cells
from scdemultiplex.inputs.files import read_lines
from scdemultiplex.inputs.formats.detect import file_kind, files_read, open_matrix
from scdemultiplex.inputs.formats.run_folders import CONFIDENCE_TABLE
from scdemultiplex.inputs.limits import MAX_BARCODES
from scdemultiplex.inputs.matrix import CellList, Mask, Strings
from scdemultiplex.inputs.name_matching import NameIndex, loose
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.tables.columns import as_numbers
from scdemultiplex.inputs.tables.layout import BARCODE_HEADERS
from scdemultiplex.inputs.tables.table import Table, read_table

# The column that holds the call, by preference where a table has several, and the tool that writes it.
_CALL_COLUMNS = {
    "call": "",
    "assignment": "",
    "hash.ID": "HTODemux",
    "HTO_classification": "HTODemux",
    "MULTI_ID": "MULTIseqDemux",
    "MULTI_classification": "MULTIseqDemux",
    "consensuscall": "cellhashR",
    "bff_cluster": "BFF",
    "bff_raw": "BFF",
    "Classification": "hashsolo",
    "feature_call": "Cell Ranger",
    "Sample_Tag": "BD Rhapsody",
}
_HEADERS = (
    *BARCODE_HEADERS,
    *_CALL_COLUMNS,
    "first_tag",
    "Cluster_id",
    "Confidence",
    "Best",
    "Doublet",
    "Confident",
    "HTO",
    "Type",
)
# The tools' words for the two classes, against a loose name. The empty word is no call either.
_MULTIPLET = re.compile(r"doublets?|multiplets?|msm")
_UNCALLED = re.compile(
    r"negatives?|blanks?|un(assigned|certain|clear|determined)|discordant|lowcounts|notcalled|nd|nan?|none|"
)
_GMM_DEMUX_CONFIDENCE = 0.8  # below this, its own report calls a cell unclear
_JOINER = re.compile(r"[-_,+|]|$")
_MAX_JOINED = 1000  # characters in a multiplet's name
_LEAST_CALLED = 20  # cells given to a sample, to judge those calls by
_LEAST_AGREEING = 0.2  # of them, whose strongest tag is the sample's; even a poor tool reaches this


class _Words(NamedTuple):
    tool: str
    calls: Strings  # one for each row of the table
    by_position: bool = False  # a singlet is its tag's number, from 1


def with_other_calls(pool: Pool, initial: Any, compare: Any, source: Path | None, remarks: Remarks) -> Pool:
    """Add the calls to start from, and those to compare with: by default the same, or Cell Ranger's own."""
    if initial is not None:
        with concerning("--initial-calls"):
            start = _read_calls(initial, pool, "The initial calls", remarks)
            if (start.calls < 0).all():
                raise InputError(
                    f"{start.source} has no singlet of any sample, so there is nothing to start from. "
                    "Check its names, or leave out --initial-calls."
                )
        remarks.notes.append(f"Started from the {start.tool or 'given'} calls in {start.source}.")
        pool = replace(pool, initial_calls=start.calls, compared=start)
    # A comparison changes no call, so its doubts are notes, and leave the verdict alone.
    only_notes = Remarks(remarks.notes, remarks.notes)
    if compare is not None:
        with concerning("--compare"):
            return replace(pool, compared=_read_calls(compare, pool, "The compared calls", only_notes))
    if source and pool.tags and not pool.compared:  # by default, Cell Ranger's own calls in the input
        try:
            for path in files_read(source):
                if path.name.endswith(CONFIDENCE_TABLE):
                    return replace(pool, compared=_read_calls(path, pool, "", only_notes))
        except InputError as error:
            remarks.notes.append(f"Cell Ranger's own calls are not compared. {error}")
    return pool


def _read_calls(source: Any, pool: Pool, name: str, remarks: Remarks) -> ComparedCalls:
    """`name` is what messages call calls that are in memory."""
    table, path = _open(source, name, pool)
    words = _words(table, path, len(pool.tags))
    check_barcodes(table.barcodes, table.name)
    rows = np.arange(len(pool.barcodes))
    # A tool that ran on the same matrix lists the same cells in the same order, which is quick to see.
    if not np.array_equal(pool.barcodes, table.barcodes):
        rows = find_cells(CellList(pool.source, pool.barcodes), CellList(table.name, table.barcodes))
    cells = np.flatnonzero(rows >= 0)

    # Cells with the same word, well and first tag are translated together. Only our own calls have a first
    # tag. It is needed because they name samples, and that run's sheet may have given a name to other tags.
    keys = pd.DataFrame({"word": words.calls, "first_tag": table.optional("first_tag")}, dtype="category")
    keys = keys.iloc[rows[cells]]  # into the pool's order, which is far quicker for categories than for texts
    groups: dict[Any, Any] = keys.groupby(["word", pool.wells[cells], "first_tag"], observed=True).indices
    smallest_first = sorted(groups, key=lambda key: (len(groups[key]), key))
    usual_tags = {(word, well): tag for word, well, tag in smallest_first}  # the largest group's tag stays
    translator = _Translator(table.name, pool, words.by_position)
    level = np.log1p(pool.counts, dtype=np.float32)  # each tag's log count, less its mean
    level -= level.mean(axis=0, dtype=np.float64).astype(np.float32)
    calls = np.full(len(rows), NEGATIVE, np.int32)
    for (word, well, first_tag), members in groups.items():
        options = translator.options(word, well, first_tag, usual_tags[word, well])
        own = cells[members]
        calls[own] = options[0]
        if len(options) > 1:  # a sample that pools tags: each cell gets the label that is strongest in it
            strengths = [level[own][:, pool.labels[option].tags].mean(axis=1) for option in options]
            calls[own] = np.array(options)[np.argmax(strengths, axis=0)]
    if pool.tags:
        _check_against_tags(table.name, pool, calls, level.argmax(axis=1), words.by_position, remarks)
    if missing := len(rows) - len(cells):
        remarks.add_by_share(missing / len(rows), f"{missing:,} cells have no call in {table.name}.")
    return ComparedCalls(table.name, words.tool, calls, rows >= 0)


def _open(source: Any, name: str, pool: Pool) -> tuple[Table, Path | None]:
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if isinstance(source, pd.Series):
        source = source.rename("call").rename_axis("barcode").to_frame()
    elif path:
        if (path / "GMM_full.csv").is_file():
            source = path = path / "GMM_full.csv"
        check_whole(path)  # a file that is missing may be part of an unfinished result
        if file_kind(path) == "hdf5":  # hashsolo leaves its calls in obs
            with open_matrix(path) as matrix:
                obs = {
                    header: column
                    for header, column in matrix.metadata.items()
                    if loose(header) in map(loose, _HEADERS)
                }
                source, name = pd.DataFrame(obs), path.name
    return read_table(source, _HEADERS, cells=pool.barcodes, name=name, skip_others=True), path


def _words(table: Table, path: Path | None, tags: int) -> _Words:
    """Each row's call as one word, from the columns by which its tool is known."""
    for header, tool in _CALL_COLUMNS.items():
        if (calls := table.column(header)) is not None:
            return _Words("Cell Ranger" if CONFIDENCE_TABLE in table.name else tool, calls)
    if table.header("Cluster_id"):
        return _gmm_demux(table, path, tags)
    if all(map(table.header, ("Best", "Doublet", "Confident"))):
        singlets = np.where(
            _is_one_of(table, "Confident", "true", "t", "1"), table.optional("Best"), "Negative"
        )
        calls = np.where(_is_one_of(table, "Doublet", "true", "t", "1"), "Doublet", singlets)
        return _Words("hashedDrops", calls, by_position=True)
    if table.header("HTO") and table.header("Type"):
        is_singlet = _is_one_of(table, "Type", "singlet")
        return _Words(
            "demuxmix", np.where(is_singlet, table.rows[table.header("HTO")], table.optional("Type"))
        )
    if table.rows.shape[1] == 2:
        return _Words("", table.rows.iloc[:, 1 - table.cell_column].to_numpy(object))
    raise table.missing("barcode,call")


def _is_one_of(table: Table, header: str, *words: str) -> Mask:
    return pd.Series(table.optional(header), dtype=object).str.lower().isin(words).to_numpy()


def _gmm_demux(table: Table, path: Path | None, tags: int) -> _Words:
    """The .config beside the table names the clusters. Without it, they follow the order of the tags."""
    clusters = pd.Series(table.optional("Cluster_id"), dtype=object)
    config = path and path.with_name(path.name.removesuffix(".gz")).with_suffix(".config")
    if config and config.is_file():
        lines = (line.partition(",") for line in read_lines(config, MAX_BARCODES, "rows"))
        calls = clusters.map({number.strip(): word.strip() for number, _, word in lines})
    else:
        config, numbers = None, as_numbers(clusters)
        calls = clusters.mask(numbers == 0, "Negative").mask(numbers > tags, "Doublet").where(numbers >= 0)
    if calls.isna().any():
        raise InputError(
            f"{table.name} has the unknown Cluster_id '{shorten(clusters[calls.isna()].iloc[0])}'. "
            "Give GMM-Demux's own table, with the .config of the same run beside it."
        )
    unclear = as_numbers(pd.Series(table.optional("Confidence"), dtype=object)) < _GMM_DEMUX_CONFIDENCE
    return _Words("GMM-Demux", calls.mask(unclear, "Negative").to_numpy(object), by_position=not config)


class _Translator:
    """What a word of another tool means in this pool."""

    def __init__(self, source: str, pool: Pool, by_position: bool) -> None:
        self.source, self.labels, self.by_position = source, pool.labels, by_position
        self.tags, self.samples = NameIndex(pool.tags, pool.tag_ids), NameIndex(pool.samples, pool.samples)

    def options(self, word: str, well: int, first_tag: str, usual_tag: str) -> list[int]:
        """The calls that a word may stand for: a class, or the indices of one or more labels.

        A word is tried as a tag's number, as one of our own calls, as a sample's exact name, as a class, as
        a sample's loose name, and last as one or more tags. A tag's exact name goes straight to that.

        In our own calls, `first_tag` is the cell's, and `usual_tag` that of most cells with this word. If
        the sample of that name has the usual tag here too, the name is trusted, since genetics may have
        placed a cell against its tags. If not, the names have changed, and each cell goes by its first tag.
        """
        if self.by_position and (number := re.fullmatch(r"(\d{1,9})(\.0+)?", word)):
            if not 1 <= int(number[1]) <= len(self.tags.names):
                raise InputError(
                    f"{self.source} calls tag number {number[1]}, but there are {len(self.tags.names)} "
                    "hashtags. Run that tool on the same tags, or give its calls by name as barcode,call."
                )
            return self._carrying({int(number[1]) - 1}, well)
        of_sample = self._of_sample(word, well)
        if first_tag and word not in CLASS_NAMES.values():
            if any(set(self.tags.matches(usual_tag)) & set(self.labels[i].tags) for i in of_sample):
                return of_sample
            return self._carrying({self.tags.find(first_tag, self.source)}, well)
        if word not in self.tags.names:
            if of_sample:
                return of_sample
            if _MULTIPLET.fullmatch(loose(word)):
                return [DOUBLET]
            if _UNCALLED.fullmatch(loose(word)):
                return [NEGATIVE]
        if not self.tags.matches(word) and len(hits := self.samples.matches(word)) == 1:
            return self._of_sample(self.samples.names[hits[0]], well) or [NEGATIVE]
        if not (columns := self._tags_in(word)):
            raise InputError(
                f"{self.source}: there is no tag '{shorten(word)}', and no such sample. If the calls name "
                f"samples, give their tags in --samples. The tags are: {abridged_list(self.tags.names, 30)}."
            )
        return self._carrying(columns, well)

    def _of_sample(self, sample: str, well: int) -> list[int]:
        return [i for i, label in enumerate(self.labels) if label.well == well and label.sample == sample]

    def _carrying(self, columns: set[int], well: int) -> list[int]:
        """The label of just these tags. Tags that are no label are a doublet, or half of a combination."""
        labels = [
            i for i, label in enumerate(self.labels) if label.well == well and set(label.tags) == columns
        ]
        return labels or [DOUBLET if len(columns) > 1 else NEGATIVE]

    def _tags_in(self, word: str) -> set[int]:
        """The tags in a word such as HTO-1_HTO-2, whose joiner may also be within the tags' names."""
        word = word[:_MAX_JOINED]
        # For each position up to which the word can be read as tags, those tags. Each joiner, and the end
        # of the word, extends an earlier reading if the text between them is one tag's name.
        tags_before: dict[int, set[int]] = {0: set()}
        for joiner in _JOINER.finditer(word):
            for start, earlier in list(tags_before.items()):
                if len(hits := self.tags.matches(word[start : joiner.start()].strip())) == 1:
                    tags_before.setdefault(joiner.start() + 1, earlier | {hits[0]})
        return tags_before.get(len(word) + 1, set())


def _check_against_tags(
    source: str,
    pool: Pool,
    calls: NDArray[np.int32],
    strongest: NDArray[np.intp],
    by_position: bool,
    remarks: Remarks,
) -> None:
    """Calls for other cells, or numbered by another order of tags, name tags that are not the cells' own."""
    for i, label in enumerate(pool.labels):
        cells_by_tag = np.bincount(strongest[calls == i], minlength=len(pool.tags))
        cells = cells_by_tag.sum()
        if cells < _LEAST_CALLED or cells_by_tag[list(label.tags)].sum() >= _LEAST_AGREEING * cells:
            continue
        cause = (
            f"The cells that {source} gives to {shorten(label.sample)} mostly carry another tag, "
            f"such as {shorten(pool.tags[cells_by_tag.argmax()])}."
        )
        if by_position and cells_by_tag.max() > (1 - _LEAST_AGREEING) * cells:
            raise InputError(
                f"{cause} It numbers the tags in another order than {pool.source}; "
                "give the calls by name, as barcode,call."
            )
        remarks.warnings.append(f"{cause} Check that those calls are for this pool.")
