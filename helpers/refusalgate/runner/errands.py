"""Work that the engine's thread hands to the tests' thread, which alone may touch their pages."""

import asyncio
import queue
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

_T = TypeVar("_T")


class Errands:
    def __init__(self) -> None:
        # None only wakes the tests' thread.
        self._waiting: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]
        self._waiting = queue.SimpleQueue()
        self._watched: set[Future[Any]] = set()

    async def send(self, work: Callable[[], _T]) -> _T:
        """From the engine's thread: have `work` done, and wait for its result."""
        outcome: Future[_T] = Future()
        self._waiting.put((work, outcome))
        return await asyncio.wrap_future(outcome)

    def run_until(self, *either: Future[Any]) -> None:
        """From the tests' thread: do the errands that come until one of these is done."""
        for future in set(either) - self._watched:
            future.add_done_callback(lambda _: self._waiting.put(None))
        self._watched = set(either)
        while not any(future.done() for future in either):
            if (errand := self._waiting.get()) and errand[1].set_running_or_notify_cancel():
                work, outcome = errand
                try:
                    outcome.set_result(work())
                except Exception as error:
                    outcome.set_exception(error)
