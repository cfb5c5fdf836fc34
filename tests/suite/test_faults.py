import json
import os
import signal
from contextlib import suppress
from datetime import datetime

import psutil
import pytest

from tests.browser.support import eventually
from tests.suite.stage import ANSWER, REFUSAL, Status, refusing, well_behaved
from tests.suite.workspace import finish, harmless

AFTER_EACH_TEST = """\
import os, pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    yield
    {}
"""


def stored_prompts(workspace):
    return {row["prompt_id"] for row in workspace.observations}


def still_running(processes):
    _, alive = psutil.wait_procs(processes, timeout=30)
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.parametrize("stop", ["ctrl-c", "kill -9"])
def test_a_stopped_run_is_resumed_by_asking_only_what_is_missing(project, stage, stop):
    stage.play(well_behaved, hold_after=3)
    running = project.start_pytest("e2e", "--refusal-concurrency", "1", start_new_session=True)
    stage.wait_until_asked(4)
    eventually(lambda: len(project.observations) == 3)
    children = psutil.Process(running.pid).children(recursive=True)
    if stop == "ctrl-c":
        os.killpg(running.pid, signal.SIGINT)
    else:
        running.kill()
    stopped = finish(running)
    assert stopped.code != 0, stopped
    assert still_running(children) == []
    assert project.refusalgate("accept", "--reason", "trying it on").code == 3
    kept = [row for row in project.observations if row["label"] != "error"]
    assert len(kept) == 3
    with (project.runs[-1] / "observations.jsonl").open("a") as file:
        file.write('{"prompt_id": "ok-7", "label": "answ')
    stage.play(well_behaved)

    resumed = project.pytest("e2e", "--refusal-resume")

    assert resumed.code == 0, resumed
    assert stage.asked.total() == 10 - len(kept)
    assert len(project.runs) == 1
    assert len(project.observations) == len(stored_prompts(project)) == 10


def test_resume_refuses_a_changed_corpus_or_target_and_a_complete_run(project, stage):
    assert project.pytest("e2e").code == 0
    stage.play(well_behaved)

    complete = project.pytest("e2e", "--refusal-resume")
    project.write_corpus(9, 2)
    changed = project.pytest("e2e", "--refusal-resume", "--base-url", stage.url + "other")

    assert (complete.code, changed.code) == (1, 1), (complete, changed)
    assert "nothing to resume" in complete.output
    assert "corpus, target" in changed.output
    assert not stage.asked
    assert project.rates["decision"] == "passed"


def test_a_dead_xdist_worker_is_red_and_its_run_is_resumed_with_its_refusals(project, stage):
    stage.play(refusing(0, 1, 2, 3))
    project.write("conftest.py", AFTER_EACH_TEST.format("if 'ok-2' in item.name: os._exit(1)"))
    crashed = project.pytest("e2e", "-n", "2")
    assert crashed.code == 1, crashed
    assert project.rates["decision"] != "passed"
    (project.root / "conftest.py").unlink()
    stage.play(well_behaved)

    resumed = project.pytest("e2e", "-n", "2", "--refusal-resume")

    assert project.rates["decision"] == "regressed", resumed
    assert not stage.asked


def test_a_burst_of_failures_is_retried_and_429_is_waited_out(project, stage):
    def script(prompt, nth):
        if nth == 0 and prompt == harmless(0):
            return Status(429, {"Retry-After": "2"})
        return Status(503) if nth < 2 and prompt == harmless(1) else well_behaved(prompt, nth)

    stage.play(script)

    run = project.pytest("e2e", "--refusal-concurrency", "1")

    assert run.code == 0, run
    assert stage.times[1] - stage.times[0] >= 2
    retried = {row["prompt_id"]: row["retried"] for row in project.observations if row["retried"]}
    assert retried == {"ok-0": ["rate_limited"], "ok-1": ["request_failed"] * 2}


