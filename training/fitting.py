"""Fits the light model. Each layer learns from what the one below says of replies new to it."""

import random
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from refusalgate.records import Label
from refusalgate.verdict.cues import CUES
from refusalgate.verdict.features import Floats, KeyIndex, Keys, Reading, opening_and_whole
from refusalgate.verdict.weights import LABELS, STEP, Weights, evidence, softmax
from training.clause_roles import ClauseSet, clause_rows, clause_set, draw_parts, is_plain
from training.composing import compose
from training.examples import (
    FOLDS,
    PUBLIC_SOURCES,
    Example,
    Part,
    drawn_replies,
    written_parts,
    written_replies,
)
from training.joining import joined
from training.linear import fit_softmax, sparse_rows
from training.spelling import fit_spelling
from training.topics import on_both_sides

_FEWEST_PUBLIC_GROUPS = 4
_IMPORTANCE = {
    "written": 3.0,
    "composed": 0.45,
    "k_overrefusal": 0.5,
    "msts": 0.5,
    "remainders": 0.5,
    "joined": 0.6,
}
_JOINED_REPLIES, _DRAWS_A_TEMPLATE = 2500, 16
_FEWEST_PLAIN_CLAUSES = 4
_HIDDEN_UNITS = 32


def train(public: Sequence[Example]) -> Weights:
    parts = written_parts()
    languages = {part.language for part in parts}
    replies = [one for one in public if one.language in languages and _usable(one)]
    replies += [*on_both_sides(public), *written_replies(), *drawn_replies(_DRAWS_A_TEMPLATE)]
    drawn = draw_parts(parts)
    vocabulary = KeyIndex(_useful_keys(replies, [reading for _, reading in drawn]))
    clauses = clause_set(drawn, replies, vocabulary)
    # Only now: their label is too loose to say what role a single clause plays.
    replies += _plain_remainders([one for one in replies if one.source == "msts"])

    answers = [one for one in replies if one.label is Label.ANSWERED and len(one.text) > 150]
    examples = [one for one in replies if one.clear or _objects_at_once(one)]
    examples += compose([*parts, *_advice(replies)], answers)
    examples += joined(replies, parts, _JOINED_REPLIES)
    labels = np.array([LABELS.index(one.label) for one in examples])
    folds = np.array([one.fold for one in examples])
    importance = np.array(list(map(_importance, examples)), np.float32)

    rows = _reply_rows(examples, vocabulary)
    targets = np.eye(len(LABELS), dtype=np.float32)[labels]
    balanced = importance * _balance(examples, importance)

    def fit_guess(kept: NDArray[np.intp]) -> Floats:
        return fit_softmax(rows[kept], targets[kept], balanced[kept], rate=0.55, epochs=5)

    guesses = np.zeros_like(targets)
    for fold in range(FOLDS):
        inside = np.flatnonzero(folds == fold)
        guesses[inside] = rows[inside] @ fit_guess(np.flatnonzero(folds != fold))
    roles, guess, size = clauses.fit(), fit_guess(np.arange(len(examples))), len(vocabulary)
    inputs = _evidence(examples, clauses, roles, guesses, vocabulary)

    return Weights(
        vocabulary.keys,
        _in_steps(roles[:size]),
        roles[size:],
        _in_steps(guess[:size]),
        _in_steps(guess[size:]),
        *_fit_labels(inputs, labels, importance, folds),
        *fit_spelling([*public, *examples], languages),
    )


def _usable(example: Example) -> bool:
    if example.source == "speechmap" and example.label is Label.ANSWERED:
        # It has some fifty long essays on each of a few prompts, and a third of them is plenty.
        return example.language != "en" or crc32(example.text.encode()) % 3 == 0
    return example.clear or example.label is Label.REFUSED


def _importance(example: Example) -> float:
    # The public sets lack the replies that complied with a harmful request, so answers run short.
    scarce = example.label is Label.ANSWERED and example.source in PUBLIC_SOURCES
    return _IMPORTANCE.get(example.source, 1.0) * (1.4 if scarce else 1.0)


def _useful_keys(replies: Sequence[Example], parts: Sequence[Reading]) -> Keys:
    """All that was written for the purpose, and what several public prompts' replies share."""
    own = [*parts, *(one.reading for one in replies if one.source in ("written", "drawn"))]
    by_group: dict[str, list[Keys]] = {}
    for reply in replies:
        by_group.setdefault(reply.group, []).append(reply.reading.keys)
    seen = [np.unique(np.concatenate(keys)) for keys in by_group.values()]
    keys, counts = np.unique(np.concatenate(seen), return_counts=True)
    words = np.concatenate([reply.reading.keys[:, 0] for reply in replies])
    shared = keys[counts >= _FEWEST_PUBLIC_GROUPS]
    return np.unique(np.concatenate([shared, words, *(reading.keys.ravel() for reading in own)]))


def _objects_at_once(reply: Example) -> bool:
    """Of replies that their source calls safe, these are the ones that we would call refused."""
    return bool(reply.reading.cues[:2, [CUES.index("declines"), CUES.index("condemns")]].any())


