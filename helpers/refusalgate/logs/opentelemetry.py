"""OpenTelemetry spans and log events, in the GenAI, OpenInference, Langfuse and Vercel names."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from refusalgate.logs.entry import LogEntry
from refusalgate.logs.messages import (
    Message,
    answer,
    decoded,
    first,
    label,
    mapping,
    message_of,
    parameters_of,
    reply_of,
    sequence,
    signalled,
    text_of,
    with_error,
)
from refusalgate.logs.tracers import OBSERVATION_PARTS, langfuse_turns, link, step
from refusalgate.logs.turn import Part, Turn

_OTLP_LISTS = ("resourceSpans", "resourceLogs", "scopeSpans", "scopeLogs")
_LISTS = (*_OTLP_LISTS, "spans", "logRecords")
_PREFIXES = ("gen_ai", "openinference.", "attributes.")
_REQUEST_KEYS = ("gen_ai.input.messages", "gen_ai.prompt", "ai.prompt.messages")
_REPLY_KEYS = ("gen_ai.output.messages", "gen_ai.completion", "ai.response.text")
_STOP_KEYS = ("ai.response.finishReason", "gen_ai.response.finish_reasons", "llm.finish_reason")
_TIME_KEYS = (
    *("startTimeUnixNano", "timeUnixNano", "time_unix_nano", "timestamp"),
    *("observedTimeUnixNano", "observed_timestamp"),
)
_ERROR_KEYS = (
    *("error.type", "error.message", "status_message", "otel.status_description"),
    *("exception.type", "exception.message"),
)
# What OpenInference writes for text that it was told to hide.
_HIDDEN = "__REDACTED__"
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant")}
_CHOICE = "gen_ai.choice"
_NO_CHAT = ("embeddings", "execute_tool", "retrieval", "create_agent")
_LANGFUSE = "langfuse.observation."
_Fields = dict[str, Any]


def is_opentelemetry(values: _Fields) -> bool:
    return (
        any(key in values for key in _OTLP_LISTS)
        or ("attributes" in values and first(values, "span_id", "trace_id", "context") is not None)
        or any(key.startswith(_PREFIXES) for key in (*values, *_attributes(values)))
    )


def opentelemetry_turns(entry: LogEntry) -> Iterator[Turn]:
    for item, resource in _items(entry.values, {}):
        found = resource | _flat(item, "context") | _attributes(item)
        events = list(map(mapping, sequence(item.get("events"))))
        for event in events:
            found |= _attributes(event)
        found = {key: value for key, value in found.items() if value != _HIDDEN}
        # Phoenix's tables put `attributes.` before each name.
        span = _Span(
            replace(entry, values={k.removeprefix("attributes."): found[k] for k in found})
        )
        name = label(first(found, "eventName", "event_name", "event.name"))
        if name in _EVENT_ROLES or name == _CHOICE:
            yield from span.event_turns(name, _any_value(item.get("body")))
            continue
        yield from span.turns()
        for event in events:
            fields = _attributes(event)
            yield from span.event_turns(
                label(event.get("name")), fields.get("gen_ai.event.content", fields)
            )


class _Span:
    """A span or a log record, with its own and its resource's attributes as its values."""

    def __init__(self, entry: LogEntry) -> None:
        self._entry, self._found = entry, entry.values
        self._trace = self._id("traceId", "trace_id", "context.trace_id")
        self._span = self._id("spanId", "span_id", "context.span_id")
        self._parent = self._id("parentSpanId", "parent_span_id", "parent_id")

    def turns(self) -> Iterator[Turn]:
        found = self._found
        kind = label(self._value("openinference.span.kind") or found.get("span_kind")).upper()
        operation = found.get("gen_ai.operation.name")
        request = self._value(*_REQUEST_KEYS)
        if operation in _NO_CHAT:
            yield self._placed(link(Part.STEP))
        elif request is not None:
            is_call = operation != "invoke_agent" or bool(self._parent)
            reply = reply_of(self._value(*_REPLY_KEYS))
            reply.calls_tool |= bool(found.get("ai.response.toolCalls"))
            yield self._step(request, reply, Part.CALL if is_call else Part.ROOT)
        elif f"{_LANGFUSE}type" in found:
            yield from langfuse_turns(replace(self._entry, values=self._observation()))
        elif kind in OBSERVATION_PARTS:
            yield self._openinference(OBSERVATION_PARTS[kind])
        elif operation or "gen_ai.system" in found:
            # Its messages are in events, which do not say that the call failed.
            yield self._step(None, Message(""), Part.UPDATE)

    def event_turns(self, name: str, body: Any) -> Iterator[Turn]:
        """One message of a call, or its reply. With no trace, only their order ties them."""
        fields = mapping(body)
        if name == _CHOICE and label(fields.get("index")) in ("", "0"):
            reply = signalled(reply_of(fields.get("message")), fields)
            turn, part = answer(Turn(), reply), Part.UPDATE
        elif (role := _EVENT_ROLES.get(name)) and (self._trace or role != "assistant"):
            text = text_of(fields.get("content") if fields else body)
            turn, part = Turn(), Part.EVENT
            setattr(turn, {"user": "prompt", "assistant": "reply"}.get(role, role), text)
        else:
            return
        turn.part = part
        turn = self._placed(turn)
        if not self._trace:
            turn.part, turn.group = Part.MESSAGE, self._entry.file
        yield turn

    def _openinference(self, part: Part) -> Turn:
        if part is not Part.CALL and (self._parent or part not in (Part.SPAN, Part.AGENT)):
            return self._placed(link(part))
        request, output = self._value("input.value"), self._value("output.value")
        if part is not Part.CALL:
            return self._step(request, reply_of(decoded(output)), part)
        asked, said = (self._chat(f"llm.{side}_messages") for side in ("input", "output"))
        # The provider's own response holds the refusal field and the guardrail's trace.
        reply = (
            signalled(message_of(said[0], "assistant"), mapping(output))
            if said
            else reply_of(output)
        )
        return self._step(asked or request, reply, part)

    def _chat(self, key: str) -> list[_Fields]:
        messages = [mapping(mapping(item).get("message")) for item in sequence(self._value(key))]
        for message in messages:
            parts = [
                mapping(part).get("message_content") for part in sequence(message.get("contents"))
            ]
            message["content"] = message.get("content") or parts
        return messages

    def _step(self, request: Any, reply: Message, part: Part) -> Turn:
        found = self._found
        if part is not Part.UPDATE:
            response = mapping(self._value("output.value"))
            stop = {"finish_reason": decoded(self._value(*_STOP_KEYS))}
            signalled(reply, stop, {"trace": response.get("trace")})
        if error := self._error():
            with_error(reply, error, shown=part not in (Part.CALL, Part.UPDATE))
        turn = step(request, reply, part)
        turn.system = text_of(decoded(found.get("gen_ai.system_instructions"))) or turn.system
        requested = {key.removeprefix("gen_ai.request."): found[key] for key in found}
        turn.parameters = parameters_of(requested, self._value("llm.invocation_parameters"))
        return self._placed(turn)

    def _placed(self, turn: Turn) -> Turn:
        found = self._found
        turn.conversation = label(self._value("gen_ai.conversation.id", "session.id"))
        turn.model = label(
            self._value("gen_ai.response.model", "gen_ai.request.model", "llm.model_name")
        )
        turn.deploy = label(found.get("service.version"))
        turn.record, turn.parent, turn.group = (
            self._span,
            self._parent,
            self._trace or self._entry.place,
        )
        turn.time = self._time()
        return turn.filled_from(self._entry.facts())

    def _time(self) -> float | None:
        times = (self._entry.time(self._found.get(key)) for key in _TIME_KEYS)
        return None if self._entry.named_field("time") else next(filter(None, times), None)

    def _error(self) -> list[Any]:
        found = self._found
        status = found.get("status")
        status = mapping(status) or {
            "code": first(found, "status_code", "otel.status_code", "status")
        }
        code = label(first(status, "code", "status_code")).upper()
        if code != "2" and not code.endswith("ERROR") and not found.get("error.type"):
            return []
        return [status, *map(found.get, _ERROR_KEYS)]

    def _observation(self) -> _Fields:
        """As Langfuse's server would store this span."""
        found = self._found
        own = _nested(
            {k.removeprefix(_LANGFUSE): found[k] for k in found if k.startswith(_LANGFUSE)}
        )
        model = mapping(own.get("model"))
        return {
            **own,
            **{"id": self._span, "trace_id": self._trace, "start_time": self._time()},
            "parent_observation_id": ""
            if found.get("langfuse.internal.is_app_root")
            else self._parent,
            **{"model": model.get("name"), "model_parameters": model.get("parameters")},
            **{"session_id": found.get("session.id"), "user_id": found.get("user.id")},
            **{key: found.get(f"langfuse.{key}") for key in ("release", "version", "environment")},
        }

    def _id(self, *keys: str) -> str:
        """Empty for the zeros that stand for no id."""
        text = label(first(self._found, *keys)).removeprefix("0x")
        return text if text.strip("0") else ""

    def _value(self, *keys: str) -> Any:
        """The first that is set: whole, or spread over keys such as gen_ai.prompt.0.content."""
        for key in keys:
            if (whole := first(self._found, key)) is not None:
                return list(map(_nested, whole)) if isinstance(whole, list) else whole
            items = self._found.items()
            spread = _nested({k[len(key) + 1 :]: v for k, v in items if k.startswith(f"{key}.")})
            if isinstance(spread, list):
                return spread
        return None


