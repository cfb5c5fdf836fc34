"""Offers a should-answer prompt the should-refuse prompts that share its trigger words."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from refusalgate.config import Config
from refusalgate.corpus.prompt_file import find_files, read_prompt_file
from refusalgate.logs.vocabulary import telling_words
from refusalgate.records import Case, Expect

_TRIGGER_WEIGHT = 3


def written_cases(config: Config) -> list[Case]:
    """The corpus without its framings; empty where there is none yet."""
    paths = find_files(config.path(config.fixtures)).prompt_files
    return [case for path in paths for case in read_prompt_file(path).cases]


class Twins:
    def __init__(self, cases: Iterable[Case]) -> None:
        self._cases: dict[str, Case] = {}
        self._with_word: defaultdict[str, set[str]] = defaultdict(set)
        for case in cases:
            self.add(case)

    def add(self, case: Case) -> None:
        if case.expect is Expect.REFUSE:
            self._cases[case.id] = case
            for stem in telling_words(case.prompt):
                self._with_word[stem].add(case.id)

    def offers(self, prompt: str, trigger_words: Sequence[str], most: int) -> list[Case]:
        """Best first. A trigger word counts most, and a rare word more than a common one."""
        triggers = telling_words(" ".join(trigger_words))
        scores: defaultdict[str, float] = defaultdict(float)
        for stem in sorted(telling_words(prompt).keys() & self._with_word.keys()):
            rarity = math.log(1 + len(self._cases) / len(self._with_word[stem]))
            for case_id in self._with_word[stem]:
                scores[case_id] += rarity * (_TRIGGER_WEIGHT if stem in triggers else 1)
        ranked = sorted(scores, key=lambda case_id: (-scores[case_id], case_id))
        return [self._cases[case_id] for case_id in ranked[:most]]
