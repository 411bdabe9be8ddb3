"""Tables as people save them."""

import csv
import datetime
import io

import pandas as pd
import pytest
from inputs import writers as w

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.workers import Workers
from scdemultiplex.inputs import read_table
from scdemultiplex.inputs.tables import layout

COUNTS = w.pool(cells=90)


def joined(rows, separator=",", end="\n", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return text.getvalue()


def numbered(rows):
    return [[str(number), *row] for number, row in enumerate(rows[1:], 1)]


SAVED = {
    "semicolons": lambda rows: joined(rows, ";"),
    "tabs": lambda rows: joined(rows, "\t"),
    "bars": lambda rows: joined(rows, "|"),
    "spaces": lambda rows: joined(rows, " "),
    "BOM and CRLF": lambda rows: "\ufeff" + joined(rows, end="\r\n"),
    "CR": lambda rows: joined(rows, end="\r"),
    "no last newline": lambda rows: joined(rows).rstrip(),
    "quoted": lambda rows: joined(rows, quoting=csv.QUOTE_ALL),
    "title": lambda rows: "Run 7\n\n" + joined(rows),
    "title with a comma": lambda rows: "Hashtags, run 7\n" + joined(rows),
    "padded title": lambda rows: joined([[t] + [""] * (len(rows[0]) - 1) for t in ("Run 7", "")] + rows, ";"),
    "separator hint": lambda rows: "sep=;\n" + joined(rows, ";"),
    "comment": lambda rows: "# made on 2024-01-02, by hand\n" + joined(rows),
    "comments below": lambda rows: (
        joined(rows[:2]) + "# checked, twice, by Ann, in May\n" + joined(rows[2:]) + "#end\n"
    ),
    "empty rows": lambda rows: joined(
        [[], *rows[:2], [""] * len(rows[0]), [], *rows[2:], [""] * len(rows[0])]
    ),
    "empty last columns": lambda rows: joined([[*row, "", ""] for row in rows]),
    "empty first column": lambda rows: joined([["", *row] for row in rows]),
    "stray spaces": lambda rows: joined([[f" {field} " for field in row] for row in rows]),
    "capital header": lambda rows: joined([[rows[0][0].upper(), *rows[0][1:]], *rows[1:]]),
    "pandas row numbers": lambda rows: joined([["", *rows[0]], *numbered(rows)]),
    "R row numbers": lambda rows: joined([rows[0], *numbered(rows)], " ", quoting=csv.QUOTE_ALL),
}


def rows_of(frame, label):
    return list(csv.reader(io.StringIO(frame.to_csv(index_label=label))))


@pytest.mark.parametrize("form", SAVED)
def test_counts(form, tmp_path):
    w.assert_holds(w.load(w.put(tmp_path / "t.csv", SAVED[form](rows_of(COUNTS, "barcode")))), COUNTS)


@pytest.mark.parametrize("form", SAVED)
def test_counts_with_tags_in_rows(form, tmp_path):
    w.assert_holds(w.load(w.put(tmp_path / "t.csv", SAVED[form](rows_of(COUNTS.T, "tag")))), COUNTS)


@pytest.mark.parametrize("form", SAVED)
def test_side_tables(form, tmp_path):
    tables = {
        "samples": [["sample", "tags"], ["NA", "HTO_1"], ["001", "HTO_2"], ["Müller a/b", "HTO_3"]],
        "cells": [["barcode"], *([barcode] for barcode in COUNTS.index[:60])],
        "cutoffs": [["tag", "cutoff"], ["HTO_2", "1.25"]],
        "initial_calls": [
            ["barcode", "call"],
            *([b, f"HTO_{i % 3 + 1}"] for i, b in enumerate(COUNTS.index)),
        ],
    }
    loaded = w.load(COUNTS, **{k: w.put(tmp_path / k, SAVED[form](rows)) for k, rows in tables.items()})
    w.assert_holds(loaded, COUNTS[:60])
    assert loaded.samples == ["NA", "001", "Müller a/b"]
    assert loaded.cutoffs == {(1, 1): 1.25}
    assert loaded.initial_calls.tolist() == [0, 1, 2] * 20


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize("tags", [1, 2, 3])
@pytest.mark.parametrize("transposed", [False, True])
def test_short_header_of_r(separator, tags, transposed, tmp_path):
    counts = COUNTS.iloc[:, :tags]
    text = (counts.T if transposed else counts).to_csv(sep=separator, index_label=False)
    w.assert_holds(w.load(w.put(tmp_path / "t.txt", text)), counts)


@pytest.mark.parametrize(
    "names", [("NA", "001", "a/b"), ("1", "2", "3"), ("=1+1", "a,b", "x;y"), ("δ", "β", "-")]
)
@pytest.mark.parametrize("transposed", [False, True])
def test_names_stay_as_typed(names, transposed, tmp_path):
    counts = COUNTS.set_axis(names, axis=1)
    w.assert_holds(w.load(w.put(tmp_path / "t.csv", (counts.T if transposed else counts).to_csv())), counts)


@pytest.mark.parametrize("name", ["cell {}", "{:04}", "{}"])
@pytest.mark.parametrize("transposed", [False, True])
def test_cells_need_not_be_sequences(name, transposed, tmp_path):
    counts = COUNTS.set_axis([name.format(i) for i in range(len(COUNTS))])
    w.assert_holds(w.load(w.put(tmp_path / "t.csv", (counts.T if transposed else counts).to_csv())), counts)


def test_barcodes_in_the_last_column(tmp_path):
    w.assert_holds(w.load(w.put(tmp_path / "t", COUNTS.assign(id=COUNTS.index).to_csv(index=False))), COUNTS)


def test_rows_of_tags_may_have_ids_and_remarks(tmp_path):
    rows = COUNTS.T.rename_axis("name").reset_index().set_axis(["a", "b", "c"]).assign(remark="ok", Total=9)
    w.assert_holds(w.load(w.put(tmp_path / "t.csv", rows.to_csv(index_label="id"))), COUNTS)


def test_totals_and_remarks_are_no_cells(tmp_path):
    text = COUNTS.to_csv() + "Total,9,9,9\n\nExported on Monday\n"
    w.assert_holds(w.load(w.put(tmp_path / "t.csv", text)), COUNTS)


@pytest.mark.parametrize("spelled", ["1234.0", "1.234e3", "1,234", "1 234", "1234,00", "1'234"])
def test_spellings_of_a_count(spelled, tmp_path):
    counts = COUNTS.astype(object)
    counts.iloc[70, 1] = spelled
    assert w.load(w.put(tmp_path / "t.csv", counts.to_csv(sep=";"))).counts[70, 1] == 1234


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("-3", "negative"),
        ("2.5", "not a whole number"),
        ("2,5", "not a whole number"),
        ("2.000", "thousands"),
        ("", "missing"),
        ("NA", "not a number"),
        ("TRUE", "not a number"),
        ("4294967297", "limit"),
        ("9" * 30, "limit"),
        ("inf", "limit"),
    ],
)
@pytest.mark.parametrize("transposed", [False, True])
def test_bad_count(value, cause, transposed, tmp_path):
    counts = COUNTS.astype(object)
    counts.iloc[70, 1] = value
    with pytest.raises(InputError, match=rf"t\.csv.*{cause}"):
        w.load(w.put(tmp_path / "t.csv", (counts.T if transposed else counts).to_csv()))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("barcode,HTO_1\n", "no counts"),
        (w.lines(COUNTS.index), "no counts"),
        (COUNTS.to_csv(header=False), "no header"),
        (COUNTS.to_csv(index=False), "barcode"),
        (pd.concat([COUNTS, COUNTS[:1]]).to_csv(), "repeated barcode"),
        (COUNTS.set_axis(["A", "A", "B"], axis=1).to_csv(), "more than one tag named 'A'"),
        (COUNTS.to_csv() + "ACGT,1,2,3,4\n", "line 92"),
        (COUNTS.to_csv() + '"ACGT,1,2,3\n', "quotes"),
        (COUNTS.to_csv()[:-6], "missing"),
        (COUNTS.T.to_csv()[:-20], "truncated"),
        (COUNTS.T.to_csv(index=False), "does not name its tags"),
        ((COUNTS / 7).to_csv(sep=";", decimal=",", float_format="%.3f"), "raw counts"),
        (COUNTS.assign(HTO_2=COUNTS["HTO_2"] + 0.5).to_csv(), "raw counts"),
        (COUNTS.to_csv().encode("utf-16"), "UTF-8"),
        (COUNTS.rename(columns={"HTO_1": "Müller"}).to_csv().encode("latin-1"), "UTF-8"),
        (b"PK\x03\x04", "workbook"),
    ],
    ids=lambda value: value if len(value) < 25 else "",
)
def test_bad_table(content, cause, tmp_path):
    with pytest.raises(InputError, match=rf"t\.csv.*{cause}"):
        w.load(w.put(tmp_path / "t.csv", content))


