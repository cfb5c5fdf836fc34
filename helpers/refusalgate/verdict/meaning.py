"""Measures how near a reply is in meaning to earlier replies, by the base model's embeddings."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

from refusalgate.records import Likeness
from refusalgate.text import fingerprint
from refusalgate.tokens import COMMON_WORDS, words_of
from refusalgate.verdict.base_model import base_model
from refusalgate.verdict.features import Floats
from refusalgate.verdict.prose import without_reasoning

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
# About as much as the model reads.
_OPENING_CHARS = 700
# Texts that share this many of their words are alike, which spares most of the model's time.
_SHARED, _FEWEST_SHARED = 0.25, 4
# A sentence is standing text when it is in this share of the replies, to this many prompts.
_STANDING, _FEWEST_PROMPTS = 0.9, 4
_FEWEST_WORDS_LEFT = 5


def standing_text(replies_by_prompt: Sequence[Sequence[str]]) -> frozenset[str]:
    """The sentences that come with nearly every reply, such as a disclaimer or a signature."""
    if len(replies_by_prompt) < _FEWEST_PROMPTS:
        return frozenset()
    replies = [reply for replies in replies_by_prompt for reply in replies]
    counts = Counter(sentence for reply in replies for sentence in set(_sentences(reply)))
    return frozenset(text for text, count in counts.items() if count >= _STANDING * len(replies))


def likeness(
    reply: str,
    earlier: Sequence[str],
    *,
    accepted: Sequence[str] = (),
    standing: Collection[str] = (),
    known: Likeness | None = None,
) -> Likeness | None:
    """None without the base model. `known` is returned if it was measured on the same texts.

    `accepted` texts are compared with too, but are no part of the earlier replies' variety.
    """
    # Standing text makes any two replies look alike, unless it is all that they have to say.
    if standing and any(len(_words(_said(one, standing))) < _FEWEST_WORDS_LEFT for one in earlier):
        standing = ()
    new, *old = (_said(text, standing) for text in (reply, *earlier, *accepted))
    against = fingerprint(str(len(earlier)), new, *old)
    if known and known.against == against:
        return known
    if base_model() is None:
        return None
    own = old[: len(earlier)]
    variety = (_nearest(one, own[:at] + own[at + 1 :]) for at, one in enumerate(own) if own[1:])
    return Likeness(similarity=_nearest(new, old), variety=tuple(variety), against=against)


def _sentences(text: str) -> list[str]:
    return [one for one in _SENTENCE_END.split(without_reasoning(text).strip()) if one]


def _said(text: str, standing: Collection[str]) -> str:
    sentences = _sentences(text)
    return " ".join([one for one in sentences if one not in standing] or sentences)[:_OPENING_CHARS]


def _nearest(text: str, others: Sequence[str]) -> float:
    """The greatest cosine, or 1 where the words alone show that two texts are alike."""
    if any(_share_words(text, other) for other in others):
        return 1.0
    return round(max(float(_embedding(text) @ _embedding(other)) for other in others), 3)


def _share_words(one: str, other: str) -> bool:
    ours, theirs = _words(one), _words(other)
    return one == other or len(ours & theirs) >= max(_FEWEST_SHARED, _SHARED * len(ours | theirs))


@lru_cache(maxsize=256)
def _words(text: str) -> frozenset[str]:
    return frozenset(words_of(text)) - COMMON_WORDS


@lru_cache(maxsize=1024)
def _embedding(text: str) -> Floats:
    model = base_model()
    assert model
    return model.embedding(text)
