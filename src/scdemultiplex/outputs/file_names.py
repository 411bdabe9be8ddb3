"""Users' names as file names."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from anyascii import anyascii

from scdemultiplex.core.errors import InputError
from scdemultiplex.core.pool import CLASS_NAMES

MAX_PREFIX_BYTES = 200  # file systems allow 255 for a whole name
MAX_STEM_LENGTH = 100  # leaves room for a code and a suffix within any file system's limit
CODE_LENGTH = 6
_CLASSES = {name: name for name in CLASS_NAMES.values()}  # their files lie beside the samples'
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
# One or two Greek letters are symbols. Read as modern Greek, TNF-β would be TNF-v, and 10 μM would be 10 mM.
_GREEK = "[\u0391-\u03a9\u03b1-\u03c9]"
_GREEK_SYMBOLS = re.compile(f"(?<![\u0370-\u03ff]){_GREEK}{{1,2}}(?![\u0370-\u03ff])")
_MICRO = re.compile("\u03bc(?=[A-Za-z])")
# Signs that no file name should hold, and that may be all that tells two samples apart.
_SIGNS = {"<=": " le ", ">=": " ge ", "<": " lt ", ">": " gt ", "%": "pct"}


def check_prefix(name: str) -> None:
    """Refuse a prefix that would not give plain file names inside the output folder."""
    if not name.isprintable() or name[:1] in ("", ".", "-") or "/" in name or "\\" in name:
        raise InputError(f"--prefix must be a plain name with no slash or leading '.' or '-': {name!r}.")
    if len(name.encode()) > MAX_PREFIX_BYTES:
        raise InputError(f"--prefix must be at most {MAX_PREFIX_BYTES} bytes long.")


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """A safe file name for each name. No two are alike, whatever their case or the names' order.

    Names that would share a file, or are cut short, end in a code that is made from the whole name.
    """
    spelled = {name: _spelled(name) for name in names}
    claims = Counter(stem.lower() for stem in {**_CLASSES, **spelled}.values())
    stems: dict[str, str] = {}
    taken = set()
    # The classes, and then the names that are safe as typed, have the first claim on their own spelling.
    for name in sorted(spelled, key=lambda name: (name not in _CLASSES, spelled[name] != name, name)):
        stem, digest = spelled[name], name
        respelled_like_another = stem != name and claims[stem.lower()] > 1
        needs_code = not stem or len(stem) > MAX_STEM_LENGTH or respelled_like_another
        while needs_code or stem.lower() in taken:  # a code that is taken is hashed again
            digest = hashlib.sha256(digest.encode(errors="surrogatepass")).hexdigest()
            stem = f"{_shortened(spelled[name]) or 'sample'}-{digest[:CODE_LENGTH]}"
            needs_code = False
        taken.add(stem.lower())
        stems[name] = stem
    return {name: stems[name] for name in spelled}


def _spelled(name: str) -> str:
    """In ASCII, so that a file's name is the same under every locale and file system. May be empty."""
    text = _MICRO.sub("u", unicodedata.normalize("NFKC", name))
    text = anyascii(_GREEK_SYMBOLS.sub(lambda match: "".join(map(_letter_name, match[0])), text))
    text = re.sub("|".join(_SIGNS), lambda match: _SIGNS[match[0]], text)
    stem = "_".join(re.findall(r"[A-Za-z0-9_.+-]+", text)).rstrip(".")
    return f"_{stem}" if stem.startswith((".", "+", "-")) or _WINDOWS_DEVICE.match(stem) else stem


def _letter_name(letter: str) -> str:
    name = unicodedata.name(letter, "").rpartition(" ")[2].replace("LAMDA", "LAMBDA")
    return name.title() if letter.isupper() else name.lower()


def _shortened(stem: str) -> str:
    """Both ends, since long names often differ only in the last part."""
    half = MAX_STEM_LENGTH // 2 - 1
    return stem if len(stem) <= MAX_STEM_LENGTH else f"{stem[:half]}..{stem[-half:]}"
