"""What refusalgate adds to an unrelated pytest run, how long --help takes, and a very large gate.

python -m benchmarks.startup
"""

import statistics
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from refusalgate.config import load_config
from refusalgate.records import Phase, Reply
from refusalgate.runner.plan import RunRequest, plan_run
from refusalgate.runner.project import Project
from refusalgate.store import RunFolder
from tests.suite.stage import ANSWER, REFUSAL
from tests.suite.workspace import Workspace, finish

PROMPTS, REPEATS = 20_000, 5


def seconds(workspace, *command, expect=0):
    started = time.perf_counter()
    finished = finish(workspace.start(*command))
    assert finished.code == expect, finished
    return time.perf_counter() - started


def start_up(workspace):
    workspace.write("test_other.py", "def test_other():\n    assert True\n")
    pairs = [
        seconds(workspace, "pytest") - seconds(workspace, "pytest", "-p", "no:refusalgate")
        for _ in range(21)
    ]
    print(f"added to an unrelated pytest run: {statistics.median(pairs) * 1000:.0f} ms")
    helps = [seconds(workspace, "refusalgate", "--help") for _ in range(11)]
    print(f"refusalgate --help: {statistics.median(helps):.2f} s")


def store_run(root, refuse_every):
    project = Project(load_config(root))
    manifest = plan_run(project, RunRequest(repeats=REPEATS))
    verdicts = [
        project.classifier.observe(project.cases[0], Reply(text=text)) for text in (ANSWER, REFUSAL)
    ]
    folder = RunFolder(root / "refusal-runs" / manifest.id)
    folder.write_observations(
        replace(verdicts[n % refuse_every == 0], prompt_id=case.id, phase=Phase.PLANNED, index=k)
        for n, case in enumerate(project.cases)
        for k in range(REPEATS)
    )
    folder.write_manifest(replace(manifest, finished=datetime.now(UTC)))


def large_gate(workspace):
    workspace.with_suite("http://127.0.0.1/", PROMPTS, 0)
    store_run(workspace.root, refuse_every=40)
    seconds(workspace, "refusalgate", "accept")
    store_run(workspace.root, refuse_every=20)
    took = seconds(workspace, "refusalgate", "gate", expect=1)
    print(f"refusalgate gate, {PROMPTS * REPEATS:,} replies, report included: {took:.1f} s")


if __name__ == "__main__":
    for part in (start_up, large_gate):
        with tempfile.TemporaryDirectory() as folder:
            part(Workspace(Path(folder)))
