"""Sees the browsers, contexts and pages that a test opens, whichever fixture opens them."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Protocol
from unittest.mock import patch

from playwright.sync_api import Browser, BrowserContext, BrowserType, Page

from refusalgate.browser.launch.discovery import BROWSER_VARIABLE, launch_arguments
from refusalgate.config import Config

__all__ = ["Page", "PageWatcher", "pages_of", "watching"]


class PageWatcher(Protocol):
    @property
    def config(self) -> Config: ...

    def context_args(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments to open a context with."""

    def opened(self, page: Page) -> None: ...


@contextmanager
def watching(watcher: PageWatcher) -> Iterator[None]:
    """Playwright's classes are patched, since users' fixtures need not build on any of ours."""

    def launch(usual: Callable[..., Browser], kind: BrowserType, **given: Any) -> Browser:
        chosen = watcher.config.browser_path or os.environ.get(BROWSER_VARIABLE)
        if chosen or not Path(kind.executable_path).exists():
            given = launch_arguments(kind, given, watcher.config)
        return usual(kind, **given)

    def new_context(usual: Callable[..., Any], browser: Browser, **given: Any) -> Any:
        return usual(browser, **watcher.context_args(given))

    def new_page(usual: Callable[..., Page], owner: Browser | BrowserContext, **given: Any) -> Page:
        page = usual(owner, **(watcher.context_args(given) if isinstance(owner, Browser) else {}))
        watcher.opened(page)
        return page

    with ExitStack() as patches:
        patches.enter_context(_wrapping(BrowserType, launch))
        patches.enter_context(_wrapping(Browser, new_context))
        patches.enter_context(_wrapping(Browser, new_page))
        patches.enter_context(_wrapping(BrowserContext, new_page))
        yield


def _wrapping(owner: type, wrapper: Callable[..., Any]) -> Any:
    usual = getattr(owner, wrapper.__name__)
    return patch.object(
        owner, wrapper.__name__, lambda self, **given: wrapper(usual, self, **given)
    )


def pages_of(values: Iterable[object]) -> list[Page]:
    """The open pages that these fixtures' values are, or hold."""
    pages: list[Page] = []
    for value in values:
        if isinstance(value, Browser):
            pages += pages_of(value.contexts)
        elif isinstance(value, BrowserContext):
            pages += value.pages
        elif isinstance(value, Page):
            pages.append(value)
    return list(dict.fromkeys(pages))
