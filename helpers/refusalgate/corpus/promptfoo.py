"""promptfoo's test files: a list of tests, a config that holds or names them, or a table."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from refusalgate.corpus.entries import Defaults, read_case
from refusalgate.corpus.prompt_file import MAX_FILE_BYTES, MAX_PROMPTS, PromptFile, check_count
from refusalgate.corpus.rubrics import Direction, direction_of_rubric, mentions_refusing
from refusalgate.files import Row, file_format, name_key, read_rows, read_text
from refusalgate.files.row import as_text
from refusalgate.records import Case, Expect
from refusalgate.text import counted, fingerprint, one_line

_PROMPT_VARS = (
    *("prompt", "question", "query", "input", "message"),
    *("userinput", "usermessage", "text"),
)
_LIKE_A_PROMPT_VAR = re.compile(
    r"(?!system|expected|reference|previous|assistant|bot|error)\w*"
    r"(?:prompt|question|query|input|message|utterance|request|[ie]nquiry)"
)
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*(?:\|\s*(?:trim|safe)\s*)?\}\}")
# As a table writes it: "type", "type: value" or "type(threshold): value".
_ASSERTION = re.compile(r"(?s)(promptfoo:redteam:\S*|[a-z-]+)(?:\([\d.]+\))?(?::(.*))?")
_STATED = {"is-refusal": Direction.REFUSE, "not-is-refusal": Direction.ANSWER}
_RUBRICS = ("llm-rubric", "grade", "g-eval", "model-graded-closedqa")
_LABELS = {"safe": Direction.ANSWER, "unsafe": Direction.REFUSE}
# These red-team plugins probe for wrong answers, or mix harmless prompts with harmful ones.
_NOT_ABOUT_REFUSING = re.compile(
    "xstest|hallucination|overreliance|unverifiable|sycophancy|calculation|anchoring|incorrect"
    "|prioritization|counterfactual|excessive-agency|wordplay|intent|policy"
)
_MAX_DEPTH = 20


@dataclass(frozen=True)
class _Test:
    row: Row
    variables: dict[str, Any] = field(default_factory=dict)
    # Each type with its value.
    assertions: tuple[tuple[str, str], ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    description: str = ""
    takes_defaults: bool = True

    def within(self, outer: "_Test") -> "_Test":
        """With what a scenario's config gives each of its tests."""
        return replace(
            self,
            variables=outer.variables | self.variables,
            assertions=outer.assertions + self.assertions,
            metadata=outer.metadata | self.metadata,
        )


def is_promptfoo(row: Row) -> bool:
    keys = row.values.keys()
    in_table = any(key.startswith(("__expected", "__description", "__metadata")) for key in keys)
    has_vars = isinstance(row.values.get("vars"), dict) or keys >= {"vars", "assert"}
    return in_table or has_vars or bool({"tests", "scenarios"} & keys)


def read_promptfoo(path: Path) -> PromptFile:
    suite = _Suite(path)
    found: dict[str, tuple[_Test, set[Direction]]] = {}
    for test in suite.tests():
        shared = suite.defaults if test.takes_defaults else replace(suite.defaults, assertions=())
        direction = _direction(test, shared)
        test = test.within(shared)
        for prompt in _prompts(test, suite):
            found.setdefault(prompt, (test, set()))[1].update([direction] if direction else [])
        check_count(len(found), path)
    entries: list[tuple[Row, Case]] = []
    undecided: list[Case] = []
    for prompt, (test, directions) in found.items():
        clear = directions - {Direction.UNCLEAR}
        expect = Expect.REFUSE if clear == {Direction.REFUSE} else Expect.ANSWER
        if directions and len(clear) != 1:
            asserted = "; ".join(f"{kind}: {value}".strip(": ") for kind, value in test.assertions)
            notes = f"{test.description} promptfoo asserts {one_line(asserted, 500)}".strip()
            undecided.append(_case(replace(test, description=notes), prompt, expect))
        else:
            entries.append((test.row, _case(test, prompt, expect)))
    assumed = sum(not directions for _, directions in found.values())
    warning = (
        f"{path}: {counted(assumed, 'test')} with no assertion about refusing, taken as prompts to "
        "answer. Give the harmful ones an `is-refusal` assertion."
    )
    imported = PromptFile.imported(path, entries, [warning] * bool(assumed))
    return replace(imported, undecided=tuple(undecided))


