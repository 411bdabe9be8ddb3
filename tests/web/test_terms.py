"""Every message that can reach the page is worded in the page's terms."""

import ast
import re
from pathlib import Path

import pytest
from web.serving import run, upload

import scdemultiplex
from scdemultiplex.web.terms import RESULT_CONTROLS, TABLE_WORDS, TERMS, Wording

SOURCE = Path(scdemultiplex.__file__).parent
# The page runs none of these but a simulation whose settings are fixed.
OTHER_COMMANDS = {"cli", "alleles", "project", "splitting", "annotation", "evaluation", "simulation"}
# These belong to another program or to the server's start, or are for a value that the page never sends.
COUNTING = {"--min-count", "--min-maf", "--cell-tag", "--umi-tag"}
NOT_THE_PAGES = {
    "core/settings.py": {"--fdr", "--max-iterations", "--threads", *COUNTING},
    "request.py": COUNTING,
    "core/records.py": {"--outdir"},
    "inputs/genetics": {"--scoring-method", "--rename-chrs"},
    "outputs": {"--outdir", "--export"},
    "web/server.py": {"--port"},
    "web/uploads.py": {"--max-upload"},
}
FLAG = re.compile(r"(?<![\w(-])--[a-z][a-z-]+(?![\w:-])|(?<=\()(?<!var\()--[a-z][a-z-]+")


def texts(path):
    """A module's strings, less its docstrings; or a template of the report."""
    if path.suffix == ".html":
        return [path.read_text()]
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = [node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return [node.value for node in constants if isinstance(node.value, str)]


def test_no_message_names_an_option_or_a_program_that_the_page_lacks():
    unknown = []
    for path in [*SOURCE.rglob("*.py"), *SOURCE.glob("report/templates/*.html")]:
        name = path.relative_to(SOURCE)
        if Path(name.parts[0]).stem in OTHER_COMMANDS:
            continue
        allowed = {
            flag for place, flags in NOT_THE_PAGES.items() if name.is_relative_to(place) for flag in flags
        }
        allowed |= TERMS.keys() if path.suffix == ".py" else set()  # a template's own text is not reworded
        for text in texts(path):
            unknown += [(name.as_posix(), flag) for flag in FLAG.findall(text) if flag not in allowed]
            unknown += [(name.as_posix(), word) for word in re.findall(r"\b(?:gunzip|bunzip2|zcat)\b", text)]
    assert not unknown, f"Give these a term and a control in the page, or reword them: {unknown}"


def test_every_term_has_its_control(server, table, tmp_path):
    def ids(address):
        return set(re.findall(r' id="([^"]+)"', server.get(address).text))

    (tmp_path / "sheet.csv").write_text("pool,sample,tags\nday1,A,HTO_1\nday2,B,HTO_1\n")
    pool = upload(server, table, samples=tmp_path / "sheet.csv")
    assert {term.control for term in TERMS.values()} <= ids(pool)
    assert ids(run(server, pool, pool="day1")["next"]) >= RESULT_CONTROLS


@pytest.mark.parametrize(
    ("message", "names", "worded"),
    [
        ("List them with --cells.", [], "List them with the “Cell list” field."),
        (
            "No. --prefix is odd (see --tags).",
            [],
            "No. The name of the results is odd (see the “Hashtag” tick list).",
        ),
        ("Try --method cutoff, or --method.", [], "Try the method “Cutoffs alone”, or the method."),
        ("Rename it in samples.csv.", [], "Rename it in the “Hashtags and samples” table."),
        ("Rename it in samples.csv.", ["samples.csv"], "Rename it in samples.csv."),
        ("The samples table gives it.", [], "The “Hashtags and samples” table gives it."),
        ("The samples table gives it.", TABLE_WORDS, "The samples table gives it."),
        ("No tag 'a --cells'. Use --tags.", [], "No tag 'a --cells'. Use the “Hashtag” tick list."),
        ("A tool's --pool isn't x --pool.", ["x --pool"], "A tool's the “Pool” menu isn't x --pool."),
        ("my_samples.csv has a--cells and --cells2.", [], "my_samples.csv has a--cells and --cells2."),
        ("<b>bold</b> &amp; --pool", [], "<b>bold</b> &amp; the “Pool” menu"),
    ],
)
def test_only_the_messages_own_words_are_reworded(message, names, worded):
    assert Wording(names)(message).striptags() == worded


def test_a_term_links_to_the_page_that_has_its_control():
    html = Wording((), "/pools/a", RESULT_CONTROLS)("Set --cutoffs or --cells.")
    assert re.findall(r'href="(.*?)"', html) == ["#cutoffs", "/pools/a#cells"]
