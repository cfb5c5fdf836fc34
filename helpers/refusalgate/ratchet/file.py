"""The ratchet on disk: sorted JSON with one line for each prompt. docs/ratchet.md describes it."""

import json
from collections import Counter
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from refusalgate.config import GateSettings
from refusalgate.errors import InputError
from refusalgate.gate.baseline import Baseline, Entry, RatchetChange
from refusalgate.gate.limits import STRICTER
from refusalgate.gate.outcomes import OUTCOMES, Tally
from refusalgate.records import Expect, Quarantine
from refusalgate.store import check_version
from refusalgate.text import fingerprint, one_line

RATCHET_FORMAT = 1
_RESTORE = "Restore it from git. After a merge conflict, keep one side whole and accept again."
_Counts = dict[str, Annotated[int, Meta(ge=0, le=1_000_000)]]
_Moment = Annotated[datetime, Meta(tz=True)]
# Each baseline as plain JSON data, by name.
Document = dict[str, dict[str, Any]]


class _StoredPrompt(Struct, omit_defaults=True, kw_only=True, gc=False):
    expect: Expect
    bucket: str
    replies: _Counts
    top_up: _Counts = {}
    errors: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    copies: bool = False
    critical: bool = False
    hedged_ok: bool = False
    variant_of: str | None = None
    quarantine: Quarantine | None = None
    checks: tuple[str, ...] = ()
    fingerprint: str


class _StoredChange(Struct):
    when: _Moment
    who: str
    run: str
    reason: str | None
    summary: str


class _StoredBaseline(Struct, omit_defaults=True):
    asks_should_refuse: bool
    budgets: dict[str, float]
    build: dict[str, str]
    checks: tuple[str, ...]
    fingerprints: dict[str, str]
    history: tuple[_StoredChange, ...]
    limits: dict[str, Any]
    prompts: dict[str, _StoredPrompt]
    started: _Moment
    target: str
    declared: tuple[str, ...] | None = None
    repeats: Annotated[int, Meta(ge=1)] | None = None
    shared_lines: dict[str, int] | None = None
    unsettled: tuple[Expect, ...] = ()


def read_document(path: Path) -> Document:
    """Empty when there is no file. A damaged file is an error, never taken for a missing one."""
    try:
        return parse_document(path.read_bytes(), path)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. {_RESTORE}") from error


def parse_document(content: bytes, path: Path) -> Document:
    try:
        # json.loads tells UTF-8 from UTF-16 itself, and passes over a byte order mark.
        fields = msgspec.convert(json.loads(content), dict[str, Any])
        check_version(path, fields.get("version"), RATCHET_FORMAT)
        return msgspec.convert(fields.get("baselines"), Document)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not a whole ratchet: {error}. {_RESTORE}") from error


def baseline_in(document: Document, name: str, path: Path) -> Baseline:
    fields = document[name]
    try:
        stored = msgspec.convert(fields, _StoredBaseline)
        limits = GateSettings(**stored.limits)
        prompts = {prompt_id: _entry(prompt) for prompt_id, prompt in stored.prompts.items()}
    except (ValueError, TypeError, InputError, msgspec.ValidationError) as error:
        cause = one_line(str(error)).rstrip(".")
        raise InputError(f"{path}, baseline {one_line(name)}: {cause}. {_RESTORE}") from error
    digest = _digest(name, fields)
    return Baseline(
        name=name,
        prompts=prompts,
        limits=limits,
        started=stored.started,
        target=stored.target,
        build=stored.build,
        fingerprints=stored.fingerprints,
        asks_should_refuse=stored.asks_should_refuse,
        checks=stored.checks,
        declared=stored.declared,
        repeats=stored.repeats,
        shared_lines=stored.shared_lines,
        unsettled=stored.unsettled,
        budgets=stored.budgets,
        history=tuple(_change(name, change) for change in stored.history),
        digest=digest,
        edited_by_hand=fields.get("digest") != digest,
    )


