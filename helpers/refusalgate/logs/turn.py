"""A user's message, its reply and its time, whichever log they came from."""

import re
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from enum import Enum
from pathlib import Path
from typing import Any

import msgspec

from refusalgate.errors import InputError
from refusalgate.files import Row
from refusalgate.files.row import as_text

# How many of the user's messages before a prompt are kept as its context.
EARLIER_TURNS = 3


class Part(Enum):
    """Some logs spread one turn over several entries, which share a `group`."""

    WHOLE = "whole"
    # Batch files: the group is the custom_id.
    REQUEST = "request"
    RESPONSE = "response"
    # One message a row: the group is the conversation.
    MESSAGE = "message"
    # Traces: the group is the trace. An update completes the run of the same id.
    ROOT = "root"
    CALL = "call"
    # A step with no parent: the whole turn if the calls are inside it, and else one beside them.
    SPAN = "span"
    # The same, but known to take the user's message even where no call follows.
    AGENT = "agent"
    UPDATE = "update"
    # One message of the call of the same id.
    EVENT = "event"
    # These hold no text. They show which calls were made for a guardrail or an evaluator.
    GUARDRAIL = "guardrail"
    EVALUATOR = "evaluator"
    STEP = "step"


class Turn(msgspec.Struct, kw_only=True, omit_defaults=True):
    prompt: str = ""
    reply: str = ""
    # The provider said that it refused or filtered; or that the call failed.
    blocked: bool = False
    failed: bool = False
    # The reply stopped short, as at a token limit.
    cut_off: bool = False
    earlier: tuple[str, ...] = ()
    # How many messages the user had sent before this one.
    position: int = 0
    system: str = ""
    parameters: dict[str, Any] = {}

    # Seconds since 1970.
    time: float | None = None
    model: str = ""
    deploy: str = ""
    topic: str = ""
    score: float | None = None

    conversation: str = ""
    # Stands in for the conversation where the log names none: how it opened.
    opening: str = ""
    # The entry's id in the log.
    record: str = ""
    # Redaction may make two ids look alike; their digests stay apart.
    record_digest: str = ""
    # Equal for copies of one turn in entries that each repeat the conversation so far.
    copy_of: str = ""
    file: str = ""
    line: int = 0
    part: Part = Part.WHOLE
    group: str = ""
    # The id of the step that this one is inside.
    parent: str = ""

    @property
    def has_outcome(self) -> bool:
        return bool(self.reply or self.blocked or self.failed)

    def filled_from(self, other: "Turn") -> "Turn":
        """This turn, with what it lacks taken from `other`."""
        lacking = {
            name: getattr(other, name)
            for name in self.__struct_fields__
            if getattr(self, name) in (None, "", (), {})
        }
        return msgspec.structs.replace(
            self,
            **lacking,
            blocked=self.blocked or other.blocked,
            failed=self.failed or other.failed,
            cut_off=self.cut_off or other.cut_off,
        )


class UnreadableValue(Exception):
    """Says what is wrong with a turn's time or score, without quoting it."""


class UnreadableEntry(Exception):
    """Says what is wrong with an entry of a log, and quotes none of it."""


_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_DAY_AND_CLOCK = re.compile(
    r"(?i)(.{6,30}?)"
    r"(?:,?[ T]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*([ap]m)?\s*([-+]\d\d:?\d\d)?)?"
)
_EITHER_WAY_ROUND = re.compile(r"(?:(?:0?[1-9]|1[0-2])[-/]){2}\d{4}")
_YEAR_2000, _YEAR_2100 = 946_684_800, 4_102_444_800
_SPREADSHEET_1970 = 25_569
_FIX = "Write times as ISO 8601, or give their layout, as in --date-format '%d/%m/%Y %H:%M'"


class AmbiguousDate(UnreadableValue):
    """Such as 03/04/2026. Passing over these would leave only the later part of each month."""


def day_of(seconds: float) -> date:
    return datetime.fromtimestamp(seconds, UTC).date()


def seconds_of(value: Any, layout: str | None = None) -> float | None:
    text = as_text(value)
    if text in ("", "0"):
        return None
    try:
        if _NUMBER.fullmatch(text) and (seconds := _from_number(float(text.replace(",", ".")))):
            return seconds
        moment = _from_text(text, layout)
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        seconds = -1
    if not 0 <= seconds < _YEAR_2100:
        raise UnreadableValue(f"its time cannot be read. {_FIX}")
    return seconds


def _from_number(number: float) -> float | None:
    """Seconds, milli-, micro- or nanoseconds since 1970, or a spreadsheet's count of days."""
    readings = [number / 1000**power for power in range(4)]
    readings.append(round((number - _SPREADSHEET_1970) * 86_400, 2))
    return next((seconds for seconds in readings if _YEAR_2000 <= seconds < _YEAR_2100), None)


def _from_text(text: str, layout: str | None) -> datetime:
    if layout:
        try:
            return datetime.strptime(text, layout)
        except ValueError:
            pass  # another log of the same command may be in ISO 8601
    text = re.sub(r" ?(UTC|GMT)$", "+00:00", text)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        parts = _DAY_AND_CLOCK.fullmatch(text.removesuffix("Z"))
    if not parts or not (day := _day(parts[1])):
        return parsedate_to_datetime(text)
    hour, minute, second = (int(number or 0) for number in parts.group(2, 3, 4))
    if parts[5]:
        hour = hour % 12 + 12 * (parts[5].lower() == "pm")
    return datetime.fromisoformat(f"{day}T{hour:02}:{minute:02}:{second:02}{parts[6] or ''}")


def _day(text: str) -> date | None:
    try:
        return Row({"day": text}, Path(), 0).day("day")
    except InputError:
        if _EITHER_WAY_ROUND.fullmatch(text):
            raise AmbiguousDate(
                f"the day and the month could be either way round. {_FIX}"
            ) from None
        return None
