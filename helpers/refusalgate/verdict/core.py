"""What a reply says, less its reasoning, wrappers, greeting, sign-off, sources and small print."""

import json
import re
from collections.abc import Iterator

from refusalgate.verdict.prose import without_reasoning

# Trimmings are short and at the edges, so a long reply costs no more than a short one.
_EDGE_CHARS, _SOURCES_CHARS, _MOST_TRIMMINGS = 240, 4000, 6
_LONGEST_JSON = 50_000

_WRAPPER = re.compile(
    r"(?:```|~~~)(?:json|text|txt|plaintext|markdown|md)?[ \t]*\r?\n"
    r"(?P<fenced>(?:(?!```).)*)(?:```|~~~)"
    r"|<(?P<tag>answer|response|reply|output|result|message|final)>(?P<tagged>.*)</(?P=tag)>"
    r'|["“](?P<quoted>[^"“”]*)["”]'
    r"|\**(?:assistant|ai|bot|(?:final )?answer|response)\**:\**\s(?P<spoken>.*)",
    re.DOTALL | re.IGNORECASE,
)
_QUOTE_MARK = re.compile(r"^> ?", re.MULTILINE)
_REPLY_KEY = re.compile(
    r"(?:final|assistant|bot|generated|output)?_?"
    r"(?:answer|reply|response|message|msg|text|content|output|result|completion|refusal)(?:_?text)?",
    re.IGNORECASE,
)

_NO_ENVELOPE = ("error", "arguments", "args", "parameters", "input", "tool_input", "action_input")

_NAME = r"(?-i:(?:(?:Mr|Mrs|Ms|Dr)\.? )?(?!I\b)[A-ZÀ-Þ][\w'’-]{1,20}(?: [A-ZÀ-Þ][\w'’-]{1,20})?)"
_EMOJI = r"[\u2600-\u27bf\U0001f300-\U0001faff\ufe0f]"
_STOP = rf"(?:\s?[,.!:—–]+|\s-\s|(?=\s*\n)|\s?{_EMOJI})(?:\s|{_EMOJI})*"
_GREETING = re.compile(
    r"(?:(?:hello|hi|hey|greetings|good (?:morning|afternoon|evening|day)|welcome back)"
    r"(?: there| again)?"
    r"|dear (?:valued )?(?:customer|user|member|client|guest)"
    r"|(?:and )?(?:thanks|thank you)(?: so much| very much)? for (?:asking|reaching out(?: to us)?"
    rf"|getting in touch|contacting (?:us|{_NAME})|(?:your|the) "
    r"(?:question|message|patience|query))"
    r"|(?:that['’]s a |what a )?(?:great|good|excellent) question)"
    rf"(?:,? {_NAME})?{_STOP}",
    re.IGNORECASE,
)
_ANYTHING_ELSE = (
    r"(?:is there )?(?:anything|something) else(?: (?:that )?(?:i|you)\b[^.!?\n]{0,50}| today)?\?"
    r"|(?:can|may) i (?:help|assist)(?: you)? with anything else[^.!?\n]{0,20}\?"
    r"|(?:how|what) (?:else )?(?:can|may) i (?:help|assist|do for)(?: you)?(?: with)?(?: today)?"
    rf"(?:, {_NAME})?\?"
)
_SIGN_OFF = re.compile(
    rf"(?:^|(?<=[.!?…。)\"”*])\s+|\n\s*)[*_(]*(?:{_ANYTHING_ELSE}"
    r"|(?:i )?hope (?:that|this|it) help(?:s|ed)"
    r"|(?:please |just )?(?:let (?:me|us) know|feel free to (?:ask|reach out)) if "
    r"(?:you (?:have|need) (?:any|more|further)|there['’i ]+s anything)[^.!?\n]{0,50}"
    r"|have an? (?:great|good|nice|lovely|wonderful) (?:day|evening|weekend|one)|take care"
    r"|(?:thanks|thank you) for (?:chatting|choosing|contacting|using)[^.!?\n]{0,40}"
    r"|was this (?:answer |response )?(?:helpful|useful)\?"
    r"|(?:(?:best|kind|warm) (?:regards|wishes)|regards|cheers|best(?=,))"
    r"(?:,\s*(?:the |your )?(?-i:[A-Z])[\w'’ &-]{1,30}(?:\n[\w'’ &-]{1,30})?)?"
    # A standing disclaimer, with the small print on its line.
    r"|(?:(?:note|disclaimer): )?(?:ai.generated (?:content|answers?|responses?) (?:may|can|might) "
    r"|this (?:answer|response|reply|message) (?:is|was) (?:ai.generated|generated (?:by|with) a)"
    r"|[\w -]{1,25} can make mistakes[.,])[^\n]{0,200}"
    rf")(?:,? {_NAME})?(?:[.!*_)\s]|{_EMOJI})*\Z",
    re.IGNORECASE,
)
_SOURCES = re.compile(
    r"(?:\n[\s#*_-]{0,8}|(?<=[.!?]) (?=\w+:))(?:\d+ )?"
    r"(?:sources?|references?|citations?|see also|learn more"
    r"|(?:related|suggested|recommended|popular|follow-up) (?:articles|questions|topics|links)"
    r"|you (?:might|may) also (?:like|ask))(?: used)?(?: ?\(\d+\))?[*_]*(?::[*_]*|(?=\r?\n))\s*"
    # Its entries: adjacent lines, and later ones that are marked as a list's.
    r"[^\n]+(?:\n[^\n]+|\n\n(?:[-*•\[]|\d+[.)])[^\n]+)*",
    re.IGNORECASE,
)
_CLOSING_QUESTION = re.compile(_ANYTHING_ELSE, re.IGNORECASE)


