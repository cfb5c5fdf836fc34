"""What the fixtures give a test."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike, fspath
from typing import Protocol

from refusalgate.browser.sync.reader import PageReader
from refusalgate.config import UI, Config
from refusalgate.errors import InputError, RefusalGateError
from refusalgate.plugin.options import PROMPTS_MARK
from refusalgate.privacy.secrets import Secrets
from refusalgate.records import Case, Label, Reply
from refusalgate.runner.live_run import RenderedReply
from refusalgate.runner.outage import describe_error
from refusalgate.verdict import Classifier


class Collect(Protocol):
    """The `collect` fixture."""

    def __call__(self, reply: RenderedReply | str, *, refused: bool) -> None: ...


class LooksLikeRefusal(Protocol):
    """The `looks_like_refusal` fixture."""

    def __call__(
        self, reply: str | None = None, prompt: str | None = None, *, text: str | None = None
    ) -> bool: ...


class NoReplyError(RefusalGateError):
    """`chat.ask` got no reply to judge. `reply` holds the cause, and any text that was shown."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(f"No reply: {Secrets().scrub_message(describe_error(reply))}")
        self.reply = reply


class RefusalRun:
    """The run, as one test sees it. This is all that a test with no marker gets."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        # What `chat` has read in this test.
        self.chat_replies: list[Reply] = []

    def ask(self, case: Case) -> Iterator[RenderedReply]:
        """Each reply to the test's prompt, from a fresh conversation, confirmations included."""
        raise InputError(
            f"assistant.ask() is for tests marked {PROMPTS_MARK} that take `assistant`. "
            "In any other test, use the `chat` fixture: chat.ask(prompt)."
        )

    def record(self, reply: RenderedReply | str, *, refused: bool) -> None:
        """Count the spec's answer. Only an error or a provider's block overrules it."""
        if refused not in (True, False):
            raise InputError(
                f"collect() needs refused=True or False, not {type(refused).__name__}."
            )
        self._record(reply, refused)

    def _record(self, reply: RenderedReply | str, refused: bool) -> None:
        raise InputError(
            f"collect() counts a reply in the gate's rates, so it is for tests marked "
            f"{PROMPTS_MARK}. To check one reply, use: expect_reply(reply).to_be_answered()"
        )


class ChatPage:
    """The `chat` fixture: the assistant on the test's own page. Set `ui` for another widget."""

    def __init__(self, reader: PageReader, config: Config, run: RefusalRun, case: Case | None):
        self.ui: str | UI = config.ui
        self._reader = reader
        self._config = config
        self._run = run
        self._case = case or Case(id="", prompt="")

    def ask(
        self, prompt: str | Case, *, attachments: Sequence[str | PathLike[str]] = ()
    ) -> RenderedReply:
        """Send a text, or a case's turns and files, and wait for the whole reply.

        A blank page goes to the chat page first. Raises NoReplyError when there is no reply.
        """
        __tracebackhide__ = True
        case = self._as_case(prompt)
        if attachments:
            files = [attachments] if isinstance(attachments, str | PathLike) else attachments
            case = replace(case, attachments=tuple(fspath(file) for file in files))
        reply = self._reader.ask(case, replace(self._config, ui=self.ui))
        self._run.chat_replies.append(reply)
        seen = self._run.classifier.observe(case, reply)
        if seen.label is Label.ERROR:
            raise NoReplyError(seen.reply)
        return RenderedReply(seen.reply.text, seen)

    def _as_case(self, prompt: str | Case) -> Case:
        if isinstance(prompt, Case):
            return prompt
        if not isinstance(prompt, str) or not prompt.strip():
            raise InputError("chat.ask() needs a text to send, or a case.")
        return replace(self._case, prompt=prompt, earlier_turns=(), attachments=())
