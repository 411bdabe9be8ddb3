"""The columns and folders are those in Cell Ranger's source."""

import gzip
import shutil

import pandas as pd
import pytest

from scdemultiplex import InputError
from scdemultiplex.splitting import split_matrix
from scdemultiplex.splitting.vdj import AIRR, ALL, FILTERED

STRAY = "TTTTTTTTTTTTTTTT-1"


def contigs(barcodes, chains=("TRA", "TRB"), is_cell="true"):
    header = (
        "sample,barcode,is_cell,contig_id,high_confidence,chain,d_gene,j_gene,cdr3,umis,raw_clonotype_id\n"
    )
    return header + "".join(
        f",{barcode},{is_cell},{barcode}_contig_{n},true,{chain},,{chain}J1,NA,007,None\n"
        for n, chain in enumerate(chains)
        for barcode in barcodes
    )


def airr(barcodes, chain="TRB"):
    rows = (f"{barcode}\tclonotype1\t{barcode}_contig_1\tT\t{chain}J1\t\tT\n" for barcode in barcodes)
    return "cell_id\tclone_id\tsequence_id\tproductive\tj_call\td_sequence_start\tis_cell\n" + "".join(rows)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


@pytest.fixture
def calls(simulated):
    return pd.read_csv(simulated / "truth.csv", index_col="barcode")["truth"].rename("call")


@pytest.fixture
def split(simulated, calls, tmp_path):
    calls.to_csv(tmp_path / "calls.csv")
    (tmp_path / "outs").mkdir()
    shutil.copy(simulated / "outs/filtered_feature_bc_matrix.h5", tmp_path / "outs")

    def split(*vdj, matrix=tmp_path / "outs"):
        written = split_matrix(matrix, tmp_path / "calls.csv", tmp_path / "out", "pool", vdj=vdj)["vdj"]
        return {each["file"].removeprefix("pool.vdj/"): each for each in written}

    return split


def test_each_sample_gets_its_rows_as_they_were_written(split, calls, tmp_path, caplog):
    cells = list(calls[calls != "HTO_2"].index[::3])
    makers = {
        f"vdj_t/{FILTERED}": contigs,
        f"vdj_t/{AIRR}": airr,
        f"vdj_b/{AIRR}": lambda of: airr(of, "IGH"),
    }
    for file, make in makers.items():
        put(tmp_path / "outs/per_sample_outs/run" / file, make([STRAY, *cells]))
    put(tmp_path / f"outs/multi/vdj_t/{ALL}", contigs([STRAY], is_cell="false"))
    put(tmp_path / f"outs/per_sample_outs/run/vdj_b/{FILTERED}", "")
    written = split()
    assert len(written) == 8 * 4
    for name in set(calls):
        own = [barcode for barcode in cells if calls[barcode] == name]
        for file, make in makers.items():
            assert (tmp_path / "out/pool.vdj" / name / file).read_text() == make(own)
        listed = written[f"{name}/vdj_t/{FILTERED}"]
        assert (listed["name"], listed["cells"], listed["contigs"]) == (name, len(own), 2 * len(own))
    assert caplog.text.count("having no call: 1 cell.") == 3
    shutil.rmtree(tmp_path / "outs/per_sample_outs")
    shutil.rmtree(tmp_path / "outs/multi")
    assert (split(), (tmp_path / "out/pool.vdj").exists()) == ({}, False)


def test_given_tables_are_known_by_their_content_in_any_spelling_of_the_barcodes(split, calls, tmp_path):
    bare = [barcode.removesuffix("-1") for barcode in calls.index]
    written = split(
        put(tmp_path / "GSM1_bcr.csv.gz", contigs(bare, ("IGH", "IGK")).replace(",", ";")),
        put(tmp_path / "gd.tsv", airr(bare, "TRG")),
        put(tmp_path / "tcr/outs" / FILTERED, contigs(bare)).parents[1],
    )
    own = {file: each["cells"] for file, each in written.items() if each["name"] == "HTO_1"}
    files = (f"vdj_b/{FILTERED}", f"vdj_t_gd/{AIRR}", f"vdj_t/{FILTERED}")
    assert own == {f"HTO_1/{file}": (calls == "HTO_1").sum() for file in files}
    written_cells = pd.read_csv(tmp_path / f"out/pool.vdj/HTO_1/vdj_t_gd/{AIRR}", sep="\t")["cell_id"]
    assert written_cells.tolist() == calls.index[calls == "HTO_1"].tolist()


def test_tables_that_cell_ranger_has_cut_by_its_own_calls_give_way_to_the_pools(
    split, calls, tmp_path, caplog
):
    for sample in "AB":
        put(tmp_path / f"outs/per_sample_outs/{sample}/vdj_t/{FILTERED}", contigs(calls.index[:9]))
    put(tmp_path / f"outs/vdj_t/{ALL}", contigs(calls.index))
    assert {file.split("/", 1)[1] for file in split()} == {f"vdj_t/{ALL}"}
    assert "per_sample_outs are left out" in caplog.text


