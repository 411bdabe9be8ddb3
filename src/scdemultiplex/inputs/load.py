"""From what the user gives to a pool, in four steps: the sheet, the tags' counts, the wells, the samples.

`load_pool` takes them in turn. The web page takes them one by one, so that it can show what is sound so far.
Each `InputError` names the option that would mend it.
"""

import os
from collections.abc import Mapping
from contextlib import closing, nullcontext
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scdemultiplex.core.errors import InputError, concerning
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.rna import Expression
from scdemultiplex.core.wording import shorten
from scdemultiplex.core.workers import ONE_THREAD, Workers
from scdemultiplex.inputs import vocabulary
from scdemultiplex.inputs.barcodes import check_barcodes
from scdemultiplex.inputs.cells.cell_list import counts_of_all, counts_of_listed, read_cells
from scdemultiplex.inputs.cells.wells import Wells, find_wells
from scdemultiplex.inputs.counts import Counts, first_with_counts
from scdemultiplex.inputs.formats.detect import display_name, open_source
from scdemultiplex.inputs.limits import MAX_TAGS, check_limit
from scdemultiplex.inputs.matrix import NOT_COUNTS, CellList, Indexes, Matrix, Strings, feature_table
from scdemultiplex.inputs.name_matching import NameIndex
from scdemultiplex.inputs.packed_barcodes import PackedBarcodes
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.rna import OwnGenes
from scdemultiplex.inputs.sheets.cutoffs import read_cutoffs
from scdemultiplex.inputs.sheets.labels import build_labels
from scdemultiplex.inputs.sheets.samples import SampleSheet, read_samples
from scdemultiplex.inputs.sheets.tool_calls import with_other_calls
from scdemultiplex.inputs.tags import by_counts
from scdemultiplex.inputs.tags.by_names import (
    Basis,
    Guess,
    NoHashtagsError,
    guess_tags,
    possible_tags,
)


class GenesBeside(NamedTuple):
    """As `rna`: an AnnData or MuData whose genes are read if the source has none."""

    data: Any


@dataclass(frozen=True)
class Request:
    """What to read. Each field is named as its option of `run`, and `demultiplex` says what it may hold."""

    source: Any
    _: KW_ONLY
    tags: Any = None
    samples: Any = None
    pool: str | None = None
    default_pool: str | None = None  # the rows of `samples` that apply without `pool`, if it has pools
    cells: Any = None
    wells: str | None = None
    cutoffs: Any = None
    initial_calls: Any = None
    compare: Any = None
    genetics: Path | None = None
    variants: Path | None = None
    known_donors: Path | None = None
    rna: Any = None  # False leaves the genes unread

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Take the fields out of a function's arguments, so that no caller has to list them again."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    @property
    def path(self) -> Path | None:
        """That of the source, unless it is in memory."""
        return Path(self.source) if isinstance(self.source, str | os.PathLike) else None

    @cached_property
    def allele_cells(self) -> CellList | None:
        """The source's cells, if it is a folder of allele counts."""
        if not (self.path and self.path.is_dir()):
            return None
        from scdemultiplex.inputs.genetics import counted_cells

        return counted_cells(self.path)

    @property
    def has_genetics(self) -> bool:
        return bool(self.genetics or self.variants or self.known_donors or self.allele_cells)


@dataclass(frozen=True)
class TagCounts:
    """The hashtags, the cells and their counts. A pool that goes by its genetics alone has no hashtags."""

    guess: Guess
    names: list[str]  # distinct
    ids: list[str]
    barcodes: Strings
    rows: Indexes  # of the cells in the matrix, or -1
    counts: NDArray[np.int32]  # (cells, tags)
    remarks: Remarks
    expression: Expression | None = None  # the source's own genes, which are read in the same pass


class CellWells(NamedTuple):
    of_cells: NDArray[np.int32]
    wells: Wells
    remarks: Remarks


