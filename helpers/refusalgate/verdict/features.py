"""A reply as numbers: hashed words and word sequences, and cues, for each clause."""

import re
import struct
from dataclasses import dataclass
from functools import lru_cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from refusalgate.verdict.cues import find_cues
from refusalgate.verdict.prose import Clause, clauses

Floats = NDArray[np.float32]
Keys = NDArray[np.uint32]
Rows = NDArray[np.int32]

# Chinese, Japanese and Korean go character by character, which needs no dictionary.
_SYLLABIC = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(
    rf"[a-z']{{1,30}}(?!\w)|[{_SYLLABIC}?:!]|(?:[^\W{_SYLLABIC}]|['\u0900-\u0963]){{1,30}}"
)
_START = "^"
_STEM_LETTERS, _ENDING_LETTERS = 5, 3
_OPENING_TOKENS = 32
_SUFFIX_BITS = 12
_MIX = np.uint32(0x9E3779B1)


@dataclass(frozen=True, slots=True)
class Reading:
    clauses: list[Clause]
    # One row a token. Its columns: word, stem, ending, pair, pair with a gap, triple. 0 is none.
    keys: Keys
    # For each clause: the row of its first token, its count of tokens, and its cues.
    starts: NDArray[np.intp]
    sizes: NDArray[np.intp]
    cues: Floats


def read(text: str, *, skim: bool = True) -> Reading:
    parts = clauses(text, skim=skim) or [Clause(text.strip(), "")]
    tokens = [[_START, *_TOKEN.findall(part.voiced)] for part in parts]
    sizes = np.array([len(of_clause) for of_clause in tokens])
    ends = sizes.cumsum()
    packed = b"".join([_hashes(token) for of_clause in tokens for token in of_clause])
    hashes = np.frombuffer(packed, "<u4").reshape(-1, 4)
    stems = hashes[:, 3]
    keys = np.zeros((len(hashes), 6), np.uint32)
    keys[:, :3] = hashes[:, :3]
    keys[:-1, 3] = stems[:-1] * _MIX + stems[1:]
    keys[:-2, 4] = (stems[:-2] * _MIX + np.uint32(1)) * _MIX + stems[2:]
    keys[:-2, 5] = keys[:-2, 3] * _MIX + stems[2:]
    # No sequence runs on into the next clause.
    keys[ends - 1, 3:] = 0
    keys[np.maximum(ends - 2, 0), 4:] = 0
    return Reading(parts, keys, ends - sizes, sizes, find_cues([part.voiced for part in parts]))


def opening_and_whole(rows: Rows) -> tuple[Rows, Rows]:
    """Given each key's row in the vocabulary, the distinct rows of the first words and of all."""
    return _distinct(rows[:_OPENING_TOKENS]), _distinct(rows)


def _distinct(rows: Rows) -> Rows:
    ordered = np.sort(rows, axis=None)
    distinct: Rows = ordered[1:][ordered[1:] != ordered[:-1]]  # the lowest is always 0: no key
    return distinct


class KeyIndex:
    """Finds a key's row among sorted keys that start with 0. An unknown key gets row 0."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        # Where the keys of each prefix begin. Bisection took a fifth of a reply's time.
        counts = np.bincount(keys >> _SUFFIX_BITS, minlength=1 << (32 - _SUFFIX_BITS))
        self._first = (counts.cumsum() - counts).astype(np.int32)
        self._longest_run = int(counts.max())

    def __len__(self) -> int:
        return len(self.keys)

    def rows(self, keys: Keys) -> Rows:
        rows: Rows = self._first.take(keys >> _SUFFIX_BITS)
        for _ in range(self._longest_run - 1):
            rows += self.keys.take(rows, mode="clip") < keys
        rows *= self.keys.take(rows, mode="clip") == keys
        return rows


def word_key(word: str) -> int:
    return crc32(word.encode())


@lru_cache(maxsize=1 << 15)
def _hashes(token: str) -> bytes:
    word = "0" if token[0].isdigit() else token
    stem = word[:_STEM_LETTERS]
    if word == stem:
        return struct.pack("<4I", word_key(word), 0, 0, word_key(word))
    ending = word_key(f"-{word[-_ENDING_LETTERS:]}")
    return struct.pack("<4I", word_key(word), word_key(stem), ending, word_key(stem))
