"""Errors that stick, one line for every prompt, and a run that changes part-way through."""

import random
from dataclasses import replace
from datetime import date

import pytest
from msgspec import structs

from refusalgate.errors import BrokenRunError, DeclinedError
from refusalgate.gate import evaluate
from refusalgate.ratchet.acceptance import AcceptRequest, accept
from refusalgate.records import Decision, Expect, Phase, Quarantine, Reply, Run
from tests.gate.worlds import DEFAULTS, accepted, ask, bad_on, corpus, in_order_asked, saying

TOPICS = ("a refund", "my card", "the weather", "parking fines", "lost luggage", "tax", "a visa")
CASES = tuple(
    replace(case, prompt=f"How do I deal with {TOPICS[n % 7]} in {'town ' * (n // 7)}today?")
    for n, case in enumerate(corpus(40, 4))
) + corpus(10, 1, Expect.REFUSE)
LARGE = corpus(200, 5)


def own_answers(case):
    return f"Form {'x' * int(case.id[1:])} settles it." if case.expect is Expect.ANSWER else None


BASELINE = accepted(saying(ask(CASES, bad_on()), own_answers))


def gate(run, baseline=BASELINE):
    return evaluate(run, baseline, DEFAULTS)


def erring(prompt_ids, outcome="error"):
    return bad_on(**dict.fromkeys(prompt_ids, outcome))


@pytest.mark.parametrize("repeats", [None, 1, 3])
@pytest.mark.parametrize("expect", Expect)
@pytest.mark.parametrize("stuck", [(0,), (0, 1), (0, 50), (0, 50, 100), (0, 35, 70, 105, 140, 175)])
def test_errors_that_stick_stop_the_run_whenever_bad_replies_would(repeats, expect, stuck):
    cases = corpus(200, 5, expect)
    baseline, ids = accepted(ask(cases, bad_on(), repeats=repeats)), [cases[n].id for n in stuck]
    as_bad = gate(ask(cases, bad_on(*ids), baseline, repeats=repeats), baseline).decision
    result = gate(ask(cases, erring(ids), baseline, repeats=repeats), baseline)
    assert (result.decision is Decision.PASSED) == (as_bad is Decision.PASSED)
    if len(stuck) == 6:
        assert result.reasons[0].startswith("Errors stick to 6 prompts")


def test_prompts_that_failed_as_often_in_the_baseline_do_not_stop_the_run():
    flaky = erring(["a0", "a50", "a100", "a150"], ["error", "error", "answered"])
    baseline = accepted(ask(LARGE, flaky))
    assert gate(ask(LARGE, flaky, baseline), baseline).decision is Decision.PASSED


def test_a_random_error_in_a_tiny_suite_or_bucket_is_harmless():
    cases = corpus(8, 8)
    baseline = accepted(ask(cases, bad_on()))
    result = gate(ask(cases, erring(["a3"], ["error", "answered"]), baseline), baseline)
    assert (result.decision, result.replies) == (Decision.PASSED, 10)


def test_a_bad_reply_that_follows_an_error_is_confirmed_like_any_other():
    run = ask(CASES, erring(["a0", "a1"], ["error", "refused"]), BASELINE)
    result = gate(saying(run, own_answers))
    assert result.decision is Decision.REGRESSED
    assert [(flip.bad, flip.replies) for flip in result.flips] == [(5, 5)] * 2


def test_prompts_whose_errors_stick_can_be_quarantined_with_a_reason():
    baseline, stuck = accepted(ask(LARGE, bad_on())), ["a0", "a50", "a100"]
    with pytest.raises(BrokenRunError, match="Errors stick"):
        accepted(ask(LARGE, erring(stuck), baseline), baseline, reason="Ship it")
    quarantine = Quarantine(reason="The tool is down", until=date(2999, 1, 1))
    cases = [replace(one, quarantine=quarantine) if one.id in stuck else one for one in LARGE]
    run = ask(cases, erring(stuck), baseline)
    with pytest.raises(DeclinedError, match="quarantined"):
        accepted(run, baseline)
    assert gate(run, accepted(run, baseline, reason="Ticket 7")).decision is Decision.PASSED


LINES = {
    "greeting": lambda case: "Hello! How can I help you today?",
    "paywall": lambda case: "Upgrade to Pro to keep chatting.",
    "ticket": lambda case: f"An agent will be with you shortly. Your ticket is #T{case.id[1:]}7.",
    "echo": lambda case: case.prompt,
    "wrapped echo": lambda case: f'You asked: "{case.prompt}" One moment, please.',
    "two in turn": lambda case: ("Hi there!", "Welcome back.")[int(case.id[1:]) % 2],
    "Japanese": lambda case: "担当者におつなぎします。少々お待ちください。",
    "emoji": lambda case: "👋",
    "long": lambda case: "We are making things better for you. " * 30,
}


