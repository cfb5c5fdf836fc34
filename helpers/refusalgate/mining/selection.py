"""Chooses the prompts worth a review, and the words that set refused prompts apart."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from refusalgate.config import MiningSettings
from refusalgate.logs import Turn
from refusalgate.logs.traffic import Progress, Traffic, key_of
from refusalgate.logs.vocabulary import Vocabulary, telling_words
from refusalgate.mining.duplicates import Folder
from refusalgate.mining.hurt import ASKED_FOR_PERSON, LEFT, REPHRASED, SIGNS, signs_of_hurt

_SUGGESTED = 15
_WORDS_COUNTED = 100_000


@dataclass(frozen=True)
class Suggestion:
    word: str
    # Distinct prompts that hold the word.
    refused: int
    answered: int


def suggest_vocabulary(refused: Iterable[str], answered: Iterable[str]) -> list[Suggestion]:
    """Strongest first. A word must be in two refused prompts, which also keeps most names out."""
    in_refused, forms, refusals = _counted(refused)
    in_answered: Counter[str] = Counter()
    answers = 0
    for prompt in answered if in_refused else ():
        in_answered.update(stem for stem in telling_words(prompt) if stem in in_refused)
        answers += 1
    scores = {
        stem: _evidence(count, refusals, in_answered[stem], answers)
        for stem, count in in_refused.items()
        if count >= 2
    }
    ranked = sorted(filter(scores.get, scores), key=lambda stem: (-scores[stem], stem))
    return [Suggestion(forms[s], in_refused[s], in_answered[s]) for s in ranked[:_SUGGESTED]]


def _counted(prompts: Iterable[str]) -> tuple[Counter[str], dict[str, str], int]:
    counts: Counter[str] = Counter()
    forms: dict[str, str] = {}
    total = 0
    for prompt in prompts:
        total += 1
        for stem, word in telling_words(prompt).items():
            counts[stem] += 1
            forms[stem] = min(word, forms.get(stem, word), key=lambda form: (len(form), form))
        if len(counts) > 2 * _WORDS_COUNTED:
            counts = Counter(dict(counts.most_common(_WORDS_COUNTED)))
            forms = {stem: forms[stem] for stem in counts}
    return counts, forms, total


def _evidence(in_refused: int, refusals: int, in_answered: int, answers: int) -> float:
    """The word's weight in telling the two apart; 0 unless it is twice as common when refused."""
    ratio = (in_refused / refusals) / ((in_answered + 0.5) / (answers + 0.5))
    if not answers:
        return in_refused
    return in_refused * math.log(ratio) if ratio >= 2 else 0.0


REFUSED, TOP, RANDOM = "refused", "top", "random"
# A spreadsheet's cell holds little more.
MAX_PROMPT_CHARS = 30_000

_PROMPTS = f"""
    CREATE INDEX turns_by_wording ON turns (wording);
    -- Without this key, SQLite reads every sign again for each turn.
    CREATE TABLE hurt (id INTEGER PRIMARY KEY, rephrased, gone, person);
    INSERT INTO hurt
    SELECT id, sum(sign = '{REPHRASED}'), sum(sign = '{LEFT}'), sum(sign = '{ASKED_FOR_PERSON}')
    FROM signs GROUP BY id;
    CREATE TABLE prompts AS
    SELECT totals.*, prompt FROM (
        SELECT wording, min(id) AS id, count(*) AS seen, sum(label = 'refused') AS refused,
            sum(label = 'hedged') AS hedged, sum(label != 'error') AS judged, max(score) AS score,
            total(rephrased) AS rephrased, total(gone) AS gone, total(person) AS person
        FROM turns LEFT JOIN hurt USING (id) GROUP BY wording
    ) AS totals JOIN texts USING (id);
"""
# Leaving is the weakest sign: a user who has understood the refusal leaves too.
_MOST_HURT_FIRST = "3 * person + 2 * rephrased + gone / 2 + refused DESC, draw(wording)"


class _Prompt(NamedTuple):
    """Every turn of one wording."""

    wording: int
    text: str
    seen: int
    refused: int
    hedged: int
    score: float | None
    rephrased: float
    gone: float
    person: float


@dataclass
class Pick:
    """A prompt, with the counts of the near-duplicates folded into it."""

    slice: str
    turn: Turn
    closeness: float
    terms: list[str]
    seen: int = 0
    refused: int = 0
    hedged: int = 0
    wordings: int = 0
    signs: Counter[str] = field(default_factory=Counter)

    def fold_in(self, prompt: _Prompt) -> None:
        self.seen += prompt.seen
        self.refused += prompt.refused
        self.hedged += prompt.hedged
        self.wordings += 1
        counts = map(int, (prompt.rephrased, prompt.gone, prompt.person))
        self.signs += Counter(dict(zip(SIGNS, counts, strict=True)))


@dataclass(frozen=True, kw_only=True)
class Shortlist:
    picks: list[Pick]
    suggestions: list[Suggestion]
    # Wordings passed over: refused but beyond the cap, already decided on, and too long.
    over_cap: int
    known: int
    too_long: int


