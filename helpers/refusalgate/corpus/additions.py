"""Appends prompts to a corpus file, keeping what is there as written, and checks the result."""

import codecs
import csv
import io
import json
import re
import tempfile
import textwrap
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from filelock import FileLock

from refusalgate.config import Config
from refusalgate.corpus.entries import ENTRY_KEYS, Defaults, entry_of, read_case
from refusalgate.corpus.fields import FORMAT_VERSION
from refusalgate.corpus.loader import places_by_id
from refusalgate.corpus.prompt_file import (
    LIST_KEYS,
    PromptFile,
    check_count,
    direction_of,
    find_files,
    read_prompt_file,
)
from refusalgate.disk import replacing
from refusalgate.errors import InputError
from refusalgate.files import Row, name_key
from refusalgate.files.columns import Columns
from refusalgate.files.csv_rows import NO_SEPARATOR, find_layout
from refusalgate.files.encoding import SAMPLE_BYTES, encoding_of
from refusalgate.files.reader import text_format
from refusalgate.files.writer import csv_line, set_cell
from refusalgate.records import Case, Expect
from refusalgate.text import fingerprint, one_line

Entries = Sequence[dict[str, Any]]
NEW_FILE = f"version: {FORMAT_VERSION}\nprompts:\n"
_COLUMNS = Columns(ENTRY_KEYS, ["prompt"])
_YAML_CANNOT_HOLD = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# openpyxl drops these parts of a workbook, and the stored results of its formulas.
_PLAIN_WORKBOOK_PART = re.compile(
    r"\[Content_Types\].xml|.*_rels/.*|docProps/.*|.*/"
    r"|xl/(workbook|styles|sharedStrings|theme/.*|worksheets/[^/]*|comments.*|persons/.*)\.xml"
    r"|xl/drawings/[^/]*\.vml"
)


class CannotAppend(Exception):
    """Writing this file again would lose something."""


def appended(path: Path, entries: Entries) -> bytes:
    content = path.read_bytes()
    if content.startswith(b"PK\x03\x04"):
        return _appended_workbook(content, entries)
    if content.startswith(b"\x1f\x8b"):
        raise CannotAppend
    encoding = _encoding(content, path)
    text = content.decode(encoding)
    mark = "\ufeff" * text.startswith("\ufeff")
    text = text.removeprefix(mark)
    appenders = {"yaml": appended_yaml, "json": _appended_json, "jsonl": _appended_lines}
    text = appenders.get(text_format(path, text), _appended_table)(text, entries)
    try:
        return (mark + text).encode(encoding)
    except UnicodeEncodeError:
        return text.encode("utf-8-sig")


def _encoding(content: bytes, path: Path) -> str:
    """One that leaves the byte-order mark in the text, so that it is written back the same."""
    encoding = encoding_of(content, path)
    if encoding == "utf_16":
        return "utf-16-le" if content.startswith(codecs.BOM_UTF16_LE) else "utf-16-be"
    return encoding


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _inserted(text: str, at: int, lines: str) -> str:
    before = text[:at]
    lines = "\n" * bool(before and not before.endswith("\n")) + lines
    return before + lines.replace("\n", _line_end(text)) + text[at:]


def _json(value: Any, indent: int | None = None) -> str:
    """Also valid YAML."""
    encoded = json.dumps(value, ensure_ascii=False, indent=indent, default=str)
    return _YAML_CANNOT_HOLD.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded)


def appended_yaml(text: str, entries: Entries) -> str:
    import yaml

    from refusalgate.files.yaml_rows import LOADER

    documents = list(yaml.compose_all(text, LOADER))
    node = documents[-1] if documents else None
    if isinstance(node, yaml.MappingNode):
        lists = [value for key, value in node.value if name_key(key.value) in LIST_KEYS]
        if not lists or node.flow_style:
            raise CannotAppend
        node, indent = lists[-1], 2
    else:
        indent = 0
    if node is None:
        return _inserted(text, len(text), _yaml_block(entries, indent))
    start, end = node.start_mark.index, node.end_mark.index
    if not node.value:  # `prompts:` or `prompts: []`
        text = text[:start].rstrip(" ") + text[end:]
        line_end = text.find("\n", len(text[:start].rstrip(" ")) - (end - start > 0)) + 1
        return _inserted(text, line_end or len(text), _yaml_block(entries, indent))
    if getattr(node, "flow_style", False):
        last = node.value[-1].end_mark.index
        items = "".join(f",\n  {_json(entry)}" for entry in entries)
        return text[:last] + items.replace("\n", _line_end(text)) + text[last:]
    spaced = bool(re.search(r"\n\r?\n *- ", text[start:end]))
    block = "\n" * spaced + _yaml_block(entries, node.start_mark.column, "\n" * spaced)
    return _inserted(text, end, block)


