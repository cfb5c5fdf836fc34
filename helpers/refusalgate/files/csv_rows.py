"""CSV and TSV, with whichever separator the file uses."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import IO

from refusalgate.files.columns import Columns
from refusalgate.files.limits import HEADER_SEARCH_ROWS, MAX_ROW_CHARS
from refusalgate.files.request import ReadRequest, numbered_lines
from refusalgate.files.row import Row
from refusalgate.files.tables import Header, Record, find_header, table_rows

# A spreadsheet runs such a cell as a formula, unless an apostrophe comes first.
FORMULA = re.compile(r"'*\s*[=+\-@]")
# In a table of one column, commas are part of the text.
NO_SEPARATOR = "\x1f"


def find_layout(sample: str, columns: Columns) -> tuple[str, Header] | None:
    """The separator and the header; None for a file with nothing in it."""
    layouts = []
    for separator in (NO_SEPARATOR, "\t", ",", ";", "|"):
        if header := find_header(_first_records(sample, separator), columns):
            layouts.append((separator, header))
    return max(
        layouts, key=lambda layout: (*layout[1].likeness, len(layout[1].cells)), default=None
    )


def _first_records(sample: str, separator: str) -> list[Record]:
    """One line at a time, since a title may hold a stray quote."""
    lines = [(n, line) for n, line in enumerate(io.StringIO(sample, newline=""), 1) if line.strip()]
    return [
        (number, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for number, line in islice(lines, HEADER_SEARCH_ROWS)
        if not re.fullmatch(r'"?sep=."?\s*', line)
    ]


def csv_rows(text: IO[str], sample: str, request: ReadRequest) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    if layout := find_layout(sample, request.columns):
        separator, header = layout
        lines = (pair for pair in numbered_lines(text, request) if pair[0] >= header.line)
        yield from table_rows(header, _records(lines, separator, request), request)


def _records(
    lines: Iterator[tuple[int, str]], separator: str, request: ReadRequest
) -> Iterator[Record]:
    taken: list[tuple[int, str]] = []
    given_back: deque[tuple[int, str]] = deque()

    def next_line() -> str | None:
        pair = given_back.popleft() if given_back else next(lines, None)
        if pair is None:
            return None
        taken.append(pair)
        return pair[1]

    def new_reader() -> Iterator[list[str]]:
        source = iter(next_line, None)
        return csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)

    reader = new_reader()
    while True:
        taken.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # An open quote swallows the rows after it: give them back.
            given_back.extendleft(reversed(taken[1:]))
            reader = new_reader()
            if (rescued := _loosely_quoted(taken[0][1], separator)) is None:
                request.bad_line(
                    taken[0][0],
                    "a quote is not closed, or text follows it. "
                    'Put the whole cell in double quotes, and write "" for each quote inside it',
                )
                continue
            cells = rescued
        yield taken[0][0], [_unguarded(cell) if cell[:1] == "'" else cell for cell in cells]


def _loosely_quoted(line: str, separator: str) -> list[str] | None:
    """A line that strict CSV rejects, where it has only one reading."""
    mark = re.escape(separator)
    trimmed = re.sub(rf'(?<=") +(?={mark}|[\r\n]*$)', "", line)
    try:
        return next(csv.reader([trimmed], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        cells = line.rstrip("\r\n").split(separator)
        quotes_are_text = separator in ("\t", NO_SEPARATOR)
        return cells if quotes_are_text and not any(c.count('"') % 2 for c in cells) else None


def _unguarded(cell: str) -> str:
    return cell[1:] if FORMULA.match(cell) else cell
