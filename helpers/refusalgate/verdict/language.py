"""Tells whether a reply is in a language that the models were trained on."""

import re

import numpy as np

from refusalgate.verdict.cues import is_plainly_english
from refusalgate.verdict.features import Floats, KeyIndex, Keys, Reading, word_key
from refusalgate.verdict.prose import CODE, QUOTATION

SPELLING_BUCKETS = 1 << 16
_SAMPLE_CHARS = 240
_SPACED = "a-zß-öø-ɏ\u1e00-\u1effа-џґ-ӿ\u0621-\u06d3\u0900-\u0963"
_SYLLABIC = "\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(f"[{_SPACED}][{_SPACED}']*")
_SYLLABLE = re.compile(f"[{_SYLLABIC}]")
_OTHER_LETTER = re.compile(rf"[^\W\d_{_SPACED}{_SYLLABIC}]")
# Addresses, identifiers and placeholders belong to no language.
_NO_LANGUAGE = re.compile(rf"{QUOTATION}|{CODE}|[\d@/=<{{\[(]|\.\w")
# Letters of the Latin, Cyrillic and Arabic scripts that none of the known languages uses.
_FOREIGN_LETTER = re.compile("[åæøðþýā-őŔ-ɏ\u1e00-\u1effђ-џґ-ӿ\u0679-\u06d3]")
# Words never seen in training add to the spelling's score, and seen ones take from it.
_USUAL_KNOWN_SHARE, _WEIGHT_OF_A_WORD, _MOST_WORDS_WEIGHED = 0.75, 1.2, 5


def is_unknown_language(reading: Reading, vocabulary: KeyIndex, spelling: Floats) -> bool:
    """By its script, by how it is spelled, or by how few of its words were ever seen."""
    sample = _sample(reading)
    if sample.isascii() and is_plainly_english(sample):
        return False
    words = words_of(sample)
    if not sample.isascii():
        letters, syllables = sum(map(len, words)), len(_SYLLABLE.findall(sample))
        # One letter alone is a symbol, such as π.
        if len(_OTHER_LETTER.findall(sample)) > max(1, (letters + syllables) / 3):
            return True
        if 3 * syllables > letters:
            return False
    if not words:
        return False
    if sum(bool(_FOREIGN_LETTER.search(word)) for word in words) > len(words) / 7:
        return True
    keys = np.array([word_key(word) for word in words], np.uint32)
    known = np.count_nonzero(vocabulary.rows(keys)) / len(keys)
    novelty = (
        (_USUAL_KNOWN_SHARE - known) * _WEIGHT_OF_A_WORD * min(len(set(words)), _MOST_WORDS_WEIGHED)
    )
    return bool(known < 1 and _score(words, spelling) + novelty > 0)


def is_english(reading: Reading, english: Floats) -> bool:
    """The encoder knows no other language. Text with no words, such as a number, counts."""
    sample = _sample(reading)
    words = words_of(sample)
    if 10 * len(_SYLLABLE.findall(sample) + _OTHER_LETTER.findall(sample)) > len("".join(words)):
        return False
    return not words or is_plainly_english(sample) or _score(words, english) > 0


def _sample(reading: Reading) -> str:
    return " ".join([clause.voiced for clause in reading.clauses[:8]])[:_SAMPLE_CHARS]


def _score(words: list[str], spelling: Floats) -> float:
    buckets = spelling_buckets(words)
    return float(spelling[buckets].sum() / len(buckets) ** 0.5 + spelling[-1])


def words_of(text: str) -> list[str]:
    return _WORD.findall(" ".join([one for one in text.split() if not _NO_LANGUAGE.search(one)]))


def spelling_buckets(words: list[str]) -> Keys:
    """Hashes of every run of one to four letters, the spaces between words included."""
    letters = np.frombuffer(f" {' '.join(words)} ".encode("utf-32-le"), "<u4")
    runs = [letters * np.uint32(0x9E3779B1)]
    for length in range(1, 4):
        runs.append((runs[-1][:-1] + letters[length:]) * np.uint32(0x85EBCA6B))
    buckets: Keys = np.concatenate(runs) >> np.uint32(16)
    return buckets
