"""Finds a run whose end differs from its start, as after a deploy or a late fault."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime

from refusalgate.gate.evidence import Evidence, Prompt
from refusalgate.gate.outcomes import GAUGES, count_bad, tally_of
from refusalgate.records import Label
from refusalgate.stats.exact import Table, rise_test

# The chance, allowing for every place where the end could begin, that luck bunches them so.
_BY_LUCK = 0.005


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
    """Whether the first replies that are worse than the baseline bunch at the end of the run."""
    timed = [
        (prompt.planned[0].asked_at, prompt)
        for prompt in evidence.gated
        if prompt.planned and prompt.planned[0].asked_at
    ]
    timed.sort(key=lambda pair: pair[0])
    rows = [((prompt.expect, prompt.bucket), _did_worse(prompt)) for _, prompt in timed]
    # The end is the last 2, 4, 8... prompts, up to half of them. One prompt alone is no trend.
    ends = [2**power for power in range(1, (len(rows) // 2).bit_length())]
    chances = [
        (_bunching(rows, end), end) for end in ends if sum(bad for _, bad in rows[-end:]) > 1
    ]
    if not chances or min(chances)[0] * len(ends) > _BY_LUCK:
        return None
    end = min(chances)[1]
    late = zip(timed[-end:], rows[-end:], strict=True)
    prompt_ids = [prompt.case.id for (_, prompt), (_, worse) in late if worse]
    early_worse = sum(worse for _, worse in rows[:-end])
    return LateChange(timed[-end][0], prompt_ids, end, len(rows) - end, early_worse)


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


def _bunching(rows: Sequence[tuple[Hashable, bool]], end: int) -> float:
    """The p-value, bucket by bucket, so that a noisy bucket which is asked last is no trend."""
    early, late = Counter(rows[:-end]), Counter(rows[-end:])
    tables = (
        Table(
            early[key, True],
            early[key, True] + early[key, False],
            late[key, True],
            late[key, True] + late[key, False],
        )
        for key in {key for key, worse in rows if worse}
    )
    return rise_test(table for table in tables if table.informative).p_value
