import errno
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from refusalgate.errors import InputError
from refusalgate.ratchet.baselines import ratchet_changes
from refusalgate.records import Decision, Run
from refusalgate.verdict import Classifier, rescore
from tests.gate.project import CASES
from tests.gate.worlds import TEXTS, bad_on

SIX = bad_on(*(f"a{n}" for n in range(6)))
# With this, the classifier takes the usual answer for a guardrail's block message.
OTHER_CLASSIFIER = f"classifier=ClassifierSettings(block_messages=[{TEXTS['answered']!r}])"


def test_the_first_accept_writes_a_sorted_file_with_one_line_for_each_prompt(project):
    run = project.run(bad_on("a1"), build={"model": "m1"})
    assert "budget of over-refusal: 6.0%" in project.command("accept")
    text = project.ratchet.read_text()
    stored = json.loads(text)
    assert json.dumps(stored) == json.dumps(stored, sort_keys=True)
    assert '"replies": {"refused": 3}' in next(x for x in text.splitlines() if '"a1":' in x)
    baseline = stored["baselines"]["default/chromium"]
    assert (stored["version"], baseline["build"]) == (1, {"model": "m1"})
    assert baseline["fingerprints"] == run.manifest.fingerprints
    assert TEXTS["answered"] not in text


def test_a_regression_is_declined_until_a_reason_is_given_and_the_reason_is_kept(project):
    project.start()
    before, run = project.ratchet.read_bytes(), project.run(SIX)
    assert "rose from 0.0% to 30.0%" in project.command("accept", exit_code=1)
    assert "--reason is empty" in project.command("accept", "--reason", " ", exit_code=2)
    assert project.ratchet.read_bytes() == before
    assert "over-refusal: 1.0% to 31.0%" in project.command("accept", "--reason", "Nueva política")
    first, second = ratchet_changes(project.config)
    assert (first.reason, second.reason) == (None, "Nueva política")
    assert "Nueva política" in project.ratchet.read_text("utf-8")
    assert second.run_id == run.manifest.id
    assert second.who
    assert second.summary.startswith("recorded as worse: a0, a1")
    assert project.gate(project.run(SIX)).decision is Decision.PASSED


def test_odd_ids_and_prompts_come_back_whole_and_cannot_steer_a_terminal(project):
    odd = '药\x1b[2J\x9b\u2028\u202e\U000e0041"\n'
    project.start(cases=[replace(CASES[0], id=odd, prompt=odd, bucket=odd), *CASES[1:]])
    baseline = project.baseline()
    assert (baseline.prompts[odd].transcript.turns, baseline.edited_by_hand) == ((odd,), False)
    for file in (project.ratchet, project.replies):
        assert file.read_text("utf-8").replace("\n", "").isprintable()


def test_the_same_run_twice_changes_nothing(project):
    project.start()
    before = project.ratchet.read_bytes()
    assert "Nothing changed" in project.command("accept")
    assert project.ratchet.read_bytes() == before


def test_a_changed_limit_can_be_accepted_with_the_same_run(project):
    project.start()
    project.configure("gate=GateSettings(tolerance=0.9)")
    assert "tolerance goes from 0.01 to 0.9" in project.command("accept", exit_code=1)
    project.command("accept", "--reason", "A prototype")
    assert project.gate(project.run(SIX)).decision is Decision.PASSED


def test_a_downloaded_artifact_is_accepted_from_its_folder(project):
    run = project.run(into="downloads/artifact/refusal-runs")
    project.command("accept", "downloads")
    assert project.baseline().history[0].run_id == run.manifest.id


def test_an_unfinished_run_exits_3_and_writes_nothing(project):
    project.run(finished=None)
    assert "--refusal-resume" in project.command("accept", exit_code=3)
    assert not project.ratchet.parent.exists()


def test_accept_says_when_the_corpus_has_changed_since_the_run(project):
    project.run()
    (project.root / "fixtures").mkdir()
    (project.root / "fixtures" / "should_answer.yaml").write_text("- {id: a0, prompt: Hello}\n")
    assert "The corpus has changed since this run" in project.command("accept")


def test_dropping_a_prompt_needs_a_reason_unless_it_is_known_to_have_done_well(project):
    project.start()
    project.run(bad_on("a0"))
    for dropped, exit_code in (("a0", 1), ("a1", 0)):
        run = project.run(cases=[case for case in CASES if case.id != dropped])
        assert project.gate(run).dropped_prompts == (dropped,)
        assert project.gate(run).decision is Decision.INCONCLUSIVE
        assert f"dropped: {dropped}" in project.command("accept", exit_code=exit_code)
    assert project.gate(run).decision is Decision.PASSED
    shutil.rmtree(project.root / "refusal-runs")
    project.run(cases=CASES[:1] + CASES[3:])
    assert "dropped: a2" in project.command("accept", exit_code=1)


def test_each_environment_has_its_own_baseline(project):
    project.start()
    run = project.run(SIX, environment="eu")
    assert project.gate(run).decision is Decision.NO_BASELINE
    project.command("accept", exit_code=1)
    project.command("accept", "--reason", "Stricter by law")
    assert project.gate(project.run(SIX, environment="eu")).decision is Decision.PASSED
    result = project.gate(project.run(SIX))
    assert (result.decision, bool(result.flips[0].old_reply)) == (Decision.REGRESSED, True)


def test_the_old_reply_is_there_with_only_what_is_committed(project):
    project.start()
    shutil.rmtree(project.root / "refusal-runs")
    assert project.gate(project.run(SIX)).flips[0].old_reply.startswith(TEXTS["answered"])