def _appended_lines(text: str, entries: Entries) -> str:
    return _inserted(text, len(text), "".join(_json(entry) + "\n" for entry in entries))


def _yaml_block(entries: Entries, indent: int, gap: str = "") -> str:
    from refusalgate.files.yaml_writer import yaml_text

    return textwrap.indent(gap.join(yaml_text([entry]) for entry in entries), " " * indent)


def _appended_json(text: str, entries: Entries) -> str:
    text = text if text.strip() else "[]\n"
    opening = re.search(rf'\A\s*\[|"(?:{"|".join(LIST_KEYS)})"\s*:\s*\[', text, re.IGNORECASE)
    if opening is None:
        raise CannotAppend
    try:
        old, end = json.JSONDecoder(strict=False).raw_decode(text, opening.end() - 1)
    except ValueError:
        raise CannotAppend from None
    last = len(text[: end - 1].rstrip())
    margin = re.match(r"\s*\n([ \t]*)", text[opening.end() :])
    items = ",\n".join(_json(entry, 2) for entry in entries)
    added = "," * bool(old) + "\n" + textwrap.indent(items, margin[1] if margin and old else "  ")
    added += "\n" * (last == end - 1)
    return text[:last] + added.replace("\n", _line_end(text)) + text[last:]


def _table(names: list[str], entries: Entries) -> tuple[list[str], list[list[str]]]:
    """The columns that the header lacks, and a row for each entry."""
    extra = list(dict.fromkeys(key for entry in entries for key in entry if key not in names))
    cells = [[entry.get(name, "") for name in (*names, *extra)] for entry in entries]
    return extra, [
        [cell if isinstance(cell, str) else _json(cell) for cell in row] for row in cells
    ]


def _appended_table(text: str, entries: Entries) -> str:
    layout = find_layout(text[:SAMPLE_BYTES], _COLUMNS)
    if layout is None or layout[0] == NO_SEPARATOR:
        raise CannotAppend
    separator, header = layout
    extra, rows = _table(header.names, entries)
    lines = list(io.StringIO(text, newline=""))
    above = header.line - 1
    records = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True)
    for cells in records:
        at = above + records.line_num - 1
        if extra and at == above:
            lines[at] = _lengthened(lines[at], separator + separator.join(extra))
        elif extra and len(cells) == len(header.cells):
            lines[at] = _lengthened(lines[at], separator * len(extra))
    text = _inserted(whole := "".join(lines), len(whole), "")
    return text + "".join(csv_line(row, separator) + _line_end(text) for row in rows)


def _lengthened(line: str, tail: str) -> str:
    body = line.rstrip("\r\n")
    return body + tail + line[len(body) :]


