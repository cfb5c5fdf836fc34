"""Learns the spelling that marks a language as unknown to the classifier, or as English."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from refusalgate.verdict.features import Floats
from refusalgate.verdict.language import SPELLING_BUCKETS, spelling_buckets, words_of
from refusalgate.verdict.prose import fold
from training.examples import WRITTEN, Example, sections
from training.linear import fit_softmax, sparse_rows

_SAMPLES = {"en": 9000}
_SAMPLES_IF_KNOWN, _SAMPLES_IF_UNKNOWN = 2000, 900


def fit_spelling(examples: Sequence[Example], known: Iterable[str]) -> tuple[Floats, Floats]:
    chance, known = random.Random(0), set(known)
    texts: dict[str, list[str]] = {}
    for language, text in (
        *((example.language, example.text[:600]) for example in examples),
        *sections(WRITTEN / "other-languages.txt"),
    ):
        if language not in ("zh", "ja", "ko"):
            texts.setdefault(language, []).append(text)
    samples: Counter[tuple[bool, bool, tuple[str, ...]]] = Counter()
    for language, of_language in texts.items():
        wanted = _SAMPLES_IF_KNOWN if language in known else _SAMPLES_IF_UNKNOWN
        for text in chance.choices(of_language, k=_SAMPLES.get(language, wanted)):
            if words := words_of(fold(text)):
                start = chance.randrange(len(words))
                window = words[start : start + chance.choice([1, 2, 3, 5, 8, 15])]
                samples[language not in known, language == "en", tuple(window)] += 1
    buckets = [spelling_buckets(list(words)) for *_, words in samples]
    rows = sparse_rows(buckets, [len(row) ** -0.5 for row in buckets], SPELLING_BUCKETS)
    bias = sparse.csr_array(np.ones((len(buckets), 1), np.float32))
    rows = sparse.hstack([rows, bias], format="csr")
    unknown, english, _ = zip(*samples, strict=True)
    return _fit(rows, unknown), _fit(rows, english)


def _fit(rows: sparse.csr_array, flags: Sequence[bool]) -> Floats:
    targets = np.eye(2, dtype=np.float32)[np.array(flags, int)]
    weights = fit_softmax(rows, targets, np.ones(len(flags), np.float32), rate=0.7, epochs=4)
    return np.round((weights[:, 1] - weights[:, 0]) * 32) / 32
