from scdemultiplex import demultiplex
from scdemultiplex.outputs.overview import align, format_table
from scdemultiplex.simulation import simulate_counts


def test_the_table_counts_every_cell(called):
    result = called("A", "B")
    header, *lines, total = (line.split() for line in format_table(result).splitlines())
    assert header == ["Sample", "Cells", "Share", "Purity", "Doublets", "left", "Staining", "Verdict"]
    assert {line[0]: int(line[1]) for line in lines} == result.calls["assignment"].value_counts().to_dict()
    assert [int(line[4]) for line in lines[:2]] == [each["doublets"] for each in result.summary["samples"]]
    assert total == ["All", "cells", "600", "100.0%"]


def test_unused_tags_share_a_row_but_a_named_one_keeps_its_own():
    counts = simulate_counts(600, 2)[0].assign(**{f"HTO_{n}": 0 for n in range(3, 13)})
    lines = format_table(demultiplex(counts, samples={"lost": "HTO_3"}, method="cutoff")).splitlines()
    absent = [line.split("  ")[0] for line in lines if "absent" in line]
    assert absent == ["lost", "9 other tags"]


def test_names_cannot_steer_the_terminal_or_shift_a_column():
    text = align([["\x1b[2J\n", "1"], ["患者", "22"], ["a\u202eb", "3"]], "<>")
    assert text.splitlines() == [r"\x1b[2J\n   1", "患者       22", r"a\u202eb    3"]
