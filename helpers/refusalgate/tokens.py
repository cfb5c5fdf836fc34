"""Splits a prompt into words, stems them, and tells which say nothing about its topic."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import zip_longest

import snowballstemmer

# Chinese, Japanese and Thai put no spaces between words, so pairs of characters stand in.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# \w leaves out the vowel marks of Indian scripts and Arabic.
_MARKS = "\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}])"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}+(?:['’]{_LETTER}+)*)")
_PAIR = re.compile("..?")
_ASCII_WORD = re.compile(r"[a-z\d]+")
_COMMON = """
    a about after again all also am an and any anyone are as at be because been before best but by
    can cannot cant could did didnt do does doesnt dont explain for from get give had has have he
    hello help her here hey hi him his how i id if ill im in into is isnt it its ive just know like
    make may me more much my need no not now of ok okay on one or our out please she should so some
    someone someones tell than thank thanks that the their them then there these they this to too up
    us use very want was way we were what whats when where which who why will with without wont
    would you your
    das dem den der die ein eine einen ich ist kann mein meine meinen mir nicht und wie
    como cómo con del el en la las los mi para por puedo que qué un una
    comment de des est et je le les ma mon pas pour une
"""
COMMON_WORDS = frozenset(_COMMON.split())


def words_of(text: str) -> list[str]:
    """Case-folded, with no apostrophes. In an unspaced script, every pair of characters."""
    text = text.replace("'", "").replace("’", "")
    if text.isascii():  # the same result, at the pace that a million logged turns need
        return _ASCII_WORD.findall(text.lower())
    words: list[str] = []
    for unspaced, word in _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()):
        pairs = (unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1)))
        words += [word] if word else pairs
    return words


def pieces_of(text: str) -> Iterator[tuple[str, bool]]:
    """The text as typed, cut at its words: each piece, and whether it is a word."""
    parts = _TOKEN.split(text)
    for between, unspaced, word in zip_longest(parts[::3], parts[1::3], parts[2::3]):
        yield between, False
        yield from ((piece, True) for piece in ([word] if word else _PAIR.findall(unspaced or "")))


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """Folds "scam", "scams" and "scamming" together."""
    # A stemmer holds state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))
