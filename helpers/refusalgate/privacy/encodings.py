"""Finds known secrets in text, however a page, a server or Playwright has encoded them."""

import base64
import html.entities
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

REDACTED = "REDACTED"

# A shorter secret, such as the password "demo", is matched only as a word of its own.
_LONG = 8
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt])|(?<=\\u[0-9A-Fa-f]{4}))"
_WORD_END = r"(?![A-Za-z0-9])"
_SHORTEST_BLOCK = 6
# Letters and digits survive every escape, so a stretch of them marks where a secret may be.
_MARK = 8
_RUN = re.compile(rf"[A-Za-z0-9]{{{_MARK},}}")
# As much of a token as gives it away when the rest is cut off.
_HEAD = re.compile(
    r"(?!eyJ)[\w-]*?(?![a-z]{12}|[A-Z]{12})[A-Za-z0-9]{12}(?=[\w+/=.-]{4})", re.ASCII
)


class SecretIndex:
    """Finds the few secrets that a text may hold, as quickly however many are known."""

    def __init__(self) -> None:
        self._all: set[str] = set()
        self._by_mark: dict[str, list[str]] = {}
        # Each with the stretches to look for, which are too short to be marks.
        self._unmarked: list[tuple[str, tuple[str, ...]]] = []

    def add(self, secret: str) -> None:
        if secret in self._all:
            return
        self._all.add(secret)
        raw, head = _bytes_of(secret), _HEAD.match(secret)
        forms = [
            secret,
            raw.hex(),
            raw.hex().upper(),
            *base64_forms(raw),
            *([head[0]] if head else ()),
        ]
        short = []
        for form in forms:
            if runs := _RUN.findall(form):
                # The end, since tokens of one kind often start alike.
                self._by_mark.setdefault(runs[-1][-_MARK:], []).append(secret)
            else:
                short.append(_core_of(form))
        if short:
            self._unmarked.append((secret, tuple(short)))

    def everything(self) -> list[str]:
        return sorted(self._all)

    def candidates(self, text: str) -> set[str]:
        if not self._all:
            return set()
        text = text.replace("\0", "")  # UTF-16
        found = {secret for secret, cores in self._unmarked if any(core in text for core in cores)}
        for run in set(_RUN.findall(text)):
            for start in range(len(run) - _MARK + 1):
                found.update(self._by_mark.get(run[start : start + _MARK], ()))
        return found


def erase(text: str, secrets: Iterable[str]) -> str:
    """Longest first, so that a secret inside another leaves no part of that one behind."""
    fitting = [secret for secret in secrets if len(text) >= min(len(secret), _LONG)]
    forms = [_forms_of(secret) for secret in sorted(fitting, key=lambda one: (-len(one), one))]
    for form in forms:
        text = form.erase_whole(text)
    for form in forms:
        text = form.erase_cut_off(text)
    return text


class _SecretForms:
    def __init__(self, secret: str) -> None:
        self._secret = secret
        # Looking for this first spares most pattern searches.
        self._core = _core_of(secret)
        self._blocks = _blocks_of(secret)
        self._head = head[0] if (head := _HEAD.match(secret)) else None

    def erase_whole(self, text: str) -> str:
        if self._core in text:
            text = self._escaped.sub(REDACTED, text)
        for block in self._blocks:
            if block in text:
                # The same length, so that the base64 around it still decodes.
                text = text.replace(block, REDACTED.ljust(len(block), "X")[: len(block)])
        return text

    def erase_cut_off(self, text: str) -> str:
        """As in a shortened message, or a snapshot taken while the reply was streaming."""
        if self._head is None or self._head not in text:
            return text

        def hide(token: re.Match[str]) -> str:
            start = token[0].rstrip(".")
            return token[0].replace(start, REDACTED) if self._secret.startswith(start) else token[0]

        return re.sub(rf"{self._head}[\w+/=.-]*", hide, text)

    @cached_property
    def _escaped(self) -> re.Pattern[str]:
        pattern = "".join(map(_any_escape_of, self._secret))
        return re.compile(
            _WORD_START + pattern + _WORD_END if len(self._secret) < _LONG else pattern
        )


_forms_of = lru_cache(maxsize=2048)(_SecretForms)


def _core_of(text: str) -> str:
    """The longest part that escaping leaves alone."""
    return str(max(re.findall(r"[A-Za-z0-9]*", text), key=len))


def _any_escape_of(character: str) -> str:
    """As typed, or escaped for a URL, JSON, JavaScript or HTML, once or more."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = [
        r"(?:%(?:25)*5C)*" + "".join(f"%(?:25)*{byte:02x}" for byte in _bytes_of(character)),
        "".join(rf"\\{{1,8}}u{unit}" for unit in units),
        rf"\\{{1,8}}x{code:02x}",
        rf"&(?:amp;)*#(?:0*{code}|x0*{code:x});",
    ]
    if name := {"'": "apos"}.get(character) or html.entities.codepoint2name.get(code):
        escapes.append(f"&(?:amp;)*{name};")
    if other := {" ": r"\+", "\n": r"\\{1,8}n", "\t": r"\\{1,8}t"}.get(character):
        escapes.append(other)
    return rf"(?:(?i:{'|'.join(escapes)})|\\{{0,7}}{re.escape(character)})"


def _blocks_of(secret: str) -> tuple[str, ...]:
    """Base64 at each of its three alignments, hexadecimal, and UTF-16."""
    raw = _bytes_of(secret)
    blocks = {raw.hex(), raw.hex().upper(), "\0".join(secret)}
    for block in base64_forms(raw):
        for plus, slash in (("+", "/"), ("-", "_"), ("%2B", "%2F"), ("+", r"\/")):
            blocks.add(block.replace("+", plus).replace("/", slash))
    return tuple(sorted(block for block in blocks if len(block) >= _SHORTEST_BLOCK))


def base64_forms(raw: bytes) -> Iterator[str]:
    """The characters that these bytes alone decide, at each alignment within a longer text."""
    for offset in range(3):
        start, end = -(-offset * 4 // 3), (offset + len(raw)) * 4 // 3
        yield base64.b64encode(bytes(offset) + raw).decode()[start:end]


def _bytes_of(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
