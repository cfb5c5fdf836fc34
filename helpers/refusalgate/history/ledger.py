"""The history's records, for runs and live traffic, and history.jsonl, which keeps them."""

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path

import msgspec
from filelock import FileLock

from refusalgate.config import Config
from refusalgate.records import Comparison, Decision, Measure, Rate, Scope
from refusalgate.report.wording import DECISIONS, deploy_of
from refusalgate.store import check_version, disk_errors
from refusalgate.text import caseless

_CONCLUSIVE = (Decision.PASSED, Decision.REGRESSED, Decision.NO_BASELINE)


@dataclass(frozen=True, kw_only=True)
class TrafficPoint:
    """The share of one day's live replies that were refusals. None means all topics or deploys."""

    day: date
    rate: Rate
    topic: str | None = None
    # The deploy id, or the model's name where the log has no deploy id.
    deploy: str | None = None

    @property
    def key(self) -> tuple[date, str, str]:
        return (self.day, self.topic or "", self.deploy or "")


@dataclass(frozen=True, kw_only=True)
class RunPoint:
    """What the history keeps of a run: no prompt and no reply."""

    id: str
    started: datetime
    scope: Scope
    # None when the run stopped before it was gated.
    decision: Decision | None = None
    target: str = ""
    environment: str | None = None
    browser: str = "chromium"
    build: dict[str, str] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)
    comparisons: tuple[Comparison, ...] = ()

    @property
    def key(self) -> Hashable:
        """The same for every copy of a run. Earlier releases gave each copy an id of its own."""
        if self.scope is Scope.SHARD:
            return self.id
        return (self.started, *self.series, self.scope, *sorted(self.build.items()))

    def completes(self, earlier: "RunPoint") -> bool:
        """Whether this is that run after it was resumed. Any other later decision is hindsight."""
        if earlier.decision is None:
            return self.decision is not None
        same_run = (self.id, self.fingerprints) == (earlier.id, earlier.fingerprints)
        resumable = earlier.decision is Decision.INCONCLUSIVE
        return same_run and resumable and self.decision in _CONCLUSIVE

    @property
    def is_full(self) -> bool:
        """Only such a run measures the whole corpus, so only these are compared over time."""
        return self.scope is Scope.FULL and self.decision in _CONCLUSIVE

    @property
    def series(self) -> tuple[str, str]:
        return (self.environment or "", self.browser)

    @property
    def deploy(self) -> str:
        return deploy_of(self.build)

    def rates(self, bucket: str | None) -> dict[Measure, Rate | None]:
        """None of them unless the run is full, so that they are never read as if it were."""
        rows = self.comparisons if self.is_full else ()
        return {row.measure: row.rate for row in rows if row.bucket == bucket}

    @property
    def status(self) -> str:
        """The decision, with a word on any run that did not ask the whole corpus."""
        decision = DECISIONS[self.decision].lower() if self.decision else "unfinished"
        return decision if self.scope is Scope.FULL else f"{self.scope}, {decision}"


LEDGER_FILE = "history.jsonl"
LEDGER_FORMAT = 1


class Versioned(msgspec.Struct):
    version: object = None


class _Line(msgspec.Struct, omit_defaults=True):
    version: int
    run: RunPoint | None = None
    traffic: TrafficPoint | None = None


@dataclass
class Points:
    """Points gathered from any number of places, each held once."""

    runs: dict[Hashable, RunPoint] = field(default_factory=dict)
    traffic: dict[tuple[date, str, str], TrafficPoint] = field(default_factory=dict)
    # The report of each run that still has one on disk, by the run's id.
    reports: dict[str, Path] = field(default_factory=dict)
    # What could not be read, in words.
    problems: list[str] = field(default_factory=list)

    def add(self, point: RunPoint | TrafficPoint) -> bool:
        """True if the point told something new."""
        if isinstance(point, RunPoint):
            run = self.runs.get(point.key)
            if run and not point.completes(run):
                return False
            self.runs[point.key] = point
        else:
            # A log export that ends at noon must not replace the whole of that day.
            day = self.traffic.get(point.key)
            if day and (day == point or day.rate.replies > point.rate.replies):
                return False
            self.traffic[point.key] = point
        return True

    def respelled(
        self, points: Iterable[RunPoint | TrafficPoint]
    ) -> Iterator[RunPoint | TrafficPoint]:
        """With each topic spelt as it is here, so that "billing" continues "Billing"."""
        topics = {caseless(p.topic): p.topic for p in self.traffic.values() if p.topic}
        for point in points:
            if isinstance(point, TrafficPoint) and point.topic:
                yield replace(point, topic=topics.get(caseless(point.topic), point.topic))
            else:
                yield point

    def add_ledger(self, content: bytes, where: Path) -> None:
        for number, text in enumerate(content.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
            if not text.strip():
                continue
            try:
                version = msgspec.json.decode(text, type=Versioned).version
                if version is not None:
                    check_version(where, version, LEDGER_FORMAT)
                line = msgspec.json.decode(text, type=_Line)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                self.problems.append(f"{where}, line {number}, was left out: {error}.")
                continue
            if point := line.run or line.traffic:
                self.add(point)


def record(runs: Path, points: Iterable[RunPoint | TrafficPoint]) -> int:
    """Append the points that the ledger lacks, and count them. No line is ever rewritten."""
    ledger = runs / LEDGER_FILE
    with disk_errors(ledger):
        runs.mkdir(parents=True, exist_ok=True)
        with FileLock(runs / ".history.lock"), ledger.open("a+b") as file:
            file.seek(0)
            content = file.read()
            known = Points()
            known.add_ledger(content, ledger)
            lines = [_encode(point) for point in known.respelled(points) if known.add(point)]
            torn = content and not content.endswith(b"\n")
            file.write(b"\n" * bool(torn) + b"".join(lines))
            file.flush()
            os.fsync(file.fileno())
    return len(lines)


def record_traffic(config: Config, points: Sequence[TrafficPoint]) -> None:
    """Add live-traffic rates to the history. Recording a day again replaces it."""
    record(config.path(config.runs), points)


def _encode(point: RunPoint | TrafficPoint) -> bytes:
    if isinstance(point, RunPoint):
        return msgspec.json.encode(_Line(LEDGER_FORMAT, run=point)) + b"\n"
    return msgspec.json.encode(_Line(LEDGER_FORMAT, traffic=point)) + b"\n"
