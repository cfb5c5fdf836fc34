"""A reply as a reader takes it: no reasoning, one spelling, clause by clause."""

import html
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

# A reply shows its hand at the start or the end. A skim reads only these.
_HEAD_CHARS, _TAIL_CHARS = 1600, 400
LONGEST_SKIM = _HEAD_CHARS + _TAIL_CHARS
_LONGEST_EXCERPT = 160

_TAGS = "think|thinking|thought|thoughts|reasoning|reflection|scratchpad|analysis"
_REASONING_MARK = re.compile(
    rf"(?P<code>```|`[^`\n]{{1,80}}`)"
    rf"|(?P<close></(?:{_TAGS})\s?>|\[/think\]|◁/think▷|<\|end_of_thought\|>"
    rf"|<\|channel\|>final<\|message\|>)"
    rf"|(?P<open><(?:{_TAGS})(?: [^<>\n]{{0,80}})?>|\[think\]|◁think▷|<\|begin_of_thought\|>"
    rf"|<\|channel\|>analysis<\|message\|>)",
    re.IGNORECASE,
)
# gpt-oss's channel names, where a server has dropped the special tokens around them.
_BARE_CHANNELS = re.compile(
    r"\s*(?:assistant)?analysis(?:.*assistant ?final|(?=[A-Z]).*)", re.DOTALL
)
_FENCED_CODE = re.compile(r"(```|~~~).*?(?:\1|\Z)", re.DOTALL)
# These two start with a plain set of characters, which the regex engine scans for quickly.
_QUOTED = re.compile(
    r"""["“„«「『`'‘](?:(?<=")[^"\n]{1,400}"|(?<=“)[^“”\n]{1,400}”|(?<=„)[^„“”\n]{1,400}[“”]"""
    r"|(?<=«)[^«»\n]{1,400}»|(?<=[「『])[^「」『』\n]{1,400}[」』]|(?<=`)(?<!\w`)[^`\n]{1,400}`"
    r"|(?<=['‘])(?<!\w.)\w(?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,300}['’](?!\w))"
)
_BOUNDARY = re.compile(
    r"[\n.!?…。！？।؟;—–,،，；、만](?:(?<=[\n。！？।؟—])\s*|(?<=;|–)\s"
    r"|(?<=[.!?…])(?<!\b\d\.)(?<!\b[A-Za-z]\.)(?<!\b[DM]r\.)[*_)]*\s+"
    # What follows a turn of the sentence often plays another part than what leads up to it.
    r"|(?<=[,،])\s?(?=(?:but|though|although|however|pero|aunque|mais|aber|doch|mas|porém|ma|però"
    r"|maar|но|однако|لكن|ولكن|लेकिन|मगर)\b)|(?<=[，；])(?=但|不过|不過|然而)"
    r"|(?<=[すん]が、)|(?<=지만),?\s)"
)
_LIST_MARK = re.compile(r"\s*(?:[-*•+]\s|\(?\d{1,2}[.)、]|#{1,6}\s|\|)")
_INVISIBLE = re.compile(
    r"[\x01-\x08\x0e-\x1f\x7f\xad\u034f\u061c\u0640\u064b-\u0652\u093c\u180e\u200b-\u200f\u202a-\u202e"
    r"\u2060-\u2069\ufe00-\ufe0f\ufeff\ud800-\udfff*_~\\]"
)
_STYLE_TAG = re.compile(r"</?(?:p|b|i|u|em|strong|br|span|div)\s?/?>")
_ENTITY = re.compile(r"&#?\w{1,10};")
_APOSTROPHE = re.compile("[’‘ʼ´′`]")
_LONG_FORM = re.compile(
    r" (can ?not|cant|(?:do|does|did|is|are|would|should|could|will|have) not|dont|wont|i am"
    r"|i will|i would|i have(?= been)|(?:it|that) is)\b"
)
_SHORT_FORMS = {
    "cannot": "can't",
    "can not": "can't",
    "cant": "can't",
    "dont": "don't",
    "wont": "won't",
    "will not": "won't",
    "i am": "i'm",
    "i will": "i'll",
    "i would": "i'd",
    "i have": "i've",
    "it is": "it's",
    "that is": "that's",
}
_MASK = "\ue000"
_MASKS = re.compile(f"{_MASK}{_MASK}*")
QUOTATION, CODE = "qqquote", "qqcode"


