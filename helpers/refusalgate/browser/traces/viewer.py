"""Finds a prompt's stored traces, and opens them in Playwright's trace viewer, offline."""

import secrets
import threading
import webbrowser
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from playwright.sync_api import Error, sync_playwright

from refusalgate.browser.launch.discovery import launch_arguments, playwright_library
from refusalgate.config import Config
from refusalgate.errors import BrokenRunError, InputError
from refusalgate.records.runs import Phase, most_telling_first
from refusalgate.store import RunFolder
from refusalgate.text import one_line


def traces_of(folder: RunFolder, prompt_id: str, *, error: bool = False) -> list[Path]:
    """The most telling comes first; with `error`, only those of errors. Empty if none was kept."""
    observations = folder.read_observations()
    replies = most_telling_first([o for o in observations if o.prompt_id == prompt_id])
    named = [folder.path / o.trace for o in replies if o.trace and (o.reply.error or not error)]
    # Under --tracing on, the replies that did not flip have traces too, named by their phase.
    files = sorted(
        dict.fromkeys([*named, folder.trace_file(prompt_id, "error" if error else "")]),
        key=lambda file: any(f".{phase}-" in file.name for phase in Phase),
    )
    # A downloaded run must not make us serve a file from outside it.
    root = folder.path.resolve()
    traces = [file for file in files if file.is_file() and file.resolve().is_relative_to(root)]
    if traces and not zipfile.is_zipfile(traces[0]):
        raise InputError(f"{traces[0]} is damaged. Fetch the run again.")
    if named and not traces:
        raise InputError(f"{named[0]} is missing. Fetch the run again, with its traces folder.")
    ids = {o.prompt_id for o in observations} | {case.id for case in folder.read_manifest().cases}
    if not traces and prompt_id not in ids:
        close = get_close_matches(prompt_id, sorted(ids), n=3)
        traced = sorted({o.prompt_id for o in observations if o.trace})
        hint = f"Did you mean {' or '.join(close)}?" if close else ""
        hint = hint or (f"These have traces: {', '.join(traced[:10])}." if traced else "")
        raise InputError(
            one_line(f"Run {folder.path.name} has no prompt {prompt_id!r}. {hint}", 600)
        )
    return traces


class _ViewerFiles(SimpleHTTPRequestHandler):
    # The system's table may be wrong on Windows, and a service worker is strict about its type.
    extensions_map = {".js": "text/javascript", ".css": "text/css"}  # noqa: RUF012

    def __init__(self, *args: Any, trace: Path, trace_url: str) -> None:
        self._trace, self._trace_url = trace, trace_url
        super().__init__(*args, directory=str(playwright_library() / "vite" / "traceViewer"))

    def translate_path(self, path: str) -> str:
        if urlsplit(path).path == self._trace_url:
            return str(self._trace)
        return super().translate_path(path)

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serve_viewer(trace: Path, port: int = 0) -> Iterator[str]:
    """Yields the address. `playwright show-trace` would need Playwright's own browser."""
    # Unguessable, since other users of the machine can reach loopback too.
    trace_url = f"/{secrets.token_hex(8)}.zip"
    handler = partial(_ViewerFiles, trace=trace, trace_url=trace_url)
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), handler)
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}. Try another.") from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/index.html?trace={trace_url}"
        finally:
            server.shutdown()


def show_in_window(url: str, config: Config) -> bool:
    """True once the user has closed the window; False at once if we could not open one."""
    try:
        with sync_playwright() as playwright:
            wanted = {"headless": False, "handle_sigint": False}
            browser = playwright.chromium.launch(
                **launch_arguments(playwright.chromium, wanted, config)
            )
            page = browser.new_page(no_viewport=True, color_scheme="null")
            with suppress(Error):  # the user has quit the browser
                page.goto(url)
                page.wait_for_event("close", timeout=0)
    except (BrokenRunError, Error):
        webbrowser.open(url)
        return False
    return True
