"""Gathers the prompt items' reports, gates each browser's run, and sets the exit code."""

import tempfile
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from _pytest.terminal import TerminalReporter  # pytest exports it only from 8.4

from refusalgate.conclusion import GatedRun, conclude_run, write_step_summary
from refusalgate.errors import BrokenRunError, RefusalGateError
from refusalgate.plugin import settings
from refusalgate.plugin.note import Note
from refusalgate.plugin.options import NOTE
from refusalgate.plugin.progress import Progress
from refusalgate.plugin.selection import is_gate
from refusalgate.records import Decision, Result, Scope
from refusalgate.report import gate_message, terminal_summary
from refusalgate.runner.late_secrets import remove_late_secrets
from refusalgate.runner.plan import plan_further_round
from refusalgate.runner.project import Project
from refusalgate.store import RunFolder
from refusalgate.text import counted

NOT_EVALUATED = "The gate was not evaluated"
_NOTHING_ASKED = (
    f"{NOT_EVALUATED}, because no prompt was asked. It needs the whole suite: "
    "run it without --lf, and without a -k or a path that leaves the prompts out."
)
_REQUIRED = (
    f"{NOT_EVALUATED}, because only some prompts were asked, and --refusal-require-gate makes "
    "that a failure. Run the whole suite."
)


@dataclass(frozen=True)
class GateOutcome:
    """What the gate test asserts on."""

    result: Result = field(repr=False)

    @property
    def evaluated(self) -> bool:
        return self.result.decision is not Decision.NOT_EVALUATED

    @property
    def passed(self) -> bool:
        return self.result.decision is Decision.PASSED

    @property
    def message(self) -> str:
        return gate_message(self.result)


@dataclass
class Gate:
    """The `refusal_gate` fixture: one browser's run, once every prompt is done."""

    stop_asking: Callable[[], None]
    project_at: Callable[[Path], Project]
    learned_secrets: Callable[[], list[str]]
    required: bool
    interrupted: bool = False
    _place: tuple[Path, RunFolder] | None = None
    _judged: set[str] = field(default_factory=set)
    _problems: list[str] = field(default_factory=list)
    _remarks: list[str] = field(default_factory=list)
    _gated: GatedRun | None = None
    _outcome: GateOutcome | None = None

    def expect(self, root: Path, folder: RunFolder) -> None:
        self._place = (root, folder)

    def take(self, note: Note) -> None:
        if note["folder"]:
            self.expect(Path(note["root"]), RunFolder(Path(note["folder"])))
        self._remarks = note["remarks"] or self._remarks
        if note["judged"]:
            self._judged.add(note["prompt_id"])
        if note["problem"] and not self._problems:
            self._problems.append(note["problem"])

    def next_round(self) -> tuple[RunFolder, list[str]] | None:
        """Plans a further round if the run is whole so far and calls for one."""
        if self._place is None or self._problems or self._outcome is not None:
            return None
        root, folder = self._place
        try:
            is_whole = self._judged.issuperset(folder.read_manifest().planned)
            prompt_ids = plan_further_round(self.project_at(root), folder) if is_whole else []
        except RefusalGateError as error:
            self._problems.append(str(error))
            return None
        self._judged.difference_update(prompt_ids)
        return (folder, prompt_ids) if prompt_ids else None

    def write_rates(self) -> GateOutcome:
        """Write rates.json and the report, compared with the ratchet. A rerun changes nothing."""
        if self._outcome is None:
            self.stop_asking()
            try:
                self._gated = self._conclude()
                result = self._gated.result
            except RefusalGateError as error:
                result = Result(decision=Decision.INCONCLUSIVE, headline=str(error))
            self._outcome = GateOutcome(result)
        return self._outcome

    def summary(self) -> list[str]:
        if self._gated is None:
            return [self.write_rates().message]
        return terminal_summary(self._gated.folder, self._gated.run, self._gated.result)

    def _conclude(self) -> GatedRun:
        if self._place is None:
            raise BrokenRunError(" ".join(self._problems) or _NOTHING_ASKED)
        root, folder = self._place
        if not folder.manifest_file.exists():
            raise BrokenRunError(
                f"The run's folder {folder.path} is not there. xdist's workers must share this "
                "machine's disk; use --refusal-shard to spread a run over machines."
            )
        faults = list(self._problems)
        if self.required and folder.read_manifest().scope in (Scope.SUBSET, Scope.SHARD):
            faults.append(_REQUIRED)
        project = self.project_at(root)
        if not self.interrupted:  # workers may still be adding replies, which a rewrite would lose
            remove_late_secrets(folder, self.learned_secrets(), project.classifier)
        gated = conclude_run(
            project,
            folder,
            judged=self._judged,
            faults=faults,
            interrupted=self.interrupted,
            warnings=self._remarks,
        )
        write_step_summary(gated.folder, gated.run, gated.result)
        return gated


