"""Print the CPU seconds from a pool's counts in memory to its result. It runs on release 0.2.0 too."""

import sys
import time
from pathlib import Path

from scdemultiplex.calling import call_pool
from scdemultiplex.core.settings import Settings
from scdemultiplex.inputs import Request, load_pool
from scdemultiplex.inputs.genetics import read_genetics

folder = Path(sys.argv[1])
pool = load_pool(Request(folder / "counts.csv.gz"))
genetics = read_genetics(folder / "cellsnp", pool)
start = time.process_time()
call_pool(pool, Settings(), genetics)
print(time.process_time() - start)
