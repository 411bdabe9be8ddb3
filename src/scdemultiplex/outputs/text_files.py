"""Write text so that a file has the same bytes on every system: UTF-8, with a line feed after each line."""

import json
from collections.abc import Iterable
from pathlib import Path


def write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_text(path, "\n".join([*lines, ""]))


def write_json(path: Path, content: object) -> None:
    """NaN is refused, since it is no JSON, and R and JavaScript could not read the file."""
    write_lines(path, [json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)])
