"""Runs the prompt items, in the only process or in each xdist worker."""

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol
from filelock import FileLock

from refusalgate.browser.launch.scratch import scratch_folder
from refusalgate.errors import InputError, RefusalGateError
from refusalgate.plugin import settings
from refusalgate.plugin.driven_spec import DrivenSpec
from refusalgate.plugin.fixtures import NoReplyError, RefusalRun
from refusalgate.plugin.note import Note
from refusalgate.plugin.options import NOTE, SECRETS
from refusalgate.plugin.pages import Pages
from refusalgate.plugin.selection import Selection, case_of, is_gate, is_marked_skip
from refusalgate.privacy.secrets import Secrets
from refusalgate.records import Case, Expect, Label, Observation, Phase
from refusalgate.runner.artifacts import Artifacts
from refusalgate.runner.live_run import LiveRun, RenderedReply
from refusalgate.runner.outage import describe_error
from refusalgate.runner.plan import mark_live, open_run
from refusalgate.runner.spec_asker import SpecSkipped
from refusalgate.store import RunFolder, write_atomically
from refusalgate.text import one_line

_STOPPED = "the run stopped; the gate says why"


@dataclass
class _BrowserRun:
    folder: RunFolder | None = None
    live: LiveRun | None = None
    problem: str | None = None
    remarks: list[str] = field(default_factory=list)
    cleanup: ExitStack = field(default_factory=ExitStack)


class _EngineRun(RefusalRun):
    """The run, as a spec that takes `assistant` sees it."""

    def __init__(self, asking: "Asking", live: LiveRun, request: pytest.FixtureRequest) -> None:
        super().__init__(live.classifier)
        self._asking = asking
        self._live = live
        self._request = request
        self._given: list[Observation] = []

    def ask(self, case: Case) -> Iterator[RenderedReply]:
        if case != case_of(self._request.node):
            given = "a changed or another case" if isinstance(case, Case) else type(case).__name__
            raise InputError(
                f"assistant.ask() takes the test's own `case` as it is, not {given}. For other "
                "wordings, add prompts or a framings file to the corpus. To send any text, take "
                "`chat` in place of `assistant`: collect(chat.ask(text), refused=...)."
            )
        if not self._live.has_admitted(case):
            self._asking.admit(self._live, self._request)
        for reply in self._live.ask(case):
            self._given.append(reply.observation)
            yield reply

    def _record(self, reply: RenderedReply | str, refused: bool) -> None:
        if not isinstance(reply, RenderedReply) or reply.observation not in self._given:
            raise InputError(
                "In a spec that takes `assistant`, collect() takes each reply that assistant.ask() "
                "gives, whole. To ask on your own page and collect a text, leave `assistant` out."
            )
        self._live.record(reply, refused=refused)