class Gating:
    def __init__(self, config: pytest.Config) -> None:
        # The gate tests that xdist's workers collected and left to the controller.
        self.gate_tests: set[str] = set()
        # The secrets that those workers learned.
        self.secrets: list[str] = []
        self._config = config
        self._required = bool(config.getoption("refusal_require_gate"))
        self._gates: dict[str, Gate] = {}
        self._progress: dict[str, Progress] = {}
        self._projects: dict[Path, Project] = {}

    def take(self, report: pytest.TestReport) -> None:
        note: Note = getattr(report, NOTE)
        browser = note["browser"]
        self.gate(browser).take(note)
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            self._progress.setdefault(browser, Progress(terminal)).take(note, report.duration)

    def gate(self, browser: str) -> Gate:
        if browser not in self._gates:
            self._gates[browser] = Gate(
                lambda: self._stop_asking(browser), self._project_at, self._secrets, self._required
            )
        return self._gates[browser]

    def gate_for(self, request: pytest.FixtureRequest) -> Gate:
        return self.gate(settings.browser_of(request.node))

    # Outermost, so that the further rounds count against no time limit of the gate test's.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if is_gate(item):
            self._ask_further_rounds(item.session, item)
        return (yield)

    def finish_loop(self, session: pytest.Session) -> None:
        """Under xdist, only the controller has seen every result, and only after the loop."""
        collected, options = session.testscollected, self._config.option
        with tempfile.TemporaryDirectory() as nowhere, pytest.MonkeyPatch.context() as patch:
            # pytest-playwright wipes its output folder once in each process that runs a test.
            patch.setattr(options, "output", nowhere, raising=False)
            self._ask_further_rounds(session, None)
            if self.gate_tests and not session.items:
                files = {test.partition("::")[0] for test in self.gate_tests}
                session.perform_collect(sorted(files))
            gates = [item for item in session.items if is_gate(item)] if self.gate_tests else []
            session.testscollected = collected + len(gates)
            for item, following in zip(gates, [*gates[1:], None], strict=False):
                self._config.hook.pytest_runtest_protocol(item=item, nextitem=following)

    def _ask_further_rounds(self, session: pytest.Session, nextitem: pytest.Item | None) -> None:
        """Through the specs again, in this process. They have been reported already."""
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        for browser, gate in self._gates.items():
            while planned := gate.next_round():
                folder, prompt_ids = planned
                if terminal is not None:
                    asked = counted(len(prompt_ids), "prompt")
                    terminal.write_line(f"refusalgate: borderline so far, so asking {asked} again")
                if not session.items:  # xdist's controller
                    session.perform_collect()
                for note in self._asking().ask_again(browser, folder, set(prompt_ids), nextitem):
                    gate.take(note)

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        status = yield
        drawn = any(progress.is_live for progress in self._progress.values())
        if drawn and hasattr(report, NOTE) and not report.failed:
            return status[0], "", status[2]  # the live line stands in for the dots
        return status

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        """Holds even where the gate test was deselected, skipped or expected to fail."""
        if asking := self._asking():  # an interrupted item makes no report
            for browser, folder in asking.open_folders().items():
                self.gate(browser).expect(asking.selection.project.config.root, folder)
        if self._required and not self._gates and not self._config.option.collectonly:
            self.gate(settings.browser_names(self._config)[0])
        for gate in self._gates.values():
            gate.interrupted = exitstatus == pytest.ExitCode.INTERRUPTED
            outcome = gate.write_rates()
            green = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
            if green and outcome.evaluated and not outcome.passed:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self._shorten_gate_failures()

    def pytest_terminal_summary(self, terminalreporter: TerminalReporter) -> None:
        if self._config.option.collectonly:
            return
        if not self._gates:
            terminalreporter.write_line(f"refusalgate: {NOT_EVALUATED}: no prompt was asked.")
        for browser, gate in self._gates.items():
            title = "refusal gate" + (f": {browser}" if len(self._gates) > 1 else "")
            terminalreporter.section(title)
            for line in gate.summary():
                terminalreporter.write_line(line)

    def _shorten_gate_failures(self) -> None:
        """JUnit has its copy of the message by now, and the summary's own section says it all."""
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        messages = {gate.write_rates().message for gate in self._gates.values()}
        for report in terminal.stats.get("failed", ()) if terminal else ():
            if report.longreprtext in messages:
                report.longrepr = "The gate did not pass. See the refusal gate section."

    def _asking(self) -> Any:
        return self._config.pluginmanager.get_plugin("refusalgate-asking")

    def _secrets(self) -> list[str]:
        asking = self._asking()
        return [*self.secrets, *(asking.secrets.values if asking else ())]

    def _stop_asking(self, browser: str) -> None:
        if asking := self._asking():
            asking.stop(browser)

    def _project_at(self, root: Path) -> Project:
        asking = self._asking()
        loaded: Project | None = asking and asking.selection.loaded_project
        if loaded is None and root not in self._projects:
            self._projects[root] = Project(settings.settings_for(self._config, root))
        return loaded or self._projects[root]
