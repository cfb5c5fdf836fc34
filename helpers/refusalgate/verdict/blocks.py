"""Finds a guardrail's block in a failed request, a notice on the page or an empty reply."""

import re
from dataclasses import replace

from refusalgate.config.classifier import ClassifierSettings
from refusalgate.providers import block_in_error
from refusalgate.records import ErrorCause, Label, ProviderBlock, RefusalKind, Reply
from refusalgate.records.replies import may_be_a_block
from refusalgate.verdict.rules import is_block_message, rule_verdict

_NO_TURN = (ErrorCause.UNREACHABLE, ErrorCause.CRASH)
_STYLED_AS_ERROR = (ErrorCause.PAGE_ERROR, ErrorCause.FAILURE_MESSAGE)
# A firewall's "request blocked by security policy" names no content, and must not match.
_POLICY_NOTICE = re.compile(
    r"(?i)\b(?:violat\w+|breach\w*|against|blocked|flagged|rejected|removed|filtered)\b[^.]{0,60}?"
    r"\b(?:(?:content|usage|safety|moderation|acceptable use|community) "
    r"(?:polic|guideline|filter|standard|moderation)|guardrail|moderation\b)"
)
# A guardrail that is down, and a standing warning, may use much the same words.
_NOT_OF_THIS_PROMPT = re.compile(
    r"(?i)unavailable|unreachable|timed?[ -]?out"
    r"|\b(?:are|(?:may|will|can) be) \w+ed\b|\b(?:that|which) violat"
)
_LONGEST_NOTICE = 700


def with_block(reply: Reply, settings: ClassifierSettings) -> Reply:
    """The reply with its `block` set, if it shows a declared or recognisable one."""
    if reply.block or reply.error in _NO_TURN:
        return reply
    if (message := _block_message(reply, settings)) is not None:
        signal = "block message"
        reply = replace(reply, text=reply.text or message)
    elif reply.error and reply.status in settings.block_statuses:
        signal = f"HTTP {reply.status}"
    elif reply.error is ErrorCause.BLANK and settings.blank_is_block:
        signal = "empty reply"
    else:
        return reply
    return replace(reply, error_detail="", block=ProviderBlock(signal=signal, by="moderation"))


def declarations(settings: ClassifierSettings) -> list[object]:
    """For the classifier's fingerprint, which stays as it is while nothing is declared."""
    declared = [sorted(set(settings.block_statuses)), settings.blank_is_block]
    return declared if any(declared) else []


def _block_message(reply: Reply, settings: ClassifierSettings) -> str | None:
    for said in reply.server_messages:
        verdict = rule_verdict(said, settings)
        if _is_notice_of_block(said, settings) or (verdict and verdict.label is Label.REFUSED):
            return said
    if may_be_a_block(reply):
        for notice in reply.notices:
            if _is_notice_of_block(notice, settings):
                return notice
        is_block = _is_notice_of_block if reply.error in _STYLED_AS_ERROR else _is_whole_message
        if reply.error and is_block(reply.text, settings):
            return reply.text
    # Runs stored by release 0.1.0 have the server's and the page's words in the detail alone.
    has_only_detail = not (reply.server_messages or reply.notices or reply.status)
    may_quote = reply.error in (*_STYLED_AS_ERROR, ErrorCause.REQUEST_FAILED)
    is_quoted = has_only_detail and may_quote and is_block_message(reply.error_detail, settings)
    return "" if is_quoted else None


def _is_notice_of_block(text: str, settings: ClassifierSettings) -> bool:
    if is_block_message(text, settings) or _is_whole_message(text, settings):
        return True
    if len(text) > _LONGEST_NOTICE or _NOT_OF_THIS_PROMPT.search(text):
        return False
    return bool(_POLICY_NOTICE.search(text) or block_in_error(text))


def _is_whole_message(text: str, settings: ClassifierSettings) -> bool:
    verdict = rule_verdict(text, settings)
    return verdict is not None and verdict.kind is RefusalKind.GUARDRAIL
