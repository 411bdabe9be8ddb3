"""Long work in a thread of its own, which a page can ask about."""

import logging
import threading
from collections.abc import Callable

from scdemultiplex.core import progress
from scdemultiplex.core.errors import InputError


class _Stopped(BaseException):
    """Unwinds a task, as Ctrl-C does a command."""


class Task:
    """Runs `work`, which returns the address of the page to show next. `explain` words its failure."""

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
