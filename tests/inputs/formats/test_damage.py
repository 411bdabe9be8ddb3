"""Damaged, oversized and overreaching files get a message."""

import io
import tarfile

import h5py
import numpy as np
import pytest
from inputs import writers as w

from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs import counts as counting
from scdemultiplex.inputs import files, limits
from scdemultiplex.inputs.formats import detect

COUNTS = w.pool(cells=60)
BANNER = "%%MatrixMarket matrix coordinate integer general\n"


def damaged_copies(data, rng, rounds):
    yield b""
    for _ in range(rounds):
        at, size = int(rng.integers(len(data))), int(rng.integers(1, 30))
        yield data[:at]
        yield data[:at] + rng.bytes(1) + data[at + 1 :]
        yield data[:at] + data[at + size :]
        yield data[:at] + bytes(rng.choice(list(b',;\t\n\r" -.0e'), size).tolist()) + data[at:]


def survives(load, path, rounds):
    """Each copy loads or is refused; any other exception fails the test. Returns the number refused."""
    original, refused = path.read_bytes(), 0
    for copy in damaged_copies(original, np.random.default_rng(0), rounds):
        path.write_bytes(copy)
        try:
            load()
        except InputError:
            refused += 1
    path.write_bytes(original)
    return refused


@pytest.mark.parametrize(
    "kind",
    ["csv", "tsv.gz", "tags in rows", "folder", "unpacked folder", "kite", "tar.gz", "h5", "h5ad", "h5mu"],
)
def test_damaged_input(kind, tmp_path):
    source = w.FILES[kind](COUNTS, tmp_path)
    for path in [source] if source.is_file() else sorted(p for p in source.rglob("*") if p.is_file()):
        assert survives(lambda: w.load(source), path, rounds=5) > 0


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("samples", "sample,tags,well\na,HTO_1+HTO_2,1\nb,HTO_3,\n"),
        ("cells", w.lines(COUNTS.index)),
        ("cutoffs", "tag,cutoff\nHTO_1,1.5\nHTO_2,2\n"),
        ("initial_calls", COUNTS.idxmax(axis=1).rename("call").to_csv()),
    ],
    ids=["samples", "cells", "cutoffs", "calls"],
)
def test_damaged_side_table(option, text, tmp_path):
    path = w.put(tmp_path / "table.csv", text)
    assert survives(lambda: w.load(COUNTS, **{option: path}), path, rounds=8) > 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BANNER + "3 60 2\n1 1 5\n", "1 of the 2 entries"),
        (BANNER + "3 60 1\n1 1 5\n2 1 5\n", "more than the 1 entries"),
        (BANNER + "3 60 1\n4 1 5\n", "out of bounds"),
        (BANNER + "3 60 1\n0 1 5\n", "out of bounds"),
        (BANNER + "3 60 1\n1 1\n", "damaged"),
        (BANNER + "3 60 1\n1 1 5x\n", "not three numbers"),
        (BANNER + "3 59 1\n1 1 5\n", "barcodes.tsv.gz has 60"),
        (BANNER + "3 99999999999 1\n", "limit"),
        (BANNER + "3 60 99999999999999\n", "limit"),
        (BANNER, "no line of sizes"),
        ("<html>Not found</html>", "Matrix Market"),
    ],
)
def test_bad_matrix(content, cause, tmp_path):
    w.put(w.matrix_folder(tmp_path, COUNTS) / "matrix.mtx.gz", content)
    with pytest.raises(InputError, match=rf"matrix\.mtx\.gz.*{cause}"):
        w.load(tmp_path)


def test_missing_things_are_named(tmp_path):
    with pytest.raises(InputError, match="nowhere does not exist"):
        w.load(tmp_path / "nowhere")
    with pytest.raises(InputError, match="it is empty"):
        w.load(tmp_path)
    (w.matrix_folder(tmp_path, COUNTS) / "features.tsv.gz").unlink()
    with pytest.raises(InputError, match=r"no features\.tsv\.gz"):
        w.load(tmp_path)


