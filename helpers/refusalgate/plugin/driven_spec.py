"""Runs a spec that drives the page itself: once for each reply, and reported as one test."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pytest
from _pytest.runner import call_and_report

from refusalgate.browser.sync.bridge import run_on
from refusalgate.browser.sync.evidence import PageEvidence, is_page_fault
from refusalgate.browser.sync.page_watch import Page, pages_of
from refusalgate.errors import InputError
from refusalgate.plugin.fixtures import NoReplyError, RefusalRun
from refusalgate.plugin.lookahead import is_users_file
from refusalgate.plugin.pages import Pages
from refusalgate.privacy.secrets import Secrets
from refusalgate.records import Case, ErrorCause, Reply
from refusalgate.runner.live_run import LiveRun, RenderedReply
from refusalgate.runner.spec_asker import SpecOutcome, SpecSkipped
from refusalgate.text import one_line

When = Literal["setup", "call", "teardown"]

_NOTHING_COLLECTED = "The spec collected no reply. End it with: collect(text, refused=...)"


class Attempt(RefusalRun):
    """One run of the spec, with fresh function fixtures."""

    text: str | None = None
    refused = False
    error: BaseException | None = None
    where = ""

    def __init__(self, live: LiveRun, evidence: PageEvidence) -> None:
        super().__init__(live.classifier)
        self.evidence = evidence
        self.reports: dict[When, pytest.TestReport] = {}

    def _record(self, reply: RenderedReply | str, refused: bool) -> None:
        text = reply.text if isinstance(reply, RenderedReply) else reply
        if not isinstance(text, str):
            raise InputError(
                f"collect() needs the reply's text, not {type(reply).__name__}. "
                "For a locator, wait until the reply is whole and pass its inner_text()."
            )
        if self.text is not None:
            raise InputError(
                "collect() was called twice. Ask once: the plugin runs the spec again for each "
                "further reply."
            )
        self.text, self.refused = text, refused

    def end_call(self) -> None:
        if self.text is None:
            pytest.fail(_NOTHING_COLLECTED, pytrace=False)

    def take_error(self, raised: pytest.ExceptionInfo[BaseException], root: Path) -> None:
        if self.error is None:
            self.error = raised.value
            own = [e for e in raised.traceback if is_users_file(e.path, root)][-1:]
            self.where = "".join(f" at {Path(e.path).name}:{e.lineno + 1}" for e in own)

    @property
    def is_skipped(self) -> bool:
        return isinstance(self.error, pytest.skip.Exception)

    @property
    def is_faulty(self) -> bool:
        """A fault of the page only counts as an error. Any other fails the test as well."""
        error = self.error
        return not (error is None or isinstance(error, NoReplyError) or is_page_fault(error))

    def reply(self) -> Reply:
        """With what `chat` saw on the page, where it read the same text."""
        *earlier, last = self.chat_replies or [Reply()]
        if isinstance(self.error, NoReplyError) and self.text is None:
            reply = self.error.reply
        elif self.error is not None:
            cause = one_line(str(self.error).strip().partition("\n")[0], 400)
            detail = f"{type(self.error).__name__}{self.where}: {cause}"
            text = last.text if self.text is None else self.text
            reply = Reply(text=text, error=ErrorCause.SPEC_FAILED, error_detail=detail)
        elif last.text.strip() == (self.text or "").strip():
            reply = last
        else:
            reply, earlier = Reply(text=self.text or ""), self.chat_replies
        return replace(reply, earlier=(*earlier, *reply.earlier))


@dataclass
class DrivenSpec:
    item: pytest.Function
    case: Case
    pages: Pages
    attempts: list[Attempt] = field(default_factory=list)

    def run_once(self, live: LiveRun, scratch: Path) -> SpecOutcome:
        """The fixtures stay set up, for a trace, until the next run or `finish`."""
        item = self.item
        self._tear_down(item.parent)
        full_page = item.config.getoption("full_page_screenshot")
        evidence = PageEvidence(live.config, live.evidence.secrets, scratch, full_page)
        self.attempts.append(attempt := Attempt(live, evidence))
        if not item._request:
            item._initrequest()
        if self._run("setup").passed:
            # Only now, so that no login fixture's password is recorded.
            watch = partial(evidence.add, record=live.evidence.traces != "none")
            for page in pages_of(item.funcargs.values()):
                watch(page)
            self.pages.on_page = watch
            self._run("call")
            self.pages.on_page = None
        else:
            for page in pages_of(item.funcargs.values()):
                evidence.add(page, record=False)
        if attempt.is_skipped:
            raise SpecSkipped
        opened, self.pages.new_context_args = self.pages.new_context_args, []
        exchange, shown_on = evidence.exchange(self.case, attempt.reply(), opened)
        exchange.account = self.case.account
        return SpecOutcome(exchange, attempt.refused, partial(_run_on_any, shown_on))

    def finish(
        self, nextitem: pytest.Item | None, outcome: Callable[[], None]
    ) -> list[pytest.TestReport]:
        """The reports of the whole test. Unless a run was faulty, `outcome` stands for its call."""
        self._tear_down(nextitem)
        attempts = self.attempts
        telling = next((one for one in attempts if one.is_faulty), None)
        reports = dict(telling.reports) if telling else {}
        if telling is None:
            reports["setup"] = self._made("setup", lambda: None)
            reports["call"] = self._made("call", outcome)
        state = self.item.session._setupstate
        ends = [one.reports["teardown"] for one in attempts]
        ends = ends or [self._made("teardown", lambda: state.teardown_exact(nextitem))]
        reports["teardown"] = next((end for end in ends if end.failed), ends[-1])
        for when, report in reports.items():
            report.duration = sum(a.reports[when].duration for a in attempts if when in a.reports)
            if attempts:
                _scrub(report, attempts[-1].evidence.secrets)
        return list(reports.values())

    def _run(self, when: When, **arguments: Any) -> pytest.TestReport:
        report = call_and_report(self.item, when, log=False, **arguments)
        self.attempts[-1].reports[when] = report
        return report

    def _tear_down(self, up_to: object) -> None:
        """Up to the item's parent, this ends the function fixtures alone."""
        if not self.attempts or "teardown" in self.attempts[-1].reports:
            return
        self.attempts[-1].evidence.discard()
        self._run("teardown", nextitem=up_to)
        item = self.item
        item._request = item.funcargs = None  # type: ignore[assignment]
        if item.cls is not None:  # the next run gets an instance of its own
            vars(item).pop("_instance", None)
            item._obj = None

    def _made(self, when: When, work: Callable[[], Any]) -> pytest.TestReport:
        return pytest.TestReport.from_item_and_call(
            self.item, pytest.CallInfo.from_call(work, when)
        )


def _scrub(report: pytest.TestReport, secrets: Secrets) -> None:
    """A failed assertion quotes the reply, and goes to the terminal and to JUnit."""
    failure = report.longreprtext if report.failed else ""
    if (scrubbed := secrets.scrub(failure)) != failure:
        report.longrepr = scrubbed
    report.sections = [(title, secrets.scrub(text)) for title, text in report.sections]


def _run_on_any(page: Page | None, work: Coroutine[Any, Any, None]) -> None:
    """A spec that opened no page has nothing to trace."""
    if page is None:
        work.close()
    else:
        run_on(page, work)
