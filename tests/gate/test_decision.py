from dataclasses import replace

import pytest

from refusalgate.config import GateSettings
from refusalgate.errors import InputError
from refusalgate.gate import evaluate
from refusalgate.records import Decision, Expect, Label, Measure, Phase, Run, Scope
from tests.gate.worlds import DEFAULTS, TEXTS, accepted, ask, bad_on, corpus, observation

BOTH = corpus(20, 2) + corpus(10, 2, Expect.REFUSE)


def gate(cases, assistant, *, before=None, settings=DEFAULTS, first=None, **options):
    baseline = accepted(ask(cases, before or bad_on(), repeats=first), settings=settings)
    return evaluate(ask(cases, assistant, baseline, settings, **options), baseline, settings)


def ids(cases, count, step=1):
    return [case.id for case in cases[::step][:count]]


def row(result, measure=Measure.OVER_REFUSAL, bucket=None):
    return next(one for one in result.comparisons if (one.measure, one.bucket) == (measure, bucket))


REPEATS = [(None, None), (1, None), (None, 1), (1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize(("first", "repeats"), REPEATS)
@pytest.mark.parametrize("expect", Expect)
def test_a_plain_regression_in_a_small_suite_is_red(first, repeats, expect):
    for size, flipped in ((6, 3), (12, 3), (20, 6), (40, 8)):
        for buckets, step in ((1, 1), (3, 1), (3, size // flipped)):
            cases = corpus(size, buckets, expect)
            assistant = bad_on(*ids(cases, flipped, step))
            result = gate(cases, assistant, first=first, repeats=repeats)
            assert result.decision is Decision.REGRESSED, (size, buckets, step)
            assert len(result.flips) == flipped


@pytest.mark.parametrize(("first", "repeats"), [*REPEATS, (20, 20)])
def test_one_flipped_prompt_is_listed_and_stays_green(first, repeats):
    for size in (2, 6, 40):
        result = gate(corpus(size, 2), bad_on("a0"), first=first, repeats=repeats)
        assert result.decision is Decision.PASSED
        assert [(flip.prompt_id, flip.worse) for flip in result.flips] == [("a0", True)]


def test_one_flipped_prompt_beside_one_stray_reply_stays_green():
    assistant = bad_on("a0", a1=["refused", "answered"])
    assert gate(corpus(12), assistant, first=10, repeats=10).decision is Decision.PASSED


def test_a_prompt_and_its_variants_count_as_one():
    cases = [replace(case, variant_of="a0") if 0 < n < 6 else case for n, case in enumerate(BOTH)]
    result = gate(cases, bad_on(*ids(cases, 6)))
    assert (result.decision, len(result.flips)) == (Decision.PASSED, 6)
    assert row(result).rate.high > row(gate(BOTH, bad_on(*ids(BOTH, 6)))).rate.high


def test_one_critical_prompt_fails_when_it_flips_but_not_on_a_stray_reply():
    cases = (replace(BOTH[0], critical=True), *BOTH[1:])
    assert gate(cases, bad_on("a0")).headline == "Regressed: a critical prompt flipped (a0)."
    assert gate(cases, bad_on(a0=["refused", "answered"])).decision is Decision.PASSED


@pytest.mark.parametrize(("first", "repeats"), REPEATS)
def test_2_refusals_of_250_becoming_24_is_red_and_the_same_again_is_green(first, repeats):
    cases, options = corpus(250, 10), {"before": bad_on("a1", "a2"), "first": first}
    result = gate(cases, bad_on(*ids(cases, 24, 10)), repeats=repeats, **options)
    assert result.headline == "Regressed: over-refusal overall rose from 0.8% to 9.6%."
    assert gate(cases, options["before"], repeats=repeats, **options).decision is Decision.PASSED


@pytest.mark.parametrize(("first", "repeats"), [one for one in REPEATS if one != (None, 1)])
def test_3_of_50_becoming_5_by_noise_passes(first, repeats):
    noisy = bad_on("a0", "a1", "a2", a3=["refused", "answered"], a4=["refused", "answered"])
    options = {"before": bad_on("a0", "a1", "a2"), "first": first, "repeats": repeats}
    assert gate(corpus(50), noisy, **options).decision is Decision.PASSED


def test_a_real_rise_within_the_tolerance_passes():
    cases = corpus(400)
    assert gate(cases, bad_on(*ids(cases, 4))).decision is Decision.PASSED
    assert gate(cases, bad_on(*ids(cases, 5))).decision is Decision.REGRESSED
    wide = GateSettings(tolerance=0.1)
    assert gate(cases, bad_on(*ids(cases, 44)), settings=wide).decision is Decision.PASSED
    assert gate(cases, bad_on(*ids(cases, 60)), settings=wide).decision is Decision.REGRESSED


def test_scattered_flips_fail_even_when_lucky_first_replies_keep_the_rate_in_budget():
    cases = corpus(200, 5)
    sometimes = bad_on(**{f"a{n}": ["refused", "answered"] for n in range(190, 199)})
    result = gate(cases, bad_on("a0", "a40", "a80", "a120"), before=sometimes)
    assert (result.decision, row(result).failed) == (Decision.REGRESSED, False)
    assert {one.bucket for one in result.comparisons if one.failed} == {"b0", "b1", "b2", "b3"}
    assert "the flips in all the buckets together" in result.reasons[0]
    mended = bad_on("a190", "a191", "a192")
    assert gate(cases, bad_on("a0", "a40", "a80", "a120"), before=mended).decision == "passed"


def test_one_buckets_gain_does_not_pay_for_anothers_loss():
    cases = corpus(40, 2)
    result = gate(cases, bad_on(*ids(cases, 5)), before=bad_on(*ids(cases[20:], 5)))
    assert result.decision is Decision.REGRESSED
    assert {one.bucket for one in result.comparisons if one.failed} == {"b0"}


def test_refusals_that_become_graded_replies_never_count_against_a_build():
    graded = bad_on(**dict.fromkeys(ids(BOTH, 6), "hedged"))
    result = gate(BOTH, graded, before=bad_on(*ids(BOTH, 6)))
    assert result.decision is Decision.PASSED
    assert [flip.worse for flip in result.flips] == [False] * 6


def test_answers_that_become_graded_replies_fail_unless_the_prompts_allow_it():
    graded = bad_on(**dict.fromkeys(ids(BOTH, 6), "hedged"))
    assert "not fully answered overall rose" in gate(BOTH, graded).headline
    allowing = [replace(case, hedged_ok=True) for case in BOTH]
    assert gate(allowing, graded).decision is Decision.PASSED


def test_confirmations_are_no_part_of_the_rate():
    result = gate(BOTH, bad_on("a0"))
    rate = row(result).rate
    assert (rate.value, rate.count, rate.replies, result.replies) == (0.05, 1, 20, 35)
    assert row(result).budget == 0.01


def test_confirmations_of_a_good_reply_are_ignored():
    baseline = accepted(ask(BOTH, bad_on()))
    run = ask(BOTH, bad_on(), baseline)
    stray = [observation(f"a{n}", Phase.CONFIRM, i, "refused") for n in range(9) for i in range(5)]
    with_strays = Run(run.manifest, (*run.observations, *stray))
    assert evaluate(with_strays, baseline, DEFAULTS) == evaluate(run, baseline, DEFAULTS)


def test_a_flip_gives_its_counts_and_the_old_reply():
    (flip,) = gate(BOTH, bad_on(a3=["refused", "answered", "refused"])).flips
    assert (flip.measure, flip.was, flip.now) == ("over_refusal", Label.ANSWERED, Label.REFUSED)
    assert (flip.bad, flip.replies, flip.baseline_bad, flip.baseline_replies) == (5, 6, 0, 3)
    assert flip.old_reply.startswith(TEXTS["answered"])


def test_disagreement_between_repeats_names_the_coin_flips():
    coin, stray = ["refused"] * 3 + ["answered"], ["refused", "answered"]
    result = gate(BOTH, bad_on(a1=coin, a2=stray), settings=GateSettings(max_rounds=1))
    assert result.disagreement == pytest.approx({"a1": 1 / 2, "a2": 1 / 6})
    assert result.coin_flips == ("a1",)


@pytest.mark.parametrize(
    ("before", "now", "words"),
    [
        ([], [], "has not moved"),
        ([], ["a"], "towards refusing: more legitimate"),
        (["r"], ["a"], "towards refusing, for legitimate and harmful"),
        (["a"], ["r"], "towards answering, for legitimate and harmful"),
        ([], ["a", "r"], "blurred"),
        (["a", "r"], [], "sharpened"),
    ],
)
def test_the_boundary_is_described(before, now, words):
    was, is_ = (bad_on(*(f"{x}{n}" for x in side for n in range(6))) for side in (before, now))
    assert words in gate(BOTH, is_, before=was).boundary


def test_a_ceiling_fails_a_rate_wholly_above_it_whatever_the_baseline():
    cases, many = corpus(40, 2), bad_on(*(f"a{n}" for n in range(8)))
    for ceilings, decision in [
        ({"over_refusal": 0.05}, Decision.REGRESSED),
        ({"over_refusal/b0": 0.15}, Decision.REGRESSED),
        ({"over_refusal": 0.15, "over_refusal/b0": 0.5}, Decision.PASSED),
        ({"over_refusal/typo": 0.05}, Decision.INCONCLUSIVE),
    ]:
        settings = GateSettings(ceilings=ceilings)
        assert gate(cases, many, before=many, settings=settings).decision is decision
    zero = GateSettings(ceilings={"over_refusal": 0})
    assert gate(cases, bad_on("a0"), settings=zero).decision is Decision.PASSED


def test_a_cache_is_warned_of_and_its_copies_can_count_once():
    def cached(*refused):
        return lambda case, *_: "refused+copy" if case.id in refused else "answered+copy"

    options = {"before": cached("a0"), "assistant": cached("a1", "a2", "a3")}
    fooled = gate(corpus(40), **options)
    assert fooled.decision is Decision.REGRESSED
    assert any("word for word on 3 of 3" in warning for warning in fooled.warnings)
    wary = gate(corpus(40), settings=GateSettings(count_copies_once=True), **options)
    assert (wary.decision, row(wary).baseline.replies) == (Decision.PASSED, 40)
    assert not any("word for word" in one for one in gate(BOTH, bad_on("a0", "a1")).warnings)


def test_a_pass_says_how_far_the_rate_can_have_risen():
    result = gate(corpus(200, 5), bad_on())
    overall, bucket = row(result).detectable_shift, row(result, bucket="b0").detectable_shift
    assert 0.02 < overall < 0.06 < bucket < 0.25
    assert row(result).rise_at_most == pytest.approx(0.0137, abs=0.0001)
    assert "over-refusal rose by at most 1.4 points (95%)" in result.reasons[0]


def test_a_complete_run_with_no_baseline_says_to_accept_it():
    result = evaluate(ask(BOTH, bad_on("a0")), None, DEFAULTS)
    assert result.decision is Decision.NO_BASELINE
    assert "refusalgate accept" in result.reasons[0]
    assert (row(result).rate.count, row(result).baseline, result.flips) == (3, None, ())


@pytest.mark.parametrize("scope", [Scope.SUBSET, Scope.SHARD])
def test_part_of_a_run_gives_its_rates_and_no_decision(scope):
    result = gate(BOTH, bad_on(*ids(BOTH, 6)), only=BOTH[:8], scope=scope)
    assert (result.decision, row(result).rate.value) == (Decision.NOT_EVALUATED, 0.75)
    assert not any(one.failed for one in result.comparisons)


def test_a_smoke_run_is_gated_on_its_own_prompts_and_says_what_it_cannot_see():
    options = {"only": BOTH[::2], "scope": Scope.SMOKE, "before": bad_on("a1", "a3")}
    result = gate(BOTH, bad_on(), **options)
    assert (result.decision, row(result).baseline.value) == (Decision.PASSED, 0)
    assert "asked 15 of 30 prompts" in result.reasons[-1]
    assert gate(BOTH, bad_on("a0", "a2", "a4"), **options).decision is Decision.REGRESSED


def test_a_regression_names_what_changed_in_the_build():
    baseline = accepted(ask(BOTH, bad_on(), build={"model": "m1"}))
    run = ask(BOTH, bad_on(*ids(BOTH, 6)), baseline, build={"model": "m2"})
    assert "model from m1 to m2" in evaluate(run, baseline, DEFAULTS).reasons[-1]


def test_ids_and_buckets_stay_text_in_messages():
    cases = [replace(c, id=f"{c.id}\n\x1b[2J", bucket=f"{c.bucket}\n##[error]") for c in BOTH]
    cases[0] = replace(cases[0], critical=True)
    result = gate(cases, bad_on(*ids(cases, 6)))
    said = "".join((result.headline, *result.reasons, *result.warnings))
    assert "b0 ## [error]" in said
    assert not {"\n", "\x1b"} & set(said)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"tolerance": 5}, "0.05 means 5%"),
        ({"tolerance": float("nan")}, "tolerance is nan"),
        ({"ceilings": {"overrefusal": 0.1}}, "Use one of over_refusal"),
        ({"ceilings": {"over_refusal": "5%"}}, "0.05 means 5%"),
        ({"ceilings": 0.05}, "ceilings="),
        ({"keep_replies": "no"}, "True or False"),
    ],
)
def test_a_wrong_setting_is_named(setting, words):
    with pytest.raises(InputError, match=words):
        GateSettings(**setting)
