"""`scdemultiplex sheet`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

from scdemultiplex.cli.console import warn


def sheet(
    path: Annotated[Path, Argument(metavar="SHEET", help="The pipeline's --input, with pool and counts.")],
) -> None:
    """Check a project's sheet, and print its pools as JSON. This is the pipeline's first task."""
    from scdemultiplex.inputs.sheets.pool_sheet import read_pool_sheet

    pools = read_pool_sheet(path)
    for warning in pools.warnings:
        warn(warning)
    print(json.dumps(asdict(pools), indent=2))
