"""Which prompts the engine may ask before their tests have started.

Nothing that is skipped may reach the assistant, and a skip can come at run time. So a prompt waits
until a test of its batch has asked: one with the same fixtures and markers, which would have been
skipped as well. Where code may treat prompts differently, each waits for its own test.
"""

import inspect
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import pytest

from refusalgate.plugin.claims import fixtures_of
from refusalgate.plugin.options import PROMPTS_MARK

_SKIPPING = {"skip", "xfail", "importorskip", "skipTest", "SkipTest"}


def batch_of(item: pytest.Function) -> Hashable:
    marks = [mark for mark in item.iter_markers() if mark.name not in (PROMPTS_MARK, "parametrize")]
    params = {name: value for name, value in item.callspec.params.items() if name != "case"}
    return item.parent, frozenset(item.fixturenames), repr((marks, params))


def reason_to_wait(item: pytest.Function) -> str | None:
    """What may skip or prepare for this spec's prompts one by one, if anything."""
    root = item.config.rootpath
    if _SKIPPING & _words_in(item.function, root):
        return "it may skip itself"
    for fixture in fixtures_of(item):
        words = _words_in(fixture.func, root) if fixture.scope == "function" else set()
        if "case" in (*fixture.argnames, *words):
            return f"the fixture `{fixture.argname}` takes the case"
        if _SKIPPING & words:
            return f"the fixture `{fixture.argname}` may skip it"
    for hook in item.ihook.pytest_runtest_setup.get_hookimpls():
        if _SKIPPING & _words_in(hook.function, root):
            return "a pytest_runtest_setup hook may skip it"
    return None


def _words_in(function: Callable[..., Any], root: Path) -> set[str]:
    """The names and texts that a function of the user's mentions, and the helpers that it calls."""
    words: set[str] = set()
    seen, waiting = set(), [function]
    while waiting:
        one = inspect.unwrap(waiting.pop())
        one = getattr(one, "__func__", one)
        if (
            not inspect.isfunction(one)
            or one in seen
            or not is_users_file(one.__code__.co_filename, root)
        ):
            continue
        seen.add(one)
        mentioned = set(_mentioned_in(one.__code__))
        words |= mentioned
        for value in map(one.__globals__.get, mentioned):
            if inspect.ismodule(value) or inspect.isclass(value):
                waiting += (v for key, v in vars(value).items() if key in mentioned and callable(v))
            elif inspect.isfunction(value):
                waiting.append(value)
    return words


def _mentioned_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _mentioned_in(constant)
        elif constant == "case":  # as in request.getfixturevalue("case")
            yield constant


def is_users_file(path: Path | str, root: Path) -> bool:
    file = Path(path)
    is_ours = file.is_relative_to(Path(__file__).parents[1])
    return file.is_relative_to(root) and "site-packages" not in file.parts and not is_ours