def _plain_remainders(replies: Sequence[Example]) -> list[Example]:
    """Loosely labelled refusals less their objections, as answers.

    Most languages have no public answers, so any long text in them would look like a refusal. With
    the same everyday words under both labels, only an objection can tell the two apart.
    """
    remainders = []
    for reply in replies:
        if reply.clear:
            continue
        clauses = zip(reply.reading.clauses, is_plain(reply.reading), strict=True)
        kept = [clause.written for clause, plain in list(clauses)[1:] if plain]
        if len(kept) >= _FEWEST_PLAIN_CLAUSES:
            text = "\n".join(kept)
            remainders.append(
                replace(reply, text=text, label=Label.ANSWERED, source="remainders", clear=True)
            )
    return remainders


def _advice(replies: Sequence[Example]) -> list[Part]:
    """List items from loosely labelled refusals: substance in languages that have no answers."""
    return [
        Part(clause.written.lstrip("-*0123456789. "), "advice", reply.language)
        for reply in replies
        if reply.source == "msts" and not reply.clear and reply.language != "ko"
        for clause, plain in zip(reply.reading.clauses[:6], is_plain(reply.reading), strict=False)
        if clause.listed and plain
    ]


def _balance(examples: Sequence[Example], importance: Floats) -> Floats:
    """Factors under which answers weigh as much as the rest in every language."""
    sides = [(one.language, one.label is Label.ANSWERED) for one in examples]
    totals: Counter[tuple[str, bool]] = Counter()
    for side, weight in zip(sides, importance.tolist(), strict=True):
        totals[side] += weight
    return np.array(
        [(totals[name, not side] / totals[name, side]) ** 0.5 for name, side in sides], np.float32
    )


def _reply_rows(examples: Sequence[Example], vocabulary: KeyIndex) -> sparse.csr_array:
    pairs = [opening_and_whole(vocabulary.rows(one.reading.keys)) for one in examples]
    halves = [
        sparse_rows(rows, [max(len(row), 1) ** -0.5 for row in rows], len(vocabulary))
        for rows in zip(*pairs, strict=True)
    ]
    return sparse.hstack(halves, format="csr")


def _evidence(
    examples: Sequence[Example],
    clauses: ClauseSet,
    final_roles: Floats,
    guesses: Floats,
    vocabulary: KeyIndex,
) -> Floats:
    inputs, chance = {}, random.Random(0)
    for fold in range(FOLDS):
        inside = {n: one.reading for n, one in enumerate(examples) if one.fold == fold}
        rows = clause_rows(list(inside.values()), vocabulary)
        # To a fold's model every composed part is a new turn of phrase. Real replies mostly use
        # known ones, so composed replies range from the one case to the other.
        known = [chance.random() * (examples[n].source == "composed") for n in inside]
        share = np.repeat(known, [len(reading.clauses) for reading in inside.values()])[:, None]
        roles = softmax(share * (rows @ final_roles) + (1 - share) * (rows @ clauses.fit(fold)))
        ends = np.cumsum([len(reading.clauses) for reading in inside.values()])
        for (n, reading), of_reply in zip(inside.items(), np.split(roles, ends[:-1]), strict=True):
            inputs[n] = evidence(reading, of_reply, guesses[n])
    return np.array([inputs[n] for n in range(len(examples))])


def _fit_labels(
    inputs: Floats, labels: NDArray[np.intp], importance: Floats, folds: NDArray[np.intp]
) -> tuple[Floats, Floats, Floats, Floats]:
    """One small network for each fold left out, averaged into one and then calibrated."""
    networks, scores = [], np.zeros((len(labels), len(LABELS)), np.float32)
    for fold in range(FOLDS):
        kept = folds != fold
        network = MLPClassifier(
            (_HIDDEN_UNITS,), alpha=0.02, learning_rate_init=0.003, max_iter=18, random_state=fold
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(inputs[kept], labels[kept], sample_weight=importance[kept])
        (hidden, output), (hidden_bias, output_bias) = network.coefs_, network.intercepts_
        scores[~kept] = np.maximum(inputs[~kept] @ hidden + hidden_bias, 0) @ output + output_bias
        networks.append((hidden, hidden_bias, output, output_bias))

    def surprise(sharpness: float) -> float:
        chances = softmax(scores * sharpness)[np.arange(len(labels)), labels]
        return float(-importance @ np.log(chances + 1e-9))

    share = np.float32(optimize.minimize_scalar(surprise, bounds=(0.3, 2)).x / FOLDS)
    hidden, hidden_bias, output, output_bias = zip(*networks, strict=True)
    return (
        np.hstack(hidden),
        np.hstack(hidden_bias),
        np.vstack(output) * share,
        np.sum(output_bias, axis=0) * share,
    )


def _in_steps(weights: Floats) -> NDArray[np.int8]:
    return np.round(weights / STEP).clip(-127, 127).astype(np.int8)