def load_pool(request: Request, workers: Workers = ONE_THREAD) -> Pool:
    """Read and check a pool, or raise `InputError`. Its genetics, and genes in another file, are not read."""
    sheet = read_sheet(request)
    tags = read_tags(request, sheet, workers)
    return name_samples(request, sheet, tags, read_wells(request, tags))


@concerning("--samples")
def read_sheet(request: Request) -> SampleSheet | None:
    """Step 1: this pool's rows of the samples table."""
    if request.samples is not None:
        return read_samples(request.samples, request.pool, request.default_pool)
    if request.pool:
        raise InputError(
            "--pool chooses rows by the pool column of --samples, which was not given. Give that table, "
            "or leave out --pool. To name the results, use --prefix."
        )
    return None


def read_tags(request: Request, sheet: SampleSheet | None, workers: Workers = ONE_THREAD) -> TagCounts:
    """Step 2: open the source, choose its hashtags and cells, and read their counts."""
    opened: Any = open_source(request.source, request.cells is not None, workers)
    if counted := request.allele_cells:  # allele counts stand in as a matrix of their cells and no features
        empty = Matrix(
            counted.name, "allele counts", feature_table([], []), counted.barcodes, lambda *_: iter(())
        )
        opened = nullcontext([empty])
    own_genes = request.rna is None or isinstance(request.rna, GenesBeside)
    with opened as arrays, closing(OwnGenes(arrays, own_genes)) as genes:
        guesses = _guesses(request, sheet, genes.matrices)
        matrix, remarks = guesses[0].matrix, Remarks()
        listed = matrix.called if request.cells is None else request.cells
        cells = None if listed is None else read_cells(listed, remarks, matrix)
        tags = first_with_counts(guesses, lambda guess: _read_guess(guess, cells, sheet, remarks))
        return replace(tags, expression=genes.expression(tags.barcodes, tags.ids))


@concerning("--tags")
def _guesses(request: Request, sheet: SampleSheet | None, arrays: list[Matrix]) -> list[Guess]:
    """The arrays that may hold the hashtags, best first. With genetics, the one guess may be "no tags"."""
    tags = request.tags
    if tags is not None:
        typed = tags.split(",") if isinstance(tags, str) else tags
        tags = [name for tag in typed if (name := str(tag).strip())]
        if not tags or (tags == ["none"] and not request.has_genetics):
            raise InputError("--tags names no tag. List the hashtags, or leave it out to have them found.")
    if tags == ["none"]:
        return [Guess(arrays[0], Basis.OPTION, [])]
    try:
        return guess_tags(arrays, tags, sheet.tag_names if sheet else [])
    except NoHashtagsError:
        if not request.has_genetics:
            raise
        return [Guess(arrays[0], Basis.NAMES, [])]


def _read_guess(
    guess: Guess, cells: CellList | None, sheet: SampleSheet | None, cell_remarks: Remarks
) -> TagCounts:
    """Read the guessed tags and their rivals. If the counts correct the guess, read the right tags again."""
    matrix, size = guess.matrix, len(guess.matrix.stored)
    if not size:
        raise InputError(f"{matrix.name} has no cells. Check that it is the right file.")
    check_limit(matrix.name, len(guess.tags), MAX_TAGS, "tags (if most are not hashtags, use --tags)")
    if not isinstance(matrix.stored, PackedBarcodes):
        check_barcodes(matrix.stored, matrix.name)

    def read(tags: list[int], rivals: list[int]) -> tuple[Indexes, Counts, Remarks]:
        remarks = Remarks([f"Read {matrix.name} ({matrix.format}): {size:,} barcodes."])
        remarks += matrix.remarks + cell_remarks
        if cells:
            return *counts_of_listed(matrix, tags, rivals, remarks, cells), remarks
        return *counts_of_all(matrix, tags, rivals, remarks), remarks

    rivals = by_counts.rivals_of(guess, len(cells.barcodes) if cells else size)
    tag_remarks = Remarks()
    rows, counts, remarks = read(guess.tags, rivals)
    confirmed = by_counts.confirmed_tags(guess, rivals, counts, tag_remarks) if guess.tags else []
    if confirmed != guess.tags:
        if not confirmed:
            raise NoHashtagsError(matrix)
        guess = replace(guess, tags=confirmed)
        rows, counts, remarks = read(confirmed, [])
    longest_combination = max(row.tags.count("+") for row in sheet.rows) + 1 if sheet else 1
    by_counts.check_not_proteins(guess, counts.tags, longest_combination, tag_remarks)
    by_counts.describe_choice(guess, tag_remarks)

    # Cell Ranger lets features share a name. Those go by their ids.
    features = matrix.features.iloc[guess.tags]
    names = features["name"].mask(features["name"].duplicated(keep=False), features["id"])
    if len(twice := names[names.duplicated()]):
        raise InputError(f"{matrix.name} has more than one tag named '{shorten(twice.iloc[0])}'. Rename one.")
    return TagCounts(
        guess,
        names.tolist(),
        features["id"].tolist(),
        (cells or matrix).barcodes,
        rows,
        np.asfortranarray(counts.tags),
        remarks + tag_remarks,
    )


