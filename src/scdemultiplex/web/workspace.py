"""All that one server holds: a private folder, the snapshots of its pools, and their tasks."""

import itertools
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from scdemultiplex.web.choices import Choices
from scdemultiplex.web.inspection import inspect
from scdemultiplex.web.runs import run_upload
from scdemultiplex.web.selection import ChosenFile, Role
from scdemultiplex.web.snapshot import Snapshot, new_key
from scdemultiplex.web.tasks import Task
from scdemultiplex.web.uploads import Upload

STOP_SECONDS = 5.0  # how long tasks get to unwind


class Workspace:
    def __init__(self, limit_mb: int) -> None:
        self.limit_mb = limit_mb
        self.folder = Path(tempfile.mkdtemp(prefix="scdemultiplex-")).resolve()  # mode 700
        self.snapshots: dict[str, Snapshot] = {}
        self.tasks: dict[str, Task] = {}
        self._numbers = itertools.count(1)

    def new_pool(self) -> Snapshot:
        return self._add(Snapshot(Upload(self.folder / new_key(), self.limit_mb)))

    def change(self, old: Snapshot, role: Role, files: list[ChosenFile], choices: Choices) -> Snapshot:
        """Expect these files in a field, or empty it if there are none."""
        upload = old.upload.changed(role, files, self.folder / new_key())
        before, after = (set(each.chosen.get("counts", ())) for each in (old.upload, upload))
        if not before <= after:
            choices = choices.for_new_counts()
        is_new = after and not (before and before <= after)
        number = next(self._numbers) if is_new else old.number
        if not old.upload.kept:  # no page shows it any more
            shutil.rmtree(old.upload.folder, ignore_errors=True)
        return self._add(Snapshot(upload, choices, number=number, results=old.results))

    def start_check(self, old: Snapshot, choices: Choices) -> str:
        def work() -> str:
            found = inspect(old.upload, choices)
            return self._add(replace(old, choices=choices, found=found, run=None)).address

        return self._start(work, old, choices)

    def start_run(self, old: Snapshot, choices: Choices) -> str:
        def work() -> str:
            asked = {(each.pool_name, each.unlisted) for each in (old.choices, choices)}
            found = old.found if old.found and len(asked) == 1 else inspect(old.upload, choices)
            folder = self.folder / new_key()
            try:
                run = run_upload(old.upload, found, choices, folder)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            old.results.append(done := self._add(replace(old, choices=choices, found=found, run=run)))
            return f"{done.address}/result"

        old.upload.kept = True
        return self._start(work, old, choices)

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

    def _add(self, snapshot: Snapshot) -> Snapshot:
        self.snapshots[snapshot.key] = snapshot
        return snapshot

    def _start(self, work: Callable[[], str], old: Snapshot, choices: Choices) -> str:
        """Returns the task's address."""
        self.tasks[key := new_key()] = Task(work, lambda error: old.explain(error, choices))
        return f"/tasks/{key}"
