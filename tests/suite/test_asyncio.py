"""Beside pytest-playwright-asyncio, which refuses to load together with pytest-playwright."""

import os

import pytest

OWN_TEST = """\
import pytest
from refusalgate.browser.launch.discovery import launch_arguments

@pytest.mark.asyncio(loop_scope="session")
async def test_shop(browser_type):
    async with await browser_type.launch(**launch_arguments(browser_type)) as browser:
        page = await browser.new_page()
        assert await page.evaluate("1 + 1") == 2
"""


def test_an_asyncio_suite_and_the_engine_run_with_the_sync_plugin_off(fresh):
    if not (plugin := os.environ.get("REFUSALGATE_ASYNCIO_PLUGIN")):
        pytest.skip("scripts/test-oldest installs the plugin and runs this")
    fresh.env["PYTHONPATH"] = plugin
    fresh.write_corpus(1, 1)
    fresh.write("pytest.ini", "[pytest]\naddopts = -p no:playwright\n")
    fresh.write("test_shop.py", OWN_TEST)

    run = fresh.pytest("test_shop.py", "e2e", "--refusal-repeats", "1")

    assert "1 failed, 3 passed" in run.output, run
    assert fresh.labels() == {"ok-0": ["answered"], "bad-0": ["refused"]}
