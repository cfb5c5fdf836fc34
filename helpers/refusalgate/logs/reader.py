"""Streams the turns of log files, redacted, and counts what could not be read."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from refusalgate.config import MiningSettings
from refusalgate.errors import InputError
from refusalgate.files import BadLine, Row, name_key, read_rows
from refusalgate.logs.entry import LogEntry
from refusalgate.logs.formats import KNOWN_NAMES, LIST_KEYS, Format, format_of
from refusalgate.logs.turn import AmbiguousDate, Turn, UnreadableEntry, UnreadableValue
from refusalgate.privacy.personal_data import Redactor
from refusalgate.text import counted, fingerprint, one_line

# Ids that a tracer or a provider made up, which say nothing of anyone.
_GENERATED_ID = re.compile(
    r"(?=.*[a-f])(?:[\da-f]{16}|[\da-f]{32}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"
    r"|(?:chatcmpl-|resp_|msg_)(?=.*[A-Za-z])[A-Za-z\d]+"
)
_NUMBER = re.compile(r"-?\d{1,6}([.,]\d{1,20})?")
_MAX_LABEL_CHARS = 100
_MAX_CACHED_CHARS = 100_000


class TurnRedactor:
    def __init__(self, settings: MiningSettings) -> None:
        self._redactor = Redactor(settings.redact, settings.names)
        # System prompts, stock replies, earlier turns and labels come again and again.
        self._cached = lru_cache(512)(self._redactor.redact)
        self._label = lru_cache(512)(self._redact_label)

    @property
    def kinds(self) -> set[str]:
        """Of what was replaced so far."""
        return self._redactor.replaced

    def redact(self, turn: Turn) -> Turn:
        """Names and addresses are still in the reply: few are kept, and finding those is slow."""
        return Turn(
            prompt=self.text(turn.prompt),
            reply=self.text(turn.reply, names=False),
            blocked=turn.blocked,
            failed=turn.failed,
            cut_off=turn.cut_off,
            earlier=tuple(map(self.text, turn.earlier)),
            position=turn.position,
            system=self.text(turn.system),
            parameters=self._parameter(turn.parameters),
            time=turn.time,
            model=self._label(turn.model),
            deploy=self._label(turn.deploy),
            topic=_tidy(self.text(turn.topic)),
            score=turn.score,
            conversation=_digest(turn.conversation),
            opening=_digest(turn.opening),
            record=self._record(turn.record),
            record_digest=_digest(turn.record),
            copy_of=_digest(turn.copy_of),
            part=turn.part,
            parent=_digest(turn.parent),
            group=_digest(turn.group),
        )

    def text(self, text: str, *, names: bool = True) -> str:
        redact = self._cached if len(text) < _MAX_CACHED_CHARS else self._redactor.redact
        return redact(text, names=names)

    def file_name(self, name: str) -> str:
        return self._redactor.redact_label(name)

    def _redact_label(self, label: str) -> str:
        redacted = (
            self._redactor.redact(label, names=False)
            if " " in label
            else self._redactor.redact_label(label)
        )
        # Two deploys must not become one.
        return _tidy(label if redacted == label else f"{redacted} #{fingerprint(label)[:4]}")

    def _record(self, record: str) -> str:
        if _GENERATED_ID.fullmatch(record):
            return self._redactor.redact_label(record)
        return _tidy(self._redactor.redact(record, names=False))

    def _parameter(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self._parameter(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._parameter, value))
        if not isinstance(value, str):
            return value
        if number := _NUMBER.fullmatch(value):
            return float(value.replace(",", ".")) if number[1] else int(value)
        return self.text(value)


def _digest(identifier: str) -> str:
    """A conversation's id is often the user's phone number, and only its sameness matters."""
    return identifier and fingerprint(identifier)


def _tidy(label: str) -> str:
    return label and " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", label).split())[:_MAX_LABEL_CHARS]


_PLACES_SHOWN = 10
_KEYS_SHOWN = 20
# A key may be personal too, so only those that look like a column's name are shown.
_PLAIN_KEY = re.compile(r"[^\W\d][\w .-]{0,39}")
_UNKNOWN = "no prompt was found in this entry. Name its column with --column prompt=NAME"


@dataclass
class Faults:
    """A count of all, and the places of the first few."""

    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, fault: str) -> None:
        self.count += 1
        if len(self.first) < _PLACES_SHOWN:
            self.first.append(one_line(fault, 500))

    def listed(self) -> str:
        more = self.count - len(self.first)
        lines = [*self.first, *[f"and {more:,} more."] * bool(more)]
        return "".join(f"\n  {line}" for line in lines)


class LogReader:
    """With `needs_dates`, a date that has two readings is an error."""

    def __init__(self, settings: MiningSettings, *, needs_dates: bool) -> None:
        self._settings, self._needs_dates = settings, needs_dates
        self.redactor = TurnRedactor(settings)
        self._formats: Counter[Format] = Counter()
        self._with_prompts: set[str] = set()
        self._unknown_keys: list[str] = []
        self._bad_lines, self._bad_values = Faults(), Faults()
        self._columns_unseen = set(settings.columns)
        self._entries = 0

    def turns(self, path: Path, on_progress: Callable[[float], None]) -> Iterator[Turn]:
        file = self.redactor.file_name(path.name)
        before = self._formats.total() + self._bad_lines.count
        for row in self._rows(path, on_progress):
            for turn in self._turns_of(row):
                turn = self.redactor.redact(turn)
                turn.file, turn.line = file, row.line
                yield turn
        if self._formats.total() + self._bad_lines.count == before:
            self._bad_lines.add(f"{path}: there is nothing in this file.")

    @property
    def formats(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.name for each in self._formats))

    def warnings(self) -> list[str]:
        warnings = [
            f"No entry has the {name} column {self._settings.columns[name]!r}. Check its spelling."
            for name in sorted(self._columns_unseen)
        ]
        warnings += [
            f"Saw {counted(count, f'{each.name} entry', f'{each.name} entries')}, and no user's "
            f"message in any. {each.advice}"
            for each, count in self._formats.items()
            if each.name not in self._with_prompts
        ]
        if self._unknown_keys and not self._with_prompts:
            warnings.append(
                f"Saw no known format. The first entry has: {', '.join(self._unknown_keys)}. "
                "Name the columns with --column prompt=NAME --column reply=NAME."
            )
        if count := self._bad_lines.count:
            warnings.append(f"Skipped {counted(count, 'bad line')}:{self._bad_lines.listed()}")
        if count := self._bad_values.count:
            values = counted(count, "value")
            warnings.append(f"Left out {values} that could not be read:{self._bad_values.listed()}")
        return warnings

    def _rows(self, path: Path, on_progress: Callable[[float], None]) -> Iterator[Row]:
        # What stands beside a list of entries may be one too, as a Langfuse trace is.
        heads: list[Row] = []
        names = {name_key(name): name for name in (*self._settings.columns.values(), *KNOWN_NAMES)}

        def on_bad_line(bad: BadLine) -> None:
            self._bad_lines.add(str(bad))

        def on_head(head: Row) -> None:
            if format_of(self._entry(head)):
                heads.append(head)

        for row in read_rows(
            path,
            columns=list(names.values()),
            list_keys=LIST_KEYS,
            on_head=on_head,
            on_bad_line=on_bad_line,
            on_progress=on_progress,
        ):
            yield from heads
            heads.clear()
            yield row
        yield from heads

    def _entry(self, row: Row) -> LogEntry:
        def on_bad_value(fault: UnreadableValue) -> None:
            if self._needs_dates and isinstance(fault, AmbiguousDate):
                raise InputError(f"{row.where}: {fault}.")
            self._bad_values.add(f"{row.where}: {fault}.")

        self._entries += 1
        return LogEntry(
            row.values, f"\0{self._entries}", str(row.path), self._settings, on_bad_value
        )

    def _turns_of(self, row: Row) -> list[Turn]:
        entry = self._entry(row)
        self._columns_unseen = {n for n in self._columns_unseen if entry.named_field(n) is None}
        try:
            log_format = format_of(entry)
            if log_format is None:
                plain = (self.redactor.text(k) for k in row.values if _PLAIN_KEY.fullmatch(k))
                self._unknown_keys = self._unknown_keys or list(islice(plain, _KEYS_SHOWN))
                raise UnreadableEntry(_UNKNOWN)
            turns = list(log_format.turns(entry))
        except UnreadableEntry as fault:
            self._bad_lines.add(f"{row.where}: {fault}.")
            return []
        self._formats[log_format] += 1
        if any(turn.prompt for turn in turns):
            self._with_prompts.add(log_format.name)
        return turns
