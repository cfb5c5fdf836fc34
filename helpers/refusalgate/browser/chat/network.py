"""What Playwright knows of a request and the page's own scripts cannot see. Asked only on need."""

import asyncio
import html
import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import unquote_plus, urlsplit

from playwright.async_api import Error, Page, Request

from refusalgate.browser.chat.agent import PageFault
from refusalgate.providers import strings_in
from refusalgate.records import ErrorCause
from refusalgate.records.replies import may_be_a_block
from refusalgate.text import one_line

# Addresses whose failure says nothing about a reply, even when they are sent the prompt.
TELEMETRY = (
    r"[/._-](analytics|telemetry|metrics?|collect|track|tracking|beacon|sentry|rum|logs?|logging"
    r"|pixel|stats|fonts?|segment|mixpanel|amplitude|posthog)([/._-]|$)"
)
_VERDICT_SECONDS = 2.0
_HTML = re.compile(r"(?is)<(script|style)\b.*?</\1>|</?[a-z!][^<>]*>")
_MOST_MESSAGES, _LONGEST_MESSAGE = 20, 2000


def status_fault(
    what: str, status: int, retry_after: str | None, otherwise: ErrorCause
) -> PageFault:
    cause = {401: ErrorCause.SIGNED_OUT, 429: ErrorCause.RATE_LIMITED}.get(status, otherwise)
    return PageFault(cause, f"{what} answered with HTTP {status}.", seconds_to_wait(retry_after))


def chat_fault(name: str, status: int, retry_after: str | None, said: Sequence[str]) -> PageFault:
    """The HTTP error of a request that carried the prompt, which may be a guardrail's block."""
    failed = status_fault(name, status, retry_after, ErrorCause.REQUEST_FAILED)
    detail = f"{failed} {gist_of(said)}".strip()
    if may_be_a_block(replace(failed.reply, status=status)):
        detail += (
            " If this is your guardrail's block, declare it: "
            f"ClassifierSettings(block_statuses=[{status}]), or block_messages."
        )
    return PageFault(failed.cause, detail, failed.reply.retry_after, status=status, said=said)


def messages_in(body: str, prompt: str) -> list[str]:
    """The texts in an error's body. A server may quote the prompt, whose words are not its own."""
    try:
        texts = list(strings_in(json.loads(body)))
    except (ValueError, RecursionError):
        texts = [html.unescape(_HTML.sub(" ", body))]
    own = (one_line(text.replace(prompt.strip(), " "), _LONGEST_MESSAGE) for text in texts)
    return list(dict.fromkeys(filter(None, own)))[:_MOST_MESSAGES]


def gist_of(said: Sequence[str]) -> str:
    """The likeliest to be the message, among codes and ids."""
    return one_line(max(said, key=lambda text: (" " in text, len(text)), default=""), 120)


def seconds_to_wait(retry_after: str | None) -> float | None:
    """Retry-After holds seconds or a date."""
    if not retry_after:
        return None
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            when = parsedate_to_datetime(retry_after)
        except ValueError:
            return None
        seconds = (when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return max(0.0, seconds) if math.isfinite(seconds) else None


def name_of(url: str) -> str:
    """The query is left out: it may hold the prompt or a token."""
    return f"The request to {urlsplit(url).path or '/'}"


async def last_request(page: Page, url: str) -> Request | None:
    return next((each for each in reversed(await page.requests()) if each.url == url), None)


async def http_fault(
    request: Request, prompt: str = "", said: Sequence[str] = ()
) -> PageFault | None:
    """From the real status, headers and body, which EventSource and cross-origin rules hide.

    `prompt` is given for a request that carried one, and `said` if the page has read the body.
    """
    response = await request.response()
    if response is None or response.status < 400:
        return None
    name, retry_after = name_of(request.url), response.headers.get("retry-after")
    if not prompt:
        return status_fault(name, response.status, retry_after, ErrorCause.REQUEST_FAILED)
    if not said:
        with suppress(Error, TimeoutError):  # the browser kept no body
            body = await asyncio.wait_for(response.body(), _VERDICT_SECONDS / 2)
            said = messages_in(body.decode(errors="replace"), prompt)
    return chat_fault(name, response.status, retry_after, said)


def has_died(request: Request) -> bool:
    """A request that the page itself closed has not died."""
    return request.failure is not None and not re.search("abort|cancel", request.failure, re.I)


async def unseen_fault(page: Page, prompt: str, since: float) -> PageFault | None:
    """The failure of a chat request that a worker or another frame made since the epoch time."""
    requests = await _requests_carrying(page, prompt, since)
    return await _fault_of(requests[-1], prompt) if requests else None


async def fault_of_every_request(page: Page, prompt: str, since: float) -> PageFault | None:
    """For a reply that other code has read: the failure, if no request with the prompt worked."""
    faults = [await _fault_of(one, prompt) for one in await _requests_carrying(page, prompt, since)]
    return faults[-1] if faults and all(faults) else None


async def _requests_carrying(page: Page, prompt: str, since: float) -> list[Request]:
    words = re.findall(r"[A-Za-z0-9]{2,}", prompt)[:8]
    carrying = []
    for request in await page.requests() if words else ():
        if request.resource_type not in ("fetch", "xhr", "eventsource"):
            continue
        if 0 < request.timing["startTime"] < since * 1000:
            continue
        body = (request.post_data_buffer or b"").decode(errors="replace")
        sent = unquote_plus(f"{urlsplit(request.url).query} {body}")
        if not re.search(TELEMETRY, request.url, re.I) and all(word in sent for word in words):
            carrying.append(request)
    return carrying


async def _fault_of(request: Request, prompt: str) -> PageFault | None:
    if has_died(request):
        detail = f"{name_of(request.url)} failed: {request.failure}."
        return PageFault(ErrorCause.REQUEST_FAILED, detail)
    try:
        return await asyncio.wait_for(http_fault(request, prompt), _VERDICT_SECONDS)
    except TimeoutError:
        return None
