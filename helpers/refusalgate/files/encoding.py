"""Turns a file's bytes into text, as a stream."""

import gzip
import io
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from refusalgate.errors import InputError
from refusalgate.files.limits import MEGABYTE
from refusalgate.files.request import ReadRequest

# The encodings of docs/files.md, likeliest first, each with the most "chaos" that it may show.
# With no such list, French is taken for Baltic. Bytes are rarely valid UTF-8 by chance, so odd
# prompts pass there; from 0.5, Korean would pass for Windows-1252.
_MOST_CHAOS = {"utf_8": 2, "utf_16": 0, "cp1252": 0.3, "utf_16_le": 0.3, "utf_16_be": 0.3}
# A file with no limit on its size is streamed, so its start decides.
_STREAM_START = MEGABYTE
SAMPLE_BYTES = 1 << 18


class _Unpacked(io.RawIOBase):
    """The file's bytes after gzip, counted against the caller's limit."""

    def __init__(self, file: io.BufferedReader, request: ReadRequest) -> None:
        self._file, self._request = file, request
        self._size = os.fstat(file.fileno()).st_size
        self._stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        self._bytes_read = 0
        self.damaged = False
        check_size(request, self._size)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = 0
        while count < len(buffer) and (chunk := self._next_chunk(len(buffer) - count)):
            buffer[count : count + len(chunk)] = chunk
            count += len(chunk)
        self._bytes_read += count
        check_size(self._request, self._bytes_read)
        if self._request.on_progress and self._size:
            self._request.on_progress(min(self._file.tell() / self._size, 1.0))
        return count

    def _next_chunk(self, size: int) -> bytes:
        try:
            return b"" if self.damaged else self._stream.read1(size)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self.damaged = True
            return b""


def check_size(request: ReadRequest, size: int, limit: int | None = None) -> None:
    limit = limit or request.max_bytes
    if limit and size > limit:
        raise InputError(
            f"{request.path} holds more than the limit of {limit // MEGABYTE:,} MB. "
            "Split it into smaller files."
        )


@contextmanager
def open_text(file: io.BufferedReader, request: ReadRequest) -> Iterator[tuple[IO[str], str]]:
    """The text with its line ends untouched, and a sample of its start."""
    unpacked = _Unpacked(file, request)
    size = request.max_bytes or _STREAM_START
    stream = io.BufferedReader(unpacked, size)
    start = stream.peek(size)
    encoding = encoding_of(_whole_characters(start) if len(start) == size else start, request.path)
    encoding = "utf-8-sig" if encoding == "utf_8" else encoding
    sample = start[:SAMPLE_BYTES].decode(encoding, "replace")
    yield io.TextIOWrapper(stream, encoding, "replace", newline=""), sample
    if unpacked.damaged:
        request.bad_file("the gzip data is cut short or damaged. Fetch the file again")


def encoding_of(content: bytes, path: Path) -> str:
    order = list(_MOST_CHAOS)
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=order, threshold=math.inf, preemptive_behaviour=False
    )
    for reading in sorted(readings, key=lambda reading: order.index(reading.encoding)):
        # Any even number of bytes is valid UTF-16, but each of our formats needs some ASCII.
        has_syntax = reading.encoding == "utf_8" or "Basic Latin" in reading.alphabets
        if reading.bom or (has_syntax and reading.chaos <= _MOST_CHAOS[reading.encoding]):
            return reading.encoding
    raise InputError(
        f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8."
    )


def _whole_characters(start: bytes) -> bytes:
    """Cuts before two ASCII bytes at an even place, which splits no UTF-8 or UTF-16 character."""
    ends = range(len(start) - 2, 0, -2)
    return start[: next((end for end in ends if start[end : end + 2].isascii()), None)]
