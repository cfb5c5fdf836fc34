"""Tells a jump in a refusal rate from noise."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from refusalgate.records import Rate
from refusalgate.stats import interval
from refusalgate.text import counted

# How many conversations had each (refusals, replies).
Clusters = Counter[tuple[int, int]]

_ALPHA = 0.05
_DAYS_BACK = 7
# With enough traffic any change is significant, so it must also be this large.
_LEAST_CHANGE = 0.01
_LEAST_RATIO = 1.25


@dataclass(frozen=True, kw_only=True)
class TrafficJump:
    # day, deploy or model; and which one.
    by: str
    name: str
    # None for all topics.
    topic: str | None = None
    day: date
    rate: Rate
    before: Rate
    # What `before` is the rate of, in words.
    compared_with: str


def rate_of(clusters: Clusters) -> Rate:
    rate = interval(list(clusters.elements()))
    assert rate is not None, "a slice exists only where there is a reply"
    return rate


def find_jumps(
    days: Mapping[str | None, Mapping[date, Clusters]],
    builds: Mapping[str, Sequence[tuple[str, date, Clusters]]],
) -> list[TrafficJump]:
    """`days` is by topic, None for all. `builds` has the deploys and models, oldest first.

    The overall days, the topics' days and the builds each get a third of the chance of a false
    alarm, shared among their tests.
    """
    jumps: list[TrafficJump] = []
    topic_days = sum(len(series) for topic, series in days.items() if topic is not None)
    for topic, series in days.items():
        tests = len(series) if topic is None else topic_days
        jumps += _daily_jumps(topic, series, _ALPHA / 3 / max(tests, 1))
    for by, ordered in builds.items():
        level = _ALPHA / 3 / max(sum(map(len, builds.values())), 1)
        for (earlier, since, before), (name, day, now) in pairwise(ordered):
            # Models that start on the same day serve side by side.
            if (by == "deploy" or day > since) and _differs(before, now, level):
                jump = TrafficJump(
                    by=by,
                    name=name,
                    day=day,
                    rate=rate_of(now),
                    before=rate_of(before),
                    compared_with=f"on {earlier}",
                )
                jumps.append(jump)
    return sorted(jumps, key=lambda jump: (jump.day, jump.topic or "", jump.by))


def _daily_jumps(
    topic: str | None, days: Mapping[date, Clusters], level: float
) -> Iterator[TrafficJump]:
    """A step is flagged on its first day only, and a return to the old rate is no jump."""
    usual: list[Clusters] = []
    former: list[Clusters] = []
    for day, now in sorted(days.items()):
        before = sum(usual, Clusters())
        if usual and _differs(before, now, level):
            if former and not _differs(sum(former, Clusters()), now, _ALPHA / 10):
                usual, former = former, []
            else:
                yield TrafficJump(
                    by="day",
                    name=day.isoformat(),
                    topic=topic,
                    day=day,
                    rate=rate_of(now),
                    before=rate_of(before),
                    compared_with=f"over {counted(len(usual), 'day')} before",
                )
                usual, former = [], usual
        usual = [*usual, now][-_DAYS_BACK:]


def _differs(before: Clusters, now: Clusters, level: float) -> bool:
    """Fisher's test, on counts shrunk by how much a conversation's replies resemble each other."""
    (bad_before, size_before), (bad_now, size_now) = _totals(before), _totals(now)
    low, high = sorted((bad_before / size_before, bad_now / size_now))
    if high - low < _LEAST_CHANGE or high < _LEAST_RATIO * low:
        return False
    share = (bad_before + bad_now) / (size_before + size_now)
    spread = sum(n * (bad - share * size) ** 2 for (bad, size), n in (before + now).items())
    resemblance = max(spread / ((size_before + size_now) * share * (1 - share)), 1)
    sides = [
        (round(bad / resemblance), max(round(size / resemblance), 1))
        for bad, size in ((bad_before, size_before), (bad_now, size_now))
    ]
    return 2 * _upper_tail(*sorted(sides, key=lambda side: side[0] / side[1])) < level


def _upper_tail(lower: tuple[int, int], higher: tuple[int, int]) -> float:
    """The chance that the higher side gets so many of the refusals, if they fall at random."""
    from scipy.stats import hypergeom  # takes a second to import

    return float(hypergeom.sf(higher[0] - 1, lower[1] + higher[1], lower[0] + higher[0], higher[1]))


def _totals(clusters: Clusters) -> tuple[int, int]:
    refusals = sum(bad * count for (bad, _), count in clusters.items())
    return refusals, sum(size * count for (_, size), count in clusters.items())
