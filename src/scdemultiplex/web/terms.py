"""The page's own words for what a message calls by the command's name, such as --cells."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass

from markupsafe import Markup, escape

from scdemultiplex.core.settings import Method

# A run writes the typed names and cutoffs to these files, so its messages name them.
SAMPLES_FILE, CUTOFFS_FILE = "samples.csv", "cutoffs.csv"
# A user who typed the names knows of no samples table.
TABLE_WORDS = ("the samples table", "The samples table")
METHODS = {Method.JOINT: "Joint model", Method.BETABINOMIAL: "Beta-binomial", Method.CUTOFF: "Cutoffs alone"}


@dataclass(frozen=True)
class Term:
    words: str
    control: str  # the id of the element that takes the option's place


TERMS = {
    "--cells": Term("the “Cell list” field", "cells"),
    "--samples": Term("the “Samples table” field", "samples"),
    "--genetics": Term("the “Genetics” field", "genetics"),
    "--rna": Term("the “Gene counts” field", "rna"),
    "--no-rna": Term("an unticked “Use the RNA” box", "use-rna"),
    "--variants": Term("the command's option --variants", "genetics"),
    "--known-donors": Term("the “Donors' genotypes” field", "known_donors"),
    "--initial-calls": Term("the “Calls to start from” field", "initial_calls"),
    "--compare": Term("the “Calls to compare” field", "compare"),
    "--wells": Term("the “Wells” menu", "wells"),
    "--pool": Term("the “Pool” menu", "pool-name"),
    "--prefix": Term("the name of the results", "name"),
    "--tags": Term("the “Hashtag” tick list", "hashtags"),
    "--tags none": Term("the “Tick none” button", "hashtags"),
    "--cutoffs": Term("the “Cutoff” fields", "cutoffs"),
    "--min-probability": Term("“Min. probability”", "min-probability"),
    "--method": Term("the method", "method"),
    **{f"--method {name}": Term(f"the method “{title}”", "method") for name, title in METHODS.items()},
    **dict.fromkeys((SAMPLES_FILE, *TABLE_WORDS), Term("the “Hashtags and samples” table", "hashtags")),
    CUTOFFS_FILE: Term("the “Cutoff” fields", "cutoffs"),
}
RESULT_CONTROLS = {"cutoffs", "method", "min-probability"}  # the result of a pool with tags has these too
_QUOTED = r"(?<!\w)'[^\n]*?'(?!\w)"


def _any_of(texts: Iterable[str]) -> str:
    """A pattern for any of the texts. The longest is tried first, so `--method cutoff` beats `--method`."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


_TERM = rf"(?<![\w/-])(?:{_any_of(TERMS)})(?![\w-])"


@dataclass(frozen=True)
class Wording:
    """Rewords messages for one page. What they quote, and the user's `names`, stay as they are."""

    names: Iterable[str] = ()
    pool_address: str = ""  # on a result's page, the address of the page that has the controls
    own_controls: Container[str] = ()  # those that the result's page has itself

    def __call__(self, message: str) -> Markup:
        """The message as HTML, with each term as a link to its control."""
        # The user's text is matched first, so that a term inside it is passed over.
        own_names = _any_of(name for name in self.names if re.search(_TERM, name))
        pattern = "|".join(filter(None, [_QUOTED, own_names, f"(?P<term>{_TERM})"]))
        html, copied_up_to = Markup(), 0
        for match in re.finditer(pattern, message):
            if match["term"]:
                term, before = TERMS[match["term"]], message[: match.start()]
                opens_sentence = not before or before.endswith((". ", "? "))
                words = term.words[0].upper() + term.words[1:] if opens_sentence else term.words
                page = "" if term.control in self.own_controls else self.pool_address
                link = Markup('<a href="{}#{}">{}</a>').format(page, term.control, words)
                html += before[copied_up_to:] + link
                copied_up_to = match.end()
        return html + escape(message[copied_up_to:])
