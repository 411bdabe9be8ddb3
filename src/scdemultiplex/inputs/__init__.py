"""Read what users bring. Each format gives a `Matrix`, and `load_pool` makes a `Pool` of it.

It goes through the folders in this order:

formats   Open the input. Its counts stay in the file, as a stream.
tags      Guess the hashtags by their types and names, and check the guess by their counts.
cells     Choose the barcodes to call, read their counts, and find their wells.
sheets    Name each tag's sample, and read any cutoffs and other tools' calls.

`genetics` and `rna` read the other evidence on the cells. Two rules serve all of them, and the other commands
too: `read_table` reads every side table, and `find_cells` matches the barcodes of any two files.
"""

from scdemultiplex.inputs.cells.matching import find_cells, match_cells
from scdemultiplex.inputs.formats.detect import files_read, open_matrix
from scdemultiplex.inputs.formats.mtx import matrix_part
from scdemultiplex.inputs.load import Candidate, Request, list_features, load_pool
from scdemultiplex.inputs.matrix import Block, Matrix
from scdemultiplex.inputs.tables.table import read_table

__all__ = [
    "Block",
    "Candidate",
    "Matrix",
    "Request",
    "files_read",
    "find_cells",
    "list_features",
    "load_pool",
    "match_cells",
    "matrix_part",
    "open_matrix",
    "read_table",
]
