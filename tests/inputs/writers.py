"""A small simulated pool, and that pool as each tool writes it."""

import gzip
import io
import tarfile
import warnings

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

from scdemultiplex.core.workers import ONE_THREAD
from scdemultiplex.inputs import Request, load_pool

GENE, ANTIBODY = "Gene Expression", "Antibody Capture"


def barcodes(rng, count, suffix="-1"):
    return ["".join(bases) + suffix for bases in rng.choice(list("ACGT"), (count, 16))]


def pool(cells=300, tags=("HTO_1", "HTO_2", "HTO_3"), seed=0):
    """Cell i carries tag i modulo the number of tags."""
    rng = np.random.default_rng(seed)
    counts = rng.poisson(5, (cells, len(tags)))
    counts[np.arange(cells), np.arange(cells) % len(tags)] += rng.poisson(rng.gamma(9, 40, cells))
    return pd.DataFrame(counts, index=barcodes(rng, cells), columns=list(tags))


def in_wells(*wells):
    """The same sequences in each well, with other counts."""
    sequences = [barcode[:-1] for barcode in pool().index]
    return pd.concat(pool(seed=well).set_axis([s + str(well) for s in sequences]) for well in wells)


def genes(index, depth=20, seed=1):
    counts = np.random.default_rng(seed).poisson(depth, (len(index), 30))
    return pd.DataFrame(counts, index=index, columns=[f"Gene{i}" for i in range(30)])


def proteins(index, names=("CD3", "CD4", "CD19"), seed=2):
    rng = np.random.default_rng(seed)
    shape = len(index), len(names)
    return pd.DataFrame(rng.poisson(np.where(rng.random(shape) < 0.6, 300, 4)), index, list(names))


def with_empties(counts, empties, seed=3):
    rng = np.random.default_rng(seed)
    ambient = rng.poisson(0.7, (empties, counts.shape[1]))
    return pd.concat([counts, pd.DataFrame(ambient, barcodes(rng, empties), counts.columns)]).sort_index()


def with_genes(counts):
    """The joined table, and its feature types."""
    return genes(counts.index).join(counts), [GENE] * 30 + [ANTIBODY] * counts.shape[1]


def bare(counts):
    return counts.rename(index=lambda barcode: barcode.removesuffix("-1"))


def put(path, content):
    data = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
    return path


def lines(items):
    return "".join(f"{item}\n" for item in items)


def mtx(values):
    buffer = io.BytesIO()
    mmwrite(buffer, sparse.coo_matrix(np.asarray(values)), symmetry="general")
    return buffer.getvalue()


def matrix_folder(folder, table, types=None, ids=None, prefix="", suffix=".gz"):
    rows = zip(ids or table.columns, table.columns, types or [ANTIBODY] * table.shape[1], strict=True)
    put(folder / f"{prefix}matrix.mtx{suffix}", mtx(table.T))
    put(folder / f"{prefix}barcodes.tsv{suffix}", lines(table.index))
    put(folder / f"{prefix}features.tsv{suffix}", lines(map("\t".join, rows)))
    return folder


def cellranger_h5(path, table, types=None, ids=None, hashtag=None, chunk=256):
    path.parent.mkdir(parents=True, exist_ok=True)
    matrix = sparse.csc_matrix(table.to_numpy().T)
    columns = {
        "barcodes": table.index,
        "features/id": ids or table.columns,
        "features/name": table.columns,
        "features/feature_type": types or [ANTIBODY] * table.shape[1],
    } | ({"features/hashtag": hashtag} if hashtag else {})
    with h5py.File(path, "w") as file:
        for key, values in columns.items():
            file[f"matrix/{key}"] = np.array([value.encode() for value in values])
        file["matrix/shape"] = np.array(matrix.shape, np.int32)
        for key, dtype in {"data": np.int32, "indices": np.int64, "indptr": np.int64}.items():
            values = getattr(matrix, key).astype(dtype)
            packing = {"compression": "gzip", "shuffle": True, "chunks": (chunk,), "maxshape": (None,)}
            file.create_dataset(f"matrix/{key}", data=values, **packing)
    return path


