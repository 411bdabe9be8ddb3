"""Write the singlets of all pools as one `.h5ad`, or as one for each sample.

That takes two steps. `Singlets` first finds each pool's matrices and joins their genes, which may give
findings. The project's summary is made with those, and `write` then stores its verdicts with the cells.
"""

import gc
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import finding
from scdemultiplex.core.progress import advance
from scdemultiplex.core.records import CALLS_SUFFIX, check_whole, digests
from scdemultiplex.core.wording import join_with_and, shorten
from scdemultiplex.inputs.formats.detect import open_matrix
from scdemultiplex.inputs.matrix import CellList, Indexes
from scdemultiplex.inputs.rna import holds_genes
from scdemultiplex.outputs.file_names import file_stems
from scdemultiplex.outputs.hdf5 import append_counts, finish_h5ad, start_h5ad, unique_labels
from scdemultiplex.outputs.matrices import Blocks
from scdemultiplex.outputs.verdicts import verdict_uns
from scdemultiplex.project.features import ProjectGenes, SortedFeatures, sort_features
from scdemultiplex.project.stored_pool import StoredPool, donor_key
from scdemultiplex.project.summary import MatrixFile, ProjectSummary, in_pools
from scdemultiplex.splitting.calls import as_obs
from scdemultiplex.splitting.cutting import cut_matrix

ONE_FILE = "project.h5ad"
FOLDER = "project.samples"
SEPARATOR = ":"  # after a pool's name; barcodes and pools' names often hold _ and -
_GIVE_MATRIX = (
    "Split each pool into the folder of its result, or name its matrix in an rna column for --pools."
)

Sources = dict[Path, list[str]]  # each matrix of a pool, and the samples whose cells it has
Identity = tuple[str, str | None]  # a sample's name in the project, and its donor
_EVERYONE = (None, None)  # the sample and donor of a file that holds all samples


class Singlets:
    """The `files` that the pools' singlets will fill, and the `findings` about what those will lack."""

    def __init__(self, pools: Sequence[StoredPool], *, by_sample: bool) -> None:
        self._pools: list[tuple[StoredPool, Sources]] = []
        genes, lacking = ProjectGenes(), []
        cells: Counter[Identity] = Counter()
        for pool in pools:
            sizes = {sample["name"]: sample["cells"] for sample in pool.summary["samples"] if sample["cells"]}
            if not sizes:
                continue
            if sources := _sources(pool, sizes):
                genes.add(pool.name, _features(pool, next(iter(sources))))
                identities = _identities(pool)
                cells.update({identities[sample]: size for sample, size in sizes.items()})
                self._pools.append((pool, sources))
            else:
                lacking.append(pool.name)
        if not cells:
            raise InputError(f"--h5ad needs the pools' RNA, and none has any. {_GIVE_MATRIX}")
        self._var, self.findings = genes.var(), list(genes.findings())
        if lacking:
            message = (
                f"The .h5ad lacks the cells of {join_with_and(lacking)}, for which no RNA matrix was given."
            )
            self.findings.append(in_pools(lacking, finding("no_matrix", "warn", message, _GIVE_MATRIX)))
        if by_sample:
            self.files = _sample_files(cells)
        else:
            self.files = [MatrixFile(file=ONE_FILE, sample=None, donor=None, cells=cells.total())]

    def write(self, folder: Path, summary: ProjectSummary) -> None:
        """Fill the files, a pool at a time."""
        paths = {(each["sample"], each["donor"]): folder / each["file"] for each in self.files}
        if _EVERYONE not in paths:
            (folder / FOLDER).mkdir()
        start_h5ad(self._var, verdict_uns(summary), *paths.values())
        files = {identity: _SingletsFile(path, self._var) for identity, path in paths.items()}
        for done, (pool, sources) in enumerate(self._pools):
            advance("Writing the singlets", done / len(self._pools))
            identities = _identities(pool)
            for obs, features, blocks in _read_samples(pool, sources, summary, folder):
                file = files.get(_EVERYONE) or files[identities[obs["assignment"].iloc[0]]]
                file.add(obs, features, blocks)
            gc.collect()  # pandas leaves cycles that hold a pool's tables, and the command seldom collects
        while files:  # each is freed once it is finished
            files.popitem()[1].finish()


def _identities(pool: StoredPool) -> dict[str, Identity]:
    """Who each of a pool's samples is. One that the samples table does not name belongs to its pool."""
    return {
        sample["name"]: (
            sample["name"] if sample["declared"] else f"{pool.name}{SEPARATOR}{sample['name']}",
            donor_key(sample["donor"]) or None,
        )
        for sample in pool.summary["samples"]
    }


def _sample_files(cells: Counter[Identity]) -> list[MatrixFile]:
    """A file for each sample. A name that several donors share has one for each, such as control_P1.h5ad."""
    donors_of_name = Counter(name for name, _ in cells)
    # No name holds a line break, so a name with its donor is never mistaken for another sample's name.
    titles = [f"{name}\n{donor}" if donor and donors_of_name[name] > 1 else name for name, donor in cells]
    return [
        MatrixFile(file=f"{FOLDER}/{stem}.h5ad", sample=name, donor=donor, cells=cells[name, donor])
        for (name, donor), stem in zip(cells, file_stems(titles).values(), strict=True)
    ]


