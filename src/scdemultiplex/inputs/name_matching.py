"""Match the names that people type to the features that a file holds."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.wording import abridged_list, shorten

# After a tag's name: CITE-seq-Count's sequence, the reagent in 10x's references, BD's species and kind.
_SUFFIX = re.compile(
    r"(?<=.)([-_.][ACGT]{6,}|(?i:[-_. ]total[-_. ]?seq[-_. ]?[A-D]?)|_(hs|mm|flex)|[-|.](st|p)AbO)$"
)
_MOST_SUFFIXES = 4


def loose(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def shortenings(name: str) -> list[str]:
    """A name, and then that name without each suffix that a counter adds."""
    names = [name]
    while len(names) < _MOST_SUFFIXES and (suffix := _SUFFIX.search(names[-1])):
        names.append(names[-1][: suffix.start()])
    return names


def without_suffix(name: str) -> str:
    return shortenings(name)[-1]


def natural_order(name: str) -> tuple[str, str]:
    """A key that puts pool2 before pool10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name


class NameIndex:
    """Finds a feature by name or id: exactly if it can, else loosely."""

    def __init__(self, names: Sequence[str], ids: Sequence[str]) -> None:
        self.names = names
        # Each table maps a spelling to the positions that have it: the names and the ids as they are; then
        # both loosely; then the names loosely and without their suffixes.
        self._exact = _positions([name] for name in names), _positions([name] for name in ids)
        self._loose = [
            _positions(map(loose, pair) for pair in zip(names, ids, strict=True)),
            _positions(map(loose, shortenings(name)[1:]) for name in names),
        ]

    def matches(self, name: str) -> list[int]:
        """The features that fit best: none, one, or several that fit equally well."""
        by_name, by_id = (exact.get(name, []) for exact in self._exact)
        if by_name or by_id:
            return by_name if len(by_name) == 1 else by_id or by_name
        key = loose(name)
        return next((table[key] for table in self._loose if key and key in table), [])

    def find(self, name: str, where: str) -> int:
        """The one feature of this name; `where` is the file or option that named it."""
        hits = self.matches(name)
        if len(hits) > 1:
            raise InputError(
                f"{where}: '{shorten(name)}' fits several features: "
                f"{abridged_list(self.names[i] for i in hits)}. Spell it exactly, or use the feature's id."
            )
        if not hits:
            raise InputError(f"{where}: there is no tag '{shorten(name)}'. {self._suggestion(name)}")
        return hits[0]

    def _suggestion(self, name: str) -> str:
        keys = {loose(without_suffix(known)): known for known in self.names}
        if near := difflib.get_close_matches(loose(name)[:100], keys, n=5):
            return (
                f"The nearest are: {abridged_list(keys[key] for key in near)}. "
                "Correct its spelling or, if --tags leaves it out, add it there."
            )
        return f"Use one of: {abridged_list(self.names, 30)}, or add it to --tags."


def _positions(spellings: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for position, names in enumerate(spellings):
        for name in set(names):
            positions[name].append(position)
    return dict(positions)
