"""Runs the user's own code for the parts of a page that no selector can describe."""

import asyncio
import inspect
from typing import Any

from refusalgate.browser.chat.agent import PageFault
from refusalgate.config import UI
from refusalgate.config.ui import hooks_of
from refusalgate.errors import InputError
from refusalgate.records import Case, ErrorCause
from refusalgate.text import one_line


class Hooks:
    """One page's hooks. A class is instantiated for each page, so it may keep state."""

    def __init__(self, ui: UI) -> None:
        holder = ui.hooks
        if isinstance(holder, type):
            try:
                holder = holder()
            except Exception as error:
                raise InputError(
                    f"UI's hooks class could not be made with no arguments: {error!r}. "
                    "Pass an instance instead."
                ) from error
        self._by_name = hooks_of(holder)
        # For hooks with a parameter `case`. Pages that are opened for no prompt have a blank one.
        self.case = Case(id="", prompt="")

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def takes_case(self, name: str) -> bool:
        """Whether the hook has a parameter `case`, after the page and the send hook's text."""
        parameters = inspect.signature(self._by_name[name]).parameters if name in self else ()
        return "case" in list(parameters)[2 if name == "send" else 1 :]

    async def run(self, name: str, *arguments: object, seconds: float) -> Any:
        named = {"case": self.case} if self.takes_case(name) else {}
        try:
            async with asyncio.timeout(seconds):
                return await self._by_name[name](*arguments, **named)
        except TimeoutError as error:
            cause = ErrorCause.TIMEOUT if name == "read" else ErrorCause.UI_NOT_FOUND
            raise PageFault(cause, f"The {name} hook took over {seconds:g} s.") from error
        except Exception as error:
            cause = ErrorCause.PAGE_ERROR if name == "read" else ErrorCause.UI_NOT_FOUND
            detail = one_line(f"{type(error).__name__}: {error}", 300)
            raise PageFault(cause, f"The {name} hook raised {detail}") from error
