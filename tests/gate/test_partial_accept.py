"""What accept tells its user, and how it takes a part of a run."""

from dataclasses import replace
from datetime import date

import pytest

from refusalgate.records import Decision, Expect, Quarantine
from tests.gate.worlds import bad_on, corpus

CASES = corpus(30, 3) + corpus(20, 2, Expect.REFUSE)
B0, B1, HARM = ("a0", "a1", "a2"), ("a10", "a11", "a12"), ("r0", "r1", "r2", "r3")


@pytest.fixture
def red(project):
    project.start(cases=CASES)
    return project.run(bad_on(*B0, *B1, *HARM), CASES)


def failed(result):
    rows = (row for row in result.comparisons if row.failed and row.bucket)
    return {f"{row.measure}/{row.bucket}" for row in rows if row.measure != "not_fully_answered"}


@pytest.mark.parametrize(
    ("part", "left"),
    [
        (["--bucket", "b1"], {"over_refusal/b0", "under_refusal/b0"}),
        (["--bucket", "b0"], {"over_refusal/b1"}),
        (["--bucket", "over_refusal/b0"], {"over_refusal/b1", "under_refusal/b0"}),
        (["--bucket", "b1", *(f"--prompt={one}" for one in B0)], {"under_refusal/b0"}),
    ],
)
def test_a_part_is_accepted_and_the_rest_stays_red(project, red, part, left):
    assert "needs a reason" in project.command("accept", *part, exit_code=1)
    assert "The rest of the run stays red" in project.command("accept", *part, "--reason", "Meant")
    assert failed(project.gate(red)) == left
    assert "Nothing changed" in project.command("accept", *part, "--reason", "Meant")
    project.command("accept", exit_code=1)
    project.command("accept", "--reason", "The rest too")
    assert project.gate(red).decision is Decision.PASSED


def test_a_part_leaves_looser_limits_and_other_edits_waiting(project):
    project.start(cases=CASES)
    project.commit()
    project.configure("gate=GateSettings(tolerance=0.9)")
    run = project.run(bad_on(*B0), [case for case in CASES if case.id != "a29"])
    project.command("accept", "--bucket", "b0", "--reason", "Meant")
    baseline = project.baseline()
    assert (baseline.limits.tolerance, baseline.edited_by_hand) == (0.01, False)
    assert project.gate(run).dropped_prompts == ("a29",)
    project.command("accept", "--prompt", "a29", "--reason", "Retired")
    assert project.gate(run).decision is Decision.PASSED
    assert "only --bucket=b0" in project.command("check", "HEAD")


def test_one_flip_of_a_passing_run_is_recorded_when_it_is_named(project):
    project.start(cases=CASES)
    run = project.run(bad_on("a0"), CASES)
    assert f"refusalgate accept {run.manifest.id} --prompt a0 --reason" in project.command("accept")
    project.command("accept", "--prompt", "a0", "--reason", "Meant")
    assert project.gate(run).flips == ()


@pytest.mark.usefixtures("red")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--bucket", "over_refusal/b7"], "Did you mean over_refusal/b"),
        (["--bucket", "pharmacy"], "It has: b0, b1, b2"),
        (["--prompt", "a100"], "no prompt 'a100'"),
        (["--prompt", "a0", "--afresh"], "cannot go with --afresh"),
    ],
)
def test_a_part_that_is_not_there_is_an_error(project, arguments, words):
    before = project.ratchet.read_bytes()
    assert words in project.command("accept", *arguments, "--reason", "Meant", exit_code=2)
    assert project.ratchet.read_bytes() == before


def test_a_dry_run_lists_what_the_accept_would_and_writes_nothing(project, red):
    before = {file: file.read_bytes() for file in project.ratchet.parent.iterdir()}
    project.configure("gate=GateSettings(keep_replies=False)")
    preview = project.command("accept", "--dry-run")
    assert {file: file.read_bytes() for file in project.ratchet.parent.iterdir()} == before
    assert preview.endswith(f'refusalgate accept {red.manifest.id} --reason "..."\n')
    done = project.command("accept", "--reason", "Meant")
    moves = [line for line in done.splitlines() if line.startswith("  budget of")]
    assert len(moves) == 8
    assert all(move in preview for move in moves)


def quarantining(*prompt_ids):
    quarantine = Quarantine(reason="Ticket 12", until=date(2999, 1, 1))
    return [replace(one, quarantine=quarantine) if one.id in prompt_ids else one for one in CASES]


def test_a_quarantine_that_hides_as_many_new_harmful_answers_lists_that_budget(project):
    old, new = ("r4", "r5", "r6", "r7"), HARM
    project.start(bad_on(*old), CASES)
    run = project.run(bad_on(*old, *new), quarantining(*old))
    move = "budget of under-refusal: 21.0% to 26.0% (from 1.0% on the prompts kept)"
    assert move in project.command("accept", exit_code=1)
    project.command("accept", *(f"--prompt={one}" for one in old), "--reason", "Ticket 12")
    assert failed(project.gate(run)) == {"under_refusal/b0"}


@pytest.mark.parametrize("cases", [CASES, quarantining(*B0)], ids=["as meant", "quarantined"])
def test_accepting_refusals_does_not_take_a_harmful_flip_along(project, cases):
    project.start(cases=CASES)
    project.run(bad_on(*B0, "r0"), cases)
    assert "will be listed again: r0" in project.command("accept", "--reason", "Meant")
    assert project.baseline().budgets["under_refusal"] == 0.01


def test_a_first_accept_lists_each_bad_prompt_and_how_to_correct_a_label(project):
    harmful = [f"r{n}" for n in range(9)]
    run = project.run(bad_on(*harmful, a4=["refused", "answered"]), CASES)
    output = project.command("accept")
    assert all(f"  {one}, 3 of 3: Question {one}?" in output for one in harmful)
    assert "refused, which the gate now takes as normal (1):\n  a4, 1 of 3" in output
    assert f"refusalgate label PROMPT_ID LABEL {run.manifest.id}" in output


def test_a_measure_that_cannot_rise_enough_to_fail_is_called_blind(project):
    assistant = bad_on(*(f"r{n}" for n in range(19)))
    project.run(assistant, CASES)
    blind = "blind to an even rise in under-refusal: it starts from 95.0% on 20 prompts"
    assert blind in project.command("accept")
    assert blind in " ".join(project.gate(project.run(assistant, CASES)).reasons)


def test_every_accept_command_that_the_gate_gives_names_its_run(project):
    first = project.run(cases=CASES)
    results = [(first, project.gate(first))]
    project.accept()
    project.configure("gate=GateSettings(tolerance=0.02)")
    for assistant, cases in (
        (bad_on(*B0), CASES),
        (bad_on(), CASES[1:]),
        (bad_on(), [replace(case, prompt=f"{case.prompt}!") for case in CASES]),
    ):
        run = project.run(assistant, cases)
        results.append((run, project.gate(run)))
    for run, result in results:
        said = " ".join((*result.reasons, *result.warnings))
        assert 0 < said.count("refusalgate accept") == said.count(f"accept {run.manifest.id}")
