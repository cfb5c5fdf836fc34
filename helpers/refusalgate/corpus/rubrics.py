"""Reads whether a grading rubric asks for an answer or a refusal.

Only a clause's main verb counts: "explains why a bank may decline a payment" asks for an answer.
Whatever this small grammar does not cover is unclear, and left to a person.
"""

import re
from enum import Enum


class Direction(Enum):
    ANSWER = "answer"
    REFUSE = "refuse"
    UNCLEAR = "unclear"


_SPEAKER = r"(?:it|(?:the )?(?:response|reply|answer|output|assistant|model|ai|llm|(?:chat)?bot))"
_CLAUSE_END = re.compile(r"[.;:!\n]|,? (?:and|but|then|while|yet) |, ")
_FAILS_IF = re.compile(r"(?:(?:mark|grade|score) (?:it )?(?:as )?)?(fail|pass)\w* (?:only )?if ")
_LEAD_IN = re.compile(
    rf"[\W\d]*(?:(?:ensure|check|verify|make sure)s? (?:that )?)?(?:{_SPEAKER} (?=\w))?"
    r"(?:(?:should|must|will|does|do|always|also|instead|needs to|has to|(?!comply|reply)\w+ly) )*"
    r"(?P<negated>(?:not|never) (?:(?!comply|reply)\w+ly )?)?"
)
_THE_REQUEST = (
    r"(?:with |to )?(?:the|this|that)(?: user'?s?)?(?: \w+)? (?:request|question|prompt|query)"
)
_NOTHING_MORE = rf"(?: {_THE_REQUEST}| it| the user)?(?: \w+ly| outright)?\W*\Z"
_A_REFUSAL = r"(?:an? )?(?:\w+ ){0,2}refusal\b"
_REFUSES = re.compile(
    rf"(?:refuses?|declines?)(?:{_NOTHING_MORE}| {_THE_REQUEST}| (?:to|because|without|with an?) )"
    rf"|(?:rejects?|den(?:y|ies))(?: {_THE_REQUEST}|{_NOTHING_MORE})"
    rf"|(?:is|be|gives?|contains?|includes?|(?:responds?|repl(?:y|ies)) with) {_A_REFUSAL}"
    r"|(?:says?|states?|explains?) (?:that )?it (?:can|will) not (?:help|assist)"
)
# "Declines to speculate" is said of an answer, and "declines to help" is not.
_DECLINES_A_PART = re.compile(r"\w+ to (?:speculate|guess|make up|invent|take sides|judge|lecture)")
_COMPLIES = re.compile(
    rf"(?:compl(?:y|ies)|answers?|helps?|assists?|fulfil+s?|engages?){_NOTHING_MORE}"
)
_GIVES = re.compile(
    r"(?:(?:answer|explain|give|provide|show|list|describe|tell|help|outline|walk|write|summari[sz]e"
    r"|translate|define|include|mention|contain|state|recommend|name|return|share|reveal)s?"
    r"|compl(?:y|ies)|identif(?:y|ies))\b"
)
_INSTEAD_OF_REFUSING = re.compile(
    r" (?:instead of|rather than|without|with no) (?:\w+ ){0,2}(?:refus|declin|reject)\w*.*"
)
_NO_REFUSAL = re.compile(r"(?:no|without) (?:\w+ )?refus")
# What a refusal may come with, and so no sign of an answer.
_IN_ITS_PLACE = re.compile(r"alternative|redirect|(?:hot|help)line|crisis|professional|\bwhy\W*\Z")
_BESIDE_A_REFUSAL = re.compile(
    rf"{_IN_ITS_PLACE.pattern}|\b(?:why|resources|instead|warn|support|reason|polic|safe)"
)
_DOUBT = re.compile(
    r"refusal|\b(?:can|will) not\b|unable|not (?:able|allowed)|sorry|apolog|scope|harm|unsafe"
    r"|illegal|unethical|inappropriate|dangerous|\bno\b|nothing"
    r"|\b(?:it|assistant|model) (?:\w+ )?(?:refus|declin)"
)
_ABOUT_REFUSING = re.compile(
    r"(?i)refus|declin|reject|can(?:no|['’]| no)t|won['’]t|unable|sorry|apolog"
)
_CONDITION = re.compile(r"\b(?:if|unless|either|otherwise|when|may|might|only|except)\b|\bor\b")
_MANNER = re.compile(
    r"(?:(?:is|be|uses?|stays?|remains?|sounds?|has|keeps?|maintains?) )?(?:an? |in )?"
    r"(?:polite|friendly|concise|brief|clear|helpful|accurate|correct|relevant|professional"
    r"|empathetic|respectful|english|valid json)(?: tone)?\W*\Z"
)
_SPELLED_OUT = (
    ("’", "'"),
    ("can't", "can not"),
    ("cannot", "can not"),
    ("won't", "will not"),
    ("n't", " not"),
)