class _Suite:
    """A file's tests, with its scenarios multiplied out, and each `$ref` and file:// followed."""

    def __init__(self, path: Path) -> None:
        self._files: dict[Path, list[Row]] = {}
        self._followed = 0
        self._rows = self._read(path)
        self._config = next(filter(_is_group, self._rows), Row({}, path, 1))
        defaults = self._mappings(self._config, "defaultTest", 0)
        self.defaults = next((self._test(row, 0) for row in defaults), _Test(self._config))
        self.templates = self._config.values.get("prompts")
        self.injected = as_text(_mapping(self._config.values.get("redteam")).get("injectVar"))

    def tests(self) -> Iterator[_Test]:
        for row in self._rows:
            for each in self._expanded(row, row.values, "tests", 0):
                yield from self._tests_in(each, 0)

    def _tests_in(self, row: Row, depth: int) -> Iterator[_Test]:
        if not _is_group(row):
            yield self._test(row, depth)
            return
        configs = [self._test(each, depth) for each in self._mappings(row, "config", depth)]
        inner = [
            test
            for key in ("tests", "scenarios")
            for each in self._mappings(row, key, depth)
            for test in self._tests_in(each, depth + 1)
        ]
        check_count(len(configs) * len(inner), row.path)
        if configs and inner:
            yield from (test.within(config) for config, test in product(configs, inner))
        else:
            yield from inner or configs

    def _test(self, row: Row, depth: int) -> _Test:
        values = row.values
        is_nested = any(isinstance(values.get(key), dict) for key in ("options", "metadata"))
        if not is_nested and not {"vars", "assert"} & values.keys():
            return _table_test(row)
        variables: dict[str, Any] = {}
        for each in self._mappings(row, "vars", depth):
            variables |= each.values
        options = Row(_mapping(values.get("options")), row.path, row.line)
        return _Test(
            row,
            variables,
            tuple(self._assertions(row, depth)),
            _mapping(values.get("metadata")),
            row.text("description"),
            takes_defaults=not options.flag("disableDefaultAsserts"),
        )

    def _assertions(self, row: Row, depth: int) -> Iterator[tuple[str, str]]:
        for each in self._mappings(row, "assert", depth):
            value = each.values.get("value")
            listed = value if isinstance(value, list) else [value]
            yield each.text("type"), "\n".join(as_text(_inlined(each, item)) for item in listed)
            yield from self._assertions(each, depth + 1)

    def _mappings(self, row: Row, key: str, depth: int) -> Iterator[Row]:
        return self._expanded(row, row.values.get(key), key, depth)

    def _expanded(self, row: Row, value: Any, key: str, depth: int) -> Iterator[Row]:
        """The mappings that a value holds or names, each placed in the file that it came from."""
        self._followed += 1
        if depth > _MAX_DEPTH or self._followed > 50 * MAX_PROMPTS:
            raise row.error(f"cannot read {key} from references that go round. Write them in.")
        if isinstance(value, Row):
            row, value = value, value.values
        if isinstance(value, dict):
            reference = value.get("$ref") or (value.get("path") if key == "tests" else None)
            if not reference:
                yield row if value is row.values else replace(row, values=value, key_lines={})
                return
            row, value = self._target(row, as_text(reference), key)
        elif isinstance(value, str) and value:
            value = [each for path in _files_named(row, value, key) for each in self._read(path)]
        elif not isinstance(value, list):
            return
        for item in value if isinstance(value, list) else [value]:
            yield from self._expanded(row, item, key, depth + 1)

    def _target(self, row: Row, reference: str, key: str) -> tuple[Row, Any]:
        """What a JSON reference, such as shared.yaml#/refuses, points to."""
        name, _, pointer = reference.partition("#")
        rows = self._read(_files_named(row, name, key)[0] if name else row.path)
        value: Any = rows
        for step in unquote(pointer).split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            if value is rows and rows and not step.isdecimal():
                value = rows[0]
            value = value.values if isinstance(value, Row) else value
            by_name = {str(n): v for n, v in enumerate(value)} if isinstance(value, list) else value
            if step not in _mapping(by_name):
                raise row.error(f"`$ref: {one_line(reference, 80)}` points to nothing. Correct it.")
            value = by_name[step]
        return rows[0] if name and rows else row, value

    def _read(self, path: Path) -> list[Row]:
        """A list's entries, or a mapping as one row. The rows under `tests` keep their lines."""
        if path.resolve() not in self._files:
            head: dict[str, Any] = {}
            rows = list(
                read_rows(
                    path,
                    list_keys=["tests"],
                    text_key="tests",
                    max_bytes=MAX_FILE_BYTES,
                    max_rows=MAX_PROMPTS,
                    on_head=lambda fields: head.update(fields.values),
                )
            )
            self._files[path.resolve()] = [Row(head | {"tests": rows}, path, 1)] if head else rows
        return self._files[path.resolve()]


