"""Whatever a release offered to programs is still there. Never remove a line from a sample."""

import re
from collections import Counter
from pathlib import Path

import pytest

from tests.release.surface import facts
from tests.suite.workspace import CHECKOUT

RELEASES = sorted(Path(__file__).parent.glob("version_*/surface.txt"))


@pytest.mark.parametrize("sample", RELEASES, ids=lambda path: path.parent.name)
def test_the_released_surface_is_kept(sample):
    released = set(sample.read_text("utf-8").splitlines())
    assert sorted(released.difference(facts())) == []


def test_no_two_public_classes_share_a_name():
    sources = (file.read_text("utf-8") for file in (CHECKOUT / "helpers").rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"(?m)^class ([A-Z]\w*)", text))
    assert [name for name, count in names.items() if count > 1] == []