def anndata(table, types=None, array=sparse.csr_matrix):
    var = pd.DataFrame({"feature_types": types} if types else {}, index=table.columns.astype(object))
    obs = pd.DataFrame(index=table.index.astype(object))
    return ad.AnnData(array(table.to_numpy(np.float32)), obs=obs, var=var)


def saved(data, path):
    with warnings.catch_warnings(action="ignore"):  # mudata's own deprecations
        data.write(path)
    return path


def modalities(**tables):
    with warnings.catch_warnings(action="ignore"):  # mudata's own deprecations
        mudata = pytest.importorskip("mudata", exc_type=ImportError)
        return mudata.MuData({name: anndata(table) for name, table in tables.items()})


def tar(folder, path):
    with tarfile.open(path, "w:gz") as archive:
        archive.add(folder, folder.name)
    return path


def count_outs(counts, folder):
    table, types = with_genes(counts)
    matrix_folder(folder / "run/outs/filtered_feature_bc_matrix", table, types)
    matrix_folder(folder / "run/outs/raw_feature_bc_matrix", with_empties(table, 500), types)
    return folder / "run"


def multi_outs(counts, folder, header="Barcode"):
    table, types = with_genes(counts)
    cellranger_h5(folder / "multi/count/raw_feature_bc_matrix.h5", with_empties(table, 500), types)
    cellranger_h5(folder / "per_sample_outs/a/count/sample_filtered_feature_bc_matrix.h5", table[:9], types)
    confidence = pd.DataFrame({"HTO_1": 0.5, header: counts.index, "Assignment": "Unassigned"})
    put(folder / "multi/multiplexing_analysis/assignment_confidence_table.csv", confidence.to_csv())
    return folder


def multi_without_samples(counts, folder):
    table, types = with_genes(counts)
    cellranger_h5(folder / "multi/count/raw_feature_bc_matrix.h5", with_empties(table, 500), types)
    matrix_folder(folder / "per_sample_outs/run/count/sample_feature_bc_matrix", table, types)
    return folder


def multi_10_outs(counts, folder):
    cellranger_h5(folder / "filtered_feature_bc_matrix.h5", *with_genes(counts))
    cellranger_h5(folder / "per_sample_outs/a/sample_filtered_feature_bc_matrix.h5", counts[:9])
    return folder


def aggr_outs(counts, folder):
    matrix_folder(folder / "count/filtered_feature_bc_matrix", *with_genes(counts))
    return folder


