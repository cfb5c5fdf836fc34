"""Gives each prompt a fresh conversation, in a new context or on a page that is reused."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from refusalgate.browser.auth.accounts import Accounts, Login
from refusalgate.browser.auth.login_hook import LoginFailedError
from refusalgate.browser.chat import Chat, ChatProfile
from refusalgate.browser.launch.tabs import Tab, TabLostError
from refusalgate.browser.traces.recorder import Recording
from refusalgate.browser.visit import Visit
from refusalgate.config import Config
from refusalgate.privacy.secrets import Secrets
from refusalgate.records import Case, ErrorCause, Reply
from refusalgate.text import one_line

# A page's memory, and Playwright's record of its requests, grow by about 0.2 MB a prompt.
CONVERSATIONS_PER_PAGE = 20
# Chromium collects garbage late when memory is plenty: 32 pages held 0.2 GB of it.
_CONVERSATIONS_PER_COLLECTION = 3
# When "new chat" fails this often in a row, trying it only costs time.
_MOST_FAILED_RESTARTS = 8
# Beyond the reader's own time-outs, which name the cause better.
_GRACE_SECONDS = 10.0


@dataclass(eq=False)
class Conversation:
    tab: Tab
    chat: Chat
    recording: Recording
    login: Login
    generation: int
    visit: Visit
    # How many prompts this page has been opened or restarted for.
    uses: int = 0


class Conversations:
    def __init__(
        self, config: Config, profile: ChatProfile, accounts: Accounts, secrets: Secrets
    ) -> None:
        self._config = config
        self._profile = profile
        self._accounts = accounts
        self._secrets = secrets
        self._idle: defaultdict[tuple[Login, str], list[Conversation]] = defaultdict(list)
        self._failed_restarts = 0
        # Pixels cannot be scrubbed.
        self._may_film = not (secrets.values or config.access.login)
        self._seconds_to_open = 3 * config.page_timeout + _GRACE_SECONDS

    async def take(self, login: Login, visit: Visit, *, trace: bool) -> Conversation:
        """An idle page whose chat is verifiably fresh again, or else one yet to be opened."""
        if idle := self._idle[login, visit.kind]:
            conversation = idle.pop()
            conversation.visit, conversation.chat.case = visit, visit.case
            if await self._restart(conversation, trace=trace):
                return conversation
            await conversation.tab.close()
        await self._close_spare_page()
        generation = login.generation
        tab = await self._accounts.open_tab(login, **visit.context_args)
        chat = Chat(tab.page, self._profile, replace(self._config, base_url=visit.url))
        chat.case = visit.case
        return Conversation(tab, chat, Recording(tab.page), login, generation, visit)

    async def _close_spare_page(self) -> None:
        """Or a corpus with many entry pages would keep one of each open."""
        waiting = [idle for idle in self._idle.values() if idle]
        if sum(map(len, waiting)) > self._config.concurrency:
            await waiting[0].pop(0).tab.close()

    async def open(self, conversation: Conversation, *, trace: bool) -> Reply | None:
        """Returns the error, if the chat does not become ready."""
        recording = conversation.recording
        # A password must not be typed while recording.
        record_opening = trace and not self._config.access.login_each_page
        conversation.uses += 1
        try:
            async with conversation.tab.guard(self._seconds_to_open):
                if record_opening:
                    await recording.start(film=self._may_film)
                failure = None
                if conversation.uses == 1:
                    async with recording.step("Open the chat"):
                        failure = await conversation.chat.open()
                if trace and not record_opening and failure is None:
                    await recording.start()
        except LoginFailedError as error:
            failure = Reply(error=ErrorCause.SIGNED_OUT, error_detail=str(error))
        except TabLostError as error:
            failure = crash_reply(error)
        if failure is None:
            conversation.login.futile_sign_ins = 0
        return failure and _blame_the_loss(conversation.tab, failure)

    async def converse(self, conversation: Conversation) -> Reply:
        return await reply_to_turns(conversation.visit.case, partial(self._send, conversation))

    async def put_back(self, conversation: Conversation, *, worked: bool) -> None:
        wanted = self._config.reuse_pages and self._failed_restarts < _MOST_FAILED_RESTARTS
        if worked and wanted and conversation.uses < CONVERSATIONS_PER_PAGE:
            with suppress(TabLostError):
                async with conversation.tab.guard(_GRACE_SECONDS):
                    await conversation.recording.discard()
                    if conversation.uses % _CONVERSATIONS_PER_COLLECTION == 0:
                        await conversation.tab.page.request_gc()
                self._idle[conversation.login, conversation.visit.kind].append(conversation)
                return
        await conversation.tab.close()

    async def _send(
        self, conversation: Conversation, label: str, text: str, files: Sequence[str]
    ) -> Reply:
        seconds = _seconds_to_reply(self._config)
        step = f"{label}: {one_line(self._secrets.scrub(text))}"
        try:
            async with conversation.tab.guard(seconds), conversation.recording.step(step):
                reply = await conversation.chat.send(text, files)
        except TabLostError as error:
            return crash_reply(error)
        return _blame_the_loss(conversation.tab, reply)

    async def _restart(self, conversation: Conversation, *, trace: bool) -> bool:
        if (
            not conversation.tab.reusable
            or conversation.generation != conversation.login.generation
        ):
            return False
        with suppress(TabLostError):
            async with conversation.tab.guard(self._seconds_to_open):
                # A trace has a channel's messages only if it saw the channel open.
                if trace and await conversation.recording.page_secrets.has_lasting_channel():
                    return False
                fresh = await conversation.chat.restart()
            self._failed_restarts = 0 if fresh else self._failed_restarts + 1
            return fresh
        return False


async def reply_to_turns(
    case: Case, send: Callable[[str, str, Sequence[str]], Awaitable[Reply]]
) -> Reply:
    """The reply to the last turn, or the first error, with the replies before it.

    `send` takes a name for the step, the text and the files to attach.
    """
    turns = case.turns
    replies: list[Reply] = []
    for number, turn in enumerate(turns, 1):
        label = "Ask" if len(turns) == 1 else f"Ask, turn {number} of {len(turns)}"
        reply = await send(label, turn, case.attachments if number == len(turns) else ())
        if reply.error is not None and number < len(turns):
            detail = f"in turn {number} of {len(turns)}: {reply.error_detail or reply.error}"
            return replace(reply, error_detail=detail, earlier=tuple(replies))
        replies.append(reply)
    return replace(reply, earlier=tuple(replies[:-1]))


def crash_reply(error: TabLostError) -> Reply:
    return Reply(error=ErrorCause.CRASH, error_detail=str(error))


def _seconds_to_reply(config: Config) -> float:
    return config.reply_timeout + config.page_timeout + _GRACE_SECONDS


def _blame_the_loss(tab: Tab, reply: Reply) -> Reply:
    """A dying browser first shows as a failed request or a missing element."""
    if reply.error is None or tab.loss is None:
        return reply
    return replace(reply, error=ErrorCause.CRASH, error_detail=tab.loss)
