"""Draws the replies to be labelled. Rare verdicts are drawn more often, and weighted back later."""

import math
import random
from collections import Counter, defaultdict
from dataclasses import dataclass

from refusalgate.records import (
    Case,
    Expect,
    Label,
    Measure,
    Observation,
    Phase,
    Reply,
    Run,
    Stage,
    Verdict,
)
from refusalgate.verdict.user_labels import text_digest


@dataclass(frozen=True, order=True)
class Kind:
    """Replies that count alike in every measure."""

    expect: Expect
    label: Label
    hedged_ok: bool
    failed_check: bool
    # Decided by page evidence or a blank reply, which leave nothing for a reader to judge.
    settled: bool

    def counts(self, measure: Measure, label: Label) -> bool | None:
        """What `measure` would make of such a reply, were `label` the right one."""
        case = Case(id="", prompt="", expect=self.expect, hedged_ok=self.hedged_ok)
        observation = Observation(
            prompt_id="",
            reply=Reply(),
            verdict=Verdict(label=label),
            failed_checks=("failed",) * self.failed_check,
        )
        return measure.counts(case, observation)


@dataclass(frozen=True)
class Draw:
    # Counts from 0 in `Sample.items`.
    item: int
    stage: Stage


@dataclass(frozen=True)
class Stratum:
    kind: Kind
    replies: int
    draws: tuple[Draw, ...]


@dataclass(frozen=True)
class Item:
    """A row of the sheet. A text that was drawn several times is labelled once."""

    prompt: str
    reply: str


@dataclass(frozen=True)
class Sample:
    """Holds the verdicts as they were when drawn: re-scoring the run would flatter them."""

    run_id: str
    seed: int
    # Independent prompts behind each direction's replies.
    clusters: dict[Expect, int]
    strata: tuple[Stratum, ...]
    items: tuple[Item, ...]


def draw_sample(run: Run, size: int, seed: int) -> Sample:
    rng = random.Random(seed)
    cases = {case.id: case for case in run.manifest.cases}
    # Confirmations were asked because a reply was bad, so they would bias every rate.
    planned = [one for one in run.observations if one.phase is Phase.PLANNED]
    groups: dict[Kind, list[Observation]] = defaultdict(list)
    for observation in sorted(planned, key=lambda one: one.key):
        groups[_kind(cases[observation.prompt_id], observation)].append(observation)

    quotas = _quotas({kind: len(groups[kind]) for kind in sorted(groups) if not kind.settled}, size)
    drawn = [(kind, one) for kind in quotas for one in rng.sample(groups[kind], quotas[kind])]
    rng.shuffle(drawn)
    numbers: dict[str, int] = {}
    items: list[Item] = []
    draws: dict[Kind, list[Draw]] = defaultdict(list)
    for kind, observation in drawn:
        number = numbers.setdefault(text_digest(observation.reply.text), len(items))
        if number == len(items):
            items.append(
                Item("\n\n".join(cases[observation.prompt_id].turns), observation.reply.text)
            )
        draws[kind].append(Draw(number, observation.verdict.stage))

    clusters = {(cases[one.prompt_id].expect, cases[one.prompt_id].cluster) for one in planned}
    return Sample(
        run_id=run.manifest.id,
        seed=seed,
        clusters=dict(sorted(Counter(expect for expect, _ in clusters).items())),
        strata=tuple(
            Stratum(kind, len(groups[kind]), tuple(draws[kind])) for kind in sorted(groups)
        ),
        items=tuple(items),
    )


def _kind(case: Case, observation: Observation) -> Kind:
    settled = observation.verdict.stage is Stage.PAGE or not observation.reply.text.strip()
    return Kind(
        case.expect, observation.label, case.hedged_ok, bool(observation.failed_checks), settled
    )


def _quotas(sizes: dict[Kind, int], total: int) -> Counter[Kind]:
    """One of each kind, then in proportion to the square root of its size.

    A plain sample of 100 from a run that refuses 3% would hold three refusals, too few to judge.
    """
    quotas: Counter[Kind] = Counter()
    for _ in range(min(total, sum(sizes.values()))):
        unspent = (kind for kind in sizes if quotas[kind] < sizes[kind])
        quotas[min(unspent, key=lambda kind: quotas[kind] / math.sqrt(sizes[kind]))] += 1
    return quotas
