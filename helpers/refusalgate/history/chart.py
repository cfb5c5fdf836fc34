"""The history as a page of charts: each measure overall, then a small one for each bucket."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from pathlib import Path

from refusalgate import display
from refusalgate.gate.baseline import baseline_name
from refusalgate.history import terminal
from refusalgate.history.ledger import RunPoint, TrafficPoint
from refusalgate.history.timeline import History
from refusalgate.records import Measure, Rate
from refusalgate.report import wording
from refusalgate.report.markup import Axis, relative_link, render

# With more than this many points, only those that failed or jumped get a dot.
MAX_DOTS = 60


@dataclass(frozen=True, kw_only=True)
class Dot:
    # Which run or day, counted from 0.
    slot: int
    rate: Rate
    title: str
    budget: float | None = None
    failed: bool = False
    jumped: bool = False


@dataclass(kw_only=True)
class Chart:
    """Positions run from 0 to 100, from the left and from the top."""

    title: str
    slots: int
    ends: tuple[str, str]
    axis: Axis = field(default_factory=lambda: Axis(1))
    dots: list[Dot] = field(default_factory=list)

    def x(self, slot: float) -> float:
        return round(100 * (slot + 0.5) / self.slots, 2)

    def y(self, share: float) -> float:
        return round(100 - self.axis.at(share), 2)

    @property
    def line(self) -> str:
        return self._points((dot.slot, dot.rate.value) for dot in self.dots)

    @property
    def band(self) -> str:
        widths = (-0.1, 0.1) if len(self.dots) == 1 else (0,)
        edge = [(dot.slot + width, dot.rate) for dot in self.dots for width in widths]
        return self._points([(x, r.high) for x, r in edge] + [(x, r.low) for x, r in edge[::-1]])

    @property
    def budget(self) -> str:
        limits = [(dot.slot, dot.budget) for dot in self.dots if dot.budget is not None]
        return self._points((x + half, limit) for x, limit in limits for half in (-0.5, 0.5))

    def marked(self, large: bool) -> list[Dot]:
        few = len(self.dots) <= (MAX_DOTS if large else MAX_DOTS // 6)
        return [dot for dot in self.dots if few or dot.failed or dot.jumped]

    def _points(self, points: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{self.x(slot)},{self.y(share)}" for slot, share in points)


@dataclass(frozen=True, kw_only=True)
class Series:
    title: str
    runs: Sequence[RunPoint]
    charts: dict[Measure, list[Chart]]
    # Places between runs, with the number of the ratchet change made there.
    accepts: list[tuple[float, int]]


def history_page(history: History, folder: Path | None = None) -> str:
    """Links to the reports are relative to `folder`, where the page will be saved."""
    return render(
        "history.html",
        reports={run_id: _link(file, folder) for run_id, file in history.reports.items()},
        history=history,
        series=[_series(name, runs, history) for name, runs in history.series.items()],
        traffic=_traffic_charts(history.traffic),
        runs={run.id: run for run in history.runs},
        jump_numbers={jump.run_id: number for number, jump in enumerate(history.jumps, 1)},
        terminal=terminal,
    )


def _link(report: Path, folder: Path | None) -> str:
    if folder is None or folder.resolve().anchor != report.anchor:
        return report.as_uri()
    return relative_link(Path(os.path.relpath(report, folder.resolve())).as_posix())


def _series(name: tuple[str, str], runs: Sequence[RunPoint], history: History) -> Series:
    full = [run for run in runs if run.is_full]
    jumped = {(j.run_id, move.measure, move.bucket) for j in history.jumps for move in j.moves}
    dots: dict[Measure, defaultdict[str | None, list[Dot]]] = {
        m: defaultdict(list) for m in Measure
    }
    for slot, run in enumerate(full):
        for row in run.comparisons:
            if row.rate:
                facts = (display.with_interval(row.rate), wording.moment(run.started), run.deploy)
                dot = Dot(
                    slot=slot,
                    rate=row.rate,
                    title=", ".join(filter(None, facts)),
                    budget=row.budget,
                    failed=row.failed,
                    jumped=(run.id, row.measure, row.bucket) in jumped,
                )
                dots[row.measure][row.bucket].append(dot)
    ends = [str(run.started.astimezone(UTC).date()) for run in full]
    return Series(
        title=terminal.series_title(name),
        runs=runs,
        charts={m: _charts(dots[m], len(full), (ends[0], ends[-1])) for m in Measure if dots[m]},
        accepts=[
            (sum(run.started <= change.when for run in full) - 0.5, number)
            for number, change in enumerate(history.ratchet_changes, 1)
            if change.baseline == baseline_name(*name)
        ],
    )


def _traffic_charts(points: Sequence[TrafficPoint]) -> list[Chart]:
    if not points:
        return []
    first = points[0].day
    dots: defaultdict[str | None, list[Dot]] = defaultdict(list)
    for point in points:
        name = ", ".join(filter(None, (point.topic, point.deploy))) or None
        title = f"{display.with_interval(point.rate)}, {point.day}, {display.tally(point.rate)}"
        dots[name].append(Dot(slot=(point.day - first).days, rate=point.rate, title=title))
    days = (points[-1].day - first).days + 1
    return _charts(dots, days, (str(first), str(points[-1].day)))


def _charts(dots: dict[str | None, list[Dot]], slots: int, ends: tuple[str, str]) -> list[Chart]:
    """The first has an axis of its own. The others share one, so that they can be compared."""
    first, *others = sorted(dots, key=lambda name: (name is not None, name or ""))

    def axis(names: Iterable[str | None]) -> Axis:
        return Axis.holding(
            s for name in names for d in dots[name] for s in (d.rate.high, d.budget)
        )

    shared = axis(others)
    return [
        Chart(
            title=name or "Overall",
            slots=slots,
            ends=ends,
            axis=axis([first]) if name == first else shared,
            dots=dots[name],
        )
        for name in (first, *others)
    ]
