"""The newest rates in Prometheus's text format.

Samples carry no time stamps, which the Pushgateway and the textfile collector both refuse.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, time

from refusalgate.history.ledger import RunPoint, TrafficPoint
from refusalgate.records import Decision, Rate
from refusalgate.text import one_line

_HELP = {
    "rate": "Share of replies that count against the build, in the latest full run.",
    "rate_low": "Lower end of the rate's 95% interval.",
    "rate_high": "Upper end of the rate's 95% interval.",
    "replies": "Replies behind the rate.",
    "baseline_rate": "The same rate in the baseline.",
    "budget": "The baseline's rate plus the tolerance.",
    "failed": "1 if this rate failed the gate.",
    "run_info": "The id and deploy of the latest full run.",
    "run_timestamp_seconds": "When the latest full run started.",
    "decision": "1 for the decision on the latest gated run of each scope, 0 for the others.",
    "traffic_rate": "Share of live replies that were refusals, on the latest recorded day.",
    "traffic_rate_low": "Lower end of the live rate's 95% interval.",
    "traffic_rate_high": "Upper end of the live rate's 95% interval.",
    "traffic_replies": "Live replies behind the rate.",
    "traffic_timestamp_seconds": "The start of the latest recorded day.",
}
# Control characters that the format has no escape for, and the "##" of CI log commands.
_UNSAFE_IN_A_LOG = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e]|(?<=#)#")
_Sample = tuple[str, dict[str, str], float]


def prometheus_text(runs: Sequence[RunPoint], traffic: Sequence[TrafficPoint] = ()) -> str:
    """`runs` is oldest first. A smoke, partial or broken run gives its decision and no rate."""
    samples = [*_decisions(runs), *_traffic(traffic)]
    for run in {run.series: run for run in runs if run.is_full}.values():
        samples += _full_run(run)
    families: defaultdict[str, list[str]] = defaultdict(list)
    for name, labels, value in samples:
        families[name].append(f"refusalgate_{name}{_labels(labels)} {round(value, 6)}\n")
    return "".join(
        f"# HELP refusalgate_{name} {text}\n# TYPE refusalgate_{name} gauge\n"
        + "".join(families[name])
        for name, text in _HELP.items()
        if name in families
    )


def _series(run: RunPoint) -> dict[str, str]:
    return {"environment": run.environment or "", "browser": run.browser}


def _decisions(runs: Iterable[RunPoint]) -> Iterator[_Sample]:
    for run in {(run.series, run.scope): run for run in runs if run.decision}.values():
        for decision in Decision:
            labels = {**_series(run), "scope": run.scope, "decision": decision}
            yield "decision", labels, int(decision is run.decision)


def _full_run(run: RunPoint) -> Iterator[_Sample]:
    yield "run_info", {**_series(run), "run": run.id, "deploy": one_line(run.deploy)}, 1
    yield "run_timestamp_seconds", _series(run), int(run.started.timestamp())
    for row in run.comparisons:
        labels = {**_series(run), "measure": row.measure, "bucket": row.bucket or ""}
        yield "failed", labels, int(row.failed)
        if row.rate:
            yield from _rate("", labels, row.rate)
        if row.baseline:
            yield "baseline_rate", labels, row.baseline.value
        if row.budget is not None:
            yield "budget", labels, row.budget


def _traffic(points: Sequence[TrafficPoint]) -> Iterator[_Sample]:
    if not points:
        return
    day = max(point.day for point in points)
    yield "traffic_timestamp_seconds", {}, int(datetime.combine(day, time(), UTC).timestamp())
    for point in points:
        if point.day == day:
            labels = {"topic": point.topic or "", "deploy": point.deploy or ""}
            yield from _rate("traffic_", labels, point.rate)


def _rate(prefix: str, labels: dict[str, str], rate: Rate) -> Iterator[_Sample]:
    yield f"{prefix}rate", labels, rate.value
    yield f"{prefix}rate_low", labels, rate.low
    yield f"{prefix}rate_high", labels, rate.high
    yield f"{prefix}replies", labels, rate.replies


def _labels(labels: dict[str, str]) -> str:
    pairs = ",".join(f'{name}="{_escaped(value)}"' for name, value in labels.items())
    return f"{{{pairs}}}" if pairs else ""


def _escaped(value: str) -> str:
    value = _UNSAFE_IN_A_LOG.sub(lambda found: f"\\u{ord(found[0]):04x}", value)
    return value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
