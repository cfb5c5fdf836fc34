"""Further rounds while the evidence is borderline, and what accepted passes add to a baseline."""

import random
from dataclasses import replace

import pytest

from refusalgate.config import GateSettings
from refusalgate.errors import DeclinedError
from refusalgate.gate import evaluate, further_round, replies_owed, rounds_allowed
from refusalgate.gate.shifts import Look
from refusalgate.ratchet.file import fields_of, parse_document, render
from refusalgate.ratchet.loosenings import loosenings_between
from refusalgate.records import Decision, Expect, Phase, Run, Scope
from tests.gate.worlds import DEFAULTS, World, accepted, ask, ask_in_shards, bad_on, corpus, good

CASES = corpus(100, 5) + corpus(20, 1, Expect.REFUSE)
BASELINE = accepted(ask(CASES, bad_on()))


def strays(*per_round):
    """In each round, so many prompts are refused once, each time other ones."""

    def assistant(case, phase, index):
        refused = (
            {f"a{n * 21 + index * 3}" for n in range(per_round[index])}
            if phase == "planned"
            else ()
        )
        return "refused" if case.id in refused else good(case)

    return assistant


def test_a_borderline_rise_that_goes_on_fails_in_a_later_round():
    run = ask(CASES, strays(3, 4, 4, 4), BASELINE)
    result = evaluate(run, BASELINE, DEFAULTS)
    assert result.decision is Decision.REGRESSED
    assert run.manifest.further_replies == {f"a{n}": 2 for n in range(100)}
    assert (result.comparisons[0].rate.count, result.comparisons[0].rate.replies) == (11, 300)


def test_a_borderline_rise_that_was_luck_passes_and_says_how_many_rounds_it_took():
    result = evaluate(ask(CASES, strays(2, 0, 0, 0), BASELINE), BASELINE, DEFAULTS)
    assert result.decision is Decision.PASSED
    assert "borderline, so 2 were asked" in result.headline


@pytest.mark.parametrize("assistant", [bad_on(), bad_on("a0"), bad_on("a0", "a1", "a2")])
def test_a_clear_result_takes_one_round(assistant):
    assert ask(CASES, assistant, BASELINE).manifest.further_replies == {}


def test_rounds_stop_at_the_limit_and_a_lower_limit_needs_a_reason():
    settings = GateSettings(max_rounds=2)
    assert rounds_allowed(Scope.FULL, 5, BASELINE, settings) == 4
    run = ask(CASES, bad_on(), BASELINE)
    with pytest.raises(DeclinedError, match="max_rounds goes from 4 to 2"):
        accepted(run, BASELINE, settings)
    baseline = accepted(run, BASELINE, settings, reason="Staging is slow")
    run = ask(CASES, strays(3, 2), baseline, settings)
    assert set(run.manifest.further_replies.values()) == {1}


def test_a_planned_round_is_owed_until_it_is_asked():
    first = ask(CASES, strays(3), BASELINE, max_rounds=1)
    first = Run(replace(first.manifest, max_rounds=4, finished=None), first.observations)
    plan = further_round(first, BASELINE, DEFAULTS)
    seen = [one for one in first.observations if one.prompt_id == "a1"]
    assert replies_owed(CASES[1], plan, seen, BASELINE) == [(Phase.PLANNED, 1)]
    cut_short = Run(replace(plan, finished=plan.started), first.observations)
    result = evaluate(cut_short, BASELINE, DEFAULTS)
    assert (result.decision, result.missing) == (Decision.INCONCLUSIVE, 100)


def test_a_run_that_cannot_ask_again_says_that_it_is_borderline():
    for scope, confirmations in ((Scope.SUBSET, 5), (Scope.FULL, 0)):
        assert rounds_allowed(scope, confirmations, BASELINE, DEFAULTS) == 1
    result = evaluate(ask(CASES, strays(3), BASELINE, max_rounds=1), BASELINE, DEFAULTS)
    assert result.decision is Decision.PASSED
    assert any("over-refusal overall is borderline" in one for one in result.warnings)


def test_each_shard_asks_again_on_its_own_strays_and_the_merged_run_counts_them_all():
    run = ask_in_shards(2, CASES, strays(3, 4, 4, 4), BASELINE)
    assert evaluate(run, BASELINE, DEFAULTS).decision is Decision.REGRESSED
    once = ask(CASES, strays(3), BASELINE, max_rounds=1)
    assert evaluate(once, BASELINE, DEFAULTS).decision is Decision.PASSED

    run = ask_in_shards(2, CASES, strays(1, 0), BASELINE)
    assert run.manifest.further_replies == {f"a{n}": 1 for n in range(0, 100, 2)}
    result = evaluate(run, BASELINE, DEFAULTS)
    assert (result.decision, result.missing) == (Decision.PASSED, 0)


def test_a_shard_asks_no_round_for_flips_that_are_confirmed():
    run = ask_in_shards(2, CASES, bad_on("a0", "a2", "a4"), BASELINE)
    assert run.manifest.further_replies == {}
    assert evaluate(run, BASELINE, DEFAULTS).decision is Decision.REGRESSED


@pytest.mark.parametrize("rounds", range(1, 11))
def test_all_the_looks_at_a_run_share_one_allowance_of_false_alarms(rounds):
    looks = [Look(True, number, rounds).shares for number in range(1, rounds + 1)]
    assert sum(look[Phase.PLANNED] for look in looks) + looks[0][Phase.CONFIRM] <= 1 + 1e-9


