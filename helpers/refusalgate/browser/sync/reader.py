"""Asks on a test's own page, with the same reader as the engine."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Self

from playwright import async_api
from playwright.sync_api import Page

from refusalgate.browser.chat import Chat, ChatProfile, agent, learn_ui, unprobed_profile
from refusalgate.browser.conversations import reply_to_turns
from refusalgate.browser.sync.bridge import as_async, run_on
from refusalgate.config import Config
from refusalgate.config.ui import as_ui, ui_fingerprint
from refusalgate.records import Case, Reply

_IS_EMPTY = "() => !document.body?.firstElementChild"


def prepare_page(page: Page) -> None:
    """Before the page loads anything, so that the reader sees the sockets that it opens."""
    run_on(page, agent.install(as_async(page), learning=True))


class PageReader:
    """`address` is asked for only when the page is blank. `learned` keeps what probes found."""

    def __init__(
        self, page: Page, address: Callable[[], str], learned: dict[tuple[str, str], str]
    ) -> None:
        self._page = page
        self._address = address
        self._learned = learned
        self._chat: Chat | None = None
        self._config: Config | None = None
        self._open_at: object = None

    def ask(self, case: Case, config: Config) -> Reply:
        """Goes on with the conversation that is on the page."""
        is_blank = self._page.url == "about:blank" and self._page.evaluate(_IS_EMPTY)
        url = self._address() if is_blank else None
        return run_on(self._page, self._ask(as_async(self._page), case, config, url))

    async def _ask(
        self, page: async_api.Page, case: Case, config: Config, url: str | None
    ) -> Reply:
        chat = self._chat
        if chat is None or config != self._config or await _document_of(page) != self._open_at:
            aimed = replace(config, base_url=url) if url else config
            chat = Chat(page, await self._profile(page, aimed, url or page.url), aimed)
            chat.case = case
            if failure := await chat.open(navigate=url is not None):
                return failure
        self._chat, self._config, chat.case = chat, config, case
        reply = await reply_to_turns(case, lambda _, text, files: chat.send(text, files))
        if reply.error is None:
            self._open_at = await _document_of(page)
        else:
            self._chat = None
        return reply

    async def _profile(self, page: async_api.Page, config: Config, url: str) -> ChatProfile:
        """`auto` probes in a second page, to leave the test's own conversation as it is."""
        if as_ui(config.ui).preset != "auto":
            return unprobed_profile(config)
        key = (ui_fingerprint(config.ui), url)
        if key not in self._learned:
            async with _SidePages(page.context) as side:
                aimed = replace(config, base_url=url)
                profile = await learn_ui(aimed, side.open, evidence_dir=config.path(config.runs))
                profile.idle.stop()
            self._learned[key] = profile.to_json()
        return ChatProfile.from_json(self._learned[key], config)


class _SidePages:
    """Pages beside the test's own. All are closed at the end, even one that was still opening."""

    def __init__(self, context: async_api.BrowserContext) -> None:
        self._context = context
        self._opening: list[asyncio.Task[async_api.Page]] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for opening in self._opening:
            with suppress(async_api.Error):
                await (await opening).close()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[async_api.Page]:
        self._opening.append(asyncio.create_task(self._context.new_page()))
        yield await asyncio.shield(self._opening[-1])


async def _document_of(page: async_api.Page) -> object:
    """Differs once the page has loaded another document, or has other frames."""
    return await page.evaluate("performance.timeOrigin"), page.frames
