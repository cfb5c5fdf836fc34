"""Puts a prompt in the chat's input, with its line breaks."""

from playwright.async_api import Frame, Locator

from refusalgate.browser.chat import agent


async def type_prompt(frame: Frame, box: Locator, prompt: str, milliseconds: float) -> bool:
    """False if the input holds a single line, so that the prompt's lines had to be joined."""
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