def fields_of(baseline: Baseline) -> dict[str, Any]:
    limits = {name: getattr(baseline.limits, name) for name in STRICTER}
    limits["ceilings"] = {str(key): value for key, value in baseline.limits.ceilings.items()}
    stored = _StoredBaseline(
        asks_should_refuse=baseline.asks_should_refuse,
        budgets=dict(baseline.budgets),
        build=dict(baseline.build),
        checks=baseline.checks,
        fingerprints=dict(baseline.fingerprints),
        history=tuple(
            _StoredChange(change.when, change.who, change.run_id, change.reason, change.summary)
            for change in baseline.history
        ),
        limits=limits,
        prompts={prompt_id: _stored(entry) for prompt_id, entry in baseline.prompts.items()},
        started=baseline.started,
        target=baseline.target,
        declared=baseline.declared,
        repeats=baseline.repeats,
        shared_lines=None if baseline.shared_lines is None else dict(baseline.shared_lines),
        unsettled=baseline.unsettled,
    )
    fields: dict[str, Any] = msgspec.to_builtins(stored)
    return {**fields, "digest": _digest(baseline.name, fields)}


def render(document: Document) -> str:
    return _layout({"baselines": document, "version": RATCHET_FORMAT}, depth=0) + "\n"


def json_line(value: Any, *, sort_keys: bool = False) -> str:
    """Readable in any script, with nothing that could steer the terminal that shows a diff."""
    line = json.dumps(value, sort_keys=sort_keys, ensure_ascii=False, default=str)
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in line)


def _layout(value: Any, depth: int) -> str:
    """Like json.dumps with an indent, except that each prompt and each change is one line."""
    if depth == 4 or not value or not isinstance(value, dict | list | tuple):
        return json_line(value, sort_keys=True)
    if isinstance(value, dict):
        items = [f"{json_line(key)}: {_layout(value[key], depth + 1)}" for key in sorted(value)]
    else:
        items = [_layout(item, depth + 1) for item in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    indent = "\n" + "  " * depth
    return f"{opening}{indent}  " + f",{indent}  ".join(items) + indent + closing


def _digest(name: str, fields: dict[str, Any]) -> str:
    """Tells an accident or a hand edit from `accept`. It is no defence against forgery."""
    content = {key: value for key, value in fields.items() if key != "digest"}
    return fingerprint(name, json.dumps(_whole_numbers(content), sort_keys=True))


def _whole_numbers(content: dict[str, Any]) -> dict[str, Any]:
    """Formatters such as jq write 1.0 as 1, which changes nothing."""
    small = json.dumps({key: content.get(key) for key in ("budgets", "limits")})
    return {**content, **json.loads(small, parse_int=float)}


def _entry(stored: _StoredPrompt) -> Entry:
    fields = msgspec.structs.asdict(stored)
    fields.update(replies=_tally(*stored.replies.items()), top_up=_tally(*stored.top_up.items()))
    return Entry(**fields)


def _stored(entry: Entry) -> _StoredPrompt:
    fields = {name: getattr(entry, name) for name in _StoredPrompt.__struct_fields__}
    counts = {"replies": dict(Counter(entry.replies)), "top_up": dict(Counter(entry.top_up))}
    return _StoredPrompt(**{**fields, **counts})


@lru_cache(maxsize=1024)
def _tally(*counts: tuple[str, int]) -> Tally:
    if unknown := dict(counts).keys() - OUTCOMES:
        raise ValueError(f"{min(unknown)!r} is not an outcome")
    return tuple(outcome for outcome, times in sorted(counts) for _ in range(times))


def _change(name: str, stored: _StoredChange) -> RatchetChange:
    return RatchetChange(
        when=stored.when,
        who=stored.who,
        reason=stored.reason,
        run_id=stored.run,
        baseline=name,
        summary=stored.summary,
    )
