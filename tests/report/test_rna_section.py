import re

from calling.rna_pools import B_CELL, SHEET, draw_pool

from scdemultiplex.report import render_report


def section(result):
    found = re.search(r'<section id="rna">.*?</section>', render_report(result, name="pool"), re.DOTALL)
    return found and found[0]


def test_the_section_shows_the_groups_and_sexes_and_keeps_names_as_text():
    pool = draw_pool(800)
    pool = pool.unstain(pool.singles(of_type=B_CELL))
    genes = pool.genes()
    genes.var_names = genes.var_names.str.replace("CD79A", "<b>CD79A")
    result = pool.call(rna=genes, samples=SHEET.assign(sex="F"))
    page = section(result)
    assert "&lt;b&gt;CD79A" in page
    assert page.count("Poorly stained") == 1
    assert re.findall(r'<tr class="fail">\s*<th>(\w)', page) == ["B", "D"]
    assert "Other sex" in page
    by_group = page.partition('class="makeup"')[2].partition("</table>")[0]
    assert re.findall(r"<th>([A-D])</th>", by_group) == list("ABCD")
    cells = sum(int(text or 0) for text in re.findall(r'%\)">(\d*)</td>', by_group))
    assert cells == result.summary["classes"]["singlets"]


def test_what_was_not_judged_is_not_shown():
    pool = draw_pool(300)
    page = section(pool.call(without=["XIST", "RPS4Y1", "DDX3Y", "EIF1AY", "MT-CO1", "MT-CO3", "MT-ND4"]))
    assert not re.search("sex|mitochondrial", page, re.IGNORECASE)
    assert section(pool.call(rna=pool.genes()[:, :20].copy())) is None
