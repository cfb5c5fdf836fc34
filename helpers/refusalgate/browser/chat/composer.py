"""Puts a prompt in the chat's input, with its line breaks."""

import time

from playwright.async_api import Error, Frame, Locator

from refusalgate.browser.chat import agent, entry
from refusalgate.config import UI
from refusalgate.records import ErrorCause
from refusalgate.text import well_formed


def input_in(frame: Frame) -> Locator:
    return agent.marked(frame, "input", "the chat's input")


async def try_typing(frame: Frame, ui: UI, prompt: str, deadline: float) -> bool | None:
    """Whether the prompt's lines were kept apart. None if the input has to be found again."""
    try:
        return await _type(frame, well_formed(prompt), entry.action_limit(deadline))
    except Error as error:
        if agent.is_out_of_reach(error) and time.monotonic() < deadline:
            return None
        detail = f"Could not type in the input {ui.input!r}: {agent.first_line(error)}"
        raise agent.PageFault(ErrorCause.UI_NOT_FOUND, detail) from error


async def _type(frame: Frame, prompt: str, milliseconds: float) -> bool:
    """False if the input holds a single line, so that the prompt's lines had to be joined."""
    box = input_in(frame)
    lines = prompt.replace("\r\n", "\n").split("\n")
    if sum(bool(line.strip()) for line in lines) < 2:
        await box.fill(prompt, timeout=milliseconds)
        return True

    async def fill() -> None:
        await box.fill(prompt, timeout=milliseconds)

    async def press_keys() -> None:
        await box.fill(lines[0], timeout=milliseconds)
        for line in lines[1:]:
            await box.press("Shift+Enter", timeout=milliseconds)
            if line:
                await frame.page.keyboard.insert_text(line)

    async def paste() -> None:
        await box.fill("", timeout=milliseconds)
        await agent.call(frame, "paste", prompt=prompt)

    # Some rich-text editors drop a line break that is filled in.
    for way in () if await agent.call(frame, "isSingleLine") else (fill, press_keys, paste):
        await way()
        if await agent.call(frame, "holdsLines", prompt=prompt):
            return True
    await box.fill(" ".join(filter(str.strip, lines)), timeout=milliseconds)
    return False
