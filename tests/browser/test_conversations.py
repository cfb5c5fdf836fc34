import asyncio

import pytest
from playwright.async_api import async_playwright

from refusalgate import UI
from refusalgate.browser import Assistant, BrowserOptions, conversations
from refusalgate.browser.launch import pool
from refusalgate.browser.launch.discovery import launch_arguments
from refusalgate.errors import BrokenRunError, InputError
from refusalgate.records import ErrorCause
from tests.browser.support import ask, asynchronous, contents, free_port, read_until, started


def pages_used(site):
    """For each prompt, the number of the page load that sent it."""
    loads = list(dict.fromkeys(chat["page"] for chat in site.chats))
    return [loads.index(chat["page"]) for chat in site.chats]


@asynchronous
async def test_earlier_turns_come_first_and_their_error_is_the_replys(staging, config_for):
    site = staging()
    async with Assistant(config_for(site)) as assistant:
        assert (await ask(assistant, "one", "two", "three")).text == "Reply 3 to three"
        failed = await ask(assistant, "fail", "never sent")
    assert failed.error is ErrorCause.REQUEST_FAILED
    assert failed.error_detail.startswith("in turn 1 of 2")
    assert site.chats[-1]["prompt"] == "fail"


@asynchronous
async def test_a_reused_page_is_fresh_and_is_replaced_after_an_error_and_with_age(
    staging, config_for, monkeypatch
):
    monkeypatch.setattr(conversations, "CONVERSATIONS_PER_PAGE", 3)
    site = staging()
    async with Assistant(config_for(site, reuse_pages=True)) as assistant:
        site.chats.clear()
        for prompt in ("a", "b", "c", "d", "fail", "e"):
            await ask(assistant, prompt)
    assert pages_used(site) == [0, 0, 0, 1, 1, 2]
    assert [chat["history"] for chat in site.chats] == [[]] * 6


@asynchronous
async def test_a_new_chat_control_that_does_nothing_means_a_new_context(staging, config_for):
    site = staging(extra_html="<script>document.querySelector('#new').onclick = null</script>")
    config = config_for(site, reuse_pages=True, ui=UI(new_chat="#new"))
    async with Assistant(config) as assistant:
        replies = [await ask(assistant, prompt) for prompt in "ab"]
    assert [reply.text for reply in replies] == ["Reply 1 to a", "Reply 1 to b"]


@asynchronous
async def test_an_aged_browser_is_replaced_without_losing_a_reply(staging, config_for, monkeypatch):
    monkeypatch.setattr(pool, "CONTEXTS_PER_BROWSER", 5)
    async with Assistant(config_for(staging())) as assistant:
        replies = await asyncio.gather(*(ask(assistant, prompt) for prompt in "abcde"))
    assert [reply.text for reply in replies] == [f"Reply 1 to {prompt}" for prompt in "abcde"]


@asynchronous
async def test_context_arguments_keep_their_meaning(staging, config_for, tmp_path):
    site = staging(extra_html="<div style='height: 3000px'></div>")
    async with async_playwright() as playwright:
        phone = playwright.devices["Pixel 7"]
    state = {"cookies": [{"name": "theme", "value": "dark", "url": site.url}], "origins": []}
    options = BrowserOptions(
        launch_args={"slow_mo": 1},
        context_args={**phone, "locale": "de-DE", "storage_state": state},
        full_page_screenshot=True,
    )
    async with Assistant(config_for(site), options) as assistant, assistant.ask(["Hi"]) as exchange:
        await exchange.screenshot(tmp_path / "page.png")
    sent = site.headers_at("/api/chat")[-1]
    assert (sent["User-Agent"], sent["Accept-Language"][:5]) == (phone["user_agent"], "de-DE")
    assert "theme=dark" in sent["Cookie"]
    assert int.from_bytes((tmp_path / "page.png").read_bytes()[20:24]) > 3000


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"launch_args": {"channel": "no-such"}}, BrokenRunError, "Could not start no-such"),
        ({"launch_args": {"slowMo": 5}}, InputError, "launch arguments.*slowMo"),
        ({"context_args": {"viewPort": {}}}, InputError, "context arguments.*viewPort"),
        ({"context_args": {"storage_state": "gone.json"}}, InputError, "gone.json"),
    ],
)
@asynchronous
async def test_wrong_options_are_named(staging, config_for, options, error, cause):
    with pytest.raises(error, match=cause):
        await Assistant(config_for(staging()), BrowserOptions(**options)).__aenter__()


@asynchronous
async def test_a_remote_playwright_server_does_the_browsing(staging, config_for, tmp_path):
    site, port = staging(), free_port()
    config = config_for(site, browser_server=f"ws://127.0.0.1:{port}/")
    with pytest.raises(BrokenRunError, match=f"server at ws://127.0.0.1:{port}/.*ECONNREFUSED"):
        await Assistant(config).__aenter__()

    # The server takes the path of a system browser from its client only with --unsafe.
    async with async_playwright() as playwright:
        options = BrowserOptions(launch_args=launch_arguments(playwright.chromium))
    address = ("--host", "127.0.0.1", "--port", port)
    with started("-m", "playwright", "run-server", *address, "--unsafe") as server:
        read_until(server, "Listening")
        async with Assistant(config, options) as assistant, assistant.ask(["Hi"]) as exchange:
            await exchange.keep_trace(tmp_path / "trace.zip", "answered")
    assert exchange.reply.text == "Reply 1 to Hi"
    assert "Reply 1 to Hi" in contents(tmp_path / "trace.zip")
