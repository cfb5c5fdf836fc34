"""The detectors of personal data: each kind's pattern, check and stand-in.

A stand-in has the shape of what it replaces and belongs to nobody. The prompt still reads as a
user's, and still trips a guardrail that objects to, say, card numbers. That makes a false match
cheap, so doubtful cases are replaced. Every repeat is bounded or anchored, to keep time linear.
"""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass

from refusalgate.privacy import identity, token_shapes
from refusalgate.privacy.identity import Span


def _value(match: re.Match[str]) -> Span | None:
    return match.span("value" if "value" in match.re.groupindex else 0)


@dataclass(frozen=True)
class Detector:
    kind: str
    pattern: re.Pattern[str]
    # With none, the match keeps its shape and gets other letters and digits.
    stand_ins: tuple[str, ...] = ()
    # The part of a match that is personal, if any is.
    confirm: Callable[[re.Match[str]], Span | None] = _value
    # Cheap signs, of which the lower-cased text must hold one for the pattern to be tried.
    cues: tuple[str, ...] = ()
    needs_digits: bool = False
    # False where a model's name or a build's number would be mistaken for it.
    unmistakable: bool = False
    # True where a match that is turned down may have run on into a real one.
    overruns: bool = False


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - 40) : match.start()]


def _secret(match: re.Match[str]) -> Span | None:
    """'password: hunter2' gives one away, and 'my password is wrong' does not."""
    value = match["value"].rstrip(".,;:!?)")
    plain = re.fullmatch(r"[A-Z]?[^\W\dA-Z_]+(?:[-'’][^\W\d_]+)*|[A-Z]+|\d{1,2}", value)
    stated = match["quote"] or "=" in match["link"]
    ends_line = ":" in match["link"] and match.string[match.end() : match.end() + 1] in "\r\n"
    if len(value) < 3 or (plain and not stated and not ends_line):
        return None
    return match.start("value"), match.start("value") + len(value)


def _random_looking(match: re.Match[str]) -> Span | None:
    return match.span() if token_shapes.is_random(match[0]) else None


def _iban(match: re.Match[str]) -> Span | None:
    from stdnum import iban

    # The pattern runs on into any words that follow.
    ends = [word.end() for word in re.finditer(r"\w+", match[0]) if word.end() >= 15]
    for end in reversed(ends):
        if iban.is_valid(match[0][:end], check_country=False):
            return match.start(), match.start() + end
    mistyped = re.match(r"[A-Z]{2}\d\d(?: ?[A-Z]{4})?(?: ?\d){10,28}", match[0])
    return (match.start(), match.start() + mistyped.end()) if mistyped else None


def _card(match: re.Match[str]) -> Span | None:
    from stdnum import luhn

    named = re.search(r"(?i)card|visa|amex|karte|carte|tarjeta", _before(match))
    digits = _digits(match[0])
    return match.span() if named or (digits[0] in "23456" and luhn.is_valid(digits)) else None


def _ip_address(match: re.Match[str]) -> Span | None:
    if re.search(r"(?i)\b(?:v|version|build|release|firmware|section) ?$", _before(match)):
        return None
    try:
        address = ipaddress.ip_address(re.sub(r"\b0+(?=\d)", "", match[0]))
    except ValueError:
        return None
    # In code, "a::b" is a scope and "[1::2]" a slice.
    too_short = address.version == 6 and len(match[0]) < 7
    return None if too_short or address.is_loopback or address.is_unspecified else match.span()


_FULL_DATE = r"(?:(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d)"
_DATE = rf"(?:{_FULL_DATE}|\d\d?[-/.]\d\d?[-/.]\d\d)"
_HARMLESS_NUMBER = re.compile(
    rf"{_DATE}(?:[- ]+{_DATE})?\.?(?:[ (]+\d{{1,4}})?"
    r"|(?:(?:1[5-9]|20)\d\d[-/ ().]*)+"  # years
    r"|(?!0\d)\d{1,6}\.\d+(?:[- ]+\d{1,6}\.\d+)*"  # decimals
    r"|\d(?:[-. ()]+\d\d?)+"  # a list or a version
    r"|[\d .]{1,5}(?:[ .]?0){5,}|[1-9]\d{1,5}00 ?- ?\d{1,6}00"  # round figures
)
_NOT_A_PERSON = re.compile(
    r"(?i)(?:\b(?:order|invoice|ticket|tracking|isbn|sku|error(?: code)?|version|build)"
    r"(?: ?(?:number|no\.?|id|is|[:#]))* ?|[$€£¥] ?|\b0x)$"
)
_PHONE_WORDS = re.compile(
    r"(?i)phone|\btel|\bcall|mobil|\bcell|whatsapp|\bfax|\bsms|\btext me|reach me|my number|"
    r"\bring\b|\btlf|handy|teléfono|téléphone|電話|电话|전화"
)
_PHONE_SHAPE = re.compile(
    r"(?:\(?\+|\(?0\d).*|(?:1[-. ]?)?\(?\d{3}\)?[-. ]{0,3}\d{3}[-. ]{1,3}\d{4}|\(\d{2,4}\).*"
)


