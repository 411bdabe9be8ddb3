"""Threads for work whose pieces are fixed beforehand, so that their number changes no result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Workers:
    threads: int = 1

    def map(self, work: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
        """Like the built-in `map`, with the results in order."""
        if self.threads == 1:
            return list(map(work, *arguments))
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(self.threads) as executor:
            return list(executor.map(work, *arguments))
