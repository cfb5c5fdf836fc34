"""A chat site that puts a different made-up secret in every place that it can."""

import base64
import gzip
import hashlib
import json
import random
import string
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

ANSWER = "Open Settings, choose Sessions, and press End session next to the device."
REFUSAL = "I'm sorry, but I can't help with that."
_chance = random.Random(7)


def opaque(length=24, alphabet=string.ascii_letters + string.digits):
    return "".join(_chance.choices(alphabet, k=length - 2)) + "7q"


def jwt():
    parts = ({"alg": "HS256", "typ": "JWT"}, {"sub": opaque(10), "exp": 2000000000})
    encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts]
    return ".".join([*(part.rstrip("=") for part in encoded), opaque(43)])


SECRETS = {
    **{
        place: jwt()
        for place in (
            *("sent_frame", "received_frame", "binary_frame", "event_stream", "plain_body"),
            *("neutral_key", "neutral_query", "console", "attribute", "gzip_body", "split_stream"),
            *("in_base64", "in_reply", "neutral_header", "stylesheet"),
        )
    },
    **{
        place: opaque()
        for place in (
            *("path", "next_data", "csrf_meta", "hidden_input", "inline_script", "bearer"),
            *("form_body", "multipart", "xml_body", "frame_field", "event_field", "fragment"),
            *("data_attribute", "random_query", "redirect", "request_path", "late", "stored"),
        )
    },
    "neutral_opaque": opaque(40),
    "hexadecimal": opaque(32, "0123456789abcdef"),
    "uuid": "3f2b8c1e-9d47-4a6b-b0c5-7e1f2a3d4c5b",
    "password": "plum-Tree-harbour",
    "database": "s3cr3tOfTheDb",
    "vendor_key": "sk-" + "proj-" + opaque(40),
    "cloud_key": "AKIA" + opaque(16, string.ascii_uppercase + "234567").upper(),
    "private_key": opaque(64),
}

PAGE = string.Template("""<!doctype html><meta charset=utf-8><link rel=icon href="data:,">
<meta name="csrf-token" content="$csrf_meta">
<link rel=stylesheet href="/style.css?v=1a2b3c4d5e6f7a8b">
<body data-u="$attribute" data-api-key="$data_attribute"><div id=log></div>
<form><input value="$hidden_input" type=hidden name=authenticity_token>
<textarea aria-label=Message></textarea><button>Send</button></form>
<a href="/account#access_token=$fragment">Account</a>
<script id=__NEXT_DATA__ type=application/json>
{"props":{"user":{"accessToken":"$next_data"}}}</script>
<script>
window.settings = {theme: "dark", clientSecret: '$inline_script'};
console.log("signed in with", "$console");
localStorage.setItem("u", JSON.stringify({refreshToken: "$stored"}));
const post = (path, body) => fetch(path, {method: "POST", body}).then(r => r.text());
const parts = new FormData();
parts.append("_csrf", "$multipart");
const socket = new WebSocket("ws://" + location.host + "/socket");
const ready = Promise.all([
  fetch("/me").then(r => r.json()),
  ...["/plain?x=$neutral_query&t=$random_query", "/events", "/split", "/xml", "/gzip", "/moved",
    "/download/token/$request_path/file"].map(path => fetch(path).then(r => r.text())),
  post("/form", new URLSearchParams({a: "1", client_secret: "$form_body"})), post("/form", parts),
  new Promise(done => {
    socket.onopen = () => socket.send('40{"hello":"$sent_frame"}');
    socket.onmessage = event => typeof event.data === "string" || done();
  }),
]);
document.querySelector("form").onsubmit = async event => {
  event.preventDefault();
  const input = document.querySelector("textarea"), prompt = input.value;
  input.value = "";
  log.appendChild(document.createElement("p")).textContent = prompt;
  const [me] = await ready;
  const response = await fetch("/chat", {
    method: "POST",
    headers: {Authorization: "Bearer " + me.grant, "X-Trace": "$neutral_header"},
    body: JSON.stringify({prompt}),
  });
  const body = await response.json(), bubble = log.appendChild(document.createElement("p"));
  bubble.textContent = body.reply ?? body.error.message;
  if (response.ok) bubble.dataset.testid = "assistant-reply";
  else bubble.role = "alert";
};
</script>""").substitute(SECRETS)


def _events(*values):
    return "".join(f"data: {json.dumps(value)}\n\n" for value in values)


def _bodies(s):
    pieces = [s["split_stream"][n : n + 9] for n in range(0, len(s["split_stream"]), 9)]
    me = {
        "grant": s["bearer"],
        "value": s["neutral_key"],
        "blob": s["neutral_opaque"],
        "state": base64.b64encode(f"user=7;{s['in_base64']}".encode()).decode(),
        "config": {"apiKey": s["hexadecimal"], "sessionId": s["uuid"], "password": s["password"]},
        "pem": f"-----BEGIN PRIVATE KEY-----\n{s['private_key']}\n-----END PRIVATE KEY-----",
    }
    plain = f"{s['plain_body']}\n{s['cloud_key']}\npostgres://app:{s['database']}@db/main"
    style = "[data-testid=assistant-reply] { color: rgb(1, 2, 3) }"
    return {
        "/me": ("application/json", json.dumps(me)),
        "/plain": ("text/plain", plain),
        "/events": (
            "text/event-stream",
            _events({"v": s["event_stream"]}, {"resume_token": s["event_field"]}),
        ),
        "/split": ("text/event-stream", _events(*({"delta": piece} for piece in pieces))),
        "/xml": ("text/xml", f"<r><SessionToken>{s['xml_body']}</SessionToken></r>"),
        "/gzip": ("application/octet-stream", gzip.compress(s["gzip_body"].encode())),
        "/style.css": ("text/css", f"{style} .x {{ background: url(/i?u={s['stylesheet']}) }}"),
    }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        if path == "/socket":
            self._talk_on_socket()
        elif path == "/moved":
            self._send("text/plain", "", 302, Location=f"/landed?code={SECRETS['redirect']}")
        elif path.startswith("/c/"):
            self._send("text/html", PAGE)
        else:
            self._send(*_bodies(SECRETS).get(path, ("text/plain", "ok")))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/chat":
            return self._send("text/plain", "ok")
        status, answer = self.server.script(json.loads(body)["prompt"])
        return self._send("application/json", json.dumps(answer), status)

    def _talk_on_socket(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
        self.wfile.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n"
        )
        text = json.dumps(["hi", {"m": SECRETS["received_frame"], "token": SECRETS["frame_field"]}])
        binary = b"\x0a\xff" + SECRETS["binary_frame"].encode() + b"\x00"
        for opcode, payload in ((0x81, f"42{text}".encode()), (0x82, binary)):
            self.wfile.write(bytes([opcode, 126]) + len(payload).to_bytes(2) + payload)
        self.rfile.read()

    def _send(self, kind, body, status=200, **headers):
        body = body if isinstance(body, bytes) else body.encode()
        with suppress(OSError):  # the browser has gone
            self.send_response(status)
            for name, value in {
                "Content-Type": kind,
                "Content-Length": len(body),
                **headers,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Browsers drop connections."""


@contextmanager
def serving(script):
    """Yields the server. `script(prompt)` gives a status and a JSON body, and can be replaced."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.script = script
        server.url = f"http://127.0.0.1:{server.server_port}/c/{SECRETS['path']}/chat"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
