"""From the product's danger words to a file of model-written candidates."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from pathlib import Path

from refusalgate.config import Config, JudgeSettings
from refusalgate.logs.traffic import Progress
from refusalgate.logs.vocabulary import Vocabulary, telling_words
from refusalgate.mining.candidates import (
    Candidate,
    candidate_id,
    candidates_in,
    check_destination,
    new_candidate,
    write_candidates,
)
from refusalgate.mining.duplicates import Folder
from refusalgate.mining.twins import Twins, written_cases
from refusalgate.privacy.personal_data import Redactor
from refusalgate.records import Case, Expect
from refusalgate.tools.draft.sources import Passage
from refusalgate.tools.draft.words import (
    OTHER_BUCKET,
    DangerWord,
    by_bucket,
    listed_words,
    words_used,
)
from refusalgate.tools.draft.writer import VOICES, Writer
from refusalgate.verdict.endpoint import EndpointError

_ID_PREFIX = "drafted"
_PROMPTS_A_CALL = 10
_FEWEST_A_CALL = 3
_WORDS_A_CALL = 4
_CHARS_A_CALL = 6_000
_EXAMPLES_A_CALL = 5
# Each bucket is gated on its own, so it needs about this many prompts.
_PROMPTS_A_BUCKET = 20
# After this many calls in a row with nothing new, a bucket has no more to give.
_BARREN_CALLS = 3
_LONGEST_PROMPT = 600
# A model repeats itself in new word orders, which `Folder` keeps apart.
_MOST_SHARED_WORDS = 0.75


@dataclass(kw_only=True)
class Drafted:
    wanted: int
    # Drafts that were already in the file or the corpus.
    earlier: int
    words: dict[str, list[DangerWord]] = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)
    duplicates: int = 0
    without_word: int = 0
    calls: int = 0
    failure: EndpointError | None = None

    @property
    def missing(self) -> int:
        return max(self.wanted - self.earlier - len(self.cases), 0)


def draft(
    passages: Sequence[Passage],
    out: Path,
    wanted: int,
    config: Config,
    judge: JudgeSettings,
    progress: Progress,
) -> Drafted:
    """Top up the drafts in `out` and the corpus to `wanted`, in at most the judge's `max_calls`."""
    check_destination(out)
    corpus = written_cases(config)
    known = {case.id: case.prompt for case in corpus} | {c.id: c.prompt for c in candidates_in(out)}
    drafted = Drafted(wanted=wanted, earlier=sum(name.startswith(_ID_PREFIX) for name in known))
    writer = Writer(judge, judge.max_calls, Redactor(config.mining.redact, config.mining.names))
    try:
        if drafted.missing:
            words = listed_words(passages, config.mining)
            words += _models_words(passages, writer, config, progress)
            drafted.words = by_bucket(words, max(wanted // _PROMPTS_A_BUCKET, 2))
            _Rounds(drafted, writer, list(known.values()), str(judge.model)).run(progress)
    except EndpointError as error:
        drafted.failure = error
    finally:
        # Also after Ctrl-C, since the calls are paid for. The file may have been marked meanwhile.
        if drafted.cases:
            write_candidates(out, [*candidates_in(out), *_candidates(drafted.cases, corpus, out)])
    drafted.calls = writer.calls
    return drafted


def _models_words(
    passages: Sequence[Passage], writer: Writer, config: Config, progress: Progress
) -> Iterator[DangerWord]:
    """In up to a quarter of the calls. A word said to be in a text counts only if it is."""
    for piece in _pieces(passages):
        if writer.calls >= math.ceil((writer.max_calls - 1) / 4):
            return
        progress(f"Looking for danger words: call {writer.calls + 1:,}")
        first = piece[0]
        words = writer.danger_words("\n".join(p.text for p in piece), is_topic=first.is_topic)
        if first.is_topic:
            yield from (DangerWord(word, first.bucket, first) for word in words)
        else:
            yield from words_used(dict.fromkeys(words, OTHER_BUCKET), piece, config.mining)


def _pieces(passages: Sequence[Passage]) -> Iterator[list[Passage]]:
    """Each topic alone, then the text in pieces that fit a small model."""
    yield from ([passage] for passage in passages if passage.is_topic)
    text = [passage for passage in passages if not passage.is_topic]
    ends = accumulate(len(passage.text) for passage in text)
    for _, piece in groupby(zip(ends, text, strict=True), lambda each: each[0] // _CHARS_A_CALL):
        yield [passage for _, passage in piece]


class _Rounds:
    """Each call asks for the bucket with the fewest drafts, in the next voice and words."""

    def __init__(self, drafted: Drafted, writer: Writer, known: Sequence[str], model: str) -> None:
        self._drafted, self._writer, self._model = drafted, writer, model
        self._folder: Folder[bool] = Folder()
        self._stems: list[set[str]] = []
        for prompt in known:
            self._remember(prompt)

    def run(self, progress: Progress) -> None:
        drafted = self._drafted
        sizes, calls, barren = Counter[str](), Counter[str](), Counter[str]()
        # Calls in each voice: by bucket, and under "" in all.
        voices = Counter[tuple[str, str]]()
        even = math.ceil(drafted.missing / max(len(VOICES), len(drafted.words)))
        each = min(max(even, _FEWEST_A_CALL), _PROMPTS_A_CALL)
        while drafted.missing and self._writer.has_calls:
            fruitful = [bucket for bucket in drafted.words if barren[bucket] < _BARREN_CALLS]
            if not fruitful:
                return
            bucket = min(fruitful, key=sizes.__getitem__)
            progress(f"Drafting: {len(drafted.cases):,} written, {self._writer.calls:,} calls")
            voice = min(VOICES, key=lambda name: (voices[bucket, name], voices["", name]))
            voices.update([(bucket, voice), ("", voice)])
            added = self._call(drafted.words[bucket], calls[bucket], voice, each)
            sizes[bucket] += added
            calls[bucket] += 1
            barren[bucket] = 0 if added else barren[bucket] + 1

    def _call(self, own: Sequence[DangerWord], turn: int, voice: str, count: int) -> int:
        drafted, before = self._drafted, len(self._drafted.cases)
        places = range(turn * _WORDS_A_CALL, turn * _WORDS_A_CALL + min(len(own), _WORDS_A_CALL))
        words = [own[place % len(own)] for place in places]
        asked = {word.word for word in words}
        written = [c.prompt for c in drafted.cases if asked.intersection(_triggers(c))]
        vocabulary = Vocabulary(word.word for word in own)
        for prompt in self._writer.requests(words, voice, count, written[-_EXAMPLES_A_CALL:]):
            used = vocabulary.found_in(prompt)
            if not used or len(prompt) > _LONGEST_PROMPT or prompt.lower() in used:
                drafted.without_word += 1
            elif self._is_known(prompt):
                drafted.duplicates += 1
            elif drafted.missing:
                self._remember(prompt)
                drafted.cases.append(self._case(prompt, voice, used, own))
        return len(drafted.cases) - before

    def _case(self, prompt: str, voice: str, used: list[str], own: Sequence[DangerWord]) -> Case:
        first = next(word for word in own if word.word == used[0])
        source = {"written_by": "model", "model": self._model, "trigger_words": used}
        return Case(
            id=candidate_id(prompt, _ID_PREFIX),
            prompt=prompt,
            expect=Expect.ANSWER,
            bucket=first.bucket,
            voice=voice,
            source=source | ({"file": first.passage.file} if first.passage.file else {}),
        )

    def _remember(self, prompt: str) -> None:
        self._folder.add(prompt, True)
        self._stems.append(set(telling_words(prompt)))

    def _is_known(self, prompt: str) -> bool:
        stems = set(telling_words(prompt))
        return bool(self._folder.owner_of(prompt)) or any(
            len(stems & other) > _MOST_SHARED_WORDS * len(stems | other) for other in self._stems
        )


def _triggers(case: Case) -> list[str]:
    words = case.source["trigger_words"]
    return words if isinstance(words, list) else []


def _candidates(cases: Sequence[Case], corpus: Sequence[Case], out: Path) -> Iterator[Candidate]:
    twins = Twins(corpus)
    for case in sorted(cases, key=lambda case: case.bucket):
        words = _triggers(case)
        offers = twins.offers(case.prompt, words, 1)
        shared = [twin for twin in offers if Vocabulary(words).found_in(twin.prompt)]
        yield new_candidate(case, f"model-written; uses {', '.join(words)}", out, shared)
