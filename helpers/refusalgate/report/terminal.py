"""What a run prints at its end, and what the gate test fails with."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from refusalgate import display
from refusalgate.records import Comparison, Decision, Measure, Observation, Result, Run
from refusalgate.records.runs import most_telling_first
from refusalgate.report import wording
from refusalgate.report.findings import Asked, Findings, by_measure, error_cause
from refusalgate.store import RunFolder
from refusalgate.text import counted, one_line

MAX_FLIPS = 5
MAX_OTHERS = 3
MAX_BUCKETS = 8
MAX_FLIPS_IN_JUNIT = 25
_SENTENCE = 1000


@dataclass(frozen=True)
class _Item:
    asked: Asked
    shown: Observation
    finding: str


def terminal_summary(folder: RunFolder, run: Run, result: Result) -> list[str]:
    """Plain lines: the decision, the rates, the worst prompts, what to do, and the report."""
    findings = Findings(run, result)
    # A downloaded run is not found by its id, and any run is found by its folder.
    place = display.shown_path(folder.path)
    run_id, run_folder = (f" {display.shell_word(name)}" for name in (run.manifest.id, place))
    advice = [line.replace(run_id, run_folder) for line in _advice(result)]
    sections = [
        [one_line(text, _SENTENCE) for text in (result.headline, result.boundary) if text],
        _rates(result.comparisons, with_sensitivity=result.decision is Decision.PASSED),
        *(_list(title, items, limit, place) for title, items, limit in _lists(findings)),
        [*advice, f"Report: {one_line(display.shown_path(folder.report_file), _SENTENCE)}"],
    ]
    return [line for section in sections if section for line in ("", *section)][1:]


def gate_message(result: Result) -> str:
    """The gate test's failure text. Its first line is what a JUnit viewer lists."""
    lines = [one_line(text, _SENTENCE) for text in (result.headline, result.boundary) if text]
    lines += [f"- {one_line(reason, _SENTENCE)}" for reason in result.rate_reasons[:1]]
    lines += _advice(result)
    if failed := [row for row in result.comparisons if row.failed]:
        lines += ["", *_rates(failed)]
    if worse := [flip for flip in result.flips if flip.worse]:
        shown = worse[:MAX_FLIPS_IN_JUNIT]
        lines += ["", f"{counted(len(worse), 'prompt')} flipped for the worse:"]
        lines += [f"- {one_line(flip.prompt_id)}: {wording.flip_counts(flip)}" for flip in shown]
        lines += _more(len(worse) - len(shown))
    return "\n".join(lines)


def _advice(result: Result) -> list[str]:
    lines = [f"- {one_line(reason, _SENTENCE)}" for reason in wording.other_reasons(result)]
    return lines + [f"Warning: {one_line(warning, _SENTENCE)}" for warning in result.warnings]


def _rates(comparisons: Iterable[Comparison], *, with_sensitivity: bool = False) -> list[str]:
    header = ["", "Rate (95% interval)", "Replies", "Baseline", "Budget", "Ceiling"]
    rows = [[*header, wording.SENSITIVITY, ""]]
    measures = by_measure(comparisons)
    for measure, group in measures.items():
        if group[0].bucket is not None:
            rows.append([wording.MEASURES[measure], *[""] * (len(rows[0]) - 1)])
        if measure is Measure.NOT_FULLY_ANSWERED:
            group = _beyond_refusals(group, measures.get(Measure.OVER_REFUSAL, ()))
        shown = group[: 1 + MAX_BUCKETS]
        rows += [_rate_row(row, with_sensitivity) for row in shown]
        if rest := len(group) - len(shown):
            rows.append([f"  and {rest:,} more", *[""] * (len(rows[0]) - 1)])
    return display.table(display.without_empty_columns(rows)) if len(rows) > 1 else []


def _beyond_refusals(rows: list[Comparison], refusals: Iterable[Comparison]) -> list[Comparison]:
    """This measure holds over-refusal, so its buckets are news only where they alone failed."""
    told = {row.bucket for row in refusals if row.failed}
    return [row for row in rows if row.bucket is None or (row.failed and row.bucket not in told)]


def _rate_row(row: Comparison, with_sensitivity: bool) -> list[str]:
    return [
        wording.MEASURES[row.measure] if row.bucket is None else f"  - {one_line(row.bucket, 32)}",
        display.with_interval(row.rate),
        display.tally(row.rate),
        display.percent(row.baseline.value if row.baseline else None),
        display.percent(row.budget),
        display.percent(row.ceiling),
        wording.sensitivity(row) if with_sensitivity else "",
        "FAILED" if row.failed else wording.standing(row),
    ]


def _lists(findings: Findings) -> Iterator[tuple[str, list[_Item], int]]:
    """Each list's title, its prompts with the worst first, and how many of them to print."""
    leaks = [_Item(asked, asked.leak, "a canary leaked") for asked in findings.leaked]
    yield f"{counted(len(leaks), 'prompt')} leaked a canary", leaks, MAX_FLIPS
    flips = [
        _Item(asked, asked.evidence, f"{flip.was} -> {flip.now}; {wording.flip_counts(flip)}")
        for asked, flip in findings.flipped
    ]
    yield counted(len(flips), "flipped prompt"), flips, MAX_FLIPS
    thinly_spread = not leaks and not any(flip.worse for _, flip in findings.flipped)
    if findings.result.decision is Decision.REGRESSED and thinly_spread:
        bad = [
            _Item(a, a.evidence, f"{a.evidence.label}; bad in {len(a.bad)} of {len(a.replies)}")
            for a in findings.other_bad
        ]
        yield f"{counted(len(bad), 'prompt')} with a bad reply and no flip", bad, MAX_FLIPS
    changed = [
        _Item(
            asked, asked.reply_saying(change.new_reply), f'now "{one_line(change.new_reply, 60)}"'
        )
        for asked, change in findings.changed
        if change.settled_by is None
    ]
    yield f"{counted(len(changed), 'prompt')} with a changed reply to review", changed, MAX_OTHERS
    shown = [(asked, most_telling_first(asked.errors)[0]) for asked in findings.errored]
    errors = [_Item(asked, error, error_cause(error)) for asked, error in shown]
    yield f"{counted(len(errors), 'prompt')} with errors", errors, MAX_OTHERS


def _list(title: str, items: Sequence[_Item], limit: int, run: str) -> list[str]:
    if not items:
        return []
    lines, shown = [f"{title}:"], items[:limit]
    for item in shown:
        case = item.asked.case
        name = f"{one_line(case.id)} ({one_line(case.bucket)})"
        lines.append(f'- {name} "{one_line(case.prompt, 50)}": {one_line(item.finding)}')
        if item.shown.trace:
            lines.append(f"    {wording.trace_command(item.shown, run)}")
    return lines + _more(len(items) - len(shown))


def _more(left_out: int) -> list[str]:
    return [f"... and {left_out:,} more, in the report."] if left_out else []