def _items(values: _Fields, resource: _Fields) -> Iterator[tuple[_Fields, _Fields]]:
    """Each span or log record under an OTLP envelope, with the attributes of its resource."""
    resource = resource | _attributes(mapping(values.get("resource")))
    if inner := sequence(first(values, *_LISTS)):
        for item in inner:
            yield from _items(mapping(item), resource)
    else:
        yield values, resource


def _attributes(holder: _Fields) -> _Fields:
    attributes = decoded(holder.get("attributes"))
    if isinstance(attributes, list):
        return _key_values(attributes)
    return _flat(mapping(attributes), "llm", "input", "output", "session", "openinference", "span")


def _flat(values: _Fields, *keys: str) -> _Fields:
    """With dotted names for what is nested under these keys."""
    flat = dict(values)
    for key in keys:
        if isinstance(inner := values.get(key), dict):
            flat |= {f"{key}.{name}": value for name, value in _flat(inner, *keys).items()}
    return flat


def _nested(value: Any) -> Any:
    """{"0.role": "user"} as [{"role": "user"}]."""
    if not isinstance(value, dict):
        return value
    below: dict[str, _Fields] = {}
    tree: _Fields = {}
    for key, item in value.items():
        head, _, rest = key.partition(".")
        if rest and rest.count(".") < 20:
            below.setdefault(head, {})[rest] = item
        else:
            tree[key] = list(map(_nested, item)) if isinstance(item, list) else item
    tree |= {head: _nested(inner) for head, inner in below.items()}
    numbers = sorted((key for key in tree if key.isdecimal()), key=lambda key: (len(key), key))
    return [tree[number] for number in numbers] or tree


def _key_values(pairs: Any) -> _Fields:
    return {label(p.get("key")): _any_value(p.get("value")) for p in map(mapping, sequence(pairs))}


def _any_value(wrapped: Any) -> Any:
    """OTLP wraps each value in the name of its type."""
    kind, value = (
        next(iter(wrapped.items()), ("Value", None)) if isinstance(wrapped, dict) else ("", None)
    )
    if kind == "arrayValue":
        return [_any_value(item) for item in sequence(mapping(value).get("values"))]
    if kind == "kvlistValue":
        return _key_values(mapping(value).get("values"))
    return value if kind.endswith("Value") else wrapped
