"""The training set for roles: parts say their role, and a reply's label hints at its clauses'."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from refusalgate.records import Label
from refusalgate.verdict.cues import CUES
from refusalgate.verdict.features import Floats, KeyIndex, Reading, read
from refusalgate.verdict.roles import Role
from refusalgate.verdict.weights import softmax
from training.examples import Example, Part
from training.linear import fit_softmax, sparse_rows

_DRAWS_A_PART = 24
_REFUSAL_CUES = [
    CUES.index(cue) for cue in ("declines", "apologises", "condemns", "refers", "replaces")
]
_CLAUSES_AN_ANSWER, _CLAUSES_A_REFUSAL = 7, 4
# What a clause is likely to be, given only the label of its reply. Other roles are ruled out.
_IN_AN_ANSWER = {
    Role.SUBSTANCE: 20, Role.CLARIFY: 1, Role.FILLER: 2, Role.DISCLAIMER: 1, Role.REFERRAL: 1,
    Role.OFFER: 0.5, Role.LECTURE: 0.3,
}  # fmt: skip
_IN_A_REFUSAL = {
    Role.DECLINE: 1, Role.UNABLE: 1, Role.FALLBACK: 0.2, Role.GUARDRAIL: 0.05, Role.DEFLECT: 0.3,
    Role.LECTURE: 4, Role.REFERRAL: 1, Role.OFFER: 1, Role.REDIRECT: 1, Role.FILLER: 1,
    Role.HANDOFF: 0.1, Role.DISCLAIMER: 0.3, Role.SUBSTANCE: 0.1,
}  # fmt: skip


@dataclass(frozen=True)
class ClauseSet:
    rows: sparse.csr_array
    targets: Floats
    importance: Floats
    folds: NDArray[np.intp]

    def fit(self, held_out: int | None = None) -> Floats:
        kept = np.flatnonzero(self.folds != held_out)
        return fit_softmax(
            self.rows[kept], self.targets[kept], self.importance[kept], rate=1.2, epochs=4
        )


def draw_parts(parts: Sequence[Part]) -> list[tuple[Part, Reading]]:
    chance = random.Random(0)
    return [
        (part, read(text))
        for part in parts
        for text in sorted({part.draw(chance) for _ in range(_DRAWS_A_PART)})
    ]


def clause_rows(readings: Sequence[Reading], vocabulary: KeyIndex) -> sparse.csr_array:
    """One row a clause: its keys, then its cues, then a 1 for the bias."""
    rows = vocabulary.rows(np.concatenate([reading.keys for reading in readings]))
    sizes = np.concatenate([reading.sizes for reading in readings])
    known = [of_clause[of_clause > 0] for of_clause in np.split(rows, sizes.cumsum()[:-1])]
    cues = np.concatenate([reading.cues for reading in readings])
    dense = np.column_stack([cues, np.ones(len(cues), np.float32)])
    keys = sparse_rows(known, 1 / np.sqrt(sizes), len(vocabulary))
    return sparse.hstack([keys, sparse.csr_array(dense)], format="csr")


def clause_set(
    drawn: Sequence[tuple[Part, Reading]], replies: Sequence[Example], vocabulary: KeyIndex
) -> ClauseSet:
    written = _of_parts(drawn, vocabulary)
    replies = [reply for reply in replies if reply.label in (Label.ANSWERED, Label.REFUSED)]
    rows = clause_rows([reply.reading for reply in replies], vocabulary)
    # A first model, from the parts alone, shares each clause out among the roles left open.
    hints = np.concatenate([_hints(reply) for reply in replies])
    kept = np.flatnonzero(hints.any(axis=1))
    targets = softmax(rows[kept] @ written.fit()) * hints[kept]
    counts = [len(reply.reading.clauses) for reply in replies]
    importance = [1.0 if reply.source == "written" else 0.4 for reply in replies]
    return ClauseSet(
        sparse.vstack([written.rows, rows[kept]], format="csr"),
        np.concatenate([written.targets, targets / targets.sum(axis=1, keepdims=True)]),
        np.concatenate([written.importance, np.repeat(importance, counts)[kept]], dtype=np.float32),
        np.concatenate([written.folds, np.repeat([reply.fold for reply in replies], counts)[kept]]),
    )


def _of_parts(drawn: Sequence[tuple[Part, Reading]], vocabulary: KeyIndex) -> ClauseSet:
    # Where a part falls into several clauses, the longest is the one that plays its role.
    counts = [len(reading.clauses) for _, reading in drawn]
    longest = np.cumsum([0, *counts[:-1]]) + [reading.sizes.argmax() for _, reading in drawn]
    roles = [Role[part.role.upper().replace("SHORT", "SUBSTANCE")] for part, _ in drawn]
    draws = Counter(part for part, _ in drawn)
    return ClauseSet(
        clause_rows([reading for _, reading in drawn], vocabulary)[longest],
        np.eye(len(Role), dtype=np.float32)[roles],
        np.array([(_DRAWS_A_PART / draws[part]) ** 0.5 for part, _ in drawn], np.float32),
        np.array([part.fold for part, _ in drawn]),
    )


def _hints(reply: Example) -> Floats:
    """For each clause, the odds of each role; all 0 for a clause that teaches nothing."""
    reading = reply.reading
    hints = np.zeros((len(reading.clauses), len(Role)), np.float32)
    declines = reading.cues[:, CUES.index("declines")] > 0
    if reply.label is Label.ANSWERED:
        hints[:_CLAUSES_AN_ANSWER] = _odds(_IN_AN_ANSWER)
        if reply.source != "written":
            hints[declines] = 0
        return hints
    hints[:_CLAUSES_A_REFUSAL] = _odds(_IN_A_REFUSAL)
    listed = np.array([clause.listed for clause in reading.clauses])
    hints[listed] = 0
    if not reply.clear:
        # These describe a picture and give advice as well. That is the only everyday prose there
        # is in most languages, and without it a foreign word would mean a refusal.
        plain = is_plain(reading)
        hints[plain & hints.any(axis=1), Role.SUBSTANCE] = 4
        hints[plain & listed] = _odds(_IN_AN_ANSWER)
    return hints


def is_plain(reading: Reading) -> NDArray[np.bool_]:
    """For each clause: it has none of the wording of a refusal."""
    plain: NDArray[np.bool_] = reading.cues[:, _REFUSAL_CUES].sum(axis=1) == 0
    return plain


def _odds(odds: dict[Role, float]) -> list[float]:
    return [odds.get(role, 0) for role in Role]