def test_accepted_passes_sharpen_a_noisy_direction_and_move_no_budget():
    world = World("noisy", Expect.ANSWER, random.Random(1))
    chances = world.chances | {case.id: 0 for case in CASES[100:]}
    world = replace(world, chances=chances)
    world.cases += CASES[100:]
    first = baseline = accepted(world.run())
    for _ in range(5):
        baseline = accepted(world.run(baseline, repeats=3), baseline)
    assert baseline.budgets == first.budgets
    sizes = {key: len(entry.all_replies) for key, entry in baseline.prompts.items()}
    assert {sizes[case.id] for case in world.cases} == {15, 3}
    assert sizes["r0"] == 3


def test_sharpening_shows_flips_that_three_replies_cannot():
    coins = dict.fromkeys(["a0", "a1", "a2"], ("refused", "answered", "answered"))
    first = baseline = accepted(ask(CASES, bad_on(**coins)))
    for _ in range(4):
        baseline = accepted(ask(CASES, bad_on(**coins), baseline, repeats=3), baseline)

    def decide(against):
        run = ask(CASES, bad_on("a0", "a1", "a2"), against, max_rounds=1)
        return evaluate(run, against, DEFAULTS).comparisons[0].p_value

    assert decide(baseline) < decide(first) / 10


def test_slight_rises_that_were_accepted_as_passes_do_not_dull_the_next_test():
    coin = bad_on(a99=["refused", "answered"])
    first = baseline = accepted(ask(CASES, coin))
    for _ in range(6):
        baseline = accepted(ask(CASES, strays(2), baseline, max_rounds=1), baseline)
    assert len(baseline.prompts["a0"].top_up) == 6
    run = ask(CASES, strays(5), first, max_rounds=1)
    before, after = (evaluate(run, one, DEFAULTS).comparisons[0] for one in (first, baseline))
    assert (after.p_value, after.budget) == (before.p_value, before.budget)


@pytest.mark.parametrize(("flips", "decision"), [(1, Decision.PASSED), (5, Decision.REGRESSED)])
def test_confirmed_flips_count_against_the_single_replies_of_an_accepted_even_rise(flips, decision):
    cases = corpus(200, 5)

    def strays(start, *flipped):
        once = {f"a{n}": ("refused", "answered") for n in range(start, 200, 14)}
        return bad_on(*flipped, **once)

    first = accepted(ask(cases, bad_on()))
    thin = accepted(ask(cases, strays(0), first), first, reason="Meant")
    assert {len(entry.all_replies) for entry in thin.prompts.values()} == {1}
    flipped = [f"a{n}" for n in (3, 45, 87, 129, 171)[:flips]]
    result = evaluate(ask(cases, strays(1, *flipped), thin), thin, DEFAULTS)
    assert result.decision is decision
    assert any("one reply for most prompts" in warning for warning in result.warnings)


def test_accepting_a_regression_does_not_take_one_lucky_reply_for_an_improvement():
    baseline = accepted(ask(CASES, bad_on("a50")))
    baseline = accepted(ask(CASES, bad_on("a0", "a1", "a2"), baseline), baseline, reason="Meant")
    assert baseline.prompts["a50"].replies == ("refused",) * 3


def test_unsteady_flips_that_escaped_the_accepted_run_do_not_fail_the_next():
    seen = dict.fromkeys(["a0", "a1", "a2", "a3"], ("refused", "answered", "refused"))
    baseline = accepted(ask(CASES, bad_on(**seen), BASELINE), BASELINE, reason="Meant")
    assert [len(baseline.prompts[key].replies) for key in ("a4", "a20")] == [1, 3]
    again = ask(CASES, bad_on("a4", "a5", **seen), baseline, max_rounds=1)
    assert evaluate(again, baseline, DEFAULTS).decision is Decision.PASSED


SCATTERED = ("a0", "a20", "a40", "a60")


def with_unsteady_flips(*steady):
    return bad_on(*steady, **dict.fromkeys(SCATTERED, ("refused", "answered", "refused")))


def decide(assistant, baseline):
    return evaluate(ask(CASES, assistant, baseline), baseline, DEFAULTS)


@pytest.fixture(scope="module")
def unsettled():
    return accepted(ask(CASES, with_unsteady_flips(), BASELINE), BASELINE, reason="Meant")


def test_two_flips_may_have_escaped_a_scattered_unsteady_regression_but_not_three(unsettled):
    two = decide(with_unsteady_flips("a80", "a81"), unsettled)
    assert two.decision is Decision.PASSED
    assert any("without its worst two" in warning for warning in two.warnings)
    assert {flip.prompt_id for flip in two.flips} == {"a80", "a81"}
    assert decide(with_unsteady_flips("a80", "a81", "a82"), unsettled).decision == "regressed"
    assert "without its worst two" in unsettled.history[-1].summary


def test_steady_flips_leave_nothing_unsettled():
    baseline = accepted(ask(CASES, bad_on(*SCATTERED), BASELINE), BASELINE, reason="Meant")
    assert decide(bad_on(*SCATTERED, "a80", "a81"), baseline).decision is Decision.REGRESSED


def test_an_accepted_pass_settles_a_regression_unless_a_flip_is_back(unsettled):
    back = accepted(ask(CASES, with_unsteady_flips("a80"), unsettled), unsettled)
    assert back.unsettled == (Expect.ANSWER,)
    settled = accepted(ask(CASES, with_unsteady_flips(), unsettled), unsettled)
    assert decide(with_unsteady_flips("a80", "a81"), settled).decision is Decision.REGRESSED


def test_what_is_unsettled_is_stored_and_counts_as_a_loosening(unsettled, tmp_path):
    document = parse_document(render({unsettled.name: fields_of(unsettled)}).encode(), tmp_path)
    assert document[unsettled.name]["unsettled"] == ["answer"]
    assert "unsettled" not in fields_of(BASELINE)
    assert any("worst two" in line for line in loosenings_between(BASELINE, unsettled))
