import json
import shutil
from dataclasses import replace

import pytest

from refusalgate.records import Run, Scope
from tests.gate.project import CASES
from tests.gate.worlds import bad_on

SIX = bad_on(*(f"a{n}" for n in range(6)))


@pytest.fixture
def committed(project):
    project.configure("gate=GateSettings(ceilings={'over_refusal': 0.5})")
    project.start()
    project.commit()
    return project


def test_check_passes_what_accept_wrote_and_shows_the_reason(committed):
    committed.command("check", "HEAD")
    committed.run(SIX)
    committed.command("accept", "--reason", "New policy")
    assert "Reason: New policy" in committed.command("check", "HEAD")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"tolerance": 0.01', '"tolerance": 0.1', "tolerance goes from 0.01 to 0.1"),
        ('{"over_refusal": 0.5}', "{}", "ceiling on over-refusal is removed"),
        ('"over_refusal": 0.01', '"over_refusal": 0.2', "budget of over-refusal goes"),
        ('"answered": 3', '"refused": 3', "more bad replies"),
        ('"answered": 3', '"answered": 1', "fewer replies"),
        ('"a0"', '"zz"', "dropped: a0"),
        ('"bucket": "b0"', '"bucket": "b0", "hedged_ok": true', "hedged_ok changed: a0"),
        ('"default/chromium"', '"old/chromium"', "the baseline was removed"),
    ],
)
def test_check_fails_a_hand_edit_even_beside_an_honest_reason(committed, old, new, words):
    if "removed" not in words:
        committed.run()
        committed.command("accept", "--reason", "Something else")
    committed.ratchet.write_text(committed.ratchet.read_text().replace(old, new, 1))
    assert words in committed.command("check", "HEAD", exit_code=1)


def test_check_fails_a_ratchet_that_was_deleted_and_started_again(committed):
    shutil.rmtree(committed.ratchet.parent)
    committed.command("check", "HEAD", exit_code=1)
    committed.start(SIX)
    assert "goes from 1.0% to 31.0%" in committed.command("check", "HEAD", exit_code=1)


def test_check_fails_a_return_to_an_older_looser_ratchet(project):
    project.start(SIX)
    older = project.ratchet.read_text()
    project.start()
    project.commit()
    project.ratchet.write_text(older)
    project.command("check", "HEAD", exit_code=1)


def test_check_tells_a_new_ratchet_from_a_ref_that_is_not_there(project):
    project.commit()
    project.start()
    assert "nothing to compare" in project.command("check", "HEAD")
    assert "git fetch" in project.command("check", "origin/main", exit_code=2)


def test_compare_gives_differences_flips_and_the_boundary(project):
    before, after = project.run(bad_on("a19")), project.run(SIX)
    found = json.loads(project.command("compare", before.manifest.id, "--json"))
    assert (found["after"], found["prompts"]) == (after.manifest.id, 20)
    assert "towards refusing" in found["boundary"]
    overall, first, second = found["differences"][:3]
    assert [row["change"] for row in (overall, first, second)] == pytest.approx([0.25, 0.6, -0.1])
    assert 0 < first["low"] < 0.6 < first["high"]
    assert (first["moved"], second["moved"]) == (1, 0)
    assert [flip["worse"] for flip in found["flips"]] == [True] * 6 + [False]
    text = project.command("compare", after.manifest.id, before.manifest.id)
    assert "towards answering" in text
    assert "refused to answered  bad in 3 of 3, then 0 of 3" in text


def test_compare_uses_the_common_prompts_and_says_what_it_left_out(project):
    before = project.run()
    project.run(SIX, only=CASES[:8], scope=Scope.SMOKE, finished=None)
    text = project.command("compare", before.manifest.id)
    assert "on 8 common prompts" in text
    assert "12 prompts that the other run lacks" in text
    assert "is inconclusive" in text
    project.run(cases=[replace(case, prompt="Other?") for case in CASES])
    assert "in common" in project.command("compare", before.manifest.id, exit_code=2)


def test_compare_never_takes_a_changed_classifier_for_a_changed_assistant(project):
    before = project.run(SIX)
    mislabelled = tuple(
        replace(seen, verdict=before.observations[-1].verdict) for seen in before.observations
    )
    manifest = replace(before.manifest, id="later", fingerprints={"classifier": "old"})
    project.store(Run(manifest, mislabelled))
    text = project.command("compare", before.manifest.id, "later")
    assert "0 prompts flipped" in text
    assert "both were scored again" in text


def test_plan_gives_prompts_repeats_time_and_standard_errors(project):
    arguments = ["plan", "--rate", "5%", "--shift", "0.05", "--seconds", "6", "--concurrency", "2"]
    plan = json.loads(project.command(*arguments, "--json"))
    errors = {size["prompts"]: round(size["standard_error"], 3) for size in plan["sizes"]}
    assert (errors[50], errors[400]) == (0.031, 0.011)
    default, three, five = plan["options"]
    assert 500 > default["prompts"] > three["prompts"] > five["prompts"]
    assert three["minutes"] == pytest.approx(three["prompts"] * 3 * 6 / 2 / 60)
    assert "live traffic" not in project.command(*arguments)
    assert "live traffic" in project.command("plan", "--shift", "1.2%")


def test_plan_takes_the_time_of_a_reply_from_the_latest_run(project):
    project.run()
    assert "2.0 s a reply" in project.command("plan")


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--rate", "5", "such as 5% or 0.05"),
        ("--rate", "nan", "such as 5% or 0.05"),
        ("--shift", "0", "at least 0.01%"),
        ("--shift", "99%", "at most 100%"),
        ("--seconds", "nan", "--seconds"),
    ],
)
def test_plan_names_a_wrong_figure(project, flag, value, words):
    assert words in project.command("plan", flag, value, exit_code=2)


def test_plan_answers_for_a_shift_within_the_tolerance(project):
    text = project.command("plan", "--shift", "1%")
    assert "tolerance" in text
    assert "live traffic" in text
