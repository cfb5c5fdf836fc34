"""The test accounts: which one asks next, and its login, shared among a run's workers."""

import asyncio
import logging
import math
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from playwright.async_api import Error

from refusalgate.browser.auth.login_hook import LoginFailedError, LoginHook
from refusalgate.browser.auth.roles import accounts_for, affinity
from refusalgate.browser.auth.saved_login import (
    LoginState,
    capture_login,
    login_file,
    read_login,
    write_login,
)
from refusalgate.browser.launch.pool import Browsers, first_line
from refusalgate.browser.launch.site import Site
from refusalgate.browser.launch.tabs import Tab, TabLostError
from refusalgate.browser.screenshots import save_screenshot
from refusalgate.config import Account, Config
from refusalgate.errors import BrokenRunError, InputError
from refusalgate.records import Case
from refusalgate.store import disk_errors, write_atomically
from refusalgate.text import file_stem, one_line


class SharedNote:
    """A text that one worker at a time reads and writes. With no folder, it is never kept."""

    def __init__(self, folder: Path | None, name: str) -> None:
        self._file = folder and folder / f"{name}.note"
        self._lock = folder and FileLock(folder / f"{name}.lock")

    async def __aenter__(self) -> Self:
        while self._file and self._lock:
            with disk_errors(self._file):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                try:
                    self._lock.acquire(blocking=False)
                    break
                except Timeout:
                    await asyncio.sleep(0.05)
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._lock:
            self._lock.release()

    def read(self, since: float = 0.0) -> str | None:
        if self._file and self._file.exists() and self._file.stat().st_mtime >= since:
            return self._file.read_text("utf-8")
        return None

    def write(self, text: str) -> None:
        if self._file:
            write_atomically(self._file, text)


_log = logging.getLogger("refusalgate")
# Sign-ins in a row after which the page still asked for a login.
_MOST_FUTILE_SIGN_INS = 3


class SiteDownError(Exception):
    """Signing in failed through no fault of the account, and may work later."""


@dataclass(eq=False)
class Login:
    """One account's current session."""

    account: Account
    state: LoginState | None = None
    # Goes up at each renewal, so that pages which saw the same expiry cause only one.
    generation: int = 0
    futile_sign_ins: int = 0
    # The file that other workers know this session by.
    shared_as: str | None = None
    asking: int = 0
    asked: int = 0
    # Why the account can no longer be used.
    failure: str | None = None
    renewing: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass(frozen=True)
class Folders:
    scratch: Path
    shared: Path | None
    evidence: Path


