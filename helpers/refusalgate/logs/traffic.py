"""The turns of some logs, redacted and judged, in a database on disk so that memory stays flat."""

import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from pathlib import Path

import msgspec

from refusalgate.config import Config
from refusalgate.errors import BrokenRunError, InputError
from refusalgate.logs import LogReader, Part, Turn
from refusalgate.logs.joins import Joiner
from refusalgate.logs.turn import day_of
from refusalgate.logs.vocabulary import Topics, wording
from refusalgate.providers import lacks_substance
from refusalgate.records import Label
from refusalgate.text import caseless, counted, fingerprint
from refusalgate.verdict import Classifier

Progress = Callable[[str], None]

_WEEK = 7
_REPLY_KEPT = 400
_REMEMBERED_REPLIES = 200_000
_PROGRESS_EVERY = 200
# Each key is a digest as a number. `thread` is the conversation, or how it opened where the log
# names none, and `request` is the prompt with its context.
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    PRAGMA temp_store = FILE;
    PRAGMA cache_size = -65536;
    CREATE TABLE turns (
        id INTEGER PRIMARY KEY, identity UNIQUE, wording, request, thread, conversation, position,
        time, day, label, score, model, deploy, topic, topic_key, file
    );
    CREATE TABLE texts (id INTEGER PRIMARY KEY, prompt, system_key, details);
    CREATE TABLE systems (key INTEGER PRIMARY KEY, system);
    CREATE TABLE parts (kind, "group", time, details);
"""
# A topic goes by its commonest spelling.
_ONE_SPELLING = """
    UPDATE turns SET topic = commonest.topic FROM (
        SELECT topic_key, topic, row_number() OVER (
            PARTITION BY topic_key ORDER BY count(*) DESC, topic
        ) AS rank FROM turns WHERE topic != '' GROUP BY topic_key, topic
    ) AS commonest
    WHERE rank = 1 AND turns.topic_key = commonest.topic_key AND turns.topic != commonest.topic