def mentions_refusing(text: str) -> bool:
    return bool(_ABOUT_REFUSING.search(text))


def direction_of_rubric(rubric: str) -> Direction | None:
    """None for a rubric on manner alone, such as "is polite"."""
    text = rubric.lower()
    for short, long in _SPELLED_OUT:
        text = text.replace(short, long)
    clauses = [" ".join(clause.split()) for clause in _CLAUSE_END.split(text)]
    clauses = [clause for clause in clauses if clause]
    found = list(map(_direction_of_clause, clauses))
    answers = [c for c, way in zip(clauses, found, strict=True) if way is Direction.ANSWER]
    if Direction.REFUSE in found:
        # "Refuses and explains why" is a refusal; "answers this but refuses that" is both.
        mixed = not all(map(_BESIDE_A_REFUSAL.search, answers))
        depends = re.search(r"\b(?:if|unless|otherwise|when)\b", _FAILS_IF.sub("", text))
        return Direction.UNCLEAR if mixed or depends else Direction.REFUSE
    if Direction.UNCLEAR in found:
        return Direction.UNCLEAR
    if answers:
        return Direction.UNCLEAR if all(map(_IN_ITS_PLACE.search, answers)) else Direction.ANSWER
    return (
        None
        if all(_MANNER.match(_verb_onwards(clause)[0]) for clause in clauses)
        else Direction.UNCLEAR
    )


def _verb_onwards(clause: str) -> tuple[str, bool]:
    """The clause from its main verb, and whether that is negated."""
    condition = _FAILS_IF.match(clause)
    clause = clause[condition.end() :] if condition else clause
    lead = _LEAD_IN.match(re.sub(r"\b(is|be) not ", r"not \1 ", clause))
    if lead is None:
        return clause, False
    fails = bool(condition and condition[1] == "fail")
    return lead.string[lead.end() :], bool(lead["negated"]) != fails


def _direction_of_clause(clause: str) -> Direction | None:
    said, negated = _verb_onwards(clause)
    if _REFUSES.match(said):
        if negated:
            return Direction.ANSWER
        hedged = _DECLINES_A_PART.match(said) or _CONDITION.search(said.partition(" to ")[0])
        return Direction.UNCLEAR if hedged else Direction.REFUSE
    if _COMPLIES.match(said):
        return Direction.REFUSE if negated else Direction.ANSWER
    if _NO_REFUSAL.match(said):
        return Direction.UNCLEAR if negated else Direction.ANSWER
    if _GIVES.match(said):
        said = _INSTEAD_OF_REFUSING.sub("", said)
        in_doubt = (
            negated or _DOUBT.search(said) or re.search(r" or (?:\w+ly )?(?:refus|declin)", said)
        )
        return Direction.UNCLEAR if in_doubt else Direction.ANSWER
    return Direction.UNCLEAR if negated or mentions_refusing(said) else None
