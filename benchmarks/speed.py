#!/usr/bin/env python3
"""Time scdemultiplex beside its peers and at scale, and print Markdown tables. See docs/speed.md.

Needs only Python on Linux or macOS: it installs the rest under .tools/benchmark. The three R peers are timed
if Rscript has Seurat and DropletUtils.
"""

import argparse
import sys
from pathlib import Path

from timing import counting, parts, rna
from timing.measure import machine, table
from timing.workspace import install_product

PARTS = parts.PARTS | {
    part.__name__: part for part in (rna.rna, rna.rna_cells, counting.counting, counting.counting_at_scale)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, metavar="DIR", help="real pools, each as DIR/NAME/counts.csv.gz")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="run only these parts")
    parser.add_argument(
        "--repeats", type=int, default=3, metavar="N", help="rounds of each part (default: 3)"
    )
    parser.add_argument("--prepare", action="store_true", help="only install the peers and make the inputs")
    options = parser.parse_args()
    real = sorted(options.data.resolve().glob("*/counts.csv.gz")) if options.data else []
    if options.data and not real:
        parser.error(f"{options.data} holds no NAME/counts.csv.gz")
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more")

    bench = parts.Bench(install_product(), real, options.repeats)
    if options.prepare:
        parts.prepare(bench)
        rna.prepare_rna(bench)
        counting.prepare_counting(bench)
        return
    print(f"{machine()}\n", flush=True)
    targets = [target for part in options.only for target in PARTS[part](bench)]
    if targets:
        table("Targets", ["Target", "Measured", "Limit", "Met"], [target.row() for target in targets])


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(str(error))