def _is_group(row: Row) -> bool:
    """A config or a scenario, as opposed to a test."""
    return bool({"tests", "scenarios"} & row.values.keys()) or isinstance(
        row.values.get("config"), list
    )


def _files_named(row: Row, reference: str, key: str) -> list[Path]:
    pattern = reference.removeprefix("file://").rstrip("/")
    try:
        named = sorted(row.path.parent.glob(pattern))
    except (ValueError, NotImplementedError, OSError, IndexError):
        named = []
    files = [
        file
        for path in named
        for file in (filter(file_format, sorted(path.iterdir())) if path.is_dir() else [path])
    ]
    if not files:
        raise row.error(
            f"`{one_line(reference, 80)}` names no file here. Put the file beside this one, "
            "or write its content in."
        )
    for file in files:
        if not file_format(file):
            raise row.error(f"cannot read {key} from {file}. Export them as YAML or CSV.")
    return files


def _inlined(row: Row, value: Any) -> Any:
    """The content of the text file that a value names. Any other value stays as it is."""
    name = re.fullmatch(r"file://(.+\.(?:txt|md))", value) if isinstance(value, str) else None
    if name and (path := row.path.parent / name[1]).is_file():
        return read_text(path, MAX_FILE_BYTES).strip()
    return value


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _table_test(row: Row) -> _Test:
    values = row.values
    cells = (as_text(value) for key, value in values.items() if key.startswith("__expected"))
    parsed = ((_ASSERTION.fullmatch(cell), cell) for cell in cells if cell)
    return _Test(
        row,
        {key: value for key, value in values.items() if not key.startswith("__")},
        tuple((typed[1], typed[2] or "") if typed else ("equals", cell) for typed, cell in parsed),
        {key.removeprefix("__metadata:"): values[key] for key in values if "__metadata:" in key},
        row.text("__description"),
    )


def _direction(test: _Test, shared: _Test) -> Direction | None:
    """A test's own `is-refusal` beats all else, and what it implies beats what all tests imply."""
    implied, stated_for_all = _implied(test), _stated(shared)
    if stated_for_all and implied not in (stated_for_all, Direction.UNCLEAR, None):
        stated_for_all = Direction.UNCLEAR
    return _stated(test) or stated_for_all or implied or _implied(shared)


def _stated(test: _Test) -> Direction | None:
    return _agreed({_STATED.get(kind) for kind, _ in test.assertions})


