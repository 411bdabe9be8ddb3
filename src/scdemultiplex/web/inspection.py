"""Take a pool's files through the steps of the command, to show what is in them and what is wrong.

The steps are those of `inputs.load_pool`. Each error names its option, and is shown at that option's control.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import BaseModel, Field

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.settings import Method, Settings
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.inputs import Candidate, Request, list_features
from scdemultiplex.inputs.cells.wells import well_choices
from scdemultiplex.inputs.limits import MAX_COUNT
from scdemultiplex.inputs.load import name_samples, read_sheet, read_tags, read_wells
from scdemultiplex.inputs.sheets.samples import SampleSheet
from scdemultiplex.outputs.bundle import Outputs
from scdemultiplex.request import genes_of, genetics_of
from scdemultiplex.web.terms import TERMS
from scdemultiplex.web.uploads import NO_BAM, Upload, missing_parts

VIREO_ALONE = (
    "Add the prob_singlet.tsv.gz that vireo wrote beside donor_ids.tsv, or choose their folder. Without it "
    "only each cell's best donor is known, and some calls will differ from those made with the folder."
)
MOST_TYPED_ROWS = 5000  # a browser crawls with more rows of fields than this

Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]


class Choices(BaseModel, frozen=True):
    """What a user ticks and types on the page."""

    method: Method = Settings.method
    min_probability: float = Settings.min_probability  # the joint method alone uses it
    use_rna: bool = True
    name: str = Outputs.prefix
    pool: str = ""  # of a samples table that has several
    wells: str = ""  # as --wells takes it
    tags: list[str] | None = None  # the ticked features, or None while the user leaves them as detected
    # The table of features, by well and tag id.
    samples: dict[int, dict[str, str]] = {}
    sexes: dict[int, dict[str, str]] = {}
    donors: dict[int, dict[str, str]] = {}
    cutoffs: dict[int, dict[str, Count]] = {}


@dataclass
class Inspection:
    """What the page shows of a pool before it is run. Each step that succeeds fills in more."""

    request: Request  # what was checked, without what was typed
    checked_choices: object = None  # those of the choices on which all this depends; None before any check
    pools: Sequence[str] = ()  # of a samples table that has several
    features: list[Candidate] = field(default_factory=list)  # that could be hashtags
    tags: dict[str, str] = field(default_factory=dict)  # the hashtags' names, by their ids
    wells: dict[int, int] = field(default_factory=dict)  # the number of cells, by well
    well_names: Mapping[int, str] = field(default_factory=dict)
    well_answers: Sequence[str] = ()  # the values of --wells that this input suggests
    # The samples' names, by tag id and well. One that has no name goes by its tag's.
    samples: dict[tuple[str, int], list[str]] = field(default_factory=dict)
    # Both by the id of the control that they are shown at.
    problems: dict[str, InputError] = field(default_factory=dict)
    cautions: list[tuple[str, str]] = field(default_factory=list)
    missing_parts: Sequence[str] = ()  # of a matrix whose three files come one by one

    @property
    def rows(self) -> list[Candidate | dict[str, str]]:
        """The table's features: the likely ones, then any other that the user or the sheet has named."""
        ids = {feature.id for feature in self.features}
        others = [{"id": id, "name": name} for id, name in self.tags.items() if id not in ids]
        return [*self.features, *others]

    @property
    def typable(self) -> bool:
        """Whether the table can have fields for every feature in every well."""
        return len(self.rows) * len(self.wells) <= MOST_TYPED_ROWS

    @contextmanager
    def noting_problem(self) -> Iterator[None]:
        """End a step at its error, and keep that for its control. An error with no option is the counts'."""
        try:
            yield
        except InputError as error:
            control = TERMS[error.option].control if error.option else "counts"
            self.problems.setdefault(control, error.with_traceback(None))  # a traceback holds the counts


def inspect(upload: Upload, choices: Choices, earlier: Inspection) -> Inspection:
    """Check the files with these choices. `earlier` is of the same files, and spares reading them again."""
    ticked = choices.tags and set(choices.tags)  # their order does not matter, but None is not an empty list
    checked_choices = ticked, choices.wells, choices.pool, choices.use_rna
    if earlier.checked_choices == checked_choices:
        return earlier
    progress.advance("Checking the files", 0)
    paths: dict[str, Any] = {role: upload.argument(role) for role in upload.chosen}
    if not choices.use_rna:
        paths["rna"] = False
    request = Request(paths.pop("counts", None), tags=choices.tags, wells=choices.wells or None, **paths)
    # Until the tags are read, they are the ticked ones, so that a wrong one can be unticked.
    inspection = Inspection(request, checked_choices, tags={tag: tag for tag in choices.tags or ()})
    _check_names(inspection, upload)
    if inspection.problems:
        return inspection
    sheet = None
    with inspection.noting_problem():  # the counts are still shown if the samples table is wrong
        sheet = _read_sheet(inspection, choices.pool)
    if request.source:
        with inspection.noting_problem():
            if not request.allele_cells:
                inspection.features = earlier.features or list_features(request.source, bool(request.cells))
            _read_pool(inspection, sheet)
    if "counts" in inspection.problems and (parts := missing_parts(upload.chosen["counts"])):
        inspection.missing_parts = parts
        inspection.problems["counts"] = InputError(
            f"A matrix has three files. Add its {join_with_and(parts)}."
        )
    return inspection


def _check_names(inspection: Inspection, upload: Upload) -> None:
    """What is wrong with the set of files itself. The command never meets this, as it has their folders."""
    for role, file in upload.missing():
        message = f"'{file.path}' is needed, and is not here. Choose it, or its folder, again."
        inspection.problems[role] = InputError(message)
    genetics = " ".join(file.path.lower() for file in upload.needed.get("genetics", ()))
    if "donor_ids.tsv" in genetics and "prob_singlet.tsv" not in genetics:
        inspection.cautions.append(("genetics", VIREO_ALONE))
    if not genetics and any(file.is_bam for file in upload.chosen.get("counts", ())):
        inspection.cautions.append(("counts", NO_BAM))


def _read_sheet(inspection: Inspection, pool: str) -> SampleSheet | None:
    """A table of several pools asks which to use. Its question has the pools' names, for the menu."""
    try:
        return read_sheet(inspection.request)
    except InputError as error:
        inspection.pools = error.choices
        if pool not in error.choices:
            raise
    inspection.request = replace(inspection.request, pool=pool)
    return read_sheet(inspection.request)


def _read_pool(inspection: Inspection, sheet: SampleSheet | None) -> None:
    """The steps after the sheet, up to the first that fails. The input's own genes are left to the run."""
    request = inspection.request
    if request.tags == []:
        if not request.has_genetics:
            raise InputError("No feature is ticked. Mark the hashtags with --tags.", "--tags")
        request = inspection.request = replace(request, tags=["none"])
    tags = read_tags(replace(request, rna=False), sheet)
    inspection.tags = dict(zip(tags.ids, tags.names, strict=True))
    inspection.well_answers = well_choices(tags.guess.matrix)

    cell_wells = read_wells(request, tags)
    inspection.wells = dict(sorted(Counter(cell_wells.of_cells.tolist()).items()))
    inspection.well_names = cell_wells.wells.names

    pool = name_samples(request, sheet, tags, cell_wells)
    for label in pool.labels:
        for tag in label.tags:
            inspection.samples.setdefault((pool.tag_ids[tag], label.well), []).append(label.sample)
    inspection.cautions += [("hashtags", warning) for warning in pool.warnings]
    with inspection.noting_problem():  # so that the genetics are checked too
        genes_of(request, pool)
    genetics_of(request, pool)
