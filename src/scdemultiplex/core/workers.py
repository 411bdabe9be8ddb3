"""Threads for work whose pieces are fixed beforehand, so that their number changes no result."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Semaphore
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

First = TypeVar("First")
Second = TypeVar("Second")
T = TypeVar("T")

PIECES_AHEAD = 4  # for each thread: enough to keep it busy, and too few to fill the memory


class Workers:
    """Runs pieces of work on at most `threads` cores.

    A piece may itself use the same `Workers`. One semaphore counts the free cores, and a thread that waits
    for its pieces gives its core back meanwhile. So nested work never exceeds the limit, and cannot deadlock.
    """

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._free_cores = Semaphore(threads - 1)  # the caller is on one

    def each(self, work: Callable[..., T], *arguments: Iterable[Any]) -> Iterator[T]:
        """Like the built-in `map`, with the results in order."""
        if self.threads == 1:
            yield from map(work, *arguments)
            return
        ahead: deque[Future[T]] = deque()
        with self._helpers() as helpers:
            for piece in zip(*arguments, strict=False):
                ahead.append(helpers.submit(self._on_a_core, work, *piece))
                if len(ahead) > PIECES_AHEAD * self.threads:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def map(self, work: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
        return list(self.each(work, *arguments))

    def both(self, first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
        """Run two independent tasks. Only the second can report progress, as it stays on this thread."""
        if self.threads == 1:
            return first(), second()
        with self._helpers() as helpers:
            running = helpers.submit(self._on_a_core, first)
            own = self._on_a_core(second)
        return running.result(), own

    def _on_a_core(self, work: Callable[..., T], *arguments: Any) -> T:
        with self._free_cores:
            return work(*arguments)

    @contextmanager
    def _helpers(self) -> "Iterator[Executor]":
        """Threads, to which the caller lends its core until they are done."""
        from concurrent.futures import ThreadPoolExecutor

        self._free_cores.release()
        try:
            with ThreadPoolExecutor(self.threads) as executor:
                yield executor
        finally:
            self._free_cores.acquire()


ONE_THREAD = Workers()


def consume_in_background(consume: Callable[[T], object], pieces: Iterable[T]) -> None:
    """As `for piece in pieces: consume(piece)`, but a thread consumes each while the next is made."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as worker:
        running = worker.submit(object)  # a task that does nothing, for the first piece to wait for
        for piece in pieces:
            running.result()
            running = worker.submit(consume, piece)
        running.result()
