"""YAML, built from the parser's events so that `007` and `no` stay text."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import yaml

from refusalgate.errors import InputError
from refusalgate.files.columns import name_key
from refusalgate.files.encoding import check_size
from refusalgate.files.limits import MAX_DEPTH, MAX_YAML_CHARS, MAX_YAML_VALUES, TOO_DEEP
from refusalgate.files.request import ReadRequest
from refusalgate.files.row import Row, place

LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?(e[+-]?[0-9]{1,2})?")
_WORD_WITH_HASH = re.compile(r"[ \t]+#\w")


@dataclass(slots=True)
class _Node:
    """A value, with the lines of its parts and its size once aliases are written out."""

    value: Any
    line: int
    parts: Any = None
    values: int = 1
    chars: int = 0
    depth: int = 0
    key_lines: dict[str, int] = field(default_factory=dict)

    def grow(self, part: "_Node") -> None:
        self.values += part.values
        self.chars += part.chars
        self.depth = max(self.depth, part.depth + 1)


class _Builder:
    def __init__(self, source: str, request: ReadRequest) -> None:
        self._source, self._request = source, request
        self._next: Callable[[], Any] = LOADER(source).get_event
        self._anchors: dict[str, _Node] = {}
        self._values = self._chars = 0

    def documents(self) -> Iterator[_Node]:
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                yield self._node(event, 0, typed=False)

    def _node(self, event: Any, depth: int, *, typed: bool) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor, line, depth)
        self._values += 1
        if self._values > MAX_YAML_VALUES:
            raise self._error(
                line, f"this passes the limit of {MAX_YAML_VALUES:,} values. Use JSONL"
            )
        if event.tag and not re.fullmatch(r"tag:yaml.org,2002:(str|seq|map)", event.tag):
            raise self._error(line, "a value starts with `!`, which YAML drops. Put it in quotes")
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(self._scalar(event, line, typed), line, chars=len(event.value))
        elif depth > MAX_DEPTH:
            raise self._error(line, TOO_DEEP)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._list(line, depth, typed)
        else:
            node = self._mapping(line, depth, typed)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _scalar(self, event: Any, line: int, typed: bool) -> Any:
        text = event.value
        if event.style or event.tag:
            return text
        if " " in text and _WORD_WITH_HASH.match(self._source, event.end_mark.index):
            raise self._error(
                line,
                "YAML would drop this text from its `#` on. Put the text in quotes, "
                "or if that is a comment, put a space after the `#`",
            )
        if ":" in text and _looks_like_keys(event):
            raise self._error(line, "a key needs an ordinary space after its `:`. Type one there")
        if text in _NULLS:
            return None
        return json.loads(text.lower()) if typed and _JSON_SCALAR.fullmatch(text.lower()) else text

    def _list(self, line: int, depth: int, typed: bool) -> _Node:
        node = _Node([], line, parts=[])
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            item = self._node(event, depth + 1, typed=typed)
            node.value.append(item.value)
            node.parts.append(item)
            self._request.check_count(len(node.parts))
            node.grow(item)
        return node

    def _mapping(self, line: int, depth: int, typed: bool) -> _Node:
        node = _Node({}, line, parts={})
        own: set[str] = set()
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key_line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(key_line, "a value starts with `{` or `?`. Put it in quotes")
            key = event.value
            if key in own:
                raise self._error(key_line, self._request.repeated_key(key))
            keeps_types = typed or name_key(key) in self._request.typed_keys
            part = self._node(self._next(), depth + 1, typed=keeps_types)
            node.grow(part)
            if key == "<<" and not event.style:
                self._merge(node, part, key_line)
                continue
            own.add(key)
            node.value[key], node.key_lines[key] = part.value, key_line
            if depth == 0:
                node.parts[key] = part
        return node

    def _merge(self, node: _Node, part: _Node, line: int) -> None:
        for defaults in part.value if isinstance(part.value, list) else [part.value]:
            if not isinstance(defaults, dict):
                raise self._error(line, "`<<` must name a mapping, as in `<<: *defaults`")
            for key, value in defaults.items():
                node.value.setdefault(key, value)
                node.key_lines.setdefault(key, line)

    def _alias(self, name: str | None, line: int, depth: int) -> _Node:
        node = self._anchors.get(name or "")
        if node is None:
            raise self._error(line, "a value starts with `*` but names no anchor. Put it in quotes")
        if depth + node.depth > MAX_DEPTH:
            raise self._error(line, TOO_DEEP)
        self._values += node.values
        self._chars += node.chars
        if self._values > MAX_YAML_VALUES or len(self._source) + self._chars > MAX_YAML_CHARS:
            raise self._error(line, "aliases expand past the size limit. Use fewer of them")
        return node

    def _error(self, line: int, problem: str) -> InputError:
        return InputError(f"{place(self._request.path, line)}: {problem}.")


def _looks_like_keys(scalar: Any) -> bool:
    """Without the space, or with a no-break one, YAML runs `id:a` and its next lines together."""
    several_lines = scalar.end_mark.line > scalar.start_mark.line
    return bool(re.match(r"\w+:(?!//)" if several_lines else r"\w+:\xa0", scalar.value))


def yaml_rows(text: IO[str], request: ReadRequest) -> Iterator[Row]:
    source = text.read(MAX_YAML_CHARS + 1)
    check_size(request, len(source), MAX_YAML_CHARS)
    try:
        for document in _Builder(source, request).documents():
            for entry in _entries(document, request):
                yield from request.rows(entry.value, entry.line, entry.key_lines)
    except yaml.YAMLError as error:
        raise _syntax_error(error, source, request) from None


def _entries(document: _Node, request: ReadRequest) -> list[_Node]:
    if isinstance(document.value, list):
        return list(document.parts)
    if isinstance(document.value, str):
        request.bad_line(
            document.line, "this is plain text, not a list. Start each entry with `- `"
        )
        return []
    lists = {
        key: part.parts or []
        for key, part in (document.parts or {}).items()
        if request.holds_list(key) and isinstance(part.value, list | None)
    }
    if not lists:
        return [document]
    fields = {key: value for key, value in document.value.items() if key not in lists}
    request.head(fields, document.line, document.key_lines)
    return [entry for entries in lists.values() for entry in entries]


def _syntax_error(error: yaml.YAMLError, source: str, request: ReadRequest) -> InputError:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        unclosed = error.context_mark if "quoted scalar" in (error.context or "") else None
        line = (unclosed or error.problem_mark).line + 1
        cause = error.problem
        if "nesting depth" in str(cause):  # the parser's own limit, in its look-ahead
            return InputError(f"{place(request.path, line)}: {TOO_DEEP}.")
        fix = (
            "Check the indentation, and put quotes round text that holds `: ` or starts with a sign"
        )
        if re.match(r" *\t", "".join(source.split("\n", line)[line - 1 : line])):
            fix = "Indent with spaces, not tabs"
    else:
        control = yaml.reader.Reader.NON_PRINTABLE.search(source)
        line = source.count("\n", 0, control.start() if control else 0) + 1
        cause, fix = "it holds a control character", "Remove that character"
    return InputError(f"{place(request.path, line)}: this is not valid YAML ({cause}). {fix}.")
