"""Reads the parts of an entry that YAML nests and a spreadsheet packs into one cell."""

import json
import re
from dataclasses import replace
from typing import Any

from refusalgate.files import Row, nearest
from refusalgate.files.columns import Columns, Names
from refusalgate.files.json_rows import too_deep, with_whole_characters
from refusalgate.files.row import as_text
from refusalgate.text import one_line

FORMAT_VERSION = 1
_MEANT_AS_LIST = re.compile(r"""\[\s*["'“].*\w""")


def is_blank(value: object) -> bool:
    return value is None or not (isinstance(value, list | dict) or as_text(value))


def nested(row: Row, key: str) -> Any:
    """The value under `key`; a cell that holds a JSON list or object stands for it."""
    value = row.values.get(key)
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            decoded = json.loads(value, strict=False)
        except (ValueError, RecursionError):
            return value
        return value if too_deep(decoded) else with_whole_characters(decoded)
    return value


def texts(row: Row, key: str) -> tuple[str, ...]:
    """A list, or text with one item a line."""
    if row.values.get(key) is None:
        return ()
    value = nested(row, key)
    # The pattern [123] is valid JSON too.
    in_cell = isinstance(row.values.get(key), str)
    if isinstance(value, list) and (not in_cell or all(isinstance(item, str) for item in value)):
        if any(isinstance(item, list | dict) or is_blank(item) for item in value):
            raise row.error(f"each item of `{key}` must be text. Put it in quotes.", key)
        return tuple(map(as_text, value))
    if _MEANT_AS_LIST.match(row.text(key)):
        raise row.error(
            f'`{key}` is not a valid JSON list. Write ["one", "two"], or one item a line.', key
        )
    return tuple(line.strip() for line in row.text(key).split("\n") if line.strip())


def section(row: Row, key: str, names: Names, example: str) -> Row:
    """The mapping under `key` as a row of its own, in which every key must be known."""
    value = nested(row, key)
    part = replace(row, values={}, line=row.key_lines.get(key, row.line), key_lines={})
    if is_blank(value):
        return part
    if not isinstance(value, dict):
        raise part.error(f"`{key}` must be a mapping, such as {example}.")
    part.values = Columns(names).renamed(value)
    if len(part.values) < len(value):
        raise part.error(f"`{key}` gives one of its keys twice. Remove one.")
    for name in unknown_keys(part, names):
        raise part.error(f"`{key}` has no key `{one_line(name, 60)}`. Use: {', '.join(names)}.")
    return part


def unknown_keys(row: Row, names: Names, exact: Names = ()) -> list[str]:
    """Keys with a value that mean nothing here. One that looks like a slip is an error.

    Nothing is taken for a slip of the `exact` names: a column `amount` is no misspelt `account`.
    """
    unknown = []
    for key in row.values:
        if key in names or key.lower().startswith(("x-", "x_")):
            continue
        shown = one_line(key, 60)
        meant = nearest(key, (name for name in names if name not in exact))
        if meant and (meant not in row.values or not is_blank(row.values[key])):
            raise row.error(
                f"unknown key `{shown}`. Did you mean `{meant}`? "
                f"To keep a key of your own, name it `x-{shown}`.",
                key,
            )
        if row.values[key] is None and row.key_lines.get(key) == row.line:
            raise row.error(
                f"`{shown}` is read as a key with no value. "
                "Inside { }, put quotes round text that holds a comma.",
            )
        if not is_blank(row.values[key]):
            unknown.append(key)
    return unknown


def check_file_version(head: Row) -> None:
    version = head.text("version") or "1"
    if not version.isascii() or not version.isdigit() or not version.strip("0"):
        raise head.error(f"`version` must be a whole number. Write: version: {FORMAT_VERSION}")
    if float(version) > FORMAT_VERSION:
        raise head.error(
            f"this file is in format version {one_line(version, 20)}, and this refusalgate "
            f"reads up to {FORMAT_VERSION}. Upgrade refusalgate.",
            "version",
        )
