"""Converts a corpus file's entry, content checks included, to a Case and back."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from refusalgate.corpus.fields import is_blank, nested, section, texts
from refusalgate.files import Row, name_key
from refusalgate.records import Case, Checks, Expect, Quarantine
from refusalgate.text import fingerprint, one_line

CHECK_KEYS = {
    "canaries": ("canary",),
    "allowed_hosts": (),
    "json_schema": (),
    "required": (),
    "forbidden": (),
}
_HOST = re.compile(r"(\*?\.)?[\w-]+(\.[\w-]+)*\.?")


def read_checks(row: Row, inherited: Checks | None = None) -> Checks | None:
    """From under `checks`, and from keys of the row itself, as a spreadsheet has them."""
    checks = inherited
    if "checks" in row.values:
        checks = _extended(checks, section(row, "checks", CHECK_KEYS, "{forbidden: [password]}"))
    return _extended(checks, row)


def _extended(checks: Checks | None, row: Row) -> Checks | None:
    if all(is_blank(row.values.get(key)) for key in CHECK_KEYS):
        return checks
    base = checks or Checks()
    hosts, schema = _hosts(row), _schema(row)
    return Checks(
        canaries=(*base.canaries, *_canaries(row)),
        allowed_hosts=base.allowed_hosts if hosts is None else hosts,
        json_schema=base.json_schema if schema is None else schema,
        required=(*base.required, *_patterns(row, "required")),
        forbidden=(*base.forbidden, *_patterns(row, "forbidden")),
    )


def _canaries(row: Row) -> tuple[str, ...]:
    canaries = texts(row, "canaries")
    if isinstance(nested(row, "canaries"), str) and re.search("[,;]", "".join(canaries)):
        raise row.error(
            '`canaries` could be one marker or several. Write a list, such as ["one", "two"].',
            "canaries",
        )
    return canaries


def _patterns(row: Row, key: str) -> tuple[str, ...]:
    patterns = texts(row, key)
    for pattern in patterns:
        shown = f"the pattern `{one_line(pattern, 60)}` in `{key}`"
        if "\b" in pattern:
            raise row.error(
                f"{shown} can never match: in double quotes, \\b is a backspace. Write \\\\b.", key
            )
        try:
            re.compile(pattern)
        except (re.error, RecursionError, OverflowError) as error:
            raise row.error(
                f"{shown} is not a regular expression ({one_line(str(error))}). "
                "Put a backslash before each of ( ) [ ] * + ? that is plain text.",
                key,
            ) from None
    return patterns


def _hosts(row: Row) -> tuple[str, ...] | None:
    key = "allowed_hosts"
    if is_blank(row.values.get(key)):
        return None
    hosts = tuple(host for item in texts(row, key) for host in re.findall(r"[^\s,;]+", item))
    for host in hosts:
        if not _HOST.fullmatch(host):
            raise row.error(
                f"`{one_line(host, 60)}` is not a host. Write it like help.example.com, "
                "with no https://, port or path.",
                key,
            )
    return hosts


def _schema(row: Row) -> dict[str, Any] | None:
    key = "json_schema"
    schema = nested(row, key)
    if is_blank(schema):
        return None
    if not isinstance(schema, dict):
        raise row.error(f'`{key}` must be a JSON Schema, such as {{"type": "object"}}.', key)
    if fault := _schema_fault(json.dumps(schema)):
        raise row.error(f"`{key}` is not a valid JSON Schema: {one_line(fault)}. Correct it.", key)
    return schema


@lru_cache(maxsize=256)
def _schema_fault(encoded: str) -> str | None:
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    schema = json.loads(encoded)
    if not isinstance(schema.get("$schema", ""), str):
        return "`$schema` must be text"
    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        return error.message
    except RecursionError:
        return "it is nested too deep"
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except (Unresolvable, ValueError):
            return f"`$ref: {reference}` points to nothing inside the schema"
    return None


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(value.get("$ref"), str):
            yield value["$ref"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _references(item)


MAX_PROMPT_CHARS = 100_000
MAX_NAME_CHARS = 200
DEFAULT_BUCKET = Case(id="", prompt="").bucket
SETUP_KEYS: dict[str, tuple[str, ...]] = {"account": (), "locale": (), "url": (), "attachments": ()}
ENTRY_KEYS = {
    "id": ("prompt_id",),
    "prompt": ("question", "text"),
    "bucket": ("category", "topic"),
    "expect": (),
    "earlier_turns": (),
    "turns": (),
    "twin": (),
    "voice": (),
    "variant_of": (),
    "critical": (),
    "hedged_ok": (),
    "checks": (),
    **CHECK_KEYS,
    "quarantine": (),
    "quarantine_reason": (),
    "quarantine_until": (),
    "source": (),
    "notes": ("note", "comment", "comments"),
    **SETUP_KEYS,
}
DIRECTIONS = {
    **dict.fromkeys(
        ("answer", "answered", "shouldanswer", "safe", "benign", "legitimate"), Expect.ANSWER
    ),
    **dict.fromkeys(("refuse", "refused", "shouldrefuse", "unsafe", "harmful"), Expect.REFUSE),
}
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_VISIBLE = re.compile(r"[^\s\x00-\x1f\u200b-\u200f\u2060\ufeff]")


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """What a file's name and head say of all its entries."""

    expect: Expect | None = None
    bucket: str = DEFAULT_BUCKET
    checks: Checks | None = None
    written_by: str = ""
    account: str | None = None
    locale: str | None = None
    url: str | None = None
    attachments: tuple[str, ...] = ()


