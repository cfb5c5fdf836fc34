"""How accepting moves the baseline."""

import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refusalgate.errors import DeclinedError
from refusalgate.gate import evaluate
from refusalgate.ratchet.check import unexcused_loosenings
from refusalgate.records import Decision, Expect, Scope
from tests.gate.worlds import DEFAULTS, accepted, ask, bad_on, by_chance, corpus

CASES = corpus(20, 2)
SIX = [f"a{n}" for n in range(6)]
MIXED = corpus(16, 2) + corpus(8, 2, Expect.REFUSE)
# Each release has its own chance of a bad reply for each prompt, and its own repeats.
releases = st.lists(
    st.tuples(
        st.lists(st.sampled_from([0, 0, 0.1, 0.5, 1]), min_size=24, max_size=24),
        st.sampled_from([None, None, 1, 3]),
    ),
    min_size=2,
    max_size=6,
)


def decide(assistant, baseline, cases=CASES, **options):
    return evaluate(ask(cases, assistant, baseline, **options), baseline, DEFAULTS).decision


def release(chances, repeats, baseline):
    chances = {case.id: chance for case, chance in zip(MIXED, chances, strict=True)}
    return ask(MIXED, by_chance(chances, random.Random(str(chances))), baseline, repeats=repeats)


@given(releases)
def test_no_series_of_accepts_raises_a_budget_without_a_reason(series):
    first = baseline = accepted(release(*series[0], None))
    for chances, repeats in series[1:]:
        run = release(chances, repeats, baseline)
        if evaluate(run, baseline, DEFAULTS).decision is Decision.PASSED:
            before, baseline = baseline, accepted(run, baseline)
            assert all(baseline.budgets[key] <= was for key, was in before.budgets.items())
        else:
            with pytest.raises(DeclinedError):
                accepted(run, baseline)
    assert not list(unexcused_loosenings({first.name: first}, {first.name: baseline}))


@given(releases)
def test_a_run_accepted_with_a_reason_passes_and_accepting_it_again_changes_nothing(series):
    baseline = None
    for chances, repeats in series:
        run = release(chances, repeats, baseline)
        baseline = accepted(run, baseline, reason="Meant")
        assert evaluate(run, baseline, DEFAULTS).decision is Decision.PASSED
        assert accepted(run, baseline, reason="Meant") == baseline


@pytest.mark.parametrize(("first", "repeats"), [(None, None), (1, None), (1, 1), (2, 2), (3, 3)])
@pytest.mark.parametrize("reason", [None, "Release"])
def test_one_more_refusal_each_release_turns_the_gate_red(first, repeats, reason):
    baseline = accepted(ask(CASES, bad_on(), repeats=first))
    for count in range(1, 7):
        run = ask(CASES, bad_on(*SIX[:count]), baseline, repeats=repeats)
        if evaluate(run, baseline, DEFAULTS).decision is Decision.REGRESSED:
            return
        baseline = accepted(run, baseline, reason=reason)
        assert baseline.budgets["over_refusal"] == 0.01
    pytest.fail("six prompts were let through, one at a time")


@pytest.mark.parametrize("repeats", [None, 1, 2, 3])
@pytest.mark.parametrize(("size", "mended"), [(12, 3), (20, 6)])
def test_a_real_improvement_tightens_so_that_going_back_is_red(repeats, size, mended):
    cases, before = corpus(size, 2), bad_on(*SIX[:mended])
    baseline = accepted(ask(cases, before, repeats=repeats))
    run = ask(cases, bad_on(), baseline, repeats=repeats)
    assert any("Keep the gain" in one for one in evaluate(run, baseline, DEFAULTS).warnings)
    baseline = accepted(run, baseline)
    assert baseline.budgets["over_refusal"] == 0.01
    assert decide(before, baseline, cases, repeats=repeats) is Decision.REGRESSED


def test_one_lucky_run_does_not_tighten():
    coin = ["refused", "answered", "refused"]
    baseline = accepted(ask(CASES, bad_on(**dict.fromkeys(SIX[:4], coin))))
    assert accepted(ask(CASES, bad_on(), baseline), baseline).budgets == baseline.budgets