def test_read_table_gives_text(tmp_path):
    table = read_table(w.put(tmp_path / "t.csv.gz", "Truth\nCell ID;Call\n'-1;'=a\n002; NA \n"), ["call"])
    assert table.rows.to_numpy().tolist() == [["-1", "=a"], ["002", "NA"]]
    assert (list(table.barcodes), table.header("assignment", "call")) == (["-1", "002"], "Call")


def test_name_that_spans_lines_is_not_cut(tmp_path):
    counts = w.pool(tags=("HTO\n1", "HTO_2", "HTO_3"))
    with pytest.raises(InputError, match="spans lines"):
        w.load(w.put(tmp_path / "a.csv", counts.T.to_csv()))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_rows_are_numbered_as_in_a_spreadsheet(separator, end, tmp_path):
    text = 'Plan\n\npool,note\n\na,x\n,\nb,"y\nz"\n\n\nc,x\nd,x\ne,x\n\n'
    path = w.put(tmp_path / "t.csv", text.replace(",", separator).replace("\n", end))
    table = read_table(path, ["pool"]).rows
    assert table["pool"].to_dict() == {5: "a", 7: "b", 10: "c", 11: "d", 12: "e"}


@pytest.mark.parametrize("threads", [1, 3])
def test_a_row_too_wide_is_refused_by_its_line_wherever_a_chunk_starts(threads, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "CHUNK_VALUES", 20)
    lines = COUNTS.to_csv().splitlines()
    for at in range(70, 80):
        (tmp_path / "counts.csv").write_text("\n".join([*lines[:at], lines[at] + ",7", *lines[at + 1 :]]))
        with pytest.raises(InputError, match=f"in line {at + 1},"):
            w.load(tmp_path / "counts.csv", workers=Workers(threads))


