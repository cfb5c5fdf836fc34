"""The summary for a pipeline's page or a pull request."""

import html
import re
from collections.abc import Iterable, Sequence

from refusalgate import display
from refusalgate.records import Comparison
from refusalgate.report import wording
from refusalgate.report.findings import Findings, by_measure
from refusalgate.report.triggers import Trigger
from refusalgate.text import counted, one_line

# GitHub drops a step's summary that passes 1 MiB. These caps keep it far below that.
MAX_FLIPS = 25
MAX_RATE_ROWS = 150
MAX_SENTENCES = 20

_MARKUP = re.compile(r"[\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)](\s|$))")
# No escape stops GitHub from making links, mentions and emoji of these; an invisible joiner does.
_AUTOMATIC = re.compile(r"@|:(?=[\w/+-])|(?<=www)(?=\.)|#(?=\d)", re.IGNORECASE)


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
        [f"- {plain(reason)}" for reason in wording.split_reasons(result)[0][:MAX_SENTENCES]],
        [plain(result.boundary)] if result.boundary else [],
        [f"- Warning: {plain(warning)}" for warning in result.warnings[:MAX_SENTENCES]],
        *_rates(result.comparisons),
        *_flips(findings, refused_words),
        _errors(result.errors),
        [f"Run {plain(findings.manifest.id)}. Its folder holds `report.html` and the traces."],
    ]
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
    header = ["Measure", "Bucket", "Rate (95% interval)", "Baseline", "Budget", "Could see", "Gate"]
    cells = [
        [
            wording.MEASURES[row.measure],
            "*overall*" if row.bucket is None else plain(row.bucket, 60),
            display.with_interval(row.rate),
            display.percent(row.baseline.value if row.baseline else None),
            display.percent(row.budget),
            wording.could_see(row),
            "**failed**" if row.failed else wording.standing(row),
        ]
        for row in rows[:MAX_RATE_ROWS]
    ]
    return _table(header, cells, len(rows))


def _flips(findings: Findings, refused_words: list[Trigger]) -> list[list[str]]:
    flipped = findings.flipped
    if not flipped:
        return []
    cells = [
        [
            f"{plain(asked.case.id, 100)}: {plain(asked.case.prompt, 140)}",
            plain(asked.case.bucket, 60),
            f"{flip.was} → {flip.now} ({wording.flip_counts(flip)})",
            plain(asked.evidence.reply.text, 140),
        ]
        for asked, flip in flipped[:MAX_FLIPS]
    ]
    words = ", ".join(f"{plain(t.word, 40)} ({t.flipped})" for t in refused_words)
    first = flipped[0][0].case.id
    return [
        [f"### {counted(len(flipped), 'flipped prompt')}"],
        [f"The newly refused prompts share: {words}."] if words else [],
        _table(["Prompt", "Bucket", "Change", "Reply now"], cells, len(flipped)),
        ["With the run downloaded, open a prompt's trace:"],
        ["    " + wording.command("trace", first, findings.manifest.id)],
    ]


def _errors(errors: dict[str, int]) -> list[str]:
    causes = ", ".join(f"{plain(cause)} ({count:,})" for cause, count in errors.items())
    return [f"Errors, which count in no rate: {causes}."] if errors else []


def _table(header: list[str], rows: Iterable[list[str]], total: int) -> list[str]:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    if not lines:
        return []
    more = ["", f"And {total - len(lines):,} more, in the report."] if total > len(lines) else []
    return [f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines, *more]
