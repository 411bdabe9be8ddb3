"""The sheet of pools, as people save it and as they get it wrong."""

import csv
import io
import json
from dataclasses import asdict
from pathlib import Path

import pytest
from typer.testing import CliRunner

from scdemultiplex.cli import app
from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs.sheets.pool_sheet import COLUMNS, TypedPath, read_pool_sheet
from scdemultiplex.inputs.sheets.samples import FILE_COLUMNS, POOL_HEADERS, TAG_HEADERS, read_samples

ASSETS = Path(__file__).parents[3] / "assets"
SCHEMA = json.loads((ASSETS / "schema_input.json").read_bytes())
CLEAN = 'pool,counts,samples,tags\nNA,a.h5,s.csv,"A,B"\n001,b.h5,,\nMüller a/b,a.h5,,\n'
POOLS = [
    ("NA", "A,B", {"counts": "a.h5", "samples": "s.csv"}),
    ("001", None, {"counts": "b.h5"}),
    ("Müller a/b", None, {"counts": "a.h5"}),
]
BY_SAMPLE = (
    "pool;counts;sample;tags;min_probability;stained_pool;well;Age (y);stage;run;type;genotype;cohort;note\n"
    'p;a.h5;NA;A|B;0,90;tube;1;7;;;;;;"5"" dish,\nleft"\n'
    "q;b.h5;NA;NA;NA\n"
    "p;./a.h5;001;C;0.9\n"
)


def separated(separator):
    return CLEAN.replace(",", separator).replace(f"A{separator}B", "A,B")


