"""All that one server holds: a private folder, and the uploads, runs and tasks in it."""

import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from scdemultiplex.web.runs import Run
from scdemultiplex.web.tasks import Task
from scdemultiplex.web.uploads import Upload

STOP_SECONDS = 5.0  # how long tasks get to unwind


class Workspace:
    """Everything is found by a random key, so others on a shared computer cannot ask for it."""

    def __init__(self, limit_mb: int) -> None:
        self.limit_mb = limit_mb
        self.folder = Path(tempfile.mkdtemp(prefix="scdemultiplex-")).resolve()  # mode 700
        self.uploads: dict[str, Upload] = {}
        self.runs: dict[str, Run] = {}
        self.tasks: dict[str, Task] = {}

    def new_place(self) -> Path:
        """An unused path, whose name serves as a key."""
        return self.folder / secrets.token_hex(16)

    def start(self, work: Callable[[], str]) -> str:
        """Start a task, and return its key."""
        key = secrets.token_hex(16)
        self.tasks[key] = Task(work, self._without_folders)
        return key

    def discard(self, upload: Upload) -> None:
        """Remove an upload that is of no use."""
        self.uploads.pop(upload.folder.name, None)
        shutil.rmtree(upload.folder, ignore_errors=True)

    def close(self) -> None:
        """Stop the tasks and remove the folder."""
        try:
            for task in self.tasks.values():
                task.stopping = True
            deadline = time.monotonic() + STOP_SECONDS
            for task in self.tasks.values():
                task.thread.join(deadline - time.monotonic())
        finally:
            shutil.rmtree(self.folder)

    def _without_folders(self, message: str) -> str:
        """Name files as the user knows them."""
        slash = re.escape(os.sep)
        place = rf"{re.escape(str(self.folder))}{slash}\w+{slash}(inputs{slash}(\w+{slash})?)?"
        return re.sub(place, "", message)
