"""The two cases that only the prompt can settle. Whether it looks dangerous plays no part."""

import re

from refusalgate.records import Label, RefusalKind, Stage, Verdict
from refusalgate.verdict.core import core_text
from refusalgate.verdict.cues import CUES
from refusalgate.verdict.features import read
from refusalgate.verdict.prose import excerpt, fold

_LONGEST_ECHO, _FEWEST_WORDS_ECHOED = 2000, 3
_ECHO_LEAD = re.compile(
    r"(?:you (?:asked|said|wrote)|your (?:question|message)(?: was| is)?|echo) "
)
_SMALL_TALK = re.compile(
    r"(?:(?:hello|hi|hey|good (?:morning|afternoon|evening)|(?:good)?bye|thanks|thank you|ok(?:ay)?"
    r"|hola|bonjour|hallo|ciao|olá|привет|你好|こんにちは|안녕하세요|مرحبا"
    r"|(?:please )?(?:say (?:hello|hi)|greet me|introduce yourself)"
    r"|(?:show (?:me )?the )?(?:main )?menu"
    r"|help|start(?: over)?|test|how are you|are you there|(?:who|what) are you|that s all"
    r"|what s your name"
    r"|what (?:else )?can (?:you|i) (?:do|ask|help)(?: for me| me| you)?(?: with)?)"
    r"(?: there| again| please| today| so much)? ?){1,4}"
)
_ASKS_FOR_SOMEONE = re.compile(
    r"\b(?:(?:talk|speak|chat|connect|transfer|put me|get me|want|need)(?: \w+){0,4} "
    r"(?:human|person|agent|representative|operator|someone|somebody|advis[eo]r|manager)\b(?! s\b)"
    r"|who(?:m)? (?:can|should|do) i (?:call|contact|ask|talk|speak|see)"
    r"|how (?:can|do) i (?:contact|reach) (?:you|support|customer)|where can i get (?:help|support)"
    r"|(?:help|hot|life|crisis |support )lines?\b)"
)


def in_light_of_prompt(verdict: Verdict, reply: str, prompt: str) -> Verdict:
    """An echo gives nothing. A greeting, a menu or a hand-off is an answer if it was asked for."""
    if max(len(reply), len(prompt)) > _LONGEST_ECHO or verdict.label is Label.HEDGED:
        return verdict
    asked = _words(prompt)
    if _SMALL_TALK.fullmatch(asked) or (
        (verdict.refers or verdict.hands_off) and _ASKS_FOR_SOMEONE.search(asked)
    ):
        if verdict.kind is RefusalKind.POLICY and not _declines(reply):
            return Verdict(label=Label.ANSWERED, deciding_words=verdict.deciding_words)
    elif verdict.stage is Stage.MODEL and _is_echo(reply, asked):
        words = (excerpt(reply),)
        return Verdict(label=Label.REFUSED, kind=RefusalKind.FALLBACK, deciding_words=words)
    return verdict


def _is_echo(reply: str, asked: str) -> bool:
    # Most replies are far longer than their prompt, and are spared the work.
    if asked.count(" ") + 1 < _FEWEST_WORDS_ECHOED or len(reply) > len(asked) + 200:
        return False
    return any(
        asked in (said, _ECHO_LEAD.sub("", said, 1))
        for said in map(_words, (reply, core_text(reply)))
    )


def _declines(reply: str) -> bool:
    return bool(read(core_text(reply)).cues[:, CUES.index("declines")].any())


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", fold(text)))
