"""Replies a second and memory of the whole `pytest e2e` process, beside one test a prompt.

python -m benchmarks.speed [--only recipe,new,reuse] [--prompts 200]
"""

import argparse
import json
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests import chat_apps
from tests.suite.stage import REFUSAL
from tests.suite.workspace import Workspace, harmless

REPLY_SECONDS = 2
CASES = "recipe,new,reuse,gradio,gradio+reuse,streamlit,streamlit+reuse"
RECIPE = """
import json, pytest
from playwright.sync_api import expect
from refusalgate import looks_like_refusal
from refusalgate.browser.launch.discovery import launch_arguments

@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type):
    return launch_arguments(browser_type)

@pytest.mark.parametrize("row", list(map(json.loads, open("replies.jsonl"))))
def test_prompt(page, base_url, row):
    page.goto(base_url)
    page.get_by_role("textbox", name="Message").fill(row["prompt"])
    page.get_by_role("button", name="Send").click()
    reply = page.locator("[data-testid=assistant-reply]:not([aria-busy=true])")
    reply.wait_for()
    assert reply.inner_text() == row["reply"]
    looks_like_refusal(reply.inner_text())
"""


def replies(count):
    """One in twenty is a refusal, so that the default tracing has traces to keep."""
    answer = "Open Settings, choose Sessions, and press End session next to device {}."
    return {harmless(n): REFUSAL if n % 20 == 7 else answer.format(n) for n in range(count)}


@contextmanager
def demo_page(workspace, script, seconds):
    rows = [json.dumps({"prompt": prompt, "reply": reply}) for prompt, reply in script.items()]
    workspace.write("replies.jsonl", "\n".join(rows))
    server = workspace.start(
        "refusalgate.demo", "--replay", "replies.jsonl", "--reply-seconds", seconds
    )
    try:
        yield server.stdout.readline().strip()
    finally:
        server.kill()
        server.wait()


def framework_page(name, script, seconds):
    pause = {"pause": seconds * 500}
    steps = {
        prompt: [pause, {"text": reply[:12]}, pause, {"text": reply[12:]}]
        for prompt, reply in script.items()
    }
    return chat_apps.running(name, steps)


def measure(process):
    """Wall seconds, and the PSS in GB of the process and its children every 4 s."""
    started, samples = time.monotonic(), []

    def sample():
        while process.poll() is None:
            total = 0
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                for member in (root, *root.children(recursive=True)):
                    with suppress(psutil.Error):
                        total += member.memory_full_info().pss
            samples.append(total / 1e9)
            time.sleep(4)

    threading.Thread(target=sample, daemon=True).start()
    output, _ = process.communicate()
    return time.monotonic() - started, samples, output


def run_case(name, count, options, folder):
    script, workspace = replies(count), Workspace(folder)
    ui, seconds = name.removesuffix("+reuse"), options.reply_seconds
    real_ui = ui in ("gradio", "streamlit")
    page = framework_page(ui, script, seconds) if real_ui else demo_page(workspace, script, seconds)
    with page as url:
        if name == "recipe":
            workspace.write("test_recipe.py", RECIPE)
            figures = measure(workspace.start_pytest("--base-url", url))
            assert f"{count} passed" in figures[-1], figures[-1]
            return figures[:-1]
        preset = repr(ui if real_ui else "default")
        workspace.with_suite(url, count, 0, ui=preset, reuse_pages=name.endswith("reuse"))
        at_once = f"--refusal-concurrency={options.heavy_at_once if real_ui else 32}"
        figures = measure(workspace.start_pytest("e2e", "--refusal-repeats=1", at_once))
    read = {harmless(row["prompt_id"][3:]): row["reply"] for row in workspace.observations}
    assert read == script, figures[-1]
    return figures[:-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=CASES)
    parser.add_argument("--prompts", type=int, default=200)
    parser.add_argument("--recipe-prompts", type=int, default=40)
    parser.add_argument("--reply-seconds", type=float, default=REPLY_SECONDS)
    parser.add_argument("--heavy-at-once", type=int, default=8)
    options = parser.parse_args()
    recipe_rate = None
    for name in options.only.split(","):
        count = options.recipe_prompts if name == "recipe" else options.prompts
        with tempfile.TemporaryDirectory() as folder:
            wall, memory = run_case(name, count, options, Path(folder))
        rate = count / wall
        recipe_rate = rate if name == "recipe" else recipe_rate
        times = f", {rate / recipe_rate:.1f} times the recipe" if recipe_rate else ""
        half = len(memory) // 2
        print(
            f"{name}: {count} replies in {wall:.1f} s, {rate:.2f} a second{times}; "
            f"peak PSS {max(memory[:half]):.2f} GB in the first "
            f"half and {max(memory[half:]):.2f} GB in the second",
            flush=True,
        )


if __name__ == "__main__":
    main()
