"""Settings, the chat page's address, and the pages of a test that uses our fixtures."""

from collections.abc import Callable, Generator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from refusalgate.browser.sync.page_watch import Page, watching
from refusalgate.browser.sync.reader import prepare_page
from refusalgate.browser.visit import entry_url, locale_args
from refusalgate.config import Config
from refusalgate.plugin import settings
from refusalgate.plugin.options import PROMPTS_MARK
from refusalgate.plugin.selection import case_of
from refusalgate.privacy.secrets import without_credentials
from refusalgate.runner.project import reach_target


class Pages:
    """Such a test's contexts get the chat page as `base_url`, and the prompt's locale."""

    def __init__(self, config: pytest.Config) -> None:
        self._pytest_config = config
        self._settings: dict[Path, Config] = {}
        self._addresses: dict[Path, str] = {}
        self._servers = ExitStack()
        config.add_cleanup(self._servers.close)
        self._item: pytest.Item | None = None
        self._scope = "function"
        self.on_page: Callable[[Page], None] | None = None
        # Since the last reply was taken, for the secrets in them.
        self.new_context_args: list[dict[str, Any]] = []
        # What `ui="auto"` has found, by settings and address.
        self.learned_uis: dict[tuple[str, str], str] = {}

    def settings_of(self, item: pytest.Item) -> Config:
        """The defaults, where there is no playwright.config.py."""
        folder = item.path.parent
        if folder not in self._settings:
            file = settings.file_near(folder)
            start = file.parent if file else folder
            self._settings[folder] = settings.settings_for(self._pytest_config, start, False)
        return self._settings[folder]

    def address(self, request: pytest.FixtureRequest) -> str:
        """The chat page: from the settings, their `serve`, or else pytest's `base_url`."""
        config = self.settings_of(request.node)
        if config.base_url is None and config.serve is None:
            config = replace(config, base_url=settings.fixture_value(request, "base_url") or None)
        return self._reach(config)

    def entry_page(self, request: pytest.FixtureRequest) -> str:
        """The `url` of the test's prompt, or else the chat page."""
        url, case = self.address(request), case_of(request.node)
        config = replace(self.settings_of(request.node), base_url=url)
        return (case and entry_url(case, config)) or url

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if not uses_pages(item):
            return (yield)
        outer, self._item = self._item, item
        try:
            with watching(self):
                return (yield)
        finally:
            self._item = outer

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        outer, self._scope = self._scope, fixturedef.scope
        try:
            return (yield)
        finally:
            self._scope = outer

    @property
    def config(self) -> Config:
        assert self._item is not None
        return self.settings_of(self._item)

    def context_args(self, given: dict[str, Any]) -> dict[str, Any]:
        assert self._item is not None
        arguments, config, case = dict(given), self.config, case_of(self._item)
        if not given.get("base_url") and (config.base_url or config.serve):
            arguments["base_url"] = without_credentials(self._reach(config))
        if case and self._scope == "function":  # a wider fixture serves other prompts too
            arguments |= locale_args(case)
        if case:
            self.new_context_args.append(arguments)
        return arguments

    def opened(self, page: Page) -> None:
        if "chat" in getattr(self._item, "fixturenames", ()):
            prepare_page(page)
        if self.on_page is not None:
            self.on_page(page)

    def _reach(self, config: Config) -> str:
        if config.base_url is not None:
            return config.base_url
        if config.root not in self._addresses:
            reached = self._servers.enter_context(reach_target(config))
            self._addresses[config.root] = str(reached.base_url)
        return self._addresses[config.root]


def uses_pages(item: pytest.Item) -> bool:
    names = getattr(item, "fixturenames", ())
    return "refusal_run" in names or item.get_closest_marker(PROMPTS_MARK) is not None
