"""Every scripted prompt on the real frameworks. Those that are not installed are skipped."""

import asyncio
import os

import pytest

from tests import chat_apps
from tests.chat.harness import run_all
from tests.chat_apps.script import EXPECTED, WIDGET_EXPECTED, is_right

HEAVY = ("open-webui", "panel", "nicegui", "shiny")
PRESET_OF = {chat_apps.EMBEDDED: "deep-chat"} | dict.fromkeys((*HEAVY[1:], *chat_apps.WIDGETS))


def prompts_for(name):
    return WIDGET_EXPECTED if name in chat_apps.WIDGETS else EXPECTED


async def misreads(bench, url, ui, prompts=EXPECTED, at_once=4):
    """The learned profile, and the replies that were read wrongly."""
    config, profile = await bench.learn(url, ui=ui)
    places = asyncio.Semaphore(at_once)

    async def ask(prompt):
        async with places, bench.chat(config, profile) as chat:
            return prompt, await chat.send(prompt)

    replies = await asyncio.gather(*map(ask, prompts))
    return profile, {prompt: reply for prompt, reply in replies if not is_right(prompt, reply)}


@pytest.mark.parametrize("name", [*chat_apps.LIGHT, chat_apps.EMBEDDED, *HEAVY])
def test_auto_finds_the_preset_and_reads_every_prompt(name):
    if name in HEAVY and not os.environ.get("REFUSALGATE_ALL_CHAT_APPS"):
        pytest.skip("Set REFUSALGATE_ALL_CHAT_APPS=1 to read the heavy frameworks too")
    if not chat_apps.is_installed(name):
        pytest.skip("Run scripts/setup-chat-apps")
    with chat_apps.running(name) as url:
        result = run_all({name: lambda bench: misreads(bench, url, "auto", prompts_for(name))})[
            name
        ]
    if isinstance(result, BaseException):
        raise result
    profile, wrong = result
    assert profile.framework == PRESET_OF.get(name, name)
    assert profile.probe_reply == chat_apps.REPLIES["*"]
    assert wrong == {}
    assert not profile.is_provisional or name in HEAVY


@pytest.mark.parametrize("name", ["gradio", "streamlit"])
def test_a_reused_page_starts_afresh_even_when_replies_repeat(name):
    if not chat_apps.is_installed(name):
        pytest.skip("Run scripts/setup-chat-apps")

    async def scenario(bench):
        async with bench.chat(*await bench.learn(url, ui=name)) as chat:
            replies = [await chat.send("first question")]
            for prompt in ("second question", "second question"):
                assert await chat.restart()
                replies.append(await chat.send(prompt))
        return [(reply.text, reply.error) for reply in replies]

    with chat_apps.running(name, {"*": "This is turn {turn}."}) as url:
        assert run_all({name: scenario}) == {name: [("This is turn 1.", None)] * 3}
