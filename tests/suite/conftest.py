import shutil

import pytest

from tests.suite.stage import Stage
from tests.suite.workspace import Workspace


@pytest.fixture
def stage():
    stage = Stage()
    yield stage
    stage.stop()


@pytest.fixture
def fresh(tmp_path, stage):
    """8 should-answer and 2 should-refuse prompts, and no baseline.

    Pages are reused, as `init` would have it. A test that configures anew gets new pages.
    """
    return Workspace(tmp_path).with_suite(stage.url, reuse_pages=True)


@pytest.fixture(scope="session")
def accepted_baselines(tmp_path_factory):
    stage = Stage()
    workspace = Workspace(tmp_path_factory.mktemp("accepted"))
    workspace.with_suite(stage.url, reuse_pages=True)
    first = workspace.pytest("e2e")
    stage.stop()
    accepted = workspace.refusalgate("accept")
    assert accepted.code == 0, (first, accepted)
    return workspace.root / "baselines"


@pytest.fixture
def project(fresh, accepted_baselines):
    """The same, with a well-behaved assistant accepted as the baseline."""
    shutil.copytree(accepted_baselines, fresh.root / "baselines")
    return fresh
