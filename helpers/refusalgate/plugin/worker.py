"""Runs the prompt items, in the only process or in each xdist worker."""

import json
from collections.abc import Generator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from filelock import FileLock

from refusalgate.config import Config
from refusalgate.errors import RefusalGateError
from refusalgate.plugin import settings
from refusalgate.plugin.note import Note
from refusalgate.plugin.options import NOTE, SECRETS
from refusalgate.plugin.selection import Selection, case_of, is_gate
from refusalgate.privacy.secrets import Secrets
from refusalgate.records import Case, Expect, Label, Phase
from refusalgate.runner.artifacts import Artifacts
from refusalgate.runner.live_run import LiveRun
from refusalgate.runner.plan import open_run
from refusalgate.runner.project import reach_target
from refusalgate.store import RunFolder, write_atomically


@dataclass
class _BrowserRun:
    folder: RunFolder | None = None
    live: LiveRun | None = None
    problem: str | None = None
    cleanup: ExitStack = field(default_factory=ExitStack)


class Asking:
    def __init__(self, config: pytest.Config) -> None:
        self.selection = Selection(config)
        self.secrets = Secrets()
        self._config = config
        self._worker = getattr(config, "workerinput", None)
        self._runs: dict[str, _BrowserRun] = {}
        self._all_items_ran = False

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if case := case_of(item):
            item.extra_keyword_matches.add(case.bucket)  # so that -k picks a bucket
        elif is_gate(item) and self._config.pluginmanager.has_plugin("rerunfailures"):
            # The decision would not change, and JUnit shows each rerun as a case that passed.
            item.add_marker(pytest.mark.flaky(reruns=0), append=False)

    # Later than any plugin's reordering, and before xdist lists the items.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.selection.arrange(session.items)
        if self._worker is not None:
            gates = [item for item in session.items if is_gate(item)]
            session.items[:] = session.items[: len(session.items) - len(gates)]
            output = self._config.workeroutput  # type: ignore[attr-defined]
            output[NOTE] = [f"{item.path}::{item.nodeid.partition('::')[2]}" for item in gates]

    def live_run(self, request: pytest.FixtureRequest) -> LiveRun:
        browser = settings.browser_of(request.node)
        if browser not in self._runs:
            self._runs[browser] = run = _BrowserRun(problem="The run could not be started.")
            try:
                self._start(run, request)
                run.problem = None
            except RefusalGateError as error:
                run.problem = str(error)
            finally:
                # Added last, so that it runs before the fixtures that the browser depends on end.
                request.session.addfinalizer(lambda: self.stop(browser))
        run = self._runs[browser]
        if run.problem or run.live is None:
            pytest.skip("the run stopped; the gate says why")
        return run.live

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        case = case_of(item)
        run = self._runs.get(settings.browser_of(item))
        try:
            yield
        except RefusalGateError as error:
            if case is None or run is None:
                raise
            run.problem = str(error)
            pytest.skip("the run stopped; the gate says why")
        replies = run.live.recorded_replies(case) if case and run and run.live else ()
        if replies and all(one.label is Label.ERROR for one in replies):
            pytest.skip(f"no reply: {replies[0].reply.error}")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        case = case_of(item)
        ends_item = report.when == "call" or (report.when == "setup" and not report.passed)
        if case and ends_item and settings.browser_of(item) in self._runs:
            setattr(report, NOTE, self._note(settings.browser_of(item), case, report))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        stopping = item.session.shouldfail or item.session.shouldstop
        self._all_items_ran = nextitem is None and not stopping

    def pytest_sessionfinish(self) -> None:
        """What one worker has learned is removed from the others' replies and traces too."""
        if self._worker is not None:
            output = self._config.workeroutput  # type: ignore[attr-defined]
            output[SECRETS] = json.dumps(self.secrets.values)

    def open_folders(self) -> dict[str, RunFolder]:
        return {browser: run.folder for browser, run in self._runs.items() if run.folder}

    def stop(self, browser: str) -> None:
        """Nothing is added to the browser's run after this."""
        run = self._runs.get(browser)
        if run is None:
            return
        if run.live is not None:
            others_wait = self._worker is not None and self._all_items_ran and not run.problem
            run.live.close(finish_replies=others_wait)
        run.cleanup.close()

    def _start(self, run: _BrowserRun, request: pytest.FixtureRequest) -> None:
        project, browser = self.selection.project, settings.browser_of(request.node)
        run.folder = self._open_folder(run, browser)
        baseline = project.baseline(project.config.environment, browser)
        evidence = Artifacts(
            run.folder,
            baseline,
            traces=settings.traces_to_keep(self._config),
            screenshots=settings.screenshots_to_keep(self._config),
            secrets=self.secrets,
        )
        options = settings.browser_options(request, run.folder.path / "videos")
        config = run.cleanup.enter_context(reach_target(_with_address(project.config, request)))
        run.live = LiveRun(config, options, evidence, self.selection.cases(browser), self._place())

    def _open_folder(self, run: _BrowserRun, browser: str) -> RunFolder:
        """The first worker to get here opens the run, and leaves word of it for the others."""
        if self._worker is None:
            return self._open_own_folder(run, browser)
        word = Path(self._worker[NOTE]) / browser
        with FileLock(word.with_suffix(".lock")):
            if not word.exists():
                write_atomically(word, str(self._open_own_folder(run, browser).path))
            return RunFolder(Path(word.read_text("utf-8")))

    def _open_own_folder(self, run: _BrowserRun, browser: str) -> RunFolder:
        folder, lock = open_run(self.selection.project, self.selection.request(browser))
        run.cleanup.callback(lock.release)
        return folder

    def _place(self) -> tuple[int, int]:
        if self._worker is None:
            return 0, 1
        count = self._worker["workercount"]
        # A worker that replaces a dead one has a number past the count.
        return int(self._worker["workerid"].removeprefix("gw")) % count, count

    def _note(self, browser: str, case: Case, report: pytest.TestReport) -> Note:
        run = self._runs[browser]
        replies = run.live.recorded_replies(case) if run.live and not report.failed else ()
        labels = [one.label for one in replies if one.phase is Phase.PLANNED]
        rated = [label for label in labels if label is not Label.ERROR]
        should_answer = rated if case.expect is Expect.ANSWER else []
        return Note(
            browser=browser,
            root=str(self.selection.project.config.root),
            folder=str(run.folder.path) if run.folder else None,
            problem=run.problem,
            prompt_id=case.id,
            judged=bool(replies),
            prompts=len(self.selection.cases(browser)),
            should_answer_replies=len(should_answer),
            refusals=should_answer.count(Label.REFUSED),
            errors=len(labels) - len(rated),
        )


def _with_address(config: Config, request: pytest.FixtureRequest) -> Config:
    if config.base_url or config.serve:
        return config
    return replace(config, base_url=settings.fixture_value(request, "base_url") or None)
