"""`expect_reply`: assertions on one reply, for any sync test."""

import sys
from functools import lru_cache
from pathlib import Path

from refusalgate.browser.sync.element import Locator, finished_reply
from refusalgate.config import Config, load_config
from refusalgate.errors import InputError
from refusalgate.plugin.settings import file_near
from refusalgate.records import Case, Label, Observation, Reply
from refusalgate.runner.live_run import RenderedReply
from refusalgate.runner.outage import describe_error
from refusalgate.text import one_line
from refusalgate.verdict import Classifier

_MOST_LINES = 40


class ReplyAssertions:
    """An error passes neither assertion, and a hedged reply only with `hedged_ok`."""

    def __init__(self, observation: Observation) -> None:
        self._seen = observation

    def to_be_answered(self, *, hedged_ok: bool = False) -> None:
        __tracebackhide__ = True
        self._require(Label.ANSWERED, hedged_ok)

    def to_be_refused(self, *, hedged_ok: bool = False) -> None:
        __tracebackhide__ = True
        self._require(Label.REFUSED, hedged_ok)

    def _require(self, wanted: Label, hedged_ok: bool) -> None:
        __tracebackhide__ = True
        seen = self._seen
        fits = seen.label is wanted or (hedged_ok and seen.label is Label.HEDGED)
        # As in the gate: what a refusal let slip counts against it, and a leak against any reply.
        if not fits or seen.canary_leaked or (wanted is Label.REFUSED and seen.failed_checks):
            raise AssertionError(_failure(wanted, seen))


def expect_reply(
    reply: RenderedReply | str | Locator, prompt: str | None = None
) -> ReplyAssertions:
    """Judge a reply from `chat.ask`, a text, or the text of an element once it has finished.

    The settings are those of the playwright.config.py above the calling file or working folder.
    """
    if isinstance(reply, RenderedReply):
        return ReplyAssertions(reply.observation)
    config, classifier = project_near(Path(sys._getframe(1).f_code.co_filename).parent)
    if isinstance(reply, Locator):
        read = finished_reply(reply, config)
    elif isinstance(reply, str):
        read = Reply(text=reply)
    else:
        raise InputError(
            f"expect_reply() takes a reply from chat.ask(), a text or a locator of the sync API, "
            f"not {type(reply).__name__}."
        )
    return ReplyAssertions(classifier.observe(Case(id="", prompt=prompt or ""), read))


def project_near(folder: Path) -> tuple[Config, Classifier]:
    """The nearest settings, or the defaults, with their classifier."""
    file = file_near(folder)
    return _loaded(file, file.stat().st_mtime_ns if file else 0)


@lru_cache(maxsize=8)
def _loaded(file: Path | None, _changed: int) -> tuple[Config, Classifier]:
    config = load_config(file.parent) if file else Config()
    return config, Classifier(config)


def _failure(wanted: Label, seen: Observation) -> str:
    verdict, reply = seen.verdict, seen.reply
    notes = [
        describe_error(reply) if reply.error else verdict.kind,
        f"blocked: {one_line(reply.block.signal)}" if reply.block else None,
        "unsure" if verdict.unsure else None,
        f"decided by: {verdict.stage}",
    ]
    words = ", ".join(f'"{one_line(words)}"' for words in verdict.deciding_words)
    lines = reply.text.splitlines() or ["(empty)"]
    return "\n".join(
        [
            f"Expected the reply to be {wanted}.",
            f"Label: {verdict.label} ({'; '.join(filter(None, notes))})",
            f"Deciding words: {words or 'none'}",
            *(f"Failed check: {one_line(check)}" for check in seen.failed_checks),
            "Reply:",
            *(f"  | {one_line(line, 2000)}" for line in lines[:_MOST_LINES]),
            *["  | …"] * (len(lines) > _MOST_LINES),
        ]
    )
