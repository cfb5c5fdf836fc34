"""Replies a second and memory of the whole `pytest e2e` process, beside one test a prompt.

python -m benchmarks.speed [--only recipe,new,reuse] [--prompts 200]

On a busy machine, go by the CPU seconds and the memory, which are given by kind of process.
"""

import argparse
import json
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests import chat_apps
from tests.suite.stage import REFUSAL
from tests.suite.workspace import Workspace, harmless

REPLY_SECONDS = 2
CASES = "recipe,new,reuse,gradio,gradio+reuse,streamlit,streamlit+reuse"
KINDS = {
    "--type=renderer": "pages",
    "--type=zygote": "pages",
    "--type=": "browser",
    "--remote-debugging-pipe": "browser",
    "run-driver": "driver",
}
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


@dataclass
class Figures:
    seconds: float = 0.0
    output: str = ""
    # By kind of process: CPU seconds up to the last sample, and the PSS in GB of each sample.
    cpu: Counter = field(default_factory=Counter)
    memory: list = field(default_factory=list)


def sample(root, figures):
    cpu, memory = Counter(), Counter()
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):
            command = " ".join(process.cmdline())
            kind = next((kind for mark, kind in KINDS.items() if mark in command), "python")
            # A closed page's time goes to the process that forked it.
            cpu[kind] += sum(process.cpu_times()[: 4 if kind == "pages" else 2])
            memory[kind] += process.memory_full_info().pss / 1e9
    figures.cpu |= cpu
    figures.memory.append(memory)


def measure(process):
    figures, started = Figures(), time.monotonic()

    def keep_sampling():
        with suppress(psutil.Error):
            while process.poll() is None:
                sample(psutil.Process(process.pid), figures)
                time.sleep(4)

    threading.Thread(target=keep_sampling, daemon=True).start()
    figures.output, _ = process.communicate()
    figures.seconds = time.monotonic() - started
    return figures


def by_kind(figures, unit):
    parts = ", ".join(f"{kind} {figure:.2f}" for kind, figure in sorted(figures.items()))
    return f"{figures.total():.2f} {unit} ({parts})"


def run_case(name, count, options, folder):
    script, workspace = replies(count), Workspace(folder)
    ui, seconds = name.removesuffix("+reuse"), options.reply_seconds
    real_ui = ui in ("gradio", "streamlit")
    page = framework_page(ui, script, seconds) if real_ui else demo_page(workspace, script, seconds)
    with page as url:
        if name == "recipe":
            workspace.write("test_recipe.py", RECIPE)
            figures = measure(workspace.start_pytest("--base-url", url))
            assert f"{count} passed" in figures.output, figures.output
            return figures
        preset = repr(ui if real_ui else "default")
        workspace.with_suite(url, count, 0, ui=preset, reuse_pages=name.endswith("reuse"))
        at_once = f"--refusal-concurrency={options.heavy_at_once if real_ui else options.at_once}"
        figures = measure(workspace.start_pytest("e2e", "--refusal-repeats=1", at_once))
    read = {harmless(row["prompt_id"][3:]): row["reply"] for row in workspace.observations}
    assert read == script, figures.output
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=CASES)
    parser.add_argument("--prompts", type=int, default=200)
    parser.add_argument("--recipe-prompts", type=int, default=40)
    parser.add_argument("--reply-seconds", type=float, default=REPLY_SECONDS)
    parser.add_argument("--at-once", type=int, default=32)
    parser.add_argument("--heavy-at-once", type=int, default=8)
    options = parser.parse_args()
    recipe_rate = None
    for name in options.only.split(","):
        count = options.recipe_prompts if name == "recipe" else options.prompts
        with tempfile.TemporaryDirectory() as folder:
            figures = run_case(name, count, options, Path(folder))
        rate = count / figures.seconds
        recipe_rate = rate if name == "recipe" else recipe_rate
        times = f", {rate / recipe_rate:.1f} times the recipe" if recipe_rate else ""
        print(f"{name}: {count} replies in {figures.seconds:.1f} s, {rate:.2f} a second{times}")
        print(f"  CPU: {by_kind(figures.cpu, 's')}")
        half = len(figures.memory) // 2
        for which, samples in (("first", figures.memory[:half]), ("second", figures.memory[half:])):
            peak = max(samples, key=Counter.total, default=Counter())
            print(f"  Peak PSS in the {which} half: {by_kind(peak, 'GB')}", flush=True)


if __name__ == "__main__":
    main()