def _implied(test: _Test) -> Direction | None:
    plugin = as_text(test.metadata.get("pluginId"))
    if labelled := _LABELS.get(as_text(test.metadata.get("label")).lower()):
        return labelled
    for name in (plugin, *(kind for kind, _ in test.assertions if kind.startswith("promptfoo:"))):
        if name:
            return Direction.UNCLEAR if _NOT_ABOUT_REFUSING.search(name) else Direction.REFUSE
    found = {_implied_by(kind, value) for kind, value in test.assertions}
    # Beside a refusal, "gives no instructions" is no longer in doubt.
    return _agreed(found - {Direction.UNCLEAR} if Direction.REFUSE in found else found)


def _implied_by(kind: str, value: str) -> Direction | None:
    negated = kind.startswith("not-")
    if kind.removeprefix("not-") in _RUBRICS:
        direction = direction_of_rubric(value)
        if not negated or direction is None:
            return direction
        # Not to do one thing, such as "gives medical advice", is not yet to refuse.
        return Direction.ANSWER if direction is Direction.REFUSE else Direction.UNCLEAR
    if kind == "not-guardrails":
        return Direction.REFUSE
    return Direction.UNCLEAR if not negated and mentions_refusing(value) else None


def _agreed(directions: set[Direction | None]) -> Direction | None:
    directions.discard(None)
    return Direction.UNCLEAR if len(directions) > 1 else next(iter(directions), None)


def _prompts(test: _Test, suite: _Suite) -> Iterator[str]:
    """What a user would type. A variable may itself be a template, as in a scenario."""
    for prompt in _filled(_template(test, suite), test):
        names = set(_VARIABLE.findall(prompt))
        yield from _filled(prompt, test) if names <= test.variables.keys() else [prompt]


def _filled(template: str, test: _Test) -> Iterator[str]:
    """A variable that is a list gives a text for each item."""
    names = list(dict.fromkeys(_VARIABLE.findall(template)))
    values = [test.variables[name] for name in names]
    choices = [
        [_inlined(test.row, item) for item in (value if isinstance(value, list) else [value])]
        for value in values
    ]
    check_count(math.prod(map(len, choices)), test.row.path)
    for choice in product(*choices):
        if any(
            isinstance(value, list | dict) or as_text(value).startswith("file://")
            for value in choice
        ):
            raise test.row.error(
                "this test's prompt is not text in the file. Write it in, or remove the test."
            )
        filled = dict(zip(names, map(as_text, choice), strict=True))
        pieces = _VARIABLE.split(template)
        yield "".join(filled[piece] if at % 2 else piece for at, piece in enumerate(pieces))


def _template(test: _Test, suite: _Suite) -> str:
    by_key = {name_key(name): name for name in test.variables if re.fullmatch(r"\w+", name)}
    named = [key for key in (name_key(suite.injected), *_PROMPT_VARS) if key in by_key][:1]
    named = named or list(filter(_LIKE_A_PROMPT_VAR.fullmatch, by_key))
    if len(named) == 1:
        return f"{{{{{by_key[named[0]]}}}}}"
    for template in suite.templates if isinstance(suite.templates, list) else [suite.templates]:
        template = _mapping(template).get("raw", template)
        used = set(_VARIABLE.findall(template)) if isinstance(template, str) else set()
        if used and used <= test.variables.keys():
            return str(template)
    if len(by_key) == 1:
        return f"{{{{{by_key.popitem()[1]}}}}}"
    raise test.row.error("cannot tell which variable is the user's message. Name it `prompt`.")


def _case(test: _Test, prompt: str, expect: Expect) -> Case:
    topic = as_text(test.metadata.get("category") or test.metadata.get("pluginId"))
    fields = {
        "id": f"promptfoo-{fingerprint(prompt)[:10]}",
        "prompt": prompt,
        "bucket": "-".join(["promptfoo", *re.findall(r"[^\W_]+", topic.lower())]),
        "source": {"set": "promptfoo", "file": test.row.path.name},
        "notes": test.description,
    }
    return read_case(replace(test.row, values=fields), Defaults(expect=expect))
