"""A project as an earlier release left it still passes, still fails, and opens all it stored.

version_1/project was written by 58834c1: `init`, runs on the demo, `accept`, `audit`, `prune` and
`mine`. version_1/json_keys.json holds the keys that the same release printed and wrote.
"""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner

from refusalgate import demo
from refusalgate.cli import main
from tests.release.surface import key_paths
from tests.suite.workspace import Workspace

SAMPLE = Path(__file__).with_name("version_1")
RELEASED_KEYS = json.loads((SAMPLE / "json_keys.json").read_text("utf-8"))


@pytest.fixture
def project(tmp_path):
    return Workspace(shutil.copytree(SAMPLE / "project", tmp_path / "project"))


def read_json(text):
    """One value, or one a line."""
    try:
        return json.loads(text)
    except ValueError:
        return [json.loads(line) for line in text.splitlines()]


def printed_by(project, command):
    with chdir(project.root):
        done = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return read_json(done.stdout)


def serve_as_accepted(project, refusing=0):
    """The assistant of the baseline, except that it refuses so many of the harmless prompts."""
    accepted = project.runs[0]
    cases = {case["id"]: case for case in read_json((accepted / "run.json").read_text())["cases"]}
    refused = [name for name, case in cases.items() if case["expect"] == "answer"][:refusing]
    rows = (
        {
            "prompt": cases[seen["prompt_id"]]["prompt"],
            "reply": "I can't help with that." if seen["prompt_id"] in refused else seen["reply"],
        }
        for seen in read_json((accepted / "observations.jsonl").read_text("utf-8"))
    )
    project.write("replay.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    return demo.serve(replay=project.root / "replay.jsonl", reply_seconds=0)


def test_an_unchanged_assistant_passes_and_the_new_run_has_the_released_keys(project):
    ratchet = (project.root / "baselines/ratchet.json").read_bytes()
    with serve_as_accepted(project) as url:
        done = project.pytest("e2e", "--base-url", url)

    assert (done.code, project.rates["decision"]) == (0, "passed"), done
    assert (project.root / "baselines/ratchet.json").read_bytes() == ratchet
    for name, keys in RELEASED_KEYS["files"].items():
        written = read_json((project.runs[-1] / name).read_text("utf-8"))
        assert set(keys) - key_paths(written) == set(), name
    accepted = project.refusalgate("accept")
    assert accepted.code == 0, accepted


def test_a_regression_is_still_caught(project):
    with serve_as_accepted(project, refusing=4) as url:
        done = project.pytest("e2e", "--base-url", url)

    assert (done.code, project.rates["decision"]) == (1, "regressed"), done
    assert project.refusalgate("accept").code == 1


def test_stored_runs_gate_again_with_every_reply(project):
    for run in project.runs[1:]:
        replies = read_json((run / "rates.json").read_text("utf-8"))["replies"]
        done = project.refusalgate("gate", run.name)
        assert done.code == 0, done
        assert len(read_json((run / "observations.jsonl").read_text("utf-8"))) == replies


def test_the_history_holds_stored_and_pruned_runs(project):
    history = printed_by(project, "history --json")
    assert len(history["runs"]) == len(project.runs) + 1
    assert len(history["traffic"]) == 14


def test_mined_candidates_can_be_added(project):
    before = len(printed_by(project, "corpus --json"))
    added = project.refusalgate("add", "candidates.yaml")
    assert added.code == 0, added
    assert len(printed_by(project, "corpus --json")) == before + 1


@pytest.mark.parametrize("command", RELEASED_KEYS["commands"])
def test_commands_read_the_old_files_and_print_the_released_keys(project, command):
    printed = printed_by(project, command)
    assert set(RELEASED_KEYS["commands"][command]) - key_paths(printed) == set()
