"""A signed-in browser's cookies and storage, and the file that keeps them."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import msgspec
from playwright.async_api import BrowserContext, Error

from refusalgate.config import Account, Config
from refusalgate.errors import InputError
from refusalgate.store import check_version, disk_errors
from refusalgate.text import file_stem

LOGIN_FORMAT = 1

# Playwright's storage state, whose origins may also hold "sessionStorage".
LoginState = dict[str, Any]

_READ_STORAGE = """() => {
  const read = storage => Object.entries(storage).map(([name, value]) => ({name, value}));
  return {
    origin: location.origin, localStorage: read(localStorage), sessionStorage: read(sessionStorage),
  };
}"""
# Only into an empty storage: a token that the page has refreshed must outlive a reload.
_FILL_SESSION_STORAGE = """(byOrigin => {
  const entries = byOrigin[location.origin];
  if (entries && !sessionStorage.length)
    for (const {name, value} of entries) sessionStorage.setItem(name, value);
})"""


class _Entry(TypedDict):
    name: str
    value: str


class _Origin(TypedDict):
    origin: str
    localStorage: list[_Entry]
    sessionStorage: NotRequired[list[_Entry]]


class _Shape(TypedDict):
    cookies: list[_Entry]
    origins: list[_Origin]


def login_file(config: Config, account: Account) -> Path:
    name = f"{config.environment}-{account.name}" if config.environment else account.name
    return config.path(config.access.saved_logins) / f"{file_stem(name)}.json"


async def capture_login(context: BrowserContext) -> LoginState:
    state = await context.storage_state(indexed_db=True)
    origins = {found["origin"]: found for found in await _storage_of_open_pages(context)}
    for origin in state["origins"]:
        origins[origin["origin"]] = {**origins.get(origin["origin"], {}), **origin}
    return {"cookies": state["cookies"], "origins": list(origins.values())}


async def peek_at_login(context: BrowserContext) -> LoginState:
    """Much quicker than `capture_login`, and leaves out IndexedDB and closed pages."""
    return {"cookies": await context.cookies(), "origins": await _storage_of_open_pages(context)}


async def _storage_of_open_pages(context: BrowserContext) -> list[dict[str, Any]]:
    origins = []
    for frame in [frame for page in context.pages for frame in page.frames]:
        with suppress(Error):  # a blank or sandboxed frame has no storage
            origins.append(await frame.evaluate(_READ_STORAGE))
    return [origin for origin in origins if origin["localStorage"] or origin["sessionStorage"]]


def storage_state_of(state: LoginState) -> dict[str, Any]:
    """The part that Playwright restores. Each origin in it costs a page load, so none is empty."""
    origins = [
        {key: value for key, value in origin.items() if key != "sessionStorage"}
        for origin in state["origins"]
        if origin["localStorage"] or origin.get("indexedDB")
    ]
    return {"cookies": state["cookies"], "origins": origins}


async def restore_session_storage(context: BrowserContext, state: LoginState) -> None:
    by_origin = {
        o["origin"]: o["sessionStorage"] for o in state["origins"] if o.get("sessionStorage")
    }
    if by_origin:
        await context.add_init_script(f"{_FILL_SESSION_STORAGE}({json.dumps(by_origin)})")


def write_login(path: Path, state: LoginState) -> None:
    write_privately(path, json.dumps({"version": LOGIN_FORMAT, **state}, indent=2))


def write_privately(path: Path, text: str) -> None:
    """Readable by its owner alone from the first byte, and ignored by git wherever it lies."""
    with disk_errors(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _ignore_in_git(path)
        descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.")
        try:
            with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                file.write(text)
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)


def read_login(path: Path) -> LoginState:
    """Also reads a storage state saved by Playwright itself, which has no version."""
    try:
        state = msgspec.convert(json.loads(path.read_bytes()), LoginState)
        check_version(path, state.pop("version", 1), LOGIN_FORMAT)
        msgspec.convert(state, _Shape)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(
            f"The saved login {path} cannot be read: {error}. Sign in again with: refusalgate auth"
        ) from error
    return state


def _ignore_in_git(path: Path) -> None:
    """A folder that also holds the user's own files must not be ignored whole."""
    ignore = path.with_name(".gitignore")
    rules = ignore.read_bytes() if ignore.exists() else b""
    rule = f"/{path.name}*".encode() if any(path.parent.iterdir()) else b"*"
    if not {rule, b"*"} & set(rules.splitlines()):
        ignore.write_bytes(b"\n".join([*rules.splitlines(), rule, b""]))
