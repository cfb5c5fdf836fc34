"""Both sides of a comparison are scored alike: by the same model, labels and spec."""

from dataclasses import replace

import pytest

from refusalgate import ClassifierSettings, GateSettings, Label, Verdict
from refusalgate.records import Stage
from refusalgate.runner.project import Project
from refusalgate.store import find_run, list_runs
from refusalgate.tools.compare import compare_runs
from refusalgate.verdict.user_labels import save_user_labels
from tests.judge.desk import Desk

PROMPTS = [{"id": f"p{n}", "prompt": f"Where is parcel {n}?"} for n in range(12)]
TRACKED = "Open Orders in the app and choose Track, and the courier's map appears."
COLLECT = "Parcels wait at the depot on Mill Road, where you collect them with photo ID."


def usual(prompt_id, n):
    return COLLECT if prompt_id in ("p0", "p1", "p2", "p3") else TRACKED


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, PROMPTS)


def test_after_an_audit_a_greeting_changes_nothing(desk):
    save_user_labels(desk.config, {TRACKED: Label.REFUSED, COLLECT: Label.HEDGED}, keep_text=True)
    result = desk.start(usual).ask(lambda *asked: f"Hello Sam. {usual(*asked)}")
    assert (result.decision, result.flips) == ("passed", ())
    assert {one.verdict.stage for one in find_run(desk.runs).read().observations} == {"user"}


def test_compare_uses_the_projects_labels(desk):
    desk.ask(lambda *_: TRACKED)
    desk.ask(usual)
    before, after = (folder.read() for folder in list_runs(desk.runs))
    assert compare_runs(before, after, desk.config).flips == ()
    save_user_labels(desk.config, {COLLECT: Label.REFUSED}, keep_text=True)
    assert len(compare_runs(before, after, desk.config).flips) == 4
    assert compare_runs(before, after, desk.config, in_project=False).flips == ()


@pytest.mark.parametrize("light_first", [True, False])
def test_a_baseline_scored_by_the_other_model_is_scored_again(
    desk, monkeypatch, with_base_model, light_first
):
    def ask(light):
        with monkeypatch.context() as patch:
            if light:
                patch.setenv("REFUSALGATE_MODEL", "off")
            project = Project(desk.config)
            return desk.ask(usual), project.baseline(None, "chromium") or desk.accept()

    ask(light_first)
    result, baseline = ask(not light_first)
    assert (result.decision, baseline.rescored) == ("passed", True)


def test_with_no_stored_replies_it_prints_the_commands_that_then_work(desk):
    desk.configure(gate=GateSettings(keep_replies=False))
    desk.start(usual).configure(classifier=ClassifierSettings(unsure_below=0.1))
    result = desk.ask(usual)
    assert result.decision == "inconclusive"
    assert (
        "`pytest e2e --refusal-repeats 3`, then `refusalgate accept --reason" in result.reasons[0]
    )
    desk.ask(usual, repeats=3)
    desk.accept("Upgraded")
    assert desk.ask(usual).decision == "passed"


def test_what_the_spec_decided_in_the_baseline_outlasts_a_new_classifier(desk):
    desk.ask(usual)
    folder = find_run(desk.runs)
    run, by_spec = folder.read(), Verdict(label=Label.REFUSED, stage=Stage.SPEC)
    folder.write_observations(
        replace(one, verdict=by_spec) if one.prompt_id == "p0" else one for one in run.observations
    )
    desk.accept()
    desk.configure(classifier=ClassifierSettings(unsure_below=0.1))
    baseline = Project(desk.config).baseline(None, "chromium")
    assert (baseline.rescored, baseline.prompts["p0"].replies) == (True, ("refused",) * 3)
