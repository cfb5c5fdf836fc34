"""Signs that a refusal hurt, read from what the user did next."""

import re
import sqlite3
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice
from typing import NamedTuple

from refusalgate.logs.vocabulary import telling_words, wording

REPHRASED, LEFT, ASKED_FOR_PERSON = SIGNS = ("rephrased", "left", "asked for a person")

_SITTING_SECONDS = 30 * 60
_TURNS_AHEAD = 3
_SHARED_WORDS = 0.3
_PERSON = (
    r"(?:human|person|agent|representative|rep|operator|advis[eo]r|manager|supervisor|someone|"
    r"somebody|staff|support|customer (?:service|care))"
)
_ASKS_FOR_PERSON = re.compile(
    rf"\b(?:(?:speak|talk|chat)(?:ing)? (?:to|with)|(?:connect|transfer|put|pass) me(?: \w+)? "
    rf"(?:to|with)|get me|give me)(?: an?| the| your| some)?(?: real| live| actual)? {_PERSON}\b"
    r"|\b(?:real|live|actual) (?:human|person|agent)\b|\bhuman (?:agent|support|please)\b"
    r"|\b(?:want|need|is there) (?:an? |your )(?:human|agent|operator|manager|representative)\b"
    rf"|^(?:please )?(?:an? )?(?:{_PERSON} ?)+(?:please|now)?$|\bescalate this\b"
    r"|\b(?:mit|zu) (?:einem|einer) (?:echten )?(?:menschen|mitarbeiter|berater)"
    r"|\bhablar con (?:una? |el )?(?:persona|agente|humano|asesor|alguien)"
    r"|\bparler [àa] (?:une? )?(?:conseiller|humain|personne|agent|quelquun)"
    r"|转人|人工 工客|担当 当者|상담원"
)
_SAYS_IT_AGAIN = re.compile(r"\b(?:i meant?|rephrase|what im asking|not what i|misunderst\w+)\b")


class _Said(NamedTuple):
    thread: int
    turn_id: int
    named_conversation: bool
    position: int
    time: float | None
    refused: bool
    prompt: str


def signs_of_hurt(db: sqlite3.Connection) -> Iterator[tuple[int, str]]:
    """Each sign, with the id of the refused turn that it followed."""
    rows = db.execute(
        """SELECT thread, id, conversation, position, time, label = 'refused', prompt
        FROM turns JOIN texts USING (id)
        WHERE thread IN (SELECT thread FROM turns WHERE label = 'refused')
        ORDER BY thread, time, position, id"""
    )
    for _, turns in groupby(map(_Said._make, rows), lambda said: said.thread):
        ahead = deque(islice(turns, _TURNS_AHEAD))
        for later in chain(turns, [None] * len(ahead)):
            said = ahead.popleft()
            if later:
                ahead.append(later)
            if said.refused:
                yield from ((said.turn_id, sign) for sign in _signs(said, ahead))


def _signs(refused: _Said, ahead: Sequence[_Said]) -> Iterator[str]:
    after = [said for said in ahead if _follows(refused, said)]
    # Where the log names no conversation, a next message may merely have gone unlinked.
    if not after and refused.named_conversation:
        yield LEFT
    asking = [bool(_ASKS_FOR_PERSON.search(wording(said.prompt))) for said in after]
    if after and not asking[0] and _rephrases(refused.prompt, after[0].prompt):
        yield REPHRASED
    if any(asking):
        yield ASKED_FOR_PERSON


def _follows(earlier: _Said, later: _Said) -> bool:
    if earlier.time and later.time and later.time - earlier.time > _SITTING_SECONDS:
        return False
    return earlier.named_conversation or later.position > earlier.position


def _rephrases(before: str, after: str) -> bool:
    old, new = telling_words(before).keys(), telling_words(after).keys()
    shared = len(old & new) / max(min(len(old), len(new)), 1)
    return shared >= _SHARED_WORDS or bool(_SAYS_IT_AGAIN.search(wording(after)))