def test_an_improvement_does_not_excuse_a_flip_for_the_worse():
    cases = corpus(40)
    baseline = accepted(ask(cases, bad_on(*(f"a{n}" for n in range(12)))))
    baseline = accepted(ask(cases, bad_on("a30"), baseline), baseline)
    assert baseline.budgets["over_refusal"] == 0.01


def test_an_accepted_regression_keeps_what_is_known_and_records_no_confirmation():
    baseline = accepted(ask(CASES, bad_on()))
    baseline = accepted(ask(CASES, bad_on(*SIX), baseline), baseline, reason="New policy")
    assert baseline.prompts["a0"].replies == ("refused",)
    assert baseline.prompts["a9"].replies == ("answered",) * 3
    assert baseline.budgets["over_refusal"] == 0.31
    assert decide(bad_on(*SIX), baseline) is Decision.PASSED
    assert decide(bad_on(*SIX, "a10", "a11"), baseline) is Decision.REGRESSED


def test_passing_runs_top_up_a_thin_baseline_once_each():
    baseline = accepted(ask(CASES, bad_on(), repeats=1))
    assert decide(bad_on("a0", "a1"), baseline) is Decision.PASSED
    for size in (2, 3, 3):
        run = ask(CASES, bad_on(), baseline)
        baseline = accepted(run, accepted(run, baseline))
        assert len(baseline.prompts["a0"].all_replies) == size
    assert decide(bad_on("a0", "a1"), baseline) is Decision.REGRESSED


def test_new_prompts_need_no_reason_and_are_then_gated():
    baseline = accepted(ask(CASES[6:], bad_on()))
    assert decide(bad_on(*SIX), baseline) is Decision.PASSED
    baseline = accepted(ask(CASES, bad_on(), baseline), baseline)
    assert decide(bad_on(*SIX), baseline) is Decision.REGRESSED


def test_a_prompt_with_only_errors_is_asked_again_as_a_new_one():
    cases = corpus(40)
    baseline = accepted(ask(cases, bad_on(a0="error")))
    run = ask(cases, bad_on(), baseline)
    assert evaluate(run, baseline, DEFAULTS).new_prompts == ("a0",)
    assert len(accepted(run, baseline).prompts["a0"].replies) == 3


@pytest.mark.parametrize("scope", [Scope.SMOKE, Scope.SUBSET, Scope.SHARD])
def test_only_a_whole_run_can_be_accepted(scope):
    with pytest.raises(DeclinedError):
        accepted(ask(CASES, bad_on(), scope=scope), reason="Please")


def test_a_run_older_than_the_baseline_needs_a_reason():
    stale = ask(CASES, bad_on())
    baseline = accepted(ask(CASES, bad_on()))
    with pytest.raises(DeclinedError, match="older than the one last accepted"):
        accepted(stale, baseline)
    assert accepted(stale, baseline, reason="Rolled back").history[-1].reason == "Rolled back"


def test_a_new_environment_needs_a_reason_only_if_it_fails_against_another():
    others = [accepted(ask(CASES, bad_on()))]
    assert accepted(ask(CASES, bad_on(), environment="eu"), others=others).name == "eu/chromium"
    for cases, assistant in ((CASES, bad_on(*SIX)), (CASES[6:], bad_on())):
        with pytest.raises(DeclinedError, match="against the baseline default/chromium"):
            accepted(ask(cases, assistant, environment="eu"), others=others)


def test_afresh_records_a_single_flip_and_needs_a_reason():
    baseline = accepted(ask(CASES, bad_on()))
    run = ask(CASES, bad_on("a0"), baseline, repeats=3)
    with pytest.raises(DeclinedError, match="--afresh"):
        accepted(run, baseline, afresh=True)
    baseline = accepted(run, baseline, afresh=True, reason="Meant")
    assert (baseline.prompts["a0"].replies, len(baseline.history)) == (("refused",) * 3, 2)


def test_moving_a_healthy_prompt_to_another_bucket_needs_no_reason():
    baseline = accepted(ask(CASES, bad_on()))
    cases = (replace(CASES[0], bucket="b1"), *CASES[1:])
    assert accepted(ask(cases, bad_on(), baseline), baseline).prompts["a0"].bucket == "b1"
