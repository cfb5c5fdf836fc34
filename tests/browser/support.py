import asyncio
import functools
import json
import os
import socket
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager

import psutil
from playwright.async_api import async_playwright

from refusalgate.browser.launch.discovery import launch_arguments
from refusalgate.browser.traces.viewer import serve_viewer


def run(coroutine):
    """In a thread, since Playwright's sync API may hold the main thread's loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def asynchronous(test):
    @functools.wraps(test)
    def wrapper(*args, **kwargs):
        return run(test(*args, **kwargs))

    return wrapper


async def ask(assistant, *turns):
    async with assistant.ask(turns, trace=False) as exchange:
        return exchange.reply


def contents(trace):
    with zipfile.ZipFile(trace) as archive:
        return b"\n".join(map(archive.read, archive.namelist())).decode(errors="replace")


def trace_events(trace, kind):
    with zipfile.ZipFile(trace) as archive:
        logs = [archive.read(n) for n in archive.namelist() if n.endswith((".trace", ".network"))]
    events = [json.loads(line) for log in logs for line in log.splitlines()]
    return [event for event in events if event["type"] == kind]


@asynccontextmanager
async def viewer_on(trace):
    """The real viewer's page, and the snapshot that it opens on."""
    with serve_viewer(trace) as url:
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(**launch_arguments(playwright.chromium))
            page = await browser.new_page(viewport={"width": 1500, "height": 900})
            await page.goto(url)
            yield page, page.frame_locator("iframe.snapshot-visible")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "It never happened"
        time.sleep(0.05)
    return outcome


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def started(*arguments, cwd=None, env=None):
    """Python with these arguments. A variable set to None is removed."""
    variables = {name: v for name, v in {**os.environ, **(env or {})}.items() if v is not None}
    with subprocess.Popen(
        [sys.executable, "-u", *map(str, arguments)],
        cwd=cwd,
        env=variables,
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, 9)


def refusalgate(*arguments, cwd, env=None):
    with started("-m", "refusalgate", *arguments, cwd=cwd, env=env) as process:
        output = process.communicate(timeout=180)[0]
    assert "Traceback" not in output
    return process.returncode, output


def read_until(process, text):
    output = ""
    while text not in output:
        line = process.stdout.readline()
        assert line, f"It ended without printing {text!r}:\n{output}"
        output += line
    return output
