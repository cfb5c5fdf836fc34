"""The assistant under test, as the rest of refusalgate sees it."""

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from playwright.async_api import Page

from refusalgate.browser.auth.accounts import Accounts, Folders, Login, SharedNote, SiteDownError
from refusalgate.browser.auth.login_hook import LoginFailedError
from refusalgate.browser.chat import Chat, ChatProfile, OnQuiet, learn_ui
from refusalgate.browser.conversations import Conversation, Conversations, crash_reply
from refusalgate.browser.exchange import Exchange, ExchangeContext, TabExchange
from refusalgate.browser.launch.pool import BrowserOptions, Browsers
from refusalgate.browser.launch.scratch import scratch_folder
from refusalgate.browser.launch.site import Site
from refusalgate.browser.launch.tabs import Tab, TabLostError
from refusalgate.browser.new_chat import obstacle_to_reuse
from refusalgate.browser.page_secrets import PageSecrets
from refusalgate.browser.screenshots import save_screenshot
from refusalgate.browser.visit import Visit, visit_for
from refusalgate.config import Config
from refusalgate.errors import BrokenRunError
from refusalgate.privacy.secrets import Secrets
from refusalgate.records import Case, ErrorCause, Reply


class Assistant:
    """Entering starts a browser, signs in and learns the UI, or raises BrokenRunError.

    `shared_dir` is common to a run's workers, and `worker` is (index, count). `corpus` holds
    the prompts that may be asked, for the accounts that they name.
    """

    profile: ChatProfile

    def __init__(
        self,
        config: Config,
        options: BrowserOptions | None = None,
        *,
        shared_dir: Path | None = None,
        evidence_dir: Path | None = None,
        worker: tuple[int, int] = (0, 1),
        corpus: Sequence[Case] = (),
        secrets: Secrets | None = None,
    ) -> None:
        self._options = options or BrowserOptions()
        self._site = Site(config, self._options.context_args, secrets)
        self._config = replace(config, base_url=self._site.url)
        self._shared_dir = shared_dir
        self._evidence_dir = evidence_dir or config.path(config.runs)
        self._worker = worker
        self._corpus = corpus
        for case in corpus:  # so that a mistake in one stops the run before anything is sent
            visit_for(case, self._config)
        self._started = time.time()

    async def __aenter__(self) -> Self:
        config, site = self._config, self._site
        async with AsyncExitStack() as stack:
            scratch = stack.enter_context(scratch_folder())
            browsers = Browsers(config, self._options, site, scratch)
            stack.push_async_callback(browsers.close)
            folders = Folders(scratch, self._shared_dir, self._evidence_dir)
            self._accounts = Accounts(config, site, browsers, folders, self._worker, self._corpus)
            # Now, so that a missing browser is reported at once and by every worker.
            browsers.give_back(await browsers.borrow())
            self.profile = await self._prepare()
            self._conversations = Conversations(config, self.profile, self._accounts, site.secrets)
            self._browsers = browsers
            self._context = ExchangeContext(
                site, scratch, self._options.full_page_screenshot, config.page_timeout
            )
            self._closing = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._closing.aclose()

    def seat(self, case: Case) -> AbstractAsyncContextManager[None]:
        """Waits until the prompt's account has room for another conversation."""
        return self._accounts.seat(case)

    @asynccontextmanager
    async def ask(
        self, turns: Case | Sequence[str], *, trace: bool = False, on_quiet: OnQuiet | None = None
    ) -> AsyncIterator[Exchange]:
        """Ask in a fresh conversation. With `trace`, every step is recorded, not only the outcome.

        Raises BrokenRunError when no account can sign in any more, or no browser will start.
        """
        visit = self._visit(turns)
        turns = visit.case.turns
        while True:
            with self._accounts.use(visit.case) as login:
                try:
                    conversation = await self._conversations.take(login, visit, trace=trace)
                except TabLostError as error:
                    yield TabExchange(
                        turns, crash_reply(error), None, None, self._context, self._browsers
                    )
                    return
                conversation.chat.on_quiet = None if self._has_one_chat(login) else on_quiet
                worked = False
                try:
                    reply = await self._reply_in(conversation, trace)
                    if reply is None:
                        continue
                    tab, recording = conversation.tab, conversation.recording
                    exchange = TabExchange(
                        turns, reply, tab, recording, self._context, self._browsers
                    )
                    exchange.account = login.account.name if self._config.access.accounts else None
                    await exchange.screen_reply()
                    yield exchange
                    worked = reply.error is None
                    return
                finally:
                    await self._conversations.put_back(conversation, worked=worked)

    async def obstacle_to_reuse(self) -> str | None:
        """Why pages should not be reused; None when "new chat" gives a fresh conversation."""
        async with self._open_page() as page:
            return await obstacle_to_reuse(Chat(page, self.profile, self._config))

    def _has_one_chat(self, login: Login) -> bool:
        """Then the app may show the account's next reply on a page that is still watching."""
        config = self._config
        is_signed_in = login.state is not None or config.access.login is not None
        return is_signed_in and config.concurrency <= max(1, len(config.access.accounts))

    def _visit(self, asked: Case | Sequence[str]) -> Visit:
        if not isinstance(asked, Case):
            *earlier, prompt = [asked] if isinstance(asked, str) else asked
            asked = Case(id="", prompt=prompt, earlier_turns=tuple(earlier))
        visit = visit_for(asked, self._config, self._options.context_args_by_prompt.get(asked.id))
        self._site.learn_secrets_in(visit.context_args)
        self._site.secrets.add_url(visit.url or "")
        return visit

    async def _reply_in(self, conversation: Conversation, trace: bool) -> Reply | None:
        """None when the login had expired before anything was sent, so it is safe to try again."""
        login, generation = conversation.login, conversation.generation
        if failure := await self._conversations.open(conversation, trace=trace):
            if failure.error is not ErrorCause.SIGNED_OUT:
                return failure
            return await self._renew(login, generation, failure)
        reply = await self._conversations.converse(conversation)
        # With no hook, the next page to open tells an expired login from one refused request.
        if reply.error is ErrorCause.SIGNED_OUT and self._config.access.login:
            await self._renew(login, generation, reply)
        return reply

    async def _renew(self, login: Login, generation: int, signed_out: Reply) -> Reply | None:
        try:
            await self._accounts.renew(login, generation, signed_out.error_detail.rstrip("."))
        except SiteDownError as error:
            return Reply(error=ErrorCause.UNREACHABLE, error_detail=f"while signing in: {error}")
        return None

    async def _prepare(self) -> ChatProfile:
        """Workers take turns, so that one probes the page for all, or fails for all."""
        async with SharedNote(self._shared_dir, "failure") as failure:
            # An older one is from before the run was resumed.
            if cause := failure.read(since=self._started):
                raise BrokenRunError(cause)
            try:
                await self._accounts.sign_in()
                return await self._shared_profile()
            except (BrokenRunError, LoginFailedError, TabLostError) as error:
                cause = self._explain(error)
                with suppress(BrokenRunError):  # a full disk must not hide the cause
                    failure.write(cause)
                raise BrokenRunError(cause) from None

    async def _shared_profile(self) -> ChatProfile:
        async with SharedNote(self._shared_dir, "profile") as note:
            if learned := note.read():
                return ChatProfile.from_json(learned, self._config, self._open_page)
            profile = await learn_ui(self._config, self._open_page, evidence_dir=self._evidence_dir)
            if profile.probe_reply is not None:
                profile.probe_reply = self._site.secrets.scrub(profile.probe_reply)
            note.write(profile.to_json())
            return profile

    @asynccontextmanager
    async def _open_page(self) -> AsyncIterator[Page]:
        with self._accounts.use() as login:
            tab = await self._accounts.open_tab(login)
        try:
            yield tab.page
        except BrokenRunError:
            await self._mask_evidence(tab)
            raise
        finally:
            await tab.close()

    async def _mask_evidence(self, tab: Tab) -> None:
        """The reader photographs a page that it cannot make out, and knows of no secrets."""
        picture = self._evidence_dir / "chat-page.png"
        if picture.exists():
            picture.unlink()
            with suppress(TabLostError):
                async with tab.guard(self._config.page_timeout):
                    await PageSecrets(tab.page).learn_from_storage(self._site.secrets)
                    await save_screenshot(tab.page, picture, self._site.secrets)

    def _explain(self, error: Exception) -> str:
        cause = self._site.secrets.scrub_message(str(error))
        if isinstance(error, LoginFailedError):
            return f"Could not sign in: {cause}. Check the account and the login hook."
        if isinstance(error, TabLostError):
            fix = "\nA video needs: playwright install ffmpeg" if "ffmpeg" in cause else ""
            return f"Could not open the chat page: {cause}{fix}"
        return "\n".join([cause, *self._hints(cause)])

    def _hints(self, cause: str) -> list[str]:
        access = self._config.access
        hints = []
        if "ERR_CERT" in cause and not access.ignore_https_errors:
            hints.append("For a self-signed certificate, set Access(ignore_https_errors=True).")
        elif "net::" not in cause:
            if access.headers and not access.headers_on_websockets:
                hints.append("If a websocket needs your headers, set headers_on_websockets=True.")
            if access.login and not access.login_each_page and "login hook" not in cause:
                hints.append("If a reload signs you out, set login_each_page=True.")
        return hints
