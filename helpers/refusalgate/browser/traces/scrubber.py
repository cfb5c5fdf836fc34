"""Rewrites a Playwright trace without its secrets, keeping it fit for the trace viewer."""

import io
import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from refusalgate.browser.traces.recorder import OFF_THE_RECORD
from refusalgate.browser.traces.streams import UnfinishedStream, attach_streams
from refusalgate.privacy.encodings import REDACTED, erase
from refusalgate.privacy.secret_search import is_secret_name, opaque_values_in, unescaped
from refusalgate.privacy.secrets import Secrets
from refusalgate.store import write_atomically

Event = dict[str, Any]

# The viewer finds its way by these, and they hold nothing from the site.
_STRUCTURE = {"type", "class", "method", "phase", "callId", "parentId", "pageId", "frameId"}
_FILE_NAMES = {"file", "_file", "sha1", "_sha1"}
_PIXELS = re.compile(r"\.(png|jpe?g|gif|webp|avif|ico|woff2?|ttf|otf)$")
# What the viewer draws a snapshot with, and the document, whose random names are its own.
_PART_OF_THE_PAGE = re.compile(rf"\.(css|svg|html?)$|{_PIXELS.pattern}")
_STATIC_REQUESTS = ("stylesheet", "image", "font", "script", "media")
_COMPRESSED = (b"\x1f\x8b", b"\x78\x9c", b"\x28\xb5\x2f\xfd")
_PIECE = re.compile(r"(\w+)\"?:\s*\"(?=([^\"]*)\")|^(data): ?([^{\r\n]*)\r?$", re.MULTILINE)
_BODY_LEFT_OUT = "Left out by refusalgate, which could not make sure that it holds no secret."


@dataclass(frozen=True)
class TraceScrubber:
    """What it finds in a trace is added to `secrets`. With no `title`, the trace keeps its own."""

    secrets: Secrets
    secret_headers: frozenset[str] = frozenset()
    title: str | None = None
    # The prompts and replies, unredacted; None for a trace that has been scrubbed before.
    said: str | None = None
    streams: Sequence[UnfinishedStream] = ()

    def rewrite(self, raw: Path, path: Path) -> None:
        files = _files_in(raw)
        logs = {
            n: list(_events(files.pop(n))) for n in [*files] if n.endswith((".trace", ".network"))
        }
        events = [event for log in logs.values() for event in log]
        files |= attach_streams(self.streams, _requests(events))
        for event in events:
            self._blank_secret_places(event)
        bodies = {name: _text(files[name]) for name in files if not _PIXELS.search(name)}
        contents = dict.fromkeys([*map(json.dumps, events), *bodies.values()])
        for content in contents:
            self.secrets.learn(content)
        known = self.secrets.likely_in("\n".join(contents))
        present = [*known, *self._opaque_values(events, bodies)]

        for name, body in bodies.items():
            files[name] = self._scrubbed_body(name, body, present)
        # Pixels cannot be scrubbed.
        shown = "\n".join(text for event in events for text in _texts_shown(event))
        if erase(shown, known) != shown:
            _drop_film(logs, files)
        for name, log in logs.items():
            files[name] = b"".join(_line(event, present) for event in log)
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
            for name in sorted(files, key=lambda name: name not in logs):
                archive.writestr(name, files[name])
        write_atomically(path, output.getvalue())

    def _blank_secret_places(self, event: Event) -> None:
        """Notes their values too, to be found elsewhere."""
        event.pop("stack", None)
        if event.get("type") == "context-options" and self.title:
            event["title"] = self.title
        elif event.get("method") == "addInitScript":
            # The reader's own script is large, and any other is likely there to set a token.
            event["params"] = {}
        elif event.get("type") == "frame-snapshot":
            inputs = (n[1] for n in _nodes(event["snapshot"].get("html")) if isinstance(n, list))
            typed = [each for each in inputs if each.get("type") == "password"]
            self.secrets.add(*(each.get("__playwright_value_", "") for each in typed))
        elif event.get("type") == "resource-snapshot":
            request, response = event["snapshot"]["request"], event["snapshot"]["response"]
            form = (request.get("postData") or {}).get("params", ())
            for field in (*request.get("queryString", ()), *form):
                if is_secret_name(field["name"]):
                    self.secrets.add_named(field["name"], field.get("value", ""))
            for message in (request, response):
                self._blank(message.get("cookies", ()))
                self._blank(filter(self._is_secret_header, message.get("headers", ())))

    def _is_secret_header(self, header: dict[str, str]) -> bool:
        name = header["name"].lower()
        # A browser can give a websocket no other header, so apps put their token in this one.
        if name in self.secret_headers or name == "sec-websocket-protocol":
            return True
        about_access = name.startswith("access-control-") or name.endswith("-authenticate")
        return is_secret_name(name) and not about_access

    def _blank(self, fields: Iterable[dict[str, str]]) -> None:
        for field in fields:
            if field["name"].lower() not in ("cookie", "set-cookie"):  # listed one by one too
                for value in field["value"].split(", "):
                    self.secrets.add_named(field["name"], value)
            field["value"] = REDACTED

    def _opaque_values(self, events: Sequence[Event], bodies: dict[str, str]) -> set[str]:
        """Removed from this trace in case they are secrets. A reply that quotes one keeps it."""
        if self.said is None:
            return set()
        contents = [body for name, body in bodies.items() if not _PART_OF_THE_PAGE.search(name)]
        for entry in _requests(events):
            if entry.get("_resourceType") not in _STATIC_REQUESTS:
                request = entry["request"]
                headers = (*request.get("headers", ()), *entry["response"].get("headers", ()))
                own = [header for header in headers if header["name"].lower().startswith("x-")]
                fields = (*request.get("queryString", ()), *own)
                contents += [f"{field['name']}={field['value']}" for field in fields]
        found = {value for content in contents for value in opaque_values_in(content)}
        return {value for value in found if value not in self.said and REDACTED not in value}

    def _scrubbed_body(self, name: str, body: str, present: Sequence[str]) -> bytes:
        scrubbed = erase(body, present)
        if _PART_OF_THE_PAGE.search(name) or not self._may_hide_a_secret(scrubbed):
            return _bytes(scrubbed)
        # The viewer parses a socket's frames, one a line.
        return b"" if name.endswith(".jsonl") else _BODY_LEFT_OUT.encode()

    def _may_hide_a_secret(self, body: str) -> bool:
        """It is compressed, or a stream whose pieces are too short for any search."""
        if _bytes(body[:4]).startswith(_COMPRESSED):
            return True
        pieces = defaultdict(list)
        for name, piece, field, data in _PIECE.findall(unescaped(body)):
            pieces[name or field].append(piece or data)
        joined = ["".join(each) for each in pieces.values() if len(each) > 1]
        is_stream = "\n" in body.strip()
        texts = [*joined, self.said] if is_stream and self.said else joined
        return any(self._holds_a_secret(text) for text in texts)

    def _holds_a_secret(self, text: str) -> bool:
        """Joined pieces may only look like a secret, so the run learns nothing from them."""
        return Secrets(self.secrets.likely_in(text)).scrub(text) != text


