"""The donors' genotypes are read from a VCF as callers and imputers write it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from scdemultiplex import InputError
from scdemultiplex.core.genetics import AlleleCounts
from scdemultiplex.inputs.genetics.vcf import read_known_donors


def counted(sites, contig="1"):
    """Each site is `pos ref alt`, with a read of each allele."""
    table = pd.DataFrame(map(str.split, sites), columns=["pos", "ref", "alt"]).astype({"pos": int})
    reads = sparse.csr_array(np.ones((1, len(table))))
    return AlleleCounts("counts", "", None, reads, reads, table.assign(chrom=contig))


COUNTS = counted(["1 A G", "2 A G", "3 A G", "3 A T", "4 A G", "5 G A"])


def known(folder, records, names="P1 P2 P3", counts=COUNTS, newline="\n"):
    """Each record is `pos alt format samples...`."""
    lines = ["##fileformat=VCFv4.2", f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {names}"]
    lines += ['chr1 {} . A {} . . NOTE="# {}'.format(*record.split(" ", 2)) for record in records]
    (folder / "donors.vcf").write_text(
        "".join("\t".join(line.split()) + newline for line in lines), newline=""
    )
    return read_known_donors(folder / "donors.vcf", counts)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_kind_of_genotype(tmp_path, newline):
    records = [
        "1 G GT 0/0 1|0 1/1",
        "2 G GT:DP ./.:0 ./1 1:9",
        "3 G,T GT 0/1 2/2 0/0",
        "4 AT GT 0/1 0/1 0/1",
        "5 G GP:DS 1,0,0:0.25 . 0,0,1:2",
        "9 G GT 0/0 0/0 0/0",
    ]
    read = known(tmp_path, records, newline=newline)
    assert read.names == ("P1", "P2", "P3")
    order = np.lexsort((read.sites["alt"], read.sites["pos"]))
    assert read.sites.to_numpy()[order].tolist() == [
        ["chr1", int(at), "A", alt] for at, alt in ("1G", "2G", "3G", "3T", "5G")
    ]
    none = np.nan
    expected = [[0, 1, 2], [none, none, 2], [1, none, 0], [none, 2, 0], [0.25, none, 2]]
    np.testing.assert_array_equal(read.dosages.T[order], expected)


@pytest.mark.parametrize(("last", "kept"), [("3 A C", [1, 2, 3]), ("3 T G", [1])])
def test_sites_that_read_alike_on_both_strands_go_if_others_are_on_the_other_strand(tmp_path, last, kept):
    records = [f"{site} GT 0/0 0/1 1/1" for site in ("1 G", "2 T", "3 C")]
    read = known(tmp_path, records, counts=counted(["1 A G", "2 A T", last]))
    assert sorted(read.sites["pos"]) == kept


def test_a_genomes_prefix_is_no_other_contig(tmp_path):
    assert len(known(tmp_path, ["1 G GT 0/0 0/1 1/1"], counts=counted(["1 A G"], "GRCh38_chr1")).sites) == 1


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        (["1 G GT"], {"names": ""}, "no donors"),
        (["1 G GT 0/0 0/1"], {"names": "P1 P1"}, "several columns for P1"),
        (["9 G GT 0/0 0/1 0/0"], {}, "none of the sites"),
        (["1 G GT 0/0 0/1 0/0"], {"counts": counted(["1 A G"], "NC_000001.11")}, "chr1.*NC_000001.11"),
        (["1 G DP 3 4 5"], {}, "no genotype"),
        (["1 G GT 0/0"], {}, "damaged"),
        (["1 G GT 0/0 0/1 0/0"], {"counts": replace(COUNTS, sites=None)}, "at known sites"),
    ],
)
def test_refusals(tmp_path, records, options, message):
    with pytest.raises(InputError, match=message):
        known(tmp_path, records, **options)
