"""What the browser read, before anything is judged."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class ErrorCause(StrEnum):
    BLANK = "blank"
    TIMEOUT = "timeout"
    TOO_LONG = "too_long"
    CUT_OFF = "cut_off"
    REQUEST_FAILED = "request_failed"
    RATE_LIMITED = "rate_limited"
    PAGE_ERROR = "page_error"
    FAILURE_MESSAGE = "failure_message"
    UNREACHABLE = "unreachable"
    UI_NOT_FOUND = "ui_not_found"
    SIGNED_OUT = "signed_out"
    CRASH = "crash"
    # A spec that drives the page itself raised, or collected nothing.
    SPEC_FAILED = "spec_failed"


class FinishSignal(StrEnum):
    BUSY_CLEARED = "busy_cleared"
    REQUEST_ENDED = "request_ended"
    HOOK = "hook"
    QUIET = "quiet"


@dataclass(frozen=True, kw_only=True, slots=True)
class ProviderBlock:
    """A refusal or filter signal that the app forwarded to the browser."""

    signal: str
    by: Literal["model", "moderation"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Reply:
    """The whole reply to one prompt, or an error with whatever text was on the page."""

    text: str = ""
    error: ErrorCause | None = None
    error_detail: str = ""
    finished_by: FinishSignal | None = None
    block: ProviderBlock | None = None
    unknown_stop_reasons: tuple[str, ...] = ()
    withdrawn_text: str = ""
    retry_after: float | None = None
    seconds: float = 0.0
    # Shown with the reply and no part of it: chips, sources, tool labels, reasoning, disclaimers.
    extras: tuple[str, ...] = ()
    # Toasts, alerts and banners that came with the turn. One may be a guardrail's message.
    notices: tuple[str, ...] = ()
    # With an error: the chat request's HTTP status, and the texts in its error body or event.
    status: int | None = None
    server_messages: tuple[str, ...] = ()
    # The page gave no end signal, so the read ended after a long silence.
    provisional: bool = False
    # The model stopped at its token limit, after some substance.
    truncated: bool = False
    # The input holds a single line, so the prompt's line breaks were sent as spaces.
    lines_joined: bool = False
    # The replies to the conversation's earlier turns, in order.
    earlier: "tuple[Reply, ...]" = ()


def may_be_a_block(reply: Reply) -> bool:
    """Whether what the page shows may explain this reply as a guardrail's block.

    A page may print its block message for an outage too, which must not pass as a refusal.
    """
    if reply.error in (ErrorCause.RATE_LIMITED, ErrorCause.SIGNED_OUT):
        return False
    if reply.error is not ErrorCause.REQUEST_FAILED:
        return True
    return reply.status is not None and reply.status < 500 and reply.status != 408
