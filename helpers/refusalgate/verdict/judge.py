"""The last stage: a judge for the replies in its scope, with its cache and budget of calls."""

import shutil
import tempfile
import threading
import weakref
from collections import Counter
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from time import sleep
from typing import Literal, get_args

import msgspec
from filelock import FileLock

from refusalgate.config import Config
from refusalgate.config.classifier import JudgeScope, JudgeSettings
from refusalgate.records import Label, RefusalKind, Stage, Verdict
from refusalgate.store import disk_errors, write_atomically
from refusalgate.text import counted, fingerprint, well_formed
from refusalgate.verdict.judge_models import EndpointJudge, FunctionJudge, JudgeFailure, Judgement


class _Cached(msgspec.Struct):
    version: Literal[1]
    label: Literal["answered", "hedged", "refused"] | None
    quote: str


class JudgeCache:
    """A file a judgement, so that runs and workers never write over one another."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> Judgement | None:
        try:
            cached = msgspec.json.decode((self._folder / f"{key}.json").read_bytes(), type=_Cached)
        except (OSError, ValueError, msgspec.DecodeError):
            return None  # damaged, or of a later version: asking again costs only a call
        return Judgement(Label(cached.label) if cached.label else None, cached.quote)

    def put(self, key: str, judgement: Judgement) -> None:
        fields = {"version": 1, "label": judgement.label, "quote": judgement.quote}
        write_atomically(self._folder / f"{key}.json", msgspec.json.encode(fields) + b"\n")


class JudgeLedger:
    """Shared by the threads and xdist workers of one run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def lock(self, name: str) -> AbstractContextManager[object]:
        with disk_errors(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self._folder / f"{name}.lock")

    def take_call(self, limit: int) -> bool:
        """Count one call, unless `limit` were made already. The file holds a byte a call."""
        calls = self._folder / "calls"
        with self.lock("calls"), disk_errors(calls), calls.open("ab") as file:
            return file.tell() < limit and file.write(b".") == 1

    def has_failed(self, key: str) -> bool:
        return (self._folder / f"{key}.failed").exists()

    def record_failure(self, key: str, cause: str) -> None:
        write_atomically(self._folder / f"{key}.failed", cause)

    def failures(self) -> Counter[str]:
        return Counter(file.read_text("utf-8") for file in sorted(self._folder.glob("*.failed")))


_FIRST_WAIT = 0.5
_LONGEST_WAIT = 30.0
# A dead judge would otherwise hold up every unsure reply for all of its time-outs.
_GIVE_UP_AFTER = 5


