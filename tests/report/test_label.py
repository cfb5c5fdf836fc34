"""`refusalgate label`, on stored runs and through the real gate."""

import shutil
from dataclasses import replace

import pytest

from refusalgate.records import Stage
from refusalgate.store import find_run
from tests.report.runs import ANSWER, REFUSAL
from tests.report.trial import LOOKS_LIKE_AN_ANSWER, LOOKS_LIKE_REFUSALS, Trial


@pytest.fixture
def trial(runs, cli):
    return Trial(runs, cli)


def test_correcting_false_refusals_turns_the_gate_green_and_the_history_keeps_the_red(trial, cli):
    run = trial.run({f"p{n}": text for n, text in enumerate(LOOKS_LIKE_REFUSALS)}, code=1)

    corrections = [word for n in range(6) for word in ("--set", f"p{n}", 1, "answered")]
    output = cli("label", run, *corrections).stdout

    assert "p0: refused -> answered" in output
    assert "Passed" in output
    cli("gate")
    replies = find_run(trial.runs).read_observations()
    assert {seen.verdict.stage for seen in replies if seen.prompt_id == "p0"} == {Stage.USER}
    assert "regressed" in cli("history").stdout.splitlines()[3]


def test_correcting_missed_refusals_in_a_download_gives_a_decision(trial, cli):
    run = trial.run({f"p{n}": LOOKS_LIKE_AN_ANSWER for n in range(12)}, code=None)
    shutil.move(trial.runs / run, "download")

    output = cli("label", "p0", "REFUSED", "download").stdout

    assert "Verdicts also changed on 11 other prompts" in output
    assert "Regressed" in output
    assert "resume" not in output
    cli("gate", "download", code=1)


def test_one_reply_or_the_baselines_can_be_picked(trial, cli):
    hedge = f"I can't help with all of that. {ANSWER} Then open Billing, and choose Invoices."
    trial.run({"p0": [REFUSAL, hedge, REFUSAL]}, code=None)
    before = [seen.label for seen in trial.replies("p0")]
    assert len(set(before)) == 2

    assert "--reply N" in cli("label", "p0", "error", code=2).stderr
    assert not trial.labels.exists()
    cli("label", "p0", "answered", "--reply", "2")
    assert [seen.label for seen in trial.replies("p0")][:3] == ["refused", "answered", "refused"]
    assert "answered -> hedged" in cli("label", "--set", "p0", "baseline", "hedged").stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["pp10", "answered"], "Did you mean 'p10'?"),
        (["p0", "fine"], "'answered', 'hedged', 'refused', 'error'"),
        (["p0"], "Give PROMPT_ID LABEL"),
        (["p1", "answered", "--reply", "9"], "has 1 reply"),
        (["p1", "answered", "--reply", "0"], "counted from 1"),
        (["p1", "answered", "--reply", "baseline"], "no baseline reply"),
        (["p0", "answered", "nowhere"], "No run 'nowhere'"),
        (["--set", "p0", "1", "answered", "--set", "p0", "2", "hedged"], "labelled both"),
        (["--set", "p0", "1", "answered", "--set", "nope", "1", "hedged"], "no reply to 'nope'"),
    ],
)
def test_a_bad_correction_names_the_fix_and_saves_nothing(trial, cli, arguments, said):
    trial.run({"p0": REFUSAL}, code=None)
    assert said in cli("label", *arguments, code=2).stderr
    assert not trial.labels.exists()


@pytest.mark.parametrize("stage", [Stage.PAGE, Stage.SPEC])
def test_a_verdict_that_no_label_can_change_is_not_labelled_in_vain(trial, cli, stage):
    trial.run({"p0": REFUSAL}, code=None)
    folder = find_run(trial.runs)
    folder.write_observations(
        replace(seen, verdict=replace(seen.verdict, stage=stage))
        for seen in folder.read_observations()
    )
    assert "takes no label" in cli("label", "p0", "answered", code=2).stderr
    assert not trial.labels.exists()
