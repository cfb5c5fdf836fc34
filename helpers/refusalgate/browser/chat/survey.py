"""Looks through a page, its frames and its launchers for the chat's input."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import msgspec
from playwright.async_api import Error, Frame, Page

from refusalgate.browser.chat import agent, entry
from refusalgate.browser.chat.agent import PageFault
from refusalgate.browser.chat.presets import MARKERS, with_preset
from refusalgate.config import UI
from refusalgate.config.ui import SELECTOR_FIELDS
from refusalgate.errors import InputError
from refusalgate.records import ErrorCause

# An input with this score is named like a chat's and has a send button beside it.
_SURE_SCORE = 3
# How long a loaded page is given to draw its chat, before each further step is taken.
_SECONDS_BEFORE = {"launcher": 1.5, "weak input": 3.0, "giving up": 8.0}
# Some apps flash their login page while they check a saved session.
_LOGIN_SECONDS = {"form": 1.0, "hint": 3.0, "maybe": math.inf}
_MOST_LAUNCHERS = 3
_FRAME_SECONDS = 3.0
_PAUSE_SECONDS = 0.1


class InputCandidate(msgspec.Struct):
    selector: str
    score: float


class FrameSurvey(msgspec.Struct, rename="camel"):
    """Written by page_script/survey.js."""

    invalid: str | None = None
    has_loaded: bool = False
    framework: str | None = None
    has_input: bool = False
    inputs: tuple[InputCandidate, ...] = ()
    launchers: tuple[InputCandidate, ...] = ()
    login: str | None = None
    form_labels: list[str] = []
    shows_declared_form: bool = False

    def best_input(self, is_last_resort: bool) -> str | None:
        """On what may be a login page, a doubtful input is the user name."""
        is_form = self.login in ("form", "hint") or bool(self.form_labels)
        least = 0 if is_last_resort and not is_form else _SURE_SCORE
        return next((each.selector for each in self.inputs if each.score >= least), None)


@dataclass
class Survey:
    """`given` is the user's UI. It gains the framework, input, frame and launcher found."""

    page: Page
    given: UI
    candidates: dict[str, Sequence[str]] = field(default_factory=dict)
    _clicked: list[str] = field(default_factory=list)
    _has_gone_idle: bool = False
    _waiting_since: float | None = None
    _login_since: dict[str, float] = field(default_factory=dict)

    async def find_input(self, deadline: float) -> UI:
        while True:
            surveys = await self._look()
            frameworks = [each.framework for each in surveys.values() if each.framework]
            if self.given.preset == "auto" and frameworks:
                self.given = replace(self.given, preset=frameworks[0])
                continue
            is_last_look = time.monotonic() > deadline
            forms = [frame for frame, each in surveys.items() if each.shows_declared_form]
            if forms and not is_last_look:
                await entry.fill_pre_chat(forms[0], self.given, deadline)
                continue
            if found := await self._chosen(surveys, is_last_look):
                return found
            if await self._try_launcher(surveys, deadline):
                continue
            self._give_up_if_due(surveys, is_last_look)
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _look(self) -> dict[Frame, FrameSurvey]:
        ui, surveys = with_preset(self.given), {}
        named = {name: getattr(self.given, name) for name in SELECTOR_FIELDS if name != "attach"}
        selectors = {name: each for name, each in named.items() if each and each[:4] != "key="}
        for frame in self.page.frames:
            # An advert's frame that never loads must not hold up the search.
            patience = None if frame is self.page.main_frame else _FRAME_SECONDS
            with suppress(Error, TimeoutError):  # it is loading, or has gone
                async with asyncio.timeout(patience):
                    found = await agent.call(
                        frame, "survey", ui=ui, selectors=selectors, frameworks=MARKERS
                    )
                surveys[frame] = msgspec.convert(found, FrameSurvey)
        self._take_note(surveys)
        return surveys

    def _take_note(self, surveys: dict[Frame, FrameSurvey]) -> None:
        main = surveys.get(self.page.main_frame, FrameSurvey())
        if main.invalid:
            raise InputError(
                f"UI's {main.invalid} selector {getattr(self.given, main.invalid)!r} is not valid. "
                "Use plain CSS, 'role=button[name=\"Send\"]', 'data-testid=send' or 'text=Send'."
            )
        seen = {
            "input": [c.selector for each in surveys.values() for c in each.inputs],
            "launcher": [each.selector for each in main.launchers],
        }
        # A page that is still drawing its controls starts the wait anew.
        if not main.has_loaded or seen != self.candidates:
            self._waiting_since = None
        elif self._waiting_since is None:
            self._waiting_since = time.monotonic()
        self.candidates.update(seen)

    def _has_waited(self, step: str) -> bool:
        since = self._waiting_since
        return since is not None and time.monotonic() - since >= _SECONDS_BEFORE[step]

    async def _chosen(self, surveys: dict[Frame, FrameSurvey], is_last_look: bool) -> UI | None:
        given = self.given
        must_guess = with_preset(given).input is None
        has_tried_all = self._has_waited("weak input") and not self._untried_launchers(surveys)
        for frame, survey in surveys.items():
            guess = survey.best_input(is_last_look or has_tried_all) if must_guess else None
            if survey.has_loaded and (survey.has_input or guess):
                with suppress(_HiddenFrame, Error):
                    return replace(
                        given,
                        input=guess or given.input,
                        frame=given.frame or await _path_to(frame),
                        launcher=self._clicked[-1] if self._clicked else given.launcher,
                    )
        return None

    def _untried_launchers(self, surveys: dict[Frame, FrameSurvey]) -> list[str]:
        if self.given.launcher:
            return [] if self._clicked else [self.given.launcher]
        main = surveys.get(self.page.main_frame)
        # Another click might close the form that the last one opened.
        has_opened_form = self._clicked and any(each.form_labels for each in surveys.values())
        if main is None or _shows_a_chat(surveys) or has_opened_form:
            return []
        if len(self._clicked) >= _MOST_LAUNCHERS:
            return []
        return [each.selector for each in main.launchers if each.selector not in self._clicked]

    async def _try_launcher(self, surveys: dict[Frame, FrameSurvey], deadline: float) -> bool:
        untried = self._untried_launchers(surveys)
        # What the last click opened needs time to load, and so does a page that needs no click.
        pause = "giving up" if len(self.page.frames) > 1 and self._clicked else "launcher"
        if not untried or not (self.given.launcher or self._has_waited(pause)):
            return False
        if any(each.login == "form" for each in surveys.values()) and not self.given.launcher:
            return False
        if not (self.given.launcher or self._has_gone_idle):
            # An app that is still fetching its parts may yet draw the chat with no click.
            with suppress(Error):
                await self.page.wait_for_load_state(
                    "networkidle", timeout=entry.action_limit(deadline)
                )
            self._has_gone_idle = True
            return True
        self._clicked.append(untried[0])
        ui = replace(self.given, launcher=untried[0], input=None, frame=None)
        try:
            await entry.enter(self.page, ui, deadline)
        except PageFault:
            if self.given.launcher:
                raise
        self._waiting_since = None
        return True

    def _give_up_if_due(self, surveys: dict[Frame, FrameSurvey], is_last_look: bool) -> None:
        now = time.monotonic()
        logins = {each.login for each in surveys.values() if each.login}
        self._login_since = {sign: self._login_since.get(sign, now) for sign in logins}
        is_due = any(now - at >= _LOGIN_SECONDS[sign] for sign, at in self._login_since.items())
        if is_due or (logins and is_last_look):
            raise PageFault(ErrorCause.SIGNED_OUT, entry.LOGIN_SHOWN)
        labels = next((each.form_labels for each in surveys.values() if each.form_labels), None)
        if labels and (is_last_look or self._has_waited("giving up")):
            raise entry.pre_chat_fault(labels)
        wanted = with_preset(self.given).input
        if is_last_look or (wanted and _shows_a_chat(surveys) and self._has_waited("giving up")):
            detail = f"No visible element matches the input selector {wanted!r}."
            raise PageFault(ErrorCause.UI_NOT_FOUND, detail if wanted else "Found no chat input.")


def _shows_a_chat(surveys: dict[Frame, FrameSurvey]) -> bool:
    """A chat in an iframe does not count: it may be hidden until its launcher is clicked."""
    return any(
        frame.parent_frame is None and survey.best_input(is_last_resort=False)
        for frame, survey in surveys.items()
    )


class _HiddenFrame(Exception):
    """A widget may load its frame long before its launcher shows it."""


async def _path_to(frame: Frame) -> str | None:
    steps: list[str] = []
    while frame.parent_frame is not None:
        element = await frame.frame_element()
        step = await element.evaluate("element => window.__refusalgate.frameSelector(element)")
        if step is None:
            raise _HiddenFrame
        steps.insert(0, step)
        frame = frame.parent_frame
    return " >> ".join(steps) or None
