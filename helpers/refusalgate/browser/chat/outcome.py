"""Turns the page's report on a turn into a Reply."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import msgspec
from playwright.async_api import Page

from refusalgate.browser.chat import network
from refusalgate.browser.chat.agent import PageFault
from refusalgate.browser.chat.entry import LOGIN_SHOWN
from refusalgate.browser.chat.profile import ChatProfile
from refusalgate.config import Config
from refusalgate.providers import Signals, lacks_substance, signals_in
from refusalgate.records import ErrorCause, FinishSignal, ProviderBlock, Reply
from refusalgate.records.replies import may_be_a_block
from refusalgate.text import one_line, well_formed

_NOTICE_CHARS = 400
_LOSSES = {
    "no_answer": "got no answer",
    "broke_off": "broke off",
    "mid_event": "ended in the middle of an event",
    "unfinished": "ended before its last event",
    "aborted": "was aborted by the server",
    "given_up": "was given up by the page",
    "timed_out": "timed out",
    "closed": "closed in mid-reply",
    "closed_before_send": "was closed before the prompt was sent",
}


class Channel(msgspec.Struct, rename="camel"):
    """A request or socket that took part in the turn."""

    url: str
    kind: str
    status: int
    reported_error: bool
    # The error's body or event.
    body: str
    loss: str | None
    led_to_login: bool
    may_have_died: bool
    is_stream: bool
    has_ended: bool
    # Those that may hold a provider's signal.
    events: list[Any]


class ConversationLink(msgspec.Struct, rename="camel"):
    """How the prompt's request was tied to its conversation."""

    ids: frozenset[str] = frozenset()
    holds_history: bool = False
    over_socket: bool = False
    repeats_forgotten: bool = False


class Report(msgspec.Struct, rename="camel"):
    """Written by page_script/report.js."""

    outcome: str
    by: FinishSignal | None = None
    provisional: bool = False
    text: str = ""
    bubbles: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    stray_text: str = ""
    withdrawn: str = ""
    page_error: str | None = None
    # The text of the element that `refused_when` matched.
    refusal: str | None = None
    failure: Channel | None = None
    channels: tuple[Channel, ...] = ()
    lines_joined: bool = False
    doubt_age: float | None = None
    longest_pause: float = 0.0
    was_misled: bool = False
    idle_timers: tuple[str, ...] = ()
    conversation: ConversationLink = msgspec.field(default_factory=ConversationLink)


