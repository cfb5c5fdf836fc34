"""Stands in for GitHub and GitLab: their APIs on loopback, and a runner for a job's shell steps."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

TOKEN = "test-token"


class Api(ThreadingHTTPServer):
    """Keeps comments and proposals, and answers other paths from `answers`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers = {"/user": {"id": 7}}
        self.comments, self.proposals = [], []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def add_comment(self, body, *, ours=False):
        user = {"login": "github-actions[bot]" if ours else "someone", "id": 7 if ours else 8}
        self.comments.append({"id": len(self.comments), "body": body, "user": user, "author": user})

    def answer(self, method, path, query, sent):
        if path.endswith(("/comments", "/notes")) and method == "GET":
            size, page = (int(query[name][0]) for name in ("per_page", "page"))
            return self.comments[size * (page - 1) : size * page]
        if path.endswith(("/comments", "/notes")):
            return self.add_comment(sent["body"], ours=True) or {}
        if edited := re.search(r"/issues/comments/(\d+)$|/notes/(\d+)$", path):
            assert method == ("PATCH" if edited[1] else "PUT")
            return self.comments[int(edited[1] or edited[2])].update(sent) or {}
        if path.endswith(("/pulls", "/merge_requests")):
            return self.proposals.append(sent) or {"html_url": "there", "web_url": "there"}
        return self.answers.get(f"{path}?{query['sha'][0]}" if "sha" in query else path)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        allowed = self.headers["Authorization"] == f"Bearer {TOKEN}" or "preview" in address.path
        query = parse_qs(address.query)
        found = allowed and self.server.answer(
            self.command, address.path, query, sent and json.loads(sent)
        )
        self.send_response(401 if not allowed else 404 if found is None else 200)
        self.end_headers()
        self.wfile.write(found if isinstance(found, bytes) else json.dumps(found).encode())

    do_POST = do_PATCH = do_PUT = do_GET

    def log_message(self, *_):
        pass


def shell(script, folder, variables):
    """As both hosts run a step. Installing is left out: there is no network."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    stubs = """pip() { :; }; apt-get() { :; }
        refusalgate() { [[ $1 =~ browser|model ]] || command refusalgate "$@"; }
    """
    own = {k: v for k, v in os.environ.items() if k.startswith(("HOME", "HF_", "XDG", "REFUSAL"))}
    return subprocess.run(
        ["bash", "-eo", "pipefail", "-c", stubs + script],
        cwd=folder,
        env={"PATH": path, **own, **variables},
        capture_output=True,
        text=True,
        check=False,
    )


def github_step(job, name, folder, variables, context):
    """Runs one step, with each `${{ name }}` in its variables taken from `context`."""
    (step,) = [step for step in job["steps"] if step.get("name", "").startswith(name)]
    assert "${{" not in step["run"]
    declared = {
        key: re.sub(r"\$\{\{ (.*?) \}\}", lambda found: context.get(found[1], ""), value)
        for key, value in (job.get("env", {}) | step.get("env", {})).items()
    }
    return shell(step["run"], folder, declared | variables)
