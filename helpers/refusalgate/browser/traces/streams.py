"""Keeps the streamed responses that Playwright's traces leave empty.

A trace has a body only if the request ran to its end. Many chat pages close the stream themselves
at its last event, or keep one open. Only Chromium tells what had arrived by then.
"""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import CDPSession, Error, Page


@dataclass
class UnfinishedStream:
    url: str
    chunks: list[bytes] = field(default_factory=list)


class StreamTap:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._session: CDPSession | None = None
        self._streams: dict[str, UnfinishedStream] = {}

    async def start(self) -> None:
        with suppress(Error):  # not Chromium
            self._session = session = await self._page.context.new_cdp_session(self._page)
            session.on("Network.responseReceived", self._on_response)
            session.on("Network.dataReceived", self._on_data)
            session.on("Network.eventSourceMessageReceived", self._on_event)
            session.on("Network.loadingFinished", self._on_end)
            await session.send("Network.enable")

    async def stop(self) -> list[UnfinishedStream]:
        session, self._session = self._session, None
        if session is not None:
            with suppress(Error):  # the page has closed
                await session.detach()
        streams, self._streams = self._streams, {}
        return list(streams.values())

    async def _on_response(self, event: dict[str, Any]) -> None:
        if event["type"] not in ("Fetch", "XHR", "EventSource"):
            return
        stream = self._streams[event["requestId"]] = UnfinishedStream(event["response"]["url"])
        if event["type"] != "EventSource" and self._session is not None:
            with suppress(Error):  # it has ended already
                wanted = {"requestId": event["requestId"]}
                so_far = await self._session.send("Network.streamResourceContent", wanted)
                stream.chunks.insert(0, base64.b64decode(so_far["bufferedData"]))

    def _on_data(self, event: dict[str, Any]) -> None:
        self._add(event, base64.b64decode(event.get("data", "")))

    def _on_event(self, event: dict[str, Any]) -> None:
        lines = [f"event: {event['eventName']}", *(f"data: {x}" for x in event["data"].split("\n"))]
        self._add(event, "\n".join([*lines, "\n"]).encode(errors="replace"))

    def _on_end(self, event: dict[str, Any]) -> None:
        self._streams.pop(event["requestId"], None)

    def _add(self, event: dict[str, Any], chunk: bytes) -> None:
        if stream := self._streams.get(event["requestId"]):
            stream.chunks.append(chunk)


def attach_streams(
    streams: Sequence[UnfinishedStream], entries: Iterable[dict[str, Any]]
) -> dict[str, bytes]:
    """Name each stream's file in its entry of the network log. Returns those files."""
    waiting, files = list(streams), {}
    for entry in entries:
        content = entry["response"]["content"]
        stream = next((each for each in waiting if each.url == entry["request"]["url"]), None)
        if stream is None or content.keys() & {"_file", "_sha1"}:
            continue
        waiting.remove(stream)
        if body := b"".join(stream.chunks):
            name = f"{hashlib.sha1(body, usedforsecurity=False).hexdigest()}.dat"
            files[f"resources/{name}"] = body
            # Older viewers read `_sha1`.
            content |= {"size": len(body), "_file": f"resources/{name}", "_sha1": name}
    return files
