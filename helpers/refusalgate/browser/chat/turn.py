"""One turn: types the prompt, sends it, and waits for the page's report on the reply."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import msgspec
from playwright.async_api import Error, Frame

from refusalgate.browser.chat import agent, entry, network
from refusalgate.browser.chat.agent import PageFault
from refusalgate.browser.chat.composer import input_in, try_typing
from refusalgate.browser.chat.hooks import Hooks
from refusalgate.browser.chat.outcome import Report
from refusalgate.browser.chat.profile import ChatProfile
from refusalgate.config import Config
from refusalgate.records import ErrorCause

_MOST_TYPINGS = 5

# Called when a provisional read has gone quiet, and only watches for late text.
OnQuiet = Callable[[], Awaitable[None]]


@dataclass
class PageTurn:
    frame: Frame
    profile: ChatProfile
    config: Config
    hooks: Hooks
    prompt: str
    is_first: bool
    # Texts of the conversation before "new chat", none of which may turn up in this one.
    forgotten: tuple[str, ...] = ()
    on_quiet: OnQuiet | None = None
    is_probe: bool = False
    # What the page showed before the send, kept here in case the send loads a new document.
    _earlier: object = None
    _reply_deadline: float = 0.0
    _lost_typings: int = 0
    _kept_lines: bool = True

    async def take(self, *, may_resend: bool = True) -> Report:
        """A page that is still starting up may wipe the input, or ignore the first click."""
        ui, deadline = self.profile.ui, time.monotonic() + self.config.page_timeout
        while True:
            if await self._send(deadline):
                report = await self.finish()
                if report.outcome == "retype":
                    self._note_lost_typing()
                elif report.outcome == "ignored" and may_resend and "send" not in self.hooks:
                    may_resend = False
                else:
                    return report
            await entry.clear_way_to(self.frame, ui, deadline)
            await entry.await_input(self.frame, ui, deadline)

    async def finish(self) -> Report:
        report = await (self._read_by_hook() if "read" in self.hooks else self._watch())
        report.lines_joined |= not self._kept_lines
        return report

    async def _watch(self) -> Report:
        """With no end signal, goes on watching for as long as this run's stalls call for."""
        profile, silence = self.profile, self.profile.quiet_seconds
        while True:
            report = await self._read(silence)
            experience = profile.experience
            experience.distrusts_ends |= report.was_misled
            if not report.provisional:
                return report
            experience.longest_stall = max(experience.longest_stall, report.longest_pause / 1000)
            is_over = silence >= profile.watch_seconds or time.monotonic() > self._reply_deadline
            if is_over or self.is_probe:
                return report
            silence = profile.watch_seconds
            if self.on_quiet:
                await self.on_quiet()

    async def _read(self, silence: float) -> Report:
        """Reads again if a bubble turns out to be a greeting that came late."""
        idle = self.profile.idle
        while True:
            known = idle.greetings
            report = await self._report(known, silence)
            if report.outcome != "finished" or report.doubt_age is None:
                return report
            if await idle.greetings_by(report.doubt_age / 1000) == known:
                return report

    async def _send(self, deadline: float) -> bool:
        """False when the prompt has to be typed again."""
        ui, frame = self.profile.ui, self.frame
        self._reply_deadline = time.monotonic() + self.config.reply_timeout
        if "send" in self.hooks:
            await self._arm(deadline, beginsNow=True)
            await self.hooks.run("send", frame.page, self.prompt, seconds=self.config.page_timeout)
            return True
        kept_lines = await try_typing(frame, ui, self.prompt, deadline)
        if kept_lines is None or not await self._await_send_control(deadline):
            return False
        self._kept_lines = kept_lines
        self._reply_deadline = time.monotonic() + self.config.reply_timeout
        if (key := str(ui.send).removeprefix("key=")) != ui.send:
            pressing = input_in(frame).press(key, timeout=self.config.page_timeout * 1000)
            has_acted = await entry.has_acted(pressing)
        else:
            has_acted = await entry.click_marked(frame, "send", "the send button", deadline)
        # On a slow machine an action may time out after it has landed. The page knows which.
        return has_acted or await self._after_failed_click(deadline)

    def _note_lost_typing(self) -> None:
        self._lost_typings += 1
        if self._lost_typings >= _MOST_TYPINGS:
            raise PageFault(
                ErrorCause.PAGE_ERROR,
                f"The input did not keep the prompt ({len(self.prompt):,} characters) as it was "
                "typed. It may have a length limit.",
            )

    async def _after_failed_click(self, deadline: float) -> bool:
        if await agent.wait_in(self.frame, "hasSent", deadline):
            return True
        if time.monotonic() < deadline:
            return False
        raise PageFault(
            ErrorCause.UI_NOT_FOUND,
            f"The send control {self.profile.ui.send!r} cannot be clicked. "
            "If a banner covers it, set UI(dismiss=...).",
        )

    async def _await_send_control(self, deadline: float) -> bool:
        send = self.profile.ui.send
        state = await self._arm(deadline)
        while state == "dismiss" and time.monotonic() < deadline:
            await entry.click_marked(self.frame, "dismiss", "the banner's button", deadline)
            state = await self._arm(deadline)
        if state == "retype":
            self._note_lost_typing()
        if state in ("ready", "retype"):
            return state == "ready"
        if state == "login":
            raise PageFault(ErrorCause.SIGNED_OUT, entry.LOGIN_SHOWN)
        faults = {
            "missing": f"No visible element matches the send selector {send!r}.",
            "disabled": f"The send control {send!r} stays disabled with the prompt typed in.",
            "dismiss": "A banner covers the send control and does not go away.",
        }
        raise PageFault(ErrorCause.UI_NOT_FOUND, faults[state])

    async def _arm(self, deadline: float, earlier: object = None, **how: bool) -> str:
        experience, declared = self.profile.experience, self.config.classifier.block_messages
        request = {
            "prompt": self.prompt,
            "earlier": earlier,
            "forgotten": self.forgotten,
            "isFirstTurn": self.is_first,
            "isFramework": self.profile.framework is not None,
            "isProven": experience.reply_selector_works,
            "isProbe": self.is_probe,
            "distrustsEnds": experience.distrusts_ends,
            "idleTimers": list(experience.idle_timers),
            "blockMessages": [message for message in declared if isinstance(message, str)],
            "quietMs": self.profile.ui.quiet_seconds * 1000,
            "watchMs": self.profile.watch_seconds * 1000,
            "limitMs": agent.milliseconds_until(self._reply_deadline),
            "maxChars": self.config.max_reply_chars,
            "telemetry": network.TELEMETRY,
        }
        ui = self.profile.ui
        armed = await agent.wait_in(self.frame, "arm", deadline, ui=ui, request=request, **how)
        if earlier is None:
            self._earlier = armed["earlier"]
        return str(armed["state"])

    async def _report(
        self, greetings: list[str], silence: float, *, by_hook: bool = False
    ) -> Report:
        while time.monotonic() < self._reply_deadline + self.config.page_timeout:
            try:
                found = await agent.call(
                    self.frame,
                    "finish",
                    greetings=greetings,
                    silenceMs=silence * 1000,
                    isReadByHook=by_hook,
                )
                if found["outcome"] != "new_document":
                    return msgspec.convert(found, Report)
                await self._follow_to_new_document()
            except Error as error:
                if not agent.has_navigated(error):
                    raise
        return Report("timeout")

    async def _follow_to_new_document(self) -> None:
        """The send submitted a form, or the app went to another page."""
        frame, deadline = self.frame, time.monotonic() + self.config.page_timeout
        await frame.wait_for_load_state(
            "domcontentloaded", timeout=agent.milliseconds_until(self._reply_deadline)
        )
        if frame.url.startswith("chrome-error:"):
            raise PageFault(ErrorCause.REQUEST_FAILED, "The send led to a page that did not load.")
        if await agent.call(frame, "documentStatus") >= 400:
            request = await network.last_request(frame.page, frame.url)
            fault = await network.http_fault(request, self.prompt) if request else None
            raise fault or PageFault(ErrorCause.REQUEST_FAILED, "The send led to an error page.")
        if await agent.call(frame, "showsLogin", ui=self.profile.ui):
            raise PageFault(ErrorCause.SIGNED_OUT, entry.LOGIN_SHOWN)
        await self._arm(deadline, self._earlier, beginsNow=True)

    async def _read_by_hook(self) -> Report:
        """The page goes on watching for failures, which race the hook."""
        seconds = self.config.reply_timeout
        watching = asyncio.create_task(self._report([], seconds, by_hook=True))
        reading = asyncio.create_task(self.hooks.run("read", self.frame.page, seconds=seconds))
        try:
            await asyncio.wait([watching, reading], return_when=asyncio.FIRST_COMPLETED)
            if not watching.done():
                text = reading.result()
                if not isinstance(text, str):
                    detail = (
                        f"The read hook must return the reply's text, not {type(text).__name__}."
                    )
                    raise PageFault(ErrorCause.UI_NOT_FOUND, detail)
                while not (
                    watching.done() or await agent.call(self.frame, "finishByHook", text=text)
                ):
                    await asyncio.wait([watching], timeout=0.05)
            return await watching
        finally:
            watching.cancel()
            reading.cancel()
            await asyncio.gather(watching, reading, return_exceptions=True)