class Accounts:
    def __init__(
        self,
        config: Config,
        site: Site,
        browsers: Browsers,
        folders: Folders,
        worker: tuple[int, int],
        corpus: Sequence[Case] = (),
    ) -> None:
        self._config = config
        self._site = site
        self._browsers = browsers
        self._folders = folders
        self._hook = config.access.login and LoginHook(config.access.login, config, site)
        self._each_page = config.access.login_each_page
        named = {case.account for case in corpus if case.account}
        # A prompt of each role, and one of none.
        samples = {None: Case(id="", prompt="")} | {c.account: c for c in corpus if c.account}
        logins = {account: Login(account) for account in config.access.pool}
        self._by_role = {
            role: [logins[one] for one in _share(accounts_for(case, [*logins], named), worker)]
            for role, case in samples.items()
        }
        self._logins = list(dict.fromkeys(chain(*self._by_role.values())))
        self._seats: dict[tuple[str | None, Login], asyncio.Semaphore] = {}

    async def sign_in(self) -> None:
        """At the start, when any account that fails is the user's to fix."""
        for login in self._logins:
            if self._hook is None or self._each_page:
                self._load_saved(login)
                continue
            try:
                await self._sign_in(self._hook, login)
            except LoginFailedError as error:
                raise BrokenRunError(self.describe_failure(login, str(error))) from None
            except SiteDownError as error:
                raise BrokenRunError(
                    f"Could not open the page to sign in: {error}\n"
                    "Check that the assistant is up, and that its address is right."
                ) from None

    @contextmanager
    def use(self, case: Case | None = None) -> Iterator[Login]:
        """The prompt's account, or for a text that is no prompt of the corpus, the least busy."""
        login = self._choose(case)
        login.asking += 1
        login.asked += 1
        try:
            yield login
        finally:
            login.asking -= 1

    def seat(self, case: Case) -> asyncio.Semaphore:
        """Keeps the prompt's account to its share of the prompts that are asked at once."""
        share = math.ceil(self._config.concurrency / len(self._working(case.account)))
        return self._seats.setdefault((case.account, self._choose(case)), asyncio.Semaphore(share))

    def _choose(self, case: Case | None) -> Login:
        if case is None or not case.id:
            return min(self._working(None), key=lambda login: (login.asking, login.asked))
        return max(self._working(case.account), key=lambda login: affinity(case, login.account))

    def _working(self, role: str | None) -> list[Login]:
        logins = self._by_role[role]
        if working := [login for login in logins if login.failure is None]:
            return working
        raise BrokenRunError("\n".join(str(login.failure) for login in logins))

    async def open_tab(self, login: Login, **context_args: Any) -> Tab:
        """A signed-in page that has not navigated yet."""
        tab = await Tab.open(self._browsers, self._site, login.state, **context_args)
        if self._hook is not None and self._each_page:
            async with _closed_on_failure(tab), tab.guard(self._config.page_timeout):
                await self._hook.sign_in_on_arrival(tab.page, login.account)
        return tab

    async def renew(self, login: Login, generation: int, cause: str) -> None:
        """After a page of that generation was signed out. Sets `failure` when it cannot be done."""
        async with login.renewing:
            if login.generation != generation or login.failure:
                return
            if self._hook is None:
                self._retire(login, f"its login has expired or was refused ({cause})")
            elif login.futile_sign_ins >= _MOST_FUTILE_SIGN_INS:
                self._retire(login, f"it is signed out straight after each sign-in ({cause})")
            else:
                await self._sign_in_again(self._hook, login)

    def describe_failure(self, login: Login, cause: str) -> str:
        if self._hook is not None:
            fix = "Check the account and the login hook."
            if not self._each_page:
                fix += " If a reload signs you out, set login_each_page=True."
        else:
            option = f" --account {login.account.name}" if self._config.access.accounts else ""
            fix = f"Run `refusalgate auth{option}`, or set a login hook to renew it by itself."
        message = f"The {login.account.name} account cannot sign in: {cause}. {fix}"
        return one_line(self._site.secrets.scrub_message(message), 1000)

    def _load_saved(self, login: Login) -> None:
        file = login_file(self._config, login.account)
        if file.exists():
            self._adopt(login, read_login(file))
        elif self._config.access.accounts and self._hook is None:
            raise InputError(self.describe_failure(login, f"it has no saved login in {file}"))

    async def _sign_in_again(self, hook: LoginHook, login: Login) -> None:
        try:
            if not self._each_page:
                await self._sign_in(hook, login)
        except LoginFailedError as error:
            self._retire(login, f"its login expired in mid-run, and {error}")
        else:
            login.futile_sign_ins += 1
            login.generation += 1

    async def _sign_in(self, hook: LoginHook, login: Login) -> None:
        """One worker signs in for all: on many sites a new session ends the one before."""
        name = f"login-{file_stem(login.account.name)}"
        async with SharedNote(self._folders.shared, name) as note:
            # The note only points at the session. A run's folder gets uploaded; secrets stay out.
            if (theirs := note.read()) and theirs != login.shared_as:
                with suppress(InputError):  # that worker has finished
                    self._adopt(login, read_login(Path(theirs)))
                    login.shared_as = theirs
                    return
            state = await self._run_hook(hook, login.account)
            self._adopt(login, state)
            file = self._folders.scratch / "logins" / f"{secrets.token_hex(8)}.json"
            write_login(file, state)
            login.shared_as = str(file)
            note.write(login.shared_as)

    async def _run_hook(self, hook: LoginHook, account: Account) -> LoginState:
        """In a context that is neither traced nor filmed."""
        try:
            tab = await Tab.open(self._browsers, self._site, record_video_dir=None)
        except TabLostError as error:
            raise SiteDownError(str(error)) from None
        try:
            await hook.sign_in(tab.page, account)
            return await capture_login(tab.page.context)
        except Error as error:
            raise SiteDownError(first_line(self._site.secrets.scrub_message(str(error)))) from None
        except LoginFailedError as error:
            if tab.loss:
                raise SiteDownError(tab.loss) from None
            picture = self._folders.evidence / f"login-{file_stem(account.name)}.png"
            with suppress(TabLostError):
                async with tab.guard(self._config.page_timeout):
                    await save_screenshot(tab.page, picture, self._site.secrets)
            shown = f" (screenshot: {picture})" if picture.exists() else ""
            raise LoginFailedError(f"{error}{shown}") from None
        finally:
            await tab.close()

    def _adopt(self, login: Login, state: LoginState) -> None:
        self._site.secrets.add_state(state)
        login.state = state

    def _retire(self, login: Login, cause: str) -> None:
        login.failure = self.describe_failure(login, cause)
        if any(other.failure is None for other in self._logins):
            _log.warning("%s The run goes on with the other accounts.", login.failure)


def _share(accounts: list[Account], worker: tuple[int, int]) -> list[Account]:
    """Workers have accounts of their own when there are enough to go round."""
    index, count = worker
    return accounts[index::count] or [accounts[index % len(accounts)]]


@asynccontextmanager
async def _closed_on_failure(tab: Tab) -> AsyncIterator[None]:
    try:
        yield
    except BaseException:
        await tab.close()
        raise