@pytest.mark.parametrize(
    ("key", "array", "cause"),
    [
        ("shape", {"data": [3, 2**40]}, "limit"),
        ("barcodes", {"shape": (10**10,), "dtype": "S18", "chunks": (9,)}, "does not fit"),
        ("barcodes", {"shape": (60,), "dtype": "S100000000", "chunks": (1,)}, "limit"),
        ("features/name", {"shape": (10**9,), "dtype": "S9", "chunks": (9,)}, "limit"),
        ("data", {"shape": (10**9,), "dtype": "i4", "chunks": (9,)}, "claims more"),
        ("indptr", {"data": np.arange(61)}, "do not fit"),
        ("indices", {"data": np.full(np.count_nonzero(COUNTS), 3)}, "outside"),
    ],
)
def test_hdf5_sizes_are_checked_before_reading(key, array, cause, tmp_path):
    path = w.cellranger_h5(tmp_path / "m.h5", COUNTS)
    with h5py.File(path, "r+") as file:
        del file["matrix"][key]
        file["matrix"].create_dataset(key, **array)
    with pytest.raises(InputError, match=cause):
        w.load(path)


def test_flipped_byte_in_a_chunk_is_noticed(tmp_path):
    path = w.cellranger_h5(tmp_path / "m.h5", COUNTS)
    with h5py.File(path) as file:
        chunk = file["matrix/data"].id.get_chunk_info(0)
    data = bytearray(path.read_bytes())
    data[chunk.byte_offset + chunk.size // 2] ^= 1
    with pytest.raises(InputError, match="damaged"):
        w.load(w.put(path, bytes(data)))


@pytest.mark.parametrize("how", ["link", "storage", "virtual"])
def test_hdf5_never_reads_another_file(how, tmp_path):
    path, other = (w.cellranger_h5(tmp_path / name, COUNTS) for name in ("m.h5", "other.h5"))
    with h5py.File(path, "r+") as file:
        del file["matrix/barcodes"]
        if how == "link":
            file["matrix/barcodes"] = h5py.ExternalLink(other, "matrix/barcodes")
        elif how == "storage":
            file.create_dataset("matrix/barcodes", (60,), "S18", external=[(str(other), 0, 60 * 18)])
        else:
            layout = h5py.VirtualLayout((60,), "S18")
            layout[:] = h5py.VirtualSource(other, "matrix/barcodes", (60,))
            file.create_virtual_dataset("matrix/barcodes", layout)
    with pytest.raises(InputError, match="another file"):
        w.load(path)


def archive_with(tmp_path, name, **fields):
    """A matrix whose barcodes are replaced by this member."""
    folder = w.matrix_folder(tmp_path / "matrix", COUNTS)
    member = tarfile.TarInfo(name)
    for key, value in fields.items():
        setattr(member, key, value)
    with tarfile.open(tmp_path / "m.tar.gz", "w:gz") as tar:
        for file in ("matrix.mtx.gz", "features.tsv.gz"):
            tar.add(folder / file, file)
        tar.addfile(member, io.BytesIO())
    return tmp_path / "m.tar.gz"


@pytest.mark.parametrize("absolute", [False, True])
def test_archive_writes_only_in_its_folder(absolute, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    with pytest.raises(InputError, match="outside the archive"):
        w.load(archive_with(tmp_path, str(tmp_path / "scratch/out") if absolute else "../out"))
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
def test_archive_links_are_not_followed(kind, tmp_path):
    target = str(tmp_path / "matrix/barcodes.tsv.gz")
    with pytest.raises(InputError, match="no barcodes"):
        w.load(archive_with(tmp_path, "barcodes.tsv.gz", type=kind, linkname=target))


@pytest.mark.parametrize(
    ("kind", "module", "limit"),
    [
        ("tar.gz", detect, "MAX_ARCHIVE_BYTES"),
        ("tar.gz", detect, "MAX_ARCHIVE_FILES"),
        ("tsv.gz", files, "MAX_TEXT_BYTES"),
        ("h5", counting, "MAX_VALUES"),
    ],
)
def test_limits(kind, module, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match="past the limit of 2"):
        w.load(w.FILES[kind](COUNTS, tmp_path))


def test_too_many_rows_are_refused_unparsed_unless_the_cells_are_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    many = w.pool(cells=300)
    path = w.put(tmp_path / "many.csv", many.to_csv())
    assert list(w.load(path, cells=many.index[:80]).barcodes) == list(many.index[:80])
    w.put(path, many.to_csv() + '"never closed')
    with pytest.raises(InputError, match=r"limit of 100 cells.*--cells"):
        w.load(path)


def test_too_many_tags():
    with pytest.raises(InputError, match="limit of 500 tags"):
        w.load(w.pool(cells=700, tags=[f"HTO_{i}" for i in range(501)]))
