"""Waits for the reply in an element that a test has located, and reads it."""

import time

from playwright.sync_api import Error, Locator, Page

from refusalgate.browser.chat.presets import with_preset
from refusalgate.config import Config
from refusalgate.config.ui import as_ui
from refusalgate.records import ErrorCause, FinishSignal, Reply

__all__ = ["Locator", "finished_reply"]

_LOOK_MILLISECONDS = 100
# With a sign that the reply is whole, or for text that never moved, this much stillness will do.
_SETTLE_SECONDS = 1.0
_LOOK = """element => [
  element.innerText ?? element.textContent,
  Boolean(element.closest("[aria-busy=true]") ?? element.querySelector("[aria-busy=true]")),
]"""


def finished_reply(element: Locator, config: Config) -> Reply:
    """The send was not seen, so there is only the page's present state to go by.

    Retrying until a verdict fits, as `expect` does, would pass on the first words of a stream.
    """
    page, ui = element.page, with_preset(as_ui(config.ui))
    deadline = time.monotonic() + config.reply_timeout
    text, still_since, has_grown, was_signalled = "", time.monotonic(), False, False
    while (left := deadline - time.monotonic()) > 0:
        try:
            shown, is_busy = element.evaluate(_LOOK, timeout=left * 1000)
        except Error as error:
            if error.name != "TimeoutError":
                raise
            break
        is_busy = is_busy or bool(ui.busy and page.locator(ui.busy).filter(visible=True).count())
        is_fetching = _is_fetching(page)
        was_signalled = was_signalled or is_busy or is_fetching
        has_grown = has_grown or bool(text and shown != text)
        if is_busy or shown != text:
            text, still_since = shown, time.monotonic()
        # A request may stay open for good, so it lengthens the wait and does not decide it.
        in_doubt = is_fetching or not text.strip() or (has_grown and not was_signalled)
        if time.monotonic() - still_since >= (ui.quiet_seconds if in_doubt else _SETTLE_SECONDS):
            return Reply(text=text.strip(), finished_by=FinishSignal.QUIET)
        page.wait_for_timeout(_LOOK_MILLISECONDS)
    detail = f"The element had no finished reply within {config.reply_timeout:g} s."
    return Reply(text=text, error=ErrorCause.TIMEOUT, error_detail=detail)


def _is_fetching(page: Page) -> bool:
    return any(
        request.resource_type in ("fetch", "xhr", "eventsource")
        and request.failure is None
        and request.timing["responseEnd"] < 0
        for request in page.requests()
    )