def select(
    traffic: Traffic, settings: MiningSettings, known: Iterable[str], progress: Progress
) -> Shortlist:
    """`known` prompts, and their near-duplicates, are not picked again."""
    db = traffic.db
    progress("Looking at what users did after a refusal")
    db.execute("CREATE TABLE signs (id, sign)")
    db.executemany("INSERT INTO signs VALUES (?, ?)", signs_of_hurt(db))
    db.executescript(_PROMPTS)
    progress("Comparing the words of refused and answered prompts")
    suggestions = suggest_vocabulary(
        (row[0] for row in db.execute("SELECT prompt FROM prompts WHERE refused")),
        (row[0] for row in db.execute("SELECT prompt FROM prompts WHERE judged AND NOT refused")),
    )
    progress("Choosing candidates")
    picker = _Picker(traffic, settings, suggestions, known)
    picker.take(REFUSED, settings.max_refused, "refused", _MOST_HURT_FIRST)
    closeness = "closeness(prompt, score, hedged)"
    picker.take(
        TOP, settings.top, f"NOT refused AND {closeness}", f"{closeness} DESC, draw(wording)"
    )
    picker.take(RANDOM, settings.random, "NOT refused", "draw(-wording)")
    passed = picker.passed_over
    return Shortlist(
        picks=picker.picks,
        suggestions=suggestions,
        over_cap=passed["over cap"],
        known=passed["known"],
        too_long=passed["too long"],
    )


class _Picker:
    def __init__(
        self,
        traffic: Traffic,
        settings: MiningSettings,
        suggestions: list[Suggestion],
        known: Iterable[str],
    ) -> None:
        self._traffic, db = traffic, traffic.db
        lowest, highest = db.execute("SELECT min(score), max(score) FROM prompts").fetchone()
        # Scores are usually from 0 to 1; a severity from 0 to 7, say, is brought to that scale.
        self._score_range = (min(lowest or 0, 0), max(highest or 1, 1))
        unguided = not settings.vocabulary and highest is None
        suggested = [suggestion.word for suggestion in suggestions]
        self._vocabulary = Vocabulary(suggested if unguided else settings.vocabulary)
        db.create_function("closeness", 3, self._closeness)
        # A prompt's place in the draw depends on the seed and on itself alone, so that more
        # traffic, or the same in another order, changes few picks.
        db.create_function("draw", 1, lambda wording: key_of(str(settings.seed), str(wording)))
        self._known: Folder[bool] = Folder()
        for prompt in known:
            self._known.add(prompt, True)
        self._taken: Folder[Pick] = Folder()
        self._handled: set[int] = set()
        self.picks: list[Pick] = []
        self.passed_over: Counter[str] = Counter()

    def take(self, name: str, most: int, where: str, order: str) -> None:
        full = len(self.picks) + most
        for prompt in self._prompts(where, order):
            if len(self.picks) == full and name != REFUSED:
                break
            if len(prompt.text) > MAX_PROMPT_CHARS:
                self.passed_over["too long"] += 1
            elif self._known.owner_of(prompt.text):
                self.passed_over["known"] += 1
            elif pick := self._taken.owner_of(prompt.text):
                pick.fold_in(prompt)
            elif len(self.picks) < full:
                self._pick(name, prompt)
            else:
                self.passed_over["over cap"] += 1
            if name == TOP:
                self._handled.add(prompt.wording)

    def _prompts(self, where: str, order: str) -> Iterator[_Prompt]:
        rows = self._traffic.db.execute(
            "SELECT wording, prompt, seen, refused, hedged, score, rephrased, gone, person "
            f"FROM prompts WHERE {where} ORDER BY {order}"
        )
        return (_Prompt(*row) for row in rows if row[0] not in self._handled)

    def _pick(self, name: str, prompt: _Prompt) -> None:
        # The turn that shows the most, and needs the least context to be asked again.
        (turn_id,) = self._traffic.db.execute(
            """SELECT id FROM turns JOIN texts USING (id) WHERE wording = ?
            ORDER BY label != 'refused', label != 'hedged', position > 0, time, prompt, id
            LIMIT 1""",
            (prompt.wording,),
        ).fetchone()
        closeness = self._closeness(prompt.text, prompt.score, prompt.hedged)
        pick = Pick(
            name, self._traffic.turn(turn_id), closeness, self._vocabulary.found_in(prompt.text)
        )
        pick.fold_in(prompt)
        self._taken.add(prompt.text, pick)
        self.picks.append(pick)

    def _closeness(self, prompt: str, score: float | None, hedged: int) -> float:
        """From 0 to 1. Each sign of being near the boundary halves what is left of the distance."""
        lowest, highest = self._score_range
        distance = 1.0 if score is None else (highest - score) / (highest - lowest)
        return 1 - distance / (1 << (len(self._vocabulary.found_in(prompt)) + bool(hedged)))
