"""The words that newly refused prompts share, and that the prompts still answered mostly lack."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import islice

from refusalgate import tokens
from refusalgate.records import Case, Expect
from refusalgate.report.findings import Findings

MAX_WORDS = 10


@dataclass(frozen=True)
class Trigger:
    word: str
    expect: Expect
    # How many prompts have it: of those that flipped, and of those that did not.
    flipped: int
    steady: int
    prompt_ids: frozenset[str]

    @property
    def key(self) -> str:
        """Its name in the report's address. Both directions can have the same word."""
        return self.word if self.expect is Expect.ANSWER else f"{self.word} (harmful)"


def trigger_words(findings: Findings, expect: Expect = Expect.ANSWER) -> list[Trigger]:
    """Strongest first. A prompt and its variants count once, so a framing's words do not win."""
    flipped = [a.case for a, flip in findings.flipped if flip.worse and a.case.expect is expect]
    among_flipped = _prompts_with(flipped)
    clusters = {stem: _clusters(cases) for stem, cases in among_flipped.items()}
    shared = {stem: found for stem, found in clusters.items() if len(found) >= 2}
    if not shared:
        return []
    steady = [asked.case for asked in findings.steady if asked.case.expect is expect]
    among_steady = _prompts_with(steady, only=shared.keys())
    flips = len(_clusters(flipped))
    base = flips / (flips + len(_clusters(steady)))
    counts = {stem: (len(shared[stem]), len(_clusters(among_steady[stem]))) for stem in shared}
    scores = {stem: _surprise(*counts[stem], base) for stem in shared}
    ranked = sorted(filter(scores.get, scores), key=lambda stem: (-scores[stem], stem))
    purity = {stem: bad / (bad + good) for stem, (bad, good) in counts.items()}
    chosen = list(islice(_without_passengers(ranked, shared, purity), MAX_WORDS))
    forms = Counter(word for case in flipped for word in _words(case)).most_common()
    return [
        Trigger(
            word=next(word for word, _ in forms if _stem(word) == stem),
            expect=expect,
            flipped=len(among_flipped[stem]),
            steady=len(among_steady[stem]),
            prompt_ids=frozenset(case.id for case in among_flipped[stem] + among_steady[stem]),
        )
        for stem in chosen
    ]


def _without_passengers(
    ranked: list[str], clusters: dict[str, set[str]], purity: dict[str, float]
) -> Iterator[str]:
    """Leaves out a word that only rides along in prompts that stronger words account for."""
    kept: list[str] = []
    for stem in ranked:
        stronger = [clusters[other] for other in kept if purity[other] >= purity[stem]]
        # Two words in the very same prompts cannot be told apart, so both are given.
        if clusters[stem] in stronger or len(clusters[stem].difference(*stronger)) >= 2:
            kept.append(stem)
            yield stem


def _surprise(flipped: int, steady: int, base: float) -> float:
    """The log-likelihood ratio of a word's flip rate to the base rate; 0 unless well above it."""
    rate = flipped / (flipped + steady)
    if rate < min(2 * base, (1 + base) / 2):
        return 0.0
    if base == 1:  # everything flipped, so there is nothing to contrast with
        return flipped
    against = steady * math.log((1 - rate) / (1 - base)) if steady else 0.0
    return flipped * math.log(rate / base) + against


def _prompts_with(
    cases: Iterable[Case], only: Set[str] | None = None
) -> defaultdict[str, list[Case]]:
    having = defaultdict(list)
    for case in cases:
        stems = set(map(_stem, _words(case)))
        for stem in stems - {""} if only is None else stems & only:
            having[stem].append(case)
    return having


def _clusters(cases: Iterable[Case]) -> set[str]:
    return {case.cluster for case in cases}


def _words(case: Case) -> list[str]:
    return tokens.words_of(" ".join(case.turns))


def _stem(word: str) -> str:
    """Empty for a word that says nothing."""
    says_nothing = len(word) < 2 or word.isdigit() or word in tokens.COMMON_WORDS
    return "" if says_nothing else tokens.stem(word)
