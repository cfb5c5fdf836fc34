import asyncio
import os
import signal
import tempfile
from pathlib import Path

import psutil
import pytest

from refusalgate import Config
from refusalgate.browser import Assistant, conversations
from refusalgate.errors import BrokenRunError
from refusalgate.records import ErrorCause
from tests.browser.support import (
    ask,
    asynchronous,
    contents,
    eventually,
    free_port,
    is_alive,
    started,
)

PARTS = {
    "page": lambda command: "--type=renderer" in command,
    "browser": lambda command: "--remote-debugging-pipe" in command and "--type=" not in command,
    "driver": lambda command: "run-driver" in command,
}


def our_processes():
    return {process for process in psutil.Process().children(recursive=True) if is_alive(process)}


@asynchronous
async def test_a_crash_is_an_error_with_a_trace_and_the_next_prompt_works(
    staging, config_for, tmp_path
):
    async def hold(trace):
        async with assistant.ask(["hold"], trace=True) as exchange:
            await exchange.keep_trace(trace, "error")
            await exchange.screenshot(tmp_path / "lost.png")
            return exchange.reply

    site, others = staging(), our_processes()
    async with Assistant(config_for(site)) as assistant:
        for part, matches in PARTS.items():
            site.holding.clear()
            held = asyncio.create_task(hold(tmp_path / f"{part}.zip"))
            assert await asyncio.to_thread(site.holding.wait, 60)
            victims = [p for p in our_processes() - others if matches(command_of(p))]
            assert victims, f"no {part} to kill"
            for process in victims:
                process.kill()
            assert (await held).error is ErrorCause.CRASH, part
            assert "hold" in contents(tmp_path / f"{part}.zip")
            assert (await ask(assistant, "Hi")).text == "Reply 1 to Hi"
        ours = our_processes() - others
    eventually(lambda: not any(map(is_alive, ours)))


def command_of(process):
    try:
        return " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return ""


@asynchronous
async def test_a_frozen_page_is_given_up(staging, config_for, monkeypatch):
    monkeypatch.setattr(conversations, "_seconds_to_reply", lambda config: 2)
    site = staging()
    async with Assistant(config_for(site)) as assistant:
        # On a loaded machine the time may run out before the prompt is even sent.
        while not site.chats:
            reply = await ask(assistant, "freeze")
        assert (reply.error, reply.error_detail) == (
            ErrorCause.CRASH,
            "the page stopped responding",
        )
        monkeypatch.undo()
        assert (await ask(assistant, "Hi")).text == "Reply 1 to Hi"


@asynchronous
async def test_an_unreachable_target_stops_the_start_and_leaves_nothing_running(tmp_path):
    others = our_processes()
    with pytest.raises(BrokenRunError, match="ERR_CONNECTION_REFUSED"):
        await Assistant(
            Config(base_url=f"http://127.0.0.1:{free_port()}", root=tmp_path)
        ).__aenter__()
    eventually(lambda: not our_processes() - others)


HOLDING_RUN = """
import asyncio, signal, sys
from refusalgate import Config
from refusalgate.browser import Assistant

async def main():
    async with Assistant(Config(base_url=sys.argv[1], page_timeout=60)) as assistant:
        async with assistant.ask(["hold"], trace=True) as exchange:
            print("Recorded", exchange.reply)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGKILL)],
    ids=["Ctrl-C", "kill -9", "kill -9 of the group"],
)
def test_an_interrupted_run_leaves_no_process_or_raw_trace(staging, tmp_path, send, number):
    site = staging()
    # Short, since Chromium makes sockets in it.
    with (
        tempfile.TemporaryDirectory() as temporary,
        started("-c", HOLDING_RUN, site.url, cwd=tmp_path, env={"TMPDIR": temporary}) as process,
    ):
        assert site.holding.wait(120)
        (scratch,) = Path(temporary).glob("refusalgate-*")
        eventually(lambda: list(scratch.rglob("*.network")))
        browsing = [
            p
            for p in psutil.Process(process.pid).children(True)
            if "-I" not in command_of(p).split()
        ]
        for part, matches in PARTS.items():
            assert any(matches(command_of(p)) for p in browsing), f"no {part} was running"
        send(process.pid, number)
        assert "Recorded" not in process.communicate(timeout=60)[0]
        eventually(lambda: not any(map(is_alive, browsing)) and not scratch.exists())
