"""What the caller of `read_rows` asked for, and the numbered lines that each format reads."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from refusalgate.errors import InputError
from refusalgate.files.columns import Columns, name_key
from refusalgate.files.limits import MAX_ROW_CHARS, MEGABYTE, TOO_LONG
from refusalgate.files.row import BadLine, Row, place
from refusalgate.text import one_line


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    path: Path
    columns: Columns = field(default_factory=lambda: Columns(()))
    list_keys: frozenset[str] = frozenset()
    typed_keys: Collection[str] = ()
    text_key: str | None = None
    max_bytes: int | None = None
    max_rows: int | None = None
    on_head: Callable[[Row], None] | None = None
    on_bad_line: Callable[[BadLine], None] | None = None
    on_progress: Callable[[float], None] | None = None

    def bad_line(self, line: int, problem: str, sheet: str | None = None) -> None:
        self._report(BadLine(place(self.path, line, sheet), line, problem))

    def bad_file(self, problem: str) -> None:
        """For a fault with no line, after which the rows so far still stand."""
        self._report(BadLine(str(self.path), 0, problem))

    def _report(self, bad: BadLine) -> None:
        if self.on_bad_line is None:
            raise InputError(str(bad))
        self.on_bad_line(bad)

    def repeated_key(self, key: str) -> str:
        """Callers that pass over bad lines read logs, where even a key may be personal."""
        name = "a key" if self.on_bad_line else f"the key `{one_line(key, 60)}`"
        return f"{name} appears twice in one entry. Remove one, or start a new entry between them"

    def check_count(self, rows: int) -> None:
        if self.max_rows and rows > self.max_rows:
            raise InputError(
                f"{self.path} holds more than the limit of {self.max_rows:,} entries. Use a sample."
            )

    def holds_list(self, key: str) -> bool:
        return name_key(key) in self.list_keys

    def rows(self, entry: Any, line: int, lines: Mapping[str, int] | None = None) -> Iterator[Row]:
        """An entry of a YAML or JSON file as a row; nothing when it is blank or bad."""
        if isinstance(entry, dict):
            row = self._row(entry, line, lines)
            if row and row.values:
                yield row
        elif self.text_key and isinstance(entry, str):
            yield Row({self.text_key: entry}, self.path, line)
        elif entry is not None:
            self.bad_line(line, "this entry has no named fields. Give each value a key")

    def head(
        self, fields: dict[str, Any], line: int, lines: Mapping[str, int] | None = None
    ) -> None:
        if self.on_head and fields:
            self.on_head(Row(fields, self.path, line, key_lines=lines or {}))

    def _row(self, entry: dict[str, Any], line: int, lines: Mapping[str, int] | None) -> Row | None:
        values = self.columns.renamed(entry)
        if len(values) < len(entry):
            repeated = self.columns.repeated(self.columns.rename(entry))
            self.bad_line(line, self.repeated_key(repeated or ""))
            return None
        return Row(values, self.path, line, key_lines=self.columns.renamed(dict(lines or {})))


def numbered_lines(text: IO[str], request: ReadRequest) -> Iterator[tuple[int, str]]:
    number = 0
    while line := text.readline(MAX_ROW_CHARS + 1):
        number += 1
        if len(line) <= MAX_ROW_CHARS:
            # Files that were joined keep their byte-order marks.
            yield number, line.removeprefix("\ufeff")
            continue
        request.bad_line(number, TOO_LONG)
        while line and not line.endswith(("\n", "\r")):
            line = text.readline(MEGABYTE)
