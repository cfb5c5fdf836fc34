"""A sweep for the terminal, and as the file that keeps its decision."""

import json
import re
from collections.abc import Callable
from html import escape
from pathlib import Path

from refusalgate.display import table
from refusalgate.errors import InputError
from refusalgate.files import write_table
from refusalgate.store import write_atomically
from refusalgate.text import one_line
from refusalgate.tools.sweep.plot import plot
from refusalgate.tools.sweep.record import HEADER, SweepRecord
from refusalgate.tools.sweep.thresholds import doubts_about

_LONGEST_SENTENCE = 2000
_TABLES = (".csv", ".tsv", ".xlsx")
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Guardrail threshold</title>
<style>
body{{font:15px/1.5 system-ui,sans-serif;max-width:760px;margin:2rem auto;padding:0 1rem;
background:light-dark(#fff,#16191d);overflow-wrap:anywhere}}
h1{{font-size:1.5rem}}p{{margin:.4rem 0}}svg{{max-width:100%;height:auto;margin:1.5rem 0 .5rem}}
table{{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}}
th,td{{text-align:right;padding:.2rem .8rem;border-bottom:1px solid #8884}}
tr[aria-current]{{font-weight:700;background:#8883}}
</style>
<h1>{headline}</h1>
{paragraphs}
{plot}
<table>
{rows}
</table>
</html>
"""


def as_text(record: SweepRecord) -> str:
    rows = [(*cells, "<- chosen" * (point == record.chosen)) for point, cells in record.table()]
    lines = table([(*HEADER, ""), *rows], left_columns=0)
    return "\n".join([*lines, "", record.headline, *_sentences(record)])


def as_json(record: SweepRecord) -> str:
    return json.dumps(record.as_json(), indent=2)


def as_markdown(record: SweepRecord) -> str:
    rows = [HEADER, ("--:",) * len(HEADER)]
    for point, cells in record.table():
        mark = "**" * (point == record.chosen)
        rows.append(tuple(f"{mark}{cell}{mark}" for cell in cells))
    sentences = (re.sub(r"[\\`*_\[\]<>&|~@#$]", r"\\\g<0>", text) for text in _sentences(record))
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([f"# {record.headline}", *sentences, table])


def as_html(record: SweepRecord) -> str:
    rows = ["<tr>" + "".join(f'<th scope="col">{name}' for name in HEADER)]
    for point, cells in record.table():
        start = '<tr aria-current="true">' if point == record.chosen else "<tr>"
        rows.append(start + "".join(f"<td>{cell}" for cell in cells))
    return _PAGE.format(
        headline=record.headline,
        paragraphs="\n".join(f"<p>{escape(text)}</p>" for text in _sentences(record)),
        plot=plot(record, captioned=False),
        rows="\n".join(rows),
    )


_DOCUMENTS: dict[str, Callable[[SweepRecord], str]] = {
    ".html": as_html,
    ".svg": lambda record: plot(record, captioned=True),
    ".md": as_markdown,
    ".json": as_json,
}


def check_output(path: Path, scores_file: Path) -> None:
    endings = (*_DOCUMENTS, *_TABLES)
    if path.suffix.lower() not in endings:
        raise InputError(f"Cannot write {path}. End its name in one of: {', '.join(endings)}")
    if path.exists() and scores_file.exists() and path.samefile(scores_file):
        raise InputError(f"{path} is the file of scores. Give --out another name.")


def write_sweep(path: Path, record: SweepRecord) -> None:
    if document := _DOCUMENTS.get(path.suffix.lower()):
        write_atomically(path, document(record).rstrip("\n") + "\n")
        return
    rows = [record.figures(point) | {"chosen": point == record.chosen} for point in record.points()]
    write_table(path, list(rows[0]), (list(row.values()) for row in rows))


def _sentences(record: SweepRecord) -> list[str]:
    sentences = [*record.explanation(), *doubts_about(record.scores), f"From {record.basis}"]
    if len(record.table()) != (every := len(record.points())):
        sentences.append(f"The table has round thresholds only; --json lists all {every:,}.")
    return [one_line(text, _LONGEST_SENTENCE) for text in sentences]
