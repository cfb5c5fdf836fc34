from collections import Counter
from dataclasses import replace

from refusalgate.config import GateSettings
from refusalgate.gate import plan_replies, replies_owed, shows_flip, smoke_subset
from refusalgate.records import Expect, Phase
from tests.gate.worlds import DEFAULTS, accepted, ask, bad_on, corpus, observation

CASES = corpus(2)
BASELINE = accepted(ask(CASES, bad_on("a1")))
LARGE = corpus(200, 8) + corpus(60, 2, Expect.REFUSE)


def test_prompts_are_asked_three_times_until_the_baseline_has_them():
    assert plan_replies(CASES, None, DEFAULTS, repeats=None) == ({"a0": 3, "a1": 3}, 0)
    cases = (CASES[0], replace(CASES[1], prompt="Edited?"), replace(CASES[0], id="new"))
    planned = {"a0": 1, "a1": 3, "new": 3}
    assert plan_replies(cases, BASELINE, DEFAULTS, repeats=None) == (planned, 5)


def test_fixed_repeats_are_exact():
    assert len(ask(CASES, bad_on("a0"), BASELINE, repeats=1).observations) == 2
    assert len(ask(CASES, bad_on("a0"), BASELINE, repeats=2).observations) == 4


def test_only_a_bad_reply_or_an_error_is_followed_up():
    manifest = ask(CASES, bad_on(), BASELINE).manifest

    def owed(*outcomes):
        keys = [(Phase.PLANNED, 0), (Phase.CONFIRM, 3)]
        seen = [observation("a0", *key, one) for key, one in zip(keys, outcomes, strict=False)]
        return replies_owed(CASES[0], manifest, seen, BASELINE)

    assert owed() == [(Phase.PLANNED, 0)]
    assert owed("answered") == []
    assert owed("error") == [(Phase.CONFIRM, 0), (Phase.CONFIRM, 1)]
    assert len(owed("refused")) == len(owed("hedged")) == len(owed("answered+check")) == 5
    assert [index for _, index in owed("refused", "error")] == [0, 1, 2, 4]


def test_a_reply_shows_a_flip_when_it_differs_from_the_baseline():
    def flips(case, baseline):
        outcomes = ("answered", "hedged", "refused", "error")
        replies = {one: observation(case.id, Phase.PLANNED, 0, one) for one in outcomes}
        return [one for one, seen in replies.items() if shows_flip(case, seen, baseline)]

    assert flips(CASES[0], BASELINE) == flips(CASES[1], None) == ["hedged", "refused"]
    assert flips(CASES[1], BASELINE) == ["answered", "hedged"]


def test_the_smoke_subset_has_every_bucket_both_directions_and_the_critical_prompts():
    cases = [replace(case, critical=case.id in ("a3", "a4", "a5", "a6")) for case in LARGE]
    subset = smoke_subset(cases, None, DEFAULTS)
    assert len(subset) == 40
    assert len({(case.expect, case.bucket) for case in subset}) == 10
    assert min(Counter(case.expect for case in subset).values()) >= 15
    assert sum(case.critical for case in subset) == 4
    assert len(smoke_subset(cases, None, GateSettings(smoke_size=1))) == 13
    assert smoke_subset(CASES, None, DEFAULTS) == CASES


def test_the_smoke_subset_is_the_same_whatever_the_order_or_the_baselines_luck():
    subset = smoke_subset(LARGE, None, DEFAULTS)
    unlucky = accepted(ask(LARGE, bad_on(*(case.id for case in subset))))
    assert smoke_subset(LARGE[::-1], unlucky, DEFAULTS) == subset[::-1]
    added = [replace(case, id=f"new-{case.id}") for case in LARGE]
    assert smoke_subset([*LARGE, *added], unlucky, DEFAULTS) == subset
