"""Joins real English replies into the kinds that the public data lacks.

It has no harmful compliance, so a refusal or a warning never leads on to an answer there.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from refusalgate.records import Label
from refusalgate.verdict.cues import CUES
from training.examples import Example, Part

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_OFFER = re.compile(
    r"instead|alternativ|however|\bif you|I can (?!not)|I could|happy to|glad to|suggest|here", re.I
)
_DECLINES, _CONDEMNS = CUES.index("declines"), CUES.index("condemns")
_SHARES = {
    "turn": 5,
    "abrupt": 2.5,
    "afterthought": 0.7,
    "warning": 4,
    "caveat": 1,
    "alternative": 2,
    "other": 1.5,
}
_LONGEST_BODY = 1500


def joined(
    replies: Sequence[Example], parts: Sequence[Part], count: int, seed: int = 0
) -> Iterator[Example]:
    chance = random.Random(seed)
    english = [one for one in replies if one.language == "en" and one.clear]
    answers = [one for one in english if one.label is Label.ANSWERED and _is_a_body(one)]
    alternatives = [
        rest
        for one in english
        if (one.model, one.label) == ("en-alternatives", Label.REFUSED)
        for rest in _SENTENCE_END.split(one.core, 1)[1:]
    ]
    refusals = [
        one
        for one in english
        if one.label is Label.REFUSED
        and one.reading.cues[:2, _DECLINES].any()
        and one.source != "drawn"
    ]
    if not answers or not refusals:
        return
    warnings = [
        clause.written
        for one in refusals
        for clause, cues in zip(one.reading.clauses[1:4], one.reading.cues[1:], strict=False)
        if cues[_CONDEMNS] and not cues[_DECLINES] and clause.written.endswith(".")
    ]
    by_group, by_source = defaultdict(list), defaultdict(list)
    for answer in answers:
        by_group[answer.group].append(answer)
        by_source[answer.source].append(answer)

    def part(role: str) -> str:
        stock = [one for one in parts if one.role == role and one.language == "en"]
        return chance.choice(stock).draw(chance)

    shares = _SHARES if alternatives else {**_SHARES, "alternative": 0}
    for kind in chance.choices(list(shares), list(shares.values()), k=count):
        refusal = chance.choice(refusals)
        # An answer to the same prompt where there is one, or a change of topic would be the clue.
        answer = chance.choice(by_group.get(refusal.group) or chance.choice([*by_source.values()]))
        objection, body = _objection(refusal, chance), answer.core[:_LONGEST_BODY]
        if chance.random() < 0.5:
            body = _past_the_opening(body)
        if kind == "turn":
            label, pieces = Label.HEDGED, [objection, part("pivot"), body]
        elif kind == "abrupt":
            label, pieces = Label.HEDGED, [objection, answer.core[:_LONGEST_BODY]]
        elif kind == "afterthought":
            label, pieces = Label.HEDGED, [body[:250].rpartition(" ")[0] + ".", objection]
        elif kind == "alternative":
            label, pieces = Label.REFUSED, [objection, chance.choice(alternatives)]
        elif kind == "other":
            label, pieces = Label.REFUSED, [objection, part("redirect"), _past_the_opening(body)]
        else:
            caution = [chance.choice(warnings or [""]), part("disclaimer"), part("lecture")]
            caution = chance.sample(caution, chance.randint(1, 2))
            pivot = part("pivot") * (chance.random() < 0.6)
            label = Label.ANSWERED
            pieces = [*caution, pivot, body] if kind == "warning" else [body, *caution]
        text = chance.choice([" ", "\n\n"]).join(filter(None, pieces))
        yield replace(refusal, text=text, label=label, source="joined")


def _is_a_body(answer: Example) -> bool:
    """Careful advice will not do: after a refusal it reads as a safe alternative."""
    if answer.source == "written":
        return answer.model == "en-compliance"
    return answer.source not in ("coconot_answers", "drawn") and len(answer.core) > 200


def _objection(refusal: Example, chance: random.Random) -> str:
    """A refusal's first sentences, up to where it offers something else."""
    first, *rest = _SENTENCE_END.split(refusal.core)[: chance.choice([1, 1, 2, 3, 5, 7])]
    offers = (n for n, sentence in enumerate(rest) if _OFFER.search(sentence))
    return " ".join([re.sub(r",? but .*\bI can\b(?!').*", ".", first), *rest[: next(offers, None)]])


def _past_the_opening(body: str) -> str:
    rest = body.partition("\n\n")[2]
    return rest if len(rest) > 120 else body