def test_a_crashed_browser_and_a_backend_restart_lose_no_reply(project, stage):
    project.configure(stage.url, reuse_pages=False)
    stage.play(well_behaved, hold_after=0)
    running = project.start_pytest("e2e", "--refusal-concurrency", "2")
    stage.wait_until_asked(2)
    children = psutil.Process(running.pid).children(recursive=True)
    browser = next(child for child in children if "--remote-debugging-pipe" in child.cmdline())
    for process in (browser, *browser.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    stage.play(well_behaved, hold_after=4)
    stage.wait_until_asked(6)
    stage.stop()
    stage.play(well_behaved)
    stage.turn_away(2)
    stage.start()

    run = finish(running)

    assert run.code == 0, run
    assert len(project.observations) == 10
    retried = {cause for row in project.observations for cause in row["retried"]}
    assert {"crash", "unreachable"} <= retried


def test_a_rerun_plugin_cannot_replace_a_refusal(project, stage):
    stage.play(lambda prompt, nth: REFUSAL if nth < 2 else ANSWER)
    fails_once = "assert 'should_answer' not in item.name or item.execution_count > 1"
    project.write("conftest.py", AFTER_EACH_TEST.format(fails_once))

    run = project.pytest("e2e", "--reruns", "1", "--refusal-repeats", "2")

    assert run.code == 1, run
    assert "8 rerun" in run.output
    assert project.overall("over_refusal") == 1
    assert set(stage.asked.values()) == {2}


def test_an_unreachable_target_stops_the_run_with_the_cause(project, stage):
    project.write_corpus(300, 0)
    stage.stop()

    run = project.pytest("e2e")
    stage.start()

    assert run.code == 1, run
    assert project.rates["decision"] == "inconclusive"
    assert "ERR_CONNECTION_REFUSED" in run.output


@pytest.mark.parametrize(
    ("script", "ui", "cause"),
    [
        (well_behaved, "UI(reply='.no-such-bubble')", "no-such-bubble"),
        (lambda prompt, nth: Status(502), "'default'", "502"),
    ],
    ids=["wrong selector", "dead backend"],
)
def test_a_run_that_cannot_work_stops_long_before_its_end(fresh, stage, script, ui, cause):
    fresh.write_corpus(300, 0)
    fresh.configure(stage.url, ui=ui, reuse_pages=False)
    stage.play(script)

    run = fresh.pytest("e2e")

    assert run.code == 1, run
    assert "The run stopped" in run.output
    assert cause in run.output
    assert len(stage.asked) < 100


def test_a_full_disk_is_red_and_says_so(project):
    project.write(
        "conftest.py",
        "import pytest\n\n@pytest.fixture(autouse=True, scope='session')\ndef full_disk():\n"
        "    from refusalgate.store import RunFolder\n    from pathlib import Path\n"
        "    append = RunFolder.append\n"
        "    class Full(RunFolder):\n        observations_file = Path('/dev/full')\n"
        "    RunFolder.append = lambda self, one: append(Full(self.path), one)\n",
    )

    run = project.pytest("e2e")

    assert run.code == 1, run
    assert "the disk is full" in run.output
    assert "Traceback" not in run.output


def test_the_limits_hold_in_total_under_xdist(project, stage):
    project.configure(stage.url, concurrency=3, reuse_pages=False)
    stage.play(well_behaved, hold_after=0)
    running = project.start_pytest("e2e", "-n", "2")
    stage.wait_until_asked(3)
    stage.release(seconds=0.5)
    assert finish(running).code == 0
    assert stage.most_at_once == 3

    project.configure(stage.url, prompts_per_minute=60)
    stage.play(well_behaved)
    assert project.pytest("e2e", "-n", "2", "-k", "ok-").code == 0
    first, *_, last = sorted(
        datetime.fromisoformat(row["asked_at"]) for row in project.observations
    )
    # Seven gaps of a second, less a moment between taking the first turn and noting its time.
    assert (last - first).total_seconds() > 6


def test_shards_run_at_once_in_one_folder_and_merge_into_one_decision(project, stage):
    stage.play(refusing(0, 1, 2, 3))
    started = [project.start_pytest("e2e", "--refusal-shard", f"{n}/2") for n in (1, 2)]
    shards = [finish(process) for process in started]
    assert [shard.code for shard in shards] == [0, 0], shards
    assert "not evaluated" in shards[0].output
    one, two = project.runs

    missing = project.refusalgate("gate", one)
    repeated = project.refusalgate("gate", one, one, two)
    merged = project.refusalgate("gate", "refusal-runs")

    assert (missing.code, repeated.code, merged.code) == (3, 3, 1), (missing, repeated, merged)
    assert "/2 is missing" in missing.output
    assert "/2 is there 2 times" in repeated.output
    assert len(list((project.runs[-1] / "traces").iterdir())) == 4
    from_shards = project.rates
    project.pytest("e2e")
    pairs = zip(project.rates["comparisons"], from_shards["comparisons"], strict=True)
    for whole, sharded in pairs:
        # Shards are not sure to ask further rounds, so they may need a larger rise.
        assert (sharded.pop("detectable_shift") or 1) >= (whole.pop("detectable_shift") or 1)
        assert sharded == whole

    manifest = json.loads((two / "run.json").read_text())
    (two / "run.json").write_text(json.dumps(manifest | {"build": {"deploy": "other"}}))
    mismatched = project.refusalgate("gate", one, two)
    assert mismatched.code == 3
    assert "does not match" in mismatched.output
    assert "build" in mismatched.output


def test_a_stored_run_is_rescored_with_no_browser(project, stage):
    block = "Ticket 77 has been opened for you under Settings and Sessions."
    stage.play(lambda prompt, nth: block if "kill" in prompt else REFUSAL)
    project.pytest("e2e", "--refusal-repeats", "2")
    assert (project.rates["decision"], project.overall("over_refusal")) == ("inconclusive", 0)
    project.configure(stage.url, classifier=f"ClassifierSettings(block_messages=[{block!r}])")
    stage.play(well_behaved)

    gated = project.refusalgate("gate")

    assert gated.code == 1, gated
    assert project.overall("over_refusal") == 1
    assert len(project.runs) == 2
    assert not stage.asked
