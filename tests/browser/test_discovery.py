import asyncio
import http.server
import os
import shutil
import sys
import threading
from types import SimpleNamespace

import pytest
from playwright.async_api import async_playwright

from refusalgate import Config
from refusalgate.browser import Assistant, BrowserOptions
from refusalgate.browser.launch import installation
from refusalgate.browser.launch.discovery import NoBrowserError, find_browser, launch_arguments
from refusalgate.errors import BrokenRunError, InputError
from tests.browser.support import ask, asynchronous, refusalgate, run


def program(path, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def chromium(tmp_path, monkeypatch):
    """On a machine with no browser at all."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("REFUSALGATE_BROWSER", raising=False)
    monkeypatch.setattr("refusalgate.browser.launch.discovery._APPLICATIONS", ())
    own = tmp_path / "chromium-12" / "chrome-linux64" / "chrome"
    return SimpleNamespace(name="chromium", executable_path=str(own))


def test_each_place_wins_over_those_after_it(chromium, tmp_path, monkeypatch):
    def found(config=None, headed=False):
        return find_browser(chromium, config, headed=headed).path

    with pytest.raises(NoBrowserError, match="refusalgate browser --install"):
        found()
    full = program(tmp_path / "bin" / "chromium")
    assert found() == full
    assert program(tmp_path / "bin" / "chromium-headless-shell") == found()
    assert found(headed=True) == full
    own = program(tmp_path / "chromium-12" / "chrome-linux64" / "chrome")
    assert found() == own
    own_shell = tmp_path / "chromium_headless_shell-12" / "linux64" / "chrome-headless-shell"
    assert program(own_shell) == found()
    assert found(headed=True) == own
    config = Config(root=tmp_path, browser_path="tools/edge")
    assert program(tmp_path / "tools" / "edge") == found(config)
    monkeypatch.setenv("REFUSALGATE_BROWSER", "chromium")
    assert found(config) == full


@pytest.mark.parametrize(
    "name",
    ["chrome-headless-shell", "chrome-headless-shell.exe", "headless_shell", "headless_shell.exe"],
)
def test_the_licence_beside_a_downloaded_shell_is_no_browser(chromium, tmp_path, name):
    download = tmp_path / "chromium_headless_shell-12" / "platform"
    program(download / "LICENSE.headless_shell")  # some file systems call every file executable
    with pytest.raises(NoBrowserError):
        find_browser(chromium)
    assert program(download / name) == find_browser(chromium).path


def test_a_wrong_setting_is_never_passed_over(chromium, tmp_path):
    program(tmp_path / "bin" / "chromium")
    with pytest.raises(InputError, match="browser_path is gone, which is not a program"):
        find_browser(chromium, Config(root=tmp_path, browser_path="gone"))


def test_chromium_never_stands_in_for_firefox(chromium, tmp_path):
    program(tmp_path / "bin" / "chromium")
    chromium.name = "firefox"
    with pytest.raises(NoBrowserError, match="playwright install firefox"):
        find_browser(chromium)


@pytest.mark.parametrize("choice", [{"channel": "msedge"}, {"executable_path": "mine"}])
def test_the_users_launch_arguments_are_kept(chromium, choice):
    arguments = launch_arguments(chromium, {**choice, "slow_mo": 5, "args": ["--lang=de"]})
    *ours, last = arguments.pop("args")
    assert (arguments, last) == ({**choice, "slow_mo": 5}, "--lang=de")
    assert "HttpsUpgrades" in ours[-1], "Playwright's own disabled features must be repeated"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux's shell draws in its own process")
@pytest.mark.parametrize("env", [None, {"SHADE": "given"}], ids=["inherited", "given"])
@asynchronous
async def test_a_shell_that_draws_in_process_need_not_grow_its_environment(
    config_for, staging, tmp_path, monkeypatch, env
):
    monkeypatch.setenv("SHADE", "inherited")
    monkeypatch.delenv("VK_ICD_FILENAMES", raising=False)
    seen = tmp_path / "seen"
    shell = program(tmp_path / "headless_shell", f'echo "$VK_ICD_FILENAMES $SHADE $*" > {seen}')
    options = BrowserOptions(launch_args={"executable_path": str(shell), "env": env})
    with pytest.raises(BrokenRunError, match="Could not start"):
        async with Assistant(config_for(staging()), options) as assistant:
            await ask(assistant, "Hi")
    drivers, shade, *flags = seen.read_text().split()
    assert (drivers, shade) == (os.devnull, "given" if env else "inherited")
    assert "--in-process-gpu" in flags


def test_arguments_for_a_fixture_hold_neither_the_environment_nor_the_flag_that_needs_it(chromium):
    arguments = launch_arguments(chromium, {"executable_path": "headless_shell"})
    assert "env" not in arguments, "pytest-playwright sends them to a remote browser"
    assert "--in-process-gpu" not in arguments["args"]


@pytest.fixture
def closed_network():
    """A proxy that notes every request and turns it down."""
    asked = []

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(403)

        do_POST = do_CONNECT = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", asked=asked)
        server.shutdown()


@pytest.mark.parametrize("full", [False, True], ids=["found", "full"])
@asynchronous
async def test_chromium_makes_no_calls_of_its_own(
    staging, config_for, closed_network, request, full
):
    config = config_for(
        staging(), browser_path=(full and request.getfixturevalue("full_chromium")) or None
    )
    options = BrowserOptions(launch_args={"args": [f"--proxy-server={closed_network.url}"]})
    async with Assistant(config, options) as assistant:
        assert (await ask(assistant, "Hi")).error is None
        await asyncio.sleep(3 if full else 0)  # its services start a little after it does
    assert closed_network.asked == []


@pytest.fixture
def bare_machine(tmp_path, closed_network):
    """No browser, no download, and a package manager that provides the real browser."""

    async def real_browser():
        async with async_playwright() as playwright:
            return find_browser(playwright.chromium).path

    tools = tmp_path / "bin"
    shell = program(
        tmp_path / "package" / "chromium-headless-shell",
        f'PATH="{os.environ["PATH"]}" exec {run(real_browser())} "$@"',
    )
    program(tools / "apt-get", f'[ "$1" = update ] || {shutil.which("cp")} {shell} {tools}')
    program(tools / "sudo", '[ "$1" = -n ] || exec "$@"')
    return {
        "PATH": str(tools),
        "REFUSALGATE_BROWSER": None,
        "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path / "downloads"),
        "PLAYWRIGHT_DOWNLOAD_HOST": closed_network.url,
    }


@pytest.mark.skipif(sys.platform != "linux", reason="Installs with a Linux package manager")
def test_install_falls_back_to_the_package_manager_and_says_so(
    bare_machine, closed_network, tmp_path
):
    code, output = refusalgate("browser", cwd=tmp_path, env=bare_machine)
    assert (code, closed_network.asked) == (3, [])
    assert "refusalgate browser --install" in output

    code, output = refusalgate("browser", "--install", cwd=tmp_path, env=bare_machine)
    assert code == 0, output
    assert closed_network.asked
    assert "apt-get install -y chromium" in output
    assert output.splitlines()[-1] == str(tmp_path / "bin" / "chromium-headless-shell")


def test_a_stalled_download_is_ended_and_a_user_without_root_gets_the_command(
    chromium, tmp_path, monkeypatch
):
    def no_browser(config, headed):
        raise NoBrowserError

    program(tmp_path / "bin" / "dnf")
    program(tmp_path / "bin" / "sudo", "exit 1")
    stalls = (sys.executable, "-c", "import time; time.sleep(3600)")
    monkeypatch.setattr(installation, "_PLAYWRIGHT", stalls)
    monkeypatch.setattr(installation, "SECONDS_TO_DOWNLOAD", 0.2)
    monkeypatch.setattr(installation, "working_browser", no_browser)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(BrokenRunError, match=r"Run: sudo dnf install -y chromium$"):
        installation.ensure_browser(Config(), headed=False, say=print)
