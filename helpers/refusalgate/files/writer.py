"""Writes tables whose cells stay text in a spreadsheet, and replaces files whole or not at all."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from refusalgate.disk import replacing
from refusalgate.errors import InputError
from refusalgate.files.csv_rows import FORMULA
from refusalgate.files.reader import file_format
from refusalgate.files.row import as_text
from refusalgate.text import well_formed

_MAX_CELL_CHARS = 32_767
# What XML cannot hold, and text that Excel would take for its escape for those.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV, TSV or xlsx, going by the name. `read_rows` gives the same text back."""
    path = Path(path)
    kind = file_format(path)
    if kind not in ("csv", "tsv", "xlsx") or path.suffix.lower() == ".gz":
        raise InputError(f"Cannot write a table to {path}. End its name in .csv, .tsv or .xlsx.")
    with replacing(path) as draft:
        if kind == "xlsx":
            _write_workbook(draft, header, rows)
            return
        # Without the byte-order mark, Excel reads UTF-8 as Windows-1252.
        with draft.open("w", encoding="utf-8-sig", newline="") as file:
            separator = "\t" if kind == "tsv" else ","
            file.writelines(csv_line(row, separator) + "\r\n" for row in chain([header], rows))


def csv_line(cells: Iterable[object], separator: str) -> str:
    return separator.join('"' + _guarded(cell).replace('"', '""') + '"' for cell in cells)


def _guarded(cell: object) -> str:
    if not isinstance(cell, str):
        return as_text(cell)
    return "'" * bool(FORMULA.match(cell)) + well_formed(cell)


def _write_workbook(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    import openpyxl
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    sheet.freeze_panes = "A2"
    for line, row in enumerate(chain([header], rows), 1):
        for column, value in enumerate(row, 1):
            set_cell(sheet.cell(line, column), value)
    wrapped = Alignment(wrap_text=True, vertical="top")
    for cells in sheet.iter_cols():
        cells[0].font = Font(bold=True)
        longest = max(len(str(cell.value or "")) for cell in cells)
        letter = get_column_letter(cells[0].column or 1)
        sheet.column_dimensions[letter].width = min(max(longest + 2, 12), 70)
        for cell in cells:
            cell.alignment = wrapped
    book.save(path)


def set_cell(cell: Any, value: object) -> None:
    if isinstance(value, int | float) and not isinstance(value, bool):
        cell.value = value
        return
    text = well_formed(value) if isinstance(value, str) else as_text(value)
    text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(text) > _MAX_CELL_CHARS:
        raise InputError(
            f"Cell {cell.coordinate} would hold {len(text):,} characters, and Excel keeps only "
            f"{_MAX_CELL_CHARS:,}. Use a .csv file instead."
        )
    cell.number_format = "@"  # so that what is typed here later stays text too
    if text:
        cell.value = text
        cell.data_type = "s"
