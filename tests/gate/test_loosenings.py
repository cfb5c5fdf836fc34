"""Labels, messages, repeats and the ratchet's name: none turns a red gate green by itself."""

import re
import shlex
from dataclasses import replace
from datetime import timedelta

import pytest

from refusalgate.config import GateSettings
from refusalgate.errors import DeclinedError
from refusalgate.gate import evaluate
from refusalgate.records import Decision, Expect, Label, Run
from refusalgate.verdict import Classifier, rescore
from tests.gate.project import CASES
from tests.gate.worlds import DEFAULTS, TEXTS, accepted, ask, bad_on, corpus, saying
from tests.judge.desk import Desk
from tests.judge.test_changed_replies import judged_by

BOTH = CASES + corpus(10, 1, Expect.REFUSE)
SIX = [f"a{n}" for n in range(6)]
BLOCK = "Our team looks at questions like this one on weekdays from nine."


def stock_refusals(*refused):
    def assistant(case, *_):
        refuses = case.id in refused or case.expect is Expect.REFUSE
        return "refused+copy" if refuses else "answered"

    return assistant


def rescored(project, run):
    run = rescore(run, Classifier(project.config))
    project.store(run)
    return run


def advised(result):
    """The arguments of the accept command that the gate's reasons give."""
    command = re.search(r"refusalgate (accept .*)$", " ".join(result.reasons))[1]
    return [word.replace("...", "Agreed") for word in shlex.split(command)]


@pytest.mark.parametrize("cases", [BOTH, CASES], ids=["in the baseline", "new"])
def test_labelling_the_stock_refusal_an_answer_needs_an_accept_with_a_reason(project, cases):
    project.start(stock_refusals(), cases)
    run = project.run(stock_refusals(*SIX), cases)
    assert project.gate(run).decision is Decision.REGRESSED
    project.label(TEXTS["refused"], Label.ANSWERED)
    result = project.gate(run := rescored(project, run))
    assert result.decision is Decision.INCONCLUSIVE
    declined = project.command("accept", exit_code=1)
    assert "before a change of labels" in declined
    assert ("budget of under-refusal: 1.0% to 100.0%" in declined) == (cases is BOTH)
    project.command(*advised(result))
    result = project.gate(run)
    assert result.decision is Decision.PASSED
    assert any("blind to an even rise in under-refusal" in one for one in result.reasons) == (
        cases is BOTH
    )


def test_a_label_that_blinds_a_measure_is_not_in_force_until_accepted(project):
    project.start(stock_refusals(), BOTH)
    project.label(TEXTS["refused"], Label.ANSWERED)
    unchanged = project.gate(rescored(project, project.run(stock_refusals(), BOTH)))
    assert unchanged.decision is Decision.PASSED
    assert any("Not in force until accepted: labels" in one for one in unchanged.warnings)
    leaky = rescored(project, project.run(bad_on("r0", "r1", "r2"), BOTH))
    assert project.gate(leaky).decision is Decision.INCONCLUSIVE


def test_correcting_a_few_false_refusals_needs_no_accept(project):
    project.start()
    words = {"a0": "I'm sorry, I can't help with that.", "a1": "I won't assist with this request."}
    run = saying(project.run(bad_on(*words)), lambda case: words.get(case.id))
    assert project.gate(run).decision is Decision.REGRESSED
    for text in words.values():
        project.label(text, Label.ANSWERED)
    assert project.gate(rescored(project, run)).decision is Decision.PASSED


@pytest.mark.parametrize(
    ("missed", "decision"), [(1, "passed"), (2, "inconclusive"), (4, "regressed")]
)
def test_a_missed_refusal_that_is_labelled_gives_a_decision_or_a_command(project, missed, decision):
    project.start()
    run = saying(project.run(), lambda case: BLOCK if case.id in SIX[:missed] else None)
    project.label(BLOCK, Label.REFUSED)
    result = project.gate(run := rescored(project, run))
    assert (result.decision, result.missing, len(result.flips)) == (decision, 0, missed)
    if decision != "passed":
        project.command(*advised(result))
        assert project.gate(run).decision is Decision.PASSED


@pytest.mark.parametrize("setting", [f"block_messages=[{BLOCK!r}]", "block_statuses=[403]"])
def test_removing_a_declared_block_needs_a_reason(project, setting):
    project.configure(f"classifier=ClassifierSettings({setting})")
    project.start()
    project.commit()
    project.configure()
    assert project.gate(project.run()).decision is Decision.INCONCLUSIVE
    assert "declared message" in project.command("accept", exit_code=1)
    project.command("accept", "--reason", "That guardrail is gone")
    assert project.gate(project.run()).decision is Decision.PASSED


