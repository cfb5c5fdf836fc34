"""Asks what the plan still owes, ahead of the tests, with an async browser in its own thread."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from concurrent import futures
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import TypeVar

from refusalgate.errors import BrokenRunError
from refusalgate.gate import Baseline, replies_owed
from refusalgate.records import Case, Manifest, Observation, Phase
from refusalgate.runner.asker import Asker
from refusalgate.runner.errands import Errands
from refusalgate.runner.rate_limit import hold_one_of
from refusalgate.store import ObservationLog, RunFolder
from refusalgate.text import file_stem


async def _cancel(tasks: Collection[asyncio.Task[None]]) -> None:
    for task in tasks:
        if not task.cancelling():  # a second request would cut its clean-up short
            task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


class Sampler:
    """Any xdist worker may ask any prompt: a lock and the stored replies keep it to one."""

    def __init__(
        self,
        asker: Asker,
        folder: RunFolder,
        manifest: Manifest,
        baseline: Baseline | None,
        *,
        shared: bool,
    ) -> None:
        self._asker = asker
        self._folder = folder
        self._manifest = manifest
        self._baseline = baseline
        self._shared = shared
        self._log = ObservationLog(folder.observations_file)
        self._filling: dict[str, asyncio.Task[None]] = {}

    async def cancel(self) -> None:
        """Before the browser closes, or the replies under way would be stored as crashes."""
        await _cancel(list(self._filling.values()))

    async def replies_to(self, case: Case) -> tuple[Observation, ...]:
        """All of the prompt's replies, once none is owed."""
        while self._owed(case) or case.id in self._filling:
            if case.id not in self._filling:
                self._filling[case.id] = asyncio.create_task(self._fill(case))
            await asyncio.shield(self._filling[case.id])
        return self._log.of(case.id)

    async def _fill(self, case: Case) -> None:
        async with self._claim(case):
            while owed := self._asker.asked_first(self._owed(case)):
                tasks = {asyncio.create_task(self._ask(case, *reply)) for reply in owed}
                try:
                    await asyncio.gather(*tasks)
                finally:  # when one fails, none may outlive the prompt's test
                    await _cancel(tasks)
            for observation in await self._asker.complete_trace(case, self._log.of(case.id)):
                self._folder.append(observation)
        del self._filling[case.id]

    async def _ask(self, case: Case, phase: Phase, index: int) -> None:
        self._folder.append(await self._asker.ask(case, phase, index))

    def _owed(self, case: Case) -> list[tuple[Phase, int]]:
        self._log.read_new_lines()
        return replies_owed(case, self._manifest, self._log.of(case.id), self._baseline)

    @asynccontextmanager
    async def _claim(self, case: Case) -> AsyncIterator[None]:
        if not self._shared:
            yield
            return
        async with hold_one_of([self._folder.scratch / "prompts" / f"{file_stem(case.id)}.lock"]):
            yield


_SECONDS_TO_CLOSE = 20.0
# Comes before every prompt, and ends the task that takes it.
_NO_PLACE = -1
_T = TypeVar("_T")


class Engine:
    """Asks the prompts given to `ask_ahead`, `at_once` at a time, and any that is waited for."""

    def __init__(
        self,
        open_sampler: Callable[[], AbstractAsyncContextManager[Sampler]],
        at_once: int,
        errands: Errands | None = None,
    ) -> None:
        self._errands = errands or Errands()
        # Places in the run's order.
        self._waiting: asyncio.PriorityQueue[int] = asyncio.PriorityQueue()
        self._cases: dict[int, Case] = {}
        self._loop = asyncio.new_event_loop()
        self._sampler: futures.Future[Sampler] = futures.Future()
        self._stopped: futures.Future[Exception] = futures.Future()
        self._closing = asyncio.Event()
        self._work = self._loop.create_task(self._ask(open_sampler, at_once))
        self._thread = threading.Thread(target=self._run, name="refusalgate", daemon=True)
        self._thread.start()

    def ask_ahead(self, cases_by_place: Mapping[int, Case]) -> None:
        def enqueue() -> None:
            self._cases.update(cases_by_place)
            for place in cases_by_place:
                self._waiting.put_nowait(place)

        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(enqueue)

    def replies_to(self, case: Case) -> tuple[Observation, ...]:
        """Blocks until the prompt is owed nothing. Raises whatever stopped the run."""
        asking = self._unless_stopped(self._sampler).replies_to(case)
        try:
            replies = asyncio.run_coroutine_threadsafe(asking, self._loop)
        except RuntimeError:  # the loop has closed
            asking.close()
            raise self._stopped.result() from None
        return self._unless_stopped(replies)

    def close(self, *, finish_replies: bool) -> None:
        """Replies under way may belong to another xdist worker's items, and be worth finishing."""
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._closing.set if finish_replies else self._cancel)
        self._thread.join(None if finish_replies else _SECONDS_TO_CLOSE)

    def _cancel(self) -> None:
        if not self._stopped.done():  # otherwise the browser is already closing
            self._work.cancel()

    def _unless_stopped(self, outcome: futures.Future[_T]) -> _T:
        self._errands.run_until(outcome, self._stopped)
        if outcome.done() and not outcome.cancelled():
            return outcome.result()
        raise self._stopped.result()

    def _stop(self, cause: Exception) -> None:
        if not self._stopped.done():
            self._stopped.set_result(cause)

    def _run(self) -> None:
        async def work() -> None:
            await self._work

        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(work())
        except asyncio.CancelledError:
            pass
        except Exception as error:  # handed to the test item that waits
            self._stop(error)
        finally:
            self._stop(BrokenRunError("The run was stopped before every prompt had been asked."))

    async def _ask(
        self, open_sampler: Callable[[], AbstractAsyncContextManager[Sampler]], at_once: int
    ) -> None:
        async with open_sampler() as sampler:
            self._sampler.set_result(sampler)
            ahead = asyncio.create_task(self._ask_ahead(sampler, at_once))
            closing = asyncio.create_task(self._closing.wait())
            try:
                await asyncio.wait((ahead, closing), return_when=asyncio.FIRST_COMPLETED)
                for _ in range(at_once):
                    self._waiting.put_nowait(_NO_PLACE)
                await ahead
            except Exception as error:
                self._stop(error)
            finally:
                ahead.cancel()
                await sampler.cancel()

    async def _ask_ahead(self, sampler: Sampler, at_once: int) -> None:
        async def keep_asking() -> None:
            while (place := await self._waiting.get()) != _NO_PLACE:
                await sampler.replies_to(self._cases[place])

        askers = [asyncio.create_task(keep_asking()) for _ in range(at_once)]
        try:
            await asyncio.gather(*askers)
        finally:
            for asker in askers:
                asker.cancel()
