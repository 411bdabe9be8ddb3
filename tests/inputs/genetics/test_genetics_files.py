"""Each program's files are read rightly, and bad ones are refused."""

import gzip
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from inputs import writers as w
from scipy.io import mmwrite

from scdemultiplex import InputError
from scdemultiplex.core.pool import DOUBLET, NEGATIVE
from scdemultiplex.evaluation import evaluate_files
from scdemultiplex.inputs.genetics import read_genetics
from scdemultiplex.inputs.genetics.sources import find_source, genetics_files
from scdemultiplex.inputs.genetics.tool_results import read_tool_result
from scdemultiplex.simulation import simulate_counts
from scdemultiplex.simulation.alleles import simulate_alleles, write_cellsnp

PUBLIC = Path(__file__).parents[4] / "shared" / "samples" / "genetics"
COUNTS = simulate_counts(200, 2)[0]
POOL = w.load(COUNTS)
REF, ALT = simulate_alleles(np.array([np.arange(200) % 2, np.full(200, -1)]), 300, 40)
# A singlet of the second donor, a doublet of the first and third, and a cell that is neither.
TOOLS = {
    "vireo": """cell donor_id prob_max prob_doublet n_vars best_singlet best_doublet
        {} donor1 1.00e+00 1e-20 90 donor1 donor0,donor1
        {} doublet 1e-9 1.00e+00 90 donor2 donor0,donor2
        {} unassigned 4.0e-01 1e-5 3 donor0 donor0,donor1""",
    "souporcell": """barcode status assignment log_prob_singleton log_prob_doublet cluster0 cluster1 cluster2
        {} singlet 1 -10 -30 -80 -10 -90
        {} doublet 2/0 -50 -20 -60 -99 -50
        {} unassigned 0/1 -2 -1.9 -2 -2.1 -3""",
    "demuxlet": """BARCODE DROPLET.TYPE SNG.BEST.GUESS SNG.BEST.LLK SNG.NEXT.GUESS SNG.NEXT.LLK \
            DBL.BEST.GUESS DBL.BEST.LLK
        {} SNG b-1 -10 a-1 -50 b-1,a-1,0.50 -20
        {} DBL c-1 -50 a-1 -60 a-1,c-1,0.50 -20
        {} AMB a-1 -nan b-1 -nan a-1,b-1,0.50 -nan""",
    "first demuxlet": """BARCODE BEST SNG.1ST SNG.LLK1 SNG.2ND SNG.LLK2 DBL.1ST DBL.2ND LLK12
        {} SNG-b-1 b-1 -10 a-1 -50 b-1 a-1 -20
        {} DBL-a-1-c-1-0.500 c-1 -50 a-1 -60 a-1 c-1 -20
        {} AMB-a-1-b-1-a-1/b-1 a-1 -2 b-1 -2.5 a-1 b-1 -2""",
}  # fmt: skip


def tool_file(folder, tool):
    path = folder / "result.tsv"
    path.write_text(
        "".join("\t".join(line.split()) + "\n" for line in TOOLS[tool].format(*COUNTS.index).splitlines())
    )
    return path


@pytest.fixture
def cellsnp(tmp_path):
    write_cellsnp(tmp_path / "cellsnp", [name[:-2] for name in COUNTS.index[::-1]], REF[::-1], ALT[::-1])
    return tmp_path / "cellsnp"


@pytest.fixture
def vartrix(tmp_path):
    for name, reads in (("ref", REF), ("alt", ALT)):
        mmwrite(tmp_path / f"{name}.mtx", reads.T)
    (tmp_path / "barcodes.tsv").write_text("\n".join(COUNTS.index))
    return tmp_path


def assert_reads(path):
    read = read_genetics(path, POOL)
    assert (read.ref_reads != REF).nnz == (read.alt_reads != ALT).nnz == 0
    return read


