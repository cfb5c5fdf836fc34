"""One entry of a user's file, and its values as text, numbers, flags and dates."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any

from refusalgate.errors import InputError
from refusalgate.text import one_line

_YES = frozenset({"true", "yes", "y", "on", "1", "x", "✓", "wahr", "vrai", "verdadero", "ja"})
_NO = frozenset({"false", "no", "n", "off", "0", "-", "falsch", "faux", "falso", "nein"})
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?) ?(%?)", re.IGNORECASE)
_THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ]\d\d?:\d\d.*)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})")
_WITH_MONTH_NAME = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def place(path: Path, line: int, sheet: str | None = None) -> str:
    if sheet is None:
        return f"{path}, line {line}"
    return f"{path}, sheet {one_line(sheet, 40)!r}, line {line}"


@dataclass(frozen=True, slots=True)
class BadLine:
    """An entry that could not be read. It quotes nothing of the file, which may be personal."""

    where: str
    line: int
    problem: str

    def __str__(self) -> str:
        return f"{self.where}: {self.problem}."


@dataclass(slots=True)
class Row:
    """Cells and YAML scalars are text, exactly as saved; JSON values keep their types.

    The methods read a value the same way from any format, and give nothing for a blank one.
    Their errors quote the value, so use `values` for what may be personal.
    """

    values: dict[str, Any]
    path: Path
    line: int
    sheet: str | None = None
    key_lines: Mapping[str, int] = field(default_factory=dict)

    @property
    def where(self) -> str:
        return place(self.path, self.line, self.sheet)

    def error(self, message: str, key: str = "") -> InputError:
        """An error at this entry, or at its `key` where that has a line of its own."""
        line = self.key_lines.get(key, self.line)
        return InputError(f"{place(self.path, line, self.sheet)}: {message}")

    def text(self, key: str) -> str:
        value = self.values.get(key)
        if value is None:
            return ""
        if isinstance(value, (list, dict)):
            raise self.error(f"`{key}` must be text, not a list or mapping. Put it in quotes.", key)
        return as_text(value)

    def flag(self, key: str) -> bool | None:
        word = self.text(key).casefold()
        if word and word not in _YES | _NO:
            raise self._unreadable(key, "Write yes or no.")
        return word in _YES if word else None

    def number(self, key: str) -> float | None:
        text = self.text(key)
        try:
            return parse_number(text) if text else None
        except ValueError as fix:
            raise self._unreadable(key, str(fix)) from None

    def day(self, key: str) -> date | None:
        text = self.text(key)
        if not text:
            return None
        readings = _readings_as_date(text)
        if len(readings) != 1:
            doubt = "The day and the month could be either way round. " if readings else ""
            raise self._unreadable(key, f"{doubt}Write the date as YYYY-MM-DD.")
        return readings.pop()

    def _unreadable(self, key: str, fix: str) -> InputError:
        return self.error(f"`{key}` is {one_line(self.text(key), 60)!r}. {fix}", key)


def parse_number(text: str) -> float:
    """Takes a decimal comma and a percent sign. The ValueError says how to write it."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip()
    if _THOUSANDS_OR_DECIMAL.fullmatch(text):
        either = f"{text.replace(',', '')} or {text.replace(',', '.')}"
        raise ValueError(f"That could be {either}: write the one you mean.")
    match = _NUMBER.fullmatch(text)
    if not match or not math.isfinite(number := float(match[1].replace(",", "."))):
        raise ValueError("Write a number, such as 0.75.")
    # Dividing would turn 58% into 0.57999..., the wrong side of a threshold.
    return float(f"{number / 100:.15g}") if match[2] else number


def as_text(value: object) -> str:
    """A single value, with no outer spaces and one kind of line break."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n").replace("\r", "\n").strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # pandas writes NaN for a blank, and 7.0 for 7 in a column that has one.
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def _readings_as_date(text: str) -> set[date]:
    if match := _YEAR_FIRST.fullmatch(text):
        attempts = [("-".join(match.groups()), "%Y-%m-%d")]
    elif match := _YEAR_LAST.fullmatch(text):
        parts = f"{match[1]} {match[3]} {match[4]}"
        attempts = [(parts, "%d %m %Y")] + [(parts, "%m %d %Y")] * (match[2] != ".")
    else:
        attempts = [(re.sub(r"[-,\s]+", " ", text), layout) for layout in _WITH_MONTH_NAME]
    readings = set()
    for written, layout in attempts:
        try:
            readings.add(datetime.strptime(written, layout).date())
        except ValueError:
            continue
    return readings
