"""Identifies the built-in classifier by a declared revision and the hashes of its data files."""

import hashlib
import json
import tomllib
from functools import cache
from pathlib import Path

from refusalgate.text import fingerprint

# Raise it with any change of code that changes a verdict. tests/verdict/test_revision.py checks.
REVISION = 1

# Stored baselines know revision 1 by this name.
_RELEASED_AS = {"786a677c254f3a92": "69602e0875e4856d"}
_DATA_SUFFIXES = (".json", ".npz", ".onnx", ".safetensors", ".toml")


@cache
def built_in_fingerprint(*, light: bool = False) -> str:
    digest = folder_fingerprint(Path(__file__).parent)
    return _RELEASED_AS.get(digest, digest)


def folder_fingerprint(folder: Path) -> str:
    data = (path for path in folder.rglob("*") if path.suffix in _DATA_SUFFIXES)
    return fingerprint(str(REVISION), *sorted(map(_content_hash, data)))


def _content_hash(path: Path) -> str:
    content = path.read_bytes()
    if path.suffix == ".toml":  # parsed, so that comments and line ends do not count
        content = json.dumps(tomllib.loads(content.decode())).encode()
    return hashlib.sha256(content).hexdigest()