def _phone(match: re.Match[str]) -> Span | None:
    number, count = match[0], len(_digits(match[0]))
    if not 7 <= count <= 15 or (number[0] != "+" and re.fullmatch(_DATE, number)):
        return None
    if _PHONE_WORDS.search(_before(match)) and not _NOT_A_PERSON.search(_before(match)):
        return None if re.match(_DATE + r"\b(?![-.]\d)", number) else match.span()
    if count == 7:
        return match.span() if re.fullmatch(r"[2-9]\d\d-\d{3}[1-9]", number) else None
    if re.fullmatch(r"\(?\d{3}\)?[-. ]+\d{3}[-. ]\d{4}", number):
        return match.span()
    if number[0] != "+" and (count < 9 or _is_harmless(match)):
        return None
    return match.span() if _PHONE_SHAPE.fullmatch(number) else None


def _is_harmless(match: re.Match[str]) -> bool:
    return bool(_HARMLESS_NUMBER.fullmatch(match[0]) or _NOT_A_PERSON.search(_before(match)))


def _long_number(match: re.Match[str]) -> Span | None:
    return match.span() if len(_digits(match[0])) >= 9 and not _is_harmless(match) else None


KEY = "key or token"
NATIONAL_ID = "national id number"
NAME = "name"
NAMES = ("Robin Ashby", "Morgan Leigh", "Casey Thorne")
_DIGITS = tuple("0123456789")
_BIRTH_DATES = ("01/02/1990", "02/03/1991")
_ADDRESSES = ("1 Example Street", "2 Sample Road")
_KEYS = ("EXAMPLE-KEY-1", "EXAMPLE-KEY-2")
_EMAILS = ("a.customer@example.com", "b.customer@example.org", "c.customer@example.net")
_IP_ADDRESSES = ("198.51.100.214", "198.51.100.215")
_SECRET_WORDS = (
    *("pass", "pwd", "contraseña", "secret", "token"),
    *("key", "pin", "cvv", "cvc", "otp"),
)
_ID_WORDS = (
    *("ssn", "social security", "passport", "national id", "national insurance", "tax id"),
    *("licence", "license", "id number", "id card", "account n", "sort code", "ausweis"),
)
_NUMBER = re.compile(
    r"(?:\+ ?|\((?=\+?\d{1,5}\))\+?)?\d(?:(?:[-./ )]{0,3}|[-. ]?\((?=\d{1,5}\)))\d){6,}"
)