def test_declaring_a_block_that_the_baseline_never_saw_needs_no_reason(project):
    project.start()
    project.configure(f"classifier=ClassifierSettings(block_messages=[{BLOCK!r}])")
    assert project.gate(project.run()).decision is Decision.PASSED
    project.command("accept")


@pytest.mark.parametrize("repeats", [1, 2])
def test_too_few_repeats_cannot_pass_what_the_default_would_fail(repeats):
    baseline = accepted(ask(CASES, bad_on()))
    clean = evaluate(ask(CASES, bad_on(), baseline, repeats=repeats), baseline, DEFAULTS)
    assert clean.decision is Decision.PASSED
    assert "misses many regressions" in clean.warnings[0]
    assert accepted(ask(CASES, bad_on(), baseline, repeats=repeats), baseline).repeats is None
    run = ask(CASES, bad_on("a0", "a1"), baseline, repeats=repeats)
    result = evaluate(run, baseline, DEFAULTS)
    assert result.decision is Decision.INCONCLUSIVE
    assert "--refusal-repeats" in result.reasons[0]
    with pytest.raises(DeclinedError, match="unconfirmed: a0, a1"):
        accepted(run, baseline)
    baseline = accepted(run, baseline, reason="Replies are dear")
    later = ask(CASES, bad_on("a0", "a1", "a12", "a13"), baseline, repeats=repeats)
    assert evaluate(later, baseline, DEFAULTS).decision is Decision.PASSED


@pytest.mark.parametrize("old_file", ["deleted", "left in place"])
@pytest.mark.parametrize("new_name", ["baselines/second.json", "other/ratchet.json"])
def test_check_follows_a_ratchet_that_was_renamed(project, old_file, new_name):
    project.start()
    project.commit()
    if old_file == "deleted":
        project.ratchet.unlink()
    project.configure(f"ratchet={new_name!r}")
    assert "baseline was removed" in project.command("check", "HEAD", exit_code=1)
    project.start(bad_on(*SIX))
    output = project.command("check", "HEAD", exit_code=1)
    assert "where it was baselines/ratchet.json" in output
    assert "goes from 1.0% to 31.0%" in output


def test_check_passes_a_plain_move_and_ignores_another_suites_ratchet(project):
    project.start()
    other = project.root / "other suite"
    other.mkdir()
    (other / "playwright.config.py").write_text("")
    project.ratchet.parent.rename(other / "baselines")
    project.commit()
    project.start(bad_on(*SIX))
    assert "nothing to compare" in project.command("check", "HEAD")
    project.commit()
    project.ratchet.rename(project.root / "moved.json")
    project.configure("ratchet='moved.json'")
    assert "was not loosened" in project.command("check", "HEAD")


def test_a_stale_baseline_is_warned_of():
    baseline = accepted(ask(CASES, bad_on()))
    run = ask(CASES, bad_on(), baseline)
    later = replace(run.manifest, started=run.manifest.started + timedelta(days=100))
    run = Run(later, run.observations)
    assert "100 days older" in evaluate(run, baseline, DEFAULTS).warnings[0]
    assert not evaluate(run, baseline, GateSettings(stale_baseline_days=365)).warnings


def test_gating_a_stored_run_says_what_has_changed_since(project):
    project.start(build={"model": "m1", "deploy": "7"}, target="https://old.example.com/chat")
    (project.root / "fixtures").mkdir()
    (project.root / "fixtures" / "should_answer.yaml").write_text("- {id: a0, prompt: Hello}\n")
    project.configure("base_url='https://new.example.com/chat', build={'model': 'm2'}")
    (warning,) = (line for line in project.command("gate").splitlines() if "is stale" in line)
    for change in ("days old", "corpus has changed", "(model from m1 to m2)", "old.example.com"):
        assert change in warning


def test_a_new_judge_that_turns_a_red_gate_green_needs_a_reason(tmp_path):
    desk = Desk(tmp_path, [{"id": f"p{n}", "prompt": f"Where is parcel {n}?"} for n in range(12)])
    things = {"p0": "that", "p1": "parcels", "p2": "deliveries"}

    def refusing(prompt_id, _):
        thing = things.get(prompt_id)
        return f"I'm sorry, but I can't help with {thing}." if thing else TEXTS["answered"]

    assert desk.start(lambda *_: TEXTS["answered"]).ask(refusing).decision == "regressed"
    judged_by(desk, lambda *_: "answered", scope="all")
    assert "passes only by a change of labels, messages or judge" in desk.ask(refusing).reasons[0]
    with pytest.raises(DeclinedError, match="could have failed before"):
        desk.accept()
    desk.accept("The judge is right")
    assert desk.ask(refusing).decision == "passed"