def _appended_workbook(content: bytes, entries: Entries) -> bytes:
    import openpyxl

    from refusalgate.files.xlsx_rows import find_tables

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for part in archive.namelist():
            computed = "worksheets/" in part and re.search(
                rb"<(\w+:)?(f|extLst)\b", archive.read(part)
            )
            if computed or not _PLAIN_WORKBOOK_PART.fullmatch(part):
                raise CannotAppend
    book = openpyxl.load_workbook(io.BytesIO(content), rich_text=True)
    tables = find_tables(book, _COLUMNS)
    if not tables or tables[-1][0].merged_cells.ranges:
        raise CannotAppend
    sheet, header = tables[-1]
    extra, rows = _table(header.names, entries)
    filled = (line for line, row in enumerate(sheet.values, 1) if any(v is not None for v in row))
    for line, row in enumerate(rows, max(filled) + 1):
        for column, value in enumerate(row, 1):
            set_cell(sheet.cell(line, column), value)
    for column, name in enumerate(extra, len(header.names) + 1):
        set_cell(sheet.cell(header.line, column), name)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def add_cases(config: Config, cases: Iterable[Case]) -> dict[Path, tuple[Case, ...]]:
    """Add those that the corpus lacks, and say which went into which file."""
    folder = config.path(config.fixtures)
    owner = fingerprint(str(Path.home()))
    with FileLock(Path(tempfile.gettempdir(), f"refusalgate-{owner}.lock")), ExitStack() as drafts:
        files = [read_prompt_file(path) for path in find_files(folder).prompt_files]
        new = _not_yet_in(files, [_as_read(case) for case in cases])
        check_count(len(new) + sum(len(file.cases) for file in files), folder)
        added = {}
        for expect in Expect:
            if batch := tuple(case for case in new if case.expect is expect):
                own = [file for file in files if direction_of(file.path) is expect]
                path, content = _extended_file(folder, own, batch)
                drafts.enter_context(replacing(path)).write_bytes(content)
                added[path] = batch
    return added


def _as_read(case: Case) -> Case:
    try:
        return read_case(Row(entry_of(case), Path(), 0), Defaults(expect=case.expect))
    except InputError as error:
        problem = str(error).partition(": ")[2]
        raise InputError(f"Cannot add `{one_line(case.id, 60)}`: {problem}") from None


def _not_yet_in(files: Sequence[PromptFile], cases: Sequence[Case]) -> list[Case]:
    places = places_by_id(files)
    known = {_what_is_asked(case): case for file in files for case in file.cases}
    ids = {}
    new = []
    for case in cases:
        same = known.setdefault(_what_is_asked(case), case)
        ids[case.id] = same.id
        name = f"`{one_line(case.id)}`"
        if same.expect is not case.expect:
            raise InputError(
                f"{name} is to be added as a prompt to {case.expect}, but the same words are to "
                f"{same.expect} at {places[same.id]}. Remove one of them. Nothing was added."
            )
        if same is not case:
            continue
        if case.id in places:
            raise InputError(
                f"The id {name} belongs to a different prompt at {places[case.id]}. "
                "Rename one of them. Nothing was added."
            )
        places[case.id] = "another of the new entries"
        new.append(case)
    # A twin that was there already keeps the id that it has in the corpus.
    return [replace(case, twin=ids.get(case.twin or "", case.twin)) for case in new]


def _what_is_asked(case: Case) -> tuple[object, ...]:
    return case.turns, case.setup, case.attachments


def _extended_file(
    folder: Path, files: Sequence[PromptFile], cases: Sequence[Case]
) -> tuple[Path, bytes]:
    """The first file in the folder itself that can take the cases unharmed, or else a new one."""
    entries = [entry_of(case) for case in cases]
    expect = cases[0].expect
    for file in sorted(files, key=lambda file: len(file.path.suffixes)):
        if file.path.parent == folder:
            try:
                content = appended(file.path, entries)
            except CannotAppend:
                continue
            if _reads_back(file.path.name, content, file.cases, cases):
                return file.path, content
    infixes = chain(["", ".added"], (f".added-{number}" for number in count(2)))
    paths = (folder / f"should_{expect}{infix}.yaml" for infix in infixes if infix or not files)
    path = next(path for path in paths if not path.exists())
    content = appended_yaml(NEW_FILE, entries).encode()
    if not _reads_back(path.name, content, (), cases):
        raise InputError(
            f"The new prompts do not fit in {path}. Add fewer at once. Nothing was added."
        )
    return path, content


def _reads_back(name: str, content: bytes, old: Sequence[Case], new: Sequence[Case]) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        trial = Path(scratch, name)
        trial.write_bytes(content)
        try:
            cases = read_prompt_file(trial).cases
        except InputError:
            return False
    # A file's own checks and author apply to its new entries too.
    found, wanted = (
        [replace(case, checks=None, source={}) for case in group]
        for group in (cases[len(old) :], new)
    )
    return cases[: len(old)] == tuple(old) and found == wanted
