"""Finds a run whose end differs from its start, as after a deploy or a late fault."""

from dataclasses import dataclass
from datetime import datetime

from refusalgate.gate.evidence import Evidence, Prompt
from refusalgate.gate.outcomes import GAUGES, count_bad, tally_of
from refusalgate.records import Label
from refusalgate.stats.exact import Table, rise_test

# The chance, allowing for every place where the end could begin, that luck bunches them so.
_BY_LUCK = 0.01


@dataclass(frozen=True)
class LateChange:
    since: datetime
    # The prompts that did worse from then on.
    prompt_ids: list[str]
    # How many prompts were asked from then on; how many before, and how many of those did worse.
    late: int
    early: int
    early_worse: int


def find_late_change(evidence: Evidence) -> LateChange | None:
    """Whether the first replies that are worse than the baseline bunch at the end of the run.

    Directions and buckets are interleaved, so the order of asking says nothing else about them.
    """
    timed = [
        (prompt.planned[0].asked_at, prompt)
        for prompt in evidence.gated
        if prompt.planned and prompt.planned[0].asked_at
    ]
    timed.sort(key=lambda pair: pair[0])
    places = [place for place, (_, prompt) in enumerate(timed) if _did_worse(prompt)]
    # One prompt alone is no trend, and the end is at most the second half.
    starts = [(rank, at) for rank, at in enumerate(places[:-1]) if 2 * at >= len(timed)]
    if not starts:
        return None
    chance, rank, start = min(
        (_bunching(len(timed), len(places), len(timed) - at, len(places) - rank), rank, at)
        for rank, at in starts
    )
    if chance * (len(places) - 1) > _BY_LUCK:
        return None
    prompt_ids = [timed[place][1].case.id for place in places[rank:]]
    return LateChange(timed[start][0], prompt_ids, len(timed) - start, start, rank)


def _did_worse(prompt: Prompt) -> bool:
    """Whether its first reply is bad as none in the baseline was, or its errors stick."""
    first = prompt.planned[0]
    if first.label is Label.ERROR:
        return prompt.errors_stick
    return any(
        count_bad(gauge, tally_of([first]), prompt.hedged_ok)
        and not count_bad(gauge, prompt.reference, prompt.hedged_ok)
        for gauge in GAUGES[prompt.expect]
    )


def _bunching(prompts: int, worse: int, late: int, late_worse: int) -> float:
    """The chance that at least so many of those that did worse are among the late ones."""
    return rise_test([Table(worse - late_worse, prompts - late, late_worse, late)]).p_value
