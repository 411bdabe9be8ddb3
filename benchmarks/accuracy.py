#!/usr/bin/env python3
"""Score scdemultiplex on labelled pools, and print Markdown tables. See docs/accuracy.md.

Each pool is a folder with `counts.csv.gz` and `truth.csv.gz` (`barcode,truth`). It may hold other programs'
calls as `peers/NAME.csv.gz` (`barcode,call`), and `groups.csv` (`tag,group`) where the truth is coarser.
The part `genetics` takes pools that also hold the folders `cellsnp` and `vireo`.
"""

import argparse
import warnings
from pathlib import Path

from scoring import promises
from scoring.genetics import genetics
from scoring.labelled import read_pools
from scoring.parts import PARTS


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DIR", help="the folder of the pools")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*PARTS, "genetics"],
        default=["scores", "studies", "self_check"],
        help="(default: scores studies self_check)",
    )
    parser.add_argument("--seed", type=int, default=promises.SEED, help="of the random studies and accidents")
    options = parser.parse_args()
    promises.SEED = options.seed
    warnings.filterwarnings("ignore", "The verdict is fail")  # many of these pools fail on purpose
    if not (pools := read_pools(options.data)):
        parser.error(f"{options.data} holds no NAME/truth.csv.gz")
    for part in options.only:
        if part == "genetics":
            genetics(options.data)
        else:
            PARTS[part](pools)


if __name__ == "__main__":
    main()