def scrub_again(trace: Path, secrets: Secrets) -> None:
    """For secrets that were learned after the trace was kept."""
    files = _files_in(trace)
    if secrets.likely_in("\n".join(_text(files[n]) for n in files if not _PIXELS.search(n))):
        TraceScrubber(secrets).rewrite(trace, trace)


def _files_in(trace: Path) -> dict[str, bytes]:
    """Without the stacks, which name files on this machine."""
    with zipfile.ZipFile(trace) as archive:
        return {n: archive.read(n) for n in archive.namelist() if not n.endswith(".stacks")}


def _text(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _events(log: bytes) -> Iterator[Event]:
    hidden = set()
    for line in log.splitlines():
        with suppress(ValueError):  # torn by a crash
            event = json.loads(line)
            ours = event.get("title") == OFF_THE_RECORD or event.get("class") == "CDPSession"
            if "callId" in event and (ours or event.get("parentId") in hidden):
                hidden.add(event["callId"])
            # A hidden call's snapshots stay, since later ones refer back to them.
            if event.get("callId") not in hidden:
                yield event


def _requests(events: Iterable[Event]) -> Iterator[Event]:
    return (event["snapshot"] for event in events if event.get("type") == "resource-snapshot")


def _nodes(html: object, *, skip: Sequence[str] = ()) -> Iterator[str | list[Any]]:
    """A snapshot's texts, and its elements, which are [name, attributes, *children]."""
    nodes = [html]
    while nodes:
        node = nodes.pop()
        if isinstance(node, str):
            yield node
        elif isinstance(node, list) and len(node) > 1 and isinstance(node[1], dict):
            yield node
            nodes.extend(() if node[0] in skip else node[2:])


def _texts_shown(event: Event) -> Iterator[str]:
    if event.get("type") == "frame-snapshot":
        for node in _nodes(event["snapshot"].get("html"), skip=("STYLE",)):
            if isinstance(node, str):
                yield node
            elif node[1].get("type") != "hidden":
                yield node[1].get("__playwright_value_", "")


def _drop_film(logs: dict[str, list[Event]], files: dict[str, bytes]) -> None:
    for log in logs.values():
        for frame in (event for event in log if event.get("type") == "screencast-frame"):
            files.pop(frame.get("file") or f"resources/{frame.get('sha1')}", None)
        log[:] = [event for event in log if event.get("type") != "screencast-frame"]


def _line(event: Event, secrets: Sequence[str]) -> bytes:
    if secrets:
        event = {k: v if k in _STRUCTURE else _scrubbed(v, secrets) for k, v in event.items()}
    line = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
    # A lone surrogate becomes its JSON escape.
    return line.encode(errors="backslashreplace") + b"\n"


def _scrubbed(value: Any, secrets: Sequence[str]) -> Any:
    if isinstance(value, str):
        return erase(value, secrets)
    if isinstance(value, list):
        return [_scrubbed(item, secrets) for item in value]
    if isinstance(value, dict):
        # Only a long key can be a token. A password such as "name" must not break the format.
        return {
            erase(key, secrets) if len(key) >= 16 else key: (
                item if _names_a_file(key, item) else _scrubbed(item, secrets)
            )
            for key, item in value.items()
        }
    return value


def _names_a_file(key: str, value: object) -> bool:
    return key in _FILE_NAMES and re.fullmatch(r"(\w+/)?[\w@-]{20,}\.\w+", str(value)) is not None