def cite_seq_count(counts, folder, version="1.4"):
    table = counts.assign(unmapped=counts.sum(axis=1) // 3)
    for kind, fold in {"umi_count": 1, "read_count": 3}.items():
        put(folder / kind / "matrix.mtx.gz", mtx(fold * table.T))
        second = "" if version == "1.4" else "\tACGTACGTACGTACGT"
        put(folder / kind / "barcodes.tsv.gz", lines(barcode + second for barcode in table.index))
        names = (
            table.columns
            if version == "1.4"
            else [f"{'ACGT' * 2}{'A' * i}\t{n}" for i, n in enumerate(table)]
        )
        put(folder / kind / "features.tsv.gz", lines(names))
    return folder


def kite(counts, folder, name="counts_filtered"):
    put(folder / name / "cells_x_features.mtx", mtx(counts))
    put(folder / name / "cells_x_features.barcodes.txt", lines(counts.index))
    put(folder / name / "cells_x_features.genes.txt", lines(counts.columns))
    return folder


def alevin_fry(counts, folder):
    put(folder / "af_quant/alevin/quants_mat.mtx", mtx(counts.astype(float)))
    put(folder / "af_quant/alevin/quants_mat_rows.txt", lines(counts.index))
    put(folder / "af_quant/alevin/quants_mat_cols.txt", lines(counts.columns))
    put(folder / "af_map/map_info.json", "{}")
    return folder


def geo(counts, folder):
    matrix_folder(folder, genes(counts.index), [GENE] * 30, prefix="GSM1_rna_")
    return matrix_folder(folder, counts, prefix="GSM2_hto_") / "GSM2_hto_matrix.mtx.gz"


def geo_pair(counts, folder):
    cellranger_h5(folder / "GSM1_raw_feature_bc_matrix.h5", with_empties(counts, 500))
    put(
        cellranger_h5(folder / "GSM1_filtered_feature_bc_matrix.h5", counts).with_name("molecule_info.h5"), ""
    )
    return folder


def renamed_by_hand(counts, folder):
    put(matrix_folder(folder, counts) / "barcodes.tsv.gz", lines(["x", *counts.index]))
    for path in list(folder.iterdir()):
        path.rename(folder / f"GSM1_{path.name.replace('.', '_pool1.', 1)}")
    return folder


def normalised(counts, keep):
    data = anndata(*with_genes(counts))
    if keep == "raw":
        data.raw = data.copy()
    else:
        data.layers[keep] = data.X.copy()
    data.X = data.X.log1p()
    return data


def tags_in(counts, slot):
    data = anndata(genes(counts.index), [GENE] * 30)
    data.obs["n_genes"], data.obs["donor_age"], data.obs["kind"] = 30, 41, pd.Categorical(["T"] * len(counts))
    data.obsm["X_pca"] = np.ones((len(counts), 2))
    if slot == "obs":
        data.obs[counts.columns] = counts.to_numpy()
    else:
        data.obsm[slot] = counts.set_axis(data.obs_names)
    return data


def multi_seq(counts):
    total = counts.sum(axis=1)
    return counts.assign(nUMI=total, nUMI_total=total + 7, percent_mt=0.25, call="Bar1", orig_ident=1)


def long_rows(counts):
    rows = counts.rename_axis(index="Cell", columns="Oligo").stack().rename("Count").reset_index()
    return rows[rows["Count"] > 0]


def sci_plex(counts):
    return long_rows(counts).assign(axis=1, sample="sciPlex")[["sample", "Cell", "Oligo", "axis", "Count"]]


def starsolo(table, folder):
    matrix_folder(folder / "Gene/raw", with_empties(table, 50), [GENE] * table.shape[1], suffix="")
    matrix_folder(folder / "Gene/filtered", table, [GENE] * table.shape[1], suffix="")
    return folder


def genome(index):
    """Too many genes to be tags, some with names like those of hashtags."""
    names = ["Lmod1", "Lmod2", "LMO7", "LMO7DN", "MS1", "MS2", "BAR1", *(f"G{i}" for i in range(600))]
    return pd.DataFrame(np.eye(len(index), len(names), dtype=int), index, names)


def anndata_0_6(counts, path):
    """obs and var are arrays of records, and a categorical column is codes, with its levels in uns."""
    table, types = with_genes(counts)
    codes, levels = pd.factorize(np.array(types), sort=True)
    with h5py.File(path, "w") as file:
        file["X"] = table.to_numpy(np.float32)
        file["obs"] = np.array([(barcode,) for barcode in table.index], [("index", "S18")])
        file["var"] = np.array([*zip(table, codes, strict=True)], [("index", "S9"), ("feature_types", "i1")])
        file["uns/feature_types_categories"] = levels.astype("S")
    return path


def old_dense(counts):
    return counts.assign(no_match=3, ambiguous=0, bad_struct=1, total_reads=900).T


FILES = {
    "csv": lambda c, d: put(d / "counts.csv", c.to_csv()),
    "tsv.gz": lambda c, d: put(d / "counts.tsv.gz", c.to_csv(sep="\t", index_label="cell")),
    "tags in rows": lambda c, d: put(d / "counts.txt", old_dense(c).to_csv()),
    "MULTI-seq": lambda c, d: put(d / "counts.csv", multi_seq(c).to_csv()),
    "long": lambda c, d: put(d / "hashes.csv", long_rows(c).to_csv(index=False)),
    "long, from R": lambda c, d: put(d / "h.csv", long_rows(c).set_axis(["a", "b", "c"], axis=1).to_csv()),
    "long, by tag": lambda c, d: put(d / "h.csv", c.reset_index().melt("index").to_csv(index=False)),
    "sci-Plex": lambda c, d: put(
        d / "hashTable.out", sci_plex(c).to_csv(sep="\t", header=False, index=False)
    ),
    "STARsolo": starsolo,
    "STARsolo with a genome": lambda c, d: starsolo(genome(c.index).join(c), d),
    "h5ad before 0.7": lambda c, d: anndata_0_6(c, d / "a.h5ad"),
    "folder": lambda c, d: matrix_folder(d, *with_genes(c)),
    "unpacked folder": lambda c, d: matrix_folder(d, *with_genes(c), suffix=""),
    "barcodes of a folder": lambda c, d: matrix_folder(d, c) / "barcodes.tsv.gz",
    "h5": lambda c, d: cellranger_h5(d / "matrix.h5", *with_genes(c)),
    "count": count_outs,
    "multi 6": lambda c, d: multi_outs(c, d, "Barcodes"),
    "multi 8": multi_outs,
    "multi without samples": multi_without_samples,
    "multi 10": multi_10_outs,
    "aggr": aggr_outs,
    "CITE-seq-Count": cite_seq_count,
    "CITE-seq-Count 1.5": lambda c, d: cite_seq_count(c, d, "1.5"),
    "kite": kite,
    "alevin-fry": alevin_fry,
    "GEO": geo,
    "GEO raw and filtered": geo_pair,
    "GEO renamed": renamed_by_hand,
    "CellBender": lambda c, d: cellranger_h5(d / "raw_feature_bc_matrix_cellbender_filtered.h5", c),
    "multi's inner folder": lambda c, d: multi_outs(c, d) / "multi",
    "h5ad layer of another name": lambda c, d: saved(normalised(c, "X_raw"), d / "a.h5ad"),
    "tar.gz": lambda c, d: tar(matrix_folder(d / "matrix", *with_genes(c)), d / "matrix.tar.gz"),
    "h5ad": lambda c, d: saved(anndata(*with_genes(c)), d / "a.h5ad"),
    "h5ad by columns": lambda c, d: saved(anndata(*with_genes(c), sparse.csc_matrix), d / "a.h5ad"),
    "h5ad dense": lambda c, d: saved(anndata(c, array=np.asarray), d / "a.h5ad"),
    "h5ad layer": lambda c, d: saved(normalised(c, "counts"), d / "a.h5ad"),
    "h5ad raw": lambda c, d: saved(normalised(c, "raw"), d / "a.h5ad"),
    "h5ad obs": lambda c, d: saved(tags_in(c, "obs"), d / "a.h5ad"),
    "h5ad obsm": lambda c, d: saved(tags_in(c, "tags"), d / "a.h5ad"),
    "h5mu": lambda c, d: saved(modalities(rna=genes(c.index), prot=proteins(c.index), x=c), d / "a.h5mu"),
}
OBJECTS = {
    "DataFrame": lambda c, d: c,
    "DataFrame with a barcode column": lambda c, d: c.reset_index(names="barcode"),
    "DataFrame of nullable integers": lambda c, d: c.astype("Int64"),
    "DataFrame of tags by cells": lambda c, d: c.T,
    "AnnData": lambda c, d: anndata(*with_genes(c)),
    "AnnData layer": lambda c, d: normalised(c, "counts"),
    "AnnData obsm": lambda c, d: tags_in(c, "HTO"),
    "MuData": lambda c, d: modalities(rna=genes(c.index), hto=c),
}
FORMATS = FILES | OBJECTS


def as_frame(loaded):
    return pd.DataFrame(loaded.counts, list(loaded.barcodes), list(loaded.tags))


def assert_holds(loaded, counts):
    pd.testing.assert_frame_equal(as_frame(loaded), counts, check_dtype=False)


def load(source, workers=ONE_THREAD, **options):
    """The pool of a request with these options. Its genes stay unread, unless `rna` is given as None."""
    return load_pool(Request(source, **{"rna": False, **options}), workers)