SAVED = {
    "clean": CLEAN,
    "tabs": separated("\t"),
    "semicolons": separated(";").replace('"', ""),
    "bars": separated("|"),
    "excel": "\ufeffsep=;\r\n" + separated(";").replace("\n", "\r\n"),
    "bom": "\ufeff" + CLEAN,
    "old_mac": CLEAN.replace("\n", "\r"),
    "no_last_newline": CLEAN.rstrip(),
    "title": 'Pools, 5" plate\n\n' + CLEAN,
    "empty_rows": "\n" + CLEAN.replace("\n", "\n,,,\n \n"),
    "notes": CLEAN + "# checked\n",
    "total": CLEAN + "Total,,,4\n",
    "code_fence": f"```csv\n{CLEAN}```\n",
    "empty_columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "short_rows": CLEAN.replace(",,\n", "\n"),
    "case": CLEAN.replace("pool,counts,samples", "Pool,COUNTS,Samples:"),
    "spaces": separated(" ,\u00a0").replace('\u00a0"', ' "').replace("\n", " \n"),
    "repeated_header": CLEAN.replace("001", "pool,counts,samples,tags\n001"),
    "other_columns": CLEAN.replace("tags", "tags,notes,batch").replace('B"', 'B","two\nlines ""quoted""",1'),
    "r_csv": '"","pool","counts","samples","tags"\n"1","NA","a.h5","s.csv","A,B"\n'
    '"2","001","b.h5",NA,NA\n"3","Müller a/b","a.h5",NA,NA\n',
    "r_short_header": "pool\tcounts\tsamples\ttags\n1\tNA\ta.h5\ts.csv\tA,B\n"
    "2\t001\tb.h5\tNA\tNA\n3\tMüller a/b\ta.h5\tNA\tNA\n",
}
WRONG = {
    "empty": ("", "is empty"),
    "other_table": ("sample,tags\nx,A\n", "needs a header row with the columns pool,counts"),
    "no_rows": ("pool,counts\n", "lists no samples or pools"),
    "latin1": (CLEAN.encode("latin-1"), "not UTF-8 text"),
    "utf16": (CLEAN.encode("utf-16"), "CSV UTF-8"),
    "huge": ("pool,counts\n" + "p,a.h5\n" * 200_000, "rows"),
    "after_a_title": ("title\n\npool,counts\np,a.h5\n\nq,\n", "row 6: 'counts' is empty"),
    "after_two_lines": ('pool,counts,note\np,a.h5,"x\ny"\nq,,z\n', "row 3: 'counts' is empty"),
    "each_problem": ("pool,counts\np,\nq,\n", "row 2: 'counts' is empty.*row 3: 'counts' is empty"),
    "no_pool": ("pool,counts\np,a.h5\n,b.h5\n", "row 3: there is no pool"),
    "many_problems": (
        "pool,counts\n" + "".join(f"p{n},\n" for n in range(50)),
        "row 21: [^\n]*\n  And 30 more.$",
    ),
    "repeated_pool": ("pool,counts\np,a.h5\np,b.h5\n", "row 2: the pool 'p' is in other rows too"),
    "repeated_column": ("pool,counts,Counts\np,a.h5,b.h5\n", "more than one column 'counts'"),
    "misspelt_column": ("pool,counts,cutofs\np,a.h5,s.csv\n", "'cutofs' is unknown. Name it 'cutoffs'"),
    "singular": ("pool,counts,genetic\np,a.h5,s.csv\n", "'genetic' is unknown. Name it 'genetics'"),
    "vcf": ("pool,counts,VCF\np,a.h5,sites\n", "'VCF' would not be read.*'variants'.*'known_donors'"),
    "reads": ("pool,counts,alignments\np,a.h5,p.bam\n", "'alignments' would not be read. Name it 'bam'"),
    "bam_and_genetics": ("pool,counts,bam,genetics\np,a.h5,p.bam,g\n", "row 2: the pool has both 'bam'"),
    "named_pools": ('pool,counts,name,tags\np,a.h5,first,"A,B"\n', "'name' would make one sample"),
    "two_spellings": ("pool,counts,sample,tags\np,a.h5,x,A\nP,a.h5,y,B\n", "row 3: the pool 'p' is spelled"),
    "bare_tags": ("pool,counts,tags\np,a.h5,A,B\nq,a.h5,A\n", "'B' is in no column"),
    "bare_tags_only": ("pool,counts,tags\np,a.h5,A,B\n", "'B' is in no column"),
    "line_break": ('pool,counts\n"p\nq",a.h5\n', "row 2: a name holds a line break"),
    "no_tags": ("pool,counts,sample\np,a.h5,s.csv\n", "row 2: the sample has no tags"),
    "no_sample": ("pool,counts,sample,tags\np,a.h5,x,A\np,,,B\n", "row 3: 'B' has no sample"),
    "samples_twice": ("pool,counts,sample,tags,samples\np,a.h5,x,A,s.csv\n", "row 2: .* both in this sheet"),
    "percent": ("pool,counts,min_probability\np,a.h5,90\n", "row 2: min_probability '90' is not a number"),
    "two_tubes": (
        "pool,counts,sample,tags,stained_pool\np,a.h5,x,A,one\np,,y,B,two\n",
        "row 3: .* more than one stained_pool: one, two",
    ),
    "two_donors": (
        "pool,counts,sample,tags,donor\np,a.h5,x,A,1\np,,y,B,2\np,,x,C,3\np,,z,D,4\n",
        "row 4: 'x' has two values of donor",
    ),
    "no_cells": ("pool,counts,sample,tags,expected_cells\np,a.h5,x,A,0\n", "row 2: .* number above 0"),
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "sheet.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_pool_sheet(tmp_path / "sheet.csv")

    return read


def records(text):
    return [{key: value for key, value in row.items() if value} for row in csv.DictReader(io.StringIO(text))]


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_pools(read, name):
    pools = read(SAVED[name]).pools
    assert [(p.name, p.tags, {key: typed[0].path for key, typed in p.files.items()}) for p in pools] == POOLS


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_sheet_gets_its_cause(read, name):
    text, cause = WRONG[name]
    with pytest.raises(InputError, match=f"(?s){cause}"):
        read(text)


def test_a_pool_gets_its_own_rows_with_their_metadata_and_no_paths(read):
    first, second = read(BY_SAMPLE).pools
    assert (first.min_probability, first.stained_pool, first.tags) == (0.9, "tube", None)
    assert first.files == {"counts": [TypedPath("a.h5", 2), TypedPath("./a.h5", 4)]}
    facts = {"well": "1", "Age (y)": "7", "note": '5" dish,\nleft'}
    assert records(first.samples_table) == [
        {"sample": "NA", "tags": "A|B", **facts, "stained_pool": "tube"},
        {"sample": "001", "tags": "C", "stained_pool": "tube"},
    ]
    assert (second.name, second.tags, second.min_probability, second.samples_table) == ("q", None, None, None)


@pytest.mark.parametrize("pool", POOL_HEADERS)
@pytest.mark.parametrize("tags", TAG_HEADERS)
def test_the_pipeline_and_the_command_read_one_sheet_alike(read, tmp_path, pool, tags):
    files = dict.fromkeys(set(FILE_COLUMNS) - {"samples", "genetics"}, "file")
    rows = [f"{name},x,{name}{tag},F,{','.join(files.values())}\n" for name in "pq" for tag in "12"]
    own = read(f"{pool},Sample ID,{tags},sex,{','.join(files)}\n{''.join(rows)}").pools[1]
    (tmp_path / "own.csv").write_text(own.samples_table)
    through_pipeline, direct = read_samples(tmp_path / "own.csv"), read_samples(tmp_path / "sheet.csv", "q")
    assert (through_pipeline.rows, through_pipeline.facts) == (direct.rows, direct.facts)
    assert direct.facts["x"].metadata == {"sex": "F"}
    assert own.files.keys() == files.keys()


def test_pools_may_have_their_tags_under_different_headers(read):
    pools = read("pool,counts,sample,cmo_ids,hashtag_ids\np,a.h5,x,CMO301,\nq,b.h5,y,,HTO_1\n").pools
    assert records(pools[1].samples_table) == [{"sample": "y", "hashtag_ids": "HTO_1"}]


def test_metadata_without_a_sample_is_named_as_unused(read):
    assert read(CLEAN).warnings == []
    [warning] = read("pool,counts,name,batch,empty\np,a.h5,first,1,NA\n").warnings
    assert warning.endswith("no 'sample': name, batch.")


def test_the_command_prints_the_pools():
    printed = CliRunner().invoke(app, ["sheet", str(ASSETS / "test/project.csv")]).stdout
    assert json.loads(printed) == asdict(read_pool_sheet(ASSETS / "test/project.csv"))


def test_the_schema_has_the_readers_columns():
    rules = SCHEMA["items"]["properties"]
    assert rules.keys() == {*COLUMNS, "donor", "sex", "expected_cells"}
    assert {column for column, rule in rules.items() if rule.get("exists")} == set(FILE_COLUMNS)


def fits_schema(text):
    jsonschema = pytest.importorskip("jsonschema", reason="it comes with the locked test tools")
    numbers = ("min_probability", "expected_cells")  # nf-schema makes numbers of them, too
    rows = [row | {key: float(row[key]) for key in numbers if key in row} for row in records(text.lower())]
    return jsonschema.Draft202012Validator(SCHEMA).is_valid(rows)


@pytest.mark.parametrize("name", ["project.csv", "pools.csv"])
def test_the_schema_takes_the_shipped_sheets(name):
    assert fits_schema((ASSETS / "test" / name).read_text())


@pytest.mark.parametrize(
    "name",
    ["no_rows", "no_pool", "vcf", "bam_and_genetics", "samples_twice", "percent", "no_cells"],
)
def test_the_schema_refuses_what_the_reader_refuses_within_a_row(name):
    assert not fits_schema(WRONG[name][0])


def test_a_pool_with_genetics_needs_no_tags_and_may_state_its_wells(read):
    (pool,) = read("pool,counts,bam,wells,sample,donor\np,outs,p.bam,none,a,P1\np,,,,b,P2\n").pools
    assert (pool.wells, records(pool.samples_table)[1]) == ("none", {"sample": "b", "donor": "P2"})
