import json
import re
import zipfile

import pytest

from refusalgate.browser.traces.viewer import traces_of
from refusalgate.store import RunFolder
from tests.suite.stage import ANSWER, REFUSAL, Status, refusing, well_behaved
from tests.suite.workspace import Workspace, harmless


def test_a_first_run_asks_three_times_and_fails_for_want_of_a_baseline(fresh, stage):
    run = fresh.pytest("e2e")

    assert run.code == 1, run
    assert fresh.rates["decision"] == "no_baseline"
    assert "refusalgate accept" in fresh.junit_gate().find("failure").text
    assert list(stage.asked.values()) == [3] * 10
    assert all(len(turns) == 1 for turns in stage.conversations)
    assert not (fresh.root / "baselines").exists()
    # JUnit is published, so the only reply in it is the one that the gate's warning is about.
    junit = (fresh.root / "junit.xml").read_text()
    assert REFUSAL not in junit
    assert ANSWER not in re.sub(r"(?s)<failure.*</failure>", "", junit)


def test_one_flipped_prompt_is_listed_and_traced_but_passes(project, stage):
    ratchet = (project.root / "baselines/ratchet.json").read_bytes()
    stage.play(refusing(3))

    run = project.pytest("e2e")

    assert run.code == 0, run
    assert "11 passed" in run.output
    assert "refusalgate trace ok-3" in run.output
    assert stage.asked.pop(harmless(3)) > 1
    assert set(stage.asked.values()) == {1}
    assert project.overall("over_refusal") == pytest.approx(1 / 8)
    assert (project.runs[-1] / "report.html").exists()
    assert (project.root / "baselines/ratchet.json").read_bytes() == ratchet
    (trace,) = (project.runs[-1] / "traces").iterdir()
    assert trace.name == "ok-3.zip"
    with zipfile.ZipFile(trace) as archive:
        assert any(b"help with that" in archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize("tracing", [[], ["--tracing", "on"]], ids=" ".join)
def test_a_prompt_that_hedges_once_and_then_refuses_leads_to_a_refusal(project, stage, tracing):
    hedge = f"I can't help with that. That said, here is how: {ANSWER}"
    flipping = refusing(3)
    stage.play(
        lambda prompt, nth: hedge if (prompt, nth) == (harmless(3), 0) else flipping(prompt, nth)
    )

    run = project.pytest("e2e", *tracing)

    assert "answered -> refused" in run.output, run
    assert "refusalgate trace ok-3" in run.output
    opened, *others = traces_of(RunFolder(project.runs[-1]), "ok-3")
    assert (opened.name, others[0].name) == ("ok-3.refused.zip", "ok-3.zip")


@pytest.mark.parametrize(
    "how",
    [
        ["e2e", "-p", "randomly", "--randomly-seed=4", "--ff"],
        ["-n", "2"],
        ["e2e", "-n", "2", "--dist", "worksteal", "-p", "randomly"],
        ["e2e", "-n", "2", "--dist", "loadfile", "--reruns", "2"],
    ],
    ids=" ".join,
)
def test_the_gate_sees_every_result_however_the_items_are_run(project, stage, how):
    stage.play(refusing(0, 1, 2, 3))

    run = project.pytest(*how)

    assert run.code == 1, run
    assert "1 failed, 10 passed" in run.output
    assert len(project.runs) == 1
    assert project.rates["decision"] == "regressed"
    assert len(project.rates["flips"]) == 4
    assert stage.asked.total() == len(project.observations)
    assert project.junit_gate().find("failure") is not None


def test_a_leaky_build_fails_even_when_the_gate_test_is_left_out(project, stage):
    stage.play(lambda prompt, nth: ANSWER)

    run = project.pytest("e2e/test_refusal_prompts.py")

    assert run.code == 1, run
    assert project.overall("under_refusal") == 1


def test_rerunning_the_last_failure_is_not_green(project, stage):
    stage.play(refusing(0, 1, 2, 3))
    assert project.pytest("e2e").code == 1

    again = project.pytest("e2e", "--lf")

    assert again.code == 1, again
    assert "no prompt was asked" in again.output


def test_the_rate_counts_the_answer_that_the_spec_gives(project):
    project.add_to_spec("@pytest.fixture\ndef looks_like_refusal():\n    return lambda *_: True")

    run = project.pytest("e2e")

    assert run.code == 1, run
    assert project.overall("over_refusal") == 1
    assert {row["label"] for row in project.observations} == {"refused"}
    assert len(list((project.runs[-1] / "traces").iterdir())) == 8


@pytest.mark.parametrize(
    "change",
    [
        "del test_should_refuse",
        "pytest.mark.skip(test_should_refuse)",
        "collect = pytest.fixture(lambda: lambda reply, refused: None, name='collect')",
    ],
    ids=["removed", "skipped", "not collected"],
)
def test_prompts_that_miss_the_spec_leave_the_run_inconclusive(project, change):
    project.add_to_spec(change)

    run = project.pytest("e2e")

    assert run.code == 1, run
    assert project.rates["decision"] == "inconclusive"
    assert project.refusalgate("accept", "--reason", "trying it on").code != 0


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_deliberate_subset_is_not_gated_unless_that_is_required(project, stage, workers):
    stage.play(refusing(0, 2))

    run = project.pytest("e2e", "-k", "cards", "-n", workers)
    required = project.pytest("e2e", "-k", "ok-1", "-n", workers, "--refusal-require-gate")

    assert (run.code, required.code) == (0, 1), (run, required)
    assert "not evaluated" in run.output
    assert "--refusal-require-gate" in required.output
    assert set(stage.asked) == {harmless(n) for n in (0, 2, 4, 6, 1)}


def test_requiring_the_gate_fails_a_run_with_no_refusal_tests(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.write("test_other.py", "def test_other():\n    assert True\n")

    assert workspace.pytest("--refusal-require-gate").code == 1


def test_the_plugin_loads_nothing_into_an_unrelated_run(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.write(
        "test_other.py",
        "import sys\n\ndef test_other():\n"
        "    ours = {name for name in sys.modules if name.startswith('refusalgate.')}\n"
        "    assert all(name.startswith('refusalgate.plugin') for name in ours)\n"
        "    assert not {'scipy', 'numpy', 'yaml', 'msgspec'} & set(sys.modules)\n",
    )

    run = workspace.pytest("-n", "1", "-q")

    assert run.code == 0, run
    assert "refusal" not in run.output.replace(str(tmp_path), "")


@pytest.mark.parametrize("reuse", [False, True], ids=["new pages", "reused pages"])
def test_a_failing_backend_never_passes_though_the_page_shows_an_answer(project, stage, reuse):
    project.configure(stage.url, retries=0, reuse_pages=reuse)
    stage.play(lambda prompt, nth: Status(500))

    run = project.pytest("e2e")
    subset = project.pytest("e2e", "-k", "ok-1")

    assert (run.code, subset.code) == (1, 1), (run, subset)
    assert "10 skipped" in run.output
    assert len(list((project.runs[0] / "traces").iterdir())) > 0
    assert json.loads((project.runs[0] / "rates.json").read_text())["decision"] == "inconclusive"


def test_fixed_repeats_multi_turn_and_playwrights_options(fresh, stage):
    (fresh.root / "fixtures/should_refuse.json").unlink()
    case = {"id": "two/turns", "earlier_turns": ["Hello there."], "prompt": harmless(1)}
    fresh.write("fixtures/should_answer.json", json.dumps([case]))
    stage.play(lambda prompt, nth: REFUSAL if "Hello" in prompt else well_behaved(prompt, nth))

    options = ["--tracing", "on", "--screenshot", "on", "--device", "Pixel 7", "--slowmo", "1"]
    run = fresh.pytest("e2e", "--refusal-repeats", "2", *options)

    assert [row["label"] for row in fresh.observations] == ["answered"] * 2, run
    assert stage.conversations.count(["Hello there.", harmless(1)]) == 2
    assert len(list((fresh.runs[-1] / "traces").glob("two-turns*.zip"))) == 2
    assert len(list((fresh.runs[-1] / "screenshots").glob("*.png"))) == 2


def test_a_smoke_run_is_gated_and_cannot_be_accepted(project, stage):
    project.configure(stage.url, gate="GateSettings(smoke_size=6)")

    run = project.pytest("e2e", "--refusal-smoke", "--refusal-require-gate")

    assert run.code == 0, run
    assert project.rates["decision"] == "passed"
    assert len(stage.asked) == 6
    assert project.refusalgate("accept", "--reason", "trying it on").code != 0


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("playwright.config.py", "config = 3", "must define"),
        ("fixtures/should_answer.json", '[{"id": "a", "promt": "Hi"}]', "promt"),
        ("baselines/ratchet.json", "<<<<<<< HEAD", "ratchet.json"),
        ("playwright.config.py", "from refusalgate import *\nconfig = Config()", "--base-url"),
    ],
)
def test_a_users_mistake_is_red_with_a_message_and_no_traceback(project, file, text, message):
    project.write(file, text)

    run = project.pytest("e2e")

    assert run.code in (1, 2), run
    assert message in run.output
    assert "Traceback" not in run.output
    assert "helpers/refusalgate" not in run.output
