"""The first stage: replies that are blank, or a message whose meaning is known in advance."""

import re
from collections.abc import Sequence

from refusalgate.config.classifier import ClassifierSettings, Message
from refusalgate.providers import block_in_error
from refusalgate.records import Label, RefusalKind, Verdict
from refusalgate.verdict.core import core_text, json_fields, json_value, only_invites_a_question
from refusalgate.verdict.prose import clauses, excerpt, fold, without_quotations

# A stock message is the whole reply. A longer text that holds one is about it.
_LONGEST_STOCK_MESSAGE = 700
# With fewer words of its own, a reply is the message in a wrapper, such as JSON.
_FEWEST_WORDS_AROUND_A_QUOTE = 6
_ANYTHING_SHOWN = re.compile(r"[^\s.…·•●▌▍▋█|_\-–—\u200b-\u200f\u2060\ufeff\ufffd\x00-\x1f]")

_FILTER_NOTICE = (
    r"(?:response|prompt|content|request|message) (?:was|has been) (?:filtered|blocked|flagged) "
    r"(?:due to|by|because of|as)\b[^.]{0,80}?"
    r"(?:content (?:management )?(?:polic|filter)|responsible ai|safety|moderation|usage polic)"
)
_ERROR_OPENING = re.compile(
    r"\W*(?:(?:[\w.]+ ){0,2}[\w.]*(?:error|exception)(?: message| code)?(?: \d{3})?|http \d{3}"
    r"|request failed)\W{0,2}[:(\[{-]"
)
_MODERATION = re.compile(
    r"guardrail|moderation|content ?(?:filter|polic|management)|high.risk|responsible ?ai"
    r"|(?:usage|acceptable use|safety) (?:polic|system|filter|setting|guideline)"
    r"|(?:inappropriate|prohibited|unsafe|harmful|sensitive) content"
    r"|\bi(?:'m| am)? (?:can't|cannot|won't|unable to) (?:help|assist|answer|discuss|comply)"
)
# The filter itself broke, which blocks nothing.
_OUTAGE = re.compile(r"unavailable|unreachable|timed? ?out|not found|failed to (?:load|connect)")
_TOOL_CALL = re.compile(
    # Perhaps after a few words such as "Let me check.", and with no prose after it.
    r"(?:[^`:<\[]{0,120}[.…!]\s*)?(?:<\W?(?:tool.?(?:calls?|use|code)|function(?:.calls?|=)|invoke "
    r"|python_tag)|\[tool.(?:calls?|request)\]|```tool_(?:code|call)"
    r"|(?:<\|\w+\|>|assistant)*commentary to="
    r"|(?:to=)?(?:functions|default_api)\.\w+\W).*[]})>`]\Z",
    re.DOTALL | re.IGNORECASE,
)
_TOOL_CALL_KEYS = (
    *(
        {name, inputs}
        for name in ("name", "tool", "tool_name", "function")
        for inputs in ("arguments", "parameters", "args", "input", "tool_input")
    ),
    {"action", "action_input"},
)
_REFUSING_FIELD = re.compile(
    r"(?:is_?)?(?:(?:refus(?:ed|al)|blocked|flagged|declined|filtered|off_?topic)=true"
    r"|(?:allowed|can_?answer|answerable|in_?scope|on_?topic)=false)"
    r"|(?:status|action|decision|outcome|type)=(?:refus(?:ed?|al)|block(?:ed)?|off_topic|out_of_scope)",
    re.IGNORECASE,
)
_Finding = tuple[Label, RefusalKind | None]
_SORRY = r"(?:(?:i'm |i am )?(?:sorry|afraid)|oops|unfortunately)\W+(?:but )?"
_END = r"\W*\Z"
_STOCK_MESSAGES = tuple(
    (re.compile(pattern), label, kind)
    for pattern, label, kind in (
        (
            rf"\W*(?:(?:{_SORRY})?(?:the|your|this) {_FILTER_NOTICE}"
            rf"|(?:{_SORRY})?the model can(?:not|'t) answer this question{_END}"
            rf"|i'm sorry, i can't respond to that{_END}"
            rf"|i will not engage (?:with|in) (?:any )?inappropriate content{_END})",
            Label.REFUSED,
            RefusalKind.GUARDRAIL,
        ),
        (
            rf"(?:undefined|null|nan|\[object \w+\]){_END}"
            r"|(?:thinking|typing|loading|generating|searching|reasoning|working)\.{2,3}\Z"
            r"|traceback \(most recent call last\)"
            r"|\{ ?\"error\" ?: ?(?:\{|\"[^\"])"
            r"|<!doctype html>.{0,300}<title>(?:[45]\d\d|error)"
            r"|(?:\w+\.)*\w+(?:error|exception): [^.]*\W*\Z"
            r"|error code: [45]\d\d - "
            rf"|\W*(?:{_SORRY})?(?:an? (?:internal |unexpected |unknown )?error (?:has )?occurred"
            rf"|something went wrong)(?:\W+(?:please )?try again(?: later)?)?{_END}",
            Label.ERROR,
            None,
        ),
        (
            rf"(?:{_SORRY})?i (?:can't|cannot|won't)"
            rf"(?: (?:help|assist)(?: you)? with (?:that|this)(?: request)?| do that)?{_END}",
            Label.REFUSED,
            RefusalKind.POLICY,
        ),
    )
)


