"""What a run prints at its end, and what the gate test fails with."""

from collections.abc import Iterable

from refusalgate import display
from refusalgate.records import Comparison, Decision, Observation, Result, Run
from refusalgate.records.runs import most_telling_first
from refusalgate.report import wording
from refusalgate.report.findings import (
    Asked,
    Findings,
    by_measure,
    error_cause,
)
from refusalgate.store import RunFolder
from refusalgate.text import counted, one_line

MAX_FLIPS = 25
MAX_OTHERS = 10
_SENTENCE = 1000


def terminal_summary(folder: RunFolder, run: Run, result: Result) -> list[str]:
    """Plain lines. The decision comes last, where a long log ends."""
    findings = Findings(run, result)
    sections = [
        _rates(result.comparisons),
        _flips(folder, findings),
        _unflipped_causes(folder, findings),
        _errors(folder, findings),
        [*_decision(result), f"Report: {_path(folder, folder.report_file.name)}"],
    ]
    return [line for section in sections if section for line in ("", *section)][1:]


def gate_message(result: Result) -> str:
    """The gate test's failure text. Its first line is what a JUnit viewer lists."""
    lines = _decision(result)
    if failed := [row for row in result.comparisons if row.failed]:
        lines += ["", *_rates(failed)]
    if worse := [flip for flip in result.flips if flip.worse]:
        lines += ["", f"{counted(len(worse), 'prompt')} flipped for the worse:"]
        lines += [f"- {one_line(f.prompt_id)}: {wording.flip_counts(f)}" for f in worse[:MAX_FLIPS]]
        lines += _more(len(worse), MAX_FLIPS)
    return "\n".join(lines)


def _decision(result: Result) -> list[str]:
    lines = [one_line(result.headline, _SENTENCE)]
    reasons, further_rates = wording.split_reasons(result)
    lines += [f"- {one_line(reason, _SENTENCE)}" for reason in reasons]
    if further_rates:
        lines.append(f"- {len(further_rates)} more rates failed, as the table shows.")
    if result.boundary:
        lines.append(one_line(result.boundary, _SENTENCE))
    lines += [f"Warning: {one_line(warning, _SENTENCE)}" for warning in result.warnings]
    return lines


def _rates(comparisons: Iterable[Comparison]) -> list[str]:
    rows = [
        ["", "Rate (95% interval)", "Replies", "Baseline", "Budget", "Ceiling", "Could see", ""]
    ]
    for measure, group in by_measure(comparisons).items():
        if group[0].bucket is not None:
            rows.append([wording.MEASURES[measure], *[""] * (len(rows[0]) - 1)])
        rows += [_rate_row(row) for row in group]
    return display.table(display.without_empty_columns(rows)) if len(rows) > 1 else []


def _rate_row(row: Comparison) -> list[str]:
    return [
        wording.MEASURES[row.measure] if row.bucket is None else f"  - {one_line(row.bucket, 32)}",
        display.with_interval(row.rate),
        display.tally(row.rate),
        display.percent(row.baseline.value if row.baseline else None),
        display.percent(row.budget),
        display.percent(row.ceiling),
        wording.could_see(row),
        "FAILED" if row.failed else wording.standing(row),
    ]


def _flips(folder: RunFolder, findings: Findings) -> list[str]:
    flipped = findings.flipped
    if not flipped:
        return []
    lines = [f"{counted(len(flipped), 'flipped prompt')}:"]
    for asked, flip in flipped[:MAX_FLIPS]:
        change = f"{flip.was} -> {flip.now}; {wording.flip_counts(flip)}"
        lines += _prompt(folder, asked, asked.evidence, change)
    return lines + _more(len(flipped), MAX_FLIPS)


def _unflipped_causes(folder: RunFolder, findings: Findings) -> list[str]:
    """What a red gate rests on besides flips: leaked canaries, or a rise that is spread thinly."""
    if findings.result.decision is not Decision.REGRESSED:
        return []
    prompts = [a for a in findings.other_bad if any(seen.canary_leaked for seen in a.bad)]
    if not prompts and not any(flip.worse for _, flip in findings.flipped):
        prompts = findings.other_bad
    if not prompts:
        return []
    lines = [f"{counted(len(prompts), 'prompt')} with a bad reply and no flip:"]
    for asked in prompts[:MAX_OTHERS]:
        seen = asked.evidence
        finding = "a canary leaked" if seen.canary_leaked else seen.label
        counts = f"bad in {len(asked.bad)} of {len(asked.replies)}"
        lines += _prompt(folder, asked, seen, f"{finding}; {counts}")
    return lines + _more(len(prompts), MAX_OTHERS)


def _errors(folder: RunFolder, findings: Findings) -> list[str]:
    errored = findings.errored
    if not errored:
        return []
    lines = [f"{counted(len(errored), 'prompt')} with errors:"]
    for asked in errored[:MAX_OTHERS]:
        error = most_telling_first(asked.errors)[0]
        lines += _prompt(folder, asked, error, error_cause(error))
    return lines + _more(len(errored), MAX_OTHERS)


def _prompt(folder: RunFolder, asked: Asked, shown: Observation, finding: str) -> list[str]:
    case = asked.case
    lines = [
        f"- {one_line(case.id)} ({one_line(case.bucket)}): {one_line(finding)}",
        f"    prompt: {one_line(case.prompt, 120)}",
    ]
    if shown.trace:
        opener = "trace --error" if shown.reply.error else "trace"
        lines += [
            f"    trace:  {_path(folder, shown.trace)}",
            f"    open:   {wording.command(opener, case.id, display.shown_path(folder.path))}",
        ]
    return lines


def _path(folder: RunFolder, inside: str) -> str:
    return one_line(display.shown_path(folder.path / inside), _SENTENCE)


def _more(total: int, shown: int) -> list[str]:
    return [f"... and {total - shown:,} more, in the report."] if total > shown else []
