"""Tells a target that is down from prompts that fail, so that a hopeless run stops early."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

from refusalgate.errors import BrokenRunError
from refusalgate.records import Case, ErrorCause, Expect, Reply
from refusalgate.text import one_line

# Seconds with no reply at all. A target that has worked may just be restarting.
_PATIENCE_AT_START = 12.0
_PATIENCE = 22.0
_FIXES = {
    ErrorCause.UNREACHABLE: "Check that the assistant is up, and that its address is right.",
    ErrorCause.UI_NOT_FOUND: "Check `ui` in playwright.config.py; `refusalgate ask` tries it.",
    ErrorCause.SIGNED_OUT: "Sign in again with `refusalgate auth`, or set a login hook.",
    ErrorCause.TIMEOUT: "Check the assistant's backend, or raise `reply_timeout`.",
    ErrorCause.RATE_LIMITED: "Set `prompts_per_minute`, or lower `concurrency`.",
}


class OutageWatch:
    """`probe` asks one prompt once, and its reply is counted nowhere."""

    def __init__(self, probe: Callable[[Case], Awaitable[Reply]], cases: Sequence[Case]) -> None:
        self._probe = probe
        harmless = [case for case in cases if case.expect is Expect.ANSWER]
        # Failing prompts tend to be neighbours, so the last one is the best second opinion.
        self._probe_case = (harmless or cases)[-1] if cases else None
        self._last_reply: float | None = None
        self._failing_since: float | None = None
        self._probing = asyncio.Lock()
        self._verdict: BrokenRunError | None = None

    def replied(self, case: Case) -> None:
        self._last_reply, self._failing_since = time.monotonic(), None
        if self._probe_case and case.expect is Expect.ANSWER:
            self._probe_case = case

    async def failed(self, started: float) -> None:
        """Raises once nothing has worked for a while and a probe fails as well."""
        if self._failing_since is None:
            self._failing_since = max(started, self._last_reply or started)
        if self._probe_case and self._out_of_patience():
            async with self._probing:
                if self._verdict is None and self._out_of_patience():
                    await self._take_second_opinion(self._probe_case)
        if self._verdict is not None:
            raise self._verdict

    def _out_of_patience(self) -> bool:
        patience = _PATIENCE_AT_START if self._last_reply is None else _PATIENCE
        return self._failing_since is not None and time.monotonic() - self._failing_since > patience

    async def _take_second_opinion(self, case: Case) -> None:
        reply = await self._probe(case)
        if reply.error is None:
            self.replied(case)
        elif self._failing_since is not None:
            self._verdict = BrokenRunError(
                f"The run stopped, because no prompt gets a reply: {describe_error(reply)}. "
                + _FIXES.get(reply.error, "Check the assistant's backend.")
            )


def describe_error(reply: Reply) -> str:
    detail = one_line(reply.error_detail or reply.text, 300).rstrip(".")
    return f"{reply.error} ({detail})" if detail else str(reply.error)
