from scdemultiplex.outputs.terminal import align, format_table


def test_the_table_counts_every_cell(called):
    result = called("A", "B")
    header, *lines, total = (line.split() for line in format_table(result).splitlines())
    assert header == ["Sample", "Cells", "Share", "Purity", "Staining"]
    assert {line[0]: int(line[1]) for line in lines} == result.calls["assignment"].value_counts().to_dict()
    assert total == ["All", "cells", "600", "100.0%"]


def test_a_method_with_no_purity_has_no_such_column(called):
    assert "Purity" not in format_table(called("A", "B", method="cutoff"))


def test_names_cannot_steer_the_terminal_or_shift_a_column():
    text = align([["\x1b[2J\n", "1"], ["患者", "22"], ["a\u202eb", "3"]], "<>")
    assert text.splitlines() == [r"\x1b[2J\n   1", "患者       22", r"a\u202eb    3"]
