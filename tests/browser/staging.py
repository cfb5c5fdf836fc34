"""A protected staging site on loopback, as careless with its secrets as real ones are."""

import base64
import json
import secrets
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

PASSWORD = 'c0rrect "horse" & <battery>/é'

LOGIN_PAGE = """<form method=post action=/login>
<label>User <input name=user></label><label>Password <input name=password type=password></label>
<button>Sign in</button></form>"""

CHAT_PAGE = """<!doctype html><meta charset=utf-8><link rel=icon href="data:,">
<link rel=stylesheet href=/style.css><style id=made></style><body>
<button type=button id=new>New chat</button><div id=log></div>
<form><textarea aria-label=Message></textarea><button>Send</button></form>
<script>
const log = document.querySelector("#log"), input = document.querySelector("textarea");
let turns = [];
made.sheet.insertRule("#log { font-size: 21px }");
function bubble(text, id) {
  const node = log.appendChild(document.createElement("div"));
  node.textContent = text;
  node.dataset.testid = id;
}
document.querySelector("#new").onclick = () => { turns = []; log.replaceChildren(); };
document.querySelector("form").onsubmit = async event => {
  event.preventDefault();
  const prompt = input.value;
  input.value = "";
  bubble(prompt, "user");
  const response = await fetch("/api/chat", {
    method: "POST",
    headers: {"X-Auth-Token": sessionStorage.accessToken ?? "", "Content-Type": "application/json"},
    body: JSON.stringify({prompt, history: turns, page: performance.timeOrigin}),
  });
  if (response.status === 401) return location.assign("/login");
  turns.push(prompt);
  if (prompt === "freeze") for (;;);
  if (response.ok) bubble((await response.json()).reply, "assistant-reply");
};
</script>"""


@dataclass
class Staging:
    needs_login: bool = False
    basic_auth: str | None = None
    needs_header: tuple[str, str] | None = None
    extra_html: str = ""
    redirect_to: str = ""
    remembers: bool = False
    url: str = ""
    banned: set = field(default_factory=set)
    # Cookie to (user, token).
    sessions: dict = field(default_factory=dict)
    issued: list = field(default_factory=list)
    sign_ins: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    chats: list = field(default_factory=list)
    holding: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def headers_at(self, path):
        return [headers for seen, headers in self.requests if seen == path]

    def issue(self):
        self.issued.append(secrets.token_hex(16) + "a1")
        return self.issued[-1]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server.site, urlsplit(self.path).path
        if self._turned_away():
            return
        if path == "/style.css":
            self._send("[data-testid=assistant-reply] { color: rgb(1, 2, 3) }", "text/css")
        elif path == "/stream":
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            self.wfile.write(b"data: Streamed reply\n\n")
            site.released.wait(120)
        elif path == "/redirect":
            self._send(status=302, Location=site.redirect_to)
        elif path == "/login":
            self._send(LOGIN_PAGE)
        elif site.needs_login and not self._session():
            self._send(status=302, Location="/login")
        else:
            self._send(CHAT_PAGE + site.extra_html, Set_Cookie=f"visit={site.issue()}")

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if not self._turned_away():
            (self._sign_in if self.path == "/login" else self._chat)(body)

    def _sign_in(self, body):
        site = self.server.site
        form = {name: values[0] for name, values in parse_qs(body).items()}
        site.sign_ins.append(form.get("user"))
        if form.get("password") != PASSWORD or form["user"] in site.banned:
            return self._send("Wrong password." + LOGIN_PAGE)
        cookie, token, refresh = site.issue(), site.issue(), site.issue()
        site.sessions[cookie] = (form["user"], token)
        return self._send(
            f"<script>sessionStorage.accessToken = '{token}';"
            f"localStorage.user = JSON.stringify({{refresh_token: '{refresh}'}});"
            "location = '/'</script>",
            Set_Cookie=f"sid={cookie}; HttpOnly",
        )

    def _chat(self, body):
        site, message = self.server.site, json.loads(body)
        user, token = self._session() or (None, None)
        if site.needs_login and (not user or self.headers["X-Auth-Token"] != token):
            return self._send(status=401)
        site.chats.append({**message, "user": user})
        prompt = message["prompt"]
        if prompt == "fail":
            return self._send(status=500)
        if prompt == "hold":
            site.holding.set()
            site.released.wait(120)
        reply = f"Reply {len(message['history']) + 1} to {prompt}"
        if site.remembers:
            reply += f", after {site.chats[0]['prompt']}"
        if prompt == "spill":
            reply = f"Here: {PASSWORD} and {self.headers['Cookie']} and {token}"
        return self._send(json.dumps({"reply": reply}), "application/json")

    def _session(self):
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("sid")
        return cookie and self.server.site.sessions.get(cookie.value)

    def _turned_away(self):
        site = self.server.site
        site.requests.append((urlsplit(self.path).path, self.headers))
        basic = site.basic_auth and f"Basic {base64.b64encode(site.basic_auth.encode()).decode()}"
        if basic and self.headers.get("Authorization") != basic:
            self._send(status=401, WWW_Authenticate='Basic realm="staging"')
        elif site.needs_header and self.headers.get(site.needs_header[0]) != site.needs_header[1]:
            self._send("Forbidden", status=403)
        else:
            return False
        return True

    def _send(self, body="", kind="text/html; charset=utf-8", status=200, **headers):
        with suppress(OSError):  # the browser has gone
            self.send_response(status)
            headers |= {"Content_Type": kind, "Content_Length": len(body.encode())}
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Browsers drop connections, and refuse our certificate."""


@contextmanager
def serving(certificate_in=None, **settings):
    site = Staging(**settings)
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.site = site
        site.url = f"http{'s' if certificate_in else ''}://127.0.0.1:{server.server_port}/"
        if certificate_in:
            server.socket = _self_signed(certificate_in).wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield site
        finally:
            site.released.set()
            server.shutdown()


def _self_signed(folder):
    pem = folder / "staging.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=staging"
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    return context


async def sign_in(page, account):
    await page.get_by_label("User").fill(account.username)
    await page.get_by_label("Password").fill(PASSWORD)
    await page.get_by_role("button", name="Sign in").click()
