"""Public files from other tools, where they lie beside the checkout."""

from pathlib import Path

import pandas as pd
import pytest
from inputs import writers as w

from scdemultiplex.inputs import read_table

SAMPLES = Path(__file__).parents[3] / "shared" / "samples"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the public sample files are not in ../shared")


def test_multi_config():
    loaded = w.load(w.pool(tags=[f"HTO_{i}" for i in range(1, 9)]), samples=SAMPLES / "HTO_multi_config.csv")
    assert [name[-5:] for name in loaded.samples] == list(loaded.tags)
    assert all(label.declared for label in loaded.labels)


def test_confidence_table_as_cells_and_as_calls():
    path = SAMPLES / "assignment_confidence_table.csv"
    table, tags = read_table(path).rows, [f"CMO30{i}" for i in range(1, 7)]
    counts = (10 ** table[[f"{tag}_cnts" for tag in tags]].astype(float) - 1).round()
    counts = counts.set_axis(tags, axis=1).set_axis(table["Barcode"].tolist())
    loaded = w.load(w.with_empties(counts, 100), cells=path, initial_calls=path)
    w.assert_holds(loaded, counts)
    meaning = {tag: i for i, tag in enumerate(tags)} | {"Multiplet": -2, "Blank": -1, "Unassigned": -1}
    assert loaded.initial_calls.tolist() == table["Assignment"].map(meaning).tolist()


def test_feature_list_with_proteins(tmp_path):
    features = pd.read_csv(SAMPLES / "features_with_proteins.tsv.gz", sep="\t", header=None, dtype=str)
    table = pd.DataFrame(0, w.pool(cells=20).index, features[1].tolist())
    w.matrix_folder(
        tmp_path, table + (features[2] != w.GENE).to_numpy(), features[2].tolist(), features[0].tolist()
    )
    assert w.load(tmp_path).tags == ("S282", "S283", "S284", "S344", "S397", "S417", "S421", "S423")
