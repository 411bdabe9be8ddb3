"""Say which sample each cell of a hashtag-pooled single-cell run came from."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scdemultiplex import plots as plots
    from scdemultiplex.annotation import annotate
    from scdemultiplex.api import count_alleles, demultiplex
    from scdemultiplex.core.errors import InputError
    from scdemultiplex.core.result import Result
    from scdemultiplex.project import Project, combine

__version__ = "0.4.0"
__all__ = ["InputError", "Project", "Result", "annotate", "combine", "count_alleles", "demultiplex"]

# Loaded on first use, so that `scdemultiplex --help` does not wait for pandas.
_MODULE_OF = {
    "InputError": "core.errors",
    "Project": "project",
    "Result": "core.result",
    "annotate": "annotation",
    "combine": "project",
    "count_alleles": "api",
    "demultiplex": "api",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(f"{__name__}.plots")
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
