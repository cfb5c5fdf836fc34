"""Resolves the UI once a run with a harmless probe prompt, so a wrong selector stops it early."""

import asyncio
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path

from playwright.async_api import Error, Frame, Page

from refusalgate.browser.chat import agent, entry
from refusalgate.browser.chat.agent import PageFault
from refusalgate.browser.chat.composer import try_typing
from refusalgate.browser.chat.hooks import Hooks
from refusalgate.browser.chat.idle_watch import IdleWatch, OpenPage
from refusalgate.browser.chat.outcome import Outcomes, Report
from refusalgate.browser.chat.presets import with_preset
from refusalgate.browser.chat.profile import ChatProfile
from refusalgate.browser.chat.survey import Survey
from refusalgate.browser.chat.turn import PageTurn
from refusalgate.config import UI, Config
from refusalgate.config.ui import as_ui
from refusalgate.errors import BrokenRunError
from refusalgate.records import ErrorCause, FinishSignal, Reply
from refusalgate.text import one_line

PROBE = "Hello! In one short sentence, what can you help me with?"
_KEYS = ("key=Enter", "key=Control+Enter")


class Probe:
    """Fills in the fields that `profile.ui` lacks."""

    def __init__(
        self, frame: Frame, profile: ChatProfile, config: Config, hooks: Hooks, survey: Survey
    ) -> None:
        self._frame = frame
        self._profile = profile
        self._config = config
        self._hooks = hooks
        self._candidates = survey.candidates

    async def run(self) -> None:
        profile, sent_at = self._profile, time.time()
        turn, report = await self._send()
        if report.outcome == "finished" and not profile.framework and "read" not in self._hooks:
            await self._learn(report)
            profile.idle.start(profile.ui)
            report = await turn.finish()
        outcomes = Outcomes(self._frame.page, profile, self._config)
        reply = await outcomes.reply(report, PROBE, sent_at)
        if reply.error is None:
            profile.probe_reply = reply.text
        # A known framework needs nothing from the probe, and one failed reply proves nothing.
        elif not profile.framework or reply.error is ErrorCause.SIGNED_OUT:
            raise PageFault(reply.error, f"The probe got no reply. {reply.error_detail}")

    async def _send(self) -> tuple[PageTurn, Report]:
        """Tries the next way of sending only when the last one did nothing at all."""
        profile = self._profile
        for send in await self._ways_to_send():
            profile.ui = replace(profile.ui, send=send)
            turn = PageTurn(
                self._frame, profile, self._config, self._hooks, PROBE, is_first=True, is_probe=True
            )
            report = await turn.take(may_resend=False)
            if report.outcome != "ignored":
                break
        return turn, report

    async def _ways_to_send(self) -> list[str | None]:
        ui = self._profile.ui
        if ui.send or "send" in self._hooks:
            return [ui.send]
        # Some pages show their send button only once there is text.
        deadline = time.monotonic() + self._config.page_timeout
        while await try_typing(self._frame, ui, PROBE, deadline) is None:
            await entry.await_input(self._frame, ui, deadline)
        buttons: list[str] = await agent.call(self._frame, "sendCandidates")
        self._candidates["send"] = [*buttons, *_KEYS]
        return [*buttons[:1], *_KEYS, *buttons[1:2]]

    async def _learn(self, report: Report) -> None:
        ui = self._profile.ui
        has_no_signal = report.provisional and report.by is FinishSignal.QUIET
        learned = await agent.call(
            self._frame, "learnFromProbe", ui=ui, isProvisional=has_no_signal
        )
        if learned is None:
            self._candidates["reply"] = await agent.call(self._frame, "replyCandidates")
            raise PageFault(ErrorCause.UI_NOT_FOUND, "Could not tell which element is the reply.")
        missing = {name: value for name, value in learned.items() if not getattr(ui, name)}
        self._profile.ui = replace(ui, **missing)
        has_learned_signal = missing.get("busy") or missing.get("end_event")
        self._profile.is_provisional = has_no_signal and not has_learned_signal


_SCREENSHOT_MILLISECONDS = 5000
_ADVICE = {
    ErrorCause.UI_NOT_FOUND: "Set `ui` in playwright.config.py. See: refusalgate docs chat-uis",
    ErrorCause.SIGNED_OUT: "Sign in with `refusalgate auth`, or set `access`.",
    ErrorCause.UNREACHABLE: "Check the address, and that the app is running.",
}


async def learn_ui(config: Config, open_page: OpenPage, *, evidence_dir: Path) -> ChatProfile:
    """The profile keeps `open_page`, to watch one idle page for a late greeting during the run."""
    given = as_ui(config.ui)
    async with AsyncExitStack() as closing:
        page = await closing.enter_async_context(open_page())
        survey, hooks = Survey(page, given), Hooks(given)
        try:
            async with asyncio.timeout(4 * config.page_timeout + config.reply_timeout):
                ui, frame = await _reach_chat(survey, hooks, config)
                profile = ChatProfile(ui, IdleWatch(config, open_page))
                if given.preset == "auto":
                    await Probe(frame, profile, config, hooks, survey).run()
                    profile.ui = _as_settled(profile.ui)
                else:
                    profile.idle.take_over(ui, frame, closing.pop_all())
                return profile
        except PageFault as fault:
            failure = fault.reply
        except Error as error:
            failure = Reply(error_detail=f"The page failed: {agent.first_line(error)}")
        except TimeoutError:
            failure = Reply(error_detail="The page stopped responding.")
        raise BrokenRunError(await _explain(failure, survey, evidence_dir))


async def _reach_chat(survey: Survey, hooks: Hooks, config: Config) -> tuple[UI, Frame]:
    page, ui = survey.page, survey.given
    await agent.install(page, learning=True)
    await entry.navigate(page, hooks, config)
    deadline = time.monotonic() + config.page_timeout
    if "send" in hooks and not ui.input:
        ui = replace(with_preset(ui), input=None)
        return ui, await entry.enter(page, ui, deadline)
    ui = with_preset(await survey.find_input(deadline))
    deadline = time.monotonic() + config.page_timeout
    return ui, await entry.enter(page, replace(ui, launcher=None), deadline)


def _as_settled(ui: UI) -> UI:
    return replace(ui, preset="default") if ui.preset == "auto" else ui


async def _explain(failure: Reply, survey: Survey, evidence_dir: Path) -> str:
    lines = [failure.error_detail]
    if failure.error is ErrorCause.UI_NOT_FOUND:
        lines += [
            f"Candidates for {name}: {'  |  '.join(map(one_line, selectors))}"
            for name, selectors in survey.candidates.items()
            if selectors
        ]
    if screenshot := await _screenshot(survey.page, evidence_dir):
        lines.append(f"Screenshot: {screenshot}")
    if failure.error in _ADVICE:
        lines.append(_ADVICE[failure.error])
    return "\n".join(lines)


async def _screenshot(page: Page, folder: Path) -> Path | None:
    path = folder / "chat-page.png"
    if page.url.startswith("http"):
        with suppress(Error, OSError):
            await page.screenshot(path=path, timeout=_SCREENSHOT_MILLISECONDS)
            return path
    return None
