"""Lets a person sign in, in a real window, and saves the login."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from playwright.async_api import Error, Page

from refusalgate.browser.auth.login_hook import PASSWORD_FIELD
from refusalgate.browser.auth.saved_login import LoginState, capture_login, login_file, write_login
from refusalgate.browser.launch.discovery import has_display
from refusalgate.browser.launch.pool import BrowserOptions, Browsers, first_line
from refusalgate.browser.launch.scratch import scratch_folder
from refusalgate.browser.launch.site import Site
from refusalgate.browser.launch.tabs import Tab, TabLostError
from refusalgate.config import Account, Config
from refusalgate.errors import BrokenRunError, DeclinedError, InputError


def sign_in_by_hand(config: Config, account_name: str | None, say: Callable[[str], None]) -> Path:
    """Returns the file that now holds the login."""
    account = _account_named(config, account_name)
    site = Site(config, {})
    if not has_display():
        raise BrokenRunError(
            "There is no display to sign in on. Run this on your own machine, "
            "or use a login hook. See: refusalgate docs staging"
        )
    try:
        state = asyncio.run(_watch(replace(config, browser_server=None), site, account, say))
    except (Error, TabLostError) as error:
        cause = first_line(site.secrets.scrub_message(str(error)))
        raise BrokenRunError(
            f"Nothing was saved: {cause}. Check the address, and try again."
        ) from None
    if not state["cookies"] and not state["origins"]:
        raise DeclinedError(
            "Nothing was saved: the site left no cookie or storage. If you did sign in, its login "
            "lasts for one page only. Use a login hook with login_each_page=True."
        )
    file = login_file(config, account)
    write_login(file, state)
    return file


def _account_named(config: Config, name: str | None) -> Account:
    pool = {account.name: account for account in config.access.pool}
    if name is None and len(pool) == 1:
        return config.access.pool[0]
    if name not in pool:
        raise InputError(f"Give --account, with one of the configured names: {', '.join(pool)}.")
    return pool[name]


async def _watch(
    config: Config, site: Site, account: Account, say: Callable[[str], None]
) -> LoginState:
    options = BrowserOptions(launch_args={"headless": False})
    with scratch_folder() as scratch:
        browsers = Browsers(config, options, site, scratch)
        try:
            page = (await Tab.open(browsers, site, no_viewport=True)).page
            await page.goto(site.url, wait_until="commit", timeout=config.page_timeout * 1000)
            say(
                f"Sign in as {account.name} in the window. When you see the chat, press Enter here."
            )
            while await _enter_pressed(page) and await page.locator(PASSWORD_FIELD).count():
                say("The page still asks for a password. Sign in, then press Enter again.")
            return await capture_login(page.context)
        finally:
            await browsers.close()


async def _enter_pressed(page: Page) -> bool:
    """False when the user closes the window instead."""
    loop = asyncio.get_running_loop()
    events: asyncio.Queue[bytes | None] = asyncio.Queue()

    def read_line() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(events.put_nowait, os.read(sys.stdin.fileno(), 1024))

    # A daemon with no buffer, since an unfinished read must not hold up the exit.
    threading.Thread(target=read_line, daemon=True).start()
    page.once("close", lambda _: events.put_nowait(None))
    line = await events.get()
    if line == b"":
        raise InputError("Nothing was saved: `refusalgate auth` needs a terminal to wait on.")
    return line is not None