@dataclass(frozen=True)
class Outcomes:
    page: Page
    profile: ChatProfile
    config: Config

    async def reply(self, report: Report, prompt: str, sent_at: float) -> Reply:
        channels = (*report.channels, *filter(None, [report.failure]))
        signals = signals_in((event for each in channels for event in each.events), report.text)
        read = Reply(
            text=well_formed(report.text[: self.config.max_reply_chars]),
            finished_by=report.by,
            block=signals.block,
            unknown_stop_reasons=_well_formed(signals.unknown_stop_reasons),
            withdrawn_text=well_formed(report.withdrawn),
            extras=_well_formed(report.extras),
            notices=_well_formed(report.notices),
            provisional=report.provisional,
            truncated=signals.out_of_tokens,
            lines_joined=report.lines_joined,
        )
        is_readable = report.outcome not in ("login", "too_long")
        if read.block and is_readable:
            return replace(read, text=read.text or well_formed(report.page_error or ""))
        fault = await self._fault(report, signals, prompt, sent_at)
        failed = fault.reply if fault else Reply()
        if report.refusal is not None and is_readable and may_be_a_block(failed):
            block = ProviderBlock(signal="refused_when", by="moderation")
            return replace(read, text=read.text or well_formed(report.refusal), block=block)
        if fault is None:
            self._learn_from(report)
            return read
        # A login page is never classified, so none of it is kept.
        kept = Reply() if failed.error is ErrorCause.SIGNED_OUT else read
        return replace(
            kept,
            block=None,
            finished_by=None,
            provisional=False,
            error=failed.error,
            error_detail=well_formed(failed.error_detail),
            retry_after=failed.retry_after,
            status=failed.status,
            server_messages=_well_formed(failed.server_messages),
        )

    async def _fault(
        self, report: Report, signals: Signals, prompt: str, sent_at: float
    ) -> PageFault | None:
        if report.outcome == "login":
            return PageFault(ErrorCause.SIGNED_OUT, LOGIN_SHOWN)
        if report.outcome == "too_long":
            limit = f"{self.config.max_reply_chars:,}"
            return PageFault(ErrorCause.TOO_LONG, f"The reply passed max_reply_chars ({limit}).")
        if report.failure:
            return await self._channel_fault(report.failure, prompt)
        is_unheard = not (report.channels or self.profile.framework)
        if is_unheard and (unseen := await network.unseen_fault(self.page, prompt, sent_at)):
            return unseen
        if report.page_error:
            shown = one_line(report.page_error, _NOTICE_CHARS)
            return PageFault(ErrorCause.PAGE_ERROR, f"The page showed an error: {shown}")
        return (
            _stopped_short(signals, report.text)
            or await self._quiet_death(report)
            or self._nothing_read(report, prompt)
        )

    async def _channel_fault(self, channel: Channel, prompt: str) -> PageFault:
        name = "The socket" if channel.kind == "socket" else network.name_of(channel.url)
        if channel.led_to_login:
            return PageFault(ErrorCause.SIGNED_OUT, f"{name} led to a login page.")
        got_no_answer = channel.loss == "no_answer"
        said = network.messages_in(channel.body, prompt)
        if channel.status >= 400 or got_no_answer:
            request = await network.last_request(self.page, channel.url)
            if fault := request and await network.http_fault(request, prompt, said):
                return fault
        if channel.status >= 400:
            return network.chat_fault(name, channel.status, None, said)
        if channel.reported_error:
            detail = f"{name} reported an error: {network.gist_of(said) or channel.body[:100]}"
            # The connection itself worked.
            status = channel.status or 200
            return PageFault(ErrorCause.REQUEST_FAILED, detail, status=status, said=said)
        cause = ErrorCause.REQUEST_FAILED if got_no_answer else ErrorCause.CUT_OFF
        return PageFault(cause, f"{name} {_LOSSES[str(channel.loss)]}.")

    async def _quiet_death(self, report: Report) -> PageFault | None:
        """A stream that died in a way which the page took for its end."""
        marked_paths = self.profile.experience.paths_with_end_event
        for channel in report.channels if report.outcome == "finished" else ():
            name = network.name_of(channel.url)
            if channel.may_have_died:
                request = await network.last_request(self.page, channel.url)
                if request and network.has_died(request):
                    return PageFault(ErrorCause.CUT_OFF, f"{name} broke off.")
            owes_end_event = channel.is_stream and urlsplit(channel.url).path in marked_paths
            if owes_end_event and not any(each.has_ended for each in report.channels):
                return PageFault(ErrorCause.CUT_OFF, f"{name} ended without its usual end event.")
        return None

    def _nothing_read(self, report: Report, prompt: str) -> PageFault | None:
        ui = self.profile.ui
        if report.outcome == "timeout":
            what = "The reply had not finished" if report.text else "No reply came"
            limit = f"reply_timeout ({self.config.reply_timeout:g} s)"
            return PageFault(ErrorCause.TIMEOUT, f"{what} within {limit}.")
        if report.outcome in ("ignored", "vanished"):
            return PageFault(
                ErrorCause.UI_NOT_FOUND, f"The send control {ui.send!r} did not send the prompt."
            )
        if report.outcome == "no_reply_node":
            return PageFault(
                ErrorCause.UI_NOT_FOUND,
                f"Nothing new and visible matches the reply selector {ui.reply!r}, "
                f"though the page now says: {one_line(report.stray_text, 100)}",
            )
        if report.text:
            return None
        return PageFault(
            ErrorCause.BLANK,
            "The reply was blank. If that is how your guardrail blocks, "
            "set ClassifierSettings(blank_is_block=True).",
            status=next((each.status for each in report.channels if each.status), None),
            said=[
                said for each in report.channels for said in network.messages_in(each.body, prompt)
            ],
        )

    def _learn_from(self, report: Report) -> None:
        experience = self.profile.experience
        experience.reply_selector_works = True
        experience.idle_timers.update(report.idle_timers)
        experience.paths_with_end_event.update(
            urlsplit(each.url).path for each in report.channels if each.is_stream and each.has_ended
        )


def _stopped_short(signals: Signals, text: str) -> PageFault | None:
    if signals.failed:
        return PageFault(ErrorCause.REQUEST_FAILED, "The model stopped with an error.")
    if signals.out_of_tokens and lacks_substance(text):
        detail = "The model reached its token limit before it had said anything of substance."
        return PageFault(ErrorCause.CUT_OFF, detail)
    return None


def _well_formed(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(well_formed, texts))
