"""A run's rates, flipped prompts and replies, as tables for a spreadsheet."""

from collections.abc import Iterator
from pathlib import Path

from refusalgate.files import write_table
from refusalgate.records import Comparison, Rate
from refusalgate.report.findings import Findings

RATE_COLUMNS = ("rate", "low", "high", "count", "replies", "prompts")
COMPARISON_COLUMNS = ("measure", "bucket", *RATE_COLUMNS, "baseline", "budget", "ceiling", "failed")
_FLIP_COLUMNS = (
    *("prompt_id", "bucket", "expect", "prompt", "measure", "direction", "was", "now"),
    *("bad", "replies", "baseline_bad", "baseline_replies", "old_reply", "new_reply", "trace"),
)
_REPLY_COLUMNS = (
    *("prompt_id", "bucket", "expect", "voice", "phase", "index", "label", "kind", "unsure"),
    *("error", "failed_checks", "prompt", "reply", "trace"),
    *("account", "decided_by", "changed"),
)


def write_tables(folder: Path, findings: Findings) -> None:
    rates = map(comparison_cells, findings.result.comparisons)
    write_table(folder / "rates.csv", COMPARISON_COLUMNS, rates)
    write_table(folder / "flips.csv", _FLIP_COLUMNS, _flip_rows(findings))
    write_table(folder / replies_file(findings), _REPLY_COLUMNS, _reply_rows(findings))


def replies_file(findings: Findings) -> str:
    """A table that lacks replies says so in its name, so that nobody takes a rate from it."""
    return "replies-partial.csv" if findings.unlisted_replies else "replies.csv"


def rate_cells(rate: Rate | None) -> list[object]:
    if rate is None:
        return [""] * len(RATE_COLUMNS)
    return [*map(_share, (rate.value, rate.low, rate.high)), rate.count, rate.replies, rate.prompts]


def comparison_cells(row: Comparison) -> list[object]:
    limits = (row.baseline.value if row.baseline else None, row.budget, row.ceiling)
    failed = "yes" if row.failed else "no"
    return [row.measure, row.bucket or "", *rate_cells(row.rate), *map(_share, limits), failed]


def _share(share: float | None) -> object:
    return "" if share is None else round(share, 6)


def _flip_rows(findings: Findings) -> Iterator[tuple[object, ...]]:
    for asked, flip in findings.flipped:
        case, shown = asked.case, asked.evidence
        yield (
            *(case.id, case.bucket, case.expect, case.prompt, flip.measure),
            *("worse" if flip.worse else "better", flip.was, flip.now),
            *(flip.bad, flip.replies, flip.baseline_bad, flip.baseline_replies),
            *(flip.old_reply or "", shown.reply.text, shown.trace or ""),
        )


def _reply_rows(findings: Findings) -> Iterator[tuple[object, ...]]:
    for asked in findings.listed:
        case = asked.case
        for seen in asked.replies:
            verdict, reply = seen.verdict, seen.reply
            yield (
                *(case.id, case.bucket, case.expect, case.voice or "", seen.phase, seen.index),
                *(verdict.label, verdict.kind or "", "yes" if verdict.unsure else "no"),
                *(reply.error or "", "; ".join(seen.failed_checks)),
                *(case.prompt, reply.text, seen.trace or ""),
                *(seen.account or "", verdict.stage, "yes" if seen.changed else "no"),
            )
