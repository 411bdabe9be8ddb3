"""A pool as one page shows it.

A snapshot never changes. Each change of files, each check and each run makes a new one, with a new address.
So no tab can alter what another one runs, and a result always shows what it was made with.
"""

import errno
import os
import re
import secrets
from dataclasses import dataclass, field

from markupsafe import Markup

from scdemultiplex.web.choices import Choices
from scdemultiplex.web.inspection import Inspection
from scdemultiplex.web.runs import Run
from scdemultiplex.web.terms import TABLE_WORDS, Wording
from scdemultiplex.web.uploads import Upload

NO_SPACE = (
    "The disk that holds the uploads is full. Free some space on it and try again, "
    "or start the server with TMPDIR set to a folder on a larger disk."
)


def new_key() -> str:
    """Random, so that others on a shared computer cannot ask for what it names."""
    return secrets.token_hex(16)


@dataclass(frozen=True)
class Snapshot:
    upload: Upload
    choices: Choices = field(default_factory=Choices)
    found: Inspection | None = None  # None until the files have arrived and are checked
    run: Run | None = None
    number: int = 0  # of its counts, among all that the server was given
    results: list["Snapshot"] = field(default_factory=list)  # shared by all that come from one first page
    key: str = field(default_factory=new_key, init=False)

    @property
    def address(self) -> str:
        return f"/pools/{self.key}"

    @property
    def title(self) -> str:
        """The number comes first, as a tab shows little, and every pool's matrix may have one name."""
        if (counts := self.upload.argument("counts")) is None:
            return "New pool"
        return f"{self.number} · {counts.name if self.choices.name == Choices().name else self.choices.name}"

    def wording(self, choices: Choices | None = None) -> Wording:
        """Rewords messages, and leaves alone every name that the user has given."""
        found, choices = self.found or Inspection(), choices or self.choices
        names = [*found.pools, choices.name, *TABLE_WORDS * ("samples" in self.upload.chosen)]
        names += [part for files in self.upload.needed.values() for file in files for part in file.parts]
        names += [name for feature in found.features for name in (feature.name, feature.id)]
        names += [well.name or "" for well in found.wells]
        names += [name for samples in found.samples.values() for name in samples]
        names += [name.strip() for samples in choices.samples.values() for name in samples.values()]
        return Wording(names, self.address if self.run else "")

    def explain(self, error: Exception | str, choices: Choices | None = None) -> Markup:
        """An error in the page's words, with files named as the user knows them."""
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return Markup(NO_SPACE)
        root, slash = re.escape(str(self.upload.folder.parent)), re.escape(os.sep)
        folders = rf"{root}{slash}\w+{slash}(inputs{slash}(\w+{slash})?)?"
        return self.wording(choices)(re.sub(folders, "", str(error)))
