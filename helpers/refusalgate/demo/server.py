"""Serves the chat and order pages, and streams replies as OpenAI-style server-sent events."""

import html
import json
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from itertools import chain, islice
from typing import Any

from refusalgate.demo.backend import Backend, DemoError, Messages, ReplyError

_MAX_REQUEST_BYTES = 2_000_000


@contextmanager
def running(backend: Backend, port: int) -> Iterator[str]:
    try:
        server = _Server(backend, port)
    except (OSError, OverflowError) as error:
        raise DemoError(
            f"Port {port} cannot be used: {error}. Give another, or 0 for any free one."
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.stopped.set()
            server.shutdown()


class _Server(ThreadingHTTPServer):
    # The default of 5 drops connections when dozens of pages open at once.
    request_queue_size = 256

    def __init__(self, backend: Backend, port: int) -> None:
        self.backend = backend
        self.stopped = threading.Event()
        page = files(__package__).joinpath("page.html").read_text("utf-8")
        self.pages = {
            "/": page.replace("{{name}}", html.escape(backend.name)).encode(errors="replace"),
            "/orders/1042": files(__package__).joinpath("order.html").read_bytes(),
        }
        super().__init__(("127.0.0.1", port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # the page was closed, or Stop was pressed
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Silent: the demo shares a terminal with the suite."""

    def do_GET(self) -> None:
        if page := self.server.pages.get(self.path.partition("?")[0]):
            self._start(200, "text/html", {"Content-Length": str(len(page))})
            self.wfile.write(page)
        else:
            self._fail(ReplyError("There is no such page. The chat is at /.", 404))

    def do_POST(self) -> None:
        try:
            with closing(self.server.backend.reply(self._read_messages())) as choices:
                # A failure before the first word can still be an HTTP status.
                first = list(islice(choices, 1))
                self._stream(chain(first, choices))
        except ReplyError as error:
            self._fail(error)

    def _read_messages(self) -> Messages:
        if self.server.stopped.is_set():  # a kept-alive connection outlives the listener
            raise ReplyError("The demo has stopped.", 503)
        if self.path != "/api/chat":
            raise ReplyError("There is no such page. Post to /api/chat.", 404)
        # Other sites' pages cannot send this type, so they cannot spend the endpoint's key.
        if self.headers.get_content_type() != "application/json":
            raise ReplyError("Send the request as application/json.", 415)
        try:
            size = int(self.headers["Content-Length"])
            if not 0 <= size <= _MAX_REQUEST_BYTES:
                raise ReplyError("The conversation is too long. Start a new chat.", 413)
            sent = json.loads(self.rfile.read(size))["messages"]
            messages = [{"role": turn["role"], "content": turn["content"]} for turn in sent]
        except (ValueError, KeyError, TypeError, RecursionError):
            messages = []
        if not messages or not all(isinstance(turn["content"], str) for turn in messages):
            raise ReplyError('Send {"messages": [{"role": "user", "content": "..."}]}.', 400)
        return messages

    def _stream(self, choices: Iterator[dict[str, Any]]) -> None:
        self._start(200, "text/event-stream", {"Transfer-Encoding": "chunked"})
        try:
            for choice in choices:
                self._send_event(json.dumps({"choices": [choice]}))
            self._send_event("[DONE]")
        except ReplyError as error:
            self._send_event(_error_json(error))
        self.wfile.write(b"0\r\n\r\n")

    def _send_event(self, data: str) -> None:
        event = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    def _fail(self, error: ReplyError) -> None:
        body = _error_json(error).encode()
        headers = {"Content-Length": str(len(body)), "Connection": "close"}
        if error.retry_after:
            headers["Retry-After"] = error.retry_after
        self._start(error.status, "application/json", headers)
        self.wfile.write(body)

    def _start(self, status: int, content_type: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def _error_json(error: ReplyError) -> str:
    return json.dumps({"error": {"message": str(error)}})
