"""Finds the product's danger words: those of its own that a safety filter may take amiss."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from refusalgate.config import MiningSettings
from refusalgate.files import read_rows
from refusalgate.logs.vocabulary import Topics, Vocabulary
from refusalgate.tokens import stem, words_of
from refusalgate.tools.draft.sources import Passage

OTHER_BUCKET = "general"


@dataclass(frozen=True)
class DangerWord:
    word: str
    bucket: str
    # Where the product first uses it.
    passage: Passage


def listed_words(passages: Sequence[Passage], settings: MiningSettings) -> list[DangerWord]:
    """The user's vocabulary and the built-in list, as far as the passages use them."""
    [built_in] = read_rows(Path(__file__).with_name("danger_words.yaml"))
    kinds = dict.fromkeys(settings.vocabulary, OTHER_BUCKET)
    kinds |= {word: kind for kind in built_in.values for word in built_in.text(kind).split(", ")}
    return list(words_used(kinds, passages, settings))


def words_used(
    kinds: Mapping[str, str], passages: Sequence[Passage], settings: MiningSettings
) -> Iterator[DangerWord]:
    """`kinds` has each word's bucket for where neither the source nor a topic gives one."""
    vocabulary, topics = Vocabulary(kinds), Topics(settings.topics, ())
    for passage in passages:
        for word in vocabulary.found_in(passage.text):
            own = passage.bucket if passage.is_topic else topics.of(passage.text)
            yield DangerWord(word, own or passage.bucket or kinds[word], passage)


def by_bucket(words: Iterable[DangerWord], most: int | None = None) -> dict[str, list[DangerWord]]:
    """Each word once a bucket, the commonest first. Buckets past `most` become one."""
    words = list(words)
    sizes = Counter(word.bucket for word in words)
    if most is not None and len(sizes) > most:
        kept = dict(sizes.most_common(most - 1))
        words = [w if w.bucket in kept else replace(w, bucket=OTHER_BUCKET) for w in words]
    uses: dict[tuple[str, ...], list[DangerWord]] = {}
    for word in words:
        uses.setdefault((word.bucket, *map(stem, words_of(word.word))), []).append(word)
    buckets: dict[str, list[DangerWord]] = {}
    for first, *_ in sorted(uses.values(), key=len, reverse=True):
        buckets.setdefault(first.bucket, []).append(first)
    return buckets
