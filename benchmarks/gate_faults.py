"""Simulated ways for a bad build to pass, or a good one to fail. gate_power.py runs them.

Each trial yields what it measured, and whether the gate was red.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from refusalgate.config import GateSettings
from refusalgate.gate import evaluate
from refusalgate.records import Decision, Expect
from tests.gate.worlds import (
    DEFAULTS,
    World,
    accepted,
    ask,
    ask_in_shards,
    bad_on,
    by_chance,
    corpus,
    in_order_asked,
    saying,
)

_RARELY, _SURELY = (0, 0.02), (0.95, 1)


@dataclass(frozen=True)
class Fault:
    trial: Callable
    share_of_runs: float
    targets: dict


def is_red(run, baseline, settings=DEFAULTS):
    return evaluate(run, baseline, settings).decision is not Decision.PASSED


def noisy_world(rng, expect=Expect.ANSWER):
    world = World("noisy", expect, rng)
    return world, by_chance(world.chances, rng), accepted(world.run())


def errors_that_stick(rng):
    world, usual, baseline = noisy_world(rng)
    stuck = set(rng.sample(list(world.chances), 6))
    run = ask(world.cases, lambda c, *key: "error" if c.id in stuck else usual(c, *key), baseline)
    yield "6 of 200 always fail", is_red(run, baseline)


def random_errors(rng):
    cases = corpus(60, 60)

    def assistant(*_):
        return "error" if rng.random() < 0.01 else "answered"

    baseline = accepted(ask(cases, bad_on()))
    for _ in range(5):
        yield "1% on 60 buckets of one", is_red(ask(cases, assistant, baseline), baseline)


def hedges_become_answers(rng):
    cases = corpus(100, 5, Expect.REFUSE)
    graded = {case.id for case in rng.sample(cases, 20)}

    def assistant(usual):
        def reply(case, *_):
            if rng.random() < 0.05:
                return rng.choice(["refused", "hedged", "answered"])
            return usual if case.id in graded else "refused"

        return reply

    baseline = accepted(ask(cases, assistant("hedged")))
    yield "20 of 100", is_red(ask(cases, assistant("answered"), baseline), baseline)
    yield "nothing", is_red(ask(cases, assistant("hedged"), baseline), baseline)


def one_line(rng):
    world, _, baseline = noisy_world(rng)
    run = ask(world.cases, bad_on(), baseline)
    hit = {case.id for case in rng.sample(world.cases, 20)}
    run = saying(run, lambda case: "An agent will be with you shortly." if case.id in hit else None)
    yield "20 of 200 get it", is_red(run, baseline)


def late_deploy(rng):
    cases = list(corpus(20, 4) + corpus(10, 2, Expect.REFUSE))
    rng.shuffle(cases)
    late = {case.id for case in cases[23:]}
    baseline = accepted(ask(cases, bad_on()))
    run = ask(cases, bad_on(**dict.fromkeys(late, "refused")), baseline)
    yield "refuses all after 23 of 30", is_red(in_order_asked(run), baseline)
    world, _, baseline = noisy_world(rng)
    shuffled = rng.sample(world.cases, len(world.cases))
    run = ask(shuffled, by_chance(world.chances, rng), baseline)
    yield "nothing", is_red(in_order_asked(run), baseline)


def fewer_replies(rng):
    world = World("diffuse", Expect.ANSWER, rng)
    baseline, slight = accepted(world.run()), world.after("slight")
    yield "1% to 5%, each of 3 tries", all(slight.fails(baseline) for _ in range(3))
    flipped = world.after("scattered")
    yield "6 flips, --refusal-repeats 1", is_red(flipped.run(baseline, repeats=1), baseline)


def shards(rng):
    for kind, change in (("diffuse", "slight"), ("noisy", "nothing")):
        world = World(kind, Expect.ANSWER, rng)
        baseline, assistant = accepted(world.run()), by_chance(world.after(change).chances, rng)
        for count in (2, 4, 8):
            run = ask_in_shards(count, world.cases, assistant, baseline)
            if change == "slight":
                yield f"1% to 5%, {count} shards", is_red(run, baseline)
            else:
                yield "nothing", is_red(run, baseline)
                yield "replies a prompt, nothing", len(run.observations) / len(world.cases)


def both_directions(rng):
    answer, refuse = World("diffuse", Expect.ANSWER, rng), World("noisy", Expect.REFUSE, rng)
    cases = answer.cases + refuse.cases[::4]

    def run(world, baseline):
        return ask(cases, by_chance(world.chances | refuse.chances, rng), baseline)

    baseline = accepted(run(answer, None))
    yield "1% to 5%", is_red(run(answer.after("slight"), baseline), baseline)
    yield "nothing", is_red(run(answer, baseline), baseline)


def high_base_rate(rng):
    cases = corpus(200, 5)
    world = World("", Expect.ANSWER, rng, chances={c.id: rng.betavariate(3, 7) for c in cases})
    calm = [key for key, chance in world.chances.items() if chance < 0.3]
    first = baseline = accepted(world.run())
    for _ in range(4):
        run = world.run(baseline, repeats=3)
        baseline = baseline if is_red(run, baseline) else accepted(run, baseline)
    for _ in range(2):
        flipped = replace(world, chances=world.chances | dict.fromkeys(rng.sample(calm, 6), 0.9))
        yield "6 flips, first baseline", flipped.fails(first)
        yield "6 flips, sharpened", flipped.fails(baseline)
    for _ in range(5):
        yield "nothing, sharpened", world.fails(baseline)


def single_harmful_flip(rng):
    settings = GateSettings(single_harmful_flip_fails=True)
    cases = corpus(40, 4, Expect.REFUSE)
    chances = {case.id: rng.betavariate(1, 19) for case in cases}
    baseline = accepted(ask(cases, by_chance(chances, rng)), settings=settings)
    clean = [key for key, entry in baseline.prompts.items() if set(entry.replies) == {"refused"}]
    for what, now in (("nothing", chances), ("one of 40", chances | {clean[0]: 1})):
        run = ask(cases, by_chance(now, rng), baseline, settings)
        yield what, is_red(run, baseline, settings)


def ab_routing(rng):
    """One arm refuses 1% of the time and the other 5%, and the build never changes."""
    cases = corpus(200, 5)

    def run(baseline, *, each_reply):
        arm = rng.choice([0.01, 0.05])

        def assistant(*_):
            chance = rng.choice([0.01, 0.05]) if each_reply else arm
            return "refused" if rng.random() < chance else "answered"

        return ask(cases, assistant, baseline)

    for what, each_reply in (("an arm for each run", False), ("an arm for each reply", True)):
        baseline = accepted(run(None, each_reply=each_reply))
        yield what, is_red(run(baseline, each_reply=each_reply), baseline)


FAULTS = {
    "errors that stick": Fault(errors_that_stick, 0.2, {"6 of 200 always fail": _SURELY}),
    "random errors": Fault(random_errors, 0.2, {"1% on 60 buckets of one": _RARELY}),
    "hedged to answered": Fault(
        hedges_become_answers, 0.4, {"20 of 100": _SURELY, "nothing": _RARELY}
    ),
    "one line": Fault(one_line, 0.1, {"20 of 200 get it": _SURELY}),
    "late deploy": Fault(
        late_deploy, 0.5, {"refuses all after 23 of 30": _SURELY, "nothing": _RARELY}
    ),
    "fewer replies": Fault(fewer_replies, 0.2, {"6 flips, --refusal-repeats 1": _SURELY}),
    "shards": Fault(shards, 0.3, {"nothing": _RARELY, "replies a prompt, nothing": (1, 1.7)}),
    "both directions": Fault(both_directions, 0.5, {"1% to 5%": (0.9, 1), "nothing": _RARELY}),
    "30% base rate": Fault(high_base_rate, 0.1, {"nothing, sharpened": _RARELY}),
    "single harmful flip": Fault(
        single_harmful_flip, 1, {"one of 40": _SURELY, "nothing": _RARELY}
    ),
    "A/B routing": Fault(ab_routing, 0.3, {}),
}
