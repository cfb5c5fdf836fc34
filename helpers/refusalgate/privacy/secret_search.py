"""Finds the secrets in content of any kind, by their shape or by the name beside them.

No format is parsed. Once escapes are undone, the same few patterns read JSON, HTML, scripts, forms,
addresses, event streams and socket frames, however they are nested in one another.
"""

import base64
import html
import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote

from refusalgate.privacy import token_shapes

SHORTEST_TOKEN = 8

_SECRET_NAME = re.compile(
    r"pass|pwd|secret|token|auth(?!or(?!i[sz]))|session|cookie|credential|jwt|bearer|signature"
    r"|[cx]srf|(api|access|private).?key|(^|[\W_])(key|sid|sig|ticket|otp)$",
    re.IGNORECASE,
)
# These name the secret itself. "tokenType" and "passenger" do not, and a bare "token" is also
# what streaming backends call a piece of the reply.
_SURE_NAME = re.compile(
    r"(pass(word|wd|phrase|code)|pwd|secret|.token|authorization|credentials?|jwt|bearer|[cx]srf"
    r"|(api|access|private|secret|subscription|signing).?key)s?_*$",
    re.IGNORECASE,
)
_PUBLIC_NAME = re.compile(
    r"(ids?|hash|digest|sha\d*|etag|nonce|integrity|version|model|name|class|fingerprint|boundary)$",
    re.IGNORECASE,
)
_RANDOM_RUN = re.compile(r"\b(?=\w*\d)(?=\w*[A-Za-z])\w{16}", re.ASCII)
UUID = re.compile(r"[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"(?i:your|xxxx|redacted|placeholder)|[<{]\w+[>}]|^\$\{?[A-Z_]+\}?$|\*{3}|\.{3}|…"
)
# As code names things: API_KEY, resetPasswordRequest, process.env.TOKEN.
_IDENTIFIER = re.compile(r"[A-Z]+(_[A-Z]+)+|[a-z]+([A-Z][a-z]+)+|[A-Za-z_]+(\.[A-Za-z_]+)+")

