"""Read the genes of a pool's cells."""

from typing import Any

from scdemultiplex.core.pool import Pool
from scdemultiplex.core.rna import Expression


def read_rna(source: Any, rna: Any, pool: Pool) -> Expression | None:
    """The genes in `rna` or, if that is None, in the `source` of the pool. None if that holds none."""
    return None
