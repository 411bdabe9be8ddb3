"""The table of samples in a `cellranger multi` config."""

import re

from scdemultiplex.core.errors import InputError

# A spreadsheet may have put a byte-order mark or a quote before either.
_SECTION = re.compile(rb'(?:\xef\xbb\xbf)?[ \t"]*\[([a-z -]+)\][ \t",;]*(#.*)?', re.IGNORECASE)
_COMMENT = re.compile(rb'^[ \t"]*#.*|(?<=[\s,])#\s[^"]*$')  # a whole line, or its end; "mouse #1" is none
_KNOWN_SECTIONS = {b"samples", b"libraries", b"gene-expression"}


def samples_section(data: bytes, name: str) -> bytes | None:
    """The lines under [samples], without comments. None if the file is no such config."""
    sections: list[tuple[bytes, list[bytes]]] = []
    for line in data.splitlines():
        if heading := _SECTION.fullmatch(line):
            sections.append((heading[1].strip().lower(), []))
        elif sections:
            sections[-1][1].append(_COMMENT.sub(b"", line))
    if not any(heading in _KNOWN_SECTIONS for heading, _ in sections):
        return None
    found = [lines for heading, lines in sections if heading == b"samples"]
    if len(found) > 1:
        raise InputError(f"{name} has more than one [samples] section. Keep one.")
    if not found or not b"".join(found[0]).strip(b" \t,;"):
        raise InputError(
            f"{name} is a cellranger multi config with no [samples] section, or one that is empty or "
            "commented out. Add one with the columns sample_id,hashtag_ids, or leave out --samples."
        )
    return b"\n".join(found[0])