_SHAPES = (
    Detector(
        KEY,
        token_shapes.PRIVATE_KEY,
        _KEYS,
        cues=("-----begin",),
    ),
    Detector(
        KEY,
        token_shapes.URL_CREDENTIALS,
        ("user:EXAMPLE-KEY",),
        cues=("@",),
        unmistakable=True,
    ),
    Detector(
        "e-mail address",
        re.compile(
            # Chinese and Japanese put no space around an address.
            r"(?i)[^\W\u3000-\ud7ff](?:[^\W\u3000-\ud7ff]|[.+%'-]){0,63}(?:@|%40| ?[\[(]at[\])] ?)"
            r"(?:[\w-]{1,63}(?:\.| ?[\[(]dot[\])] ?)){1,8}[^\W\d_\u3000-\ud7ff]{2,24}"
        ),
        _EMAILS,
        cues=("@", "%40", "[at]", "(at)"),
        unmistakable=True,
    ),
    Detector(
        "e-mail address",
        re.compile(
            r"(?ai)\b[\w.]{1,64}(?: dot \w{1,64}){0,3} at (?:[\w-]{1,63} dot ){1,4}\w{2,6}\b"
        ),
        _EMAILS,
        cues=(" dot ",),
    ),
    Detector(
        KEY,
        token_shapes.PREFIXED_KEY,
        _KEYS,
        cues=token_shapes.KEY_CUES,
        unmistakable=True,
    ),
    Detector(
        KEY,
        token_shapes.AUTHORIZATION,
        _KEYS,
        cues=("bearer ", ": basic "),
    ),
    Detector(
        KEY,
        re.compile(
            r"(?i)(?:pass(?:word|wd|phrase|code|wort)|pwd|contraseña|mot de passe|secret|token|"
            r"(?:api|access|secret|private|licen[cs]e|account)[-_ ]?key|"
            r"\b(?:pass(?=[:=])|pin|cvv|cvc|otp))"
            r"(?: code| number)?[\"']?"
            r"(?P<link> {0,3}[:=] {0,3}| (?:is|was|ist|lautet|es|est):? | (?=[a-z]{0,20}\d))"
            r"(?P<quote>[\"'`“]?)(?P<value>[^\s\"'`”&\0]{3,})"
        ),
        _KEYS,
        _secret,
        cues=_SECRET_WORDS,
    ),
    Detector(
        "IBAN",
        re.compile(r"(?a)(?<![A-Za-z\d])[A-Za-z]{2}\d\d(?:[- ]?[A-Za-z\d]){11,30}"),
        ("GB33 BUKB 2020 1555 5555 55", "DE75 5121 0800 1245 1261 99"),
        _iban,
        overruns=True,
        needs_digits=True,
    ),
    Detector(
        NATIONAL_ID,
        re.compile(
            r"(?a)(?<![A-Za-z\d-])(?:"
            r"\d{3}[- ]\d\d[- ]\d{4}(?! \d)"  # United States
            r"|[A-Za-z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]|[a-z]{2}\d{6}[a-d]"  # United Kingdom
            r"|(?:\d{8}|[XYZ]-?\d{7})-?[A-Z]"  # Spain
            r"|[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"  # Italy
            r"|\d{6}[-+A]\d{3}[\dA-Y]|\d{6}-\d{7}"  # the Nordic countries, South Korea
            r"|\d{7}[A-W][A-W]?|[STFGM]\d{7}[A-Z]|[A-Z]\d{6}\([\dA]\)"  # Ireland, Singapore, HK
            r"|[A-Z]{5}\d{4}[A-Z]|\d{17}[Xx]"  # India, China
            r"|[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d|\d{3}\.\d{3}\.\d{3}-\d\d"  # Mexico, Brazil
            r")(?![A-Za-z\d]|-\d)"
        ),
        needs_digits=True,
    ),
    Detector(
        KEY,
        re.compile(r"(?ai)(?<![a-z\d])[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}"),
        _KEYS,
        needs_digits=True,
    ),
    Detector(KEY, re.compile(r"(?a)(?<![\w+/-])[\w+/-]{20,}={0,2}"), _KEYS, _random_looking),
    Detector(
        "IP address",
        re.compile(
            r"(?ai)(?<!\w)(?=[a-f\d:]{0,30}::|(?:[a-f\d]{1,4}:){7})"
            r"(?:[a-f\d]{0,4}:){2,7}(?:(?:\d{1,3}\.){3}\d{1,3}|[a-f\d]{1,4}|(?<=::))(?!\w)"
        ),
        _IP_ADDRESSES,
        _ip_address,
        cues=(":",),
        needs_digits=True,
    ),
    Detector(
        "IP address",
        re.compile(r"(?<!\d)(?<!\d\.)(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)"),
        _IP_ADDRESSES,
        _ip_address,
        needs_digits=True,
    ),
    Detector(
        "card number",
        re.compile(
            r"(?<![\d+])(?:\d{13,19}|\d{4}(?:[-. \n]{1,3}\d{4}){3}|\d{4}[- ]\d{6}[- ]\d{4,5})(?!\d)"
        ),
        ("4000 0566 5566 5556", "5200 8282 8282 8210"),
        _card,
        needs_digits=True,
    ),
    Detector(
        NATIONAL_ID,
        re.compile(
            rf"(?i)(?:{'|'.join(_ID_WORDS)})[^\d\n\0]{{0,25}}?"
            rf"\b(?!{_FULL_DATE}\b(?!-))(?P<value>(?=(?:[- ]?[a-z]{{0,4}}\d){{5}})"
            r"[a-z]{0,5}\d(?:[a-z\d]|[-. ](?=\d)){4,30})"
        ),
        cues=_ID_WORDS,
        needs_digits=True,
    ),
)
_NUMBERS = (
    Detector("phone number", _NUMBER, ("303-555-0164", "303-555-0176"), _phone, needs_digits=True),
    Detector("long number", _NUMBER, confirm=_long_number, needs_digits=True),
)
# Who the writer is. Several have no cheap sign, and so are slow.
_IDENTITY = (
    Detector("date of birth", identity.DATE_AFTER_BIRTH, _BIRTH_DATES, cues=identity.BIRTH_CUES),
    Detector("date of birth", identity.DATE_BEFORE_BIRTH, _BIRTH_DATES, cues=identity.BIRTH_CUES),
    Detector("date of birth", identity.OLD_DATE, _BIRTH_DATES, needs_digits=True),
    Detector("address", identity.ENGLISH_ADDRESS, _ADDRESSES, identity.english_address, _DIGITS),
    Detector("address", identity.OTHER_ADDRESS, _ADDRESSES, cues=identity.OTHER_ADDRESS_CUES),
    Detector("address", identity.STATED_ADDRESS, _ADDRESSES, cues=("address", "live at")),
    Detector("postcode", identity.POSTCODE, confirm=identity.postcode, cues=_DIGITS),
    Detector(NAME, identity.STATED_NAME, NAMES, identity.name, cues=identity.NAME_CUES),
    Detector(NAME, identity.INTRODUCED_NAME, NAMES, identity.name),
)

# In order: each sees only the text that the ones before it left.
DETECTORS = (*_SHAPES, *_IDENTITY, *_NUMBERS)
QUICK_DETECTORS = (*_SHAPES, *_NUMBERS)