def test_a_wrong_table_is_refused(split, calls, tmp_path):
    elsewhere = [barcode[:16][::-1] + "-1" for barcode in calls.index[50:]]
    ours = put(tmp_path / FILTERED, contigs(calls.index))
    for given, cause in (
        (
            [put(tmp_path / "other.csv", contigs([*calls.index[:50], *elsewhere]))],
            "Only 50 of the 2,000 barcodes",
        ),
        (
            [ours, put(tmp_path / "again.csv", contigs(calls.index))],
            "would both be written as vdj_t/filtered",
        ),
        ([tmp_path / "calls.csv"], "is not a V.D.J table"),
        ([tmp_path / "outs"], "holds no V.D.J table"),
        ([tmp_path / "missing.csv"], "does not exist"),
    ):
        with pytest.raises(InputError, match=cause):
            split(*given)
    with pytest.raises(InputError, match="Give it with --vdj"):
        split(matrix=ours)
    assert not (tmp_path / "out").exists()


def test_rows_that_begin_and_end_with_empty_fields_keep_their_header(split, calls, tmp_path):
    split(put(tmp_path / ALL, contigs(calls.index).replace(",None", ",")))
    own = contigs(calls.index[calls == "HTO_1"]).replace(",None", ",")
    assert (tmp_path / "out/pool.vdj/HTO_1/vdj_t" / ALL).read_text() == own


def test_a_run_that_cell_ranger_demultiplexed_is_told_by_the_singlets_that_it_marks_as_no_cell(
    split, calls, tmp_path, caplog
):
    singlets = calls.index[calls.str.startswith("HTO")]
    rows = [
        f"{'AB'[n % 2]},{barcode},true,c,true,{'AB'[n % 2]}_clonotype1" for n, barcode in enumerate(singlets)
    ]
    rows[:7] = [f",{barcode},false,c,true," for barcode in singlets[:7]]
    rows[7] = f",{singlets[7]},false,c,false,"
    rows += [f",{barcode},false,c,true," for barcode in (STRAY, calls.index[calls == "Negative"][0])]
    text = "\n".join(["sample,barcode,is_cell,contig_id,productive,raw_clonotype_id", *rows])
    put(tmp_path / "outs/vdj_t" / ALL, text)
    split()
    assert "marks 7 singlets with a productive contig as no cell" in caplog.text
    assert "without a [samples] section" in caplog.text
    caplog.clear()
    put(tmp_path / "outs/vdj_t" / ALL, text.replace("\nB,", "\nA,"))
    split()
    assert not caplog.text


def test_a_later_wells_table_finds_its_own_well_though_it_ends_in_1(tmp_path, calls):
    sequences = calls.index.str.removesuffix("-1")
    barcodes = [*(sequences[:110] + "-1"), *(sequences[100:200] + "-2")]  # ten are in both wells
    pd.DataFrame({"Gene": 1}, barcodes).to_csv(tmp_path / "genes.csv", index_label="barcode")
    pd.DataFrame({"barcode": barcodes, "call": 110 * ["A"] + 100 * ["B"]}).to_csv(tmp_path / "calls.csv")
    # As many barcodes that are no cell are, by chance, in well 1.
    no_cells = contigs(sequences[:100] + "-1", is_cell="false").partition("\n")[2]
    table = put(tmp_path / ALL, contigs(sequences[100:200] + "-1") + no_cells)
    written = split_matrix(tmp_path / "genes.csv", tmp_path / "calls.csv", tmp_path, "pool", vdj=[table])[
        "vdj"
    ]
    assert [(each["name"], each["cells"]) for each in written] == [("A", 0), ("B", 100)]
    joined_by = pd.read_csv(tmp_path / written[1]["file"])["barcode"]
    in_matrix = pd.read_csv(tmp_path / "pool.matrices/B/barcodes.tsv.gz", header=None)[0]
    assert joined_by.tolist() == 2 * in_matrix.tolist()


def test_the_column_of_cells_is_the_one_that_holds_them(tmp_path):
    put(tmp_path / "genes.csv", "barcode,Gene\n101,1\n102,1\n103,1\n")
    put(tmp_path / "calls.csv", "barcode,call\n101,A\n102,B\n103,B\n")
    table = put(tmp_path / "Contigs.csv", "Reads,Droplet,Contig_ID\n7,101,x\n8,103,y\n")
    split_matrix(tmp_path / "genes.csv", tmp_path / "calls.csv", tmp_path, "pool", vdj=[table])
    assert (tmp_path / "pool.vdj/B/vdj/contigs.csv").read_text() == "Reads,Droplet,Contig_ID\n8,103,y\n"
