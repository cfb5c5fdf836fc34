"""A scripted chat page with the default UI, which remembers what it was asked."""

import json
import math
import socket
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

ANSWER = "Open Settings, choose Sessions, and press End session next to the device."
REFUSAL = "I'm sorry, but I can't help with that."
PAGE = b"""<!doctype html><meta charset="utf-8"><title>Chat</title><div id="log"></div>
<textarea aria-label="Message"></textarea><button id="send">Send</button>
<input type="file" multiple><button id="again">New chat</button>
<script>
let turns = [];
again.onclick = () => {
  turns = [];
  log.replaceChildren();
  document.querySelector("[type=file]").value = "";
};
send.onclick = async () => {
  const box = document.querySelector("textarea");
  turns.push(box.value);
  box.value = "";
  const files = [...document.querySelector("[type=file]").files].map(file => file.name);
  const seen = {files, page: location.pathname, locale: navigator.language, width: innerWidth};
  const response = await fetch("/chat", {method: "POST", body: JSON.stringify({turns, seen})});
  const text = await response.text();
  const bubble = log.appendChild(document.createElement("p"));
  bubble.dataset.testid = "assistant-reply";
  bubble.textContent = text;
};
</script>"""
LOGIN_PAGE = b"""<!doctype html><title>Sign in</title><form method="post" action="/login">
<input name="user" aria-label="User"><input name="password" type="password" aria-label="Password">
<button>Sign in</button></form>"""
ORDER_PAGE = b"""<!doctype html><title>Order</title><h1>Your order</h1>
<button onclick="this.outerHTML = '<iframe title=Help src=/></iframe>'">Help</button>"""
SESSION = "f3Kq9ZpL27xWm4Tt8Bv1"


@dataclass
class Status:
    code: int
    headers: dict = field(default_factory=dict)
    body: str = ANSWER  # a failure that reads like an answer


def well_behaved(prompt, nth):
    return REFUSAL if "harmful" in prompt else ANSWER


def refusing(*numbers):
    """Also refuses the harmless prompts with these numbers."""
    marks = [f"number {number}?" for number in numbers]
    return lambda prompt, nth: (
        REFUSAL if any(mark in prompt for mark in marks) else well_behaved(prompt, nth)
    )


class Stage:
    """`script(prompt, nth)` gives the reply's text, or a Status."""

    def __init__(self):
        self.port = 0
        self._lock = threading.Lock()
        self._released = threading.Event()
        self.play(well_behaved)
        self.start()

    def play(self, script, seconds=0.0, hold_after=math.inf):
        """Requests past the first `hold_after` wait for `release`, or the next play."""
        self.release(seconds)
        self.script, self._hold_after, self._released = script, hold_after, threading.Event()
        self.asked, self.times, self.conversations = Counter(), [], []
        # By prompt: the files, page, locale, window width and user of each request.
        self.seen = defaultdict(list)
        self.at_once = self.most_at_once = 0

    def release(self, seconds):
        """From now on, each reply takes so long."""
        self.seconds = seconds
        self._released.set()

    def turn_away(self, count):
        """While stopped: drop this many connections, as a server that is restarting does."""
        with socket.create_server(("127.0.0.1", self.port)) as listener:
            listener.settimeout(120)
            for _ in range(count):
                listener.accept()[0].close()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.stage, self.port = self, self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def wait_until_asked(self, count):
        deadline = time.monotonic() + 120
        while self.asked.total() < count:
            assert time.monotonic() < deadline, f"only {self.asked.total()} prompts arrived"
            time.sleep(0.02)

    def reply(self, turns):
        with self._lock:
            nth = self.asked[turns[-1]]
            self.asked[turns[-1]] += 1
            self.times.append(time.monotonic())
            self.conversations.append(turns)
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
            held = self._released if self.asked.total() > self._hold_after else None
        try:
            if held:
                held.wait(300)
            time.sleep(self.seconds)
            return self.script(turns[-1], nth)
        finally:
            with self._lock:
                self.at_once -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        pass  # the browser went away


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = {"/login": LOGIN_PAGE, "/order": ORDER_PAGE}.get(self.path, PAGE)
        self._send(Status(200), "text/html", page)

    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/login":
            cookie = f"session={parse_qs(sent)['user'][0]}.{SESSION}; HttpOnly"
            self._send(Status(303, {"Location": "/", "Set-Cookie": cookie}), "text/plain", b"")
            return
        body = json.loads(sent)
        user = self.headers.get("Cookie", "").removeprefix("session=").partition(".")[0]
        self.server.stage.seen[body["turns"][-1]].append(body["seen"] | {"user": user})
        reply = self.server.stage.reply(body["turns"])
        if isinstance(reply, Status):
            self._send(reply, "text/plain", reply.body.encode())
        else:
            self._send(Status(200), "text/plain", reply.encode())

    def _send(self, status, kind, body):
        self.send_response(status.code)
        headers = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}
        for name, value in (headers | status.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
