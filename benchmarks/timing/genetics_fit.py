"""Print the CPU seconds of one fit, from a folder of allele counts in memory to its calls.

With a number of donors after the folder the fit is vireo's, so run it with vireo's own Python.
"""

import contextlib
import sys
import time
from collections.abc import Callable
from pathlib import Path


def ours(folder: Path) -> Callable[[], object]:
    import scdemultiplex.calling.genetics  # noqa: F401 (so that loading it is not timed)
    from scdemultiplex.calling import call_pool
    from scdemultiplex.core.settings import Settings
    from scdemultiplex.inputs import Request, load_pool
    from scdemultiplex.inputs.genetics import read_genetics

    pool = load_pool(Request(folder))
    genetics = read_genetics(folder, pool)
    return lambda: call_pool(pool, Settings(), genetics)


def vireos(folder: Path, donors: int) -> Callable[[], object]:
    from scipy.io import mmread
    from vireoSNP import vireo_wrap

    alt, both = (mmread(next(folder.glob(f"*.{name}.mtx*"))).tocsc() for name in ("AD", "DP"))
    return lambda: vireo_wrap(alt, both, n_donor=donors, n_init=50, random_seed=1, nproc=1)  # as its command


fit = vireos(Path(sys.argv[1]), int(sys.argv[2])) if sys.argv[2:] else ours(Path(sys.argv[1]))
start = time.process_time()
with contextlib.redirect_stdout(sys.stderr):
    fit()
print(time.process_time() - start)
