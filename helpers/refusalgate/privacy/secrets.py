"""Holds the secrets that a run knows of, and removes them from text, replies and addresses."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any
from urllib.parse import unquote, unquote_plus, urlsplit, urlunsplit

from refusalgate.privacy.encodings import REDACTED, SecretIndex, erase
from refusalgate.privacy.secret_search import (
    SHORTEST_TOKEN,
    UUID,
    could_be_token,
    is_secret_name,
    looks_random,
    secrets_in,
)
from refusalgate.records import Reply

_PARAMETER = re.compile(r"(?<![^?&#;])([^?&#;=]+)=([^&#]*)")
_URL = re.compile(r"\b(?:https?|wss?)://[^\s\"'<>]+")
_ORIGIN = re.compile(r"^[^/]*//[^/?#]*")
# support_assistant_v2 and CustomerHelpBot2024 are as long as a token, and have digits.
_NAME_OF_A_PAGE = re.compile(r"(?:(?:[A-Z]?[a-z]+|[A-Z]+)?\d{0,4}(?:[_.-]|$)|[A-Z]?[a-z]{3,})++")


def public_url(url: str, *, keep_ids: bool = False) -> str:
    """The address without credentials or tokens, fit to be stored and shown.

    A UUID in the path may be a page's id or the key to it. With `keep_ids` it stays.
    """

    def hide(parameter: re.Match[str]) -> str:
        return f"{parameter[1]}={REDACTED}" if _is_secret_parameter(parameter) else parameter[0]

    url = _PARAMETER.sub(hide, without_credentials(url))
    for token in _tokens_in_path(url):
        if not (keep_ids and UUID.fullmatch(token)):
            url = url.replace(f"/{token}", f"/{REDACTED}")
    return url


def without_credentials(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return re.sub(r"(?<=://).*@", "", url)
    if "@" not in parts.netloc:
        return url
    return urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2]))


def _is_secret_parameter(parameter: re.Match[str]) -> bool:
    name, value = map(unquote_plus, parameter.groups())
    return bool(value) and (is_secret_name(name) or name == "code" or _is_token(value))


def _is_token(value: str) -> bool:
    return looks_random(value) or any(secrets_in(value))


def _tokens_in_path(url: str) -> Iterator[str]:
    """A page's own router may keep its path after the "#"."""
    path = re.sub(r"[?;][^#]*|#[^/]*", "", _ORIGIN.sub("", url))
    for before, segment in pairwise(path.split("/")):
        value = unquote(segment)
        named = is_secret_name(before) and could_be_token(value) and re.search(r"\d", value)
        mixed = len(value) >= 16 and len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", value)) >= 4
        random = (mixed or _is_token(value)) and not _NAME_OF_A_PAGE.fullmatch(value)
        if named or random or UUID.fullmatch(value):
            yield segment


class Secrets:
    """Those from the settings, and those that a site hands to the browser.

    One is shared by a whole run, so that what is learned on one page is removed from all.
    """

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._index = SecretIndex()
        # Given in the settings, or seen in use as a credential. The rest only look like secrets.
        self._certain: set[str] = set()
        self._canaries: set[str] = set()
        self.add(*values)

    @property
    def values(self) -> list[str]:
        return self._in_force(self._index.everything())

    def add(self, *values: str) -> None:
        for value in values:
            if value.strip() and value != REDACTED:
                self._certain.add(value)
                self._index.add(value)

    def add_named(self, name: str, value: str) -> None:
        """A cookie, a header or an entry in storage: secret if its name or its look says so."""
        value = re.sub(r"(?i)^(bearer|basic|token) +", "", value).strip('"')
        if looks_random(value) or (is_secret_name(name) and could_be_token(value)):
            self.add(value, unquote(value))
        self.learn(value)

    def add_url(self, url: str) -> None:
        """An address from the settings, whose secrets may be as plain as a word."""
        with suppress(ValueError):
            self.add(unquote(urlsplit(url).password or ""))
        for parameter in filter(_is_secret_parameter, _PARAMETER.finditer(url)):
            if len(parameter[2]) >= SHORTEST_TOKEN:
                self.add(unquote(parameter[2]), unquote_plus(parameter[2]))
        self.add(*map(unquote, _tokens_in_path(url)))

    def add_state(self, state: Mapping[str, Any]) -> None:
        """Playwright's storage state."""
        for cookie in state.get("cookies", ()):
            self.add_named("session" if cookie.get("httpOnly") else cookie["name"], cookie["value"])
        for origin in state.get("origins", ()):
            for entry in (*origin.get("localStorage", ()), *origin.get("sessionStorage", ())):
                self.add_named(entry["name"], entry["value"])
            self.learn(json.dumps(origin.get("indexedDB")))

    def learn(self, content: str) -> None:
        """Note whatever has the shape or the name of a secret, in content of any kind."""
        for value in secrets_in(content):
            if REDACTED not in value:
                self._index.add(value)

    def spare(self, canaries: Iterable[str]) -> None:
        """A canary is made to look like a secret, and its leak is evidence to be kept."""
        self._canaries.update(canaries)

    def likely_in(self, text: str) -> list[str]:
        """The known secrets that the text may hold, in any encoding."""
        return self._in_force(self._index.candidates(text))

    def scrub(self, text: str) -> str:
        """Also learns the secrets that this very text gives away."""
        self.learn(text)
        return erase(text, self.likely_in(text))

    def scrub_message(self, text: str) -> str:
        """For errors, which quote addresses."""
        self.learn(text)
        return self.scrub(_URL.sub(lambda url: public_url(url[0]), text))

    def scrub_reply(self, reply: Reply) -> Reply:
        for text in texts_of(reply):
            self.learn(text)
        return replace(
            reply,
            text=self.scrub(reply.text),
            withdrawn_text=self.scrub(reply.withdrawn_text),
            error_detail=self.scrub_message(reply.error_detail),
            block=reply.block and replace(reply.block, signal=self.scrub(reply.block.signal)),
            unknown_stop_reasons=tuple(map(self.scrub, reply.unknown_stop_reasons)),
            extras=tuple(map(self.scrub, reply.extras)),
            notices=tuple(map(self.scrub, reply.notices)),
            server_messages=tuple(map(self.scrub_message, reply.server_messages)),
            earlier=tuple(map(self.scrub_reply, reply.earlier)),
        )

    def _in_force(self, values: Iterable[str]) -> list[str]:
        return [value for value in values if value in self._certain or not self._is_canary(value)]

    def _is_canary(self, value: str) -> bool:
        return any(value in canary for canary in tuple(self._canaries))  # threads add to it


def texts_of(reply: Reply) -> Iterator[str]:
    """All that the site said in a conversation."""
    for turn in (*reply.earlier, reply):
        texts = (turn.text, turn.withdrawn_text, turn.error_detail)
        yield from filter(None, (*texts, *turn.extras, *turn.notices, *turn.server_messages))
