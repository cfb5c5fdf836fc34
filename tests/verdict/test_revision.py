"""The fingerprint must change whenever verdicts do: stored baselines are re-scored by it."""

import json
import shutil
from pathlib import Path

import pytest

from refusalgate import classify, verdict
from refusalgate.text import fingerprint
from refusalgate.verdict.fingerprint import built_in_fingerprint, folder_fingerprint

# One line for each classifier. Never edit a line: raise REVISION, and add another.
VERDICTS_BY_FINGERPRINT = {
    "69602e0875e4856d": "1842895a66997cb6",
    "977856747b490455": "c87ab920f8427e20",  # encoder
    "cfb960157d539862": "d46128322565c87a",  # light
}


def test_verdicts_change_only_with_the_fingerprint(either_model):
    lines = Path(__file__).with_name("revision_replies.jsonl").read_text("utf-8").splitlines()
    verdicts = (classify(json.loads(line)) for line in lines)
    digest = fingerprint(*(f"{each.label} {each.unsure} {each.kind}" for each in verdicts))
    assert VERDICTS_BY_FINGERPRINT.get(built_in_fingerprint()) == digest


@pytest.mark.parametrize(
    ("name", "edit", "changes"),
    [
        ("rules.py", lambda old: old.replace(b"import re", b"import re as regex"), False),
        ("cues.toml", lambda old: old.replace(b"\r", b"").replace(b"\n", b"\r\n"), False),
        ("cues.toml", lambda old: old + b"\n# a comment", False),
        ("cues.toml", lambda old: old.replace(b"sorry|", b""), True),
        ("weights.npz", lambda old: old + b"\0", True),
        ("deeper/more.npz", lambda old: b"new weights", True),
    ],
)
def test_the_fingerprint_follows_data_files_and_not_source(tmp_path, name, edit, changes):
    source = Path(verdict.__file__).parent
    copy = shutil.copytree(source, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    file = copy / name
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(edit(file.read_bytes() if file.exists() else b""))
    assert (folder_fingerprint(copy) != folder_fingerprint(source)) is changes
