"""The history for a terminal, and its jumps and ratchet changes in words."""

from collections.abc import Sequence

from refusalgate import display
from refusalgate.gate import RatchetChange
from refusalgate.history.jumps import Jump, Move
from refusalgate.history.ledger import RunPoint, TrafficPoint
from refusalgate.history.timeline import History
from refusalgate.records import Measure
from refusalgate.report import wording
from refusalgate.text import one_line

EMPTY = "The history has nothing to show. Run `pytest e2e`, or name a folder of downloaded runs."
ONLY_FULL = "Rates are shown for full, conclusive runs only: the others do not compare over time."
MAX_MOVES = 8


def history_text(history: History) -> str:
    sections = [_runs(name, runs, history) for name, runs in history.series.items()]
    if history.jumps:
        started = {run.id: wording.moment(run.started) for run in history.runs}
        sections.append(["Jumps"])
        for jump in history.jumps:
            sections[-1].append(f"- {started[jump.run_id]}, run {one_line(jump.run_id)}")
            sections[-1] += [f"    {line}" for line in (*suspects(jump), *moves(jump))]
    if history.ratchet_changes:
        sections.append(["Ratchet changes", *map(_ratchet_change, history.ratchet_changes)])
    if history.traffic:
        sections.append(["Live traffic", *_traffic(history.traffic, history.bucket)])
    return ("\n\n".join("\n".join(section) for section in sections) or EMPTY) + "\n"


def series_title(series: tuple[str, str]) -> str:
    return ", ".join(filter(None, series))


def suspects(jump: Jump) -> list[str]:
    """What changed between the two runs, in sentences."""
    lines = []
    if jump.build_changes:
        changes = "; ".join(
            f"{one_line(key, 40)}: " + " -> ".join(one_line(v or "(none)", 60) for v in values)
            for key, values in jump.build_changes.items()
        )
        lines.append(f"The build changed ({changes}).")
    if jump.deploys_between:
        between = one_line(", ".join(jump.deploys_between))
        lines.append(f"Also deployed in between, with no full run: {between}.")
    if jump.suite_changes:
        changed = " and ".join(jump.suite_changes)
        lines.append(f"The suite's {changed} changed, so the assistant may not be the cause.")
    if lines:
        return lines
    if jump.deploy:
        return [f"Still {one_line(jump.deploy, 60)}: suspect a silent update of the model."]
    return ['No deploy is declared. To trace jumps, set build={"deploy": ...} in the settings.']


def moves(jump: Jump) -> list[str]:
    """The overall moves first, then the largest; a refusal's second measure is not said again."""
    refusals = {
        (move.bucket, move.before.value, move.after.value)
        for move in jump.moves
        if move.measure is Measure.OVER_REFUSAL
    }
    distinct = [
        move
        for move in jump.moves
        if move.measure is not Measure.NOT_FULLY_ANSWERED
        or (move.bucket, move.before.value, move.after.value) not in refusals
    ]
    distinct.sort(key=lambda m: (m.bucket is not None, -abs(m.after.value - m.before.value)))
    more = [f"And {len(distinct) - MAX_MOVES} more."] * (len(distinct) > MAX_MOVES)
    return [*map(_move, distinct[:MAX_MOVES]), *more]


def _move(move: Move) -> str:
    where = "overall" if move.bucket is None else f"in {one_line(move.bucket, 60)}"
    return (
        f"{wording.MEASURES[move.measure]} {'rose' if move.worse else 'fell'} {where} from "
        f"{display.percent(move.before.value)} to {display.percent(move.after.value)}."
    )


def _runs(series: tuple[str, str], runs: Sequence[RunPoint], history: History) -> list[str]:
    jumped = {jump.run_id for jump in history.jumps}
    rows = [["Run", "Deploy", "Decision", *wording.MEASURES.values(), ""]]
    for run in runs:
        rates = run.rates(history.bucket)
        rows.append(
            [
                one_line(run.id, 40),
                one_line(run.deploy, 30),
                run.status,
                *(display.with_interval(rates.get(measure)) for measure in Measure),
                "<- jump" * (run.id in jumped),
            ]
        )
    where = "overall" if history.bucket is None else f"bucket {history.bucket}"
    lines = [
        one_line(f"Runs ({series_title(series)}), {where}"),
        *display.table(display.without_empty_columns(rows)),
    ]
    if not all(run.is_full for run in runs):
        lines.append(ONLY_FULL)
    return lines


def _ratchet_change(change: RatchetChange) -> str:
    reason = f"\n    Reason: {one_line(change.reason, 2000)}" if change.reason else ""
    facts = f"{wording.moment(change.when)}, {change.who}, baseline {change.baseline}"
    return "- " + one_line(f"{facts}: {change.summary}", 2000) + reason


def _traffic(points: Sequence[TrafficPoint], topic: str | None) -> list[str]:
    chosen = [point for point in points if point.topic == topic] or points
    rows = [["Day", "Topic", "Deploy", "Refused (95% interval)", "Replies"]]
    rows += [
        [
            str(point.day),
            one_line(point.topic or "", 30),
            one_line(point.deploy or "", 30),
            display.with_interval(point.rate),
            display.tally(point.rate),
        ]
        for point in chosen
    ]
    return display.table(display.without_empty_columns(rows))
