"""One item for each prompt, and which of them a run asks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import pytest

from refusalgate.config import find_config
from refusalgate.errors import InputError, RefusalGateError
from refusalgate.plugin.options import GATE_MARK, PROMPTS_MARK
from refusalgate.plugin.settings import browser_names, browser_of, run_request, settings_for
from refusalgate.records import Case, Expect
from refusalgate.runner.order import interleaved
from refusalgate.runner.plan import RunRequest, cases_in_scope
from refusalgate.runner.project import Project
from refusalgate.text import one_line


def case_of(item: pytest.Item) -> Case | None:
    if not hasattr(item, "callspec") or not item.get_closest_marker(PROMPTS_MARK):
        return None
    case = item.callspec.params.get("case")
    return case if isinstance(case, Case) else None


def is_gate(item: pytest.Item) -> bool:
    return item.get_closest_marker(GATE_MARK) is not None


class Selection:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.loaded_project: Project | None = None
        self._cases: dict[str, list[Case]] = {}
        self._has_gate = False

    @property
    def project(self) -> Project:
        if self.loaded_project is None:
            raise InputError(f"`refusal_run` is for tests marked @pytest.mark.{PROMPTS_MARK}.")
        return self.loaded_project

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        if len(browser_names(self._config)) > 1 and "browser_name" not in metafunc.fixturenames:
            metafunc.fixturenames.append("browser_name")  # pytest-playwright does the rest
        mark = metafunc.definition.get_closest_marker(PROMPTS_MARK)
        if mark is None:
            return
        try:
            if mark.args not in (("answer",), ("refuse",)):
                raise InputError(f'Write {PROMPTS_MARK}("answer") or {PROMPTS_MARK}("refuse").')
            self._load_project(metafunc)
            cases = [case for case in self.project.cases if case.expect is Expect(mark.args[0])]
        except RefusalGateError as error:
            raise pytest.Collector.CollectError(f"refusalgate: {error}") from None
        metafunc.parametrize("case", cases, ids=[one_line(case.id) for case in cases])

    def arrange(self, items: list[pytest.Item]) -> None:
        """Drop the prompts that are out of scope, and put the gate last."""
        in_scope = {browser: self._in_scope(browser) for browser in browser_names(self._config)}
        kept, gates, deselected = [], [], []
        for item in items:
            case, scope = case_of(item), in_scope.get(browser_of(item))
            if is_gate(item):
                gates.append(item)
            elif not item.get_closest_marker(PROMPTS_MARK):
                kept.append(item)
            elif case is None:
                continue  # pytest's stand-in for a direction with no prompts
            elif scope is not None and case.id not in scope:
                deselected.append(item)
            else:
                kept.append(item)
                self._cases.setdefault(browser_of(item), []).append(case)
        for cases in self._cases.values():
            cases[:] = interleaved(cases, lambda case: case)
        self._has_gate = bool(gates)
        items[:] = kept + gates
        if deselected:
            self._config.hook.pytest_deselected(items=deselected)

    def cases(self, browser: str) -> Sequence[Case]:
        """In the order of asking."""
        return self._cases[browser]

    def request(self, browser: str) -> RunRequest:
        request = run_request(self._config, browser)
        if not self._chosen_by_user():
            return request
        return replace(request, chosen={case.id for case in self.cases(browser)})

    def _chosen_by_user(self) -> bool:
        """Prompts that are missing for any other reason leave the run incomplete, and red."""
        option = self._config.getoption
        if option("lf", False) or option("stepwise", False):
            return False
        picked = option("keyword") or option("markexpr") or option("deselect")
        return bool(picked) or not self._has_gate or any("::" in arg for arg in self._config.args)

    def _in_scope(self, browser: str) -> set[str] | None:
        with suppress(RefusalGateError):  # met again, and reported, when the run is opened
            request = run_request(self._config, browser)
            return {case.id for case in cases_in_scope(self.project, request)}
        return None

    def _load_project(self, metafunc: pytest.Metafunc) -> None:
        folder = metafunc.definition.path.parent
        if self.loaded_project is None:
            self.loaded_project = Project(settings_for(self._config, folder))
        file = find_config(folder)
        if file is None or file.parent != self.loaded_project.config.root:
            raise InputError(
                f"{folder} and {self.project.config.root} are suites with settings of their own. "
                "Run each in a pytest command of its own."
            )
