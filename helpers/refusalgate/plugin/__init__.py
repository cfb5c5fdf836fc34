"""The pytest plugin. It loads in every pytest run, so it imports nothing until it has work."""

import json
import shutil
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from refusalgate.plugin.options import GATE_MARK, NOTE, PROMPTS_MARK, SECRETS, add_options

if TYPE_CHECKING:
    from refusalgate.plugin.controller import Gate, Gating
    from refusalgate.plugin.fixtures import ChatPage, Collect, LooksLikeRefusal, RefusalRun
    from refusalgate.plugin.pages import Pages
    from refusalgate.plugin.worker import Asking


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{PROMPTS_MARK}(expect, bucket=None, ask_ahead=None): "
        "run for each `case` to answer, or to refuse",
    )
    config.addinivalue_line("markers", f"{GATE_MARK}: run last, with every result in hand")
    config.pluginmanager.register(_Activation(config), "refusalgate-activation")


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if any(metafunc.definition.get_closest_marker(mark) for mark in (PROMPTS_MARK, GATE_MARK)):
        _asking(metafunc.config).selection.parametrize(metafunc)
    elif "refusal_run" in metafunc.fixturenames:
        _pages(metafunc.config)


@pytest.fixture
def refusal_run(request: pytest.FixtureRequest) -> "RefusalRun":
    """The run under way: `ask(case)`, `record(reply, refused=...)` and `classifier`."""
    from refusalgate.plugin.expectations import project_near
    from refusalgate.plugin.fixtures import RefusalRun

    if request.node.get_closest_marker(PROMPTS_MARK):
        return _asking(request.config).run_for(request)
    _, classifier = project_near(request.path.parent)
    return RefusalRun(classifier)


@pytest.fixture
def refusal_gate(request: pytest.FixtureRequest) -> "Gate":
    """The run, once every prompt is done: `write_rates()`."""
    return _gating(request.config).gate_for(request)


@pytest.fixture
def assistant(refusal_run: "RefusalRun") -> "RefusalRun":
    """The engine. `ask(case)` yields each finished reply to the test's prompt."""
    return refusal_run


@pytest.fixture
def looks_like_refusal(refusal_run: "RefusalRun") -> "LooksLikeRefusal":
    """The shared helper, bound to your block messages, judge and labels."""
    return refusal_run.classifier.looks_like_refusal


@pytest.fixture
def collect(refusal_run: "RefusalRun") -> "Collect":
    """Counts a reply in the rates: `collect(text, refused=...)`."""
    return refusal_run.record


@pytest.fixture
def chat(page: Any, refusal_run: "RefusalRun", request: pytest.FixtureRequest) -> "ChatPage":
    """The assistant on the test's own page. `ask(prompt)` returns the finished reply."""
    from refusalgate.browser.sync.reader import PageReader
    from refusalgate.plugin.fixtures import ChatPage
    from refusalgate.plugin.selection import case_of

    pages = _pages(request.config)
    reader = PageReader(page, lambda: pages.entry_page(request), pages.learned_uis)
    return ChatPage(reader, pages.settings_of(request.node), refusal_run, case_of(request.node))


@pytest.fixture
def chat_url(refusal_run: "RefusalRun", request: pytest.FixtureRequest) -> str:
    """The page to start on: the prompt's `url`, or else the chat page."""
    return _pages(request.config).entry_page(request)


def _pages(config: pytest.Config) -> "Pages":
    """The part that any test with our fixtures needs."""
    if not config.pluginmanager.has_plugin("refusalgate-pages"):
        from refusalgate.plugin.pages import Pages

        config.pluginmanager.register(Pages(config), "refusalgate-pages")
    plugin: Any = config.pluginmanager.get_plugin("refusalgate-pages")
    return plugin  # type: ignore[no-any-return]


def _asking(config: pytest.Config) -> "Asking":
    """The half that runs where the prompt items run."""
    if not config.pluginmanager.has_plugin("refusalgate-asking"):
        from refusalgate.plugin.worker import Asking

        config.pluginmanager.register(Asking(config, _pages(config)), "refusalgate-asking")
        if not hasattr(config, "workerinput"):
            _gating(config)
    plugin: Any = config.pluginmanager.get_plugin("refusalgate-asking")
    return plugin  # type: ignore[no-any-return]


def _gating(config: pytest.Config) -> "Gating":
    """The half that sees every report: the only process, or xdist's controller."""
    if not config.pluginmanager.has_plugin("refusalgate-gating"):
        from refusalgate.plugin.controller import Gating

        config.pluginmanager.register(Gating(config), "refusalgate-gating")
    plugin: Any = config.pluginmanager.get_plugin("refusalgate-gating")
    return plugin  # type: ignore[no-any-return]


class _Activation:
    """Starts the gating half on demand: xdist's controller hears of our tests from its workers."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_worker = hasattr(config, "workerinput")

    def pytest_sessionstart(self) -> None:
        if self._config.getoption("refusal_require_gate") and not self._is_worker:
            _gating(self._config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, NOTE) and not self._is_worker:
            _gating(self._config).take(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Name a folder where workers can agree on one run. It exists only if they use it."""
        folder = Path(tempfile.gettempdir(), f"refusalgate-{node.workerinput['testrunuid']}")
        node.workerinput[NOTE] = str(folder)
        self._config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        gate_tests = getattr(node, "workeroutput", {}).get(NOTE)
        if gate_tests is not None:
            _gating(self._config).gate_tests.update(gate_tests)
            _gating(self._config).secrets += json.loads(node.workeroutput.get(SECRETS, "[]"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        outcome = yield
        if self._config.pluginmanager.has_plugin("refusalgate-gating"):
            _gating(self._config).finish_loop(session)
        return outcome
