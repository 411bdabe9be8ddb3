"""Read what users bring. Each format gives a `Matrix`, and `load_pool` makes a `Pool` of it.

It goes through the folders in this order:

formats   Open the input. Its counts stay in the file, as a stream.
tags      Shortlist the hashtags by their types and names, and confirm them by their counts.
cells     Choose the barcodes to call, read their counts, and find their wells.
sheets    Name each tag's sample, and read any cutoffs and initial calls.

`tables` parses delimited text for all of them. `genetics` and `rna` read the other evidence on the cells.
"""

from scdemultiplex.inputs.barcodes import match_barcodes
from scdemultiplex.inputs.candidates import Candidate, list_features
from scdemultiplex.inputs.formats.detect import files_read, open_matrix
from scdemultiplex.inputs.formats.mtx import matrix_part
from scdemultiplex.inputs.load import load_pool
from scdemultiplex.inputs.matrix import Block, Matrix
from scdemultiplex.inputs.sheets.samples import sheet_pools
from scdemultiplex.inputs.tables.side_tables import barcode_column, find_column, read_table

__all__ = [
    "Block",
    "Candidate",
    "Matrix",
    "barcode_column",
    "files_read",
    "find_column",
    "list_features",
    "load_pool",
    "match_barcodes",
    "matrix_part",
    "open_matrix",
    "read_table",
    "sheet_pools",
]
