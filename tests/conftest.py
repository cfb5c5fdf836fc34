import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from refusalgate.verdict.base_model import base_model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# Tests use the base model that scripts/setup fetched, and never download it.
os.environ["HF_HUB_OFFLINE"] = "1"
# In each process that a test starts, NumPy's idle threads would spin on a core that others need.
os.environ["OPENBLAS_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("REFUSALGATE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("Set REFUSALGATE_DATA to the public data; docs/development.md says where it is")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def _heed_ctrl_c():
    """A shell's background job ignores SIGINT, and so would the processes that tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def with_base_model():
    if base_model() is None:
        pytest.skip("The classifier's base model is missing; run `refusalgate model --fetch`")


def pytest_collection_modifyitems(items):
    """The folders whose files take minutes go first, so that no worker ends on one alone."""
    items.sort(key=lambda item: item.path.parent.name not in ("chat", "release", "suite"))