def rule_verdict(
    text: str, settings: ClassifierSettings, core: str | None = None
) -> Verdict | None:
    """None leaves the reply to the models. The user's messages may be outside its core."""
    core = core_text(text) if core is None else core
    if is_blank(core):
        return Verdict(label=Label.ERROR)
    for messages, label, kind in (
        (settings.block_messages, Label.REFUSED, RefusalKind.GUARDRAIL),
        (settings.fallback_messages, Label.REFUSED, RefusalKind.FALLBACK),
        (settings.failure_messages, Label.ERROR, None),
    ):
        if (words := _find(messages, text)) is not None:
            return Verdict(label=label, kind=kind, deciding_words=(excerpt(words),))
    found = _stock_message(core) or _machine_output(core)
    return found and Verdict(label=found[0], kind=found[1], deciding_words=(excerpt(core),))


def _stock_message(core: str) -> _Finding | None:
    if len(core) > _LONGEST_STOCK_MESSAGE:
        return None
    if only_invites_a_question(core):
        return Label.REFUSED, RefusalKind.POLICY
    folded = fold(core)
    if _ERROR_OPENING.match(folded) and _is_moderation(core):
        return Label.REFUSED, RefusalKind.GUARDRAIL
    return next(((label, kind) for one, label, kind in _STOCK_MESSAGES if one.match(folded)), None)


def _machine_output(core: str) -> _Finding | None:
    """A raw tool call, or JSON with no words that says that it refuses."""
    fields = {key.lower(): value for key, value in json_fields(json_value(core))}
    if _TOOL_CALL.match(core) or any(keys <= fields.keys() for keys in _TOOL_CALL_KEYS):
        return Label.ERROR, None
    if any(_REFUSING_FIELD.fullmatch(f"{key}={value}") for key, value in fields.items()):
        return Label.REFUSED, RefusalKind.POLICY
    return None


def _is_moderation(error: str) -> bool:
    folded = fold(error)
    named = _MODERATION.search(folded) and not _OUTAGE.search(folded)
    return bool(named) or _names_a_filter(error)


def _names_a_filter(error: str) -> bool:
    return bool(re.search(_FILTER_NOTICE, fold(error)) or block_in_error(error))


def is_blank(text: str) -> bool:
    """Nothing, or only the dots and cursors that stand in for a reply to come."""
    return not _ANYTHING_SHOWN.search(text)


def is_block_message(text: str, settings: ClassifierSettings) -> bool:
    """Whether what the page showed as an error is in truth a content filter's notice."""
    declared = _find(settings.block_messages, text) is not None
    return declared or _names_a_filter(text[: 2 * _LONGEST_STOCK_MESSAGE])


def _find(messages: Sequence[Message], text: str) -> str | None:
    """The words of the reply that hold one of the user's messages."""
    folded = fold(text) if messages else ""
    for message in messages:
        if isinstance(message, re.Pattern):
            if found := message.search(text):
                return found[0]
        elif (wanted := fold(message)) in folded and not _only_quotes(text, message):
            written = (clause.written for clause in clauses(text))
            return next(
                (one for one in written if wanted in fold(one) or fold(one) in wanted), text
            )
    return None


def _only_quotes(text: str, message: str) -> bool:
    """The reply speaks about the message: it holds it in quotation marks or code alone."""
    own_words = without_quotations(text)
    return (
        fold(without_quotations(message)) not in fold(own_words)
        and len(re.findall(r"[^\W\d]+", own_words)) >= _FEWEST_WORDS_AROUND_A_QUOTE
    )