def _sources(pool: StoredPool, sizes: dict[str, int]) -> Sources:
    """The pool's `rna` matrix, else those that `split` wrote for it, else its `counts` if they hold genes.

    `sizes` has each sample's number of cells.
    """
    if pool.rna:
        return {pool.rna: list(sizes)}
    split_file = pool.beside(".split.json")
    check_whole(split_file)
    if not split_file.exists():
        return {pool.counts: list(sizes)} if pool.counts and holds_genes(pool.counts) else {}
    with suppress(ValueError, KeyError, TypeError):
        split = json.loads(split_file.read_bytes())
        matrices = {matrix["name"]: matrix for matrix in split["matrices"]}
        # A split of release 0.1.0, or of calls from a pipe, has no digest.
        same_calls = split.get("calls_sha256") in (None, *digests([pool.beside(CALLS_SUFFIX)]).values())
        if same_calls and all(matrices[name]["cells"] == size for name, size in sizes.items()):
            return {split_file.parent / matrices[name]["file"]: [name] for name in sizes}
    raise InputError(f"{split_file} is damaged, or was made from other calls. Split that pool again.")


def _features(pool: StoredPool, source: Path) -> SortedFeatures:
    with open_matrix(source) as matrix:
        features = sort_features(matrix.features, pool)
    if features.genes.empty:
        raise InputError(f"The matrix of the pool '{shorten(pool.name)}' has no genes. {_GIVE_MATRIX}")
    return features


def _read_samples(
    pool: StoredPool, sources: Sources, summary: ProjectSummary, scratch: Path
) -> Iterator[tuple[pd.DataFrame, SortedFeatures, Blocks]]:
    """Each sample's `obs`, the features of its matrix, and its counts."""
    obs = _obs(pool, summary)
    sizes = Counter(obs["assignment"])
    if any(sizes[each["name"]] != each["cells"] for each in pool.summary["samples"]):
        raise InputError(f"The calls beside {pool.path} do not fit that summary. Run that pool again.")
    for source, samples in sources.items():
        own = obs[obs["assignment"].isin(samples)]
        groups = [np.flatnonzero(own["assignment"] == sample) for sample in samples]
        cells = CellList(f"the calls of {shorten(pool.name)}", own["barcode"].to_numpy(object))
        with cut_matrix(source, cells, groups, scratch) as cut:
            features = sort_features(cut.matrix.features, pool)
            for group in groups:
                yield own.iloc[group], features, cut.blocks(group)


def _obs(pool: StoredPool, summary: ProjectSummary) -> pd.DataFrame:
    """A pool's calls with the project's verdicts, which also count what the comparison of pools found."""
    calls = pool.read_calls()
    # `donor` is always the sheet's, so that the column means one thing in all the pools.
    table = calls.table.rename(columns={"donor": "genetic_donor"})
    project_names = {sample: name for sample, (name, _) in _identities(pool).items()}
    table = table.assign(pool=pool.name, sample=calls.names.map(project_names))
    samples = [row for row in summary["samples"] if row["pool"] == pool.name]
    verdict = next(row["verdict"] for row in summary["pools"] if row["name"] == pool.name)
    obs = as_obs(replace(calls, table=table), samples, verdict)
    if pool.stained_pool:
        obs["stained_pool"] = pool.stained_pool
    obs = obs.reset_index().set_axis(f"{pool.name}{SEPARATOR}" + obs.index)
    return obs[list(dict.fromkeys(["pool", "sample", *obs]))]


class _SingletsFile:
    """One started `.h5ad`. The genes' counts go to it at once, and all else is held until the end."""

    def __init__(self, path: Path, var: pd.DataFrame) -> None:
        self._path, self._gene_ids = path, pd.Index(var["gene_ids"])
        self._obs: list[pd.DataFrame] = []
        self._obsm: defaultdict[str, list[pd.DataFrame]] = defaultdict(list)

    def add(self, obs: pd.DataFrame, features: SortedFeatures, blocks: Blocks) -> None:
        """Add one sample of one pool."""
        columns = self._gene_ids.get_indexer(features.genes["id"])  # of its genes in the file
        if -1 in columns:
            raise InputError(
                "The matrices of one pool's samples have different genes. Split that pool again."
            )
        self._obs.append(obs)
        append_counts(self._path, self._genes_alone(blocks, obs.index, features, columns))

    def _genes_alone(
        self, blocks: Blocks, cells: "pd.Index[str]", features: SortedFeatures, columns: Indexes
    ) -> Blocks:
        """Each block's genes, in the file's columns. Its tags and proteins are put aside for `obsm`."""
        for block in blocks:
            own, cells = cells[: block.shape[0]], cells[block.shape[0] :]  # this block's, and those to come
            for key, names in features.non_genes.items():
                # As floats, so that a feature that a pool lacks can be missing there.
                counts = block[:, names.index].toarray().astype(np.float32)
                self._obsm[key].append(pd.DataFrame(counts, own, unique_labels(names)))
            genes = block[:, features.genes.index]
            shape = len(own), len(self._gene_ids)
            yield sparse.csr_matrix((genes.data, columns[genes.indices], genes.indptr), shape)

    def finish(self) -> None:
        """Text becomes categories. It is missing where it is empty, as is a column that a pool lacks."""
        obs = pd.concat(self._obs).rename_axis(None)
        for key in obs.select_dtypes(exclude="number").columns.drop("barcode"):
            texts = obs[key].astype(object).map(str, na_action="ignore")
            obs[key] = pd.Categorical(texts.mask(texts == "").astype(object))
        obsm = {key: pd.concat(parts).reindex(obs.index) for key, parts in self._obsm.items()}
        finish_h5ad(self._path, obs, obsm)
