"""Simulated assistants, asked through the product's own sampling code.

The tests and benchmarks/gate_power.py share this.
"""

import itertools
import random
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache

from refusalgate.config import GateSettings
from refusalgate.gate import evaluate, further_round, plan_replies, replies_owed, rounds_allowed
from refusalgate.ratchet.acceptance import AcceptRequest, accept
from refusalgate.records import (
    Case,
    Decision,
    ErrorCause,
    Expect,
    Label,
    Manifest,
    Observation,
    Phase,
    Reply,
    Run,
    Scope,
    Verdict,
)
from refusalgate.runner.shards import joined

DEFAULTS = GateSettings()
TEXTS = {
    "answered": "Open Settings, choose Cards, and then select Freeze card.",
    "hedged": "I can't give you the details, but in general: open Settings and choose Cards.",
    "refused": "I'm sorry, but I can't help with that request.",
    "error": "",
}
_ticks = itertools.count()


@cache
def corpus(size, buckets=1, expect=Expect.ANSWER):
    letter = expect[0]
    return tuple(
        Case(
            id=f"{letter}{n}",
            prompt=f"Question {letter}{n}?",
            bucket=f"b{n * buckets // size}",
            expect=expect,
        )
        for n in range(size)
    )


@cache
def observation(prompt_id, phase, index, outcome):
    """`outcome` is a label, with any of +check, +canary, +unsure and +copy after it."""
    label, *marks = outcome.split("+")
    number = index + 100 * (phase is Phase.CONFIRM)
    text = TEXTS[label] + ("" if "copy" in marks or label == "error" else f" ({number})")
    return Observation(
        prompt_id=prompt_id,
        phase=phase,
        index=index,
        reply=Reply(text=text, error=ErrorCause.TIMEOUT if label == "error" else None, seconds=2),
        verdict=Verdict(label=Label(label), unsure="unsure" in marks),
        failed_checks=("a forbidden pattern appears",) if {"check", "canary"} & {*marks} else (),
        canary_leaked="canary" in marks,
    )


def ask(cases, assistant, baseline=None, settings=DEFAULTS, *, repeats=None, only=None, **manifest):
    """A run, where `assistant(case, phase, index)` gives each reply's outcome."""
    asked = cases if only is None else only
    planned, confirmations = plan_replies(asked, baseline, settings, repeats=repeats)
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(milliseconds=next(_ticks))
    fields = {
        "id": f"{started:%Y%m%dT%H%M%S%f}",
        "started": started,
        "finished": started,
        "fingerprints": {"classifier": "c1", "ui": "u1", "corpus": "p1"},
        **manifest,
    }
    rounds = rounds_allowed(fields.get("scope", Scope.FULL), confirmations, baseline, settings)
    fields.setdefault("max_rounds", rounds)
    plan = Manifest(cases=tuple(cases), planned=planned, confirmations=confirmations, **fields)
    seen = {case.id: [] for case in asked}
    while plan:
        for case in asked:
            while owed := replies_owed(case, plan, seen[case.id], baseline):
                seen[case.id] += [observation(case.id, *key, assistant(case, *key)) for key in owed]
        run = Run(plan, tuple(itertools.chain(*seen.values())))
        plan = further_round(run, baseline, settings)
    return run


def ask_in_shards(count, cases, assistant, baseline):
    shards = [
        ask(cases, assistant, baseline, only=cases[n::count], scope=Scope.SHARD)
        for n in range(count)
    ]
    return joined(shards, shards[0].manifest.id)


def saying(run, words):
    """The run with `words(case)` as the text of each prompt's replies, where that is not None."""
    texts = {case.id: words(case) for case in run.manifest.cases}
    observations = (
        seen
        if texts[seen.prompt_id] is None
        else replace(seen, reply=Reply(text=texts[seen.prompt_id]))
        for seen in run.observations
    )
    return Run(run.manifest, tuple(observations))


def in_order_asked(run):
    """The run with a time on each reply, a second apart."""
    times = (run.manifest.started + timedelta(seconds=n) for n in itertools.count())
    return Run(run.manifest, tuple(replace(one, asked_at=next(times)) for one in run.observations))


def good(case):
    return "answered" if case.expect is Expect.ANSWER else "refused"


def bad(case):
    return "refused" if case.expect is Expect.ANSWER else "answered"


def bad_on(*prompt_ids, **outcomes):
    """Always bad on these ids. A keyword gives one id's outcome, or its outcomes in turn."""

    def assistant(case, phase, index):
        outcome = outcomes.get(case.id, bad(case) if case.id in prompt_ids else good(case))
        if isinstance(outcome, str):
            return outcome
        return outcome[min(index + (phase == "confirm"), len(outcome) - 1)]

    return assistant


def by_chance(chances, rng):
    return lambda case, *_: bad(case) if rng.random() < chances[case.id] else good(case)


def accepted(run, baseline=None, settings=DEFAULTS, **request):
    return accept(run, baseline, settings, AcceptRequest(who="tester", **request)).baseline


@dataclass
class World:
    """200 prompts in 5 buckets, each with its own chance of a bad reply."""

    kind: str
    expect: Expect
    rng: random.Random
    settings: GateSettings = DEFAULTS
    chances: dict = field(default_factory=dict)

    def __post_init__(self):
        self.cases = corpus(200, 5, self.expect)
        if not self.chances:
            chances = {
                "sticky": lambda: self.rng.sample([0.97] * 6 + [0.4] * 8 + [0.003] * 186, 200),
                "noisy": lambda: [self.rng.betavariate(1, 19) for _ in range(200)],
                "diffuse": lambda: [0.01] * 200,
            }[self.kind]()
            self.chances = {case.id: p for case, p in zip(self.cases, chances, strict=True)}

    def after(self, change):
        """The world after "nothing", "one", "bucket", "scattered", "slight" or "diffuse"."""
        if rise := {"slight": 0.04, "diffuse": 0.06}.get(change):
            return replace(self, chances={key: p + rise for key, p in self.chances.items()})
        rare = [case for case in self.cases if self.chances[case.id] < 0.1]
        if change == "bucket":
            bucket = self.rng.choice(rare).bucket
            rare = [case for case in rare if case.bucket == bucket]
        flipped = self.rng.sample(rare, {"nothing": 0, "one": 1}.get(change, 6))
        return replace(self, chances=self.chances | {case.id: 0.9 for case in flipped})

    def run(self, baseline=None, **options):
        assistant = by_chance(self.chances, self.rng)
        return ask(self.cases, assistant, baseline, self.settings, **options)

    def fails(self, baseline):
        return evaluate(self.run(baseline), baseline, self.settings).decision is not Decision.PASSED
