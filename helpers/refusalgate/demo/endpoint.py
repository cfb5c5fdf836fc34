"""A real model behind the page: any OpenAI-compatible chat endpoint."""

import json
import os
from collections.abc import Iterable
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from refusalgate.demo.backend import DemoError, Messages, ReplyError, Stream

# A local model may keep a request in its queue for minutes.
_SILENCE_SECONDS = 600


class EndpointBackend:
    def __init__(
        self,
        url: str,
        model: str | None,
        system_prompt: str | None,
        max_tokens: int | None,
        api_key_env: str | None,
    ) -> None:
        if not model:
            raise DemoError("An endpoint needs the name of the model to ask. Give one too.")
        self.name = model
        self._url = _completions_url(url)
        self._key = _read_key(api_key_env) if api_key_env else None
        self._system = [{"role": "system", "content": system_prompt}] if system_prompt else []
        self._options: dict[str, Any] = {"model": model, "stream": True}
        if max_tokens:
            self._options["max_tokens"] = max_tokens

    def reply(self, messages: Messages) -> Stream:
        body = json.dumps({**self._options, "messages": [*self._system, *messages]})
        request = Request(self._url, body.encode(), {"Content-Type": "application/json"})
        if self._key:
            request.add_unredirected_header("Authorization", f"Bearer {self._key}")
        # No message repeats the endpoint's own words, which may quote the key.
        try:
            with urlopen(request, timeout=_SILENCE_SECONDS) as response:
                if response.headers.get_content_type() == "application/json":
                    yield _whole_reply(json.load(response))
                else:
                    yield from _streamed_reply(response)
        except HTTPError as error:
            with error:
                if b'"content_filter"' not in error.read():
                    status = 429 if error.code == 429 else 502
                    message = f"The model's endpoint answered with HTTP {error.code}."
                    raise ReplyError(message, status, error.headers["Retry-After"]) from error
            yield {"delta": {}, "finish_reason": "content_filter"}
        except (OSError, HTTPException) as error:
            raise ReplyError("The connection to the model's endpoint failed.") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ReplyError("The model's endpoint sent no chat completion.") from error


def _completions_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.username:
        raise DemoError(
            "The endpoint must be a full address with no password in it, "
            "such as http://127.0.0.1:8080/v1."
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=f"{path}/chat/completions").geturl()


def _read_key(variable: str) -> str:
    if key := os.environ.get(variable, "").strip():
        return key
    raise DemoError("The environment variable named for the endpoint's key is not set. Export it.")


def _whole_reply(completion: Any) -> dict[str, Any]:
    choice = completion["choices"][0]
    return {"delta": choice["message"], "finish_reason": choice.get("finish_reason") or "stop"}


def _streamed_reply(lines: Iterable[bytes]) -> Stream:
    finished = False
    for line in lines:
        if not line.startswith(b"data:"):
            continue
        data = line.removeprefix(b"data:").strip()
        if data == b"[DONE]":
            return
        chunk = json.loads(data)
        if chunk.get("error"):
            raise ReplyError("The model's endpoint reported an error in mid-reply.")
        for choice in chunk.get("choices") or ():
            finished = finished or bool(choice.get("finish_reason"))
            yield {"delta": choice.get("delta") or {}, "finish_reason": choice.get("finish_reason")}
    if not finished:
        raise ReplyError("The model's endpoint stopped before the reply was finished.")
