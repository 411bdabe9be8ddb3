"""The page's own words for what a message calls by the command's name, such as --cells."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from markupsafe import Markup, escape

from scdemultiplex.core.settings import Method

SAMPLES_FILE, CUTOFFS_FILE = "samples.csv", "cutoffs.csv"  # where a run writes what was typed
TABLE_WORDS = ("the samples table", "The samples table")  # which a user who typed the names has not given
METHOD_TITLES = {
    Method.JOINT: "Joint model",
    Method.BETABINOMIAL: "Beta-binomial",
    Method.CUTOFF: "Cutoffs alone",
}


@dataclass(frozen=True)
class Term:
    words: str
    control: str  # its id on the pool's page, and on the result's if that has it too


TERMS = {
    "--cells": Term("the “Cell list” field", "cells"),
    "--samples": Term("the “Samples table” field", "samples"),
    "--genetics": Term("the “Genetics” field", "genetics"),
    "--rna": Term("the “Gene counts” field", "rna"),
    "--no-rna": Term("an unticked “Use the RNA” box", "use-rna"),
    "--variants": Term("the command's option --variants", "genetics"),
    "--known-donors": Term("the command's option --known-donors", "genetics"),
    "--initial-calls": Term("the “Another tool's calls” field", "initial_calls"),
    "--pool": Term("the “Pool” menu", "pool-name"),
    "--prefix": Term("the name of the results", "name"),
    "--tags": Term("the “Hashtag” tick list", "hashtags"),
    "--cutoffs": Term("the “Cutoff” fields", "cutoffs"),
    "--min-probability": Term("“Min. probability”", "min-probability"),
    "--method": Term("the method", "method"),
    **{f"--method {name}": Term(f"the method “{title}”", "method") for name, title in METHOD_TITLES.items()},
    **dict.fromkeys((SAMPLES_FILE, *TABLE_WORDS), Term("the “Sample name” column", "hashtags")),
    CUTOFFS_FILE: Term("the “Cutoff” fields", "cutoffs"),
}
RESULT_CONTROLS = {"cutoffs", "method", "min-probability"}
_QUOTED = r"(?<!\w)'[^\n]*?'(?!\w)"


def _any_of(texts: Iterable[str]) -> str:
    longest_first = sorted(texts, key=len, reverse=True)
    return rf"(?<![\w/-])(?:{'|'.join(map(re.escape, longest_first))})(?![\w-])"


_TERM = re.compile(_any_of(TERMS))


@dataclass(frozen=True)
class Wording:
    """Rewords messages for one page. What they quote, and the user's `names`, stay as they are."""

    names: Iterable[str] = ()
    pool_address: str = ""  # on a result's page, where the other controls are

    def terms_in(self, message: str) -> list[re.Match[str]]:
        """Where the message itself, and not the user's text in it, has a term."""
        own = [re.escape(name) for name in sorted(self.names, key=len, reverse=True) if _TERM.search(name)]
        pattern = "|".join([_QUOTED, *own, f"(?P<term>{_TERM.pattern})"])
        return [match for match in re.finditer(pattern, message) if match["term"]]

    def __call__(self, message: str) -> Markup:
        """The message as HTML, with each term as a link to its control."""
        html, done = Markup(), 0
        for match in self.terms_in(message):
            term, before = TERMS[match[0]], message[: match.start()]
            opens = not before or before.endswith((". ", "? "))
            words = term.words[0].upper() + term.words[1:] if opens else term.words
            page = "" if term.control in RESULT_CONTROLS else self.pool_address
            html += before[done:] + Markup('<a href="{}#{}">{}</a>').format(page, term.control, words)
            done = match.end()
        return html + escape(message[done:])
