"""Read the summary that `run` stored, of this release or an earlier one, for `split` and `combine`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.records import check_whole
from scdemultiplex.core.result import SCHEMA_VERSION, Summary
from scdemultiplex.diagnosis import with_new_keys
from scdemultiplex.inputs.files import read_bytes

_NUMBER = (int, float, type(None))
_TEXT = (str, type(None))
# What is read of a summary: a type, a list of one shape, or the shapes of some keys.
_TAG_IN_WELL = {"well": int, "status": str, "positive_cells": int} | dict.fromkeys(
    ["signal", "background", "signal_over_background"], _NUMBER
)
_SHAPE = {
    "version": str,
    "input": dict,
    "parameters": {"method": str},
    "cells": int,
    "classes": {"singlets": int, "doublets": int, "negatives": int},
    "doublet_rate": {"called": _NUMBER, "with_same_sample": _NUMBER},
    "findings": [
        {"code": str, "severity": str, "samples": [str], "tags": [str], "message": str, "advice": str}
    ],
    "samples": [
        {"name": str, "cells": int, "tags": [str], "labels": [{"tags": str, "well": int}]}
        | {"declared": bool, "status": str, "donor": _TEXT, "sex": _TEXT, "metadata": dict}
        | dict.fromkeys(["purity", "same_sample_doublets", "expected_cells"], _NUMBER)
    ],
    "tags": [{"name": str, "id": str, "wells": [_TAG_IN_WELL]}],
    "wells": [dict],
}
_OPTIONAL = {
    "genetics": {"samples": [{"name": str, "mixed": bool}]},
    "rna": {"samples": [{"name": str, "sex": str}]},
}


def read_summary(path: Path) -> Summary | None:
    """A pool's summary with today's keys, though one of 0.1.0 has no verdict. None for that of a project."""
    check_whole(path)
    text = read_bytes(path)
    with reading_summary(path):
        stored = json.loads(text, parse_constant=int)  # which refuses NaN
        if stored["schema_version"] > SCHEMA_VERSION:
            raise InputError(
                f"{path} is in a newer format ({stored['schema_version']}) than this release reads "
                f"({SCHEMA_VERSION}). Upgrade scdemultiplex."
            )
        if "pools" in stored:
            return None
        summary = with_new_keys(stored)
        _check_shape(summary, _SHAPE | {key: shape for key, shape in _OPTIONAL.items() if key in summary})
    return summary


@contextmanager
def reading_summary(path: Path) -> Iterator[None]:
    """Report a key or a value that no release writes as bad input."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, ZeroDivisionError) as error:
        raise InputError(
            f"{path} is damaged, or is not the summary of a pool. Run that pool again, or leave it out."
        ) from error


def _check_shape(value: Any, shape: Any) -> None:
    if not isinstance(value, type(shape) if isinstance(shape, dict | list) else shape):
        raise TypeError(value)
    if isinstance(shape, dict):
        for key, inner in shape.items():
            _check_shape(value[key], inner)
    elif isinstance(shape, list):
        for item in value:
            _check_shape(item, shape[0])
