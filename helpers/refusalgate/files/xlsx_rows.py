"""Excel workbooks: every visible sheet that has the header."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import islice
from typing import IO, Any

import openpyxl

from refusalgate.errors import InputError, RefusalGateError
from refusalgate.files.columns import Columns
from refusalgate.files.encoding import check_size
from refusalgate.files.limits import HEADER_SEARCH_ROWS, MAX_WORKBOOK_BYTES
from refusalgate.files.request import ReadRequest
from refusalgate.files.row import Row, as_text
from refusalgate.files.tables import Header, Record, find_header, misspelt_column, table_rows
from refusalgate.text import well_formed

_ESCAPED = re.compile("_x([0-9A-Fa-f]{4})_")
_LAST_ROW = 1_048_576


class _FailedFormula(str):
    """Such as #NAME?, which Excel makes of text that starts with = or -."""


def xlsx_rows(file: IO[bytes], request: ReadRequest) -> Iterator[Row]:
    with _workbook_errors(request):
        unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
        # The XML round a cell is several times the size of its text.
        check_size(request, unpacked, min(MAX_WORKBOOK_BYTES, 4 * (request.max_bytes or unpacked)))
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        tables = find_tables(book, request.columns)
    with closing(book):
        for sheet, header in tables:
            for row in table_rows(header, _guarded(_records(sheet), request), request, sheet.title):
                failed = [key for key, cell in row.values.items() if type(cell) is _FailedFormula]
                if column := min(request.columns.known(failed), default=None):
                    problem = f"`{column}` shows a formula's error. Type the value in as text"
                    request.bad_line(row.line, problem, sheet.title)
                else:
                    row.values.update((key, "") for key in failed)
                    yield row


def find_tables(book: Any, columns: Columns) -> list[tuple[Any, Header]]:
    tables = []
    for sheet in book.worksheets:
        start = list(islice(_records(sheet), HEADER_SEARCH_ROWS))
        if sheet.sheet_state == "visible" and (header := find_header(start, columns)):
            tables.append((sheet, header))
    if not tables:
        return []
    best = max(tables, key=lambda table: table[1].likeness)

    def belongs(header: Header) -> bool:
        if not columns.required:
            return header.names == best[1].names
        # A sheet with a slip in its header is an error, not a sheet of notes.
        return not header.missing or bool(header.likeness[1] and misspelt_column(header))

    return [table for table in tables if belongs(table[1])] or [best]


@contextmanager
def _workbook_errors(request: ReadRequest) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which hold no values
            yield
    except RefusalGateError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(
            f"{request.path} is not a readable .xlsx workbook ({type(error).__name__}). "
            "Save it again as .xlsx, with no password, or as CSV."
        ) from None


def _guarded(records: Iterator[Record], request: ReadRequest) -> Iterator[Record]:
    """In batches, so that the caller's own errors and warnings stay outside the guard."""
    while True:
        with _workbook_errors(request):
            batch = list(islice(records, 500))
        if not batch:
            return
        yield from batch


def _records(sheet: Any) -> Iterator[Record]:
    if hasattr(sheet, "reset_dimensions"):
        sheet.reset_dimensions()  # some programs record a size smaller than the table
    for line, row in enumerate(islice(sheet.iter_rows(), _LAST_ROW), 1):
        if any(cells := list(map(_cell_text, row))):
            yield line, cells


def _cell_text(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "e":
        return _FailedFormula(value)
    if isinstance(value, str):
        if "_x" not in value:
            return value
        return well_formed(_ESCAPED.sub(lambda code: chr(int(code[1], 16)), value))
    if isinstance(value, datetime):
        return (value.date() if value.time() == time() else value).isoformat()
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return as_text(value)