def test_cellsnp_by_its_folder_or_any_file_and_as_geo_names_it(cellsnp):
    assert assert_reads(cellsnp).sites["pos"].tolist() == list(range(400, 120_001, 400))
    assert_reads(cellsnp / "cellSNP.tag.DP.mtx")
    for path in list(cellsnp.iterdir()):
        path.with_name(f"GSM1_{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    (cellsnp / "reads.bam").touch()
    assert_reads(cellsnp)
    assert len(genetics_files(cellsnp)) == 4


def test_vartrix_and_souporcell_matrices(vartrix):
    assert assert_reads(vartrix).sites is None
    (vartrix / "barcodes.tsv").unlink()
    with pytest.raises(InputError, match="no list of its cells"):
        read_genetics(vartrix, POOL)
    pd.DataFrame({"status": "singlet", "assignment": 0}, COUNTS.index).to_csv(
        vartrix / "clusters.tsv", sep="\t"
    )
    assert_reads(vartrix / "alt.mtx")


def test_consensus_codes_are_refused(vartrix):
    mmwrite(vartrix / "alt.mtx", ((REF > 0).astype(int) + 2 * (ALT > 0).astype(int)).T)
    with pytest.raises(InputError, match="consensus codes"):
        read_genetics(vartrix, POOL)
    (vartrix / "ref.mtx").unlink()
    with pytest.raises(InputError, match="Consensus codes"):
        read_genetics(vartrix, POOL)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("tag.DP.mtx", lambda text: text[: len(text) // 2], "truncated"),
        ("samples.tsv", lambda text: text[17:], "shapes do not match"),
        ("base.vcf", lambda text: text[: text.rindex("\n1")], "shapes do not match"),
        ("tag.AD.mtx", lambda text: text.replace("300 200", "301 200", 1), "shapes do not match"),
        ("tag.AD.mtx", lambda text: text.replace("300 200", "11000000 200", 1), "past the limit"),
        ("tag.AD.mtx", lambda text: text.replace(" 1\n", " 99\n"), "more reads"),
        ("tag.AD.mtx", lambda text: text.replace(" 1\n", " 0.5\n"), "not counts"),
        ("samples.tsv", lambda text: text.translate(str.maketrans("AC", "CA")), "same pool"),
    ],
)
def test_bad_allele_counts_are_refused(cellsnp, name, change, message):
    path = cellsnp / f"cellSNP.{name}"
    path.write_text(change(path.read_text()))
    with pytest.raises(InputError, match=message):
        read_genetics(cellsnp, POOL)


def test_what_is_no_genetics_or_several_runs_is_refused(cellsnp):
    COUNTS.to_csv(cellsnp.parent / "counts.csv")
    shutil.copy(cellsnp / "cellSNP.tag.AD.mtx", cellsnp / "other_cellSNP.tag.AD.mtx")
    cases = {
        ".": "holds no genetics",
        "counts.csv": "not a genetic tool",
        "none": "not exist",
        "cellsnp": "several runs",
    }
    for name, message in cases.items():
        with pytest.raises(InputError, match=message):
            read_genetics(cellsnp.parent / name, POOL)


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool(tmp_path, tool):
    path = tool_file(tmp_path, tool)
    read = read_tool_result(find_source(path))[1]
    assert read.calls.tolist() == [1, DOUBLET, NEGATIVE]
    assert read.named == ("demuxlet" in tool,) * 3
    assert read.singlets[:, :2].argmax(axis=0).tolist() == [1, 2]
    assert read.partners[:, 0].max() < read.singlets[1, 0] - 5
    assert read.partners[:, 1].argmax() == 0
    assert read.partners[0, 1] > read.singlets[2, 1] + 5
    assert np.ptp(read.singlets[:, 2]) < 2
    path.write_text(path.read_text().rsplit("\t", 2)[0])
    with pytest.raises(InputError, match="truncated"):
        read_tool_result(find_source(path))


@pytest.mark.parametrize("tool", TOOLS)
def test_evaluate_matches_clusters_to_samples_on_the_shared_barcodes(tmp_path, tool):
    calls = pd.Series(["B", "Doublet", "Negative", "A"], COUNTS.index[:4], name="assignment")
    calls.to_csv(tmp_path / "calls.csv")
    scores = evaluate_files(tmp_path / "calls.csv", tool_file(tmp_path, tool))
    assert (scores.cells, scores.unscored, scores.f_score, scores.doublet_recall) == (3, 1, 1, 1)
    assert list(scores.clusters.values())[1] == "B"


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="needs the public files in ../shared")
@pytest.mark.parametrize(
    ("name", "tool", "singlets", "doublets"),
    [
        ("vireo_donor_ids.tsv", "vireo", 183, 17),
        ("souporcell_new_clusters.tsv", "souporcell", 181, 19),
        ("souporcell_old_clusters.tsv", "souporcell", 155, 36),
        ("demuxlet_popscle.best", "demuxlet", 175, 23),
        ("freemuxlet.clust1.samples.gz", "freemuxlet", 941, 6),
    ],
)
def test_public_files(name, tool, singlets, doublets):
    read = read_tool_result(find_source(PUBLIC / name))[1]
    called = read.calls >= 0
    assert (read.format, called.sum(), (read.calls == DOUBLET).sum()) == (tool, singlets, doublets)
    assert np.array_equal(read.singlets.argmax(axis=0)[called], read.calls[called])
    assert (read.partners.max(axis=0) > read.singlets.max(axis=0))[read.calls == DOUBLET].all()
    assert set(read.named) == {tool in ("vireo", "demuxlet")}


