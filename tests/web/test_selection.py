"""Files that arrive one at a time."""

import pytest

from scdemultiplex.web.selection import ChosenFile, add_files, needed

CELLSNP = ["cellSNP.tag.DP.mtx", "cellSNP.samples.tsv", "cellSNP.tag.AD.mtx"]
MATRIX = ["barcodes.tsv.gz", "matrix.mtx.gz", "features.tsv.gz"]


@pytest.mark.parametrize(
    ("role", "arrivals", "read"),
    [
        ("counts", ["pool.h5", *MATRIX], MATRIX),
        ("counts", [*MATRIX, "genes.tsv"], ["genes.tsv"]),
        ("counts", [*MATRIX, MATRIX[1]], [MATRIX[1]]),
        ("counts", [*MATRIX, "pool.h5"], ["pool.h5"]),
        ("samples", ["features.tsv", "barcodes.tsv"], ["barcodes.tsv"]),
        ("genetics", ["donor_ids.tsv", *CELLSNP], CELLSNP),
        ("genetics", [*CELLSNP, "donor_ids.tsv"], ["donor_ids.tsv"]),
        ("genetics", ["prob_singlet.tsv.gz", "donor_ids.tsv"], ["prob_singlet.tsv.gz", "donor_ids.tsv"]),
        ("genetics", ["donor_ids.tsv", "prob_singlet.tsv.gz", "donor_ids.tsv"], ["donor_ids.tsv"]),
        ("genetics", ["donor_ids.tsv", "prob_singlet.tsv.gz", "donor_ids.tsv.gz"], ["donor_ids.tsv.gz"]),
        ("genetics", ["donor_ids.tsv", "prob_singlet.tsv.gz", "B_donor_ids.tsv"], ["B_donor_ids.tsv"]),
        ("genetics", [*CELLSNP, CELLSNP[2]], [CELLSNP[2]]),
        ("genetics", ["clusters.tsv", "ref.mtx", "alt.mtx"], ["clusters.tsv", "ref.mtx", "alt.mtx"]),
        ("genetics", ["donors.csv", "better.csv"], ["better.csv"]),
    ],
)
def test_parts_add_up_and_anything_else_replaces(role, arrivals, read):
    held = []
    for path in arrivals:
        held = add_files(role, held, [ChosenFile(path=path, size=1)])
    assert sorted(file.path for file in needed(role, held, False)) == sorted(read)
