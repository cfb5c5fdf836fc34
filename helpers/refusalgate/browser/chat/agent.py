"""Puts the script of page_script/ in a page, and calls it."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any

from playwright.async_api import Error, Frame, Locator, Page

from refusalgate.bundle import bundle
from refusalgate.config import UI
from refusalgate.records import ErrorCause, Reply
from refusalgate.text import one_line

_CALL = """async ([name, values]) =>
  JSON.stringify(await window.__refusalgate[name](JSON.parse(values)) ?? null)"""
_NAVIGATED = ("context was destroyed", "because of a navigation", "Cannot find context")
_UNMARKED = 'strict mode violation: locator("[data-refusalgate='


class PageFault(Exception):
    """Ends an attempt on the page. It leaves this package as an error Reply."""

    def __init__(
        self,
        cause: ErrorCause,
        detail: str,
        retry_after: float | None = None,
        *,
        status: int | None = None,
        said: Sequence[str] = (),
    ) -> None:
        super().__init__(detail)
        self.cause = cause
        self.reply = Reply(
            error=cause,
            error_detail=detail,
            retry_after=retry_after,
            status=status,
            server_messages=tuple(said),
        )


async def install(page: Page, *, learning: bool = False, on_loaded: bool = False) -> None:
    """Takes effect in every frame from the next navigation on, and with `on_loaded`, at once."""
    # Playwright tells why a request failed only if something was listening at the time.
    page.on("requestfailed", lambda _request: None)
    entry = "learning.js" if learning else "agent.js"
    script = bundle("browser/page_script", entry, unless="window.__refusalgate")
    await page.add_init_script(script)
    if on_loaded:
        for frame in page.frames:
            with suppress(Error):  # the frame has gone
                await frame.evaluate(script)


async def call(frame: Frame, name: str, **values: object) -> Any:
    # One string each way: Playwright's own serialiser is slow, and trips on lone surrogates.
    return json.loads(await frame.evaluate(_CALL, [name, json.dumps(values, default=_ui_fields)]))


async def wait_in(frame: Frame, name: str, deadline: float, **values: object) -> Any:
    """A call that waits until `deadline`, and starts over when the page redirects meanwhile."""
    while True:
        try:
            return await call(frame, name, limitMs=milliseconds_until(deadline), **values)
        except Error as error:
            if not has_navigated(error) or time.monotonic() > deadline:
                raise


def has_navigated(error: Error) -> bool:
    return any(sign in error.message for sign in _NAVIGATED)


def milliseconds_until(deadline: float) -> float:
    """Never 0, which Playwright takes for no limit."""
    return max(1.0, (deadline - time.monotonic()) * 1000)


def marked(frame: Frame, name: str, description: str) -> Locator:
    """The element that the page's script chose. Traces show the description."""
    mark = f"[data-refusalgate={name}]"
    # A page may redraw the element, which takes the mark away. Playwright would wait out its limit
    # for a selector that matches nothing, but gives up at once on one that matches two elements.
    unmarked = f"html:not(:has({mark}))"
    return frame.locator(f"{mark}, {unmarked} > head, {unmarked} > body").describe(description)


def is_out_of_reach(error: Error) -> bool:
    """Whether an action failed because its marked element was covered, disabled or redrawn."""
    return error.name == "TimeoutError" or _UNMARKED in error.message


def first_line(error: Error) -> str:
    if _UNMARKED in error.message:
        return "The page redrew the control before it could be used."
    return one_line(error.message.partition("\n")[0], 300)


def _ui_fields(ui: UI) -> dict[str, object]:
    return {each.name: getattr(ui, each.name) for each in fields(ui) if each.name != "hooks"}
