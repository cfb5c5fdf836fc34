"""Real chat frameworks over a scripted backend. scripts/setup-chat-apps installs them.

    with running("gradio", replies={"Hi": "Hello.", "*": [{"pause": 200}, {"text": "No."}]}) as url:

Only the standard library is imported here, because the installer runs outside the project's venv.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.chat_apps.script import REPLIES

PACKAGES = {
    "gradio": "gradio==6.34.0",
    "streamlit": "streamlit==1.69.0",
    "chainlit": "chainlit==2.12.0",
    "deep-chat": "deep-chat@2.4.2",
    "open-webui": "open-webui==0.12.4",
    "panel": "panel==1.9.6",
    "nicegui": "nicegui==4.2.0",
    "shiny": "shiny==1.8.0",
    "web-chat": "botframework-webchat@4.18.1 ws@8.23.4",
    "n8n": "@n8n/chat@1.36.4",
    "vercel": "ai@7.1.5 @ai-sdk/react@4.0.192 zod@4.6.7 react@19.3.1 react-dom@19.3.1 "
    "react-markdown@10.1.0 remark-gfm@4.0.1 esbuild@0.28.2",
}
# Served by Node, over mocks of their protocols. The Vercel app uses the SDK's own server side.
WIDGETS = ("web-chat", "n8n", "vercel")
FROM_NPM = ("deep-chat", *WIDGETS)
LIGHT = ("gradio", "streamlit", "chainlit", "deep-chat", *WIDGETS)
# deep-chat in a cross-origin iframe, behind a launcher button.
EMBEDDED = "iframe"

_APPS = Path(__file__).with_name("apps")
_START_SECONDS = 300
_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
}


def folder_of(name):
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "refusalgate" / "chat-apps" / _package_of(name)


def stamp_of(name):
    return folder_of(name) / "installed.txt"


def is_installed(name):
    stamp = stamp_of(name)
    return stamp.is_file() and stamp.read_text() == PACKAGES[_package_of(name)]


@contextmanager
def running(name, replies=REPLIES, app=None):
    """Serve one app on loopback and yield its URL.

    `replies` maps a prompt, or "*", to a text or to steps (see apps/backend.py). It may also be
    the path of such a JSON file, which can be rewritten while the app runs. `app` is a script to
    run in place of the framework's usual one.
    """
    if not is_installed(name):
        raise FileNotFoundError(f"Run: scripts/setup-chat-apps {_package_of(name)}")
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="chat-app-")))
        if not isinstance(replies, Path):
            (home / "replies.json").write_text(json.dumps(replies), encoding="utf-8")
            replies = home / "replies.json"
        env = {"REPLIES": str(replies.resolve()), "DEEP_CHAT": str(folder_of("deep-chat"))}
        if name == "open-webui":
            provider = stack.enter_context(_server("provider", home, env))
            env |= _open_webui_settings(home, provider)
        url = stack.enter_context(_server(name, home, env, app))
        yield f"{url}/{'embed' if name == EMBEDDED else ''}"


def _package_of(name):
    return "deep-chat" if name == EMBEDDED else name


def _command(name, port, app):
    if name in ("deep-chat", EMBEDDED, "provider"):
        return [sys.executable, _APPS / "plain_server.py"]
    if name in WIDGETS:
        return ["node", _APPS / "widgets" / f"{name}.mjs", folder_of(name)]
    programs = folder_of(name) / "bin"
    app = app or _APPS / f"{name}_app.py"
    address = ["--host", "127.0.0.1", "--port", port]
    if name == "chainlit":
        return [programs / name, "run", app, "--headless", *address]
    if name == "shiny":
        return [programs / name, "run", *address, "--no-dev-mode", app]
    if name == "open-webui":
        return [programs / name, "serve", *address]
    if name == "streamlit":
        # Without both addresses it listens on every interface and looks up its public address.
        return [
            *(programs / name, "run", app, f"--server.port={port}", "--server.headless=true"),
            *("--server.address=127.0.0.1", "--browser.serverAddress=127.0.0.1"),
            *("--browser.gatherUsageStats=false", "--server.fileWatcherType=none"),
        ]
    return [programs / "python", app]


def _open_webui_settings(home, provider):
    switched_off = (
        *("WEBUI_AUTH", "ANONYMIZED_TELEMETRY", "ENABLE_VERSION_UPDATE_CHECK"),
        *("ENABLE_COMMUNITY_SHARING", "ENABLE_PERSISTENT_CONFIG", "ENABLE_OLLAMA_API"),
    )
    return dict.fromkeys(switched_off, "false") | {
        "DATA_DIR": str(home),
        "OFFLINE_MODE": "true",
        "DEFAULT_MODELS": "scripted",
        "OPENAI_API_BASE_URL": f"{provider}/v1",
        "OPENAI_API_KEY": "unused",
        "RAG_EMBEDDING_ENGINE": "openai",
        "RAG_OPENAI_API_BASE_URL": f"{provider}/v1",
        # Unless this is set it probes Ollama's usual ports, even with Ollama switched off.
        "OLLAMA_BASE_URL": provider,
    }


@contextmanager
def _server(name, home, settings, app=None):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = str(spare.getsockname()[1])
    # A developer's own database or keys must not reach the apps.
    env = {key: os.environ[key] for key in ("PATH", "HOME", "LANG") if key in os.environ}
    env |= _NO_TELEMETRY | settings
    env |= {"PORT": port, "PYTHONPATH": str(_APPS)}
    log = home / f"{name}.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            _command(name, port, app), cwd=home, env=env, stdout=output, stderr=output
        )
    try:
        url = f"http://127.0.0.1:{port}"
        _wait_until_up(url, process, log)
        yield url
    finally:
        process.kill()
        process.wait()


def _wait_until_up(url, process, log):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            direct.open(url, timeout=60).close()
        except OSError:
            time.sleep(0.1)
        else:
            return
    raise RuntimeError(f"The app did not start:\n{log.read_text(errors='replace')[-3000:]}")