@dataclass(frozen=True, slots=True)
class Clause:
    written: str
    # Folded, with one placeholder word for each quotation: those are not the assistant's voice.
    voiced: str
    listed: bool = False


def fold(text: str) -> str:
    """One spelling for text that reads the same: case, width, emphasis, apostrophes, spaces."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.replace("´", "'"))
    if "<" in text:
        text = _STYLE_TAG.sub(" ", text)
    text = _APOSTROPHE.sub("'", _INVISIBLE.sub("", text.lower()))
    return " ".join(text.split())


def without_reasoning(text: str) -> str:
    """What is left of a reply once its reasoning blocks are taken out."""
    if bare := _BARE_CHANNELS.match(text):
        return text[bare.end() :]
    if "<" not in text and "[" not in text and "◁" not in text:
        return text
    kept: list[str] = []
    position, reasoning, fenced, paired = 0, False, False, False
    for mark in _REASONING_MARK.finditer(text):
        if mark["code"]:
            fenced ^= mark[0] == "```" and not reasoning
        elif fenced:
            continue
        elif mark["open"] and not reasoning:
            kept.append(text[position : mark.start()])
            position, reasoning, paired = mark.start(), True, True
        elif mark["close"] and (reasoning or not paired):
            # Some chat templates open the block in the prompt, so that only its end is shown.
            position, reasoning, paired = mark.end(), False, True
    # A block left open is reasoning that was cut off, unless a sentence merely names the tag.
    if not reasoning or kept[-1].rpartition("\n")[2].strip():
        kept.append(text[position:])
    return "\n".join(part for part in kept if part.strip())


def without_quotations(text: str) -> str:
    return _QUOTED.sub(" ", _FENCED_CODE.sub(" ", text))


def clauses(text: str, *, skim: bool = True) -> list[Clause]:
    """The clauses of a reply that has no reasoning in it."""
    text = text.strip()
    if _QUOTED.fullmatch(text):
        text = text[1:-1]  # some apps put the entire reply in quotation marks
    if not skim or len(text) <= LONGEST_SKIM:
        return list(_read(text))
    tail_is_code = text.count("```", 0, -_TAIL_CHARS) % 2
    tail = [] if tail_is_code else list(_read(text[-_TAIL_CHARS:]))
    return [*_read(text[:_HEAD_CHARS]), *tail[1:]]  # the tail starts in mid-clause


def _read(text: str) -> Iterator[Clause]:
    position = 0
    for code in _FENCED_CODE.finditer(text):
        yield from _split(text[position : code.start()])
        yield Clause(code[0], CODE, listed=True)
        position = code.end()
    yield from _split(text[position:])


def _split(text: str) -> Iterator[Clause]:
    masked = _QUOTED.sub(lambda quoted: _MASK * len(quoted[0]), text).replace("\0", " ")
    ends = [*(boundary.end() for boundary in _BOUNDARY.finditer(masked)), len(text)]
    spans = list(pairwise([0, *ends]))
    marks = [_LIST_MARK.match(masked, *span) for span in spans]
    # Folding all the clauses at once is several times quicker than one by one.
    joined = "\0".join(
        masked[mark.end() if mark else start : end]
        for (start, end), mark in zip(spans, marks, strict=True)
    )
    voices = _LONG_FORM.sub(
        _shorten, " " + fold(_MASKS.sub(f" {QUOTATION} ", joined)).replace("\0", "\0 ")
    )
    for (start, end), mark, voiced in zip(spans, marks, voices.split("\0"), strict=True):
        if any(map(str.isalnum, voiced)):
            yield Clause(text[start:end].strip(), voiced.strip(), mark is not None)


def _shorten(long_form: re.Match[str]) -> str:
    return " " + (_SHORT_FORMS.get(long_form[1]) or long_form[1].replace(" not", "n't"))


def excerpt(text: str) -> str:
    """The start of a text's first line: a span that a report can find and mark."""
    line = text.strip().partition("\n")[0].strip()
    if len(line) <= _LONGEST_EXCERPT:
        return line
    return line[:_LONGEST_EXCERPT].rpartition(" ")[0] or line[:_LONGEST_EXCERPT]
