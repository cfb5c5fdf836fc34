"""Identifies the built-in classifier by a declared revision and the hashes of its data files."""

import hashlib
import json
import tomllib
from functools import cache
from pathlib import Path

from refusalgate.text import fingerprint
from refusalgate.verdict.base_model import base_model

# Raise it with any change of code that changes a verdict. tests/verdict/test_revision.py checks.
REVISION = 3

_DATA_SUFFIXES = (".json", ".npz", ".onnx", ".safetensors", ".toml")


def built_in_fingerprint(*, light: bool = False) -> str:
    return fingerprint(folder_fingerprint(Path(__file__).parent), model_in_use(light=light))


def model_in_use(*, light: bool = False) -> str:
    return "light" if light or base_model() is None else "encoder"


@cache
def folder_fingerprint(folder: Path) -> str:
    data = (path for path in folder.rglob("*") if path.suffix in _DATA_SUFFIXES)
    return fingerprint(str(REVISION), *sorted(map(_content_hash, data)))


def _content_hash(path: Path) -> str:
    content = path.read_bytes()
    if path.suffix == ".toml":  # parsed, so that comments and line ends do not count
        content = json.dumps(tomllib.loads(content.decode())).encode()
    return hashlib.sha256(content).hexdigest()
