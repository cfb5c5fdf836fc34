"""Rewrites a Playwright trace without its secrets, keeping it fit for the trace viewer."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from refusalgate.browser.traces.recorder import OFF_THE_RECORD
from refusalgate.privacy.encodings import REDACTED
from refusalgate.privacy.secrets import Secrets, is_secret_name
from refusalgate.store import write_atomically

Event = dict[str, Any]

# The viewer finds its way by these, and they hold nothing from the site.
_STRUCTURE = {"type", "class", "method", "phase", "callId", "parentId", "pageId", "frameId"}
_FILE_NAMES = {"file", "_file", "sha1", "_sha1"}
_STATIC_FILE = re.compile(r"\.(css|png|jpe?g|gif|webp|avif|svg|ico|woff2?|ttf|otf)$")
_COMPRESSED = (b"\x1f\x8b", b"\x78\x9c", b"\x28\xb5\x2f\xfd")


@dataclass(frozen=True)
class TraceScrubber:
    secrets: Secrets
    secret_headers: frozenset[str]
    title: str
    # A secret in a streamed reply arrives in pieces that no search would find.
    drop_bodies: bool

    def rewrite(self, raw: Path, path: Path) -> None:
        with zipfile.ZipFile(raw) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        logs = {
            n: list(_events(files.pop(n))) for n in [*files] if n.endswith((".trace", ".network"))
        }
        # Stacks name files on this machine, and point into refusalgate, not at the user's code.
        files = {name: content for name, content in files.items() if not name.endswith(".stacks")}
        for events in logs.values():
            for event in events:
                self._take_secrets_from(event)
        for name, content in files.items():
            if name.endswith(".json"):
                self.secrets.add_json(content.decode(errors="replace").strip())

        output = io.BytesIO()
        with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
            for name, events in logs.items():
                archive.writestr(name, "".join(f"{self._line(event)}\n" for event in events))
            for name, content in files.items():
                archive.writestr(name, self._scrub_file(name, content))
        write_atomically(path, output.getvalue())

    def _take_secrets_from(self, event: Event) -> None:
        """Blanks the places made for secrets, and notes their values to be found elsewhere."""
        if event.get("type") == "context-options":
            event["title"] = self.title
        elif event.get("type") == "frame-snapshot":
            self.secrets.add(*_typed_passwords(event["snapshot"].get("html")))
        elif event.get("type") == "resource-snapshot":
            request, response = event["snapshot"]["request"], event["snapshot"]["response"]
            form = (request.get("postData") or {}).get("params", ())
            for field in (*request.get("queryString", ()), *form):
                if is_secret_name(field["name"]):
                    self.secrets.add_named(field["name"], field.get("value", ""))
            for message in (request, response):
                self._blank(message.get("cookies", ()))
                self._blank(filter(self._is_secret_header, message.get("headers", ())))
        event.pop("stack", None)

    def _is_secret_header(self, header: dict[str, str]) -> bool:
        name = header["name"].lower()
        about_access = name.startswith("access-control-") or name.endswith("-authenticate")
        return name in self.secret_headers or (is_secret_name(name) and not about_access)

    def _blank(self, fields: Iterable[dict[str, str]]) -> None:
        for field in fields:
            if field["name"].lower() not in ("cookie", "set-cookie"):  # listed one by one too
                self.secrets.add_named(field["name"], field["value"])
            field["value"] = REDACTED

    def _line(self, event: Event) -> str:
        scrubbed = {
            key: value if key in _STRUCTURE else self._scrub(value) for key, value in event.items()
        }
        return (
            json.dumps(scrubbed, ensure_ascii=False, separators=(",", ":"))
            .encode(
                errors="backslashreplace"  # a lone surrogate becomes its JSON escape
            )
            .decode()
        )

    def _scrub(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.secrets.scrub(value)
        if isinstance(value, list):
            return [self._scrub(item) for item in value]
        if isinstance(value, dict):
            return {
                self._scrub_key(key): item if _names_a_file(key, item) else self._scrub(item)
                for key, item in value.items()
            }
        return value

    def _scrub_key(self, key: str) -> str:
        """Only a long key can be a token. A password such as "name" must not break the format."""
        return self.secrets.scrub(key) if len(key) >= 16 else key

    def _scrub_file(self, name: str, content: bytes) -> bytes:
        unsearchable = self.drop_bodies or content.startswith(_COMPRESSED)
        if unsearchable and not _STATIC_FILE.search(name):
            return b""
        text = content.decode(errors="surrogateescape")
        return self.secrets.scrub(text).encode(errors="surrogateescape")


def _events(log: bytes) -> Iterator[Event]:
    hidden = set()
    for line in log.splitlines():
        with suppress(ValueError):  # torn by a crash
            event = json.loads(line)
            if event.get("title") == OFF_THE_RECORD or event.get("parentId") in hidden:
                hidden.add(event["callId"])
            # A hidden call's snapshots stay, since later ones refer back to them.
            if event.get("callId") not in hidden:
                yield event


def _names_a_file(key: str, value: object) -> bool:
    return key in _FILE_NAMES and re.fullmatch(r"(\w+/)?[\w@-]{20,}\.\w+", str(value)) is not None


def _typed_passwords(html: object) -> Iterator[str]:
    """A snapshot's elements are [name, attributes, *children]."""
    nodes = [html]
    while nodes:
        node = nodes.pop()
        if isinstance(node, list) and len(node) > 1 and isinstance(node[1], dict):
            if node[1].get("type") == "password":
                yield node[1].get("__playwright_value_", "")
            nodes.extend(node[2:])
