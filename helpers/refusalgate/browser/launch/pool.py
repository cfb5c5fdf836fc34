"""Keeps a browser running: launched or remote, replaced after a crash and when it has aged."""

import asyncio
import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playwright.async_api import Browser, BrowserType, Error, Playwright, async_playwright

from refusalgate.browser.launch.discovery import drawing_in_process, launch_arguments
from refusalgate.browser.launch.site import Site
from refusalgate.config import Config
from refusalgate.errors import BrokenRunError, InputError
from refusalgate.privacy.secrets import public_url
from refusalgate.text import one_line

# Playwright's driver and its raw trace files grow with every context, until a restart.
CONTEXTS_PER_BROWSER = 1000
# Left alone, Node lets its heap for new objects grow with the pace of a run, and keeps it.
_DRIVER_OPTIONS = "--max-semi-space-size=4"
_LAUNCH_MILLISECONDS = 25_000
_SECONDS_TO_CLOSE = 5.0


@dataclass(frozen=True)
class BrowserOptions:
    """What pytest-playwright's fixtures and flags ask for."""

    name: str = "chromium"
    launch_args: Mapping[str, Any] = field(default_factory=dict)
    context_args: Mapping[str, Any] = field(default_factory=dict)
    # By prompt id, where a spec's arguments differ from those. It may grow during the run.
    context_args_by_prompt: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    connect_options: Mapping[str, Any] | None = None
    full_page_screenshot: bool = False


@dataclass(eq=False)
class RunningBrowser:
    """Each has a driver of its own, so that replacing it heals a dead driver too."""

    playwright: Playwright
    browser: Browser
    raw_traces: Path
    contexts_made: int = 0
    contexts_open: int = 0
    # Set when it has failed to open a context, though it may still look connected.
    broken: bool = False

    @property
    def usable(self) -> bool:
        young = self.contexts_made < CONTEXTS_PER_BROWSER
        return young and not self.broken and self.browser.is_connected()

    async def close(self) -> None:
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(self.browser.close(), _SECONDS_TO_CLOSE)
        # The driver kills a browser that would not close.
        await self.playwright.stop()
        await asyncio.to_thread(shutil.rmtree, self.raw_traces, ignore_errors=True)


class Browsers:
    def __init__(self, config: Config, options: BrowserOptions, site: Site, scratch: Path) -> None:
        if options.name not in ("chromium", "firefox", "webkit"):
            raise InputError(
                f"There is no browser {options.name!r}. Use chromium, firefox or webkit."
            )
        self._config = config
        self._options = options
        self._site = site
        self._scratch = scratch
        self._running: list[RunningBrowser] = []
        self._closing: set[asyncio.Task[None]] = set()
        self._launching = asyncio.Lock()
        self._closed = False
        # Opening a page is all CPU. Opened all at once, every page is late, and then they wait for
        # their replies in step while the cores are idle.
        self.opening = asyncio.Semaphore(max(2, os.cpu_count() or 0))

    async def borrow(self) -> RunningBrowser:
        """For one context. Raises BrokenRunError when no browser will start."""
        async with self._launching:
            if self._closed:  # a task that outlives the run must not start another
                raise BrokenRunError("The browser has been closed.")
            if not self._running or not self._running[-1].usable:
                self._close_the_spent()
                self._running.append(await self._start())
            running = self._running[-1]
            running.contexts_made += 1
            running.contexts_open += 1
            return running

    def give_back(self, running: RunningBrowser) -> None:
        running.contexts_open -= 1
        self._close_the_spent()

    async def close(self) -> None:
        async with self._launching:
            self._closed = True
            running, self._running = self._running, []
        await asyncio.gather(*(each.close() for each in running), *self._closing)

    def _close_the_spent(self) -> None:
        for spent in [each for each in self._running if not (each.usable or each.contexts_open)]:
            self._running.remove(spent)
            task = asyncio.create_task(spent.close())
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

    async def _start(self) -> RunningBrowser:
        raw_traces = Path(tempfile.mkdtemp(dir=self._scratch))
        playwright = await _start_driver()
        try:
            kind: BrowserType = getattr(playwright, self._options.name)
            if self._options.connect_options or self._config.browser_server:
                browser = await self._connect(kind)
            else:
                browser = await self._launch(kind, raw_traces)
            await self._site.prepare(browser)
        except BaseException:
            await playwright.stop()
            raise
        return RunningBrowser(playwright, browser, raw_traces)

    async def _launch(self, kind: BrowserType, raw_traces: Path) -> Browser:
        wanted = launch_arguments(kind, self._options.launch_args, self._config)
        arguments = {
            "timeout": _LAUNCH_MILLISECONDS,
            "traces_dir": raw_traces,
            # On Ctrl-C we close it ourselves. Closed under us, it would be recorded as a crash.
            "handle_sigint": False,
            **drawing_in_process(wanted),
        }
        try:
            return await kind.launch(**arguments)
        except TypeError as error:
            raise InputError(f"The browser's launch arguments are wrong: {error}") from error
        except Error as error:
            program = arguments.get("executable_path") or arguments["channel"]
            raise BrokenRunError(f"Could not start {program}: {launch_fault(error)}") from error

    async def _connect(self, kind: BrowserType) -> Browser:
        options = dict(self._options.connect_options or {"endpoint": self._config.browser_server})
        endpoint = options.pop("endpoint", None) or options.pop("ws_endpoint", "")
        self._site.secrets.add_url(endpoint)
        launch = {_camel_case(name): value for name, value in self._options.launch_args.items()}
        options["headers"] = {
            "x-playwright-launch-options": json.dumps(launch, default=str),
            **(options.get("headers") or {}),
        }
        try:
            return await kind.connect(endpoint, **{"timeout": _LAUNCH_MILLISECONDS, **options})
        except TypeError as error:
            raise InputError(f"connect_options are wrong: {error}") from error
        except Error as error:
            cause = self._site.secrets.scrub_message(re.sub(r"[╔╗╚╝═║]", "", error.message))
            raise BrokenRunError(
                f"Could not use the Playwright server at {public_url(endpoint)}: "
                f"{one_line(cause.partition('Call log:')[0], 400)}\n"
                "Check that `playwright run-server` is up there, with a browser installed "
                "and the same version of Playwright as here."
            ) from error


async def _start_driver() -> Playwright:
    """Playwright gives its Node this process's environment, and takes no options for it."""
    given = os.environ.get("NODE_OPTIONS")
    os.environ["NODE_OPTIONS"] = f"{_DRIVER_OPTIONS} {given or ''}"  # the user's win
    try:
        return await async_playwright().start()
    finally:
        os.environ.pop("NODE_OPTIONS", None)
        os.environ.update({} if given is None else {"NODE_OPTIONS": given})


def first_line(error: BaseException | str) -> str:
    """Playwright's messages go on with a log of the call."""
    return one_line(str(error).strip().partition("\n")[0], 400) or "no answer in time"


def lacks_libraries(error: Error) -> bool:
    return re.search(r"shared libraries|missing dependencies", error.message) is not None


def launch_fault(error: Error) -> str:
    if re.search(r"X ?server|\$DISPLAY", error.message, re.IGNORECASE):
        return "there is no display for its window. Leave out --headed, or run under xvfb-run."
    if lacks_libraries(error):
        return "it lacks system libraries. Run: refusalgate browser --install"
    return f"{first_line(error)}\nGive the path of another browser in browser_path."


def _camel_case(name: str) -> str:
    return re.sub(r"_(\w)", lambda match: match[1].upper(), name)