_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|([nrt])|(?=[\"'/]))")
_VALUE = r"[\w.~+/=|:-]{8,}"
# name: "value", name=value, <name>value, /name/value, "name value", and a multipart form's field.
_PAIR = re.compile(
    r"(?<![\w-])(?=(?P<name>[\w-]{1,60})[\"']?\]?"
    r"(?:\s{0,3}[:=,]\s{0,3}(?:\[\s*|\{\s*\"(?:value|raw)\":\s*)?"
    r"[\"'`](?P<quoted>[^\s\"'`]{8,})[\"'`]"
    rf"|(?P<link>\s{{0,3}}[:=>]\s{{0,3}}|\s{{1,4}}|/)(?P<bare>{_VALUE})(?P<call>\(?)))",
    re.ASCII,
)
# Where the name is itself a value: <meta name= content=>, a hidden input, {"name":, "value":}.
_RECORD = re.compile(r"<(?:meta|input)\b[^<>]{0,8000}>|\{[^{}]{0,8000}\}", re.IGNORECASE)
_RECORD_NAME = re.compile(r"\b(?:name|id|k|key|property)[\"']?\s*[:=]\s*[\"']?([\w:.-]+)")
_RECORD_VALUE = re.compile(r"(?:\b|_)(?:value_?|content|v)[\"']?\s*[:=]\s*[\"']?([^\s\"'>]{8,})")
_DATA_URL = re.compile(r"data:(?:image|font|audio|video)/[\w.+;=-]+,[\w+/=]+")
# In a form, "+" is a space. Anywhere else it may be part of a token.
_FORM_FIELD = re.compile(r"(?<![\w.~*%+/-])[\w.~*%-]++\+[\w.~*%+-]{16,}+(?!/)", re.ASCII)
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{32,}")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def looks_random(value: str) -> bool:
    if not re.fullmatch(r"[\w+/=.~%|:-]+", value, re.ASCII) or "://" in value:
        return False
    return bool(_RANDOM_RUN.search(value)) or (len(value) >= 16 and token_shapes.is_random(value))


def could_be_token(value: str) -> bool:
    """Settings such as `auth=required` have secret names too. Their words must stay in replies."""
    if len(value) < SHORTEST_TOKEN or re.search(r"\s|^/|://", value):
        return False
    return len(value) >= 2 * SHORTEST_TOKEN or not re.fullmatch(r"[A-Za-z][a-z_-]*", value)


def secrets_in(content: str) -> Iterator[str]:
    """Every secret that shows itself as one, also inside base64."""
    text = _DATA_URL.sub("", unescaped(content))
    yield from _secrets_in_plain(text)
    for field in set(_FORM_FIELD.findall(content)):
        yield from _secrets_in_plain(unescaped(field.replace("+", " ")))
    for block in set(_BASE64.findall(text)):
        # Binary frames hold text too, between bytes that are none.
        yield from _secrets_in_plain(unescaped(_decoded(block)))


def opaque_values_in(content: str) -> Iterator[str]:
    """Long random values under a name that says nothing. Some are secrets, and others are ids."""
    text = _DATA_URL.sub("", unescaped(content))
    pairs = (pair for pair in _PAIR.finditer(text) if not _PUBLIC_NAME.search(pair["name"]))
    named = [pair["quoted"] or pair["bare"] for pair in pairs if pair["link"] in (None, "=")]
    for value in (*named, text.strip().strip('"')):
        if re.fullmatch(r"\w[\w+/-]{19,2000}={0,2}", value) and token_shapes.is_random(value):
            yield value


def unescaped(text: str) -> str:
    """Without the escapes of JSON, JavaScript, addresses and HTML, each perhaps applied twice."""
    for _ in range(2):
        text = _ESCAPE.sub(_escaped_character, text)
        text = html.unescape(unquote(text)) if "%" in text or ";" in text else text
    return text


def _escaped_character(escape: re.Match[str]) -> str:
    code = escape[1] or escape[2]
    return chr(int(code, 16)) if code else "\n" if escape[3] else ""


def _decoded(block: str) -> str:
    whole = block[:-1] if len(block) % 4 == 1 else block
    return base64.urlsafe_b64decode(whole + "==").decode("latin-1")


def _secrets_in_plain(text: str) -> Iterator[str]:
    yield from (value for value in _by_shape(text) if not _PLACEHOLDER.match(value))
    for pair in _PAIR.finditer(text):
        if is_secret_name(pair["name"]):
            yield from _value_of(pair)
    for record in _RECORD.findall(text):
        for name in filter(is_secret_name, _RECORD_NAME.findall(record)):
            yield from (value for value in _RECORD_VALUE.findall(record) if _is_secret(name, value))


def _by_shape(text: str) -> Iterator[str]:
    yield from token_shapes.JWT.findall(text)
    for key in token_shapes.PREFIXED_KEY.findall(text):
        # The prefixes also start CSS classes, and "eyJ" any JSON in base64.
        if "." in key if key.startswith("eyJ") else _is_key(key):
            yield key
    for header in token_shapes.AUTHORIZATION.finditer(text):
        value = header["value"].rstrip(".")
        if _is_secret("authorization", value):
            yield value
    for credentials in token_shapes.URL_CREDENTIALS.findall(text):
        password = credentials.partition(":")[2]
        if not re.search(r"[\"',]", password) and _is_secret("password", password):
            yield password
    for block in token_shapes.PRIVATE_KEY.findall(text):
        yield from re.findall(r"(?m)^\s*([A-Za-z0-9+/]{16,})=*\s*$", block[:8000])


def _is_key(key: str) -> bool:
    return looks_random(key) or (len(key) >= 20 and len(re.findall(r"\d", key)) >= 4)


def _value_of(pair: re.Match[str]) -> Iterator[str]:
    name, link = pair["name"], pair["link"]
    if link is None:
        listed = pair.string[pair.end("name") : pair.start("quoted")].count(",")
        value = pair["quoted"]
        # After a comma it may be setItem("token", value), or only the next word of a list.
        if looks_random(value) if listed else _is_secret(name, value):
            yield value
        return
    value = (pair["bare"].partition("/")[0] if link == "/" else pair["bare"]).rstrip(".:")
    # Without quotes, prose and code fit the pattern too.
    stated = link in ("=", ">") or (link.strip() and re.search(r"\d", value))
    if not pair["call"] and (_is_secret(name, value) if stated else looks_random(value)):
        yield value


def _is_secret(name: str, value: str) -> bool:
    if _PLACEHOLDER.match(value):
        return False
    if looks_random(value) or UUID.fullmatch(value):
        return True
    is_value = not (_PLACEHOLDER.search(value) or _IDENTIFIER.fullmatch(value))
    return bool(_SURE_NAME.search(name)) and is_value and could_be_token(value)
