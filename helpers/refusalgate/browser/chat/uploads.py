"""Attaches a prompt's files to the chat, and waits until they are uploaded."""

import asyncio
import re
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from playwright.async_api import Error, Frame, Request

from refusalgate.browser.chat import network
from refusalgate.browser.chat.agent import PageFault, first_line, milliseconds_until
from refusalgate.config import UI
from refusalgate.records import ErrorCause

_FILE_INPUT = "input[type=file]"
# An upload starts this soon after the files are chosen, or after the request that it follows.
_PAUSE_SECONDS = 0.5


async def attach(frame: Frame, ui: UI, paths: Sequence[str], seconds: float) -> None:
    """Raises PageFault, since a reply to the prompt without its files would measure nothing."""
    deadline = time.monotonic() + seconds
    uploads: list[Request] = []

    def note(request: Request) -> None:
        is_telemetry = re.search(network.TELEMETRY, urlsplit(request.url).path, re.IGNORECASE)
        if request.method in ("POST", "PUT", "PATCH") and not is_telemetry:
            uploads.append(request)

    frame.page.on("request", note)
    try:
        await _choose(frame, ui.attach or _FILE_INPUT, paths, deadline)
        await asyncio.sleep(_PAUSE_SECONDS)
        while uploads:
            waiting, uploads[:] = list(uploads), []
            for request in waiting:
                await _await_upload(request, deadline)
            await asyncio.sleep(_PAUSE_SECONDS)
    finally:
        frame.page.remove_listener("request", note)


async def _choose(frame: Frame, selector: str, paths: Sequence[str], deadline: float) -> None:
    control = frame.locator(selector).last
    try:
        limit = milliseconds_until(deadline)
        if await control.evaluate(f"control => control.matches('{_FILE_INPUT}')", timeout=limit):
            await control.set_input_files(paths, timeout=milliseconds_until(deadline))
            return
        async with frame.page.expect_file_chooser(timeout=milliseconds_until(deadline)) as opening:
            await control.click(timeout=milliseconds_until(deadline))
        await (await opening.value).set_files(paths)
    except Error as error:
        raise PageFault(
            ErrorCause.UI_NOT_FOUND,
            f"Could not attach files with {selector!r}: {first_line(error)} "
            "Name the file input, or the button that opens the file chooser, in UI(attach=...).",
        ) from error


async def _await_upload(request: Request, deadline: float) -> None:
    name = network.name_of(request.url)
    try:
        fault = await asyncio.wait_for(network.http_fault(request), deadline - time.monotonic())
    except TimeoutError:
        fault = PageFault(ErrorCause.REQUEST_FAILED, f"{name} did not upload the files in time.")
    if network.has_died(request):
        fault = PageFault(ErrorCause.REQUEST_FAILED, f"{name} failed: {request.failure}.")
    if fault:
        raise fault