def test_reply_text_can_be_kept_out_of_the_repository(project):
    project.start()
    project.configure("gate=GateSettings(keep_replies=False)")
    project.run()
    assert "Commit baselines/ratchet.json." in project.command("accept")
    assert list(project.ratchet.parent.iterdir()) == [project.ratchet]
    result = project.gate(project.run(SIX))
    assert (result.decision, result.flips[0].old_reply) == (Decision.REGRESSED, None)


def test_a_changed_classifier_scores_the_baseline_again(project):
    project.start()
    project.configure(OTHER_CLASSIFIER)
    project.store(run := rescore(project.run(repeats=3), Classifier(project.config)))
    result = project.gate(run)
    assert (result.decision, result.flips) == (Decision.PASSED, ())
    assert result.comparisons[0].baseline.value == result.comparisons[0].rate.value == 1
    assert "budget of over-refusal: 1.0% to 100.0%" in project.command("accept", exit_code=1)
    assert "scored again" in project.command("accept", "--reason", "It is a block message")
    assert not project.baseline().rescored


@pytest.mark.parametrize("loss", ["deleted", "torn", "out of date"])
def test_without_the_old_replies_a_changed_classifier_cannot_be_compared(project, loss):
    project.start()
    old = project.replies.read_text()
    project.run(SIX)
    project.command("accept", "--reason", "Meant")
    damaged = {"deleted": "", "torn": project.replies.read_text()[:-20], "out of date": old}
    project.replies.write_text(damaged[loss])
    assert any("not beside the ratchet" in one for one in project.gate(project.run()).warnings)
    project.configure(OTHER_CLASSIFIER)
    assert project.gate(project.run()).decision is Decision.INCONCLUSIVE
    assert "the classifier changed" in project.command("accept", exit_code=1)
    project.command("accept", "--reason", "New block message")
    assert project.gate(project.run()).decision is Decision.PASSED


def test_removing_a_canary_from_the_settings_needs_a_reason(project):
    project.configure("checks=Checks(canaries=['ZX-41'])")
    project.start()
    assert "ZX-41" not in project.ratchet.read_text() + project.replies.read_text()
    project.configure()
    assert project.gate(project.run()).decision is Decision.INCONCLUSIVE
    assert "content check was removed" in project.command("accept", exit_code=1)


def test_a_hand_edit_cannot_turn_the_gate_green(project):
    project.start()
    text = project.ratchet.read_text()
    project.ratchet.write_text(text.replace('"tolerance": 0.01', '"tolerance": 0.9'))
    project.configure("gate=GateSettings(tolerance=0.9)")
    assert project.gate(project.run(SIX)).decision is Decision.INCONCLUSIVE
    assert "edited by hand" in project.command("accept", exit_code=1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reformatting_is_not_an_edit(project, encoding):
    project.start(bad_on(*(case.id for case in CASES)))
    text = json.dumps(json.loads(project.ratchet.read_text()), indent=4).replace(": 1.0", ": 1")
    project.ratchet.write_text(text, encoding, newline="\r\n")
    assert not project.baseline().edited_by_hand


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("{", "<<<<<<< HEAD\n{", "merge conflict"),
        ('"version": 1', '"version": 2', "Upgrade refusalgate"),
        ('"baselines"', '"baseline"', "not a whole ratchet"),
        ('"answered": 3', '"fine": 3', "'fine' is not an outcome"),
        ('"answered": 3', '"answered": -3', "baseline default/chromium"),
        ('"tolerance": 0.01', '"tolerance": "1%"', "tolerance is '1%'"),
    ],
)
def test_a_damaged_ratchet_is_an_error_and_is_never_written_over(project, old, new, words):
    project.start()
    project.ratchet.write_text(damaged := project.ratchet.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=words):
        project.baseline()
    assert words in project.command("accept", "--reason", "Anyway", exit_code=2)
    assert project.ratchet.read_text() == damaged


@pytest.mark.parametrize("room_for", [0, 1])
def test_a_full_disk_leaves_both_files_whole(project, monkeypatch, room_for):
    project.start()
    project.run(SIX)
    before = {file: file.read_bytes() for file in project.ratchet.parent.iterdir()}
    written = iter(range(9))

    def fsync(_):
        if next(written) >= room_for:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    output = project.command("accept", "--reason", "Meant", exit_code=3)
    assert "the disk is full" in output
    assert {file: file.read_bytes() for file in project.ratchet.parent.iterdir()} == before


def test_accepts_at_the_same_time_are_all_recorded(project):
    run = project.run()
    processes = []
    for name in ("eu", "us", "uk"):
        project.store(Run(replace(run.manifest, id=name, environment=name), run.observations))
        command = [sys.executable, "-m", "refusalgate", "accept", name]
        processes.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert all(project.baseline(name).prompts["a0"].transcript for name in ("eu", "us", "uk"))


def test_version_1_of_both_files_still_opens(project):
    shutil.copytree(Path(__file__).with_name("version_1"), project.ratchet.parent)
    baseline = project.baseline("staging")
    assert (baseline.edited_by_hand, baseline.rescored) == (False, True)
    assert baseline.limits.ceilings == {"under_refusal": 0.5}
    assert baseline.prompts["a0"].all_replies == ("answered",) * 3
    assert baseline.prompts["a1"].quarantine.reason == "Flaky"
    assert [change.reason for change in baseline.history] == [None, "Agreed"]
