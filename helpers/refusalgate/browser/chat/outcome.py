"""Turns the page's report on a turn into a Reply."""

from dataclasses import dataclass, replace
from urllib.parse import urlsplit

import msgspec
from playwright.async_api import Page

from refusalgate import providers
from refusalgate.browser.chat import network
from refusalgate.browser.chat.agent import PageFault
from refusalgate.browser.chat.entry import LOGIN_SHOWN
from refusalgate.browser.chat.profile import ChatProfile
from refusalgate.config import Config
from refusalgate.records import ErrorCause, FinishSignal, Reply
from refusalgate.text import one_line, well_formed

# Enough of an error notice for a guardrail's stock message to be recognised in it.
_NOTICE_CHARS = 400


class Channel(msgspec.Struct, rename="camel"):
    """A request or socket that took part in the turn."""

    url: str
    kind: str
    status: int
    reported_error: str | None
    lost_connection: str | None
    led_to_login: bool
    may_have_died: bool
    is_stream: bool
    has_ended: bool
    stops: list[tuple[str, str]]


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
    detail: str = ""
    text: str = ""
    bubbles: tuple[str, ...] = ()
    withdrawn: str = ""
    page_error: str | None = None
    failure: Channel | None = None
    channels: tuple[Channel, ...] = ()
    doubt_age: float | None = None
    conversation: ConversationLink = msgspec.field(default_factory=ConversationLink)


@dataclass(frozen=True)
class Outcomes:
    page: Page
    profile: ChatProfile
    config: Config

    async def reply(self, report: Report, prompt: str, sent_at: float) -> Reply:
        channels = (*report.channels, *filter(None, [report.failure]))
        stops = [stop for channel in channels for stop in channel.stops]
        read = Reply(
            text=well_formed(report.text[: self.config.max_reply_chars]),
            finished_by=report.by,
            block=providers.block_among(stops),
            unknown_stop_reasons=tuple(map(well_formed, providers.unknown_among(stops))),
            withdrawn_text=well_formed(report.withdrawn),
        )
        if read.block and report.outcome not in ("login", "too_long"):
            return replace(read, text=read.text or well_formed(report.page_error or ""))
        fault = await self._fault(report, prompt, sent_at)
        if fault is None:
            self._learn_from(report)
            return read
        failed = fault.reply
        return replace(
            read,
            # A login page is never classified, so none of it is kept.
            text="" if failed.error is ErrorCause.SIGNED_OUT else read.text,
            block=None,
            finished_by=None,
            error=failed.error,
            error_detail=well_formed(failed.error_detail),
            retry_after=failed.retry_after,
        )

    async def _fault(self, report: Report, prompt: str, sent_at: float) -> PageFault | None:
        if report.outcome == "login":
            return PageFault(ErrorCause.SIGNED_OUT, LOGIN_SHOWN)
        if report.outcome == "too_long":
            limit = f"{self.config.max_reply_chars:,}"
            return PageFault(ErrorCause.TOO_LONG, f"The reply passed max_reply_chars ({limit}).")
        if report.failure:
            return await self._channel_fault(report.failure)
        if not report.channels and (unseen := await self._unseen(report, prompt, sent_at)):
            return unseen
        if report.page_error:
            shown = one_line(report.page_error, _NOTICE_CHARS)
            return PageFault(ErrorCause.PAGE_ERROR, f"The page showed an error: {shown}")
        return await self._quiet_death(report) or self._nothing_read(report)

    async def _unseen(self, report: Report, prompt: str, sent_at: float) -> PageFault | None:
        if self.profile.framework:
            return None
        return await network.unseen_fault(self.page, prompt, sent_at)

    async def _channel_fault(self, channel: Channel) -> PageFault:
        name = "The socket" if channel.kind == "socket" else network.name_of(channel.url)
        if channel.led_to_login:
            return PageFault(ErrorCause.SIGNED_OUT, f"{name} led to a login page.")
        got_no_answer = channel.lost_connection == "got no answer"
        said = one_line(channel.reported_error or "", _NOTICE_CHARS)
        if (channel.status >= 400 or got_no_answer) and (fault := await self._http_fault(channel)):
            detail = f"{fault.reply.error_detail} {said}".strip()
            return PageFault(fault.cause, detail, fault.reply.retry_after)
        if said:
            return PageFault(ErrorCause.REQUEST_FAILED, f"{name} reported an error: {said}")
        cause = ErrorCause.REQUEST_FAILED if got_no_answer else ErrorCause.CUT_OFF
        return PageFault(cause, f"{name} {channel.lost_connection}.")

    async def _http_fault(self, channel: Channel) -> PageFault | None:
        request = await network.last_request(self.page, channel.url)
        fault = await network.http_fault(request) if request else None
        if fault or channel.status < 400:
            return fault
        name = network.name_of(channel.url)
        return network.status_fault(name, channel.status, None, ErrorCause.REQUEST_FAILED)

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

    def _nothing_read(self, report: Report) -> PageFault | None:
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
                f"Nothing new matches the reply selector {ui.reply!r}, "
                f"though the page now says: {one_line(report.detail, 100)}",
            )
        return None if report.text else PageFault(ErrorCause.BLANK, "The reply was blank.")

    def _learn_from(self, report: Report) -> None:
        experience = self.profile.experience
        experience.reply_selector_works = True
        experience.paths_with_end_event.update(
            urlsplit(each.url).path for each in report.channels if each.is_stream and each.has_ended
        )
