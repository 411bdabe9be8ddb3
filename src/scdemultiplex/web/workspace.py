"""All that one server holds: a private folder, the snapshots of its pools, and their tasks.

A snapshot is a pool as one page shows it, and never changes. Each change of files, each check and each run
makes a new one, with a new address. So no tab can alter what another one runs, and a result always shows
what it was made with.
"""

import errno
import itertools
import logging
import os
import re
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from markupsafe import Markup

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError
from scdemultiplex.inputs import Request
from scdemultiplex.web.inspection import Choices, Inspection, inspect
from scdemultiplex.web.runs import Run, run_pool
from scdemultiplex.web.terms import RESULT_CONTROLS, TABLE_WORDS, Wording
from scdemultiplex.web.uploads import ChosenFile, Role, Upload

STOP_SECONDS = 5.0  # how long running tasks get to stop, and to remove their own temporary files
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
    inspection: Inspection = field(default_factory=lambda: Inspection(Request(None)))  # blank until checked
    run: Run | None = None
    number: int = 0  # which of the server's pools this is; 0 until it has files
    results: list["Snapshot"] = field(default_factory=list)  # one list for all that come from one first page
    key: str = field(default_factory=new_key, init=False)

    @property
    def address(self) -> str:
        return f"/pools/{self.key}"

    @property
    def title(self) -> str:
        """The number comes first, as a tab shows little, and every pool's matrix may have the same name."""
        if (source := self.upload.argument("counts")) is None:
            return "New pool"
        return f"{self.number} · {source.name if self.choices.name == Choices().name else self.choices.name}"

    @property
    def wording(self) -> Wording:
        """Rewords messages for this page, and leaves alone every name that the user has given."""
        inspection = self.inspection
        names = [self.choices.name, *inspection.pools]
        names += [part for files in self.upload.needed.values() for file in files for part in file.parts]
        names += [name for feature in inspection.features for name in (feature.name, feature.id)]
        names += [name for samples in inspection.samples.values() for name in samples]
        names += [name.strip() for samples in self.choices.samples.values() for name in samples.values()]
        if "samples" in self.upload.chosen:
            names += TABLE_WORDS
        if not self.run:
            return Wording(names)
        return Wording(names, self.address, RESULT_CONTROLS if inspection.tags else ())

    def is_question(self, control: str) -> bool:
        """Whether a control's problem is only that the user has yet to choose, and so is no error."""
        answers = {"hashtags": self.choices.tags, "wells": self.choices.wells, "pool-name": None}
        return not answers.get(control, True)

    def explain(self, error: Exception | str) -> Markup:
        """An error in the page's words, with files named as the user knows them."""
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return Markup(NO_SPACE)
        root, slash = re.escape(str(self.upload.folder.parent)), re.escape(os.sep)
        server_folders = rf"{root}{slash}\w+{slash}(inputs{slash}(\w+{slash})?)?"  # ROOT/KEY/inputs/ROLE/
        return self.wording(re.sub(server_folders, "", str(error)))


class _Stopped(BaseException):
    """Ends a task at its next report of progress, as Ctrl-C ends a command."""


class Task:
    """Long work in a thread of its own. The page asks for its `state` until that has `next` or `error`.

    `work` returns the address of the page to show next, and `explain` words its failure.
    """

    def __init__(self, work: Callable[[], str], explain: Callable[[Exception], str]) -> None:
        self.state: dict[str, str | float] = {"task": "Starting", "share": 0}
        self.stopping = False
        self.thread = threading.Thread(target=self._run, args=(work, explain), daemon=True)
        self.thread.start()

    def _advance(self, task: str, share: float) -> None:
        if self.stopping:
            raise _Stopped
        self.state = {"task": task, "share": float(share)}

    def _run(self, work: Callable[[], str], explain: Callable[[Exception], str]) -> None:
        try:
            with progress.listening(self._advance):
                self.state = {"next": work()}
        except _Stopped:
            self.state = {"error": "The server was stopped."}
        except (InputError, OSError) as error:
            self.state = {"error": explain(error)}
        except Exception as error:
            logging.getLogger(__name__).exception("A task failed.")
            self.state = {
                "error": f"scdemultiplex failed with {type(error).__name__}. Its terminal says more."
            }


class Workspace:
    def __init__(self, limit_mb: int) -> None:
        self.limit_mb = limit_mb
        self.folder = Path(tempfile.mkdtemp(prefix="scdemultiplex-")).resolve()  # only this user can read it
        self.snapshots: dict[str, Snapshot] = {}
        self.tasks: dict[str, Task] = {}
        self._numbers = itertools.count(1)

    def new_pool(self) -> Snapshot:
        return self._add(Snapshot(Upload(self.folder / new_key(), self.limit_mb)))

    def change(self, old: Snapshot, role: Role, files: list[ChosenFile], choices: Choices) -> Snapshot:
        """Expect these files in a field, or empty it if there are none."""
        upload = old.upload.changed(role, files, self.folder / new_key())
        if upload.is_another_pool:  # only the way of calling carries over to another pool
            choices = Choices(method=choices.method, min_probability=choices.min_probability)
        number = next(self._numbers) if upload.is_another_pool or not old.number else old.number
        if not old.upload.shared:
            old.upload.remove()
        return self._add(Snapshot(upload, choices, number=number, results=old.results))

    def start(self, old: Snapshot, choices: Choices, *, run: bool) -> str:
        """Start a task that checks the files, and with `run` goes on to run. Returns its address."""
        asked = replace(old, choices=choices, run=None)
        old.upload.shared |= run

        def work() -> str:
            checked = replace(asked, inspection=inspect(old.upload, choices, old.inspection))
            if not run:
                return self._add(checked).address
            result = replace(checked, run=run_pool(checked.inspection, choices, self.folder / new_key()))
            old.results.append(self._add(result))
            return f"{result.address}/result"

        self.tasks[key := new_key()] = Task(work, asked.explain)
        return f"/tasks/{key}"

    def close(self) -> None:
        """Stop the tasks and remove the folder."""
        for task in self.tasks.values():
            task.stopping = True
        deadline = time.monotonic() + STOP_SECONDS
        for task in self.tasks.values():
            task.thread.join(deadline - time.monotonic())
        shutil.rmtree(self.folder)

    def _add(self, snapshot: Snapshot) -> Snapshot:
        self.snapshots[snapshot.key] = snapshot
        return snapshot
