"""Read a pool's files as a run would, to show what is in them and what is wrong with them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import Pool
from scdemultiplex.core.wording import join_with_and
from scdemultiplex.inputs import Candidate, list_features, load_pool, sheet_pools
from scdemultiplex.inputs.cells.cell_list import read_cells
from scdemultiplex.inputs.cells.empty_droplets import look_empty
from scdemultiplex.inputs.genetics import read_genetics
from scdemultiplex.inputs.limits import MAX_TAGS
from scdemultiplex.inputs.remarks import Remarks
from scdemultiplex.inputs.rna import read_genes
from scdemultiplex.web.choices import Choices
from scdemultiplex.web.selection import NO_BAM, Role, folder_of, missing_parts
from scdemultiplex.web.terms import TABLE_WORDS, TERMS, Wording
from scdemultiplex.web.uploads import Upload

MOST_EMPTY = 0.5  # past this share, a matrix that has no folder's name to go by may be the raw one
SIDE_FILES: tuple[Role, ...] = ("initial_calls", "samples", "cells")  # each is read with those after it
VIREO_ALONE = (
    "Add the prob_singlet.tsv.gz that vireo wrote beside donor_ids.tsv, or choose their folder. Without it "
    "only each cell's best donor is known, and some calls will differ from those made with the folder."
)


@dataclass(frozen=True)
class FoundWell:
    number: int
    name: str | None
    cells: int


@dataclass
class Inspection:
    """What the page shows of a pool before it is run."""

    features: list[Candidate] = field(default_factory=list)
    wells: list[FoundWell] = field(default_factory=list)  # none if the counts could not be read
    pools: list[str] = field(default_factory=list)  # of the samples table
    pool_name: str | None = None
    samples: dict[tuple[str, int], list[str]] = field(default_factory=dict)  # by tag id and well
    problems: dict[str, str] = field(default_factory=dict)  # by the id of the control that mends each
    cautions: list[tuple[str, str]] = field(default_factory=list)  # each after the id of its control
    unclear: bool = False  # the hashtags could not be told, so every feature was read
    obstacle: str = ""  # a problem that a run would not notice by itself
    incomplete: bool = False  # the counts are some of a matrix's three files

    @property
    def shown_wells(self) -> list[FoundWell]:
        """Names can be typed before the cells are known."""
        return self.wells or [FoundWell(1, None, 0)]

    def forbid_run(self, control: str, problem: str) -> None:
        self.problems[control] = self.obstacle = problem


def inspect(upload: Upload, choices: Choices) -> Inspection:
    """Of the choices, only the pool and the unlisted hashtags change what is found."""
    progress.advance("Checking the files", 0)
    found = Inspection()
    for role, file in upload.missing():
        found.forbid_run(role, f"'{file.path}' is needed, and is not here. Choose it, or its folder, again.")
    whole = {
        role: path for role in upload.chosen if role not in found.problems and (path := upload.argument(role))
    }
    _read_alone(found, whole, "cells", lambda path: read_cells(path, Remarks()))
    _read_alone(found, whole, "samples", lambda path: found.pools.extend(sheet_pools(path)))
    if len(found.pools) == 1 or choices.pool_name in found.pools:
        found.pool_name = choices.pool_name if len(found.pools) > 1 else found.pools[0]
    if found.pools and not found.pool_name:
        found.forbid_run("pool-name", "The samples table has several pools. Choose this one in --pool.")
        del whole["samples"]
    unlisted = [name.strip() for name in choices.unlisted.split(",") if name.strip()]
    if "counts" in whole and (pool := _read_together(found, whole, unlisted)):
        _describe(found, pool)
        _read_alone(found, whole, "rna", lambda path: read_genes(path, pool))
        _read_alone(found, whole, "genetics", lambda path: read_genetics(path, pool))
        if "cells" not in upload.chosen:
            _ask_for_cells(found, upload, pool)
    if "counts" in found.problems and (parts := missing_parts(upload.chosen["counts"])):
        found.incomplete = True
        found.forbid_run("counts", f"A matrix has three files. Add its {join_with_and(parts)}.")
    genetics = " ".join(file.path.lower() for file in upload.needed.get("genetics", ()))
    if "donor_ids.tsv" in genetics and "prob_singlet.tsv" not in genetics:
        found.cautions.append(("genetics", VIREO_ALONE))
    if not genetics and any(file.is_bam for file in upload.chosen.get("counts", ())):
        found.cautions.append(("counts", NO_BAM))
    return found


def _read_alone(
    found: Inspection, whole: dict[Role, Path], role: Role, read: Callable[[Path], object]
) -> None:
    """Set a faulty file aside, so that the others are still checked."""
    try:
        if role in whole:
            read(whole[role])
    except InputError as error:
        found.problems[role] = str(error)
        del whole[role]


def _read_together(found: Inspection, whole: dict[Role, Path], unlisted: list[str]) -> Pool | None:
    """The pool with all its side files or, if that fails, with its cells alone."""

    def load(tags: list[str] | None, *without: Role) -> Pool | str:
        given = {role: path for role, path in whole.items() if role not in without}
        try:
            return load_pool(
                given["counts"],
                tags=tags,
                samples=given.get("samples"),
                pool_name=found.pool_name if "samples" in given else None,
                cells=given.get("cells"),
                initial_calls=given.get("initial_calls"),
            )
        except InputError as error:
            return str(error)

    def control(error: str) -> str:
        """Files may share a name, so a side file is at fault only if the error goes with it."""
        for role in SIDE_FILES:
            if role in whole and whole[role].name in error and error not in (unread, load(tags, role)):
                return role
        terms = [term[0] for term in Wording(TABLE_WORDS).terms_in(error)]
        if unlisted and "--tags" in terms:
            return "hashtags"
        return TERMS[terms[0]].control if terms and terms[0] in ("--tags", "--cells") else "counts"

    unread = ""
    try:
        found.features = list_features(whole["counts"], unfiltered="cells" in whole)
    except InputError as error:
        unread = str(error)
    ticked = [feature.id for feature in found.features if feature.chosen]
    every = [feature.id for feature in found.features[:MAX_TAGS]]
    pool = load(tags := ticked + unlisted if unlisted else None)
    if isinstance(pool, str) and every and not unlisted and control(pool) == "hashtags":
        found.unclear = True
        found.cautions.append(("hashtags", pool))
        pool = load(tags := every)
    if isinstance(pool, str):
        found.problems.setdefault(control(pool), pool)
        if unlisted:  # they are not among the features, so a run would go on without them
            found.obstacle = pool
        pool = load(ticked or every, "samples", "initial_calls") if every else pool
    elif not found.unclear:
        found.cautions += [("hashtags", warning) for warning in pool.warnings]
        _tick(found, pool)
    return None if isinstance(pool, str) else pool


def _tick(found: Inspection, pool: Pool) -> None:
    """A samples table, or the user, has a say in which features are hashtags."""
    known = {feature.id for feature in found.features}
    found.features = [replace(feature, chosen=feature.id in pool.tag_ids) for feature in found.features]
    for name, tag_id, total in zip(pool.tags, pool.tag_ids, pool.counts.sum(axis=0).tolist(), strict=True):
        if tag_id not in known:
            found.features.append(Candidate(name, tag_id, "", total, True))


def _describe(found: Inspection, pool: Pool) -> None:
    numbers, sizes = np.unique(pool.wells, return_counts=True)
    found.wells = [
        FoundWell(number, pool.well_names.get(number), cells)
        for number, cells in zip(numbers.tolist(), sizes.tolist(), strict=True)
    ]
    for label in pool.labels:
        for tag in label.tags if label.declared else ():
            found.samples.setdefault((pool.tag_ids[tag], label.well), []).append(label.sample)


def _ask_for_cells(found: Inspection, upload: Upload, pool: Pool) -> None:
    """The command knows a raw matrix by its folder's name, which a browser keeps from loose files."""
    files = upload.chosen["counts"]
    if folder_of(files) or len(files) == 1 or found.unclear or any("filtered" in file.path for file in files):
        return
    share = look_empty(pool.counts.sum(axis=1, dtype=float)).mean()
    if share > MOST_EMPTY:
        found.forbid_run(
            "cells",
            f"{share:.0%} of the {len(pool.barcodes):,} barcodes have next to no tags, so this may be "
            "the raw matrix, which holds empty droplets. List the cells with --cells: the filtered matrix's "
            "barcodes will do. If this is the filtered matrix, choose its folder, not its files.",
        )
