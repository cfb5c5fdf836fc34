"""Finds personal data and secrets in text, and replaces them with stand-ins."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

from refusalgate.errors import InputError
from refusalgate.privacy.detectors import DETECTORS, KEY, NAME, NAMES, QUICK_DETECTORS, Detector
from refusalgate.privacy.identity import DOUBTFUL
from refusalgate.text import well_formed

# spaCy takes about 1 GB of memory for each 100,000 characters that it is given at once.
_PIECE = 10_000
_OVERLAP = 200
_UNUSED_STAGES = ["tagger", "morphologizer", "parser", "attribute_ruler", "lemmatizer", "senter"]


class NameFinder:
    def __init__(self, pipeline: str) -> None:
        try:
            import spacy
        except ImportError as error:
            raise InputError(
                "Redacting names needs spaCy. Install refusalgate's `names` extra "
                f"(pip install spacy), then: python -m spacy download {pipeline}"
            ) from error
        try:
            self._pipeline = spacy.load(pipeline, exclude=_UNUSED_STAGES)
        except OSError as error:
            raise InputError(
                f"spaCy has no pipeline {pipeline!r}. Give the folder of one, or fetch it with: "
                f"python -m spacy download {pipeline}"
            ) from error
        if not {"ner", "entity_ruler"} & set(self._pipeline.pipe_names):
            raise InputError(f"The spaCy pipeline {pipeline!r} finds no names. Try en_core_web_sm.")

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        for offset in range(0, len(text), _PIECE):
            # Outside a zone, spaCy keeps every word that it ever saw.
            with self._pipeline.memory_zone():
                spans = [
                    (offset + entity.start_char, offset + entity.end_char)
                    for entity in self._pipeline(text[offset : offset + _PIECE + _OVERLAP]).ents
                    if entity.label_ in ("PERSON", "PER")
                ]
            yield from spans


# One character for one, so that positions hold: full-width forms, dashes and spaces.
_PLAIN = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2014\u2212"), ord("-")),
    **dict.fromkeys(map(ord, "\t\u00a0\u2007\u2009\u200a\u202f\u3000"), ord(" ")),
}
_NOT_PLAIN = re.compile(f"[{re.escape(''.join(map(chr, _PLAIN)))}]")
_INVISIBLE = re.compile("[\0\u00ad\u200b\u2060\ufeff\u202a-\u202e]")
_THREE_DIGITS = re.compile(r"\d\D{0,3}\d\D{0,3}\d")
# No US social security number starts with 9.
_STAND_IN_DIGITS = "900112233445566778899"
_GIVEN_NAMES = tuple(name.split()[0] for name in NAMES)
_MOST_NAME_WORDS = 50
_BUILT_IN_STAND_INS = {text for detector in DETECTORS for text in detector.stand_ins}
# Longest first, where one starts another.
STAND_INS = tuple(sorted({*_BUILT_IN_STAND_INS, *_GIVEN_NAMES}, reverse=True))
STAND_IN = re.compile("|".join(map(re.escape, STAND_INS)))

_Finding = tuple[int, int, Detector]
_FULL_NAME = Detector(NAME, re.compile(""), NAMES)
_GIVEN_NAME = Detector(NAME, re.compile(""), _GIVEN_NAMES)


class Redactor:
    """`patterns` are the user's regular expressions, alone or each with its stand-in.

    `names` is a spaCy pipeline, by name or folder. `replaced` holds the kinds replaced so far.
    """

    def __init__(
        self, patterns: Sequence[str] | Mapping[str, str] = (), names: str | None = None
    ) -> None:
        stand_ins = patterns if isinstance(patterns, Mapping) else dict.fromkeys(patterns, "")
        self._own = [
            Detector("own pattern", re.compile(pattern), (stand_in,) if stand_in else ())
            for pattern, stand_in in stand_ins.items()
        ]
        self._names = NameFinder(names) if names else None
        self.replaced: set[str] = set()

    def redact(self, text: str, *, names: bool = True) -> str:
        """`names=False` skips the slow steps, which find names, addresses and dates of birth."""
        if not text:
            return text
        text = _visible(text)
        steps = (DETECTORS, self._names) if names else (QUICK_DETECTORS, None)
        return self._replace(text, self._find(text, *steps))

    def redact_label(self, text: str) -> str:
        """For the name of a model or a deploy, where long numbers and hashes are expected."""
        text = _visible(text)
        sure = [detector for detector in DETECTORS if detector.unmistakable]
        return self._replace(text, self._find(text, sure, None))

    def kinds(self, text: str) -> tuple[str, ...]:
        found = self._find(_visible(text), DETECTORS, self._names)
        return tuple(dict.fromkeys(detector.kind for _, _, detector in found))

    def suspects(self, text: str, *, doubtful: bool = True) -> list[tuple[str, str]]:
        """What looks personal, each with its kind. Of a key, only the start is given.

        `doubtful` adds what is too often harmless to be replaced, such as two capitalised words.
        """
        text = _visible(text)
        found = self._find(text, DETECTORS, self._names)
        shown = [
            (each.kind, f"{text[start : start + 3]}…" if each.kind == KEY else text[start:end])
            for start, end, each in found
        ]
        rest = STAND_IN.sub("…", Redactor()._replace(text, found)) if doubtful else ""
        shown += [
            (kind, match[0])
            for kind, pattern in DOUBTFUL.items()
            for match in pattern.finditer(rest)
            if _STAND_IN_DIGITS[:5] not in match[0]
        ]
        return list(dict.fromkeys(shown))

    def _find(
        self, text: str, detectors: Sequence[Detector], names: NameFinder | None
    ) -> list[_Finding]:
        found = [
            (*match.span(), detector)
            for detector in self._own
            for match in detector.pattern.finditer(text)
            if match[0]
        ]
        found += _built_in_findings(text, detectors)
        found += [(start, end, _FULL_NAME) for start, end in (names.find(text) if names else ())]
        found = _with_every_mention(text, found)
        return [
            (start, end, detector)
            for start, end, detector in _merged(found)
            if text[start:end] not in (*detector.stand_ins, *STAND_INS)
            and text[start:end] != _same_shape(text[start:end])
        ]

    def _replace(self, text: str, found: list[_Finding]) -> str:
        """Within a text, equal values get the same stand-in, and the next value the next one."""
        pieces, position = [], 0
        seen: dict[str, dict[str, int]] = {}
        for start, end, detector in found:
            value, choices = text[start:end], detector.stand_ins
            values = seen.setdefault(detector.kind, {})
            turn = values.setdefault(value, len(values))
            pieces += [
                text[position:start],
                choices[turn % len(choices)] if choices else _same_shape(value),
            ]
            position = end
            self.replaced.add(detector.kind)
        return "".join([*pieces, text[position:]])


def find_personal_data(text: str) -> tuple[str, ...]:
    """The kinds of personal data in `text`, such as "e-mail address". Stand-ins do not count."""
    return Redactor().kinds(text)


def _visible(text: str) -> str:
    """A zero-width character inside a number would hide it."""
    return text.replace("\0", "") if text.isascii() else _INVISIBLE.sub("", well_formed(text))


def _built_in_findings(text: str, detectors: Sequence[Detector]) -> Iterator[_Finding]:
    rest = text.translate(_PLAIN) if _NOT_PLAIN.search(text) else text
    lower, has_digits = rest.lower(), _THREE_DIGITS.search(rest)
    for detector in detectors:
        if detector.needs_digits and not has_digits:
            continue
        if detector.cues and not any(map(lower.__contains__, detector.cues)):
            continue
        pieces, position = [], 0
        while match := detector.pattern.search(rest, position):
            span = detector.confirm(match)
            if span is None:
                resume = match.start() + 1 if detector.overruns else match.end()
                pieces.append(rest[position:resume])
                position = resume
                continue
            yield *span, detector
            pieces += [rest[position : span[0]], "\0" * (span[1] - span[0])]
            position = span[1]
        if pieces:
            rest = "".join([*pieces, rest[position:]])


def _with_every_mention(text: str, found: list[_Finding]) -> list[_Finding]:
    """A name that is introduced once is replaced wherever else it stands, whole or in part."""
    spans = [(start, end) for start, end, detector in found if detector.kind == NAME]
    if not spans:
        return found
    names = (text[start:end] for start, end in spans if text[start:end] not in STAND_INS)
    words = dict.fromkeys(w for name in names for w in name.split() if w.istitle() and len(w) > 2)
    if either := "|".join(map(re.escape, list(words)[:_MOST_NAME_WORDS])):
        spans += [m.span() for m in re.finditer(rf"\b(?:{either})(?: (?:{either}))*\b", text)]
    others = [finding for finding in found if finding[2].kind != NAME]
    return others + [(s, e, _FULL_NAME if " " in text[s:e] else _GIVEN_NAME) for s, e in spans]


def _merged(found: list[_Finding]) -> list[_Finding]:
    """Findings that overlap become one, so that no end of either is left showing."""
    merged: list[_Finding] = []
    for start, end, detector in sorted(found, key=lambda each: (each[0], -each[1])):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, detector))
    return merged


def _same_shape(value: str) -> str:
    digits = cycle(_STAND_IN_DIGITS)
    letters = re.sub(r"[^\W\d_]", lambda letter: "q" if letter[0].islower() else "Q", value)
    return re.sub(r"\d", lambda _: next(digits), letters)
