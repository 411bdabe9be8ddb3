"""The least that counting with pysam can take: get every read, and do nothing with it."""

import sys

import pysam

with pysam.AlignmentFile(sys.argv[1]) as bam:
    for _ in bam:
        pass
