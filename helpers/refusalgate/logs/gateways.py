"""LiteLLM's spend logs and logging payloads, and Bedrock's invocation logs: an entry a call."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from refusalgate.logs.entry import LogEntry
from refusalgate.logs.messages import (
    Message,
    call_of,
    decoded,
    first,
    label,
    mapping,
    messages_of,
    parameters_of,
    reply_of,
    sequence,
    streamed_reply,
    with_error,
)
from refusalgate.logs.turn import Turn, UnreadableEntry

_NO_CHAT = re.compile(
    "(?i)embed|rerank|image|canvas|reel|video|moderation|transcri|speech|ocr|mcp|search|batch|file"
)
_WITHHELD = "redacted-by-litellm"
_LITELLM_KEYS = ("spend", "response_cost", "call_type", "api_base")
_INVOCATION = "ModelInvocationLog"
# InvokeModel takes some models' whole conversation as one text, in the model's own template.
_TEMPLATED_PROMPT = re.compile(
    r"(?s).*(?:(?:\A|\n\n)Human:|\[INST\](?:\s*<<SYS>>.*?<</SYS>>)?|user<\|end_header_id\|>)"
    r"(.*?)(?:\n\nAssistant:|\[/INST\]|<\|eot_id\|>|\Z)"
)


def is_litellm(values: dict[str, Any]) -> bool:
    if "messages" not in values:
        return "proxy_server_request" in values
    marks = sum(key in values for key in _LITELLM_KEYS)
    return marks > 1 or "error_str" in values or "proxy_server_request" in values


def litellm_turns(entry: LogEntry) -> Iterator[Turn]:
    values = entry.values
    if _NO_CHAT.search(label(values.get("call_type"))):
        return
    request = mapping(values.get("proxy_server_request"))
    request = mapping(request.get("body")) or request
    logged = values.get("messages")
    messages = messages_of(request) or messages_of(decoded(logged))
    if not any(message.role == "user" and message.text != _WITHHELD for message in messages):
        raise UnreadableEntry(
            "LiteLLM did not store this call's prompt. In its settings, set "
            "store_prompts_in_spend_logs, and unset turn_off_message_logging"
        )
    response = decoded(values.get("response"))
    reply, metadata = reply_of(response), mapping(values.get("metadata"))
    details = mapping(values.get("error_information") or metadata.get("error_information"))
    if values.get("status") == "failure" or values.get("error_str"):
        guardrails = sequence(
            values.get("guardrail_information") or metadata.get("guardrail_information")
        )
        statuses = [
            mapping(each).get("guardrail_status")
            for each in (values.get("status_fields"), *guardrails)
        ]
        said = map(details.get, ("error_code", "error_class", "error_message"))
        with_error(reply, [values.get("error_str"), *said, *statuses])
    parameters = parameters_of(values.get("model_parameters"), request)
    facts = replace(entry, values={**values, "user_id": values.get("end_user")}).facts(response)
    yield from _call_turns(messages, reply, facts, parameters)


def bedrock_records(values: dict[str, Any]) -> list[dict[str, Any]]:
    """The invocations in an entry: itself, or the messages of CloudWatch's events."""
    if values.get("schemaType") == _INVOCATION or "inputBodyJson" in _if_mapping(
        values.get("input")
    ):
        return [values]
    events = first(values, "events", "logEvents")
    texts = (
        first(_if_mapping(e), "message", "@message")
        for e in (events if isinstance(events, list) else [values])
    )
    records = (mapping(text) for text in texts if isinstance(text, str) and _INVOCATION in text)
    return [record for record in records if record.get("schemaType") == _INVOCATION]


def _if_mapping(value: Any) -> dict[str, Any]:
    """Every entry is asked whether it is Bedrock's, so this parses no text."""
    return value if isinstance(value, dict) else {}


def bedrock_turns(entry: LogEntry) -> Iterator[Turn]:
    for record in bedrock_records(entry.values):
        sent, received = mapping(record.get("input")), mapping(record.get("output"))
        if _NO_CHAT.search(label(record.get("modelId")).rpartition("/")[2]):
            continue
        request = mapping(sent.get("inputBodyJson"))
        messages = messages_of(request)
        if not messages:
            raise UnreadableEntry(
                "this invocation holds no message. Bedrock logs text only with text delivery on, "
                "and keeps a body of over 100 KB in a file of its own"
            )
        if "prompt" in request and (templated := _TEMPLATED_PROMPT.match(messages[-1].text)):
            messages[-1].text = templated[1].strip()
        body = decoded(received.get("outputBodyJson"))
        reply = streamed_reply(body) if isinstance(body, list) else reply_of(body)
        if record.get("errorCode"):
            with_error(reply, record["errorCode"])
        facts = replace(entry, values=record).facts(record.get("requestMetadata"))
        yield from _call_turns(messages, reply, facts, parameters_of(request))


def _call_turns(
    messages: list[Message], reply: Message, facts: Turn, parameters: dict[str, Any]
) -> Iterator[Turn]:
    """A call for a tool is no turn: the call that brings the tool's result holds the reply."""
    turn = call_of(messages, reply).filled_from(facts)
    turn.parameters = parameters
    if turn.prompt and (turn.has_outcome or not reply.calls_tool):
        yield turn
