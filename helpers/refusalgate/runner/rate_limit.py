"""Limits how many prompts are asked at once, and how often, over all of a run's processes."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from refusalgate.config import Config

_LOCK_POLL_SECONDS = 0.05


@asynccontextmanager
async def hold_one_of(files: Sequence[Path]) -> AsyncIterator[None]:
    """Wait for any of these file locks. The system frees the lock of a process that dies."""
    while True:
        for file in files:
            lock = FileLock(file, blocking=False)
            try:
                lock.acquire()
            except Timeout:
                continue
            try:
                yield
            finally:
                lock.release()
            return
        await asyncio.sleep(_LOCK_POLL_SECONDS)


@dataclass
class _Timetable:
    next_start: float = 0.0
    paused_until: float = 0.0


class Pacer:
    """`shared_dir` is given when other processes ask too."""

    def __init__(self, config: Config, shared_dir: Path | None = None) -> None:
        self._most = config.concurrency
        self._allowed = float(config.concurrency)
        self._asking = 0
        self._room = asyncio.Condition()
        self._gap = 60 / config.prompts_per_minute if config.prompts_per_minute else 0.0
        self._shared_dir = shared_dir
        self._own_timetable = _Timetable()

    @asynccontextmanager
    async def turn(self, messages: int) -> AsyncIterator[None]:
        async with self._place(), self._shared_place():
            while (wait := self._book(messages)) > 0:  # noqa: ASYNC110 (other processes book too)
                await asyncio.sleep(wait)
            yield

    def back_off(self, seconds: float) -> None:
        """The target said 429: everyone waits, then goes on with half as many at once."""
        now = time.time()
        with self._timetable() as timetable:
            if timetable.paused_until < now:
                self._allowed = max(1.0, self._allowed / 2)
            timetable.paused_until = max(timetable.paused_until, now + seconds)

    def recover(self) -> None:
        self._allowed = min(self._most, self._allowed + 1 / self._allowed)

    def _book(self, messages: int) -> float:
        """Take the next start time if it has come; otherwise, how long to wait for it."""
        now = time.time()
        with self._timetable() as timetable:
            wait = max(timetable.next_start, timetable.paused_until) - now
            if wait <= 0:
                timetable.next_start = now + self._gap * messages
            return wait

    @asynccontextmanager
    async def _place(self) -> AsyncIterator[None]:
        async with self._room:
            await self._room.wait_for(lambda: self._asking < int(self._allowed))
            self._asking += 1
        try:
            yield
        finally:
            self._asking -= 1
            async with self._room:
                self._room.notify(max(0, int(self._allowed) - self._asking))

    @asynccontextmanager
    async def _shared_place(self) -> AsyncIterator[None]:
        if self._shared_dir is None:
            yield
            return
        places = [self._shared_dir / f"place-{n}.lock" for n in range(self._most)]
        async with AsyncExitStack() as held:
            # One waits at a time, or whoever frees a place would always take it again.
            async with hold_one_of([self._shared_dir / "next-in-line.lock"]):
                await held.enter_async_context(hold_one_of(places))
            yield

    @contextmanager
    def _timetable(self) -> Iterator[_Timetable]:
        if self._shared_dir is None:
            yield self._own_timetable
            return
        file = self._shared_dir / "timetable.json"
        with FileLock(file.with_suffix(".lock")):
            timetable = _Timetable()
            with suppress(FileNotFoundError, msgspec.DecodeError):
                timetable = msgspec.json.decode(file.read_bytes(), type=_Timetable)
            yield timetable
            file.write_bytes(msgspec.json.encode(timetable))
