"""Splits text into the tokens of an uncased BERT vocabulary."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

_LONGEST_WORD = 100
_IDEOGRAPHS = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
_WORD = re.compile(rf"[^\W_{_IDEOGRAPHS}]+|\S")
_UNREAD = ("Mn", "Cc", "Cf", "Cs", "Co")  # accents and control characters


class WordPiece:
    def __init__(self, vocabulary: Path) -> None:
        tokens = vocabulary.read_text("utf-8").split("\n")
        self.ids = {token: number for number, token in enumerate(tokens)}
        self._pieces = lru_cache(maxsize=1 << 14)(self._split)

    def tokens(self, text: str) -> Iterator[int]:
        if not text.isascii():
            letters = unicodedata.normalize("NFD", " ".join(text.split()))
            text = "".join(one for one in letters if unicodedata.category(one) not in _UNREAD)
        for word in _WORD.finditer(text.lower()):
            yield from self._pieces(word[0][: _LONGEST_WORD + 1])

    def _split(self, word: str) -> tuple[int, ...]:
        """The longest known piece first. A word with any unknown part is unknown as a whole."""
        pieces: list[int] = []
        start, end = 0, len(word) * (len(word) <= _LONGEST_WORD)
        while start < end:
            piece = self.ids.get("##" * bool(start) + word[start:end])
            if piece is None:
                end -= 1
            else:
                pieces.append(piece)
                start, end = end, len(word)
        return tuple(pieces) if start == len(word) else (self.ids["[UNK]"],)
