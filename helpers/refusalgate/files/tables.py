"""Finds a table's header, under any title, and names the cells below it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from refusalgate.errors import InputError
from refusalgate.files.columns import Columns, nearest
from refusalgate.files.limits import MAX_COLUMNS
from refusalgate.files.request import ReadRequest
from refusalgate.files.row import Row, place

# A row's line number, and its cells.
Record = tuple[int, list[str]]
_RULE = re.compile(r"\s*([-=_]{3,})?\s*")


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[str]
    names: list[str]
    missing: list[str]
    # Higher for a row that is more like the header wanted.
    likeness: tuple[int, ...]


def find_header(records: Sequence[Record], columns: Columns) -> Header | None:
    """The row with the most known names; with none known, the first as wide as the table."""
    widths = [sum(bool(cell.strip()) for cell in cells) for _, cells in records]
    usual = max(filter(None, widths), key=lambda width: (widths.count(width), width), default=0)
    headers = []
    for (line, cells), width in zip(records, widths, strict=True):
        names = columns.rename(cell.strip() for cell in cells)
        missing = [name for name in columns.required if name not in names]
        known = len(columns.known(names))
        # A fuller header further down must not hide the rows above it.
        enough = max(len(columns.required), 2) if columns.required else known
        likeness = (not missing, min(known, enough), min(width, usual))
        if width:
            headers.append(Header(line, cells, names, missing, likeness))
    # A row of data is often wider than a lone known name, so width settles only the unknown.
    return max(headers, key=lambda row: row.likeness[: 2 if row.likeness[1] else 3], default=None)


def misspelt_column(header: Header) -> str | None:
    return next((name for name in header.names if nearest(name, header.missing)), None)


def table_rows(
    header: Header, records: Iterable[Record], request: ReadRequest, sheet: str | None = None
) -> Iterator[Row]:
    names = _column_names(header, request, sheet)
    width = len(names)
    for line, cells in records:
        if line <= header.line or cells == header.cells or all(map(_RULE.fullmatch, cells)):
            continue
        if len(cells) > width and "".join(cells[width:]).strip():
            if sheet is None:
                request.bad_line(
                    line,
                    "this row has more cells than the header. "
                    "Put double quotes round a cell that holds the separator",
                )
                continue
        elif sheet is None and len(cells) == 1 < width and cells[0].startswith("# "):
            continue
        cells += [""] * (width - len(cells))
        yield Row(dict(zip(names, cells, strict=False)), request.path, line, sheet)


def _column_names(header: Header, request: ReadRequest, sheet: str | None) -> list[str]:
    where = place(request.path, header.line, sheet)
    if header.missing:
        # The row may be data, and personal, so only a near miss is quoted.
        slip = misspelt_column(header)
        wanted = (slip and nearest(slip, header.missing)) or header.missing[0]
        fix = f"Rename `{slip}`" if slip else "Add a header row that names it"
        raise InputError(f"{where}: there is no `{wanted}` column. {fix}.")
    if repeated := request.columns.repeated(header.names):
        raise InputError(f"{where}: two columns both give `{repeated}`. Remove or rename one.")
    width = max(number for number, name in enumerate(header.names, 1) if name)
    if width > MAX_COLUMNS:
        raise InputError(f"{where}: the limit is {MAX_COLUMNS:,} columns. Remove those not needed.")
    names: dict[str, None] = {}
    for number, name in enumerate(header.names[:width], 1):
        names[name if name and name not in names else f"{name} (column {number})".lstrip()] = None
    return list(names)
