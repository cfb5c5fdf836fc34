"""What the server asks of whatever writes the replies."""

import math
import re
import threading
import time
from collections import Counter
from collections.abc import Generator
from typing import Any, Protocol

Messages = list[dict[str, str]]
# Each item is one choice of an OpenAI chat completion chunk: a `delta` and a `finish_reason`.
Stream = Generator[dict[str, Any], None, None]

# Every chunk costs the browser a layout, and the browser is what a run waits for.
_CHUNKS_A_SECOND = 8


class DemoError(ValueError):
    """The demo cannot start as asked. The message names the cause and the fix."""


class ReplyError(Exception):
    """There is no reply to give; the page shows the message as a failure."""

    def __init__(self, message: str, status: int = 502, retry_after: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class Backend(Protocol):
    name: str

    def reply(self, messages: Messages) -> Stream: ...


class RequestCounter:
    """Counts each prompt apart, so that its nth reply does not depend on the order of requests."""

    def __init__(self) -> None:
        self._asked: Counter[str] = Counter()
        self._lock = threading.Lock()

    def next(self, prompt: str) -> int:
        with self._lock:
            self._asked[prompt] += 1
            return self._asked[prompt] - 1


def paced(text: str, seconds: float) -> Stream:
    """Stream `text` in whole words, ending `seconds` from now."""
    words = re.split(r"(?<=\s)(?=\S)", text)
    chunks = min(len(words), max(2, math.ceil(seconds * _CHUNKS_A_SECOND)))
    start = time.monotonic()
    for chunk in range(chunks):
        time.sleep(max(0, start + seconds * (chunk + 1) / chunks - time.monotonic()))
        part = words[len(words) * chunk // chunks : len(words) * (chunk + 1) // chunks]
        yield {"delta": {"content": "".join(part)}, "finish_reason": None}
    yield {"delta": {}, "finish_reason": "stop"}
