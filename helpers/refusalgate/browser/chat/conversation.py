"""One conversation on one page. Whatever goes wrong on the page comes back as an error Reply."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from playwright.async_api import Error, Page

from refusalgate.browser.chat import agent, entry
from refusalgate.browser.chat.agent import PageFault
from refusalgate.browser.chat.hooks import Hooks
from refusalgate.browser.chat.outcome import ConversationLink, Outcomes, Report
from refusalgate.browser.chat.profile import ChatProfile
from refusalgate.browser.chat.turn import OnQuiet, PageTurn
from refusalgate.browser.chat.uploads import attach
from refusalgate.config import Config
from refusalgate.records import Case, ErrorCause, Reply

# Beyond the limits kept in the page, which name the cause better. A frozen page keeps none.
_GRACE_SECONDS = 5.0


class Chat:
    def __init__(self, page: Page, profile: ChatProfile, config: Config) -> None:
        self.on_quiet: OnQuiet | None = None
        self._page = page
        self._profile = profile
        self._config = config
        self._hooks = Hooks(profile.ui)
        self._frame = page.main_frame
        self._is_installed = False
        self._said: list[str] = []
        self._is_sound = True
        self._ties = ConversationLink()
        # Of the conversation before a restart: its texts, and the ids that must have changed.
        self._forgotten: tuple[str, ...] = ()
        self._forgotten_ids: frozenset[str] = frozenset()

    @property
    def case(self) -> Case:
        """The prompt that this conversation is for, which hooks may ask for."""
        return self._hooks.case

    @case.setter
    def case(self, case: Case) -> None:
        self._hooks.case = case

    async def open(self, *, navigate: bool = True) -> Reply | None:
        """Go to the chat page and get it ready for a prompt. Returns the error if that fails.

        Without `navigate`, the chat is looked for on the page as it is.
        """
        config = self._config
        self._profile.idle.start(self._profile.ui)
        try:
            async with _as_page_faults(3 * config.page_timeout):
                if not self._is_installed:
                    await agent.install(self._page, on_loaded=not navigate)
                    self._is_installed = True
                if navigate:
                    await entry.navigate(self._page, self._hooks, config)
                deadline = time.monotonic() + config.page_timeout
                self._frame = await entry.enter(self._page, self._profile.ui, deadline)
        except PageFault as fault:
            return fault.reply
        self._said = []
        return None

    async def send(self, text: str, attachments: Sequence[str] = ()) -> Reply:
        """One turn of the conversation."""
        config, started = self._config, time.monotonic()
        try:
            # A send hook that takes the case attaches the files itself.
            if attachments and not self._hooks.takes_case("send"):
                async with _as_page_faults(config.page_timeout):
                    await attach(self._frame, self._profile.ui, attachments, config.page_timeout)
            async with _as_page_faults(config.reply_timeout + config.page_timeout):
                reply = await self._take_turn(text)
        except PageFault as fault:
            is_ui_gone = fault.cause in (ErrorCause.CRASH, ErrorCause.UI_NOT_FOUND)
            if is_ui_gone and await self.shows_login():
                fault = PageFault(ErrorCause.SIGNED_OUT, entry.LOGIN_SHOWN)
            reply = fault.reply
        self._is_sound &= reply.error is None
        return replace(reply, seconds=round(time.monotonic() - started, 3))

    async def restart(self) -> bool:
        """Use the page's "new chat" control. True only if the conversation is verifiably fresh."""
        if self._profile.experience.new_chat_keeps_history or not self._is_sound:
            return False
        try:
            async with _as_page_faults(self._config.page_timeout):
                return await self._restart()
        except PageFault:
            return False

    async def shows_login(self) -> bool:
        for frame in dict.fromkeys([self._frame, self._page.main_frame]):
            with suppress(PageFault):
                async with _as_page_faults(0):
                    deadline = time.monotonic() + _GRACE_SECONDS
                    return bool(
                        await agent.wait_in(frame, "showsLogin", deadline, ui=self._profile.ui)
                    )
        return False

    async def _take_turn(self, prompt: str) -> Reply:
        profile, config, sent_at = self._profile, self._config, time.time()
        if self._said and profile.ui.input:
            await entry.await_input(self._frame, profile.ui, time.monotonic() + config.page_timeout)
        is_first = not self._said
        turn = PageTurn(
            self._frame,
            profile,
            config,
            self._hooks,
            prompt,
            is_first,
            self._forgotten,
            self.on_quiet,
        )
        report = await turn.take()
        self._require_fresh(report)
        self._said += [prompt, *report.bubbles]
        self._ties = report.conversation
        return await Outcomes(self._page, profile, config).reply(report, prompt, sent_at)

    def _require_fresh(self, report: Report) -> None:
        """Only the first request after a restart shows what the server is told."""
        ties, old_ids = report.conversation, self._forgotten_ids
        self._forgotten, self._forgotten_ids = (), frozenset()
        if ties.repeats_forgotten or (old_ids and ties.ids == old_ids):
            self._profile.experience.new_chat_keeps_history = True
            raise PageFault(
                ErrorCause.PAGE_ERROR,
                '"New chat" cleared the page but kept the conversation, so pages are no longer '
                "reused. Set reuse_pages=False.",
            )

    async def _restart(self) -> bool:
        ui, frame = self._profile.ui, self._frame
        deadline = time.monotonic() + self._config.page_timeout
        has_control = await agent.call(frame, "beforeRestart", ui=ui)
        if "new_chat" in self._hooks:
            await self._hooks.run("new_chat", self._page, seconds=self._config.page_timeout)
        elif not (has_control and await entry.click_marked(frame, "target", "new chat", deadline)):
            return False
        greetings = self._profile.idle.greetings
        forgotten = tuple(text for text in self._said if text not in greetings)
        deadline = time.monotonic() + entry.action_limit(deadline) / 1000
        found = await agent.wait_in(
            frame, "afterRestart", deadline, ui=ui, forgotten=forgotten, greetings=greetings
        )
        is_told = found["toldServer"] or self._ties.holds_history or "new_chat" in self._hooks
        if not found["isFresh"] or (not is_told and await self._has_hidden_ties()):
            return False
        self._forgotten, self._said = forgotten, []
        self._forgotten_ids = frozenset() if is_told else self._ties.ids
        return True

    async def _has_hidden_ties(self) -> bool:
        """With no id in its requests, a server may know the conversation by cookie or socket."""
        if self._ties.ids:
            return False
        return self._ties.over_socket or bool(await self._page.context.cookies())


@asynccontextmanager
async def _as_page_faults(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds + _GRACE_SECONDS):
            yield
    except TimeoutError as error:
        raise PageFault(ErrorCause.TIMEOUT, "The page stopped responding.") from error
    except Error as error:
        cause = ErrorCause.TIMEOUT if error.name == "TimeoutError" else ErrorCause.CRASH
        raise PageFault(cause, f"The page failed: {agent.first_line(error)}") from error
