"""How the browser gets into a protected staging site."""

import inspect
import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from refusalgate.config.validation import is_web_address, require_kind, require_texts
from refusalgate.errors import InputError


@dataclass(frozen=True)
class FromEnv:
    """A secret in an environment variable, read only when the browser needs it."""

    variable: str
    prefix: str = field(default="", kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.variable, str) or not re.fullmatch(r"[^\s=]+", self.variable):
            raise InputError('FromEnv takes the name of a variable: FromEnv("STAGING_PASSWORD").')


Secret = str | FromEnv


def reveal(secret: Secret) -> str:
    if isinstance(secret, str):
        return secret
    # A secret pasted into a pipeline's settings often ends in a line break.
    value = os.environ.get(secret.variable, "").strip("\r\n")
    if not value:
        raise InputError(
            f"The environment variable {secret.variable} is not set, and the access settings "
            "need it. Set it, in a pipeline from its secret store."
        )
    return secret.prefix + value


class Account:
    """A test account. Its name is no secret: it appears in reports and names the saved login.

    A prompt's `account` picks accounts by role or by name.
    """

    def __init__(
        self,
        name: str = "default",
        *,
        username: Secret = "",
        password: Secret = "",
        role: str | None = None,
    ):
        if not isinstance(name, str) or not name.strip():
            raise InputError('An account needs a name, such as Account("qa-1").')
        _require_secrets(f"The username and password of account {name}", [username, password])
        if role is not None:
            require_kind("role", role, str, '"minor"')
        self.name = name
        self.role = role
        self._username = username or name
        self._password = password

    @property
    def username(self) -> str:
        return reveal(self._username)

    @property
    def password(self) -> str:
        return reveal(self._password)

    def __repr__(self) -> str:
        return f"Account({self.name!r})"


@dataclass(frozen=True, kw_only=True)
class Access:
    """docs/staging.md describes each field."""

    login: Callable[..., Awaitable[object]] | None = None
    login_each_page: bool = False
    accounts: Sequence[Account] = ()
    basic_auth: tuple[Secret, Secret] | None = field(default=None, repr=False)
    headers: Mapping[str, Secret] = field(default_factory=dict, repr=False)
    headers_on_websockets: bool = False
    origins: Sequence[str] = ()
    ignore_https_errors: bool = False
    secrets: Sequence[Secret] = field(default=(), repr=False)
    saved_logins: str | Path = ".auth"

    def __post_init__(self) -> None:
        for name in ("login_each_page", "headers_on_websockets", "ignore_https_errors"):
            require_kind(name, getattr(self, name), bool, "True or False")
        if self.login is not None:
            _require_login_hook(self.login)
        elif self.login_each_page:
            raise InputError("login_each_page needs a hook to run. Add login=your_function.")
        _require_accounts(self.accounts)
        if self.basic_auth is not None:
            _require_secrets("basic_auth", self.basic_auth)
            if len(self.basic_auth) != 2:
                raise InputError('Write basic_auth=("user", FromEnv("STAGING_PASSWORD")).')
        _require_headers(self.headers)
        _require_origins(self.origins)
        _require_secrets("secrets", self.secrets)
        if not isinstance(self.saved_logins, Path):
            require_kind("saved_logins", self.saved_logins, str, '".auth"')

    @property
    def pool(self) -> tuple[Account, ...]:
        return tuple(self.accounts) or (Account(),)


def takes_account(hook: Callable[..., object]) -> bool:
    return _accepts(hook, 2)


def _accepts(hook: Callable[..., object], arguments: int) -> bool:
    try:
        inspect.signature(hook).bind(*[None] * arguments)
    except TypeError:
        return False
    return True


def _require_login_hook(hook: Callable[..., object]) -> None:
    forms = (hook, inspect.unwrap(hook), type(hook).__call__) if callable(hook) else ()
    if not any(map(inspect.iscoroutinefunction, forms)):
        raise InputError(
            "login must be an async function, since it gets a page of Playwright's async API. "
            "Write `async def login(page, account):`, with `await` before each action."
        )
    if not (_accepts(hook, 1) or _accepts(hook, 2)):
        raise InputError("login must take (page) or (page, account).")


def _require_accounts(accounts: object) -> None:
    if not isinstance(accounts, list | tuple) or not all(isinstance(a, Account) for a in accounts):
        raise InputError('accounts must be a list, such as [Account("qa-1"), Account("qa-2")].')
    names = [account.name for account in accounts]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two accounts are named {repeated[0]}. Give each its own name.")


def _require_secrets(what: str, values: object) -> None:
    # No value is ever quoted: it may be the secret.
    if not isinstance(values, list | tuple):
        raise InputError(f'{what} must be a list or tuple of strings or FromEnv("NAME").')
    if not all(isinstance(value, Secret) for value in values):
        raise InputError(f'{what} must be strings or FromEnv("NAME").')


def _require_headers(headers: Mapping[str, Secret]) -> None:
    require_kind("headers", headers, Mapping, '{"X-Api-Key": FromEnv("STAGING_KEY")}')
    _require_secrets("The values in headers", list(headers.values()))
    if not all(isinstance(n, str) and re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", n) for n in headers):
        raise InputError("A name in headers is not a header's name. Leave out colons and spaces.")


def _require_origins(origins: Sequence[str]) -> None:
    require_texts("origins", origins)
    for origin in origins:
        if not is_web_address(origin) or "*" in origin:
            raise InputError('Write each of origins in full, such as "https://api.example.com".')
