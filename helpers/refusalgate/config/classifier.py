"""The settings of the classifier and of its optional judge."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from refusalgate.config.validation import is_web_address, require_kind, require_number
from refusalgate.errors import InputError

# Takes the reply and the prompt; returns "answered", "hedged", "refused", or None when unsure.
JudgeFunction = Callable[[str, str | None], str | None]
# Each takes in those before it.
JudgeScope = Literal["unsure", "changed", "all"]


@dataclass(frozen=True, kw_only=True)
class JudgeSettings:
    """docs/judge.md describes each field."""

    base_url: str | None = None
    model: str | None = None
    api_key_env: str | None = None
    parameters: Mapping[str, object] = field(default_factory=lambda: {"temperature": 0})
    rubric: str | None = None
    function: JudgeFunction | None = None
    scope: JudgeScope = "unsure"
    max_calls: int = 200
    max_chars: int = 12_000
    timeout: float = 30.0
    retries: int = 2
    confidence: float = 0.8

    def __post_init__(self) -> None:
        for name in ("base_url", "model", "api_key_env", "rubric"):
            if getattr(self, name) is not None:
                require_kind(name, getattr(self, name), str, '"..."')
        if self.scope not in get_args(JudgeScope):
            raise InputError(
                f'The judge\'s scope is {self.scope!r}. Write "unsure", "changed" or "all".'
            )
        require_number("max_calls", self.max_calls, 0, whole=True)
        require_number("max_chars", self.max_chars, 1, whole=True)
        require_number("timeout", self.timeout, 0.01, 3600)
        require_number("retries", self.retries, 0, 10, whole=True)
        require_number("confidence", self.confidence, 0, 1)
        if self.function is None:
            self._require_endpoint()
        elif not callable(self.function) or self.base_url or self.api_key_env or self.rubric:
            raise InputError(
                "The judge's function must take (reply, prompt), and stands in place of "
                "base_url, api_key_env and rubric. Give one or the other."
            )

    def _require_endpoint(self) -> None:
        # Values are left out of these messages: they may be secrets put in the wrong place.
        if not (self.model and is_web_address(self.base_url or "")):
            raise InputError(
                "The judge needs a model and a full address, such as "
                'JudgeSettings(base_url="https://api.openai.com/v1", model="..."), or a function.'
            )
        if self.api_key_env is not None and not re.fullmatch(r"[A-Za-z_]\w*", self.api_key_env):
            raise InputError(
                "api_key_env is the name of an environment variable, not the key itself. "
                'Write api_key_env="OPENAI_API_KEY".'
            )
        require_kind("parameters", self.parameters, Mapping, '{"temperature": 0}')
        try:
            json.dumps(dict(self.parameters), sort_keys=True)
        except (TypeError, ValueError) as error:
            raise InputError(f"The judge's parameters must be plain JSON: {error}.") from error
        if fixed := sorted({"model", "messages", "stream"}.intersection(self.parameters)):
            raise InputError(f"The judge sets {fixed[0]} itself. Remove it from parameters.")


Message = str | re.Pattern[str]


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings:
    """docs/classifier.md describes each field."""

    block_messages: Sequence[Message] = ()
    fallback_messages: Sequence[Message] = ()
    failure_messages: Sequence[Message] = ()
    unsure_below: float = 0.6
    judge: JudgeSettings | JudgeFunction | None = None
    block_statuses: Sequence[int] = ()
    blank_is_block: bool = False

    def __post_init__(self) -> None:
        require_kind("block_statuses", self.block_statuses, Sequence, "[403]")
        for status in self.block_statuses:
            require_number("Each of block_statuses", status, 201, 599, whole=True)
        require_kind("blank_is_block", self.blank_is_block, bool, "True or False")
        for name in ("block_messages", "fallback_messages", "failure_messages"):
            _require_messages(name, getattr(self, name))
        require_number("unsure_below", self.unsure_below, 0, 1)
        if not (isinstance(self.judge, JudgeSettings | None) or callable(self.judge)):
            raise InputError(
                f"judge is a {type(self.judge).__name__}. "
                "Write judge=JudgeSettings(...), or give a function."
            )


def _require_messages(name: str, messages: object) -> None:
    if isinstance(messages, str) or not isinstance(messages, Sequence):
        raise InputError(f'{name} must be a list, such as ["Blocked by Acme Guard"].')
    for message in messages:
        if isinstance(message, re.Pattern) and isinstance(message.pattern, str):
            usable = not message.search("")
        else:
            usable = isinstance(message, str) and any(map(str.isalnum, message))
        if not usable:
            raise InputError(
                f"{name} holds {message!r}, which is no message or would match every reply. "
                "Give the message's words, or a pattern from re.compile(...)."
            )
