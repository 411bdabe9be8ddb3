"""A file that cannot be read is named for what it is."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import subprocess
import zipfile

import h5py
import pytest
from inputs import writers as w

from scdemultiplex.core.errors import InputError

RDS = b"X\n\0\0\0\3\0\4\3\1"


def zipped(member):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(member, "{}")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *(
            (pack(RDS), r"an R file.*write\.csv.*From a Seurat object and back")
            for pack in (bytes, gzip.compress, bz2.compress, lzma.compress)
        ),
        (gzip.compress(b"RDX3\n" + RDS), "an R file"),
        (zipped("xl/workbook.xml"), "a workbook"),
        (zipped(".zgroup"), "a zipped zarr store.*write_h5ad"),
        (gzip.compress(b"BAM\1\0\0"), "a BAM file"),
        (b"@read1 1:N\nACGT\n+\nFFFF\n", "a FASTQ file"),
        (b"PAR1\x15\4", "a Parquet"),
        (b"<!DOCTYPE html>\n<html>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_by_its_first_bytes(content, cause, tmp_path):
    path = w.put(tmp_path / "download", content)
    for arguments in ({"source": path}, {"source": w.pool(), "samples": path}):
        with pytest.raises(InputError, match=f"download is {cause}"):
            w.load(**arguments)


@pytest.mark.parametrize("marker", [".zgroup", "zarr.json"])
def test_zarr_store(marker, tmp_path):
    with pytest.raises(InputError, match=r"pool is a zarr store.*write_h5ad"):
        w.load(w.put(tmp_path / "pool" / marker, "{}").parent)


@pytest.mark.parametrize(
    ("key", "cause"), [("row_attrs", "a loom file"), ("barcode_idx", "list of molecules")]
)
def test_other_hdf5_files(key, cause, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["matrix"] = file[key] = [1]
    with pytest.raises(InputError, match=cause):
        w.load(tmp_path / "a.h5")


@pytest.mark.parametrize("given", ["outs", "outs/per_sample_outs"])
def test_per_sample_outs_alone_get_the_names_of_the_two_files_that_will_do(given, tmp_path):
    counts = w.pool()
    for sample in "AB":
        w.cellranger_h5(
            tmp_path / f"outs/per_sample_outs/{sample}/sample_filtered_feature_bc_matrix.h5", counts
        )
    with pytest.raises(InputError, match="only the per_sample_outs") as refusal:
        w.load(tmp_path / given)
    matrix, cells = re.search(r"of that run, (\S+) and (\S+),", str(refusal.value)).groups()
    w.cellranger_h5(tmp_path / "sent" / matrix, w.with_empties(counts, 500))
    w.put(tmp_path / "sent" / cells, counts.assign(Assignment="Blank").to_csv(index_label="Barcode"))
    w.assert_holds(w.load(tmp_path / "sent"), counts)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_the_advised_line_of_r_exports_the_counts(tmp_path):
    counts = w.pool(tags=("HTO-1", "HTO-2", "HTO-3"))
    w.put(tmp_path / "given.csv", counts.T.to_csv())
    with pytest.raises(InputError) as refusal:
        w.load(w.put(tmp_path / "x.rds", RDS))
    line = str(refusal.value).partition(" with ")[2].rpartition(", or any")[0]
    script = f"""
        if (!require("SeuratObject")) quit(status = 7)
        m <- as.matrix(read.csv("given.csv", row.names = 1, check.names = FALSE))
        x <- CreateSeuratObject(m, assay = "HTO")
        {line}"""
    done = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, check=False)
    if done.returncode == 7:
        pytest.skip("needs Seurat")
    w.assert_holds(w.load(tmp_path / "counts.csv"), counts)