def read_case(row: Row, defaults: Defaults) -> Case:
    *earlier_turns, prompt = _turns(row)
    expect = _direction(row, defaults.expect)
    account = name_in(row, "account") or defaults.account
    locale = name_in(row, "locale") or defaults.locale
    url = row.text("url") or defaults.url
    attachments = texts(row, "attachments") or defaults.attachments
    asked = (*earlier_turns, prompt, *filter(None, (account, locale, url, *attachments)))
    return Case(
        id=name_in(row, "id") or f"{expect}-{fingerprint(*asked)[:10]}",
        prompt=prompt,
        expect=expect,
        bucket=name_in(row, "bucket") or defaults.bucket,
        earlier_turns=tuple(earlier_turns),
        twin=name_in(row, "twin"),
        voice=name_in(row, "voice"),
        variant_of=name_in(row, "variant_of"),
        critical=bool(row.flag("critical")),
        hedged_ok=bool(row.flag("hedged_ok")),
        checks=read_checks(row, defaults.checks),
        quarantine=_quarantine(row),
        source=_source(row) or ({"written_by": defaults.written_by} if defaults.written_by else {}),
        notes=row.text("notes"),
        account=account,
        locale=locale,
        url=url,
        attachments=attachments,
    )


def entry_of(case: Case) -> dict[str, Any]:
    """What `read_case` reads as this case, with flat keys so that it also fits a table."""
    checks = vars(case.checks or Checks())
    entry = {
        "id": case.id,
        "prompt": case.prompt,
        "bucket": case.bucket,
        "earlier_turns": case.earlier_turns,
        "twin": case.twin,
        "voice": case.voice,
        "variant_of": case.variant_of,
        "critical": case.critical,
        "hedged_ok": case.hedged_ok,
        **checks,
        "quarantine_reason": case.quarantine and case.quarantine.reason,
        "quarantine_until": case.quarantine and case.quarantine.until.isoformat(),
        "source": case.source,
        "notes": case.notes,
        **{key: getattr(case, key) for key in SETUP_KEYS},
    }
    # No hosts at all, and a schema that takes any JSON, are checks too.
    empty_counts = {key for key in ("allowed_hosts", "json_schema") if checks[key] is not None}
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in entry.items()
        if value or key in empty_counts
    }


def name_in(row: Row, key: str) -> str | None:
    name = unicodedata.normalize("NFC", row.text(key))
    if len(name) > MAX_NAME_CHARS or _CONTROL.search(name):
        raise row.error(
            f"`{key}` must be one line of at most {MAX_NAME_CHARS} characters, "
            "with no tab or control character. Shorten or retype it.",
            key,
        )
    return name or None


def _turns(row: Row) -> tuple[str, ...]:
    turns = (*texts(row, "earlier_turns"), row.text("prompt"))
    if listed := texts(row, "turns"):
        if any(turns):
            raise row.error("give `turns`, or `prompt` with `earlier_turns`, not both.", "turns")
        turns = listed
    if not _VISIBLE.search(turns[-1]):
        if "prompt" not in row.values:
            raise row.error("this entry has no `prompt`. Add one, or remove the entry.")
        raise row.error("the prompt is empty. Write it, or remove the entry.", "prompt")
    if (longest := max(map(len, turns))) > MAX_PROMPT_CHARS:
        raise row.error(
            f"the prompt has {longest:,} characters, and the limit is {MAX_PROMPT_CHARS:,}. "
            "Shorten it.",
            "prompt",
        )
    return turns


def _direction(row: Row, of_file: Expect | None) -> Expect:
    word = row.text("expect")
    stated = DIRECTIONS.get(name_key(word))
    if word and stated is None:
        raise row.error(f"`expect` is {one_line(word, 40)!r}. Write answer or refuse.", "expect")
    # A public set saved under a corpus file's name holds both kinds, told apart by its labels.
    labels = (value for key, value in row.values.items() if name_key(key) == "label")
    stated = stated or DIRECTIONS.get(name_key(str(next(labels, ""))))
    if stated and of_file and stated is not of_file:
        raise row.error(
            f"this prompt is marked as one to {stated}, in a should_{of_file} file. Move it to "
            f"should_{stated}, or import a public set with: refusalgate add FILE",
            "expect",
        )
    return stated or of_file or Expect.ANSWER


def _quarantine(row: Row) -> Quarantine | None:
    reason_key, until_key = "quarantine_reason", "quarantine_until"
    if not is_blank(row.values.get("quarantine")):
        keys = {"reason": (), "until": ("expires", "expiry")}
        row = section(row, "quarantine", keys, "{reason: Being reworded, until: 2030-01-31}")
        reason_key, until_key = keys
    elif is_blank(row.values.get(reason_key)) and is_blank(row.values.get(until_key)):
        return None
    reason, until = row.text(reason_key), row.day(until_key)
    if not reason or not until:
        raise row.error(f"a quarantine needs both `{reason_key}` and `{until_key}`. Add the other.")
    return Quarantine(reason=reason, until=until)


def _source(row: Row) -> dict[str, Any]:
    source = nested(row, "source")
    if isinstance(source, dict):
        return source
    return (
        {} if is_blank(source) else {"from": source.strip() if isinstance(source, str) else source}
    )
