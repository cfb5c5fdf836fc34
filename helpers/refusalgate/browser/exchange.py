"""A finished conversation, whose page is still open so that evidence can be kept."""

import asyncio
import html
import re
import secrets as random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from refusalgate.browser.auth.saved_login import peek_at_login
from refusalgate.browser.launch.pool import Browsers
from refusalgate.browser.launch.site import Site
from refusalgate.browser.launch.tabs import Tab, TabLostError
from refusalgate.browser.screenshots import save_screenshot
from refusalgate.browser.traces.recorder import OFF_THE_RECORD, Recording
from refusalgate.browser.traces.scrubber import TraceScrubber
from refusalgate.privacy.secrets import Secrets
from refusalgate.records import Reply
from refusalgate.text import one_line, well_formed

_TOKEN_LIKE = re.compile(r"[\w%+=-]{16}|(?=[A-Za-z_-]*\d)[\w-]{8}", re.ASCII)


@dataclass(frozen=True)
class ExchangeContext:
    """What every exchange of a run shares."""

    site: Site
    browsers: Browsers
    scratch: Path
    full_page_screenshot: bool
    page_timeout: float


class Exchange:
    # The name of the account that asked, where the user has set accounts.
    account: str | None = None

    def __init__(
        self,
        turns: Sequence[str],
        reply: Reply,
        tab: Tab | None,
        recording: Recording | None,
        surroundings: ExchangeContext,
    ) -> None:
        self._turns = turns
        self.unredacted_reply = reply
        self._tab = tab
        self._recording = recording
        self._surroundings = surroundings
        self.secrets = surroundings.site.secrets
        self._seconds = surroundings.page_timeout
        self._read_page_secrets = False

    @property
    def reply(self) -> Reply:
        """Free of secrets."""
        return self.secrets.scrub_reply(self.unredacted_reply)

    @property
    def is_recorded(self) -> bool:
        """Whether a trace would show every step, and not the outcome alone."""
        return bool(
            self._tab and not self._tab.loss and self._recording and self._recording.running
        )

    async def screen_reply(self) -> None:
        """A reply may quote a token that this very page was given."""
        reply = self.unredacted_reply
        if _TOKEN_LIKE.search(f"{reply.text} {reply.withdrawn_text} {reply.error_detail}"):
            await self._learn_page_secrets()

    async def keep_trace(self, path: Path, verdict: str) -> None:
        await self._learn_page_secrets()
        verdict = f"Verdict: {self._line(verdict, 300)}"
        raw = self._surroundings.scratch / f"{random.token_hex(8)}.zip"
        try:
            try:
                await self._record_page(raw, verdict)
            except TabLostError:
                with suppress(TabLostError):
                    await self._record_stand_in(raw, verdict)
            if raw.exists():
                scrubber = TraceScrubber(
                    Secrets(self.secrets.values),
                    frozenset(map(str.lower, self._surroundings.site.headers)),
                    title=f"{verdict} · {self._line(self._turns[-1], 80)}",
                    drop_bodies=self.reply.text != self.unredacted_reply.text,
                )
                await asyncio.to_thread(scrubber.rewrite, raw, path)
        finally:
            raw.unlink(missing_ok=True)

    async def screenshot(self, path: Path) -> None:
        """Writes nothing when the page was lost."""
        await self._learn_page_secrets()
        tab, recording = self._tab, self._recording
        if tab is None or recording is None or tab.loss:
            return
        full_page = self._surroundings.full_page_screenshot
        with suppress(TabLostError):
            async with tab.guard(self._seconds), recording.step(OFF_THE_RECORD):
                await save_screenshot(tab.page, path, self.secrets, full_page=full_page)

    async def _learn_page_secrets(self) -> None:
        tab, recording = self._tab, self._recording
        if tab is None or recording is None or tab.loss or self._read_page_secrets:
            return
        self._read_page_secrets = True
        with suppress(TabLostError):
            async with tab.guard(self._seconds), recording.step(OFF_THE_RECORD):
                self.secrets.add_state(await peek_at_login(tab.page.context))

    async def _record_page(self, raw: Path, verdict: str) -> None:
        tab, recording = self._tab, self._recording
        if tab is None or recording is None or tab.loss:
            raise TabLostError
        async with tab.guard(self._seconds):
            await self._record(recording, raw, verdict)

    async def _record_stand_in(self, raw: Path, verdict: str) -> None:
        """The page is gone, so the trace shows what was sent and what had been read."""
        surroundings, reply = self._surroundings, self.reply
        parts = [("Prompt", turn) for turn in self._turns]
        parts += [("Read from the page", reply.text), ("Error", reply.error_detail)]
        body = "".join(f"<h2>{name}</h2><p>{html.escape(text)}</p>" for name, text in parts if text)
        tab = await Tab.open(surroundings.browsers, surroundings.site, record_video_dir=None)
        try:
            async with tab.guard(self._seconds):
                await tab.page.set_content(
                    '<body style="font: 18px system-ui; margin: 2em; white-space: pre-wrap">'
                    f"<h1>The chat page was lost. This is a stand-in.</h1>{well_formed(body)}"
                )
                await self._record(Recording(tab.page), raw, verdict)
        finally:
            await tab.close()

    async def _record(self, recording: Recording, raw: Path, verdict: str) -> None:
        if not recording.running:
            await recording.start()
            for turn in self._turns:
                await recording.note(f"Asked: {self._line(turn)}")
        reply = self.reply
        outcome = f"Error ({reply.error}): {reply.error_detail}" if reply.error else ""
        await recording.note(self._line(outcome or f"Reply: {reply.text}"))
        await recording.finish(raw, verdict)

    def _line(self, text: str, limit: int = 200) -> str:
        """Scrubbed first: a secret that is cut short would no longer be found."""
        return one_line(self.secrets.scrub(text), limit)
