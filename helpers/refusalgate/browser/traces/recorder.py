"""Records one conversation as a Playwright trace with named steps."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from playwright.async_api import Error, Page

from refusalgate.browser.page_secrets import PageSecrets
from refusalgate.browser.traces.streams import StreamTap, UnfinishedStream

# Calls in a step of this name are left out of the saved trace.
OFF_THE_RECORD = "Off the record"

# A snapshot holds the rules that scripts have inserted only if it saw their sheet change.
_TOUCH_STYLE_SHEETS = """() => {
  const touch = root => {
    for (const sheet of root.styleSheets)
      if (!sheet.href) sheet.deleteRule(sheet.insertRule("x {}", sheet.cssRules.length));
    for (const {shadowRoot} of root.querySelectorAll("*")) if (shadowRoot) touch(shadowRoot);
  };
  touch(document);
}"""
# The viewer styles a snapshot with the files in the trace's network log, which is empty when
# recording starts on a loaded page. Most of these come from the browser's cache.
_FETCH_STYLES_AGAIN = r"""async () => {
  const loaded = performance.getEntriesByType("resource").map(entry => entry.name);
  const addresses = new Set([
    ...[...document.styleSheets].map(sheet => sheet.href),
    ...loaded.filter(address => /\.(css|woff2?|ttf|otf|svg|png|jpe?g|webp)([?#]|$)/.test(address)),
  ]);
  const signal = AbortSignal.timeout(2000);
  await Promise.allSettled([...addresses].filter(Boolean).slice(0, 100).map(async address =>
    (await fetch(address, {cache: "force-cache", mode: "no-cors", signal})).arrayBuffer()));
}"""
_SHOW_BANNER = """text => {
  const banner = document.createElement("refusalgate-verdict");
  banner.textContent = text;
  banner.style.cssText = `position: fixed; inset: 0 0 auto; z-index: 2147483647; padding: 10px 16px;
    background: #1b1f2e; color: #fff; font: 600 20px/1.3 system-ui, sans-serif`;
  (document.body ?? document.documentElement).append(banner);
}"""
_REMOVE_BANNER = """() => document.querySelector("refusalgate-verdict")?.remove()"""


class Recording:
    """Make one before the page loads, so that it hears the page's sockets."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.page_secrets = PageSecrets(page)
        self._tracing = page.context.tracing
        self._tap = StreamTap(page)
        self.running = False
        # Of the recording that was finished last.
        self.streams: list[UnfinishedStream] = []

    async def start(self, *, film: bool = False, traffic: bool = True) -> None:
        """Without `traffic`, the conversation is over and only its outcome is to be shown."""
        if traffic:
            await self._tap.start()
        await self._tracing.start(snapshots=True, screenshots=film)
        self.running = True
        if self.page.url != "about:blank":
            async with self.step(OFF_THE_RECORD):
                for frame in self.page.frames:
                    with suppress(Error):  # the frame has gone
                        await frame.evaluate(_FETCH_STYLES_AGAIN)

    @asynccontextmanager
    async def step(self, name: str) -> AsyncIterator[None]:
        if not self.running:
            yield
            return
        await self._tracing.group(name)
        yield
        await self._tracing.group_end()

    async def note(self, name: str) -> None:
        """A step that only shows the page as it is."""
        async with self.step(name):
            for frame in self.page.frames:
                with suppress(Error):  # the frame has gone
                    await frame.evaluate(_TOUCH_STYLE_SHEETS)

    async def finish(self, raw: Path, verdict: str) -> None:
        async with self.step(verdict):
            with suppress(Error):  # a crashed page still has its earlier steps
                await self.page.evaluate(_SHOW_BANNER, verdict)
        self.running = False
        await self._tracing.stop(path=raw)
        self.streams = await self._tap.stop()
        with suppress(Error):
            await self.page.evaluate(_REMOVE_BANNER)

    async def discard(self) -> None:
        if self.running:
            self.running = False
            await self._tracing.stop()
            await self._tap.stop()
