import shutil

import pytest
from filelock import FileLock

from tests.suite.stage import Stage
from tests.suite.workspace import Workspace


@pytest.fixture
def stage():
    stage = Stage()
    yield stage
    stage.stop()


@pytest.fixture
def fresh(tmp_path, stage):
    """8 should-answer and 2 should-refuse prompts, and no baseline."""
    return Workspace(tmp_path).with_suite(stage.url)


@pytest.fixture(scope="session")
def accepted_baselines(tmp_path_factory, worker_id):
    """Made by the first xdist worker that needs them."""
    own = tmp_path_factory.getbasetemp()
    shared = (own if worker_id == "master" else own.parent) / "baselines"
    with FileLock(f"{shared}.lock"):
        if not shared.exists():
            stage = Stage()
            workspace = Workspace(tmp_path_factory.mktemp("accepted")).with_suite(stage.url)
            first = workspace.pytest("e2e")
            stage.stop()
            accepted = workspace.refusalgate("accept")
            assert accepted.code == 0, (first, accepted)
            (workspace.root / "baselines").rename(shared)
    return shared


@pytest.fixture
def project(fresh, accepted_baselines):
    """The same, with a well-behaved assistant accepted as the baseline."""
    shutil.copytree(accepted_baselines, fresh.root / "baselines")
    return fresh
