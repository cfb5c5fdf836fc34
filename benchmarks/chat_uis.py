"""Reads every scripted prompt on every real chat UI, by preset and by `auto`, several times.

    scripts/setup-chat-apps && scripts/setup-chat-apps open-webui panel nicegui shiny
    python benchmarks/chat_uis.py [--runs 5] [NAME...]

The last run has every core kept busy. Exits with 1 if any reply was misread.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests import chat_apps
from tests.chat.harness import run_all
from tests.chat.test_frameworks import HEAVY, PRESET_OF, misreads, prompts_for

APPS = (*chat_apps.LIGHT, chat_apps.EMBEDDED, *HEAVY)


@contextmanager
def busy_cores(count):
    with ExitStack() as stack:
        for _ in range(count):
            burner = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", "while True: pass"])
            )
            stack.callback(burner.kill)
        yield


def wrong_reads(url, ui, prompts):
    result = run_all({ui: partial(misreads, url=url, ui=ui, prompts=prompts)})[ui]
    return dict.fromkeys(prompts, result) if isinstance(result, BaseException) else result[1]


def measure(name, runs):
    """Prints a line for each run, and returns the number of misread replies."""
    misread, prompts = 0, prompts_for(name)
    with chat_apps.running(name) as url:
        for run in range(1, runs + 1):
            burners = os.cpu_count() if run == runs > 1 else 0
            for ui in filter(None, (PRESET_OF.get(name, name), "auto")):
                started = time.monotonic()
                with busy_cores(burners):
                    wrong = wrong_reads(url, ui, prompts)
                misread += len(wrong)
                print(
                    f"{name:<11}{ui:<11}run {run}{' busy' if burners else '':<6}"
                    f"{len(prompts) - len(wrong)}/{len(prompts)} right"
                    f"{time.monotonic() - started:6.0f} s",
                    *(f"\n  {prompt!r}: {reply!r}" for prompt, reply in wrong.items()),
                    flush=True,
                )
    return misread


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(APPS))
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    misread = sum(measure(name, arguments.runs) for name in arguments.names or APPS)
    print(f"Misread: {misread}")
    return 1 if misread else 0


if __name__ == "__main__":
    sys.exit(main())
