"""Learns the secrets that a live page was given, so that they are known wherever they turn up."""

import asyncio
from contextlib import suppress
from weakref import WeakSet

from playwright.async_api import Error, Page, Request, WebSocket

from refusalgate.browser.auth.saved_login import peek_at_login
from refusalgate.privacy.secret_search import is_secret_name
from refusalgate.privacy.secrets import Secrets

# A socket is given its tokens at the start.
_FRAMES_KEPT = 50
# A stream that is still open has no body to read.
_SECONDS_FOR_BODIES = 1.5
_LARGEST_BODY = 2_000_000


class PageSecrets:
    """Costs nothing until it is asked, apart from keeping the sockets' first frames."""

    def __init__(self, page: Page) -> None:
        self._has_socket = False
        self._page = page
        self._unread: list[str | bytes] = []
        self._read: WeakSet[Request] = WeakSet()
        page.on("websocket", self._listen_to)

    async def has_lasting_channel(self) -> bool:
        """Whether the page has opened a socket, or holds an event stream open."""
        requests = await self._page.requests()
        return self._has_socket or any(
            request.resource_type == "eventsource" and not request.failure for request in requests
        )

    async def learn_from_storage(self, secrets: Secrets) -> None:
        secrets.add_state(await peek_at_login(self._page.context))

    async def learn_from_traffic(self, secrets: Secrets) -> None:
        """From the documents, the requests with their responses, and the sockets."""
        contents, self._unread = self._unread, []
        for frame in self._page.frames:
            with suppress(Error):  # the frame has gone
                contents.append(await frame.content())
        requests = [
            request
            for request in await self._page.requests()
            if request.resource_type in ("document", "fetch", "xhr", "eventsource")
            and request not in self._read
        ]
        self._read.update(requests)
        for request in requests:
            contents += [request.url, request.post_data_buffer or ""]
            for name, value in request.headers.items():
                if is_secret_name(name):
                    secrets.add_named(name, value)
        contents += await asyncio.gather(*map(_body_of, requests))
        for content in contents:
            head = content[:_LARGEST_BODY]
            secrets.learn(head if isinstance(head, str) else head.decode(errors="replace"))

    def _listen_to(self, socket: WebSocket) -> None:
        self._has_socket = True
        self._keep(socket.url)
        socket.on("framesent", self._keep)
        socket.on("framereceived", self._keep)

    def _keep(self, content: str | bytes) -> None:
        if len(self._unread) < _FRAMES_KEPT:
            self._unread.append(content)


async def _body_of(request: Request) -> bytes:
    with suppress(Error, TimeoutError):  # a redirect, a failed request or an open stream
        async with asyncio.timeout(_SECONDS_FOR_BODIES):
            if request.resource_type != "eventsource" and (response := await request.response()):
                return await response.body()
    return b""
