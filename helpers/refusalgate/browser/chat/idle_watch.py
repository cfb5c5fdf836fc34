"""Watches one page that is never sent a prompt, to learn which messages come unasked."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress

from playwright.async_api import Error, Frame, Page

from refusalgate.browser.chat import agent, entry
from refusalgate.browser.chat.hooks import Hooks
from refusalgate.config import UI, Config

OpenPage = Callable[[], AbstractAsyncContextManager[Page]]

# A greeting later than this is taken for part of a reply.
_WATCH_SECONDS = 30.0
# The same greeting comes a little sooner on one page and later on another.
_MARGIN_SECONDS = 1.0
_LOOK_MILLISECONDS = 250


class IdleWatch:
    """Runs beside the first prompts. A reader waits for it only when a bubble is in doubt."""

    def __init__(self, config: Config, open_page: OpenPage | None) -> None:
        self.greetings: list[str] = []
        self._config = config
        self._open_page = open_page
        self._task: asyncio.Task[None] | None = None
        self._watched_for = 0.0
        self._progress = asyncio.Event()

    def take_over(self, ui: UI, frame: Frame, closing: AsyncExitStack) -> None:
        """Watch a page that is open already, and close it afterwards."""
        self._task = asyncio.create_task(self._run(ui, closing, frame))

    def start(self, ui: UI) -> None:
        if self._task is None and self._open_page is not None:
            self._task = asyncio.create_task(self._run(ui, AsyncExitStack(), None))

    def stop(self) -> None:
        """Close the page early. It also goes by itself, or with the browser."""
        if self._task is not None:
            self._task.cancel()

    async def greetings_by(self, seconds: float) -> list[str]:
        """The messages that a page shows unasked within so many seconds of being ready."""
        while self._task and self._watched_for < min(seconds + _MARGIN_SECONDS, _WATCH_SECONDS):
            self._progress.clear()
            await self._progress.wait()
        return self.greetings

    async def _run(self, ui: UI, closing: AsyncExitStack, frame: Frame | None) -> None:
        try:
            # Whatever stops this page stops the prompts' pages too, and is reported there.
            with suppress(Exception):
                async with closing:
                    await self._watch(ui, frame or await self._open(ui, closing))
        finally:
            self._advance(_WATCH_SECONDS)

    async def _open(self, ui: UI, closing: AsyncExitStack) -> Frame:
        assert self._open_page is not None
        page = await closing.enter_async_context(self._open_page())
        await agent.install(page)
        await entry.navigate(page, Hooks(ui), self._config)
        return await entry.enter(page, ui, time.monotonic() + self._config.page_timeout)

    async def _watch(self, ui: UI, frame: Frame) -> None:
        shown: list[str] = []
        while ui.reply and self._watched_for < _WATCH_SECONDS:
            try:
                seen = await agent.call(
                    frame, "idleTexts", ui=ui, known=shown, limitMs=_LOOK_MILLISECONDS
                )
            except Error as error:
                if agent.has_navigated(error):
                    continue
                raise
            shown = seen["texts"]
            self.greetings = shown or self.greetings
            self._advance(seen["age"] / 1000)

    def _advance(self, watched_for: float) -> None:
        self._watched_for = watched_for
        self._progress.set()
