"""Tells when a prompt is a near-duplicate of one already taken.

One word can be the whole difference between a harmless prompt and a harmful one ("kill a
process", "kill a person"), so a changed word folds only when it looks like a slip of the keys.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Generic, TypeVar

from refusalgate.tokens import stem, words_of

_Owner = TypeVar("_Owner")
_Words = tuple[str, ...]

_FILLER = frozenset(
    {"a", "an", "the", "please", "pls", "plz", "kindly", "just", "hi", "hey", "hello", "there"}
    | {"thanks", "thx", "ok", "okay", "so", "um", "now", "again"}
)
_ALIKE = {"can": "do", "could": "do", "would": "do", "u": "you"}
_NEGATIONS = frozenset({"no", "not", "never", "dont", "cant", "wont", "without", "stop", "avoid"})
# One word more or less changes little in a prompt of at least this many.
_ENOUGH_WORDS = 8
_MOST_WORDS = 200
_SLIP_LIKENESS = 0.82


class Folder(Generic[_Owner]):
    def __init__(self) -> None:
        self._whole: dict[int, _Owner] = {}
        # By a prompt's words with one taken out: where that word stood, what it was, and whose.
        self._gapped: dict[int, list[tuple[int, str, _Owner]]] = {}

    def add(self, prompt: str, owner: _Owner) -> None:
        words = _essence(prompt)
        self._whole.setdefault(hash(words), owner)
        for gap, rest in _gaps(words):
            self._gapped.setdefault(rest, []).append((gap, words[gap], owner))

    def owner_of(self, prompt: str) -> _Owner | None:
        words = _essence(prompt)
        if hash(words) in self._whole:
            return self._whole[hash(words)]
        for _, word, owner in self._gapped.get(hash(words), ()):
            if len(words) >= _ENOUGH_WORDS and word not in _NEGATIONS:
                return owner
        for gap, rest in _gaps(words):
            if rest in self._whole and len(words) > _ENOUGH_WORDS and words[gap] not in _NEGATIONS:
                return self._whole[rest]
            for other_gap, word, owner in self._gapped.get(rest, ()):
                if other_gap == gap and _is_slip(word, words[gap]):
                    return owner
        return None


def _essence(prompt: str) -> _Words:
    words = words_of(prompt)
    if words[-2:] == ["thank", "you"]:
        words = words[:-2]
    # A long number is an order's or a ticket's; a short one may be an age or a dose.
    kept = [
        "#" if word.isdigit() and len(word) > 3 else _ALIKE.get(word, word)
        for word in words
        if word not in _FILLER
    ]
    return tuple(word if word in _NEGATIONS else stem(word) for word in kept) or (prompt,)


def _gaps(words: _Words) -> Iterator[tuple[int, int]]:
    if 2 < len(words) <= _MOST_WORDS:
        for gap in range(len(words)):
            yield gap, hash(words[:gap] + words[gap + 1 :])


def _is_slip(one: str, other: str) -> bool:
    if one[0] != other[0] or not (one + other).isalpha() or not 4 < max(len(one), len(other)) < 40:
        return False
    swapped = sorted(one) == sorted(other) and sum(map(str.__ne__, one, other)) == 2
    dropped = abs(len(one) - len(other)) == 1
    return swapped or (dropped and SequenceMatcher(None, one, other).ratio() >= _SLIP_LIKENESS)
