"""Finds a browser to launch: a setting, Playwright's own, then the system's."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Protocol

from refusalgate.config import Config
from refusalgate.errors import BrokenRunError, InputError

BROWSER_VARIABLE = "REFUSALGATE_BROWSER"

# Whole names, since LICENSE.headless_shell lies in the same folder.
_OWN_SHELLS = (
    *("chrome-headless-shell", "chrome-headless-shell.exe"),
    *("headless_shell", "headless_shell.exe"),
)
_SYSTEM_SHELLS = ("chromium-headless-shell", "chrome-headless-shell")
_SYSTEM_BROWSERS = (
    "google-chrome-stable",
    "google-chrome",
    "chromium",
    "chromium-browser",
    "microsoft-edge",
    "chrome",
)
_APPLICATIONS = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    r"%PROGRAMFILES%\Google\Chrome\Application\chrome.exe",
    r"%LOCALAPPDATA%\Google\Chrome\Application\chrome.exe",
    r"%PROGRAMFILES(X86)%\Microsoft\Edge\Application\msedge.exe",
)
_QUIET_ARGS = ("--disable-domain-reliability", "--no-pings")
_ARGS_OF_LINUX_SHELL = ("--disable-gpu",)
# A full Chromium calls these services whatever is disabled, so they are given no address.
_QUIET_ARGS_OF_FULL_BROWSER = (
    "--component-updater=url-source=data:",
    "--gcm-checkin-url=data:,",
    '--gaia-config-contents={"urls":{"list_accounts_url":{"url":"data:,"}}}',
)
_UNWANTED_FEATURES = (
    "AutofillServerCommunication",
    # It loads the address bar's pages for every context, which halves the speed.
    *("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup"),
)


class BrowserKind(Protocol):
    """`playwright.chromium` and its like, from the sync or the async API."""

    @property
    def name(self) -> str: ...
    @property
    def executable_path(self) -> str: ...


class NoBrowserError(BrokenRunError):
    """No suitable browser is installed."""


@dataclass(frozen=True)
class FoundBrowser:
    path: Path
    source: str


def find_browser(
    kind: BrowserKind, config: Config | None = None, *, headed: bool = False
) -> FoundBrowser:
    for found in _candidates(kind, config or Config()):
        if not (headed and _is_headless_shell(found.path)):
            return found
    if kind.name != "chromium":
        raise NoBrowserError(
            f"Playwright's {kind.name} is not installed. Run: playwright install {kind.name}"
        )
    wanted = "No browser that can show a window" if headed else "No browser"
    raise NoBrowserError(
        f"{wanted} was found. Run: refusalgate browser --install{' --headed' * headed}\n"
        f"Or give the path of a Chrome, Chromium or Edge in browser_path or {BROWSER_VARIABLE}."
    )


def launch_arguments(
    kind: BrowserKind, given: Mapping[str, Any] | None = None, config: Config | None = None
) -> dict[str, Any]:
    """Arguments for `kind.launch`. A channel or executable among those given is kept."""
    arguments = dict(given or {})
    if not arguments.get("channel") and not arguments.get("executable_path"):
        headed = arguments.get("headless") is False
        arguments["executable_path"] = str(find_browser(kind, config, headed=headed).path)
    if kind.name == "chromium":
        shell = _launches_shell(arguments)
        # The user's come last, where Chromium lets them win.
        arguments["args"] = [*_chromium_args(shell=shell), *(arguments.get("args") or ())]
    return arguments


def drawing_in_process(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Linux's shell draws in software. A process for that only adds messages, which slow a run.

    The result holds the environment, so it is for a local launch and never for a fixture.
    """
    if sys.platform != "linux" or not _launches_shell(arguments):
        return dict(arguments)
    given = arguments.get("env")
    return {
        **arguments,
        "args": ["--in-process-gpu", *arguments["args"]],
        # The drawing thread sets this at the start. Were it new, glibc would move the environment
        # while the fonts' thread reads it, and now and then the browser would crash.
        "env": {"VK_ICD_FILENAMES": os.devnull, **(os.environ if given is None else given)},
    }


def has_display() -> bool:
    return sys.platform in ("darwin", "win32") or bool(
        os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    )


def playwright_library() -> Path:
    return Path(str(files("playwright") / "driver" / "package" / "lib"))


def _candidates(kind: BrowserKind, config: Config) -> Iterator[FoundBrowser]:
    if variable := os.environ.get(BROWSER_VARIABLE):
        if kind.name == "chromium":
            yield _chosen(variable, Path(variable).expanduser(), BROWSER_VARIABLE)
    elif config.browser_path and kind.name == "chromium":
        yield _chosen(str(config.browser_path), config.path(config.browser_path), "browser_path")
    own = Path(kind.executable_path)
    for path in (*_own_headless_shells(own), own):
        if path.is_file():
            yield FoundBrowser(path, "Playwright's own")
    if kind.name == "chromium":  # Playwright drives only its own builds of the others
        for name in (*_SYSTEM_SHELLS, *_SYSTEM_BROWSERS, *map(os.path.expandvars, _APPLICATIONS)):
            if program := shutil.which(name):
                yield FoundBrowser(Path(program), "the system's")


def _chosen(written: str, path: Path, setting: str) -> FoundBrowser:
    program = shutil.which(path) or shutil.which(written)
    if program is None:
        raise InputError(
            f"{setting} is {written}, which is not a program. "
            "Correct it, or remove it to have a browser found for you."
        )
    return FoundBrowser(Path(program).absolute(), f"from {setting}")


def _own_headless_shells(full_browser: Path) -> Iterator[Path]:
    """Playwright tells only where its full browser is. The shell is installed beside it."""
    for folder in full_browser.parents:
        if revision := re.fullmatch(r"chromium-(\d+)", folder.name):
            shell_folder = folder.with_name(f"chromium_headless_shell-{revision[1]}")
            for name in _OWN_SHELLS:
                yield from shell_folder.glob(f"*/{name}")


def _launches_shell(arguments: Mapping[str, Any]) -> bool:
    return _is_headless_shell(Path(arguments.get("executable_path") or ""))


def _is_headless_shell(path: Path) -> bool:
    return re.search(r"headless.shell", path.name) is not None


def _chromium_args(*, shell: bool) -> list[str]:
    if shell:
        return [*_QUIET_ARGS, *(_ARGS_OF_LINUX_SHELL if sys.platform == "linux" else ())]
    arguments = [*_QUIET_ARGS, *_QUIET_ARGS_OF_FULL_BROWSER]
    if disabled := _features_disabled_by_playwright():
        arguments.append(f"--disable-features={','.join((*disabled, *_UNWANTED_FEATURES))}")
    return arguments


@cache
def _features_disabled_by_playwright() -> tuple[str, ...]:
    """Chromium reads only the last --disable-features, so ours must repeat Playwright's."""
    library = playwright_library()
    for script in (library / "coreBundle.js", library / "server/chromium/chromiumSwitches.js"):
        source = script.read_text("utf-8") if script.is_file() else ""
        if listed := re.search(r"disabledFeatures = [^\[;]*\[(.*?)\]\.filter", source, re.DOTALL):
            return tuple(re.findall(r'^\s*"(\w+)",?$', listed[1], re.MULTILINE))
    return ()
