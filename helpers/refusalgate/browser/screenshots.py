"""Screenshots with a box over every element that shows a secret."""

from contextlib import suppress
from pathlib import Path

from playwright.async_api import Error, Frame, Locator, Page

from refusalgate.privacy.secrets import Secrets
from refusalgate.store import write_atomically


async def save_screenshot(
    page: Page, path: Path, secrets: Secrets, *, full_page: bool = False
) -> None:
    """Writes nothing when the page cannot be drawn."""
    with suppress(Error):
        masks = []
        for frame in page.frames if secrets.values else ():
            masks += await _elements_showing(secrets, frame)
        # The caller bounds the time. The page's default may be a login hook's choice.
        picture = await page.screenshot(mask=masks, full_page=full_page, timeout=0)
        write_atomically(path, picture)


async def _elements_showing(secrets: Secrets, frame: Frame) -> list[Locator]:
    fields = frame.locator("input:not([type=password]), textarea")
    values = await fields.evaluate_all("fields => fields.map(field => field.value)")
    filled = [fields.nth(n) for n, value in enumerate(values) if secrets.scrub(value) != value]
    return filled + [frame.get_by_text(secret) for secret in secrets.values]
