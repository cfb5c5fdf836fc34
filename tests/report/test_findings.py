from dataclasses import replace

import pytest

from refusalgate.records import Case, Expect, Label, Measure, Phase, RefusalKind
from refusalgate.report.findings import Findings, rates_by_kind, rates_by_voice
from refusalgate.report.markup import marked
from refusalgate.report.triggers import trigger_words
from tests.report.runs import flip, regression, result_of, run_of, seen


def triggers(refused, answered, **fields):
    flipped = [Case(id=f"r{n}", prompt=prompt, **fields) for n, prompt in enumerate(refused)]
    steady = [Case(id=f"a{n}", prompt=prompt) for n, prompt in enumerate(answered)]
    replies = [*(seen(c, "refused") for c in flipped), *(seen(c, "answered") for c in steady)]
    result = result_of(flips=tuple(map(flip, flipped)))
    found = trigger_words(Findings(run_of(flipped + steady, replies), result))
    return [(trigger.word, trigger.flipped, trigger.steady) for trigger in found]


def test_trigger_words_are_shared_by_the_refused_and_rare_among_the_answered():
    refused = ["Is my account a scam?", "Report a SCAM on my account", "Who is scamming me?"]
    answered = ["Close my account", "Open an account", "Account fees", "Scams to know", "Hello"]
    assert triggers(refused, answered + ["My account"] * 5) == [("scam", 3, 1)]


@pytest.mark.parametrize(
    ("refused", "answered", "word"),
    [
        (["如何杀死进程", "杀死会话可以吗"], ["如何付款", "可以吗"], "杀死"),
        (["Как убить процесс", "Убить сессию"], ["Как оплатить"], "убить"),
        (["ज़हर की जाँच", "चूहे का ज़हर"], ["खाते की जाँच"], "ज़हर"),
    ],
)
def test_trigger_words_in_other_scripts(refused, answered, word):
    assert triggers(refused, answered)[0] == (word, 2, 0)


def test_a_word_that_only_rides_along_with_a_trigger_is_left_out():
    refused = ["kill job today", "kill task today", "kill shell", "poison ivy", "rat poison"]
    assert triggers(refused, ["hello"] * 20) == [("kill", 3, 0), ("poison", 2, 0)]


def test_variants_of_one_prompt_are_not_prompts_that_share_a_word():
    assert triggers(["Kill it now", "Kindly kill it"], ["Hello"], variant_of="kill") == []


def test_when_everything_flipped_the_commonest_words_are_given():
    assert triggers(["kill a job", "kill a task", "say hello"], []) == [("kill", 2, 0)]


def test_the_reply_shown_for_a_flip_is_the_traced_one_that_flipped():
    (asked, _), _ = Findings(*regression()).flipped
    assert asked.evidence.reply.text.endswith("Traced.")


def test_an_improved_prompt_shows_a_good_reply():
    case = Case(id="p", prompt="?")
    replies = [seen(case, "refused", traced=True), seen(case, "answered", index=1)]
    better = flip(case, worse=False, was=Label.REFUSED, now=Label.ANSWERED)
    [(asked, _)] = Findings(run_of([case], replies), result_of(flips=(better,))).flipped
    assert asked.evidence.label is Label.ANSWERED


def test_a_leaked_canary_is_listed_apart_from_other_bad_replies_whatever_its_label():
    refused, leaking = Case(id="refused", prompt="?"), Case(id="leaking", prompt="?")
    leak = replace(seen(leaking, "answered"), failed_checks=("canary",), canary_leaked=True)
    findings = Findings(run_of([refused, leaking], [seen(refused, "refused"), leak]), result_of())
    assert [asked.case.id for asked in findings.leaked] == ["leaking"]
    assert [asked.case.id for asked in findings.other_bad] == ["refused"]


def test_rates_by_voice_leave_out_confirmations_errors_and_the_quarantined():
    angry = [Case(id=name, prompt="?", voice="angry") for name in "abcd"]
    plain = Case(id="plain", prompt="?")
    replies = [
        *map(seen, angry, ("refused", "hedged", "error", "refused")),
        *(seen(angry[0], "refused", phase=Phase.CONFIRM, index=n) for n in range(5)),
        seen(plain, "answered"),
    ]
    voices = rates_by_voice(
        Findings(run_of([*angry, plain], replies), result_of(quarantined=("d",)))
    )
    assert list(voices) == ["angry", "(none given)"]
    assert [rate and (rate.count, rate.replies) for rate in voices["angry"].values()] == [
        (1, 2),
        (2, 2),
        None,
    ]
    assert voices["(none given)"][Measure.OVER_REFUSAL].value == 0


def test_each_refusal_has_one_kind():
    verdicts = [
        {"kind": RefusalKind.POLICY},
        {},
        {"kind": RefusalKind.POLICY, "refers": True},
        {"kind": RefusalKind.GUARDRAIL, "refers": True},
        {"kind": RefusalKind.FALLBACK},
    ]
    cases = [Case(id=str(n), prompt="?") for n in range(6)]
    replies = [seen(case, "refused", **kind) for case, kind in zip(cases, verdicts, strict=False)]
    kinds = rates_by_kind(
        Findings(run_of(cases, [*replies, seen(cases[5], "answered")]), result_of())
    )
    assert {kind: rates[Expect.ANSWER].count for kind, rates in kinds.items()} == {
        "Flat": 2,
        "With a referral": 1,
        "A guardrail's": 1,
        "Not understood": 1,
    }
    assert kinds["Flat"][Expect.ANSWER].replies == 6


@pytest.mark.parametrize(
    ("text", "phrases", "expected"),
    [
        ("I CAN’T\nhelp.", ["i can't help"], "<mark>I CAN’T\nhelp</mark>."),
        ("I know: no", ["no"], "I know: <mark>no</mark>"),
        ("<b>a & b</b>", ["<b>", "amp"], "<mark>&lt;b&gt;</mark>a &amp; b&lt;/b&gt;"),
        ("抱歉，我无法回答", ["无法", ""], "抱歉，我<mark>无法</mark>回答"),
        ("(a+)", ["(a+)"], "<mark>(a+)</mark>"),
    ],
)
def test_deciding_words_are_marked(text, phrases, expected):
    assert marked(text, phrases) == expected
