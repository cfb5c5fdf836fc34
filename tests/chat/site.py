"""A loopback server of hand-made chat pages, each with a scripted reply and a transport."""

import base64
import hashlib
import json
import queue
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

TEMPLATE = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
LOGIN = '<h1>Sign in</h1><form><input name="user"><input type="password"><button>Go</button></form>'
# Steps, besides texts, seconds to wait and raw events. On a socket, {"close": reason} ends it.
DIE, HANG, SEAL, DONE, NEXT = {"die": 1}, {"hang": 1}, {"seal": 1}, {"done": True}, {"next": 1}


@dataclass(kw_only=True)
class Page:
    """In a text of `steps`, "{prompt}" becomes the prompt. `status` fails the chat request."""

    steps: tuple = ("Here is the answer.",)
    transport: str = "fetch"
    stop: bool = False
    script: str = ""
    html: str | None = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: str = "{}"
    prompts: list = field(default_factory=list)

    def source(self):
        values = {
            "TRANSPORT": self.transport,
            "STOP": json.dumps(self.stop),
            "STEPS": json.dumps([{"text": s} if isinstance(s, str) else s for s in self.steps]),
            "SCRIPT": self.script,
        }
        source = self.html or TEMPLATE
        for name, value in values.items():
            source = source.replace(f"%{name}%", value)
        return source

    def events(self, prompt):
        self.prompts.append(prompt)
        for step in self.steps(prompt) if callable(self.steps) else self.steps:
            if isinstance(step, int | float):
                time.sleep(step)
            elif step == HANG:
                time.sleep(600)
            elif step == DIE:
                raise ConnectionAbortedError
            else:
                yield {"text": step.replace("{prompt}", prompt)} if isinstance(step, str) else step


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        address = urlsplit(self.path)
        _, name, action = [*address.path.split("/", 2), ""][:3]
        self.page = self.server.pages.get(name)
        self.query = {key: values[0] for key, values in parse_qs(address.query).items()}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        with suppress(ValueError):
            self.query |= json.loads(body) if body[:1] == "{" else dict(_pairs(body))
        serve = getattr(self, f"serve_{action or 'page'}", None)
        if self.page is None or serve is None:
            return self.whole("{}", 500)
        if (
            action in ("events", "text", "json", "start", "notify", "form", "wire")
            and self.page.status != 200
        ):
            return self.whole(self.page.body, self.page.status, headers=self.page.headers)
        return serve()

    do_POST = do_GET

    def serve_page(self):
        page = (
            self.page if not callable(self.page.steps) else Page(**vars(self.page) | {"steps": ()})
        )
        self.whole(page.source(), kind="text/html")

    def serve_login(self):
        self.whole(LOGIN, kind="text/html")

    def serve_ok(self):
        time.sleep(float(self.query.get("wait", 0)))
        self.whole("{}")

    def serve_json(self):
        self.whole(json.dumps(list(self.page.events(self.query["prompt"]))))

    def serve_form(self):
        text = "".join(event["text"] for event in self.page.events(self.query["prompt"]))
        reply = f'<p>{self.query["prompt"]}</p><p data-testid="assistant-reply">{text}</p><form'
        self.whole(self.page.source().replace("<form", reply), kind="text/html")

    def serve_text(self):
        self.stream(
            "text/plain", (event["text"] for event in self.page.events(self.query["prompt"]))
        )

    def serve_events(self):
        prompt = self.query.get("prompt") or self.server.jobs[self.query["job"]]["prompt"]
        self.event_stream(self.page.events(prompt))

    def serve_wire(self):
        """Sends each step's `wire` as it is."""
        parts = (event["wire"] for event in self.page.events(self.query["prompt"]))
        self.stream(self.query["type"], parts)

    def serve_start(self):
        job_id = uuid.uuid4().hex
        self.server.jobs[job_id] = {"prompt": self.query["prompt"]}
        self.whole(json.dumps({"id": job_id}))

    def serve_poll(self):
        job = self.server.jobs[self.query["job"]]
        if "events" not in job:
            job |= {"events": [], "done": False}
            threading.Thread(target=_run_job, args=(job, self.page), daemon=True).start()
        answer = {"done": job["done"], "events": job["events"][int(self.query["after"]) :]}
        self.whole(*(("{}", 502) if job.get("died") else (json.dumps(answer),)))

    def serve_push(self):
        visitor = uuid.uuid4().hex
        inbox = self.server.jobs[visitor] = queue.Queue()
        events = (event for prompt in iter(inbox.get, None) for event in self.page.events(prompt))
        self.event_stream(events, {"Set-Cookie": f"visitor={visitor}"})

    def serve_notify(self):
        self.whole('{"status": "queued"}')
        self.server.jobs[self.headers["Cookie"].partition("=")[2]].put(self.query["prompt"])

    def serve_socket(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        self.begin(
            101, {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": accept}
        )
        self.close_connection = True
        while (head := self.rfile.read(2)) and head[0] == 0x81:
            mask, data = self.rfile.read(4), self.rfile.read(head[1] & 127)  # short frames only
            message = bytes(byte ^ mask[index % 4] for index, byte in enumerate(data))
            for event in self.page.events(json.loads(message)["prompt"]):
                self.wfile.write(_frame(event))

    def event_stream(self, events, headers=None):
        lines = (f"data: {'[DONE]' if each == SEAL else json.dumps(each)}\n\n" for each in events)
        self.stream("text/event-stream", lines, headers)

    def stream(self, kind, parts, headers=None):
        self.begin(200, {"Content-Type": kind, "Transfer-Encoding": "chunked"} | (headers or {}))
        for part in map(str.encode, parts):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
        self.wfile.write(b"0\r\n\r\n")

    def whole(self, text, status=200, kind="application/json", headers=None):
        body = text.encode()
        self.begin(status, {"Content-Type": kind, "Content-Length": len(body)} | (headers or {}))
        self.wfile.write(body)

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"X-Content-Type-Options": "nosniff"}).items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


def _frame(event):
    if "close" in event:
        kind, data = 0x88, (1008).to_bytes(2) + event["close"].encode()
    else:
        kind, data = 0x81, (event.get("wire") or json.dumps(event)).encode()
    length = bytes([len(data)]) if len(data) < 126 else bytes([126]) + len(data).to_bytes(2)
    return bytes([kind]) + length + data


def _pairs(form):
    return ((key, values[0]) for key, values in parse_qs(form).items())


def _run_job(job, page):
    try:
        for event in page.events(job["prompt"]):
            job["events"].append(event)
        job["done"] = True
    except ConnectionAbortedError:
        job["died"] = True


class Site(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.jobs = {}, {}

    def add(self, page):
        name = f"p{len(self.pages)}"
        self.pages[name] = page
        return f"http://127.0.0.1:{self.server_port}/{name}/"


@contextmanager
def serving():
    with Site() as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
