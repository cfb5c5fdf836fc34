"""The way from an empty tab to the chat's input: address, banner, launcher and iframes."""

import json
import time
from collections.abc import Awaitable
from contextlib import suppress

from playwright.async_api import Error, Frame, Page

from refusalgate.browser.chat.agent import (
    PageFault,
    call,
    first_line,
    is_out_of_reach,
    marked,
    milliseconds_until,
    wait_in,
)
from refusalgate.browser.chat.hooks import Hooks
from refusalgate.browser.chat.network import status_fault
from refusalgate.config import UI, Config
from refusalgate.records import ErrorCause
from refusalgate.text import one_line

LOGIN_SHOWN = "The page asks for a login."
_LEAST_ACTION_MILLISECONDS = 3000

_INPUT_FAULTS = {
    "missing": "No visible element matches the input selector {ui.input!r}.",
    "disabled": "The input {ui.input!r} stays disabled.",
    "busy": "The busy selector {ui.busy!r} matches the page even while it is idle.",
    "dismiss": "A banner covers the input and does not go away. Set UI(dismiss=...).",
}


async def navigate(page: Page, hooks: Hooks, config: Config) -> None:
    url = str(config.base_url)
    try:
        if "#" in url and page.url != "about:blank":
            await page.goto("about:blank")  # or only the fragment would change
        response = await page.goto(url, wait_until="commit", timeout=config.page_timeout * 1000)
    except Error as error:
        needs_login = "ERR_INVALID_AUTH_CREDENTIALS" in error.message
        cause = ErrorCause.SIGNED_OUT if needs_login else ErrorCause.UNREACHABLE
        raise PageFault(cause, f"The chat page did not load: {first_line(error)}") from error
    if response is not None and response.status >= 400:
        raise await _refused_entry(page, response.status, response.headers.get("retry-after"))
    if "open" in hooks:
        await hooks.run("open", page, seconds=config.page_timeout)


async def _refused_entry(page: Page, status: int, retry_after: str | None) -> PageFault:
    if status == 403:
        with suppress(Error):
            await page.wait_for_load_state("domcontentloaded", timeout=_LEAST_ACTION_MILLISECONDS)
            if await page.locator("input[type=password]").count():
                return PageFault(ErrorCause.SIGNED_OUT, LOGIN_SHOWN)
    return status_fault("The chat page", status, retry_after, ErrorCause.UNREACHABLE)


async def enter(page: Page, ui: UI, deadline: float) -> Frame:
    """The frame that holds the chat, once its input takes text."""
    frame = page.main_frame
    steps = [step.strip() for step in ui.frame.split(">>")] if ui.frame else []
    if ui.launcher:
        await _launch(frame, ui, steps[0] if steps else ui.input, deadline)
    for step in steps:
        await _locate(frame, ui, "frame", step, deadline)
        handle = await marked(frame, "target", "the chat's frame").element_handle()
        inner = await handle.content_frame()
        if inner is None:
            raise PageFault(ErrorCause.UI_NOT_FOUND, f"The frame {step!r} is not an iframe.")
        frame = inner
    if ui.input:
        await await_input(frame, ui, deadline)
    return frame


async def await_input(frame: Frame, ui: UI, deadline: float) -> None:
    state = await _past_banners(frame, "ready", deadline, ui=ui)
    if state == "declared_form":
        await fill_pre_chat(frame, ui, deadline)
        state = await _past_banners(frame, "ready", deadline, ui=ui)
    if state in ("form", "declared_form"):
        raise pre_chat_fault(await call(frame, "formLabels"))
    if state != "ready":
        raise PageFault(ErrorCause.UI_NOT_FOUND, _INPUT_FAULTS[state].format(ui=ui))


def pre_chat_fault(labels: list[str]) -> PageFault:
    example = ", ".join(
        f'{json.dumps(one_line(label, 40), ensure_ascii=False)}: "..."' for label in labels
    )
    return PageFault(
        ErrorCause.UI_NOT_FOUND,
        "The chat starts only after a form is filled in. "
        f'Give its values: UI(preset="auto", pre_chat={{{example}}}).',
    )


async def fill_pre_chat(frame: Frame, ui: UI, deadline: float) -> None:
    values, limit = ui.pre_chat or {}, action_limit(deadline)
    field = marked(frame, "target", "a field of the pre-chat form")
    for name, value in values.items():
        kind = await call(frame, "markField", label=name)
        if kind == "checkbox":
            await field.check(timeout=limit)
        elif kind == "select-one":
            await field.select_option(value, timeout=limit)
        elif kind:
            await field.fill(value, timeout=limit)
    if await call(frame, "markFormButton", names=list(values)):
        await click_marked(frame, "target", "the pre-chat form's button", deadline)
    else:
        await field.press("Enter", timeout=limit)
    if not await wait_in(frame, "formHasGone", time.monotonic() + limit / 1000, ui=ui):
        raise PageFault(
            ErrorCause.UI_NOT_FOUND,
            "The pre-chat form did not take the values of UI(pre_chat=...). "
            "Check that each required field has a valid one.",
        )


def action_limit(deadline: float) -> float:
    """Part of the time that is left, so that there is some to see what is in the way."""
    return max(_LEAST_ACTION_MILLISECONDS, milliseconds_until(deadline) / 4)


async def click_marked(frame: Frame, name: str, description: str, deadline: float) -> bool:
    """False if it could not be clicked yet. A click that leaves the page is not waited for."""
    element = marked(frame, name, description)
    return await has_acted(element.click(timeout=action_limit(deadline), no_wait_after=True))


async def has_acted(action: Awaitable[None]) -> bool:
    try:
        await action
    except Error as error:
        if not is_out_of_reach(error):
            raise
        return False
    return True


async def clear_way_to(frame: Frame, ui: UI, deadline: float) -> None:
    """A banner of the outer page may have come to lie over the chat's frame."""
    if ui.frame:
        outermost = ui.frame.split(">>")[0].strip()
        await _locate(frame.page.main_frame, ui, "frame", outermost, deadline)


async def _launch(frame: Frame, ui: UI, opened: str | None, deadline: float) -> None:
    """A launcher often toggles, so it is left alone when the chat is open already."""
    while await _locate(frame, ui, "launcher", str(ui.launcher), deadline, unless=opened):
        if await click_marked(frame, "target", "the launcher", deadline):
            return
        if milliseconds_until(deadline) <= 1:
            raise PageFault(
                ErrorCause.UI_NOT_FOUND,
                f"The launcher {ui.launcher!r} cannot be clicked. "
                "If a banner covers it, set UI(dismiss=...).",
            )


async def _locate(
    frame: Frame, ui: UI, name: str, selector: str, deadline: float, unless: str | None = None
) -> bool:
    state = await _past_banners(frame, "locate", deadline, ui=ui, selector=selector, unless=unless)
    if state not in ("ready", "needless"):
        raise PageFault(
            ErrorCause.UI_NOT_FOUND,
            f"No visible, uncovered element matches the {name} selector {selector!r}.",
        )
    return state == "ready"


async def _past_banners(frame: Frame, name: str, deadline: float, **values: object) -> str:
    state: str = await wait_in(frame, name, deadline, **values)
    while state == "dismiss" and time.monotonic() < deadline:
        await click_marked(frame, "dismiss", "the banner's button", deadline)
        state = await wait_in(frame, name, deadline, **values)
    if state == "login":
        raise PageFault(ErrorCause.SIGNED_OUT, LOGIN_SHOWN)
    return state
