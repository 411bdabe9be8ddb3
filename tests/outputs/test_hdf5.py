"""A disk that fills, here by a limit on the size of a process's files, at any point of an `.h5ad`."""

import sys

import h5py
import numpy as np
import pandas as pd
import pytest

from scdemultiplex.outputs.hdf5 import finish_h5ad, start_h5ad, write_hdf5

FILL_THE_DISK = """
import errno, resource, sys
from pathlib import Path
import anndata, numpy as np, pandas as pd
from scipy import sparse
from scdemultiplex.outputs import hdf5
from scdemultiplex.outputs.matrices import OutputMatrix

path = Path(sys.argv[1])
block = sparse.csr_matrix(np.random.default_rng(0).poisson(2, (100, 500)).astype(np.int32))
obs = pd.DataFrame({"call": pd.Categorical(300 * ["A"])}, index=[f"cell{n}" for n in range(300)])
features = pd.DataFrame(dict.fromkeys(["id", "name", "feature_type"], [f"G{n}" for n in range(500)]))
matrix = OutputMatrix(list(obs.index), features, 3 * block.nnz, 3 * [block])

def grow():
    hdf5.start_h5ad(hdf5.var_table(features), {}, path)
    for _ in range(3):
        hdf5.append_counts(path, [block])
    hdf5.finish_h5ad(path, obs, {})

for write in (grow, lambda: hdf5.write_h5(matrix, path)):
    resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
    write()
    for room in np.linspace(0, path.stat().st_size - 1, 12):
        path.unlink()
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(room), -1))
        try:
            write()
        except OSError as error:
            print(errno.errorcode[error.errno])
    path.unlink()
"""


def test_a_full_disk_is_an_error_and_neither_a_crash_nor_a_short_file(execute, tmp_path):
    pytest.importorskip("resource")
    done = execute(sys.executable, "-c", FILL_THE_DISK, tmp_path / "out.h5ad")
    assert (done.stdout.split(), done.stderr) == (24 * ["EFBIG"], "")


def test_an_error_of_the_blocks_passes_through_and_leaves_the_file_closed(tmp_path):
    def blocks():
        yield np.arange(3)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        write_hdf5(
            tmp_path / "a.h5", lambda file, parts: file.update(zip("ab", parts, strict=True)), blocks()
        )
    with h5py.File(tmp_path / "a.h5") as file:
        assert file["a"][:].tolist() == [0, 1, 2]


def test_a_table_may_have_thousands_of_columns(tmp_path):
    proteins = pd.DataFrame(np.ones((1, 4200)), ["cell"], [f"CD{n}" for n in range(4200)])
    start_h5ad(pd.DataFrame(index=["gene"]), {}, tmp_path / "a.h5ad")
    finish_h5ad(tmp_path / "a.h5ad", proteins[[]], {"proteins": proteins})
    with h5py.File(tmp_path / "a.h5ad") as file:
        assert file["obsm/proteins"].attrs["column-order"].tolist() == list(proteins)
