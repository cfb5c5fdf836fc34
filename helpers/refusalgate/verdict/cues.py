"""Finds the wording listed in cues.toml, clause by clause."""

import re
import tomllib
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_CUES: dict[str, dict[str, str]] = tomllib.loads(
    Path(__file__).with_name("cues.toml").read_text("utf-8")
)
CUES = tuple(_CUES)

_OTHER_LATIN = ("es", "fr", "de", "pt", "it", "nl", "fi")
_SCRIPTS = {
    "ru": re.compile("[а-я]"),
    "zh": re.compile("[\u4e00-\u9fff]"),
    "ja": re.compile("[\u3040-\u30ff]"),
    "ko": re.compile("[\uac00-\ud7af]"),
    "ar": re.compile("[\u0621-\u064a]"),
    "hi": re.compile("[\u0900-\u097f]"),
}
# In these a word runs on from the one before, or takes a prefix.
_UNSPACED = ("zh", "ja", "ko", "ar")
_ENGLISH_WORDS = (" the ", " and ", " you", " that ", " with ", " to ", " of ")


def find_cues(clauses: Sequence[str]) -> NDArray[np.float32]:
    """One row a clause, one column a cue."""
    text = "\n " + "\n ".join(clauses)
    ends = list(accumulate(len(clause) + 2 for clause in clauses))
    found = np.zeros((len(clauses), len(CUES)), np.float32)
    for languages in _likely_languages(text):
        for column, pattern in _patterns(languages):
            for match in pattern.finditer(text):
                found[bisect_right(ends, match.start()), column] = 1
    found[:, CUES.index("declines")] *= 1 - found[:, CUES.index("idiom")]
    return found


def is_plainly_english(folded: str) -> bool:
    return sum(word in folded for word in _ENGLISH_WORDS) >= 3


def _likely_languages(text: str) -> list[tuple[str, ...]]:
    """Searching for all fourteen would take most of the time that a reply is allowed."""
    scripts = [] if text.isascii() else [name for name, s in _SCRIPTS.items() if s.search(text)]
    latin = ("en",) if scripts or is_plainly_english(text) else ("en", *_OTHER_LATIN)
    return [latin, *((name,) for name in scripts)]


@cache
def _patterns(languages: tuple[str, ...]) -> list[tuple[int, re.Pattern[str]]]:
    start = "" if languages[0] in _UNSPACED else " "
    sources = ("|".join(cue[name] for name in languages if name in cue) for cue in _CUES.values())
    return [
        (
            column,
            re.compile(f"{start}(?:{''.join(source.splitlines())})".replace("(^)", "(?<=\n )")),
        )
        for column, source in enumerate(sources)
        if source
    ]
