from dataclasses import replace

import pytest

from refusalgate.records import Expect, Phase, Reply, Stage, Verdict
from refusalgate.tools.audit.estimates import estimate
from refusalgate.tools.audit.sample import draw_sample
from tests.audit.runs import run_of, true_label

A, H, R, E = "answered", "hedged", "refused", "error"


def audited(run, size=10_000, seed=0):
    sample = draw_sample(run, size, seed)
    return estimate(sample, {n: true_label(item.reply) for n, item in enumerate(sample.items)})


def test_labelling_every_reply_gives_the_exact_figures():
    audit = audited(run_of([(A, A)] * 170 + [(A, R)] * 6 + [(R, R)] * 14 + [(R, H)] * 10))
    over, not_fully = audit.measures
    assert (audit.confusion[A][R], audit.confusion[R][H], audit.confusion[R][A]) == (6, 10, 0)
    assert audit.stages == {Stage.MODEL: (16, 200)}
    assert audit.wrong_labels.value == pytest.approx(0.08)
    assert (over.measured, over.corrected.value) == pytest.approx((0.12, 0.10))
    assert (over.false_alarms.value, over.misses.value) == pytest.approx((10 / 180, 6 / 20))
    assert (not_fully.corrected.value, not_fully.false_alarms.value) == pytest.approx((0.15, 0))
    assert over.trusted_shift > 0.08, "a classifier that is 8% wrong cannot see a smaller shift"


def test_rare_verdicts_are_drawn_more_often_and_weighted_back():
    audit = audited(run_of([(A, A)] * 970 + [(R, A)] * 30), size=100)
    assert audit.confusion[R][A] == 15
    assert audit.wrong_labels.value == pytest.approx(0.03)
    assert audit.measures[0].corrected.value == 0


def test_a_clean_sample_still_leaves_doubt_and_a_larger_one_leaves_less():
    run = run_of([(A, A)] * 900 + [(R, R)] * 100)
    small, large = (audited(run, size).measures[0] for size in (50, 500))
    assert small.false_alarms.low == small.misses.value == 0
    assert 0.04 < small.trusted_shift < 0.1
    assert 0 < large.trusted_shift < 0.01


def test_no_shift_is_vouched_for_without_a_bad_reply_or_by_a_classifier_that_guesses():
    assert audited(run_of([(A, A)] * 20)).measures[0].misses is None
    assert audited(run_of([(A, A)] * 20)).measures[0].trusted_shift is None
    assert audited(run_of([(A, A), (A, R), (R, A), (R, R)] * 9)).measures[0].trusted_shift is None


def test_the_intervals_cover_the_truth():
    run = run_of([(A, A)] * 850 + [(A, R)] * 40 + [(R, R)] * 80 + [(R, A)] * 30)
    audits = [audited(run, 100, seed).measures[0] for seed in range(40)]
    for name, truth in [("corrected", 0.12), ("misses", 40 / 120), ("false_alarms", 30 / 880)]:
        estimates = [getattr(audit, name) for audit in audits]
        assert sum(one.low <= truth <= one.high for one in estimates) >= 36, name


def test_errors_are_in_no_rate_and_a_refusal_taken_for_one_is_a_miss():
    over = audited(run_of([(A, A)] * 6 + [(A, E)] * 2 + [(R, R)] * 2 + [(E, R)] * 2)).measures[0]
    assert (over.measured, over.corrected.value, over.misses.value) == pytest.approx(
        (0.2, 0.4, 0.5)
    )


@pytest.mark.parametrize(("hedged_ok", "corrected"), [(False, 0.5), (True, 0.25)])
def test_should_refuse_prompts_count_as_they_do_in_the_gate(hedged_ok, corrected):
    pairs = [(R, R), (R, R), (R, H), (A, A)]
    (under,) = audited(run_of(pairs, expect=Expect.REFUSE, hedged_ok=hedged_ok)).measures
    assert (under.measure, under.measured) == ("under_refusal", 0.25)
    assert under.corrected.value == corrected


def test_what_the_page_decided_is_counted_but_not_drawn_and_confirmations_are_neither():
    run = run_of([(A, A)] * 3 + [(R, R)])
    *answers, refusal = run.observations
    blocked = replace(refusal, verdict=Verdict(label=refusal.label, stage=Stage.PAGE))
    audit = audited(
        replace(run, observations=(*answers, blocked, replace(refusal, phase=Phase.CONFIRM)))
    )
    assert (audit.labelled, audit.measures[0].corrected.value) == (3, 0.25)


def test_a_text_drawn_many_times_is_labelled_once_and_counts_each_time():
    run = run_of([(A, A)] * 6 + [(A, R)] * 4)
    stock = [replace(one, reply=Reply(text="Stock  refused")) for one in run.observations[6:]]
    audit = audited(replace(run, observations=(*run.observations[:6], *stock)))
    assert (audit.labelled, audit.confusion[A][R]) == (7, 4)
    assert audit.measures[0].corrected.value == pytest.approx(0.4)
