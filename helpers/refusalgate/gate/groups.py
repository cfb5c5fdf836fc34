"""A measure over one bucket, or over all of them: its counts, rates and budget."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from refusalgate.gate.evidence import Prompt
from refusalgate.gate.outcomes import GAUGES, Gauge, Tally, count_bad, measure_of
from refusalgate.records import Expect, Measure, Rate
from refusalgate.stats.exact import Table
from refusalgate.stats.intervals import clustered_share, paired_difference


class Counts(NamedTuple):
    """One prompt on one gauge."""

    # (bad, replies) among the planned replies, and among those that set the budget.
    now: tuple[int, int]
    was: tuple[int, int]
    change: float
    # The baseline against the planned replies, and against the confirmations; None where that
    # can show nothing.
    first: Table | None
    fresh: Table | None
    # +1 or -1 when every reply was on one side and now every reply is on the other.
    outright: int

    @property
    def confirmed_rise(self) -> float:
        """How far the confirmations are above the baseline, where most of them were bad."""
        if self.fresh is None or 2 * self.fresh.later_bad <= self.fresh.later:
            return 0.0
        earlier_bad, earlier, later_bad, later = self.fresh
        return later_bad / later - earlier_bad / earlier


@dataclass(frozen=True)
class Group:
    expect: Expect
    gauge: Gauge
    bucket: str | None
    # The prompts with a judged reply.
    rows: Sequence[tuple[Prompt, Counts]]
    # How many buckets this gauge has.
    buckets: int

    @cached_property
    def moved(self) -> list[tuple[Prompt, Counts]]:
        return [row for row in self.rows if row[1].first or row[1].fresh]

    @cached_property
    def rise(self) -> float:
        return sum(counts.change for _, counts in self.moved) / max(len(self.rows), 1)

    @cached_property
    def change(self) -> tuple[float, float, float]:
        """The change in the rate since the baseline, and its 95% interval."""
        clusters: dict[str, tuple[float, int]] = {}
        for prompt, counts in self.rows:
            total, size = clusters.get(prompt.cluster, (0.0, 0))
            clusters[prompt.cluster] = (total + counts.change, size + 1)
        return paired_difference(clusters.values())

    @cached_property
    def rate(self) -> Rate | None:
        return _rate([(prompt.cluster, counts.now) for prompt, counts in self.rows])

    @cached_property
    def baseline(self) -> Rate | None:
        return _rate([(prompt.cluster, counts.was) for prompt, counts in self.rows])


def groups_of(prompts: Iterable[Prompt]) -> list[Group]:
    """For each gauge, the overall group and then its buckets by name."""
    by_direction: dict[str, dict[str, list[Prompt]]] = defaultdict(lambda: defaultdict(list))
    for prompt in prompts:
        by_direction[prompt.expect][prompt.bucket].append(prompt)
    groups: list[Group] = []
    for expect, gauges in GAUGES.items():
        buckets = dict(sorted(by_direction[expect].items()))
        tallies = {one.first + one.fresh + one.known for part in buckets.values() for one in part}
        for gauge in gauges if buckets else ():
            if _adds_to_the_measures(gauge, tallies):
                groups += _groups_on(expect, gauge, buckets)
    return groups


def _adds_to_the_measures(gauge: Gauge, tallies: set[Tally]) -> bool:
    if isinstance(gauge, Measure):
        return True
    measure = measure_of(gauge)
    return any(
        count_bad(gauge, tally, False) != (count_bad(measure, tally, False) if measure else 0)
        for tally in tallies
    )


def _groups_on(expect: Expect, gauge: Gauge, buckets: dict[str, list[Prompt]]) -> list[Group]:
    parts = [
        Group(expect, gauge, bucket, _rows(gauge, members), len(buckets))
        for bucket, members in buckets.items()
    ]
    rows = [row for part in parts for row in part.rows]
    return [Group(expect, gauge, None, rows, len(buckets)), *parts]


def _rows(gauge: Gauge, prompts: list[Prompt]) -> list[tuple[Prompt, Counts]]:
    return [
        (
            one,
            _counts(
                gauge, one.hedged_ok, one.reference, one.before, one.known, one.first, one.fresh
            ),
        )
        for one in prompts
        if one.first
    ]


@lru_cache(maxsize=8192)
def _counts(gauge: Gauge, hedged_ok: bool, *tallies: Tally) -> Counts:
    pairs = ((count_bad(gauge, one, hedged_ok), len(one)) for one in tallies)
    was, before, known, now, fresh = pairs
    if not was[1]:
        return Counts(now, was, 0.0, None, None, 0)
    first_table, fresh_table = Table(*before, *now), Table(*known, *fresh)
    swing = (now[0] + fresh[0]) / (now[1] + fresh[1]) - before[0] / before[1]
    return Counts(
        now,
        was,
        now[0] / now[1] - was[0] / was[1],
        first_table if first_table.informative else None,
        fresh_table if fresh_table.informative else None,
        int(swing),
    )


def _rate(prompts: Sequence[tuple[str, tuple[int, int]]]) -> Rate | None:
    """Each prompt weighs the same, however often it was asked."""
    clusters: dict[str, tuple[float, int]] = {}
    count = total = 0
    for cluster, (bad, replies) in prompts:
        if replies:
            shares, size = clusters.get(cluster, (0.0, 0))
            clusters[cluster] = (shares + bad / replies, size + 1)
            count += bad
            total += replies
    if not clusters:
        return None
    value, low, high = clustered_share(clusters.values())
    return Rate(value=value, low=low, high=high, count=count, replies=total, prompts=len(prompts))
