"""Which of the chosen files are kept, and sent."""

import pytest

from scdemultiplex.inputs import files_read
from scdemultiplex.web.uploads import ChosenFile, add_files, needed

CELLSNP = ["cellSNP.tag.DP.mtx", "cellSNP.samples.tsv", "cellSNP.tag.AD.mtx"]
VIREO = ["donor_ids.tsv", "prob_singlet.tsv.gz"]
MATRIX = ["barcodes.tsv.gz", "matrix.mtx.gz", "features.tsv.gz"]


@pytest.mark.parametrize(
    ("role", "arrivals", "read"),
    [
        ("counts", ["pool.h5", *MATRIX], MATRIX),
        ("counts", [*MATRIX, "genes.tsv"], [*MATRIX[:2], "genes.tsv"]),
        ("counts", [*MATRIX, MATRIX[1]], MATRIX),
        ("counts", [*MATRIX, "pool.h5"], ["pool.h5"]),
        ("samples", ["features.tsv", "barcodes.tsv"], ["barcodes.tsv"]),
        ("genetics", ["donor_ids.tsv", *CELLSNP], CELLSNP),
        ("genetics", [*CELLSNP, "donor_ids.tsv"], ["donor_ids.tsv"]),
        ("genetics", ["prob_singlet.tsv.gz", "donor_ids.tsv"], ["prob_singlet.tsv.gz", "donor_ids.tsv"]),
        ("genetics", [*VIREO, "donor_ids.tsv"], VIREO),
        ("genetics", ["donor_ids.tsv", "prob_singlet.tsv.gz", "donor_ids.tsv.gz"], ["donor_ids.tsv.gz"]),
        ("genetics", ["donor_ids.tsv", "prob_singlet.tsv.gz", "B_donor_ids.tsv"], ["B_donor_ids.tsv"]),
        ("genetics", [*CELLSNP, CELLSNP[2]], CELLSNP),
        ("genetics", ["clusters.tsv", "ref.mtx", "alt.mtx"], ["clusters.tsv", "ref.mtx", "alt.mtx"]),
        ("genetics", ["donors.csv", "better.csv"], ["better.csv"]),
    ],
)
def test_parts_add_up_and_anything_else_replaces(role, arrivals, read):
    held = []
    for path in arrivals:
        held = add_files(role, held, [ChosenFile(path=path, size=1)])
    assert sorted(file.path for file in needed(role, held, False)) == sorted(read)


def test_another_result_of_vireo_does_not_keep_the_first_ones_probabilities():
    held, new = [ChosenFile(path=path, size=1) for path in VIREO], [ChosenFile(path=VIREO[0], size=2)]
    assert add_files("genetics", held, new) == new


@pytest.mark.parametrize("unfiltered", [False, True])
@pytest.mark.parametrize(
    "paths",
    [
        [f"outs/{kind}_feature_bc_matrix/{name}" for kind in ("raw", "filtered") for name in MATRIX],
        ["outs/filtered_feature_bc_matrix.h5", "outs/raw_feature_bc_matrix.h5", "outs/molecule_info.h5"],
        [
            "outs/multi/count/raw_feature_bc_matrix.h5",
            "outs/multi/multiplexing_analysis/assignment_confidence_table.csv",
            "outs/multi/multiplexing_analysis/cells_per_tag.json",
            "outs/per_sample_outs/A/count/sample_filtered_feature_bc_matrix.h5",
        ],
        ["outs/per_sample_outs/A/count/sample_filtered_feature_bc_matrix.h5", "outs/config.csv"],
        [f"GSM1_{name}" for name in (*MATRIX, "notes.txt")],
        [f"Solo.out/Gene/{kind}/{name}" for kind in ("raw", "filtered") for name in MATRIX],
    ],
)
def test_the_names_of_a_folder_lead_to_the_same_files_as_the_folder(paths, unfiltered, tmp_path):
    files = [ChosenFile(path=f"run/{path}", size=0) for path in paths]
    for file in files:
        (tmp_path / file.path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file.path).touch()
    sent = [tmp_path / file.path for file in needed("counts", files, unfiltered)]
    assert sorted(sent) == sorted(files_read(tmp_path / "run", unfiltered))
