"""The one reader of users' files."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from refusalgate.errors import InputError
from refusalgate.files.columns import Columns, Names, name_key
from refusalgate.files.csv_rows import csv_rows
from refusalgate.files.encoding import open_text
from refusalgate.files.json_rows import is_one_entry_a_line, json_lines_rows, json_rows
from refusalgate.files.request import ReadRequest
from refusalgate.files.row import BadLine, Row

_FORMATS = {
    ".yaml": "yaml",
    ".yml": "yaml",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}
_ZIP = b"PK\x03\x04"
_OTHER_BINARY = (b"\xd0\xcf\x11\xe0", b"PAR1", b"%PDF", b"{\\rtf")


def file_format(path: Path) -> str | None:
    """yaml, json, jsonl, csv, tsv or xlsx, going by the name."""
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def read_rows(
    path: Path,
    *,
    columns: Names = (),
    required: Sequence[str] = (),
    list_keys: Collection[str] = (),
    typed_keys: Collection[str] = (),
    text_key: str | None = None,
    max_bytes: int | None = None,
    max_rows: int | None = None,
    on_head: Callable[[Row], None] | None = None,
    on_bad_line: Callable[[BadLine], None] | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> Iterator[Row]:
    """Stream the entries of a YAML, JSON, JSONL, CSV, TSV or xlsx file, gzipped or not.

    columns: the names that the caller knows, or a mapping from each to its other spellings.
        They find a table's header, and come back as given here whatever their case and spacing
        in the file. Other names come back as written.
    required: the columns that a table's header must have.
    list_keys: where a top-level mapping keeps its entries, as in {"data": [...]}. Its other
        fields go to `on_head`, before or after the rows. A mapping with none is itself one row.
    typed_keys: below these keys, YAML's numbers and true/false are not turned into text.
    text_key: the key under which an entry that is only text is given; without one it is bad.
    max_bytes, max_rows: refuse a file that holds more than this.
    on_bad_line: told of each entry that cannot be read. Without it, the first is an InputError.
    on_progress: told what share of the file has been read, from 0 to 1.
    """
    request = ReadRequest(
        path=Path(path),
        columns=Columns(columns, required),
        list_keys=frozenset(map(name_key, list_keys)),
        typed_keys=frozenset(map(name_key, typed_keys)),
        text_key=text_key,
        max_bytes=max_bytes,
        max_rows=max_rows,
        on_head=on_head,
        on_bad_line=on_bad_line,
        on_progress=on_progress,
    )
    with _os_errors(path):
        for count, row in enumerate(_rows(request), 1):
            request.check_count(count)
            yield row


def read_text(path: Path, max_bytes: int) -> str:
    """A whole text file, in any of the encodings that `read_rows` takes."""
    request = ReadRequest(path=path, max_bytes=max_bytes)
    with _os_errors(path), path.open("rb") as file:
        if file.peek(8).startswith((_ZIP, *_OTHER_BINARY)):
            raise InputError(f"{path} is not a text file. Save it as text, Markdown or HTML.")
        with open_text(file, request) as (text, _):
            return text.read()


@contextmanager
def _os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Could not read {path}: {error.strerror or error}. Check its name and permissions."
        ) from error


def _rows(request: ReadRequest) -> Iterator[Row]:
    with request.path.open("rb") as file:
        start = file.peek(8)
        if start.startswith(_OTHER_BINARY):
            raise InputError(
                f"{request.path} is in a format that cannot be read, or has a password. "
                "Save it as CSV, or as .xlsx with no password."
            )
        if start.startswith(_ZIP):
            from refusalgate.files.xlsx_rows import xlsx_rows  # openpyxl is slow to import

            yield from xlsx_rows(file, request)
            return
        with open_text(file, request) as (text, sample):
            kind = text_format(request.path, sample)
            if kind == "yaml":
                from refusalgate.files.yaml_rows import yaml_rows

                yield from yaml_rows(text, request)
            elif kind == "jsonl":
                yield from json_lines_rows(text, request)
            elif kind == "json":
                yield from json_rows(text, request)
            else:
                yield from csv_rows(text, sample, request)


def text_format(path: Path, sample: str) -> str:
    """yaml, json, jsonl or csv: by the name where that says, or else by the content."""
    if sample.startswith("version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the file. Fetch it with: git lfs pull")
    kind = file_format(path)
    if kind in (None, "xlsx"):
        kind = _format_of_content(sample)
    if kind in ("json", "jsonl"):
        return "jsonl" if is_one_entry_a_line(sample, named_so=kind == "jsonl") else "json"
    return "yaml" if kind == "yaml" else "csv"


def _format_of_content(sample: str) -> str:
    start = re.sub(r"(?m)^#.*", "", sample[:10_000]).lstrip()
    if re.match(r'\[\s*[{"\]]', start):
        return "json"
    if re.search(r'(?m)\A\{|^\{"', start):
        return "jsonl" if re.search(r'(?m)^\{".*\}\s*$', start) else "json"
    return "yaml" if re.match(r"---|-\s|\w+:\s(?s:.*)^ *- ", start, re.MULTILINE) else "csv"
