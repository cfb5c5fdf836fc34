"""The light model's numbers, and the sums that turn a reading into scores."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from refusalgate.records import Label
from refusalgate.verdict.features import Floats, KeyIndex, Keys, Reading, Rows, opening_and_whole
from refusalgate.verdict.roles import outline

LABELS = tuple(Label)
WEIGHTS_FILE = Path(__file__).with_name("weights.npz")
_FORMAT = 2
# The two large tables are whole numbers of these steps, which makes the file small.
STEP = 1 / 16


@dataclass(frozen=True)
class Weights:
    # Sorted hashes: the file holds no text.
    vocabulary: Keys
    # From a clause's keys and cues to its role. The last row of `role_cues` is the bias.
    role_keys: NDArray[np.int8]
    role_cues: Floats
    # From the keys of the opening, and of the whole reply, to a first guess at the label.
    opening_keys: NDArray[np.int8]
    whole_keys: NDArray[np.int8]
    # From the outline and that guess to the label, through one hidden layer.
    hidden: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats
    # From runs of letters to "an unknown language", and to "English". Each ends in its bias.
    spelling: Floats
    english: Floats

    @classmethod
    def load(cls, path: Path = WEIGHTS_FILE) -> "Weights":
        with np.load(path, allow_pickle=False) as arrays:
            if arrays["version"] != _FORMAT:
                raise ValueError(f"format version {arrays['version']}")
            return cls(**{field.name: arrays[field.name] for field in fields(cls)})

    def save(self, path: Path = WEIGHTS_FILE) -> None:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        np.savez_compressed(path, version=_FORMAT, **arrays)

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex(self.vocabulary)

    def scores(self, reading: Reading) -> tuple[Floats, Floats]:
        """The logit of each label, and the probability of each role for each clause."""
        rows = self.index.rows(reading.keys)
        by_token = self.role_keys.take(rows.T, 0).sum(axis=0, dtype=np.int16)
        sums = np.add.reduceat(by_token.astype(np.float32), reading.starts)
        scores = sums * (STEP / np.sqrt(reading.sizes))[:, None]
        roles = softmax(scores + reading.cues @ self.role_cues[:-1] + self.role_cues[-1])
        opening, whole = opening_and_whole(rows)
        guess = _total(self.opening_keys, opening) + _total(self.whole_keys, whole)
        hidden = np.maximum(evidence(reading, roles, guess) @ self.hidden + self.hidden_bias, 0)
        return hidden @ self.output + self.output_bias, roles


def evidence(reading: Reading, roles: Floats, guess: Floats) -> Floats:
    """The hidden layer's input."""
    return np.concatenate([outline(reading, roles), (guess - guess.mean()) / 4], dtype=np.float32)


def softmax(scores: NDArray[np.floating]) -> Floats:
    raised = np.exp(scores - scores.max(axis=-1, keepdims=True), dtype=np.float32)
    shares: Floats = raised / raised.sum(axis=-1, keepdims=True)
    return shares


def _total(table: NDArray[np.int8], rows: Rows) -> Floats:
    total: Floats = np.ones(len(rows), np.float32) @ table.take(rows, 0).astype(np.float32)
    return total * np.float32(STEP * max(len(rows), 1) ** -0.5)