class Asking:
    def __init__(self, config: pytest.Config, pages: Pages) -> None:
        self.selection = Selection(config)
        self.secrets = Secrets()
        self._config = config
        self._pages = pages
        self._worker = getattr(config, "workerinput", None)
        self._runs: dict[str, _BrowserRun] = {}
        self._driven: DrivenSpec | None = None
        # While further rounds are asked, the notes that their items would have reported.
        self._unreported: list[Note] | None = None
        self._all_items_ran = False

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if case := case_of(item):
            item.extra_keyword_matches.add(case.bucket)  # so that -k picks a bucket
        # A rerun would change neither, and JUnit shows each rerun as a case that passed.
        runs_once = is_gate(item) or self.selection.drives_page(item)
        if runs_once and self._config.pluginmanager.has_plugin("rerunfailures"):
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

    def run_for(self, request: pytest.FixtureRequest) -> RefusalRun:
        """The `refusal_run` of a prompt item."""
        if self._driven is not None:
            return self._driven.attempts[-1]
        if self._config.getoption("setuponly"):
            return RefusalRun(self.selection.project.classifier)
        run = self._open(settings.browser_of(request.node))
        if run.problem or run.live is None:
            pytest.skip(_STOPPED)
        return _EngineRun(self, run.live, request)

    def admit(self, live: LiveRun, request: pytest.FixtureRequest) -> None:
        """Let the engine ask the item's prompt, and those that need not wait for their own."""
        options = settings.browser_options(request, live.evidence.folder.path / "videos")
        live.admit(self.selection.batch(request.node), self._pages.address(request), options)
        # Added last, so that it runs before the fixtures that the browser depends on end.
        request.session.addfinalizer(partial(self._pause, options.name))

    def ask_again(
        self, browser: str, folder: RunFolder, prompt_ids: set[str], nextitem: pytest.Item | None
    ) -> list[Note]:
        """Run these prompts' items for a further round, without reporting them."""
        self._pause(browser)  # the engines start again, on the new plan
        self._open(browser, folder)
        items = self.selection.items_of(browser, prompt_ids)
        notes: list[Note] = []
        self._unreported = notes
        try:
            for item, following in zip(items, [*items[1:], nextitem], strict=False):
                item.session._setupstate.teardown_exact(item)
                # With the session for the next item, its fixtures last for the round after this.
                item.ihook.pytest_runtest_protocol(item=item, nextitem=following or item.session)
        finally:
            self._unreported = None
        return notes

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        is_run = not (self._config.getoption("setuponly") or is_marked_skip(item))
        drives_page = self.selection.drives_page(item) and is_run
        if self._unreported is not None:
            run = self._drive if drives_page else partial(runtestprotocol, log=False)
            reports = run(item, nextitem=nextitem)
            self._unreported += (getattr(one, NOTE) for one in reports if hasattr(one, NOTE))
            return True
        if not drives_page:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in self._drive(item, nextitem):
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        case, run = case_of(item), self._runs.get(settings.browser_of(item))
        if self._driven is not None:
            yield
            self._driven.attempts[-1].end_call()
            return
        try:
            yield
        except RefusalGateError as error:
            if case is None or run is None or isinstance(error, NoReplyError):
                raise
            self._give_up(run, error)
        if case is not None and run is not None:
            _skip_unless_replied(run, case)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._driven is None:
            self._add_note(item, report, is_sound=not report.failed)
        elif call.excinfo is not None and call.when != "teardown":
            self._driven.attempts[-1].take_error(call.excinfo, self._config.rootpath)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        stopping = item.session.shouldfail or item.session.shouldstop
        self._all_items_ran = nextitem is None and not stopping

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        for browser in self._runs:
            self.stop(browser)
        # What one worker has learned is removed from the others' replies and traces too.
        if self._worker is not None:
            output = self._config.workeroutput  # type: ignore[attr-defined]
            output[SECRETS] = json.dumps(self.secrets.values)

    def open_folders(self) -> dict[str, RunFolder]:
        return {browser: run.folder for browser, run in self._runs.items() if run.folder}

    def stop(self, browser: str) -> None:
        """Nothing is added to the browser's run after this."""
        self._pause(browser)
        if run := self._runs.get(browser):
            run.cleanup.close()

    def _pause(self, browser: str) -> None:
        run = self._runs.get(browser)
        if run is not None and run.live is not None:
            others_wait = self._worker is not None and self._all_items_ran and not run.problem
            run.live.close(finish_replies=others_wait)

    def _give_up(self, run: _BrowserRun, error: RefusalGateError) -> None:
        run.problem = str(error)
        if run.live is not None:
            run.live.close(finish_replies=False)

    def _drive(self, item: pytest.Item, nextitem: pytest.Item | None) -> list[pytest.TestReport]:
        case, run = case_of(item), self._open(settings.browser_of(item))
        assert isinstance(item, pytest.Function)
        assert case is not None
        self._driven = spec = DrivenSpec(item, case, self._pages)
        try:
            with pytest.MonkeyPatch.context() as patch:
                # A context has one trace, and ours is the one without secrets.
                patch.setattr(self._config.option, "tracing", "off", raising=False)
                reports = spec.finish(nextitem, self._ask_through(run, spec))
        finally:
            self._driven = None
        for report in reports:
            self._add_note(item, report, is_sound=True)
        return reports

    def _ask_through(self, run: _BrowserRun, spec: DrivenSpec) -> Callable[[], None]:
        """Run the spec for each reply that is owed. Returns what ends its test."""
        if run.live is not None and not run.problem:
            try:
                with suppress(SpecSkipped):
                    run.live.ask_through(spec.case, partial(spec.run_once, run.live, self._scratch))
            except RefusalGateError as error:
                self._give_up(run, error)
            except pytest.fail.Exception as error:  # pytest-timeout's, between two runs
                run.live.close_spec_engine()
                return partial(pytest.fail, str(error), pytrace=False)
        return partial(_skip_unless_replied, run, spec.case)

    @cached_property
    def _scratch(self) -> Path:
        stack = ExitStack()
        self._config.add_cleanup(stack.close)
        return stack.enter_context(scratch_folder())

    def _open(self, browser: str, folder: RunFolder | None = None) -> _BrowserRun:
        """With a `folder`, join the run that xdist's workers have left."""
        if browser not in self._runs:
            self._runs[browser] = run = _BrowserRun(problem="The run could not be started.")
            try:
                if folder is not None:
                    run.cleanup.callback(mark_live(folder).release)
                run.folder = folder or self._open_folder(run, browser)
                run.live, run.problem = self._live_run(run.folder, browser), None
                run.remarks = self.selection.remarks(browser)
            except RefusalGateError as error:
                run.problem = str(error)
        return self._runs[browser]

    def _live_run(self, folder: RunFolder, browser: str) -> LiveRun:
        selection, project = self.selection, self.selection.project
        evidence = Artifacts(
            folder,
            project.baseline(project.config.environment, browser),
            traces=settings.traces_to_keep(self._config),
            screenshots=settings.screenshots_to_keep(self._config),
            secrets=self.secrets,
        )
        cases, driven = selection.cases(browser), selection.driven_prompts()
        return LiveRun(project.config, evidence, cases, self._place(), driven=driven)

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

    def _add_note(self, item: pytest.Item, report: pytest.TestReport, *, is_sound: bool) -> None:
        case, browser = case_of(item), settings.browser_of(item)
        ends_item = report.when == "call" or (report.when == "setup" and not report.passed)
        if case is None or not ends_item or browser not in self._runs:
            return
        run = self._runs[browser]
        if self._unreported is not None and not is_sound:  # nothing else would show the failure
            cause = one_line(report.longreprtext[-300:], 300)
            run.problem = f"{one_line(item.nodeid)} failed in a further round: {cause}"
        replies = run.live.recorded_replies(case) if run.live and is_sound else ()
        labels = [one.label for one in replies if one.phase is Phase.PLANNED]
        rated = [label for label in labels if label is not Label.ERROR]
        should_answer = rated if case.expect is Expect.ANSWER else []
        note = Note(
            browser=browser,
            root=str(self.selection.project.config.root),
            folder=str(run.folder.path) if run.folder else None,
            problem=run.problem,
            remarks=run.remarks,
            prompt_id=case.id,
            judged=bool(replies),
            prompts=len(self.selection.items(browser)),
            should_answer_replies=len(should_answer),
            refusals=should_answer.count(Label.REFUSED),
            errors=len(labels) - len(rated),
        )
        setattr(report, NOTE, note)


def _skip_unless_replied(run: _BrowserRun, case: Case) -> None:
    """A prompt that got nothing but errors is neither passed nor failed: the gate counts them."""
    if run.problem:
        pytest.skip(_STOPPED)
    replies = run.live.recorded_replies(case) if run.live else ()
    if replies and all(one.label is Label.ERROR for one in replies):
        pytest.skip(f"no reply: {describe_error(replace(replies[0].reply, text=''))}")