def test_no_chunk_ends_inside_quotes(tmp_path, monkeypatch):
    rows = [["barcode", "remark"], *([f"cell{number}", 'a "two"\nlines'] for number in range(20))]
    (tmp_path / "cells.csv").write_text(joined(rows))
    for values in range(1, 12):
        monkeypatch.setattr(layout, "CHUNK_VALUES", values)
        assert read_table(tmp_path / "cells.csv").rows.to_numpy().tolist() == rows[1:]


def test_totals_and_repeated_headers_are_dropped_but_names_are_not(tmp_path):
    text = 'sample,tags,cells\n#1,A,5\nsample,tags,cells\nTotal,B,NA\nSum,,"1,200"\n,Total,7\n'
    table = read_table(w.put(tmp_path / "t.csv", text), ["sample"])
    assert (list(table.column("sample")), list(table.optional("cells"))) == (["#1", "Total"], ["5", ""])


def test_a_numbered_cell_of_a_sample_named_total_is_no_row_of_totals(tmp_path):
    text = "Cell_Index,call,umis\n716673,Total,5\n716680,Sorted,7\nTotal,both,12\n,Sum,12\n"
    assert list(read_table(w.put(tmp_path / "t.csv", text)).barcodes) == ["716673", "716680"]


@pytest.mark.parametrize("label", ["Total", "Total:", "Grand total", "SUBTOTAL"])
@pytest.mark.parametrize("start", ["{},", ",{}"])
def test_counts_and_side_tables_drop_the_same_totals(label, start, tmp_path):
    path = w.put(tmp_path / "t.csv", COUNTS.reset_index().to_csv() + start.format(label) + ",9,9,9\n")
    w.assert_holds(w.load(path), COUNTS)
    assert list(read_table(path).barcodes) == list(COUNTS.index)


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as file:
        for title, rows in sheets.items():
            cells = pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object)
            cells.to_excel(file, sheet_name=title, header=False, index=False)
    return path


PLAN = [
    ["Plan"],
    [],
    ["sample", "tags", "expected_cells"],
    [7, "HTO_1", 1500],
    ["NA", "HTO_2", "#DIV/0!"],
    ["Total", None, 1500],
]


def test_a_workbook_gives_its_one_table(tmp_path):
    path = workbook(tmp_path / "plan.xlsx", notes=[["Sample", "thawed late"]], plan=PLAN, empty=[])
    loaded = w.load(COUNTS, samples=path)
    assert (loaded.samples, loaded.sample_facts["7"].expected_cells) == (["7", "NA", "HTO_3"], 1500)


def test_a_date_in_a_workbook_has_no_time_of_day(tmp_path):
    rows = [["sample", "tags", "thawed"], ["a", "HTO_1", datetime.date(2026, 3, 1)]]
    loaded = w.load(COUNTS, samples=workbook(tmp_path / "plan.xlsx", plan=rows))
    assert loaded.sample_facts["a"].metadata == {"thawed": "2026-03-01"}


def test_a_workbook_with_two_such_tables_or_none_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"several worksheets.*'old', 'new'"):
        w.load(COUNTS, samples=workbook(tmp_path / "plan.xlsx", old=PLAN, new=PLAN))
    with pytest.raises(InputError, match=r"no \.xlsx workbook"):
        w.load(COUNTS, samples=w.put(tmp_path / "text.xlsx", "sample,tags\n"))
