"""Finds one secret in text, however a page, a server or Playwright has encoded it."""

import base64
import html.entities
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

REDACTED = "REDACTED"

# A shorter secret, such as the password "demo", is matched only as a word of its own.
_LONG = 8
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt])|(?<=\\u[0-9A-Fa-f]{4}))"
_WORD_END = r"(?![A-Za-z0-9])"
_SHORTEST_BLOCK = 6


@dataclass(frozen=True)
class SecretForms:
    # The part that escaping leaves alone. Looking for it first spares most pattern searches.
    core: str
    escaped: re.Pattern[str]
    blocks: tuple[str, ...]

    def erase(self, text: str) -> str:
        if self.core in text:
            text = self.escaped.sub(REDACTED, text)
        for block in self.blocks:
            # The same length, so that the base64 around it still decodes.
            text = text.replace(block, REDACTED.ljust(len(block), "X")[: len(block)])
        return text


@lru_cache(maxsize=512)
def forms_of(secret: str) -> SecretForms:
    pattern = "".join(map(_any_escape_of, secret))
    if len(secret) < _LONG:
        pattern = _WORD_START + pattern + _WORD_END
    core = max(re.findall(r"[A-Za-z0-9]*", secret), key=len)
    return SecretForms(core, re.compile(pattern), _blocks_of(secret))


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
