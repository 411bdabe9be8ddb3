"""Write the singlets of all pools as one `.h5ad`, or as one for each sample."""

import gc
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.findings import finding
from scdemultiplex.core.progress import advance
from scdemultiplex.core.records import CALLS_SUFFIX, check_whole, digests
from scdemultiplex.core.result import SampleSummary
from scdemultiplex.core.wording import join_with_and, shorten
from scdemultiplex.inputs import open_matrix
from scdemultiplex.inputs.sheets.assignments import Assignments
from scdemultiplex.outputs.file_names import file_stems
from scdemultiplex.outputs.matrices import Blocks
from scdemultiplex.project.features import SortedFeatures, join_genes, sort_features
from scdemultiplex.project.singlets_file import SingletsFile
from scdemultiplex.project.stored_pool import StoredPool
from scdemultiplex.project.summary import MatrixFile, ProjectFinding, in_pools
from scdemultiplex.splitting.calls import as_obs
from scdemultiplex.splitting.reading import check_cells, fill, matching_matrix
from scdemultiplex.splitting.spool import Spool

ONE_FILE = "project.h5ad"
FOLDER = "project.samples"
SEPARATOR = ":"  # after a pool's name; barcodes and pools' names often hold _ and -

Sources = dict[Path, list[SampleSummary]]  # each matrix of a pool, and the samples whose cells it has


def write_singlets(
    pools: Sequence[StoredPool], folder: Path, *, by_sample: bool
) -> tuple[list[MatrixFile], list[ProjectFinding]]:
    """Each pool's counts come from its `rna` matrix, or else from the matrices that `split` wrote for it."""
    sources = {pool.name: _sources(pool) for pool in pools if pool.summary["classes"]["singlets"]}
    lacking = [name for name, matrices in sources.items() if not matrices]
    if not (pools := [pool for pool in pools if sources.get(pool.name)]):
        raise InputError(
            "--h5ad needs the pools' RNA, and none has any. Split each pool into the folder of its result, "
            "or name its matrix in an rna column for --pools."
        )
    var, findings = join_genes((pool, _features(sources[pool.name])) for pool in pools)
    if lacking:
        message = f"The .h5ad lacks the cells of {join_with_and(lacking)}, for which no RNA matrix was given."
        advice = "Split each such pool into the folder of its result, or name its matrix in an rna column."
        findings.append(in_pools(lacking, finding("no_matrix", "warn", message, advice)))

    cells: Counter[str] = Counter()
    for pool in pools:
        cells.update({_name(pool, s): s["cells"] for s in pool.summary["samples"] if s["cells"]})
    if by_sample:
        (folder / FOLDER).mkdir()
        files = {name: f"{FOLDER}/{stem}.h5ad" for name, stem in file_stems(cells).items()}
        written = [MatrixFile(file=file, sample=name, cells=cells[name]) for name, file in files.items()]
    else:
        files = dict.fromkeys(cells, ONE_FILE)
        written = [MatrixFile(file=ONE_FILE, sample=None, cells=cells.total())]
    unfinished = {matrix["file"]: SingletsFile(folder / matrix["file"], var) for matrix in written}
    for done, pool in enumerate(pools):
        advance("Writing the singlets", done / len(pools))
        for name, obs, kinds, blocks in _read_samples(pool, sources[pool.name], folder):
            unfinished[files[name]].add(obs, kinds, blocks)
        gc.collect()  # pandas leaves cycles that hold a pool's tables, and the command seldom looks for them
    while unfinished:
        unfinished.popitem()[1].finish()
    return written, findings


def _name(pool: StoredPool, sample: SampleSummary) -> str:
    """A sample that is named only by its tag belongs to its pool."""
    return sample["name"] if sample["declared"] else f"{pool.name}{SEPARATOR}{sample['name']}"


def _sources(pool: StoredPool) -> Sources:
    samples = [sample for sample in pool.summary["samples"] if sample["cells"]]
    if pool.rna:
        return {pool.rna: samples}
    listing = pool.beside(".split.json")
    check_whole(listing)
    if not listing.exists():
        return {}
    try:
        split = json.loads(listing.read_bytes())
        files = {matrix["name"]: matrix for matrix in split["matrices"]}
        same_calls = split.get("calls_sha256") in (None, *digests([pool.beside(CALLS_SUFFIX)]).values())
        if same_calls and all(files[sample["name"]]["cells"] == sample["cells"] for sample in samples):
            return {listing.parent / files[sample["name"]]["file"]: [sample] for sample in samples}
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{listing} is damaged, or was made from other calls. Split that pool again.")


def _features(sources: Sources) -> pd.DataFrame:
    with open_matrix(next(iter(sources))) as opened:
        return opened.features


def _read_samples(
    pool: StoredPool, sources: Sources, scratch: Path
) -> Iterator[tuple[str, pd.DataFrame, SortedFeatures, Blocks]]:
    """Each sample's name in the project, its `obs`, the features and its counts."""
    calls = replace(pool.read_calls(), source=f"the calls of {shorten(pool.name)}")
    rows = calls.table.groupby(calls.column).indices
    if any(len(rows.get(s["name"], ())) != s["cells"] for s in pool.summary["samples"]):
        raise InputError(f"The calls beside {pool.path} do not fit that summary. Run that pool again.")
    obs = _obs(pool, calls)
    for source, samples in sources.items():
        members = [rows[sample["name"]] for sample in samples]
        wanted = replace(calls, table=calls.table.iloc[np.concatenate(members)])
        with matching_matrix(source, wanted) as (opened, columns), TemporaryDirectory(dir=scratch) as bins:
            groups = np.split(columns, np.cumsum([len(each) for each in members])[:-1])
            spool = Spool(Path(bins), groups, len(opened.stored), len(opened.features))
            fill(spool, opened)
            check_cells(spool.totals, columns, opened, wanted)
            kinds = sort_features(opened.features, pool)
            for group, sample in enumerate(samples):
                yield _name(pool, sample), obs.iloc[members[group]], kinds, spool.blocks(group)


def _obs(pool: StoredPool, calls: Assignments) -> pd.DataFrame:
    samples = pool.summary["samples"]
    # Whatever else a pool has, `donor` is the sheet's, so that the column means one thing in all of them.
    table = calls.table.rename(columns={"donor": "genetic_donor"}).assign(pool="", sample="")
    obs = as_obs(replace(calls, table=table), samples)
    obs["pool"] = pd.Categorical([pool.name] * len(obs))
    obs["sample"] = pd.Categorical(
        calls.names.map({sample["name"]: _name(pool, sample) for sample in samples})
    )
    obs["barcode"] = obs.index.to_numpy(object)
    if pool.stained_pool:
        obs["stained_pool"] = pd.Categorical([pool.stained_pool] * len(obs))
    first = ["pool", "sample", "barcode"]
    obs = obs[first + [key for key in obs if key not in first]]
    return obs.set_axis(f"{pool.name}{SEPARATOR}" + obs.index)
