"""A run as one zip file."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from scdemultiplex import __version__
from scdemultiplex.web.runs import Run

PACKED = (".gz", ".h5", ".h5ad", ".h5mu")


def write_zip(run: Run, path: Path) -> None:
    """The results, the inputs, the tables of choices, and the command that gives the results again."""
    members = {file.relative_to(run.folder): file for file in sorted(run.folder.rglob("*")) if file.is_file()}
    members |= {file.path: run.upload.folder / file.path for file in run.upload.files}
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(
            "command.sh",
            f"# Run this here, with scdemultiplex {__version__}: again/ gets the same bytes as results/.\n"
            f"{run.command}\n",
        )
        for name, file in members.items():
            archive.write(file, name, ZIP_STORED if file.suffix in PACKED else ZIP_DEFLATED)
