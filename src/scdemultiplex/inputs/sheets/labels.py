"""Give every tag in every well a sample: the sheet's, or one of its own name."""

import re
import unicodedata

import pandas as pd

from scdemultiplex.core.errors import InputError, concerning
from scdemultiplex.core.pool import CLASS_NAMES, Label
from scdemultiplex.core.wording import abridged_list, shorten
from scdemultiplex.inputs.cells.wells import Wells
from scdemultiplex.inputs.name_matching import NameIndex
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.sheets.samples import POOLED, SampleSheet


@concerning("--samples")
def build_labels(
    sheet: SampleSheet | None, tags: NameIndex, wells: Wells, remarks: Remarks
) -> tuple[Label, ...]:
    """The declared labels in the sheet's order, then one for each tag that it leaves out."""
    declared = declared_labels(sheet, tags, wells) if sheet else []
    used = {(label.well, column) for label in declared for column in label.tags}
    unlisted = [
        Label(f"{tag}_well{well}" if len(wells.numbers) > 1 else tag, (column,), well)
        for well in wells.numbers
        for column, tag in enumerate(tags.names)
        if (well, column) not in used
    ]
    for label in declared + unlisted:
        way_out = (
            f"Rename it in {sheet.name}." if sheet and label.declared else "Name its sample with --samples."
        )
        if label.sample.capitalize() in CLASS_NAMES.values():
            raise InputError(
                f"A sample cannot be named '{label.sample}', as that is a class of cells. {way_out}"
            )
        if not re.fullmatch(r"[^\x00-\x1f\x7f]+", label.sample):
            raise InputError(
                f"A sample's name, '{shorten(label.sample)}', is empty or has a line break or control "
                f"character. {way_out}"
            )
    if sheet:
        _check_sheet(sheet, [label.sample for label in unlisted], remarks)
        if sheet.tag_names and not tags.names:
            remarks.warnings.append(
                f"{sheet.name} gives the samples tags, but no tag was read, so only the genetics tell them "
                "apart."
            )
        spanning = dict.fromkeys(row.sample for row in sheet.rows if not row.well)
        if spanning and tags.names and len(wells.numbers) > 1:
            remarks.warnings.append(
                f"{sheet.name} gives no well for {abridged_list(spanning)}, so each takes its tags' cells "
                "from every well. If the wells reuse tags for other donors, add a well column."
            )
    return tuple(declared + unlisted)


def declared_labels(sheet: SampleSheet, tags: NameIndex, wells: Wells) -> list[Label]:
    """The sheet's own labels. In a pool without tags, a sample has an empty one in each of its wells."""
    if tags.names and not sheet.tag_names:
        raise InputError(
            f"{sheet.name} gives no sample a tag. Add them in a column tags, or hashtag_ids in a cellranger "
            "multi config: on-chip lanes and Flex barcodes are only wells here. To go by --genetics alone, "
            "give --tags none."
        )
    wells_of = wells.resolve((row.well for row in sheet.rows), sheet.name)
    labels = dict.fromkeys(
        Label(row.sample, columns, well, declared=True)
        for row in sheet.rows
        for columns in (_combinations(row.tags, tags, sheet.name) if tags.names else [()])
        for well in wells_of[row.well] or wells.numbers
    )
    owners: dict[object, str] = {}
    for label in labels:
        owner = owners.setdefault((label.well, label.tags), label.sample)
        if label.tags and owner != label.sample:
            raise InputError(
                f"{sheet.name} gives {'+'.join(shorten(tags.names[column]) for column in label.tags)} to "
                f"both '{shorten(owner)}' and '{shorten(label.sample)}', so their cells cannot be told "
                "apart. Give each sample its own tags, or its own well."
            )
    return list(labels)


def _combinations(typed: str, tags: NameIndex, where: str) -> list[tuple[int, ...]]:
    """`A|B+C` pools the cells that carry A with those that carry both B and C."""

    def split(value: str, separator: str) -> list[str]:
        """A tag's own name may hold the separator."""
        parts = list(filter(None, map(str.strip, re.split(separator, value))))
        is_one_tag = value in tags.names or (tags.matches(value) and not all(map(tags.matches, parts)))
        return [value] if is_one_tag or not parts else parts

    return [
        tuple(sorted({tags.find(tag, where) for tag in split(combination, r"\+")}))
        for combination in split(typed, POOLED.pattern)
    ]


def _check_sheet(sheet: SampleSheet, unlisted: list[str], remarks: Remarks) -> None:
    """Say which samples there are, and point out names that could be taken for one another."""
    if clashes := [name for name in unlisted if name in sheet.facts]:
        raise InputError(
            f"{sheet.name} has a sample '{shorten(clashes[0])}', which is also the name of a hashtag "
            "that it does not list. Rename the sample, or give that hashtag a row."
        )
    of_pool = f" for the pool {shorten(sheet.pool)}" if sheet.pool else ""
    remarks.notes.append(f"Samples in {sheet.name}{of_pool}: {abridged_list(sheet.facts)}.")
    if unlisted:
        remarks.notes.append(
            f"Not in {sheet.name}, so each is a sample of its own: {abridged_list(unlisted)}."
        )
    folded = pd.Series({name: unicodedata.normalize("NFC", name).casefold() for name in sheet.facts})
    if alike := abridged_list(folded.index[folded.duplicated(keep=False)]):
        remarks.warnings.append(
            f"These samples differ only in case or in how accents are stored, and are kept apart: {alike}."
        )
