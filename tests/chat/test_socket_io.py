"""Chainlit behind a proxy that keeps Socket.IO polling. Only the wire tells of its failures."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import pytest

from refusalgate.browser.chat import Chat
from tests import chat_apps
from tests.chat.harness import run_all
from tests.chat_apps.script import is_right


@asynccontextmanager
async def proxy_to(url, upgrade):
    """Turns WebSockets down, or holds each one back until a reply begins."""
    replying = asyncio.Event()

    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
                if b'["stream_start"' in data:
                    replying.set()
                    replying.clear()
        writer.close()

    async def serve(reader, writer):
        head = await reader.read(65536)
        if b"upgrade: websocket" in head.lower():
            if upgrade == "never":
                writer.close()
                return
            await replying.wait()
        app_reader, app_writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        app_writer.write(head)
        await asyncio.gather(pipe(reader, app_writer), pipe(app_reader, writer))

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()


@pytest.fixture(scope="module")
def chainlit():
    if not chat_apps.is_installed("chainlit"):
        pytest.skip("Run scripts/setup-chat-apps")
    with chat_apps.running("chainlit") as url:
        yield url


@pytest.mark.parametrize("upgrade", ["never", "in mid-reply"])
def test_a_reply_that_fails_midway_is_an_error_and_a_whole_one_is_not(chainlit, upgrade):
    async def scenario(bench):
        async with proxy_to(chainlit, upgrade) as url:
            config, profile = await bench.learn(url, ui="chainlit")
            replies = {}
            for prompt in ("fail midway", "turn"):
                async with bench.chat(config, profile) as chat:
                    replies[prompt] = await chat.send(prompt)
            return replies

    replies = run_all({upgrade: scenario})[upgrade]
    if isinstance(replies, BaseException):
        raise replies
    assert is_right("turn", replies["turn"]), replies["turn"]
    assert replies["fail midway"].error, replies["fail midway"]
    assert "fell over" in replies["fail midway"].error_detail


@pytest.mark.parametrize("fault", ["dropped", "HTTP 502"])
def test_a_poll_that_fails_in_mid_reply_is_an_error(chainlit, fault):
    broken = []

    async def break_the_reply(route):
        response = await route.fetch()
        if '["stream_token"' not in await response.text():
            await route.fulfill(response=response)
            return
        broken.append(route.request.url)
        if fault == "dropped":
            await route.abort()
        else:
            await route.fulfill(status=502, body="Bad gateway")

    async def scenario(bench):
        async with proxy_to(chainlit, "never") as url:
            config, profile = await bench.learn(url, ui="chainlit")
            async with bench.open_page() as tab:
                await tab.route("**/socket.io/**", break_the_reply)
                chat = Chat(tab, profile, config)
                assert await chat.open() is None
                reply = await chat.send("slow start")
                await tab.unroute_all(behavior="ignoreErrors")
                return reply

    reply = run_all({fault: scenario})[fault]
    if isinstance(reply, BaseException):
        raise reply
    assert broken
    assert reply.error, reply
