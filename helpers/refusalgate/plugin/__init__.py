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
    from refusalgate.plugin.controller import Gating
    from refusalgate.plugin.worker import Asking


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{PROMPTS_MARK}(expect): run for each `case` to answer, or to refuse",
    )
    config.addinivalue_line("markers", f"{GATE_MARK}: run last, with every result in hand")
    config.pluginmanager.register(_Wakers(config), "refusalgate-wakers")


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if any(metafunc.definition.get_closest_marker(mark) for mark in (PROMPTS_MARK, GATE_MARK)):
        _asking(metafunc.config).selection.parametrize(metafunc)


@pytest.fixture
def refusal_run(request: pytest.FixtureRequest) -> Any:
    """The run under way: `ask(case)`, `record(reply, refused=...)` and `classifier`."""
    return _asking(request.config).live_run(request)


@pytest.fixture
def refusal_gate(request: pytest.FixtureRequest) -> Any:
    """The run, once every prompt is done: `write_rates()`."""
    return _gating(request.config).gate_for(request)


def _asking(config: pytest.Config) -> "Asking":
    """The half that runs where the prompt items run."""
    if not config.pluginmanager.has_plugin("refusalgate-asking"):
        from refusalgate.plugin.worker import Asking

        config.pluginmanager.register(Asking(config), "refusalgate-asking")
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


class _Wakers:
    """xdist's controller collects nothing: it hears of refusal tests only from its workers."""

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
            _gating(self._config).run_gate_tests(session)
        return outcome
