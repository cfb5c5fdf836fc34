"""A finished conversation, whose page is still open so that evidence can be kept."""

import asyncio
import html
import re
import secrets as random
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from playwright.async_api import Error

from refusalgate.browser.launch.pool import Browsers
from refusalgate.browser.launch.site import Site
from refusalgate.browser.launch.tabs import Tab, TabLostError
from refusalgate.browser.screenshots import save_screenshot
from refusalgate.browser.traces.recorder import OFF_THE_RECORD, Recording
from refusalgate.browser.traces.scrubber import TraceScrubber
from refusalgate.privacy.secrets import texts_of
from refusalgate.records import Reply
from refusalgate.text import one_line, well_formed

# Reading a page's storage is quick. Its traffic is read only for what is more like a token.
_MAY_BE_A_TOKEN = re.compile(r"[\w%+=-]{16}|(?=[A-Za-z_-]*\d)[\w-]{8}", re.ASCII)
_LIKE_A_TOKEN = re.compile(
    r"[\w+=-]{20}|(?=[\w-]{0,11}\d)(?=[\w-]{0,11}[A-Za-z])[\w-]{12}", re.ASCII
)


@dataclass(frozen=True)
class ExchangeContext:
    """What every exchange of a run shares. `scratch` is private, and holds the raw traces."""

    site: Site
    scratch: Path
    full_page_screenshot: bool
    page_timeout: float


class Exchange:
    """On any page, such as a test's own. With no `recording`, there is no page to show."""

    def __init__(
        self,
        turns: Sequence[str],
        reply: Reply,
        recording: Recording | None,
        context: ExchangeContext,
    ) -> None:
        self.unredacted_reply = reply
        self.secrets = context.site.secrets
        # The name of the account that replied, when the settings name any.
        self.account: str | None = None
        self._turns = turns
        self._recording = recording
        self._context = context
        self._has_read_storage = self._has_read_traffic = False

    @property
    def reply(self) -> Reply:
        """Free of secrets."""
        return self.secrets.scrub_reply(self.unredacted_reply)

    @property
    def is_recorded(self) -> bool:
        """Whether a trace would show every step, and not the outcome alone."""
        return self._recording is not None and self._recording.running and not self._is_lost()

    async def screen_reply(self) -> None:
        """Learn the page's secrets if the reply may quote one."""
        said = " ".join(texts_of(self.unredacted_reply))
        if _MAY_BE_A_TOKEN.search(said):
            await self._learn_page_secrets(traffic=bool(_LIKE_A_TOKEN.search(said)))

    async def keep_trace(self, path: Path, verdict: str) -> None:
        """Writes nothing when there is nothing to show."""
        # A recorded trace holds the traffic itself.
        await self._learn_page_secrets(traffic=not self.is_recorded)
        verdict = f"Verdict: {self._line(verdict, 300)}"
        raw = self._context.scratch / f"{random.token_hex(8)}.zip"
        try:
            with suppress(TabLostError):
                await self._write_raw_trace(raw, verdict)
            if raw.exists():
                scrubber = TraceScrubber(
                    self.secrets,
                    frozenset(map(str.lower, self._context.site.headers)),
                    title=f"{verdict} · {self._line(self._turns[-1], 80)}",
                    said="\n".join((*self._turns, *texts_of(self.unredacted_reply))),
                    streams=self._recording.streams if self._recording else (),
                )
                await asyncio.to_thread(scrubber.rewrite, raw, path)
        finally:
            raw.unlink(missing_ok=True)

    async def screenshot(self, path: Path) -> None:
        """Writes nothing when the page was lost."""
        await self._learn_page_secrets(traffic=True)
        full_page = self._context.full_page_screenshot
        with suppress(TabLostError):
            async with self._on_page() as recording, recording.step(OFF_THE_RECORD):
                await save_screenshot(recording.page, path, self.secrets, full_page=full_page)

    async def _learn_page_secrets(self, *, traffic: bool) -> None:
        storage, traffic = not self._has_read_storage, traffic and not self._has_read_traffic
        if not (storage or traffic):
            return
        self._has_read_storage = True
        self._has_read_traffic |= traffic
        with suppress(TabLostError):
            async with self._on_page() as recording, recording.step(OFF_THE_RECORD):
                if storage:
                    await recording.page_secrets.learn_from_storage(self.secrets)
                if traffic:
                    await recording.page_secrets.learn_from_traffic(self.secrets)

    async def _write_raw_trace(self, raw: Path, verdict: str) -> None:
        async with self._on_page() as recording:
            await self._record(recording, raw, verdict)

    async def _record(self, recording: Recording, raw: Path, verdict: str) -> None:
        if not recording.running:
            await recording.start(traffic=False)
            for turn in self._turns:
                await recording.note(f"Asked: {self._line(turn)}")
        reply = self.reply
        outcome = f"Error ({reply.error}): {reply.error_detail}" if reply.error else ""
        await recording.note(self._line(outcome or f"Reply: {reply.text}"))
        await recording.finish(raw, verdict)

    @asynccontextmanager
    async def _on_page(self) -> AsyncIterator[Recording]:
        """Raises TabLostError when the page is gone, or does not answer in time."""
        if self._recording is None or self._is_lost():
            raise TabLostError
        try:
            async with self._time_limit():
                yield self._recording
        except (Error, TimeoutError) as error:
            raise TabLostError from error

    def _time_limit(self) -> AbstractAsyncContextManager[object]:
        return asyncio.timeout(self._context.page_timeout)

    def _is_lost(self) -> bool:
        """A closed page is not: its context still holds what was recorded."""
        return False

    def _line(self, text: str, limit: int = 200) -> str:
        """Scrubbed first: a secret that is cut short may no longer be found."""
        return one_line(self.secrets.scrub(text), limit)


class TabExchange(Exchange):
    """On a page of the engine's. When that page is lost, the trace shows a stand-in."""

    def __init__(
        self,
        turns: Sequence[str],
        reply: Reply,
        tab: Tab | None,
        recording: Recording | None,
        context: ExchangeContext,
        browsers: Browsers,
    ) -> None:
        super().__init__(turns, reply, recording, context)
        self._tab = tab
        self._browsers = browsers

    def _time_limit(self) -> AbstractAsyncContextManager[object]:
        assert self._tab is not None
        return self._tab.guard(self._context.page_timeout)

    def _is_lost(self) -> bool:
        return self._tab is None or self._tab.loss is not None

    async def _write_raw_trace(self, raw: Path, verdict: str) -> None:
        try:
            await super()._write_raw_trace(raw, verdict)
        except TabLostError:
            await self._record_stand_in(raw, verdict)

    async def _record_stand_in(self, raw: Path, verdict: str) -> None:
        """Shows what was sent and what had been read."""
        reply = self.reply
        parts = [("Prompt", turn) for turn in self._turns]
        parts += [("Read from the page", reply.text), ("Error", reply.error_detail)]
        body = "".join(f"<h2>{name}</h2><p>{html.escape(text)}</p>" for name, text in parts if text)
        tab = await Tab.open(self._browsers, self._context.site, record_video_dir=None)
        try:
            async with tab.guard(self._context.page_timeout):
                await tab.page.set_content(
                    '<body style="font: 18px system-ui; margin: 2em; white-space: pre-wrap">'
                    f"<h1>The chat page was lost. This is a stand-in.</h1>{well_formed(body)}"
                )
                await self._record(Recording(tab.page), raw, verdict)
        finally:
            await tab.close()