def test_the_names_of_nf_core_and_of_vartrix(cellsnp, vartrix):
    for path in list(cellsnp.iterdir()):
        path.rename(path.with_name(path.name.replace("cellSNP", "pool1")))
    assert assert_reads(cellsnp).sites is not None
    (vartrix / "alt.mtx").rename(vartrix / "out_matrix.mtx")
    (vartrix / "ref.mtx").rename(vartrix / "ref_matrix.mtx")
    assert_reads(vartrix)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ("0 200 0", "has no sites"),
        ("300 200 190000000", "truncated.*0 of the 190,000,000 entries"),
        ("9000000 200 190000000", "shapes"),
    ],
)
def test_a_header_without_sites_or_with_too_many_entries(cellsnp, sizes, message):
    for name in ("AD", "DP"):
        text = f"%%MatrixMarket matrix coordinate integer general\n%\n{sizes}\n"
        (cellsnp / f"cellSNP.tag.{name}.mtx").write_text(text)
    with pytest.raises(InputError, match=message):
        read_genetics(cellsnp, POOL)


def test_too_little_memory(cellsnp, monkeypatch):
    monkeypatch.setattr("scdemultiplex.inputs.formats.mtx.entries", Mock(side_effect=MemoryError))
    with pytest.raises(InputError, match="not enough memory"):
        read_genetics(cellsnp, POOL)


@pytest.mark.parametrize("form", ["L{lane}_{sequence}-1", "{sequence}-{lane}"])
def test_the_pools_own_lane_is_taken_of_several(tmp_path, form):
    def lanes(first):
        rows = [(form.format(lane=1, sequence=cell[:-2]), "A") for cell in first]
        rows += [(form.format(lane=2, sequence=cell[:-2]), "B") for cell in COUNTS.index]
        pd.DataFrame(rows, columns=["barcode", "donor"]).to_csv(tmp_path / "donors.csv", index=False)
        return read_genetics(tmp_path / "donors.csv", POOL)

    assert set(lanes([*simulate_counts(200, 2, seed=1)[0].index, *COUNTS.index[:5]]).calls) == {1}
    if form.startswith("L"):
        with pytest.raises(InputError, match="several wells or lanes"):
            lanes(COUNTS.index)


def table_of(folder, columns, name="result.csv"):
    table = pd.DataFrame(columns).set_axis(COUNTS.index[: len(next(iter(columns.values())))])
    table.to_csv(folder / name, sep="\t")
    return read_tool_result(find_source(folder / name))[1]


@pytest.mark.parametrize(
    ("donors", "names"),
    [
        ("A B A+B", ("A", "B")),
        ("1 3 3/1", ("1", "3")),
        ("1 3 3/2", ("1", "3")),
        ("SNG-0 SNG-1 DBL-3", ("0", "1")),
        ("CD4+ KO/WT CD4++KO/WT", ("CD4+", "KO/WT")),
        ("P1 P1/relapse Doublet", ("P1", "P1/relapse")),
    ],
)
def test_a_pair_is_a_doublet_and_no_donor(tmp_path, donors, names):
    read = table_of(tmp_path, {"donor": [*donors.split(), "N/A"]}, "pool.samples.tsv")
    assert (read.names, read.calls.tolist()) == (names, [0, 1, DOUBLET, NEGATIVE])