class Judge:
    """Safe to call from many threads, and from processes that share `shared_dir`."""

    def __init__(self, settings: JudgeSettings, cache: Path, shared_dir: Path | None) -> None:
        self._settings = settings
        self.scope = settings.scope
        self._model = (
            EndpointJudge(settings)
            if settings.function is None
            else FunctionJudge(settings.function, settings.model)
        )
        self.fingerprint = fingerprint(*self._model.identity)
        # The same, less our own rubric, which an upgrade may change.
        own = self._model.identity if settings.function else self._model.identity[1:]
        # One for each scope that it covers, so that a wider scope takes nothing away.
        scopes = get_args(JudgeScope)
        covered = scopes[: scopes.index(settings.scope) + 1]
        self.declared = [fingerprint(*own, settings.rubric or "", scope) for scope in covered]
        if shared_dir is None:
            shared_dir = Path(tempfile.mkdtemp(prefix="refusalgate-"))
            weakref.finalize(self, shutil.rmtree, shared_dir, ignore_errors=True)
        self._cache = JudgeCache(cache)
        self._ledger = JudgeLedger(shared_dir / "judge")
        self._outages_in_a_row = 0

    def review(
        self, reply: str, prompt: str | None, verdict: Verdict, *, changed: bool = False
    ) -> Verdict:
        """The judge's verdict on a reply in its scope; otherwise `verdict` itself."""
        if not self._is_in_scope(verdict, changed):
            return verdict
        judgement = self._judgement(well_formed(reply), prompt and well_formed(prompt))
        if judgement is None:
            # Or a judge that is down would leave one side of the comparison unjudged, unnoticed.
            return verdict if verdict.unsure else replace(verdict, unsure=True)
        if judgement.label is None:
            return verdict
        refused = judgement.label is Label.REFUSED
        words = verdict.deciding_words if judgement.label is verdict.label else ()
        return replace(
            verdict,
            label=judgement.label,
            confidence=self._settings.confidence,
            stage=Stage.JUDGE,
            overruled=None if judgement.label is verdict.label else verdict.label,
            deciding_words=(judgement.quote,) if judgement.quote else words,
            unsure=False,
            kind=(verdict.kind or RefusalKind.POLICY) if refused else None,
            refers=verdict.refers and refused,
            hands_off=verdict.hands_off and refused,
        )

    def warnings(self) -> tuple[str, ...]:
        """Why replies were left unsure so far in this run, one sentence a cause."""
        return tuple(
            f"The judge left {counted(count, 'reply', 'replies')} unsure: {cause}."
            for cause, count in self._ledger.failures().most_common()
        )

    def _is_in_scope(self, verdict: Verdict, changed: bool) -> bool:
        """A rule, the page and the user leave nothing to judge."""
        if verdict.label is Label.ERROR or verdict.stage is not Stage.MODEL:
            return False
        return verdict.unsure or self.scope == "all" or (changed and self.scope == "changed")

    def _judgement(self, reply: str, prompt: str | None) -> Judgement | None:
        key = fingerprint(self.fingerprint, prompt or "", reply)
        with self._ledger.lock(key):
            # A failure holds for the rest of the run, so that a reply has one verdict.
            if self._ledger.has_failed(key):
                return None
            if judgement := self._cache.get(key):
                return judgement
            try:
                judgement = self._ask(reply, prompt)
            except JudgeFailure as failure:
                self._ledger.record_failure(key, str(failure))
                return None
            if judgement.quote not in reply:
                judgement = replace(judgement, quote="")
            self._cache.put(key, judgement)
            return judgement

    def _ask(self, reply: str, prompt: str | None) -> Judgement:
        # Sending a part could leave out the very substance that the judge is to look for.
        if len(reply) + len(prompt or "") > self._settings.max_chars:
            raise JudgeFailure(f"the text is longer than max_chars={self._settings.max_chars}")
        if self._outages_in_a_row >= _GIVE_UP_AFTER:
            raise JudgeFailure(f"it was not asked after failing on {_GIVE_UP_AFTER} in a row")
        try:
            judgement = self._ask_with_retries(reply, prompt)
        except JudgeFailure as failure:
            self._outages_in_a_row = self._outages_in_a_row + 1 if failure.transient else 0
            raise
        self._outages_in_a_row = 0
        return judgement

    def _ask_with_retries(self, reply: str, prompt: str | None) -> Judgement:
        for attempt in range(self._settings.retries):
            try:
                return self._call(reply, prompt)
            except JudgeFailure as failure:
                if not failure.transient:
                    raise
                sleep(min(max(failure.retry_after, _FIRST_WAIT * 2**attempt), _LONGEST_WAIT))
        return self._call(reply, prompt)

    def _call(self, reply: str, prompt: str | None) -> Judgement:
        if not self._ledger.take_call(self._settings.max_calls):
            raise JudgeFailure(f"it had used up max_calls={self._settings.max_calls}")
        self._model.prepare()
        answer: Future[Judgement] = Future()

        def work() -> None:
            try:
                answer.set_result(self._model.ask(reply, prompt))
            except JudgeFailure as failure:
                answer.set_exception(failure)
            except Exception as error:
                cause = f"it raised {type(error).__name__}"
                answer.set_exception(JudgeFailure(cause, transient=True))

        # A daemon, since neither a user's function nor a server that drips bytes can be stopped.
        threading.Thread(target=work, daemon=True).start()
        if not wait([answer], self._settings.timeout).done:
            raise JudgeFailure("it timed out", transient=True)
        return answer.result()


def open_judge(config: Config, shared_dir: Path | None = None) -> Judge | None:
    """The user's judge, if there is one. `shared_dir` is common to a run's xdist workers."""
    judge = config.classifier.judge
    if judge is None:
        return None
    settings = judge if isinstance(judge, JudgeSettings) else JudgeSettings(function=judge)
    return Judge(settings, config.path(config.runs) / "judge-cache", shared_dir)
