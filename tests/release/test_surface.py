"""Whatever a release offered to programs is still there. Never remove a line from a sample."""

from pathlib import Path

import pytest

from tests.release.surface import facts

RELEASES = sorted(Path(__file__).parent.glob("version_*/surface.txt"))


@pytest.mark.parametrize("sample", RELEASES, ids=lambda path: path.parent.name)
def test_the_released_surface_is_kept(sample):
    released = set(sample.read_text("utf-8").splitlines())
    assert sorted(released.difference(facts())) == []
