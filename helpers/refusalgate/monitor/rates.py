"""The refusal rate in logs, by day, topic, model and deploy."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from refusalgate.config import Config
from refusalgate.errors import BrokenRunError
from refusalgate.history import TrafficPoint
from refusalgate.logs.traffic import Coverage, Progress, Window, open_traffic
from refusalgate.monitor.jumps import Clusters, TrafficJump, find_jumps, rate_of
from refusalgate.monitor.shadow import Shadow, compare_on_shadow_traffic
from refusalgate.records import Rate

MONITOR_FORMAT = 1
# Each topic is a series in the metrics export, and a column of free text would make millions.
_MOST_TOPICS = 50
_OTHER_TOPICS = f"""
    UPDATE turns SET topic = coalesce((SELECT topic FROM turns WHERE topic_key = 'other'), 'other')
    WHERE EXISTS (SELECT * FROM turns WHERE topic != '') AND topic NOT IN (
        SELECT topic FROM turns WHERE topic != ''
        GROUP BY topic ORDER BY count(*) DESC, topic LIMIT {_MOST_TOPICS}
    )
"""
_BUILD = "iif(deploy = '', model, deploy)"


@dataclass(frozen=True, kw_only=True)
class Monitored:
    version: int = MONITOR_FORMAT
    coverage: Coverage
    overall: Rate
    # Under day, topic, model and deploy, then by name.
    rates: dict[str, dict[str, Rate]]
    jumps: list[TrafficJump]
    shadow: Shadow | None


def monitor(
    logs: Sequence[Path],
    config: Config,
    window: Window,
    progress: Progress,
    compare: tuple[str, str] | None = None,
) -> tuple[Monitored, list[TrafficPoint]]:
    """The findings, and the points that the history keeps of them."""
    with open_traffic(logs, config, window, progress, by_day=True) as traffic:
        db, coverage = traffic.db, traffic.coverage
        if coverage.errors == coverage.turns:
            raise BrokenRunError(
                "No turn has a reply to judge, so there is no rate. If the log holds replies, "
                "name their column with --column reply=NAME."
            )
        progress("Working out the rates")
        db.execute(_OTHER_TOPICS)
        by = {name: _clusters(db, name) for name in ("day", "topic", "model", "deploy")}
        topic_days = _clusters(db, "day", "topic")
        builds = {name: _oldest_first(db, name, by[name]) for name in ("deploy", "model")}
        found = Monitored(
            coverage=coverage,
            overall=rate_of(_clusters(db, "'all'")[("all",)]),
            rates={
                name: {key: rate_of(clusters) for (key,), clusters in slices.items()}
                for name, slices in by.items()
            },
            jumps=find_jumps(_series(by["day"], topic_days), builds),
            shadow=compare_on_shadow_traffic(db, *compare) if compare else None,
        )
        points = [
            *_points(by["day"]),
            *_points(topic_days, "topic"),
            *_points(_clusters(db, "day", _BUILD), "deploy"),
        ]
        return found, points


_Slices = dict[tuple[str, ...], Clusters]


def _clusters(db: sqlite3.Connection, *columns: str) -> _Slices:
    """For each value of the columns. One conversation's replies are one piece of evidence."""
    named = ", ".join(f"{column} AS key{number}" for number, column in enumerate(columns))
    keys = ", ".join(f"key{number}" for number in range(len(columns)))
    known = " AND ".join(f"{column} != ''" for column in columns)
    rows = db.execute(
        f"""SELECT {keys}, refusals, replies, count(*) FROM (
            SELECT {named}, sum(label = 'refused') AS refusals, count(*) AS replies FROM turns
            WHERE label != 'error' AND {known} GROUP BY {keys}, iif(conversation, thread, -id)
        ) GROUP BY {keys}, refusals, replies ORDER BY {keys}"""
    )
    slices: defaultdict[tuple[str, ...], Clusters] = defaultdict(Clusters)
    for *key, refusals, replies, count in rows:
        slices[tuple(key)][refusals, replies] = count
    return slices


def _series(days: _Slices, topic_days: _Slices) -> dict[str | None, dict[date, Clusters]]:
    series: defaultdict[str | None, dict[date, Clusters]] = defaultdict(dict)
    for (day, *topic), clusters in (days | topic_days).items():
        series[topic[0] if topic else None][date.fromisoformat(day)] = clusters
    return series


def _oldest_first(
    db: sqlite3.Connection, column: str, slices: _Slices
) -> list[tuple[str, date, Clusters]]:
    rows = db.execute(
        f"SELECT {column}, min(day) FROM turns WHERE day NOTNULL GROUP BY 1 ORDER BY min(time), 1"
    )
    return [(n, date.fromisoformat(day), slices[(n,)]) for n, day in rows if (n,) in slices]


def _points(slices: _Slices, field: str = "") -> list[TrafficPoint]:
    return [
        TrafficPoint(
            day=date.fromisoformat(day),
            rate=rate_of(clusters),
            topic=name[0] if field == "topic" else None,
            deploy=name[0] if field == "deploy" else None,
        )
        for (day, *name), clusters in slices.items()
    ]
