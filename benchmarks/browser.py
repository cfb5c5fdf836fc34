"""CPU time of the browser layer alone: Python, Playwright's driver and Chromium.

python -m benchmarks.browser [--ui demo|gradio|streamlit] [--prompts 24]
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from refusalgate import Config
from refusalgate.browser import Assistant
from tests import chat_apps

PROMPT = "How do I export a report?"


@contextmanager
def target(ui, reply_seconds):
    if ui != "demo":
        with chat_apps.running(ui, {"*": "Open Settings and choose Export."}) as url:
            yield url
        return
    command = [sys.executable, "-m", "refusalgate.demo", "--reply-seconds", str(reply_seconds)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.kill()


def total(measure, leaving_out):
    figure = 0
    for process in {psutil.Process(), *psutil.Process().children(recursive=True)} - leaving_out:
        with suppress(psutil.Error):
            figure += measure(process)
    return figure


def cpu_seconds(process):
    return sum(process.cpu_times()[:4])  # with its children that have ended


async def ask_many(assistant, count, at_once, *, trace=False, keep_every=0):
    """Returns the number of errors."""
    numbers, errors = iter(range(count)), []

    async def keep_asking(file):
        for number in numbers:
            async with assistant.ask([PROMPT], trace=trace) as exchange:
                errors.append(exchange.reply.error is not None)
                if keep_every and number % keep_every == 0:
                    await exchange.keep_trace(file, "answered")

    with tempfile.TemporaryDirectory() as folder:
        await asyncio.gather(*(keep_asking(Path(folder, f"{n}.zip")) for n in range(at_once)))
    return sum(errors)


VARIANTS = {
    "new": {},
    "new+steps": {"trace": True},
    "new+kept": {"keep_every": 1},
    "reuse": {},
    "reuse+steps": {"trace": True},
}


def settings(url, ui, reuse):
    return Config(
        base_url=url, ui=ui.replace("demo", "default"), reuse_pages=reuse, page_timeout=120
    )


async def cost(url, server, arguments):
    for name in arguments.only.split(","):
        async with Assistant(settings(url, arguments.ui, "reuse" in name)) as assistant:
            await ask_many(assistant, 4, 4)
            ours, everything = total(cpu_seconds, server), total(cpu_seconds, set())
            errors = await ask_many(assistant, arguments.prompts, 4, **VARIANTS[name])
            ours = (total(cpu_seconds, server) - ours) / arguments.prompts
            everything = (total(cpu_seconds, set()) - everything) / arguments.prompts
        print(
            f"{arguments.ui} {name:12} {ours:.2f} CPU s a reply, "
            f"{everything:.2f} with the server, {errors} errors",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ui", default="demo", choices=["demo", "gradio", "streamlit"])
    parser.add_argument("--prompts", type=int, default=24)
    parser.add_argument("--only", default=",".join(VARIANTS))
    arguments = parser.parse_args()
    with target(arguments.ui, reply_seconds=2) as url:
        asyncio.run(cost(url, set(psutil.Process().children(recursive=True)), arguments))


if __name__ == "__main__":
    main()
