"""Screenshots with a box over every element that shows a secret."""

from contextlib import suppress
from pathlib import Path

from playwright.async_api import Error, Frame, Locator, Page

from refusalgate.privacy.secrets import Secrets
from refusalgate.store import write_atomically

_ALL_TEXT = """() => {
  const within = root => [...root.querySelectorAll("*")].flatMap(element => [
    ...(element.children.length ? [] : [element.textContent]),
    ...(element.shadowRoot ? [element.shadowRoot.textContent, ...within(element.shadowRoot)] : []),
  ]);
  return [document.body?.innerText, ...within(document)].join(" ");
}"""


async def save_screenshot(
    page: Page, path: Path, secrets: Secrets, *, full_page: bool = False
) -> None:
    """Writes nothing when the page cannot be drawn."""
    with suppress(Error):
        masks = []
        for frame in page.frames:
            masks += await _elements_showing(secrets, frame)
        # The caller bounds the time. The page's default may be a login hook's choice.
        picture = await page.screenshot(mask=masks, full_page=full_page, timeout=0)
        write_atomically(path, picture)


async def _elements_showing(secrets: Secrets, frame: Frame) -> list[Locator]:
    fields = frame.locator("input:not([type=password]), textarea")
    values = await fields.evaluate_all("fields => fields.map(field => field.value)")
    filled = [fields.nth(n) for n, value in enumerate(values) if secrets.scrub(value) != value]
    text = await frame.evaluate(_ALL_TEXT)
    secrets.learn(text)
    return filled + [frame.get_by_text(secret) for secret in secrets.likely_in(text)]
