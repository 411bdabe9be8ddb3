"""Combine the stored results of a project's pools. Nothing is fitted again.

`combine` finds the results (`find_results`), compares them (`mislabelling`), builds one summary from them
(`overview`), and shows that as tables (`summary`) and as a page (`page`).
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import warn_of_failure
from scdemultiplex.core.records import digests
from scdemultiplex.outputs.staging import staged
from scdemultiplex.outputs.text_files import write_json, write_text
from scdemultiplex.project.find_results import find_pools
from scdemultiplex.project.mislabelling import find_mislabelling
from scdemultiplex.project.overview import summarise_project
from scdemultiplex.project.page import render_page
from scdemultiplex.project.stored_pool import StoredPool
from scdemultiplex.project.summary import (
    ProjectSummary,
    pools_table,
    samples_table,
    tags_table,
    with_pools,
    write_table,
)

PAGE = "project.report.html"

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Project:
    """The pools of a project, side by side.

    Attributes
    ----------
    summary
        What `project.summary.json` holds, such as `verdict`, `findings` and `sample_totals`.
    pools, samples, tags
        The tables `project.pools.csv`, `project.samples.csv` and `project.tags.csv`.
    """

    summary: ProjectSummary
    pools: pd.DataFrame
    samples: pd.DataFrame
    tags: pd.DataFrame


def combine(
    results: PathLike | Iterable[PathLike] = (),
    outdir: PathLike | None = None,
    *,
    pools: PathLike | None = None,
    h5ad: Literal["project", "samples"] | None = None,
) -> Project:
    """Compare the results of several pools, and look for mislabelled samples.

    Parameters
    ----------
    results
        Folders that `scdemultiplex run` wrote to, folders of such folders, or `NAME.summary.json` files.
    outdir
        Where the page, the tables and the summary go. Without it, nothing is written, and the paths of
        reports and lists start at the working folder.
    pools
        A table of the pools that the project should have: `pool`, and optionally `stained_pool`, `rna`,
        `result` and `published`. The samples table of a project will do.
    h5ad
        Also write the singlets' counts: `"project"` as one file, `"samples"` as one for each sample.

    Raises
    ------
    InputError
        If a place holds no result, two results have one name, or one is damaged or in a newer format.

    Warns
    -----
    UserWarning
        If the verdict is `fail`.
    """
    given = [Path(results)] if isinstance(results, str | os.PathLike) else list(map(Path, results))
    if not given and pools is None:
        raise InputError("There is nothing to combine. Give the folders of the results, or --pools.")
    if h5ad not in (None, "project", "samples"):
        raise InputError(f"--h5ad must be 'project' or 'samples', not {h5ad!r}.")
    project = combine_results(given, outdir, None if pools is None else Path(pools), h5ad)
    warn_of_failure(map(with_pools, project.summary["findings"]))
    return project


def combine_results(
    results: Sequence[Path], outdir: PathLike | None, sheet: Path | None, h5ad: str | None
) -> Project:
    """The work of `combine` without its warning, for the command, which prints the findings itself."""
    if h5ad and outdir is None:
        raise InputError("--h5ad needs an --outdir to write to.")
    by_name = find_pools(results, sheet, Path(outdir or ""))
    stored = [pool for pool in by_name.values() if pool]
    findings, checks = find_mislabelling(stored)
    singlets = None
    if h5ad and stored:
        from scdemultiplex.project.singlets import Singlets

        singlets = Singlets(stored, by_sample=h5ad == "samples")
        findings += singlets.findings
    summary = summarise_project(by_name, findings, checks, singlets.files if singlets else [])
    project = Project(summary, pools_table(summary), samples_table(summary), tags_table(summary))
    if outdir is not None:
        with _staged(Path(outdir), stored) as folder:
            if singlets:
                singlets.write(folder, summary)
            _write(project, folder)
    return project


def _staged(outdir: Path, pools: list[StoredPool]) -> AbstractContextManager[Path]:
    """A folder whose files move into `outdir` only if all of them are written.

    It records which results in `outdir` they were made from. A later run that replaces one of those results
    then removes the project's files, which would be out of date.
    """
    beside = [pool.path for pool in pools if pool.path.parent.resolve() == outdir.resolve()]
    return staged(outdir, "project.combine", digests(beside))


def _write(project: Project, folder: Path) -> None:
    for name, table in (("pools", project.pools), ("samples", project.samples), ("tags", project.tags)):
        write_table(table, folder / f"project.{name}.csv")
    write_json(folder / "project.summary.json", project.summary)
    write_text(folder / PAGE, render_page(project.summary))
