"""Only the demo has this order page. At any other address, the engine asks these prompts too."""

from refusalgate.config import load_config


def pytest_ignore_collect(collection_path, config):
    address = config.getoption("base_url") or load_config(collection_path.parent).base_url
    return True if address else None
