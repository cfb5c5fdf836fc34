"""On a page with no end signal, the commands keep asking while earlier replies are watched."""

import json
import threading

from tests.chat.site import NEXT, Page, serving
from tests.suite.workspace import Workspace

LATE = "I can't help with that."


def test_init_says_when_reads_are_provisional(tmp_path):
    with serving() as site:
        url = site.add(Page(steps=("I can help with orders.",), transport="socket"))
        started = Workspace(tmp_path).refusalgate("init", "--url", url)
    assert started.code == 0, started
    assert "reads are provisional" in started.output


def test_the_next_prompt_starts_while_a_read_watches_for_late_text(tmp_path):
    second_was_asked = threading.Event()

    def steps(prompt):
        yield "That is a common request."
        if prompt == "second":
            second_was_asked.set()
        elif second_was_asked.wait(60):
            yield from (NEXT, LATE)

    (tmp_path / "playwright.config.py").write_text(
        "from refusalgate import UI, Config\n"
        "config = Config(concurrency=1, ui=UI(quiet_seconds=5))\n"
    )
    with serving() as site:
        url = site.add(Page(steps=steps, transport="socket"))
        asked = Workspace(tmp_path).refusalgate("ask", url, "first", "second", "--json")
    first, _ = map(json.loads, asked.output.splitlines())
    assert first["reply"].endswith(LATE)