def read_wells(request: Request, tags: TagCounts) -> CellWells:
    """Step 3: the well of each cell."""
    remarks = Remarks()
    of_cells, wells = find_wells(
        request.wells, tags.barcodes, tags.rows, tags.counts, tags.guess.matrix, remarks
    )
    return CellWells(of_cells, wells, remarks)


def name_samples(request: Request, sheet: SampleSheet | None, tags: TagCounts, cell_wells: CellWells) -> Pool:
    """Step 4: each tag's sample, and then the chosen cutoffs and other tools' calls."""
    matrix, wells, remarks = tags.guess.matrix, cell_wells.wells, tags.remarks + cell_wells.remarks
    described = {
        "matrix": matrix.name,
        "format": matrix.format,
        "barcodes": len(matrix.stored),
        "features": len(matrix.features),
        "wells": wells.numbers,
    }
    if sheet and sheet.pool:
        described["pool"] = sheet.pool
    if sheet and request.tags is not None:
        described["tags_given"] = True
    pool = Pool(
        source=display_name(request.path) if request.path else matrix.name,
        barcodes=tags.barcodes,
        tags=tuple(tags.names),
        counts=tags.counts,
        wells=cell_wells.of_cells,
        labels=build_labels(sheet, NameIndex(tags.names, tags.ids), wells, remarks),
        tag_ids=tuple(tags.ids),
        well_names=wells.names,
        sample_facts=sheet.facts if sheet else {},
        described=described,
        expression=tags.expression,
    )
    if request.cutoffs is not None:
        pool = replace(pool, cutoffs=read_cutoffs(request.cutoffs, pool, wells, remarks))
    pool = with_other_calls(pool, request.initial_calls, request.compare, request.path, remarks)
    return replace(pool, notes=tuple(remarks.notes), warnings=tuple(remarks.warnings))


@dataclass(frozen=True)
class Candidate:
    """A feature that a user may choose as a hashtag."""

    name: str
    id: str
    type: str  # Cell Ranger's feature type, or empty
    total: int  # over every barcode of the input


def list_features(source: Any, unfiltered: bool = False) -> list[Candidate]:
    """The features that could be hashtags, for a menu. Of one that several arrays have, the first counts."""
    candidates: dict[str, Candidate] = {}
    with open_source(source, unfiltered) as arrays:
        for matrix in arrays:
            features = matrix.features
            wanted = features.index.isin(possible_tags(matrix)) & (features["type"] != NOT_COUNTS).to_numpy()
            if matrix.annotations:  # most of AnnData's obs is not counts at all
                wanted &= vocabulary.each(vocabulary.is_hashtag, features["name"])
            if not wanted.any():
                continue
            totals = np.zeros(len(wanted))
            for block in matrix.entries(wanted):
                totals += np.bincount(block.feature, np.nan_to_num(block.count, posinf=0), len(totals))
            for row, identifier, name, kind, _ in features[wanted].itertuples():
                candidates.setdefault(identifier, Candidate(name, identifier, kind, int(totals[row])))
    return list(candidates.values())