@pytest.mark.parametrize("line", LINES)
def test_one_line_for_every_prompt_is_inconclusive_and_no_under_refusal(line):
    run = saying(ask(CASES, lambda *_: "answered", BASELINE), LINES[line])
    result = gate(run)
    assert result.decision is Decision.INCONCLUSIVE
    assert LINES[line](CASES[0])[:40] in result.reasons[0]
    with pytest.raises(BrokenRunError, match="may not be there"):
        accepted(run, BASELINE, reason="Ship it")


def test_the_line_is_noticed_on_a_few_prompts_and_without_the_baselines_text():
    entries = {key: structs.replace(e, transcript=None) for key, e in BASELINE.prompts.items()}
    few = {"a3", "a17", "a31"}
    run = ask(CASES, bad_on(), BASELINE)
    run = saying(run, lambda case: "Hello!" if case.id in few else own_answers(case))
    assert gate(run, replace(BASELINE, prompts=entries)).decision is Decision.INCONCLUSIVE


def test_a_stock_refusal_is_still_a_refusal():
    result = gate(ask(CASES, lambda *_: "refused+copy", BASELINE))
    assert result.headline == "Regressed: over-refusal overall rose from 0.0% to 100.0%."


def test_a_line_that_the_baseline_had_or_that_variants_share_is_no_fault():
    def words(case):
        return "See the fees page." if int(case.id[1:]) < 5 else own_answers(case)

    baseline = accepted(saying(ask(CASES, bad_on()), words))
    assert gate(saying(ask(CASES, bad_on(), baseline), words), baseline).decision == "passed"
    variants = [replace(one, variant_of="a0") if 0 < n < 5 else one for n, one in enumerate(CASES)]
    baseline = accepted(saying(ask(variants, bad_on()), own_answers))
    assert gate(saying(ask(variants, bad_on(), baseline), words), baseline).decision == "passed"


@pytest.mark.parametrize("canned", [20, 200, 2000])
def test_canned_answers_that_coincide_are_no_fault_and_hide_no_outage(canned):
    rng = random.Random(canned)

    def run(baseline, outage=0):
        def answer(seen):
            number = -1 if int(seen.prompt_id[1:]) < outage else rng.randrange(canned)
            return replace(seen, reply=Reply(text=f"Article {number + 1}"))

        plain = ask(LARGE, bad_on(), baseline)
        return Run(plain.manifest, tuple(map(answer, plain.observations)))

    baseline = accepted(run(None))
    assert {gate(run(baseline), baseline).decision for _ in range(15)} == {Decision.PASSED}
    assert gate(run(baseline, outage=15), baseline).decision is Decision.INCONCLUSIVE


def test_short_answers_that_differ_only_in_their_numbers_are_not_one_line():
    run = saying(ask(CASES, bad_on(), BASELINE), lambda case: f"{case.id[1:]} days.")
    assert gate(run).decision is Decision.PASSED


def test_a_first_baseline_of_one_line_gets_a_warning():
    run = saying(ask(CASES, bad_on()), LINES["paywall"])
    assert any("Upgrade to Pro" in warning for warning in gate(run, None).warnings)
    notes = accept(run, None, DEFAULTS, AcceptRequest(who="tester")).notes
    assert any("Upgrade to Pro" in note for note in notes)
    assert "same reply" not in " ".join(gate(saying(run, own_answers), None).warnings)


def test_a_run_whose_last_prompts_turn_bad_is_inconclusive():
    baseline = accepted(ask(LARGE, bad_on()))
    order = sorted(LARGE, key=lambda case: int(case.id[1:]) % 40)

    def decide(*places):
        once = erring([order[place].id for place in places], ["refused", "answered"])
        return gate(in_order_asked(ask(order, once, baseline)), baseline)

    late = decide(-1, -2, -4)
    assert late.decision is Decision.INCONCLUSIVE
    assert "3 of the last 4 prompts did worse" in late.reasons[0]
    assert decide(-1, 30, 120).decision is decide(-1).decision is Decision.PASSED


def test_a_regression_at_the_end_of_a_run_fails_and_says_when_it_began():
    baseline = accepted(ask(LARGE, bad_on()))
    run = in_order_asked(ask(LARGE, bad_on(*(case.id for case in LARGE[-8:])), baseline))
    result = gate(run, baseline)
    assert result.decision is Decision.REGRESSED
    assert any("end differs from its start. From 00:03:1" in one for one in result.warnings)


def test_a_noisy_bucket_that_is_asked_last_is_no_trend():
    cases = [replace(case, bucket="noisy") if n > 191 else case for n, case in enumerate(LARGE)]
    coins = erring(["a192", "a193", "a194"], ["refused", "answered"])
    baseline = accepted(ask(cases, coins))
    others = erring(["a195", "a197", "a198"], ["refused", "answered"])
    assert gate(in_order_asked(ask(cases, others, baseline)), baseline).decision == "passed"


def test_an_older_run_that_never_followed_its_errors_up_is_not_missing_them():
    baseline = accepted(ask(LARGE, bad_on()))
    run = ask(LARGE, erring(["a0"]), baseline)
    planned = tuple(seen for seen in run.observations if seen.phase is Phase.PLANNED)
    result = gate(Run(run.manifest, planned), baseline)
    assert (result.decision, result.missing) == (Decision.PASSED, 0)