@pytest.mark.parametrize(
    ("tool", "columns"),
    [
        ("scSplit", {"Cluster": ["SNG-1", "SNG-0", "DBL-2"]}),
        ("demuxalot", {"0": ["B", "A", "A+B"]}),
        ("demuxalot", {"A": [0, 0.9, 0], "B": [1, 0, 0], "A+B": [1e-9, 0.1, 1]}),
        (
            "Demuxafy",
            {
                "Vireo_Individual_Assignment": ["A", "A", "A"],
                "AnyDoublet_DropletType": ["singlet", "singlet", "doublet"],
                "AnyDoublet_Individual_Assignment": ["B", "A", "A"],
            },
        ),
    ],
)
def test_the_tables_of_other_tools(tmp_path, tool, columns):
    read = table_of(tmp_path, columns)
    assert (read.format, read.calls.tolist()) == (tool, [1, 0, DOUBLET])
    assert (read.partners.max(axis=0) > read.singlets.max(axis=0)).tolist() == [False, False, True]


def test_a_sure_doublet_of_demuxalot_keeps_its_own_two_donors(tmp_path):
    read = table_of(
        tmp_path, {name: [float(name == "B+C")] * 2 for name in ("A", "B", "C", "A+B", "A+C", "B+C")}
    )
    assert {read.singlets[:, 0].argmax(), read.partners[:, 0].argmax()} == {1, 2}


def test_demuxafy_without_a_consensus_is_named(tmp_path):
    with pytest.raises(InputError, match="Demuxafy's table"):
        table_of(tmp_path, {f"{tool}_Individual_Assignment": ["A", "B"] for tool in ("Vireo", "Demuxlet")})


def test_souporcell_2_with_its_empty_fields(tmp_path):
    path = tool_file(tmp_path, "souporcell")
    expected = read_tool_result(find_source(path))[1]
    header, *rows = (line.split("\t") for line in path.read_text().splitlines())
    path.write_text(
        "".join("\t".join(row) + "\n" for row in [header, *([*r[:5], "", *r[5:], ""] for r in rows)])
    )
    assert np.array_equal(read_tool_result(find_source(path))[1].singlets, expected.singlets)


def test_a_table_without_a_header(tmp_path):
    calls = ["B\tS\t47.0", "A\tS\t3.5", "A+B\tD\t9.1"]
    path = tmp_path / "pool.assignments"
    path.write_text(
        "".join(f"{cell[:16]}\t{call}\n" for cell, call in zip(COUNTS.index, calls, strict=False))
    )
    read = read_tool_result(find_source(path))[1]
    assert (read.names, read.calls.tolist()) == (("A", "B"), [1, 0, DOUBLET])


def test_vireo_says_nothing_of_a_cell_without_variants_and_a_result_without_a_call_is_refused(tmp_path):
    columns = {"prob_max": [0.9, 0.6], "prob_doublet": 0.01, "n_vars": [30, 0], "best_singlet": "donor0"}
    columns |= {"best_doublet": "donor0,donor1"}
    read = table_of(tmp_path, {"donor_id": ["donor0", "unassigned"]} | columns)
    assert read.singlets.any(axis=0).tolist() == read.partners.any(axis=0).tolist() == [True, False]
    with pytest.raises(InputError, match="holds no call"):
        table_of(tmp_path, {"donor_id": ["unassigned"] * 2} | columns)


def test_vireo_without_doublets_says_nothing_of_them(tmp_path):
    donors = ["donor0", "donor1", "donor2"]
    columns = {"donor_id": donors, "prob_max": 1, "prob_doublet": 0, "best_singlet": donors}
    read = table_of(tmp_path, columns | {"best_doublet": "donor0,donor1", "doublet_logLikRatio": 0})
    assert read.singlets.argmax(axis=0).tolist() == [0, 1, 2]
    assert (read.partners == read.singlets.max(axis=0)).all()
    assert not read.weighed
