"""Threads for work whose pieces are fixed beforehand, so that their number changes no result."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Workers:
    threads: int = 1

    def each(self, work: Callable[..., T], *arguments: Iterable[Any]) -> Iterator[T]:
        """Like the built-in `map`, with the results in order."""
        if self.threads == 1:
            yield from map(work, *arguments)
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(self.threads) as executor:
            yield from executor.map(work, *arguments)

    def map(self, work: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
        return list(self.each(work, *arguments))
