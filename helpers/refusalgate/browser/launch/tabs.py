"""One page in a browser context of its own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from playwright.async_api import BrowserContext, Error, Page

from refusalgate.browser.auth.saved_login import (
    LoginState,
    restore_session_storage,
    storage_state_of,
)
from refusalgate.browser.launch.pool import Browsers, RunningBrowser, first_line
from refusalgate.browser.launch.site import Site
from refusalgate.errors import InputError

_SECONDS_TO_OPEN = 25.0
_SECONDS_TO_CLOSE = 10.0


class TabLostError(Exception):
    """The page or its browser has crashed, or no longer responds."""


class Tab:
    def __init__(self, page: Page, running: RunningBrowser, browsers: Browsers) -> None:
        self.page = page
        self._running = running
        self._browsers = browsers
        self._loss: str | None = None
        self._closed = False
        self._deadline: asyncio.Timeout | None = None
        page.once("crash", lambda _: self._lose("the page crashed"))
        page.once("close", lambda _: self._lose("the page or its browser was closed"))

    @classmethod
    async def open(
        cls, browsers: Browsers, site: Site, login: LoginState | None = None, **overrides: Any
    ) -> "Tab":
        if login is not None:
            overrides["storage_state"] = storage_state_of(login)
        async with browsers.opening:
            try:
                return await cls._open(browsers, site, login, overrides)
            except TabLostError as error:
                if isinstance(error.__cause__, TimeoutError):
                    raise
            # A browser that has just died still looks connected. This try gets its successor.
            return await cls._open(browsers, site, login, overrides)

    @classmethod
    async def _open(
        cls, browsers: Browsers, site: Site, login: LoginState | None, overrides: dict[str, Any]
    ) -> "Tab":
        running = await browsers.borrow()
        try:
            async with asyncio.timeout(_SECONDS_TO_OPEN):
                context = await site.new_context(running.browser, **overrides)
                return cls(await _first_page(context, login), running, browsers)
        except BaseException as error:
            running.broken = running.broken or isinstance(error, Exception)
            browsers.give_back(running)
            if isinstance(error, TypeError):
                raise InputError(f"The browser's context arguments are wrong: {error}") from error
            if isinstance(error, Error | TimeoutError):
                raise TabLostError(f"the browser opened no page: {first_line(error)}") from error
            raise

    @property
    def loss(self) -> str | None:
        """Why the page can no longer be used."""
        return self._loss if self._running.browser.is_connected() else "the browser crashed"

    @property
    def reusable(self) -> bool:
        return self.loss is None and self._running.usable

    @asynccontextmanager
    async def guard(self, seconds: float) -> AsyncIterator[None]:
        """Ends the work as soon as the page is lost. A frozen page answers no call at all."""
        try:
            async with asyncio.timeout(seconds) as self._deadline:
                yield
        except TimeoutError as error:
            self._loss = self._loss or "the page stopped responding"
            raise TabLostError(self.loss) from error
        except Error as error:
            raise TabLostError(self.loss or first_line(error)) from error
        finally:
            self._deadline = None

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        try:
            with suppress(Error):
                await asyncio.wait_for(self.page.context.close(), _SECONDS_TO_CLOSE)
        except TimeoutError:
            self._running.broken = True
        finally:
            self._browsers.give_back(self._running)

    def _lose(self, cause: str) -> None:
        self._loss = self._loss or cause
        if self._deadline is not None and not self._deadline.expired():
            self._deadline.reschedule(0)


async def _first_page(context: BrowserContext, login: LoginState | None) -> Page:
    if login is not None:
        await restore_session_storage(context, login)
    return await context.new_page()
