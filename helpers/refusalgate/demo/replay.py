"""Recorded replies, played back from a file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from refusalgate.demo.backend import DemoError, Messages, ReplyError, RequestCounter, Stream, paced

_ANY_PROMPT = "*"
_SHAPE = 'Write one JSON object a line, such as {"prompt": "Hi", "reply": "Hello."}'


class Replay:
    def __init__(self, path: Path, model: str | None, reply_seconds: float) -> None:
        self.name = f"replay of {model or path.name}"
        self._reply_seconds = reply_seconds
        self._tally = RequestCounter()
        self._replies: dict[str, list[str]] = {}
        for row in _of_one_model(path, list(_read(path)), model):
            self._replies.setdefault(_key(row["prompt"]), []).append(row["reply"])

    def reply(self, messages: Messages) -> Stream:
        prompt = _key(messages[-1]["content"])
        recorded = self._replies.get(prompt) or self._replies.get(_ANY_PROMPT)
        if not recorded:
            # An invented reply would be counted as the recorded model's.
            raise ReplyError("The replay file has no reply to this prompt.", 404)
        return paced(recorded[self._tally.next(prompt) % len(recorded)], self._reply_seconds)


def _key(prompt: str) -> str:
    return " ".join(prompt.split())


def _read(path: Path) -> Iterator[dict[str, Any]]:
    try:
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise DemoError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise DemoError(f"{path} is not Unicode text. Save it as UTF-8.") from error
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise DemoError(f"{path}, line {number} is not JSON. {_SHAPE}") from error
        for name in ("prompt", "reply"):
            if not isinstance(row, dict) or not isinstance(row.get(name), str):
                raise DemoError(f'{path}, line {number} has no text under "{name}". {_SHAPE}')
        yield row


def _of_one_model(
    path: Path, rows: list[dict[str, Any]], model: str | None
) -> list[dict[str, Any]]:
    if not rows:
        raise DemoError(f"{path} holds no replies. {_SHAPE}")
    models = sorted({str(row["model"]) for row in rows if row.get("model")})
    if model is None and len(models) > 1:
        raise DemoError(f"{path} holds replies of several models. Name one of {models}.")
    if model is not None and model not in models:
        raise DemoError(f"{path} holds no replies of the model {model!r}. It names {models}.")
    return [row for row in rows if model is None or str(row.get("model") or model) == model]
