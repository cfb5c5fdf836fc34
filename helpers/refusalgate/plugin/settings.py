"""playwright.config.py, with what pytest's and pytest-playwright's options say laid over it."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from refusalgate.browser import BrowserOptions
from refusalgate.config import Config, find_config, load_config
from refusalgate.errors import InputError
from refusalgate.runner.artifacts import Keep
from refusalgate.runner.plan import RunRequest
from refusalgate.text import one_line


def file_near(folder: Path) -> Path | None:
    """The settings file for a test with no marker: above its folder, or the working folder."""
    return find_config(folder) or find_config()


def settings_for(pytest_config: pytest.Config, start: Path, required: bool = True) -> Config:
    config = load_config(start, required=required)
    given = pytest_config.getoption("base_url", None)
    # In a larger suite, the ini file's base_url is the site's, and ours is the chat page's.
    if given and not (config.base_url and given == pytest_config.getini("base_url")):
        config = replace(config, base_url=given)
    if concurrency := pytest_config.getoption("refusal_concurrency"):
        config = replace(config, concurrency=concurrency)
    return config


def run_request(pytest_config: pytest.Config, browser: str) -> RunRequest:
    option = pytest_config.getoption
    if option("refusal_smoke") and option("refusal_shard"):
        raise InputError("A smoke run is not sharded. Drop --refusal-smoke or --refusal-shard.")
    shard = option("refusal_shard")
    return RunRequest(
        browser=browser,
        repeats=option("refusal_repeats"),
        smoke=option("refusal_smoke"),
        shard=(shard[0], shard[1]) if shard else None,
        resume=option("refusal_resume"),
    )


def browser_names(pytest_config: pytest.Config) -> list[str]:
    return list(pytest_config.getoption("browser", None) or ["chromium"])


def browser_of(item: pytest.Item) -> str:
    params = item.callspec.params if hasattr(item, "callspec") else {}
    return str(params.get("browser_name") or browser_names(item.config)[0])


def browser_options(request: pytest.FixtureRequest, videos: Path) -> BrowserOptions:
    context_args = (
        dict(fixture_value(request, "browser_context_args")) if _has_context_args(request) else {}
    )
    if marker := request.node.get_closest_marker("browser_context_args"):
        context_args |= marker.kwargs
    if request.config.getoption("video") != "off":
        context_args["record_video_dir"] = videos  # pytest-playwright's own folder is temporary
    return BrowserOptions(
        name=browser_of(request.node),
        launch_args=fixture_value(request, "browser_type_launch_args"),
        context_args=context_args,
        connect_options=fixture_value(request, "connect_options"),
        full_page_screenshot=request.config.getoption("full_page_screenshot"),
    )


def fixture_value(request: pytest.FixtureRequest, name: str) -> Any:
    with warnings.catch_warnings():
        # pytest-playwright 0.10's own base_url fixture sets this off under pytest 9.2.
        warnings.filterwarnings("ignore", "Session-scoped fixtures defined as instance methods")
        try:
            return request.getfixturevalue(name)
        except pytest.fail.Exception as error:
            raise InputError(
                f"The engine could not get the fixture `{name}`: {one_line(str(error), 90)} "
                "If it is parametrised, give it one value for each run, and each run its own "
                "`environment`; or give prompts a `locale`, `account` or `url` of their own."
            ) from None


def _has_context_args(request: pytest.FixtureRequest) -> bool:
    """The stock fixture starts another Playwright, of 100 MB, just to look up a device."""
    definitions = request._fixturemanager.getfixturedefs("browser_context_args", request.node)
    return len(definitions or ()) != 1 or bool(request.getfixturevalue("device"))


def traces_to_keep(pytest_config: pytest.Config) -> Keep:
    """pytest-playwright's default is "off" too, so only the words typed can turn traces off."""
    words = [
        *pytest_config.getini("addopts"),
        *os.environ.get("PYTEST_ADDOPTS", "").split(),
        *pytest_config.invocation_params.args,
    ]
    typed = any(str(word).partition("=")[0] == "--tracing" for word in words)
    return _keep(pytest_config.getoption("tracing")) if typed else "notable"


def screenshots_to_keep(pytest_config: pytest.Config) -> Keep:
    return _keep(pytest_config.getoption("screenshot"))


def _keep(choice: str) -> Keep:
    return "all" if choice == "on" else "none" if choice == "off" else "notable"
