"""Langfuse, LangSmith and OpenTelemetry, which log every step of a turn."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from refusalgate.logs.entry import LogEntry
from refusalgate.logs.messages import (
    Message,
    answer,
    call_of,
    decoded,
    failure,
    first,
    label,
    mapping,
    messages_of,
    parameters_of,
    reply_of,
    sequence,
    signalled,
    text_of,
)
from refusalgate.logs.turn import Part, Turn

_SPAN_LISTS = ("scopeSpans", "scopeLogs", "spans", "logRecords")
_INDEXED = re.compile(r"(gen_ai\.(?:prompt|completion))\.(\d{1,6})\.(\w+)")


def langfuse_turns(entry: LogEntry) -> Iterator[Turn]:
    """An observation, or a trace, which has no type."""
    if trace := mapping(entry.values.get("trace")):
        observations = entry.values.get("observations")
        entry = replace(entry, values={**_snake_case(trace), "observations": observations})
    values = entry.values
    for observation in filter(None, map(mapping, sequence(values.get("observations")))):
        yield from langfuse_turns(replace(entry, values=_snake_case(observation)))
    kind, nested = label(values.get("type")).upper(), bool(values.get("parent_observation_id"))
    is_call = kind == "GENERATION"
    if nested and not is_call:
        return
    # A model may answer in JSON, but JSON that a program returns is not what the user saw.
    reply = reply_of(values.get("output") if is_call else decoded(values.get("output")))
    if values.get("level") == "ERROR" and not reply.text:
        reply = failure(values.get("status_message"))
    turn = _step(values.get("input"), reply, is_call).filled_from(entry.facts())
    turn.part, turn.nested = Part.SPAN if kind and not is_call else turn.part, nested
    settings = mapping(values.get("model_parameters"))
    turn.parameters = parameters_of(settings, values.get("input"))
    turn.system = turn.system or text_of(settings.get("instructions"))
    turn.deploy = turn.deploy or label(values.get("version"))
    listed = map(mapping, sequence(values.get("scores")))
    scores = {label(score.get("name")): score.get("value") for score in listed}
    if turn.score is None and scores:
        turn.score = entry.facts(scores).score
    turn.group = label(values.get("trace_id")) or turn.record or entry.place
    yield turn


def _snake_case(values: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower(): v for key, v in values.items()}


def _step(request: Any, reply: Message, is_call: bool) -> Turn:
    # A step's input is never typed by a user, so JSON that holds no message is no prompt.
    turn = call_of(messages_of(decoded(request)), reply)
    turn.part = Part.CALL if is_call else Part.ROOT
    return turn


def langsmith_turns(entry: LogEntry) -> Iterator[Turn]:
    values = entry.values
    for child in filter(None, map(mapping, sequence(values.get("child_runs")))):
        above = {"trace_id": first(values, "trace_id", "id"), "parent_run_id": values.get("id")}
        yield from langsmith_turns(replace(entry, values={**child, **above}))
    kind = label(values.get("run_type")).lower()
    if kind not in ("llm", "") and (kind != "chain" or values.get("parent_run_id")):
        return
    error, outputs = values.get("error"), values.get("outputs")
    reply = failure(error) if error else reply_of(outputs)
    turn = _step(values.get("inputs"), reply, kind == "llm")
    extra = mapping(values.get("extra"))
    metadata, invocation = mapping(extra.get("metadata")), extra.get("invocation_params")
    # A run's own session_id is its project, not a conversation.
    run = replace(entry, values={**values, "session_id": None})
    turn = turn.filled_from(run.facts(outputs, metadata, invocation, values.get("inputs")))
    stated = {key.removeprefix("ls_"): value for key, value in metadata.items()}
    turn.parameters = parameters_of(invocation, values.get("inputs"), stated)
    turn.group = label(first(values, "trace_id", "parent_run_id", "id")) or entry.place
    if not kind:
        turn.part = Part.UPDATE
    yield turn


def is_opentelemetry(values: dict[str, Any]) -> bool:
    return (
        any(key in values for key in _SPAN_LISTS[:2])
        or ("attributes" in values and first(values, "span_id", "trace_id", "context") is not None)
        or any(key.startswith("gen_ai") for key in (*values, *_attributes(values)))
    )


def opentelemetry_turns(entry: LogEntry) -> Iterator[Turn]:
    for span, resource in _spans(entry.values, {}):
        found = resource | span | _attributes(span)
        for event in sequence(span.get("events")):
            found |= _attributes(mapping(event))
        found |= _indexed_messages(found)
        request = first(found, "gen_ai.input.messages", "gen_ai.prompt")
        if request is None or found.get("gen_ai.operation.name") in ("embeddings", "execute_tool"):
            continue
        reply = reply_of(first(found, "gen_ai.output.messages", "gen_ai.completion"))
        is_call = found.get("gen_ai.operation.name") != "invoke_agent"
        turn = _step(request, reply, is_call or bool(first(span, "parentSpanId", "parent_id")))
        yield _with_span_facts(turn, replace(entry, values=found))


def _with_span_facts(turn: Turn, span: LogEntry) -> Turn:
    found = span.values
    reasons = decoded(found.get("gen_ai.response.finish_reasons"))
    turn.blocked |= signalled(Message("assistant", turn.reply), {"finish_reasons": reasons}).blocked
    if error := found.get("error.type"):
        answer(turn, failure(error))
    turn.system = text_of(decoded(found.get("gen_ai.system_instructions"))) or turn.system
    turn.parameters = parameters_of({k.removeprefix("gen_ai.request."): found[k] for k in found})
    turn.conversation = label(found.get("gen_ai.conversation.id"))
    turn.model = label(first(found, "gen_ai.response.model", "gen_ai.request.model"))
    turn.deploy = label(found.get("service.version"))
    ids = mapping(found.get("context")) | found
    turn.record = label(first(ids, "spanId", "span_id"))
    turn.group = label(first(ids, "traceId", "trace_id")) or span.place
    return turn.filled_from(span.facts())


def _spans(
    values: dict[str, Any], resource: dict[str, Any]
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each span under an OTLP envelope, with the attributes of its resource."""
    resource = resource | _attributes(mapping(values.get("resource")))
    if inner := sequence(first(values, *_SPAN_LISTS)):
        for item in inner:
            yield from _spans(mapping(item), resource)
    else:
        yield values, resource


def _attributes(holder: dict[str, Any]) -> dict[str, Any]:
    attributes = decoded(holder.get("attributes"))
    return _key_values(attributes) if isinstance(attributes, list) else mapping(attributes)


def _key_values(pairs: Any) -> dict[str, Any]:
    return {label(p.get("key")): _any_value(p.get("value")) for p in map(mapping, sequence(pairs))}


def _any_value(wrapped: Any) -> Any:
    """OTLP wraps each value in the name of its type."""
    if not isinstance(wrapped, dict):
        return wrapped
    kind, value = next(iter(wrapped.items()), ("", None))
    if kind == "arrayValue":
        return [_any_value(item) for item in sequence(mapping(value).get("values"))]
    return _key_values(mapping(value).get("values")) if kind == "kvlistValue" else value


def _indexed_messages(attributes: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """Older instrumentation writes gen_ai.prompt.0.role, gen_ai.prompt.0.content and so on."""
    lists: dict[str, dict[int, dict[str, Any]]] = {}
    for key, value in attributes.items():
        if match := _INDEXED.fullmatch(key):
            lists.setdefault(match[1], {}).setdefault(int(match[2]), {})[match[3]] = value
    return {name: [items[n] for n in sorted(items)] for name, items in lists.items()}
