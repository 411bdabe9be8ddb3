"""The joint model's constants, and a way to change one for a while."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from unittest.mock import patch

import scdemultiplex.models.joint

# These set the speed or guard the arithmetic, or belong to another stage, or to a finding, or are codes.
NOT_OF_THE_MODEL = {
    *("BLOCK_CELLS", "MOST_PAIRS", "NEWTON_STEPS", "CHANCE", "RESCUE_COST"),
    *("DOUBLETS_PER_CELL", "FEW_DOUBLETS", "NEGATIVE", "DOUBLET"),
}


def _modules() -> list[ModuleType]:
    homes = (
        scdemultiplex.models.joint.__name__,
        "scdemultiplex.models.evidence",
        "scdemultiplex.models.decision",
    )
    return [module for name, module in sys.modules.items() if name.startswith(homes)]


def constants() -> list[str]:
    found = {
        name for module in _modules() for name, value in vars(module).items() if type(value) in (int, float)
    }
    return sorted(found - NOT_OF_THE_MODEL)


@contextmanager
def scaled(name: str, factor: float) -> Iterator[None]:
    with ExitStack() as stack:
        for module in _modules():
            if (value := vars(module).get(name)) is not None:
                new = 1 + (value - 1) * factor if name == "BIN_RATIO" else type(value)(value * factor)
                stack.enter_context(patch.object(module, name, new))
        yield
