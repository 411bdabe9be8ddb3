"""One pass through every command, as processes. `.ci/newest` relies on it to miss none."""

import io
import json
from zipfile import ZipFile

import anndata
from web import serving

from scdemultiplex.cli import app

SHEET = "pool,counts,sample,tags,donor\nday1,outs,A,HTO_1,P1\nday1,outs,B,HTO_2,P2\nday1,outs,C,HTO_3,P3\n"
COMMANDS = [
    "simulate --outdir . --cells 600 --tags 3 --bam",
    "sheet sheet.csv",
    "count-alleles outs --variants sites.vcf --cells outs --outdir alleles",
    "run outs --samples samples.csv --genetics alleles --prefix day1 --outdir out",
    "split outs --calls out/day1.calls.csv --outdir out --format h5ad",
    "combine out --outdir out --h5ad project",
    "evaluate out/day1.calls.csv --truth truth.csv --groups groups.csv --json",
]


def test_none_is_left_out():
    names = {
        command.name or command.callback.__name__.replace("_", "-") for command in app.registered_commands
    }
    assert names == {"serve", *(command.split()[0] for command in COMMANDS)}


def test_from_reads_to_one_object(execute, tmp_path):
    (tmp_path / "sheet.csv").write_text(SHEET)
    (tmp_path / "groups.csv").write_text("tag,group\nA,HTO_1\nB,HTO_2\nC,HTO_3\n")
    for command in COMMANDS:
        done = execute("scdemultiplex", *command.split(), cwd=tmp_path)
        assert "Warning" not in done.stderr
        if command.startswith("sheet"):
            (tmp_path / "samples.csv").write_text(json.loads(done.stdout)["pools"][0]["samples_table"])
    assert json.loads(done.stdout)["ari"] > 0.9
    cells = anndata.read_h5ad(tmp_path / "out/project.h5ad").obs
    listed = (tmp_path / "out/day1.barcodes/B.txt").read_text().split()
    assert cells.query("donor == 'P2'")["barcode"].tolist() == listed
    assert (cells["rna_molecules"] > 0).all()


def test_serve(simulated, tmp_path):
    with serving.serving(tmp_path, limit_mb=50) as client:
        pool = serving.upload(client, simulated / "outs/filtered_feature_bc_matrix.h5")
        archive = ZipFile(io.BytesIO(serving.download(client, serving.run(client, pool))))
    assert json.loads(archive.read("results/pool.summary.json"))["cells"] == 2000
