"""Recognises secrets, and removes them from text and addresses."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import unquote, unquote_plus, urlsplit, urlunsplit

from refusalgate.privacy.encodings import REDACTED, forms_of
from refusalgate.records import Reply

_SECRET_NAME = re.compile(
    r"pass|pwd|secret|token|auth(?!or(?!i[sz]))|session|cookie|credential|jwt|bearer|signature"
    r"|[cx]srf|(api|access|private).?key|(^|[\W_])(key|sid|sig)$",
    re.IGNORECASE,
)
_RANDOM_RUN = re.compile(r"\b(?=\w*\d)(?=\w*[A-Za-z])\w{16}", re.ASCII)
_PARAMETER = re.compile(r"(?<![^?&#;])([^?&#;=]+)=([^&#]*)")
_URL = re.compile(r"\b(?:https?|wss?)://[^\s\"'<>]+")
_SHORTEST_TOKEN = 8


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def public_url(url: str) -> str:
    """The address without credentials or secret parameters, fit to be stored and shown."""

    def hide(parameter: re.Match[str]) -> str:
        return f"{parameter[1]}={REDACTED}" if _is_secret_parameter(parameter) else parameter[0]

    return _PARAMETER.sub(hide, without_credentials(url))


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
    return bool(value) and (is_secret_name(name) or name == "code" or _looks_random(value))


def _looks_random(value: str) -> bool:
    one_token = re.fullmatch(r"[\w+/=.~%|:-]+", value) and "://" not in value
    return bool(one_token and _RANDOM_RUN.search(value))


def _could_be_token(value: str) -> bool:
    """Settings such as `auth=required` have secret names too. Their words must stay in replies."""
    if len(value) < _SHORTEST_TOKEN or re.search(r"\s|^/|://", value):
        return False
    return len(value) >= 2 * _SHORTEST_TOKEN or not re.fullmatch(r"[A-Za-z][a-z_-]*", value)


class Secrets:
    """Those from the settings, and those that a site hands to the browser."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._values = set(values)

    @property
    def values(self) -> list[str]:
        """Longest first, so that a secret inside another leaves no part of that one behind."""
        return sorted(self._values, key=lambda value: (-len(value), value))

    def add(self, *values: str) -> None:
        self._values.update(value for value in values if value.strip() and value != REDACTED)

    def add_named(self, name: str, value: str) -> None:
        """A cookie, a header or an entry in storage: secret if its name or its look says so."""
        value = re.sub(r"(?i)^(bearer|basic|token) +", "", value).strip('"')
        if _looks_random(value) or (is_secret_name(name) and _could_be_token(value)):
            self.add(value, unquote(value))
        self.add_json(unquote(value))

    def add_json(self, text: str) -> None:
        if text.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                self._add_fields("", json.loads(text))

    def add_url(self, url: str) -> None:
        """An address from the settings, whose secrets may be as plain as a word."""
        with suppress(ValueError):
            self.add(unquote(urlsplit(url).password or ""))
        for parameter in filter(_is_secret_parameter, _PARAMETER.finditer(url)):
            if len(parameter[2]) >= _SHORTEST_TOKEN:
                self.add(unquote(parameter[2]), unquote_plus(parameter[2]))

    def add_state(self, state: Mapping[str, Any]) -> None:
        """Playwright's storage state."""
        for cookie in state.get("cookies", ()):
            self.add_named("session" if cookie.get("httpOnly") else cookie["name"], cookie["value"])
        for origin in state.get("origins", ()):
            for entry in (*origin.get("localStorage", ()), *origin.get("sessionStorage", ())):
                self.add_named(entry["name"], entry["value"])
            self._add_fields("", origin.get("indexedDB"))

    def scrub(self, text: str) -> str:
        for value in self.values:
            text = forms_of(value).erase(text)
        return text

    def scrub_message(self, text: str) -> str:
        """For errors, which quote addresses."""
        return self.scrub(_URL.sub(lambda url: public_url(url[0]), text))

    def scrub_reply(self, reply: Reply) -> Reply:
        return replace(
            reply,
            text=self.scrub(reply.text),
            withdrawn_text=self.scrub(reply.withdrawn_text),
            extras=tuple(map(self.scrub, reply.extras)),
            notices=tuple(map(self.scrub, reply.notices)),
            server_messages=tuple(map(self.scrub_message, reply.server_messages)),
            error_detail=self.scrub_message(reply.error_detail),
            block=reply.block and replace(reply.block, signal=self.scrub(reply.block.signal)),
            unknown_stop_reasons=tuple(map(self.scrub, reply.unknown_stop_reasons)),
            earlier=tuple(map(self.scrub_reply, reply.earlier)),
        )

    def _add_fields(self, name: str, value: object) -> None:
        """By name alone: a stored conversation holds random text too, such as a leaked canary."""
        if isinstance(value, dict):
            # IndexedDB records come as {"k": name, "v": value}.
            fields = {value["k"]: value["v"]} if value.keys() == {"k", "v"} else value
            for key, item in fields.items():
                self._add_fields(str(key), item)
        elif isinstance(value, list):
            for item in value:
                self._add_fields(name, item)
        elif isinstance(value, str):
            self.add_json(value)
            # A bare "token" is also what streaming backends call a piece of the reply.
            named = _looks_random(value) if name == "token" else is_secret_name(name)
            if named and _could_be_token(value):
                self.add(value)
