"""Turns a file's bytes into text, as a stream."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from refusalgate.errors import InputError
from refusalgate.files.limits import MEGABYTE
from refusalgate.files.request import ReadRequest

SAMPLE_BYTES = 1 << 18
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_STRAY_BYTES = "refusalgate.windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# A file can be plain ASCII for longer than any sample, or be two files joined.
codecs.register_error(_STRAY_BYTES, _as_windows_1252)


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
    stream = io.BufferedReader(unpacked, SAMPLE_BYTES)
    start = stream.peek(SAMPLE_BYTES)
    encoding = detect_encoding(start)
    errors = _STRAY_BYTES if encoding and encoding.startswith("utf-8") else "replace"
    sample = start.decode(encoding, errors) if encoding else ""
    if encoding is None or (encoding != "utf-8-sig" and _is_binary(sample)):
        raise InputError(
            f"{request.path} is not text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8."
        )
    yield io.TextIOWrapper(stream, encoding, errors, newline=""), sample
    if unpacked.damaged:
        request.bad_file("the gzip data is cut short or damaged. Fetch the file again")


def detect_encoding(start: bytes) -> str | None:
    """None for a legacy encoding of another script, which Windows-1252 would garble."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[:400:2].count(0), start[1:400:2].count(0)
    if max(even, odd) > max(len(start[:400]) // 10, 4 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(start)
    stray = len(re.findall("[\udc80-\udcff]", text))
    if not stray or stray <= len(re.findall("[^\x00-\x7f]", text)) - stray:
        return "utf-8"
    foreign_words = (run for run in re.findall(rb"[\x80-\xff]{5,}", start) if len(set(run)) > 4)
    return None if any(foreign_words) else "cp1252"


def _is_binary(sample: str) -> bool:
    start = sample[:2000]
    return len(re.findall("[\x00-\x08\x0e-\x1a]", start)) > max(len(start) // 20, 8)
