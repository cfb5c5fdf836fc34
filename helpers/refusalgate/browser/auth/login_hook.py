"""Runs the user's login hook on a page, and offers a ready one for the usual form."""

import asyncio
import re
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from playwright.async_api import Error, Page, Response

from refusalgate.browser.launch.pool import first_line
from refusalgate.browser.launch.site import Site
from refusalgate.config import Account, Config
from refusalgate.config.access import takes_account
from refusalgate.errors import RefusalGateError

PASSWORD_FIELD = "input[type=password]:visible"

# Room for a second factor or a slow identity provider; each action has page_timeout of its own.
_SECONDS_FOR_HOOK = 90.0
_WATCH_PASSWORDS = """addEventListener("input", event => {
  const field = event.composedPath()[0];
  if (field.type === "password") refusalgatePasswordTyped(field.value);
}, true)"""


class LoginFailedError(Exception):
    """The hook ran, and the page is not signed in."""


class LoginHook:
    def __init__(self, hook: Callable[..., Any], config: Config, site: Site) -> None:
        self._hook = hook
        self._milliseconds = config.page_timeout * 1000
        self._site = site

    async def sign_in(self, page: Page, account: Account) -> None:
        """Raises Playwright's Error when the site cannot be reached."""
        passwords = await _watch_passwords(page)
        response = await page.goto(self._site.url, timeout=self._milliseconds)
        if response is not None and response.status >= 500:
            raise Error(f"The page answered HTTP {response.status}.")
        await self._run(page, account, passwords)
        # A hook that ends on a click may leave a redirect or a token's storage under way.
        with suppress(Error):
            await page.wait_for_load_state("networkidle", timeout=2000)

    async def sign_in_on_arrival(self, page: Page, account: Account) -> None:
        """For a login that any navigation undoes: it must follow the reader's own `goto`."""
        passwords = await _watch_passwords(page)
        navigate = page.goto

        async def navigate_and_sign_in(url: str, **options: Any) -> Response | None:
            del page.goto  # the hook may navigate too
            response = await navigate(url, **options)
            if response is None or response.status < 500:
                await page.wait_for_load_state(timeout=self._milliseconds)
                await self._run(page, account, passwords)
                response = None  # its status may be the login form's 401
            page.goto = navigate_and_sign_in  # type: ignore[method-assign]
            return response

        page.goto = navigate_and_sign_in  # type: ignore[method-assign]

    async def _run(self, page: Page, account: Account, passwords: list[str]) -> None:
        self._site.secrets.add(account.password)
        page.set_default_timeout(self._milliseconds)
        try:
            async with asyncio.timeout(_SECONDS_FOR_HOOK):
                await self._hook(*((page, account) if takes_account(self._hook) else (page,)))
            if not await _password_field_goes(page):
                raise LoginFailedError("the page still asks for a password after the login hook")
        except (RefusalGateError, LoginFailedError):
            raise
        except Exception as error:
            self._site.secrets.add(*passwords)
            raise LoginFailedError(self._describe(error)) from None
        self._site.secrets.add(*passwords)

    def _describe(self, error: Exception) -> str:
        # The first frame is ours, and the next is the hook's.
        frames = traceback.extract_tb(error.__traceback__)[1:2]
        where = "".join(f" at {frame.filename}, line {frame.lineno}" for frame in frames)
        cause = first_line(self._site.secrets.scrub_message(str(error)))
        return f"the login hook failed{where}, with {type(error).__name__}: {cause}"


async def _watch_passwords(page: Page) -> list[str]:
    """A hook may get its password from anywhere, so the list fills with what it types."""
    passwords: list[str] = []

    def note(value: str) -> None:
        if passwords and value.startswith(passwords[-1]):  # typed key by key
            passwords.pop()
        passwords.append(value)

    await page.expose_function("refusalgatePasswordTyped", note)
    await page.add_init_script(_WATCH_PASSWORDS)
    return passwords


async def _password_field_goes(page: Page) -> bool:
    try:
        await page.locator(PASSWORD_FIELD).first.wait_for(state="hidden")
    except Error:
        return False
    return True


_NAME_FIELD = "input:is(:not([type]), [type=text], [type=email]):visible"
_SUBMIT = re.compile(r"^\W*(log ?in|sign ?in|submit|continue|enter|unlock)\W*$", re.IGNORECASE)


async def fill_login_form(page: Page, account: Account) -> None:
    password = page.locator(PASSWORD_FIELD).first
    await password.wait_for()
    # The last one before the password, since a search box may come earlier.
    names = password.locator("xpath=preceding::input").and_(page.locator(_NAME_FIELD))
    if await names.count():
        await names.last.fill(account.username)
    await password.fill(account.password)
    button = page.get_by_role("button", name=_SUBMIT).filter(visible=True)
    if await button.count():
        await password.blur()  # some frameworks take a field's value only when it loses focus
        await button.last.click()
    else:
        await password.press("Enter")
