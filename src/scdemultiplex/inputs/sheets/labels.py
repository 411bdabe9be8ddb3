"""Give every tag in every well a sample: the sheet's, or one of its own name."""

import re
import unicodedata

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import CLASS_NAMES, Label
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.cells.wells import Wells
from scdemultiplex.inputs.name_matching import NameIndex
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.sheets.samples import POOLED, SampleSheet


def build_labels(
    sheet: SampleSheet | None, tags: NameIndex, wells: Wells, remarks: Remarks
) -> tuple[Label, ...]:
    """The declared labels in the sheet's order, then one for each tag that it leaves out."""
    several = len(wells.numbers) > 1
    meant = wells.meant_by((row.well for row in sheet.rows), sheet.name) if sheet else {}
    declared = (
        _declared(sheet, tags, {typed: some or wells.numbers for typed, some in meant.items()})
        if sheet
        else {}
    )
    labels = [Label(sample, columns, well, True) for (well, columns), sample in declared.items()]
    used = {(well, column) for well, columns in declared for column in columns}
    unlisted = [
        Label(f"{tag}_well{well}" if several else tag, (column,), well)
        for well in wells.numbers
        for column, tag in enumerate(tags.names)
        if (well, column) not in used
    ]
    if sheet:
        spanning = dict.fromkeys(row.sample for row in sheet.rows if several and not meant[row.well])
        _check_against_sheet(sheet, labels, unlisted, list(spanning), remarks)
    for label in labels + unlisted:
        _check_name(label, sheet)
    return tuple(labels + unlisted)


def _declared(
    sheet: SampleSheet, tags: NameIndex, wells: dict[str, list[int]]
) -> dict[tuple[int, tuple[int, ...]], str]:
    declared: dict[tuple[int, tuple[int, ...]], str] = {}
    for row in sheet.rows:
        for columns in _combinations(row.tags, tags, sheet.name):
            for well in wells[row.well]:
                owner = declared.setdefault((well, columns), row.sample)
                if owner != row.sample:
                    raise InputError(
                        f"{sheet.name} gives {'+'.join(shorten(tags.names[c]) for c in columns)} to both "
                        f"'{shorten(owner)}' and '{shorten(row.sample)}', so their cells cannot be told "
                        "apart. Give each sample its own tags, or its own well."
                    )
    return declared


def _combinations(typed: str, tags: NameIndex, where: str) -> list[tuple[int, ...]]:
    """`A|B+C` pools the cells that carry A with those that carry both B and C."""

    def pieces(value: str, separator: str) -> list[str]:
        parts = [part.strip() for part in re.split(separator, value) if part.strip()]
        is_one_tag = value in tags.names or (tags.matches(value) and not all(map(tags.matches, parts)))
        return [value] if is_one_tag or not parts else parts

    return [
        tuple(sorted({tags.find(tag, where) for tag in pieces(combination, r"\+")}))
        for combination in pieces(typed, POOLED.pattern)
    ]


def _check_against_sheet(
    sheet: SampleSheet, labels: list[Label], unlisted: list[Label], spanning: list[str], remarks: Remarks
) -> None:
    names = list(dict.fromkeys(label.sample for label in labels))
    if clashes := [label.sample for label in unlisted if label.sample in names]:
        raise InputError(
            f"{sheet.name} has a sample '{shorten(clashes[0])}', which is also the name of a hashtag "
            "that it does not list. Rename the sample, or give that hashtag a row."
        )
    of_pool = f" for the pool {shorten(sheet.pool)}" if sheet.pool else ""
    remarks.notes.append(f"Samples in {sheet.name}{of_pool}: {abridged_list(names)}.")
    if unlisted:
        rest = abridged_list(label.sample for label in unlisted)
        remarks.notes.append(f"Not in {sheet.name}, so each is a sample of its own: {rest}.")
    if spanning:
        remarks.warnings.append(
            f"{sheet.name} gives no well for {abridged_list(spanning)}, so each takes its tags' cells from every "
            "well. If the wells reuse tags for other donors, add a well column."
        )
    folded = pd.Index([unicodedata.normalize("NFC", name).casefold() for name in names]).duplicated(
        keep=False
    )
    if folded.any():
        alike = abridged_list(name for name, twin in zip(names, folded, strict=True) if twin)
        remarks.warnings.append(
            f"These samples differ only in case or in how accents are stored, and are kept apart: {alike}."
        )


def _check_name(label: Label, sheet: SampleSheet | None) -> None:
    way_out = f"Rename it in {sheet.name}." if sheet and label.declared else "Name its sample with --samples."
    if label.sample.casefold() in {name.casefold() for name in CLASS_NAMES.values()}:
        raise InputError(f"A sample cannot be named '{label.sample}', as that is a class of cells. {way_out}")
    if not label.sample or re.search(r"[\x00-\x1f\x7f]", label.sample):
        raise InputError(
            f"A sample's name, '{shorten(label.sample)}', is empty or has a line break or control character. "
            + way_out
        )
