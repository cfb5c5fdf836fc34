"""The pretrained all-MiniLM-L6-v2: where it is kept, whether it is whole, and its embeddings."""

import hashlib
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from refusalgate.errors import InputError
from refusalgate.verdict.features import Floats
from refusalgate.verdict.transformer import Tensors, encode, mapped_tensors
from refusalgate.verdict.wordpiece import WordPiece

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
FOLDER_VARIABLE = "REFUSALGATE_MODEL"
_OFF = "off"
_DIMENSIONS = 384
_MOST_TOKENS = 128  # the length that the model was trained on
_MOST_CHARS = 4000
# The encoder is kept for each model object, so all threads must get the same one.
_OPENING = threading.Lock()


@dataclass(frozen=True)
class ModelFile:
    name: str
    size: int
    sha256: str

    def is_at(self, path: Path) -> bool:
        try:
            status = path.stat()
            return status.st_size == self.size and _digest(path, status.st_mtime_ns) == self.sha256
        except OSError:
            return False


VOCABULARY = ModelFile(
    "vocab.txt", 231_508, "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"
)
TENSORS = ModelFile(
    "model.safetensors",
    90_868_376,
    "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
)
FILES = (VOCABULARY, TENSORS)


@dataclass(frozen=True, eq=False)
class BaseModel:
    tensors: Tensors
    wordpiece: WordPiece

    def embedding(self, text: str) -> Floats:
        ids = self.wordpiece.ids
        words = islice(self.wordpiece.tokens(text[:_MOST_CHARS]), _MOST_TOKENS - 2)
        mean: Floats = encode(self.tensors, [ids["[CLS]"], *words, ids["[SEP]"]]).mean(axis=0)
        return mean / np.float32(np.linalg.norm(mean))


def embeddings(texts: Sequence[str]) -> Floats | None:
    """One unit vector for the opening of each text, or None without the base model."""
    if (model := base_model()) is None:
        return None
    return np.array([model.embedding(text) for text in texts], np.float32).reshape(-1, _DIMENSIONS)


def base_model() -> BaseModel | None:
    """None when it is switched off or not yet fetched. This never downloads."""
    folder = model_folder()
    if folder is None:
        return None
    with _OPENING:
        missing = missing_files(folder)
        model = None if missing else _opened(folder)
    if missing and os.environ.get(FOLDER_VARIABLE):
        raise InputError(
            f"{FOLDER_VARIABLE} names {folder}, where {missing[0].name} is missing or is not that "
            f"of {REPOSITORY}. Run `refusalgate model --fetch`, or copy the file there, or set "
            f"{FOLDER_VARIABLE}={_OFF} to use the light model alone."
        )
    return model


def model_folder() -> Path | None:
    """The folder that the user names, or else the cache. None when the model is switched off."""
    named = os.environ.get(FOLDER_VARIABLE)
    if not named:
        return _cache_folder()
    return None if named.lower() == _OFF else Path(named).expanduser()


def missing_files(folder: Path) -> list[ModelFile]:
    return [file for file in FILES if not file.is_at(folder / file.name)]


def _cache_folder() -> Path:
    return user_cache_path("refusalgate", appauthor=False) / REPOSITORY.partition("/")[2]


@cache
def _digest(path: Path, _modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _opened(folder: Path) -> BaseModel:
    return BaseModel(mapped_tensors(folder / TENSORS.name), WordPiece(folder / VOCABULARY.name))
