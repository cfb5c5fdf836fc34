"""The history in each format that can be asked for."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from refusalgate.errors import InputError
from refusalgate.files import write_table
from refusalgate.history.chart import history_page
from refusalgate.history.prometheus import prometheus_text
from refusalgate.history.terminal import history_text
from refusalgate.history.timeline import History
from refusalgate.report.exports import COMPARISON_COLUMNS, comparison_cells, rate_cells
from refusalgate.store import write_atomically
from refusalgate.text import one_line

EXPORT_FORMAT = 1
FORMATS = {"text": ".txt", "html": ".html", "json": ".json", "csv": ".csv", "prometheus": ".prom"}
_COLUMNS = ("source", "time", "run", "environment", "browser", "deploy", "decision")


def format_of(out: Path | None) -> str:
    if out is None:
        return "text"
    for name, suffix in FORMATS.items():
        if out.suffix.lower() == suffix:
            return name
    raise InputError(
        f"Cannot tell a format from the name {out}. "
        f"End it in one of {', '.join(FORMATS.values())}, or give --format."
    )


def render_history(history: History, name: str) -> str:
    if name == "prometheus":
        return prometheus_text(history.runs, history.traffic)
    return {"text": history_text, "html": history_page, "json": _json, "csv": _csv}[name](history)


def write_history(history: History, name: str, out: Path) -> None:
    """In one step, so that a metrics collector never reads half a file."""
    for_excel = "\ufeff" if name == "csv" else ""
    text = history_page(history, out.parent) if name == "html" else render_history(history, name)
    write_atomically(out, for_excel + text)


def _json(history: History) -> str:
    runs = [
        {**msgspec.to_builtins(run), "deploy": run.deploy, "full": run.is_full}
        for run in history.runs
    ]
    others = {name: getattr(history, name) for name in ("jumps", "ratchet_changes", "traffic")}
    document = {"version": EXPORT_FORMAT, "runs": runs, **msgspec.to_builtins(others)}
    # ASCII, and with no "##", so that it is safe in a terminal and in a CI log.
    return json.dumps(document, indent=2).replace("##", r"#\u0023") + "\n"


def _csv(history: History) -> str:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "history.csv")
        # These are all names, and this may be printed to a terminal or a CI log.
        rows = ([one_line(c) if isinstance(c, str) else c for c in row] for row in _rows(history))
        write_table(table, (*_COLUMNS, *COMPARISON_COLUMNS), rows)
        return table.read_bytes().decode("utf-8-sig")


def _rows(history: History) -> Iterator[list[object]]:
    for run in history.runs:
        if run.is_full:
            head = ["run", run.started.isoformat(), run.id, *run.series, run.deploy, run.decision]
            yield from ([*head, *comparison_cells(row)] for row in run.comparisons)
    for point in history.traffic:
        head = ["traffic", point.day.isoformat(), "", "", "", point.deploy or "", ""]
        yield [*head, "refusal", point.topic or "", *rate_cells(point.rate), "", "", "", ""]
