"""Checks that a browser is there and starts, and installs one on request."""

import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from playwright.sync_api import Error, sync_playwright

from refusalgate.browser.launch.discovery import (
    FoundBrowser,
    NoBrowserError,
    find_browser,
    launch_arguments,
)
from refusalgate.browser.launch.pool import lacks_libraries, launch_fault
from refusalgate.config import Config
from refusalgate.errors import BrokenRunError

Say = Callable[[str], None]
Command = Sequence[str]

SECONDS_TO_DOWNLOAD = 240.0
_SECONDS_FOR_PACKAGES = 900.0
_PLAYWRIGHT = (sys.executable, "-m", "playwright")
_INSTALL_COMMANDS: tuple[Command, ...] = (
    ("dnf", "install", "-y", "chromium"),
    ("zypper", "--non-interactive", "install", "chromium"),
    ("pacman", "-S", "--noconfirm", "chromium"),
    ("apk", "add", "chromium"),
)


class MissingLibrariesError(BrokenRunError):
    """The browser is installed, but not what it links to."""


def working_browser(config: Config, *, headed: bool) -> tuple[FoundBrowser, str]:
    """The browser that a run would use, and the version that it gives when started."""
    with sync_playwright() as playwright:
        kind = playwright.chromium
        found = find_browser(kind, config, headed=headed)
        arguments = launch_arguments(kind, {"executable_path": str(found.path), "timeout": 30_000})
        try:
            with kind.launch(**arguments) as browser:
                return found, browser.version
        except Error as error:
            fault = MissingLibrariesError if lacks_libraries(error) else BrokenRunError
            raise fault(f"Could not start {found.path}: {launch_fault(error)}") from error


def ensure_browser(config: Config, *, headed: bool, say: Say) -> tuple[FoundBrowser, str]:
    try:
        try:
            return working_browser(config, headed=headed)
        except NoBrowserError:
            _install(headed, say)
            return working_browser(config, headed=headed)
    except MissingLibrariesError:
        _run_as_root([(*_PLAYWRIGHT, "install-deps", "chromium")], "The browser's libraries", say)
        return working_browser(config, headed=headed)


def _install(headed: bool, say: Say) -> None:
    say("No browser was found. Downloading Playwright's Chromium.")
    download = (*_PLAYWRIGHT, "install", *(() if headed else ("--only-shell",)), "chromium")
    # A closed network often drops packets in silence, and Playwright tries five times.
    patience = {"PLAYWRIGHT_DOWNLOAD_CONNECTION_TIMEOUT": "8000"}
    if _succeeds(download, SECONDS_TO_DOWNLOAD, patience, quiet=True):
        return
    say("The download failed.")
    if commands := _package_commands(headed):
        _run_as_root(commands, "The system's Chromium", say)
    else:
        raise BrokenRunError(
            "No browser could be installed. Install Google Chrome, Chromium or Edge, "
            f"or on an open network run: {shlex.join(download)}"
        )


def _package_commands(headed: bool) -> list[Command]:
    if not shutil.which("apt-get"):
        return [command for command in _INSTALL_COMMANDS if shutil.which(command[0])][:1]
    package = "chromium" if headed else "chromium-headless-shell"
    with suppress(OSError):
        if platform.freedesktop_os_release()["ID"] == "ubuntu":
            package = "chromium-browser"
    # What Chromium recommends is much of a desktop, printing included.
    return [("apt-get", "update"), ("apt-get", "install", "-y", package, "--no-install-recommends")]


def _run_as_root(commands: Sequence[Command], what: str, say: Say) -> None:
    """Only as root, or where sudo asks for no password."""
    prefix = () if hasattr(os, "geteuid") and os.geteuid() == 0 else ("sudo",)
    by_hand = " && ".join(shlex.join((*prefix, *command)) for command in commands)
    if prefix and not _succeeds(("sudo", "-n", "true"), 10, quiet=True):
        raise BrokenRunError(f"{what} must be installed as root. Run: {by_hand}")
    say(f"{what} will now be installed with: {by_hand}")
    unattended = {"DEBIAN_FRONTEND": "noninteractive"}
    # Only the last counts: one dead mirror fails an update and leaves the rest usable.
    outcomes = [_succeeds((*prefix, *each), _SECONDS_FOR_PACKAGES, unattended) for each in commands]
    if not outcomes[-1]:
        raise BrokenRunError(
            f"{what} could not be installed. Fix the fault above, then run: {by_hand}"
        )


def _succeeds(
    command: Command, seconds: float, defaults: dict[str, str] | None = None, *, quiet: bool = False
) -> bool:
    if not shutil.which(command[0]):
        return False
    # Standard output is kept for the path of the browser.
    output = subprocess.DEVNULL if quiet else sys.__stderr__
    with subprocess.Popen(
        command,
        env={**(defaults or {}), **os.environ},
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        # Playwright downloads in a grandchild, which must end with it.
        process_group=0 if os.name == "posix" else None,
    ) as process:
        try:
            return process.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            return False
        finally:
            if process.poll() is None:
                _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGTERM)
