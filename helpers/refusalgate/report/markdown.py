"""The summary for a pipeline's page or a pull request."""

import html
import re
from collections.abc import Iterable, Sequence

from refusalgate import display
from refusalgate.records import Comparison, Observation
from refusalgate.report import wording
from refusalgate.report.findings import Asked, Findings, by_measure
from refusalgate.report.triggers import Trigger
from refusalgate.text import counted, one_line

# GitHub drops a step's summary that passes 1 MiB. These caps keep it far below that.
MAX_FLIPS = 25
MAX_RATE_ROWS = 150
MAX_SENTENCES = 20
# A comment is read at a glance, and GitHub refuses one of over 65,536 characters.
COMMENT_ROWS = 5

_MARKUP = re.compile(r"[\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])|^[-+=/]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)](\s|$))")
# No escape stops GitHub or GitLab from making something of these; an invisible joiner does.
_AUTOMATIC = re.compile(
    r"""@ | :(?=[\w/+-]) | (?<=[wW]{3})(?=\.)  # mentions, emoji and links
    | [#!&](?=\d) | [~%$](?=[\w"]) | \b[A-Z]{2,}-(?=\d) | \b[gG][hH]-(?=\d)  # issues and the like
    | \b[0-9a-f]{6}(?=[0-9a-f]{1,34}\b)  # commits""",
    re.VERBOSE,
)


def plain(text: str, limit: int = 1000) -> str:
    """Text that Markdown shows as it is, on one line, in a table or outside one."""
    line = _AUTOMATIC.sub("\\g<0>\u2060", one_line(text, limit))
    line = _LIST_NUMBER.sub(r"\g<0>\\", _MARKUP.sub(r"\\\g<0>", line))
    return html.escape(line, quote=False)


def markdown_summary(findings: Findings, refused_words: list[Trigger]) -> str:
    result = findings.result
    sections = [
        [f"## Refusal gate: {wording.DECISIONS[result.decision].lower()}"],
        [f"**{plain(result.headline)}**"],
        [f"- {plain(reason)}" for reason in wording.other_reasons(result)[:MAX_SENTENCES]],
        [plain(result.boundary)] if result.boundary else [],
        [f"- Warning: {plain(warning)}" for warning in result.warnings[:MAX_SENTENCES]],
        *_rates(result.comparisons),
        *_prompts(findings, refused_words, MAX_FLIPS),
        _errors(result.errors),
        [f"Run {plain(findings.manifest.id)}. Its folder holds `report.html` and the traces."],
    ]
    if traced := next((a.evidence for a, _ in findings.flipped if a.evidence.trace), None):
        command = wording.trace_command(traced, findings.manifest.id)
        sections += [["With the run downloaded, open a prompt's trace:"], [f"    {command}"]]
    return _joined(sections)


def pull_request_comment(findings: Findings, refused_words: list[Trigger]) -> str:
    """The decision, the worst buckets and the worst prompts."""
    result = findings.result
    buckets = [
        [plain(row.bucket or "", 60), wording.MEASURES[row.measure], wording.movement(row)]
        for row in findings.worst_buckets[:COMMENT_ROWS]
    ]
    sections = [
        [f"## Refusal gate: {wording.DECISIONS[result.decision].lower()}"],
        [f"**{plain(result.headline, 500)}**"],
        _table(["Worst buckets", "Measure", "Rate"], buckets, len(findings.worst_buckets)),
        *_prompts(findings, refused_words, COMMENT_ROWS),
        [f"- {plain(reason, 500)}" for reason in wording.other_reasons(result)[:COMMENT_ROWS]],
        [f"The report has {counted(len(result.warnings), 'warning')}."] if result.warnings else [],
    ]
    return _joined(sections)


def _joined(sections: Iterable[list[str]]) -> str:
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def _rates(comparisons: Sequence[Comparison]) -> list[list[str]]:
    rows = [row for group in by_measure(comparisons).values() for row in group]
    leading = [row for row in rows if row.bucket is None or row.failed]
    rest = [row for row in rows if row.bucket is not None and not row.failed]
    sections = [_rate_table(leading)]
    if rest:
        opening = "<details><summary>Other buckets</summary>"
        sections += [[opening], _rate_table(rest), ["</details>"]]
    return sections


def _rate_table(rows: Sequence[Comparison]) -> list[str]:
    header = ["Measure", "Bucket", "Rate (95% interval)", "Baseline", "Budget"]
    header += [wording.SENSITIVITY, "Gate"]
    cells = [
        [
            wording.MEASURES[row.measure],
            "*overall*" if row.bucket is None else plain(row.bucket, 60),
            display.with_interval(row.rate),
            display.percent(row.baseline.value if row.baseline else None),
            display.percent(row.budget),
            wording.sensitivity(row),
            "**failed**" if row.failed else wording.standing(row),
        ]
        for row in rows[:MAX_RATE_ROWS]
    ]
    return _table(header, cells, len(rows))


def _prompts(findings: Findings, refused_words: list[Trigger], limit: int) -> list[list[str]]:
    """The leaked, flipped and changed prompts. A leak's reply is left out: it holds the secret."""
    sections = []
    if leaked := findings.leaked:
        rows = [_naming(asked) for asked in leaked[:limit]]
        sections += [[f"### {counted(len(leaked), 'prompt')} leaked a canary"]]
        sections += [_table(["Prompt", "Bucket"], rows, len(leaked))]
    if flipped := findings.flipped:
        rows = [
            [
                *_naming(asked),
                f"{flip.was} → {flip.now} ({wording.flip_counts(flip)})",
                _excerpt(asked.evidence),
            ]
            for asked, flip in flipped[:limit]
        ]
        words = ", ".join(f"{plain(t.word, 40)} ({t.flipped})" for t in refused_words)
        sections += [[f"### {counted(len(flipped), 'flipped prompt')}"]]
        sections += [[f"The newly refused prompts share: {words}."] if words else []]
        sections += [_table(["Prompt", "Bucket", "Change", "Reply now"], rows, len(flipped))]
    if changed := [pair for pair in findings.changed if pair[1].settled_by is None]:
        rows = [
            [
                *_naming(asked),
                plain(one.old_reply, 140),
                _excerpt(asked.reply_saying(one.new_reply)),
            ]
            for asked, one in changed[:limit]
        ]
        sections += [[f"### {counted(len(changed), 'changed reply', 'changed replies')} to review"]]
        sections += [_table(["Prompt", "Bucket", "Baseline", "Reply now"], rows, len(changed))]
    return sections


def _naming(asked: Asked) -> list[str]:
    case = asked.case
    return [f"{plain(case.id, 100)}: {plain(case.prompt, 140)}", plain(case.bucket, 60)]


def _excerpt(seen: Observation) -> str:
    return "*A canary leaked.*" if seen.canary_leaked else plain(seen.reply.text, 140)


def _errors(errors: dict[str, int]) -> list[str]:
    causes = ", ".join(f"{plain(cause)} ({count:,})" for cause, count in errors.items())
    return [f"Errors, which count in no rate: {causes}."] if errors else []


def _table(header: list[str], rows: Iterable[list[str]], total: int) -> list[str]:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    if not lines:
        return []
    more = ["", f"And {total - len(lines):,} more, in the report."] if total > len(lines) else []
    return [f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines, *more]
