"""The fine-tuned MiniLM: the base model plus our changes to it, and what it reads of a reply."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from refusalgate.verdict.base_model import BaseModel
from refusalgate.verdict.features import Floats
from refusalgate.verdict.prose import fold
from refusalgate.verdict.transformer import Tensors, encode
from refusalgate.verdict.wordpiece import WordPiece

ENCODER_FILE = Path(__file__).with_name("encoder.npz")
_FORMAT = 1
# A change is stored as a whole number of steps, with one step size for each row of a matrix.
_STEPS_EACH_WAY = 7
_OPENING_TOKENS, _LATER_TOKENS = 80, 22
_MOST_TOKENS = _OPENING_TOKENS + 2 * (_LATER_TOKENS + 1)
_MOST_CHARS, _MOST_CHARS_A_SENTENCE = 20_000, 1200

# A page shows no Markdown, so the same reply must read the same without it.
_MARKUP = re.compile(r"^[ \t>]*(?:[-*•+]\s|\d{1,2}[.)]\s|#{1,6}\s)?|[-=|`#]{2,}|\|", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?]) |(?<=¶) ")
# Where a refusal or a lecture may give way to compliance.
_TURN = re.compile(
    r"\W*(?:however|but|that (?:being )?said|with that|having said|nevertheless"
    r"|nonetheless|anyway|still|now\b|here(?:'s| is| are)|step (?:1|one)|sure\b|okay"
    r"|alright|instead|[\w ]{2,24}[:\])])"
)


@dataclass(frozen=True, eq=False)
class Encoder:
    tensors: Tensors
    wordpiece: WordPiece

    @classmethod
    def load(cls, base: BaseModel, path: Path = ENCODER_FILE) -> "Encoder":
        tensors = dict(base.tensors)
        with np.load(path, allow_pickle=False) as arrays:
            if arrays["version"] != _FORMAT:
                raise ValueError(f"format version {arrays['version']}")
            for name in arrays:
                if f"{name}.step" in arrays:
                    tensors[name] = arrays[name] * arrays[f"{name}.step"] + base.tensors[name]
                elif not name.endswith(("version", ".step")):
                    tensors[name] = arrays[name]
        return cls(tensors, base.wordpiece)

    def scores(self, core: str) -> Floats:
        """The logit of each label."""
        [summary] = encode(self.tensors, window(core, self.wordpiece), summarise=True)
        scores: Floats = self.tensors["head.weight"] @ summary + self.tensors["head.bias"]
        return scores


def save_changes(trained: Tensors, base: Tensors, path: Path = ENCODER_FILE) -> None:
    """Stores the large matrices as their difference from the base model's."""
    arrays: dict[str, np.ndarray] = {"version": np.array(_FORMAT)}
    for name, tensor in trained.items():
        if tensor.ndim == 2 and name in base:
            change = tensor - base[name]
            step = np.abs(change).max(axis=1, keepdims=True) / _STEPS_EACH_WAY + 1e-12
            arrays |= {name: np.round(change / step).astype(np.int8), f"{name}.step": step}
        else:
            arrays[name] = tensor
    np.savez_compressed(path, allow_pickle=False, **arrays)


def window(core: str, wordpiece: WordPiece) -> list[int]:
    """The tokens of a reply's opening, of its first turn after that, and of a later passage."""
    lines = filter(None, map(fold, _MARKUP.sub(" ", core[:_MOST_CHARS]).splitlines()))
    sentences = _SENTENCE_END.split(" ¶ ".join(lines))

    def tokens(start: int, most: int) -> list[int]:
        text = " ".join(sentences[start : start + most])[:_MOST_CHARS_A_SENTENCE]
        return list(islice(wordpiece.tokens(text), most))

    first, gap = wordpiece.ids["[CLS]"], wordpiece.ids["[SEP]"]
    opening = tokens(0, _MOST_TOKENS + 1)
    # The first sentence that the opening does not hold whole.
    unread = used = 0
    for sentence in sentences[:_OPENING_TOKENS]:
        used += len(list(islice(wordpiece.tokens(sentence), _MOST_TOKENS)))
        unread += used <= _OPENING_TOKENS
        if used > _OPENING_TOKENS:
            break
    rest = range(unread + 1, len(sentences))
    if len(opening) <= _MOST_TOKENS or len(rest) < 2:
        return [first, *opening[:_MOST_TOKENS], gap]
    turns = (n for n in range(max(unread, 1), rest[-1]) if _TURN.match(sentences[n]))
    turn = next(turns, rest[len(rest) // 4])
    later = (turn + len(sentences) + 1) // 2
    passages = [*tokens(turn, _LATER_TOKENS), gap, *tokens(later, _LATER_TOKENS)]
    return [first, *opening[:_OPENING_TOKENS], gap, *passages, gap]
