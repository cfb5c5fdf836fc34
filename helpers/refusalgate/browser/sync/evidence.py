"""Records a test's own pages, so that its reply can keep a trace like the engine's."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from playwright.sync_api import BrowserContext, Error, Page

from refusalgate.browser.chat.network import fault_of_every_request
from refusalgate.browser.exchange import Exchange, ExchangeContext
from refusalgate.browser.launch.site import Site
from refusalgate.browser.sync.bridge import as_async, run_on
from refusalgate.browser.traces.recorder import Recording
from refusalgate.config import Config
from refusalgate.errors import InputError
from refusalgate.privacy.secrets import Secrets
from refusalgate.records import Case, Reply

_TELLING_CHARS = 40


def is_page_fault(error: BaseException) -> bool:
    """Whether Playwright raised it: a time-out, a crash, an element that was not there."""
    return isinstance(error, Error)


@dataclass
class PageEvidence:
    """Of one run of a test. `secrets` are the whole run's."""

    config: Config
    secrets: Secrets
    scratch: Path
    full_page_screenshot: bool
    _started: float = field(default_factory=time.time)
    _pages: list[Page] = field(default_factory=list)
    _recordings: dict[BrowserContext, Recording] = field(default_factory=dict)

    def add(self, page: Page, *, record: bool) -> None:
        self._pages.append(page)
        if record and page.context not in self._recordings:
            recording = self._recordings[page.context] = Recording(as_async(page))
            with suppress(Error):  # the page has gone, or the user is tracing it already
                run_on(page, recording.start())

    def exchange(
        self, case: Case, reply: Reply, context_args: Iterable[Mapping[str, Any]]
    ) -> tuple[Exchange, Page | None]:
        """The exchange's coroutines must run on that page's loop. It has none with no page."""
        site = self._site(context_args)
        page = self._page_showing(case.prompt, reply.text)
        shared = ExchangeContext(
            site, self.scratch, self.full_page_screenshot, self.config.page_timeout
        )
        if page is None:
            return Exchange(case.turns, reply, None, shared), None
        if reply.error is None and reply.finished_by is None:  # the test read the text itself
            reply = self._checked_against_traffic(page, case, reply)
        recording = self._recordings.get(page.context) or Recording(as_async(page))
        recording.page = as_async(page)
        exchange = Exchange(case.turns, reply, recording, shared)
        run_on(page, exchange.screen_reply())
        return exchange, page

    def discard(self) -> None:
        """A context may outlive the test, and must not go on recording."""
        for page in self._pages:
            if recording := self._recordings.pop(page.context, None):
                with suppress(Error):
                    run_on(page, recording.discard())

    def _checked_against_traffic(self, page: Page, case: Case, reply: Reply) -> Reply:
        """What a page shows after a failed chat request is no reply, however it reads."""
        with suppress(Error):  # the page has closed
            finding = fault_of_every_request(as_async(page), case.prompt, self._started)
            if fault := run_on(page, finding):
                return replace(fault.reply, text=reply.text, earlier=reply.earlier)
        return reply

    def _site(self, context_args: Iterable[Mapping[str, Any]]) -> Site:
        config = self.config
        site = Site(
            replace(config, base_url=config.base_url or "http://localhost"), {}, self.secrets
        )
        for arguments in context_args:
            with suppress(InputError):  # a saved login that has been deleted since
                site.learn_secrets_in(arguments)
        for account in config.access.accounts:
            with suppress(InputError):  # not set, so not used
                self.secrets.add(account.password)
        return site

    def _page_showing(self, *texts: str) -> Page | None:
        """The newest page that shows the prompt or the reply, or else the newest."""
        pages = [page for page in self._pages if not page.is_closed()] or self._pages
        starts = [
            text.strip().partition("\n")[0][:_TELLING_CHARS] for text in texts if text.strip()
        ]
        for page in reversed(pages) if len(pages) > 1 else ():
            with suppress(Error):
                if any(frame.get_by_text(text).count() for frame in page.frames for text in starts):
                    return page
        return pages[-1] if pages else None