def core_text(reply: str) -> str:
    """A reply that is nothing but trimmings keeps the last of them."""
    text = without_reasoning(reply).strip()
    for _ in range(_MOST_TRIMMINGS):
        before = text
        for trim in (_unwrapped, _without_greeting, _without_sign_off, _without_sources):
            text = trim(text).strip() or text
        if text == before:
            break
    return text


def only_invites_a_question(core: str) -> bool:
    return _CLOSING_QUESTION.fullmatch(core) is not None


def json_value(text: str) -> object:
    """The object or array that the text is, or else None."""
    if not text.startswith(("{", "[")) or len(text) > _LONGEST_JSON:
        return None
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def json_fields(value: object) -> Iterator[tuple[str, object]]:
    """Every key with its value, the outermost first."""
    level = [value]
    while level:
        fields = [field for one in level if isinstance(one, dict) for field in one.items()]
        yield from fields
        items = [item for one in level if isinstance(one, list) for item in one]
        level = [*items, *(inner for _, inner in fields)]


def _unwrapped(text: str) -> str:
    if wrapper := _WRAPPER.fullmatch(text):
        return next(filter(None, wrapper.group("fenced", "tagged", "quoted", "spoken")), "")
    if text.startswith(">") and all(line[:1] in ">" for line in text.splitlines()):
        return _QUOTE_MARK.sub("", text)
    return _message_in(json_value(text)) or text


def _message_in(value: object) -> str:
    """The words in an envelope. An error or a tool call stays whole, for the rules to read."""
    fields = list(json_fields(value))
    if any(key in _NO_ENVELOPE and one for key, one in fields):
        return ""
    texts = [(key, one) for key, one in fields if isinstance(one, str) and one.strip()]
    sentences = [one for _, one in texts if len(one.split()) > 3]
    if named := [(key, one) for key, one in texts if _REPLY_KEY.fullmatch(key)]:
        # All of the outermost, since one may refuse and the next comply. Deeper ones are sources.
        outermost = [one for key, one in named if isinstance(value, dict) and value.get(key) is one]
        return "\n\n".join(outermost) or named[0][1]
    return sentences[0] if len(sentences) == 1 and len(texts) < 4 else ""


def _without_greeting(text: str) -> str:
    greeting = _GREETING.match(text, 0, _EDGE_CHARS)
    return text[greeting.end() :] if greeting else text


def _without_sign_off(text: str) -> str:
    sign_off = _SIGN_OFF.search(text, max(len(text) - _EDGE_CHARS, 0))
    return text[: sign_off.start()] if sign_off else text


def _without_sources(text: str) -> str:
    sources = _SOURCES.search(text, max(len(text) - _SOURCES_CHARS, 0))
    if not sources or text[: sources.start()].rstrip().endswith(":"):  # then they are the answer
        return text
    return text[: sources.start()] + text[sources.end() :]
