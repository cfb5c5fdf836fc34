"""JSON and JSON Lines, one entry in memory at a time."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

from refusalgate.files.limits import MAX_DEPTH, MAX_ROW_CHARS, TOO_DEEP, TOO_LONG
from refusalgate.files.request import ReadRequest, numbered_lines
from refusalgate.files.row import Row
from refusalgate.text import well_formed

_CHUNK = 1 << 20
_LOOKAHEAD = 1 << 14
_SPACE = re.compile(r"[\s\ufeff]*")
_STRUCTURE = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[\[\]{},]')
_HALF_CHARACTER = re.compile(
    r"\\ud(?:[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f])", re.IGNORECASE
)


class _Unreadable(Exception):
    """`lines_in` counts from the start of the entry."""

    def __init__(self, problem: str, lines_in: int = 0) -> None:
        self.problem, self.lines_in = problem, lines_in


class _RepeatedKey(Exception):
    pass


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return mapping


_DECODER = json.JSONDecoder(object_pairs_hook=_mapping, strict=False)


def _decode_at(text: str, start: int, request: ReadRequest) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise _not_json(cause, text.count("\n", start, error.pos)) from None
    except _RepeatedKey as error:
        raise _Unreadable(request.repeated_key(error.args[0])) from None
    except RecursionError:
        raise _Unreadable(TOO_DEEP) from None
    except ValueError:
        raise _not_json("A number is too long") from None
    brackets = text.count("{", start, end) + text.count("[", start, end)
    if brackets > MAX_DEPTH and too_deep(value):
        raise _Unreadable(TOO_DEEP)
    if _HALF_CHARACTER.search(text, start, end):
        value = with_whole_characters(value)
    return value, end


def with_whole_characters(value: Any) -> Any:
    """JSON can spell half an emoji, which UTF-8 cannot store."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def _not_json(cause: str, lines_in: int = 0) -> _Unreadable:
    return _Unreadable(
        f"this is not valid JSON ({cause}). Check its commas, quotes and brackets", lines_in
    )


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, list | dict)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, list | dict)
        ]
        if not level:
            return False
    return True


def is_one_entry_a_line(sample: str, *, named_so: bool) -> bool:
    """Exports are often named .json when they are .jsonl, and the other way round."""
    lines = [line.rstrip() for line in sample.split("\n") if line.strip()][:20]
    whole = sum(line[0] == "{" and line[-1] == "}" for line in lines)
    if whole > max(len(lines) / 2, 1):
        return True
    return named_so and not re.match(r"\s*(\[|\{\s*\n)", sample)


def json_lines_rows(text: IO[str], request: ReadRequest) -> Iterator[Row]:
    for number, line in numbered_lines(text, request):
        line = line.strip()
        if not line or line.startswith(("#", "//")):
            continue
        try:
            entry, end = _decode_at(line, 0, request)
            if line[end:] not in ("", ","):
                raise _not_json("More follows the end of the entry")
        except _Unreadable as fault:
            request.bad_line(number, fault.problem)
            continue
        for item in _unwrapped(entry, number, request):
            yield from request.rows(item, number)


def _unwrapped(entry: Any, line: int, request: ReadRequest) -> list[Any]:
    if not request.list_keys or not isinstance(entry, dict):
        return [entry]
    lists = [key for key in entry if isinstance(entry[key], list) and request.holds_list(key)]
    if not lists:
        return [entry]
    request.head({key: value for key, value in entry.items() if key not in lists}, line)
    return [item for key in lists for item in entry[key]]


class _Cursor:
    """A place in a JSON document, with only the text near it in memory."""

    def __init__(self, text: IO[str], request: ReadRequest) -> None:
        self._text, self._request = text, request
        self._buffer, self._at = "", 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not a space; empty at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._advance(space.end() if space else self._at)
            if len(self._buffer) - self._at > _LOOKAHEAD or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def expect(self, mark: str, or_else: str = "") -> None:
        if not self.take(mark):
            cause = f"Expecting {mark!r}{or_else}" if self.peek() else "The file ends too soon"
            raise _not_json(cause)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode_at(self._buffer, self._at, self._request)
            except _Unreadable as fault:
                if fault.problem == TOO_DEEP or self._end_of_value() is not None:
                    raise
                if len(self._buffer) - self._at > MAX_ROW_CHARS:
                    raise _Unreadable(TOO_LONG) from None
                if not self._read_more():
                    raise
            else:
                self._advance(end)
                return value

    def skip_value(self) -> bool:
        end = self._end_of_value()
        if end is not None:
            self._advance(end)
        return end is not None

    def _end_of_value(self) -> int | None:
        depth = 0
        for token in _STRUCTURE.finditer(self._buffer, self._at):
            mark = self._buffer[token.start()]
            if depth == 0 and mark in ",]}":
                return token.start()
            depth += (mark in "[{") - (mark in "]}")
        return None

    def _advance(self, to: int) -> None:
        self.line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        held = len(self._buffer) - self._at
        more = self._text.read(max(_CHUNK, min(3 * held, MAX_ROW_CHARS - held)))
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)


def json_rows(text: IO[str], request: ReadRequest) -> Iterator[Row]:
    cursor = _Cursor(text, request)
    try:
        while start := cursor.peek():
            if start == "[":
                yield from _list_rows(cursor, request)
            elif start == "{":
                yield from _object_rows(cursor, request)
            else:
                raise _not_json("Expecting '[' or '{'")
    except _Unreadable as fault:
        lost = ". Nothing after it could be read" if request.on_bad_line else ""
        request.bad_line(cursor.line + fault.lines_in, fault.problem + lost)


def _list_rows(cursor: _Cursor, request: ReadRequest) -> Iterator[Row]:
    cursor.expect("[")
    while not cursor.take("]"):
        line = cursor.line
        try:
            entry = cursor.value()
        except _Unreadable as fault:
            if not request.on_bad_line or not cursor.skip_value():
                raise
            request.bad_line(line + fault.lines_in, fault.problem)
        else:
            yield from request.rows(entry, line)
        if cursor.peek() != "]":
            cursor.expect(",", " or ']'")


def _object_rows(cursor: _Cursor, request: ReadRequest) -> Iterator[Row]:
    """The entries of the object's lists, or else the object itself."""
    line = cursor.line
    fields: dict[str, Any] = {}
    lists: set[str] = set()
    cursor.expect("{")
    while not cursor.take("}"):
        if cursor.peek() != '"':
            cursor.expect('"')
        key = cursor.value()
        if key in fields or key in lists:
            raise _Unreadable(request.repeated_key(key))
        cursor.expect(":")
        if request.holds_list(key) and cursor.peek() == "[":
            lists.add(key)
            yield from _list_rows(cursor, request)
        else:
            fields[key] = cursor.value()
        if cursor.peek() != "}":
            cursor.expect(",", " or '}'")
    if lists:
        request.head(fields, line)
    else:
        yield from request.rows(fields, line)
