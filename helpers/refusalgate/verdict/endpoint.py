"""Asks a model behind an OpenAI-compatible endpoint for one completion."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from refusalgate.config.classifier import JudgeSettings
from refusalgate.errors import BrokenRunError, InputError

if TYPE_CHECKING:
    import openai

_OPENAI = "https://api.openai.com"
# All that a request needs of the SDK's own headers.
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")
_END_OF_REASONING = "</think>"


class EndpointError(BrokenRunError):
    """A call gave no completion. The message is ours: a server's own words may quote a key."""

    def __init__(self, cause: str, *, transient: bool = False, retry_after: float = 0.0) -> None:
        super().__init__(cause)
        self.transient = transient
        self.retry_after = retry_after


class Endpoint:
    """Has no cache, budget or retries of its own. Safe to call from many threads."""

    def __init__(self, settings: JudgeSettings) -> None:
        if find_spec("openai") is None:
            raise InputError(
                "The judge needs the OpenAI SDK. Install refusalgate with its `judge` extra, "
                "or run: pip install openai"
            )
        self._settings = settings
        self._address = urlsplit(str(settings.base_url))
        self._query = dict(parse_qsl(self._address.query))
        # With no variable named, no key is sent: OPENAI_API_KEY is not for every server to see.
        name = settings.api_key_env
        self._key = os.environ.get(name, "").strip() if name else "none"
        if not self._key:
            raise InputError(
                "The environment variable named by the judge's api_key_env is not set. "
                "Export it, or remove the judge from the settings."
            )
        self._takes_temperature = True

    def prepare(self) -> None:
        """Import the SDK. That takes seconds, which must not come out of a call's time."""
        _ = self._client.chat.completions

    def complete(self, messages: Sequence[Mapping[str, str]], **parameters: object) -> str:
        """The model's answer, less its reasoning. `parameters` override those of the settings."""
        import openai

        try:
            return after_reasoning(self._request(messages, self._settings.parameters, parameters))
        except openai.APIStatusError as error:
            status = error.status_code
            wait = error.response.headers.get("retry-after", "")
            raise EndpointError(
                f"its endpoint answered with HTTP {status}",
                transient=status in (408, 409, 429) or status >= 500,
                retry_after=float(wait) if wait.isdecimal() else 0.0,
            ) from error
        except openai.APITimeoutError as error:
            raise EndpointError("it timed out", transient=True) from error
        except openai.APIConnectionError as error:
            raise EndpointError("its endpoint could not be reached", transient=True) from error
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise EndpointError("its endpoint sent no chat completion") from error

    def _request(self, messages: Any, usual: Mapping[str, object], own: dict[str, object]) -> str:
        import openai

        body = {**usual, **own}
        if not self._takes_temperature:
            body.pop("temperature", None)
        try:
            completion = self._client.chat.completions.create(
                model=str(self._settings.model),
                messages=messages,
                extra_body=body,
                extra_headers=self._headers,
            )
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            if "temperature" not in body or "temperature" not in error.response.text.casefold():
                raise
            self._takes_temperature = False  # as with many reasoning models
            return self._request(messages, usual, own)
        return completion.choices[0].message.content or ""

    @cached_property
    def _client(self) -> "openai.OpenAI":
        import openai

        return openai.OpenAI(
            # The SDK would append its path to the query.
            base_url=self._address._replace(query="", fragment="").geturl(),
            default_query=self._query,
            api_key=self._key,
            timeout=self._settings.timeout,
            max_retries=0,
        )

    @cached_property
    def _headers(self) -> dict[str, Any]:
        """The SDK adds headers from OPENAI_* variables, which are meant for one server alone."""
        import openai

        meant_for = urlsplit(os.environ.get("OPENAI_BASE_URL") or _OPENAI)
        headers: dict[str, Any] = {}
        if meant_for[:2] != self._address[:2]:
            for name in self._client.default_headers:
                if name.lower() == "authorization":
                    headers[name] = f"Bearer {self._key}"
                elif name.lower() not in _PLAIN_HEADERS:
                    headers[name] = openai.Omit()
        if "api-version" in self._query and self._settings.api_key_env:
            headers["api-key"] = self._key  # where Azure looks for it
        return headers


def after_reasoning(answer: str) -> str:
    """Some chat templates open the reasoning block themselves, so that only its end is shown."""
    reasoning, closed, rest = answer.partition(_END_OF_REASONING)
    # An answer that is JSON from its start only quotes the tag.
    if closed and not reasoning.lstrip().startswith(("{", "[", "```")):
        return rest.strip()
    return "" if answer.lstrip().startswith("<think>") else answer.strip()