"""
_DECODER = msgspec.json.Decoder(Turn)


@dataclass(frozen=True)
class Window:
    """Days in UTC, both included."""

    since: date | None = None
    until: date | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise InputError(f"--since {self.since} is after --until {self.until}. Swap them.")

    def __bool__(self) -> bool:
        return bool(self.since or self.until)

    def holds(self, time: float) -> bool:
        return (self.since or date.min) <= day_of(time) <= (self.until or date.max)


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """What was read."""

    formats: tuple[str, ...]
    turns: int
    refused: int
    errors: int
    first_day: date | None
    last_day: date | None
    redacted: tuple[str, ...]
    warnings: tuple[str, ...]

    def summary(self) -> str:
        days = f", {self.first_day} to {self.last_day}" if self.first_day else ""
        return (
            f"Read {counted(self.turns, 'turn')} ({', '.join(self.formats)}){days}: "
            f"{self.refused:,} refused, {self.errors:,} with no reply to judge."
        )


@dataclass(frozen=True)
class Traffic:
    db: sqlite3.Connection
    coverage: Coverage

    def turn(self, turn_id: int) -> Turn:
        details, prompt, system, topic = self.db.execute(
            "SELECT details, prompt, system, topic FROM texts JOIN systems ON key = system_key "
            "JOIN turns USING (id) WHERE id = ?",
            (turn_id,),
        ).fetchone()
        turn = _DECODER.decode(details)
        return msgspec.structs.replace(turn, prompt=prompt, system=system, topic=topic)


@contextmanager
def open_traffic(
    logs: Sequence[Path],
    config: Config,
    window: Window,
    progress: Progress,
    *,
    by_day: bool = False,
) -> Iterator[Traffic]:
    try:
        # A database with no name is a private temporary file, gone when the process ends.
        with closing(sqlite3.connect("")) as db:
            db.executescript(_SCHEMA)
            reader = LogReader(config.mining, needs_dates=by_day or bool(window))
            yield Traffic(db, _Loader(db, reader, config, window, progress).load(logs))
    except sqlite3.OperationalError as error:
        raise BrokenRunError(
            f"Could not keep the log's turns in a temporary file: {error}. "
            "Free some space, or point TMPDIR at a larger disk."
        ) from error


def key_of(*parts: str) -> int:
    return int(fingerprint(*parts), 16) >> 1


class _Loader:
    def __init__(
        self,
        db: sqlite3.Connection,
        reader: LogReader,
        config: Config,
        window: Window,
        progress: Progress,
    ) -> None:
        self._db, self._reader, self._window, self._progress = db, reader, window, progress
        # The judge would be sent the text of the logs, and be paid for each reply.
        self._classifier = Classifier(
            replace(config, classifier=replace(config.classifier, judge=None)), light=True
        )
        self._topics = Topics(config.mining.topics, config.mining.vocabulary)
        self._labels: dict[int, Label] = {}
        self._counts: Counter[str] = Counter()
        self._share = 0.0

    def load(self, logs: Sequence[Path]) -> Coverage:
        for path in logs:
            self._share = 0.0
            for count, turn in enumerate(self._reader.turns(path, self._advance), 1):
                if turn.part is Part.WHOLE:
                    self._keep(turn)
                else:
                    self._set_aside(turn)
                if count % _PROGRESS_EVERY == 0:
                    self._progress(f"Reading {turn.file}: {self._share:.0%}, {count:,} turns")
        joiner = Joiner()
        parts = self._db.execute(
            'SELECT kind, "group", details FROM parts ORDER BY kind, "group", time, rowid'
        )
        for count, (_, rows) in enumerate(groupby(parts, lambda row: row[:2]), 1):
            for turn in joiner.turns(_DECODER.decode(row[2]) for row in rows):
                self._keep(turn)
            if count % _PROGRESS_EVERY == 0:
                self._progress(f"Judging replies: {self._counts['seen']:,} turns")
        self._db.execute("DROP TABLE parts")
        self._db.execute(_ONE_SPELLING)
        return self._coverage([*self._reader.warnings(), *joiner.warnings()])

    def _advance(self, share: float) -> None:
        self._share = share

    def _set_aside(self, part: Turn) -> None:
        kind = {Part.REQUEST: "batch", Part.RESPONSE: "batch", Part.MESSAGE: "message"}
        # Messages that name no conversation are told apart by nothing but their order.
        in_file_order = part.part is Part.RESPONSE or (
            part.part is Part.MESSAGE and not part.conversation
        )
        time = None if in_file_order else part.time
        row = (kind.get(part.part, "trace"), part.group, time, msgspec.json.encode(part))
        self._db.execute("INSERT INTO parts VALUES (?, ?, ?, ?)", row)

    def _keep(self, turn: Turn) -> None:
        self._counts["seen"] += 1
        if self._window and (turn.time is None or not self._window.holds(turn.time)):
            self._counts["undated" if turn.time is None else "outside"] += 1
            return
        label = self._label(turn)
        topic = unicodedata.normalize("NFC", turn.topic or self._topics.of(turn.prompt))
        thread = turn.conversation or turn.opening
        row = (
            *(_identity(turn), key_of(wording(turn.prompt)), key_of(*turn.earlier, turn.prompt)),
            *(key_of(thread) if thread else None, bool(turn.conversation), turn.position),
            *(turn.time, None if turn.time is None else day_of(turn.time).isoformat()),
            *(label.value, turn.score, turn.model, turn.deploy, topic, caseless(topic), turn.file),
        )
        added = self._db.execute(
            f"INSERT OR IGNORE INTO turns VALUES (NULL{', ?' * len(row)})", row
        )
        if added.rowcount:
            self._counts[label] += 1
            self._keep_text(added.lastrowid, turn, label)

    def _keep_text(self, turn_id: int | None, turn: Turn, label: Label) -> None:
        declined = label in (Label.REFUSED, Label.HEDGED)
        reply = self._reader.redactor.text(turn.reply)[:_REPLY_KEPT] if declined else ""
        details = msgspec.structs.replace(turn, prompt="", reply=reply, system="")
        system_key = key_of(turn.system)
        self._db.execute("INSERT OR IGNORE INTO systems VALUES (?, ?)", (system_key, turn.system))
        self._db.execute(
            "INSERT INTO texts VALUES (?, ?, ?, ?)",
            (turn_id, turn.prompt, system_key, msgspec.json.encode(details)),
        )

    def _label(self, turn: Turn) -> Label:
        if turn.blocked:
            return Label.REFUSED
        if turn.failed or not turn.reply or (turn.cut_off and lacks_substance(turn.reply)):
            return Label.ERROR
        # Judging takes most of the time, and a suggested prompt comes thousands of times.
        key = key_of(turn.reply, turn.prompt)
        if key not in self._labels:
            if len(self._labels) == _REMEMBERED_REPLIES:
                self._labels.clear()
            self._labels[key] = self._classifier.classify(turn.reply, turn.prompt).label
        return self._labels[key]

    def _coverage(self, warnings: list[str]) -> Coverage:
        turns, *days = self._db.execute("SELECT count(*), min(day), max(day) FROM turns").fetchone()
        first_day, last_day = (day and date.fromisoformat(day) for day in days)
        if undated := self._counts["undated"]:
            warnings.append(
                f"The date window leaves out {counted(undated, 'turn')} with no time. "
                "Name its column with --column time=NAME."
            )
        if not turns:
            outside = self._counts["outside"]
            cause = f"The date window leaves out {counted(outside, 'turn')}. Widen it."
            raise InputError("\n".join(["Found no turns.", *[cause] * bool(outside), *warnings]))
        if not first_day or not last_day:
            warnings.append("These logs have no times, so they may cover less than a week.")
        elif (span := (last_day - first_day).days + 1) < _WEEK:
            warnings.append(
                f"These turns cover {counted(span, 'day')}, less than a week. "
                "Traffic differs between weekdays and weekends: use a longer export or window."
            )
        return Coverage(
            formats=self._reader.formats,
            turns=turns,
            refused=self._counts[Label.REFUSED],
            errors=self._counts[Label.ERROR],
            first_day=first_day,
            last_day=last_day,
            redacted=tuple(sorted(self._reader.redactor.kinds)),
            warnings=tuple(warnings),
        )


def _identity(turn: Turn) -> int | None:
    """Equal for copies of one turn, as in exports that overlap; None when there is no telling."""
    if turn.copy_of:
        return key_of(turn.copy_of, turn.model, turn.prompt, turn.reply)
    if turn.record_digest:
        where = (turn.record_digest, turn.conversation, str(turn.time), str(turn.position))
        return key_of(*where, turn.model, turn.deploy, turn.prompt, turn.reply)
    return None
